//! Places in a program's source.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::swarm::Swarm;

/// A file, by the order of the `Event::File`s.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileId(pub u32);

/// A line of source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Place {
    pub file: FileId,
    pub line: NonZeroU32,
}

impl Place {
    pub fn new(file: FileId, line: u32) -> Option<Self> {
        NonZeroU32::new(line).map(|line| Self { file, line })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct File {
    pub path: String,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Source {
    Missing,
    Text(Arc<str>),
    /// Written out only when shown, because it can run to millions of lines.
    Swarm(Arc<Swarm>),
}
