//! Names for waits on futures that are not ours.

use std::fmt;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::pin::pin;

use compact_str::{CompactString, ToCompactString};

use super::core::{LoopId, Ticket};
use super::coroutine::Site;
use super::current;
use super::inbox::{Inbox, Message};
use crate::event::{Event, On, ResourceId, ResourceKind, TaskId};

/// Gives a wait on a foreign future a name and a source line, for the debugger and for reports.
///
/// ```
/// use loopdbg::{Loop, wait_on};
///
/// let mut event_loop = Loop::new();
/// event_loop.add(wait_on("the doorbell", std::future::pending::<()>()));
/// let error = event_loop.run().unwrap_err();
/// assert!(error.to_string().contains("waits for the doorbell"));
/// ```
#[track_caller]
pub fn wait_on<F: IntoFuture, N: fmt::Display>(
    name: N,
    future: F,
) -> impl Future<Output = F::Output> + use<F, N> {
    named(name.to_compact_string(), ResourceKind::Named, Location::caller(), future)
}

/// Like [`wait_on`], for taking a lock: the task shows as its holder until the guard is dropped.
///
/// That lets a report name a cycle of locks. Give each lock a name of its own.
///
/// ```
/// use loopdbg::{hold, run_all};
///
/// let (results, _) = run_all([async {
///     let counter = tokio::sync::Mutex::new(1);
///     let mut guard = hold("counter", counter.lock()).await;
///     **guard += 1;
///     **guard
/// }])?;
/// assert_eq!(results, [Ok(2)]);
/// # Ok::<(), loopdbg::RunError>(())
/// ```
#[track_caller]
pub fn hold<F: IntoFuture, N: fmt::Display>(
    name: N,
    acquire: F,
) -> impl Future<Output = Held<F::Output>> + use<F, N> {
    let (name, site) = (name.to_compact_string(), Location::caller());
    async move {
        let guard = named(name.clone(), ResourceKind::Lock, site, acquire).await;
        current::with("hold", |core| {
            let resource = core.resource(&name, ResourceKind::Lock);
            let place = core.place(site);
            let task = core.engine.current();
            core.engine.record(|| Event::Held { resource, task, place });
            Held { guard, resource, holder: task, home: core.id }
        })
    }
}

/// A lock's guard, from [`hold`]. It dereferences to that guard.
pub struct Held<G> {
    guard: G,
    resource: ResourceId,
    holder: TaskId,
    home: LoopId,
}

impl<G> Deref for Held<G> {
    type Target = G;

    fn deref(&self) -> &G {
        &self.guard
    }
}

impl<G> DerefMut for Held<G> {
    fn deref_mut(&mut self) -> &mut G {
        &mut self.guard
    }
}

impl<G> Drop for Held<G> {
    fn drop(&mut self) {
        let (resource, holder) = (self.resource, self.holder);
        current::try_with(|core| {
            let ours = core.id == self.home;
            ours.then(|| core.engine.record(|| Event::Released { resource, holder }))
        });
    }
}

/// A named wait, which is cancelled when dropped unless a wake has ended it.
struct Named {
    home: LoopId,
    task: TaskId,
    ticket: Ticket,
}

impl Drop for Named {
    fn drop(&mut self) {
        let Self { home, task, ticket } = *self;
        if current::try_with(|core| {
            (core.id == home).then(|| core.cancel_foreign_wait(task, ticket))
        })
        .is_none()
        {
            Inbox::post_to(home, Message::CancelForeign(task, ticket));
        }
    }
}

async fn named<F: IntoFuture>(
    name: CompactString,
    kind: ResourceKind,
    site: Site,
    future: F,
) -> F::Output {
    let mut future = pin!(future.into_future());
    let mut standing: Option<Named> = None;
    poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        let begun = current::with("wait_on", |core| {
            let (home, task) = (core.id, core.engine.current());
            let stands = standing.as_ref().is_some_and(|it| core.has_foreign_wait(task, it.ticket));
            (poll.is_pending() && !stands).then(|| {
                let (on, place) = (On::Resource(core.resource(&name, kind)), core.place(site));
                Named { home, task, ticket: core.begin_foreign_wait(on, place) }
            })
        });
        standing = begun.or(standing.take());
        poll
    })
    .await
}
