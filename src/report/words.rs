//! The one way to name a task, a place, a time and a wait. All of it is harmless text.

use std::borrow::Cow;

use crate::diagnosis::{Busy, LoopSummary, Summary};
use crate::event::{LoopKind, On, Place, ResourceKind, TaskId, Tick, Verb};
use crate::text::{brief, harmless};

const NAME_LIMIT: usize = 60;

#[derive(Clone, Copy)]
pub(crate) struct Words<'a> {
    pub run: &'a Summary,
    pub state: &'a LoopSummary,
    /// How many tasks there are at the step described.
    pub born: usize,
}

impl<'a> Words<'a> {
    pub fn new(run: &'a Summary, state: &'a LoopSummary) -> Self {
        Self { run, state, born: state.tasks.len() }
    }

    /// `bob`.
    pub fn name(self, task: TaskId) -> Cow<'a, str> {
        self.state.task(task.into()).map_or("?".into(), |task| brief(&task.name, NAME_LIMIT))
    }

    /// `1 bob`.
    pub fn task(self, task: TaskId) -> String {
        format!("{task} {}", self.name(task))
    }

    /// `tick 5`.
    pub fn time(self, tick: Tick) -> String {
        match self.state.kind {
            LoopKind::Ours => format!("tick {tick}"),
            LoopKind::Asyncio if tick == Tick::MAX => "never".into(),
            LoopKind::Asyncio => format!("{:.3} s", tick as f64 / 1e6),
        }
    }

    /// `5`.
    pub fn instant(self, tick: Tick) -> String {
        match self.state.kind {
            LoopKind::Ours => tick.to_string(),
            LoopKind::Asyncio => format!("{}s", (tick as f64 / 1e3).round() / 1e3),
        }
    }

    /// ` at deadlock.rs:12`, or nothing.
    pub fn at(self, place: Option<Place>) -> String {
        at(self.run, place)
    }

    /// `spins at app.py:12`.
    pub fn busy(self, busy: Busy) -> String {
        format!(
            "{}{}",
            if busy.spins { "spins" } else { "blocks the loop's thread" },
            self.at(Some(busy.place))
        )
    }

    /// The task that a wait is for, if there is one yet.
    pub fn awaited(self, on: On) -> Option<TaskId> {
        match on {
            On::Task(number) if number < self.born as u64 => Some(TaskId(number as u32)),
            _ => None,
        }
    }

    /// What follows "waits for".
    pub fn on(self, on: On) -> String {
        match on {
            On::Tick(tick) => self.time(tick),
            On::Timeout(tick) => format!("its timeout at {}", self.time(tick)),
            On::Task(number) => {
                self.awaited(on).map_or(format!("task {number}"), |task| self.task(task))
            }
            On::Resource(resource) => brief(&self.state.resource(resource).name, NAME_LIMIT).into(),
            On::Foreign => "a foreign future".into(),
        }
    }

    /// The same, with what is wanted of a resource and what kind it is.
    pub fn wanted(self, on: On, verb: Verb) -> String {
        let (On::Resource(resource), name) = (on, self.on(on)) else { return self.on(on) };
        match (verb, self.state.resource(resource).kind) {
            (Verb::Get, _) => format!("an item from {name}"),
            (Verb::Put, _) => format!("room in {name}"),
            (Verb::Join, _) => format!("{name}.join()"),
            (_, ResourceKind::Semaphore) => format!("a permit of {name}"),
            (_, kind @ (ResourceKind::Event | ResourceKind::Condition | ResourceKind::Barrier))
                if !name.contains(' ') =>
            {
                format!("the {kind:?} {name}")
            }
            _ => name,
        }
    }

    /// `alice → bob → alice`, with the middle of a long chain left out.
    pub fn chain(self, tasks: impl ExactSizeIterator<Item = TaskId>, limit: usize) -> String {
        let hidden = tasks.len().saturating_sub(limit);
        let mut names: Vec<_> = tasks.take(limit).map(|task| self.name(task)).collect();
        names.extend(
            (hidden > 0).then(|| format!("… {} more", crate::text::grouped(hidden)).into()),
        );
        names.extend(names.first().cloned());
        names.join(" → ")
    }
}

/// ` at deadlock.rs:12`, or nothing.
pub(super) fn at(run: &Summary, place: Option<Place>) -> String {
    let Some(place) = place else { return String::new() };
    let path = run.path(place);
    format!(" at {}:{}", harmless(path.rsplit('/').next().unwrap_or(path)), place.line)
}
