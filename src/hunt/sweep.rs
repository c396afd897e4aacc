//! Spreads seeds over threads, and hands out failures in the order of their seeds.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{
    AtomicU64,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::DEFAULT_TIMEOUT;
use super::examine::{Failure, Watch, examine};
use super::python::{self, Skipping};
use crate::event::Verdict;
use crate::run::{Clock, LAST_CHANCE, Plan, spawn_worker};

/// How often the hunt looks at its workers.
const LOOK: Duration = Duration::from_millis(20);

/// How long a run that has timed out has to stop.
const PATIENCE: Duration = Duration::from_secs(1);

/// Workers wait when this many failures have yet to be handed out.
const BACKLOG: usize = 4096;

#[derive(Clone)]
pub(crate) struct Hunt {
    pub plan: Plan,
    pub seeds: Range<u64>,
    /// Whether to go on after a failure.
    pub all: bool,
    pub jobs: usize,
}

pub(crate) enum Progress {
    /// This many seeds from the start of the range are done.
    Tried(u64),
    Failed(Failure),
    /// The hunt has gone over to the real clock, for this reason.
    RealClock(String),
}

struct Shared {
    hunt: Hunt,
    next: Padded<AtomicU64>,
    /// No seed from here on is begun.
    end: AtomicU64,
    failures: Mutex<BTreeMap<u64, Failure>>,
    leader: Thread,
    skipping: Skipping,
}

#[repr(align(128))]
struct Padded<T>(T);

#[repr(align(128))]
struct Worker {
    /// The worker has no seed below this left to do.
    seed: AtomicU64,
    watch: Watch,
}

/// A worker as the leader last saw it.
struct Seen {
    worker: Arc<Worker>,
    runs: u64,
    since: Instant,
}

impl Hunt {
    /// One job for each core.
    pub fn new(plan: Plan, seeds: Range<u64>) -> Self {
        let clock = plan.clock.or(plan.is_python().then_some(Clock::Sealed));
        Self {
            plan: Plan { clock, ..plan },
            seeds,
            all: false,
            jobs: thread::available_parallelism().map_or(1, usize::from),
        }
    }

    /// Gives the number of seeds tried, which counts none past the failure that ends the hunt.
    /// When `tell` breaks, it is still told of the failures found so far.
    pub fn sweep(&self, mut tell: impl FnMut(Progress) -> ControlFlow<()>) -> u64 {
        let Range { start, end } = self.seeds;
        let shared = Arc::new(Shared {
            hunt: self.clone(),
            next: Padded(AtomicU64::new(start)),
            end: AtomicU64::new(end),
            failures: Mutex::default(),
            leader: thread::current(),
            skipping: Skipping::default(),
        });
        let jobs = (self.jobs as u64).min(end.saturating_sub(start));
        let mut workers: Vec<Seen> = (0..jobs).map(|_| shared.hire(start)).collect();
        let (mut stopped, mut has_told_of_clock, mut looked) = (false, false, Instant::now());
        let done = loop {
            // The time for which the hunt was suspended is no run's.
            if std::mem::replace(&mut looked, Instant::now()).elapsed() > PATIENCE {
                workers.iter_mut().for_each(|seen| seen.since = looked);
            }
            workers.iter_mut().for_each(|seen| shared.replace_if_stuck(seen));
            let lowest = workers.iter().map(|seen| seen.worker.seed.load(SeqCst)).min();
            let end = shared.end.load(SeqCst);
            let done = lowest.unwrap_or(end).min(end);
            let due = {
                let mut failures = shared.failures();
                let later = failures.split_off(&if stopped { end } else { done });
                std::mem::replace(&mut *failures, later)
            };
            if let Some(why) = shared.skipping.ended_because.get()
                && !std::mem::replace(&mut has_told_of_clock, true)
            {
                stopped |= tell(Progress::RealClock(why.clone())).is_break();
            }
            for failure in due.into_values() {
                stopped |= tell(Progress::Failed(failure)).is_break();
            }
            if done == end || stopped {
                break done;
            }
            stopped = tell(Progress::Tried(done - start)).is_break();
            if !stopped {
                thread::park_timeout(LOOK);
            }
        };
        workers.iter().for_each(|seen| seen.worker.watch.stop.store(true, SeqCst));
        done.saturating_sub(start)
    }
}

impl Shared {
    fn failures(&self) -> MutexGuard<'_, BTreeMap<u64, Failure>> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hire(self: &Arc<Self>, seed: u64) -> Seen {
        let watch = Watch { masker: self.hunt.plan.masker(), ..Watch::default() };
        let worker = Arc::new(Worker { seed: AtomicU64::new(seed), watch });
        let (shared, hired) = (self.clone(), worker.clone());
        spawn_worker(move || shared.work(&hired));
        Seen { worker, runs: 0, since: Instant::now() }
    }

    fn work(&self, worker: &Worker) {
        let take = |seed: u64| (seed < self.end.load(Relaxed)).then(|| seed + 1);
        while let Ok(seed) = self.next.0.fetch_update(Relaxed, Relaxed, take) {
            worker.seed.store(seed, SeqCst);
            let first = seed == self.hunt.seeds.start;
            let examined =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| match &self.hunt.plan {
                    plan if plan.is_python() => {
                        python::examine(plan, seed, &worker.watch, &self.skipping)
                    }
                    plan => examine(plan, seed, first, &worker.watch),
                }));
            if worker.watch.stop.load(SeqCst) {
                return;
            }
            let crashed = |_| {
                Some(Failure::unexplained(
                    seed,
                    Verdict::Failed,
                    "The program panicked outside its tasks.".into(),
                ))
            };
            if let Some(failure) = examined.unwrap_or_else(crashed) {
                self.add(failure);
                while self.failures().len() > BACKLOG && !worker.watch.stop.load(Relaxed) {
                    worker.seed.store(seed + 1, SeqCst);
                    worker.watch.runs.fetch_add(1, Relaxed);
                    thread::sleep(Duration::from_millis(1));
                }
            }
        }
        worker.seed.store(u64::MAX, SeqCst);
        self.leader.unpark();
    }

    fn add(&self, failure: Failure) {
        if !self.hunt.all {
            self.end.fetch_min(failure.seed + 1, SeqCst);
        }
        self.failures().insert(failure.seed, failure);
    }

    /// Stops a run that has timed out. A step that never returns cannot be stopped, so its thread is left behind.
    fn replace_if_stuck(self: &Arc<Self>, seen: &mut Seen) {
        let timeout = self.hunt.plan.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let seed = seen.worker.seed.load(SeqCst);
        let runs = seen.worker.watch.runs.load(SeqCst);
        if runs != seen.runs || runs == 0 || seen.worker.watch.waits.load(SeqCst) {
            (seen.runs, seen.since) = (runs, Instant::now());
        } else if seed != u64::MAX && seen.since.elapsed() > timeout {
            seen.worker.watch.expired.store(true, SeqCst);
            let plan = &self.hunt.plan;
            let shutdown = if plan.is_python() {
                plan.grace() + LAST_CHANCE + PATIENCE
            } else {
                Duration::ZERO
            };
            if seen.since.elapsed() < timeout + shutdown + PATIENCE {
                return;
            }
            seen.worker.watch.stop.store(true, SeqCst);
            let seconds = timeout.as_secs_f64();
            let text = format!("Stopped by the timeout: the run had not ended after {seconds} s.");
            self.add(Failure::unexplained(seed, Verdict::Stopped, text));
            *seen = self.hire(seed);
        }
    }
}
