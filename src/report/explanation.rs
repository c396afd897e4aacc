//! The report as people read it. However large the run, it fits on a screen.

use std::fmt;

use super::shutdown;
use super::verdict::without_a_loop;
use super::words::Words;
use super::writer::{Line, Tone, Writer};
use crate::at::At;
use crate::diagnosis::{Knots, Summary};
use crate::event::{Ending, StepNumber, Stop, TaskId};
use crate::text::harmless;

pub(crate) struct Explanation {
    pub lines: Vec<Line>,
    /// The loop described, and its cycles.
    pub loop_index: usize,
    pub knots: Knots,
    /// Where the debugger should open.
    pub fault: Option<At>,
}

impl Explanation {
    pub fn of(run: &Summary) -> Self {
        let Some(state) = run.reported() else {
            let verdict = Line { text: without_a_loop(run), tone: Tone::Verdict, link: None };
            let rest = shutdown::notes(run).filter(|note| note.text != verdict.text);
            let rest: Vec<_> = rest.chain(shutdown::hang(run, &[])).collect();
            let lines = std::iter::once(verdict).chain(rest).collect();
            return Self { lines, loop_index: 0, knots: Knots::default(), fault: None };
        };
        let at_rest = run.is_at_rest();
        let knots = if run.is_watched() { Knots::find(state, at_rest) } else { Knots::default() };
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
        let first_cause = run.is_watched().then(|| writer.causes()).flatten();
        if run.is_watched()
            && run.ending.as_ref().is_some_and(|it| *it != Ending::Stopped(Stop::At))
        {
            writer.unfinished(&knots);
        }
        writer.timing();
        let first_lost = writer.lost().or(writer.strays());
        let hang = shutdown::hang(run, &writer.lines);
        writer.lines.extend(shutdown::notes(run).chain(hang));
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
