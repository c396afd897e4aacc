//! The account of one step that [`Loop::step`](crate::Loop::step) gives.

use std::fmt;
use std::sync::Arc;

use super::core::Core;
use super::outcome::{Exception, Result};
use super::value::Value;
use crate::event::{self, Event, On, Place, StepNumber, TaskId, Tick};

/// What happened in one step: one poll of one task.
///
/// Under a combinator such as `join!`, a step may deliver several values or none, and make several
/// requests.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step {
    /// Counts from 1.
    pub number: StepNumber,
    /// The tick in which the step ran.
    pub tick: Tick,
    /// The task that ran.
    pub task: TaskId,
    /// What it was sent or thrown. A first step is sent nothing.
    pub sent: Vec<Sent>,
    /// What it yielded, and from where. An unnamed foreign future has no known line.
    pub yielded: Vec<(Request, Option<SourceLine>)>,
    /// What it returned or raised, if it ended.
    pub outcome: Option<Result<Value>>,
}

/// The value of an `await`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Sent {
    /// A sleep is sent the current tick.
    Tick(Tick),
    /// A spawn is sent the child's number.
    Child(TaskId),
    /// A join is sent what this task returned.
    Value(TaskId, Value),
    /// A join is thrown what this task raised.
    Exception(TaskId, Exception),
    /// A bad request is thrown the error with this text.
    Error(String),
}

/// What a task asked of the loop.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// To sleep for this many ticks.
    Sleep(Tick),
    /// To start this child.
    Spawn(TaskId),
    /// To join the task with this number.
    Join(u64),
    /// To be woken by a foreign future, named if by [`wait_on`](crate::wait_on).
    Foreign(Option<String>),
    /// Something that the loop refuses, for this reason.
    Bad(String),
}

/// A line of a source file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceLine {
    /// The path that the compiler gave the file.
    pub file: Arc<str>,
    /// Counts from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Step {
    /// Whether the task was thrown an exception.
    pub fn is_throw(&self) -> bool {
        self.sent.iter().any(|sent| matches!(sent, Sent::Exception(..) | Sent::Error(_)))
    }

    /// Reads the step that the loop has just recorded.
    pub(super) fn take(core: &mut Core) -> Self {
        let (task, tick) = (core.engine.current(), core.engine.now());
        let outcome = |task: TaskId| core.slots[task.index()].outcome.clone();
        let line = |place: &Option<Place>| {
            place.map(|Place { file, line }| SourceLine {
                file: core.files.paths[file.0 as usize].clone(),
                line: line.get(),
            })
        };
        let (mut sent, mut yielded) = (Vec::new(), Vec::new());
        for event in &core.engine.events {
            match event {
                Event::Sent(event::Sent::Tick(tick)) => sent.push(Sent::Tick(*tick)),
                Event::Sent(event::Sent::Child(child)) => sent.push(Sent::Child(*child)),
                Event::Sent(event::Sent::Error(text)) => sent.push(Sent::Error(text.to_string())),
                Event::Sent(event::Sent::Returned(of) | event::Sent::Raised(of)) => {
                    sent.extend(outcome(*of).map(|outcome| match outcome {
                        Ok(value) => Sent::Value(*of, value),
                        Err(exception) => Sent::Exception(*of, exception),
                    }));
                }
                Event::Request { request, place } => {
                    let request = match request {
                        event::Request::GiveWay => Request::Sleep(0),
                        event::Request::Spawn(child) => Request::Spawn(*child),
                        event::Request::JoinFinished(task) => Request::Join((*task).into()),
                        event::Request::Bad(mistake) => Request::Bad(mistake.to_string()),
                    };
                    yielded.push((request, line(place)));
                }
                Event::Wait { on, place, .. } => {
                    let request = match on {
                        On::Tick(until) => Request::Sleep(until - tick),
                        On::Task(number) => Request::Join(*number),
                        _ => Request::Foreign(core.resource_name(*on).map(String::from)),
                    };
                    yielded.push((request, line(place)));
                }
                _ => {}
            }
        }
        let outcome = outcome(task);
        core.engine.events.clear();
        Self { number: core.engine.steps(), tick, task, sent, yielded, outcome }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}, tick {}: task {}", self.number, self.tick, self.task)?;
        for sent in &self.sent {
            match sent {
                Sent::Tick(tick) => write!(f, " is sent {tick},"),
                Sent::Child(child) => write!(f, " is sent {child},"),
                Sent::Value(_, value) => write!(f, " is sent {value:?},"),
                Sent::Exception(_, exception) => write!(f, " is thrown {exception:?},"),
                Sent::Error(text) => write!(f, " is thrown {text},"),
            }?;
        }
        for (request, line) in &self.yielded {
            match request {
                Request::Spawn(child) => write!(f, " yields Spawn({child})"),
                other => write!(f, " yields {other:?}"),
            }?;
            line.iter().try_for_each(|line| write!(f, " at {line}"))?;
        }
        match &self.outcome {
            Some(Ok(value)) => write!(f, " returns {value:?}"),
            Some(Err(exception)) => write!(f, " raises {exception:?}"),
            None if self.yielded.is_empty() => write!(f, " makes no new request"),
            None => Ok(()),
        }
    }
}
