//! The debugger on a screen in memory, for tests and the benchmark.

use std::sync::Arc;
use std::thread;

use crossterm::event::{Event, KeyCode};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::app::App;
use super::theme::Theme;
use super::{Opening, view};
use crate::at::At;
use crate::run::{Plan, Program};

/// A debugger with no terminal.
pub struct Headless {
    pub(super) app: App,
    pub(super) terminal: Terminal<TestBackend>,
}

impl Headless {
    /// Opens a program, with `tasks` tasks if it is a swarm.
    pub fn open(program: &Program, tasks: Option<u32>, width: u16, height: u16) -> Self {
        let plan = Plan::new("loopdbg".into(), vec![program.name.clone()], program.kind.clone());
        Self::of(Plan { tasks, ..plan }, width, height)
    }

    pub(crate) fn of(plan: Plan, width: u16, height: u16) -> Self {
        let opening =
            Opening { plan, run: None, at: At::Step(0), breakpoints: Vec::new(), spools: None };
        let waiter = thread::current();
        let app = App::new(opening, Theme { colours: true }, Arc::new(move || waiter.unpark()));
        let Ok(terminal) = Terminal::new(TestBackend::new(width, height));
        let mut this = Self { app, terminal };
        this.settle();
        this
    }

    /// Presses each key, and draws the frame that answers it.
    pub fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            self.app.input(&Event::Key(KeyCode::into(match key {
                '\t' => KeyCode::Tab,
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                '\x08' => KeyCode::Backspace,
                key => KeyCode::Char(key),
            })));
            self.draw();
        }
    }

    /// Works until nothing is left to do.
    pub fn settle(&mut self) {
        while let Some(patience) = self.app.work() {
            thread::park_timeout(patience);
        }
        self.draw();
    }

    /// The step under the cursor.
    pub fn step(&self) -> u64 {
        self.app.cursor
    }

    pub(super) fn draw(&mut self) {
        let Ok(_) = self.terminal.draw(|frame| view::draw(frame, &mut self.app));
    }
}
