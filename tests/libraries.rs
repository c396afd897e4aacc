//! Other people's code under `run`. These need what `.ci/run` installs, and it runs them.

mod common;

use common::running::Running;
use common::{LOOPDBG, Script, command, finish, python_flag};
use rustix::process::Signal;

/// Debian's interpreter, which is the one that has the test suite.
const DEBIAN: &str = "/usr/bin/python3.11";

#[test]
#[ignore = "needs Debian's libpython3.11-testsuite"]
fn cpythons_own_tests_pass_as_they_do_without_us() {
    let files = std::fs::read_dir("/usr/lib/python3.11/test/test_asyncio").unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let modules =
        names.filter_map(|it| Some(it.strip_prefix("test_")?.strip_suffix(".py")?.to_owned()));
    let modules: Vec<_> = modules.filter(|module| !module.starts_with("windows")).collect();
    assert!(modules.len() > 20);
    for module in modules {
        let args = format!("unittest -- test.test_asyncio.test_{module}");
        let outcome = |err: &str| {
            let lines = err.lines().filter(|line| {
                ["Ran ", "OK", "FAIL", "ERROR:"].iter().any(|start| line.starts_with(start))
            });
            lines.map(|line| line.split(" in ").next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        let theirs = finish(&mut command(DEBIAN, &format!("-m {}", args.replace("-- ", ""))));
        assert!(theirs.code == Some(0) && !outcome(&theirs.err).is_empty(), "{theirs:?}");
        for clock in ["auto", "virtual"] {
            let line = format!("run --timeout 200 --clock {clock} --python {DEBIAN} -m {args}");
            let ours = finish(&mut command(LOOPDBG, &line));
            assert_eq!(
                (ours.code == Some(0) || ours.err.contains("started no loop"), outcome(&ours.err)),
                (true, outcome(&theirs.err)),
                "{module}, {clock}: {}",
                ours.err
            );
            assert!(!ours.err.contains("Watching failed"), "{module}, {clock}: {}", ours.err);
        }
    }
}

#[test]
#[ignore = "needs aiohttp"]
fn an_aiohttp_client_and_server_work_on_loopback() {
    let script = Script::new(
        r#"import asyncio, aiohttp
from aiohttp import web

async def slow(request):
    await asyncio.sleep(int(request.query["s"]))
    return web.Response(text="x" * 300_000)

async def main():
    app = web.Application()
    app.add_routes([web.get("/", slow)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=1000)) as session:
        for seconds in (900, 1100):
            try:
                async with session.get(f"http://127.0.0.1:{runner.addresses[0][1]}/?s={seconds}") as reply:
                    print(len(await reply.text()))
            except asyncio.TimeoutError:
                print("too slow")
    await runner.cleanup()

asyncio.run(main())
"#,
    );
    let ran = script.with("run --timeout 60 --clock virtual");
    assert_eq!((ran.code, &*ran.out), (Some(0), "300000\ntoo slow\n"), "{}", ran.err);
}

#[test]
#[ignore = "needs pytest and pytest-asyncio"]
fn an_async_test_is_debugged_through_pytest() {
    let script = Script::new(
        "import asyncio, pytest\n@pytest.mark.asyncio\nasync def test_fine():\n    await asyncio.sleep(0.1)\n\
         @pytest.mark.asyncio\nasync def test_hangs():\n    lock = asyncio.Lock()\n    async with lock, lock: pass\n",
    );
    let run = |name| {
        finish(&mut command(
            LOOPDBG,
            &format!("run --timeout 60 {} pytest -- {} -k {name}", python_flag(), script.path),
        ))
    };
    assert!(run("fine").out.contains("1 passed"));
    let report = run("hangs").err;
    assert!(
        report.contains("Re-entry") && report.contains("waits for lock at app.py:8"),
        "{report}"
    );
    common::terminal::Terminal::run(common::printed_commands(&report, LOOPDBG)[0])
        .shows("This closes a cycle");
}

#[test]
#[ignore = "needs uvloop"]
fn the_stock_loop_stands_in_for_uvloop_however_it_is_chosen() {
    for start in [
        "uvloop.run(main())",
        "uvloop.install(); asyncio.run(main())",
        "asyncio.set_event_loop_policy(uvloop.EventLoopPolicy()); asyncio.run(main())",
        "with asyncio.Runner(loop_factory=uvloop.new_event_loop) as it: it.run(main())",
    ] {
        let source = format!(
            "import asyncio, uvloop\nasync def main():\n async with (lock := asyncio.Lock()), lock: pass\n{start}"
        );
        let report = Script::new(source).with("run --timeout 60").err;
        assert!(report.contains("Re-entry") && report.contains("stood in for uvloop"), "{report}");
    }
}

#[test]
#[ignore = "needs trio"]
fn trio_runs_to_its_end_and_is_named() {
    let ran = Script::new("import trio\ntrio.run(trio.sleep, 0.1)\nprint('slept')").with("run");
    assert!(
        ran.code == Some(2) && ran.out == "slept\n" && ran.err.contains("runs on trio"),
        "{ran:?}"
    );
}

#[test]
#[ignore = "needs uvicorn"]
fn uvicorn_serves_and_shuts_down_and_its_workers_are_said_to_be_unwatched() {
    let script = Script::new(
        "async def app(scope, receive, send):\n while True:\n  kind = (await receive())['type']\n  \
         print(kind, flush=True)\n  await send({'type': kind + '.complete'})\n  if 'shutdown' in kind: return",
    );
    for (flags, said) in [("", "by an interrupt"), ("--workers 2", "without --reload or workers")] {
        let line =
            format!("run {} uvicorn -- app:app --port 0 --lifespan on {flags}", python_flag());
        let mut running = Running::start(command(LOOPDBG, &line).current_dir(&script.folder));
        running.says("Application startup complete").signal(Signal::INT);
        let ran = running.ends();
        assert!(
            ran.code == Some(0) && ran.out.contains("lifespan.shutdown") && ran.err.contains(said),
            "{ran:?}"
        );
    }
}

#[test]
#[ignore = "needs pytest-cov"]
fn coverage_figures_are_as_without_us() {
    let script = Script::new(
        "import asyncio\nasync def take(lock):\n async with lock:\n  await asyncio.sleep(0.01)\n if not lock: print()\n\
         async def main():\n lock = asyncio.Lock()\n await asyncio.gather(take(lock), take(lock))\n\
         def test_it(): asyncio.run(main())",
    );
    let table = |mut command: std::process::Command| {
        let out = finish(command.current_dir(&script.folder)).out;
        out.lines().filter(|line| line.ends_with('%')).map(String::from).collect::<Vec<_>>()
    };
    let args = "-q --cov --cov-branch app.py";
    let theirs = table(command(common::python(), &format!("-m pytest {args}")));
    assert_eq!(theirs.len(), 2);
    for flags in ["", "--save run.loopdbg"] {
        let line = format!("run {} {flags} -m pytest -- {args}", python_flag());
        assert_eq!(table(command(LOOPDBG, &line)), theirs);
    }
}

#[test]
#[ignore = "needs freezegun and time-machine"]
fn the_virtual_clock_steps_aside_for_a_library_that_fakes_time() {
    for (file, output) in [("freezegun_tick.py", "2020-01-01\n"), ("timemachine.py", "0.0")] {
        let run =
            |verb| common::loopdbg(&format!("{verb} {} tests/cases/same/{file}", python_flag()));
        let ran = run("run --clock virtual");
        assert!(
            ran.code == Some(0) && ran.out.starts_with(output) && ran.err.contains("fakes time"),
            "{ran:?}"
        );
        let hunt = run("hunt --seeds 0..2");
        assert!(hunt.code == Some(0) && hunt.err.contains("fakes time"), "{hunt:?}");
    }
    let late = "import asyncio\nasyncio.run(asyncio.sleep(9))\ntry: import freezegun\nfinally: print('left')";
    let ran = Script::new(late).with("run --clock virtual");
    assert!(
        ran.code == Some(2) && ran.out == "left\n" && ran.err.contains("fakes time"),
        "{ran:?}"
    );
}
