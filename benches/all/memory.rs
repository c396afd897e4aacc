//! Peak memory, each job in a process of its own.

use std::process::Command;

use crate::measure::Target::AtMost;
use crate::measure::{bytes, row};
use crate::programs::{JOB, LOOPDBG, this_binary};
use crate::screen::{recorded_sleepers, swarm};

const MEASURE: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub fn job(name: &str) {
    match name {
        "swarm" => drop(swarm(1_000_000, (200, 50), "")),
        "short" => drop(recorded_sleepers(1_000_000)),
        _ => drop(recorded_sleepers(10_000_000)),
    }
}

/// In bytes.
fn peak(program: &str, job: &str, args: &str) -> f64 {
    let output = Command::new("python3")
        .args(["-c", MEASURE, program])
        .args(args.split(' '))
        .env(JOB, job)
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap().trim().parse::<f64>().unwrap() * 1024.0
}

pub fn bench() {
    let (this, gib) = (this_binary(), f64::from(1 << 30));
    bytes("`run swarm -n 1000000`", peak(LOOPDBG, "", "run swarm -n 1000000"), gib);
    bytes("the same in the debugger, to its end", peak(&this, "swarm", ""), gib);

    let endless = u64::MAX.to_string();
    let [long, short] = ["run", "run --max-steps 1000000"].map(|args| peak(&this, &endless, args));
    let mib = |bytes: f64| format!("{:.1} MiB", bytes / f64::from(1 << 20));
    let work = "`run` of endless tasks, 10,000,000 steps";
    row(work, (long, short), "1,000,000 steps", AtMost(1.05), mib);

    let [long, short] = ["long", "short"].map(|job| peak(&this, job, ""));
    bytes("the debugger, each step from 1,000,000 to 10,000,000", (long - short) / 9e6, 16.0);
}
