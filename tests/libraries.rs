//! Other people's code under `run`. These need what `.ci/run` installs, and it runs them.

mod common;

use common::{LOOPDBG, Script, command, finish, python_flag};

/// Debian's interpreter, which is the one that has the test suite.
const DEBIAN: &str = "/usr/bin/python3.11";

#[test]
#[ignore = "needs Debian's libpython3.11-testsuite"]
fn cpythons_own_tests_pass_as_they_do_without_us() {
    for module in ["locks", "queues", "taskgroups", "timeouts", "waitfor", "tasks", "futures"] {
        let args = format!("unittest -- test.test_asyncio.test_{module}");
        let outcome = |err: &str| {
            let lines = err.lines().filter(|line| {
                ["Ran ", "OK", "FAIL", "ERROR:"].iter().any(|start| line.starts_with(start))
            });
            lines.map(|line| line.split(" in ").next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        let theirs = finish(&mut command(DEBIAN, &format!("-m {}", args.replace("-- ", ""))));
        let ours = finish(&mut command(
            LOOPDBG,
            &format!("run --timeout 120 --python {DEBIAN} -m {args}"),
        ));
        assert!(theirs.code == Some(0) && !outcome(&theirs.err).is_empty(), "{theirs:?}");
        assert_eq!(
            (ours.code, outcome(&ours.err)),
            (theirs.code, outcome(&theirs.err)),
            "{module}: {}",
            ours.err
        );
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
    let ran = script.with("run --timeout 60");
    assert_eq!((ran.code, &*ran.out), (Some(0), "300000\ntoo slow\n"), "{}", ran.err);
}

#[test]
#[ignore = "needs pytest and pytest-asyncio"]
fn an_async_test_is_debugged_through_pytest() {
    let script = Script::new(
        "import asyncio, pytest\n@pytest.mark.asyncio\nasync def test_fine():\n    await asyncio.sleep(999)\n\
         @pytest.mark.asyncio\nasync def test_hangs():\n    lock = asyncio.Lock()\n    async with lock, lock: pass\n",
    );
    let run = |name| {
        finish(&mut command(
            LOOPDBG,
            &format!("run --timeout 60 {} -m pytest -- {} -k {name}", python_flag(), script.path),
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
fn uvloop_is_named_at_once() {
    let ran = Script::new("import asyncio, uvloop\nuvloop.run(asyncio.sleep(999))").with("run");
    assert!(
        ran.code == Some(2) && ran.err.contains("uvloop.Loop, which loopdbg cannot observe"),
        "{ran:?}"
    );
}
