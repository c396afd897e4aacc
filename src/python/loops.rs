//! The loops of one Python program, ours and asyncio's, which can follow each other and nest.

use super::asyncio::Translator;
use super::coroutines::Call;
use super::observed::Observed;
use crate::engine::Order;
use crate::event::{Event, LoopKind};

#[derive(Default)]
pub(super) struct Loops {
    /// How many there have been.
    pub count: u32,
    /// The calls of `run_all` in progress, innermost last.
    pub calls: Vec<Call>,
    /// The asyncio loops by the driver's numbers, and those that are running, innermost last.
    translators: Vec<Translator>,
    entered: Vec<usize>,
    /// Both kinds of loop in progress, innermost last.
    nesting: Vec<(u32, LoopKind)>,
}

impl Loops {
    pub fn is_in_step(&self) -> bool {
        self.calls.iter().any(Call::is_in_step)
            || self.entered.iter().any(|number| self.translators[*number].is_in_step())
    }

    pub fn has_used_asyncio(&self) -> bool {
        !self.translators.is_empty()
    }

    pub fn begin_call(&mut self, order: &Order, events: &mut Vec<Event>) {
        self.calls.push(Call::new(order));
        self.enter(self.count, LoopKind::Ours, events);
        self.count += 1;
    }

    pub fn end_call(&mut self, events: &mut Vec<Event>) {
        if self.calls.pop().is_some() {
            self.leave(events);
        }
    }

    /// Gives nothing for a number that skips one.
    pub fn enter_asyncio(&mut self, number: u32, events: &mut Vec<Event>) -> Option<()> {
        if number as usize == self.translators.len() {
            self.translators.push(Translator::new(self.count));
            self.count += 1;
        }
        let index = self.translators.get(number as usize)?.index;
        self.entered.push(number as usize);
        self.enter(index, LoopKind::Asyncio, events);
        Some(())
    }

    pub fn leave_asyncio(&mut self, events: &mut Vec<Event>) {
        self.entered.pop();
        self.leave(events);
    }

    /// Gives nothing for a record that cannot follow those before it.
    pub fn translate(&mut self, record: Observed, events: &mut Vec<Event>) -> Option<()> {
        self.translators[*self.entered.last()?].take(record, events)
    }

    fn enter(&mut self, index: u32, kind: LoopKind, events: &mut Vec<Event>) {
        self.nesting.push((index, kind));
        events.push(Event::Loop { index, kind });
    }

    fn leave(&mut self, events: &mut Vec<Event>) {
        self.nesting.pop();
        events.extend(self.nesting.last().map(|&(index, kind)| Event::Loop { index, kind }));
    }
}
