//! From a range of seeds to the lowest that fails, explained and shrunk.

mod examine;
mod lateness;
mod python;
mod shrink;
mod sweep;
mod testing;

pub(crate) use self::examine::Failure;
pub(crate) use self::shrink::shrink;
pub(crate) use self::sweep::{Hunt, Progress};
pub use self::testing::{hunt, hunt_shuffled};

/// For each run of a hunt, unless the user says otherwise.
pub(crate) const DEFAULT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);
