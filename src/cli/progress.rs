//! What `run` tells a terminal while a program goes on, so that its user knows when to stop it.

use std::time::{Duration, Instant};

use crate::diagnosis::{Knots, Summary};
use crate::event::StepNumber;
use crate::report::Words;
use crate::text::{grouped, harmless};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Progress {
    next_look: Instant,
    steps: StepNumber,
    /// How many looks in a row have found no new step.
    quiet_looks: u32,
    told: String,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            next_look: Instant::now() + LOOK_EVERY,
            steps: 0,
            quiet_looks: 0,
            told: String::new(),
        }
    }

    /// A whole line, and only when there is news, because the program writes to this terminal too.
    pub fn line(&mut self, run: &Summary) -> Option<String> {
        let started = Instant::now();
        (started >= self.next_look && run.ending.is_none()).then_some(())?;
        let is_quiet = std::mem::replace(&mut self.steps, run.steps) == run.steps;
        self.quiet_looks = if is_quiet { self.quiet_looks + 1 } else { 0 };
        let news = self.news(run);
        self.next_look = Instant::now() + LOOK_EVERY.max(started.elapsed() * 20);
        self.told = news.filter(|news| *news != self.told)?;
        Some(format!(
            "loopdbg: at step {}, {}. Ctrl-C gives the report.\n",
            grouped(run.steps),
            self.told
        ))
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
            Some(task) => Some(format!("{} has not returned", words.task(task))),
            None if self.quiet_looks < 4 || run.clock_held_by.is_empty() => None,
            None => Some(format!(
                "the program waits in real time, because of {}",
                harmless(&run.clock_held_by)
            )),
        }
    }
}
