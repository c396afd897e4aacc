//! What a task is doing, as the engine knows it and as its events tell it again.

use std::fmt;

use serde::Serialize;
use strum::VariantArray;

/// What a task is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    /// It keeps the loop, and is in no queue.
    Running,
    /// It is in the ready queue.
    Ready,
    /// It is parked, and only on the clock.
    Sleeping,
    /// It is parked on a task or on something outside the loop.
    Waiting,
    /// It has returned or raised.
    Finished,
}

impl TaskState {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Sleeping => "sleeping",
            Self::Waiting => "waiting",
            Self::Finished => "finished",
        }
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// All that decides a task's [`TaskState`].
#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub phase: Phase,
    /// Whether something outside the loop may wake it.
    pub foreign: bool,
    pub timers: u32,
    pub other_waits: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Running,
    Ready,
    Parked,
    Finished,
}

impl Status {
    pub fn new(phase: Phase) -> Self {
        Self { phase, foreign: false, timers: 0, other_waits: 0 }
    }

    #[inline]
    pub fn state(self) -> TaskState {
        match self.phase {
            Phase::Running => TaskState::Running,
            Phase::Ready => TaskState::Ready,
            Phase::Parked if self.other_waits == 0 && self.timers > 0 => TaskState::Sleeping,
            Phase::Parked => TaskState::Waiting,
            Phase::Finished => TaskState::Finished,
        }
    }

    /// How many timers stand, or how many other waits.
    #[inline]
    pub fn count_of_waits(&mut self, timers: bool) -> &mut u32 {
        if timers { &mut self.timers } else { &mut self.other_waits }
    }
}
