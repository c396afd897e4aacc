//! Signals, and the other ways for this process to end.

use std::cell::Cell;
use std::io::{self};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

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
