//! The loop that is stepping on this thread.
//!
//! A loop moves its core into a thread-local while it steps, and takes it back afterwards. No code of
//! the program's runs while the core is borrowed: that includes wakers, `Drop` and `Debug`.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::core::Core;

thread_local! {
    // Empty whenever the thread ends, and without a destructor it is quicker to reach.
    static CURRENT: ManuallyDrop<RefCell<Option<Box<Core>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Lends `home`'s core to this thread for as long as `work` runs.
#[inline]
pub(super) fn enter<R>(home: &mut Option<Box<Core>>, work: impl FnOnce() -> R) -> R {
    struct Lent<'a>(&'a mut Option<Box<Core>>);
    impl Lent<'_> {
        // While ours is lent, `home` holds the core of the loop that we run inside, if any.
        fn swap(&mut self) {
            CURRENT.with(|current| std::mem::swap(self.0, &mut *current.borrow_mut()));
        }
    }
    impl Drop for Lent<'_> {
        fn drop(&mut self) {
            self.swap();
        }
    }
    let mut lent = Lent(home);
    lent.swap();
    work()
}

/// Works on the loop that is stepping on this thread. `what` names the caller, for the panic.
#[inline(always)]
pub(super) fn with<R>(what: &'static str, work: impl FnOnce(&mut Core) -> R) -> R {
    match try_with(|core| Some(work(core))) {
        Some(result) => result,
        None => outside_a_loop(what),
    }
}

/// Gives nothing if no loop is stepping on this thread.
#[inline(always)]
pub(super) fn try_with<R>(work: impl FnOnce(&mut Core) -> Option<R>) -> Option<R> {
    CURRENT.with(|current| work(current.try_borrow_mut().ok()?.as_deref_mut()?))
}

#[cold]
fn outside_a_loop(what: &str) -> ! {
    panic!(
        "loopdbg::{what} was used outside a loopdbg loop: it works only in a task run by \
         loopdbg::run_all, loopdbg::Loop or loopdbg::main"
    )
}
