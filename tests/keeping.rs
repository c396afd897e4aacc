//! What is kept of a run, and what is kept out of it.

mod common;

use std::os::unix::fs::PermissionsExt;

use common::terminal::Terminal;
use common::{LOOPDBG, Ran, Script, finish, printed_commands, python_flag};

/// With a temporary folder of its own, so that no other test's runs are kept there.
fn alone(script: &Script, args: &str) -> Ran {
    finish(script.command(args).env("TMPDIR", script.folder.path()))
}

fn kept(script: &Script) -> Vec<std::path::PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::fs::read_dir(script.folder.path().join(format!("loopdbg-{user}/runs")));
    folder.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// Every byte of a recording's blocks, unpacked.
fn unpacked(path: &std::path::Path) -> String {
    let bytes = std::fs::read(path).unwrap();
    let (mut rest, mut all) = (&bytes[12..], Vec::new());
    while let Some((lengths, frames)) = rest.split_first_chunk::<8>() {
        let frame;
        (frame, rest) = frames.split_at(u64::from_le_bytes(*lengths) as u32 as usize);
        all.extend(zstd::decode_all(frame).unwrap());
    }
    String::from_utf8_lossy(&all).into()
}

#[test]
fn the_printed_command_opens_that_very_run_and_only_the_last_few_are_kept() {
    let script = Script::new(
        "import asyncio, os, sys\nasync def main():\n open('runs', 'a').write('.')\n asyncio.current_task().set_name(f'run{os.path.getsize(\"runs\")}')\n \
         value = 'pri' + 'vate'\n await asyncio.sleep(0)\n if sys.argv[1:]: raise KeyError(value)\nasyncio.run(main())",
    );
    let run = |args: &str| alone(&script, &format!("run {} app.py {args}", python_flag()));
    assert!(run("").code == Some(0) && kept(&script).is_empty());
    let reports: Vec<_> = (0..10).map(|_| run("-- fail").err).collect();
    let commands = printed_commands(&reports[8], LOOPDBG);
    assert!(commands[1].contains("app.py") && reports[8].contains("with locals"), "{commands:?}");
    Terminal::sized(commands[0], 200, 50)
        .shows("run10")
        .shows("KeyError(…)")
        .keys("1G")
        .shows("await asyncio.sleep(0)");
    let last = alone(&script, "run last --json --at 1").json();
    assert_eq!(last["unfinished"][0]["name"], "run11");
    assert_eq!((kept(&script).len(), script.read("runs").len()), (8, 11));
    for path in kept(&script) {
        assert!(
            path.metadata().unwrap().permissions().mode() & 0o077 == 0
                && !unpacked(&path).contains("private")
        );
    }
    let saved = run("--json --save saved -- fail").json();
    assert!(saved["reproduce"].as_str().unwrap().contains(" ./saved --at "), "{saved}");
}

#[test]
fn the_debuggers_way_back_opens_what_it_saw() {
    let script = Script::new(
        "import asyncio, os\nasync def main():\n asyncio.current_task().set_name(f'p{os.getpid()}p')\n open(__file__ + '.pid', 'w').write(str(os.getpid()))\n await asyncio.sleep(99)\nasyncio.run(main())",
    );
    let mut terminal = script.debugger("--at 1");
    terminal.shows("step 1/1+").keys("q").ends();
    let text = terminal.shows("with locals").text();
    Terminal::run(printed_commands(&text, LOOPDBG)[0])
        .shows("step 1/1 ")
        .shows(&format!("p{}p", script.read("app.py.pid")));
}

const SECRETS: [&str; 5] = ["hunter2", "tok-12345", "arg-secret", "env-secret", "sk-literal"];

const HOLDS_SECRETS: &str = "import asyncio, os, sys
API_KEY = 'sk-literal'
async def login(word):
    await asyncio.sleep(0)
    return {'access_token': 'tok-' + '12345', 'user': 'ann'}
async def main():
    password, given, inherited = 'hunter' + '2', sys.argv[2], os.environ['SERVICE_TOKEN']
    print('password:', password)
    reply = await asyncio.create_task(login(password))
    await asyncio.sleep(0)
    raise OSError(f'refused {password} {given} {inherited} {API_KEY}')
asyncio.run(main())";

#[test]
fn secrets_are_masked_in_files_reports_commands_and_on_screen_unless_shown() {
    let script = Script::new(HOLDS_SECRETS);
    let path = script.folder.path().join("run.loopdbg");
    for (flag, shown) in [("", &[][..]), ("--show-secrets", &SECRETS)] {
        let line = format!(
            "run {} {flag} --json --save run.loopdbg --perfetto trace.json app.py -- --password arg-secret",
            python_flag()
        );
        let mut report = finish(script.command(&line).env("SERVICE_TOKEN", "env-secret")).json();
        assert_eq!(report["output"].take(), "password: hunter2\n");
        let all = [unpacked(&path), script.read("trace.json"), report.to_string()].concat();
        assert_eq!(SECRETS.into_iter().filter(|it| all.contains(it)).collect::<Vec<_>>(), shown);
        assert!(all.contains("'user': 'ann'"));
    }
    let line = format!(
        "env SERVICE_TOKEN=env-secret '{LOOPDBG}' {} {} --at 4 -- --password arg-secret",
        python_flag(),
        script.path
    );
    let mut terminal = Terminal::sized(&line, 200, 50);
    let screen = terminal.shows("password = '***'").shows("'user': 'ann'").text();
    terminal.keys("q").ends();
    let all = screen + &terminal.shows("--password '***'").text();
    assert!(!SECRETS.iter().any(|secret| all.contains(secret)), "{all}");
}

#[test]
fn a_secret_that_no_recorded_frame_held_is_masked_in_an_exception_and_a_result() {
    let script = Script::new(
        "import asyncio\nasync def get_token(): return 'tok-' + '12345'\nasync def main():\n await asyncio.create_task(get_token())\n \
         password = 'hunter' + '2'\n raise ValueError('bad login ' + password)\nasyncio.run(main())",
    );
    let line = format!("run {} --json --save run.loopdbg app.py", python_flag());
    let all = finish(&mut script.command(&line)).out
        + &unpacked(&script.folder.path().join("run.loopdbg"));
    assert!(all.contains("bad login ***") && !SECRETS.iter().any(|it| all.contains(it)), "{all}");
}

#[test]
fn no_values_covers_a_trace() {
    let script =
        Script::new("import asyncio\nasync def main(): return 'pri' + 'vate'\nasyncio.run(main())");
    for (flag, has_value) in [("", true), ("--no-values", false)] {
        let line = format!("run {} {flag} --perfetto trace.json app.py", python_flag());
        assert_eq!(finish(&mut script.command(&line)).code, Some(0));
        assert_eq!(script.read("trace.json").contains("private"), has_value);
    }
}

#[test]
fn no_file_of_another_kind_is_replaced() {
    let script = Script::new(
        "import asyncio\nopen('made', 'w').write('mine')\nasyncio.run(asyncio.sleep(0))",
    );
    script.write("notes", "mine");
    for (flags, file) in [("--save notes", "notes"), ("--perfetto notes", "notes")] {
        let ran = finish(&mut script.command(&format!("run {} {flags} app.py", python_flag())));
        assert!(ran.code == Some(2) && ran.err.contains("name another file"), "{ran:?}");
        assert_eq!([script.read(file), script.read("made")], ["mine", ""]);
    }
}
