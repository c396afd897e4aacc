//! `check` and `--against`, on right loops and on loops that break each clause of each rule.

mod common;

use common::terminal::Terminal;
use common::{Script, loopdbg};

fn right() -> String {
    std::fs::read_to_string("tests/cases/loops/right.py").unwrap()
}

fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(right(), |source, (old, new)| {
        assert!(source.contains(old), "{old}");
        source.replacen(old, new, 1)
    })
}

#[track_caller]
fn assert_breaks(source: String, rule: u8) -> serde_json::Value {
    let ran = Script::new(&source).with("check --json --timeout 0.5");
    let report = ran.json();
    assert_eq!(
        (ran.code, &report["verdict"], &report["rule"]),
        (Some(1), &"diverged".into(), &rule.into()),
        "{report:#}\n{source}"
    );
    assert!(report["program"].as_str().unwrap().matches("async def").count() <= 4, "{report:#}");
    report
}

#[test]
fn a_right_loop_passes_however_it_is_written() {
    let chatty = edited(&[
        (
            "def run_all(coros):",
            "import os, sys\nfinished = {}\ndef run_all(coros):\n    os.write(1, b'\\0{'); print('hi', file=sys.stderr)",
        ),
        ("timers, waiting, finished = [], {}, {}", "timers, waiting = [], {}"),
        ("RuntimeError(", "type('Stuck', (RuntimeError,), {})("),
    ]);
    for source in [right(), chatty + "\nif __name__ == '__main__':\n    sys.exit(1)\n"] {
        let ran = Script::new(source).with("check --json");
        assert!(
            ran.code == Some(0)
                && ran.json()["verdict"] == "finished"
                && ran.json()["programs"].as_u64() > Some(400),
            "{ran:?}"
        );
    }
}

#[test]
fn the_sample_loops_get_their_rules() {
    for (name, rule) in [
        ("ties_by_number", 6),
        ("spawn_gives_way", 7),
        ("error_is_sent", 10),
        ("spins_on_deadlock", 11),
    ] {
        assert_breaks(
            std::fs::read_to_string(format!("tests/cases/loops/wrong_{name}.py")).unwrap(),
            rule,
        );
    }
}

#[test]
fn each_clause_of_each_rule_is_checked() {
    let sleep_zero = "ready.append((i, now, None))";
    let (child, wake) =
        ("ready.append((len(tasks) - 1, None, None))", "ready.append((waiter, *finished[i]))");
    let result = "return [finished[i][1] or finished[i][0] for i in range(count)], end";
    for (rule, old, new) in [
        (1, "value, error = len(tasks) - 1, None", "value, error = len(tasks), None"),
        (2, "ready.popleft()", "ready.pop()"),
        (2, "for i in range(count))", "for i in reversed(range(count)))"),
        (2, "deque((i, None, None)", "deque((i, 0, None)"),
        (4, sleep_zero, "ready.appendleft((i, now, None))"),
        (4, "elif arg == 0:", "elif False:"),
        (4, sleep_zero, "ready.append((i, None, None))"),
        (4, sleep_zero, "ready.append((i, 0, None))"),
        (5, "(now + arg, order, i)", "(arg if arg > now else now + arg, order, i)"),
        (5, "(now + arg, order, i)", "(now + arg % 256, order, i)"),
        (5, "[2], now, None))", "[2], None, None))"),
        (6, "order += 1", "order -= 1"),
        (6, "if not ready:", "if timers:"),
        (6, "while timers and timers[0][0] == now:", "if True:"),
        (7, child, "ready.appendleft((len(tasks) - 1, None, None))"),
        (7, "value, error = len(tasks) - 1, None", "value, error = None, None"),
        (8, "value, error = finished[arg]", "ready.append((i, *finished[arg])); break"),
        (9, "in waiting.pop(i, [])", "in reversed(waiting.pop(i, []))"),
        (9, "in waiting.pop(i, [])", "in sorted(waiting.pop(i, []))"),
        (9, "in waiting.pop(i, [])", "in waiting.pop(i, [])[:1]"),
        (9, wake, "ready.appendleft((waiter, *finished[i]))"),
        (
            10,
            "finished[i] = (stop.value, None)",
            "finished[i] = (stop.value, stop.value if isinstance(stop.value, Exception) else None)",
        ),
        (
            10,
            "value, error = finished[arg]",
            "value, error = finished[arg][0] or None, finished[arg][1]",
        ),
        (
            10,
            "value, error = finished[arg]",
            "value, error = finished[arg]; finished[arg] = (None, None) if arg >= count else finished[arg]",
        ),
        (10, ".throw(error)", ".throw(type(error)(*error.args))"),
        (11, "len(finished) < len(tasks)", "any(i not in finished for i in range(count))"),
        (11, "RuntimeError(", "ValueError("),
        (12, result, "return [finished[i][1] or finished[i][0] for i in range(len(tasks))], end"),
        (12, result, "return [finished[i][0] for i in range(count)], end"),
        (
            12,
            result,
            "return [finished[i][1] or finished[i][0] for i in finished if i < count], end",
        ),
        (12, "range(count)], end", "range(count)]"),
        (12, "end = now\n", "end = now if i < count else end\n"),
        (12, "    count = len(tasks)", "    count = len(tasks); tasks[0]"),
        (12, "except Exception as exc:", "except ValueError as exc:"),
    ] {
        assert_breaks(edited(&[(old, new)]), rule);
    }
    // A loop that takes a spawn for a task's last word preempts it.
    assert_breaks(
        edited(&[(
            "value, error = len(tasks) - 1, None",
            "ready.insert(1, (i, len(tasks) - 1, None)); break",
        )]),
        7,
    );
}

#[test]
fn a_crash_a_hang_or_an_exit_is_explained() {
    for (new, said) in [
        ("1 / 0", "raised ZeroDivisionError('division by zero') at"),
        ("__import__('time').sleep(99)", "hung at"),
    ] {
        let report = assert_breaks(edited(&[("order += 1", new)]), 6);
        let explanation = report["explanation"].as_str().unwrap();
        assert!(explanation.contains(said) && explanation.contains("app.py:42"), "{explanation}");
    }
    let exits = Script::new(edited(&[("order += 1", "__import__('os')._exit(5)")])).with("check");
    assert!(exits.code == Some(1) && exits.out.contains("ended its process"), "{exits:?}");
    let ran = Script::new("def other(): pass").with("check");
    assert!(ran.code == Some(2) && ran.err.contains("defines no run_all"), "{ran:?}");
}

#[test]
fn the_program_runs_and_the_command_opens_at_the_difference() {
    let report = loopdbg("check scenarios/python/my_loop.py --json").json();
    assert!(
        report["explanation"]
            .as_str()
            .unwrap()
            .ends_with("your loop resumed task 0, but task 1 fell asleep first (rule 6)."),
        "{report:#}"
    );
    Terminal::run(report["reproduce"].as_str().unwrap())
        .shows("first difference")
        .shows("Your loop  resumed task 0")
        .shows("The rules  sent task 1");
    let program = Script::new(report["program"].as_str().unwrap());
    assert_eq!(
        program.with("run --json --against scenarios/python/my_loop.py").json()["verdict"],
        "diverged"
    );
    assert_eq!(
        program.with("run --json --against tests/cases/loops/right.py").json()["verdict"],
        "finished"
    );
    Terminal::loopdbg("same_tick --against scenarios/python/my_loop.py")
        .shows("step 6/8")
        .shows("first difference");
}
