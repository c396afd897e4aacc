//! The virtual clock and its sleepers: a wheel for near ticks, a tree for far ones.

use std::collections::BTreeMap;

use super::waits::List;
use crate::event::Tick;

const SLOTS: u64 = u128::BITS as u64;

pub(super) struct Clock {
    now: Tick,
    /// Ticks less than `SLOTS` ahead, at `tick % SLOTS`.
    near: [List; SLOTS as usize],
    /// Bit `k` is set when somebody sleeps until `now + k`.
    occupied: u128,
    far: BTreeMap<Tick, List>,
}

impl Clock {
    pub fn new() -> Self {
        Self { now: 0, near: [List::EMPTY; SLOTS as usize], occupied: 0, far: BTreeMap::new() }
    }

    pub fn now(&self) -> Tick {
        self.now
    }

    pub fn has_sleepers(&self) -> bool {
        self.occupied != 0 || !self.far.is_empty()
    }

    /// The sleepers of a future tick. Call [`Self::tidy`] if the list may be left empty.
    #[inline]
    pub fn list(&mut self, tick: Tick) -> &mut List {
        let ahead = tick - self.now;
        if ahead < SLOTS {
            self.occupied |= 1 << ahead;
            &mut self.near[(tick % SLOTS) as usize]
        } else {
            self.far_list(tick)
        }
    }

    #[inline(never)]
    fn far_list(&mut self, tick: Tick) -> &mut List {
        self.far.entry(tick).or_insert(List::EMPTY)
    }

    /// Forgets a tick whose last sleeper was cancelled, so that it no longer moves the clock.
    pub fn tidy(&mut self, tick: Tick) {
        if !self.list(tick).is_empty() {
            return;
        }
        match tick - self.now {
            ahead if ahead < SLOTS => self.occupied &= !(1 << ahead),
            _ => drop(self.far.remove(&tick)),
        }
    }

    /// Moves to the earliest tick with a sleeper, and gives up that tick's sleepers (rule 6).
    pub fn advance(&mut self) -> Option<List> {
        let due = if self.occupied == 0 {
            let (tick, list) = self.far.pop_first()?;
            self.now = tick;
            list
        } else {
            let ahead = self.occupied.trailing_zeros();
            self.now += u64::from(ahead);
            self.occupied = (self.occupied >> ahead) & !1;
            std::mem::replace(&mut self.near[(self.now % SLOTS) as usize], List::EMPTY)
        };
        while let Some(entry) = self.far.first_entry()
            && entry.key() - self.now < SLOTS
        {
            let (tick, list) = entry.remove_entry();
            *self.list(tick) = list;
        }
        Some(due)
    }

    /// Every tick with a sleeper, earliest first.
    pub fn lists(&self) -> impl Iterator<Item = (Tick, List)> {
        let near = (0..SLOTS).filter(|ahead| self.occupied >> ahead & 1 == 1).map(|ahead| {
            let tick = self.now + ahead;
            (tick, self.near[(tick % SLOTS) as usize])
        });
        near.chain(self.far.iter().map(|(tick, list)| (*tick, *list)))
    }
}
