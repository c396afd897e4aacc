//! What a report says of unfinished tasks: cycles, causes, and the rest.

use super::causes::findings;
use super::words::Words;
use super::writer::{LINKS, LISTED, Tone, Writer};
use crate::diagnosis::{Cycle, Knots, TaskSummary, Wait};
use crate::event::{Ending, On, ResourceKind, StepNumber, Stop, TaskId, TaskState};
use crate::text::{count, grouped};

/// How many cycles are spelled out.
const CYCLES: usize = 2;

impl Writer<'_> {
    pub(super) fn cycles(&mut self, knots: &Knots) {
        let words = self.words;
        let is_on_permits = |wait: &Wait| matches!(wait.on, On::Resource(it) if words.state.resource(it).kind == ResourceKind::Semaphore);
        for (index, Cycle { links, closed_at }) in knots.cycles.iter().take(CYCLES).enumerate() {
            let chain = words.chain(links.iter().map(|link| link.task), LINKS);
            let what = match links[..] {
                [Wait { on: On::Task(_), .. }] => "Self-join",
                [Wait { on: On::Resource(it), .. }]
                    if words.state.resource(it).kind == ResourceKind::Lock =>
                {
                    "Re-entry"
                }
                _ if links.iter().all(is_on_permits) => "Pool exhausted",
                _ => "Wait cycle",
            };
            let closer =
                links.iter().max_by_key(|link| link.since).map(|link| (*closed_at, link.task));
            self.push(
                Tone::Heading,
                format!("{what}, closed at step {closed_at}: {chain}"),
                closer,
            );
            let limit = if index == 0 { LINKS } else { 2 };
            self.list(links.iter(), limit, |wait| wait_line(words, wait));
        }
        if let Some(more) = knots.cycles.len().checked_sub(CYCLES).filter(|more| *more > 0) {
            self.push(
                Tone::Heading,
                format!("And {} like these.", count(more, "more cycle")),
                None,
            );
        }
        if !knots.behind.is_empty() {
            let tasks = count(knots.behind.len(), "task");
            self.push(
                Tone::Heading,
                format!("Stuck behind a cycle, but not in one: {tasks}"),
                None,
            );
            self.list(knots.behind.iter(), LISTED, |wait| wait_line(words, wait));
        }
    }

    /// Gives the step of the first.
    pub(super) fn causes(&mut self) -> Option<StepNumber> {
        let Words { run, state, .. } = self.words;
        let has_hung = state.deadlocked
            || matches!(run.ending, Some(Ending::Stopped(stop)) if stop != Stop::At);
        let findings = has_hung.then(|| findings(self.words))?;
        for group in findings.chunk_by(|a, b| a.is_certain == b.is_certain) {
            self.push(
                Tone::Heading,
                if group[0].is_certain { "The cause:" } else { "Likely cause:" }.into(),
                None,
            );
            self.list(group.iter(), LINKS, |finding| (finding.text.clone(), finding.link));
        }
        findings.first().map(|finding| finding.link.0)
    }

    /// The unfinished tasks that no cycle accounts for.
    pub(super) fn unfinished(&mut self, knots: &Knots) {
        let (words, state) = (self.words, self.words.state);
        let mut told = vec![false; state.tasks.len()];
        let knotted = knots.cycles.iter().flat_map(|cycle| &cycle.links).chain(&knots.behind);
        knotted.for_each(|wait| told[wait.task.index()] = true);

        // A wait for another task is a consequence, so any other kind of wait comes first.
        let mut waits: Vec<_> = state.waits().filter(|wait| !wait.on.is_timer()).collect();
        waits.retain(|wait| state.tasks[wait.task.index()].state() == TaskState::Waiting);
        waits.sort_by_key(|wait| (words.awaited(wait.on).is_some(), wait.task, wait.arrival));
        waits.retain(|wait| !std::mem::replace(&mut told[wait.task.index()], true));
        let (roots, joins) =
            waits.split_at(waits.partition_point(|wait| words.awaited(wait.on).is_none()));

        let active =
            |(id, task): &(TaskId, &TaskSummary)| !told[id.index()] && task.outcome.is_none();
        let mut active: Vec<_> = state.numbered().filter(active).collect();
        active.sort_by_key(|(_, task)| task.state() != TaskState::Running);
        if !active.is_empty() {
            self.push(
                Tone::Heading,
                format!(
                    "{}: {}",
                    if state.deadlocked { "Asleep for ever" } else { "Still going" },
                    count(active.len(), "task")
                ),
                None,
            );
        }
        self.list(active.into_iter(), LINKS, |(id, task)| {
            let text = if let Some(busy) =
                words.run.stuck_step().filter(|_| state.in_step() == Some(id))
            {
                format!(
                    "{} has not returned from step {}: it {}",
                    words.task(id),
                    task.since,
                    words.busy(busy)
                )
            } else if state.in_step() == Some(id) {
                let from =
                    task.place.map(|place| format!(", which began{}", words.at(Some(place))));
                format!(
                    "{} has not returned from step {}{}",
                    words.task(id),
                    task.since,
                    from.unwrap_or_default()
                )
            } else if task.since == task.born && task.state() == TaskState::Ready {
                format!("{} has yet to start", words.task(id))
            } else {
                format!("{} is {}{}", words.task(id), task.state(), words.at(task.place))
            };
            (text, (task.since, id))
        });
        let behind =
            if state.deadlocked { "Stuck behind those" } else { "Waiting for other tasks" };
        for (heading, waits) in [("Waiting", roots), (behind, joins)] {
            if !waits.is_empty() {
                self.push(
                    Tone::Heading,
                    format!("{heading}: {}", count(waits.len(), "task")),
                    None,
                );
            }
            self.list(waits.iter(), LISTED, |wait| wait_line(words, wait));
        }
    }
}

fn wait_line(words: Words<'_>, wait: &Wait) -> (String, (StepNumber, TaskId)) {
    let state = words.state;
    let on = if words.awaited(wait.on) == Some(wait.task) {
        "itself".into()
    } else {
        words.wanted(wait.on, wait.verb)
    };
    let mut text = format!(
        "{} waits for {on}{}, since step {}",
        words.task(wait.task),
        words.at(wait.place),
        wait.since
    );
    match wait.on {
        On::Task(_) if words.awaited(wait.on).is_none() => {
            let which = if state.deadlocked { "never came" } else { "has not come" };
            text += &format!("; that task {which}");
        }
        On::Resource(resource) => {
            let holds = &state.resource(resource).holds;
            if let Some(hold) = holds.oldest_of(wait.task).or(holds.iter().next()) {
                let holder =
                    if hold.task == wait.task { "it".into() } else { words.task(hold.task) };
                let what = if state.resource(resource).kind == ResourceKind::Semaphore {
                    "one"
                } else {
                    "it"
                };
                text += &format!(
                    "; {holder} took {what}{}, in step {}",
                    words.at(hold.place),
                    hold.since
                );
                text.extend(
                    (holds.len() > 1).then(|| format!(" ({} are held)", grouped(holds.len()))),
                );
            }
        }
        _ => {}
    }
    (text, (wait.since, wait.task))
}
