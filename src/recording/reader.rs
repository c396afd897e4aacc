//! Reads a recording. It is only ever data: nothing in it is run, and no path in it is opened.

use std::io::Read;
use std::sync::Arc;

use super::{BLOCK_LIMIT, Codec, MAGIC, VERSION};
use crate::event::{Ending, Event, Sent, Source, StepNumber, Stop};
use crate::run::{DEFAULT_MAX_STEPS, Observer, Play, Played, Run};

/// A recording is refused if its history would take more memory than about this. Whoever raises the
/// limit on steps raises this one in proportion.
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
            1..=VERSION => {}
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
                return Err(too_large(MEMORY_LIMIT));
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
}

impl Play for Recording {
    fn play(self: Arc<Self>, run: &Run, observer: &mut dyn Observer) -> Played {
        let mut reader = Reader { most_memory: most_memory(run.limit.0), ..Reader::default() };
        let ending = reader
            .read(&self, run, observer)
            .unwrap_or_else(|why| Ending::Unable(format!("cannot open the recording: {why}")));
        observer.observe(&mut reader.events, reader.steps);
        Played { ending, steps: reader.steps, threaded: false }
    }
}

#[derive(Default)]
struct Reader {
    codec: Codec,
    /// Read, and not yet observed.
    events: Vec<Event>,
    steps: StepNumber,
    memory: u64,
    most_memory: u64,
    /// How many of the events end with the last step allowed. The rest belong to the run only if no
    /// step follows them.
    within_limit: Option<usize>,
    /// Whether the steps are those of a shutdown, which do not count.
    is_shutdown: bool,
}

impl Reader {
    fn read(
        &mut self,
        recording: &Recording,
        run: &Run,
        observer: &mut dyn Observer,
    ) -> Result<Ending, String> {
        for block in recording.blocks() {
            let mut rest = &block?[..];
            while !rest.is_empty() {
                if let Some(ending) = self.take(&mut rest, run)? {
                    return Ok(ending);
                }
                if self.events.len() >= BATCH && self.within_limit.is_none() {
                    observer.observe(&mut self.events, self.steps);
                    self.events.clear();
                    if let Some(stop) = observer.stop() {
                        return Ok(Ending::Stopped(stop));
                    }
                }
            }
        }
        Ok(Ending::Stopped(Stop::CutShort))
    }

    /// Takes an event off the front of `bytes`, and gives the run's ending if that is where it ends.
    #[inline(always)]
    fn take(&mut self, bytes: &mut &[u8], run: &Run) -> Result<Option<Ending>, String> {
        let (before, (last, reached)) = (bytes.len(), run.limit);
        let decoded = self.codec.decode(bytes, &mut self.events).and(self.events.last());
        let event = decoded.ok_or("it has an event that this loopdbg does not know")?;
        let Some(weight) = weight(event, (before - bytes.len()) as u64) else {
            self.events.pop();
            return Err("it holds a swarm that makes no sense".into());
        };
        self.memory += weight;
        match event {
            _ if self.memory > self.most_memory => {
                self.events.pop();
                return Err(too_large(self.most_memory) + "; a larger --max-steps allows more");
            }
            Event::Ended(ending) => {
                let ending = (**ending).clone();
                self.events.pop();
                return Ok(Some(ending));
            }
            Event::Interrupted(_) => (self.is_shutdown, self.within_limit) = (true, None),
            _ if self.is_shutdown => {}
            Event::Step { .. } if self.steps == last => {
                self.events.truncate(self.within_limit.unwrap_or(self.events.len() - 1));
                return Ok(Some(Ending::Stopped(reached)));
            }
            Event::Step { .. } => self.steps += 1,
            Event::StepEnded { .. } if self.steps == last => {
                self.within_limit = Some(self.events.len());
            }
            _ => {}
        }
        Ok(None)
    }
}

fn most_memory(limit: StepNumber) -> u64 {
    match limit {
        // The last is how a recording is played whole, when no limit was asked for.
        ..=DEFAULT_MAX_STEPS | StepNumber::MAX => MEMORY_LIMIT,
        raised => (MEMORY_LIMIT / DEFAULT_MAX_STEPS).saturating_mul(raised),
    }
}

/// About how much memory an event of `size` bytes comes to take, if it is sound.
#[inline]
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
        Event::Step { .. } | Event::Wait { .. } | Event::Ready { .. } => 48,
        // These only change a row that another event made.
        Event::Sent(Sent::Tick(_)) | Event::WaitEnded { .. } | Event::StepEnded { .. } => 8,
        Event::Frames(_) => 24 + size,
        _ => 24 + 2 * size,
    })
}

fn too_large(limit: u64) -> String {
    format!("it would take more than {} GiB of memory", limit >> 30)
}
