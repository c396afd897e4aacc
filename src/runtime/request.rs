//! What a sleep and a join have in common.
//!
//! A request is made at its future's first poll and answered in a later step, even when the task
//! goes on at once.

use std::task::Waker;

use super::core::{Core, LoopId};
use super::coroutine::Site;
use super::current;
use super::inbox::{Inbox, Message};
use super::outcome::Exception;
use crate::event::{Event, On, Sent, StepNumber, TaskId, WaitId};

/// How far a sleep or a join has come.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    Unasked,
    /// `Sleep(0)`, asked in this turn. It ends once the task has been through the queue.
    GivingWay {
        turn: u64,
    },
    /// Asked in this step, and answered in the next.
    AtOnce {
        step: StepNumber,
    },
    /// Likewise, but with an exception.
    Refused {
        step: StepNumber,
    },
    Waiting(Standing),
    Answered,
}

/// A wait in the engine, on the tick or task number `until`.
// Packed, to leave room for the tag of `Progress`: every task that awaits holds one.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(super) struct Standing {
    pub until: u64,
    pub wait: WaitId,
    task: TaskId,
    pub home: LoopId,
}

impl Standing {
    #[inline]
    pub fn new(core: &mut Core, wait: WaitId, until: u64, waker: &Waker) -> Self {
        // A new wait has no waker to replace.
        let _ = core.wake_after(wait, waker);
        Self { until, wait, task: core.engine.current(), home: core.id }
    }

    #[inline]
    pub fn is_over(&self, core: &Core, on: On) -> bool {
        assert!(self.home == core.id, "a sleep or join of one loopdbg loop was awaited in another");
        core.engine.is_over(on)
    }

    /// Handles a poll before the wait is over. The future may have moved to another task.
    #[cold]
    pub fn renew(&mut self, on: On, site: Site, waker: &Waker) {
        let replaced = current::with("Loop", |core| {
            if self.task == core.engine.current() {
                return core.wake_after(self.wait, waker);
            }
            let replaced = core.cancel(self.wait, on);
            let place = core.place(site);
            let wait = core.engine.wait(on, place);
            *self = Self::new(core, wait, self.until, waker);
            replaced
        });
        drop(replaced);
    }
}

/// Cancels a wait that may not be over, from wherever its future was dropped.
#[cold]
pub(super) fn cancel(home: LoopId, wait: WaitId, on: On) {
    let direct = current::try_with(|core| (core.id == home).then(|| core.cancel(wait, on)));
    if direct.is_none() {
        Inbox::post_to(home, Message::Cancel(wait, on));
    }
}

/// Asks for the error to be thrown in the next step, as every other answer comes.
#[cold]
pub(super) fn refuse(core: &mut Core, mistake: &str, site: Site, waker: &Waker) -> Progress {
    let place = core.place(site);
    core.engine.refuse(mistake, place);
    core.wake_after_step(waker);
    Progress::Refused { step: core.engine.steps() }
}

#[cold]
pub(super) fn throw(core: &mut Core, mistake: String, site: Site) -> Exception {
    let exception = Exception::bad_request(mistake, site);
    core.engine.record(|| Event::Sent(Sent::Error(format!("{exception:?}").into())));
    exception
}
