//! Takes a step by polling a future.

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
use crate::cache::{PRELOADED, prefetch};
use crate::engine::Engine;
use crate::event::{Cause, TaskId, Tick};

const LENT: usize = 4;

/// Every method but the constructor needs the loop's core to be entered.
pub(super) struct Poller {
    pub futures: Vec<Option<Pin<Box<dyn Resume>>>>,
    pub inbox: Arc<Inbox>,
    /// One waker serves every poll, until a task keeps a clone of it.
    signal: Arc<Signal>,
    waker: Waker,
    /// The latest wakers that tasks kept, to be used again once they let go.
    lent: [Option<(Arc<Signal>, Waker)>; LENT],
    oldest: usize,
    /// The last tick whose tasks were prefetched.
    tick: Tick,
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
            lent: Default::default(),
            oldest: 0,
            tick: 0,
            told_to_stop: false,
            woken_from_outside: false,
        }
    }

    /// Whether a waker or a remote of this loop exists anywhere else.
    pub fn is_reachable(&self) -> bool {
        // We count once, and so does each of our wakers. Mail may have come before the last was lost.
        let is_kept = |(signal, _): &(Arc<Signal>, Waker)| Arc::strong_count(signal) > 2;
        let lent = || self.lent.iter().flatten();
        let held = Arc::strong_count(&self.inbox) > 2 + lent().count() || lent().any(is_kept);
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
            let (task, has_due) = with_core(
                #[inline(always)]
                |core| {
                    let task = core.engine.begin_step();
                    core.own_waker = self.waker.data().addr();
                    if core.engine.now() != self.tick {
                        self.prefetch(&core.engine);
                    }
                    if !core.newborn.is_empty() {
                        self.futures.extend(core.newborn.drain(..).map(Some));
                    }
                    (task, core.has_due())
                },
            );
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

    /// A new tick's tasks have slept for long enough to leave the cache.
    #[inline(never)]
    fn prefetch(&mut self, engine: &Engine) {
        self.tick = engine.now();
        for task in engine.ready().take(PRELOADED) {
            if let Some(Some(future)) = self.futures.get(task.index()) {
                prefetch(&**future);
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
                let has_due = with_core(
                    #[inline(always)]
                    |core| {
                        core.suspend(kept_waker);
                        core.has_due()
                    },
                );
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
        let oldest = &mut self.lent[self.oldest % LENT];
        self.oldest += 1;
        oldest.take_if(|(signal, _)| Arc::strong_count(signal) > 2);
        fence(Ordering::Acquire);
        let (signal, waker) = oldest.get_or_insert_with(|| new_waker(&self.inbox));
        std::mem::swap(signal, &mut self.signal);
        std::mem::swap(waker, &mut self.waker);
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
