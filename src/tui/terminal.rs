//! Owns the terminal: takes it, hears from it, and gives it back exactly once.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    Event,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;

use crate::platform::{self, Loan, ScreenSignal as Signal};
use crate::run::Notice;

/// The terminal, while it is ours.
static TAKEN: Mutex<Option<File>> = Mutex::new(None);

/// When the terminal may be lent, the keyboard's reader looks this often whether it must pause.
const KEYBOARD_LOOK: Duration = Duration::from_millis(50);

pub(super) enum Message {
    Input(Event),
    /// Another thread has news.
    Notice,
    /// A signal asks this process to end.
    End,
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
    keyboard: Arc<Keyboard>,
}

/// Lets the thread that reads the keyboard be paused.
#[derive(Default)]
struct Keyboard {
    is_paused: AtomicBool,
    reading: Mutex<()>,
}

/// Gives the terminal back, if it is still ours. It is safe from any thread.
pub(crate) fn restore() {
    if let Some(mut out) = TAKEN.lock().unwrap_or_else(PoisonError::into_inner).take() {
        // After a hang-up there is no terminal left to restore.
        let _ = execute!(
            out,
            DisableBracketedPaste,
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

fn take(out: &File) -> io::Result<()> {
    let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    terminal::enable_raw_mode()?;
    platform::stop_background_writers(out)?;
    let out = taken.insert(out.try_clone()?);
    execute!(out, EnterAlternateScreen, EnableMouseCapture, EnableBracketedPaste, cursor::Hide)
}

impl Terminal {
    /// `may_lend`: a program that we start may need the terminal.
    pub fn open(out: File, may_lend: bool) -> io::Result<Self> {
        let (sender, mail) = mpsc::channel();
        let signals = sender.clone();
        platform::watch_signals(move |signal| signals.send(Mail::Signal(signal)).is_ok())?;
        platform::EXIT_HOOK.get_or_init(|| restore);
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, out.try_clone()?));
        let this = Self {
            inner: ratatui::Terminal::new(backend)?,
            out,
            sender,
            mail,
            keyboard: Arc::default(),
        };
        take(&this.out)?;
        let (input, keyboard) = (this.sender.clone(), this.keyboard.clone());
        std::thread::spawn(move || {
            let error = loop {
                match if may_lend { keyboard.read() } else { event::read() } {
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
            Some(Mail::Signal(Signal::End)) => return Ok(Some(Message::End)),
            Some(Mail::Signal(Signal::Suspend)) => self.suspend()?,
            Some(Mail::Signal(Signal::Resume)) => {}
        }
        self.repaint().map(|resize| Some(Message::Input(resize)))
    }

    fn repaint(&mut self) -> io::Result<Event> {
        // `resize` repaints without asking the terminal for its cursor, as `clear` would.
        let (width, height) = terminal::size()?;
        self.inner.resize(Rect::new(0, 0, width, height))?;
        Ok(Event::Resize(width, height))
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        platform::suspend()?;
        take(&self.out)
    }

    /// Gives the terminal to the program until `is_done`, which is asked every so often, and told
    /// whether the program has had modes of its own in force.
    pub fn lend(
        &mut self,
        mut loan: Loan,
        mut is_done: impl FnMut(bool) -> bool,
    ) -> io::Result<()> {
        self.keyboard.pause();
        restore();
        writeln!(
            self.out,
            "The program is using the terminal. The debugger is back at its next step."
        )?;
        loan.begin()?;
        let mut has_set_modes = false;
        while platform::ending_signal().is_none() {
            let is_in_use = loan.is_in_use();
            has_set_modes |= is_in_use;
            if is_done(has_set_modes) && !is_in_use {
                break;
            }
            std::thread::sleep(KEYBOARD_LOOK / 10);
        }
        drop(loan);
        take(&self.out)?;
        self.keyboard.is_paused.store(false, Relaxed);
        self.repaint().map(drop)
    }
}

impl Keyboard {
    fn read(&self) -> io::Result<Event> {
        loop {
            let reading = self.reading.lock();
            if self.is_paused.load(Relaxed) {
                drop(reading);
                std::thread::sleep(KEYBOARD_LOOK);
            } else if event::poll(KEYBOARD_LOOK)? {
                return event::read();
            }
        }
    }

    /// Returns once no read is in progress.
    fn pause(&self) {
        self.is_paused.store(true, Relaxed);
        drop(self.reading.lock());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.keyboard.is_paused.store(true, Relaxed);
        restore();
        // Else ratatui tries again, and complains if the terminal has hung up.
        let _ = self.inner.show_cursor();
    }
}
