//! The state of one loop after the latest event.

use super::resource::{Hold, Resource};
use super::task::{Cancel, TaskSummary};
use crate::cache::{CACHED_TASKS, preload};
use crate::event::{
    Cause, Event, LoopKind, On, Outcome, Phase, Place, Request, ResourceId, Sent, StepNumber,
    TaskId, Tick, Verb, WaitId,
};

#[derive(Clone)]
pub(crate) struct LoopSummary {
    pub kind: LoopKind,
    pub now: Tick,
    pub tasks: Vec<TaskSummary>,
    pub resources: Vec<Resource>,
    /// By [`WaitId`].
    waits: Vec<Option<Wait>>,
    /// The steps that have begun and not ended, innermost last.
    pub open_steps: Vec<(TaskId, StepNumber)>,
    pub last_step: StepNumber,
    pub unfinished: usize,
    pub deadlocked: bool,
    /// Counts entries to queues, to keep their order.
    arrivals: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Wait {
    pub task: TaskId,
    pub on: On,
    pub verb: Verb,
    pub place: Option<Place>,
    pub since: StepNumber,
    /// Waits began in the order of this number.
    pub arrival: u64,
}

impl LoopSummary {
    pub(super) fn new(kind: LoopKind) -> Self {
        Self {
            kind,
            now: 0,
            tasks: Vec::new(),
            resources: Vec::new(),
            waits: Vec::new(),
            open_steps: Vec::new(),
            last_step: 0,
            unfinished: 0,
            deadlocked: false,
            arrivals: 0,
        }
    }

    /// The task with a number that may be any number.
    pub fn task(&self, number: u64) -> Option<&TaskSummary> {
        self.tasks.get(usize::try_from(number).ok()?)
    }

    pub fn numbered(&self) -> impl Iterator<Item = (TaskId, &TaskSummary)> {
        (0..).map(TaskId).zip(&self.tasks)
    }

    pub fn resource(&self, resource: ResourceId) -> &Resource {
        &self.resources[resource.0 as usize]
    }

    pub fn in_step(&self) -> Option<TaskId> {
        self.open_steps.last().map(|(task, _)| *task)
    }

    /// The standing waits, in no order.
    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.waits.iter().flatten()
    }

    /// The ready queue, front first.
    pub fn ready(&self) -> Vec<TaskId> {
        let ready = self.numbered().filter(|(_, task)| task.status.phase == Phase::Ready);
        let mut ready: Vec<_> = ready.map(|(id, task)| (task.arrival, id)).collect();
        ready.sort_unstable();
        ready.into_iter().map(|(_, id)| id).collect()
    }

    /// Fetches what these events will touch.
    pub(super) fn preload(&self, events: &[Event]) {
        if self.tasks.len() < CACHED_TASKS {
            return;
        }
        preload(events.iter().filter_map(|event| match *event {
            Event::Step { task, .. }
            | Event::Ready { task, .. }
            | Event::Sent(Sent::Returned(task) | Sent::Raised(task)) => {
                let task = self.tasks.get(task.index())?;
                Some(task.status.timers ^ u32::from(task.outcome.is_some()))
            }
            Event::Wait { wait, .. } | Event::WaitEnded { wait, .. } => {
                Some(self.waits.get(wait.0 as usize)?.is_some().into())
            }
            _ => None,
        }));
    }

    /// The events that most steps have are kept apart from the rest, so that they can be inlined.
    #[inline(always)]
    pub(super) fn apply(&mut self, event: &Event, step: StepNumber) -> Option<()> {
        match event {
            Event::Ready { task, cause } => {
                self.knows(*cause)?;
                self.arrivals += 1;
                let task = self.tasks.get_mut(task.index())?;
                matches!(task.status.phase, Phase::Parked | Phase::Running).then_some(())?;
                (task.status.phase, task.since, task.arrival) = (Phase::Ready, step, self.arrivals);
            }
            Event::Step { task: id, .. } => {
                let task = self.tasks.get_mut(id.index())?;
                (task.status.phase != Phase::Finished).then_some(())?;
                (task.status.phase, task.since, task.needs_all) = (Phase::Running, step, false);
                self.open_steps.push((*id, step));
                self.last_step = step;
            }
            Event::Sent(Sent::Raised(of) | Sent::Returned(of)) => {
                let of = self.tasks.get_mut(of.index())?;
                (of.status.phase == Phase::Finished).then(|| of.received = true)?;
            }
            Event::Request { request, place } => {
                match request {
                    Request::Spawn(child) => self.tasks.get_mut(child.index())?.spawned_at = *place,
                    Request::JoinFinished(task) => drop(self.tasks.get(task.index())?),
                    Request::GiveWay | Request::Bad(_) => {}
                }
                self.stepping()?.place = *place;
            }
            Event::Wait { wait, on, place } => {
                self.begin_wait(*wait, self.in_step()?, *on, *place, step)?;
                let task = self.stepping()?;
                task.place = place.or(task.place);
            }
            Event::WaitEnded { wait, .. } => {
                let wait = self.waits.get_mut(wait.0 as usize)?.take()?;
                *self.tasks[wait.task.index()].status.count_of_waits(wait.on.is_timer()) -= 1;
            }
            Event::StepEnded { goes_on, foreign } => {
                let (task, _) = self.open_steps.pop()?;
                let task = &mut self.tasks[task.index()];
                if task.status.phase == Phase::Running && !goes_on {
                    task.status.phase = Phase::Parked;
                }
                if std::mem::replace(&mut task.timed, task.status.timers > 0) && !task.timed {
                    task.untimed_since = step;
                }
                task.status.foreign = *foreign;
            }
            Event::Sent(Sent::Tick(_) | Sent::Child(_)) => {}
            _ => self.apply_rare(event, step)?,
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn apply_rare(&mut self, event: &Event, step: StepNumber) -> Option<()> {
        match event {
            Event::Task { name, given } => {
                // `run_all` hands a given task's exception to its caller.
                let received = *given && self.kind == LoopKind::Ours;
                self.tasks.push(TaskSummary {
                    received,
                    given: *given,
                    ..TaskSummary::new(name.clone(), self.in_step(), step)
                });
                self.unfinished += 1;
            }
            Event::At { task, place } => {
                let task = self.tasks.get_mut(task.index())?;
                if task.status.phase != Phase::Running {
                    task.starts_at.get_or_insert(*place);
                }
                task.place = Some(*place);
            }
            Event::Resource { name, kind } => {
                self.resources.push(Resource::new(name.clone(), *kind))
            }
            Event::ResourceNamed(named) => {
                self.resources.get_mut(named.0.0 as usize)?.name = named.1.clone()
            }
            Event::TaskNamed(named) => self.tasks.get_mut(named.0.index())?.name = named.1.clone(),
            Event::Held { resource, task, place } => {
                self.tasks.get(task.index())?;
                self.resources.get_mut(resource.0 as usize)?.holds.add(Hold {
                    task: *task,
                    place: *place,
                    since: step,
                });
            }
            Event::Used(used) => {
                used.task.map_or(Some(()), |task| self.tasks.get(task.index()).map(drop))?;
                self.resources.get_mut(used.resource.0 as usize)?.note(used, step);
            }
            Event::Timeout { wait, task, due, place } => {
                self.begin_wait(*wait, *task, On::Timeout(*due), *place, step)?
            }
            Event::WaitsTo { wait, verb } => {
                self.waits.get_mut(wait.0 as usize)?.as_mut()?.verb = *verb
            }
            Event::NeedsAll => self.stepping()?.needs_all = true,
            Event::Cancel { task, by, place } => {
                self.knows(*by)?;
                let cancel = || Box::new(Cancel { by: *by, place: *place, thrown: None });
                self.tasks.get_mut(task.index())?.cancel.get_or_insert_with(cancel);
            }
            Event::Uncancel(task) => self.tasks.get_mut(task.index())?.cancel = None,
            Event::Received(task) => self.tasks.get_mut(task.index())?.received = true,
            Event::Sent(Sent::Error(_)) => {
                let task = self.stepping()?;
                if let Some(cancel) = &mut task.cancel {
                    cancel.thrown.get_or_insert((step, task.place));
                }
            }
            Event::Released { resource, holder } => {
                self.resources.get_mut(resource.0 as usize)?.holds.release(*holder)?;
            }
            Event::Clock(tick) => self.now = Some(*tick).filter(|tick| *tick >= self.now)?,
            Event::Finished(outcome) => self.finish(outcome)?,
            Event::Deadlock => self.deadlocked = true,
            _ => {}
        }
        Some(())
    }

    #[inline]
    fn stepping(&mut self) -> Option<&mut TaskSummary> {
        let task = self.in_step()?;
        self.tasks.get_mut(task.index())
    }

    #[inline]
    fn begin_wait(
        &mut self,
        id: WaitId,
        task: TaskId,
        on: On,
        place: Option<Place>,
        since: StepNumber,
    ) -> Option<()> {
        if let On::Resource(resource) = on {
            self.resources.get(resource.0 as usize)?;
        }
        self.arrivals += 1;
        let wait = Wait { task, on, verb: Verb::Wait, place, since, arrival: self.arrivals };
        if id.0 as usize == self.waits.len() {
            self.waits.push(None);
        }
        *self.waits.get_mut(id.0 as usize).filter(|slot| slot.is_none())? = Some(wait);
        *self.tasks.get_mut(task.index())?.status.count_of_waits(on.is_timer()) += 1;
        Some(())
    }

    fn knows(&self, cause: Cause) -> Option<()> {
        let Cause::By(task) = cause else { return Some(()) };
        self.tasks.get(task.index()).map(drop)
    }

    fn finish(&mut self, outcome: &Outcome) -> Option<()> {
        let raised = outcome.raised();
        if let Some(from) = raised.and_then(|raised| raised.from) {
            self.tasks.get(from.index())?.raised()?;
        }
        let task = self.stepping().filter(|task| task.status.phase == Phase::Running)?;
        // An exception passed on keeps the place where it began, which is not in this task.
        let raised_here = raised.filter(|raised| raised.from.is_none());
        task.place = raised_here.and_then(|raised| raised.place).or(task.place);
        task.status.phase = Phase::Finished;
        task.outcome = Some(outcome.clone());
        self.unfinished -= 1;
        Some(())
    }
}
