//! Runs the real binary, plainly or in a pseudo-terminal.

#![allow(dead_code, reason = "each test file uses a part")]

pub mod running;
pub mod terminal;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const LOOPDBG: &str = env!("CARGO_BIN_EXE_loopdbg");

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
}

/// `args` are split as a shell would.
pub fn command(binary: impl AsRef<Path>, args: &str) -> Command {
    let mut command = Command::new(binary.as_ref());
    command.args(shlex::split(args).unwrap()).stdin(Stdio::null());
    command
}

pub fn loopdbg(args: &str) -> Ran {
    finish(&mut command(LOOPDBG, args))
}

pub fn shell(line: &str) -> Ran {
    finish(Command::new("bash").args(["-c", line]).stdin(Stdio::null()))
}

/// Builds one of `examples/`, and gives its path.
pub fn example(name: &str) -> PathBuf {
    let built = finish(&mut command(
        env!("CARGO"),
        &format!("build --example {name} --message-format json"),
    ));
    executable(&built)
}

/// The last binary that a `cargo build --message-format json` made.
pub fn executable(built: &Ran) -> PathBuf {
    assert_eq!(
        built.code,
        Some(0),
        "{}\n{}",
        built.err,
        built.out.lines().filter(|line| line.contains("error")).collect::<String>()
    );
    let mut messages =
        built.out.lines().rev().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).unwrap()
}

/// The commands in a report: the indented lines that start with the binary.
pub fn printed_commands<'a>(report: &'a str, binary: &str) -> Vec<&'a str> {
    report
        .lines()
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| line.starts_with(binary))
        .collect()
}

/// Waits for a condition that another process brings about.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool, describe: impl Fn() -> String) {
    for _ in 0..1500 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("{}", describe());
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal)
        .unwrap();
}

/// One column of `ps` for a process, or nothing if it is gone.
pub fn ps(pid: u32, column: &str) -> String {
    finish(&mut command("ps", &format!("-o {column}= -p {pid}"))).out.trim().into()
}

pub fn is_gone(pid: u32) -> bool {
    matches!(ps(pid, "stat").chars().next(), None | Some('Z'))
}

/// A Python file in a folder of its own, whose path has a space and an accent.
pub struct Script {
    pub folder: tempfile::TempDir,
    /// Quoted for a shell.
    pub path: String,
}

impl Script {
    pub fn new(source: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::Builder::new().prefix("café au ").tempdir().unwrap();
        let path =
            shlex::try_quote(folder.path().join("app.py").to_str().unwrap()).unwrap().into_owned();
        let script = Self { folder, path };
        script.write("app.py", source);
        script
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// loopdbg in the script's folder. `args` name the target.
    pub fn command(&self, args: &str) -> Command {
        let mut command = command(LOOPDBG, args);
        command.current_dir(&self.folder);
        command
    }

    pub fn write(&self, name: &str, source: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), source).unwrap();
    }

    /// `verb` may be followed by flags, and is followed by the file.
    pub fn with(&self, verb: &str) -> Ran {
        loopdbg(&format!("{verb} {} {}", python_flag(), self.path))
    }

    pub fn debugger(&self, flags: &str) -> terminal::Terminal {
        terminal::Terminal::sized(
            &format!("'{LOOPDBG}' {} {flags} {}", python_flag(), self.path),
            200,
            50,
        )
    }
}

/// `LOOPDBG_TEST_PYTHON` runs the tests on another interpreter.
pub fn python() -> String {
    std::env::var("LOOPDBG_TEST_PYTHON").unwrap_or_else(|_| "python3".into())
}

/// That interpreter itself, without a version manager's script in front of it.
pub fn executable_of_python() -> String {
    finish(Command::new(python()).args(["-c", "import sys; print(sys.executable, end='')"])).out
}

pub fn python_flag() -> String {
    format!("--python '{}'", python())
}
