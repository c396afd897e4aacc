//! A command that is still running, in a process group of its own as a shell's job is.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal};
use tempfile::NamedTempFile;

use super::{Ran, eventually};

pub struct Running {
    child: Child,
    /// Its standard output and error.
    streams: [NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [out, err] = streams.each_ref().map(|it| it.reopen().unwrap());
        Self { child: command.stdout(out).stderr(err).process_group(0).spawn().unwrap(), streams }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn printed(&self) -> [String; 2] {
        self.streams.each_ref().map(|it| std::fs::read_to_string(it).unwrap())
    }

    /// Waits for a text on either stream.
    #[track_caller]
    pub fn says(&mut self, text: &str) -> &mut Self {
        let all = || self.printed().concat();
        eventually(|| all().contains(text), || format!("no {text:?} in\n{}", all()));
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        super::signal(self.pid(), signal);
        self
    }

    pub fn signal_group(&mut self, signal: Signal) -> &mut Self {
        rustix::process::kill_process_group(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    #[track_caller]
    pub fn ends(&mut self) -> Ran {
        eventually(|| self.child.try_wait().unwrap().is_some(), || "it still runs".into());
        let [out, err] = self.printed();
        Ran { code: self.child.wait().unwrap().code(), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
