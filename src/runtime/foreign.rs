//! Names for waits on futures that are not ours.

use std::fmt;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::pin::pin;

use compact_str::{CompactString, ToCompactString};

use super::core::{self, LoopId};
use super::coroutine::Site;
use super::requests::cancel;
use crate::event::{Event, On, ResourceId, ResourceKind, TaskId, WaitId};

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
        core::with("hold", |core| {
            let resource = core.resource(&name, ResourceKind::Lock);
            let place = core.place(site);
            core.engine.record(|| Event::Held { resource, place });
            Held { guard, resource, holder: core.engine.current(), home: core.id }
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
        core::try_with(|core| {
            let ours = core.id == self.home;
            ours.then(|| core.engine.record(|| Event::Released { resource, holder }))
        });
    }
}

/// A named wait, which is cancelled unless it is fulfilled first.
struct Named(Option<(LoopId, WaitId, On)>);

impl Drop for Named {
    fn drop(&mut self) {
        if let Some((home, wait, on)) = self.0 {
            cancel(home, wait, on);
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
    let mut standing = Named(None);
    let output = poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        if poll.is_pending() && standing.0.is_none() {
            standing.0 = Some(core::with("wait_on", |core| {
                let on = On::Resource(core.resource(&name, kind));
                let place = core.place(site);
                (core.id, core.engine.wait(on, place), on)
            }));
        }
        poll
    })
    .await;
    if let Some((_, wait, on)) = standing.0.take() {
        core::with("wait_on", |core| core.engine.fulfil(wait, on));
    }
    output
}
