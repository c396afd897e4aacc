//! asyncio keeps no owner for a lock or a permit, so the holders are counted here.

use std::collections::BTreeMap;

use crate::event::TaskId;

/// Who holds one resource. Each hold has a serial number, which goes up.
#[derive(Default)]
pub(super) struct Holders {
    /// By holder and serial: the task that took it.
    held: BTreeMap<(TaskId, u64), TaskId>,
    /// By taker and serial: the holder, where that is another task.
    handed: BTreeMap<(TaskId, u64), TaskId>,
    serial: u64,
}

impl Holders {
    pub fn take(&mut self, task: TaskId) {
        self.serial += 1;
        self.held.insert((task, self.serial), task);
    }

    /// Passes on what `taker` took last.
    pub fn hand_over(&mut self, taker: TaskId, holder: TaskId) -> Option<()> {
        let serial = self.release_latest(taker)?;
        self.held.insert((holder, serial), taker);
        self.handed.insert((taker, serial), holder);
        Some(())
    }

    /// Ends a hold of the task's own, or else the oldest that it handed over. Gives the holder.
    pub fn release(&mut self, task: TaskId) -> Option<TaskId> {
        if self.release_latest(task).is_some() {
            return Some(task);
        }
        let (&(_, serial), &holder) = self.handed.range((task, 0)..=(task, u64::MAX)).next()?;
        self.handed.remove(&(task, serial));
        self.held.remove(&(holder, serial));
        Some(holder)
    }

    /// Ends every hold, and gives the holder of each.
    pub fn release_all(&mut self) -> impl Iterator<Item = TaskId> {
        std::mem::take(self).held.into_keys().map(|(holder, _)| holder)
    }

    fn release_latest(&mut self, holder: TaskId) -> Option<u64> {
        let (&(_, serial), &taker) =
            self.held.range((holder, 0)..=(holder, u64::MAX)).next_back()?;
        self.held.remove(&(holder, serial));
        self.handed.remove(&(taker, serial));
        Some(serial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_permit_that_was_handed_over_is_released_once_by_either_task() {
        let [parent, first, second] = [0, 1, 2].map(TaskId);
        let mut holders = Holders::default();
        for child in [first, second] {
            holders.take(parent);
            holders.hand_over(parent, child).unwrap();
        }
        holders.take(parent);
        assert_eq!(holders.release(second), Some(second));
        assert_eq!(holders.release(parent), Some(parent));
        assert_eq!(holders.release(parent), Some(first));
        assert_eq!([parent, first, second].map(|task| holders.release(task)), [None; 3]);
    }
}
