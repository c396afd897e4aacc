//! The loop as a library, beside other executors. Times are for each `await`.
//!
//! Each contender has a process of its own. The heap that one leaves can halve or double the time
//! of the next.

use std::process::Command;
use std::time::Instant;

use crate::measure::Target::Faster;
use crate::measure::{median, times};
use crate::programs::{JOB, this_binary};
use crate::runtimes::{ours, paused_tokio, smol};

const PEERS: [&str; 2] = ["tokio, paused", "async-executor"];

/// A name, ours and each peer's version, and how much faster than each peer we should be.
type Workload = (&'static str, [fn() -> u64; 3], &'static [f64]);

macro_rules! contenders {
    ($workload:ident) => {
        [ours::$workload, paused_tokio::$workload, smol::$workload]
    };
}

const WORKLOADS: [Workload; 6] = [
    ("yield", contenders!(yields), &[2.0, 2.0]),
    ("timers", contenders!(timers), &[5.0, 2.0]),
    ("tree", contenders!(tree), &[4.0, 1.5]),
    ("small", contenders!(small), &[4.0, 1.5]),
    ("sleeps of 1 to 10⁹ ticks", contenders!(spread), &[2.0]),
    ("ping-pong over channels", contenders!(channels), &[1.0]),
];

pub fn bench() {
    for (workload, (name, _, targets)) in WORKLOADS.into_iter().enumerate() {
        let round = |_| (0..=targets.len()).map(|it| in_a_process(workload, it)).collect();
        let rounds: Vec<Vec<_>> = (0..5).map(round).collect();
        let awaits = rounds[0][0][0];
        assert!(rounds.iter().flatten().all(|it| it[0] == awaits), "they did different work");
        let time = |contender: usize, field: usize| {
            median(rounds.iter().map(|round| round[contender][field] / awaits).collect())
        };
        // Only `tree` takes enough memory for its first run to differ.
        let first = (name == "tree").then_some(("tree, a process's first run", 1));
        for (name, field) in [(name, 2)].into_iter().chain(first) {
            for (peer, target) in targets.iter().enumerate() {
                times(name, time(0, field), PEERS[peer], time(peer + 1, field), Faster(*target));
            }
        }
    }
}

/// The number of awaits, the seconds of the first run, and the median of all.
fn in_a_process(workload: usize, contender: usize) -> Vec<f64> {
    let output =
        Command::new(this_binary()).env(JOB, format!("loop {workload} {contender}")).output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    printed.split(' ').map(|number| number.parse().unwrap()).collect()
}

pub fn job(workload: usize, contender: usize) {
    let mut awaits = 0;
    let run = |_| {
        let started = Instant::now();
        awaits = WORKLOADS[workload].1[contender]();
        started.elapsed().as_secs_f64()
    };
    let seconds: Vec<_> = (0..7).map(run).collect();
    print!("{awaits} {} {}", seconds[0], median(seconds.clone()));
}
