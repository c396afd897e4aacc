//! Where a key sends the cursor. The answer may have to wait for the program, or for a search.

use std::time::{Duration, Instant};

use super::breakpoint::Breakpoint;
use super::keys::Way;
use super::session::Session;
use crate::at::At;
use crate::event::{StepNumber, TaskId, TaskState};
use crate::history::Steps;

/// How many steps are tested for breakpoints before the next look at the keyboard, at first and then.
const FIRST_SLICE: StepNumber = 256;
const SLICE: StepNumber = 16_384;

/// `d` waits this long for the end of the run, before it settles for a cycle that stands so far.
const WAIT_FOR_END: Duration = Duration::from_secs(2);

pub(super) struct Jump {
    pub goal: Goal,
    pub way: Way,
    /// How many times over.
    pub count: u64,
    /// The cursor, or as far as a search has come.
    pub from: StepNumber,
    pub started: Instant,
    slice: StepNumber,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// Steps from the cursor, which is no jump to come back from.
    Step,
    At(At),
    Tick,
    TaskStep(TaskId),
    Exception,
    Breakpoint,
}

pub(super) enum Seek {
    /// With something to say of it.
    Found(StepNumber, Option<String>),
    Nowhere(String),
    /// The program must first run to this step.
    Needs(StepNumber),
    Searching,
}

impl Jump {
    pub fn new(goal: Goal, way: Way, count: u64, from: StepNumber) -> Self {
        Self { goal, way, count: count.max(1), from, started: Instant::now(), slice: FIRST_SLICE }
    }

    pub fn seek(&mut self, session: &Session, breakpoints: &[Breakpoint]) -> Seek {
        let history = &session.history;
        let (last, ended) = (history.last(), history.has_ended());
        let step = |step: StepNumber, past_the_end: String| match step {
            _ if step <= last => Seek::Found(step, None),
            _ if ended => Seek::Found(last, Some(past_the_end)),
            _ => Seek::Needs(step),
        };
        let later = if self.way == Way::Forward { "later" } else { "earlier" };
        match (self.goal, self.way) {
            (Goal::Step, Way::Forward) => {
                step(self.from.saturating_add(self.count), "This is the last step.".into())
            }
            (Goal::Step, Way::Back) if self.from == 0 => Seek::Nowhere("This is the start.".into()),
            (Goal::Step, Way::Back) => Seek::Found(self.from.saturating_sub(self.count), None),
            (Goal::At(At::Step(wanted)), _) => {
                step(wanted, format!("The run has no step {wanted}: this is its last."))
            }
            (Goal::At(At::End), _) if ended => Seek::Found(last, None),
            (Goal::At(At::End), _) => Seek::Needs(StepNumber::MAX),
            (Goal::At(At::Deadlock), _) => {
                match session.explanation.deadlock_step(&history.summary) {
                    Some(step) if ended || self.started.elapsed() > WAIT_FOR_END => {
                        Seek::Found(step, None)
                    }
                    None if ended => Seek::Nowhere("This run has no deadlock.".into()),
                    _ => Seek::Needs(StepNumber::MAX),
                }
            }
            (Goal::Tick, Way::Forward) => {
                // Step 0 is in the tick that step 1 starts.
                self.from = self.from.max(1);
                let none = Seek::Found(last, Some("There is no later tick.".into()));
                self.nth(history.tick_starts(), last, ended, none)
            }
            (Goal::Tick, Way::Back) => {
                self.nth(history.tick_starts(), last, ended, Seek::Found(0, None))
            }
            (Goal::Exception, _) => self.nth(
                history.exceptions(),
                last,
                ended,
                Seek::Nowhere(format!("There is no {later} exception.")),
            ),
            (Goal::TaskStep(task), _) => {
                let Some(moment) =
                    history.at(self.from).filter(|moment| task.index() < moment.born)
                else {
                    return Seek::Nowhere("No task is selected.".into());
                };
                let is_over = ended || moment.task(task).state() == TaskState::Finished;
                let name = crate::text::harmless(&moment.task(task).name);
                self.nth(
                    moment.all_steps(task),
                    last,
                    is_over,
                    Seek::Nowhere(format!("{name} takes no {later} step.")),
                )
            }
            (Goal::Breakpoint, _) => self.search(session, breakpoints),
        }
    }

    /// The `count`th of `steps` from the cursor, or the furthest there is.
    fn nth(&self, steps: Steps<'_>, last: StepNumber, is_whole: bool, none: Seek) -> Seek {
        let count = usize::try_from(self.count).unwrap_or(usize::MAX);
        let found = match self.way {
            Way::Forward => {
                let later = steps.after(self.from).through(last);
                if later.len() < count && !is_whole {
                    return Seek::Needs(StepNumber::MAX);
                }
                later.clone().nth(count - 1).or(later.last())
            }
            Way::Back => {
                let mut earlier = steps.through(self.from.saturating_sub(1));
                earlier.nth(earlier.len().saturating_sub(count))
            }
        };
        found.map_or(none, |step| Seek::Found(step, None))
    }

    fn search(&mut self, session: &Session, breakpoints: &[Breakpoint]) -> Seek {
        let history = &session.history;
        let edge = if self.way == Way::Forward { history.last() } else { 0 };
        if breakpoints.is_empty() {
            self.from = edge;
        }
        for _ in 0..std::mem::replace(&mut self.slice, SLICE) {
            if self.from == edge {
                let why = if breakpoints.is_empty() {
                    "There are no breakpoints; b sets one. Backspace goes back."
                } else {
                    "No breakpoint was hit. One on a line stops only where a task awaits or raises."
                };
                let is_whole = self.way == Way::Back || history.has_ended();
                return if is_whole {
                    Seek::Found(edge, Some(why.into()))
                } else {
                    Seek::Needs(StepNumber::MAX)
                };
            }
            self.from = if self.way == Way::Forward { self.from + 1 } else { self.from - 1 };
            let Some(moment) = history.at(self.from) else { continue };
            if let Some(hit) = breakpoints.iter().find(|breakpoint| breakpoint.is_hit(moment)) {
                self.count -= 1;
                if self.count == 0 {
                    return Seek::Found(self.from, Some(format!("Breakpoint {hit}.")));
                }
            }
        }
        Seek::Searching
    }
}
