//! Starting a task.

use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::coroutine::{Body, GivenName, IntoCoroutine, Resume, Site, Task};
use super::current;
use crate::event::{Event, Sent, StepNumber};

/// Starts a task at the back of the ready queue, and goes on at once with its handle (rule 7).
///
/// ```
/// use loopdbg::{join, run_all, sleep, spawn};
///
/// let (results, _) = run_all([async {
///     let child = spawn(async { sleep(2).await }).await;
///     join(child).await
/// }])?;
/// assert_eq!(results, [Ok(2)]);
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[inline]
#[track_caller]
pub fn spawn<C: IntoCoroutine>(child: C) -> Spawn<C::Value> {
    Spawn::new(child.into_coroutine().body, Location::caller())
}

/// The future of [`spawn`].
#[must_use = "a spawn starts its task only when it is awaited"]
pub struct Spawn<T>(Birth<T>);

enum Birth<T> {
    /// The parts of a [`Body`], and the site of the spawn.
    Unasked(Option<Pin<Box<dyn Resume>>>, GivenName, Site, Site),
    /// Asked in this step, and answered in the next.
    Asked(Task<T>, StepNumber),
}

impl<T> Spawn<T> {
    #[inline]
    pub(super) fn new(body: Body, site: Site) -> Self {
        Self(Birth::Unasked(Some(body.future), body.name, body.site, site))
    }

    fn ask(&mut self, waker: &Waker) {
        let Birth::Unasked(future, name, made, site) = &mut self.0 else { return };
        let Some(future) = future.take() else { return };
        let (body, site) = (Body { future, name: name.take(), site: made }, *site);
        let (child, step) = current::with("spawn", |core| {
            let id = core.spawn(body, site);
            core.wake_after_step(waker);
            (Task { id, home: core.id, returns: PhantomData }, core.engine.steps())
        });
        self.0 = Birth::Asked(child, step);
    }
}

impl<T> Future for Spawn<T> {
    type Output = Task<T>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Task<T>> {
        let Birth::Asked(child, step) = self.0 else {
            self.ask(context.waker());
            return Poll::Pending;
        };
        current::with("spawn", |core| {
            if step == core.engine.steps() {
                return Poll::Pending;
            }
            core.engine.record(|| Event::Sent(Sent::Child(child.id)));
            Poll::Ready(child)
        })
    }
}
