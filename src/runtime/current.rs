//! The loop that is stepping on this thread.
//!
//! A loop moves its core into a thread-local while it steps, and takes it back afterwards. While the core
//! is borrowed, a waker may be cloned but no other code of the program's runs: no wake, `Drop` or `Debug`.

use std::cell::Cell;
use std::mem::{ManuallyDrop, forget};

use super::core::Core;

thread_local! {
    // Empty whenever the thread ends, and without a destructor it is quicker to reach.
    static CURRENT: ManuallyDrop<Cell<Option<Box<Core>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

/// The only access. Any more work inside it would be inlined only in a build with LTO.
#[inline(always)]
fn replace(core: Option<Box<Core>>) -> Option<Box<Core>> {
    let mut core = ManuallyDrop::new(core);
    CURRENT.try_with(|current| current.replace(core.take())).unwrap_or(None)
}

/// Lends `home`'s core to this thread for as long as `work` runs.
#[inline]
pub(super) fn enter<R>(home: &mut Option<Box<Core>>, work: impl FnOnce() -> R) -> R {
    // While ours is lent, `home` holds the core of the loop that we run inside, if any.
    struct Lent<'a>(&'a mut Option<Box<Core>>);
    impl Drop for Lent<'_> {
        fn drop(&mut self) {
            *self.0 = replace(self.0.take());
        }
    }
    *home = replace(home.take());
    let _lent = Lent(home);
    work()
}

/// A core that is out of the thread-local to be worked on, and goes back even after a panic.
struct Borrowed(ManuallyDrop<Option<Box<Core>>>);

impl Drop for Borrowed {
    #[inline(always)]
    fn drop(&mut self) {
        forget(replace(self.0.take()));
    }
}

/// Works on the loop that is stepping on this thread. `what` names the caller, for the panic.
#[inline(always)]
pub(super) fn with<R>(what: &'static str, work: impl FnOnce(&mut Core) -> R) -> R {
    let mut borrowed = Borrowed(ManuallyDrop::new(replace(None)));
    match borrowed.0.as_deref_mut() {
        Some(core) => work(core),
        None => outside_a_loop(what),
    }
}

/// Gives nothing if no loop is stepping on this thread.
#[inline(always)]
pub(super) fn try_with<R>(work: impl FnOnce(&mut Core) -> Option<R>) -> Option<R> {
    work(Borrowed(ManuallyDrop::new(replace(None))).0.as_deref_mut()?)
}

#[cold]
fn outside_a_loop(what: &str) -> ! {
    panic!(
        "loopdbg::{what} was used outside a loopdbg loop: it works only in a task run by \
         loopdbg::run_all, loopdbg::Loop or loopdbg::main"
    )
}
