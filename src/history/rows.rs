//! The rows of the history's tables, and each as numbers. A number is small where it is usual.

use strum::{EnumCount, VariantArray};

use super::table::Row;
use crate::event::{Cause, FileId, On, Place, ResourceId, TaskId, TaskState, Tick, Turn, Verb};

/// The end of what has not ended.
pub(super) const NEVER: u32 = u32::MAX;

/// How many kinds an `Option<On>` packs into.
pub(super) const KINDS_OF_WAIT: u64 = On::COUNT as u64 + 1;

/// A step, and what became of its task until that task's next step.
#[derive(Clone, Copy)]
pub(super) struct StepRow {
    pub step: u32,
    pub task: TaskId,
    pub loop_index: u32,
    pub now: Tick,
    pub turn: Turn,
    /// Later than the step itself if other steps ran inside it. The next four are as of then.
    pub ended: u32,
    pub state: TaskState,
    pub account: u32,
    /// How many waits its loop had seen, and how far back among them the task's latest open one is.
    pub waits: u32,
    pub wait_back: u32,
    pub woken: u32,
    pub cause: Cause,
}

/// Something that stood from one step to another: a place in the ready queue, a wait or a hold.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub task: TaskId,
    /// Nothing in the ready queue.
    pub on: Option<On>,
    pub cause: Cause,
    pub verb: Verb,
    pub place: Option<Place>,
    /// How many rows back its task's latest open wait was when it began, or 0 for none. Following
    /// these finds all of a task's standing waits.
    pub earlier: u32,
    pub begin: u32,
    pub end: u32,
}

/// The order in which spans are listed: timers by tick, and then the other waits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(pub u8, pub u64);

impl Key {
    pub const TIMERS: [Self; 2] = [Self(0, 0), Self(0, u64::MAX)];
    pub const NOT_TIMERS: [Self; 2] = [Self(1, 0), Self(u8::MAX, 0)];
    pub const ALL: [Self; 2] = [Self(0, 0), Self(u8::MAX, 0)];

    #[inline]
    pub fn of(on: Option<On>) -> Self {
        let [kind, number] = on.pack();
        Self(kind.saturating_sub(2) as u8, number)
    }
}

impl Span {
    pub fn new(task: TaskId, on: Option<On>, place: Option<Place>, begin: u32) -> Self {
        Self {
            task,
            on,
            cause: Cause::Born,
            verb: Verb::Wait,
            place,
            earlier: 0,
            begin,
            end: NEVER,
        }
    }

    pub fn stands_at(&self, step: u32) -> bool {
        self.begin <= step && step < self.end
    }
}

impl Row<12> for StepRow {
    #[inline]
    fn pack(&self) -> [u64; 12] {
        [
            self.step.into(),
            self.task.into(),
            self.loop_index.into(),
            self.now,
            self.turn as u64,
            (self.ended - self.step).into(),
            self.state as u64,
            self.account.into(),
            self.waits.into(),
            self.wait_back.into(),
            if self.woken == NEVER { 0 } else { u64::from(self.woken - self.step) + 1 },
            self.cause.pack()[0],
        ]
    }

    #[inline(always)]
    fn unpack(fields: [u64; 12]) -> Self {
        let [step, task, loop_index, _, turn, ended, state, account, waits, wait_back, woken, _] =
            fields.map(|field| field as u32);
        Self {
            step,
            task: TaskId(task),
            loop_index,
            now: fields[3],
            turn: Turn::from_repr(turn as usize).unwrap_or(Turn::Front),
            ended: step + ended,
            state: TaskState::VARIANTS[state as usize],
            account,
            waits,
            wait_back,
            woken: woken.checked_sub(1).map_or(NEVER, |later| step + later),
            cause: Cause::unpack([fields[11]]),
        }
    }

    #[inline]
    fn is_settled(&self) -> bool {
        let stays = matches!(self.state, TaskState::Running | TaskState::Finished);
        self.ended != NEVER && (stays || self.woken != NEVER)
    }
}

impl Row<10> for Span {
    #[inline]
    fn pack(&self) -> [u64; 10] {
        let ([kind, number], [cause], [file, line]) =
            (self.on.pack(), self.cause.pack(), self.place.pack());
        let [task, earlier, begin, end] =
            [self.task.0, self.earlier, self.begin, self.end].map(u64::from);
        [task, kind, number, cause, self.verb as u64, file, line, earlier, begin, end]
    }

    #[inline(always)]
    fn unpack(
        [task, kind, number, cause, verb, file, line, earlier, begin, end]: [u64; 10],
    ) -> Self {
        Self {
            task: TaskId(task as u32),
            on: Row::unpack([kind, number]),
            cause: Row::unpack([cause]),
            verb: Verb::from_repr(verb as usize).unwrap_or(Verb::Wait),
            place: Row::unpack([file, line]),
            earlier: earlier as u32,
            begin: begin as u32,
            end: end as u32,
        }
    }

    #[inline]
    fn is_settled(&self) -> bool {
        self.end != NEVER
    }
}

impl Row<2> for Option<On> {
    #[inline]
    fn pack(&self) -> [u64; 2] {
        match *self {
            None => [0, 0],
            Some(On::Timeout(tick)) => [1, tick],
            Some(On::Tick(tick)) => [2, tick],
            Some(On::Task(number)) => [3, number],
            Some(On::Resource(resource)) => [4, resource.0.into()],
            Some(On::Foreign) => [5, 0],
        }
    }

    #[inline]
    fn unpack([kind, number]: [u64; 2]) -> Self {
        Some(match kind {
            0 => return None,
            1 => On::Timeout(number),
            2 => On::Tick(number),
            3 => On::Task(number),
            4 => On::Resource(ResourceId(number as u32)),
            _ => On::Foreign,
        })
    }
}

impl Row<2> for Option<Place> {
    #[inline]
    fn pack(&self) -> [u64; 2] {
        self.map_or([0, 0], |place| [place.file.0.into(), place.line.get().into()])
    }

    #[inline]
    fn unpack([file, line]: [u64; 2]) -> Self {
        Place::new(FileId(file as u32), line as u32)
    }
}

impl Row<1> for Cause {
    #[inline]
    fn pack(&self) -> [u64; 1] {
        [match *self {
            Self::Born => 0,
            Self::GaveWay => 1,
            Self::Timer => 2,
            Self::Joined => 3,
            Self::Woken => 4,
            Self::Outside => 5,
            Self::Shutdown => 6,
            Self::By(task) => 7 + u64::from(task),
        }]
    }

    #[inline]
    fn unpack([number]: [u64; 1]) -> Self {
        match number {
            0 => Self::Born,
            1 => Self::GaveWay,
            2 => Self::Timer,
            3 => Self::Joined,
            4 => Self::Woken,
            5 => Self::Outside,
            6 => Self::Shutdown,
            _ => Self::By(TaskId((number - 7) as u32)),
        }
    }
}
