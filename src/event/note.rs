//! What bears on how a run was watched, and is no step of the program's.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Note {
    /// loopdbg's own code failed, as these words tell.
    WatchingFailed(String),
    /// The program called `exec`.
    Replaced,
    DescriptorsClosed,
    StartedProcess,
    /// The program called `fork` itself, as a daemon does.
    Forked,
    Uvloop,
    Trio,
    /// A loop of this class ran, which is not asyncio's own.
    ForeignLoop(String),
    /// This library fakes time, so the virtual clock was taken away.
    FakesTime(String),
    /// The loop sleeps with work in its queue.
    Unwoken,
}

impl Note {
    /// Whether nothing is known of the program's tasks from here on.
    pub fn ends_watching(&self) -> bool {
        matches!(self, Self::WatchingFailed(_) | Self::Replaced | Self::DescriptorsClosed)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WatchingFailed(why) => write!(
                f,
                "Watching failed, by a fault of loopdbg's and not of the program's: {why}. The \
                 program ran on unwatched."
            ),
            Self::Replaced => f.write_str(
                "The program replaced itself through exec, and ran on unwatched. To watch what it \
                 became, start that under loopdbg.",
            ),
            Self::DescriptorsClosed => {
                f.write_str("The program closed loopdbg's descriptors, and ran on unwatched.")
            }
            Self::StartedProcess => f.write_str(
                "The program has started a child process, and no loop of its own. A loop in a \
                 child process is not watched: run it in one process, without --reload or workers.",
            ),
            Self::Forked => f.write_str(
                "The program has forked, and started no loop of its own. A loop in a child \
                 process is not watched: run it in the foreground, in one process.",
            ),
            Self::Uvloop => f.write_str(
                "asyncio's own loop stood in for uvloop, which cannot be watched. With sockets, \
                 the order of steps can differ.",
            ),
            Self::Trio => f.write_str(
                "The program runs on trio, whose loop is not watched. If it is written for anyio, \
                 choose the asyncio backend.",
            ),
            Self::ForeignLoop(class) => write!(
                f,
                "The program runs on {class}, which loopdbg cannot observe. Use asyncio's own loop."
            ),
            Self::FakesTime(library) => {
                write!(f, "The clock was real, because the program fakes time with {library}.")
            }
            Self::Unwoken => f.write_str(
                "Work was queued for the sleeping loop without waking it. From another thread, \
                 use loop.call_soon_threadsafe.",
            ),
        }
    }
}
