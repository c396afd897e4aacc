//! The state at any step, without running the program again.
//!
//! No state is stored as such. Events fill tables that say from which step to which each thing
//! stood, and a [`Moment`] reads them. So a step in either direction and a jump of any length cost
//! the same: nothing, until something is looked at.

mod accounts;
mod moment;
mod output;
mod packed;
mod queues;
mod rows;
mod spans;
mod steps;
mod table;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

use self::accounts::Accounts;
pub(crate) use self::moment::{Moment, Standing};
use self::output::Output;
use self::queues::Queues;
use self::rows::{NEVER, StepRow};
use self::steps::StepList;
pub(crate) use self::steps::Steps;
use self::table::Table;
use crate::cache::{CACHED_TASKS, PRELOADED, preload};
use crate::diagnosis::{Account, Summary};
use crate::event::{Cause, Ending, Event, On, Sent, StepNumber, TaskId, TaskState, Turn};

/// Steps are stored in 32 bits, and this many already take several GB.
pub(crate) const MAX_STEPS: StepNumber = 200_000_000;

#[derive(Default)]
pub(crate) struct History {
    /// The state after the latest event, and all that never changes about a task.
    pub summary: Summary,
    pub output: Output,
    /// From step 1 on.
    steps: Table<StepRow, 12>,
    accounts: Accounts,
    open_steps: Vec<StepNumber>,
    /// The accounts of the open steps, and then spare ones.
    open_accounts: Vec<Account>,
    loops: Vec<Queues>,
    tick_starts: StepList,
    exceptions: StepList,
}

impl History {
    /// Takes in the next events. One that cannot follow those before it ends the run there.
    pub fn extend(&mut self, events: &[Event]) {
        for events in events.chunks(PRELOADED) {
            self.preload(events);
            for event in events {
                if self.summary.is_closed() {
                    self.push_closed(event);
                } else if !self.has_ended() && self.push(event).is_none() {
                    self.summary.ending = Some(Ending::disorder());
                }
            }
        }
    }

    /// The last step that can be looked at. A step that never returned counts once the run is over.
    pub fn last(&self) -> StepNumber {
        let unfinished =
            self.steps.last().is_some_and(|row| row.ended == NEVER) && !self.has_ended();
        self.summary.steps - u64::from(unfinished)
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.summary.ending.is_some()
    }

    /// The state after `step`, once the program has started a loop.
    pub fn at(&self, step: StepNumber) -> Option<Moment<'_>> {
        Moment::new(self, step.min(self.summary.steps) as u32)
    }

    /// The steps at whose start a timer fired. The first step of a loop is one.
    pub fn tick_starts(&self) -> Steps<'_> {
        self.tick_starts.all()
    }

    /// The steps that raised or were thrown an exception.
    pub fn exceptions(&self) -> Steps<'_> {
        self.exceptions.all()
    }

    /// Fetches what these events will touch.
    fn preload(&self, events: &[Event]) {
        self.summary.preload(events);
        let queues = self.loops.get(self.summary.current);
        let Some(queues) = queues.filter(|it| it.tasks.len() >= CACHED_TASKS) else { return };
        let last_steps = || {
            events.iter().filter_map(|event| match event {
                Event::Step { task, .. } | Event::Ready { task, .. } => {
                    queues.tasks.get(task.index())?.steps.last()
                }
                _ => None,
            })
        };
        preload(last_steps());
        preload(last_steps().map(|step| self.steps.get(step - 1).woken));
        preload(events.iter().filter_map(|event| queues.wait_touched_by(event)).map(|it| it.end));
    }

    #[inline(always)]
    fn push(&mut self, event: &Event) -> Option<()> {
        let (stamp, index) = (self.summary.stamp() as u32, self.summary.current);
        let in_step = self.summary.loops.get(index).and_then(|it| it.open_steps.last().copied());
        (self.summary.steps <= MAX_STEPS).then_some(())?;
        self.summary.apply(event)?;
        let is_innermost = in_step.is_some_and(|(_, step)| self.open_steps.last() == Some(&step));
        if is_innermost {
            self.open_accounts[self.open_steps.len() - 1].note(event);
        }
        match *event {
            Event::Step { task, turn } => self.begin_step(task, turn),
            Event::StepEnded { .. } => self.end_step(in_step.filter(|_| is_innermost)?, stamp),
            Event::Ready { task, cause } => self.wake(task, cause, stamp),
            Event::Wait { wait, on, place } => {
                self.loops[index].begin_wait(wait, in_step?.0, on, place, stamp);
            }
            Event::WaitEnded { wait, cancelled } => {
                if self.loops[index].end_wait(wait, stamp) && !cancelled {
                    self.tick_starts.push(stamp);
                }
            }
            Event::Sent(Sent::Tick(_)) | Event::Request { .. } => {}
            _ => self.push_rare(event, stamp)?,
        }
        Some(())
    }

    /// A shutdown has no steps here, but what it prints is shown at the last one.
    #[cold]
    fn push_closed(&mut self, event: &Event) {
        if let Event::Output { stream, bytes } = event {
            self.output.push(self.summary.stamp() as u32, *stream, bytes);
        }
        if self.summary.apply(event).is_none() {
            self.summary.ending = Some(Ending::disorder());
        }
    }

    #[inline(never)]
    fn push_rare(&mut self, event: &Event, stamp: u32) -> Option<()> {
        self.loops.resize_with(self.summary.loops.len(), Queues::default);
        if let Event::Output { stream, bytes } = event {
            self.output.push(stamp, *stream, bytes);
        }
        let Some(queues) = self.loops.get_mut(self.summary.current) else { return Some(()) };
        match *event {
            Event::Task { .. } => queues.add_task(),
            Event::Timeout { wait, task, due, place } => {
                queues.begin_wait(wait, task, On::Timeout(due), place, stamp);
            }
            Event::WaitsTo { wait, verb } => queues.set_verb(wait, verb),
            Event::Callback(ref it) => queues.begin_callback(it.0, &it.1, it.2, stamp),
            Event::CallbackEnded { serial, fired } => {
                let was_timer = queues.end_callback(serial, stamp);
                if was_timer && fired {
                    self.tick_starts.push(stamp);
                }
            }
            Event::Cancel { task, by, .. } => {
                queues.cancels.entry(task).or_default().push((stamp, by));
            }
            Event::Held { resource, task, place } => queues.hold(resource, task, place, stamp),
            Event::Released { resource, holder } => queues.release(resource, holder, stamp)?,
            Event::Sent(ref sent) if sent.is_throw() => {
                self.exceptions.push(stamp);
                if let Sent::Raised(from) = sent {
                    queues.throws.entry(*from).or_default().push(stamp);
                }
            }
            Event::Finished(ref outcome) if outcome.raised().is_some() => {
                self.exceptions.push(stamp)
            }
            _ => {}
        }
        Some(())
    }

    #[inline]
    fn wake(&mut self, task: TaskId, cause: Cause, stamp: u32) {
        let queues = &mut self.loops[self.summary.current];
        queues.make_ready(task, cause, stamp);
        if let Some(last) = queues.tasks[task.index()].steps.last() {
            self.steps.edit(last - 1, |row| (row.woken, row.cause) = (stamp, cause));
        }
    }

    #[inline]
    fn begin_step(&mut self, task: TaskId, turn: Turn) {
        let (step, index) = (self.summary.steps as u32, self.summary.current);
        self.loops[index].begin_step(task, step);
        if self.steps.last().is_none_or(|last| last.loop_index != index as u32) {
            self.tick_starts.push(step);
        }
        self.steps.push(StepRow {
            step,
            task,
            loop_index: index as u32,
            now: self.summary.loops[index].now,
            turn,
            ended: NEVER,
            state: TaskState::Running,
            account: 0,
            waits: 0,
            wait_back: 0,
            woken: NEVER,
            cause: Cause::Born,
        });
        self.open_steps.push(step.into());
        if self.open_accounts.len() < self.open_steps.len() {
            self.open_accounts.push(Account::default());
        }
    }

    #[inline]
    fn end_step(&mut self, (id, step): (TaskId, StepNumber), stamp: u32) {
        self.open_steps.pop();
        let (index, account) =
            (self.summary.current, &mut self.open_accounts[self.open_steps.len()]);
        let (task, queues) = (&self.summary.loops[index].tasks[id.index()], &mut self.loops[index]);
        account.place = task.place;
        self.steps.edit(step as u32 - 1, |row| {
            (row.ended, row.state) = (stamp, task.state());
            row.account = self.accounts.push(account, row.now);
            (row.waits, row.wait_back) = (queues.waits.len(), queues.wait_back(id));
        });
        account.clear();
    }
}

/// The first number of the range for which `is_before` fails, or its end.
fn partition_point(
    Range { mut start, mut end }: Range<u32>,
    is_before: impl Fn(u32) -> bool,
) -> u32 {
    while start < end {
        let middle = start.midpoint(end);
        if is_before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
