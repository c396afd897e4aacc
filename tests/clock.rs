//! Skipping time: in a sealed hunt, and with `--clock virtual`.

mod common;

use common::{Script, finish, loopdbg, python_flag};
use serde_json::json;

/// Sleeps for a year, unless a hunt has already been seen to go over to the real clock.
fn after_a_year(effect: &str) -> Script {
    Script::new(format!(
        "import asyncio, os, pathlib, signal, socket, subprocess, threading, time, _thread\n\
         os.chdir(os.path.dirname(__file__))\nis_real = type(time.time) is type(len)\n\
         async def main():\n await asyncio.sleep(0 if is_real else 365 * 86400)\n \
         if not is_real: {effect}; os._exit(7)\nasyncio.run(main())"
    ))
}

#[test]
fn a_hunt_abandons_a_run_before_its_first_outside_effect_and_goes_on_with_the_real_clock() {
    for (effect, said) in [
        ("os.remove('precious')", "change a file"),
        ("open('precious', 'w')", "change a file"),
        ("os.open('precious', os.O_RDWR)", "change a file"),
        ("pathlib.Path('precious').rename('moved')", "change a file"),
        ("os.truncate('precious', 0)", "change a file"),
        ("__import__('readline').write_history_file('precious')", "change a file"),
        ("__import__('ssl').SSLContext(16).keylog_filename = 'precious'", "change a file"),
        ("os.write(os.open(os.devnull, os.O_WRONLY), b'.')", "change a file"),
        ("os.mkfifo('fifo')", "change a file"),
        ("subprocess.run(['rm', 'precious'])", "start a process"),
        ("os.system('rm precious')", "start a process"),
        ("os.posix_spawnp('rm', ['rm', 'precious'], {})", "start a process"),
        ("os.fork()", "start a process"),
        ("__import__('multiprocessing').get_context('spawn').Process().start()", "start a process"),
        ("os.kill(os.getpid(), 0)", "send a signal"),
        ("threading.Thread(target=int).start()", "start a thread"),
        ("_thread.start_new_thread(int, ())", "start a thread"),
        ("await asyncio.to_thread(int)", "start a thread"),
        ("socket.socket()", "use a socket"),
        ("__import__('sqlite3').connect(':memory:')", "use SQLite"),
        ("__import__('ctypes').CDLL(None)", "call native code"),
    ] {
        let script = after_a_year(effect);
        script.write("precious", "data");
        let ran = script.with("hunt --json --seeds 0..2");
        let report = ran.json();
        assert_eq!(
            (ran.code, &report["clock"], &report["tried"]),
            (Some(0), &json!("real"), &json!(2)),
            "{effect}: {ran:?}"
        );
        assert!(ran.err.contains(&format!("about to {said} at app.py:6")), "{effect}: {}", ran.err);
        assert_eq!(script.read("precious"), "data");
    }
}

#[test]
fn a_sealed_hunt_skips_time_while_it_reads_files_and_imports_modules() {
    let script = Script::new(
        "import asyncio, decimal, json, sibling\nopen(__file__).read()\nasyncio.run(asyncio.sleep(86400))",
    );
    script.write("sibling.py", "");
    let mut hunt = script.command(&format!("hunt --json --seeds 0..4 {} app.py", python_flag()));
    let ran = finish(hunt.env_remove("PYTHONDONTWRITEBYTECODE"));
    assert_eq!((ran.code, &ran.json()["clock"]), (Some(0), &json!("virtual")), "{ran:?}");
}

#[test]
fn a_failure_that_only_skipping_causes_is_not_believed() {
    let script = Script::new(
        "import asyncio, time\nasync def main():\n began = time.time()\n sum(range(3_000_000))\n \
         assert time.process_time() and time.time() - began > 0.001 and time.clock_gettime(time.CLOCK_MONOTONIC)\nasyncio.run(main())",
    );
    let ran = script.with("hunt --seeds 0..2");
    assert!(ran.code == Some(0) && ran.err.contains("passes when it is not"), "{ran:?}");
}

#[test]
fn a_hunts_commands_name_its_clock_and_a_real_failure_is_kept() {
    for (effect, clock) in [("pass", "virtual"), ("open(__file__ + '.log', 'w')", "real")] {
        let script = Script::new(format!(
            "import asyncio, random\nasync def main():\n {effect}\n assert random.randrange(3)\nasyncio.run(main())"
        ));
        let hunt = script.with("hunt --json").json();
        let command = hunt["failures"][0]["reproduce"].as_str().unwrap();
        assert!(command.contains(&format!("--clock {clock}")), "{hunt}");
        assert_eq!(hunt["recording"].is_string(), clock == "real");
        let command = hunt["recording"].as_str().unwrap_or(command);
        common::terminal::Terminal::run(command).shows("AssertionError");
    }
}

#[test]
fn the_command_of_a_sealed_hunt_is_sealed_too() {
    let script = Script::new(
        "import asyncio, os, time\nborn = time.time()\nasync def main():\n try: await asyncio.sleep(0.2); await asyncio.Event().wait()\n \
         finally:\n  if type(time.time) is not type(len): os.remove(__file__ + '.log')\nasyncio.run(main())",
    );
    script.write("app.py.log", "fresh");
    let hunt = script.with("hunt --json").json();
    let mut terminal =
        common::terminal::Terminal::run(hunt["failures"][0]["reproduce"].as_str().unwrap());
    terminal.shows("Deadlock").keys("q").ends();
    assert_eq!(script.read("app.py.log"), "fresh");
}

#[test]
fn the_virtual_clock_skips_sleeps_and_fires_no_false_timeout() {
    for (case, output) in [
        ("nagle", "ok\n"),
        ("backlog", "timed out: 0\n"),
        ("woken_thread", "ok\n"),
        ("pickle_now", "<class 'datetime.datetime'>\n"),
    ] {
        let ran =
            loopdbg(&format!("run --clock virtual {} tests/cases/same/{case}.py", python_flag()));
        assert_eq!((ran.code, &*ran.out), (Some(0), output), "{case}: {}", ran.err);
    }
    let script = Script::new(
        "import asyncio, multiprocessing\nif __name__ == '__main__':\n \
         for how in 'spawn', 'forkserver':\n  child = multiprocessing.get_context(how).Process(); child.start(); child.join()\n \
         print(asyncio.run(asyncio.sleep(3 * 86400, 'slept')))",
    );
    assert_eq!(script.with("run --clock virtual --timeout 30").out, "slept\n");
}

#[test]
fn f_asks_before_it_runs_a_python_program_many_times() {
    let script = Script::new(
        "import asyncio, random\nopen(__file__ + '.runs', 'a').write('.')\nasync def main():\n \
         await asyncio.sleep(0)\n assert random.random() > 0.9 or not __import__('os').environ.get('PYTHONHASHSEED')\nasyncio.run(main())",
    );
    let mut terminal = script.debugger("");
    terminal
        .shows("step 0/4")
        .keys("f")
        .shows("hundreds of times")
        .keys("n")
        .shows("Nothing was run");
    assert_eq!(script.read("app.py.runs"), ".");
    terminal.keys("fy").shows("seed 1").shows("AssertionError");
}
