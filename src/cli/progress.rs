//! What `run` says while a program goes on, so that its user knows when to stop it.

use std::time::{Duration, Instant};

use crate::diagnosis::{Knots, Summary};
use crate::event::{Ending, Note, StepNumber, Stop};
use crate::report::{Explanation, Words, shutdown_so_far};
use crate::text::{grouped, harmless};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// After this many looks, a shutdown is taking long, and the report waits for it no more.
const SLOW_SHUTDOWN: u32 = 2;

/// A program may take this long to import its libraries, some of which run a command.
const START_UP: Duration = Duration::from_secs(3);

pub(super) struct Progress {
    /// A log gets only what a user must not miss.
    is_for_terminal: bool,
    started: Instant,
    next_look: Instant,
    steps: StepNumber,
    /// How many looks in a row have found no new step.
    quiet_looks: u32,
    shutdown_looks: u32,
    latest_news: String,
    notes_told: Vec<String>,
    /// The lines of the report that have been printed ahead of the end.
    pub reported: Vec<String>,
}

impl Progress {
    pub fn new(is_for_terminal: bool) -> Self {
        Self {
            is_for_terminal,
            started: Instant::now(),
            next_look: Instant::now() + LOOK_EVERY,
            steps: 0,
            quiet_looks: 0,
            shutdown_looks: 0,
            latest_news: String::new(),
            notes_told: Vec::new(),
            reported: Vec::new(),
        }
    }

    /// Whole lines, and only when there is news, because the program writes to this stream too.
    pub fn lines(&mut self, run: &Summary) -> Vec<String> {
        let started = Instant::now();
        if started < self.next_look {
            return Vec::new();
        }
        let lines = match run.ending {
            None => self.new_notes(run).into_iter().chain(self.new_news(run)).collect(),
            // After a signal, the program may shut down for as long as it likes.
            Some(Ending::Stopped(Stop::Interrupted)) => self.slow_shutdown(run),
            Some(_) => Vec::new(),
        };
        self.next_look = Instant::now() + LOOK_EVERY.max(started.elapsed() * 20);
        lines
    }

    fn slow_shutdown(&mut self, run: &Summary) -> Vec<String> {
        self.shutdown_looks += 1;
        if self.shutdown_looks != SLOW_SHUTDOWN {
            return Vec::new();
        }
        let lines = Explanation::of(run).lines.into_iter().chain(shutdown_so_far(run));
        self.reported = lines.map(|line| line.to_string()).collect();
        self.reported.clone()
    }

    fn new_notes(&mut self, run: &Summary) -> Vec<String> {
        let is_due =
            |note: &&Note| **note != Note::StartedProcess || self.started.elapsed() > START_UP;
        let lines = run
            .notes_that_matter()
            .filter(is_due)
            .map(|it| format!("loopdbg: {}", harmless(&it.to_string())));
        let new: Vec<_> = lines.filter(|line| !self.notes_told.contains(line)).collect();
        self.notes_told.extend_from_slice(&new);
        new
    }

    fn new_news(&mut self, run: &Summary) -> Option<String> {
        (self.is_for_terminal && run.is_watched()).then_some(())?;
        let is_quiet = std::mem::replace(&mut self.steps, run.steps) == run.steps;
        self.quiet_looks = if is_quiet { self.quiet_looks + 1 } else { 0 };
        self.latest_news = self.news(run).filter(|news| *news != self.latest_news)?;
        let (step, news) = (grouped(run.steps), &self.latest_news);
        Some(format!("loopdbg: at step {step}, {news}. Ctrl-C gives the report."))
    }

    fn news(&self, run: &Summary) -> Option<String> {
        let state = run.loops.get(run.current)?;
        let words = Words::new(run, state);
        if let Some(cycle) = Knots::find(state, false).cycles.first() {
            return Some(format!(
                "a wait cycle stands: {}",
                words.chain(cycle.links.iter().map(|link| link.task), 4)
            ));
        }
        match state.in_step() {
            _ if self.quiet_looks == 0 => None,
            // A step that only blocks may be asking the user for something.
            Some(_) if self.quiet_looks < 10 && run.stuck_step().is_some_and(|it| !it.spins) => {
                None
            }
            Some(task) => Some(format!("{} has not returned", words.task(task))),
            None if self.quiet_looks < 4 => None,
            None if run.clock_held_by.is_empty() => {
                Some(format!("every task waits, and {} could wake one", harmless(run.waker()?)))
            }
            None => Some(format!(
                "the program waits in real time, because of {}",
                harmless(&run.clock_held_by)
            )),
        }
    }
}
