//! The Detail pane: all about the selected task. Most lines lead to a step.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Row, Rows, View, fit, wrapped};
use crate::event::{Frame, On, StepNumber, TaskId};
use crate::history::Moment;
use crate::text::{brief, count};
use crate::tui::layout::Pane;
use crate::tui::theme::{BOLD, DIM, PLAIN};

/// How many lines each list has at most. The Waiters pane has every wait.
const LISTED: usize = 12;
const VALUE_LIMIT: usize = 600;

struct Facts<'a> {
    view: View<'a>,
    task: TaskId,
    rows: Vec<Row>,
}

impl<'a> View<'a> {
    pub(super) fn detail_len(self) -> usize {
        self.selected.map_or(0, |task| self.facts(task).len() + self.moment.steps(task).len())
    }

    pub(super) fn detail_rows(self, from: usize) -> Rows<'a> {
        let Some(task) = self.selected else { return Box::new(std::iter::empty()) };
        let facts = self.facts(task);
        let steps = self.moment.steps(task).rev().skip(from.saturating_sub(facts.len()));
        let steps = steps.filter_map(move |step| self.moment.history.at(step)).map(move |then| {
            let text = then
                .account()
                .map_or("has not returned".into(), |it| self.words.headline(task, then.now, &it));
            let number = Span::styled(format!("  {:>4} ", then.step()), DIM);
            // Cut with no mark, `Join(288981)` would name another task.
            let text = fit(&text, self.width(Pane::Detail).saturating_sub(number.width()));
            Row::new(vec![number, text.into()], Some(task), Some(then.step()))
        });
        Box::new(facts.into_iter().skip(from).chain(steps))
    }

    fn facts(self, task: TaskId) -> Vec<Row> {
        let mut facts = Facts { view: self, task, rows: Vec::new() };
        facts.origin();
        facts.waits();
        facts.outcome();
        facts.stack();
        let steps = count(self.moment.steps(task).len(), "step");
        facts.push(format!("{steps} so far, the latest first"), BOLD, None);
        facts.rows
    }
}

impl Facts<'_> {
    fn push(&mut self, text: String, style: Style, link: Option<(StepNumber, TaskId)>) {
        self.rows.extend(wrapped(&text, self.view.width(Pane::Detail), style, link));
    }

    fn list(&mut self, mut lines: impl Iterator<Item = (String, (StepNumber, TaskId))>) {
        for (text, link) in lines.by_ref().take(LISTED) {
            self.push(text, PLAIN, Some(link));
        }
        if lines.next().is_some() {
            self.push("… and more".into(), DIM, None);
        }
    }

    fn origin(&mut self) {
        let (View { moment, words, app, .. }, id) = (self.view, self.task);
        let ((state, since), task) = (moment.state(id), moment.task(id));
        self.push(
            format!("{} is {state}, since step {since}", words.name(id)),
            app.theme.state(state).patch(BOLD).not_dim(),
            Some((since, id)),
        );
        let text = match task.parent {
            Some(parent) => format!(
                "Spawned by {}{}, in step {}",
                words.task(parent),
                words.at(task.spawned_at),
                task.born
            ),
            None => "Given to the loop".into(),
        };
        self.push(text, PLAIN, Some((task.born, task.parent.unwrap_or(id))));
    }

    fn waits(&mut self) {
        let (View { moment, words, .. }, id) = (self.view, self.task);
        for wait in moment.waits(id).take(LISTED) {
            let Some(on) = wait.on else { continue };
            let verb = match on {
                On::Tick(_) => "Sleeps until",
                On::Timeout(_) => "Has",
                _ => "Waits for",
            };
            self.push(
                format!("{verb} {}{}", words.wanted(on, wait.verb), words.at(wait.place)),
                PLAIN,
                Some((wait.since, id)),
            );
            if let On::Resource(resource) = on {
                self.list(moment.holders(resource).map(|hold| {
                    (
                        format!(
                            "  held by {}, taken{}",
                            words.task(hold.task),
                            words.at(hold.place)
                        ),
                        (hold.since, hold.task),
                    )
                }));
            }
        }
        self.list(moment.waiters_of(On::Task(id.into())).map(|wait| {
            (
                format!("Awaited by {}{}", words.task(wait.task), words.at(wait.place)),
                (wait.since, wait.task),
            )
        }));
    }

    /// The await stack as the task's last step left it. A local that step changed is marked.
    fn stack(&mut self) {
        let View { moment, words, app, .. } = self.view;
        let mut stacks = moment.steps(self.task).rev().take(2).map(|step| frames(moment, step));
        let (now, before) = (stacks.next().unwrap_or_default(), stacks.next().unwrap_or_default());
        for (depth, frame) in now.iter().rev().enumerate().rev() {
            let mut lines = frame.lines.lines();
            let function = lines.next();
            let style = if frame.place.is_some() { app.theme.accent() } else { DIM };
            self.push(
                format!("in {}{}", brief(function.unwrap_or("?"), 60), words.at(frame.place)),
                style,
                None,
            );
            let earlier =
                before.iter().rev().nth(depth).filter(|it| it.lines.lines().next() == function);
            for line in lines {
                let is_changed = earlier.is_none_or(|it| !it.lines.lines().any(|old| old == line));
                let (mark, style) = if is_changed { ("•", BOLD) } else { (" ", PLAIN) };
                self.push(format!(" {mark} {}", brief(line, VALUE_LIMIT)), style, None);
            }
        }
    }

    fn outcome(&mut self) {
        let (View { moment, words, app, .. }, id) = (self.view, self.task);
        let Some(outcome) = moment.outcome(id) else { return };
        let (text, link) = (brief(outcome.text(), VALUE_LIMIT), Some((moment.task(id).since, id)));
        if outcome.raised().is_none() {
            return self.push(format!("Returned {text}"), PLAIN, link);
        }
        self.push(format!("✗ Raised {text}"), app.theme.fault(), link);
        let sources = std::iter::successors(Some(id), |task| moment.task(*task).raised()?.from);
        let mut path: Vec<_> = sources.take(LISTED).collect();
        path.reverse();
        self.list(path.into_iter().map(|task| {
            let it = moment.task(task);
            let verb = if it.raised().is_some_and(|raised| raised.from.is_some()) {
                "passed on"
            } else {
                "raised"
            };
            (
                format!(
                    "  {verb} by {}{}, in step {}",
                    words.task(task),
                    words.at(it.place),
                    it.since
                ),
                (it.since, task),
            )
        }));
        self.list(throws_onward(moment, id).map(|(step, task, passed_on)| {
            let tense = if step > moment.step() { "will be thrown" } else { "thrown" };
            let fate = if passed_on { "passes it on" } else { "handles it" };
            (
                format!("  {tense} into {} in step {step}, which {fate}", words.task(task)),
                (step, task),
            )
        }));
        if self.view.is_lost(id) {
            self.push("  Lost: nobody ever receives it".into(), app.theme.fault(), link);
        } else if moment.task(id).lost().is_some() {
            self.push("  Nobody has received it so far".into(), PLAIN, link);
        }
    }
}

fn frames(moment: Moment<'_>, step: StepNumber) -> Box<[Frame]> {
    moment.history.at(step).and_then(Moment::account).unwrap_or_default().frames
}

/// Each throw of a task's exception, depth first: the step, the task thrown into, and whether that
/// task ends by raising it too.
fn throws_onward(
    moment: Moment<'_>,
    task: TaskId,
) -> impl Iterator<Item = (StepNumber, TaskId, bool)> {
    let mut stack = vec![(task, moment.throws(task))];
    std::iter::from_fn(move || {
        loop {
            let (from, throws) = stack.last_mut()?;
            let Some(step) = throws.next() else {
                stack.pop();
                continue;
            };
            let then =
                moment.history.at(step).filter(|then| then.loop_index == moment.loop_index)?;
            let (into, _) = then.stepped()?;
            // A task may catch it once, and pass it on when it is thrown again.
            let mut own_later = moment.all_steps(into).after(step).take(LISTED);
            let mut is_last_throw = || own_later.all(|later| !throws.has(later));
            let passed_on =
                moment.task(into).raised().is_some_and(|raised| raised.from == Some(*from))
                    && is_last_throw();
            if passed_on {
                stack.push((into, moment.throws(into)));
            }
            return Some((step, into, passed_on));
        }
    })
}
