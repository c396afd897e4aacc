//! Python programs, in a child process under the user's own interpreter.
//!
//! The driver in `driver/` resumes, observes and reports. Here its records become events.

mod asyncio;
mod child;
mod coroutines;
mod environment;
mod holders;
mod install;
mod loops;
mod observed;
mod player;
mod records;
mod stopping;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub(crate) use self::child::{Child, Heard, Setup};
pub(crate) use self::records::Record;
pub(crate) use self::stopping::{await_programs, end_programs};

/// A Python program and how to start it.
#[derive(Debug, Clone)]
pub(crate) struct Script {
    pub python: PathBuf,
    pub mode: Mode,
    /// A path or a module's name.
    pub name: String,
    pub args: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// A file, or a folder or archive with a `__main__.py`.
    File,
    Module,
    /// The file defines a `run_all` to be tested.
    Check,
}

impl Script {
    /// `python` is the user's choice, if they made one.
    pub fn new(python: Option<&str>, mode: Mode, name: &str) -> Self {
        let script = (mode != Mode::Module).then(|| Path::new(name));
        let python = environment::interpreter(python, script);
        Self { python, mode, name: name.into(), args: Vec::new() }
    }

    /// The console script that is called `name`, such as `pytest`, if there is one.
    pub fn console(python: Option<&str>, name: &str) -> Option<Self> {
        let (python, path) = environment::console_script(python, name)?;
        let name = path.into_os_string().into_string().ok()?;
        Some(Self { python, mode: Mode::File, name, args: Vec::new() })
    }
}
