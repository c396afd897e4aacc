//! The explanation of each shape of deadlock.

use std::rc::Rc;
use std::time::Duration;

use super::Explanation;
use crate::diagnosis::Summary;
use crate::event::{Event, StepNumber, Stop};
use crate::run::{Observer, Plan};
use crate::{Loop, Program, Result, hold, join, sleep, task};

impl Observer for Summary {
    fn records(&self) -> bool {
        true
    }

    fn observe(&mut self, events: &mut Vec<Event>, _: StepNumber) {
        events.drain(..).for_each(|event| self.apply(&event).unwrap());
    }

    fn stop(&self) -> Option<Stop> {
        None
    }
}

/// The report without its source lines, and the step that `d` goes to.
fn explain(
    max_steps: StepNumber,
    setup: impl Fn(&mut Loop) + Send + Sync + 'static,
) -> (String, Option<StepNumber>) {
    let program = Program::scenario("test", move |event_loop| {
        setup(event_loop);
        None
    });
    let plan = Plan {
        max_steps: Some(max_steps),
        grace: Some(Duration::ZERO),
        ..Plan::new(String::new(), Vec::new(), program.kind)
    };
    let mut summary = Summary::default();
    plan.run_of(0).play(&mut summary);
    let explanation = Explanation::of(&summary);
    let text = explanation.to_string();
    let pieces = text
        .split(" at tests.rs:")
        .map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
    (pieces.collect::<Vec<_>>().join(" @"), explanation.deadlock_step(&summary))
}

/// Task `i` joins the `i`th of `targets`.
fn joins(
    targets: impl Iterator<Item = u64> + Clone + Send + Sync + 'static,
) -> (String, Option<StepNumber>) {
    explain(StepNumber::MAX, move |event_loop| {
        for (number, target) in targets.clone().enumerate() {
            event_loop.add(task(format!("t{number}"), join(target)));
        }
    })
}

#[test]
fn a_self_join() {
    let text = "Deadlock at step 1, tick 0: 1 of 1 task can never finish.
Self-join, closed at step 1: t0 → t0
  0 t0 waits for itself @, since step 1";
    assert_eq!(joins([0].into_iter()), (text.into(), Some(1)));
}

#[test]
fn a_task_that_never_came() {
    let text = "Deadlock at step 2, tick 0: 2 of 2 tasks can never finish.
Waiting: 1 task
  0 t0 waits for task 99 @, since step 1; that task never came
Stuck behind those: 1 task
  1 t1 waits for 0 t0 @, since step 2";
    assert_eq!(joins([99, 0].into_iter()), (text.into(), Some(2)));
}

#[test]
fn two_cycles_come_in_the_order_they_closed_and_apart_from_those_behind() {
    let text = "Deadlock at step 6, tick 0: 6 of 6 tasks can never finish.
Wait cycle, closed at step 3: t1 → t2 → t1
  1 t1 waits for 2 t2 @, since step 2
  2 t2 waits for 1 t1 @, since step 3
Wait cycle, closed at step 4: t0 → t3 → t0
  0 t0 waits for 3 t3 @, since step 1
  3 t3 waits for 0 t0 @, since step 4
Stuck behind a cycle, but not in one: 2 tasks
  5 t5 waits for 0 t0 @, since step 6
  4 t4 waits for 5 t5 @, since step 5";
    assert_eq!(joins([3, 2, 1, 0, 5, 0].into_iter()), (text.into(), Some(3)));
}

#[test]
fn thousands_of_stuck_tasks_fit_a_screen() {
    let shapes: [fn(u64) -> u64; 4] =
        [|i| (i + 1) % 6000, |i| i ^ 1, |i| i / 2, |i| [i, i + 9999, i / 3, 1][i as usize % 4]];
    for shape in shapes {
        let (text, _) = joins((0..6000).map(shape));
        assert!(text.contains("6,000 of 6,000 tasks") && text.lines().count() <= 21, "{text}");
    }
}

#[test]
fn a_million_joins_in_a_chain_or_a_ring_overflow_no_stack() {
    let (chain, _) = joins((0..1_000_000_u64).map(|i| (i + 1).min(999_999)));
    assert!(chain.contains("Stuck behind a cycle, but not in one: 999,999 tasks"), "{chain}");
    let (ring, closed_at) = joins((0..1_000_000_u64).map(|i| (i + 1) % 1_000_000));
    assert!(ring.contains("t3 → … 999,996 more → t0") && closed_at == Some(1_000_000), "{ring}");
}

async fn join_within(number: u32, ticks: u64) {
    tokio::select! { biased; _ = join(number) => {}, _ = sleep(ticks) => {} }
}

#[test]
fn a_wait_under_a_timeout_closes_no_cycle() {
    for max_steps in [2, 99] {
        let (text, deadlock) = explain(max_steps, |event_loop| {
            event_loop.add(join_within(1, 5));
            event_loop.add(join(0));
        });
        assert!(!text.contains("cycle") && deadlock.is_none(), "{text}");
    }
}

#[test]
fn a_cycle_closes_when_its_last_timer_goes() {
    let (_, deadlock) = explain(99, |event_loop| {
        event_loop.add(async { futures::join!(join(1), sleep(5)).1 });
        event_loop.add(join(0));
        event_loop.add(sleep(9));
    });
    assert_eq!(deadlock, Some(4));
}

#[test]
fn the_earliest_of_several_cycles_through_one_task_is_named() {
    let (text, deadlock) = explain(99, |event_loop| {
        event_loop.add(task("hub", async { futures::join!(join(2), join(1)).0 }));
        event_loop.add(task("quick", join(0)));
        event_loop.add(task("slow", async { join(sleep(3).await - 3).await }));
    });
    assert!(text.contains("closed at step 2: hub → quick → hub") && deadlock == Some(2), "{text}");
}

#[test]
fn a_cycle_behind_a_heartbeat_leads_a_stopped_report() {
    let (text, deadlock) = explain(50, |event_loop| {
        event_loop.add(task("a", join(1)));
        event_loop.add(task("b", join(0)));
        event_loop.add(task("beat", async { while sleep(1).await > 0 {} }));
    });
    assert!(
        text.lines().nth(1).unwrap().starts_with("Wait cycle")
            && text.contains("2 beat is sleeping"),
        "{text}"
    );
    assert_eq!(deadlock, Some(2));
}

#[test]
fn a_cycle_of_locks_names_where_each_was_taken() {
    async fn take(first: usize, locks: Rc<[tokio::sync::Mutex<()>; 2]>) -> Result {
        let _first = hold(["left", "right"][first], locks[first].lock()).await;
        sleep(1).await;
        hold(["right", "left"][first], locks[1 - first].lock()).await;
        Ok(())
    }
    let (text, deadlock) = explain(99, |event_loop| {
        let locks = Rc::<[tokio::sync::Mutex<()>; 2]>::default();
        event_loop.add(task("a", take(0, locks.clone())));
        event_loop.add(task("b", take(1, locks)));
    });
    assert!(text.contains("probably deadlocked") && deadlock == Some(4), "{text}");
    assert!(
        text.contains("0 a waits for right @, since step 3; 1 b took it @, in step 2"),
        "{text}"
    );
}
