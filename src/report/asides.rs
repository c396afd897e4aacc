//! What a report adds whatever its verdict: the run's timing, and lost exceptions.

use super::words::{Words, at};
use super::writer::{LINKS, LISTED, Tone, VALUE_LIMIT, Writer};
use crate::event::{Ending, StepNumber, TaskId};
use crate::text::{brief, count, harmless};

/// In milliseconds.
const NOTABLE_BLOCK: u32 = 20;

impl Writer<'_> {
    /// What bears on the run's timing.
    pub(super) fn timing(&mut self) {
        let run = self.words.run;
        if run.late_count > run.late.len() as u64 {
            self.push(
                Tone::Heading,
                format!(
                    "The seed made {} late; --shrink finds those that matter.",
                    count(run.late_count, "step")
                ),
                None,
            );
        } else if !run.late.is_empty() {
            let has_failed = run.ending.as_ref().is_some_and(Ending::is_fault);
            self.push(
                Tone::Heading,
                if has_failed { "It fails if:" } else { "Made late by the seed:" }.into(),
                None,
            );
            self.list(run.late.iter(), LINKS, |late| {
                let words = Words::new(run, &run.loops[late.loop_index]);
                let text = format!(
                    "{} is {} ms late{}, in step {}",
                    words.task(late.task),
                    late.micros.div_ceil(1000),
                    words.at(late.place),
                    late.step
                );
                (text, (late.step, late.task))
            });
        }
        if let Some((millis, step)) =
            run.longest_block.filter(|(millis, _)| *millis >= NOTABLE_BLOCK)
        {
            let text = format!(
                "The loop's thread was blocked for {millis} ms of real time by step {step}, so the run may not repeat."
            );
            self.push(Tone::Heading, text, Some((step, TaskId(0))));
        }
        let could_go_on = run.is_watched() && matches!(run.ending, None | Some(Ending::Stopped(_)));
        if let Some(waker) = run.waker().filter(|_| could_go_on) {
            let text = format!(
                "This is not called a deadlock, because {} could still act.",
                harmless(waker)
            );
            self.push(Tone::Heading, text, None);
        }
        if !run.clock_held_by.is_empty() && could_go_on {
            self.push(
                Tone::Heading,
                format!("The clock was held to real speed by {}.", harmless(&run.clock_held_by)),
                None,
            );
        }
    }

    /// Gives the step of the first lost exception.
    pub(super) fn lost(&mut self) -> Option<StepNumber> {
        let run = self.words.run;
        run.ending.as_ref()?;
        let failed = |task| run.ending == Some(Ending::Failed(task));
        let mut lost: Vec<_> = run.lost().filter(|(_, task, _)| !failed(*task)).collect();
        lost.sort_by_key(|(state, task, _)| state.tasks[task.index()].since);
        let first = lost.first().map(|(state, task, _)| state.tasks[task.index()].since)?;
        self.push(
            Tone::Heading,
            format!("Lost, because nobody received it: {}", count(lost.len(), "exception")),
            None,
        );
        self.list(lost.into_iter(), LISTED, |(state, id, raised)| {
            let (words, task) = (Words::new(run, state), &state.tasks[id.index()]);
            let verb = if raised.from.is_some() { "passed on" } else { "raised" };
            let what = brief(&raised.text, VALUE_LIMIT);
            let text = format!(
                "{} {verb} {what}{}, in step {}",
                words.task(id),
                words.at(task.place),
                task.since
            );
            (text, (task.since, id))
        });
        Some(first)
    }

    /// Gives the step before the first.
    pub(super) fn strays(&mut self) -> Option<StepNumber> {
        let run = self.words.run;
        let first = run.strays.first()?.2;
        self.push(
            Tone::Heading,
            format!("Lost outside any task: {}", count(run.strays.len(), "exception")),
            None,
        );
        self.list(run.strays.iter(), LISTED, |(whose, raised, step)| {
            let text = format!(
                "{} had {}{}, after step {step}",
                harmless(whose),
                brief(&raised.text, VALUE_LIMIT),
                at(run, raised.place)
            );
            (text, (*step, TaskId(0)))
        });
        Some(first)
    }
}
