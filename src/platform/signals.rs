//! Signals, and the other ways for this process to end.

use std::cell::Cell;
use std::io::{self};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use rustix::process::Signal;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::job::jobs;

/// The latest signal that asked us to end, or 0.
static ENDING: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// The signal that has asked us to end, if one has.
pub(crate) fn ending_signal() -> Option<Signal> {
    Signal::from_named_raw(ENDING.load(Relaxed) as i32)
}

/// Tells whether we were started with a signal ignored, as `nohup` does. Only Linux says.
pub(super) fn ignored_signals() -> impl Fn(Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    move |signal| ignored.is_some_and(|mask| mask & (1 << (signal.as_raw() - 1)) != 0)
}

/// A flag that Ctrl-C, a hang-up or a request to end sets. A second one ends the process.
pub(crate) fn interrupt_flag() -> io::Result<Arc<AtomicBool>> {
    let (flag, is_ignored) = (Arc::new(AtomicBool::new(false)), ignored_signals());
    for signal in [SIGINT, SIGTERM].into_iter().chain((!is_ignored(Signal::HUP)).then_some(SIGHUP))
    {
        signal_hook::flag::register_conditional_default(signal, flag.clone())?;
        signal_hook::flag::register_usize(signal, ENDING.clone(), signal as usize)?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum ScreenSignal {
    /// The process is to end, by the [`ending_signal`].
    End,
    Suspend,
    Resume,
}

/// Calls `tell` on a thread of its own for each signal that concerns a full-screen program. Once
/// `tell` says that nobody listens, Ctrl-C ends the process.
pub(crate) fn watch_signals(
    tell: impl Fn(ScreenSignal) -> bool + Send + 'static,
) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            let is_heard = tell(match signal {
                SIGTSTP => ScreenSignal::Suspend,
                SIGCONT => ScreenSignal::Resume,
                _ => {
                    ENDING.store(signal as usize, Relaxed);
                    ScreenSignal::End
                }
            });
            if !is_heard && signal == SIGINT {
                die_of(Signal::INT);
            }
        }
    });
    Ok(())
}

/// Has Ctrl-Z suspend the programs that we have started, along with us.
pub(crate) fn pass_on_suspension() -> io::Result<()> {
    let mut signals = Signals::new([SIGTSTP])?;
    std::thread::spawn(move || {
        for _ in &mut signals {
            let _ = with_jobs_suspended(|| signal_hook::low_level::raise(Signal::STOP.as_raw()));
        }
    });
    Ok(())
}

/// Suspends this process, its jobs and its launcher, such as `cargo run`. Returns on resuming.
pub(crate) fn suspend() -> io::Result<()> {
    with_jobs_suspended(|| Ok(rustix::process::kill_current_process_group(Signal::STOP)?))
}

fn with_jobs_suspended(suspend_us: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let jobs = jobs();
    jobs.iter().for_each(|job| job.signal_groups(Signal::STOP));
    let resumed = suspend_us();
    jobs.iter().for_each(|job| job.signal_groups(Signal::CONT));
    resumed
}

/// Ends the process as the signal would have, so that its parent sees the true cause.
pub(crate) fn die_of(signal: Signal) -> ! {
    let _ = signal_hook::low_level::emulate_default_handler(signal.as_raw());
    std::process::exit(128 + signal.as_raw())
}

/// What to do if a program ends the whole process from inside a task.
pub(crate) static EXIT_HOOK: OnceLock<fn()> = OnceLock::new();

/// Runs a program. `exit` skips every destructor but those of its thread's locals, so one of those
/// calls the [`EXIT_HOOK`].
pub(crate) fn guarding_exit(program: impl FnOnce()) {
    struct Guard(Cell<bool>);
    impl Drop for Guard {
        fn drop(&mut self) {
            if let Some(hook) = EXIT_HOOK.get().filter(|_| self.0.get()) {
                hook();
            }
        }
    }
    thread_local!(static RUNNING: Guard = const { Guard(Cell::new(false)) });
    RUNNING.with(|running| running.0.set(true));
    program();
    RUNNING.with(|running| running.0.set(false));
}
