//! Python programs under loopdbg beside plain Python, each timed as a whole process.

use crate::commands::{LOOPDBG, output};
use crate::measure::Target::{AtMost, Faster};
use crate::measure::{race, times};

const PROGRAMS: &str = "benches/all/programs";

pub fn bench() {
    // A version manager's shim would add its own start-up to both sides.
    let python = output("python3", "-c print(__import__('sys').executable,end='')");
    let folder = tempfile::tempdir().unwrap();
    let save = format!("--save {}", folder.path().join("run.loopdbg").display());
    let ours = |flags: &str, file: &str| {
        output(LOOPDBG, format!("run --python {python} {flags}{file}").trim())
    };

    for (tasks, steps) in [(6000, "50,000"), (60_000, "500,000")] {
        let file = format!("{PROGRAMS}/coroutines.py -- {tasks}");
        let mut plain = || {
            output(&python, &format!("{PROGRAMS}/coroutines.py {tasks} tests/cases/loops/right.py"))
        };
        let seconds = race(5, &mut [&mut || ours(&format!("{save} "), &file), &mut plain]);
        times(
            &format!("coroutines, {steps} steps with locals"),
            seconds[0],
            "a plain `run_all`",
            seconds[1],
            AtMost(6.0),
        );
    }

    let file = format!("{PROGRAMS}/yields.py");
    let seconds = race(
        5,
        &mut [&mut || ours("", &file), &mut || ours(&format!("{save} "), &file), &mut || {
            output(&python, &file)
        }],
    );
    times(
        "asyncio, 1,000 tasks × 200 steps, `run`",
        seconds[0],
        "plain asyncio",
        seconds[2],
        AtMost(3.0),
    );
    times("the same, recorded with locals", seconds[1], "plain asyncio", seconds[2], AtMost(5.5));

    const SEEDS: u32 = 1000;
    let file = "tests/cases/asyncio/checkout.py";
    let mut hunt = || {
        output(LOOPDBG, &format!("hunt --python {python} --seeds 0..{SEEDS} {file}"))
            .starts_with("No failure")
    };
    let seconds =
        race(3, &mut [&mut hunt, &mut || output(&python, "-c __import__('asyncio')").is_empty()]);
    times(
        "`hunt` of an asyncio program, a seed",
        seconds[0] / f64::from(SEEDS),
        "starting `python` with asyncio",
        seconds[1],
        Faster(30.0),
    );

    let mut check = || {
        output(LOOPDBG, &format!("check --python {python} tests/cases/loops/right.py"))
            .contains("follows")
    };
    times(
        "`check` of a right loop",
        race(3, &mut [&mut check])[0],
        "a few seconds",
        3.0,
        AtMost(1.0),
    );
}
