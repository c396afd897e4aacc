//! What goes into a step, and what comes out of it.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use strum::FromRepr;

use super::{Place, TaskId, Tick};

/// How a task came to have the loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, FromRepr)]
pub(crate) enum Turn {
    Front,
    /// It kept the loop from its last step.
    AtOnce,
    /// The seed took it from behind the front of the ready queue.
    Shuffled,
}

/// The value of an `await`. A task's first step is sent nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Sent {
    Tick(Tick),
    Child(TaskId),
    Returned(TaskId),
    Raised(TaskId),
    /// An exception of the loop's own.
    Error(Box<str>),
}

impl Sent {
    pub fn is_throw(&self) -> bool {
        matches!(self, Self::Raised(_) | Self::Error(_))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Request {
    /// `Sleep(0)`.
    GiveWay,
    Spawn(TaskId),
    JoinFinished(TaskId),
    /// The message names the mistake.
    Bad(Box<Box<str>>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    /// The value as its language shows it.
    Returned(CompactString),
    Raised(Box<Raised>),
}

impl Outcome {
    pub fn text(&self) -> &str {
        match self {
            Self::Returned(text) => text,
            Self::Raised(raised) => &raised.text,
        }
    }

    pub fn raised(&self) -> Option<&Raised> {
        match self {
            Self::Returned(_) => None,
            Self::Raised(raised) => Some(raised),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Raised {
    /// The exception's type.
    pub kind: CompactString,
    pub text: CompactString,
    pub place: Option<Place>,
    /// The joined task that this very exception came from.
    pub from: Option<TaskId>,
}
