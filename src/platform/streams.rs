//! Standard output and error: ours, and those of the program.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::event::{Event, Stream};

/// Our own standard output and error, which stay ours when the program's are diverted.
pub(crate) struct Console {
    pub out: File,
    pub err: File,
}

impl Console {
    pub fn open() -> io::Result<Self> {
        let out = io::stdout().as_fd().try_clone_to_owned()?.into();
        Ok(Self { out, err: io::stderr().as_fd().try_clone_to_owned()?.into() })
    }
}

/// Discards whatever a program in this process prints from now on.
pub(crate) fn mute_program() -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

/// The most output in one event.
const CHUNK: usize = 1 << 16;

/// No write to a file takes less.
const QUICKEST_WRITE: Duration = Duration::from_nanos(250);

/// Collects what a program prints. Files, unlike pipes, never make it wait.
pub(crate) struct Spools(Vec<(Stream, File, AtomicU64)>);

impl Spools {
    pub fn new(streams: &[Stream]) -> io::Result<Self> {
        let spool = |stream: &Stream| Ok((*stream, super::temporary_file()?, AtomicU64::new(0)));
        streams.iter().map(spool).collect::<io::Result<_>>().map(Self)
    }

    /// Spools for this process's own streams.
    pub fn divert(streams: &[Stream]) -> io::Result<Arc<Self>> {
        let spools = Self::new(streams)?;
        spools.file(Stream::Stdout).map(rustix::stdio::dup2_stdout).transpose()?;
        spools.file(Stream::Stderr).map(rustix::stdio::dup2_stderr).transpose()?;
        Ok(Arc::new(spools))
    }

    pub fn file(&self, stream: Stream) -> Option<&File> {
        self.0.iter().find(|spool| spool.0 == stream).map(|spool| &spool.1)
    }

    /// The last line that has something on it.
    pub fn last_line(&self, stream: Stream) -> Option<String> {
        let file = self.file(stream)?;
        let (length, mut end) = (file.metadata().ok()?.len(), [0; 512]);
        let count = file.read_at(&mut end, length.saturating_sub(512)).ok()?;
        String::from_utf8_lossy(&end[..count]).trim_end().lines().last().map(String::from)
    }

    /// What this process has printed since the last call.
    pub fn drain(&self) -> Vec<Event> {
        // The spool takes any write, and if it did not, the program would be the one to hear.
        let _ = io::stdout().flush();
        let mut lengths = [0; 2];
        for (stream, file, _) in &self.0 {
            lengths[*stream as usize] =
                rustix::fs::seek(file, rustix::fs::SeekFrom::End(0)).unwrap_or(0);
        }
        self.read_to(lengths)
    }

    /// Whether this thread can have printed since `looked`, which it moves on. Asking the kernel
    /// would cost more than most steps do, but for the same reason a quick step has printed nothing.
    #[inline]
    pub fn may_have_grown(looked: &mut Instant) -> bool {
        let _ = io::stdout().flush();
        let now = Instant::now();
        now - std::mem::replace(looked, now) > QUICKEST_WRITE
    }

    /// What is new, up to these lengths of stdout and stderr.
    pub fn read_to(&self, lengths: [u64; 2]) -> Vec<Event> {
        let mut events = Vec::new();
        for (stream, file, read) in &self.0 {
            if lengths[*stream as usize] <= read.load(Relaxed) {
                continue;
            }
            let wanted = || lengths[*stream as usize].saturating_sub(read.load(Relaxed)) as usize;
            let mut buffer = vec![0; wanted().min(CHUNK)];
            while let Ok(count @ 1..) =
                file.read_at(&mut buffer[..wanted().min(CHUNK)], read.load(Relaxed))
            {
                // A secret is recognised by its line, so lines stay whole.
                let last_break = buffer[..count].iter().rposition(|byte| *byte == b'\n');
                let count = last_break.filter(|_| count == CHUNK).map_or(count, |at| at + 1);
                read.fetch_add(count as u64, Relaxed);
                events.push(Event::Output { stream: *stream, bytes: buffer[..count].into() });
            }
        }
        events
    }
}
