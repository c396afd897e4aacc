//! The actions that move the cursor through the run.

use std::time::{Duration, Instant};

use super::app::{App, SPEEDS};
use super::filter::{self};
use super::jump::{Goal, Jump, Seek};
use super::keys::Way;
use super::layout::Pane;
use super::view::View;
use super::why::why;
use crate::at::At;
use crate::event::{StepNumber, TaskId};

impl App {
    /// A jump to a recorded step, about `task` if there is one.
    pub fn visit(&mut self, step: StepNumber, task: Option<TaskId>) {
        (self.jump, self.playing) = (None, None);
        let step = step.min(self.session.history.last());
        self.leave_trail(step);
        self.go(step);
        if let Some(task) =
            task.filter(|task| self.moment().is_some_and(|it| task.index() < it.born))
        {
            self.selected = task;
        }
    }

    pub fn jump_to(&mut self, at: At) {
        self.start(Goal::At(at), Way::Forward, 1);
    }

    pub fn start(&mut self, goal: Goal, way: Way, count: u64) {
        (self.jump, self.playing) = (Some(Jump::new(goal, way, count, self.cursor)), None);
        self.seek();
    }

    /// Takes the jump as far as it can go now, and says whether it got anywhere.
    pub fn seek(&mut self) -> bool {
        let Some(jump) = &mut self.jump else { return false };
        let goal = jump.goal;
        match jump.seek(&self.session, &self.breakpoints) {
            Seek::Needs(step) => {
                self.session.want(step);
                return false;
            }
            Seek::Searching => return true,
            Seek::Nowhere(why) => self.say(why),
            Seek::Found(step, note) => {
                if goal != Goal::Step {
                    self.leave_trail(step);
                }
                // These are about whichever task takes the step.
                self.pinned &=
                    !matches!(goal, Goal::At(At::Deadlock) | Goal::Exception | Goal::Breakpoint);
                self.go(step);
                self.tab = if goal == Goal::At(At::Deadlock) { Pane::Report } else { self.tab };
                self.focus = if self.focus.is_tab() { self.tab } else { self.focus };
                self.playing = self.playing.filter(|_| note.is_none());
                self.message = note.or(self.message.take());
            }
        }
        self.jump = None;
        self.session.want(self.cursor);
        true
    }

    pub fn go(&mut self, step: StepNumber) {
        let last_loop = self.moment().map(|moment| moment.loop_index);
        self.cursor = step;
        self.session.want(step);
        self.rehome(&Pane::ALL);
        let Some(moment) = self.session.history.at(step) else { return };
        self.pinned &= self.selected.index() < moment.born && last_loop == Some(moment.loop_index);
        if !self.pinned {
            self.selected = moment.stepped().map_or(TaskId(0), |(task, _)| task);
        }
        self.filter.search(moment, filter::FIRST_SLICE);
    }

    fn leave_trail(&mut self, to: StepNumber) {
        if to != self.cursor {
            self.trail.push((self.cursor, self.selected, self.pinned));
        }
    }

    pub fn go_back(&mut self, count: u64) {
        let keep = self.trail.len().saturating_sub(count.max(1).try_into().unwrap_or(usize::MAX));
        let Some((step, selected, pinned)) = self.trail.drain(keep..).next() else {
            return self.say("There is no jump to come back from.");
        };
        (self.jump, self.playing) = (None, None);
        self.go(step);
        (self.selected, self.pinned) = (selected, pinned);
    }

    pub fn ask_why(&mut self) {
        let Some(view) = View::of(self).filter(|view| view.selected.is_some()) else { return };
        let knots = view.knots();
        let cycle = knots.and_then(|knots| knots.closed_in(knots.closed_at(self.selected)?));
        let reason = why(view.moment, view.words, self.selected, cycle);
        self.visit(reason.step, Some(reason.task));
        self.say(reason.text);
    }

    /// Takes the steps that are due, and gives the time until the next.
    pub fn play(&mut self) -> Option<Duration> {
        let due = self.playing.filter(|_| self.jump.is_none())?;
        let now = Instant::now();
        if now < due {
            return Some(due - now);
        }
        let steps = SPEEDS[self.speed].div_ceil(30);
        let pause = Duration::from_secs(steps.into()) / SPEEDS[self.speed];
        let history = &self.session.history;
        let is_hit = |step: &StepNumber| {
            history.at(*step).is_some_and(|it| self.breakpoints.iter().any(|b| b.is_hit(it)))
        };
        let reach = history.last().min(self.cursor + u64::from(steps));
        if !self.breakpoints.is_empty() && (self.cursor + 1..=reach).any(|step| is_hit(&step)) {
            self.start(Goal::Breakpoint, Way::Forward, 1);
        } else {
            let count = reach.saturating_sub(self.cursor);
            self.playing = Some(now + pause);
            if count > 0 || history.has_ended() {
                self.jump = Some(Jump::new(Goal::Step, Way::Forward, count, self.cursor));
                self.seek();
            }
        }
        self.dirty = true;
        Some(pause)
    }
}
