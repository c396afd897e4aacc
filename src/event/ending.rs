//! How a run ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Raised, TaskId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Finished,
    /// The exception of this task fails the run.
    Failed(TaskId),
    /// The program failed outside its tasks, as these words tell.
    Broken(String),
    /// A script raised this.
    Raised(Raised),
    /// loopdbg could not run the program, for this reason.
    Unable(String),
    /// Another loop did otherwise.
    Diverged,
    /// A script called `os._exit(0)`.
    Quit,
    Deadlock,
    Stopped(Stop),
    /// A run that skipped time was abandoned, because it was about to do this.
    Unsealed(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stop {
    StepLimit,
    /// The caller asked for the state at this step.
    At,
    Timeout,
    Interrupted,
    /// Only another thread could have woken a task, and none did.
    NoWake,
    /// Nobody reads the program's output any more.
    PipeClosed,
    /// The recording ends here.
    CutShort,
    /// The debugger holds no more steps, and the program runs on.
    HistoryFull,
    /// An interrupted program has used up its time to shut down.
    Grace,
}

/// The one word for how a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Finished,
    Failed,
    Deadlock,
    Stopped,
    Diverged,
}

impl Ending {
    pub fn disorder() -> Self {
        Self::Broken("Watching failed: loopdbg's events are out of order from here on.".into())
    }

    pub fn is_fault(&self) -> bool {
        self.verdict() != Verdict::Finished
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Finished | Self::Quit => Verdict::Finished,
            Self::Failed(_) | Self::Broken(_) | Self::Raised(_) | Self::Unable(_) => {
                Verdict::Failed
            }
            Self::Diverged => Verdict::Diverged,
            Self::Deadlock => Verdict::Deadlock,
            Self::Stopped(_) | Self::Unsealed(_) => Verdict::Stopped,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Deadlock => "deadlock",
            Self::Stopped => "stopped",
            Self::Diverged => "diverged",
        })
    }
}
