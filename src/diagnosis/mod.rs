//! Folds events into a summary of each task and resource, and finds why tasks are stuck.
//!
//! It keeps no history, so its memory does not grow with the number of steps.

mod account;
mod cycles;
mod summary;

pub(crate) use self::account::Account;
pub(crate) use self::cycles::{Cycle, Knots};
pub(crate) use self::summary::{Busy, Hold, LoopSummary, Summary, TaskSummary, Wait};
