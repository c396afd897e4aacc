//! Locks, queues and whatever else a task waits on that is no task and no tick.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use strum::FromRepr;

use super::{Place, TaskId};

/// A resource, by the order of its loop's `Event::Resource`s.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ResourceId(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum ResourceKind {
    /// A foreign future with a name.
    Named,
    Lock,
    Semaphore,
    Event,
    Condition,
    Queue,
    Barrier,
    Future,
    Thread,
    Socket,
    Process,
}

/// Something done with a resource.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Use {
    pub resource: ResourceId,
    pub verb: Verb,
    /// Absent in a callback.
    pub task: Option<TaskId>,
    pub place: Option<Place>,
    /// The item got, the number of waiters notified, a barrier's parties or a callback's exception.
    pub text: CompactString,
}

/// What a task does with a resource, or waits to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, FromRepr)]
pub(crate) enum Verb {
    Wait,
    Get,
    Put,
    Join,
    Done,
    Set,
    Clear,
    Notify,
    Arrive,
    Make,
    /// It had the resource at hand when it died.
    Know,
    Take,
    Release,
    /// It waits for a process whose output goes to a pipe.
    Fill,
    /// It was thrown an exception as it waited.
    Leave,
}
