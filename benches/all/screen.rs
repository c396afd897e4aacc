//! The debugger, from a key press to its finished frame, on a screen in memory.

use std::time::Instant;

use loopdbg::Program;
use loopdbg::unstable::Headless;

use crate::measure::Target::{AtMost, Faster};
use crate::measure::{median, race, times};
use crate::programs::{LOOPDBG, output, sleepers};

pub fn swarm(tasks: u32, (width, height): (u16, u16), keys: &str) -> Headless {
    let swarm = loopdbg::unstable::scenarios().pop().unwrap();
    let mut screen = Headless::open(&swarm, Some(tasks), width, height);
    screen.press("G");
    screen.settle();
    screen.press(&format!("{}G{keys}", screen.step() / 2));
    screen.settle();
    screen
}

/// The median seconds that the first of `keys` takes on each screen. The rest undo it.
fn press(screens: &mut [Headless; 2], keys: &str) -> [f64; 2] {
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..101 {
        for (screen, seconds) in screens.iter_mut().zip(&mut seconds) {
            let started = Instant::now();
            screen.press(&keys[..1]);
            seconds.push(started.elapsed().as_secs_f64());
            screen.press(&keys[1..]);
        }
    }
    seconds.map(median)
}

pub fn recorded_sleepers(steps: u64) -> Headless {
    let mut screen =
        Headless::open(&Program::new("sleepers", move || sleepers(steps)), None, 200, 50);
    screen.press("G");
    screen.settle();
    screen
}

fn long_run() {
    const STEPS: u64 = 10_000_000;
    let running = race(3, &mut [&mut || crate::recording::plain(STEPS)])[0];
    let (mut screen, mut seed) = (recorded_sleepers(STEPS), 1);
    let jump = |_| {
        screen.press(
            &(crate::workloads::draw(&mut seed) % screen.step().max(STEPS - 9000)).to_string(),
        );
        let started = Instant::now();
        screen.press("G");
        started.elapsed().as_secs_f64()
    };
    times(
        "a jump and its frame, in 10,000,000 steps",
        median((0..101).map(jump).collect()),
        "running half of them",
        running / 2.0,
        Faster(50.0),
    );

    let program = loopdbg::unstable::scenarios().pop().unwrap();
    let mut opened = Vec::new();
    let mut open = || opened.push(Headless::open(&program, Some(1_000_000), 200, 50));
    let seconds = race(3, &mut [&mut open, &mut || drop(output(LOOPDBG, "run swarm -n 1000000"))]);
    times("the first frame of 1,000,000 tasks", seconds[0], "`run`", seconds[1], AtMost(0.5));
}

pub fn bench() {
    long_run();
    let mut screens = [1_000_000, 100].map(|tasks| swarm(tasks, (200, 50), ""));
    let mut compare = |work: &str, before: &str, keys: &str| {
        screens.iter_mut().for_each(|screen| screen.press(before));
        let [large, small] = press(&mut screens, keys);
        times(&format!("{work}, 1,000,000 tasks"), large, "100 tasks", small, AtMost(2.0));
    };
    compare("a step and its frame, all panes", "", "s");
    compare("the same, timeline on the whole run", "40Z100S", "s");
    compare("a jump to the end", "100S", "G\x08");
    compare("a search for a breakpoint, acknowledged", "b", "C\x1b");
    compare("a filter, acknowledged", "/waitin", "g\x08");
    screens.iter_mut().for_each(|screen| screen.press("\x1b\n"));
    let slowest = (0..9).map(|_| {
        screens.iter_mut().for_each(|screen| screen.press("\t100S"));
        press(&mut screens, "s")
    });
    let [large, small] = slowest.max_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1]))).unwrap();
    times("a step, worst enlarged pane, 1,000,000 tasks", large, "100 tasks", small, AtMost(2.0));
}
