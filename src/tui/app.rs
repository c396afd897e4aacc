//! The debugger's state, and what each action does to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::breakpoint::Breakpoint;
use super::filter::{self, Filter};
use super::jump::{Goal, Jump};
use super::keys::{Action, Way};
use super::layout::{Pane, Scroll};
use super::search::SeedSearch;
use super::session::Session;
use super::theme::Theme;
use super::view::{Link, View};
use super::{Leaving, Opening};
use crate::at::At;
use crate::event::{StepNumber, TaskId};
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
    /// Whether the user is being asked if `f` may run a Python program many times.
    pub is_confirming: bool,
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
    pub trail: Vec<(StepNumber, TaskId, bool)>,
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
            is_confirming: false,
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

    pub fn leave(mut self) -> Leaving {
        let draft = self.session.leave();
        // The process is about to end, and freeing a long history would only delay that.
        std::mem::forget(self.session.history);
        Leaving { plan: self.session.plan, at: At::Step(self.cursor), draft }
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
            Action::FailingSeed if self.session.plan.is_python() => self.is_confirming = true,
            Action::FailingSeed => self.search_seeds(),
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

    pub fn search_seeds(&mut self) {
        if self.session.plan.is_python() {
            self.session.stop();
        }
        let plan = Plan { shrink: self.shrinks, ..self.session.plan.clone() };
        self.search = Some(SeedSearch::start(plan, self.notice.clone()));
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.message = Some(message.into());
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
        self.session.stop();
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
