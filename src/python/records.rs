//! Reads what `driver/_loopdbg/wire.py` writes.

use compact_str::CompactString;

use super::asyncio::Observed;
use crate::event::{FileId, Frame, Outcome, Place, Raised, TaskId};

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
        request: Asked,
        at_once: bool,
        place: Option<Place>,
    },
    Finished {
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
}

pub(crate) enum Exit {
    Orderly,
    Raised(Raised),
    /// Nobody reads the program's output any more.
    PipeClosed,
}

pub(crate) struct NewTask {
    pub place: Option<Place>,
    pub name: CompactString,
}

pub(crate) enum Asked {
    Sleep(u64),
    Join(u64),
    Spawn(NewTask),
    Bad(Box<str>),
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
        Ok(match self.byte()? {
            1 => Record::File { path: self.text()?.into(), text: self.text()?.into() },
            2 => Record::Output([self.u64()?, self.u64()?]),
            3 => Record::Frames((0..self.byte()?).map(|_| self.frame()).collect::<Read<_>>()?),
            4 => Record::Busy { spins: self.flag()?, place: self.place()? },
            5 => Record::Exiting(match self.byte()? {
                0 => Exit::Orderly,
                1 => Exit::Raised(self.raised()?),
                _ => Exit::PipeClosed,
            }),
            6 => Record::Refusal(self.text()?.into()),
            7 => Record::Reply(self.text()?.into()),
            8 => Record::Loop,
            9 => Record::Given(self.new_task()?),
            10 => self.yielded()?,
            11 => Record::Finished { ends_run: self.flag()?, outcome: self.outcome()? },
            12 => Record::Listening,
            13 => Record::Abandoned,
            14 => Record::Enter(self.u32()?),
            15 => Record::Leave,
            39 => Record::Deadlock,
            40 => Record::Spent,
            tag => Record::Observed(self.observed(tag)?),
        })
    }

    fn yielded(&mut self) -> Read<Record> {
        let (kind, at_once, place, number) =
            (self.byte()?, self.flag()?, self.place()?, self.u64()?);
        let request = match kind {
            0 => Asked::Sleep(number),
            1 => Asked::Join(number),
            2 => Asked::Spawn(self.new_task()?),
            _ => Asked::Bad(self.text()?.into()),
        };
        Ok(Record::Yielded { request, at_once, place })
    }

    pub fn outcome(&mut self) -> Read<Outcome> {
        if !self.flag()? {
            return Ok(Outcome::Returned(self.text()?.into()));
        }
        let raised = self.raised()?;
        Ok(Outcome::Raised(Box::new(Raised { from: self.task()?, ..raised })))
    }

    fn raised(&mut self) -> Read<Raised> {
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

    fn frame(&mut self) -> Read<Frame> {
        Ok(Frame { place: self.place()?, lines: self.text()?.into() })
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
