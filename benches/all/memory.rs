//! Peak memory, each job in a process of its own.

use std::process::Command;

use crate::commands::LOOPDBG;
use crate::measure::Target::AtMost;
use crate::measure::row;
use crate::screen::{recorded_sleepers, sleepers, swarm};

/// Makes the benchmark do one job and nothing else.
pub const JOB: &str = "LOOPDBG_BENCH_JOB";

const MEASURE: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub fn job(name: &str) {
    match name {
        "swarm" => drop(swarm(1_000_000, (200, 50), "")),
        "history" => drop(recorded_sleepers(10_000_000)),
        _ => loopdbg::main(|| sleepers(u64::MAX)),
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
    let this = std::env::current_exe().unwrap().display().to_string();
    let (gib, mib) =
        (f64::from(1 << 30), |bytes: f64| format!("{:.0} MiB", bytes / f64::from(1 << 20)));
    row(
        "`run swarm -n 1000000`",
        (peak(LOOPDBG, "", "run swarm -n 1000000"), gib),
        "1 GiB",
        AtMost(1.0),
        mib,
    );
    row(
        "the same in the debugger, to its end",
        (peak(&this, "swarm", ""), gib),
        "1 GiB",
        AtMost(1.0),
        mib,
    );
    let [long, short] = ["run", "run --max-steps 1000000"].map(|args| peak(&this, "endless", args));
    row(
        "`run` of endless tasks, 10,000,000 steps",
        (long, short),
        "1,000,000 steps",
        AtMost(1.05),
        mib,
    );
    let bytes = peak(&this, "history", "") / 1e7;
    row("the debugger's history, for each step", (bytes, 16.0), "the aim", AtMost(1.0), |bytes| {
        format!("{bytes:.0} bytes")
    });
}
