//! Waiting for a task.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::core::{Core, LoopId};
use super::coroutine::{Site, Task};
use super::current;
use super::outcome::Result;
use super::request::{Progress, Standing, cancel, refuse, throw};
use super::value::Value;
use crate::event::{Event, On, Sent, TaskId};

/// Waits for a task to end, and gives what it returned or raised (rules 8 to 10).
///
/// A [`Task`] gives its own type, and a number gives a [`Value`]. A number that no task has yet is
/// waited for. Dropping the future cancels the wait.
///
/// ```
/// use loopdbg::{join, run_all, task};
///
/// let (results, _) = run_all([
///     task("first", async { Ok(*join(1).await?.get::<i32>().unwrap() + 1) }),
///     task("second", async { Ok(41) }),
/// ])?;
/// assert_eq!(results, [Ok(42), Ok(41)]);
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[inline]
#[track_caller]
pub fn join<J: Joinable>(task: J) -> Join<J> {
    Join::new(task, Location::caller())
}

/// What [`join`] accepts: a [`Task`], a [`TaskId`] or a number.
pub trait Joinable: Copy + Unpin + sealed::Sealed {
    /// What the joiner is sent.
    type Value;

    #[doc(hidden)]
    fn number(self, home: LoopId) -> Result<u64, &'static str>;

    #[doc(hidden)]
    fn receive(value: Value) -> Self::Value;

    /// The same, if it runs none of the program's code.
    #[doc(hidden)]
    fn receive_plainly(value: &Value) -> Option<Self::Value>;
}

impl<T: Clone + 'static> Joinable for Task<T> {
    type Value = T;

    #[inline]
    fn number(self, home: LoopId) -> Result<u64, &'static str> {
        if self.home == home { Ok(self.id.0.into()) } else { Err("joined a task of another loop") }
    }

    #[inline]
    fn receive(value: Value) -> T {
        value.get::<T>().expect("a task returns the type of its handle").clone()
    }

    #[inline]
    fn receive_plainly(value: &Value) -> Option<T> {
        value.word().cloned()
    }
}

// One implementation for all numbers lets `join(0).await?` be typed before the literal is.
impl<N: TryInto<u64> + Copy + Unpin> Joinable for N {
    type Value = Value;

    fn number(self, _: LoopId) -> Result<u64, &'static str> {
        self.try_into().map_err(|_| "joined a number that no task can have")
    }

    fn receive(value: Value) -> Value {
        value
    }

    fn receive_plainly(value: &Value) -> Option<Value> {
        Some(value.clone())
    }
}

/// The future of [`join`].
#[must_use = "a join does nothing until it is awaited"]
pub struct Join<J> {
    task: J,
    site: Site,
    progress: Progress,
}

impl<J: Joinable> Join<J> {
    #[inline]
    pub(super) fn new(task: J, site: Site) -> Self {
        Self { task, site, progress: Progress::Unasked }
    }

    #[inline(never)]
    fn ask(&mut self, core: &mut Core, waker: &Waker) {
        let number = match self.task.number(core.id) {
            Ok(number) => number,
            Err(mistake) => return self.progress = refuse(core, mistake, self.site, waker),
        };
        let place = core.place(self.site);
        match core.engine.join(number, place) {
            Some(wait) => {
                self.progress = Progress::Waiting(Standing::new(core, wait, number, waker));
            }
            None => {
                core.wake_after_step(waker);
                self.progress = Progress::AtOnce { step: core.engine.steps() };
            }
        }
    }

    /// Rule 10.
    #[inline(always)]
    fn deliver(&self) -> Result<J::Value> {
        let plain = current::with("join", |core| {
            let task = TaskId(self.task.number(core.id).ok()? as u32);
            let value =
                J::receive_plainly(core.slots[task.index()].outcome.as_ref()?.as_ref().ok()?)?;
            core.engine.record(|| Event::Sent(Sent::Returned(task)));
            Some(value)
        });
        plain.map_or_else(|| self.deliver_shared(), Ok)
    }

    #[inline(never)]
    fn deliver_shared(&self) -> Result<J::Value> {
        let outcome = current::with("join", |core| {
            let number = self.task.number(core.id);
            let task =
                TaskId(number.map_err(|mistake| throw(core, mistake.into(), self.site))? as u32);
            let outcome =
                core.slots[task.index()].outcome.clone().expect("a joined task has ended");
            let sent = if outcome.is_ok() { Sent::Returned } else { Sent::Raised };
            core.engine.record(|| Event::Sent(sent(task)));
            outcome.map_err(|mut exception| {
                exception.from = Some((core.id, task));
                exception
            })
        });
        outcome.map(J::receive)
    }
}

impl<J: Joinable> Future for Join<J> {
    type Output = Result<J::Value>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (site, waker) = (self.site, context.waker());
        let is_due = match &mut self.progress {
            Progress::Unasked => {
                current::with("join", |core| self.ask(core, waker));
                false
            }
            Progress::AtOnce { step } | Progress::Refused { step } => {
                current::with("join", |core| *step != core.engine.steps())
            }
            Progress::Waiting(standing) => {
                let on = On::Task(standing.until);
                let is_over = current::with("join", |core| standing.is_over(core, on));
                if !is_over {
                    standing.renew(on, site, waker);
                }
                is_over
            }
            Progress::GivingWay { .. } | Progress::Answered => true,
        };
        if !is_due {
            return Poll::Pending;
        }
        self.progress = Progress::Answered;
        Poll::Ready(self.deliver())
    }
}

impl<J> Drop for Join<J> {
    #[inline]
    fn drop(&mut self) {
        if let Progress::Waiting(standing) = self.progress {
            cancel(standing.home, standing.wait, On::Task(standing.until));
        }
    }
}

mod sealed {
    pub trait Sealed {}

    impl<T> Sealed for super::Task<T> {}

    impl<N: TryInto<u64>> Sealed for N {}
}
