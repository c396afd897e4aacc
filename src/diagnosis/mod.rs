//! Folds events into a summary of each task and resource, and finds why tasks are stuck.
//!
//! It keeps no history, so its memory does not grow with the number of steps.

mod account;
mod cycles;
mod loops;
mod resource;
mod summary;
mod task;

pub(crate) use self::account::{Account, Ask};
pub(crate) use self::cycles::{Cycle, Knots};
pub(crate) use self::loops::{LoopSummary, Wait};
pub(crate) use self::resource::{Hold, Resource};
pub(crate) use self::summary::{Busy, Summary};
pub(crate) use self::task::TaskSummary;
