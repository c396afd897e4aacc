//! Rust futures as tasks: the engine's host for `async` code, and the library's public face.

mod context;
mod core;
mod coroutine;
mod error;
mod event_loop;
mod foreign;
mod inbox;
mod outcome;
mod poller;
mod requests;
mod step;
mod value;

pub use self::context::{log, now, random, seed};
pub use self::coroutine::{Coroutine, IntoCoroutine, Task, task};
pub use self::error::{Awaited, RunError, Stuck, Waiter};
pub(crate) use self::event_loop::{GRACE, Idle};
pub use self::event_loop::{Loop, TaskView, run_all};
pub use self::foreign::{Held, hold, wait_on};
pub use self::inbox::{LoopGone, Remote};
pub use self::outcome::{Exception, Result, TaskOutput};
pub(crate) use self::poller::note_task_panics;
pub use self::requests::{Join, Joinable, Sleep, Spawn, gather, join, sleep, spawn};
pub use self::step::{Request, Sent, SourceLine, Step};
pub use self::value::Value;
