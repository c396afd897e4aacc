//! Why a run gave no result.

use std::fmt;

use super::core::Core;
use super::outcome::Exception;
use crate::event::{TaskId, Tick};

/// How many stuck tasks a message lists.
const LISTED: usize = 10;

/// Why [`run_all`](crate::run_all) or [`Loop::run`](crate::Loop::run) failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// Nothing is ready, nobody sleeps, and these tasks can never finish (rule 11).
    #[error("deadlock {0}")]
    Deadlock(Stuck),
    /// Only another thread could wake a task, and none did within the grace period.
    #[error("stopped, probably deadlocked, {0}")]
    Stopped(Stuck),
    /// A task panicked. Its joiners were thrown the exception, and the others ran on.
    #[error("task {task} ({name}) panicked: {}", exception.message())]
    Panicked {
        /// The first task that panicked.
        task: TaskId,
        /// That task's name.
        name: String,
        /// The panic.
        exception: Exception,
    },
}

/// Who waits for whom when nothing more can run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stuck {
    /// The last tick.
    pub tick: Tick,
    /// Every standing wait, by the waiter's number.
    pub waits: Vec<Waiter>,
}

/// One wait of an unfinished task.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Waiter {
    /// The task that waits.
    pub task: TaskId,
    /// Its name.
    pub name: String,
    /// What it waits for.
    pub on: Awaited,
}

/// What a stuck task waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Awaited {
    /// The task with this number and name.
    Task(TaskId, String),
    /// A number that no task ever took.
    NeverCame(u64),
    /// A foreign future, named if by [`wait_on`](crate::wait_on).
    Foreign(Option<String>),
}

impl Stuck {
    pub(super) fn read(core: &Core) -> Self {
        let name = |task: TaskId| core.name(task).to_owned();
        let waiter = |task, on| Waiter { task, name: name(task), on };
        let joins = core.engine.waiters().flat_map(|(number, tasks)| {
            let on = if number < core.slots.len() as u64 {
                Awaited::Task(TaskId(number as u32), name(TaskId(number as u32)))
            } else {
                Awaited::NeverCame(number)
            };
            tasks.map(move |task| waiter(task, on.clone()))
        });
        let foreign = core.foreign_waits().map(|(task, on)| {
            waiter(task, Awaited::Foreign(core.resource_name(on).map(String::from)))
        });
        let mut waits: Vec<_> = joins.chain(foreign).collect();
        let mut is_listed = vec![false; core.slots.len()];
        waits.iter().for_each(|waiter| is_listed[waiter.task.index()] = true);
        let unlisted = (0..)
            .map(TaskId)
            .zip(is_listed)
            .filter(|(task, is_listed)| !is_listed && core.engine.is_foreign(*task));
        waits.extend(unlisted.map(|(task, _)| waiter(task, Awaited::Foreign(None))));
        waits.sort_by_key(|waiter| waiter.task);
        Self { tick: core.engine.now(), waits }
    }
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at tick {}", self.tick)?;
        for (index, Waiter { task, name, on }) in self.waits.iter().take(LISTED).enumerate() {
            write!(f, "{} task {task} ({name}) waits for ", if index == 0 { ':' } else { ';' })?;
            match on {
                Awaited::Task(task, name) => write!(f, "task {task} ({name})"),
                Awaited::NeverCame(number) => write!(f, "task {number}, which never came"),
                Awaited::Foreign(name) => {
                    f.write_str(name.as_deref().unwrap_or("a foreign future"))
                }
            }?;
        }
        match self.waits.len().saturating_sub(LISTED) {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}
