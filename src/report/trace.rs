//! One step in one line: `bob.send(1) yields Join(0)`.

use serde::Serialize;

use super::words::Words;
use crate::diagnosis::{Account, Ask, Summary};
use crate::event::{Event, LoopKind, On, Request, Sent, StepNumber, TaskId, Tick};
use crate::text::{brief, grouped};

const VALUE_LIMIT: usize = 60;

impl Words<'_> {
    /// `bob.send(1)` or `bob.throw(KeyError('x'))`.
    pub fn resume(self, task: TaskId, account: &Account) -> String {
        let is_throw = account.is_throw();
        let sent = account.sent.iter().filter(|sent| sent.is_throw() == is_throw);
        let sent = sent.map(|sent| self.sent(sent));
        let values = sent.collect::<Vec<_>>().join(", ");
        let how = if is_throw { "throw" } else { "send" };
        format!("{}.{how}({})", self.name(task), if values.is_empty() { "None" } else { &values })
    }

    /// The resume and what came back. `now` is the step's tick.
    pub fn headline(self, task: TaskId, now: Tick, account: &Account) -> String {
        let mut requests: Vec<_> =
            account.asked.iter().map(|(ask, _)| self.ask(ask, now)).collect();
        let more = account.more_asked;
        requests.extend((more > 0).then(|| format!("{} more", grouped(more))));
        let outcome = self.state.task(task.into()).and_then(|task| task.outcome.as_ref());
        let came_back = match outcome.filter(|_| account.finished) {
            Some(outcome) if outcome.raised().is_some() => format!("raises {}", self.outcome(task)),
            Some(_) => format!("returns {}", self.outcome(task)),
            None if requests.is_empty() => "asks for nothing new".into(),
            None if self.state.kind == LoopKind::Asyncio || requests[0].starts_with("waits") => {
                requests.join(", ")
            }
            None => format!("yields {}", requests.join(", ")),
        };
        format!("{} {came_back}", self.resume(task, account))
    }

    /// What a finished task returned or raised.
    pub fn outcome(self, task: TaskId) -> String {
        let outcome = self.state.task(task.into()).and_then(|task| task.outcome.as_ref());
        brief(outcome.map_or("?", |outcome| outcome.text()), VALUE_LIMIT).into()
    }

    fn sent(self, sent: &Sent) -> String {
        match sent {
            Sent::Tick(tick) => tick.to_string(),
            Sent::Child(child) => child.to_string(),
            Sent::Returned(task) | Sent::Raised(task) => self.outcome(*task),
            Sent::Error(text) => brief(text, VALUE_LIMIT).into(),
        }
    }

    fn ask(self, ask: &Ask, now: Tick) -> String {
        match (self.state.kind, ask) {
            (LoopKind::Asyncio, Ask::Request(Request::Spawn(child))) => {
                format!("starts {}", self.name(*child))
            }
            (LoopKind::Asyncio, Ask::Request(_)) => "gives way".into(),
            (LoopKind::Asyncio, Ask::Wait(On::Tick(tick))) => {
                format!("sleeps until {}", self.time(*tick))
            }
            (LoopKind::Ours, Ask::Request(request)) => match request {
                Request::GiveWay => "Sleep(0)".into(),
                Request::Spawn(child) => format!("Spawn({})", self.name(*child)),
                Request::JoinFinished(task) => format!("Join({task})"),
                Request::Bad(_) => "a bad request".into(),
            },
            (LoopKind::Ours, Ask::Wait(On::Tick(tick))) => {
                format!("Sleep({})", tick.saturating_sub(now))
            }
            (LoopKind::Ours, Ask::Wait(On::Task(number))) => format!("Join({number})"),
            (_, Ask::Wait(on)) => format!("waits for {}", self.on(*on)),
        }
    }
}

/// Follows a run's events, to say what each step was once it is over.
#[derive(Default)]
pub(crate) struct Tracer {
    open: Vec<(Traced, Account)>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Traced {
    pub step: StepNumber,
    #[serde(skip)]
    pub now: Tick,
    tick: super::json::Time,
    pub task: TaskId,
    how: &'static str,
}

impl Tracer {
    /// Call it after the summary has taken the event in.
    pub fn follow(&mut self, event: &Event, summary: &Summary) -> Option<(Traced, Account)> {
        let state = summary.loops.get(summary.current)?;
        match event {
            Event::Step { task, .. } => {
                let tick = super::json::Time(state.kind, state.now);
                let traced =
                    Traced { step: summary.steps, now: state.now, tick, task: *task, how: "send" };
                self.open.push((traced, Account::default()));
            }
            Event::StepEnded { .. } => {
                let (mut traced, mut account) = self.open.pop()?;
                account.place = state.task(traced.task.into())?.place;
                // A task that returns has only the place of its last request.
                let has_returned =
                    account.finished && state.task(traced.task.into())?.raised().is_none();
                account.place = account.place.filter(|_| !has_returned);
                traced.how = if account.is_throw() { "throw" } else { "send" };
                return Some((traced, account));
            }
            _ => self.open.last_mut()?.1.note(event),
        }
        None
    }

    /// The steps that never returned.
    pub fn unfinished(&self) -> impl Iterator<Item = Traced> {
        self.open.iter().map(|(traced, _)| *traced)
    }
}

impl Traced {
    pub fn line(&self, account: &Account, summary: &Summary) -> String {
        let words = Words::new(summary, &summary.loops[summary.current]);
        let (headline, time) = (words.headline(self.task, self.now, account), words.time(self.now));
        format!(
            "step {:<4} {time:<8} {} {headline}{}",
            self.step,
            self.task,
            words.at(account.place)
        )
    }
}
