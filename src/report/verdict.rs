//! A report's first line, and the path of the exception that failed the run.

use super::words::{Words, at};
use super::writer::{LISTED, Tone, VALUE_LIMIT, Writer};
use crate::diagnosis::Summary;
use crate::event::{Ending, Raised, Stop, TaskId};
use crate::text::{brief, count, grouped, harmless};

impl Writer<'_> {
    pub(super) fn verdict(&mut self) {
        let Words { run, state, .. } = self.words;
        let step = if state.deadlocked { state.last_step } else { run.steps };
        let when = format!("step {step}, {}", self.words.time(state.now));
        let share =
            format!("{} of {}", grouped(state.unfinished), count(state.tasks.len(), "task"));
        let stopped = |by| match run.is_watched() {
            true => format!("Stopped at {when}, by {by}: {share} unfinished."),
            false => format!("Stopped by {by}. It was watched up to {when}."),
        };
        let text = match &run.ending {
            Some(Ending::Failed(task)) => return self.failure(*task),
            Some(Ending::Unable(why)) => harmless(why).into(),
            _ if state.deadlocked => format!("Deadlock at {when}: {share} can never finish."),
            Some(Ending::Raised(raised)) => {
                format!("Failed after {when}. {}", script_raised(run, raised))
            }
            Some(Ending::Broken(why)) => format!("Failed after {when}. {}", harmless(why)),
            Some(Ending::Quit) => format!("Finished after {when}. The script called os._exit(0)."),
            Some(Ending::Unsealed(effect)) => {
                format!("Stopped at {when}, as it was about to {}.", harmless(effect))
            }
            Some(Ending::Finished) if !run.is_watched() => {
                format!("Finished. It was watched up to {when}.")
            }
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
                Stop::HistoryFull => format!(
                    "The debugger holds nothing after {when}, and the program was left to run on. --max-steps \
                     makes it hold more."
                ),
                Stop::StepLimit => stopped("the step limit"),
                Stop::Timeout | Stop::Grace => stopped("the timeout"),
                Stop::Interrupted | Stop::PipeClosed => stopped("an interrupt"),
            },
        };
        self.push(Tone::Verdict, text, None);
    }

    /// The tasks that an exception went through, from `task` back to where it was raised.
    fn path(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let tasks = &self.words.state.tasks;
        std::iter::successors(Some(task), |task| tasks[task.index()].raised()?.from)
    }

    pub(super) fn origin(&self, task: TaskId) -> TaskId {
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
}

pub(super) fn without_a_loop(run: &Summary) -> String {
    match &run.ending {
        Some(Ending::Broken(why) | Ending::Unable(why)) => harmless(why).into(),
        Some(Ending::Raised(raised)) => {
            format!("Failed before any loop began. {}", script_raised(run, raised))
        }
        Some(Ending::Stopped(Stop::CutShort)) => {
            "The recording was cut short before any loop began.".into()
        }
        Some(Ending::Stopped(_)) => {
            format!("Stopped before any loop began{}.", at(run, run.busy.map(|it| it.place)))
        }
        Some(Ending::Unsealed(effect)) => {
            format!("Stopped before any loop began, as it was about to {}.", harmless(effect))
        }
        Some(Ending::Finished | Ending::Quit) => "Finished, with no loop watched.".into(),
        _ => "The program has not started a loop.".into(),
    }
}

pub(super) fn script_raised(run: &Summary, raised: &Raised) -> String {
    format!("The script raised {}{}.", brief(&raised.text, VALUE_LIMIT), at(run, raised.place))
}
