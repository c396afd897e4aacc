//! What a task awaits: sleep, spawn and join.
//!
//! A request is made at its future's first poll and answered in a later step, even when the task
//! goes on at once.

use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::core::{self, Core, LoopId};
use super::coroutine::{Body, GivenName, IntoCoroutine, Resume, Site, Task};
use super::inbox::{Inbox, Message};
use super::outcome::{Exception, Result};
use super::value::Value;
use crate::engine::PastTheClock;
use crate::event::{Event, On, Sent, StepNumber, TaskId, Tick, WaitId};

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
    Join { task, site: Location::caller(), progress: Progress::Unasked }
}

/// Spawns each coroutine, then joins them in order.
///
/// It gives their values, or the first exception that it is thrown. The rest run on in that case.
///
/// ```
/// use loopdbg::{gather, run_all, sleep};
///
/// let (results, end) = run_all([gather([sleep(3), sleep(2)])])?;
/// assert_eq!((results, end), (vec![Ok(vec![3, 2])], 3));
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[track_caller]
pub fn gather<I: IntoIterator<Item: IntoCoroutine<Value = T>>, T: Clone + 'static>(
    children: I,
) -> impl Future<Output = Result<Vec<T>>> + use<I, T> {
    let site = Location::caller();
    let mut spawns = Vec::new();
    for child in children {
        spawns.push(Spawn::<T>::new(child.into_coroutine().body, site));
    }
    async move {
        let mut tasks = Vec::with_capacity(spawns.len());
        for spawn in spawns {
            tasks.push(spawn.await);
        }
        let mut values = Vec::with_capacity(tasks.len());
        for task in tasks {
            values.push(Join { task, site, progress: Progress::Unasked }.await?);
        }
        Ok(values)
    }
}

/// How far a sleep or a join has come.
#[derive(Clone, Copy)]
enum Progress {
    Unasked,
    /// `Sleep(0)`, asked in this turn. It ends once the task has been through the queue.
    GivingWay {
        turn: u64,
    },
    /// Asked in this step, and answered in the next.
    AtOnce {
        step: StepNumber,
    },
    /// Likewise, but with an exception.
    Refused {
        step: StepNumber,
    },
    Waiting(Standing),
    Answered,
}

/// A wait in the engine, on the tick or task number `until`.
// Packed, to leave room for the tag of `Progress`: every task that awaits holds one.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Standing {
    until: u64,
    wait: WaitId,
    task: TaskId,
    home: LoopId,
}

impl Standing {
    #[inline]
    fn new(core: &mut Core, wait: WaitId, until: u64, waker: &Waker) -> Self {
        // A new wait has no waker to replace.
        let _ = core.wake_after(wait, waker);
        Self { until, wait, task: core.engine.current(), home: core.id }
    }

    #[inline]
    fn is_over(&self, core: &Core, on: On) -> bool {
        assert!(self.home == core.id, "a sleep or join of one loopdbg loop was awaited in another");
        core.engine.is_over(on)
    }

    /// Handles a poll before the wait is over. The future may have moved to another task.
    #[cold]
    fn renew(&mut self, on: On, site: Site, waker: &Waker) {
        let replaced = core::with("Loop", |core| {
            if self.task == core.engine.current() {
                return core.wake_after(self.wait, waker);
            }
            let replaced = core.cancel(self.wait, on);
            let place = core.place(site);
            let wait = core.engine.wait(on, place);
            *self = Self::new(core, wait, self.until, waker);
            replaced
        });
        drop(replaced);
    }
}

/// Cancels a wait that may not be over, from wherever its future was dropped.
#[cold]
fn cancel(home: LoopId, wait: WaitId, on: On) {
    let direct = core::try_with(|core| (core.id == home).then(|| core.cancel(wait, on)));
    if direct.is_none() {
        Inbox::post_to(home, Message::Cancel(wait, on));
    }
}

/// Asks for the error to be thrown in the next step, as every other answer comes.
#[cold]
fn refuse(core: &mut Core, mistake: &str, site: Site, waker: &Waker) -> Progress {
    let place = core.place(site);
    core.engine.refuse(mistake, place);
    core.wake_after_step(waker);
    Progress::Refused { step: core.engine.steps() }
}

#[cold]
fn throw(core: &mut Core, mistake: String, site: Site) -> Exception {
    let exception = Exception::bad_request(mistake, site);
    core.engine.record(|| Event::Sent(Sent::Error(format!("{exception:?}").into())));
    exception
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
        let poll = core::with("sleep", |core| {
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
    fn new(body: Body, site: Site) -> Self {
        Self(Birth::Unasked(Some(body.future), body.name, body.site, site))
    }

    fn ask(&mut self, waker: &Waker) {
        let Birth::Unasked(future, name, made, site) = &mut self.0 else { return };
        let Some(future) = future.take() else { return };
        let (body, site) = (Body { future, name: name.take(), site: made }, *site);
        let (child, step) = core::with("spawn", |core| {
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
        core::with("spawn", |core| {
            if step == core.engine.steps() {
                return Poll::Pending;
            }
            core.engine.record(|| Event::Sent(Sent::Child(child.id)));
            Poll::Ready(child)
        })
    }
}

/// What [`join`] accepts: a [`Task`], a [`TaskId`] or a number.
pub trait Joinable: Copy + Unpin {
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

impl From<TaskId> for u64 {
    fn from(task: TaskId) -> Self {
        task.0.into()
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
        let plain = core::with("join", |core| {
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
        let outcome = core::with("join", |core| {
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
                core::with("join", |core| self.ask(core, waker));
                false
            }
            Progress::AtOnce { step } | Progress::Refused { step } => {
                core::with("join", |core| *step != core.engine.steps())
            }
            Progress::Waiting(standing) => {
                let on = On::Task(standing.until);
                let is_over = core::with("join", |core| standing.is_over(core, on));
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
