//! What the rules do with a program.

use crate::diagnosis::Ask;
use crate::event::{Ending, Event, LoopKind, On, Outcome, Request};
use crate::history::{History, Moment};
use crate::run::{Run, Streams};
use crate::swarm::{End, Op, Swarm};

pub(super) struct Reference {
    pub history: History,
    /// The run's requests. Each script's position is its task's number.
    pub program: Swarm,
}

impl Reference {
    /// The error says why another loop cannot be held to this run.
    pub fn record(run: &Run) -> Result<Self, String> {
        let mut history = History::default();
        Run { streams: Streams::Muted, ..run.clone() }
            .play(&mut |events: &[Event]| history.extend(events));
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
            for moment in history
                .at(0)
                .into_iter()
                .flat_map(|start| start.all_steps(id))
                .filter_map(|step| history.at(step))
            {
                let Some(account) = moment.account() else { continue };
                let op = match &account.asked[..] {
                    [] if account.finished => continue,
                    [(ask, _)] if !account.finished => op(ask, moment),
                    _ => None,
                };
                let step = moment.step();
                let beyond =
                    || format!("goes beyond the twelve rules, as this one does in step {step}");
                program.push(op.ok_or_else(|| cannot(&beyond()))?);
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

/// Nothing for a request that the rules leave open.
fn op(ask: &Ask, moment: Moment<'_>) -> Option<Op> {
    match *ask {
        Ask::Request(Request::GiveWay) => Some(Op::Sleep(0)),
        Ask::Request(Request::Spawn(child)) => Some(Op::Spawn(child.0)),
        Ask::Request(Request::JoinFinished(task)) => Some(Op::JoinNumber(task.0)),
        Ask::Wait(On::Tick(tick)) => tick.checked_sub(moment.now)?.try_into().ok().map(Op::Sleep),
        Ask::Wait(On::Task(number)) if number < moment.born as u64 => {
            Some(Op::JoinNumber(number as u32))
        }
        _ => None,
    }
}
