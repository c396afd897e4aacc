//! Reading the engine's state.

use super::waits::List;
use super::{Engine, Next};
use crate::event::{On, Phase, StepNumber, TaskId, TaskState, Tick};

impl Engine {
    #[inline]
    pub fn now(&self) -> Tick {
        self.clock.now()
    }

    pub fn steps(&self) -> StepNumber {
        self.steps
    }

    /// How many times a task has been taken from the ready queue.
    pub fn turns(&self) -> u64 {
        self.ready.turns()
    }

    /// The tick at which a task last finished (rule 12).
    pub fn end(&self) -> Tick {
        self.end
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    pub fn all_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// The task in step, or that of the last step.
    pub fn current(&self) -> TaskId {
        self.current
    }

    /// Between steps, the task that keeps the loop (rule 3).
    pub fn running(&self) -> Option<TaskId> {
        (self.next == Next::GoesOn).then_some(self.current)
    }

    /// Whether the next step is in this tick.
    pub fn has_ready(&self) -> bool {
        self.next == Next::GoesOn || !self.ready.is_empty()
    }

    pub fn can_step(&self) -> bool {
        self.has_ready() || (self.clock.has_sleepers() && self.unfinished > 0)
    }

    /// Whether the task in step would park with no wait that the loop knows of.
    #[inline]
    pub fn parks_unseen(&self) -> bool {
        self.next == Next::Parks && {
            let status = &self.tasks[self.current.index()].status;
            status.timers == 0 && status.other_waits == 0
        }
    }

    #[inline]
    pub fn is_over(&self, on: On) -> bool {
        match on {
            On::Tick(tick) => tick <= self.now(),
            On::Task(number) => usize::try_from(number)
                .ok()
                .and_then(|number| self.tasks.get(number))
                .is_some_and(|task| task.status.phase == Phase::Finished),
            _ => false,
        }
    }

    pub fn state(&self, task: TaskId) -> TaskState {
        if self.keeps_loop(task) {
            TaskState::Running
        } else {
            self.tasks[task.index()].status.state()
        }
    }

    /// Whether the task is in step, or goes on at once.
    #[inline]
    pub(super) fn keeps_loop(&self, task: TaskId) -> bool {
        task == self.current && self.next != Next::Left
    }

    pub fn is_foreign(&self, task: TaskId) -> bool {
        self.tasks[task.index()].status.foreign
    }

    /// Whether any task waits for something outside the loop.
    pub fn waits_outside(&self) -> bool {
        self.foreigners > 0 || !self.outside.is_empty()
    }

    pub fn ready(&self) -> impl Iterator<Item = TaskId> {
        self.ready.iter()
    }

    pub fn sleepers(&self) -> impl Iterator<Item = (Tick, impl Iterator<Item = TaskId>)> {
        self.clock.lists().map(|(tick, list)| (tick, self.members(list)))
    }

    /// The joiners of each awaited number, by number.
    pub fn waiters(&self) -> impl Iterator<Item = (u64, impl Iterator<Item = TaskId>)> {
        let born = (0..).zip(self.tasks.iter().map(|task| task.waiters));
        born.chain(self.unborn.iter().map(|(number, list)| (*number, *list)))
            .filter(|(_, list)| !list.is_empty())
            .map(|(number, list)| (number, self.members(list)))
    }

    pub fn waiters_of(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.members(self.tasks[task.index()].waiters)
    }

    fn members(&self, list: List) -> impl Iterator<Item = TaskId> {
        self.waits.iter(list).map(|wait| wait.task)
    }
}
