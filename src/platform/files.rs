//! Private folders, and waiting for descriptors.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

/// A folder for this user's loopdbg alone, which lasts between runs.
pub(crate) fn private_folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let temporary = Some(std::env::temp_dir()).filter(|it| !it.as_os_str().is_empty());
    let folder =
        std::path::absolute(temporary.unwrap_or("/tmp".into()))?.join(format!("loopdbg-{user}"));
    // A missing temporary folder is not made, because the program would then use it too.
    match std::fs::DirBuilder::new().mode(0o700).create(&folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let facts = folder.symlink_metadata()?;
    if facts.uid() != user || facts.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is open to other users", folder.display())));
    }
    Ok(folder)
}

/// A file with no name, which is gone once it is closed.
pub(crate) fn temporary_file() -> io::Result<File> {
    tempfile::tempfile_in(private_folder()?)
}

/// Whether a folder that was found by searching may have its programs run. Anybody could have put
/// one in a shared folder such as `/tmp`.
pub(crate) fn is_trusted(folder: &Path) -> bool {
    let is_ours = |owner| owner == 0 || owner == rustix::process::geteuid().as_raw();
    let is_shared = |parent: &Path| parent.metadata().is_ok_and(|it| it.mode() & 0o002 != 0);
    folder.symlink_metadata().is_ok_and(|it| is_ours(it.uid()))
        || !folder.parent().is_some_and(is_shared)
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
