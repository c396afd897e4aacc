//! Rust futures as tasks: the engine's host for `async` code, and the library's public face.

mod context;
mod core;
mod coroutine;
mod current;
mod error;
mod event_loop;
mod files;
mod foreign;
mod gather;
mod inbox;
mod join;
mod outcome;
mod panics;
mod poller;
mod request;
mod shown;
mod sleep;
mod spawn;
mod step;
mod value;

pub use self::context::{log, now, random, seed};
pub use self::coroutine::{Coroutine, IntoCoroutine, Task, task};
pub use self::error::{Awaited, RunError, Stuck, Waiter};
pub(crate) use self::event_loop::{GRACE, Idle};
pub use self::event_loop::{Loop, TaskView, run_all};
pub use self::foreign::{Held, hold, wait_on};
pub use self::gather::gather;
pub use self::inbox::{LoopGone, Remote};
pub use self::join::{Join, Joinable, join};
pub use self::outcome::{Exception, Result, TaskOutput};
pub(crate) use self::panics::note_task_panics;
pub use self::sleep::{Sleep, sleep};
pub use self::spawn::{Spawn, spawn};
pub use self::step::{Request, Sent, SourceLine, Step};
pub use self::value::Value;
