//! Real Python coroutines on our loop.

mod common;

use std::process::Stdio;

use common::{
    LOOPDBG, Script, command, eventually, finish, loopdbg, ps, python_flag, shell, signal,
};
use rustix::process::Signal;
use serde_json::json;

/// `body` is that of the one given task, and starts at line 4.
fn task(body: &str) -> Script {
    let body = body.replace('\n', "\n    ");
    Script::new(format!(
        "import os, sys, time\nfrom loopdbg import *\nasync def main():\n    {body}\nprint(run_all([main()]))\n"
    ))
}

#[test]
fn each_case_of_the_rules_prints_its_output_however_it_is_saved() {
    let files = std::fs::read_dir("tests/cases/rules").unwrap().map(|file| file.unwrap().path());
    let cases: Vec<_> = files.filter(|file| file.extension().unwrap() == "py").collect();
    assert_eq!(cases.len(), 10);
    for case in cases {
        let (source, expected) = [&case, &case.with_extension("out")]
            .map(|it| std::fs::read_to_string(it).unwrap())
            .into();
        let windows = format!("\u{feff}{}", source.replace("    ", "\t").replace('\n', "\r\n"));
        for source in [source, windows] {
            let ran = Script::new(source).with("run");
            assert_eq!(
                (&ran.out, ran.code),
                (&expected, Some(case.ends_with("deadlocks.py").into())),
                "{case:?}: {}",
                ran.err
            );
        }
    }
}

#[test]
fn a_swarms_source_takes_the_swarms_steps() {
    let sizes = (0..25)
        .map(|seed| format!("-n 40 --seed {seed}"))
        .chain(["-n 2000".into(), "-n 90 --seed 6 --shrink".into()]);
    for flags in sizes {
        let swarm = loopdbg(&format!("run swarm {flags} --json --trace")).json();
        let python = Script::new(loopdbg(&format!("source swarm {flags}")).out)
            .with("run --json --trace")
            .json();
        for field in ["verdict", "trace", "results", "end", "cycles", "output"] {
            assert_eq!(swarm[field], python[field], "{flags}: {field}");
        }
        let lines = |report: &serde_json::Value, list: &str| {
            report[list].as_array().unwrap().iter().map(|it| it["line"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(lines(&swarm, "unfinished"), lines(&python, "unfinished"), "{flags}");
    }
}

#[test]
fn a_script_runs_as_python_would_run_it() {
    let script = task(
        "import sibling\nprint(__name__, sys.argv[1:], sibling.VALUE, input(), sys.modules['__main__'].main is main)",
    );
    script.write("sibling.py", "VALUE = 7");
    let expected = "__main__ ['--json', 'two words'] 7 typed True\n([None], 0)\n";
    for target in ["app.py", "-m app"] {
        let line = format!(
            "cd {}/.. 2>/dev/null || cd '{}'; echo typed | '{LOOPDBG}' run {} {target} -- --json 'two words'",
            script.path,
            script.folder.path().display(),
            python_flag()
        );
        assert_eq!(shell(&line).out, expected, "{target}");
    }
}

#[test]
fn the_seed_fixes_random_and_hash_order_is_fixed() {
    let script = task("import random\nreturn random.random(), hash('a')");
    let [first, again, other] =
        [1, 1, 2].map(|seed| script.with(&format!("run --seed {seed}")).out);
    assert!(
        first == again && first != other && first.split(' ').nth(1) == other.split(' ').nth(1),
        "{first}{other}"
    );
    let unlucky = task("import random\nif random.randrange(4) == 3: await Join(0)");
    let hunt = unlucky.with("hunt --json").json();
    common::terminal::Terminal::run(hunt["failures"][0]["reproduce"].as_str().unwrap())
        .shows("This closes a cycle");
}

#[test]
fn bad_requests_are_thrown_back() {
    let script = task(
        "import types\nraw = types.coroutine(lambda it: (yield it))\nchild = main()\n\
         for bad in (Sleep(-1), Sleep(1.5), Sleep(2**64), Spawn(main), Spawn(7), Join('a'), raw('nap')):\n  try: await bad\n  except Exception as error: print(type(error).__name__, error)\n\
         child.close()\nreturn plain([KeyError(), 1]), outcome(lambda: 1 / 0)",
    );
    let expected = "ValueError Sleep takes no negative number, and was given -1
TypeError Sleep takes a whole number, not 1.5
OverflowError Sleep(18446744073709551616) ends past the last tick, 18446744073709551615
TypeError Spawn was given <function main>, which is no coroutine; call the function to make one
TypeError Spawn was given 7, which is no coroutine
TypeError Join takes a whole number, not 'a'
TypeError a task yielded 'nap', which is no Sleep, Spawn or Join
([(['KeyError', 1], 'ZeroDivisionError')], 0)
";
    assert_eq!(script.with("run").out, expected);
}

#[test]
fn loops_can_follow_and_nest_and_steps_count_across_them() {
    let script = task(
        "async def inner(): return await Sleep(50)\nawait Sleep(1)\nreturn run_all([inner()]), await Sleep(1)",
    );
    let report = script.with("run --json").json();
    assert_eq!(
        (&report["output"], &report["steps"], &report["end"]),
        (&json!("([(([50], 50), 2)], 2)\n"), &json!(5), &json!(2))
    );
    script
        .debugger("--at 3")
        .shows("loop 2")
        .keys("G")
        .shows("loop 1")
        .keys("SSSSS")
        .shows("step 0/5");
}

#[test]
fn each_way_to_end_names_its_cause_and_keeps_its_steps() {
    for (end, verdict, code, cause) in [
        ("os._exit(3)", "failed", json!(3), "os._exit(3)"),
        ("os._exit(0)", "finished", json!(0), "os._exit(0)"),
        ("os.abort()", "failed", json!(null), "SIGABRT"),
        ("sys.exit(4)", "failed", json!(4), "exited with status 4"),
        ("raise KeyboardInterrupt", "failed", json!(130), "KeyboardInterrupt() at app.py:5"),
        (
            "while True: pass",
            "stopped",
            json!(null),
            "0 main has not returned from step 101: it spins at app.py:5",
        ),
        ("time.sleep(999)", "stopped", json!(null), "blocks the loop's thread at app.py:5"),
    ] {
        let ran =
            task(&format!("for i in range(100): await Sleep(1); os.write(1, b'\\0.')\n{end}"))
                .with("run --json --timeout 1.5");
        let report = ran.json();
        assert_eq!(
            (&report["verdict"], &report["exit_code"], &report["steps"]),
            (&json!(verdict), &code, &json!(101)),
            "{end}"
        );
        assert!(
            report["explanation"].as_str().unwrap().contains(cause)
                && report["output"] == "\0.".repeat(100),
            "{report}"
        );
    }
}

#[test]
fn what_cannot_be_run_is_named_in_one_line() {
    let old = Script::new("#!/bin/sh\nexit 97\n");
    shell(&format!("chmod +x {}", old.path));
    for (ran, cause) in [
        (Script::new("x = (\n").with("run"), "SyntaxError in"),
        (Script::new("x = (\n").with("hunt --json"), "line 1"),
        (Script::new("pass").with("run"), "started no loop"),
        (loopdbg("run missing.py"), "cannot read missing.py"),
        (loopdbg("run -m no_such_module"), "No module named no_such_module"),
        (loopdbg("run scenarios/python/countdown.py --python /no/python"), "cannot start Python"),
        (loopdbg(&format!("run scenarios/python/countdown.py --python {}", old.path)), "too old"),
        (loopdbg("run scenarios/python/countdown.py -n 3"), "cannot apply"),
    ] {
        assert!(
            ran.code == Some(2)
                && ran.out.is_empty()
                && ran.err.lines().count() == 1
                && ran.err.contains(cause),
            "{ran:?}"
        );
    }
    assert_eq!(finish(command(LOOPDBG, "run family").env("PATH", "")).code, Some(0));
}

#[test]
fn a_traceback_has_only_the_users_lines() {
    let ran = Script::new("from loopdbg import *\nasync def f():\n    1 / 0\nasync def g():\n    await Join(0)\nraise run_all([f(), g()])[0][1]\n").with("run");
    let files: Vec<_> = ran.err.lines().filter(|line| line.starts_with("  File ")).collect();
    assert!(files.len() == 3 && files.iter().all(|line| line.contains("app.py")), "{}", ran.err);
}

#[test]
fn an_exception_that_ends_thousands_of_tasks_keeps_its_place_and_its_whole_traceback() {
    let script = Script::new(
        "from loopdbg import *\nimport traceback\nasync def first():\n    1 / 0\n\
         async def other(n):\n    await Join(n)\nasync def last():\n    await Join(await Spawn(other(20000)))\n\
         error = run_all([first(), *map(other, range(20000)), last()])[0][-1]\n\
         lines = [line for _, line in traceback.walk_tb(error.__traceback__)]\n\
         print(len(lines), set(lines), lines[-1])\n\
         async def lose(): await Spawn(again())\nasync def again(): raise error\nrun_all([lose()])\n",
    );
    let report = script.with("run --json").json();
    assert_eq!(report["output"], "20003 {8, 4, 6} 4\n");
    assert_eq!(report["lost"][0]["line"], 4);
}

#[test]
fn showing_a_value_runs_none_of_the_programs_code() {
    let script = Script::new(
        r#"from loopdbg import *
def trap(*args): print("RAN")
class Meta(type): __hash__ = __eq__ = __getattribute__ = trap
class Trap(metaclass=Meta):
    __repr__ = __len__ = __getattribute__ = trap
    def __init__(self): self.size = 3
class Items(list): __iter__ = __len__ = __repr__ = trap
async def inner(count):
    for count in range(2):
        print("line", count)
        await Sleep(1)
async def main():
    thing, items, huge, odd = Trap(), Items([1]), 10**5000, "\ud800\x1b"
    await inner(9)
    return thing
run_all([main()])
"#,
    );
    let report = script.with("run --json").json();
    assert_eq!(
        (&report["results"], &report["output"]),
        (&json!([{"returned": "Trap(size=3)"}]), &json!("line 0\nline 1\n"))
    );
    let mut terminal = script.debugger("--at 2");
    for text in [
        "in inner at app.py:11",
        "• count = 1",
        "in main at app.py:14",
        "   thing = Trap(size=3)",
        "Items(1)",
        r"'\ud800\x1b'",
        "•line 1",
    ] {
        terminal.shows(text);
    }
    terminal.keys("S").shows("count = 0").shows("•line 0");
    assert!(!terminal.text().contains("line 1 ") && !terminal.text().contains(" RAN"));
}

#[test]
fn r_runs_the_edited_file_and_keeps_the_breakpoints() {
    let script = task("await Sleep(1)\nawait Sleep(1)");
    let mut terminal = script.debugger("--break app.py:5");
    terminal.shows("step 0/3");
    script.write("app.py", "x = (");
    terminal.keys("r").shows("SyntaxError");
    script.write("app.py", "from loopdbg import *\nasync def main():\n    for _ in range(5):\n        await Sleep(1)\n    await Sleep(7)\nrun_all([main()])");
    terminal.keys("r").shows("step 0/7").keys("c").shows("step 6/7");
}

#[test]
fn a_step_that_spins_leaves_the_screen_alive() {
    let script = task("await Sleep(1)\nwhile True: pass");
    script
        .debugger("")
        .shows("0 main spins at app.py:5")
        .keys("s")
        .shows("step 1/1+")
        .keys("q")
        .ends();
}

#[test]
fn no_child_outlives_us() {
    let script = task(
        "import subprocess\nprint(os.getpid(), subprocess.Popen(['sleep', '99']).pid)\nwhile True: pass",
    );
    for ending in [Signal::KILL, Signal::INT] {
        let mut run = command(LOOPDBG, &format!("run {}", script.path));
        let mut child = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        std::io::BufRead::read_line(
            &mut std::io::BufReader::new(child.stdout.take().unwrap()),
            &mut line,
        )
        .unwrap();
        signal(child.id(), ending);
        let report = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert_eq!(report.contains("it spins at app.py:6"), ending == Signal::INT, "{report}");
        for pid in line.split_whitespace().map(|pid| pid.parse().unwrap()) {
            eventually(
                || matches!(ps(pid, "stat").chars().next(), None | Some('Z')),
                || format!("{pid} lives"),
            );
        }
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_the_step_limit_is_exact() {
    let script = Script::new(
        "from loopdbg import *\nasync def f():\n    while True: print(await Sleep(0))\nraise run_all([f(), f()])[0][0]",
    );
    let ran = shell(&format!("set -o pipefail; '{LOOPDBG}' run {} | head -1", script.path));
    assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), "0\n", ""));
    assert_eq!(script.with("run --max-steps 7").out, "0\n".repeat(5));
}

#[test]
fn a_child_that_is_still_starting_does_not_outlive_us() {
    let script = Script::new("while True: pass");
    let slow = script.folder.path().join("slow");
    let pid_file = slow.with_extension("pid");
    script.write(
        "slow",
        format!("#!/bin/sh\necho $$ > \"$0.pid\"\nsleep 0.3\nexec '{}' \"$@\"\n", common::python()),
    );
    shell(&format!("chmod +x '{}'", slow.display()));
    let mut child = command(LOOPDBG, &format!("run --python '{}' {}", slow.display(), script.path))
        .spawn()
        .unwrap();
    let pid =
        || std::fs::read_to_string(&pid_file).ok().and_then(|text| text.trim().parse::<u32>().ok());
    eventually(|| pid().is_some(), || "it did not start".into());
    std::thread::sleep(std::time::Duration::from_millis(50));
    child.kill().unwrap();
    child.wait().unwrap();
    eventually(
        || matches!(ps(pid().unwrap(), "stat").chars().next(), None | Some('Z')),
        || "it lives".into(),
    );
}

#[test]
fn steps_that_go_on_at_once_are_counted_and_limited_like_any_other() {
    let script = task(
        "async def child(): return 7\nfirst = await Spawn(child())\nfor turn in range(3000):\n    \
         print(turn, await Join(first))",
    );
    assert_eq!(script.with("run --json").json()["steps"], 3003);
    // A batch has at most 1,024 steps.
    for limit in [4, 1026, 1027, 1028, 2500] {
        let report = script.with(&format!("run --json --max-steps {limit}")).json();
        let last = report["output"].as_str().unwrap().lines().last().map(String::from);
        assert_eq!((&report["steps"], last), (&json!(limit), Some(format!("{} 7", limit - 4))));
    }
}

#[test]
fn a_ban_on_bytecode_holds_for_the_program_but_not_for_the_driver() {
    let (folder, temp) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let source =
        "import sibling, sys, loopdbg\nloopdbg.run_all([])\nprint(sys.dont_write_bytecode)";
    std::fs::write(folder.path().join("main.py"), source).unwrap();
    std::fs::write(folder.path().join("sibling.py"), "").unwrap();
    let mut run = command(LOOPDBG, &format!("run {} main.py", python_flag()));
    run.current_dir(&folder).env("TMPDIR", temp.path()).env("PYTHONDONTWRITEBYTECODE", "1");
    assert_eq!(finish(&mut run).out, "True\n");
    let found = |folder: &tempfile::TempDir| {
        shell(&format!("find '{}' -name '*.pyc'", folder.path().display())).out
    };
    assert!(found(&temp).contains("/wire.") && found(&folder).is_empty());
}

#[test]
fn no_step_past_the_limit_is_taken_when_loops_nest_or_follow_each_other() {
    let idle = "async def idle():\n    for _ in range(9): await Sleep(0)\n";
    let nested = task(&format!(
        "{idle}run_all([idle()])\nfor i in range(30): print(i, flush=True); await Spawn(idle())"
    ));
    let mixed = Script::new(format!(
        "import asyncio\nfrom loopdbg import *\n{idle}run_all([idle()])\nasync def main():\n    \
         for i in range(30): print(i, flush=True); await asyncio.sleep(0)\nasyncio.run(main())"
    ));
    for script in [nested, mixed] {
        assert_eq!(script.with("run --at 13").out, "0\n1\n2\n");
    }
}

#[test]
fn an_exception_that_is_raised_afresh_is_placed_there() {
    let script = task(
        "error = ValueError()\nasync def first(): raise error\ndef deep(n):\n    \
         if n == 0: raise error.with_traceback(None)\n    deep(n - 1)\n\
         async def second(): deep(100)\nawait Spawn(first()); await Spawn(second())",
    );
    let lost = script.with("run --json").json()["lost"].clone();
    assert_eq!((&lost[0]["line"], &lost[1]["line"]), (&json!(5), &json!(7)));
}
