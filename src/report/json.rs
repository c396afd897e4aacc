//! The report for scripts. `docs/commands.md` describes each field.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use super::trace::Traced;
use super::{Explanation, State, Words};
use crate::diagnosis::Summary;
use crate::event::{LoopKind, On, Outcome, Place, StepNumber, TaskId, TaskState, Tick, Verdict};

/// A tick in the unit of its loop.
#[derive(Debug, Clone, Copy)]
pub(super) struct Time(pub LoopKind, pub Tick);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            LoopKind::Ours => serializer.serialize_u64(self.1),
            LoopKind::Asyncio => serializer.serialize_f64(self.1 as f64 / 1e6),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct JsonReport<'a> {
    verdict: Verdict,
    steps: StepNumber,
    end: Time,
    results: Vec<Option<JsonOutcome<'a>>>,
    exit_code: Option<i32>,
    pub output: Cow<'a, str>,
    unfinished: Vec<Unfinished<'a>>,
    cycles: Vec<Vec<&'a str>>,
    lost: Vec<Lost<'a>>,
    pub explanation: String,
    reproduce: &'a str,
    pub rerun: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<Traced>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum JsonOutcome<'a> {
    Returned(&'a str),
    Raised(&'a str),
}

#[derive(Serialize)]
struct Unfinished<'a> {
    task: TaskId,
    name: &'a str,
    state: TaskState,
    #[serde(flatten)]
    place: JsonPlace<'a>,
    waits_on: Option<String>,
}

#[derive(Serialize)]
struct Lost<'a> {
    task: Option<TaskId>,
    name: &'a str,
    raised: &'a str,
    #[serde(flatten)]
    place: JsonPlace<'a>,
}

#[derive(Serialize)]
struct JsonPlace<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> JsonPlace<'a> {
    fn new(run: &'a Summary, place: Option<Place>) -> Self {
        Self { file: place.map(|place| run.path(place)), line: place.map(|place| place.line.get()) }
    }
}

impl<'a> JsonReport<'a> {
    pub fn new(
        run: &'a Summary,
        verdict: Verdict,
        explanation: &Explanation,
        reproduce: &'a str,
    ) -> Self {
        let state = run.reported();
        let tasks = state.map_or(&[][..], |state| &state.tasks);
        let results = tasks.iter().filter(|task| task.given).map(|task| {
            task.outcome.as_ref().map(|outcome| match outcome {
                Outcome::Returned(text) => JsonOutcome::Returned(text),
                Outcome::Raised(raised) => JsonOutcome::Raised(&raised.text),
            })
        });
        let cycles = explanation.knots.cycles.iter();
        let lost = run.lost().map(|(state, id, raised)| {
            let task = &state.tasks[id.index()];
            Lost {
                task: Some(id),
                name: &task.name,
                raised: &raised.text,
                place: JsonPlace::new(run, task.place),
            }
        });
        Self {
            verdict,
            steps: run.steps,
            end: state.map_or(Time(LoopKind::Ours, 0), |state| Time(state.kind, state.now)),
            results: results.collect(),
            exit_code: run.exit_code,
            output: "".into(),
            unfinished: state
                .filter(|_| run.is_watched())
                .map(|state| unfinished(Words::new(run, state)))
                .unwrap_or_default(),
            cycles: cycles
                .map(|it| it.links.iter().map(|link| &*tasks[link.task.index()].name).collect())
                .collect(),
            lost: lost
                .chain(run.strays.iter().map(|(name, raised, _)| Lost {
                    task: None,
                    name,
                    raised: &raised.text,
                    place: JsonPlace::new(run, raised.place),
                }))
                .collect(),
            explanation: explanation.to_string(),
            reproduce,
            rerun: None,
            trace: None,
            state: None,
        }
    }
}

fn unfinished(words: Words<'_>) -> Vec<Unfinished<'_>> {
    let mut waits: Vec<_> = words.state.waits().collect();
    waits.sort_unstable_by_key(|wait| (wait.task, wait.arrival));
    let tasks = words.state.numbered().filter(|(_, task)| task.outcome.is_none());
    let describe = |(id, task): (TaskId, _)| {
        let task: &crate::diagnosis::TaskSummary = task;
        let waits = &waits[waits.partition_point(|wait| wait.task < id)..];
        let waits = &waits[..waits.partition_point(|wait| wait.task == id)];
        let on: Vec<_> = waits.iter().map(|wait| words.wanted(wait.on, wait.verb)).collect();
        let place = waits
            .iter()
            .rev()
            .filter(|wait| !matches!(wait.on, On::Timeout(_)))
            .find_map(|wait| wait.place)
            .or(task.place);
        let (place, waits_on) =
            (JsonPlace::new(words.run, place), (!on.is_empty()).then(|| on.join(", ")));
        Unfinished { task: id, name: &task.name, state: task.state(), place, waits_on }
    };
    tasks.map(describe).collect()
}
