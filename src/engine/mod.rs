//! The scheduling rules, and nothing else: no coroutines, terminals, files or wall time.
//!
//! A host owns the coroutines. For each step it calls [`Engine::begin_step`], resumes the task
//! named, passes on that task's requests, and calls [`Engine::suspend`] or [`Engine::finish`].

mod clock;
mod ready;
mod state;
mod stepper;
mod waits;

use std::collections::BTreeMap;

use compact_str::CompactString;

use self::clock::Clock;
use self::ready::ReadyQueue;
pub(crate) use self::ready::{Departure, Order};
pub(crate) use self::stepper::{Stepper, Yielded};
use self::waits::{List, Waits};
use crate::event::{
    Cause, Event, On, Phase, Place, Request, Status, StepNumber, TaskId, Tick, Turn, WaitId,
};

pub(crate) struct Engine {
    clock: Clock,
    ready: ReadyQueue,
    waits: Waits,
    tasks: Vec<Task>,
    /// Joins of numbers that no task has yet.
    unborn: BTreeMap<u64, List>,
    /// Waits that only a wake or a cancellation ends.
    outside: List,
    /// The task in step, or that of the last step.
    current: TaskId,
    next: Next,
    steps: StepNumber,
    unfinished: usize,
    /// How many tasks are `foreign`.
    foreigners: usize,
    end: Tick,
    /// Watched waits that are over, for the host to take.
    pub fired: Vec<WaitId>,
    pub recording: bool,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy)]
struct Task {
    /// Its phase stays `Ready` while it runs, so that giving way touches no task.
    status: Status,
    waiters: List,
}

/// What the current task's requests have earned it. A later variant outranks an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    /// It has parked, given way or ended.
    Left,
    Parks,
    GivesWay,
    GoesOn,
}

/// The clock cannot reach the tick that a sleep asks for.
pub(crate) struct PastTheClock;

impl Engine {
    pub fn new(order: Order) -> Self {
        Self {
            clock: Clock::new(),
            ready: ReadyQueue::new(order),
            waits: Waits::new(),
            tasks: Vec::new(),
            unborn: BTreeMap::new(),
            outside: List::EMPTY,
            current: TaskId(0),
            next: Next::Left,
            steps: 0,
            unfinished: 0,
            foreigners: 0,
            end: 0,
            fired: Vec::new(),
            recording: false,
            events: Vec::new(),
        }
    }

    /// Takes a closure so that a run that nobody watches builds no event.
    #[inline(always)]
    pub fn record(&mut self, event: impl FnOnce() -> Event) {
        if self.recording {
            // With `push` it would be built on the stack and then copied, at twice the cost.
            self.events.extend(std::iter::once_with(event));
        }
    }

    /// Numbers a task (rule 1) and puts it at the back of the ready queue (rules 2 and 7).
    #[inline]
    pub fn add(&mut self, given: bool, name: impl FnOnce() -> CompactString) -> TaskId {
        let task = TaskId(self.tasks.len() as u32);
        let early = if self.unborn.is_empty() { None } else { self.unborn.remove(&task.0.into()) };
        let waiters = early.unwrap_or(List::EMPTY);
        self.tasks.push(Task { status: Status::new(Phase::Ready), waiters });
        self.unfinished += 1;
        self.ready.push(task);
        self.record(|| Event::Task { name: name(), given });
        self.record(|| Event::Ready { task, cause: Cause::Born });
        task
    }

    /// Names the task to resume, or nobody when nothing is ready and nobody sleeps.
    #[inline(always)]
    pub fn begin_step(&mut self) -> Option<TaskId> {
        let (task, turn) = if self.next == Next::GoesOn {
            (self.current, Turn::AtOnce)
        } else {
            if self.ready.is_empty() {
                self.advance_clock();
            }
            self.ready.pop()?
        };
        self.current = task;
        self.next = Next::Parks;
        self.steps += 1;
        self.record(|| Event::Step { task, turn });
        Some(task)
    }

    /// `Sleep(0)` (rule 4).
    #[inline]
    pub fn give_way(&mut self, place: Option<Place>) {
        self.next = self.next.max(Next::GivesWay);
        self.record(|| Event::Request { request: Request::GiveWay, place });
    }

    /// `Sleep(ticks)` for `ticks` above 0 (rule 5). Gives the wait and the tick it ends at.
    #[inline]
    pub fn sleep(
        &mut self,
        ticks: Tick,
        place: Option<Place>,
    ) -> Result<(WaitId, Tick), PastTheClock> {
        let tick = self.now().checked_add(ticks).ok_or(PastTheClock)?;
        Ok((self.wait(On::Tick(tick), place), tick))
    }

    /// `Spawn` (rule 7).
    #[inline]
    pub fn spawn(&mut self, name: impl FnOnce() -> CompactString, place: Option<Place>) -> TaskId {
        let child = self.add(false, name);
        self.go_on(|| Request::Spawn(child), place);
        child
    }

    /// `Join`. Gives the wait (rule 9), or nothing when the task goes on at once (rule 8).
    #[inline]
    pub fn join(&mut self, number: u64, place: Option<Place>) -> Option<WaitId> {
        if self.is_over(On::Task(number)) {
            self.go_on(|| Request::JoinFinished(TaskId(number as u32)), place);
            return None;
        }
        Some(self.wait(On::Task(number), place))
    }

    /// A request that the loop refuses. The task goes on at once, to be thrown the error.
    pub fn refuse(&mut self, mistake: &str, place: Option<Place>) {
        self.go_on(|| Request::Bad(Box::new(mistake.into())), place);
    }

    /// Begins a wait that is not over.
    #[inline(always)]
    pub fn wait(&mut self, on: On, place: Option<Place>) -> WaitId {
        let task = self.current;
        let wait = self.with_list(on, |waits, list| waits.push(list, task, on.is_timer()));
        *self.tasks[task.index()].status.count_of_waits(on.is_timer()) += 1;
        self.record(|| Event::Wait { wait, on, place });
        wait
    }

    /// Puts the wait in [`Self::fired`] when it is over.
    pub fn watch(&mut self, wait: WaitId) {
        self.waits.get_mut(wait).watched = true;
    }

    /// Withdraws a wait that is not over.
    pub fn cancel(&mut self, wait: WaitId, on: On) {
        self.withdraw(wait, on, true);
    }

    /// Ends a wait on something outside the loop, which has come about.
    pub fn fulfil(&mut self, wait: WaitId, on: On) {
        self.withdraw(wait, on, false);
    }

    /// A call of the task's waker.
    #[inline]
    pub fn wake(&mut self, task: TaskId, cause: Cause) {
        if self.keeps_loop(task) {
            self.next = self.next.max(Next::GivesWay);
        } else {
            self.unpark(task, cause);
        }
    }

    /// Forgets that the task in step was woken before its poll, which answers that wake.
    pub fn forget_wake(&mut self) {
        self.next = self.next.min(Next::Parks);
    }

    /// Ends a step whose task has not ended. `foreign`: a waker outside the loop may wake it.
    #[inline(always)]
    pub fn suspend(&mut self, foreign: bool) {
        let task = self.current;
        let goes_on = self.next == Next::GoesOn;
        if self.next == Next::GivesWay {
            self.next = Next::Left;
            self.ready.push(task);
            self.record(|| Event::Ready { task, cause: Cause::GaveWay });
        } else if !goes_on {
            self.next = Next::Left;
            let status = &mut self.tasks[task.index()].status;
            (status.phase, status.foreign) = (Phase::Parked, foreign);
            self.foreigners += usize::from(foreign);
        }
        self.record(|| Event::StepEnded { goes_on, foreign });
    }

    /// Ends a step whose task has ended, and readies its waiters in order (rule 9). The host has
    /// recorded the outcome.
    #[inline]
    pub fn finish(&mut self) {
        let task = &mut self.tasks[self.current.index()];
        task.status.phase = Phase::Finished;
        let waiters = std::mem::replace(&mut task.waiters, List::EMPTY);
        self.unfinished -= 1;
        self.end = self.now();
        self.next = Next::Left;
        self.fire(waiters, Cause::Joined);
        self.record(|| Event::StepEnded { goes_on: false, foreign: false });
    }

    #[inline]
    fn go_on(&mut self, request: impl FnOnce() -> Request, place: Option<Place>) {
        self.next = Next::GoesOn;
        self.record(|| Event::Request { request: request(), place });
    }

    /// Rule 6. A sleep that outlives every task moves nothing.
    #[inline(never)]
    fn advance_clock(&mut self) {
        while self.ready.is_empty()
            && self.fired.is_empty()
            && self.unfinished > 0
            && let Some(due) = self.clock.advance()
        {
            let now = self.now();
            self.record(|| Event::Clock(now));
            self.fire(due, Cause::Timer);
        }
    }

    #[inline]
    fn fire(&mut self, mut list: List, cause: Cause) {
        while let Some((id, wait)) = self.waits.drain(&mut list) {
            *self.tasks[wait.task.index()].status.count_of_waits(wait.is_timer) -= 1;
            if wait.watched {
                self.fired.push(id);
            }
            self.record(|| Event::WaitEnded { wait: id, cancelled: false });
            self.unpark(wait.task, cause);
        }
    }

    #[inline]
    fn unpark(&mut self, task: TaskId, cause: Cause) {
        let slot = &mut self.tasks[task.index()];
        if slot.status.phase == Phase::Parked {
            slot.status.phase = Phase::Ready;
            self.foreigners -= usize::from(std::mem::take(&mut slot.status.foreign));
            self.ready.push(task);
            self.record(|| Event::Ready { task, cause });
        }
    }

    fn withdraw(&mut self, wait: WaitId, on: On, cancelled: bool) {
        let task = self.with_list(on, |waits, list| waits.remove(list, wait)).task;
        *self.tasks[task.index()].status.count_of_waits(on.is_timer()) -= 1;
        match on {
            On::Tick(tick) => self.clock.tidy(tick),
            On::Task(number) if self.unborn.get(&number).is_some_and(|list| list.is_empty()) => {
                self.unborn.remove(&number);
            }
            _ => {}
        }
        self.record(|| Event::WaitEnded { wait, cancelled });
    }

    #[inline(always)]
    fn with_list<R>(&mut self, on: On, edit: impl FnOnce(&mut Waits, &mut List) -> R) -> R {
        let list = match on {
            On::Tick(tick) => self.clock.list(tick),
            On::Task(number) if number < self.tasks.len() as u64 => {
                &mut self.tasks[number as usize].waiters
            }
            On::Task(number) => self.unborn.entry(number).or_insert(List::EMPTY),
            _ => &mut self.outside,
        };
        edit(&mut self.waits, list)
    }
}
