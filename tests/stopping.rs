//! Stopping a Python program is gentle, and it has the terminal and the signals that it would have.

mod common;

use std::process::Stdio;

use common::running::Running;
use common::terminal::Terminal;
use common::{LOOPDBG, Script, eventually, finish, is_gone, ps, python_flag, signal};
use rustix::process::Signal;
use serde_json::json;

/// `body` starts at line 6. `cleanup` runs in a `finally`, and then the file `cleaned` is written.
fn app(body: &str, cleanup: &str) -> Script {
    Script::new(format!(
        "import asyncio, getpass, os, signal, subprocess, sys, time, tty\nos.chdir(os.path.dirname(os.path.abspath(__file__)))\n\
         async def main():\n open('pid', 'w').write(str(os.getpid()))\n try:\n  {}\n finally:\n  {cleanup}\n  \
         open('cleaned', 'w').write('yes')\nasyncio.run(main())",
        body.replace('\n', "\n  ")
    ))
}

const WAITS: &str = "print('ready', flush=True); await asyncio.sleep(999)";
const PAUSES: &str = "await asyncio.sleep(0.2)";

fn run(script: &Script, flags: &str) -> Running {
    Running::start(&mut script.command(&format!("run {} {flags} app.py", python_flag())))
}

fn run_in_terminal(script: &Script) -> Terminal {
    Terminal::sized(&format!("'{LOOPDBG}' run {} {}", python_flag(), script.path), 200, 50)
}

fn pid(script: &Script, file: &str) -> u32 {
    eventually(|| script.read(file).parse::<u32>().is_ok(), || format!("there is no {file}"));
    script.read(file).parse().unwrap()
}

#[test]
fn each_signal_takes_the_report_and_then_reaches_the_program_once() {
    let body = "loop, task = asyncio.get_running_loop(), asyncio.current_task()\n\
                for it in 1, 2, 15: loop.add_signal_handler(it, lambda it=it: (print('got', it), task.cancel()))\n\
                print('ready', flush=True); await asyncio.sleep(999)";
    for ending in [Signal::INT, Signal::TERM, Signal::HUP] {
        for send in [Running::signal, Running::signal_group] {
            let script = app(body, PAUSES);
            let report = send(run(&script, "--save run.loopdbg").says("ready"), ending).ends();
            assert_eq!(report.out, format!("ready\ngot {}\n", ending.as_raw()));
            assert!(report.err.contains("Task-1 is sleeping at app.py:8"), "{}", report.err);
            assert_eq!(script.read("cleaned"), "yes");
            let again = finish(&mut script.command("run run.loopdbg --json")).json();
            assert_eq!((&again["verdict"], &again["steps"]), (&json!("stopped"), &json!(1)));
        }
    }
}

#[test]
fn ctrl_c_on_a_terminal_reaches_the_program_once_and_the_report_is_from_before() {
    let script = app(
        "print('ready', flush=True); await asyncio.sleep(0.3); print('idle'); await asyncio.sleep(999)",
        PAUSES,
    );
    let mut terminal = run_in_terminal(&script);
    terminal.shows("idle");
    // The step that printed must have ended.
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(terminal.keys("\x03").ends().exit_code(), 1);
    terminal.shows("Stopped at step 2").shows("Task-1 is sleeping at app.py:6");
    assert_eq!(script.read("cleaned"), "yes");
}

#[test]
fn a_signal_that_only_we_got_on_a_terminal_is_passed_on() {
    let body = "signal.signal(signal.SIGUSR1, lambda *_: print('reopened'))\n\
                signal.signal(signal.SIGTERM, lambda *_: sys.exit())\nprint('ready', flush=True); await asyncio.sleep(999)";
    let script = app(body, PAUSES);
    let mut terminal = run_in_terminal(&script);
    signal(terminal.shows("ready").pid(), Signal::USR1);
    signal(terminal.shows("reopened").pid(), Signal::TERM);
    assert!(terminal.ends().success() && script.read("cleaned") == "yes", "{}", terminal.text());
}

#[test]
fn a_shutdown_that_hangs_is_reported_and_a_second_ctrl_c_kills_it() {
    let script = app(WAITS, "await asyncio.sleep(888)");
    let mut running = run(&script, "");
    running.says("ready").signal(Signal::INT).says("is sleeping at app.py:6");
    running.says("A second Ctrl-C kills it").says("is sleeping at app.py:8");
    assert!(!is_gone(pid(&script, "pid")));
    let ran = running.signal(Signal::INT).ends();
    assert!(ran.code == Some(1) && ran.err.contains("when a second Ctrl-C killed it"), "{ran:?}");
    assert!(is_gone(pid(&script, "pid")) && script.read("cleaned").is_empty());
}

#[test]
fn a_deadlock_a_timeout_and_a_limit_let_the_program_clean_up() {
    for (body, flags, verdict) in [
        ("await asyncio.Event().wait()", "", "deadlock"),
        ("await asyncio.Event().wait()", "--clock virtual", "deadlock"),
        (WAITS, "--timeout 2", "stopped"),
        ("while True: await asyncio.sleep(0)", "--max-steps 50", "stopped"),
        ("while True: await asyncio.sleep(0)", "--at 50", "stopped"),
        ("time.sleep(999)", "--timeout 2 --grace 0.5", "stopped"),
    ] {
        let script = app(body, "print('cleaning')");
        let ran = run(&script, &format!("--json {flags}")).ends();
        let report = ran.json();
        assert_eq!(
            (&report["verdict"], &report["unfinished"][0]["name"]),
            (&json!(verdict), &json!("Task-1"))
        );
        assert!(report["output"].as_str().unwrap().ends_with("cleaning\n"), "{ran:?}");
        assert!(
            script.read("cleaned") == "yes" && !ran.err.contains("KeyboardInterrupt"),
            "{ran:?}"
        );
    }
}

#[test]
fn at_the_limit_no_task_takes_another_step_but_to_be_cancelled() {
    let script = Script::new(
        "import asyncio\nasync def count(name):\n try:\n  while True: print(name, end=''); await asyncio.sleep(0)\n \
         finally: print('.', end='')\nasync def main(): await asyncio.gather(count('a'), count('b'))\nasyncio.run(main())",
    );
    assert_eq!(script.with("run --max-steps 6").out, "ababa..");
}

#[test]
fn a_program_that_will_not_end_is_killed_after_the_grace() {
    for (cleanup, said) in [
        ("signal.signal(2, signal.SIG_IGN); await asyncio.sleep(888)", "outlasted --grace"),
        ("await asyncio.Queue().get()", "shutdown deadlocked"),
    ] {
        let script = app("await asyncio.Event().wait()", cleanup);
        let report = run(&script, "--grace 2").ends().err;
        let (first, shutdown) = report.split_once(said).unwrap_or_else(|| panic!("{report}"));
        assert!(first.contains("app.py:6") && shutdown.contains("app.py:8"), "{report}");
        assert!(is_gone(pid(&script, "pid")));
    }
}

#[test]
fn quitting_reloading_or_signalling_the_debugger_lets_the_program_clean_up() {
    for key in ["q", "\x03", "r", ""] {
        let script = app(WAITS, PAUSES);
        let mut terminal = script.debugger("");
        terminal.shows("step 0/1+").keys(key);
        if key.is_empty() {
            signal(terminal.pid(), Signal::INT);
        }
        if key == "r" {
            eventually(|| script.read("cleaned") == "yes", || terminal.text());
            terminal.keys("q");
        }
        terminal.ends();
        assert!(script.read("cleaned") == "yes" && is_gone(pid(&script, "pid")), "{key:?}");
    }
}

#[test]
fn the_debugger_does_not_hold_the_program_back() {
    let script = app("for _ in range(40_000): await asyncio.sleep(0)", "pass");
    script.debugger("").shows("step 0/40003 ");
}

#[test]
fn ctrl_z_suspends_the_program_with_us() {
    let (in_run, in_debugger) = (app(WAITS, PAUSES), app(WAITS, PAUSES));
    for (script, mut terminal, text) in [
        (&in_run, run_in_terminal(&in_run), "ready"),
        (&in_debugger, in_debugger.debugger(""), "step 0/1+"),
    ] {
        let both = [terminal.shows(text).keys("\x1a").pid(), pid(script, "pid")];
        let states = || both.map(|pid| ps(pid, "stat").starts_with('T'));
        eventually(|| states() == [true; 2], || format!("{:?}", states()));
        signal(both[0], Signal::CONT);
        eventually(|| states() == [false; 2], || format!("{:?}", states()));
        terminal.shows(text).keys("\x03").ends();
        assert_eq!(script.read("cleaned"), "yes");
    }
}

#[test]
fn the_program_can_ask_on_the_terminal_under_run_and_in_the_debugger() {
    let body = "word = getpass.getpass('Word: ')\nopen('/dev/tty', 'w').write('Sure? ')\n\
                open('answers', 'w').write(word + open('/dev/tty').readline())";
    let (in_run, in_debugger) = (app(body, PAUSES), app(body, PAUSES));
    for (script, mut terminal, end, keys) in [
        (&in_run, run_in_terminal(&in_run), "Finished at", ""),
        (&in_debugger, in_debugger.debugger(""), "step 0/4", "q"),
    ] {
        terminal.shows("Word:").keys("sesame\r").shows("Sure?");
        assert!(!terminal.text().contains("sesame"));
        assert!(terminal.keys("yes\r").shows(end).keys(keys).ends().success());
        assert_eq!(script.read("answers"), "sesameyes\n");
    }
}

#[test]
fn the_terminal_is_as_it_was_after_a_program_that_died_in_raw_mode() {
    run_in_terminal(&app("tty.setraw(0); os.kill(os.getpid(), 9)", "pass")).shows("killed").ends();
}

#[test]
fn under_nohup_a_hang_up_is_ignored() {
    let script = app("print('ready', flush=True); await asyncio.sleep(2)", "pass");
    let mut nohup =
        common::command("nohup", &format!("'{LOOPDBG}' run {} {}", python_flag(), script.path));
    assert_eq!(
        Running::start(&mut nohup).says("ready").signal_group(Signal::HUP).ends().code,
        Some(0)
    );
}

const STARTS_TWO: &str = "for name in 'child', 'daemon':\n \
    open(name, 'w').write(str(subprocess.Popen(['sleep', '60'], start_new_session=name == 'daemon', stdout=-3, stderr=-3).pid))";

#[test]
fn what_is_meant_to_stay_is_left_and_the_rest_of_a_stopped_program_is_not() {
    for (rest, flags, leaves_child) in [("pass", "", true), (WAITS, "--timeout 2", false)] {
        let script = app(&format!("{STARTS_TWO}\n{rest}"), "pass");
        run(&script, flags).ends();
        let (child, daemon) = (pid(&script, "child"), pid(&script, "daemon"));
        eventually(|| is_gone(child) != leaves_child, || flags.into());
        assert!(!is_gone(daemon));
        [daemon]
            .into_iter()
            .chain(leaves_child.then_some(child))
            .for_each(|it| signal(it, Signal::KILL));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_hunt_leaves_nothing_running_and_lets_a_hung_seed_clean_up() {
    let body = "for daemon in False, True: print(subprocess.Popen(['sleep', '60'], start_new_session=daemon).pid, file=open('all', 'a'))";
    let script = app(body, "pass");
    assert_eq!(script.with("hunt --seeds 0..4").code, Some(0));
    let pids: Vec<u32> = script.read("all").lines().map(|pid| pid.parse().unwrap()).collect();
    assert!(pids.len() == 8 && pids.into_iter().all(is_gone));

    let script = app("open('lock', 'x'); await asyncio.Event().wait()", "os.remove('lock')");
    let hunt = script.with("hunt --json --jobs 1").json();
    assert_eq!(hunt["failures"][0]["verdict"], "deadlock", "{hunt}");
    assert!(!script.folder.path().join("lock").exists());
}

#[test]
fn children_have_time_to_clean_up_too() {
    let child = "import time\ntry: print('ready', flush=True); time.sleep(99)\nfinally: time.sleep(0.7); open('child', 'w').write('yes')";
    for flags in ["", "--timeout 3"] {
        let script =
            app("subprocess.Popen([sys.executable, 'child.py']); await asyncio.sleep(999)", "pass");
        script.write("child.py", child);
        let mut running = run(&script, flags);
        if flags.is_empty() {
            running.says("ready").signal(Signal::INT);
        }
        running.ends();
        eventually(|| script.read("child") == "yes", || flags.into());
    }
}

#[test]
fn a_program_that_survives_a_signal_is_still_reported_on() {
    for (rest, said) in [
        ("1 / 0", "Then it failed. The script raised ZeroDivisionError"),
        ("async with (lock := asyncio.Lock()), lock: pass", "until the timeout.\nRe-entry"),
    ] {
        let body = "reload = asyncio.Event(); asyncio.get_running_loop().add_signal_handler(1, reload.set)\n\
                    print('ready', file=sys.stderr); await reload.wait()\n";
        let script = app(&format!("{body}{rest}"), "pass");
        let report = run(&script, "--timeout 5 --json").says("ready").signal(Signal::HUP).ends();
        assert!(report.json()["explanation"].as_str().unwrap().contains(said), "{report:?}");
    }
}

#[test]
fn signals_reach_the_program_and_end_us_while_nobody_reads_our_output() {
    let script = app("while True: print('x' * 99); await asyncio.sleep(0)", "pass");
    let line = format!("run {} --save run.loopdbg app.py", python_flag());
    let mut command = script.command(&line);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let program = pid(&script, "pid");
    std::thread::sleep(std::time::Duration::from_secs(1));
    signal(child.id(), Signal::INT);
    eventually(|| is_gone(program) && script.read("cleaned") == "yes", || "it runs on".into());
    let has_ended = || {
        signal(child.id(), Signal::TERM);
        child.try_wait().unwrap().is_some()
    };
    eventually(has_ended, || "we run on".into());
}

#[test]
fn ctrl_c_ends_a_suspension_that_no_shell_could() {
    let script = app(WAITS, PAUSES);
    let mut terminal = run_in_terminal(&script);
    let ours = terminal.shows("ready").keys("\x1a").pid();
    eventually(|| ps(ours, "stat").starts_with('T'), || "it was not suspended".into());
    std::thread::sleep(std::time::Duration::from_millis(500));
    terminal.keys("\x03").ends();
    assert_eq!(script.read("cleaned"), "yes");
}

#[test]
fn a_hunt_spares_what_the_shell_started_before_it() {
    let script = app("subprocess.run('true')", "pass");
    let line = format!("'{LOOPDBG}' hunt {} --seeds 0..3 {} > >(cat)", python_flag(), script.path);
    assert!(common::shell(&format!("exec {line}")).out.starts_with("No failure"));
}
