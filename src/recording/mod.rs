//! A run's events in a file. `docs/recordings.md` states the format.

mod codec;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use self::codec::Codec;
pub(crate) use self::reader::Recording;
pub(crate) use self::writer::{Destination, Writer};

pub(crate) const MAGIC: &[u8; 8] = b"LOOPDBG\0";

/// Raise it with any change to `event` but a variant added at the end of an enum, and teach the
/// reader to convert the older events.
const VERSION: u32 = 2;

/// The most that a block may unpack to. The largest swarm's program takes a third of it.
const BLOCK_LIMIT: u64 = 256 << 20;
