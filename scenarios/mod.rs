//! The built-in scenarios. Each file is compiled in twice: to run, and to show in the source pane.

mod countdowns;
mod deadlock;
mod family;
mod no_waiting;
mod ping_pong;
mod same_tick;
pub(crate) mod swarm;

use crate::{Loop, Program};

macro_rules! scenario {
    ($name:ident, $about:literal) => {
        scenario!($name, $about, |event_loop: &mut Loop| {
            $name::start(event_loop);
            None
        })
    };
    ($name:ident, $about:literal, $start:expr) => {
        Program::scenario(stringify!($name), $start).about($about).source(
            concat!("scenarios/", stringify!($name), ".rs"),
            include_str!(concat!(stringify!($name), ".rs")),
        )
    };
}

/// The programs that the `loopdbg` binary offers.
pub fn scenarios() -> Vec<Program> {
    vec![
        scenario!(family, "Start here: spawns, joins, and an exception caught"),
        scenario!(countdowns, "Three countdowns take turns on one clock", |event_loop| {
            Some(Box::new(countdowns::start(event_loop)))
        }),
        scenario!(same_tick, "Sleepers of one tick wake in the order they fell asleep"),
        scenario!(no_waiting, "Nobody sleeps, so the run ends at tick 0"),
        scenario!(ping_pong, "A parent gathers two sleeps, which overlap"),
        scenario!(deadlock, "A cycle of joins, a task behind it, and one that runs on"),
        Program::swarm(swarm::generate).about("A random program of -n tasks, fixed by --seed"),
    ]
}
