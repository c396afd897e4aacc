//! `run`, `list` and `source` on the built-in scenarios, and what is refused.

mod common;

use common::{LOOPDBG, loopdbg, shell};
use serde_json::json;

#[test]
fn countdowns_prints_what_its_python_twin_does() {
    let ran = loopdbg("run countdowns");
    assert_eq!(ran.out, std::fs::read_to_string("tests/cases/rules/countdowns.out").unwrap());
    assert_eq!((ran.code, &*ran.err), (Some(0), "Finished at tick 3, after 13 steps.\n"));
}

#[test]
fn every_listed_scenario_runs() {
    let list = loopdbg("list").out;
    let verdict = |line: &str| {
        let name = line.split(' ').next().unwrap();
        let report = loopdbg(&format!("run {name} --json")).json();
        format!("{name} {} {}", report["verdict"].as_str().unwrap(), report["end"])
    };
    let expected = [
        "family finished 3",
        "countdowns finished 3",
        "same_tick finished 3",
        "no_waiting finished 0",
        "ping_pong finished 3",
        "deadlock deadlock 5",
    ];
    let found: Vec<_> = list.lines().map(verdict).collect();
    assert_eq!(found[..6], expected);
    assert!(found[6].starts_with("swarm finished"));
    assert!(
        loopdbg("run same_tick")
            .out
            .starts_with("prompt wakes first\npolite wakes second\nlate wakes third\n")
    );
    assert!(
        loopdbg("run ping_pong")
            .out
            .starts_with("Ping starts\nPong starts\nPong ends at 2\nPing ends at 3\n")
    );
}

#[test]
fn the_json_of_a_deadlock() {
    let ran = loopdbg("run deadlock --json");
    let report = ran.json();
    assert_eq!((ran.code, &*ran.err), (Some(1), ""));
    assert_eq!(report["results"], json!([null, null, null, {"returned": "()"}]));
    assert_eq!(report["cycles"], json!([["alice", "bob"]]));
    assert_eq!(report["output"], "dave still runs at tick 5\n");
    let carol = json!({"task": 2, "name": "carol", "state": "waiting", "file": "scenarios/deadlock.rs", "line": 17, "waits_on": "1 bob"});
    assert_eq!(report["unfinished"][2], carol);
    assert_eq!(report["reproduce"], format!("{LOOPDBG} deadlock --at deadlock"));
    assert_eq!(
        format!("{}\n", report["explanation"].as_str().unwrap()),
        loopdbg("run deadlock").err
    );
}

#[test]
fn at_stops_there_and_gives_the_state() {
    let at = |place: &str| {
        let ran = loopdbg(&format!("run {place} --json"));
        let report = ran.json();
        (
            ran.code.unwrap(),
            report["verdict"].as_str().unwrap().to_owned(),
            report["steps"].as_u64().unwrap(),
            report["state"].clone(),
        )
    };
    let state = |tick, running: Option<u8>, ready: &[u8], sleepers, waiters| json!({"tick": tick, "running": running, "ready": ready, "sleepers": sleepers, "waiters": waiters, "resources": []});
    assert_eq!(
        at("family --at 0"),
        (0, "stopped".into(), 0, state(0, None, &[0], json!([]), json!([])))
    );
    assert_eq!(at("family --at 5").3, state(0, Some(1), &[2, 3, 4], json!([]), json!([[1, [0]]])));
    assert_eq!(
        at("family --at 9").3,
        state(0, None, &[], json!([[1, [4]], [2, [1]], [3, [2]]]), json!([[1, [0, 3]]]))
    );
    for (place, code, verdict, steps) in [
        ("family --at 17", 0, "finished", 17),
        ("family --at deadlock", 0, "finished", 17),
        ("deadlock --at deadlock", 0, "stopped", 6),
        ("deadlock --at end", 0, "deadlock", 8),
        ("deadlock --at 99", 1, "deadlock", 8),
        ("family --max-steps 16", 1, "stopped", 16),
        ("family --max-steps 17", 0, "finished", 17),
        ("family --max-steps 3 --at 9", 1, "stopped", 3),
        ("swarm -n 6000 --at 1234", 0, "stopped", 1234),
    ] {
        let found = at(place);
        assert_eq!((found.0, &*found.1, found.2), (code, verdict, steps), "{place}");
    }
    assert!(loopdbg("run family --at 9").err.contains("Waiters   for 1 cook: 0 parent, 3 guest"));
}

#[test]
fn the_trace_has_every_step() {
    let trace = loopdbg("run family --trace --json").json()["trace"].clone();
    assert_eq!(trace[0], json!({"step": 1, "tick": 0, "task": 0, "how": "send"}));
    assert_eq!(trace[16], json!({"step": 17, "tick": 3, "task": 0, "how": "throw"}));
    let text = loopdbg("run family --trace").err;
    assert_eq!(text.lines().count(), 18);
    assert!(text.contains("0 parent.send(3) yields Join(1) at family.rs:12\n"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for args in [
        "source swarm -n 20000",
        "run swarm -n 90000 --json",
        "hunt swarm --all --seeds 0..99999999999",
    ] {
        let ran = shell(&format!("set -o pipefail; '{LOOPDBG}' {args} | head -c 1 | wc -c"));
        assert_eq!((ran.code, ran.out.trim(), &*ran.err), (Some(0), "1", ""), "{args}");
    }
}

#[test]
fn mistakes_get_one_line_that_names_the_cause() {
    for (args, cause) in [
        ("run famly", "did you mean 'family'"),
        ("run $'a\x1bb'", r"a\x1bb"),
        ("run", "name a program"),
        ("family", "run family"),
        ("run swarm -n 0", "1..=5000000"),
        ("run swarm -n 5000001", "1..=5000000"),
        ("run swarm --seed -1", "'-1'"),
        ("run swarm --at soon", "expected a step number"),
        ("run swarm --timeout nan", "seconds"),
        ("run swarm --sed 1", "--seed"),
        ("run family -n 3", "cannot apply"),
        ("run family --seed 3", "cannot apply"),
        ("run family --shrink", "cannot apply"),
        ("run swarm --grace 1", "cannot apply"),
        ("run swarm --shrink", "does not fail"),
        ("run swarm --all", "--all"),
        ("hunt swarm --seeds 5..5", "empty"),
        ("hunt swarm --seed 5", "--seed"),
        ("source family", "not one"),
        ("family --break line", "task:NAME"),
    ] {
        let ran = loopdbg(args);
        assert_eq!(
            (ran.code, &*ran.out, ran.err.lines().count()),
            (Some(2), "", 1),
            "{args}: {}",
            ran.err
        );
        assert!(ran.err.contains(cause), "{args}: {}", ran.err);
    }
}

#[test]
fn swarms_are_the_same_in_every_release() {
    for (tasks, seed) in [(1, 0), (8, 1), (12, 7), (30, 4711)] {
        insta::assert_snapshot!(
            format!("swarm_{tasks}_{seed}"),
            loopdbg(&format!("source swarm -n {tasks} --seed {seed}")).out
        );
    }
    insta::assert_snapshot!(
        "swarm_6000_7",
        shell(&format!("'{LOOPDBG}' source swarm -n 6000 --seed 7 | cksum")).out
    );
}

#[test]
fn swarms_deadlock_now_and_then_and_stay_short() {
    for tasks in [50, 6000] {
        let failures = loopdbg(&format!("hunt swarm -n {tasks} --all --json --seeds 0..300"))
            .json()["failures"]
            .clone();
        let failures = failures.as_array().unwrap();
        assert!((6..=60).contains(&failures.len()), "{} of 300", failures.len());
        assert!(failures.iter().all(|it| it["verdict"] == "deadlock"
            && !it["explanation"].to_string().contains("never came")));
        let steps =
            loopdbg(&format!("run swarm -n {tasks} --json")).json()["steps"].as_u64().unwrap();
        assert!((2 * tasks..=8 * tasks).contains(&steps));
    }
}

#[test]
fn completions_are_printed() {
    assert!(loopdbg("completions bash").out.contains("--max-steps"));
}
