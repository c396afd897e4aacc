//! The binary on swarms, timed as a whole process.

use crate::measure::Target::{Any, AtMost, Faster};
use crate::measure::{race, times};
use crate::programs::{LOOPDBG, output};
use crate::runtimes::paused_tokio;

pub fn bench() {
    for (tasks, seeds) in [(50, 50_000), (500, 5000)] {
        hunt(tasks, seeds);
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.loopdbg").display().to_string();
    let swarm = "run swarm -n 200000";
    let commands = [swarm.into(), format!("{swarm} --save {path}"), format!("run {path}")];
    let [mut run, mut save, mut open] = commands.map(|args| move || output(LOOPDBG, &args));
    let seconds = race(5, &mut [&mut run, &mut save, &mut open]);
    times("`run swarm -n 200000 --save`", seconds[1], "`run`", seconds[0], AtMost(1.5));
    times("`run` of that recording", seconds[2], "`run`", seconds[0], Any);

    // Seed 6 deadlocks at any size, and a shrunk program calls `run_all` on its last line.
    for (command, tasks, ending) in
        [("run swarm", 100_000, ")\n"), ("source swarm --seed 6 --shrink", 6000, "()]))\n")]
    {
        let run =
            |tasks| assert!(output(LOOPDBG, &format!("{command} -n {tasks}")).ends_with(ending));
        let seconds = race(7, &mut [&mut || run(10 * tasks), &mut || run(tasks)]);
        let (large, small) = (format!("`{command} -n {}`", 10 * tasks), format!("`-n {tasks}`"));
        times(&large, seconds[0], &small, seconds[1], AtMost(15.0));
    }
}

fn hunt(tasks: u32, seeds: u64) {
    let hunt = |jobs| {
        let command = format!("hunt swarm -n {tasks} --all --seeds 0..{seeds} --jobs {jobs}");
        output(LOOPDBG, &command).lines().filter(|line| line.starts_with("seed ")).count()
    };
    let fails = |seed: &u64| !paused_tokio::finishes(loopdbg::unstable::generate(tasks, *seed));
    let mut tokio = || (0..seeds).filter(fails).count();
    let seconds = race(5, &mut [&mut || hunt(1), &mut || hunt(2), &mut tokio]);
    let [one, two, tokio] = [0, 1, 2].map(|index| seconds[index] / seeds as f64);
    let work = format!("`hunt swarm -n {tasks} --all`, a seed on one core");
    times(&work, one, "tokio, paused", tokio, Faster(3.0));
    times("the same on two cores", two, "one core", one, Faster(1.7));
}
