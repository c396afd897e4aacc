//! The programs that are timed, and how to start them.

use std::process::{Command, Stdio};

pub const LOOPDBG: &str = env!("CARGO_BIN_EXE_loopdbg");

/// Makes this binary do one job and nothing else. A number makes it somebody's own binary, of
/// [`sleepers`] with that many steps.
pub const JOB: &str = "LOOPDBG_BENCH_JOB";

/// 1,000 tasks that sleep until they have taken about `steps` steps.
pub async fn sleepers(steps: u64) -> loopdbg::Result {
    let sleeper = |task: u64| async move {
        for turn in 0..steps / 1000 - 4 {
            loopdbg::sleep(1 + (task + turn) % 9).await;
        }
    };
    loopdbg::gather((0..1000).map(sleeper)).await.map(drop)
}

pub fn this_binary() -> String {
    std::env::current_exe().unwrap().display().to_string()
}

/// What a command prints on stdout.
pub fn output(program: &str, args: &str) -> String {
    let output =
        Command::new(program).args(args.split(' ')).stderr(Stdio::null()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{program} {args}");
    String::from_utf8(output.stdout).unwrap()
}

/// The report of a command of the [`sleepers`] binary.
pub fn report(steps: u64, args: &str) -> String {
    let mut command = Command::new(this_binary());
    let output = command.env(JOB, steps.to_string()).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{args}");
    String::from_utf8(output.stderr).unwrap()
}
