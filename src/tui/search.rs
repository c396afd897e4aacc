//! The hunt behind `f`, on threads of its own.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};

use crate::at::At;
use crate::hunt::{Hunt, Progress};
use crate::python::await_programs;
use crate::run::{Notice, Plan, Run, spawn_worker};

/// Stops when it is dropped.
pub(super) struct SeedSearch {
    shared: Arc<(AtomicU64, AtomicBool)>,
    found: Receiver<(Plan, Option<Run>, At)>,
}

impl SeedSearch {
    /// Looks from the seed after the plan's, and shrinks what it finds if the plan says so.
    pub fn start(plan: Plan, notice: Notice) -> Self {
        let (shared, (sender, found)) =
            (Arc::<(AtomicU64, AtomicBool)>::default(), mpsc::channel());
        let theirs = shared.clone();
        spawn_worker(move || {
            let (tried, cancelled) = &*theirs;
            if plan.is_python() {
                await_programs();
            }
            let mut failure = None;
            Hunt::new(plan.clone(), plan.seed.unwrap_or(0).saturating_add(1)..u64::MAX).sweep(
                |progress| {
                    match progress {
                        Progress::Tried(count) => tried.store(count, Relaxed),
                        Progress::Failed(found) => failure = Some(found),
                        Progress::RealClock(_) => {}
                    }
                    if cancelled.load(Relaxed) {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                },
            );
            let Some(failure) = failure else { return };
            drop(sender.send(
                match plan.shrink.then(|| failure.shrunk(&plan, cancelled)).flatten() {
                    Some((shrunk, plan, fault)) => (plan, Some(shrunk.run), fault),
                    None => (Plan { shrink: false, ..failure.plan(&plan) }, None, failure.fault),
                },
            ));
            notice();
        });
        Self { shared, found }
    }

    pub fn tried(&self) -> u64 {
        self.shared.0.load(Relaxed)
    }

    pub fn found(&self) -> Option<(Plan, Option<Run>, At)> {
        self.found.try_recv().ok()
    }
}

impl Drop for SeedSearch {
    fn drop(&mut self) {
        self.shared.1.store(true, Relaxed);
    }
}
