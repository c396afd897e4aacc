//! The recordings that loopdbg keeps unasked, because a run on the real clock may never repeat.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::time::SystemTime;

use super::Writer;
use crate::event::Event;
use crate::platform;

/// How many are kept, and the size at which each is cut short.
const COUNT: usize = 8;
const SIZE: u64 = 32 << 20;

const EXTENSION: &str = "loopdbg";

/// A recording without values. It leaves nothing behind unless it is kept.
pub(crate) struct Draft {
    /// A full disk must not end the run, so an error waits here until it matters.
    writer: io::Result<Writer<File>>,
}

pub(crate) struct Kept {
    pub path: String,
    /// Whether it holds the run to its end.
    pub is_whole: bool,
}

impl Draft {
    pub fn new() -> Self {
        Self { writer: platform::temporary_file().and_then(|file| Writer::new(file, false)) }
    }

    pub fn add(&mut self, event: &Event) {
        if let Ok(writer) = &mut self.writer
            && writer.written() < SIZE
            && let Err(error) = writer.add(event)
        {
            self.writer = Err(error);
        }
    }

    /// Call it after the last event. `name` is the program's.
    pub fn keep(self, name: &str) -> io::Result<Kept> {
        let writer = self.writer?;
        let is_whole = writer.written() < SIZE;
        let mut draft = writer.into_inner();
        let stem = name.split('.').next().unwrap_or_default().chars();
        let stem: String =
            stem.filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(24).collect();
        let folder = folder()?;
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(&format!("{stem}-"))
            .suffix(&format!(".{EXTENSION}"))
            .tempfile_in(folder)?;
        draft.rewind()?;
        io::copy(&mut draft, &mut file)?;
        let (_, path) = file.keep()?;
        for old in newest_first().into_iter().filter(|it| *it != path).skip(COUNT - 1) {
            // Another loopdbg may have removed it already.
            let _ = std::fs::remove_file(old);
        }
        Ok(Kept { path: path.to_string_lossy().into(), is_whole })
    }
}

/// The path of the recording that was kept last.
pub(crate) fn newest() -> Option<String> {
    Some(newest_first().first()?.to_string_lossy().into())
}

fn folder() -> io::Result<PathBuf> {
    Ok(platform::private_folder()?.join("runs"))
}

fn newest_first() -> Vec<PathBuf> {
    let entries = folder().and_then(std::fs::read_dir).into_iter().flatten().flatten();
    let dated = entries.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())));
    let mut dated: Vec<(SystemTime, PathBuf)> =
        dated.filter(|(_, path)| path.extension().is_some_and(|it| it == EXTENSION)).collect();
    dated.sort_unstable();
    dated.into_iter().rev().map(|(_, path)| path).collect()
}
