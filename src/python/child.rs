//! The Python process, and the records that come from it.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::records::{Flaw, Reader, Record};
use super::{Mode, Script, install};
use crate::event::{Event, Stream};
use crate::platform::{self, Job, Placement, Received, Relay, Spools};
use crate::run::{Clock, Streams};

/// The size of the driver's buffer. It starts with a stream position, the byte that tells of an
/// interrupt, and the byte that says that records were lost.
const SPILL_SIZE: usize = 1 << 18;
const SPILL_INTERRUPT: u64 = 8;
const SPILL_HAS_GAP: usize = 9;
const SPILL_START: usize = 16;

/// What `boot.py` exits with under an old interpreter, and when it has no descriptors left.
const TOO_OLD: i32 = 97;
const TOO_MANY_FILES: i32 = 98;
const RAISE_ULIMIT: &str = "too many files are open to start Python; raise `ulimit -n`";

/// A process closes its descriptors a moment before it can be waited for.
const EXITING: Duration = Duration::from_millis(20);

pub(crate) struct Child {
    pub(super) job: Job,
    /// Present when the program stands in our place, with our input and our signals.
    relay: Option<Relay>,
    python: String,
    records: PipeReader,
    commands: Option<PipeWriter>,
    pokes: PipeWriter,
    spill: File,
    spools: Spools,
    /// `unread[at..]` has come and is not yet parsed.
    unread: Vec<u8>,
    at: usize,
    received: u64,
    /// When the pipe of records was found closed.
    closed: Option<Instant>,
    has_read_spill: bool,
    /// Whether the program closed the pipe of records, and some were lost for that.
    pub(super) has_gap: bool,
    status: Option<ExitStatus>,
}

/// What is fixed when the interpreter starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Setup {
    pub streams: Streams,
    pub clock: Clock,
    pub fixes_hash_order: bool,
    /// Whether it forks for each run.
    pub forks: bool,
}

pub(crate) enum Heard {
    Record(Record),
    /// Every record so far has been heard, and there may be more at once.
    CaughtUp,
    Silence,
    Garbled,
    Gone(ExitStatus),
}

#[derive(Clone, Copy)]
pub(super) enum Interrupter {
    User = 1,
    Loopdbg = 2,
}

impl Setup {
    /// For a run that only loopdbg looks at, and that is the same each time.
    pub const MUTED: Self =
        Self { streams: Streams::Muted, clock: Clock::Real, fixes_hash_order: true, forks: false };
}

impl Child {
    /// The error is a message for the user.
    pub fn start(script: &Script, setup: Setup) -> Result<Self, String> {
        let explain = |error: io::Error, cause: String| match Errno::from_io_error(&error) {
            Some(Errno::MFILE | Errno::NFILE) => RAISE_ULIMIT.into(),
            _ => format!("{cause}: {error}"),
        };
        let files = || -> io::Result<_> {
            let (boot, spill) = (install::boot_script()?, platform::temporary_file()?);
            spill.set_len(SPILL_SIZE as u64)?;
            Ok((boot, spill, Spools::new(setup.streams.kept())?))
        };
        let (boot, spill, spools) = files().map_err(|error| {
            let folder = std::env::temp_dir();
            explain(error, format!("cannot write in {}; set TMPDIR to another", folder.display()))
        })?;
        let mut command = Command::new(&script.python);
        command.arg(boot);
        Self::spawn(command, script, setup, spill, spools).map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied => {
                    ". Name Python 3.10 or newer, or its environment, with --python"
                }
                _ => "",
            };
            explain(error, format!("cannot start Python ({})", script.python.display())) + hint
        })
    }

    fn spawn(
        mut command: Command,
        script: &Script,
        Setup { streams, clock, fixes_hash_order, forks }: Setup,
        spill: File,
        spools: Spools,
    ) -> io::Result<Self> {
        let is_muted = streams == Streams::Muted;
        let wire = |stream| match spools.file(stream) {
            Some(file) => file.try_clone().map(Stdio::from),
            None => Ok(if is_muted { Stdio::null() } else { Stdio::inherit() }),
        };
        let relay = streams.is_foreground().then(Relay::open).transpose()?;
        command.stdin(if relay.is_some() { Stdio::inherit() } else { Stdio::null() });
        command.stdout(wire(Stream::Stdout)?).stderr(wire(Stream::Stderr)?);
        if fixes_hash_order && std::env::var_os("PYTHONHASHSEED").is_none() {
            command.env("PYTHONHASHSEED", "0");
        }
        let mode = match script.mode {
            Mode::File => "file",
            Mode::Module => "module",
            Mode::Check => "check",
        };
        let ((records, their_records), (their_commands, commands)) = (io::pipe()?, io::pipe()?);
        let (their_pokes, pokes) = io::pipe()?;
        let passed: [OwnedFd; 4] = [
            their_records.into(),
            their_commands.into(),
            spill.try_clone()?.into(),
            their_pokes.into(),
        ];
        let placement = relay.as_ref().map_or(Placement::Apart, Relay::placement);
        let job = Job::start(&mut command, placement, passed.into(), |command, fds| {
            let detailed = streams.kept().contains(&Stream::Stderr);
            let terminal = match streams {
                Streams::Muted | Streams::Unattended => "withheld",
                Streams::Kept => "lent",
                _ if placement == Placement::BesideUs => "shared",
                _ => "absent",
            };
            command.arg(format!(
                "fds={fds} mode={mode} detailed={detailed} terminal={terminal} clock={clock}{}",
                if forks { " forks=true" } else { "" }
            ));
            command.arg(&script.name).args(&script.args);
        })?;
        Ok(Self {
            job,
            relay,
            python: script.python.display().to_string(),
            records,
            commands: Some(commands),
            pokes,
            spill,
            spools,
            unread: Vec::new(),
            at: 0,
            received: 0,
            closed: None,
            has_read_spill: false,
            has_gap: false,
            status: None,
        })
    }

    /// The next record that has come, without waiting.
    pub fn next(&mut self) -> Heard {
        let mut reader = Reader(&self.unread[self.at..]);
        match (reader.record(), self.status) {
            (Ok(record), _) => {
                self.at = self.unread.len() - reader.0.len();
                Heard::Record(record)
            }
            (Err(_), Some(status)) => Heard::Gone(status),
            (Err(Flaw::Short), None) => Heard::CaughtUp,
            (Err(Flaw::Garbled), None) => Heard::Garbled,
        }
    }

    /// Keeps the processor until there is something to read, and says whether that came in time.
    pub fn spin(&self, time: Duration) -> bool {
        let started = Instant::now();
        while !platform::is_readable(&self.records, Duration::ZERO) {
            if started.elapsed() > time {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }

    /// The next record, if it comes in time.
    pub fn wait(&mut self, patience: Duration) -> Heard {
        self.unread.drain(..std::mem::take(&mut self.at));
        match self.closed {
            None if platform::is_readable(&self.records, patience) => {
                if self.fill() > 0 {
                    return self.next();
                }
                self.closed = Some(Instant::now());
            }
            None => {}
            Some(closed) if closed.elapsed() < EXITING => std::thread::sleep(EXITING / 100),
            Some(_) => std::thread::sleep(patience),
        }
        // The program can close the pipe and go on, or end while a fork of it holds the pipe.
        let Some(status) = self.job.status() else { return Heard::Silence };
        self.collect(status);
        self.next()
    }

    /// For how long the pipe of records has been closed.
    pub(super) fn closed_for(&self) -> Duration {
        self.closed.map(|closed| closed.elapsed()).unwrap_or_default()
    }

    /// Throws away what has come and cannot be read.
    pub(super) fn discard(&mut self) {
        self.at = self.unread.len();
    }

    /// Moves the bytes that come to `bytes`, unparsed.
    #[cfg(test)]
    pub fn wait_raw(&mut self, bytes: &mut Vec<u8>) -> Heard {
        let heard = self.wait(Duration::from_millis(100));
        bytes.append(&mut self.unread);
        self.at = 0;
        heard
    }

    fn fill(&mut self) -> usize {
        let mut chunk = [0; 1 << 14];
        let count = self.records.read(&mut chunk).unwrap_or(0);
        self.unread.extend(&chunk[..count]);
        self.received += count as u64;
        count
    }

    /// Kills the job, and collects the records that it had not sent.
    pub fn kill(&mut self) {
        if self.status.is_none() {
            let status = self.job.kill();
            self.collect(status);
        }
    }

    fn collect(&mut self, status: ExitStatus) {
        self.status = Some(status);
        while platform::is_readable(&self.records, Duration::ZERO) && self.fill() > 0 {}
        self.read_spill();
        self.relay.iter().for_each(|relay| relay.restore_terminal(status.code().is_some()));
    }

    /// Adds the records that will never come down the pipe.
    pub(super) fn read_spill(&mut self) {
        if std::mem::replace(&mut self.has_read_spill, true) {
            return;
        }
        let mut spill = vec![0; SPILL_SIZE];
        self.has_gap =
            self.spill.read_exact_at(&mut spill, 0).is_err() || spill[SPILL_HAS_GAP] != 0;
        if !self.has_gap
            && let Some(start) = spill.first_chunk()
            && let Some(sent) = self.received.checked_sub(u64::from_le_bytes(*start))
        {
            self.unread.extend(spill[SPILL_START..].get(sent as usize..).unwrap_or_default());
        }
    }

    /// A child that cannot be written to is gone, which [`Self::wait`] tells.
    pub fn send(&mut self, message: &[u8]) {
        let framed = [&(message.len() as u32).to_le_bytes(), message].concat();
        let _ = self.commands.as_mut().map(|commands| commands.write_all(&framed));
    }

    /// Lets the driver know that no answer will ever come.
    pub(super) fn hang_up(&mut self) {
        self.commands = None;
    }

    pub(super) fn tell_of_interrupt(&self, by: Interrupter) {
        // Without this byte, the driver only prints a traceback that it would have left out.
        let _ = self.spill.write_at(&[by as u8], SPILL_INTERRUPT);
    }

    /// The next signal to us that asks the program to end.
    pub(super) fn received_signal(&mut self) -> Option<Received> {
        self.relay.as_mut()?.receive(&mut self.job)
    }

    /// Asks for the records that are waiting and, with `where_it_is`, for a [`Record::Busy`].
    pub fn poke(&mut self, where_it_is: bool) {
        if platform::is_writable(&self.pokes) {
            let _ = self.pokes.write_all(if where_it_is { b"?" } else { b"." });
        }
    }

    /// What has been printed since the last call, up to these lengths of stdout and stderr.
    pub fn output(&self, lengths: [u64; 2]) -> Vec<Event> {
        self.spools.read_to(lengths)
    }

    /// Why the driver never said a word.
    pub fn failure_to_start(&self) -> Option<String> {
        let (python, status) = (&self.python, self.status?);
        (self.received == 0 && self.unread.first().is_none_or(|byte| *byte == 0)).then(|| {
            match status.code() {
                Some(TOO_OLD) => format!(
                    "{python} is too old: loopdbg needs Python 3.10 or newer; name one with --python"
                ),
                Some(TOO_MANY_FILES) => RAISE_ULIMIT.into(),
                _ => {
                    let said = self.spools.last_line(Stream::Stderr).map(|line| format!(": {line}"));
                    let said = said.unwrap_or_default();
                    format!("{python} ended before it ran the program ({status}){said}")
                }
            }
        })
    }
}
