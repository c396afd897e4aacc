//! Reads a recording. It is only ever data: nothing in it is run, and no path in it is opened.

use std::io::Read;

use super::{BLOCK_LIMIT, MAGIC, VERSION};
use crate::event::{Ending, Event, Source, StepNumber, Stop};
use crate::run::{Observer, Played, Run};

/// A recording is refused if its history would take more memory than about this.
const MEMORY_LIMIT: u64 = 4 << 30;

const BATCH: usize = 4096;

pub(crate) struct Recording {
    bytes: Vec<u8>,
}

impl Recording {
    /// Checks the header and every block's checksum. The error is a message for the user.
    pub fn new(bytes: Vec<u8>) -> Result<Self, String> {
        let version = bytes.strip_prefix(MAGIC).and_then(|rest| rest.first_chunk());
        match u32::from_le_bytes(*version.ok_or("it is not a loopdbg recording")?) {
            VERSION => {}
            0 => return Err("it is damaged: it has no version".into()),
            newer => {
                return Err(format!(
                    "its format, version {newer}, is newer than this loopdbg's, {VERSION}"
                ));
            }
        }
        let (recording, mut size) = (Self { bytes }, 0);
        for block in recording.blocks() {
            size += block?.len() as u64;
            if size > MEMORY_LIMIT {
                return Err(too_large());
            }
        }
        Ok(recording)
    }

    /// The whole blocks, unpacked.
    fn blocks(&self) -> impl Iterator<Item = Result<Vec<u8>, String>> {
        let mut rest = &self.bytes[MAGIC.len() + 4..];
        std::iter::from_fn(move || {
            let damaged = format!("it is damaged at byte {}", self.bytes.len() - rest.len());
            let lengths = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
            if lengths as u32 != !(lengths >> 32) as u32 {
                return Some(Err(damaged));
            }
            let (frame, mut block) = (rest.split_off(..lengths as u32 as usize)?, Vec::new());
            let read = zstd::Decoder::with_buffer(frame)
                .and_then(|it| it.take(BLOCK_LIMIT + 1).read_to_end(&mut block));
            Some(read.ok().filter(|size| *size as u64 <= BLOCK_LIMIT).map(|_| block).ok_or(damaged))
        })
    }

    /// Calls `each` with every event until that gives an ending. With none, the file was cut short.
    pub(super) fn read(
        &self,
        mut each: impl FnMut(Event) -> Option<Ending>,
    ) -> Result<Ending, String> {
        let mut memory = 0;
        for block in self.blocks() {
            let block = block?;
            let mut rest = &block[..];
            while !rest.is_empty() {
                let before = rest.len();
                let event = Event::decode(&mut rest).map_err(|error| {
                    format!("it has an event that this loopdbg does not know: {error}")
                })?;
                memory += weight(&event, (before - rest.len()) as u64)
                    .ok_or("it holds a swarm that makes no sense")?;
                if memory > MEMORY_LIMIT {
                    return Err(too_large());
                }
                if let Some(ending) = each(event) {
                    return Ok(ending);
                }
            }
        }
        Ok(Ending::Stopped(Stop::CutShort))
    }

    pub fn play(&self, run: &Run, observer: &mut impl Observer) -> Played {
        let (mut events, mut steps): (_, StepNumber) = (Vec::new(), 0);
        // The events after the last step allowed belong to the run only if no step follows them.
        let mut past_limit = None;
        let read = self.read(|event| {
            match event {
                Event::Ended(ending) => return Some(*ending),
                Event::Step { .. } if steps == run.limit.0 => {
                    events.truncate(past_limit.unwrap_or(events.len()));
                    return Some(Ending::Stopped(run.limit.1));
                }
                Event::Step { .. } => steps += 1,
                Event::StepEnded { .. } if steps == run.limit.0 => {
                    past_limit = Some(events.len() + 1)
                }
                _ => {}
            }
            events.push(event);
            if events.len() < BATCH || past_limit.is_some() {
                return None;
            }
            observer.observe(&mut events, steps);
            events.clear();
            observer.stop().map(Ending::Stopped)
        });
        observer.observe(&mut events, steps);
        let ending =
            read.unwrap_or_else(|why| Ending::Unable(format!("cannot open the recording: {why}")));
        Played { ending, steps, threaded: false }
    }
}

/// About how much memory an event of `size` bytes comes to take, if it is sound.
fn weight(event: &Event, size: u64) -> Option<u64> {
    Some(match event {
        Event::File(file) => match &file.source {
            Source::Swarm(swarm) => swarm.is_sound().then_some(200 + 8 * size)?,
            _ => 200 + 32 * size,
        },
        Event::Loop { .. } => 1500,
        Event::Task { .. } | Event::Resource { .. } | Event::Used(_) => 300 + size,
        Event::Output { bytes, .. } => {
            32 + size + 8 * bytes.iter().filter(|byte| **byte == b'\n').count() as u64
        }
        _ => 24 + 2 * size,
    })
}

fn too_large() -> String {
    format!("it would take more than {} GiB of memory", MEMORY_LIMIT >> 30)
}
