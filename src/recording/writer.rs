//! Writes a recording as the run goes.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempPath;

use super::{Codec, MAGIC, VERSION};
use crate::event::{Ending, Event, Outcome, Raised, Request, Sent, Verb};

/// A block is written once it is this large, or this old.
const BLOCK_SIZE: usize = 1 << 18;
const BLOCK_AGE: Duration = Duration::from_millis(500);

const HIDDEN: &str = "…";

/// A file that only its owner can read, and that replaces an older one only once it is whole.
pub(crate) struct Destination {
    pub file: File,
    /// Deleted if this is dropped before [`Self::keep`].
    written_at: TempPath,
    path: PathBuf,
}

impl Destination {
    pub fn create(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let (file, mut written_at) =
            tempfile::Builder::new().prefix(".loopdbg-").tempfile_in(folder)?.into_parts();
        // With nothing to lose it goes under its own name at once, so that a kill leaves it there.
        if path.symlink_metadata().is_err() {
            written_at.persist_noclobber(&path)?;
            written_at = TempPath::try_from_path(&path)?;
        }
        Ok(Self { file, written_at, path })
    }

    pub fn keep(self) -> io::Result<()> {
        Ok(self.written_at.persist(&self.path)?)
    }
}

pub(crate) struct Writer<W> {
    out: W,
    codec: Codec,
    block: Vec<u8>,
    begun: Instant,
    compressor: zstd::bulk::Compressor<'static>,
    has_values: bool,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, has_values: bool) -> io::Result<Self> {
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        compressor.include_checksum(true)?;
        Ok(Self {
            out,
            codec: Codec::default(),
            block: Vec::new(),
            begun: Instant::now(),
            compressor,
            has_values,
        })
    }

    /// Call it now and then even with no events, so that the last of them reach the file.
    pub fn write(&mut self, events: &[Event]) -> io::Result<()> {
        for event in events {
            if self.has_values {
                self.codec.encode(event, &mut self.block);
            } else {
                self.codec.encode(&without_values(event.clone()), &mut self.block);
            }
            if self.block.len() >= BLOCK_SIZE || matches!(event, Event::Ended(_)) {
                self.write_block()?;
            }
        }
        if !self.block.is_empty() && self.begun.elapsed() > BLOCK_AGE {
            self.write_block()?;
        }
        Ok(())
    }

    fn write_block(&mut self) -> io::Result<()> {
        let frame = self.compressor.compress(&self.block)?;
        let length = frame.len() as u32;
        self.block.clear();
        self.begun = Instant::now();
        self.out.write_all(&[&length.to_le_bytes()[..], &(!length).to_le_bytes(), &frame].concat())
    }
}

/// Leaves out locals, results, exceptions' messages, queue items and output.
fn without_values(mut event: Event) -> Event {
    let hide = |raised: &mut Raised| raised.text = format!("{}({HIDDEN})", raised.kind).into();
    let hide_message = |text: &mut Box<str>| {
        *text = format!("{}({HIDDEN})", text.split_once('(').unwrap_or_default().0).into()
    };
    match &mut event {
        Event::Frames(frames) => {
            frames.iter_mut().for_each(|frame| {
                frame.lines.truncate(frame.lines.find('\n').unwrap_or(frame.lines.len()))
            });
        }
        Event::Finished(Outcome::Returned(text)) => *text = HIDDEN.into(),
        Event::Finished(Outcome::Raised(raised)) => hide(raised),
        Event::Stray(stray) => hide(&mut stray.1),
        Event::Sent(Sent::Error(text)) => hide_message(text),
        Event::Request { request: Request::Bad(text), .. } => hide_message(text),
        Event::Used(used) if matches!(used.verb, Verb::Get | Verb::Know) => {
            used.text = HIDDEN.into()
        }
        // A name may hold the key under which the program keeps the resource.
        Event::ResourceNamed(named) => named.1.truncate(named.1.find('[').unwrap_or(named.1.len())),
        Event::Output { bytes, .. } => *bytes = Box::default(),
        Event::Ended(ending) => {
            if let Ending::Raised(raised) = &mut **ending {
                hide(raised);
            }
        }
        _ => {}
    }
    event
}
