//! Plays a run on a worker, so that whoever reads its events never waits for a step.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Code, Observer, Run, spawn_worker};
use crate::cache::prefetch_for_writing;
use crate::event::{Ending, Event, StepNumber, Stop};
use crate::platform::{Spools, guarding_exit};

/// The worker waits when this many events are unread.
const BACKLOG: usize = 1 << 15;

/// Buffered events are handed over once they are this many, or the reader has had none for this long.
const BATCH: usize = 1 << 13;
const BATCH_AGE: Duration = Duration::from_millis(5);

/// How often a quiet run is looked at, for an interrupt or the timeout.
const LOOK: Duration = Duration::from_millis(20);

/// Reading tiny batches would spend the program's time on waking this thread.
const SMALL_BATCH: usize = 2048;
const BATCH_TIME: Duration = Duration::from_micros(100);

/// How long a stopped run has to return from its step, before it is left behind.
const PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Feed {
    shared: Arc<Shared>,
    started: Instant,
    timeout: Option<Duration>,
    stopped_at: Option<Instant>,
    last_news: Instant,
    ended: bool,
}

/// Called from the worker when there are new events after a [`Feed::take`].
pub(crate) type Notice = Arc<dyn Fn() + Send + Sync>;

struct Shared {
    state: Mutex<State>,
    room: Condvar,
    stopping: AtomicBool,
    /// Whether the program is a process, which is always waited for because it can be killed.
    is_process: AtomicBool,
    notice: Notice,
    spools: Option<Arc<Spools>>,
}

struct State {
    events: Vec<Event>,
    /// Later events, which the reader takes only if the worker has gone quiet.
    buffered: Vec<Event>,
    /// The last step that the program may take for now.
    allowed: StepNumber,
    stop: Option<Stop>,
    wants_notice: bool,
    held_since: Option<Instant>,
    held_for: Duration,
}

impl Feed {
    /// `prepare` runs on the worker too, because making a large run takes time.
    pub fn start(
        prepare: impl FnOnce() -> Result<Run, String> + Send + 'static,
        allowed: StepNumber,
        timeout: Option<Duration>,
        spools: Option<Arc<Spools>>,
        notice: Notice,
    ) -> Self {
        let state = State {
            events: Vec::new(),
            buffered: Vec::new(),
            allowed,
            stop: None,
            wants_notice: true,
            held_since: None,
            held_for: Duration::ZERO,
        };
        let (state, stopping) = (Mutex::new(state), AtomicBool::new(false));
        let (room, is_process) = (Condvar::new(), AtomicBool::new(false));
        let shared = Arc::new(Shared { state, room, stopping, is_process, notice, spools });
        let worker = shared.clone();
        spawn_worker(move || {
            guarding_exit(|| {
                let mut inlet = Inlet { shared: &worker, looked: Instant::now() };
                let play = || {
                    let run = prepare();
                    let is_process = matches!(run, Ok(Run { code: Code::Python(_), .. }));
                    worker.is_process.store(is_process, Relaxed);
                    // What was printed before this run is not its own.
                    worker.spools.iter().for_each(|spools| drop(spools.drain()));
                    run.map(|run| run.play(&mut inlet)).err().map(Ending::Unable)
                };
                let panicked =
                    |_| Some(Ending::Broken("The program panicked outside its tasks.".into()));
                if let Some(ending) = catch_unwind(AssertUnwindSafe(play)).unwrap_or_else(panicked)
                {
                    inlet.observe(&mut vec![Event::Ended(Box::new(ending))], 0);
                }
            });
        });
        let started = Instant::now();
        Self { shared, started, timeout, stopped_at: None, last_news: started, ended: false }
    }

    /// Swaps the unread events into an empty `events`. The last of a run is its [`Event::Ended`].
    pub fn take(&mut self, events: &mut Vec<Event>) {
        if self.ended {
            return;
        }
        let mut state = self.shared.lock();
        std::mem::swap(&mut state.events, events);
        if events.is_empty() && self.last_news.elapsed() > BATCH_AGE {
            events.append(&mut state.buffered);
        }
        if !events.is_empty() {
            self.last_news = Instant::now();
        }
        state.wants_notice = true;
        let held =
            state.held_for + state.held_since.map(|since| since.elapsed()).unwrap_or_default();
        let (stop, is_held) = (state.stop, state.held_since.is_some());
        drop(state);
        if is_held {
            self.shared.room.notify_one();
        }
        self.ended = matches!(events.last(), Some(Event::Ended(_)));
        if self.timeout.is_some_and(|timeout| self.started.elapsed() > timeout + held) {
            self.stop(Stop::Timeout);
        }
        if let Some(stop) = stop
            && events.is_empty()
            && !self.shared.is_process.load(Relaxed)
            && self.stopped_at.is_some_and(|since| since.elapsed() > PATIENCE)
        {
            events.extend(self.shared.spools.iter().flat_map(|spools| spools.drain()));
            events.push(Event::Ended(Box::new(Ending::Stopped(stop))));
            self.ended = true;
        }
    }

    /// Shows `take` all the events, and none every so often while the program is quiet. The notice
    /// should unpark this thread.
    pub fn read_to_end<E>(
        mut self,
        interrupted: &AtomicBool,
        mut take: impl FnMut(&mut [Event]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut events = Vec::new();
        loop {
            if interrupted.load(Relaxed) {
                self.stop(Stop::Interrupted);
            }
            Event::clear(&mut events);
            self.take(&mut events);
            take(&mut events)?;
            match events.last() {
                Some(Event::Ended(_)) => return Ok(()),
                None => thread::park_timeout(LOOK),
                Some(_) if events.len() < SMALL_BATCH => thread::sleep(BATCH_TIME),
                Some(_) => {}
            }
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Lets the program run through this step, and no further.
    pub fn allow(&self, steps: StepNumber) {
        if std::mem::replace(&mut self.shared.lock().allowed, steps) < steps {
            self.shared.room.notify_one();
        }
    }

    pub fn stop(&mut self, stop: Stop) {
        self.shared.lock().stop.get_or_insert(stop);
        self.stopped_at.get_or_insert_with(Instant::now);
        self.shared.stopping.store(true, Relaxed);
        self.shared.room.notify_one();
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.stop(Stop::Interrupted);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A copy of every event would double the time that it takes to open a recording.
fn move_all(from: &mut Vec<Event>, to: &mut Vec<Event>) {
    if to.is_empty() { std::mem::swap(from, to) } else { to.append(from) }
}

/// The worker's end.
struct Inlet<'a> {
    shared: &'a Shared,
    /// When the spools were last known to hold nothing new.
    looked: Instant,
}

impl Inlet<'_> {
    /// What is in the spools was printed in the step that has just ended.
    fn add_output(&mut self, spools: &Spools, events: &mut Vec<Event>) {
        let printed = spools.drain();
        if !printed.is_empty() {
            let closes = |event: &Event| matches!(event, Event::StepEnded { .. } | Event::Ended(_));
            let at = events.iter().rposition(closes).unwrap_or(0);
            events.splice(at..at, printed);
        }
        self.looked = Instant::now();
    }

    fn hand_over(&self, mut state: MutexGuard<'_, State>, steps: StepNumber) {
        let State { events, buffered, .. } = &mut *state;
        move_all(buffered, events);
        let wants_notice = std::mem::take(&mut state.wants_notice);
        drop(state);
        if wants_notice {
            (self.shared.notice)();
        }
        let backlog = if self.shared.is_process.load(Relaxed) { usize::MAX } else { BACKLOG };
        let must_wait = |state: &mut State| {
            state.stop.is_none() && (steps > state.allowed || state.events.len() >= backlog)
        };
        let mut state = self.shared.lock();
        if must_wait(&mut state) {
            let since = Instant::now();
            state.held_since = Some(since);
            let woken = self.shared.room.wait_while(state, must_wait);
            state = woken.unwrap_or_else(PoisonError::into_inner);
            state.held_since = None;
            state.held_for += since.elapsed();
        }
    }
}

impl Observer for Inlet<'_> {
    fn records(&self) -> bool {
        true
    }

    fn observe(&mut self, events: &mut Vec<Event>, steps: StepNumber) {
        if let Some(spools) = &self.shared.spools {
            self.add_output(spools, events);
        }
        let mut state = self.shared.lock();
        move_all(events, &mut state.buffered);
        self.hand_over(state, steps);
    }

    #[inline]
    fn buffer(&mut self, events: &mut Vec<Event>, steps: StepNumber) {
        if let Some(spools) = &self.shared.spools
            && Spools::may_have_grown(&mut self.looked)
        {
            self.add_output(spools, events);
        }
        let mut state = self.shared.lock();
        // The reader has had this memory, and to win it back at each step would triple the cost.
        prefetch_for_writing(&state.buffered, events.len());
        state.buffered.append(events);
        if state.buffered.len() >= BATCH || steps > state.allowed {
            self.hand_over(state, steps);
        }
    }

    fn is_backlogged(&self) -> bool {
        self.shared.lock().events.len() >= BACKLOG
    }

    #[inline]
    fn stop(&self) -> Option<Stop> {
        if self.shared.stopping.load(Relaxed) { self.shared.lock().stop } else { None }
    }
}
