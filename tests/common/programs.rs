//! Random programs, and a way to run them as Rust tasks.

use std::sync::Arc;

use futures::future::{Either, select};
use loopdbg::{Coroutine, Exception, Loop, Result, join, sleep, spawn, task};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Debug, Clone)]
pub struct Script {
    pub ops: Vec<Op>,
    pub raises: bool,
}

#[derive(Debug, Clone)]
pub enum Op {
    Sleep(u64),
    Spawn(Arc<Script>),
    /// Any number: the task itself, one to come, or one that never comes.
    Join {
        number: u64,
        catches: bool,
    },
    /// Whichever ends first, the join or the sleep. The other is cancelled.
    JoinWithin {
        number: u64,
        ticks: u64,
    },
    SleepBoth(u64, u64),
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// The given tasks. Without `combinators`, each step makes at most one request.
pub fn programs(combinators: bool) -> impl Strategy<Value = Vec<Arc<Script>>> {
    let ticks = || prop_oneof![8 => 0..4_u64, 2 => 120..140_u64, 1 => Just(1_000_000_000_000)];
    let plain = move || {
        prop_oneof![
            6 => ticks().prop_map(Op::Sleep),
            3 => (0..9_u64, any::<bool>()).prop_map(|(number, catches)| Op::Join { number, catches }),
            u32::from(combinators) * 2 => (0..9_u64, ticks()).prop_map(|(number, ticks)| Op::JoinWithin { number, ticks }),
            u32::from(combinators) => (ticks(), ticks()).prop_map(|(a, b)| Op::SleepBoth(a, b)),
        ]
    };
    let script = |op: BoxedStrategy<Op>| {
        (prop::collection::vec(op, 0..5), prop::bool::weighted(0.25))
            .prop_map(|(ops, raises)| Arc::new(Script { ops, raises }))
    };
    let scripts = script(plain().boxed()).prop_recursive(3, 12, 3, move |child| {
        script(prop_oneof![2 => plain(), 1 => child.prop_map(Op::Spawn)].boxed())
    });
    prop::collection::vec(scripts, 0..6)
}

pub fn give(event_loop: &mut Loop, program: &[Arc<Script>]) {
    for script in program {
        event_loop.add(coroutine(script.clone()));
    }
}

/// It returns the tick at which it ends.
fn coroutine(script: Arc<Script>) -> Coroutine<u64> {
    task("task", async move {
        for op in &script.ops {
            match *op {
                Op::Sleep(ticks) => drop(sleep(ticks).await),
                Op::Spawn(ref child) => drop(spawn(coroutine(child.clone())).await),
                Op::Join { number, catches: true } => drop(join(number).await),
                Op::Join { number, catches: false } => drop(join(number).await?),
                Op::JoinWithin { number, ticks } => {
                    if let Either::Left((joined, _)) = select(join(number), sleep(ticks)).await {
                        joined?;
                    }
                }
                Op::SleepBoth(a, b) => drop(futures::join!(sleep(a), sleep(b))),
            }
        }
        Result::Ok(if script.raises {
            Err(Exception::new("Oops", loopdbg::now()))?
        } else {
            loopdbg::now()
        })
    })
}

/// The four panes, as plain numbers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    pub tick: u64,
    pub running: Option<u32>,
    pub ready: Vec<u32>,
    pub sleepers: Vec<(u64, u32)>,
    pub waiters: Vec<(u64, u32)>,
    pub tasks: Vec<loopdbg::TaskState>,
}

pub fn live_state(event_loop: &Loop) -> State {
    State {
        tick: event_loop.now(),
        running: event_loop.running().map(|task| task.0),
        ready: event_loop.ready().map(|task| task.0).collect(),
        sleepers: event_loop
            .sleepers()
            .flat_map(|(tick, tasks)| tasks.map(move |task| (tick, task.0)))
            .collect(),
        waiters: event_loop
            .waiters()
            .flat_map(|(number, tasks)| tasks.map(move |task| (number, task.0)))
            .collect(),
        tasks: event_loop.tasks().map(|task| task.state).collect(),
    }
}
