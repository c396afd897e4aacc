//! What happened in a run. Everything that explains or shows a run reads only these events.
//!
//! Recordings hold these types as they are laid out here. See `recording::VERSION` before a change.
//!
//! Events between a [`Event::Step`] and its [`Event::StepEnded`] belong to that step. Events
//! between steps belong to the start of the next one, or to step 0 while the first loop is set up.

mod ending;
mod note;
mod resource;
mod source;
mod state;
mod step;

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use strum::EnumCount;

pub(crate) use self::ending::{Ending, Stop, Verdict};
pub(crate) use self::note::Note;
pub(crate) use self::resource::{ResourceId, ResourceKind, Use, Verb};
pub(crate) use self::source::{File, FileId, Place, Source};
pub use self::state::TaskState;
pub(crate) use self::state::{Phase, Status};
pub(crate) use self::step::{Outcome, Raised, Request, Sent, Turn};

/// A reading of the virtual clock, which begins at 0.
pub type Tick = u64;

/// The position of a step in a run. Steps count from 1; step 0 is the state before anything ran.
pub type StepNumber = u64;

/// A task's number in its loop (rule 1).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId(pub u32);

impl TaskId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<TaskId> for u64 {
    fn from(task: TaskId) -> Self {
        task.0.into()
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a wait while it stands. The number is used again afterwards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WaitId(pub u32);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    File(Box<File>),
    /// What follows happens in this loop. Loops are numbered as they first appear.
    Loop {
        index: u32,
        kind: LoopKind,
    },
    /// Nothing in this loop can ever run again, though some task is unfinished (rule 11).
    Deadlock,
    /// The next task of this loop. Its parent is the task in step, if there is one.
    Task {
        name: CompactString,
        given: bool,
    },
    /// Where a task is, when no request says so.
    At {
        task: TaskId,
        place: Place,
    },
    /// The next resource of this loop.
    Resource {
        name: CompactString,
        kind: ResourceKind,
    },
    Held {
        resource: ResourceId,
        task: TaskId,
        place: Option<Place>,
    },
    Used(Box<Use>),
    ResourceNamed(Box<(ResourceId, CompactString)>),
    TaskNamed(Box<(TaskId, CompactString)>),
    /// A callback, by its serial number and name, entered the ready queue or was set for a tick.
    Callback(Box<(u32, CompactString, Option<Tick>)>),
    CallbackEnded {
        serial: u32,
        fired: bool,
    },
    /// A deadline for a task. Unlike a sleep, it stands over any number of that task's steps.
    Timeout {
        wait: WaitId,
        task: TaskId,
        due: Tick,
        place: Option<Place>,
    },
    /// What a wait on a resource is in order to do.
    WaitsTo {
        wait: WaitId,
        verb: Verb,
    },
    /// The task in step will not wake until all its waits are over.
    NeedsAll,
    Cancel {
        task: TaskId,
        by: Cause,
        place: Option<Place>,
    },
    /// The task has dealt with its cancellation.
    Uncancel(TaskId),
    /// Somebody took the task's exception.
    Received(TaskId),
    /// An exception that was no task's and that nobody received, and what it came from.
    Stray(Box<(CompactString, Raised)>),
    /// What holds the virtual clock to real speed from now on, or nothing.
    ClockHeld(Box<str>),
    /// The loop's thread blocked for about this long, of real time.
    Blocked {
        millis: u32,
    },
    /// The next step was made late. `key` names that step in any run of the program.
    Late {
        key: u64,
        micros: u32,
    },
    Released {
        resource: ResourceId,
        holder: TaskId,
    },
    Clock(Tick),
    /// A task entered the back of the ready queue.
    Ready {
        task: TaskId,
        cause: Cause,
    },
    Step {
        task: TaskId,
        turn: Turn,
    },
    Sent(Sent),
    /// The task in step made a request that does not park it.
    Request {
        request: Request,
        place: Option<Place>,
    },
    /// The task in step began to wait. It may wait on several things at once.
    Wait {
        wait: WaitId,
        on: On,
        place: Option<Place>,
    },
    WaitEnded {
        wait: WaitId,
        cancelled: bool,
    },
    /// The task in step ended.
    Finished(Outcome),
    /// `goes_on`: the task keeps the loop. `foreign`: something outside our view may wake it.
    StepEnded {
        goes_on: bool,
        foreign: bool,
    },
    Output {
        stream: Stream,
        bytes: Box<[u8]>,
    },
    /// The await stack of the task in step, innermost first.
    Frames(Box<[Frame]>),
    /// Where a program that has long been quiet is, and whether it is using the processor.
    Busy {
        place: Place,
        spins: bool,
    },
    /// Where another loop parts from this run.
    Differs(Box<Difference>),
    /// A script's exit code.
    Exited(i32),
    /// The last event of a run.
    Ended(Box<Ending>),
    /// The run has this ending as of now, and the program is asked to end. What follows is its
    /// shutdown, which has an ending of its own if this event comes again.
    Interrupted(Box<Ending>),
    Note(Box<Note>),
    /// The loop sleeps with no timer, and this could still wake it. It holds until the next step.
    Waker(Box<str>),
    /// Lines of `name = value`, for values that the next result or exception holds. They tell which
    /// of those are secrets.
    Mentioned(Box<str>),
}

impl Event {
    /// Stands in for an event of a running program that cannot follow those before it.
    pub fn lost_track() -> Self {
        Self::Note(Box::new(Note::WatchingFailed("its events were out of order".into())))
    }

    /// Empties a batch. Most events own nothing, yet to drop one costs a call and a jump.
    pub fn clear(events: &mut Vec<Self>) {
        for event in events.drain(..) {
            if let Self::Step { .. }
            | Self::Sent(Sent::Tick(_))
            | Self::Wait { .. }
            | Self::WaitEnded { .. }
            | Self::Ready { .. }
            | Self::StepEnded { .. } = event
            {
                std::mem::forget(event);
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// Absent in a library.
    pub place: Option<Place>,
    /// The function's name, and then a line for each local: `name = value`.
    pub lines: CompactString,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Difference {
    pub step: StepNumber,
    pub rule: u8,
    /// The whole of it, in a sentence.
    pub text: String,
    /// What each loop did.
    pub ours: String,
    pub theirs: String,
    /// Whether a breach of another rule would look the same.
    pub is_ambiguous: bool,
}

/// Whose rules a loop follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LoopKind {
    Ours,
    /// CPython's, whose ticks are microseconds.
    Asyncio,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// What a wait is for.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, EnumCount,
)]
pub(crate) enum On {
    Tick(Tick),
    Timeout(Tick),
    /// A task's number, which no task may have yet.
    Task(u64),
    Resource(ResourceId),
    /// A future that is not ours and has no name.
    Foreign,
}

impl On {
    pub fn is_timer(self) -> bool {
        matches!(self, Self::Tick(_) | Self::Timeout(_))
    }
}

/// Why a task became ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cause {
    Born,
    GaveWay,
    Timer,
    /// A task it joined has ended.
    Joined,
    /// Its waker was called by the task in step.
    Woken,
    /// Its waker was called between steps.
    Outside,
    /// A callback that goes back to a step of this task.
    By(TaskId),
    /// Code that ran while the loop was not running.
    Shutdown,
}
