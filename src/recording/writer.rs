//! Writes a recording as the run goes.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::{Codec, MAGIC, VERSION};
use crate::event::{Ending, Event, Outcome, Raised, Request, Sent, Verb};

/// A block is written once it is this large, or this old.
const BLOCK_SIZE: usize = 1 << 18;
const BLOCK_AGE: Duration = Duration::from_millis(500);

const HIDDEN: &str = "…";

pub(crate) struct Writer<W> {
    out: W,
    codec: Codec,
    block: Vec<u8>,
    begun: Instant,
    compressor: zstd::bulk::Compressor<'static>,
    has_values: bool,
    /// How many bytes of blocks have gone out.
    written: u64,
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
            written: 0,
        })
    }

    #[inline]
    pub fn add(&mut self, event: &Event) -> io::Result<()> {
        if self.has_values {
            self.codec.encode(event, &mut self.block);
        } else {
            self.codec.encode(&without_values(event.clone()), &mut self.block);
        }
        if self.block.len() >= BLOCK_SIZE || matches!(event, Event::Ended(_)) {
            self.write_block()?;
        }
        Ok(())
    }

    /// Call it now and then, so that the latest events reach the file.
    pub fn flush_if_due(&mut self) -> io::Result<()> {
        if !self.block.is_empty() && self.begun.elapsed() > BLOCK_AGE {
            self.write_block()?;
        }
        Ok(())
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn into_inner(self) -> W {
        self.out
    }

    fn write_block(&mut self) -> io::Result<()> {
        let frame = self.compressor.compress(&self.block)?;
        let length = frame.len() as u32;
        self.written += u64::from(length);
        self.block.clear();
        self.begun = Instant::now();
        self.out.write_all(&[&length.to_le_bytes()[..], &(!length).to_le_bytes(), &frame].concat())
    }
}

/// Leaves out locals, results, exceptions' messages, queue items and output.
pub(crate) fn without_values(mut event: Event) -> Event {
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
        Event::Mentioned(text) => *text = Box::default(),
        Event::Output { bytes, .. } => *bytes = Box::default(),
        Event::Ended(ending) | Event::Interrupted(ending) => {
            if let Ending::Raised(raised) = &mut **ending {
                hide(raised);
            }
        }
        _ => {}
    }
    event
}
