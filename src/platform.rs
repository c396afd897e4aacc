//! All that depends on the operating system: descriptors and signals. This is the Unix version.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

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

/// Collects what a program in this process prints. Files, unlike pipes, never make it wait.
pub(crate) struct Spools(Vec<(Stream, File, AtomicU64)>);

impl Spools {
    pub fn divert(streams: &[Stream]) -> io::Result<Arc<Self>> {
        let divert = |stream: &Stream| {
            let file = tempfile::tempfile()?;
            match stream {
                Stream::Stdout => rustix::stdio::dup2_stdout(&file)?,
                Stream::Stderr => rustix::stdio::dup2_stderr(&file)?,
            }
            Ok((*stream, file, AtomicU64::new(0)))
        };
        Ok(Arc::new(Self(streams.iter().map(divert).collect::<io::Result<_>>()?)))
    }

    /// What has been printed since the last call.
    pub fn drain(&self) -> Vec<Event> {
        // The spool takes any write, and if it did not, the program would be the one to hear.
        let _ = io::stdout().flush();
        let mut buffer = [0; 4096];
        let mut events = Vec::new();
        for (stream, file, read) in &self.0 {
            while let Ok(count @ 1..) = file.read_at(&mut buffer, read.load(Relaxed)) {
                read.fetch_add(count as u64, Relaxed);
                events.push(Event::Output { stream: *stream, bytes: buffer[..count].into() });
            }
        }
        events
    }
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
