//! The report as people read it. However large the run, it fits on a screen.

use std::fmt;

use super::causes::findings;
use super::words::Words;
use crate::at::At;
use crate::diagnosis::{Cycle, Knots, Summary, Wait};
use crate::event::{Ending, On, Raised, ResourceKind, StepNumber, Stop, TaskId, TaskState};
use crate::text::{brief, count, grouped, harmless};

/// How many cycles, links of the first cycle, and lines of any other list are spelled out.
const CYCLES: usize = 2;
pub(super) const LINKS: usize = 4;
pub(super) const LISTED: usize = 3;
pub(super) const VALUE_LIMIT: usize = 200;

pub(crate) struct Explanation {
    pub lines: Vec<Line>,
    /// The loop described, and its cycles.
    pub loop_index: usize,
    pub knots: Knots,
    /// Where the debugger should open.
    pub fault: Option<At>,
}

pub(crate) struct Line {
    pub text: String,
    pub tone: Tone,
    /// The step that the line tells of, and the task in it.
    pub link: Option<(StepNumber, TaskId)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    Verdict,
    Heading,
    Item,
}

pub(super) struct Writer<'a> {
    pub words: Words<'a>,
    lines: Vec<Line>,
}

impl Explanation {
    pub fn of(run: &Summary) -> Self {
        let Some(state) = run.reported() else {
            let text = match &run.ending {
                Some(Ending::Broken(why) | Ending::Unable(why)) => harmless(why).into(),
                Some(Ending::Raised(raised)) => {
                    format!("Failed before any loop began. {}", script_raised(run, raised))
                }
                Some(Ending::Stopped(Stop::CutShort)) => {
                    "The recording was cut short before any loop began.".into()
                }
                Some(Ending::Stopped(_)) => {
                    format!("Stopped before any loop began{}.", run.at(run.busy.map(|it| it.place)))
                }
                _ => "The program has not started a loop.".into(),
            };
            let lines = vec![Line { text, tone: Tone::Verdict, link: None }];
            return Self { lines, loop_index: 0, knots: Knots::default(), fault: None };
        };
        let at_rest = run.is_at_rest();
        let knots = Knots::find(state, at_rest);
        let mut writer = Writer { words: Words::new(run, state), lines: Vec::new() };
        if let Some(difference) = &run.difference {
            writer.push(
                Tone::Verdict,
                harmless(&difference.text).into(),
                Some((difference.step, TaskId(0))),
            );
        }
        writer.verdict();
        writer.cycles(&knots);
        let first_cause = writer.causes();
        if run.ending.as_ref().is_some_and(|ending| *ending != Ending::Stopped(Stop::At)) {
            writer.unfinished(&knots);
        }
        writer.timing();
        let first_lost = writer.lost().or(writer.strays());
        let fault = match &run.ending {
            _ if run.difference.is_some() => run.difference.as_ref().map(|it| At::Step(it.step)),
            Some(Ending::Failed(task)) => {
                Some(At::Step(state.tasks[writer.origin(*task).index()].since))
            }
            _ if !knots.cycles.is_empty() => Some(At::Deadlock),
            _ if at_rest => Some(first_cause.map_or(At::Deadlock, At::Step)),
            Some(Ending::Stopped(_) | Ending::Broken(_) | Ending::Raised(_)) => {
                Some(At::Step(run.steps))
            }
            _ => first_lost.map(At::Step),
        };
        Self { lines: writer.lines, loop_index: run.reported_index(), knots, fault }
    }

    /// The report with the command that it ends on.
    pub fn with_command(&self, command: &str) -> String {
        match self.fault {
            Some(_) => format!("{self}\nOpen the debugger there:\n  {command}"),
            None => self.to_string(),
        }
    }

    /// The step that closed the earliest standing cycle, else the last step of a loop at rest.
    pub fn deadlock_step(&self, run: &Summary) -> Option<StepNumber> {
        let at_rest = run.reported().filter(|_| run.is_at_rest());
        self.knots
            .cycles
            .first()
            .map(|cycle| cycle.closed_at)
            .or(at_rest.map(|state| state.last_step))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, line) in self.lines.iter().enumerate() {
            write!(f, "{}{line}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.tone == Tone::Item { "  " } else { "" }, self.text)
    }
}

impl Writer<'_> {
    pub fn push(&mut self, tone: Tone, text: String, link: Option<(StepNumber, TaskId)>) {
        self.lines.push(Line { text, tone, link });
    }

    fn verdict(&mut self) {
        let Words { run, state, .. } = self.words;
        let step = if state.deadlocked { state.last_step } else { run.steps };
        let when = format!("step {step}, {}", self.words.time(state.now));
        let share =
            format!("{} of {}", grouped(state.unfinished), count(state.tasks.len(), "task"));
        let text = match &run.ending {
            Some(Ending::Failed(task)) => return self.failure(*task),
            Some(Ending::Unable(why)) => harmless(why).into(),
            _ if state.deadlocked => format!("Deadlock at {when}: {share} can never finish."),
            Some(Ending::Raised(raised)) => {
                format!("Failed after {when}. {}", script_raised(run, raised))
            }
            Some(Ending::Broken(why)) => format!("Failed after {when}. {}", harmless(why)),
            Some(Ending::Quit) => format!("Finished after {when}. The script called os._exit(0)."),
            None => format!("The program has run to {when}, and goes on."),
            Some(Ending::Finished | Ending::Deadlock | Ending::Diverged) => {
                format!(
                    "Finished at {}, after {}.",
                    self.words.time(state.now),
                    count(run.steps, "step")
                )
            }
            Some(Ending::Stopped(stop)) => match stop {
                Stop::NoWake => format!(
                    "Stopped at {when}, probably deadlocked: no other thread woke a task within --grace."
                ),
                Stop::CutShort => {
                    format!("The recording was cut short, and is whole up to {when}.")
                }
                Stop::At => format!("Stopped at {when}, as asked."),
                Stop::StepLimit => {
                    format!("Stopped at {when}, by the step limit: {share} unfinished.")
                }
                Stop::Timeout => format!("Stopped at {when}, by the timeout: {share} unfinished."),
                Stop::Interrupted | Stop::PipeClosed => {
                    format!("Stopped at {when}, by an interrupt: {share} unfinished.")
                }
            },
        };
        self.push(Tone::Verdict, text, None);
    }

    /// The tasks that an exception went through, from `task` back to where it was raised.
    fn path(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let tasks = &self.words.state.tasks;
        std::iter::successors(Some(task), |task| tasks[task.index()].raised()?.from)
    }

    fn origin(&self, task: TaskId) -> TaskId {
        self.path(task).last().unwrap_or(task)
    }

    fn failure(&mut self, failed: TaskId) {
        let (words, origin) = (self.words, self.origin(failed));
        let task = &words.state.tasks[origin.index()];
        let Some(raised) = task.raised() else { return };
        let text = format!(
            "Failed at step {}: {} raised {}{}.",
            task.since,
            words.task(origin),
            brief(&raised.text, VALUE_LIMIT),
            words.at(raised.place),
        );
        self.push(Tone::Verdict, text, Some((task.since, origin)));
        let mut path: Vec<_> = self.path(failed).collect();
        path.pop();
        self.list(path.iter().rev().copied(), LISTED, |id| {
            let task = &words.state.tasks[id.index()];
            let text = format!(
                "{} passed it on{}, in step {}",
                words.task(id),
                words.at(task.place),
                task.since
            );
            (text, (task.since, id))
        });
    }

    fn cycles(&mut self, knots: &Knots) {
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
    fn causes(&mut self) -> Option<StepNumber> {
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
    fn unfinished(&mut self, knots: &Knots) {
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

        let active = |(id, task): &(TaskId, &_)| !told[id.index()] && is_unfinished(task);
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

    pub fn list<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        limit: usize,
        describe: impl Fn(T) -> (String, (StepNumber, TaskId)),
    ) {
        // The line that counts the rest takes the place of an item.
        let shown = if items.len() > limit { limit - 1 } else { limit };
        let hidden = items.len().saturating_sub(shown);
        for (text, link) in items.take(shown).map(describe) {
            self.push(Tone::Item, text, Some(link));
        }
        if hidden > 0 {
            self.push(Tone::Item, format!("… and {} more", grouped(hidden)), None);
        }
    }
}

fn script_raised(run: &Summary, raised: &Raised) -> String {
    format!("The script raised {}{}.", brief(&raised.text, VALUE_LIMIT), run.at(raised.place))
}

fn is_unfinished(task: &crate::diagnosis::TaskSummary) -> bool {
    task.outcome.is_none()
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
            if let Some(hold) = holds.iter().find(|hold| hold.task == wait.task).or(holds.first()) {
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
