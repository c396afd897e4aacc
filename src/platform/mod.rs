//! All that depends on the operating system. This is the Unix version.

mod files;
mod job;
mod orphans;
mod processes;
mod relay;
mod signals;
mod streams;
mod terminal;

pub(crate) use rustix::process::Signal;

pub(crate) use self::files::{
    is_readable, is_trusted, is_writable, private_folder, temporary_file,
};
pub(crate) use self::job::{Job, Placement};
pub(crate) use self::orphans::{OrphanScope, adopt_orphans};
pub(crate) use self::relay::{Received, Relay, leave_signals_to_other_threads};
pub(crate) use self::signals::{
    EXIT_HOOK, ScreenSignal, die_of, ending_signal, guarding_exit, interrupt_flag,
    pass_on_suspension, suspend, watch_signals,
};
pub(crate) use self::streams::{Console, Spools, mute_program};
pub(crate) use self::terminal::{Loan, stop_background_writers};
