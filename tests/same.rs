//! Watching a program does not change it: each runs under plain `python` and under loopdbg.

mod common;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use common::{LOOPDBG, Script, command, finish, python, python_flag, signal};
use rustix::process::Signal;
use serde_json::Value;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/same");

#[derive(Debug, PartialEq)]
struct Effects {
    output: String,
    has_succeeded: bool,
    /// The content of each file, by its path without digits, which may be random.
    files: Vec<(String, String)>,
}

fn files(folder: &Path, found: &mut BTreeMap<String, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match std::fs::read(&path) {
            Ok(content) => {
                drop(found.insert(path.display().to_string(), content.escape_ascii().to_string()))
            }
            Err(_) => files(&path, found),
        }
    }
}

/// Runs a case in an empty folder. Its output ends when all that it started has ended too.
fn effects(case: &Value, launcher: &[&str]) -> (Effects, String) {
    let (folder, mut output, mut errors) =
        (tempfile::tempdir().unwrap(), String::new(), String::new());
    let mut has_succeeded = true;
    for _ in 0..case["runs"].as_u64().unwrap_or(1) {
        let mut command = Command::new(launcher[0]);
        command.args(&launcher[1..]).arg(Path::new(CASES).join(case["file"].as_str().unwrap()));
        command
            .current_dir(&folder)
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env_remove("PYTHONHASHSEED")
            .env_remove("PYTHONUNBUFFERED");
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = child.spawn().unwrap();
        if let Some(name) = case["signal"].as_str() {
            std::thread::sleep(Duration::from_secs(4));
            signal(child.id(), if name == "SIGINT" { Signal::INT } else { Signal::TERM });
        }
        let ran = child.wait_with_output().unwrap();
        output += &String::from_utf8_lossy(&ran.stdout);
        errors += &String::from_utf8_lossy(&ran.stderr);
        has_succeeded &= ran.status.success();
    }
    let mut found = BTreeMap::new();
    files(folder.path(), &mut found);
    let name = |path: &str| {
        path[folder.path().as_os_str().len()..].replace(|c: char| c.is_ascii_digit(), "")
    };
    let files = found.into_iter().map(|(path, content)| (name(&path), content)).collect();
    (Effects { output, has_succeeded, files }, errors)
}

fn assert_same(need_libraries: bool) {
    let cases = std::fs::read(format!("{CASES}/cases.json")).unwrap();
    let mut cases: Vec<Value> = serde_json::from_slice(&cases).unwrap();
    cases.retain(|case| case["needs"].is_array() == need_libraries);
    assert!(cases.len() >= 3);
    let python = common::executable_of_python();
    for some in cases.chunks(4) {
        std::thread::scope(|scope| {
            for case in some {
                scope.spawn(|| {
                    let ((theirs, their_errors), (ours, errors)) = std::thread::scope(|scope| {
                        let theirs = scope.spawn(|| effects(case, &[&python]));
                        let ours = effects(case, &[LOOPDBG, "run", "--python", &python]);
                        (theirs.join().unwrap(), ours)
                    });
                    let file = &case["file"];
                    assert!(!their_errors.contains("ModuleNotFoundError"), "{their_errors}");
                    assert_eq!(ours, theirs, "{file}: {errors}");
                    assert!(file == "deep.py" || !errors.contains("Watching failed"), "{errors}");
                });
            }
        });
    }
}

#[test]
fn each_case_gives_the_same_output_files_and_success() {
    assert_same(false);
}

#[test]
#[ignore = "needs freezegun, time-machine and async-timeout"]
fn each_case_with_a_library_gives_the_same() {
    assert_same(true);
}

#[test]
fn a_loop_that_a_thread_fails_to_wake_stays_asleep() {
    for clock in ["real", "virtual"] {
        let flags = format!("{} --clock {clock} --timeout 3", python_flag());
        let report =
            common::loopdbg(&format!("run --json {flags} tests/cases/asyncio/download.py")).json();
        assert_eq!((&report["verdict"], &report["output"]), (&"stopped".into(), &"".into()));
        assert!(
            report["explanation"].as_str().unwrap().contains("call_soon_threadsafe"),
            "{report}"
        );
    }
}

#[test]
fn the_loop_turns_as_often_as_without_us() {
    let script = Script::new(
        "import asyncio, threading\nclass Loop(asyncio.SelectorEventLoop):\n turns = 0\n def _run_once(self):\n  self.turns += 1\n  super()._run_once()\n\
         loop = Loop()\ndone = loop.create_future()\n\
         threading.Timer(0.7, loop.call_soon_threadsafe, [done.set_result, 1]).start()\nloop.run_until_complete(done)\nprint(loop.turns)",
    );
    let theirs = finish(&mut command(python(), &script.path)).out;
    assert_eq!([script.with("run").out, script.with("run --clock virtual").out], [&*theirs; 2]);
}

#[test]
fn chance_is_left_alone_without_a_seed() {
    let script = Script::new(
        "import asyncio, random\nprint(random.random(), hash('a'))\nasyncio.run(asyncio.sleep(0))",
    );
    let run = || {
        let line = format!("run {} {}", python_flag(), script.path);
        finish(command(LOOPDBG, &line).env_remove("PYTHONHASHSEED")).out
    };
    let (first, second) = (run(), run());
    assert!(
        first.split(' ').zip(second.split(' ')).filter(|(a, b)| a != b).count() == 2,
        "{first}"
    );
}

#[test]
fn an_error_in_the_driver_ends_the_watching_and_not_the_program() {
    let sabotage = [
        "sys.modules['_loopdbg.frames'].stack = None",
        "sys.modules['_loopdbg.watch']._pack_step = None",
        "sys.modules['_loopdbg.resources']._use = None",
        "sys.modules['_loopdbg.callbacks'].name_of = None",
        "sys.modules['_loopdbg.idle'].Idler.is_asleep = None",
        "sys.modules['_loopdbg.wire'].write(bytes([250]))",
        "sys.modules['_loopdbg.wire'].write(bytes([19]) + bytes(9))",
    ];
    for sabotage in sabotage {
        let script = Script::new(format!(
            "import asyncio, sys\nasync def take(lock):\n async with lock: await asyncio.sleep(0.2)\n return 1\n\
             async def main():\n await asyncio.sleep(0)\n {sabotage}\n lock = asyncio.Lock()\n \
             print(await asyncio.gather(take(lock), take(lock)))\nasyncio.run(main())"
        ));
        let ran = script.with("run --json");
        let report = ran.json();
        assert_eq!((ran.code, &report["output"]), (Some(0), &"[1, 1]\n".into()), "{ran:?}");
        assert!(report["explanation"].as_str().unwrap().contains("Watching failed"), "{ran:?}");
        assert!(
            report["unfinished"] == serde_json::json!([]) && !ran.err.contains("Traceback"),
            "{ran:?}"
        );
    }
}

#[test]
fn the_report_says_whether_watching_went_on_after_closed_descriptors_or_a_failed_exec() {
    for (body, said) in [
        ("os.closerange(20, 1000); await asyncio.sleep(0.01)", "closed loopdbg's descriptors"),
        ("os.closerange(20, 1000); await asyncio.sleep(1)", "closed loopdbg's descriptors"),
        (
            "with suppress(OSError): os.execv('/no/such', ['x'])\n time.sleep(1); await asyncio.Event().wait()",
            "Deadlock",
        ),
    ] {
        let script = Script::new(format!(
            "import asyncio, os, time\nfrom contextlib import suppress\nasync def main():\n {body}\nasyncio.run(main())"
        ));
        let report = script.with("run --timeout 30").err;
        assert!(report.contains(said) && !report.contains("Still going"), "{report}");
    }
}

#[test]
fn a_program_that_we_only_watch_has_no_step_limit() {
    let script = Script::new(
        "import asyncio, sys\nprint(sys.modules['_loopdbg.wire'].budget > 10**18)\nasyncio.run(asyncio.sleep(0))",
    );
    assert_eq!(
        [script.with("run").out, script.with("run --max-steps 10000000").out],
        ["True\n", "False\n"]
    );
}

/// What macOS lacks is taken away before the driver starts.
const WITHOUT_LINUX: &str = "import builtins, fcntl, os, select, sys
for module, name in (os, 'waitid'), (os, 'pidfd_open'), (select, 'epoll'), (fcntl, 'F_SETSIG'):
    vars(module).pop(name, None)
def without_proc(call):
    def refuse(path='.', *args, **keywords):
        if str(path).startswith('/proc'): raise FileNotFoundError(path)
        return call(path, *args, **keywords)
    return refuse
builtins.open, os.open, os.listdir = map(without_proc, (builtins.open, os.open, os.listdir))
fcntl.ioctl = without_proc(lambda *_: os.close(-1))";

#[test]
fn without_linuxs_own_calls_not_knowing_is_no_deadlock() {
    let wake = "loop.call_soon_threadsafe, [done.set]";
    for (body, verdict) in [
        ("await asyncio.sleep(0.1); done.set()".into(), "finished"),
        (format!("threading.Timer(0.5, {wake}).start()"), "finished"),
        ("await (await asyncio.create_subprocess_shell('sleep 0.5')).wait(); done.set()".into(), "finished"),
        (
            "a, b = socket.socketpair(); loop.add_reader(a, done.set); subprocess.Popen('sleep 0.5; echo', shell=True, stdout=b)".into(),
            "finished",
        ),
        (
            "import ctypes as c; lib = c.CDLL(None); lib.pthread_create(c.byref(c.c_ulong()), None, lib.pause, None)".into(),
            "stopped",
        ),
        ("pass".to_owned(), "deadlock"),
    ] {
        let script = Script::new(format!(
            "import asyncio, os, socket, subprocess, threading\nassert not hasattr(os, 'waitid')\nasync def main():\n \
             loop, done = asyncio.get_running_loop(), asyncio.Event()\n {body}\n await done.wait()\nasyncio.run(main())"
        ));
        script.write("sitecustomize.py", WITHOUT_LINUX);
        for clock in ["real", "virtual"] {
            let timeout = if verdict == "stopped" { 2 } else { 30 };
            let line = format!("run --json --clock {clock} --timeout {timeout} {} {}", python_flag(), script.path);
            let ran = finish(command(LOOPDBG, &line).env("PYTHONPATH", script.folder.path()));
            assert!(ran.json()["verdict"] == verdict && !ran.out.contains("Watching failed"), "{body} {clock}: {ran:?}");
        }
    }
}
