//! Saving a run, opening it elsewhere, and exporting it.

mod common;

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use common::terminal::Terminal;
use common::{LOOPDBG, Script, command, eventually, example, finish, loopdbg, shell};
use serde_json::Value;

/// All of a report that does not name its target.
fn facts(mut report: Value) -> Value {
    report["explanation"] =
        report["explanation"].as_str().unwrap().split("\nOpen the debugger").next().into();
    report["reproduce"].take();
    report
}

/// With no Python to be found, and under a cap on memory.
fn reopen(path: &Path, flags: &str) -> common::Ran {
    shell(&format!("ulimit -v 2000000; PATH= '{LOOPDBG}' run {flags} '{}'", path.display()))
}

/// Each `NAME.json` is the report that `NAME.loopdbg` gave when it was saved.
#[test]
fn recordings_of_every_released_format_open_whole() {
    let kinds = ["scenario", "swarm", "rust", "python", "asyncio"];
    for name in [1, 2].iter().flat_map(|version| kinds.map(|kind| format!("v{version}_{kind}"))) {
        let path = Path::new("tests/recordings").join(format!("{name}.loopdbg"));
        let saved: Value =
            serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        let report = reopen(&path, "--json --trace").json();
        for field in [
            "verdict",
            "steps",
            "end",
            "results",
            "output",
            "unfinished",
            "cycles",
            "lost",
            "trace",
        ] {
            assert_eq!(report[field], saved[field], "{name}: {field}");
        }
        Terminal::loopdbg(&format!("{} --at end", path.display()))
            .shows(&format!("step {0}/{0}", saved["steps"]));
    }
}

#[test]
fn a_recording_gives_the_report_of_its_run() {
    let folder = tempfile::tempdir().unwrap();
    let (path, lost_update) = (folder.path().join("a b.loopdbg"), example("lost_update"));
    for (binary, target) in [
        (LOOPDBG, "family"),
        (LOOPDBG, "swarm -n 3000 --seed 6"),
        (LOOPDBG, "family --max-steps 9"),
        (LOOPDBG, "tests/cases/rules/deadlocks.py"),
        (LOOPDBG, "tests/cases/asyncio/importer.py"),
        (LOOPDBG, "tests/cases/asyncio/backlog.py --timeout 2"),
        (LOOPDBG, "same_tick --against scenarios/python/my_loop.py"),
        (lost_update.to_str().unwrap(), "--shuffle --seed 2"),
    ] {
        let live = finish(&mut command(
            binary,
            &format!("run {target} --json --trace --save '{}'", path.display()),
        ));
        let read = reopen(&path, "--json --trace");
        assert_eq!((live.code, facts(live.json())), (read.code, facts(read.json())), "{target}");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    loopdbg(&format!("run family --save '{}'", path.display()));
    for step in [0, 9, 10, 17] {
        let flags = format!("--json --at {step}");
        assert_eq!(
            facts(reopen(&path, &flags).json()),
            facts(loopdbg(&format!("run family {flags}")).json())
        );
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn the_panes_need_no_source_file_and_values_can_be_left_out() {
    let script = Script::new(
        "import asyncio\nasync def main():\n    key = 'hunter' + '2'\n    print(key)\n    await asyncio.sleep(1)\n    raise KeyError(key)\nasyncio.run(main())",
    );
    let [full, bare] = ["full", "bare"].map(|name| script.folder.path().join(name));
    script.with(&format!("run --save '{}'", full.display()));
    script.with(&format!("run --no-values --save '{}' --json", bare.display()));
    script.write("app.py", "");
    let open =
        |path: &Path| Terminal::sized(&format!("'{LOOPDBG}' '{}' --at 1", path.display()), 200, 50);
    open(&full).shows("await asyncio.sleep(1)").shows("key = 'hunter2'").shows("•hunter2");
    assert!(
        !open(&bare).shows("in main at app.py:5").shows("KeyError(…)").text().contains("hunter2")
    );
    let ran = reopen(&bare, "--json --trace");
    assert!(!(ran.out + &ran.err).contains("hunter2"));
}

#[test]
fn a_hunt_saves_the_failing_run_and_nothing_when_there_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fail.loopdbg");
    assert_eq!(loopdbg(&format!("hunt family --save {}", path.display())).code, Some(0));
    assert!(!path.exists());
    let hunt = loopdbg(&format!("hunt swarm --json --save {}", path.display())).json();
    assert_eq!(
        facts(reopen(&path, "--json").json())["explanation"],
        hunt["failures"][0]["explanation"]
    );
}

#[test]
fn a_killed_run_leaves_what_it_had_written() {
    let script = Script::new(
        "import asyncio, time\nasync def main():\n    for _ in range(9): await asyncio.sleep(0)\n    while True: pass\nasyncio.run(main())",
    );
    let path = script.folder.path().join("killed.loopdbg");
    let mut child = command(LOOPDBG, &format!("run {} --save '{}'", script.path, path.display()))
        .spawn()
        .unwrap();
    eventually(
        || reopen(&path, "").err.contains("cut short, and is whole up to step 10"),
        || reopen(&path, "").err,
    );
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(reopen(&path, "--json").json()["steps"], 10);
}

#[test]
fn bad_files_are_refused_and_a_failed_save_destroys_nothing() {
    let script = Script::new("x = (");
    let path = script.folder.path().join("x.loopdbg");
    let good = std::fs::read("tests/recordings/v1_asyncio.loopdbg").unwrap();
    let changed = |at: usize| [&good[..at], &[good[at] ^ 0x10], &good[at + 1..]].concat();
    for (bytes, cause) in [
        (vec![], "not a loopdbg recording"),
        (b"import os".to_vec(), "not a loopdbg"),
        (changed(8), "newer"),
        (changed(13), "damaged"),
        (changed(99), "damaged"),
    ] {
        std::fs::write(&path, &bytes).unwrap();
        let ran = reopen(&path, "");
        assert!(
            ran.code == Some(2) && ran.err.lines().count() == 1 && ran.err.contains(cause),
            "{ran:?}"
        );
        assert_eq!(script.with(&format!("run --save '{}'", path.display())).code, Some(2));
        let cause = if bytes == b"import os" { "is not a recording" } else { "cannot save" };
        let full_disk = shell(&format!(
            "trap '' XFSZ; ulimit -f 1; '{LOOPDBG}' run swarm -n 9000 --save '{}' 2>&1 | tail -1",
            path.display()
        ));
        assert!(
            full_disk.out.contains(cause) && std::fs::read(&path).unwrap() == bytes,
            "{full_disk:?}"
        );
    }
    assert!(script.with(&format!("run --save {}", script.path)).err.contains("the program itself"));
    assert!(loopdbg("run family --save /no/such/folder/x").err.contains("cannot write"));
}

#[test]
fn fifty_thousand_steps_with_locals_take_under_two_megabytes() {
    let script = Script::new(loopdbg("source swarm -n 12000").out);
    let path = script.folder.path().join("big.loopdbg");
    assert!(
        script.with(&format!("run --json --save '{}'", path.display())).json()["steps"].as_u64()
            > Some(50_000)
    );
    assert!(path.metadata().unwrap().len() < 2_000_000, "{}", path.metadata().unwrap().len());
}

/// By the Trace Event Format: slices on one track nest, and each end of an arrow lies in a slice.
#[test]
fn a_chrome_trace_has_a_track_for_each_task_and_sound_arrows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    for (target, tracks, spawns, wakes) in
        [("family", 5, 4, 3), ("scenarios/python/ping_pong.py", 5, 2, 1)]
    {
        let steps =
            loopdbg(&format!("run {target} --json --perfetto {}", path.display())).json()["steps"]
                .clone();
        let trace: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let entries = trace["traceEvents"].as_array().unwrap();
        let count = |phase: &str, key: &str, value: &str| {
            entries.iter().filter(|it| it["ph"] == phase && it[key] == value).count()
        };
        assert_eq!(
            (count("M", "name", "thread_name"), steps),
            (tracks, count("X", "cat", "step").into())
        );
        assert_eq!(
            [("s", "spawn"), ("f", "spawn"), ("s", "wake"), ("f", "wake")]
                .map(|(phase, name)| count(phase, "name", name)),
            [spawns, spawns, wakes, wakes]
        );
        let number = |entry: &Value, key: &str| entry[key].as_u64().unwrap();
        let mut slices = HashMap::<_, Vec<_>>::new();
        for slice in entries.iter().filter(|it| it["ph"] == "X") {
            slices
                .entry(number(slice, "tid"))
                .or_default()
                .push(number(slice, "ts")..number(slice, "ts") + number(slice, "dur"));
        }
        assert!(
            slices.values().all(|track| track.windows(2).all(|pair| pair[0].end <= pair[1].start)),
            "{slices:?}"
        );
        for end in entries.iter().filter(|it| it["id"].is_u64()) {
            assert!(
                slices[&number(end, "tid")].iter().any(|slice| slice.contains(&number(end, "ts"))),
                "{end}"
            );
        }
    }
}
