//! `hunt` on swarms and on the examples. Every command that a report prints is run.

mod common;

use std::process::Stdio;

use common::terminal::Terminal;
use common::{LOOPDBG, command, example, finish, loopdbg, printed_commands, shell, signal};

#[test]
fn the_lowest_failure_is_the_same_for_any_number_of_jobs() {
    let all = loopdbg("hunt swarm --all --json --seeds 100..400").json();
    let seeds: Vec<_> =
        all["failures"].as_array().unwrap().iter().map(|it| it["seed"].as_u64().unwrap()).collect();
    assert!(all["tried"] == 300 && seeds.is_sorted());
    for seed in 100..=seeds[1] {
        assert_eq!(
            loopdbg(&format!("run swarm --seed {seed}")).code == Some(1),
            seeds.contains(&seed)
        );
    }
    for jobs in [1, 2, 16] {
        let ran = loopdbg(&format!("hunt swarm --json --seeds 100..400 --jobs {jobs}"));
        assert_eq!((ran.code, &ran.json()["failures"][0]), (Some(1), &all["failures"][0]));
        assert_eq!(
            (ran.json()["failures"].as_array().unwrap().len(), &ran.json()["tried"]),
            (1, &(seeds[0] - 99).into())
        );
    }
    let clean = loopdbg(&format!(
        "hunt swarm --seeds 0..{}",
        loopdbg("hunt swarm --json").json()["failures"][0]["seed"]
    ));
    assert!(clean.code == Some(0) && clean.out.starts_with("No failure in"), "{clean:?}");
}

#[test]
fn each_command_of_a_swarm_report_shows_the_failure() {
    let report = loopdbg("hunt swarm -n 6000").out;
    let [full, shrunk, source] = printed_commands(&report, LOOPDBG)[..] else { panic!("{report}") };
    let closings: Vec<_> = report
        .lines()
        .filter_map(|line| line.split_once("closed at step ")?.1.split_once(':'))
        .collect();
    for (command, (step, _)) in [full, shrunk].into_iter().zip(closings) {
        Terminal::run(command).shows(&format!("step {step}/")).shows("⟲");
    }
    assert!(shell(source).out.matches("async def").count() <= 5);
}

#[test]
fn the_command_of_a_run_opens_at_the_fault() {
    for (args, shown) in
        [("deadlock", "step 6/8"), ("family --max-steps 5", "step 5/5"), ("swarm -n 200", "lost ✗")]
    {
        let report = loopdbg(&format!("run {args}")).err;
        Terminal::run(printed_commands(&report, LOOPDBG)[0]).shows(shown);
    }
}

#[test]
fn an_interrupt_prints_what_was_found() {
    let mut hunt = command(LOOPDBG, "hunt swarm --all --json --seeds 0..99999999999");
    let mut child = hunt.stdout(Stdio::piped()).spawn().unwrap();
    let mut first = [0; 2000];
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut first).unwrap();
    signal(child.id(), rustix::process::Signal::INT);
    let output = child.wait_with_output().unwrap();
    let report: serde_json::Value =
        serde_json::from_slice(&[&first[..], &output.stdout].concat()).unwrap();
    assert!(
        output.status.code() == Some(1)
            && report["interrupted"] == true
            && report["failures"][0]["seed"].is_u64()
    );
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let mut terminal = Terminal::loopdbg("hunt family --shuffle --seeds 0..99999999999");
    terminal.shows("/99,999,999,999 seeds").keys("\x03").shows("Interrupted. No failure in").ends();
}

#[test]
fn the_philosophers_deadlock_on_their_forks() {
    let binary = example("philosophers");
    let report = finish(&mut command(&binary, "hunt --grace 0.01")).out;
    assert!(
        report.contains("seat-0 → seat-1 → seat-2 → seat-0")
            && report.contains("took it at philosophers.rs:"),
        "{report}"
    );
    let [full] = printed_commands(&report, binary.to_str().unwrap())[..] else {
        panic!("{report}")
    };
    Terminal::sized(full, 200, 50).shows("This closes").shows("forks[right].lock()");
}

#[test]
fn only_a_shuffle_finds_the_lost_update() {
    let binary = example("lost_update");
    assert_eq!(finish(&mut command(&binary, "hunt")).code, Some(0));
    let report = finish(&mut command(&binary, "hunt --shuffle")).out;
    assert!(
        report.contains("Shrunk to 1 departure from first in, first out")
            && !report.contains("writing"),
        "{report}"
    );
    let commands = printed_commands(&report, binary.to_str().unwrap());
    assert_eq!(commands.len(), 2);
    for command in commands {
        Terminal::sized(command, 200, 50).shows("raises LostUpdate").shows("read 0, writing 5");
    }
}
