//! Python programs, in a child process under the user's own interpreter.
//!
//! The driver in `driver/` resumes, observes and reports. Here its records become events.

mod asyncio;
mod child;
mod coroutines;
mod holders;
mod install;
mod observed;
mod player;
mod records;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use self::child::{Child, Heard};
pub(crate) use self::records::Record;

/// A Python program and how to start it.
#[derive(Debug, Clone)]
pub(crate) struct Script {
    pub python: PathBuf,
    pub mode: Mode,
    /// A file's path or a module's name.
    pub name: String,
    pub args: Vec<String>,
    /// `auto`, `virtual` or `real`.
    pub clock: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    File,
    Module,
    /// The file defines a `run_all` to be tested.
    Check,
}

impl Script {
    /// `python` is the user's choice, if they made one.
    pub fn new(python: Option<&str>, mode: Mode, name: &str) -> Self {
        let active = || {
            std::env::var_os("VIRTUAL_ENV")
                .filter(|it| !it.is_empty())
                .map(|it| PathBuf::from(it).join("bin/python"))
        };
        let python = python.map(PathBuf::from).or_else(active).unwrap_or_else(|| "python3".into());
        Self { python, mode, name: name.into(), args: Vec::new(), clock: "auto".into() }
    }
}
