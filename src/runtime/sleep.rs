//! Sleeping, and giving way.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::core::Core;
use super::coroutine::Site;
use super::current;
use super::outcome::Result;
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
        std::future::poll_fn(move |context| self.poll_checked(context.waker()))
    }

    #[inline(always)]
    fn poll_checked(&mut self, waker: &Waker) -> Poll<Result<Tick>> {
        let mut early = false;
        let poll = current::with("sleep", |core| {
            match self.progress {
                Progress::GivingWay { turn } if turn != core.engine.turns() => {}
                Progress::Unasked | Progress::GivingWay { .. } => {
                    self.progress = self.ask(core, waker);
                    return Poll::Pending;
                }
                Progress::Waiting(standing) => {
                    if !standing.is_over(core, On::Tick(standing.until)) {
                        early = true;
                        return Poll::Pending;
                    }
                }
                Progress::Refused { step } if step == core.engine.steps() => return Poll::Pending,
                Progress::Refused { .. } => {
                    let mistake = PastTheClock::message(self.ticks, core.engine.now());
                    return Poll::Ready(Err(throw(core, mistake, self.site)));
                }
                Progress::AtOnce { .. } | Progress::Answered => {}
            }
            self.progress = Progress::Answered;
            let now = core.engine.now();
            core.engine.record(|| Event::Sent(Sent::Tick(now)));
            Poll::Ready(Ok(now))
        });
        if early && let Progress::Waiting(standing) = &mut self.progress {
            standing.renew(On::Tick(standing.until), self.site, waker);
        }
        poll
    }

    #[inline(always)]
    fn ask(&self, core: &mut Core, waker: &Waker) -> Progress {
        let place = core.place(self.site);
        if self.ticks == 0 {
            core.engine.give_way(place);
            core.wake_after_step(waker);
            return Progress::GivingWay { turn: core.engine.turns() };
        }
        match core.engine.sleep(self.ticks, place) {
            Ok((wait, tick)) => Progress::Waiting(Standing::new(core, wait, tick, waker)),
            Err(PastTheClock) => {
                let mistake = PastTheClock::message(self.ticks, core.engine.now());
                refuse(core, &mistake, self.site, waker)
            }
        }
    }
}

impl Future for Sleep {
    type Output = Tick;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Tick> {
        self.poll_checked(context.waker()).map(|answer| match answer {
            Ok(tick) => tick,
            // The poller takes this payload for an exception, not a panic.
            Err(exception) => std::panic::resume_unwind(Box::new(exception)),
        })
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
