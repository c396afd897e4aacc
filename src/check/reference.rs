//! What the rules do with a program.

use crate::event::{Ending, Event, LoopKind, On, Outcome, Request, StepNumber, Stop};
use crate::history::History;
use crate::run::{Observer, Run, Streams};
use crate::swarm::{End, Op, Swarm};

pub(super) struct Reference {
    pub history: History,
    /// The run's requests. Each script's position is its task's number.
    pub program: Swarm,
}

impl Observer for History {
    fn records(&self) -> bool {
        true
    }

    fn observe(&mut self, events: &mut Vec<Event>, _: StepNumber) {
        for event in events.drain(..) {
            if !self.has_ended() && self.push(&event).is_none() {
                let _ = self.push(&Event::Ended(Box::new(Ending::disorder())));
            }
        }
    }

    fn stop(&self) -> Option<Stop> {
        None
    }
}

impl Reference {
    /// The error says why another loop cannot be held to this run.
    pub fn record(run: &Run) -> Result<Self, String> {
        let mut history = History::default();
        Run { streams: Streams::Muted, ..run.clone() }.play(&mut history);
        let cannot = |why: &str| format!("--against cannot apply to a program that {why}");
        let state = match (&history.summary.ending, &history.summary.loops[..]) {
            (Some(Ending::Unable(why)), _) => return Err(why.clone()),
            (_, [state])
                if state.kind == LoopKind::Ours && (state.deadlocked || state.unfinished == 0) =>
            {
                state
            }
            _ => return Err(cannot("does not run exactly one loop of ours to its end")),
        };
        let given = state.tasks.iter().filter(|task| task.given).count();
        let mut program = Swarm::new(given as u32, state.tasks.len());
        for (id, task) in state.numbered() {
            for step in history.at(0).map_or(&[][..], |start| start.all_steps(id)) {
                let Some((moment, account)) =
                    history.at((*step).into()).and_then(|it| Some((it, it.account()?)))
                else {
                    continue;
                };
                let mut ops = account.events.iter().filter_map(|event| match event {
                    Event::Request { request: Request::GiveWay, .. } => Some(Some(Op::Sleep(0))),
                    Event::Request { request: Request::Spawn(child), .. } => {
                        Some(Some(Op::Spawn(child.0)))
                    }
                    Event::Request { request: Request::JoinFinished(task), .. } => {
                        Some(Some(Op::JoinNumber(task.0)))
                    }
                    Event::Wait { on: On::Tick(tick), .. } => {
                        Some((tick - moment.now).try_into().ok().map(Op::Sleep))
                    }
                    Event::Wait { on: On::Task(number), .. } => Some(
                        (*number < moment.born as u64).then_some(Op::JoinNumber(*number as u32)),
                    ),
                    Event::Request { .. } | Event::Wait { .. } => Some(None),
                    _ => None,
                });
                match (ops.next(), ops.next(), account.finished) {
                    (None, _, true) => {}
                    (Some(Some(op)), None, false) => program.push(op),
                    _ => {
                        return Err(cannot(&format!(
                            "goes beyond the twelve rules, as this one does in step {step}"
                        )));
                    }
                }
            }
            let end = match &task.outcome {
                Some(Outcome::Raised(_)) => End::Raise,
                Some(Outcome::Returned(text)) if text.contains("Error(") => End::ErrorValue,
                Some(Outcome::Returned(text)) if text != "None" && text != "()" => End::Name,
                _ => End::Nothing,
            };
            program.end_script(id.0, end);
        }
        Ok(Self { history, program })
    }
}
