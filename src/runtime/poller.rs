//! Takes a step by polling a future.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering, fence};
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Waker};

use compact_str::CompactString;

use super::core::{self, Core};
use super::coroutine::Resume;
use super::inbox::{Inbox, Message, Signal};
use super::outcome::{Exception, Origin, Result};
use super::value::Value;
use crate::event::{Cause, Event, On, Outcome, Place, Raised, TaskId};

/// The longest text kept for a value, in bytes.
const VALUE_LIMIT: usize = 1 << 16;

const LENT: usize = 4;

thread_local! {
    static PANIC_ORIGIN: RefCell<Option<Origin>> = const { RefCell::new(None) };
}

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
    core::with("Loop", work)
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

#[inline(never)]
fn record_outcome() {
    let result = with_core(|core| core.outcome_in_step().clone()).expect("the task has ended");
    let text = describe(&result);
    with_core(|core| {
        let outcome = match &result {
            Ok(_) => Outcome::Returned(text),
            Err(exception) => Outcome::Raised(Box::new(raised(core, exception, text))),
        };
        core.engine.record(|| Event::Finished(outcome));
    });
}

/// Calls combinators' wakers.
#[cold]
fn wake_due() {
    with_core(Core::take_due).into_iter().for_each(Waker::wake);
}

#[inline(always)]
fn catch<R>(work: impl FnOnce() -> R) -> Result<R> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|payload| Exception::from_unwind(payload, PANIC_ORIGIN.take()))
}

fn raised(core: &mut Core, exception: &Exception, text: CompactString) -> Raised {
    let place = exception.origin().and_then(|(path, line)| Place::new(core.file(path), *line));
    let from = exception.from.filter(|(home, _)| *home == core.id).map(|(_, task)| task);
    Raised { kind: exception.kind().into(), text, place, from }
}

fn describe(result: &Result<Value>) -> CompactString {
    struct Bounded(CompactString);
    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = text.floor_char_boundary(VALUE_LIMIT - self.0.len());
            self.0.push_str(&text[..fits]);
            if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut text = Bounded(CompactString::default());
    let written = catch(|| match result {
        Ok(value) => write!(text, "{value:?}"),
        Err(exception) => write!(text, "{exception:?}"),
    });
    if !matches!(written, Ok(Ok(()))) {
        text.0.push('…');
    }
    text.0
}

/// From now on a task's panic notes its line, which only a hook can learn. It is not printed if its
/// loop is a report's, because the report tells of it.
pub(crate) fn note_task_panics() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if core::try_with(|core| core.files.finder.as_ref().map(drop)).is_none() {
                return previous(info);
            }
            PANIC_ORIGIN.set(info.location().map(|at| (at.file().to_owned().into(), at.line())));
        }));
    });
}
