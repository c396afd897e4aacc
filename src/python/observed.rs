//! Reads the driver's records of an asyncio loop.

use compact_str::CompactString;

use super::records::{Flaw, NewTask, Read, Reader, Tag};
use crate::event::{
    Cause, Event, On, Outcome, Place, ResourceId, ResourceKind, TaskId, Tick, Verb,
};

/// A record of `watch.py` or the modules around it.
pub(crate) enum Observed {
    /// One that is an event as it stands.
    Plain(Event),
    Task {
        given: bool,
        spawned_at: Option<Place>,
        new: NewTask,
    },
    Step {
        task: TaskId,
        now: Tick,
    },
    Thrown {
        from: Option<TaskId>,
        text: Box<str>,
    },
    Parked {
        gives_way: bool,
        place: Option<Place>,
    },
    Ended {
        place: Option<Place>,
        outcome: Outcome,
    },
    Ready {
        task: TaskId,
        cause: Cause,
    },
    Timer {
        serial: u32,
        due: Tick,
        owner: Owner,
    },
    TimerEnded {
        serial: u32,
        fired: bool,
    },
    Resource {
        kind: ResourceKind,
        name: CompactString,
    },
    Waits(On, Verb),
    Used {
        resource: ResourceId,
        verb: Verb,
        task: Option<TaskId>,
        place: Option<Place>,
        text: CompactString,
    },
}

pub(crate) enum Owner {
    Sleeper,
    Timeout(TaskId, Option<Place>),
    Callback(CompactString),
}

const KINDS: [ResourceKind; 10] = {
    use ResourceKind::*;
    [Lock, Semaphore, Event, Condition, Queue, Barrier, Future, Thread, Socket, Process]
};

const VERBS: [Verb; 14] = {
    use Verb::*;
    [Wait, Get, Put, Join, Done, Set, Clear, Notify, Arrive, Make, Know, Take, Release, Fill]
};

impl Reader<'_> {
    pub(super) fn observed(&mut self, tag: Tag) -> Read<Observed> {
        use Observed::Plain;
        Ok(match tag {
            Tag::Task => Observed::Task {
                given: self.flag()?,
                spawned_at: self.place()?,
                new: self.new_task()?,
            },
            Tag::Step => Observed::Step { task: TaskId(self.u32()?), now: self.time()? },
            Tag::Thrown => Observed::Thrown { from: self.task()?, text: self.text()?.into() },
            Tag::Parked => Observed::Parked { gives_way: self.flag()?, place: self.place()? },
            Tag::Ended => Observed::Ended { place: self.place()?, outcome: self.outcome()? },
            Tag::Ready => Observed::Ready { task: TaskId(self.u32()?), cause: self.cause()? },
            Tag::Queued => {
                Plain(Event::Callback(Box::new((self.u32()?, self.text()?.into(), None))))
            }
            Tag::Called => Plain(Event::CallbackEnded { serial: self.u32()?, fired: false }),
            Tag::Timer => {
                let (serial, kind, due, task, place) =
                    (self.u32()?, self.byte()?, self.time()?, self.u32()?, self.place()?);
                let owner = match kind {
                    0 => Owner::Sleeper,
                    1 => Owner::Timeout(TaskId(task), place),
                    _ => Owner::Callback(self.text()?.into()),
                };
                Observed::Timer { serial, due, owner }
            }
            Tag::TimerEnded => {
                Observed::TimerEnded { serial: self.u32()?, fired: self.u32()? != 0 }
            }
            Tag::Resource => {
                Observed::Resource { kind: self.one_of(&KINDS)?, name: self.text()?.into() }
            }
            Tag::ResourceNamed => Plain(Event::ResourceNamed(Box::new((
                ResourceId(self.u32()?),
                self.text()?.into(),
            )))),
            Tag::WaitsOn => {
                Observed::Waits(On::Resource(ResourceId(self.u32()?)), self.one_of(&VERBS)?)
            }
            Tag::WaitsForTask => Observed::Waits(On::Task(self.u32()?.into()), Verb::Wait),
            Tag::NeedsAll => Plain(Event::NeedsAll),
            Tag::Used => {
                let (resource, verb) = (ResourceId(self.u32()?), self.one_of(&VERBS)?);
                Observed::Used {
                    resource,
                    verb,
                    task: self.task()?,
                    place: self.place()?,
                    text: self.text()?.into(),
                }
            }
            Tag::TaskNamed => {
                Plain(Event::TaskNamed(Box::new((TaskId(self.u32()?), self.text()?.into()))))
            }
            Tag::Cancelled => Plain(Event::Cancel {
                task: TaskId(self.u32()?),
                by: self.cause()?,
                place: self.place()?,
            }),
            Tag::Uncancelled => Plain(Event::Uncancel(TaskId(self.u32()?))),
            Tag::Received => Plain(Event::Received(TaskId(self.u32()?))),
            Tag::ClockHeld => Plain(Event::ClockHeld(self.text()?.into())),
            Tag::Blocked => Plain(Event::Blocked { millis: self.u32()? }),
            Tag::Late => Plain(Event::Late { key: self.u64()?, micros: self.u32()? }),
            Tag::Stray => Plain(Event::Stray(Box::new((self.text()?.into(), self.raised()?)))),
            _ => return Err(Flaw::Garbled),
        })
    }

    /// Seconds, as microseconds. A time that never comes is the last tick.
    fn time(&mut self) -> Read<Tick> {
        Ok((f64::from_bits(self.u64()?) * 1e6).round() as Tick)
    }

    fn cause(&mut self) -> Read<Cause> {
        let number = self.u32()?;
        let special = [Cause::Shutdown, Cause::Timer, Cause::Outside, Cause::Born]
            .get((u32::MAX - number) as usize)
            .copied();
        Ok(special.unwrap_or(Cause::By(TaskId(number))))
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> Read<T> {
        choices.get(usize::from(self.byte()?)).copied().ok_or(Flaw::Garbled)
    }
}
