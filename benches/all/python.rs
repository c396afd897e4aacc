//! Python programs under loopdbg beside plain Python, each timed as a whole process.

use crate::measure::Target::{AtMost, Faster};
use crate::measure::{bytes, race, times};
use crate::programs::{LOOPDBG, output};

const PROGRAMS: &str = "benches/all/programs";
const RIGHT_LOOP: &str = "tests/cases/loops/right.py";

pub fn bench() {
    // A version manager's shim would add its own start-up to both sides.
    let python = output("python3", "-c print(__import__('sys').executable,end='')");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.loopdbg").display().to_string();
    coroutines(&python, &path);
    asyncio(&python, &path);
    // The first never sleeps. The second does for 50 ms, which only a virtual clock skips.
    hunt(&python, &format!("{PROGRAMS}/yields.py"), "1");
    hunt(&python, "tests/cases/asyncio/checkout.py", "soap");
    check(&python);
}

fn coroutines(python: &str, path: &str) {
    let file = format!("{PROGRAMS}/coroutines.py");
    for (tasks, steps) in [(6000, "50,000"), (60_000, "500,000")] {
        let ours = format!("run --python {python} --save {path} {file} -- {tasks}");
        let plain = format!("{file} {tasks} {RIGHT_LOOP}");
        let seconds =
            race(5, &mut [&mut || output(LOOPDBG, &ours), &mut || output(python, &plain)]);
        let work = format!("coroutines, {steps} steps with locals");
        times(&work, seconds[0], "a plain `run_all`", seconds[1], AtMost(3.0));
        let most = f64::from(tasks) / 6000.0 * 2e6;
        bytes("that recording", std::fs::metadata(path).unwrap().len() as f64, most);
    }
}

fn asyncio(python: &str, path: &str) {
    let file = format!("{PROGRAMS}/yields.py");
    for (tasks, size, rounds) in [(1000, "1,000", 7), (10_000, "10,000", 3)] {
        let ours = |flags: &str| {
            output(LOOPDBG, &format!("run --python {python} {flags}{file} -- {tasks}"))
        };
        let mut plain = || output(python, &format!("{file} {tasks}"));
        let save = format!("--save {path} ");
        let seconds = race(rounds, &mut [&mut || ours(""), &mut || ours(&save), &mut plain]);
        let work = format!("asyncio, {size} tasks × 200 steps, `run`");
        times(&work, seconds[0], "plain asyncio", seconds[2], AtMost(2.1));
        times(
            "the same, recorded with locals",
            seconds[1],
            "plain asyncio",
            seconds[2],
            AtMost(4.0),
        );
    }
}

fn hunt(python: &str, file: &str, argument: &str) {
    const SEEDS: u32 = 1000;
    let command = format!("hunt --python {python} --seeds 0..{SEEDS} {file} -- {argument}");
    let mut hunt = || assert!(output(LOOPDBG, &command).starts_with("No failure"));
    let mut plain = || (0..10).for_each(|_| drop(output(python, &format!("{file} {argument}"))));
    let seconds = race(3, &mut [&mut hunt, &mut plain]);
    let (ours, theirs) = (seconds[0] / f64::from(SEEDS), seconds[1] / 10.0);
    let work = format!("`hunt {}`, a seed", file.rsplit('/').next().unwrap());
    times(&work, ours, "`python` for each", theirs, Faster(30.0));
}

fn check(python: &str) {
    let command = format!("check --python {python} {RIGHT_LOOP}");
    let mut check = || assert!(output(LOOPDBG, &command).contains("follows"));
    times(
        "`check` of a right loop",
        race(3, &mut [&mut check])[0],
        "a few seconds",
        3.0,
        AtMost(1.0),
    );

    let against = |tasks: u32| {
        let command =
            format!("run swarm -n {tasks} --json --python {python} --against {RIGHT_LOOP}");
        assert!(output(LOOPDBG, &command).contains(r#""verdict":"finished""#));
    };
    let seconds = race(3, &mut [&mut || against(60_000), &mut || against(6000)]);
    times("`run swarm -n 60000 --against` it", seconds[0], "`-n 6000`", seconds[1], AtMost(15.0));
}
