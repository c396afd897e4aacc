//! Starting, hearing and ending child processes.

use std::io::{self};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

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
