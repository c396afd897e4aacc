//! One loop's tables: its ready queue, waits and holds at every step, and each task's steps.

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::rows::{NEVER, Span};
use super::spans::Spans;
use super::steps::StepList;
use super::table::{Row, Table};
use crate::event::{Cause, Event, On, Place, ResourceId, TaskId, Tick, Verb, WaitId};

/// In a queue, the numbers from here on stand for the names of callbacks.
const CALLBACKS: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Queues {
    pub tasks: Vec<TaskRow>,
    pub ready: Spans,
    pub waits: Spans,
    pub holds: Spans,
    /// The steps in which each task's exception was thrown into another.
    pub throws: FxHashMap<TaskId, StepList>,
    /// The steps in which each task was cancelled, and by whom.
    pub cancels: FxHashMap<TaskId, Vec<(u32, Cause)>>,
    /// Each step that changed a queue, then how many were ready, asleep and waiting after it.
    lengths: Table<[u64; 4], 4>,
    latest_lengths: [u64; 4],
    /// By wait id.
    open_waits: Vec<u32>,
    open_holds: FxHashMap<(ResourceId, TaskId), Vec<u32>>,
    callback_names: Vec<CompactString>,
    callback_ids: FxHashMap<CompactString, TaskId>,
    /// By serial number: the row, and whether it is a timer's.
    open_callbacks: FxHashMap<u32, (u32, bool)>,
}

pub(super) struct TaskRow {
    pub steps: StepList,
    /// Its rows in the ready queue and among the waits, or [`NEVER`].
    ready: u32,
    latest_wait: u32,
}

impl Queues {
    pub fn add_task(&mut self) {
        self.tasks.push(TaskRow { steps: StepList::EMPTY, ready: NEVER, latest_wait: NEVER });
    }

    #[inline]
    pub fn make_ready(&mut self, task: TaskId, cause: Cause, step: u32) {
        *self.length(None, step) += 1;
        self.tasks[task.index()].ready =
            self.ready.open(Span { cause, ..Span::new(task, None, None, step) });
    }

    #[inline]
    pub fn begin_step(&mut self, task: TaskId, step: u32) {
        let task = &mut self.tasks[task.index()];
        task.steps.push(step);
        let row = std::mem::replace(&mut task.ready, NEVER);
        if row != NEVER {
            self.leave_ready(row, step);
        }
    }

    #[inline]
    pub fn begin_wait(
        &mut self,
        id: WaitId,
        task: TaskId,
        on: On,
        place: Option<Place>,
        step: u32,
    ) {
        *self.length(Some(on), step) += 1;
        let earlier = self.wait_back(task);
        let row = self.waits.open(Span { earlier, ..Span::new(task, Some(on), place, step) });
        self.tasks[task.index()].latest_wait = row;
        match self.open_waits.get_mut(id.0 as usize) {
            Some(slot) => *slot = row,
            None => self.open_waits.push(row),
        }
    }

    pub fn set_verb(&mut self, id: WaitId, verb: Verb) {
        self.waits.edit(self.open_waits[id.0 as usize], |span| span.verb = verb);
    }

    /// Says whether it was a timer.
    #[inline]
    pub fn end_wait(&mut self, id: WaitId, step: u32) -> bool {
        self.leave_waits(self.open_waits[id.0 as usize], step)
    }

    /// How far back from the end of the waits the task's latest open one is, or 0 for none.
    #[inline]
    pub fn wait_back(&mut self, task: TaskId) -> u32 {
        let latest = &mut self.tasks[task.index()].latest_wait;
        while *latest != NEVER {
            let span = self.waits.get(*latest);
            if !span.is_settled() {
                return self.waits.len() - *latest;
            }
            *latest = if span.earlier == 0 { NEVER } else { *latest - span.earlier };
        }
        0
    }

    pub fn begin_callback(
        &mut self,
        serial: u32,
        name: &CompactString,
        due: Option<Tick>,
        step: u32,
    ) {
        let task = *self.callback_ids.entry(name.clone()).or_insert_with(|| {
            self.callback_names.push(name.clone());
            TaskId(CALLBACKS + self.callback_names.len() as u32 - 1)
        });
        let span = Span { cause: Cause::Outside, ..Span::new(task, due.map(On::Tick), None, step) };
        *self.length(span.on, step) += 1;
        let row = if due.is_some() { self.waits.open(span) } else { self.ready.open(span) };
        self.open_callbacks.insert(serial, (row, due.is_some()));
    }

    /// Says whether it was a timer.
    pub fn end_callback(&mut self, serial: u32, step: u32) -> bool {
        match self.open_callbacks.remove(&serial) {
            Some((row, true)) => return self.leave_waits(row, step),
            Some((row, false)) => self.leave_ready(row, step),
            None => {}
        }
        false
    }

    pub fn hold(&mut self, resource: ResourceId, task: TaskId, place: Option<Place>, step: u32) {
        let row = self.holds.open(Span::new(task, Some(On::Resource(resource)), place, step));
        self.open_holds.entry((resource, task)).or_default().push(row);
    }

    pub fn release(&mut self, resource: ResourceId, task: TaskId, step: u32) -> Option<()> {
        self.holds.close(self.open_holds.get_mut(&(resource, task))?.pop()?, step);
        Some(())
    }

    /// The row of the waits that an event will read, as far as is known before its turn.
    #[inline]
    pub fn wait_touched_by(&self, event: &Event) -> Option<Span> {
        let row = match event {
            Event::Step { task, .. } => self.tasks.get(task.index())?.latest_wait,
            Event::WaitEnded { wait, .. } => *self.open_waits.get(wait.0 as usize)?,
            _ => NEVER,
        };
        (row != NEVER).then(|| self.waits.get(row))
    }

    /// The name of a queue's entry that is no task.
    pub fn callback(&self, entry: TaskId) -> Option<&str> {
        Some(self.callback_names.get(entry.0.checked_sub(CALLBACKS)? as usize)?)
    }

    /// How many were ready, asleep and waiting.
    pub fn lengths_at(&self, step: u32) -> [usize; 3] {
        let is_before = |row: [u64; 4]| row[0] <= step.into();
        let [_, lengths @ ..] = match self.latest_lengths {
            latest if is_before(latest) => latest,
            _ => self.lengths.get(self.lengths.partition_point(is_before) - 1),
        };
        lengths.map(|length| length as usize)
    }

    #[inline]
    fn leave_ready(&mut self, row: u32, step: u32) {
        self.ready.close(row, step);
        *self.length(None, step) -= 1;
    }

    #[inline]
    fn leave_waits(&mut self, row: u32, step: u32) -> bool {
        let on = self.waits.close(row, step);
        *self.length(on, step) -= 1;
        on.is_some_and(On::is_timer)
    }

    /// The length of the queue for spans like this, from `step` on.
    #[inline]
    fn length(&mut self, on: Option<On>, step: u32) -> &mut u64 {
        if self.latest_lengths[0] < step.into() {
            self.lengths.push(self.latest_lengths);
            self.latest_lengths[0] = step.into();
        }
        &mut self.latest_lengths[on.map_or(1, |on| if on.is_timer() { 2 } else { 3 })]
    }
}
