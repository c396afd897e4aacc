//! A program that we started, with the processes that Ctrl-C would reach along with it.

use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::processes::{Process, table, with_descendants};

/// Waits for a pipe from us to close, which it does however we end, and then kills the job. It is
/// a process of its own so that it works on every Unix, and after the program has called `exec`.
const KEEPER: &str = "trap '' INT TERM HUP QUIT USR1 USR2 TSTP TTIN TTOU
read -r pid; read -r _; kill -s KILL -- ${pid:+$pid -$pid} 0";

/// The jobs that are alive. It is locked while one starts, so that no other child inherits its
/// descriptors or takes it for an orphan.
static JOBS: Mutex<Vec<Ids>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    /// In our process group, so that it has the terminal just as if the shell had started it.
    BesideUs,
    /// In a group of its own, which gets only the signals that we send.
    Apart,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ids {
    pub program: Pid,
    /// It leads the group of a job that is apart. The program does not, so it can call `setsid`.
    pub keeper: Pid,
}

pub(crate) struct Job {
    program: Child,
    keeper: Child,
    ids: Ids,
    placement: Placement,
    /// Beside us, the job's processes as last seen. They are told from others only by descent.
    members: Vec<Pid>,
    status: Option<ExitStatus>,
}

pub(super) fn jobs() -> MutexGuard<'static, Vec<Ids>> {
    JOBS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    /// The program inherits `passed`. `finish` gets their numbers, with commas between.
    pub fn start(
        command: &mut Command,
        placement: Placement,
        passed: Vec<OwnedFd>,
        finish: impl FnOnce(&mut Command, &str),
    ) -> io::Result<Self> {
        let mut jobs = jobs();
        // This binding is dropped before the lock is, also after an error.
        let passed = passed;
        let mut keeper = shell(KEEPER).stdout(Stdio::null()).process_group(0).spawn()?;
        if placement == Placement::Apart {
            command.process_group(keeper.id() as i32);
        }
        let numbers: Vec<_> = passed.iter().map(|fd| fd.as_raw_fd().to_string()).collect();
        finish(command, &numbers.join(","));
        let inheritable = |fd| rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::empty());
        passed.iter().try_for_each(inheritable)?;
        // With its pipe closed, the keeper ends.
        let program = command.spawn().inspect_err(|_| drop(keeper.wait()))?;
        if let Some(pipe) = &mut keeper.stdin {
            // A keeper that has been killed already cannot be helped.
            let _ = writeln!(pipe, "{}", program.id());
        }
        let ids = Ids { program: Pid::from_child(&program), keeper: Pid::from_child(&keeper) };
        jobs.push(ids);
        Ok(Self { program, keeper, ids, placement, members: vec![ids.program], status: None })
    }

    /// How the program ended, if it has. What it has left running is not touched.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.status = self.status.or_else(|| self.program.try_wait().ok().flatten());
        self.status
    }

    /// Whether a signal to our own process group reaches the program too.
    pub fn is_in_our_group(&self) -> bool {
        let group = rustix::process::getpgid(Some(self.ids.program));
        self.placement == Placement::BesideUs
            && group.ok().is_none_or(|group| group == rustix::process::getpgrp())
    }

    pub fn is_suspended(&self) -> bool {
        self.ids.stopped_by().is_some()
    }

    pub fn signal_program(&self, signal: Signal) {
        if self.status.is_none() {
            let _ = rustix::process::kill_process(self.ids.program, signal);
        }
    }

    /// Signals each process of the job once. One that has made a session or group of its own is
    /// meant to outlive the program, and is no part of the job.
    pub fn signal_all(&mut self, signal: Signal) {
        if self.placement == Placement::Apart {
            return self.ids.signal_groups(signal);
        }
        self.find_members();
        for member in &self.members {
            let _ = rustix::process::kill_process(*member, signal);
        }
    }

    /// Looks at what the program has started, which can no longer be told once it has ended.
    pub fn find_members(&mut self) {
        if self.placement == Placement::BesideUs {
            let groups = [Some(rustix::process::getpgrp()), Some(self.ids.program)];
            let found = with_descendants(&table(), &self.members).into_iter();
            let others = found.filter(|it| groups.contains(&it.group)).map(|it| it.id);
            let program = self.status.is_none().then_some(self.ids.program);
            self.members = others.filter(|id| Some(*id) != program).chain(program).collect();
        }
    }

    /// Whether any process of the job is left.
    pub fn has_survivors(&mut self) -> bool {
        self.find_members();
        let groups = [Some(self.ids.keeper), Some(self.ids.program)];
        let is_member = |it: &Process| match self.placement {
            Placement::Apart => groups.contains(&it.group) && it.id != self.ids.keeper,
            Placement::BesideUs => self.members.contains(&it.id),
        };
        table().iter().any(|it| is_member(it) && !it.is_zombie)
    }

    pub fn kill(&mut self) -> ExitStatus {
        // Finding the others takes time, in which the program must start no more.
        self.signal_program(Signal::STOP);
        self.signal_all(Signal::KILL);
        self.signal_program(Signal::KILL);
        *self.status.get_or_insert_with(|| self.program.wait().unwrap_or_default())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.status().is_none() {
            self.kill();
        }
        // The keeper must go before its pipe closes.
        let _ = self.keeper.kill();
        let _ = self.keeper.wait();
        jobs().retain(|ids| *ids != self.ids);
    }
}

impl Ids {
    /// The program is in the keeper's group, unless it has made one of its own.
    pub fn signal_groups(self, signal: Signal) {
        for group in [self.keeper, self.program] {
            let _ = rustix::process::kill_process_group(group, signal);
        }
    }

    /// The signal that has suspended the program, if one has.
    pub fn stopped_by(self) -> Option<Signal> {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = rustix::process::waitid(WaitId::Pid(self.program), options).ok()??;
        Signal::from_named_raw(status.stopping_signal()?)
    }
}

/// A helper process that listens on a pipe, and holds none of our streams open.
pub(super) fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env_clear().stdin(Stdio::piped()).stderr(Stdio::null());
    command
}
