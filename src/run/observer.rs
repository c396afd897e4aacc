//! The far end of a run.

use crate::event::{Event, StepNumber, Stop};

/// Whoever wants a run's events, or wants it to stop.
pub(crate) trait Observer {
    /// If not, the run makes no events and is several times as fast.
    fn records(&self) -> bool;

    /// Empties `events`, which reach into step `steps`. It may block, to hold the program back.
    fn observe(&mut self, events: &mut Vec<Event>, steps: StepNumber);

    /// The same before every step, which may never return. The events need not be read at once.
    #[inline]
    fn buffer(&mut self, events: &mut Vec<Event>, steps: StepNumber) {
        self.observe(events, steps);
    }

    fn stop(&self) -> Option<Stop>;

    /// Whether a program in another process should wait. It is not blocked for that in
    /// [`Self::observe`], where nobody could pass signals on to it.
    fn is_backlogged(&self) -> bool {
        false
    }
}

/// A function that is shown every event, and never stops the run.
impl<F: FnMut(&[Event])> Observer for F {
    fn records(&self) -> bool {
        true
    }

    fn observe(&mut self, events: &mut Vec<Event>, _: StepNumber) {
        self(events);
        events.clear();
    }

    fn stop(&self) -> Option<Stop> {
        None
    }
}
