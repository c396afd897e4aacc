//! Reads what `driver/_loopdbg/wire.py` writes.

use compact_str::CompactString;
use strum::FromRepr;

use super::observed::Observed;
use crate::engine::Yielded;
use crate::event::{FileId, Frame, Note, Outcome, Place, Raised, TaskId};

/// The first byte of each record.
#[derive(Debug, Clone, Copy, FromRepr)]
#[repr(u8)]
pub(super) enum Tag {
    File = 1,
    Output,
    Frames,
    Busy,
    Exiting,
    Refusal,
    Reply,
    Loop,
    Given,
    Yielded,
    Finished,
    Listening,
    Abandoned,
    Enter,
    Leave,
    Task,
    Step,
    Thrown,
    Parked,
    Ended,
    Ready,
    Queued,
    Called,
    Timer,
    TimerEnded,
    Resource,
    ResourceNamed,
    WaitsOn,
    WaitsForTask,
    NeedsAll,
    Used,
    TaskNamed,
    Cancelled,
    Uncancelled,
    Received,
    ClockHeld,
    Blocked,
    Late,
    Deadlock,
    Spent,
    Idle,
    ForkEnded,
    Stray,
    Note,
    Waker,
    Unsealed,
    Mentioned,
}

pub(crate) enum Record {
    File {
        path: String,
        text: String,
    },
    /// The lengths of stdout and stderr so far.
    Output([u64; 2]),
    Frames(Vec<Frame>),
    Busy {
        spins: bool,
        place: Option<Place>,
    },
    Exiting(Exit),
    Refusal(String),
    Reply(String),
    Loop,
    Given(NewTask),
    Yielded {
        task: TaskId,
        yielded: Yielded,
        place: Option<Place>,
        /// Where the child starts, if it is a spawn.
        start: Option<Place>,
    },
    Finished {
        task: TaskId,
        ends_run: bool,
        outcome: Outcome,
    },
    /// The driver waits for a message.
    Listening,
    Abandoned,
    /// What follows is from this asyncio loop, until it is left.
    Enter(u32),
    Leave,
    Observed(Observed),
    Deadlock,
    /// The step limit has been reached.
    Spent,
    /// A process that forks for each run is ready for the next.
    Idle,
    ForkEnded(i32),
    Note(Note),
    Waker(Box<str>),
    Mentioned(Box<str>),
    /// A sealed run was about to do this, and has ended instead.
    Unsealed(String),
}

pub(crate) enum Exit {
    Orderly,
    Raised(Raised),
    /// Nobody reads the program's output any more.
    PipeClosed,
    /// The program is about to call `exec`, which may fail.
    Exec,
    ExecFailed,
}

pub(crate) struct NewTask {
    pub place: Option<Place>,
    pub name: CompactString,
}

pub(super) enum Flaw {
    /// The rest of the record has yet to come.
    Short,
    Garbled,
}

pub(super) type Read<T> = Result<T, Flaw>;

/// The unread bytes.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn record(&mut self) -> Read<Record> {
        Ok(match Tag::from_repr(self.byte()?).ok_or(Flaw::Garbled)? {
            Tag::File => Record::File { path: self.text()?.into(), text: self.text()?.into() },
            Tag::Output => Record::Output([self.u64()?, self.u64()?]),
            Tag::Frames => Record::Frames(self.text()?.split('\0').filter_map(frame).collect()),
            Tag::Busy => Record::Busy { spins: self.flag()?, place: self.place()? },
            Tag::Exiting => Record::Exiting(match self.byte()? {
                0 => Exit::Orderly,
                1 => Exit::Raised(self.raised()?),
                2 => Exit::PipeClosed,
                3 => Exit::Exec,
                _ => Exit::ExecFailed,
            }),
            Tag::Refusal => Record::Refusal(self.text()?.into()),
            Tag::Reply => Record::Reply(self.text()?.into()),
            Tag::Loop => Record::Loop,
            Tag::Given => Record::Given(self.new_task()?),
            Tag::Yielded => self.yielded()?,
            Tag::Finished => Record::Finished {
                task: TaskId(self.u32()?),
                ends_run: self.flag()?,
                outcome: self.outcome()?,
            },
            Tag::Listening => Record::Listening,
            Tag::Abandoned => Record::Abandoned,
            Tag::Enter => Record::Enter(self.u32()?),
            Tag::Leave => Record::Leave,
            Tag::Deadlock => Record::Deadlock,
            Tag::Spent => Record::Spent,
            Tag::Idle => Record::Idle,
            Tag::ForkEnded => Record::ForkEnded(self.u32()? as i32),
            Tag::Note => Record::Note(self.note()?),
            Tag::Mentioned => Record::Mentioned(self.text()?.into()),
            Tag::Waker => Record::Waker(self.text()?.into()),
            Tag::Unsealed => Record::Unsealed(self.text()?.into()),
            tag => Record::Observed(self.observed(tag)?),
        })
    }

    fn note(&mut self) -> Read<Note> {
        let (kind, detail) = (self.byte()?, self.text()?.into());
        Ok(match kind {
            0 => Note::WatchingFailed(detail),
            1 => Note::StartedProcess,
            2 => Note::Forked,
            3 => Note::Uvloop,
            4 => Note::Trio,
            5 => Note::ForeignLoop(detail),
            6 => Note::FakesTime(detail),
            7 => Note::Unwoken,
            _ => return Err(Flaw::Garbled),
        })
    }

    fn yielded(&mut self) -> Read<Record> {
        let task = TaskId(self.u32()?);
        let (kind, place, number) = (self.byte()?, self.place()?, self.u64()?);
        let (yielded, start) = match kind {
            0 => (Yielded::Sleep(number), None),
            1 => (Yielded::Join(number), None),
            2 => self.new_task().map(|child| (Yielded::Spawn(child.name), child.place))?,
            _ => (Yielded::Bad(self.text()?.into()), None),
        };
        Ok(Record::Yielded { task, yielded, place, start })
    }

    pub fn outcome(&mut self) -> Read<Outcome> {
        if !self.flag()? {
            return Ok(Outcome::Returned(self.text()?.into()));
        }
        let raised = self.raised()?;
        Ok(Outcome::Raised(Box::new(Raised { from: self.task()?, ..raised })))
    }

    pub fn raised(&mut self) -> Read<Raised> {
        Ok(Raised {
            place: self.place()?,
            kind: self.text()?.into(),
            text: self.text()?.into(),
            from: None,
        })
    }

    pub fn new_task(&mut self) -> Read<NewTask> {
        Ok(NewTask { place: self.place()?, name: self.text()?.into() })
    }

    pub fn place(&mut self) -> Read<Option<Place>> {
        let line = self.u32()?;
        Ok(Place::new(FileId(self.u32()?), line))
    }

    pub fn task(&mut self) -> Read<Option<TaskId>> {
        Ok(Some(self.u32()?).filter(|task| *task != u32::MAX).map(TaskId))
    }

    pub fn text(&mut self) -> Read<&'a str> {
        let length = self.u32()? as usize;
        str::from_utf8(self.0.split_off(..length).ok_or(Flaw::Short)?).or(Err(Flaw::Garbled))
    }

    pub fn flag(&mut self) -> Read<bool> {
        Ok(self.byte()? != 0)
    }

    pub fn byte(&mut self) -> Read<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Read<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Read<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Flaw::Short)?;
        self.0 = rest;
        Ok(*array)
    }
}

/// A place as a number, a space, and the frame's lines.
fn frame(text: &str) -> Option<Frame> {
    let (place, lines) = text.split_once(' ')?;
    let place: u64 = place.parse().ok()?;
    Some(Frame {
        place: Place::new(FileId((place >> 32) as u32), place as u32),
        lines: lines.into(),
    })
}
