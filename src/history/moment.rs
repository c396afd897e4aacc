//! The state after one step. Every answer costs a search, never a pass over the run.

use super::History;
use super::queues::Queues;
use super::rows::{Key, NEVER, Span, StepRow};
use super::steps::{StepList, Steps};
use crate::diagnosis::{Account, Hold, LoopSummary, TaskSummary};
use crate::event::{
    Cause, On, Outcome, Place, ResourceId, StepNumber, TaskId, TaskState, Tick, Turn, Verb,
};

/// How far back a task's waits are followed, so that a frame costs the same at any size.
const WAIT_SEARCH: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub history: &'a History,
    /// Which loop the step was in.
    pub loop_index: usize,
    pub now: Tick,
    /// How many tasks that loop had.
    pub born: usize,
    step: u32,
}

/// A wait, or a place in the ready queue.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Standing {
    pub task: TaskId,
    /// Nothing in the ready queue.
    pub on: Option<On>,
    pub verb: Verb,
    pub place: Option<Place>,
    pub since: StepNumber,
}

impl From<Span> for Standing {
    fn from(Span { task, on, verb, place, begin, .. }: Span) -> Self {
        Self { task, on, verb, place, since: begin.into() }
    }
}

impl<'a> Moment<'a> {
    pub(super) fn new(history: &'a History, step: u32) -> Option<Self> {
        let row = step.checked_sub(1).map(|row| history.steps.get(row));
        let (loop_index, now) = row.map_or((0, 0), |row| (row.loop_index as usize, row.now));
        let tasks = &history.summary.loops.get(loop_index)?.tasks;
        // Most often every task so far has been born, and then there is nothing to search for.
        let is_born = |task: &TaskSummary| task.born <= step.into();
        let born = if tasks.last().is_none_or(is_born) {
            tasks.len()
        } else {
            tasks.partition_point(is_born)
        };
        Some(Self { history, loop_index, now, born, step })
    }

    pub fn step(self) -> StepNumber {
        self.step.into()
    }

    /// What never changes about the loop's tasks and resources. The rest of it is from later.
    pub fn facts(self) -> &'a LoopSummary {
        &self.history.summary.loops[self.loop_index]
    }

    pub fn task(self, task: TaskId) -> &'a TaskSummary {
        &self.facts().tasks[task.index()]
    }

    /// Who took this step, and how it came to.
    pub fn stepped(self) -> Option<(TaskId, Turn)> {
        self.row(self.step()).map(|row| (row.task, row.turn))
    }

    /// Nothing at step 0, or for a step that has not returned.
    pub fn account(self) -> Option<Account> {
        self.account_of(self.step())
    }

    /// The tasks that became ready in this step, and why.
    pub fn woken(self) -> impl ExactSizeIterator<Item = (TaskId, Cause)> + use<'a> {
        let ready = &self.queues().ready;
        ready.begun_in(self.step).map(|row| ready.get(row)).map(|span| (span.task, span.cause))
    }

    /// The name of a queue's entry that is no task.
    pub fn callback(self, entry: TaskId) -> Option<&'a str> {
        self.queues().callback(entry)
    }

    /// Who last cancelled the task by this step, and in which.
    pub fn cancel(self, task: TaskId) -> Option<(StepNumber, Cause)> {
        let cancels = self.queues().cancels.get(&task)?;
        let (step, by) =
            cancels[..cancels.partition_point(|(step, _)| *step <= self.step)].last()?;
        Some(((*step).into(), *by))
    }

    pub fn ready(self) -> impl Iterator<Item = Standing> + use<'a> {
        self.queues().ready.at(self.step, Key::ALL).map(Standing::from)
    }

    /// By tick, and then in the order they fell asleep.
    pub fn sleepers(self) -> impl Iterator<Item = Standing> + use<'a> {
        self.queues().waits.at(self.step, Key::TIMERS).map(Standing::from)
    }

    /// By what they wait for, and then in the order they began to wait.
    pub fn waiters(self) -> impl Iterator<Item = Standing> + use<'a> {
        self.queues().waits.at(self.step, Key::NOT_TIMERS).map(Standing::from)
    }

    pub fn waiters_of(self, on: On) -> impl Iterator<Item = Standing> + use<'a> {
        self.queues().waits.at(self.step, [Key::of(Some(on)); 2]).map(Standing::from)
    }

    /// The lengths of [`Self::ready`], [`Self::sleepers`] and [`Self::waiters`].
    pub fn counts(self) -> [usize; 3] {
        self.queues().lengths_at(self.step)
    }

    pub fn holders(self, resource: ResourceId) -> impl Iterator<Item = Hold> + use<'a> {
        let holds = self.queues().holds.at(self.step, [Key::of(Some(On::Resource(resource))); 2]);
        holds.map(|span| Hold { task: span.task, place: span.place, since: span.begin.into() })
    }

    /// All of a task's steps that are recorded, later ones too.
    pub fn all_steps(self, task: TaskId) -> Steps<'a> {
        self.queues().tasks[task.index()].steps.all()
    }

    /// A task's steps up to this one.
    pub fn steps(self, task: TaskId) -> Steps<'a> {
        self.all_steps(task).through(self.step())
    }

    /// A task's state, and the step at which it entered it.
    pub fn state(self, task: TaskId) -> (TaskState, StepNumber) {
        self.state_after(task, self.latest_row(task), self.step)
    }

    /// Why a task that is ready, or that took this step from the queue, was put there, and when.
    pub fn wake(self, task: TaskId) -> Option<(Cause, StepNumber)> {
        let mut steps = self.steps(task);
        if self.state(task).0 != TaskState::Ready || steps.has(self.step()) {
            steps.next_back()?;
        }
        match steps.next_back().and_then(|step| self.row(step)) {
            None => Some((Cause::Born, self.task(task).born)),
            Some(row) => (row.woken != NEVER).then_some((row.cause, row.woken.into())),
        }
    }

    /// A task's standing waits, latest first.
    pub fn waits(self, task: TaskId) -> impl Iterator<Item = Standing> + use<'a> {
        let standing =
            self.all_waits(task).take(WAIT_SEARCH).filter(move |span| span.stands_at(self.step));
        standing.map(Standing::from)
    }

    /// Whether [`Self::waits`] may have missed some.
    pub fn has_many_waits(self, task: TaskId) -> bool {
        self.all_waits(task).nth(WAIT_SEARCH).is_some()
    }

    /// Where a task is parked, or else where it last was.
    pub fn place(self, task: TaskId) -> Option<Place> {
        let mut known = self.steps(task).rev().take(2).filter_map(|step| self.account_of(step));
        let waiting_at = self
            .waits(task)
            .filter(|wait| !matches!(wait.on, Some(On::Timeout(_))))
            .find_map(|wait| wait.place);
        waiting_at.or_else(|| known.next()?.place).or(self.task(task).starts_at)
    }

    pub fn outcome(self, task: TaskId) -> Option<&'a Outcome> {
        self.task(task).outcome.as_ref().filter(|_| self.state(task).0 == TaskState::Finished)
    }

    /// Every recorded step in which a task's exception was thrown into another, later ones too.
    pub fn throws(self, task: TaskId) -> Steps<'a> {
        static NONE: StepList = StepList::EMPTY;
        self.queues().throws.get(&task).unwrap_or(&NONE).all()
    }

    /// What a task did in each of these ranges of steps, which must come in order: the most
    /// notable state in it, and whether it was thrown an exception in its last step there.
    pub fn lane(
        self,
        task: TaskId,
        ranges: impl Iterator<Item = (StepNumber, StepNumber)>,
    ) -> impl Iterator<Item = Option<(TaskState, bool)>> {
        let (mut later, mut latest) = (self.all_steps(task), None);
        let mut next = later.clone().next();
        ranges.map(move |(first, last)| {
            if next.is_some_and(|next| next <= last) {
                let (passed, rest) = later.clone().split(last);
                (latest, next, later) = (self.row(passed.last()?), rest.clone().next(), rest);
            }
            match latest.filter(|row| u64::from(row.step) >= first) {
                Some(row) => {
                    let is_throw =
                        row.ended != NEVER && self.history.accounts.is_throw(row.account);
                    Some((TaskState::Running, is_throw))
                }
                None if self.task(task).born > last => None,
                None => Some((self.state_after(task, latest, last as u32).0, false)),
            }
        })
    }

    fn all_waits(self, task: TaskId) -> impl Iterator<Item = Span> + use<'a> {
        let waits = &self.queues().waits;
        let back = move |from: u32, by: u32| (by > 0).then(|| (from - by, waits.get(from - by)));
        let latest = self.latest_row(task).and_then(|row| back(row.waits, row.wait_back));
        std::iter::successors(latest, move |(row, span)| back(*row, span.earlier)).map(|it| it.1)
    }

    #[inline]
    fn state_after(
        self,
        task: TaskId,
        latest: Option<StepRow>,
        step: u32,
    ) -> (TaskState, StepNumber) {
        match latest {
            None => (TaskState::Ready, self.task(task).born),
            Some(row) if step < row.ended => (TaskState::Running, row.step.into()),
            Some(row) if row.woken <= step => (TaskState::Ready, row.woken.into()),
            Some(row) => (row.state, row.step.into()),
        }
    }

    fn account_of(self, step: StepNumber) -> Option<Account> {
        let row = self.row(step).filter(|row| row.ended != NEVER)?;
        Some(self.history.accounts.get(row.account, row.now))
    }

    fn latest_row(self, task: TaskId) -> Option<StepRow> {
        self.row(self.steps(task).last()?)
    }

    fn row(self, step: StepNumber) -> Option<StepRow> {
        Some(self.history.steps.get(step.checked_sub(1)? as u32))
    }

    fn queues(self) -> &'a Queues {
        &self.history.loops[self.loop_index]
    }
}
