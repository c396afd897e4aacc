//! The state after the latest event.

use compact_str::CompactString;

use super::resource::{Hold, Resource};
use crate::event::{
    Cause, Difference, Ending, Event, File, LoopKind, On, Outcome, Place, Raised, Request,
    ResourceId, Sent, StepNumber, Stop, TaskId, TaskState, Tick, Verb, WaitId,
};

const LATE_KEPT: usize = 4;

#[derive(Default)]
pub(crate) struct Summary {
    pub files: Vec<File>,
    pub loops: Vec<LoopSummary>,
    /// The loop that the next event is in.
    pub current: usize,
    /// Steps begun.
    pub steps: StepNumber,
    pub ending: Option<Ending>,
    pub exit_code: Option<i32>,
    pub difference: Option<Difference>,
    /// Where the program was last found when it had long been quiet.
    pub busy: Option<Busy>,
    /// What holds an asyncio clock to real speed, or nothing.
    pub clock_held_by: Box<str>,
    /// The longest that the loop's thread blocked, in milliseconds, and the step before it was noticed.
    pub longest_block: Option<(u32, StepNumber)>,
    /// The first steps that were made late, and how many there were.
    pub late: Vec<Late>,
    pub late_count: u64,
    /// Lost exceptions that were no task's: what each came from, and the step before it.
    pub strays: Vec<(CompactString, Raised, StepNumber)>,
    next_late: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Busy {
    pub place: Place,
    pub spins: bool,
    /// The latest step at the time.
    pub step: StepNumber,
}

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

pub(crate) struct TaskSummary {
    pub name: CompactString,
    pub given: bool,
    pub parent: Option<TaskId>,
    pub born: StepNumber,
    pub spawned_at: Option<Place>,
    pub starts_at: Option<Place>,
    /// Where it last made a request.
    pub place: Option<Place>,
    status: Status,
    /// The step at which it entered its state.
    pub since: StepNumber,
    pub timers: u32,
    pub other_waits: u32,
    /// Whether something outside our view may wake it.
    pub foreign: bool,
    /// Whether it had a timer when its last step ended.
    timed: bool,
    /// The last step that left it without the timer that it had before.
    pub untimed_since: StepNumber,
    pub outcome: Option<Outcome>,
    /// Whether anybody has taken its exception.
    pub received: bool,
    /// Whether it wakes only when all its waits are over, not any.
    pub needs_all: bool,
    pub cancel: Option<Box<Cancel>>,
    arrival: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Running,
    Ready,
    Parked,
    Finished,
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

/// A request to cancel a task that the task has not dealt with.
pub(crate) struct Cancel {
    pub by: Cause,
    pub place: Option<Place>,
    /// The step that threw it in, and where the task was.
    pub thrown: Option<(StepNumber, Option<Place>)>,
}

/// A step that a seed made late.
#[derive(Clone, Copy)]
pub(crate) struct Late {
    pub loop_index: usize,
    pub step: StepNumber,
    pub task: TaskId,
    pub place: Option<Place>,
    pub micros: u32,
}

impl Summary {
    /// Takes in the next event. It gives nothing for one that cannot follow those before it, which
    /// is how the events of a file or a child process are checked.
    #[must_use]
    #[inline]
    pub fn apply(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::File(file) => self.files.push((**file).clone()),
            Event::Loop { index, kind } => {
                self.current = Some(*index as usize).filter(|index| *index <= self.loops.len())?;
                if self.current == self.loops.len() {
                    self.loops.push(LoopSummary::new(*kind));
                }
            }
            Event::Output { .. } | Event::Frames(_) => {}
            Event::Busy { place, spins } => {
                self.busy = Some(Busy { place: *place, spins: *spins, step: self.steps })
            }
            Event::ClockHeld(by) => self.clock_held_by = by.clone(),
            Event::Blocked { millis } => {
                self.longest_block = self.longest_block.max(Some((*millis, self.steps)))
            }
            Event::Late { micros, .. } => self.next_late = Some(*micros),
            Event::Stray(stray) => self.strays.push((stray.0.clone(), stray.1.clone(), self.steps)),
            Event::Differs(difference) => self.difference = Some((**difference).clone()),
            Event::Exited(code) => self.exit_code = Some(*code),
            Event::Ended(ending) => {
                if let Ending::Failed(task) = **ending {
                    self.reported()?.task(task.into())?.raised()?;
                }
                self.ending = Some((**ending).clone());
            }
            _ => {
                let step = match event {
                    Event::Step { .. } => self.steps + 1,
                    _ => self.stamp(),
                };
                self.loops.get_mut(self.current)?.apply(event, step)?;
                if let Event::Step { task, .. } = event {
                    self.steps += 1;
                    self.note_late(*task);
                }
            }
        }
        Some(())
    }

    #[inline]
    fn note_late(&mut self, task: TaskId) {
        let Some(micros) = self.next_late.take() else { return };
        self.late_count += 1;
        if self.late.len() < LATE_KEPT {
            let place = self.loops[self.current].tasks[task.index()].place;
            self.late.push(Late {
                loop_index: self.current,
                step: self.steps,
                task,
                place,
                micros,
            });
        }
    }

    /// The step that the next event belongs to.
    #[inline]
    pub fn stamp(&self) -> StepNumber {
        let in_step = self.loops.get(self.current).is_some_and(|it| !it.open_steps.is_empty());
        if in_step || self.steps == 0 { self.steps } else { self.steps + 1 }
    }

    /// The loop that a report describes: the first that deadlocked, else the latest.
    pub fn reported(&self) -> Option<&LoopSummary> {
        self.loops.get(self.reported_index())
    }

    pub fn reported_index(&self) -> usize {
        self.loops.iter().position(|it| it.deadlocked).unwrap_or(self.current)
    }

    /// Whether the reported loop ran out of steps with tasks unfinished.
    pub fn is_at_rest(&self) -> bool {
        self.reported().is_some_and(|state| state.deadlocked)
            || self.ending == Some(Ending::Stopped(Stop::NoWake))
    }

    /// Where the step that has not returned is now, if the program has said.
    pub fn stuck_step(&self) -> Option<Busy> {
        let (_, step) = self.loops.get(self.current)?.open_steps.last()?;
        self.busy.filter(|busy| busy.step >= *step)
    }

    /// Every exception that nobody has received, with its loop and its task.
    pub fn lost(&self) -> impl Iterator<Item = (&LoopSummary, TaskId, &Raised)> {
        self.loops
            .iter()
            .flat_map(|it| it.numbered().filter_map(move |(id, task)| Some((it, id, task.lost()?))))
    }

    pub fn path(&self, place: Place) -> &str {
        self.files.get(place.file.0 as usize).map_or("?", |file| &file.path)
    }
}

impl LoopSummary {
    fn new(kind: LoopKind) -> Self {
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
        let ready = self.numbered().filter(|(_, task)| task.status == Status::Ready);
        let mut ready: Vec<_> = ready.map(|(id, task)| (task.arrival, id)).collect();
        ready.sort_unstable();
        ready.into_iter().map(|(_, id)| id).collect()
    }

    #[inline]
    fn apply(&mut self, event: &Event, step: StepNumber) -> Option<()> {
        match event {
            Event::Task { name, given } => {
                // `run_all` hands a given task's exception to its caller.
                let received = *given && self.kind == LoopKind::Ours;
                self.tasks.push(TaskSummary {
                    received,
                    ..TaskSummary::new(name.clone(), *given, self.in_step(), step)
                });
                self.unfinished += 1;
            }
            Event::At { task, place } => {
                let task = self.tasks.get_mut(task.index())?;
                if task.status != Status::Running {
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
                self.resources.get_mut(resource.0 as usize)?.holds.push(Hold {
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
                let holds = &mut self.resources.get_mut(resource.0 as usize)?.holds;
                holds.remove(holds.iter().rposition(|hold| hold.task == *holder)?);
            }
            Event::Clock(tick) => self.now = Some(*tick).filter(|tick| *tick >= self.now)?,
            Event::Ready { task, cause } => {
                self.knows(*cause)?;
                self.arrivals += 1;
                let task = self.tasks.get_mut(task.index())?;
                matches!(task.status, Status::Parked | Status::Running).then_some(())?;
                (task.status, task.since, task.arrival) = (Status::Ready, step, self.arrivals);
            }
            Event::Step { task: id, .. } => {
                let task = self.tasks.get_mut(id.index()).filter(|task| task.outcome.is_none())?;
                (task.status, task.since, task.needs_all) = (Status::Running, step, false);
                self.open_steps.push((*id, step));
                self.last_step = step;
            }
            Event::Sent(Sent::Raised(of) | Sent::Returned(of)) => {
                self.tasks.get_mut(of.index()).filter(|of| of.outcome.is_some())?.received = true;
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
                *self.tasks[wait.task.index()].wait_count(wait.on) -= 1;
            }
            Event::Finished(outcome) => self.finish(outcome)?,
            Event::StepEnded { goes_on, foreign } => {
                let (task, _) = self.open_steps.pop()?;
                let task = &mut self.tasks[task.index()];
                if task.status == Status::Running && !goes_on {
                    task.status = Status::Parked;
                }
                if std::mem::replace(&mut task.timed, task.timers > 0) && !task.timed {
                    task.untimed_since = step;
                }
                task.foreign = *foreign;
            }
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
        *self.tasks.get_mut(task.index())?.wait_count(on) += 1;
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
        let task = self.stepping().filter(|task| task.status == Status::Running)?;
        // An exception passed on keeps the place where it began, which is not in this task.
        let raised_here = raised.filter(|raised| raised.from.is_none());
        task.place = raised_here.and_then(|raised| raised.place).or(task.place);
        task.status = Status::Finished;
        task.outcome = Some(outcome.clone());
        self.unfinished -= 1;
        Some(())
    }
}

impl TaskSummary {
    fn new(name: CompactString, given: bool, parent: Option<TaskId>, born: StepNumber) -> Self {
        Self {
            name,
            given,
            parent,
            born,
            spawned_at: None,
            starts_at: None,
            place: None,
            status: Status::Parked,
            since: born,
            timers: 0,
            other_waits: 0,
            foreign: false,
            timed: false,
            untimed_since: 0,
            outcome: None,
            received: false,
            needs_all: false,
            cancel: None,
            arrival: 0,
        }
    }

    pub fn state(&self) -> TaskState {
        match self.status {
            Status::Running => TaskState::Running,
            Status::Ready => TaskState::Ready,
            Status::Parked if self.other_waits == 0 && self.timers > 0 => TaskState::Sleeping,
            Status::Parked => TaskState::Waiting,
            Status::Finished => TaskState::Finished,
        }
    }

    pub fn raised(&self) -> Option<&Raised> {
        self.outcome.as_ref()?.raised()
    }

    /// Its exception, if nobody has received it.
    pub fn lost(&self) -> Option<&Raised> {
        self.raised().filter(|_| !self.received)
    }

    #[inline]
    fn wait_count(&mut self, on: On) -> &mut u32 {
        if on.is_timer() { &mut self.timers } else { &mut self.other_waits }
    }
}
