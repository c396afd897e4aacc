//! The binary, timed as a whole process.

use std::process::{Command, Stdio};

use crate::measure::Target::{AtMost, Faster};
use crate::measure::{race, row, times};
use crate::runtimes::paused_tokio;

pub const LOOPDBG: &str = env!("CARGO_BIN_EXE_loopdbg");

pub fn output(program: &str, args: &str) -> String {
    let output =
        Command::new(program).args(args.split(' ')).stderr(Stdio::null()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{program} {args}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn bench() {
    const SEEDS: u64 = 50_000;
    let hunt = |jobs| {
        let report = output(LOOPDBG, &format!("hunt swarm --all --seeds 0..{SEEDS} --jobs {jobs}"));
        report.lines().filter(|line| line.starts_with("seed ")).count()
    };
    let mut tokio = || {
        (0..SEEDS)
            .filter(|seed| !paused_tokio::finishes(loopdbg::unstable::generate(50, *seed)))
            .count()
    };
    let seconds = race(5, &mut [&mut || hunt(1), &mut || hunt(2), &mut tokio]);
    let [one, two, tokio] = [0, 1, 2].map(|index| seconds[index] / SEEDS as f64);
    times("`hunt swarm --all`, a seed on one core", one, "tokio, paused", tokio, Faster(3.0));
    times("the same on two cores", two, "one core", one, Faster(1.7));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.loopdbg").display().to_string();
    let swarm = "run swarm -n 200000";
    let (saving, opening) = (format!("{swarm} --save {path}"), format!("run {path}"));
    let seconds = race(
        5,
        &mut [&mut || output(LOOPDBG, &saving), &mut || output(LOOPDBG, &opening), &mut || {
            output(LOOPDBG, swarm)
        }],
    );
    times("`run swarm -n 200000 --save`", seconds[0], "`run`", seconds[2], AtMost(1.5));
    times("`run` of that recording", seconds[1], "`run`", seconds[2], AtMost(1.5));
    let report: serde_json::Value =
        serde_json::from_str(&output(LOOPDBG, &format!("{opening} --json"))).unwrap();
    let size = std::fs::metadata(&path).unwrap().len() as f64 / report["steps"].as_f64().unwrap();
    row("that recording, for each step", (size, 16.0), "the aim", AtMost(1.0), |bytes| {
        format!("{bytes:.1} bytes")
    });

    let run = |tasks| output(LOOPDBG, &format!("run swarm -n {tasks}")).ends_with(")\n");
    let seconds = race(5, &mut [&mut || run(1_000_000), &mut || run(100_000)]);
    times("`run swarm -n 1000000`", seconds[0], "`-n 100000`", seconds[1], AtMost(15.0));
}
