//! Turns a task's panic into an exception.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::current;
use super::outcome::{Exception, Origin, Result};

thread_local! {
    static PANIC_ORIGIN: RefCell<Option<Origin>> = const { RefCell::new(None) };
}

#[inline(always)]
pub(super) fn catch<R>(work: impl FnOnce() -> R) -> Result<R> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|payload| Exception::from_unwind(payload, PANIC_ORIGIN.take()))
}

/// From now on a panic that its loop hides notes its line instead, which only a hook can learn.
pub(crate) fn note_task_panics() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if current::try_with(|core| core.hides_panics.then_some(())).is_none() {
                return previous(info);
            }
            PANIC_ORIGIN.set(info.location().map(|at| (at.file().to_owned().into(), at.line())));
        }));
    });
}
