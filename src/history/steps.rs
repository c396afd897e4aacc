//! Lists of steps in order, such as those of one task.

use std::ops::Range;

use super::table::Table;
use crate::event::StepNumber;

const FEW: usize = 7;

/// Most tasks of a large run take a few steps, and need no allocation for them.
pub(super) enum StepList {
    Few(u8, [u32; FEW]),
    /// With the last step, which is asked for most.
    Many(Box<Table<u32, 1>>, u32),
}

/// A stretch of a list.
#[derive(Clone)]
pub(crate) struct Steps<'a> {
    list: &'a StepList,
    range: Range<u32>,
}

impl Default for StepList {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl StepList {
    pub const EMPTY: Self = Self::Few(0, [0; FEW]);

    /// Adds a step, unless it is the last one again.
    #[inline]
    pub fn push(&mut self, step: u32) {
        match self {
            _ if self.last() >= Some(step) => {}
            Self::Many(table, last) => {
                table.push(step);
                *last = step;
            }
            Self::Few(len, steps) if usize::from(*len) < FEW => {
                steps[usize::from(*len)] = step;
                *len += 1;
            }
            Self::Few(_, steps) => {
                let mut table = Box::<Table<_, 1>>::default();
                for step in steps.iter().chain([&step]) {
                    table.push(*step);
                }
                *self = Self::Many(table, step);
            }
        }
    }

    #[inline]
    pub fn last(&self) -> Option<u32> {
        match self {
            Self::Few(len, steps) => steps[..usize::from(*len)].last().copied(),
            Self::Many(_, last) => Some(*last),
        }
    }

    pub fn all(&self) -> Steps<'_> {
        let len = match self {
            Self::Few(len, _) => u32::from(*len),
            Self::Many(table, _) => table.len(),
        };
        Steps { list: self, range: 0..len }
    }

    fn get(&self, index: u32) -> StepNumber {
        match self {
            Self::Few(_, steps) => steps[index as usize].into(),
            Self::Many(table, _) => table.get(index).into(),
        }
    }
}

impl Steps<'_> {
    /// Those up to and with `step`, and those after it.
    pub fn split(self, step: StepNumber) -> (Self, Self) {
        let Self { list, range: Range { start, end } } = self;
        let cut = super::partition_point(start..end, |index| list.get(index) <= step);
        (Self { list, range: start..cut }, Self { list, range: cut..end })
    }

    pub fn through(self, step: StepNumber) -> Self {
        self.split(step).0
    }

    pub fn after(self, step: StepNumber) -> Self {
        self.split(step).1
    }

    pub fn has(&self, step: StepNumber) -> bool {
        self.clone().through(step).next_back() == Some(step)
    }
}

impl Iterator for Steps<'_> {
    type Item = StepNumber;

    fn next(&mut self) -> Option<StepNumber> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<StepNumber> {
        self.range.nth(skipped).map(|index| self.list.get(index))
    }

    fn last(mut self) -> Option<StepNumber> {
        self.next_back()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.range.size_hint()
    }
}

impl DoubleEndedIterator for Steps<'_> {
    fn next_back(&mut self) -> Option<StepNumber> {
        self.nth_back(0)
    }

    fn nth_back(&mut self, skipped: usize) -> Option<StepNumber> {
        self.range.nth_back(skipped).map(|index| self.list.get(index))
    }
}

impl ExactSizeIterator for Steps<'_> {}
