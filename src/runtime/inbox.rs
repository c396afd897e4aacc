//! How anything but the stepping thread reaches a loop: wakers, remotes and late cancellations.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Wake;
use std::time::Duration;

use super::core::{LoopId, Ticket};
use super::coroutine::{Body, IntoCoroutine};
use super::current;
use crate::event::{Cause, On, TaskId, WaitId};

/// Lets a sleep that is dropped far from its loop find it, without a handle in every sleep.
static INBOXES: Mutex<BTreeMap<LoopId, Weak<Inbox>>> = Mutex::new(BTreeMap::new());
static NEXT_LOOP: AtomicU32 = AtomicU32::new(1);

pub(super) enum Message {
    Wake(TaskId),
    Cancel(WaitId, On),
    CancelForeign(TaskId, Ticket),
    Add(Box<dyn FnOnce() -> Body + Send>),
    Stop,
}

pub(super) struct Inbox {
    pub id: LoopId,
    has_mail: AtomicBool,
    /// Nothing once the loop is gone.
    messages: Mutex<Option<Vec<Message>>>,
    arrival: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Inbox {
    pub fn open() -> Arc<Self> {
        let inbox = Arc::new(Self {
            id: LoopId::new(NEXT_LOOP.fetch_add(1, Ordering::Relaxed)).unwrap_or(LoopId::MAX),
            has_mail: AtomicBool::new(false),
            messages: Mutex::new(Some(Vec::new())),
            arrival: Condvar::new(),
        });
        lock(&INBOXES).insert(inbox.id, Arc::downgrade(&inbox));
        inbox
    }

    pub fn close(&self) {
        lock(&INBOXES).remove(&self.id);
        let unread = lock(&self.messages).take();
        drop(unread);
    }

    /// Posts to a loop, unless it is gone.
    pub fn post_to(id: LoopId, message: Message) {
        let inbox = lock(&INBOXES).get(&id).and_then(Weak::upgrade);
        let _ = inbox.map(|inbox| inbox.post(message));
    }

    pub fn post(&self, message: Message) -> Result<(), LoopGone> {
        lock(&self.messages).as_mut().ok_or(LoopGone).map(|messages| {
            messages.push(message);
            self.has_mail.store(true, Ordering::Release);
        })?;
        self.arrival.notify_one();
        Ok(())
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    pub fn take(&self) -> Vec<Message> {
        let mut messages = lock(&self.messages);
        self.has_mail.store(false, Ordering::Relaxed);
        messages.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Blocks until there is mail or the time is up, and says whether there is mail.
    pub fn wait(&self, limit: Duration) -> bool {
        let messages = lock(&self.messages);
        drop(self.arrival.wait_timeout_while(messages, limit, |_| !self.has_mail()));
        self.has_mail()
    }
}

/// What a task's `Waker` points to.
pub(super) struct Signal {
    /// Changes only while the poller holds the sole waker.
    pub task: AtomicU32,
    pub inbox: Arc<Inbox>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let task = TaskId(self.task.load(Ordering::Relaxed));
        let direct = current::try_with(|core| {
            (core.id == self.inbox.id).then(|| core.wake(task, Cause::Woken))
        });
        if direct.is_none() {
            // A wake of a task whose loop is gone means nothing.
            let _ = self.inbox.post(Message::Wake(task));
        }
    }
}

/// Reaches a [`Loop`](crate::Loop) from any thread. See [`Loop::run_forever`](crate::Loop::run_forever).
#[derive(Clone)]
pub struct Remote(pub(super) Arc<Inbox>);

impl Remote {
    /// Hands the loop a task. `make` runs on the loop's thread, so the future need not be `Send`.
    pub fn add<C: IntoCoroutine>(
        &self,
        make: impl FnOnce() -> C + Send + 'static,
    ) -> Result<(), LoopGone> {
        self.0.post(Message::Add(Box::new(|| make().into_coroutine().body)))
    }

    /// Makes `run_forever` return after the step it is in, or at once when it is next called.
    pub fn stop(&self) {
        // A loop that is gone has stopped.
        let _ = self.0.post(Message::Stop);
    }
}

/// The loop behind a [`Remote`] has been dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the loop has been dropped")]
pub struct LoopGone;
