//! Turns the records of CPython's own loop into events. It decides nothing about the order.

use std::collections::BTreeMap;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::holders::Holders;
use super::observed::{Observed, Owner};
use crate::event::{
    Cause, Event, On, Place, Request, ResourceId, ResourceKind, Sent, TaskId, Tick, Turn, Verb,
    WaitId,
};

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
    holders: Holders,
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

    pub fn is_in_step(&self) -> bool {
        !self.open.is_empty()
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
                self.resources.push(Resource {
                    kind,
                    holders: Holders::default(),
                    is_signal: false,
                });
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
        self.resources[resource.0 as usize].holders.hand_over(taker, child)?;
        events.extend([
            Event::Released { resource, holder: taker },
            Event::Held { resource, task: child, place },
        ]);
        Some(())
    }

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
                resource.holders.take(task);
                events.push(Event::Held { resource: id, task, place });
            }
            (Verb::Release, _) => match task.and_then(|task| resource.holders.release(task)) {
                Some(holder) => events.push(released(holder)),
                None => {
                    resource.is_signal = resource.kind == ResourceKind::Semaphore;
                    events.extend(resource.holders.release_all().map(released));
                }
            },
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
