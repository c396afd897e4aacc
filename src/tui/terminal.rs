//! Owns the terminal: takes it, hears from it, and gives it back exactly once.

use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossterm::event::{self, DisableMouseCapture, EnableMouseCapture, Event};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;

use crate::platform::{self, Signal};
use crate::run::Notice;

/// The terminal, while it is ours.
static TAKEN: Mutex<Option<File>> = Mutex::new(None);

pub(super) enum Message {
    Input(Event),
    /// Another thread has news.
    Notice,
}

enum Mail {
    Message(Message),
    Signal(Signal),
    Failed(io::Error),
}

pub(super) struct Terminal {
    inner: ratatui::Terminal<CrosstermBackend<BufWriter<File>>>,
    out: File,
    sender: Sender<Mail>,
    mail: Receiver<Mail>,
}

/// Gives the terminal back, if it is still ours. It is safe from any thread.
pub(crate) fn restore() {
    if let Some(mut out) = TAKEN.lock().unwrap_or_else(PoisonError::into_inner).take() {
        // After a hang-up there is no terminal left to restore.
        let _ = execute!(out, DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

fn take(out: &File) -> io::Result<()> {
    let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    terminal::enable_raw_mode()?;
    execute!(taken.insert(out.try_clone()?), EnterAlternateScreen, EnableMouseCapture, cursor::Hide)
}

impl Terminal {
    pub fn open(out: File) -> io::Result<Self> {
        let (sender, mail) = mpsc::channel();
        let signals = sender.clone();
        platform::watch_signals(move |signal| drop(signals.send(Mail::Signal(signal))))?;
        platform::LAST_RITES.get_or_init(|| restore);
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, out.try_clone()?));
        let this = Self { inner: ratatui::Terminal::new(backend)?, out, sender, mail };
        take(&this.out)?;
        let input = this.sender.clone();
        std::thread::spawn(move || {
            let error = loop {
                match event::read() {
                    Ok(event) => drop(input.send(Mail::Message(Message::Input(event)))),
                    Err(error) => break error,
                }
            };
            drop(input.send(Mail::Failed(error)));
        });
        Ok(this)
    }

    pub fn notice(&self) -> Notice {
        let sender = self.sender.clone();
        Arc::new(move || drop(sender.send(Mail::Message(Message::Notice))))
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.inner.draw(draw).map(drop)
    }

    /// Waits for a message, for ever if there is no `patience`. Signals are dealt with here.
    pub fn next(&mut self, patience: Option<Duration>) -> io::Result<Option<Message>> {
        let mail = match patience {
            Some(Duration::ZERO) => self.mail.try_recv().ok(),
            Some(patience) => self.mail.recv_timeout(patience).ok(),
            None => self.mail.recv().ok(),
        };
        match mail {
            None => return Ok(None),
            Some(Mail::Message(message)) => return Ok(Some(message)),
            Some(Mail::Failed(error)) => return Err(error),
            Some(Mail::Signal(Signal::End(signal))) => {
                restore();
                platform::die_of(signal);
            }
            Some(Mail::Signal(Signal::Suspend)) => self.suspend()?,
            Some(Mail::Signal(Signal::Resume)) => {}
        }
        // `resize` repaints without asking the terminal for its cursor, as `clear` would.
        let (width, height) = terminal::size()?;
        self.inner.resize(Rect::new(0, 0, width, height))?;
        Ok(Some(Message::Input(Event::Resize(width, height))))
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        platform::suspend()?;
        take(&self.out)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
        // Else ratatui tries again, and complains if the terminal has hung up.
        let _ = self.inner.show_cursor();
    }
}
