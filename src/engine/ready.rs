//! The ready queue, and the order in which tasks leave it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::event::{TaskId, Turn};
use crate::random::{Purpose, Random};

/// Marks the place of a task taken from the middle, which keeps the rest in order at no cost.
const GAP: TaskId = TaskId(u32::MAX);

/// Which ready task runs next.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Order {
    /// First in, first out (rule 2).
    #[default]
    Fifo,
    /// Any, by this seed.
    Shuffled(u64),
    /// First in, first out but for these, which are sorted by turn.
    Departing(Arc<[Departure]>),
}

/// The `turn`th task to leave the queue, from 0, is `task` if that is ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Departure {
    pub turn: u64,
    pub task: TaskId,
}

enum Chooser {
    Seeded(Random),
    Listed { departures: Arc<[Departure]>, next: usize },
}

pub(super) struct ReadyQueue {
    /// Never begins with a gap.
    queue: VecDeque<TaskId>,
    gaps: usize,
    turns: u64,
    chooser: Option<Chooser>,
}

impl ReadyQueue {
    pub fn new(order: Order) -> Self {
        let chooser = match order {
            Order::Fifo => None,
            Order::Shuffled(seed) => Some(Chooser::Seeded(Random::new(seed, Purpose::Shuffle))),
            Order::Departing(departures) => Some(Chooser::Listed { departures, next: 0 }),
        };
        Self { queue: VecDeque::new(), gaps: 0, turns: 0, chooser }
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// How many tasks have left the queue.
    pub fn turns(&self) -> u64 {
        self.turns
    }

    pub fn iter(&self) -> impl Iterator<Item = TaskId> {
        self.queue.iter().copied().filter(|task| *task != GAP)
    }

    #[inline]
    pub fn push(&mut self, task: TaskId) {
        self.queue.push_back(task);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(TaskId, Turn)> {
        let next = match self.chooser {
            None => (self.queue.pop_front()?, Turn::Front),
            Some(_) => self.pop_chosen()?,
        };
        self.turns += 1;
        Some(next)
    }

    #[inline(never)]
    fn pop_chosen(&mut self) -> Option<(TaskId, Turn)> {
        self.queue.front()?;
        let index = self.choose().unwrap_or(0);
        let task = std::mem::replace(&mut self.queue[index], GAP);
        self.gaps += 1;
        while self.queue.front() == Some(&GAP) {
            self.queue.pop_front();
            self.gaps -= 1;
        }
        if self.gaps * 2 > self.queue.len() {
            self.queue.retain(|task| *task != GAP);
            self.gaps = 0;
        }
        Some((task, if index == 0 { Turn::Front } else { Turn::Shuffled }))
    }

    fn choose(&mut self) -> Option<usize> {
        match self.chooser.as_mut()? {
            Chooser::Seeded(random) => {
                std::iter::repeat_with(|| random.below(self.queue.len() as u32) as usize)
                    .find(|index| self.queue[*index] != GAP)
            }
            Chooser::Listed { departures, next } => {
                let departure = departures.get(*next).filter(|next| next.turn == self.turns)?;
                *next += 1;
                self.queue.iter().position(|task| *task == departure.task)
            }
        }
    }
}
