//! A small deterministic event loop with a virtual clock, and a time-travel debugger for it.
//!
//! Tasks are ordinary `async` functions that await [`sleep`], [`spawn`] and [`join`].
//!
//! ```
//! use loopdbg::{Result, join, run_all, sleep, spawn};
//!
//! async fn parent() -> Result<u64> {
//!     let child = spawn(async { sleep(3).await * 10 }).await;
//!     Ok(join(child).await? + 1)
//! }
//!
//! let (results, end) = run_all([parent()])?;
//! assert_eq!((results, end), (vec![Ok(31)], 3));
//! # Ok::<(), loopdbg::RunError>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | run tasks to the end | [`run_all`] |
//! | take one step at a time, and look in between | [`Loop`] |
//! | try many seeds in a `#[test]` | [`hunt`], [`hunt_shuffled`] |
//! | give your program the debugger and its command line | `main`, with the default feature `cli` |
//!
//! The rules cited by number are in `docs/rules.md`.

// Much of what a run can tell is read only by the command line.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Lets the scenarios read as a user's code would.
extern crate self as loopdbg;

mod at;
mod cache;
mod diagnosis;
mod engine;
mod event;
mod hunt;
mod random;
mod reduce;
mod report;
mod run;
mod runtime;
#[path = "../scenarios/mod.rs"]
mod scenarios;
mod secrets;
mod swarm;
mod text;

#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod history;
#[cfg(feature = "cli")]
mod platform;
#[cfg(feature = "cli")]
mod prepare;
#[cfg(feature = "cli")]
mod python;
#[cfg(feature = "cli")]
mod recording;
#[cfg(feature = "cli")]
mod tui;

#[cfg(feature = "cli")]
pub use self::cli::{Programs, main};
pub use self::event::{StepNumber, TaskId, TaskState, Tick};
pub use self::hunt::{hunt, hunt_shuffled};
pub use self::run::Program;
pub use self::runtime::{
    Awaited, Coroutine, Exception, Held, IntoCoroutine, Join, Joinable, Loop, LoopGone, Remote,
    Request, Result, RunError, Sent, Sleep, SourceLine, Spawn, Step, Stuck, Task, TaskOutput,
    TaskView, Value, Waiter, gather, hold, join, log, now, random, run_all, seed, sleep, spawn,
    task, wait_on,
};

/// What this crate's own binary and benchmark need. It may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::scenarios::scenarios;
    pub use crate::scenarios::swarm::generate;
    pub use crate::swarm::{End, Op, Swarm};
    #[cfg(feature = "cli")]
    pub use crate::tui::Headless;
}

#[cfg(all(test, feature = "cli"))]
#[path = "../tests/common/programs.rs"]
mod programs;

#[cfg(all(doctest, feature = "cli"))]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
