//! A file that only its owner can read, and that replaces an older one only once it is whole.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

pub(crate) struct Destination {
    pub file: File,
    /// Deleted if this is dropped before [`Self::keep`].
    written_at: TempPath,
    path: PathBuf,
    format: Format,
}

/// The one kind of file that may be replaced, besides an empty one.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub name: &'static str,
    pub start: &'static [u8],
}

impl Destination {
    pub fn create(path: &Path, format: Format) -> io::Result<Self> {
        format.check(path)?;
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let (file, mut written_at) =
            tempfile::Builder::new().prefix(".loopdbg-").tempfile_in(folder)?.into_parts();
        // With nothing to lose it goes under its own name at once, so that a kill leaves it there.
        if path.symlink_metadata().is_err() {
            written_at.persist_noclobber(&path)?;
            written_at = TempPath::try_from_path(&path)?;
        }
        Ok(Self { file, written_at, path, format })
    }

    pub fn keep(mut self) -> io::Result<()> {
        // The program may have put a file of its own there meanwhile.
        if let Err(error) = self.format.check(&self.path) {
            self.written_at.disable_cleanup(*self.written_at == self.path);
            return Err(error);
        }
        Ok(self.written_at.persist(&self.path)?)
    }
}

impl Format {
    /// Whether a file of this format may be put at `path`.
    fn check(self, path: &Path) -> io::Result<()> {
        let Ok(old) = path.metadata() else { return Ok(()) };
        if !old.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        if old.len() > 0 && !self.is_of(path) {
            let name = self.name;
            return Err(io::Error::other(format!(
                "it exists and is not a {name}; name another file"
            )));
        }
        Ok(())
    }

    pub fn is_of(self, path: &Path) -> bool {
        let mut start = vec![0; self.start.len()];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == self.start
    }
}
