//! All that depends on the operating system: descriptors and signals. This is the Unix version.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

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

/// No write to a file takes less.
const QUICKEST_WRITE: Duration = Duration::from_nanos(250);

/// Collects what a program prints. Files, unlike pipes, never make it wait.
pub(crate) struct Spools(Vec<(Stream, File, AtomicU64)>);

impl Spools {
    pub fn new(streams: &[Stream]) -> io::Result<Self> {
        let spool = |stream: &Stream| Ok((*stream, tempfile::tempfile()?, AtomicU64::new(0)));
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
            let mut buffer = [0; 4096];
            let wanted =
                || lengths[*stream as usize].saturating_sub(read.load(Relaxed)).min(4096) as usize;
            while let Ok(count @ 1..) = file.read_at(&mut buffer[..wanted()], read.load(Relaxed)) {
                read.fetch_add(count as u64, Relaxed);
                events.push(Event::Output { stream: *stream, bytes: buffer[..count].into() });
            }
        }
        events
    }
}

/// A folder for this user's loopdbg alone, which lasts between runs.
pub(crate) fn private_folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("loopdbg-{user}"));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let facts = folder.symlink_metadata()?;
    if facts.uid() != user || facts.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!(
            "{} is open to other users; set TMPDIR",
            folder.display()
        )));
    }
    Ok(folder)
}

/// Starts a child that inherits `passed`. `finish` gets their numbers, with commas between.
pub(crate) fn spawn_passing(
    command: &mut Command,
    passed: Vec<OwnedFd>,
    finish: impl FnOnce(&mut Command, &str),
) -> io::Result<Child> {
    // No other child may start while they are inheritable.
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _alone = SPAWNING.lock();
    let passed = passed;
    passed.iter().try_for_each(|fd| rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::empty()))?;
    finish(
        command,
        &passed.iter().map(|fd| fd.as_raw_fd().to_string()).collect::<Vec<_>>().join(","),
    );
    command.spawn()
}

/// Ends a child that leads a process group, and all that it started.
pub(crate) fn kill_group(child: &mut Child) -> ExitStatus {
    // Either may be gone already.
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(child),
        rustix::process::Signal::KILL,
    );
    let _ = child.kill();
    child.wait().unwrap_or_default()
}

pub(crate) fn is_readable(fd: &impl AsFd, patience: Duration) -> bool {
    poll(fd, PollFlags::IN, patience)
}

pub(crate) fn is_writable(fd: &impl AsFd) -> bool {
    poll(fd, PollFlags::OUT, Duration::ZERO)
}

fn poll(fd: &impl AsFd, flags: PollFlags, patience: Duration) -> bool {
    rustix::event::poll(&mut [PollFd::new(fd, flags)], patience.try_into().ok().as_ref())
        .is_ok_and(|ready| ready > 0)
}

/// A flag that Ctrl-C, a hang-up or a request to end sets. A second one ends the process.
pub(crate) fn interrupt_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Signal {
    /// The process is to end, by this signal.
    End(i32),
    Suspend,
    Resume,
}

/// Calls `tell` on a thread of its own for each signal that concerns a full-screen program.
pub(crate) fn watch_signals(tell: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            tell(match signal {
                SIGTSTP => Signal::Suspend,
                SIGCONT => Signal::Resume,
                _ => Signal::End(signal),
            });
        }
    });
    Ok(())
}

/// Stops this process and its launcher, such as `cargo run`, as Ctrl-Z would. Returns on resuming.
pub(crate) fn suspend() -> io::Result<()> {
    Ok(rustix::process::kill_current_process_group(rustix::process::Signal::STOP)?)
}

/// Ends the process as the signal would have, so that its parent sees the true cause.
pub(crate) fn die_of(signal: i32) -> ! {
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    std::process::exit(128 + signal)
}

/// What to do if a program ends the whole process from inside a task.
pub(crate) static LAST_RITES: OnceLock<fn()> = OnceLock::new();

/// Runs a program. `exit` skips every destructor but those of its thread's locals, so one of those
/// performs the [`LAST_RITES`].
pub(crate) fn guarding_exit(program: impl FnOnce()) {
    struct Guard(Cell<bool>);
    impl Drop for Guard {
        fn drop(&mut self) {
            if let Some(rites) = LAST_RITES.get().filter(|_| self.0.get()) {
                rites();
            }
        }
    }
    thread_local!(static RUNNING: Guard = const { Guard(Cell::new(false)) });
    RUNNING.with(|running| running.0.set(true));
    program();
    RUNNING.with(|running| running.0.set(false));
}
