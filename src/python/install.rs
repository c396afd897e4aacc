//! Puts the driver's files where Python can import them, and keep their bytecode between runs.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::platform;

macro_rules! files {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("driver/", $path)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "boot.py",
    "loopdbg.py",
    "_loopdbg/__init__.py",
    "_loopdbg/callbacks.py",
    "_loopdbg/clock.py",
    "_loopdbg/coroutines.py",
    "_loopdbg/forks.py",
    "_loopdbg/frames.py",
    "_loopdbg/hooks.py",
    "_loopdbg/idle.py",
    "_loopdbg/imports.py",
    "_loopdbg/lateness.py",
    "_loopdbg/libraries.py",
    "_loopdbg/loops.py",
    "_loopdbg/names.py",
    "_loopdbg/outside.py",
    "_loopdbg/playback.py",
    "_loopdbg/pokes.py",
    "_loopdbg/resources.py",
    "_loopdbg/script.py",
    "_loopdbg/sealed.py",
    "_loopdbg/skipping.py",
    "_loopdbg/system.py",
    "_loopdbg/tasks.py",
    "_loopdbg/values.py",
    "_loopdbg/waits.py",
    "_loopdbg/watch.py",
    "_loopdbg/wire.py"
];

/// The path of the script that starts the driver.
pub(super) fn boot_script() -> io::Result<PathBuf> {
    let version = rustc_hash::FxBuildHasher.hash_one(FILES);
    let folder = platform::private_folder()?.join(format!("driver-{version:016x}"));
    std::fs::create_dir_all(folder.join("_loopdbg"))?;
    for (path, text) in FILES.iter().filter(|(path, _)| !folder.join(path).exists()) {
        // Another loopdbg may be reading it already, so it must appear whole.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(folder.join(path))?;
    }
    Ok(folder.join("boot.py"))
}
