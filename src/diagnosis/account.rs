//! What one step was sent and what it yielded, kept small however much the step did.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Place};

/// A step under a combinator can make a million requests.
const KEPT: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    /// Where the task was when the step ended.
    pub place: Option<Place>,
    pub thrown: bool,
    pub finished: bool,
    pub cancelled_waits: u32,
    pub requests: u32,
    /// The first values sent and the first requests.
    pub events: Vec<Event>,
}

impl Account {
    pub fn clear(&mut self) {
        let mut events = std::mem::take(&mut self.events);
        events.clear();
        *self = Self { events, ..Self::default() };
    }

    #[inline]
    pub fn note(&mut self, event: &Event) {
        let keeps = match event {
            Event::Sent(sent) => {
                let first_throw = sent.is_throw() && !std::mem::replace(&mut self.thrown, true);
                first_throw || self.events.len() < KEPT / 2
            }
            Event::Request { .. } | Event::Wait { .. } => {
                self.requests += 1;
                self.events.len() < KEPT
            }
            Event::WaitEnded { cancelled, .. } => {
                self.cancelled_waits += u32::from(*cancelled);
                false
            }
            Event::Frames(_) => true,
            Event::Cancel { .. } => self.events.len() < KEPT,
            Event::Finished(_) => {
                self.finished = true;
                false
            }
            _ => false,
        };
        if keeps {
            self.events.push(event.clone());
        }
    }
}
