//! Takes a step by polling a future.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::task::{Context, Poll, Waker};

use super::core::Core;
use super::coroutine::Resume;
use super::current;
use super::inbox::{Inbox, Message, Signal};
use super::outcome::Exception;
use super::panics::catch;
use super::shown::record_outcome;
use crate::event::{Cause, On, TaskId};

const LENT: usize = 4;

/// Every method but the constructor needs the loop's core to be entered.
pub(super) struct Poller {
    pub futures: Vec<Option<Pin<Box<dyn Resume>>>>,
    pub inbox: Arc<Inbox>,
    /// One waker serves every poll, until a task keeps a clone of it.
    signal: Arc<Signal>,
    waker: Waker,
    /// The latest wakers that tasks kept, to be used again once they let go.
    lent: VecDeque<(Arc<Signal>, Waker)>,
    pub told_to_stop: bool,
    /// Whether another thread has ever woken a task.
    pub woken_from_outside: bool,
}

#[inline(always)]
fn with_core<R>(work: impl FnOnce(&mut Core) -> R) -> R {
    current::with("Loop", work)
}

fn new_waker(inbox: &Arc<Inbox>) -> (Arc<Signal>, Waker) {
    let signal = Arc::new(Signal { task: AtomicU32::new(0), inbox: inbox.clone() });
    (signal.clone(), Waker::from(signal))
}

impl Poller {
    pub fn new(inbox: Arc<Inbox>) -> Self {
        let (signal, waker) = new_waker(&inbox);
        let futures = Vec::new();
        Self {
            futures,
            inbox,
            signal,
            waker,
            lent: VecDeque::new(),
            told_to_stop: false,
            woken_from_outside: false,
        }
    }

    /// Whether a waker or a remote of this loop exists anywhere else.
    pub fn is_reachable(&self) -> bool {
        // We count once, and so does each of our wakers. Mail may have come before the last was lost.
        let is_kept = |(signal, _): &(Arc<Signal>, Waker)| Arc::strong_count(signal) > 2;
        let held =
            Arc::strong_count(&self.inbox) > 2 + self.lent.len() || self.lent.iter().any(is_kept);
        fence(Ordering::Acquire);
        held || self.inbox.has_mail()
    }

    /// Begins a step, and names the task for [`Self::poll`].
    #[inline(always)]
    pub fn begin(&mut self) -> Option<TaskId> {
        if self.inbox.has_mail() {
            self.read_mail();
        }
        loop {
            let (task, has_due) = with_core(|core| {
                let task = core.engine.begin_step();
                core.own_waker = self.waker.data().addr();
                if !core.newborn.is_empty() {
                    self.futures.extend(core.newborn.drain(..).map(Some));
                }
                (task, core.has_due())
            });
            if has_due {
                wake_due();
                with_core(|core| core.engine.forget_wake());
            }
            // A sleep that outlived its task may have woken another just now.
            if task.is_some() || !has_due {
                return task;
            }
        }
    }

    /// Takes the step that [`Self::begin`] began.
    #[inline(always)]
    pub fn poll(&mut self, task: TaskId) {
        self.signal.task.store(task.0, Ordering::Relaxed);
        let future = self.futures[task.index()].as_mut().expect("a ready task is unfinished");
        let mut context = Context::from_waker(&self.waker);
        match catch(|| future.as_mut().resume(&mut context)) {
            Ok(Poll::Pending) => {
                let kept_waker = self.renew_waker();
                let has_due = with_core(|core| {
                    let unseen = core.engine.parks_unseen();
                    if unseen && core.engine.recording {
                        core.begin_foreign_wait(On::Foreign, None);
                    }
                    core.engine.suspend(kept_waker || unseen);
                    core.has_due()
                });
                if has_due {
                    wake_due();
                }
            }
            Ok(Poll::Ready(())) => self.finish(task),
            Err(exception) => {
                raise(exception);
                self.finish(task);
            }
        }
    }

    /// Says whether the task kept its waker. A fresh one makes a foreign future clone it again
    /// at each poll, so a clone tells that the task is parked on such a future right now.
    #[inline(always)]
    fn renew_waker(&mut self) -> bool {
        let kept = Arc::strong_count(&self.signal) > 2;
        fence(Ordering::Acquire);
        if kept {
            self.replace_waker();
        }
        kept
    }

    #[inline(never)]
    fn replace_waker(&mut self) {
        let oldest = if self.lent.len() == LENT { self.lent.pop_front() } else { None };
        let free = oldest.filter(|(signal, _)| Arc::strong_count(signal) == 2);
        fence(Ordering::Acquire);
        let (signal, waker) = free.unwrap_or_else(|| new_waker(&self.inbox));
        self.lent.push_back((
            std::mem::replace(&mut self.signal, signal),
            std::mem::replace(&mut self.waker, waker),
        ));
    }

    #[inline(never)]
    fn finish(&mut self, task: TaskId) {
        // Dropping the future cancels its waits, and belongs to this step.
        let future = self.futures[task.index()].take();
        catch(|| drop(future)).unwrap_or_else(raise);
        if with_core(|core| core.engine.recording) {
            record_outcome();
        }
        self.renew_waker();
        let has_due = with_core(|core| {
            core.engine.finish();
            if let Some(Err(exception)) = core.outcome_in_step()
                && exception.is_panic()
            {
                core.first_panic.get_or_insert(task);
            }
            core.has_due()
        });
        if has_due {
            wake_due();
        }
    }

    #[cold]
    pub fn read_mail(&mut self) {
        for message in self.inbox.take() {
            match message {
                Message::Wake(task) => {
                    self.woken_from_outside = true;
                    with_core(|core| core.wake(task, Cause::Outside));
                }
                Message::Cancel(wait, on) => drop(with_core(|core| core.cancel(wait, on))),
                Message::CancelForeign(task, ticket) => {
                    with_core(|core| core.cancel_foreign_wait(task, ticket));
                }
                Message::Add(make) => {
                    let body = make();
                    with_core(|core| core.give(body));
                }
                Message::Stop => self.told_to_stop = true,
            }
        }
    }
}

/// Makes an exception that came by unwinding the outcome of the task in step.
#[cold]
fn raise(exception: Exception) {
    let replaced = with_core(|core| core.outcome_in_step().replace(Err(exception)));
    drop(replaced);
}

/// Calls combinators' wakers.
#[cold]
fn wake_due() {
    with_core(Core::take_due).into_iter().for_each(Waker::wake);
}
