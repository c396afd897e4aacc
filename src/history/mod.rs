//! The state at any step, without running the program again.
//!
//! No state is stored as such. Events fill tables that say from which step to which each thing
//! stood, and a [`Moment`] reads them. So a step in either direction and a jump of any length cost
//! the same: nothing, until something is looked at.

mod moment;
mod output;
mod spans;
#[cfg(test)]
pub(crate) mod tests;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

pub(crate) use self::moment::{Moment, Standing};
use self::output::Output;
use self::spans::Spans;
use crate::diagnosis::{Account, Summary};
use crate::event::{
    Cause, Event, On, Place, ResourceId, Sent, StepNumber, TaskId, TaskState, Tick, Turn, Verb,
    WaitId,
};

/// Steps are stored in 32 bits, and this many already take some 20 GB.
pub(crate) const MAX_STEPS: StepNumber = 200_000_000;

const NEVER: u32 = u32::MAX;

/// In a queue, the numbers from here on stand for the names of callbacks.
const CALLBACKS: u32 = 1 << 31;

#[derive(Default)]
pub(crate) struct History {
    /// The state after the latest event, and all that never changes about a task.
    pub summary: Summary,
    pub output: Output,
    /// From step 1 on.
    steps: Vec<StepRow>,
    /// Each step's [`Account`], encoded.
    accounts: Vec<u8>,
    /// The accounts of the open steps, and then spare ones.
    open_accounts: Vec<Account>,
    open_steps: Vec<StepNumber>,
    loops: Vec<LoopTables>,
    /// The first step of each stretch in one loop at one tick.
    stretches: Vec<(u32, u32, Tick)>,
    /// The steps at whose start a timer fired or a loop began.
    tick_starts: Vec<u32>,
    /// The steps that raised or were thrown an exception.
    exceptions: Vec<u32>,
}

/// A step, and what became of its task until that task's next step.
#[derive(Clone, Copy)]
struct StepRow {
    task: TaskId,
    /// Later than the step itself if other steps ran inside it.
    ended: u32,
    woken: u32,
    /// The task's latest open wait when the step ended.
    wait: WaitRef,
    account: usize,
    state: TaskState,
    cause: Cause,
    turn: Turn,
    thrown: bool,
}

#[derive(Default)]
struct LoopTables {
    tasks: Vec<TaskRow>,
    ready: Spans<(), (TaskId, Cause)>,
    /// Waits on the clock, and all other waits.
    waits: [Spans<On, WaitRow>; 2],
    holds: Spans<ResourceId, (TaskId, Option<Place>)>,
    /// By wait id.
    open_waits: Vec<WaitRef>,
    open_holds: FxHashMap<(ResourceId, TaskId), Vec<u32>>,
    /// The steps in which each task's exception was thrown into another.
    throws: FxHashMap<TaskId, Vec<u32>>,
    /// The steps in which each task was cancelled, and by whom.
    cancels: FxHashMap<TaskId, Vec<(u32, Cause)>>,
    callback_names: Vec<CompactString>,
    callback_ids: FxHashMap<CompactString, TaskId>,
    /// By serial number: the row, and whether it is a timer's.
    open_callbacks: FxHashMap<u32, (u32, bool)>,
}

struct TaskRow {
    steps: Vec<u32>,
    ready_row: u32,
    latest_wait: WaitRef,
}

#[derive(Clone, Copy)]
struct WaitRow {
    task: TaskId,
    place: Option<Place>,
    /// The task's latest wait that was open when this one began. Following these finds all of a
    /// task's standing waits.
    earlier: WaitRef,
    is_timeout: bool,
    verb: Verb,
}

/// A row of one of the two wait tables, which the lowest bit picks.
#[derive(Clone, Copy, PartialEq)]
struct WaitRef(u32);

impl WaitRef {
    const NONE: Self = Self(NEVER);
}

impl History {
    /// Gives nothing for an event that cannot follow those before it.
    #[must_use]
    pub fn push(&mut self, event: &Event) -> Option<()> {
        let stamp = self.summary.stamp() as u32;
        let in_step = self
            .summary
            .loops
            .get(self.summary.current)
            .and_then(|it| it.open_steps.last().copied());
        (self.summary.steps <= MAX_STEPS).then_some(())?;
        self.summary.apply(event)?;
        if in_step.is_some_and(|(_, step)| self.open_steps.last() == Some(&step)) {
            self.open_accounts[self.open_steps.len() - 1].note(event);
        }
        match event {
            Event::Loop { .. } => {
                self.loops.resize_with(self.summary.loops.len(), LoopTables::default)
            }
            Event::Output { stream, bytes } => self.output.push(stamp, *stream, bytes),
            Event::File(_)
            | Event::Ended(_)
            | Event::Busy { .. }
            | Event::Differs(_)
            | Event::Exited(_)
            | Event::Frames(_)
            | Event::ClockHeld(_)
            | Event::Blocked { .. }
            | Event::Late { .. }
            | Event::Stray(_) => {}
            Event::Step { task, turn } => self.begin_step(*task, *turn),
            Event::StepEnded { .. } => {
                let step =
                    self.open_steps.pop().filter(|step| Some(*step) == in_step.map(|it| it.1))?;
                self.end_step(step, stamp);
            }
            _ => self.push_in_loop(event, stamp, in_step.map(|(task, _)| task))?,
        }
        Some(())
    }

    fn push_in_loop(&mut self, event: &Event, stamp: u32, in_step: Option<TaskId>) -> Option<()> {
        let tables = &mut self.loops[self.summary.current];
        match *event {
            Event::Task { .. } => {
                tables.tasks.push(TaskRow {
                    steps: Vec::new(),
                    ready_row: NEVER,
                    latest_wait: WaitRef::NONE,
                });
            }
            Event::Ready { task, cause } => {
                let row = &mut tables.tasks[task.index()];
                row.ready_row = tables.ready.open((), (task, cause), stamp);
                if let Some(last) = row.steps.last() {
                    let last = &mut self.steps[*last as usize - 1];
                    (last.woken, last.cause) = (stamp, cause);
                }
            }
            Event::Wait { wait, on, place } => tables.open_wait(wait, in_step?, on, place, stamp),
            Event::Timeout { wait, task, due, place } => {
                tables.open_wait(wait, task, On::Timeout(due), place, stamp)
            }
            Event::WaitsTo { wait, verb } => {
                let WaitRef(row) = tables.open_waits[wait.0 as usize];
                tables.waits[row as usize & 1].value_mut(row >> 1).verb = verb;
            }
            Event::Callback(ref callback) => tables.open_callback(callback, stamp),
            Event::CallbackEnded { serial, fired } => match tables.open_callbacks.remove(&serial) {
                Some((row, true)) => {
                    tables.waits[0].close(row, stamp);
                    if fired {
                        push_new(&mut self.tick_starts, stamp);
                    }
                }
                Some((row, false)) => tables.ready.close(row, stamp),
                None => {}
            },
            Event::Cancel { task, by, .. } => {
                tables.cancels.entry(task).or_default().push((stamp, by))
            }
            Event::WaitEnded { wait, cancelled } => {
                let WaitRef(row) = tables.open_waits[wait.0 as usize];
                tables.waits[row as usize & 1].close(row >> 1, stamp);
                if row & 1 == 0 && !cancelled {
                    push_new(&mut self.tick_starts, stamp);
                }
            }
            Event::Held { resource, task, place } => {
                let row = tables.holds.open(resource, (task, place), stamp);
                tables.open_holds.entry((resource, task)).or_default().push(row);
            }
            Event::Released { resource, holder } => {
                tables.holds.close(tables.open_holds.get_mut(&(resource, holder))?.pop()?, stamp);
            }
            Event::Sent(ref sent) if sent.is_throw() => {
                push_new(&mut self.exceptions, stamp);
                if let Sent::Raised(from) = sent {
                    push_new(tables.throws.entry(*from).or_default(), stamp);
                }
            }
            Event::Finished(ref outcome) if outcome.raised().is_some() => {
                push_new(&mut self.exceptions, stamp)
            }
            _ => {}
        }
        Some(())
    }

    fn begin_step(&mut self, task: TaskId, turn: Turn) {
        let (step, index) = (self.summary.steps as u32, self.summary.current);
        let (tables, now) = (&mut self.loops[index], self.summary.loops[index].now);
        let row = &mut tables.tasks[task.index()];
        row.steps.push(step);
        if row.ready_row != NEVER {
            tables.ready.close(std::mem::replace(&mut row.ready_row, NEVER), step);
        }
        let last = self.stretches.last().map(|(_, index, tick)| (*index as usize, *tick));
        if last != Some((index, now)) {
            self.stretches.push((step, index as u32, now));
        }
        if last.map(|(index, _)| index) != Some(index) {
            push_new(&mut self.tick_starts, step);
        }
        self.steps.push(StepRow {
            task,
            ended: NEVER,
            woken: NEVER,
            wait: WaitRef::NONE,
            account: usize::MAX,
            state: TaskState::Running,
            cause: Cause::Born,
            turn,
            thrown: false,
        });
        self.open_steps.push(step.into());
        if self.open_accounts.len() < self.open_steps.len() {
            self.open_accounts.push(Account::default());
        }
    }

    fn end_step(&mut self, step: StepNumber, stamp: u32) {
        let (index, row) = (self.summary.current, &mut self.steps[step as usize - 1]);
        let task = &self.summary.loops[index].tasks[row.task.index()];
        let account = &mut self.open_accounts[self.open_steps.len()];
        account.place = task.place;
        (row.ended, row.state, row.thrown) = (stamp, task.state(), account.thrown);
        row.wait = self.loops[index].latest_open_wait(row.task);
        row.account = self.accounts.len();
        let bytes = std::mem::take(&mut self.accounts);
        self.accounts = postcard::to_extend(&*account, bytes).expect("a vector takes any account");
        account.clear();
    }

    /// The last step that can be looked at. A step that never returned counts once the run is over.
    pub fn last(&self) -> StepNumber {
        let unfinished =
            self.steps.last().is_some_and(|row| row.ended == NEVER) && !self.has_ended();
        self.summary.steps - u64::from(unfinished)
    }

    pub fn has_ended(&self) -> bool {
        self.summary.ending.is_some()
    }

    /// The state after `step`, once the program has started a loop.
    pub fn at(&self, step: StepNumber) -> Option<Moment<'_>> {
        Moment::new(self, step.min(self.summary.steps) as u32)
    }

    /// The steps at whose start the clock moved, in order. The first step of a loop is one.
    pub fn tick_starts(&self) -> &[u32] {
        &self.tick_starts
    }

    /// The steps that raised or were thrown an exception, in order.
    pub fn exceptions(&self) -> &[u32] {
        &self.exceptions
    }
}

impl LoopTables {
    fn open_wait(&mut self, wait: WaitId, task: TaskId, on: On, place: Option<Place>, stamp: u32) {
        // Sleeps and timeouts are listed together, by tick.
        let (key, is_timeout) =
            if let On::Timeout(tick) = on { (On::Tick(tick), true) } else { (on, false) };
        let (table, earlier) = (usize::from(!on.is_timer()), self.latest_open_wait(task));
        let row = self.waits[table].open(
            key,
            WaitRow { task, place, earlier, is_timeout, verb: Verb::Wait },
            stamp,
        );
        let row = WaitRef(row << 1 | table as u32);
        self.tasks[task.index()].latest_wait = row;
        match self.open_waits.get_mut(wait.0 as usize) {
            Some(slot) => *slot = row,
            None => self.open_waits.push(row),
        }
    }

    fn open_callback(
        &mut self,
        (serial, name, due): &(u32, CompactString, Option<Tick>),
        stamp: u32,
    ) {
        let task = *self.callback_ids.entry(name.clone()).or_insert_with(|| {
            self.callback_names.push(name.clone());
            TaskId(CALLBACKS + self.callback_names.len() as u32 - 1)
        });
        let waits = WaitRow {
            task,
            place: None,
            earlier: WaitRef::NONE,
            is_timeout: false,
            verb: Verb::Wait,
        };
        let row = match due {
            Some(tick) => self.waits[0].open(On::Tick(*tick), waits, stamp),
            None => self.ready.open((), (task, Cause::Outside), stamp),
        };
        self.open_callbacks.insert(*serial, (row, due.is_some()));
    }

    fn wait(&self, wait: WaitRef) -> Option<&spans::Span<On, WaitRow>> {
        (wait != WaitRef::NONE).then(|| self.waits[wait.0 as usize & 1].row(wait.0 >> 1))
    }

    fn latest_open_wait(&mut self, task: TaskId) -> WaitRef {
        let mut latest = self.tasks[task.index()].latest_wait;
        while let Some(closed) = self.wait(latest).filter(|span| !span.is_open()) {
            latest = closed.value.earlier;
        }
        self.tasks[task.index()].latest_wait = latest;
        latest
    }
}

fn push_new(steps: &mut Vec<u32>, step: u32) {
    if steps.last().is_none_or(|last| *last < step) {
        steps.push(step);
    }
}
