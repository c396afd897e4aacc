//! Sharing the controlling terminal with a program that we started.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use nix::sys::signal::{SigSet, SigmaskHow, Signal::SIGTTOU};
use rustix::fs::{FileType, OFlags};
use rustix::process::{Pid, Signal};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use super::job::{Ids, jobs};

const STREAMS: [BorrowedFd<'static>; 3] = [stdin(), stdout(), stderr()];

/// What a program can change about the terminal and about the streams that it shares with us.
pub(super) struct SavedModes {
    terminal: Option<File>,
    modes: Option<Termios>,
    flags: [Option<OFlags>; 3],
}

impl SavedModes {
    pub fn now() -> Self {
        let terminal = controlling_terminal().ok();
        // In the background the modes are the shell's, for editing its command line.
        let in_front = terminal.as_ref().filter(|it| is_in_front(it));
        let modes = in_front.and_then(|it| termios::tcgetattr(it).ok());
        Self { terminal, modes, flags: STREAMS.map(|fd| rustix::fs::fcntl_getfl(fd).ok()) }
    }

    pub fn has_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    pub fn restore(&self, unless_piped: bool) {
        for (fd, flags) in STREAMS.into_iter().zip(self.flags) {
            let _ = flags.map(|flags| rustix::fs::fcntl_setfl(fd, flags));
        }
        let is_piped = rustix::fs::fstat(stdout())
            .is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Fifo);
        if let (Some(terminal), Some(modes)) = (&self.terminal, &self.modes)
            && is_in_front(terminal)
            && !(unless_piped && is_piped)
        {
            let _ = termios::tcsetattr(terminal, OptionalActions::Now, modes);
        }
    }
}

/// The terminal, lent by the debugger to a program that was suspended for using it.
pub(crate) struct Loan {
    terminal: File,
    job: Ids,
    group: Pid,
    /// The modes that it was lent in.
    modes: Option<Termios>,
}

impl Loan {
    /// A loan to the job that waits for one, if any does. It has not begun.
    pub fn wanted() -> Option<Self> {
        let waits = |job: &&Ids| matches!(job.stopped_by(), Some(Signal::TTIN | Signal::TTOU));
        let job = *jobs().iter().find(waits)?;
        let group = rustix::process::getpgid(Some(job.program)).ok()?;
        Some(Self { terminal: controlling_terminal().ok()?, job, group, modes: None })
    }

    pub fn begin(&mut self) -> io::Result<()> {
        self.modes = Some(termios::tcgetattr(&self.terminal)?);
        termios::tcsetpgrp(&self.terminal, self.group)?;
        self.job.signal_groups(Signal::CONT);
        Ok(())
    }

    /// Whether the program is alive and has modes of its own in force, as while it hides a password.
    ///
    /// It also resumes the program after a Ctrl-Z, which no shell knows of and so none could undo.
    pub fn is_in_use(&self) -> bool {
        if self.job.stopped_by().is_some() {
            self.job.signal_groups(Signal::CONT);
        }
        let now = termios::tcgetattr(&self.terminal).ok();
        jobs().contains(&self.job)
            && now.map(|it| it.local_modes) != self.modes.as_ref().map(|it| it.local_modes)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(modes) = &self.modes else { return };
        // From the background, taking the terminal would suspend us.
        let mask = SigSet::from(SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK);
        let _ = termios::tcsetpgrp(&self.terminal, rustix::process::getpgrp());
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, modes);
        let _ = mask.map(|mask| mask.thread_set_mask());
    }
}

/// Has a program that writes to the terminal wait for a [`Loan`], and not spoil our screen.
pub(crate) fn stop_background_writers(terminal: &File) -> io::Result<()> {
    let mut modes = termios::tcgetattr(terminal)?;
    modes.local_modes |= LocalModes::TOSTOP;
    Ok(termios::tcsetattr(terminal, OptionalActions::Now, &modes)?)
}

fn controlling_terminal() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/tty")
}

fn is_in_front(terminal: &File) -> bool {
    termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp())
}
