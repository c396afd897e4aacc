//! What one step was sent and what it yielded, kept small however much the step did.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Frame, On, Place, Request, Sent, TaskId};

/// How long each list may be. A step under a combinator can make a million requests.
const KEPT: usize = 6;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    /// Where the task was when the step ended.
    pub place: Option<Place>,
    pub finished: bool,
    /// The first values, and always the first exception.
    pub sent: Vec<Sent>,
    /// The first requests, and how many more there were.
    pub asked: Vec<(Ask, Option<Place>)>,
    pub more_asked: u32,
    /// The first tasks that it cancelled.
    pub cancelled: Vec<TaskId>,
    pub dropped_waits: u32,
    /// The await stack that it left, innermost first.
    pub frames: Box<[Frame]>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ask {
    Request(Request),
    Wait(On),
}

impl Account {
    pub fn is_throw(&self) -> bool {
        self.sent.iter().any(Sent::is_throw)
    }

    #[inline]
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Sent(sent)
                if self.sent.len() < KEPT || (sent.is_throw() && !self.is_throw()) =>
            {
                self.sent.extend(std::iter::once_with(|| sent.clone()));
            }
            Event::Request { .. } | Event::Wait { .. } if self.asked.len() == KEPT => {
                self.more_asked += 1;
            }
            Event::Request { request, place } => {
                self.asked.extend(std::iter::once_with(|| (Ask::Request(request.clone()), *place)));
            }
            Event::Wait { on, place, .. } => {
                self.asked.extend(std::iter::once_with(|| (Ask::Wait(*on), *place)));
            }
            Event::WaitEnded { cancelled, .. } => self.dropped_waits += u32::from(*cancelled),
            Event::Cancel { task, .. } if self.cancelled.len() < KEPT => self.cancelled.push(*task),
            Event::Frames(frames) => self.frames = frames.clone(),
            Event::Finished(_) => self.finished = true,
            _ => {}
        }
    }

    /// Makes it blank, and keeps the room of its lists.
    #[inline]
    pub fn clear(&mut self) {
        self.sent.clear();
        self.asked.clear();
        self.cancelled.clear();
        (self.place, self.finished, self.more_asked, self.dropped_waits) = (None, false, 0, 0);
        self.frames = Box::default();
    }
}
