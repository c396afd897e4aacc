//! One run of a program, from its first step to its ending, reported to an observer.

mod clock;
#[cfg(feature = "cli")]
mod feed;
mod lateness;
mod observer;
mod plan;
mod program;
mod rust;
mod swarm;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::clock::Clock;
#[cfg(feature = "cli")]
pub(crate) use self::feed::{Feed, Notice};
pub(crate) use self::lateness::{Delay, Lateness};
pub(crate) use self::observer::Observer;
pub(crate) use self::plan::{DEFAULT_MAX_STEPS, Plan};
pub(crate) use self::program::Kind;
pub use self::program::Program;
use self::rust::RustProgram;
use crate::engine::{Engine, Order};
use crate::event::{Difference, Ending, Event, StepNumber, Stop, Stream};
use crate::swarm::Swarm;

/// How long a Python program has to end after its second interrupt, before it is killed.
pub(crate) const LAST_CHANCE: Duration = Duration::from_secs(1);

/// Everything that decides what a run does.
#[derive(Clone)]
pub(crate) struct Run {
    pub code: Code,
    pub seed: u64,
    /// Whether the seed fixes a Python program's random numbers and hash order.
    pub is_seeded: bool,
    pub order: Order,
    pub clock: Clock,
    /// The last step allowed, and how to say that it was reached.
    pub limit: (StepNumber, Stop),
    /// Whether that limit is the default, which holds only for the loops that we run ourselves.
    pub is_default_limit: bool,
    /// How long a Rust program waits for another thread, or a Python program has to shut down.
    pub grace: Duration,
    pub lateness: Lateness,
    pub streams: Streams,
    /// Where another loop parts from this run.
    pub difference: Option<Arc<Difference>>,
}

/// What becomes of a program's output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Streams {
    Muted,
    Inherited,
    /// Its standard output becomes events.
    StdoutKept,
    /// Both streams become events, each in its step, and a Python program's locals are recorded.
    Kept,
    /// The same, with no terminal that it could be lent.
    Unattended,
    /// The same, for a program that may read its standard input.
    Recorded,
}

impl Streams {
    /// Whether the program stands in our place, with our input, terminal and signals.
    pub fn is_foreground(self) -> bool {
        matches!(self, Self::Inherited | Self::StdoutKept | Self::Recorded)
    }

    pub fn kept(self) -> &'static [Stream] {
        match self {
            Self::Muted | Self::Inherited => &[],
            Self::StdoutKept => &[Stream::Stdout],
            Self::Kept | Self::Unattended | Self::Recorded => &[Stream::Stdout, Stream::Stderr],
        }
    }
}

#[derive(Clone)]
pub(crate) enum Code {
    Rust(Arc<RustProgram>),
    Swarm(Arc<Swarm>),
    Python(Arc<dyn Play>),
    Recording(Arc<dyn Play>),
}

/// A program that is not in this binary.
pub(crate) trait Play: Send + Sync {
    /// Tells the observer everything but the ending.
    fn play(self: Arc<Self>, run: &Run, observer: &mut dyn Observer) -> Played;
}

/// The little that is known of a run without its events.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Played {
    pub ending: Ending,
    pub steps: StepNumber,
    /// Whether another thread woke a task.
    pub threaded: bool,
}

impl Run {
    pub fn play(&self, observer: &mut impl Observer) -> Played {
        if let Some(difference) = self.difference.as_ref().filter(|_| observer.records()) {
            observer.observe(&mut vec![Event::Differs(Box::new((**difference).clone()))], 0);
        }
        let mut played = match &self.code {
            Code::Rust(program) => rust::play(program, self, observer),
            Code::Swarm(swarm) => swarm::play(swarm, self, observer),
            Code::Python(other) | Code::Recording(other) => other.clone().play(self, observer),
        };
        if self.difference.is_some() && played.ending != Ending::Stopped(Stop::At) {
            played.ending = Ending::Diverged;
        }
        if observer.records() {
            let ended = Event::Ended(Box::new(played.ending.clone()));
            observer.observe(&mut vec![ended], played.steps);
        }
        played
    }

    /// Why the engine may take no more steps, though it could.
    pub fn stop(&self, engine: &Engine, observer: &impl Observer) -> Option<Stop> {
        let (last, reached) = self.limit;
        let stop = if engine.steps() >= last { Some(reached) } else { observer.stop() };
        stop.filter(|_| engine.can_step())
    }

    pub fn limited_to(&self, last: StepNumber, reached: Stop) -> Self {
        Self { limit: (last, reached), is_default_limit: false, ..self.clone() }
    }

    /// The last step allowed in a loop that we only watch.
    pub fn limit_when_watching(&self) -> StepNumber {
        if self.is_default_limit { StepNumber::MAX } else { self.limit.0 }
    }

    /// For a repeat of `played`. If no thread woke a task then, it is not worth waiting for one.
    pub fn repeating(&self, played: &Played) -> Self {
        let waits = played.threaded || matches!(self.code, Code::Python(_));
        Self { grace: if waits { self.grace } else { Duration::ZERO }, ..self.clone() }
    }
}

/// The line that a scenario ends with: its results and its end, as Python would print them.
fn results_line(results: impl Iterator<Item = impl AsRef<str>>, engine: &Engine) -> String {
    let mut line = String::from("([");
    for (index, result) in results.enumerate() {
        line.push_str(if index == 0 { "" } else { ", " });
        line.push_str(result.as_ref());
    }
    line + &format!("], {})\n", engine.end())
}

/// Starts a thread for a program, with a stack no smaller than a main thread's.
pub(crate) fn spawn_worker(work: impl FnOnce() + Send + 'static) {
    let builder = std::thread::Builder::new().name("program".into()).stack_size(16 << 20);
    builder.spawn(work).expect("the system can start a thread");
}
