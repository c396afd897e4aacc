//! Turns the records of CPython's own loop into events. It decides nothing about the order.

use std::collections::BTreeMap;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::records::{Flaw, NewTask, Read, Reader};
use crate::event::{
    Cause, Event, On, Outcome, Place, Request, ResourceId, ResourceKind, Sent, TaskId, Tick, Turn,
    Verb, WaitId,
};

/// A record of `watch.py`, `waits.py` or `loops.py`.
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
    pub(super) fn observed(&mut self, tag: u8) -> Read<Observed> {
        use Observed::Plain;
        Ok(match tag {
            16 => Observed::Task {
                given: self.flag()?,
                spawned_at: self.place()?,
                new: self.new_task()?,
            },
            17 => Observed::Step { task: TaskId(self.u32()?), now: self.time()? },
            18 => Observed::Thrown { from: self.task()?, text: self.text()?.into() },
            19 => Observed::Parked { gives_way: self.flag()?, place: self.place()? },
            20 => Observed::Ended { place: self.place()?, outcome: self.outcome()? },
            21 => Observed::Ready { task: TaskId(self.u32()?), cause: self.cause()? },
            22 => Plain(Event::Callback(Box::new((self.u32()?, self.text()?.into(), None)))),
            23 => Plain(Event::CallbackEnded { serial: self.u32()?, fired: false }),
            24 => {
                let (serial, kind, due, task, place) =
                    (self.u32()?, self.byte()?, self.time()?, self.u32()?, self.place()?);
                let owner = match kind {
                    0 => Owner::Sleeper,
                    1 => Owner::Timeout(TaskId(task), place),
                    _ => Owner::Callback(self.text()?.into()),
                };
                Observed::Timer { serial, due, owner }
            }
            25 => Observed::TimerEnded { serial: self.u32()?, fired: self.u32()? != 0 },
            26 => Observed::Resource { kind: self.one_of(&KINDS)?, name: self.text()?.into() },
            27 => Plain(Event::ResourceNamed(Box::new((
                ResourceId(self.u32()?),
                self.text()?.into(),
            )))),
            28 => Observed::Waits(On::Resource(ResourceId(self.u32()?)), self.one_of(&VERBS)?),
            29 => Observed::Waits(On::Task(self.u32()?.into()), Verb::Wait),
            30 => Plain(Event::NeedsAll),
            31 => {
                let (resource, verb) = (ResourceId(self.u32()?), self.one_of(&VERBS)?);
                Observed::Used {
                    resource,
                    verb,
                    task: self.task()?,
                    place: self.place()?,
                    text: self.text()?.into(),
                }
            }
            32 => Plain(Event::TaskNamed(Box::new((TaskId(self.u32()?), self.text()?.into())))),
            33 => Plain(Event::Cancel {
                task: TaskId(self.u32()?),
                by: self.cause()?,
                place: self.place()?,
            }),
            34 => Plain(Event::Uncancel(TaskId(self.u32()?))),
            35 => Plain(Event::Received(TaskId(self.u32()?))),
            36 => Plain(Event::ClockHeld(self.text()?.into())),
            37 => Plain(Event::Blocked { millis: self.u32()? }),
            38 => Plain(Event::Late { key: self.u64()?, micros: self.u32()? }),
            43 => Plain(Event::Stray(Box::new((self.text()?.into(), self.raised()?)))),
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

/// What one loop's records leave standing.
pub(super) struct Translator {
    /// Its number among the run's loops.
    pub index: u32,
    now: Tick,
    tasks: Vec<Task>,
    /// The tasks in step, innermost last, each with the waits that it will park on.
    open: Vec<(TaskId, usize)>,
    /// Those waits wait for their place, which comes with the end of the step.
    parking: Vec<(On, Verb, Option<u32>)>,
    /// For each wait: its task, what it is on, and a number that no other wait has.
    waits: Vec<Option<(TaskId, On, u64)>>,
    free: Vec<WaitId>,
    begun: u64,
    timers: FxHashMap<u32, WaitId>,
    joiners: FxHashMap<TaskId, BTreeMap<u64, WaitId>>,
    resources: Vec<Resource>,
    /// A permit that the task in step has taken with a bare `acquire`.
    loose_permit: Option<(ResourceId, TaskId, Option<Place>)>,
}

#[derive(Default)]
struct Task {
    /// Its waits but for timers, which end by themselves.
    waits: Vec<(WaitId, u64)>,
    /// The resource that its last step parked it on.
    parked_on: Option<ResourceId>,
    is_ready: bool,
}

struct Resource {
    kind: ResourceKind,
    /// Each holder, and the task that took it for that holder.
    holders: Vec<(TaskId, TaskId)>,
    /// A semaphore that is released by tasks that never took it is a signal, and has no holders.
    is_signal: bool,
}

impl Translator {
    pub fn new(index: u32) -> Self {
        Self {
            index,
            now: 0,
            tasks: Vec::new(),
            open: Vec::new(),
            parking: Vec::new(),
            waits: Vec::new(),
            free: Vec::new(),
            begun: 0,
            timers: FxHashMap::default(),
            joiners: FxHashMap::default(),
            resources: Vec::new(),
            loose_permit: None,
        }
    }

    /// Gives nothing for a record that cannot follow those before it.
    pub fn take(&mut self, record: Observed, events: &mut Vec<Event>) -> Option<()> {
        match record {
            Observed::Plain(event) => events.push(event),
            Observed::Task { given, spawned_at, new } => {
                let task = TaskId(self.tasks.len() as u32);
                self.tasks.push(Task::default());
                events.push(Event::Task { name: new.name, given });
                events.extend(new.place.map(|place| Event::At { task, place }));
                self.hand_over(task, events);
                events.extend(
                    self.open.last().map(|_| Event::Request {
                        request: Request::Spawn(task),
                        place: spawned_at,
                    }),
                );
            }
            Observed::Step { task, now } => {
                self.loose_permit = None;
                self.end_waits(task, events)?;
                if now > self.now {
                    self.now = now;
                    events.push(Event::Clock(now));
                }
                let was_ready = std::mem::take(&mut self.tasks[task.index()].is_ready);
                events.push(Event::Step {
                    task,
                    turn: if was_ready { Turn::Front } else { Turn::AtOnce },
                });
                self.open.push((task, self.parking.len()));
            }
            Observed::Thrown { from, text } => {
                let (task, _) = *self.open.last()?;
                events.push(Event::Sent(from.map_or(Sent::Error(text), Sent::Raised)));
                let left = self.tasks[task.index()].parked_on;
                events.extend(
                    left.map(|resource| used(resource, Verb::Leave, Some(task), None, "".into())),
                );
            }
            Observed::Parked { gives_way, place } => self.park(gives_way, place, events)?,
            Observed::Ended { place, outcome } => {
                let (task, parking) = self.open.pop()?;
                self.parking.truncate(parking);
                events.extend(place.map(|place| Event::At { task, place }));
                events.push(Event::Finished(outcome));
                for (key, wait) in self.joiners.remove(&task).unwrap_or_default() {
                    self.end_wait((wait, key), events);
                }
                events.push(Event::StepEnded { goes_on: false, foreign: false });
            }
            Observed::Ready { task, cause } => {
                self.end_waits(task, events)?;
                if !std::mem::replace(&mut self.tasks[task.index()].is_ready, true) {
                    let is_direct =
                        self.open.last().is_some_and(|(waker, _)| cause == Cause::By(*waker));
                    events.push(Event::Ready {
                        task,
                        cause: if is_direct { Cause::Woken } else { cause },
                    });
                }
            }
            Observed::Timer { serial, due, owner } => match owner {
                Owner::Sleeper => self.parking.push((On::Tick(due), Verb::Wait, Some(serial))),
                Owner::Callback(name) => {
                    events.push(Event::Callback(Box::new((serial, name, Some(due)))))
                }
                Owner::Timeout(task, place) => {
                    let (wait, _) = self.begin_wait(task, On::Timeout(due));
                    self.timers.insert(serial, wait);
                    events.push(Event::Timeout { wait, task, due, place });
                }
            },
            Observed::TimerEnded { serial, fired } => match self.timers.remove(&serial) {
                Some(wait) => {
                    self.waits[wait.0 as usize] = None;
                    self.free.push(wait);
                    events.push(Event::WaitEnded { wait, cancelled: !fired });
                }
                None => {
                    self.parking.retain(|(.., timer)| *timer != Some(serial));
                    events.push(Event::CallbackEnded { serial, fired });
                }
            },
            Observed::Resource { kind, name } => {
                self.resources.push(Resource { kind, holders: Vec::new(), is_signal: false });
                events.push(Event::Resource { name, kind });
            }
            Observed::Waits(on, verb) => self.parking.push((on, verb, None)),
            Observed::Used { resource, verb, task, place, text } => {
                self.hold(resource, verb, task, place, events)?;
                if verb == Verb::Take && !text.is_empty() {
                    self.loose_permit = task.map(|task| (resource, task, place));
                }
                events.push(used(resource, verb, task, place, text));
            }
        }
        Some(())
    }

    fn park(
        &mut self,
        gives_way: bool,
        place: Option<Place>,
        events: &mut Vec<Event>,
    ) -> Option<()> {
        let (task, first) = self.open.pop()?;
        self.tasks[task.index()].parked_on = None;
        for index in first..self.parking.len() {
            let (on, verb, timer) = self.parking[index];
            let (wait, key) = self.begin_wait(task, on);
            events.push(Event::Wait { wait, on, place });
            match (timer, on) {
                (Some(serial), _) => drop(self.timers.insert(serial, wait)),
                (_, On::Task(number)) => {
                    self.joiners.entry(TaskId(number as u32)).or_default().extend([(key, wait)])
                }
                (_, On::Resource(resource)) => {
                    self.tasks[task.index()].parked_on = Some(resource);
                    events.push(Event::WaitsTo { wait, verb });
                }
                _ => {}
            }
            self.tasks[task.index()].waits.extend(timer.is_none().then_some((wait, key)));
        }
        self.parking.truncate(first);
        if gives_way {
            self.tasks[task.index()].is_ready = true;
            events.push(Event::Request { request: Request::GiveWay, place });
            events.push(Event::Ready { task, cause: Cause::GaveWay });
        } else {
            events.extend(place.map(|place| Event::At { task, place }));
        }
        events.push(Event::StepEnded { goes_on: false, foreign: false });
        Some(())
    }

    fn begin_wait(&mut self, task: TaskId, on: On) -> (WaitId, u64) {
        self.begun += 1;
        let wait = self.free.pop().unwrap_or_else(|| {
            self.waits.push(None);
            WaitId(self.waits.len() as u32 - 1)
        });
        self.waits[wait.0 as usize] = Some((task, on, self.begun));
        (wait, self.begun)
    }

    /// The wait may have ended already.
    fn end_wait(&mut self, (wait, key): (WaitId, u64), events: &mut Vec<Event>) -> Option<On> {
        let (_, on, _) = self.waits[wait.0 as usize].take_if(|it| it.2 == key)?;
        self.free.push(wait);
        events.push(Event::WaitEnded { wait, cancelled: false });
        Some(on)
    }

    fn end_waits(&mut self, task: TaskId, events: &mut Vec<Event>) -> Option<()> {
        while let Some(wait) = self.tasks.get_mut(task.index())?.waits.pop() {
            if let Some(On::Task(number)) = self.end_wait(wait, events)
                && let Some(joiners) = self.joiners.get_mut(&TaskId(number as u32))
            {
                joiners.remove(&wait.1);
            }
        }
        Some(())
    }

    /// `await pool.acquire()` and then `create_task(…)` leaves the release to the new task.
    fn hand_over(&mut self, child: TaskId, events: &mut Vec<Event>) -> Option<()> {
        let (resource, taker, place) = self.loose_permit.take()?;
        self.resources[resource.0 as usize]
            .holders
            .iter_mut()
            .rfind(|(holder, _)| *holder == taker)?
            .0 = child;
        events.extend([
            Event::Released { resource, holder: taker },
            Event::Held { resource, task: child, place },
        ]);
        Some(())
    }

    /// asyncio keeps no owner for a lock or a permit, so the holders are counted here.
    fn hold(
        &mut self,
        id: ResourceId,
        verb: Verb,
        task: Option<TaskId>,
        place: Option<Place>,
        events: &mut Vec<Event>,
    ) -> Option<()> {
        let resource = self.resources.get_mut(id.0 as usize)?;
        let released = |holder| Event::Released { resource: id, holder };
        match (verb, task) {
            (Verb::Take, Some(task)) if !resource.is_signal => {
                resource.holders.push((task, task));
                events.push(Event::Held { resource: id, task, place });
            }
            (Verb::Release, _) => {
                let own = resource.holders.iter().rposition(|(holder, _)| Some(*holder) == task);
                match own
                    .or_else(|| resource.holders.iter().position(|(_, taker)| Some(*taker) == task))
                {
                    Some(own) => events.push(released(resource.holders.remove(own).0)),
                    None => {
                        resource.is_signal = resource.kind == ResourceKind::Semaphore;
                        events
                            .extend(resource.holders.drain(..).map(|(holder, _)| released(holder)));
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

fn used(
    resource: ResourceId,
    verb: Verb,
    task: Option<TaskId>,
    place: Option<Place>,
    text: CompactString,
) -> Event {
    Event::Used(Box::new(crate::event::Use { resource, verb, task, place, text }))
}
