//! A Python program starts as people start it, and what stops it from starting is named.

mod common;

use common::{LOOPDBG, Ran, Script, executable_of_python, finish, python_flag, shell};

const TELLS: &str = "import asyncio, sys\nasync def main():\n print(__name__, sys.argv, sys.path[0], sys.prefix)\n \
                     if sys.argv[1:] == ['hang']: await asyncio.Event().wait()\nasyncio.run(main())";

/// A line of the shell in the script's folder, with no environment active.
fn sh(script: &Script, line: &str) -> Ran {
    let (folder, python) = (script.folder.path().display(), executable_of_python());
    shell(&format!(
        "cd '{folder}'; unset VIRTUAL_ENV CONDA_PREFIX; python() {{ '{python}' \"$@\"; }}; loopdbg() {{ '{LOOPDBG}' \"$@\"; }}; {line}"
    ))
}

#[test]
fn a_folder_an_archive_and_a_safe_path_run_as_under_python() {
    let script = Script::new(TELLS);
    sh(&script, "mkdir tool && cp app.py tool/__main__.py && python -m zipapp tool");
    for (setting, target) in [
        ("", "tool"),
        ("", "tool/"),
        ("", "tool.pyz"),
        ("PYTHONSAFEPATH=1", "app.py"),
        ("PYTHONSAFEPATH=1", "tool.pyz"),
    ] {
        let theirs = sh(&script, &format!("{setting} python {target} -v"));
        let ours = sh(&script, &format!("{setting} loopdbg run {} {target} -- -v", python_flag()));
        assert!(theirs.code == Some(0) && ours.code == Some(0), "{ours:?}");
        assert_eq!(ours.out, theirs.out, "{setting} {target}");
    }
    let hung =
        sh(&script, &format!("loopdbg run {} tool.pyz --save x.loopdbg -- hang", python_flag()));
    assert!(hung.err.contains("__main__.py:4"), "{hung:?}");
    common::terminal::Terminal::loopdbg(&format!(
        "'{}/x.loopdbg' --at 1",
        script.folder.path().display()
    ))
    .shows("await asyncio.Event().wait()");
}

#[test]
fn a_projects_environment_and_its_console_scripts_are_found_without_activation() {
    let script = Script::new(TELLS);
    let made = sh(
        &script,
        "python -m venv --without-pip .venv && mkdir src elsewhere && cp app.py src && \
         (printf '#!/bin/sh\\n%s\\n%s\\n' \"'''exec' \\\"$PWD/.venv/bin/python\\\" \\\"\\$0\\\" \\\"\\$@\\\"\" \"' '''\"; cat app.py) > .venv/bin/mytool",
    );
    assert_eq!(made.code, Some(0), "{made:?}");
    for line in [
        "loopdbg run src/app.py",
        "here=$PWD; cd /; loopdbg run \"$here/src/app.py\"",
        "cd src; loopdbg run -m app",
        "cd src; loopdbg run mytool -- -v",
        "here=$PWD; cd /; loopdbg run --python \"$here/.venv\" mytool",
        "here=$PWD; cd /; PATH=$here/.venv/bin:$PATH loopdbg run mytool",
    ] {
        let ran = sh(&script, line);
        assert!(ran.code == Some(0) && ran.out.ends_with("/.venv\n"), "{line}: {ran:?}");
    }
    let active = sh(
        &script,
        "python -m venv --without-pip other; VIRTUAL_ENV=$PWD/other loopdbg run app.py",
    );
    assert!(active.out.ends_with("/other\n"), "{active:?}");
}

#[test]
fn modules_on_the_programs_path_do_not_break_the_driver() {
    let script =
        Script::new("import mmap, asyncio\nprint(asyncio.run(asyncio.sleep(0, mmap.OWN)))");
    let line = format!(
        "mkdir lib; echo OWN = 7 > lib/mmap.py; PYTHONPATH=lib loopdbg run {} app.py",
        python_flag()
    );
    assert_eq!(sh(&script, &line).out, "7\n");
}

#[test]
fn errors_name_their_cause() {
    let script = Script::new(TELLS);
    let run = format!("loopdbg run --python '{}'", executable_of_python());
    for (line, cause) in [
        (format!("TMPDIR=app.py {run} app.py"), "set TMPDIR"),
        (format!("TMPDIR=missing {run} app.py"), "set TMPDIR"),
        (format!("ulimit -n 12; {run} app.py"), "ulimit -n"),
        (format!("{run} app.py --verbose"), "go after `--`"),
        (format!("{run} app.py input.csv"), "go after `--`"),
        ("loopdbg run python app.py".into(), "leave out `python`"),
        ("loopdbg app.py -k x".into(), "go after `--`"),
        (format!("mkdir empty; {run} empty"), "empty has no __main__.py"),
        (format!("{run} empty/"), "has no __main__.py"),
        (format!("{run} ls"), "nothing is called 'ls'"),
        ("loopdbg run --python false app.py".into(), "ended before it ran the program"),
        ("mkdir t; TMPDIR=t loopdbg last".into(), "no run has been kept"),
    ] {
        let ran = sh(&script, &line);
        let is_clear =
            ran.err.lines().count() == 1 && ran.err.contains(cause) && !ran.err.contains("3.10");
        assert!(ran.code == Some(2) && is_clear, "{line}: {ran:?}");
    }
    assert_eq!(sh(&script, &format!("ulimit -n 40; {run} app.py")).code, Some(0));
}

#[test]
fn a_loop_that_is_out_of_sight_is_said_to_be() {
    for (start, code, said) in [
        (
            "child = multiprocessing.get_context('spawn').Process(target=work); child.start(); child.join()",
            2,
            "without --reload or workers",
        ),
        (
            "child = multiprocessing.get_context('fork').Process(target=work); child.start(); child.join()",
            2,
            "without --reload or workers",
        ),
        ("os.fork() or work()", 0, "run it in the foreground"),
        (
            "os.execv(sys.executable, [sys.executable, '-c', 'print(\"worked\")'])",
            0,
            "through exec",
        ),
    ] {
        let script = Script::new(format!(
            "import asyncio, multiprocessing, os, sys\ndef work(): print(asyncio.run(asyncio.sleep(0, 'worked')))\nif __name__ == '__main__': {start}"
        ));
        let ran = finish(&mut script.command(&format!("run {} app.py", python_flag())));
        assert!(
            ran.code == Some(code) && ran.out == "worked\n" && ran.err.contains(said),
            "{ran:?}"
        );
    }
}
