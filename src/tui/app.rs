//! The debugger's state, and what each action does to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::Opening;
use super::breakpoint::Breakpoint;
use super::filter::{self, Filter};
use super::jump::{Goal, Jump, Seek};
use super::keys::{Action, Way};
use super::layout::{Pane, Scroll};
use super::search::SeedSearch;
use super::session::Session;
use super::theme::Theme;
use super::view::{Link, View};
use super::why::why;
use crate::at::At;
use crate::event::{On, StepNumber, TaskId};
use crate::history::Moment;
use crate::platform::Spools;
use crate::run::{Notice, Plan, Run};

/// Steps a second.
pub(super) const SPEEDS: [u32; 10] = [1, 2, 4, 8, 15, 30, 100, 1_000, 10_000, 100_000];

/// How often the screen is looked at while the program or a search is at work.
const PULSE: Duration = Duration::from_millis(100);

/// Keys wait for a jump this long, so that typing ahead works. After that they overtake it.
const TYPE_AHEAD: Duration = Duration::from_millis(500);

pub(super) struct App {
    pub session: Session,
    pub theme: Theme,
    pub cursor: StepNumber,
    pub selected: TaskId,
    /// Whether the selection stays put. If not, it follows the task that takes each step.
    pub pinned: bool,
    pub focus: Pane,
    /// The tab that a small screen shows.
    pub tab: Pane,
    pub enlarged: bool,
    pub scrolls: [Scroll; Pane::ALL.len()],
    /// How far the help is scrolled, while it is open.
    pub help: Option<usize>,
    pub filter: Filter,
    pub breakpoints: Vec<Breakpoint>,
    /// Steps to a column of the timeline.
    pub zoom: f64,
    pub count: Option<u64>,
    pub jump: Option<Jump>,
    pub search: Option<SeedSearch>,
    /// When the next step is due, while playing.
    pub playing: Option<Instant>,
    pub speed: usize,
    pub message: Option<String>,
    /// What a click does where, as last drawn. Later ones lie on top.
    pub links: Vec<(Rect, Link)>,
    pub typed_ahead: VecDeque<Event>,
    pub dirty: bool,
    pub suspend: bool,
    pub quit: bool,
    /// Where each jump came from.
    trail: Vec<(StepNumber, TaskId, bool)>,
    /// Whether `f` shrinks what it finds.
    shrinks: bool,
    spools: Option<Arc<Spools>>,
    notice: Notice,
}

impl App {
    pub fn new(opening: Opening, theme: Theme, notice: Notice) -> Self {
        let Opening { plan, run, at, breakpoints, spools } = opening;
        Self {
            shrinks: plan.shrink,
            session: Session::start(plan, run, spools.clone(), notice.clone()),
            theme,
            cursor: 0,
            selected: TaskId(0),
            pinned: false,
            focus: Pane::Tasks,
            tab: Pane::Source,
            enlarged: false,
            scrolls: Default::default(),
            help: None,
            filter: Filter::default(),
            breakpoints,
            zoom: 1.0,
            count: None,
            jump: (at != At::Step(0)).then(|| Jump::new(Goal::At(at), Way::Forward, 1, 0)),
            search: None,
            playing: None,
            speed: 1,
            message: None,
            links: Vec::new(),
            typed_ahead: VecDeque::new(),
            dirty: true,
            suspend: false,
            quit: false,
            trail: Vec::new(),
            spools,
            notice,
        }
    }

    pub fn moment(&self) -> Option<Moment<'_>> {
        self.session.history.at(self.cursor)
    }

    /// Does a slice of whatever is unfinished. Gives how long it can wait to be called again, or
    /// nothing if it can wait for a key or a notice.
    pub fn work(&mut self) -> Option<Duration> {
        let mut busy = self.session.work() | self.seek();
        if let Some((plan, run, at)) = self.search.as_ref().and_then(SeedSearch::found) {
            self.open(plan, run, at);
            busy = true;
        }
        while !self.is_typing_ahead()
            && let Some(event) = self.typed_ahead.pop_front()
        {
            busy |= self.handle(&event);
        }
        if let Some(moment) = self.session.history.at(self.cursor) {
            busy |= self.filter.search(moment, filter::SLICE);
        }
        let next_step = self.play();
        let pulses = self.session.is_running() || self.search.is_some() || self.jump.is_some();
        self.dirty |= busy || pulses;
        [busy.then_some(Duration::ZERO), next_step, pulses.then_some(PULSE)]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn is_typing_ahead(&self) -> bool {
        self.jump.as_ref().is_some_and(|jump| jump.started.elapsed() < TYPE_AHEAD)
            && self.playing.is_none()
    }

    /// The command that returns to this step.
    pub fn leave(self) -> String {
        let command = self.session.plan.command(At::Step(self.cursor));
        // The process is about to end, and freeing a long history would only delay that.
        std::mem::forget(self.session.history);
        command
    }

    pub fn act(&mut self, action: Action) {
        let typed = self.count.take();
        let count = typed.unwrap_or(1);
        self.message = None;
        match action {
            Action::Step(way) => self.start(Goal::Step, way, count),
            Action::Tick(way) => self.start(Goal::Tick, way, count),
            Action::Exception(way) => self.start(Goal::Exception, way, count),
            Action::Continue(way) => self.start(Goal::Breakpoint, way, count),
            Action::TaskStep(way) => self.start(Goal::TaskStep(self.selected), way, count),
            Action::Deadlock => self.jump_to(At::Deadlock),
            Action::Edge(way) => {
                let edge = if way == Way::Forward { At::End } else { At::Step(0) };
                self.jump_to(typed.map_or(edge, At::Step));
            }
            Action::Why => (0..count.min(10_000)).for_each(|_| self.ask_why()),
            Action::Return => self.go_back(count),
            Action::OpenLine => {
                match self.link_at_cursor().and_then(|link| Some((link.step?, link.task))) {
                    Some((step, task)) => self.visit(step, task),
                    None => self.say("This line tells of no step."),
                }
            }
            Action::ToggleBreakpoint => self.toggle_breakpoint(),
            Action::Play => self.playing = self.playing.xor(Some(Instant::now())),
            Action::Speed(way) => {
                self.speed = moved(self.speed, way, 1).min(SPEEDS.len() - 1);
                self.playing = self.playing.map(|_| Instant::now());
                self.say(format!(
                    "Playing goes at {} a second.",
                    crate::text::count(SPEEDS[self.speed], "step")
                ));
            }
            Action::NextPane(way) => {
                let panes = Pane::ALL.len();
                self.focus_on(Pane::ALL[moved(self.focus as usize + panes, way, 1) % panes]);
            }
            Action::Move(way) => self.move_in_pane(way, count),
            Action::Page(way) => {
                let page = self.scrolls[self.focus as usize].area.height.max(1);
                self.move_in_pane(way, count.saturating_mul(page.into()));
            }
            Action::Enlarge => self.enlarged = !self.enlarged,
            Action::Filter => {
                self.filter.editing = true;
                self.focus_on(if self.focus == Pane::Timeline {
                    Pane::Timeline
                } else {
                    Pane::Tasks
                });
            }
            Action::Zoom(way) => {
                self.tab = Pane::Timeline;
                self.zoom = View::of(self).map_or(1.0, |view| view.zoomed(way, count));
            }
            Action::Seed(_) | Action::FailingSeed if !self.session.plan.uses_seed() => {
                self.say(
                    "This program has nothing random. Open it with --shuffle to vary its order.",
                );
            }
            Action::Seed(way) => self.change_seed(way, count),
            Action::FailingSeed if self.session.plan.seed >= Some(u64::MAX - 1) => {
                self.say("There is no later seed.")
            }
            Action::FailingSeed => {
                let plan = Plan { shrink: self.shrinks, ..self.session.plan.clone() };
                self.search = Some(SeedSearch::start(plan, self.notice.clone()));
            }
            Action::Reload
                if self.session.plan.is_python() || self.session.plan.against.is_some() =>
            {
                self.open(self.session.plan.clone(), None, At::Step(self.cursor));
            }
            Action::Reload => {
                self.say("This program is compiled in, so there is no file to run again.")
            }
            Action::Help => self.help = self.help.xor(Some(0)),
            Action::Cancel if typed.is_some() => {}
            Action::Cancel => self.cancel(),
            Action::Suspend => self.suspend = true,
            Action::Quit => self.quit = true,
        }
    }

    pub fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        self.tab = if pane.is_tab() { pane } else { self.tab };
    }

    pub fn select(&mut self, task: TaskId) {
        (self.selected, self.pinned) = (task, true);
        self.rehome(&[Pane::Tasks, Pane::Timeline, Pane::Source, Pane::Detail]);
    }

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

    /// Puts the pane's cursor on a row, and selects that row's task where rows are tasks.
    pub fn point(&mut self, pane: Pane, row: usize) {
        self.scrolls[pane as usize].cursor = Some(row);
        self.scrolls[pane as usize].adrift = false;
        if (!pane.is_tab() || pane == Pane::Timeline)
            && let Some(task) = self.link_at_cursor().and_then(|link| link.task)
        {
            self.select(task);
        }
    }

    fn say(&mut self, message: impl Into<String>) {
        self.message = Some(message.into());
    }

    fn jump_to(&mut self, at: At) {
        self.start(Goal::At(at), Way::Forward, 1);
    }

    fn start(&mut self, goal: Goal, way: Way, count: u64) {
        (self.jump, self.playing) = (Some(Jump::new(goal, way, count, self.cursor)), None);
        self.seek();
    }

    /// Takes the jump as far as it can go now, and says whether it got anywhere.
    fn seek(&mut self) -> bool {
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

    fn go(&mut self, step: StepNumber) {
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

    /// Lets these panes find the action again.
    fn rehome(&mut self, panes: &[Pane]) {
        for pane in panes.iter().filter(|pane| **pane != Pane::Report) {
            let scroll = &mut self.scrolls[*pane as usize];
            (scroll.cursor, scroll.adrift) = (None, false);
        }
    }

    fn leave_trail(&mut self, to: StepNumber) {
        if to != self.cursor {
            self.trail.push((self.cursor, self.selected, self.pinned));
        }
    }

    fn go_back(&mut self, count: u64) {
        let keep = self.trail.len().saturating_sub(count.max(1).try_into().unwrap_or(usize::MAX));
        let Some((step, selected, pinned)) = self.trail.drain(keep..).next() else {
            return self.say("There is no jump to come back from.");
        };
        (self.jump, self.playing) = (None, None);
        self.go(step);
        (self.selected, self.pinned) = (selected, pinned);
    }

    fn ask_why(&mut self) {
        let Some(view) = View::of(self).filter(|view| view.selected.is_some()) else { return };
        let knots = view.knots();
        let cycle = knots.and_then(|knots| knots.closed_in(knots.closed_at(self.selected)?));
        let reason = why(view.moment, view.words, self.selected, cycle);
        self.visit(reason.step, Some(reason.task));
        self.say(reason.text);
    }

    /// Takes the steps that are due, and gives the time until the next.
    fn play(&mut self) -> Option<Duration> {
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

    fn link_at_cursor(&self) -> Option<Link> {
        let view = View::of(self)?;
        Some(view.rows(self.focus, view.cursor(self.focus)).next()?.link)
    }

    fn move_in_pane(&mut self, way: Way, count: u64) {
        let Some(view) = View::of(self) else { return };
        let (pane, count) = (self.focus, count.try_into().unwrap_or(usize::MAX));
        // A first move in a queue picks its first row, unless that is picked already.
        let is_picked = self.link_at_cursor().is_none_or(|link| link.task == Some(self.selected));
        let count = if pane.is_tab() || is_picked { count } else { count.saturating_sub(1) };
        let row = moved(view.cursor(pane), way, count).min(view.len(pane).saturating_sub(1));
        self.point(pane, row);
    }

    fn toggle_breakpoint(&mut self) {
        let Some(view) = View::of(self) else { return };
        let (link, summary) =
            (self.link_at_cursor().unwrap_or_default(), &self.session.history.summary);
        let task = link
            .task
            .filter(|_| !self.focus.is_tab() && self.focus != Pane::Tasks)
            .or(view.selected);
        let (new, existing): (_, Vec<_>) = match (link.place, link.on, task) {
            (Some(place), ..) => (
                Breakpoint::Line(summary.path(place).into(), place.line.get()),
                self.breakpoints.iter().map(|it| it.is_on_line(view.moment, place)).collect(),
            ),
            (_, Some(On::Tick(tick)), _) => (
                Breakpoint::Tick(tick),
                self.breakpoints.iter().map(|it| *it == Breakpoint::Tick(tick)).collect(),
            ),
            (.., Some(task)) => (
                Breakpoint::Task(task.to_string()),
                self.breakpoints.iter().map(|it| it.is_on_task(view.moment, task)).collect(),
            ),
            _ => return,
        };
        let what = if let (Breakpoint::Task(_), Some(task)) = (&new, task) {
            view.words.task(task)
        } else {
            new.to_string()
        };
        if existing.contains(&true) {
            let mut existing = existing.into_iter();
            self.breakpoints.retain(|_| existing.next() == Some(false));
            self.say(format!("Removed the breakpoint on {what}."));
        } else {
            self.breakpoints.push(new);
            self.say(format!("Set a breakpoint on {what}. c continues to it, and C backwards."));
        }
    }

    fn change_seed(&mut self, way: Way, count: u64) {
        let seed = self.session.plan.seed.unwrap_or(0);
        match if way == Way::Forward { seed.checked_add(count) } else { seed.checked_sub(count) } {
            Some(seed) => self.open(
                Plan { shrink: false, ..self.session.plan.with_seed(seed) },
                None,
                At::Step(0),
            ),
            None => self.say("There is no such seed."),
        }
    }

    fn open(&mut self, plan: Plan, run: Option<Run>, at: At) {
        let session = Session::start(plan, run, self.spools.clone(), self.notice.clone());
        let old = std::mem::replace(&mut self.session, session);
        std::thread::spawn(move || drop(old));
        (self.search, self.pinned, self.scrolls) = (None, false, Default::default());
        self.trail.clear();
        self.filter.restart();
        self.go(0);
        self.selected = TaskId(0);
        self.jump_to(at);
    }

    /// Undoes the topmost thing.
    fn cancel(&mut self) {
        self.typed_ahead.clear();
        if self.jump.take().is_some() | self.search.take().is_some() | self.playing.take().is_some()
        {
            self.session.want(self.cursor);
            self.say("Cancelled.");
        } else if self.enlarged {
            self.enlarged = false;
        } else if !self.filter.text.is_empty() {
            self.filter.text.clear();
        } else {
            self.pinned = false;
            self.go(self.cursor);
        }
    }
}

pub(super) fn moved(from: usize, way: Way, by: usize) -> usize {
    if way == Way::Forward { from.saturating_add(by) } else { from.saturating_sub(by) }
}
