//! Seeded random numbers. The algorithm is fixed, so that a seed means the same in every release.

use rand_pcg::Pcg32;
use rand_pcg::rand_core::{Rng, SeedableRng};

/// Each use of a seed draws from a sequence of its own, so that one use cannot disturb another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Swarm = 1,
    Shuffle = 2,
    Program = 3,
    Drill = 4,
    Lateness = 5,
}

#[derive(Clone)]
pub(crate) struct Random(Pcg32);

impl Random {
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        let salt = (purpose as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(Pcg32::seed_from_u64(seed ^ salt))
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: u32) -> u32 {
        ((u64::from(self.0.next_u32()) * u64::from(bound)) >> 32) as u32
    }

    /// A number in `0..bound`.
    pub fn below_u64(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.below(100) < chance
    }
}
