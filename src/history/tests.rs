use proptest::prelude::*;

use super::{History, Moment};
use crate::diagnosis::{Account, LoopSummary, Summary};
use crate::engine::Order;
use crate::event::{Event, File, LoopKind, On, Source, TaskId, TaskState};
use crate::programs::{State, give, live_state, programs, seeded};
use crate::run::{Kind, Plan, Program};
use crate::runtime::Loop;

pub(crate) fn state(moment: Moment<'_>) -> State {
    let tasks: Vec<_> = (0..moment.born as u32).map(|task| moment.state(TaskId(task)).0).collect();
    let pair = |wait: super::Standing| match wait.on {
        Some(On::Tick(key) | On::Task(key)) => Some((key, wait.task.0)),
        _ => None,
    };
    State {
        tick: moment.now,
        running: tasks
            .iter()
            .position(|state| *state == TaskState::Running)
            .map(|task| task as u32),
        ready: moment.ready().map(|entry| entry.task.0).collect(),
        sleepers: moment.sleepers().filter_map(pair).collect(),
        waiters: moment.waiters().filter_map(pair).collect(),
        tasks,
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn history_gives_the_live_state_from_either_side(program in programs(true), seed: Option<u64>) {
        let mut event_loop = Loop::with_order(seed.map_or(Order::Fifo, Order::Shuffled), 0);
        let finder = |path: &str| File { path: path.into(), source: Source::Missing };
        event_loop.supervise(std::sync::Arc::new(finder), true, true);
        event_loop.engine_mut().record(|| Event::Loop { index: 0, kind: LoopKind::Ours });
        give(&mut event_loop, &program);
        let (mut history, mut live) = (History::default(), Vec::new());
        while live.len() as u64 == event_loop.steps() {
            history.extend(&std::mem::take(&mut event_loop.engine_mut().events));
            prop_assert!(!history.has_ended());
            live.push(live_state(&event_loop));
            prop_assert_eq!(Some(&state(history.at(history.last()).unwrap())), live.last());
            event_loop.take_steps(1, |_| true);
        }
        for (step, expected) in live.iter().enumerate().rev() {
            let moment = history.at(step as u64).unwrap();
            prop_assert_eq!(&state(moment), expected);
            prop_assert_eq!(moment.counts(), [expected.ready.len(), expected.sleepers.len(), expected.waiters.len()]);
            let own_waits = (0..moment.born as u32).map(|task| moment.waits(TaskId(task)).count());
            prop_assert_eq!(own_waits.sum::<usize>(), expected.sleepers.len() + expected.waiters.len());
        }
    }
}

/// Small programs never fill a block, so nothing of their history is packed.
#[test]
fn a_packed_history_gives_the_state_and_the_account_of_every_step() {
    let swarm = |tasks, shuffle| {
        let plan = Plan::new(String::new(), Vec::new(), Kind::Swarm(crate::unstable::generate));
        Plan { tasks: Some(tasks), shuffle, ..plan }.run_of(6)
    };
    // Few tasks with many steps each, and several waits at once.
    let sleepers = Program::new("sleepers", || {
        crate::gather((0..5).map(|_| async {
            for _ in 0..1500 {
                let nap = || crate::sleep(crate::random(0..4));
                futures::future::select(nap(), nap()).await;
                nap().await;
            }
        }))
    });
    let sleepers = Plan::new(String::new(), Vec::new(), sleepers.kind).run_of(1);
    for run in [swarm(4000, false), swarm(4000, true), sleepers] {
        let (mut events, mut whole) = (Vec::new(), History::default());
        run.play(&mut |more: &[Event]| events.extend_from_slice(more));
        whole.extend(&events);
        assert!(whole.last() > 15_000);
        let (mut summary, mut account) = (Summary::default(), Account::default());
        for event in &events {
            summary.apply(event).unwrap();
            match event {
                Event::Step { .. } => account.clear(),
                Event::StepEnded { .. } => {
                    let (moment, live) = (whole.at(summary.steps).unwrap(), &summary.loops[0]);
                    account.place = live.tasks[moment.stepped().unwrap().0.index()].place;
                    assert_eq!((moment.account().as_ref(), moment.now), (Some(&account), live.now));
                    if summary.steps % 97 == 0 {
                        assert_same_queues(moment, live);
                    }
                }
                _ => account.note(event),
            }
        }
    }
}

fn assert_same_queues(moment: Moment<'_>, live: &LoopSummary) {
    let mut waits: Vec<_> = live.waits().collect();
    waits.sort_by_key(|wait| (wait.on, wait.arrival));
    let waits: Vec<_> = waits.iter().map(|it| (it.task, Some(it.on), it.place, it.since)).collect();
    let listed = moment.sleepers().chain(moment.waiters());
    assert!(listed.map(|it| (it.task, it.on, it.place, it.since)).eq(waits.iter().copied()));
    assert!(moment.ready().map(|entry| entry.task).eq(live.ready()));
    let timers = waits.iter().filter(|wait| wait.1.is_some_and(On::is_timer)).count();
    assert_eq!(moment.counts(), [live.ready().len(), timers, waits.len() - timers]);
    for (id, task) in live.numbered() {
        let standing = (task.status.timers + task.status.other_waits) as usize;
        assert_eq!(
            (moment.state(id), moment.waits(id).count()),
            ((task.state(), task.since), standing)
        );
    }
}
