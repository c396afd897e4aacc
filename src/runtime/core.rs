//! The part of a loop that its tasks' futures reach.

use std::borrow::Cow;
use std::pin::Pin;
use std::task::Waker;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::coroutine::{Body, GivenName, Resume, Site, short_name};
use super::files::Files;
use super::outcome::Result;
use super::value::Value;
use crate::engine::{Engine, Order};
use crate::event::{Cause, Event, On, Place, ResourceId, ResourceKind, TaskId, WaitId};
use crate::random::Random;

/// Never zero, so that a polled handle fits in a register.
pub(super) type LoopId = std::num::NonZeroU32;

/// Names a wait on a foreign future, even after it has ended.
pub(super) type Ticket = u64;

pub(super) struct Core {
    pub id: LoopId,
    pub engine: Engine,
    pub slots: Vec<Slot>,
    /// The names that the program gave, by task.
    names: Vec<(TaskId, Cow<'static, str>)>,
    /// Futures of new tasks, which the poller has yet to collect.
    pub newborn: Vec<Pin<Box<dyn Resume>>>,
    /// The address of the waker that the task in step was given.
    pub own_waker: usize,
    /// The wakers of waits made under a combinator that passes its own.
    pub watchers: FxHashMap<WaitId, Waker>,
    /// Wakers to call as soon as the core is free.
    pub due: Vec<Waker>,
    /// Each task's standing waits on foreign futures. A wake cannot tell which it is for, so it ends
    /// them all, and the next poll begins again those that are still pending.
    foreign_waits: FxHashMap<TaskId, Vec<(Ticket, WaitId, On)>>,
    tickets: Ticket,
    resources: Vec<CompactString>,
    resource_ids: FxHashMap<(CompactString, ResourceKind), ResourceId>,
    pub first_panic: Option<TaskId>,
    pub seed: u64,
    pub random: Option<Random>,
    /// Whether `log` makes events instead of printing.
    pub keeps_log: bool,
    /// Whether a task's panic goes unprinted.
    pub hides_panics: bool,
    pub files: Files,
}

pub(super) struct Slot {
    type_name: fn() -> &'static str,
    pub outcome: Option<Result<Value>>,
}

impl Core {
    pub fn new(id: LoopId, order: Order, seed: u64) -> Self {
        Self {
            id,
            engine: Engine::new(order),
            slots: Vec::new(),
            names: Vec::new(),
            newborn: Vec::new(),
            own_waker: 0,
            watchers: FxHashMap::default(),
            due: Vec::new(),
            foreign_waits: FxHashMap::default(),
            tickets: 0,
            resources: Vec::new(),
            resource_ids: FxHashMap::default(),
            first_panic: None,
            seed,
            random: None,
            keeps_log: false,
            hides_panics: false,
            files: Files::default(),
        }
    }

    pub fn give(&mut self, body: Body) -> TaskId {
        let name = self.adopt(body.future, body.name);
        let task = self.engine.add(true, || name);
        self.note_start(task, body.site);
        task
    }

    #[inline]
    pub fn spawn(&mut self, body: Body, site: Site) -> TaskId {
        let place = self.place(site);
        let name = self.adopt(body.future, body.name);
        let task = self.engine.spawn(|| name, place);
        self.note_start(task, body.site);
        task
    }

    /// Makes room for the next task. Gives its name if the run is recorded.
    #[inline(always)]
    fn adopt(&mut self, future: Pin<Box<dyn Resume>>, name: GivenName) -> CompactString {
        let (task, type_name) = (TaskId(self.slots.len() as u32), future.type_name());
        self.newborn.push(future);
        self.slots.extend(std::iter::once_with(|| Slot { type_name, outcome: None }));
        if let Some(name) = name {
            self.names.push((task, *name));
        }
        if self.engine.recording { self.name(task).into() } else { CompactString::default() }
    }

    #[inline]
    fn note_start(&mut self, task: TaskId, site: Site) {
        if let Some(place) = self.place(site) {
            self.engine.record(|| Event::At { task, place });
        }
    }

    #[inline]
    pub fn outcome_in_step(&mut self) -> &mut Option<Result<Value>> {
        &mut self.slots[self.engine.current().index()].outcome
    }

    pub fn name(&self, task: TaskId) -> &str {
        match self.names.binary_search_by_key(&task, |(named, _)| *named) {
            Ok(found) => &self.names[found].1,
            Err(_) => short_name((self.slots[task.index()].type_name)()),
        }
    }

    /// Whether the loop wakes this waker's task by itself.
    #[inline]
    pub fn is_own(&self, waker: &Waker) -> bool {
        waker.data().addr() == self.own_waker
    }

    /// Has a combinator's waker called once the step is over.
    #[inline]
    pub fn wake_after_step(&mut self, waker: &Waker) {
        if !self.is_own(waker) {
            self.due.push(waker.clone());
        }
    }

    /// Has a combinator's waker called when the wait is over. Gives the waker that it replaces.
    #[inline(always)]
    pub fn wake_after(&mut self, wait: WaitId, waker: &Waker) -> Option<Waker> {
        if self.is_own(waker) { None } else { self.watch(wait, waker) }
    }

    #[inline(never)]
    fn watch(&mut self, wait: WaitId, waker: &Waker) -> Option<Waker> {
        self.engine.watch(wait);
        self.watchers.insert(wait, waker.clone())
    }

    /// Cancels a wait unless it is over. Gives its waker, to be dropped once the core is free.
    pub fn cancel(&mut self, wait: WaitId, on: On) -> Option<Waker> {
        if self.engine.is_over(on) {
            return None;
        }
        self.engine.cancel(wait, on);
        self.watchers.remove(&wait)
    }

    /// Ends a step whose task has not ended.
    #[inline(always)]
    pub fn suspend(&mut self, kept_waker: bool) {
        let unseen = self.engine.parks_unseen();
        if unseen && self.engine.recording {
            self.begin_foreign_wait(On::Foreign, None);
        }
        self.engine.suspend(kept_waker || unseen);
    }

    /// Whether [`Self::take_due`] has any.
    #[inline]
    pub fn has_due(&self) -> bool {
        !self.due.is_empty() || !self.engine.fired.is_empty()
    }

    pub fn take_due(&mut self) -> Vec<Waker> {
        let mut due = std::mem::take(&mut self.due);
        due.extend(self.engine.fired.drain(..).filter_map(|wait| self.watchers.remove(&wait)));
        due
    }

    /// A call of the task's waker.
    #[inline]
    pub fn wake(&mut self, task: TaskId, cause: Cause) {
        if !self.foreign_waits.is_empty() {
            for (_, wait, on) in self.foreign_waits.remove(&task).unwrap_or_default() {
                self.engine.fulfil(wait, on);
            }
        }
        self.engine.wake(task, cause);
    }

    pub fn begin_foreign_wait(&mut self, on: On, place: Option<Place>) -> Ticket {
        self.tickets += 1;
        let entry = (self.tickets, self.engine.wait(on, place), on);
        self.foreign_waits.entry(self.engine.current()).or_default().push(entry);
        self.tickets
    }

    /// Each task's are in order, but the tasks are in none.
    pub fn foreign_waits(&self) -> impl Iterator<Item = (TaskId, On)> {
        self.foreign_waits.iter().flat_map(|(task, waits)| waits.iter().map(|it| (*task, it.2)))
    }

    pub fn has_foreign_wait(&self, task: TaskId, ticket: Ticket) -> bool {
        self.foreign_waits
            .get(&task)
            .is_some_and(|waits| waits.binary_search_by_key(&ticket, |it| it.0).is_ok())
    }

    pub fn cancel_foreign_wait(&mut self, task: TaskId, ticket: Ticket) -> Option<()> {
        let waits = self.foreign_waits.get_mut(&task)?;
        let (_, wait, on) = waits.remove(waits.binary_search_by_key(&ticket, |it| it.0).ok()?);
        if waits.is_empty() {
            self.foreign_waits.remove(&task);
        }
        self.engine.cancel(wait, on);
        Some(())
    }

    /// Waits with one name are waits on one resource.
    pub fn resource(&mut self, name: &CompactString, kind: ResourceKind) -> ResourceId {
        *self.resource_ids.entry((name.clone(), kind)).or_insert_with(|| {
            self.resources.push(name.clone());
            self.engine.record(|| Event::Resource { name: name.clone(), kind });
            ResourceId(self.resources.len() as u32 - 1)
        })
    }

    pub fn resource_name(&self, on: On) -> Option<&str> {
        let On::Resource(resource) = on else { return None };
        Some(&self.resources[resource.0 as usize])
    }

    /// Whether some unfinished task could not finish even if every foreign future were woken.
    pub fn has_hopeless_task(&self) -> bool {
        let mut hopeful = vec![false; self.slots.len()];
        let tasks = (0..self.slots.len() as u32).map(TaskId);
        let mut found: Vec<_> = tasks.filter(|task| self.engine.is_foreign(*task)).collect();
        found.extend(self.foreign_waits().map(|(task, _)| task));
        if !found.is_empty() {
            // A woken task might spawn the number that these wait for.
            let unborn =
                self.engine.waiters().filter(|(number, _)| *number >= hopeful.len() as u64);
            found.extend(unborn.flat_map(|(_, tasks)| tasks));
        }
        while let Some(task) = found.pop() {
            if !std::mem::replace(&mut hopeful[task.index()], true) {
                found.extend(self.engine.waiters_of(task));
            }
        }
        self.slots.iter().zip(hopeful).any(|(slot, hopeful)| slot.outcome.is_none() && !hopeful)
    }

    #[inline]
    pub fn place(&mut self, site: Site) -> Option<Place> {
        self.files.place(site, &mut self.engine)
    }
}
