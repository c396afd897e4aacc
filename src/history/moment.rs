//! The state after one step. Every answer costs a search, never a pass over the run.

use super::spans::Span;
use super::{History, LoopTables, NEVER, StepRow, WaitRow};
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

impl From<&Span<On, WaitRow>> for Standing {
    fn from(span: &Span<On, WaitRow>) -> Self {
        let WaitRow { task, place, is_timeout, verb, .. } = span.value;
        let on = match span.key {
            On::Tick(tick) if is_timeout => On::Timeout(tick),
            on => on,
        };
        Self { task, on: Some(on), verb, place, since: span.begin.into() }
    }
}

impl<'a> Moment<'a> {
    pub(super) fn new(history: &'a History, step: u32) -> Option<Self> {
        let stretches = &history.stretches[..history.stretches.partition_point(|it| it.0 <= step)];
        let (loop_index, now) = stretches.last().map_or((0, 0), |it| (it.1 as usize, it.2));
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
        self.row(self.step).map(|row| (row.task, row.turn))
    }

    /// Nothing at step 0, or for a step that has not returned.
    pub fn account(self) -> Option<Account> {
        self.account_of(self.step)
    }

    /// The tasks that became ready in this step, and why.
    pub fn woken(self) -> impl ExactSizeIterator<Item = (TaskId, Cause)> + Clone + use<'a> {
        self.tables().ready.begun_in(self.step).iter().map(|span| span.value)
    }

    /// The name of a queue's entry that is no task.
    pub fn callback(self, entry: TaskId) -> Option<&'a str> {
        self.tables()
            .callback_names
            .get(entry.0.checked_sub(super::CALLBACKS)? as usize)
            .map(|name| &**name)
    }

    /// Who last cancelled the task by this step, and in which.
    pub fn cancel(self, task: TaskId) -> Option<(StepNumber, Cause)> {
        let cancels = self.tables().cancels.get(&task)?;
        let (step, by) =
            cancels[..cancels.partition_point(|(step, _)| *step <= self.step)].last()?;
        Some(((*step).into(), *by))
    }

    pub fn ready(self) -> impl Iterator<Item = Standing> + use<'a> {
        self.tables().ready.at(self.step, None).map(|span| Standing {
            task: span.value.0,
            on: None,
            verb: Verb::Wait,
            place: None,
            since: span.begin.into(),
        })
    }

    /// By tick, and then in the order they fell asleep.
    pub fn sleepers(self) -> impl Iterator<Item = Standing> + use<'a> {
        self.tables().waits[0].at(self.step, None).map(Standing::from)
    }

    /// By what they wait for, and then in the order they began to wait.
    pub fn waiters(self) -> impl Iterator<Item = Standing> + use<'a> {
        self.tables().waits[1].at(self.step, None).map(Standing::from)
    }

    pub fn waiters_of(self, on: On) -> impl Iterator<Item = Standing> + use<'a> {
        self.tables().waits[1].at(self.step, Some((on, on))).map(Standing::from)
    }

    /// The lengths of [`Self::ready`], [`Self::sleepers`] and [`Self::waiters`].
    pub fn counts(self) -> [usize; 3] {
        let LoopTables { ready, waits: [sleepers, waiters], .. } = self.tables();
        [ready.count_at(self.step), sleepers.count_at(self.step), waiters.count_at(self.step)]
    }

    pub fn holders(self, resource: ResourceId) -> impl Iterator<Item = Hold> + use<'a> {
        self.tables().holds.at(self.step, Some((resource, resource))).map(|span| Hold {
            task: span.value.0,
            place: span.value.1,
            since: span.begin.into(),
        })
    }

    /// All of a task's steps that are recorded, later ones too.
    pub fn all_steps(self, task: TaskId) -> &'a [u32] {
        &self.tables().tasks[task.index()].steps
    }

    /// A task's steps up to this one.
    pub fn steps(self, task: TaskId) -> &'a [u32] {
        let steps = self.all_steps(task);
        &steps[..steps.partition_point(|step| *step <= self.step)]
    }

    /// A task's state, and the step at which it entered it.
    pub fn state(self, task: TaskId) -> (TaskState, StepNumber) {
        self.state_after(task, self.steps(task).last().copied(), self.step)
    }

    /// Why a task that is ready, or that took this step from the queue, was put there, and when.
    pub fn wake(self, task: TaskId) -> Option<(Cause, StepNumber)> {
        let mut steps = self.steps(task);
        if self.state(task).0 != TaskState::Ready || steps.last() == Some(&self.step) {
            steps = steps.split_last()?.1;
        }
        match steps.last().and_then(|step| self.row(*step)) {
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

    fn all_waits(self, task: TaskId) -> impl Iterator<Item = &'a Span<On, WaitRow>> + use<'a> {
        let tables = self.tables();
        let latest = self.steps(task).last().and_then(|step| tables.wait(self.row(*step)?.wait));
        std::iter::successors(latest, |span| tables.wait(span.value.earlier))
    }

    /// Where a task is parked, or else where it last was.
    pub fn place(self, task: TaskId) -> Option<Place> {
        let mut known =
            self.steps(task).iter().rev().take(2).filter_map(|step| self.account_of(*step));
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
    pub fn throws(self, task: TaskId) -> &'a [u32] {
        self.tables().throws.get(&task).map_or(&[], Vec::as_slice)
    }

    /// What a task did in each of these ranges of steps, which must come in order: the most
    /// notable state in it, and whether it was thrown an exception in its last step there.
    pub fn lane(
        self,
        task: TaskId,
        ranges: impl Iterator<Item = (StepNumber, StepNumber)>,
    ) -> impl Iterator<Item = Option<(TaskState, bool)>> {
        let (mut later, mut latest) = (self.all_steps(task), None);
        ranges.map(move |(first, last)| {
            if later.first().is_some_and(|next| u64::from(*next) <= last) {
                let (passed, rest) =
                    later.split_at(later.partition_point(|step| u64::from(*step) <= last));
                (later, latest) = (rest, passed.last().copied());
            }
            match latest.filter(|step| u64::from(*step) >= first) {
                Some(step) => Some((TaskState::Running, self.row(step)?.thrown)),
                None if self.task(task).born > last => None,
                None => Some((self.state_after(task, latest, last as u32).0, false)),
            }
        })
    }

    fn state_after(self, task: TaskId, latest: Option<u32>, step: u32) -> (TaskState, StepNumber) {
        let Some((latest, row)) = latest.and_then(|latest| Some((latest, self.row(latest)?)))
        else {
            return (TaskState::Ready, self.task(task).born);
        };
        if step < row.ended {
            (TaskState::Running, latest.into())
        } else if row.woken <= step {
            (TaskState::Ready, row.woken.into())
        } else {
            (row.state, latest.into())
        }
    }

    fn account_of(self, step: u32) -> Option<Account> {
        postcard::from_bytes(self.history.accounts.get(self.row(step)?.account..)?).ok()
    }

    fn row(self, step: u32) -> Option<&'a StepRow> {
        self.history.steps.get(step.checked_sub(1)? as usize)
    }

    fn tables(self) -> &'a LoopTables {
        &self.history.loops[self.loop_index]
    }
}
