//! What it costs to keep a Rust program's steps, in a file and in the debugger.

use crate::measure::Target::{Any, AtMost};
use crate::measure::{bytes, race, times};
use crate::programs::{report, sleepers};
use crate::screen::recorded_sleepers;

pub fn bench() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.loopdbg").display().to_string();
    for (steps, size) in [(1_000_000, "1,000,000"), (10_000_000, "10,000,000")] {
        let steps_of = |args: String| -> u64 {
            let report = report(steps, &args).replace(',', "");
            report.split(' ').nth_back(1).unwrap().parse().unwrap()
        };
        let seconds = race(
            5,
            &mut [
                &mut || steps_of("run".into()),
                &mut || steps_of(format!("run --save {path}")),
                &mut || steps_of(format!("run {path}")),
                &mut || recorded_sleepers(steps).step(),
                &mut || plain(steps),
            ],
        );
        let [run, save, open, debug, plain] = [0, 1, 2, 3, 4].map(|it| seconds[it] / steps as f64);
        times(&format!("`run` of {size} steps, a step"), run, "`Loop::run`", plain, Any);
        times("the same with `--save`", save, "`run`", run, AtMost(1.5));
        times("`run` of that recording", open, "`run`", run, Any);
        times("the same into the debugger", debug, "`run`", run, AtMost(1.5));
        let length = std::fs::metadata(&path).unwrap().len();
        bytes("that recording, a step", length as f64 / steps as f64, 16.0);
    }
}

/// Runs the program with no events at all, and gives its steps.
pub fn plain(steps: u64) -> u64 {
    let mut event_loop = loopdbg::Loop::new();
    event_loop.add(sleepers(steps));
    event_loop.run().map(|_| event_loop.steps()).unwrap()
}
