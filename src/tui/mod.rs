//! The debugger: a cursor over a history. Keys become actions, actions change the [`App`], and the
//! view draws it.

mod app;
mod breakpoint;
mod filter;
mod headless;
mod input;
mod jump;
mod keys;
mod layout;
mod picker;
mod search;
mod selection;
mod session;
mod source;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod travel;
mod view;
mod why;

use std::fs::File;
use std::io;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::widgets::Paragraph;

use self::app::App;
pub(crate) use self::breakpoint::Breakpoint;
pub use self::headless::Headless;
use self::keys::Action;
pub(crate) use self::terminal::restore as restore_terminal;
use self::terminal::{Message, Terminal};
use self::theme::Theme;
use crate::at::At;
use crate::event::Ending;
use crate::platform::{self, Loan, Spools};
use crate::recording::Draft;
use crate::run::{Plan, Program, Run, spawn_worker};

/// While the program or a jump is at work, frames come no faster than this.
const FRAME: Duration = Duration::from_millis(30);

/// How long a program that is resumed may take to send the records that it had made before.
const CATCHING_UP: Duration = Duration::from_millis(300);

/// What the debugger opens on.
pub(crate) struct Opening {
    pub plan: Plan,
    /// The plan's run, if it has been made already.
    pub run: Option<Run>,
    pub at: At,
    pub breakpoints: Vec<Breakpoint>,
    pub spools: Option<Arc<Spools>>,
}

/// Where the user was when they quit.
pub(crate) struct Leaving {
    pub plan: Plan,
    pub at: At,
    /// A recording of the run, if it may not repeat.
    pub draft: Option<Draft>,
}

/// The full screen, until it is dropped.
pub(crate) struct Screen {
    terminal: Terminal,
    theme: Theme,
}

impl Screen {
    /// `may_lend`: a program that we start may need the terminal.
    pub fn open(out: File, may_lend: bool) -> io::Result<Self> {
        Ok(Self { terminal: Terminal::open(out, may_lend)?, theme: Theme::from_environment() })
    }

    /// Gives nothing if the user quits.
    pub fn pick<'a>(&mut self, programs: &'a [Program]) -> io::Result<Option<&'a Program>> {
        picker::pick(&mut self.terminal, self.theme, programs)
    }

    /// Shows a word while `work` runs. Gives nothing if the user quits first.
    pub fn while_showing<T: Send + 'static>(
        &mut self,
        word: &str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<Option<T>> {
        let ((sender, result), notice) = (mpsc::channel(), self.terminal.notice());
        spawn_worker(move || {
            drop(sender.send(work()));
            notice();
        });
        loop {
            self.terminal.draw(|frame| {
                frame.render_widget(Paragraph::new(format!(" {word}  q quit")), frame.area())
            })?;
            match self.terminal.next(None)? {
                Some(Message::Input(Event::Key(key)))
                    if keys::action(key) == Some(Action::Quit) =>
                {
                    return Ok(None);
                }
                Some(Message::Notice) => return Ok(result.try_recv().ok()),
                Some(Message::End) => end_by_signal(),
                _ => {}
            }
        }
    }

    /// Runs the debugger until the user quits. Gives where they were, or why the program could not
    /// be run.
    pub fn debug(&mut self, opening: Opening) -> io::Result<Result<Leaving, String>> {
        let mut app = App::new(opening, self.theme, self.terminal.notice());
        // Most programs have begun by then, which spares the user a flash of empty panes.
        let mut is_untouched = true;
        let mut next_frame = Instant::now() + FRAME;
        while !app.quit {
            let mut patience = app.work();
            // After the first key the user is at work, and may be about to mend the file and reload.
            if is_untouched && let Some(Ending::Unable(why)) = &app.session.history.summary.ending {
                return Ok(Err(why.clone()));
            }
            if app.dirty {
                let wait = next_frame.saturating_duration_since(Instant::now());
                if wait.is_zero() || patience.is_none() {
                    self.terminal.draw(|frame| view::draw(frame, &mut app))?;
                    next_frame = Instant::now() + FRAME;
                } else {
                    patience = patience.min(Some(wait));
                }
            }
            // All the keys that are waiting share one frame, which comes before any other work.
            let mut answered = false;
            while !app.quit
                && let Some(message) = self.terminal.next(patience)?
            {
                patience = Some(Duration::ZERO);
                match message {
                    Message::Input(event) => answered |= app.input(&event),
                    Message::End => app.quit = true,
                    Message::Notice => {}
                }
            }
            is_untouched &= !answered;
            if answered && !app.quit {
                self.terminal.draw(|frame| view::draw(frame, &mut app))?;
            }
            if std::mem::take(&mut app.suspend) {
                self.terminal.suspend()?;
            }
            if let Some(loan) = app.session.plan.is_python().then(Loan::wanted).flatten() {
                self.lend(loan, &mut app)?;
            }
        }
        Ok(Ok(app.leave()))
    }

    /// Lets the program have the terminal, as for `getpass`, until it has moved on.
    fn lend(&mut self, loan: Loan, app: &mut App) -> io::Result<()> {
        let (started, mut first_seen) = (Instant::now(), None);
        let last = app.session.history.last();
        self.terminal.lend(loan, |has_set_modes| {
            while app.session.work() {}
            let summary = &app.session.history.summary;
            let progress = (app.session.history.last(), summary.loops.len());
            // The steps that it took before it was suspended come in only now.
            let has_moved =
                started.elapsed() > CATCHING_UP && *first_seen.get_or_insert(progress) != progress;
            let is_in_step = summary.loops.iter().any(|it| it.in_step().is_some());
            summary.ending.is_some()
                || has_moved
                || (has_set_modes && progress.0 > last && !is_in_step)
        })?;
        app.dirty = true;
        Ok(())
    }
}

/// Ends the process by the signal that asked for it, once its programs have shut down.
fn end_by_signal() -> ! {
    restore_terminal();
    crate::python::end_programs();
    platform::die_of(platform::ending_signal().unwrap_or(platform::Signal::TERM))
}
