//! What is known of one task.

use compact_str::CompactString;

use crate::event::{Cause, Outcome, Phase, Place, Raised, Status, StepNumber, TaskId, TaskState};

/// The fields that every step touches come first, and share a cache line or two.
#[repr(C)]
#[derive(Clone)]
pub(crate) struct TaskSummary {
    pub status: Status,
    /// Whether it wakes only when all its waits are over, not any.
    pub needs_all: bool,
    /// Whether it had a timer when its last step ended.
    pub(super) timed: bool,
    /// Whether anybody has taken its exception.
    pub received: bool,
    pub given: bool,
    /// The step at which it entered its state.
    pub since: StepNumber,
    /// Tasks entered the ready queue in the order of this number.
    pub(super) arrival: u64,
    /// Where it last made a request.
    pub place: Option<Place>,
    /// The last step that left it without the timer that it had before.
    pub untimed_since: StepNumber,
    pub outcome: Option<Outcome>,
    pub name: CompactString,
    pub parent: Option<TaskId>,
    pub born: StepNumber,
    pub spawned_at: Option<Place>,
    pub starts_at: Option<Place>,
    pub cancel: Option<Box<Cancel>>,
}

/// A request to cancel a task that the task has not dealt with.
#[derive(Clone)]
pub(crate) struct Cancel {
    pub by: Cause,
    pub place: Option<Place>,
    /// The step that threw it in, and where the task was.
    pub thrown: Option<(StepNumber, Option<Place>)>,
}

impl TaskSummary {
    pub(super) fn new(name: CompactString, parent: Option<TaskId>, born: StepNumber) -> Self {
        Self {
            status: Status::new(Phase::Parked),
            needs_all: false,
            timed: false,
            received: false,
            given: false,
            since: born,
            arrival: 0,
            place: None,
            untimed_since: 0,
            outcome: None,
            name,
            parent,
            born,
            spawned_at: None,
            starts_at: None,
            cancel: None,
        }
    }

    pub fn state(&self) -> TaskState {
        self.status.state()
    }

    pub fn raised(&self) -> Option<&Raised> {
        self.outcome.as_ref()?.raised()
    }

    /// Its exception, if nobody has received it.
    pub fn lost(&self) -> Option<&Raised> {
        self.raised().filter(|_| !self.received)
    }
}
