//! Sleeping, and giving way.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::core::Core;
use super::coroutine::Site;
use super::current;
use super::outcome::{Exception, Result};
use super::request::{Progress, Standing, cancel, refuse, throw};
use crate::engine::PastTheClock;
use crate::event::{Event, On, Sent, Tick};

/// Parks the task for `ticks` (rule 5), and gives the tick it wakes at.
///
/// `sleep(0)` moves the task to the back of the ready queue (rule 4). Dropping the future cancels
/// the sleep. A sleep that would end past [`Tick::MAX`] raises `BadRequest` in the task; use
/// [`Sleep::checked`] to catch that.
///
/// ```
/// let (results, end) = loopdbg::run_all([async { loopdbg::sleep(5).await * 2 }])?;
/// assert_eq!((results, end), (vec![Ok(10)], 5));
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[inline]
#[track_caller]
pub fn sleep(ticks: Tick) -> Sleep {
    Sleep { ticks, site: Location::caller(), progress: Progress::Unasked }
}

/// The future of [`sleep`].
#[must_use = "a sleep does nothing until it is awaited"]
pub struct Sleep {
    ticks: Tick,
    site: Site,
    progress: Progress,
}

impl Sleep {
    /// The same sleep, but a bad request comes back as an `Err`.
    pub fn checked(mut self) -> impl Future<Output = Result<Tick>> {
        std::future::poll_fn(move |context| {
            self.poll_tick(context.waker()).map(|tick| tick.ok_or_else(|| self.refusal()))
        })
    }

    /// Gives nothing if the sleep was refused.
    #[inline(always)]
    fn poll_tick(&mut self, waker: &Waker) -> Poll<Option<Tick>> {
        if let Progress::Unasked = self.progress {
            self.ask(waker);
            return Poll::Pending;
        }
        let over = current::with("sleep", |core| {
            let is_over = match &self.progress {
                Progress::GivingWay { turn } => *turn != core.engine.turns(),
                Progress::Waiting(standing) => standing.is_over(core, On::Tick(standing.until)),
                _ => false,
            };
            is_over.then(|| answer(core))
        });
        let Some(tick) = over else { return self.poll_otherwise(waker) };
        self.progress = Progress::Answered;
        Poll::Ready(Some(tick))
    }

    #[inline(never)]
    fn ask(&mut self, waker: &Waker) {
        current::with("sleep", |core| {
            let place = core.place(self.site);
            if self.ticks == 0 {
                core.engine.give_way(place);
                core.wake_after_step(waker);
                return self.progress = Progress::GivingWay { turn: core.engine.turns() };
            }
            match core.engine.sleep(self.ticks, place) {
                Ok((wait, tick)) => {
                    self.progress = Progress::Waiting(Standing::new(core, wait, tick, waker));
                }
                Err(PastTheClock) => self.refuse(core, waker),
            }
        });
    }

    /// A poll that comes early, after a refusal, or after the answer.
    #[cold]
    fn poll_otherwise(&mut self, waker: &Waker) -> Poll<Option<Tick>> {
        match &mut self.progress {
            Progress::Unasked | Progress::GivingWay { .. } => self.ask(waker),
            Progress::Waiting(standing) => {
                standing.renew(On::Tick(standing.until), self.site, waker);
            }
            Progress::Refused { step } => {
                if *step != current::with("sleep", |core| core.engine.steps()) {
                    return Poll::Ready(None);
                }
            }
            Progress::AtOnce { .. } | Progress::Answered => {
                return Poll::Ready(Some(current::with("sleep", answer)));
            }
        }
        Poll::Pending
    }

    #[cold]
    fn refuse(&mut self, core: &mut Core, waker: &Waker) {
        let mistake = PastTheClock::message(self.ticks, core.engine.now());
        self.progress = refuse(core, &mistake, self.site, waker);
    }

    #[cold]
    fn refusal(&self) -> Exception {
        current::with("sleep", |core| {
            throw(core, PastTheClock::message(self.ticks, core.engine.now()), self.site)
        })
    }
}

#[inline(always)]
fn answer(core: &mut Core) -> Tick {
    let now = core.engine.now();
    core.engine.record(|| Event::Sent(Sent::Tick(now)));
    now
}

impl Future for Sleep {
    type Output = Tick;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Tick> {
        match self.poll_tick(context.waker()) {
            Poll::Pending => Poll::Pending,
            Poll::Ready(Some(tick)) => Poll::Ready(tick),
            // The poller takes this payload for an exception, not a panic.
            Poll::Ready(None) => std::panic::resume_unwind(Box::new(self.refusal())),
        }
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if let Progress::Waiting(standing) = self.progress {
            cancel(standing.home, standing.wait, On::Tick(standing.until));
        }
    }
}
