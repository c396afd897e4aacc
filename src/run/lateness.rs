//! Lateness, by which a seed varies an asyncio program.

use std::sync::Arc;

use crate::random::{Purpose, Random};

/// Which steps of an asyncio program are late, as on a busy machine.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Lateness {
    None,
    /// A quarter of the steps, by up to `most` microseconds, as a generator in this state says.
    Seeded {
        state: u64,
        most: u32,
    },
    Listed(Arc<[Delay]>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Delay {
    /// As in [`Event::Late`](crate::event::Event::Late).
    pub key: u64,
    pub micros: u32,
}

impl Lateness {
    /// Lateness below a race's margin finds nothing, so the scale varies with the seed.
    pub fn of(seed: u64) -> Self {
        let mut random = Random::new(seed, Purpose::Lateness);
        let most = [1_000, 4_000, 10_000, 20_000, 20_000, 40_000][random.below(6) as usize];
        Self::Seeded { state: random.below_u64(u64::MAX), most }
    }
}
