//! What is known of a lock, a queue or the like: who holds it, and who has used it how.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use crate::event::{Place, ResourceKind, StepNumber, TaskId, Use, Verb};

/// A program that never calls `task_done` would otherwise have all its items kept.
const UNDONE_KEPT: usize = 32;

#[derive(Clone)]
pub(crate) struct Resource {
    pub name: CompactString,
    pub kind: ResourceKind,
    pub holds: Holds,
    /// The latest use of each kind by each task, and its step.
    uses: FxHashMap<(Option<TaskId>, Verb), (StepNumber, Use)>,
    /// The latest items that were got from a queue and not marked done.
    pub undone: VecDeque<(StepNumber, Use)>,
    /// Items put and not got.
    pub queued: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Hold {
    pub task: TaskId,
    pub place: Option<Place>,
    pub since: StepNumber,
}

/// A semaphore may have thousands, which are released in any order.
#[derive(Clone, Default)]
pub(crate) struct Holds {
    by_age: BTreeMap<u64, Hold>,
    by_task: BTreeSet<(TaskId, u64)>,
}

impl Holds {
    pub fn len(&self) -> usize {
        self.by_age.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_age.is_empty()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Hold> {
        self.by_age.values()
    }

    pub fn oldest_of(&self, task: TaskId) -> Option<&Hold> {
        self.ages(task).next().map(|age| &self.by_age[&age])
    }

    pub(super) fn add(&mut self, hold: Hold) {
        let age = self.by_age.last_key_value().map_or(0, |(age, _)| age + 1);
        self.by_task.insert((hold.task, age));
        self.by_age.insert(age, hold);
    }

    /// Takes away the task's latest.
    pub(super) fn release(&mut self, task: TaskId) -> Option<Hold> {
        let age = self.ages(task).next_back()?;
        self.by_task.remove(&(task, age));
        self.by_age.remove(&age)
    }

    fn ages(&self, task: TaskId) -> impl DoubleEndedIterator<Item = u64> {
        self.by_task.range((task, 0)..=(task, u64::MAX)).map(|(_, age)| *age)
    }
}

impl Resource {
    pub(super) fn new(name: CompactString, kind: ResourceKind) -> Self {
        Self {
            name,
            kind,
            holds: Holds::default(),
            uses: FxHashMap::default(),
            undone: VecDeque::new(),
            queued: 0,
        }
    }

    pub(super) fn note(&mut self, used: &Use, step: StepNumber) {
        match used.verb {
            Verb::Put => self.queued += 1,
            Verb::Get => {
                self.queued = self.queued.saturating_sub(1);
                self.undone.drain(..self.undone.len().saturating_sub(UNDONE_KEPT));
                self.undone.push_back((step, used.clone()));
            }
            // A task is done with the item that it got last.
            Verb::Done => {
                drop(self.undone.remove(
                    self.undone.iter().rposition(|(_, it)| it.task == used.task).unwrap_or(0),
                ))
            }
            _ => {}
        }
        self.uses.insert((used.task, used.verb), (step, used.clone()));
    }

    /// Each task's latest use with one of these verbs, the latest first.
    pub fn uses(&self, verbs: &[Verb]) -> Vec<(StepNumber, &Use)> {
        let uses = self.uses.values().filter(|(_, used)| verbs.contains(&used.verb));
        let mut uses: Vec<_> = uses.map(|(step, used)| (*step, used)).collect();
        uses.sort_by_key(|(step, used)| (std::cmp::Reverse(*step), used.task, used.verb as u8));
        uses
    }
}
