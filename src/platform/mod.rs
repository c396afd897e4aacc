//! All that depends on the operating system. This is the Unix version.

mod children;
mod signals;
mod streams;

pub(crate) use self::children::{
    is_readable, is_writable, kill_group, private_folder, spawn_passing,
};
pub(crate) use self::signals::{
    LAST_RITES, Signal, die_of, guarding_exit, interrupt_flag, suspend, watch_signals,
};
pub(crate) use self::streams::{Console, Spools, mute_program};
