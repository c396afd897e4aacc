//! Why a wait that is in no cycle never ends, from what its resource's history shows.

use rustc_hash::FxHashSet;

use super::words::Words;
use crate::diagnosis::{Resource, Wait};
use crate::event::{Cause, On, ResourceKind, StepNumber, TaskId, TaskState, Use, Verb};
use crate::text::{brief, count};

/// How many resources are examined, and how many tasks are named for each.
const RESOURCES: usize = 200;
const NAMED: usize = 3;

pub(super) struct Finding {
    /// Whether it is enough to explain the wait. If not, it is true, and only likely to be the cause.
    pub is_certain: bool,
    pub text: String,
    pub link: (StepNumber, TaskId),
}

struct Inquiry<'a> {
    words: Words<'a>,
    wait: &'a Wait,
    resource: &'a Resource,
    name: String,
}

/// The certain ones first.
pub(super) fn findings(words: Words<'_>) -> Vec<Finding> {
    let mut waits: Vec<_> =
        words.state.waits().filter(|wait| matches!(wait.on, On::Resource(_))).collect();
    waits.sort_by_key(|wait| (wait.verb != Verb::Join, wait.arrival));
    let mut seen = FxHashSet::default();
    let mut findings = swallowed(words);
    let swallowers: Vec<_> = findings.iter().map(|it| it.link.1).collect();
    for wait in waits
        .into_iter()
        .filter(|wait| seen.insert(wait.on) && !swallowers.contains(&wait.task))
        .take(RESOURCES)
    {
        let On::Resource(resource) = wait.on else { continue };
        findings.extend(
            Inquiry {
                words,
                wait,
                resource: words.state.resource(resource),
                name: words.on(wait.on),
            }
            .findings(),
        );
    }
    findings.sort_by_key(|finding| !finding.is_certain);
    findings
}

/// The tasks that were thrown a cancellation and are still there.
fn swallowed(words: Words<'_>) -> Vec<Finding> {
    let finding = |(id, task): (TaskId, &crate::diagnosis::TaskSummary)| {
        let cancel = task.cancel.as_ref().filter(|_| task.outcome.is_none())?;
        let (step, place) = cancel.thrown?;
        let by = match cancel.by {
            Cause::By(by) => {
                match words.state.tasks[by.index()].raised().filter(|_| cancel.place.is_none()) {
                    Some(raised) => format!(
                        "because {} raised {}{}",
                        words.task(by),
                        brief(&raised.text, 120),
                        words.at(raised.place)
                    ),
                    None => format!("by {}{}", words.task(by), words.at(cancel.place)),
                }
            }
            Cause::Timer => "by a timeout".into(),
            Cause::Shutdown => "as the loop shut down".into(),
            _ => "from outside any task".into(),
        };
        let text = format!(
            "{} was cancelled {by}. It swallowed the CancelledError thrown{} in step {step}, or is cleaning up, and is now {}{}.",
            words.task(id),
            words.at(place),
            task.state(),
            words.at(task.place),
        );
        Some(Finding { is_certain: false, text, link: (step, id) })
    };
    words.state.numbered().filter_map(finding).take(NAMED).collect()
}

impl Inquiry<'_> {
    fn findings(&self) -> Vec<Finding> {
        let name = &self.name;
        let own = match (self.resource.kind, self.wait.verb) {
            (ResourceKind::Lock | ResourceKind::Semaphore, _)
                if !self.resource.holds.is_empty() =>
            {
                return self.leaks();
            }
            (ResourceKind::Semaphore, _) => self.servers(&[Verb::Release], "released", "release"),
            (ResourceKind::Queue, Verb::Join) if self.resource.queued == 0 => return self.undone(),
            (ResourceKind::Queue, Verb::Get) => self.servers(&[Verb::Put], "put into", "put into"),
            (ResourceKind::Queue, _) => self.servers(&[Verb::Get], "took from", "take from"),
            (ResourceKind::Event, _) => self.event(),
            (ResourceKind::Condition, _) => self.condition(),
            (ResourceKind::Barrier, _) => self.barrier(),
            (ResourceKind::Future, _) => return self.future(),
            (ResourceKind::Process, Verb::Fill) => return self.unread_pipe(),
            _ => return Vec::new(),
        };
        let never = match (self.resource.kind, self.wait.verb) {
            (ResourceKind::Queue, Verb::Get) => (Verb::Put, "put anything into"),
            (ResourceKind::Queue, _) => (Verb::Get, "taken anything from"),
            (ResourceKind::Event, _) => (Verb::Set, "set"),
            (ResourceKind::Condition, _) => (Verb::Notify, "notified"),
            _ => return own,
        };
        if own.is_empty()
            && self.words.state.deadlocked
            && self.resource.uses(&[never.0]).is_empty()
        {
            return vec![self.about_the_waiter(format!("No task has ever {} {name}.", never.1))];
        }
        own
    }

    fn about_the_waiter(&self, text: String) -> Finding {
        Finding { is_certain: false, text, link: (self.wait.since, self.wait.task) }
    }

    fn who(&self, used: &Use) -> String {
        used.task.map_or("A callback".into(), |task| self.words.task(task))
    }

    /// How a task ended, if it has.
    fn fate(&self, id: TaskId) -> Option<String> {
        let task = &self.words.state.tasks[id.index()];
        let when = format!("{} in step {}", self.words.at(task.place), task.since);
        Some(match task.outcome.as_ref()?.raised() {
            None => format!("returned{when}"),
            Some(raised) if raised.kind == "CancelledError" => format!("was cancelled{when}"),
            Some(raised) => {
                let unseen = if task.lost().is_some() { ", which nobody saw" } else { "" };
                format!("died{when} with {}{unseen}", brief(&raised.text, 120))
            }
        })
    }

    fn ending(&self, id: TaskId, is_certain: bool, text: String) -> Finding {
        Finding { is_certain, text, link: (self.words.state.tasks[id.index()].since, id) }
    }

    fn leaks(&self) -> Vec<Finding> {
        let what = if self.resource.kind == ResourceKind::Lock { "" } else { "a permit of " };
        let leak = |hold: &crate::diagnosis::Hold| {
            let (who, fate, name) = (self.words.task(hold.task), self.fate(hold.task)?, &self.name);
            let text = format!(
                "{who} took {what}{name}{} and never released it: it {fate}.",
                self.words.at(hold.place)
            );
            Some(self.ending(hold.task, self.words.state.deadlocked, text))
        };
        self.resource.holds.iter().filter_map(leak).take(NAMED).collect()
    }

    fn undone(&self) -> Vec<Finding> {
        let finding = |(step, got): &(StepNumber, Use)| {
            let task = got.task?;
            let is_at_work = !self.words.state.deadlocked
                && self.words.state.tasks[task.index()].state() != TaskState::Finished;
            let is_latest = self
                .resource
                .uses(&[Verb::Get])
                .iter()
                .any(|(latest, it)| latest == step && *it == got);
            let gets_again =
                self.words.state.waits().any(|wait| wait.task == task && wait.on == self.wait.on);
            if is_at_work && is_latest && !gets_again {
                return None;
            }
            let then = self.fate(task).map(|fate| format!(" It {fate}.")).unwrap_or_default();
            let (who, item, at) = (self.who(got), brief(&got.text, 60), self.words.at(got.place));
            let text = format!(
                "{who} got {item} from {}{at} in step {step}, and never called task_done() for it.{then}",
                self.name
            );
            Some(Finding { is_certain: false, text, link: (*step, task) })
        };
        self.resource.undone.iter().filter_map(finding).take(NAMED).collect()
    }

    /// The tasks that used to serve the resource, or died with it at hand, and are gone.
    fn servers(&self, verbs: &[Verb], did: &str, would: &str) -> Vec<Finding> {
        let (served, name) = (self.resource.uses(verbs), &self.name);
        let is_alive = |task: TaskId| task != self.wait.task && self.fate(task).is_none();
        if !self.words.state.deadlocked
            && served.iter().any(|(_, used)| used.task.is_none_or(is_alive))
        {
            return Vec::new();
        }
        let mut seen = FxHashSet::default();
        let mut gone: Vec<_> = served
            .into_iter()
            .chain(self.resource.uses(&[Verb::Know]))
            .filter_map(|(_, used)| {
                let task = used.task.filter(|task| seen.insert(*task))?;
                Some((task, self.fate(task)?, used))
            })
            .collect();
        // An exception says more than a return, and one that nobody saw says most.
        let rank = |id: TaskId| {
            let task = &self.words.state.tasks[id.index()];
            (task.lost().is_none(), task.raised().is_none())
        };
        gone.sort_by_key(|(task, ..)| rank(*task));
        let best = gone.first().map(|(task, ..)| rank(*task));
        let finding = |(task, fate, used): (TaskId, String, &Use)| {
            let text = match used.verb {
                Verb::Know => format!("{} {fate}, before it could {would} {name}.", self.who(used)),
                _ => format!(
                    "{}, which {did} {name}{}, {fate}.",
                    self.who(used),
                    self.words.at(used.place)
                ),
            };
            self.ending(task, false, text)
        };
        let died = |(step, used): (StepNumber, &Use)| {
            let text = format!(
                "A callback died{} with {}, before it could {would} {name}.",
                self.words.at(used.place),
                brief(&used.text, 120)
            );
            used.task.is_none().then_some(Finding {
                is_certain: false,
                text,
                link: (step.min(self.words.run.steps), self.wait.task),
            })
        };
        let callbacks = self.resource.uses(&[Verb::Know]).into_iter().filter_map(died);
        let tasks = gone
            .into_iter()
            .filter(|(task, ..)| Some(rank(*task)) == best)
            .take(NAMED)
            .map(finding);
        callbacks.chain(tasks).collect()
    }

    fn event(&self) -> Vec<Finding> {
        let (sets, clears) = (self.resource.uses(&[Verb::Set]), self.resource.uses(&[Verb::Clear]));
        let mut findings = self.servers(&[Verb::Set], "set", "set");
        if let (Some((set, _)), Some((step, clear)), true) =
            (sets.first(), clears.first(), self.words.state.deadlocked)
        {
            let (who, at, name) = (self.who(clear), self.words.at(clear.place), &self.name);
            let text = format!(
                "{name} was last set in step {set}. {who} cleared it{at} in step {step}, and nobody set it again."
            );
            findings.push(Finding {
                is_certain: false,
                text,
                link: (*step, clear.task.unwrap_or(self.wait.task)),
            });
        }
        findings
    }

    fn condition(&self) -> Vec<Finding> {
        let (words, waiter) = (self.words, self.words.task(self.wait.task));
        let mut findings = self.servers(&[Verb::Notify], "notified", "notify");
        let Some((step, notify)) = self.resource.uses(&[Verb::Notify]).first().copied() else {
            return findings;
        };
        let notified = format!(
            "{} notified {}{} in step {step}",
            self.who(notify),
            self.name,
            words.at(notify.place)
        );
        let left = self.resource.uses(&[Verb::Leave]).into_iter().find(|(left, _)| *left >= step);
        let text = match left {
            Some((left, it)) => format!(
                "{notified}, but that went to {}, which was cancelled in step {left}. It never reached {waiter}.",
                self.who(it)
            ),
            None if step < self.wait.since && notify.text == "0" => {
                format!(
                    "{notified}, too early: nobody was waiting. {waiter} began to wait in step {}.",
                    self.wait.since
                )
            }
            None if step < self.wait.since => format!(
                "{notified}, for the last time. {waiter} began to wait after that, in step {}.",
                self.wait.since
            ),
            None => format!("{notified}, which woke others but not {waiter}."),
        };
        if words.state.deadlocked || !findings.is_empty() {
            findings.retain(|it| words.state.tasks[it.link.1.index()].raised().is_some());
            findings.push(Finding {
                is_certain: false,
                text,
                link: (step, notify.task.unwrap_or(self.wait.task)),
            });
        }
        findings
    }

    fn barrier(&self) -> Vec<Finding> {
        let mut findings = self.servers(&[Verb::Arrive], "last came to", "reach");
        for (step, left) in self.resource.uses(&[Verb::Leave]).into_iter().take(NAMED) {
            let text = format!(
                "{} left {} in step {step}, when it was cancelled as it waited.",
                self.who(left),
                self.name
            );
            findings.push(Finding {
                is_certain: false,
                text,
                link: (step, left.task.unwrap_or(self.wait.task)),
            });
        }
        if let Some((_, arrival)) =
            self.resource.uses(&[Verb::Arrive]).first().filter(|_| self.words.state.deadlocked)
        {
            let there = self.words.state.waits().filter(|wait| wait.on == self.wait.on).count();
            findings.push(self.about_the_waiter(format!(
                "{} needs {} parties, and has {}.",
                self.name,
                arrival.text,
                count(there, "task")
            )));
        }
        findings
    }

    fn future(&self) -> Vec<Finding> {
        let mut findings = self.servers(&[], "", "resolve");
        // A task may have let go of the future just before it died.
        if findings.is_empty() && self.words.state.deadlocked {
            let lost = self
                .words
                .state
                .numbered()
                .filter(|(_, task)| task.lost().is_some() && task.since > self.wait.since);
            findings.extend(lost.take(1).filter_map(|(id, _)| {
                Some(self.ending(
                    id,
                    false,
                    format!(
                        "{} {}. It may have been meant to resolve {}.",
                        self.words.task(id),
                        self.fate(id)?,
                        self.name
                    ),
                ))
            }));
        }
        if let Some((_, made)) = self
            .resource
            .uses(&[Verb::Make])
            .first()
            .filter(|_| self.words.state.deadlocked || !findings.is_empty())
        {
            let by =
                made.task.map(|task| format!(" by {}", self.words.task(task))).unwrap_or_default();
            findings.push(self.about_the_waiter(format!(
                "{} was made{}{by}, and nobody resolved it.",
                self.name,
                self.words.at(made.place)
            )));
        }
        findings
    }

    fn unread_pipe(&self) -> Vec<Finding> {
        let state = self.words.state;
        let reads = |wait: &Wait| matches!(wait.on, On::Resource(it) if state.resource(it).kind == ResourceKind::Socket);
        let (waiter, name) = (self.words.task(self.wait.task), &self.name);
        let text = format!(
            "{waiter} waits for {name} to exit, but no task reads its output. Once that pipe is full, the child blocks; use communicate()."
        );
        (!state.waits().any(reads)).then(|| self.about_the_waiter(text)).into_iter().collect()
    }
}
