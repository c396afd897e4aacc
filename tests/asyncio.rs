//! Unmodified asyncio programs: the sample cases, and more of their kinds.

mod common;

use common::terminal::Terminal;
use common::{LOOPDBG, Script, command, finish, loopdbg, printed_commands, python, python_flag};
use serde_json::{Value, json};

const CASES: &str = "tests/cases/asyncio";

fn version() -> (u32, u32) {
    let text = finish(&mut command(python(), "-V")).out;
    let mut numbers =
        text.trim_start_matches("Python ").split('.').map(|number| number.parse().unwrap());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

/// The cases that this interpreter can run. The others must fail on it without us, too.
fn cases() -> Vec<Value> {
    let all: Vec<Value> =
        serde_json::from_slice(&std::fs::read(format!("{CASES}/cases.json")).unwrap()).unwrap();
    let is_old = version() < (3, 11);
    let (cases, too_new): (Vec<_>, _) =
        all.into_iter().partition(|case| !is_old || case["min_python"].is_null());
    for case in too_new {
        assert_eq!(
            finish(command(python(), case["file"].as_str().unwrap()).current_dir(CASES)).code,
            Some(1)
        );
    }
    cases
}

fn column(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().map_or(Vec::new(), |list| list.iter().map(|item| item[field].clone()).collect())
}

/// `body` starts at line 2, and `main` is run after it.
fn app(body: &str) -> Script {
    Script::new(format!(
        "import asyncio, os, signal, sys, threading, time; from asyncio import *\n{body}\nif __name__ == '__main__': asyncio.run(main())\n"
    ))
}

#[track_caller]
fn assert_says(report: &Value, words: &[&str]) {
    let explanation = report["explanation"].as_str().unwrap();
    assert!(
        words.iter().all(|words| explanation.contains(words)),
        "{words:?} are not all in\n{explanation}"
    );
}

#[test]
fn every_case_gives_its_verdict_output_stuck_lines_cycle_and_cause() {
    let causes = json!({
        "ledger.py": ["deposit waits for bank.guard at ledger.py:16", "refund took it at ledger.py:13"],
        "thumbnails.py": ["resizer got 'notes.txt' from inbox", "never called task_done()"],
        "importer.py": ["writer, which took from pipe", "died at importer.py:15", "which nobody saw"],
        "bakery.py": ["oven notified bell at bakery.py:8", "too early"],
        "uploads.py": ["upload-b took a permit of slots at uploads.py:14", "upload-d took", "returned at uploads.py:19"],
        "session.py": ["runner → cmd-logout → runner"],
        "mailer.py": ["postman was cancelled as the loop shut down", "swallowed"],
        "signup.py": ["record-owl raised TypeError", "signup.py:9"],
        "station.py": ["relink waits for key", "rotate waits for link", "pulse is"],
        "backlog.py": ["watcher has not returned", "spins at backlog.py:1"],
        "exporter.py": ["no task reads its output", "a child process could still act"],
        "tickets.py": ["AssertionError", "tickets.py:21"],
        "preflight.py": ["status 3"],
    });
    for case in cases() {
        let file = case["file"].as_str().unwrap();
        // On the real clock, a busy machine can lose the race.
        let limits = match (case["verdict"] == "stopped", case["race"] == true) {
            (true, _) => "--timeout 3 --grace 0.2",
            (_, true) => "--clock virtual",
            _ => "",
        };
        let report =
            loopdbg(&format!("run --json {} {limits} {CASES}/{file}", python_flag())).json();
        let is_stuck = |task: &&Value| {
            !case["running"].as_array().is_some_and(|running| running.contains(&task["name"]))
        };
        let stuck = report["unfinished"].as_array().unwrap().iter().filter(is_stuck);
        let stuck: Value =
            stuck.map(|task| json!({"task": task["name"], "line": task["line"]})).collect();
        let cycle = report["cycles"].get(0).cloned().unwrap_or(json!([]));
        assert_eq!(
            [&report["verdict"], &report["output"], &stuck, &cycle, &report["exit_code"]],
            [&case["verdict"], &case["stdout"], &case["stuck"], &case["cycle"], &case["exit_code"]],
            "{file}: {}",
            report["explanation"]
        );
        assert_eq!(column(&report["lost"], "name"), column(&case["died"], "task"), "{file}");
        assert_says(
            &report,
            &causes[file]
                .as_array()
                .map_or(Vec::new(), |it| it.iter().filter_map(Value::as_str).collect()),
        );
    }
}

#[test]
fn a_hunt_finds_the_race_and_nothing_in_the_healthy_cases() {
    let report = loopdbg(&format!("hunt {} {CASES}/gateway.py", python_flag())).out;
    let shrunk = report.split("Shrunk to 1 late step").nth(1).unwrap_or_else(|| panic!("{report}"));
    assert!(
        ["8", "9"]
            .iter()
            .any(|ms| shrunk.contains(&format!("first is {ms} ms late at gateway.py:"))),
        "{report}"
    );
    for command in printed_commands(&report, LOOPDBG) {
        Terminal::run(command).shows("AssertionError");
    }
    for case in cases().iter().filter(|case| case["exit_code"] == 0 && case["race"].is_null()) {
        let ran = loopdbg(&format!(
            "hunt {} --seeds 0..8 --jobs 4 {CASES}/{}",
            python_flag(),
            case["file"]
        ));
        assert_eq!(ran.code, Some(0), "{}", ran.out);
    }
}

#[test]
fn hangs_of_other_kinds_get_their_causes() {
    let mut hangs = vec![
        (
            "lock = Lock()\nasync def main():\n async with lock:\n  async with lock: pass",
            "Re-entry|waits for lock at app.py:5|it took it at app.py:4",
        ),
        (
            "async def use(pool):\n async with pool:\n  await sleep(1)\n  async with pool: pass\nasync def main():\n pool = Semaphore(2)\n await gather(use(pool), use(pool))",
            "Pool exhausted, closed at step 5: Task-2 → Task-3 → Task-2|a permit of pool at app.py:5|took one at app.py:3",
        ),
        (
            "async def load(self):\n {}['x']\n self.ready.set()\nclass App:\n def __init__(self): self.ready = Event()\nasync def main():\n app = App()\n t = create_task(load(app), name='loader')\n await app.ready.wait()",
            "loader died at app.py:3|KeyError('x'), which nobody saw, before it could set app.ready",
        ),
        (
            "async def feed(q):\n await q.put(1)\n 1 / 0\nasync def main():\n q = Queue()\n t = create_task(feed(q), name='feeder')\n while True: await q.get()",
            "feeder, which put into q at app.py:3, died at app.py:4",
        ),
        (
            "async def take(lock):\n await wait_for(lock.acquire(), 1)\n await sleep(9)\nasync def main():\n lock = Lock()\n t = create_task(take(lock), name='taker')\n await sleep(1)\n t.cancel()\n await lock.acquire()",
            "The cause|taker took lock at app.py:3 and never released it: it was cancelled",
        ),
        (
            "async def main():\n reply = Future()\n await shield(reply)",
            "reply was made at app.py:3 by 0 Task-1, and nobody resolved it",
        ),
        (
            "async def answer(reply):\n int('x')\nasync def main():\n reply = get_running_loop().create_future()\n t = create_task(answer(reply), name='server')\n await reply",
            "server died at app.py:3|before it could resolve reply|made at app.py:5",
        ),
        (
            "async def stubborn():\n try: await sleep(9)\n except CancelledError: await Event().wait()\nasync def main():\n await wait_for(stubborn(), 1)",
            "swallowed the CancelledError thrown at app.py:3|now waiting at app.py:4",
        ),
        (
            "async def wait(c):\n async with c: await c.wait()\nasync def main():\n c = Condition()\n a, b = [create_task(wait(c), name=n) for n in 'ab']\n await sleep(1)\n async with c: c.notify()\n await b",
            "notified c at app.py:8|woke others but not 2 b",
        ),
        (
            "async def main():\n await to_thread(int)\n bell = Event()\n bell.set(); bell.clear()\n await bell.wait()",
            "cleared it at app.py:5",
        ),
        (
            "async def work(pool, n):\n await sleep(1)\n if n % 2: return\n pool.release()\nasync def main():\n pool = Semaphore(2)\n for n in range(9):\n  await pool.acquire()\n  create_task(work(pool, n), name=f'w{n}')",
            "The cause|w1 took a permit of pool at app.py:9 and never released it: it returned at app.py:4|w3 took",
        ),
        (
            "def ring(bell): {}[0]; bell.set()\nasync def main():\n bell = Event()\n get_running_loop().call_later(1, ring, bell)\n await bell.wait()",
            "A callback died at app.py:2 with KeyError(0), before it could set bell|Lost outside any task",
        ),
    ];
    hangs.push(match version() {
        (3, ..11) => ("async def main():\n await Queue().get()", "No task has ever put anything into a Queue"),
        _ => (
            "async def party(gate, laps):\n for _ in range(laps): await gate.wait()\nasync def main():\n gate = Barrier(2)\n await gather(create_task(party(gate, 1), name='quitter'), party(gate, 2))",
            "quitter, which last came to gate at app.py:3, returned|needs 2 parties, and has 1 task",
        ),
    });
    hangs.extend((version() < (3, 13)).then_some((
        "async def wait(c):\n async with c: await c.wait()\nasync def main():\n c = Condition()\n a, b = [create_task(wait(c), name=n) for n in 'ab']\n await sleep(1)\n async with c: c.notify(); a.cancel()\n await b",
        "went to 1 a, which was cancelled",
    )).filter(|_| version() < (3, 12)));
    for (source, cause) in hangs {
        // Real seconds are slow to wait for, and a tenth of one does as well.
        let brisk = source.replace("sleep(1)", "sleep(0.1)").replace("), 1)", "), 0.1)");
        for (source, clock) in [(source, "virtual"), (&brisk, "real")] {
            let report =
                app(source).with(&format!("run --json --timeout 20 --clock {clock}")).json();
            assert_eq!(report["verdict"], "deadlock", "{source}\n{}", report["explanation"]);
            let words = cause.split('|').filter(|it| clock == "virtual" || !it.contains("at step"));
            assert_says(&report, &words.collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_cycle_inside_a_gather_shows_behind_a_heartbeat_but_not_under_a_timeout() {
    let source = "async def beat():\n while True: await sleep(1)\nasync def back(): await top\nasync def both(): await gather(beat(), create_task(back(), name='back'))\n\
                  async def main():\n global top\n top = create_task(both(), name='top')\n await AWAITED";
    let cycles = |awaited| {
        app(&source.replace("AWAITED", awaited))
            .with("run --json --max-steps 99 --clock virtual")
            .json()["cycles"]
            .clone()
    };
    assert_eq!(
        (cycles("top"), cycles("wait_for(top, 9999)")),
        (json!([["top", "back"]]), json!([]))
    );
}

#[test]
fn healthy_programs_print_what_they_would_without_us() {
    let mut programs = vec![
        "async def main():\n loop, done = get_running_loop(), Event()\n threading.Timer(0.2, loop.call_soon_threadsafe, [done.set]).start()\n print(await wait_for(done.wait(), 5))",
        "async def main():\n loop, done = get_running_loop(), Event()\n loop.add_signal_handler(signal.SIGALRM, done.set)\n signal.setitimer(0, 0.2)\n print(await wait_for(done.wait(), 5))",
        "async def main():\n child = await create_subprocess_shell('sleep 0.2; echo hi', stdout=-1)\n print(await wait_for(child.communicate(), 9))",
        "import select\nasync def block(how):\n how(0.05)\n await sleep(0.001)\nasync def main():\n for how in time.sleep, lambda s: select.select([], [], [], s):\n  try: await wait_for(block(how), 0.02)\n  except asyncio.TimeoutError: print('late')",
        "import contextvars\nwho = contextvars.ContextVar('who')\nasync def count():\n try:\n  for i in range(3): await sleep(0.01); yield i, who.get()\n finally: print('closed')\nasync def main():\n who.set('me')\n async for it in count(): print(it)",
        "async def main():\n other = new_event_loop()\n thread = threading.Thread(target=other.run_forever); thread.start()\n print(await wrap_future(run_coroutine_threadsafe(sleep(0.1, 'there'), other)))\n other.call_soon_threadsafe(other.stop); thread.join(); other.close()",
        "import concurrent.futures as c\nasync def main():\n with c.ProcessPoolExecutor(1) as pool: print(await wait_for(get_running_loop().run_in_executor(pool, time.sleep, 0.01), 30))",
        "async def main():\n order = []\n async def nap(i): await sleep(0.01); order.append(i)\n await gather(*map(nap, range(500)))\n print(order == sorted(order), isinstance(current_task(), Future), type(Future()).__name__)",
        "import weakref\nclass Big: pass\nasync def main():\n big = Big(); gone = weakref.ref(big)\n await create_task(sleep(0, big))\n await sleep(0)\n del big\n print(gone())",
        "import _thread\nasync def main():\n loop, done = get_running_loop(), Event()\n _thread.start_new_thread(lambda: (time.sleep(0.3), loop.call_soon_threadsafe(done.set)), ())\n print(await done.wait())",
        "import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass Frozen(Exception): pass\nasync def bad(): raise Frozen()\nasync def main():\n print(await get_running_loop().run_in_executor(None, func=int), await gather(bad(), return_exceptions=True))",
        "bell = Event()\nasync def main(): bell.set(); print(await bell.wait())\nfor _ in range(9): asyncio.run(main()); __import__('gc').collect()",
    ];
    programs.push(match version() {
        (3, ..12) => "async def main(): print(await wait([create_task(sleep(0.01))], timeout=1) and 'done')",
        _ => "async def quick(n):\n print('in', n)\n if n: await sleep(0)\nasync def main():\n get_running_loop().set_task_factory(eager_task_factory)\n tasks = [create_task(quick(n)) for n in (0, 1)]\n print('after', tasks[0].get_name())\n await gather(*tasks)",
    });
    for source in programs {
        let script = app(source);
        let (ours, theirs) =
            (script.with("run --timeout 30"), finish(&mut command(python(), &script.path)));
        assert!(theirs.code == Some(0) && !theirs.out.is_empty(), "{theirs:?}");
        assert_eq!(script.with("run --timeout 30 --clock virtual").out, theirs.out, "{source}");
        assert!(
            ours.code == Some(0) && ours.out == theirs.out && ours.err.starts_with("Finished"),
            "{source}\n{ours:?}\n{theirs:?}"
        );
        script.debugger("--at end").shows("Finished at").keys("g").shows("step 0/");
    }
}

#[test]
fn what_may_yet_be_woken_is_no_deadlock() {
    for wait in [
        "await start_server(print, '127.0.0.1', 0)",
        "signal.signal(signal.SIGQUIT, print)",
        "(lambda c, lib: lib.pthread_create(c.byref(c.c_ulong()), None, lib.pause, None))(c := __import__('ctypes'), c.CDLL(None))",
        "threading.Thread(target=time.sleep, args=[99]).start()",
    ] {
        let report = app(&format!("async def main():\n it = {wait}\n await Event().wait()"))
            .with("run --json --timeout 1")
            .json();
        assert_eq!(report["verdict"], "stopped", "{wait}");
    }
}

#[test]
fn a_loop_that_cannot_be_observed_is_named() {
    let script = Script::new(
        "import asyncio\nclass Fast(asyncio.AbstractEventLoop): pass\nasync def f(): pass\nasyncio.Task(f(), loop=Fast())",
    );
    let ran = script.with("run");
    assert!(
        ran.code == Some(2) && ran.err.contains("__main__.Fast, which loopdbg cannot observe"),
        "{ran:?}"
    );
}

#[test]
fn the_twin_of_ping_pong_shows_the_same_order() {
    let lines = |target: &str| {
        loopdbg(&format!("run {target}")).out.lines().take(4).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(lines("scenarios/python/ping_pong.py"), lines("ping_pong"));
}

#[test]
fn the_panes_show_locks_timeouts_and_callbacks_and_why_finds_the_canceller() {
    let mut terminal =
        Terminal::sized(&format!("'{LOOPDBG}' scenarios/python/two_locks.py"), 200, 50);
    terminal
        .shows("step 0/")
        .keys("d")
        .shows("This closes a cycle")
        .shows("disk (upload)")
        .shows("in copy at two_locks.py:9");
    let script = app(
        "async def main():\n get_running_loop().call_later(50, print)\n victim = create_task(sleep(9), name='victim')\n await wait([victim], timeout=1)\n \
         victim.cancel()\n await sleep(1)",
    );
    let mut terminal = script.debugger("--at 2 --clock virtual");
    terminal
        .shows("1.000 s   0 Task-1 timeout")
        .shows("50.000 s  print()")
        .keys("t")
        .shows("step 3/")
        .shows("It cancels victim");
    terminal
        .keys("e")
        .shows("victim.throw(CancelledError())")
        .keys("w")
        .shows("Why: Task-1 cancelled victim here")
        .shows("step 3/");
}

#[test]
fn a_task_that_starts_eagerly_has_its_first_step_and_its_waits() {
    let (start, spawns) = match version() {
        (3, ..12) => ("lambda coro, name: create_task(coro, name=name)", "pass"),
        _ => (
            "lambda coro, name: Task(coro, loop=get_running_loop(), name=name, eager_start=True)",
            "get_running_loop().set_task_factory(eager_task_factory)",
        ),
    };
    let script = app(&format!(
        "start = {start}\nasync def bare(reply): await reply\nasync def quick(): return 1\n\
         async def take(lock):\n async with lock: await start(bare(Future()), 'inner')\n\
         async def main():\n lock = Lock()\n {spawns}\n create_task(quick(), name='quick')\n \
         await gather(start(take(lock), 'holder'), create_task(take(lock), name='rival'))"
    ));
    let report = script.with("run --json --timeout 20").json();
    let mut stuck = column(&report["unfinished"], "name");
    stuck.sort_by_key(Value::to_string);
    assert_eq!(stuck, ["Task-1", "holder", "inner", "rival"], "{report}");
    assert_says(&report, &["4 of 5 tasks", "rival waits for lock at app.py:6", "holder took it"]);
}

#[test]
fn a_bare_future_has_its_place_whenever_the_garbage_collector_runs() {
    for threshold in 1..6 {
        let script = app(&format!(
            "async def main():\n import gc; gc.set_threshold({threshold}); gc.collect(); pad = [[]]\n reply = Future()\n await reply"
        ));
        assert_says(&script.with("run --json").json(), &["reply was made at app.py:4"]);
    }
}

#[test]
fn only_exceptions_that_nobody_took_are_lost() {
    let script = Script::new(
        "import asyncio\nasync def bad(): 1 / 0\nloop = asyncio.new_event_loop()\nkept = loop.create_task(bad(), name='unseen')\n\
         try: loop.run_until_complete(bad())\nexcept ZeroDivisionError: pass",
    );
    assert_eq!(column(&script.with("run --json").json()["lost"], "name"), ["unseen"]);
}

#[test]
fn an_exception_passed_up_a_long_chain_of_tasks_keeps_its_whole_traceback() {
    let script = app("async def link(n):\n if n: await create_task(link(n - 1))\n 1 / 0\n\
         async def main():\n create_task(link(3000))\n await sleep(1)\n \
         [error] = await gather(link(3000), return_exceptions=True)\n \
         lines = [line for _, line in __import__('traceback').walk_tb(error.__traceback__)]\n \
         print(lines.count(3), lines[3000:])");
    let report = script.with("run --json").json();
    assert_eq!(report["output"], "3000 [4]\n");
    assert_says(&report, &["passed on ZeroDivisionError('division by zero') at app.py:3"]);
}

#[test]
fn a_pool_with_thousands_of_holders_is_one_cycle() {
    let script = app("async def work(pool, n):\n async with pool:\n  await sleep(n % 7)\n  \
         if n % 2: await pool.acquire()\n\
         async def main():\n pool = Semaphore(2000)\n await gather(*[work(pool, n) for n in range(9000)])");
    let report = script.with("run --json").json();
    assert_eq!(report["cycles"].as_array().unwrap().len(), 1);
    assert_says(&report, &["Pool exhausted", "(2,000 are held)"]);
}

#[test]
fn a_descriptor_that_led_back_into_the_process_is_looked_at_again_when_it_is_reused() {
    let program = |last: &str| {
        app(&format!(
            "import socket\nasync def main():\n loop, (a, b) = get_running_loop(), socket.socketpair()\n \
             loop.add_reader(a, print)\n await sleep(1)\n {last}\n await Event().wait()"
        ))
    };
    let verdict = |last| program(last).with("run --json --timeout 2").json()["verdict"].clone();
    assert_eq!(verdict("pass"), "deadlock");
    let reuse = "loop.remove_reader(a); loop.add_reader(os.dup2(os.pipe()[0], a.detach()), print)";
    assert_eq!(verdict(reuse), "stopped");
}

#[test]
fn a_hunt_explains_a_seed_that_hangs_behind_a_heartbeat() {
    let hunt =
        loopdbg(&format!("hunt {} --json --timeout 1 {CASES}/station.py", python_flag())).json();
    assert_eq!(
        (&hunt["failures"][0]["seed"], &hunt["failures"][0]["verdict"]),
        (&json!(0), &json!("stopped"))
    );
    assert_says(&hunt["failures"][0], &["by the timeout", "relink → rotate → relink"]);
}

#[test]
fn a_cycle_behind_a_heartbeat_shows_while_the_program_runs() {
    let mut run = Terminal::sized(&format!("'{LOOPDBG}' run {CASES}/station.py"), 200, 50);
    run.shows("a wait cycle stands: relink → rotate → relink")
        .keys("\x03")
        .shows("by an interrupt")
        .ends();
    Terminal::loopdbg(&format!("{CASES}/station.py"))
        .shows("step 0/")
        .keys("d")
        .shows("step 6/")
        .shows("⟲ wait cycle");
}

#[test]
fn a_stopped_run_calls_no_exception_lost_that_was_received_however_many_failed() {
    let program = app("async def bad(): raise ValueError()\nasync def main():\n \
         tasks = [create_task(bad(), name=f'bad{i}') for i in range(40)]\n await sleep(0.01)\n \
         [task.exception() for task in tasks[1:]]\n while True: await sleep(0.001)");
    for stop in ["--max-steps 42", "--max-steps 1000", "--timeout 3"] {
        let report = program.with(&format!("run --json {stop}")).json();
        assert_eq!(column(&report["lost"], "name"), ["bad0"], "{stop}");
    }
}
