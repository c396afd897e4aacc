//! What a task can ask of its loop without awaiting.

use std::fmt::Display;
use std::ops::Range;

use super::current;
use crate::event::{Event, Stream, Tick};
use crate::random::{Purpose, Random};

/// The current tick.
///
/// # Panics
/// Outside a task.
pub fn now() -> Tick {
    current::with("now", |core| core.engine.now())
}

/// The seed of this run, for a random number generator of your own. It is 0 unless one was given.
///
/// # Panics
/// Outside a task.
pub fn seed() -> u64 {
    current::with("seed", |core| core.seed)
}

/// The run's next random number in `range`. One seed always gives one sequence.
///
/// # Panics
/// Outside a task, and if the range is empty.
#[track_caller]
pub fn random(range: Range<u64>) -> u64 {
    assert!(!range.is_empty(), "loopdbg::random was given the empty range {range:?}");
    current::with("random", |core| {
        let random = core.random.get_or_insert_with(|| Random::new(core.seed, Purpose::Program));
        range.start + random.below_u64(range.end - range.start)
    })
}

/// Writes a line of output. The debugger ties it to this step, and a hunt keeps it quiet.
pub fn log(line: impl Display) {
    let line = format!("{line}\n");
    let kept = current::try_with(|core| {
        let event = || Event::Output { stream: Stream::Stdout, bytes: line.as_bytes().into() };
        core.keeps_log.then(|| core.engine.record(event))
    });
    if kept.is_none() {
        print!("{line}");
    }
}
