//! Finds where another loop first parts from the rules, and which rule says otherwise.

use super::reference::Reference;
use super::subject::{Conclusion, Conduct};
use crate::diagnosis::Ask;
use crate::event::{Cause, Difference, Request, Sent, TaskId, TaskState, Turn};
use crate::history::Moment;
use crate::swarm::{End, Op};
use crate::text::brief;

type Resume = (TaskId, bool, String);

/// What their loop did, what the rules say instead, and the rule.
type Fault = (String, String, u8);

/// Ends the words for a difference that a breach of either of two rules would give.
const WAS_FIRST: &str = "and was in the ready queue first";

struct Judge<'a> {
    reference: &'a Reference,
    file: &'a str,
}

pub(super) fn first_difference(
    reference: &Reference,
    conduct: &Conduct,
    file: &str,
) -> Option<Difference> {
    let (judge, history) = (Judge { reference, file }, &reference.history);
    let difference = |moment: Moment, ours: String, (theirs, but, rule): Fault| {
        let (step, tick) = (moment.step(), moment.now);
        let text =
            format!("Step {step}, tick {tick}: your loop {theirs}, but {but} (rule {rule}).");
        Some(Difference { step, rule, text, ours, theirs, is_ambiguous: but.ends_with(WAS_FIRST) })
    };
    for step in 1..=history.last() {
        let moment = history.at(step)?;
        let expected = judge.expected(moment)?;
        let fault = match conduct.log.get(step as usize - 1) {
            Some(actual) if *actual == expected => continue,
            Some(actual) if actual.0 == expected.0 => judge.wrong_value(moment, &expected, actual),
            // The task that was due has been dropped, and the other is not to blame.
            Some(actual)
                if conduct.log[step as usize..].iter().all(|later| later.0 != expected.0) =>
            {
                let (why, rule) = judge.why_next(moment, expected.0);
                (
                    format!("resumed task {}, and never task {} again", actual.0, expected.0),
                    why,
                    rule,
                )
            }
            Some(actual) => judge.wrong_task(moment, expected.0, actual.0)?,
            None => judge.ended_early(moment, expected.0, &conduct.ending),
        };
        return difference(moment, judge.resume(&expected), fault);
    }
    let last = history.at(history.last())?;
    let ours = if last.facts().deadlocked {
        "raised RuntimeError".into()
    } else {
        format!("returned the results and {}", last.now)
    };
    let fault = match conduct.log.get(history.last() as usize) {
        Some((task, ..)) => (
            format!("went on to resume task {task}"),
            "the task it joined has not finished".into(),
            9,
        ),
        None => judge.wrong_ending(last, &conduct.ending)?,
    };
    difference(last, ours, fault)
}

fn sent(moment: Moment<'_>) -> Option<Sent> {
    moment.account()?.sent.into_iter().next()
}

impl Judge<'_> {
    fn expected(&self, moment: Moment<'_>) -> Option<Resume> {
        let sent = sent(moment);
        let token = match &sent {
            Some(Sent::Tick(tick)) => tick.to_string(),
            Some(Sent::Child(child)) => child.to_string(),
            Some(Sent::Returned(task) | Sent::Raised(task)) => self.token(*task),
            _ => "None".into(),
        };
        Some((moment.stepped()?.0, sent.is_some_and(|sent| sent.is_throw()), token))
    }

    fn token(&self, task: TaskId) -> String {
        if self.reference.program.end(task.0) == End::Nothing {
            "None".into()
        } else {
            format!("@{task}")
        }
    }

    fn value(&self, token: &str) -> String {
        let Some(task) = token.strip_prefix('@').and_then(|task| task.parse().ok()) else {
            return brief(token, 80).into();
        };
        match self.reference.program.end(task) {
            End::Raise => format!("the exception that task {task} raised"),
            End::ErrorValue => format!("the exception object that task {task} returned"),
            _ => format!("the value that task {task} returned"),
        }
    }

    fn resume(&self, (task, thrown, token): &Resume) -> String {
        format!("{} task {task} {}", if *thrown { "threw" } else { "sent" }, self.value(token))
    }

    /// The request that this step answers.
    fn request(&self, moment: Moment<'_>, task: TaskId) -> Option<Op> {
        self.reference.program.ops(task.0).get(moment.steps(task).len().checked_sub(2)?).copied()
    }

    fn wrong_value(&self, moment: Moment<'_>, expected: &Resume, actual: &Resume) -> Fault {
        let owed =
            format!("{} {}", if expected.1 { "thrown" } else { "sent" }, self.value(&expected.2));
        let (who, rule) = match self.request(moment, expected.0) {
            Some(Op::Sleep(0)) => ("after Sleep(0) it is to be".into(), 4),
            Some(Op::Sleep(ticks)) => (format!("after Sleep({ticks}) it is to be"), 5),
            Some(Op::Spawn(_)) if actual.2.parse::<i64>().is_ok() => {
                ("its child takes the next free number, so it is to be".into(), 1)
            }
            Some(Op::Spawn(_)) => ("it is owed its child's number, and is to be".into(), 7),
            Some(_) => ("as a joiner it is to be".into(), 10),
            None => ("at its first resume it is to be".into(), 2),
        };
        (self.resume(actual), format!("{who} {owed}"), rule)
    }

    fn wrong_task(&self, moment: Moment<'_>, ours: TaskId, theirs: TaskId) -> Option<Fault> {
        let fault = |but: String, rule| Some((format!("resumed task {theirs}"), but, rule));
        if moment.stepped()?.1 == Turn::AtOnce || theirs.index() >= moment.born {
            let (why, rule) = self.why_next(moment, ours);
            return fault(why, rule);
        }
        let before = moment.history.at(moment.step() - 1)?;
        let has_just_run = before.stepped().is_some_and(|(task, _)| task == theirs);
        let (our_cause, our_since) = moment.wake(ours)?;
        let (state, their_wake) = (moment.state(theirs).0, moment.wake(theirs));
        let behind = |what: &str, rule| {
            fault(format!("{what} goes to the back of the ready queue, behind task {ours}"), rule)
        };
        match (state, their_wake.map(|(cause, _)| cause)) {
            (TaskState::Sleeping, _) if moment.now > before.now => fault(
                format!(
                    "the earliest tick with a sleeper is {}, when task {ours} wakes",
                    moment.now
                ),
                6,
            ),
            (TaskState::Sleeping, _) if has_just_run && our_cause != Cause::Timer => {
                fault(format!("task {theirs} sleeps, and task {ours} is ready"), 5)
            }
            (TaskState::Sleeping, _) => {
                fault(format!("task {ours} is ready, and the clock moves only when nothing is"), 6)
            }
            (TaskState::Waiting, _) => fault("the task that it joined has not finished".into(), 9),
            (_, Some(Cause::Timer)) => fault(format!("task {ours} fell asleep first"), 6),
            // Either theirs jumped the queue or ours was put off. Only a given task is never put off.
            (_, cause)
                if cause != Some(our_cause)
                    && (our_cause != Cause::Born || !moment.task(ours).given) =>
            {
                let (why, rule) = self.why_next(moment, ours);
                fault(format!("{why}, {WAS_FIRST}"), rule)
            }
            (_, Some(Cause::Joined)) if their_wake == Some((our_cause, our_since)) => {
                fault(format!("task {ours} began to wait first"), 9)
            }
            (_, Some(Cause::Joined)) => behind("a woken waiter", 9),
            (_, Some(Cause::GaveWay)) => behind("a task that yields Sleep(0)", 4),
            _ if !moment.task(theirs).given => behind("a spawned child", 7),
            _ => fault(
                format!(
                    "the ready queue starts with the given tasks in order, so task {ours} is next"
                ),
                2,
            ),
        }
    }

    /// Why the rules resume this task now.
    fn why_next(&self, moment: Moment<'_>, task: TaskId) -> (String, u8) {
        let before =
            moment.history.at(moment.step() - 1).and_then(Moment::account).unwrap_or_default();
        let at_once = before.asked.iter().find_map(|(ask, _)| match ask {
            Ask::Request(Request::Spawn(_)) => Some(("has spawned, and goes on at once", 7)),
            Ask::Request(Request::JoinFinished(_)) => {
                Some(("joined a finished task, and goes on at once", 8))
            }
            _ => None,
        });
        let (why, rule) = at_once.unwrap_or_else(|| match self.request(moment, task) {
            Some(Op::Sleep(0)) => ("is ready again after Sleep(0)", 4),
            Some(Op::Sleep(_)) => ("is due to wake", 6),
            Some(_) => ("is ready, because the task it joined has ended", 9),
            None if moment.task(task).given => ("has yet to start", 2),
            None => ("was spawned, and has yet to start", 7),
        });
        (format!("task {task} {why}"), rule)
    }

    fn conclusion(&self, ending: &Conclusion) -> String {
        let at = |line: &Option<u32>| {
            line.map(|line| format!(" at {}:{line}", self.file)).unwrap_or_default()
        };
        match ending {
            Conclusion::Returned { text, .. } => format!("returned {}", brief(text, 80)),
            Conclusion::Raised { text, line, .. } => {
                format!("raised {}{}", brief(text, 120), at(line))
            }
            Conclusion::Hung { line } => format!("hung{}", at(line)),
            Conclusion::Died { text } => format!("ended its process ({text})"),
        }
    }

    fn ended_early(&self, moment: Moment<'_>, task: TaskId, ending: &Conclusion) -> Fault {
        let given_are_done = || {
            let before = moment.history.at(moment.step() - 1);
            before.is_some_and(|it| {
                (0..self.reference.program.given()).all(|task| it.outcome(TaskId(task)).is_some())
            })
        };
        let (why, rule) = self.why_next(moment, task);
        let (why, rule) = match ending {
            Conclusion::Raised { is_a_tasks: true, .. } => {
                ("a task's exception is only its outcome".into(), 12)
            }
            Conclusion::Returned { .. } if given_are_done() => {
                (format!("the run ends with the last task of all, and {why}"), 12)
            }
            _ => (why, rule),
        };
        (self.conclusion(ending), why, rule)
    }

    fn wrong_ending(&self, last: Moment<'_>, ending: &Conclusion) -> Option<Fault> {
        let (state, did) = (last.facts(), self.conclusion(ending));
        if state.deadlocked {
            let stuck = state.numbered().find(|(_, task)| task.outcome.is_none())?.0;
            let is_right = matches!(
                ending,
                Conclusion::Raised { is_runtime_error: true, is_a_tasks: false, .. }
            );
            let why = format!(
                "nothing is ready, nobody sleeps and task {stuck} is unfinished, which must raise RuntimeError"
            );
            return (!is_right).then_some((did, why, 11));
        }
        let expected: Vec<_> =
            (0..self.reference.program.given()).map(|task| self.token(TaskId(task))).collect();
        let (did, why) = match ending {
            Conclusion::Returned { results: Some(results), .. }
                if results.len() != expected.len() =>
            {
                (
                    format!("returned {} results", results.len()),
                    format!("there is one for each given task, {} in all", expected.len()),
                )
            }
            Conclusion::Returned { results: Some(results), end: Some(end), .. } => {
                match (0..results.len()).find(|task| results[*task] != expected[*task]) {
                    Some(task) => (
                        format!("gave {} as task {task}'s result", self.value(&results[task])),
                        format!("it is {}", self.value(&expected[task])),
                    ),
                    None if *end == last.now.to_string() => return None,
                    None => (
                        format!("gave {end} as the end"),
                        format!("the last task of all finished at tick {}", last.now),
                    ),
                }
            }
            Conclusion::Raised { is_runtime_error: true, is_a_tasks: false, .. } => {
                return Some((did, "every task has finished, so there is no deadlock".into(), 11));
            }
            _ => {
                (did, "every task has finished, and run_all returns a pair: (results, end)".into())
            }
        };
        Some((did, why, 12))
    }
}
