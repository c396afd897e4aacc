//! The loop that users hold, step and inspect.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Duration;

use super::core::Core;
use super::coroutine::{IntoCoroutine, Task};
use super::current;
use super::error::{RunError, Stuck};
use super::files::SourceFinder;
use super::inbox::{Inbox, Remote};
use super::join::Joinable;
use super::outcome::Result;
use super::poller::Poller;
use super::step::Step;
use super::value::Value;
use crate::engine::{Engine, Order};
use crate::event::{StepNumber, TaskId, TaskState, Tick};

/// How long a loop waits for another thread by default.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// A wake this quick saves the search for a certain deadlock, which visits every task.
const QUICK_WAKE: Duration = Duration::from_millis(2);

/// Runs the given coroutines, and every task they start, from tick 0.
///
/// It gives what each given coroutine returned or raised, in order, and the tick at which the last
/// task of all finished (rule 12). For coroutines of different types, see [`task`](crate::task) and
/// [`Loop`].
///
/// ```
/// use loopdbg::{run_all, sleep};
///
/// async fn nap(name: char, ticks: u64) -> char {
///     sleep(ticks).await;
///     name
/// }
///
/// let (results, end) = run_all([nap('a', 3), nap('b', 1)])?;
/// assert_eq!((results, end), (vec![Ok('a'), Ok('b')], 3));
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[track_caller]
pub fn run_all<T: Clone + 'static>(
    coroutines: impl IntoIterator<Item: IntoCoroutine<Value = T>>,
) -> Result<(Vec<Result<T>>, Tick), RunError> {
    let mut event_loop = Loop::new();
    let mut given = Vec::new();
    for coroutine in coroutines {
        given.push(event_loop.add(coroutine));
    }
    let end = event_loop.run()?;
    Ok((given.into_iter().filter_map(|task| event_loop.result(task)).collect(), end))
}

/// An event loop with a virtual clock, which can be run one step at a time.
///
/// ```
/// use loopdbg::{Loop, Request, sleep};
///
/// let mut event_loop = Loop::new();
/// let nap = event_loop.add(async { sleep(4).await });
///
/// let step = event_loop.step().unwrap();
/// assert_eq!(step.yielded[0].0, Request::Sleep(4));
/// assert_eq!(event_loop.sleepers().next().unwrap().0, 4);
///
/// assert_eq!(event_loop.run()?, 4);
/// assert_eq!(event_loop.result(nap), Some(Ok(4)));
/// # Ok::<(), loopdbg::RunError>(())
/// ```
pub struct Loop {
    /// Absent only while the loop steps.
    core: Option<Box<Core>>,
    poller: Poller,
    grace: Duration,
}

/// A task, as it is between two steps.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct TaskView<'a> {
    /// Its number.
    pub id: TaskId,
    /// Its name.
    pub name: &'a str,
    /// What it is doing.
    pub state: TaskState,
    /// Whether it is parked on a foreign future.
    pub foreign: bool,
    /// What it returned or raised, once it has finished.
    pub outcome: Option<&'a Result<Value>>,
}

/// What follows when there is no step to take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idle {
    Finished,
    Woken,
    Deadlock,
    NoWake,
}

impl Loop {
    /// A loop at tick 0, with no tasks.
    pub fn new() -> Self {
        Self::with_seed(0)
    }

    /// A loop whose tasks draw [`random`](crate::random) numbers from `seed`.
    pub fn with_seed(seed: u64) -> Self {
        Self::with_order(Order::Fifo, seed)
    }

    /// Like [`Self::with_seed`], but the seed also chooses which ready task runs next.
    pub fn shuffled(seed: u64) -> Self {
        Self::with_order(Order::Shuffled(seed), seed)
    }

    /// Sets how long [`Self::run`] waits when only another thread could wake a task. The default is
    /// one second.
    pub fn set_grace(&mut self, grace: Duration) {
        self.grace = grace;
    }

    /// Gives the loop a task, at the back of the ready queue. This works between any two steps.
    #[track_caller]
    pub fn add<C: IntoCoroutine>(&mut self, coroutine: C) -> Task<C::Value> {
        let body = coroutine.into_coroutine().body;
        let core = self.core_mut();
        Task { id: core.give(body), home: core.id, returns: PhantomData }
    }

    /// A handle with which another thread adds tasks, or stops [`Self::run_forever`].
    pub fn remote(&self) -> Remote {
        Remote(self.poller.inbox.clone())
    }

    /// Takes one step, or none when nothing is ready and nobody sleeps. It never blocks.
    pub fn step(&mut self) -> Option<Step> {
        self.core_mut().engine.recording = true;
        let mut stepped = false;
        self.step_while(|_| !std::mem::replace(&mut stepped, true), || {});
        let core = self.core_mut();
        core.engine.recording = false;
        let began = |event: &_| matches!(event, crate::event::Event::Step { .. });
        let step = core.engine.events.iter().any(began).then(|| Step::take(core));
        core.engine.events.clear();
        step
    }

    /// Runs through the first step of the next tick, and gives that step if there is one.
    pub fn run_to_next_tick(&mut self) -> Option<Step> {
        let now = self.now();
        self.run_until(|_, step| step.tick > now)
    }

    /// Steps until `stop` holds after a step, and gives that step; or until there is no next step.
    pub fn run_until(&mut self, mut stop: impl FnMut(&Self, &Step) -> bool) -> Option<Step> {
        loop {
            let step = self.step()?;
            if stop(self, &step) {
                return Some(step);
            }
        }
    }

    /// Runs until every task has finished, and gives the tick at which the last one did.
    pub fn run(&mut self) -> Result<Tick, RunError> {
        let idle = loop {
            self.step_while(|_| true, || {});
            match self.idle(self.grace) {
                Idle::Woken => {}
                idle => break idle,
            }
        };
        let panicked = self.first_panic().and_then(|task| self.task(task));
        if let Some(TaskView { id, name, outcome: Some(Err(exception)), .. }) = panicked {
            let exception = exception.clone();
            return Err(RunError::Panicked { task: id, name: name.to_owned(), exception });
        }
        match idle {
            Idle::Deadlock => Err(RunError::Deadlock(Stuck::read(self.core()))),
            Idle::NoWake => Err(RunError::Stopped(Stuck::read(self.core()))),
            Idle::Finished | Idle::Woken => Ok(self.engine().end()),
        }
    }

    /// Runs until a [`Remote`] says stop, and blocks whenever there is nothing to do.
    ///
    /// ```
    /// let mut event_loop = loopdbg::Loop::new();
    /// let remote = event_loop.remote();
    /// std::thread::spawn(move || {
    ///     remote.clone().add(|| async move {
    ///         loopdbg::sleep(7).await;
    ///         remote.stop();
    ///     })
    /// });
    /// event_loop.run_forever();
    /// assert_eq!(event_loop.now(), 7);
    /// ```
    pub fn run_forever(&mut self) {
        while !self.poller.told_to_stop {
            // Mail is read here, so that a stop comes before the next step and not in it.
            self.read_mail();
            self.step_while(|poller| !poller.told_to_stop && !poller.inbox.has_mail(), || {});
            if !self.poller.told_to_stop {
                self.poller.inbox.wait(Duration::MAX);
            }
        }
        self.poller.told_to_stop = false;
    }

    /// The only way forward. `more` is asked before each step, and `begun` is called before the poll.
    #[inline(always)]
    fn step_while(&mut self, mut more: impl FnMut(&Poller) -> bool, mut begun: impl FnMut()) {
        current::enter(&mut self.core, || {
            while more(&self.poller)
                && let Some(task) = self.poller.begin()
            {
                begun();
                self.poller.poll(task);
            }
        });
    }
}

/// Reading the state between steps. Nothing here copies more than it gives.
impl Loop {
    /// The current tick.
    pub fn now(&self) -> Tick {
        self.engine().now()
    }

    /// How many steps have been taken.
    pub fn steps(&self) -> StepNumber {
        self.engine().steps()
    }

    /// Every task, by number.
    pub fn tasks(&self) -> impl Iterator<Item = TaskView<'_>> {
        (0..).map_while(|number| self.task(TaskId(number)))
    }

    /// One task, if there is one with that number.
    pub fn task(&self, id: TaskId) -> Option<TaskView<'_>> {
        let slot = self.core().slots.get(id.index())?;
        let state = self.engine().state(id);
        let foreign = self.engine().is_foreign(id);
        Some(TaskView {
            id,
            name: self.core().name(id),
            state,
            foreign,
            outcome: slot.outcome.as_ref(),
        })
    }

    /// What a task of this loop returned or raised, once it has finished.
    pub fn result<T: Clone + 'static>(&self, task: Task<T>) -> Option<Result<T>> {
        task.number(self.core().id).ok()?;
        Some(self.core().slots[task.id.index()].outcome.clone()?.map(Task::receive))
    }

    /// The task that goes on at once, ahead of the ready queue (rules 7 and 8).
    pub fn running(&self) -> Option<TaskId> {
        self.engine().running()
    }

    /// The ready queue, front first.
    pub fn ready(&self) -> impl Iterator<Item = TaskId> {
        self.engine().ready()
    }

    /// Each tick with sleepers, earliest first, with them in the order they fell asleep.
    pub fn sleepers(&self) -> impl Iterator<Item = (Tick, impl Iterator<Item = TaskId>)> {
        self.engine().sleepers()
    }

    /// Each awaited task number, lowest first, with its joiners in the order they began to wait.
    pub fn waiters(&self) -> impl Iterator<Item = (u64, impl Iterator<Item = TaskId>)> {
        self.engine().waiters()
    }

    fn core(&self) -> &Core {
        self.core.as_ref().expect("a loop has its core between steps")
    }

    fn core_mut(&mut self) -> &mut Core {
        self.core.as_mut().expect("a loop has its core between steps")
    }
}

/// For playing a program.
impl Loop {
    pub(crate) fn with_order(order: Order, seed: u64) -> Self {
        let inbox = Inbox::open();
        let core = Some(Box::new(Core::new(inbox.id, order, seed)));
        Self { core, poller: Poller::new(inbox), grace: GRACE }
    }

    /// Leaves it to the caller to tell of panics.
    pub(crate) fn supervise(&mut self, finder: SourceFinder, recording: bool, keeps_log: bool) {
        let core = self.core_mut();
        core.hides_panics = true;
        core.files.finder = Some(finder);
        core.engine.recording = recording;
        core.keeps_log = keeps_log;
    }

    /// Takes at most `count` steps. `begun` sees the engine before each poll, and says whether to
    /// take another step after it.
    #[inline]
    pub(crate) fn take_steps(&mut self, count: u64, mut begun: impl FnMut(&mut Engine) -> bool) {
        let left = Cell::new(count);
        self.step_while(
            |_| left.get() > 0,
            || {
                let more = current::with("Loop", |core| begun(&mut core.engine));
                left.set(if more { left.get() - 1 } else { 0 });
            },
        );
    }

    pub(crate) fn read_mail(&mut self) {
        current::enter(&mut self.core, || self.poller.read_mail());
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.core().engine
    }

    pub(crate) fn engine_mut(&mut self) -> &mut Engine {
        &mut self.core_mut().engine
    }

    pub(crate) fn first_panic(&self) -> Option<TaskId> {
        self.core().first_panic
    }

    pub(crate) fn was_woken_from_outside(&self) -> bool {
        self.poller.woken_from_outside
    }

    /// Decides what it means that there is no step, waiting for another thread if one could help.
    pub(crate) fn idle(&self, grace: Duration) -> Idle {
        let inbox = &self.poller.inbox;
        if inbox.has_mail() {
            return Idle::Woken;
        }
        if self.engine().all_finished() {
            return Idle::Finished;
        }
        if !self.engine().waits_outside() || !self.poller.is_reachable() {
            Idle::Deadlock
        } else if inbox.wait(grace.min(QUICK_WAKE)) {
            Idle::Woken
        } else if self.core().has_hopeless_task() {
            Idle::Deadlock
        } else if inbox.wait(grace.saturating_sub(QUICK_WAKE)) {
            Idle::Woken
        } else {
            Idle::NoWake
        }
    }
}

impl Default for Loop {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        self.poller.inbox.close();
        let newborn = std::mem::take(&mut self.core_mut().newborn);
        // Inside the loop, so that an unfinished task's destructors can still ask it things.
        current::enter(&mut self.core, || {
            drop((std::mem::take(&mut self.poller.futures), newborn))
        });
    }
}
