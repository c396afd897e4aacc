//! Steps for coroutines in Python's style, which take one value and yield one request.

use compact_str::CompactString;

use super::{Engine, Order, PastTheClock};
use crate::cache::preload;
use crate::event::{Event, Outcome, Place, Sent, TaskId, Tick};

/// What came back from a `send` or a `throw`.
pub(crate) enum Yielded {
    Sleep(Tick),
    /// The child's name.
    Spawn(CompactString),
    Join(u64),
    /// The exception to throw back, as text.
    Bad(Box<str>),
    Finished {
        raised: bool,
        outcome: Option<Outcome>,
    },
}

/// What a task's last request will be answered with.
#[derive(Clone, Copy)]
enum Owed {
    Nothing,
    Tick,
    Child(TaskId),
    Outcome(u32),
    Error,
    Done { raised: bool },
}

pub(crate) struct Stepper {
    pub engine: Engine,
    owed: Vec<Owed>,
    /// Only the running task can be owed an error.
    error: Box<str>,
}

impl Stepper {
    pub fn new(order: Order, recording: bool) -> Self {
        let mut engine = Engine::new(order);
        engine.recording = recording;
        Self { engine, owed: Vec::new(), error: Box::default() }
    }

    pub fn give(&mut self, name: impl FnOnce() -> CompactString) -> TaskId {
        self.owed.push(Owed::Nothing);
        self.engine.add(true, name)
    }

    /// Fetches what a step or a join of each of these tasks will touch.
    pub fn preload(&self, tasks: impl Iterator<Item = TaskId>) {
        preload(tasks.map(|task| {
            let owed = matches!(self.owed[task.index()], Owed::Tick);
            self.engine.state(task) as u32 ^ u32::from(owed)
        }));
    }

    /// Names the task to resume, and what to resume it with.
    #[inline(always)]
    pub fn begin_step(&mut self) -> Option<(TaskId, Option<Sent>)> {
        let task = self.engine.begin_step()?;
        let sent = self.owed_to(task);
        if let Some(sent) = &sent {
            self.engine.record(|| Event::Sent(sent.clone()));
        }
        Some((task, sent))
    }

    /// What a task that is ready will be resumed with (rules 2, 4, 5, 7 and 10).
    #[inline(always)]
    pub fn owed_to(&self, task: TaskId) -> Option<Sent> {
        Some(match self.owed[task.index()] {
            Owed::Nothing | Owed::Done { .. } => return None,
            Owed::Tick => Sent::Tick(self.engine.now()),
            Owed::Child(child) => Sent::Child(child),
            Owed::Outcome(of) => match self.owed[of as usize] {
                Owed::Done { raised: true } => Sent::Raised(TaskId(of)),
                _ => Sent::Returned(TaskId(of)),
            },
            Owed::Error => Sent::Error(self.error.clone()),
        })
    }

    /// `outcome` must be present in a [`Yielded::Finished`] when the engine is recording.
    #[inline(always)]
    pub fn end_step(&mut self, yielded: Yielded, place: Option<Place>) {
        let task = self.engine.current();
        let owed = match yielded {
            Yielded::Sleep(0) => {
                self.engine.give_way(place);
                Owed::Tick
            }
            Yielded::Sleep(ticks) => match self.engine.sleep(ticks, place) {
                Ok(_) => Owed::Tick,
                Err(PastTheClock) => {
                    self.refuse(PastTheClock::message(ticks, self.engine.now()).into(), place)
                }
            },
            Yielded::Spawn(name) => {
                self.owed.push(Owed::Nothing);
                Owed::Child(self.engine.spawn(|| name, place))
            }
            Yielded::Join(number) => {
                self.engine.join(number, place);
                // A number too large for a task is never answered.
                Owed::Outcome(number as u32)
            }
            Yielded::Bad(error) => self.refuse(error, place),
            Yielded::Finished { raised, outcome } => {
                self.owed[task.index()] = Owed::Done { raised };
                if let Some(place) = place {
                    self.engine.record(|| Event::At { task, place });
                }
                if let Some(outcome) = outcome {
                    self.engine.record(|| Event::Finished(outcome));
                }
                return self.engine.finish();
            }
        };
        self.owed[task.index()] = owed;
        self.engine.suspend(false);
    }

    #[cold]
    fn refuse(&mut self, error: Box<str>, place: Option<Place>) -> Owed {
        self.engine.refuse(&error, place);
        self.error = error;
        Owed::Error
    }
}

impl PastTheClock {
    pub fn message(ticks: Tick, now: Tick) -> String {
        format!("a sleep of {ticks} ticks from tick {now} ends past the last tick, {}", Tick::MAX)
    }
}
