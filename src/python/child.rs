//! The Python process, and the records that come from it.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::records::{Flaw, Reader, Record};
use super::{Mode, Script, install};
use crate::event::{Event, Stream};
use crate::platform::{self, Spools};
use crate::run::Streams;

/// The size of the driver's buffer, and of the stream position that it starts with.
const SPILL_SIZE: usize = 1 << 18;
const SPILL_START: usize = 8;

/// What `boot.py` exits with under an old interpreter.
const TOO_OLD: i32 = 97;

pub(crate) struct Child {
    process: std::process::Child,
    python: String,
    records: PipeReader,
    commands: PipeWriter,
    pokes: PipeWriter,
    /// The child's process group is killed when this closes.
    _lifeline: PipeWriter,
    spill: File,
    spools: Spools,
    /// `unread[at..]` has come and is not yet parsed.
    unread: Vec<u8>,
    at: usize,
    received: u64,
    status: Option<ExitStatus>,
}

pub(crate) enum Heard {
    Record(Record),
    /// Every record so far has been heard, and there may be more at once.
    CaughtUp,
    Silence,
    Garbled,
    Gone(ExitStatus),
}

impl Child {
    /// The error is a message for the user.
    pub fn start(script: &Script, streams: Streams, options: &str) -> Result<Self, String> {
        Self::try_start(script, streams, options).map_err(|error| {
            let python = script.python.display();
            format!("cannot start Python ({python}): {error}. loopdbg needs 3.10 or newer; name one with --python")
        })
    }

    fn try_start(script: &Script, streams: Streams, options: &str) -> io::Result<Self> {
        let ((records, their_records), (their_commands, commands)) = (io::pipe()?, io::pipe()?);
        let ((their_lifeline, lifeline), (their_pokes, pokes)) = (io::pipe()?, io::pipe()?);
        let spill = tempfile::tempfile()?;
        spill.set_len(SPILL_SIZE as u64)?;
        let spools = Spools::new(streams.kept())?;
        let wire = |stream| match spools.file(stream) {
            Some(file) => file.try_clone().map(Stdio::from),
            None => Ok(if streams == Streams::Muted { Stdio::null() } else { Stdio::inherit() }),
        };
        let mut command = Command::new(&script.python);
        let has_input =
            matches!(streams, Streams::Inherited | Streams::StdoutKept | Streams::Recorded);
        command.stdin(if has_input { Stdio::inherit() } else { Stdio::null() });
        command.stdout(wire(Stream::Stdout)?).stderr(wire(Stream::Stderr)?);
        command.env(
            "PYTHONHASHSEED",
            std::env::var_os("PYTHONHASHSEED").unwrap_or_else(|| "0".into()),
        );
        // Unbuffered, so that output belongs to its step and survives a kill.
        command.arg("-u").arg(install::boot_script()?);
        let mode = match script.mode {
            Mode::File => "file",
            Mode::Module => "module",
            Mode::Check => "check",
        };
        let passed = vec![
            their_records.into(),
            their_commands.into(),
            spill.try_clone()?.into(),
            their_lifeline.into(),
            their_pokes.into(),
        ];
        let process = platform::spawn_passing(&mut command, passed, |command, fds| {
            let detailed = matches!(streams, Streams::Kept | Streams::Recorded);
            command.arg(format!("fds={fds} mode={mode} detailed={detailed} {options}"));
            command.arg(&script.name).args(&script.args);
        })?;
        let python = script.python.display().to_string();
        let (unread, status) = (Vec::new(), None);
        Ok(Self {
            process,
            python,
            records,
            commands,
            pokes,
            _lifeline: lifeline,
            spill,
            spools,
            unread,
            at: 0,
            received: 0,
            status,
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
        if platform::is_readable(&self.records, patience) {
            if self.fill() == 0 {
                // The program may have closed our pipe, and not be ending at all.
                let has_ended = |_| {
                    matches!(self.process.try_wait(), Ok(Some(_))) || {
                        std::thread::sleep(Duration::from_micros(200));
                        false
                    }
                };
                (0..2000).any(has_ended);
                self.end();
            }
        } else if matches!(self.process.try_wait(), Ok(Some(_))) {
            // A process that it forked still holds the pipe.
            self.end();
        } else {
            return Heard::Silence;
        }
        self.next()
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

    /// Kills whatever is left, and collects the records that it had not sent.
    pub fn end(&mut self) {
        if self.status.is_some() {
            return;
        }
        self.status = Some(platform::kill_group(&mut self.process));
        while platform::is_readable(&self.records, Duration::ZERO) && self.fill() > 0 {}
        let mut spill = Vec::new();
        if self.spill.read_to_end(&mut spill).is_ok()
            && let Some((start, records)) = spill.split_first_chunk::<SPILL_START>()
        {
            let sent = self.received.checked_sub(u64::from_le_bytes(*start));
            self.unread
                .extend(sent.and_then(|sent| records.get(sent as usize..)).unwrap_or_default());
        }
    }

    /// A child that cannot be written to is gone, which [`Self::wait`] tells.
    pub fn send(&mut self, message: &[u8]) {
        let _ = self.commands.write_all(&[&(message.len() as u32).to_le_bytes(), message].concat());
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
    pub fn failure_to_start(&self, status: ExitStatus) -> Option<String> {
        (self.received == 0 && self.unread.first().is_none_or(|byte| *byte == 0)).then(|| {
            match status.code() {
                Some(TOO_OLD) => format!(
                    "{} is too old: loopdbg needs Python 3.10 or newer; name one with --python",
                    self.python
                ),
                _ => format!(
                    "{} did not start loopdbg's driver ({status}); is it Python 3.10 or newer?",
                    self.python
                ),
            }
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.status.is_none() {
            platform::kill_group(&mut self.process);
        }
    }
}
