use proptest::prelude::*;

use super::{History, Moment};
use crate::engine::Order;
use crate::event::{Event, File, LoopKind, On, Source, TaskId, TaskState};
use crate::programs::{State, give, live_state, programs, seeded};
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
        event_loop.report_with(std::sync::Arc::new(finder), true, true);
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
