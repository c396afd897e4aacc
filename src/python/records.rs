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
        task: TaskId,
        request: Asked,
        place: Option<Place>,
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
            3 => Record::Frames(self.text()?.split('\0').filter_map(frame).collect()),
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
            11 => Record::Finished {
                task: TaskId(self.u32()?),
                ends_run: self.flag()?,
                outcome: self.outcome()?,
            },
            12 => Record::Listening,
            13 => Record::Abandoned,
            14 => Record::Enter(self.u32()?),
            15 => Record::Leave,
            39 => Record::Deadlock,
            40 => Record::Spent,
            41 => Record::Idle,
            42 => Record::ForkEnded(self.u32()? as i32),
            tag => Record::Observed(self.observed(tag)?),
        })
    }

    fn yielded(&mut self) -> Read<Record> {
        let task = TaskId(self.u32()?);
        let (kind, place, number) = (self.byte()?, self.place()?, self.u64()?);
        let request = match kind {
            0 => Asked::Sleep(number),
            1 => Asked::Join(number),
            2 => Asked::Spawn(self.new_task()?),
            _ => Asked::Bad(self.text()?.into()),
        };
        Ok(Record::Yielded { task, request, place })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::Summary;
    use crate::engine::Order;
    use crate::event::{Event, LoopKind};
    use crate::history::History;
    use crate::python::asyncio::Translator;
    use crate::python::coroutines::Call;
    use crate::python::{Child, Heard, Mode, Script};
    use crate::random::{Purpose, Random};
    use crate::report::Explanation;
    use crate::run::Streams;

    /// What the real driver writes for an asyncio program, up to its deadlock.
    fn stream(path: &str) -> Vec<u8> {
        let script = Script::new(None, Mode::File, path);
        let mut child = Child::start(&script, Streams::Kept, "").unwrap();
        child.send(b"seed=0 clock=auto steps=999 late=");
        let mut bytes = Vec::new();
        while bytes.last() != Some(&39) || !matches!(child.wait_raw(&mut bytes), Heard::Silence) {
            assert!(!matches!(child.wait_raw(&mut bytes), Heard::Gone(_)));
        }
        bytes
    }

    /// Takes the stream as far as it makes sense.
    fn follow(bytes: &[u8]) -> Summary {
        let (mut reader, mut history) = (Reader(bytes), History::default());
        let (mut translator, mut call) = (Translator::new(0), Call::new(&Order::Fifo));
        let mut events = vec![Event::Loop { index: 0, kind: LoopKind::Asyncio }];
        loop {
            history.extend(&std::mem::take(&mut events));
            let (Ok(record), false) = (reader.record(), history.has_ended()) else { break };
            let followed = match record {
                Record::Observed(record) => translator.take(record, &mut events),
                Record::Deadlock => {
                    events.push(Event::Deadlock);
                    Some(())
                }
                Record::Given(task) => {
                    call.give(task);
                    Some(())
                }
                Record::Listening => call.batch(9).map(drop),
                Record::Yielded { task, request, place } => call.yielded(task, request, place),
                Record::Finished { task, ends_run, outcome } => {
                    call.finished(task, outcome, ends_run)
                }
                _ => Some(()),
            };
            if followed.is_none() {
                break;
            }
        }
        history.summary
    }

    #[test]
    fn a_cut_or_mutated_stream_is_followed_or_refused_without_a_panic() {
        let mut random = Random::new(0, Purpose::Program);
        for case in ["ledger", "importer", "mailer", "uploads"] {
            let whole = stream(&format!("tests/cases/asyncio/{case}.py"));
            let steps = follow(&whole).steps;
            assert!(Explanation::of(&follow(&whole)).to_string().starts_with("Deadlock"));
            for _ in 0..3000 {
                let mut bytes = whole[..whole.len()
                    - random.below(2) as usize * random.below(whole.len() as u32) as usize]
                    .to_vec();
                for _ in 0..=random.below(3) {
                    let at = random.below(bytes.len() as u32) as usize;
                    bytes[at] = [0, 1, 2, 255, random.below(41) as u8][random.below(5) as usize];
                }
                let summary = follow(&bytes);
                assert!(summary.steps <= steps + 3 && !Explanation::of(&summary).lines.is_empty());
            }
        }
    }
}
