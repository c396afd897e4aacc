//! The engine beside a naive model of the rules, step by step.

#[path = "common/programs.rs"]
#[allow(dead_code, reason = "the model has no combinators")]
mod programs;

use std::sync::Arc;

use loopdbg::{Loop, RunError, Sent, TaskState};
use programs::{Op, Script, State, give, live_state, programs, seeded};
use proptest::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Input {
    Nothing,
    Number(u64),
    Thrown(u64),
}

struct Task {
    script: Arc<Script>,
    done: usize,
    input: Input,
    /// What a joiner gets.
    outcome: Option<Input>,
}

#[derive(Default)]
struct Model {
    state: State,
    tasks: Vec<Task>,
}

impl Model {
    fn add(&mut self, script: Arc<Script>) -> u32 {
        self.tasks.push(Task { script, done: 0, input: Input::Nothing, outcome: None });
        self.state.tasks.push(TaskState::Ready);
        self.state.ready.push(self.tasks.len() as u32 - 1);
        self.tasks.len() as u32 - 1
    }

    fn ready(&mut self, task: u32, input: Input) {
        self.tasks[task as usize].input = input;
        self.state.tasks[task as usize] = TaskState::Ready;
        self.state.ready.push(task);
    }

    fn go_on(&mut self, task: u32, input: Input) {
        self.tasks[task as usize].input = input;
        self.state.tasks[task as usize] = TaskState::Running;
        self.state.running = Some(task);
    }

    fn finish(&mut self, task: u32, outcome: Input) {
        self.tasks[task as usize].outcome = Some(outcome);
        self.state.tasks[task as usize] = TaskState::Finished;
        for (_, waiter) in take(&mut self.state.waiters, task.into()) {
            self.ready(waiter, outcome);
        }
    }

    fn step(&mut self) -> Option<(u32, Input)> {
        if self.state.running.is_none() && self.state.ready.is_empty() {
            self.state.tick = self.state.sleepers.first()?.0;
            for (tick, sleeper) in take(&mut self.state.sleepers, self.state.tick) {
                self.ready(sleeper, Input::Number(tick));
            }
        }
        let id = self.state.running.take().unwrap_or_else(|| self.state.ready.remove(0));
        let (task, now) = (&mut self.tasks[id as usize], self.state.tick);
        let (script, done, input) = (task.script.clone(), task.done, task.input);
        task.done += 1;
        if matches!(input, Input::Thrown(_))
            && matches!(script.ops[done - 1], Op::Join { catches: false, .. })
        {
            self.finish(id, input);
            return Some((id, input));
        }
        match script.ops.get(done) {
            None => {
                self.finish(id, if script.raises { Input::Thrown(now) } else { Input::Number(now) })
            }
            Some(Op::Sleep(0)) => self.ready(id, Input::Number(now)),
            Some(Op::Sleep(ticks)) => {
                self.state.sleepers.push((now + ticks, id));
                self.state.tasks[id as usize] = TaskState::Sleeping;
            }
            Some(Op::Spawn(child)) => {
                let child = self.add(child.clone());
                self.go_on(id, Input::Number(child.into()));
            }
            Some(Op::Join { number, .. }) => {
                match self.tasks.get(*number as usize).and_then(|task| task.outcome) {
                    Some(outcome) => self.go_on(id, outcome),
                    None => {
                        self.state.waiters.push((*number, id));
                        self.state.tasks[id as usize] = TaskState::Waiting;
                    }
                }
            }
            Some(op) => unreachable!("{op:?} is a combinator"),
        }
        // A stable sort keeps the order of arrival.
        self.state.sleepers.sort_by_key(|(tick, _)| *tick);
        self.state.waiters.sort_by_key(|(number, _)| *number);
        Some((id, input))
    }
}

fn take(list: &mut Vec<(u64, u32)>, key: u64) -> Vec<(u64, u32)> {
    list.extract_if(.., |(other, _)| *other == key).collect()
}

fn input(sent: &[Sent]) -> Input {
    match sent {
        [] => Input::Nothing,
        [Sent::Tick(tick)] => Input::Number(*tick),
        [Sent::Child(child)] => Input::Number(child.0.into()),
        [Sent::Value(_, value)] => Input::Number(*value.get().unwrap()),
        [Sent::Exception(_, exception)] => Input::Thrown(exception.message().parse().unwrap()),
        other => panic!("one step was sent {other:?}"),
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn the_engine_agrees_with_the_model(program in programs(false)) {
        let (mut event_loop, mut model) = (Loop::new(), Model::default());
        give(&mut event_loop, &program);
        for script in &program {
            model.add(script.clone());
        }
        loop {
            prop_assert_eq!(live_state(&event_loop), model.state.clone());
            let step = event_loop.step().map(|step| (step.task.0, input(&step.sent)));
            prop_assert_eq!(step, model.step());
            if step.is_none() {
                break;
            }
        }
        match event_loop.run() {
            Ok(end) => prop_assert_eq!((end, model.state.waiters), (model.state.tick, vec![])),
            Err(RunError::Deadlock(stuck)) => prop_assert_eq!(stuck.waits.len(), model.state.waiters.len().max(1)),
            Err(other) => prop_assert!(false, "{other}"),
        }
    }

    #[test]
    fn one_seed_shuffles_one_way(program in programs(true), seed: u64) {
        let order = || {
            let mut event_loop = Loop::shuffled(seed);
            give(&mut event_loop, &program);
            std::iter::from_fn(|| event_loop.step().map(|step| (step.task, step.tick))).collect::<Vec<_>>()
        };
        prop_assert_eq!(order(), order());
    }
}
