//! Standing waits, linked into first-in, first-out lists that cancel in constant time.

use crate::event::{TaskId, WaitId};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub task: TaskId,
    pub is_timer: bool,
    /// Whether the host wants to hear when this wait is over.
    pub watched: bool,
    previous: u32,
    next: u32,
}

/// The waits for one tick or one task, in the order they began.
#[derive(Clone, Copy)]
pub(super) struct List {
    first: u32,
    last: u32,
}

impl List {
    pub const EMPTY: Self = Self { first: NONE, last: NONE };

    pub fn is_empty(self) -> bool {
        self.first == NONE
    }
}

pub(super) struct Waits {
    slots: Vec<Wait>,
    free: u32,
}

impl Waits {
    pub fn new() -> Self {
        Self { slots: Vec::new(), free: NONE }
    }

    pub fn get_mut(&mut self, id: WaitId) -> &mut Wait {
        &mut self.slots[id.0 as usize]
    }

    #[inline]
    pub fn push(&mut self, list: &mut List, task: TaskId, is_timer: bool) -> WaitId {
        let wait = Wait { task, is_timer, watched: false, previous: list.last, next: NONE };
        let id = match self.slots.get_mut(self.free as usize) {
            Some(slot) => std::mem::replace(&mut self.free, std::mem::replace(slot, wait).next),
            None => {
                self.slots.push(wait);
                self.slots.len() as u32 - 1
            }
        };
        match self.slots.get_mut(list.last as usize) {
            Some(last) => last.next = id,
            None => list.first = id,
        }
        list.last = id;
        WaitId(id)
    }

    /// Takes the front of a list that is being emptied.
    #[inline]
    pub fn drain(&mut self, list: &mut List) -> Option<(WaitId, Wait)> {
        let id = list.first;
        let slot = self.slots.get_mut(id as usize)?;
        let wait = *slot;
        list.first = wait.next;
        slot.next = std::mem::replace(&mut self.free, id);
        Some((WaitId(id), wait))
    }

    pub fn remove(&mut self, list: &mut List, id: WaitId) -> Wait {
        let wait = self.slots[id.0 as usize];
        match self.slots.get_mut(wait.previous as usize) {
            Some(previous) => previous.next = wait.next,
            None => list.first = wait.next,
        }
        match self.slots.get_mut(wait.next as usize) {
            Some(next) => next.previous = wait.previous,
            None => list.last = wait.previous,
        }
        self.slots[id.0 as usize].next = std::mem::replace(&mut self.free, id.0);
        wait
    }

    pub fn iter(&self, list: List) -> impl Iterator<Item = &Wait> {
        let slot = |id: u32| self.slots.get(id as usize);
        std::iter::successors(slot(list.first), move |wait| slot(wait.next))
    }
}
