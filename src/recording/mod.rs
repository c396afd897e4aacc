//! A run's events in a file. `docs/recordings.md` states the format.

mod codec;
mod destination;
mod kept;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use self::codec::Codec;
pub(crate) use self::destination::{Destination, Format};
pub(crate) use self::kept::{Draft, newest};
pub(crate) use self::reader::Recording;
pub(crate) use self::writer::{Writer, without_values};

const MAGIC: &[u8; 8] = b"LOOPDBG\0";
pub(crate) const FORMAT: Format = Format { name: "recording", start: MAGIC };

/// Raise it with any change to `event` after a release. Unless the change only adds variants at
/// the ends of enums, teach the reader to convert the older events.
const VERSION: u32 = 3;

/// The most that a block may unpack to. The largest swarm's program takes a third of it.
const BLOCK_LIMIT: u64 = 256 << 20;
