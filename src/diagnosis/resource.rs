//! What is known of a lock, a queue or the like: who holds it, and who has used it how.

use std::collections::VecDeque;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use crate::event::{Place, ResourceKind, StepNumber, TaskId, Use, Verb};

/// A program that never calls `task_done` would otherwise have all its items kept.
const UNDONE_KEPT: usize = 32;

pub(crate) struct Resource {
    pub name: CompactString,
    pub kind: ResourceKind,
    /// Oldest first.
    pub holds: Vec<Hold>,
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

impl Resource {
    pub(super) fn new(name: CompactString, kind: ResourceKind) -> Self {
        Self {
            name,
            kind,
            holds: Vec::new(),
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
