//! One call of `run_all`: the engine schedules, and the driver resumes.
//!
//! The front of the ready queue is known in advance, so resumes go out in batches. A round trip
//! costs as much as ten steps, so the driver also answers a request that needs no waiting. The
//! engine takes every step all the same, and a driver that strays from it is out of order.

use super::records::NewTask;
use crate::engine::{Order, Stepper, Yielded};
use crate::event::{Event, Outcome, Place, Sent, TaskId};

/// The most tasks in a batch, and the most steps that they may take.
const BATCH: usize = 256;
const BATCH_STEPS: u64 = 1024;
const SHORT_BATCH: usize = 16;

pub(super) struct Call {
    pub stepper: Stepper,
    /// How many tasks of the batch have not begun, and how many more steps it may take.
    queued: usize,
    allowed: u64,
    in_step: bool,
    is_fifo: bool,
}

impl Call {
    pub fn new(order: &Order) -> Self {
        let stepper = Stepper::new(order.clone(), true);
        Self { stepper, queued: 0, allowed: 0, in_step: false, is_fifo: *order == Order::Fifo }
    }

    pub fn give(&mut self, NewTask { place, name }: NewTask) {
        let task = self.stepper.give(|| name);
        self.place(task, place);
    }

    /// Begins a step, and gives the message that resumes it and up to `allowed - 1` more.
    pub fn batch(&mut self, allowed: u64) -> Option<Vec<u8>> {
        let first = self.stepper.begin_step().filter(|_| !self.in_step)?;
        let allowed = allowed.min(BATCH_STEPS);
        let more = if self.is_fifo { BATCH - 1 } else { 0 };
        let rest =
            self.stepper.engine.ready().take(more).map(|task| (task, self.stepper.owed_to(task)));
        let mut message = heading(0, self.stepper.engine.now(), allowed);
        let mut count = 0;
        for (task, sent) in std::iter::once(first).chain(rest) {
            let (how, value) = match sent {
                None => (0, 0),
                Some(Sent::Tick(tick)) => (1, tick),
                Some(Sent::Child(child)) => (1, child.into()),
                Some(Sent::Returned(of) | Sent::Raised(of)) => (2, of.into()),
                Some(Sent::Error(_)) => (3, 0),
            };
            message
                .extend(task.0.to_le_bytes().into_iter().chain([how]).chain(value.to_le_bytes()));
            count += 1;
        }
        (self.queued, self.allowed, self.in_step) = (count - 1, allowed - 1, true);
        Some(message)
    }

    /// The message that ends the call, when there is no step to take.
    pub fn last_word(&mut self) -> Vec<u8> {
        let engine = &mut self.stepper.engine;
        if engine.all_finished() {
            return heading(1, engine.end(), 0);
        }
        engine.record(|| Event::Deadlock);
        let waits = engine.waiters().flat_map(|(number, tasks)| {
            tasks.map(move |task| format!("task {task} waits for task {number}"))
        });
        let text = format!(
            "deadlock at tick {}: {}",
            engine.now(),
            waits.take(10).collect::<Vec<_>>().join(", ")
        );
        [heading(2, 0, 0), text.into_bytes()].concat()
    }

    pub fn yielded(
        &mut self,
        task: TaskId,
        yielded: Yielded,
        place: Option<Place>,
        start: Option<Place>,
    ) -> Option<()> {
        self.end_step(task)?;
        let child = TaskId(self.stepper.engine.task_count() as u32);
        self.stepper.end_step(yielded, place);
        self.place(child, start);
        Some(())
    }

    pub fn finished(&mut self, task: TaskId, outcome: Outcome, ends_run: bool) -> Option<()> {
        self.end_step(task)?;
        self.stepper.end_step(
            Yielded::Finished { raised: outcome.raised().is_some(), outcome: Some(outcome) },
            None,
        );
        self.allowed = if ends_run { 0 } else { self.allowed };
        Some(())
    }

    pub fn is_in_step(&self) -> bool {
        self.in_step
    }

    pub fn is_short(&self) -> bool {
        self.queued < SHORT_BATCH
    }

    /// Whether the driver has gone on to another step.
    pub fn has_batched(&self) -> bool {
        self.allowed > 0 && (self.queued > 0 || self.stepper.engine.running().is_some())
    }

    /// Follows it into that step.
    pub fn begin_batched(&mut self) -> Option<()> {
        self.queued -= usize::from(self.stepper.engine.running().is_none());
        self.allowed -= 1;
        self.in_step = true;
        self.stepper.begin_step().map(drop)
    }

    /// Gives nothing unless this is the task that the engine resumed.
    fn end_step(&mut self, task: TaskId) -> Option<()> {
        (std::mem::take(&mut self.in_step) && task == self.stepper.engine.current()).then_some(())
    }

    fn place(&mut self, task: TaskId, place: Option<Place>) {
        self.stepper.engine.events.extend(place.map(|place| Event::At { task, place }));
    }
}

fn heading(kind: u8, tick: u64, allowed: u64) -> Vec<u8> {
    [&[kind][..], &tick.to_le_bytes(), &(allowed as u32).to_le_bytes()].concat()
}
