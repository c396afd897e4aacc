//! The loop under test, in its Python process.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::difference::first_difference;
use super::reference::Reference;
use crate::event::{Difference, TaskId};
use crate::python::{Child, Heard, Record, Script, Setup};
use crate::swarm::Op;

/// A loop that computes for this long without resuming anybody is spinning.
const SPIN: Duration = Duration::from_secs(2);

/// Once a loop is known to hang, it gets only this long to compute, or to block.
const HURRIED: (Duration, Duration) = (Duration::from_millis(30), Duration::from_millis(150));

pub(crate) struct Subject {
    script: Script,
    child: Option<Child>,
    /// How long the loop may compute, and how long it may take in all, between two resumes.
    patience: (Duration, Duration),
    has_hung: bool,
}

/// What the loop did with a program.
#[derive(Deserialize)]
pub(super) struct Conduct {
    /// For each resume: the task, whether it was thrown, and the value. `@3` is task 3's outcome.
    pub log: Vec<(TaskId, bool, String)>,
    pub ending: Conclusion,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum Conclusion {
    Returned {
        text: String,
        results: Option<Vec<String>>,
        end: Option<String>,
    },
    Raised {
        text: String,
        line: Option<u32>,
        is_runtime_error: bool,
        is_a_tasks: bool,
    },
    Hung {
        line: Option<u32>,
    },
    /// It took its process with it.
    Died {
        text: String,
    },
}

impl Subject {
    pub fn new(script: Script, timeout: Duration) -> Self {
        Self { script, child: None, patience: (SPIN.min(timeout), timeout), has_hung: false }
    }

    /// Stops waiting out a hang that has been seen once.
    pub(super) fn hurry(&mut self) {
        if self.has_hung {
            self.patience = HURRIED;
        }
    }

    /// The error is a message for the user.
    pub(super) fn compare(&mut self, reference: &Reference) -> Result<Option<Difference>, String> {
        let conduct = self.play(reference)?;
        self.has_hung |= matches!(conduct.ending, Conclusion::Hung { .. });
        Ok(first_difference(reference, &conduct, &self.script.name))
    }

    fn play(&mut self, reference: &Reference) -> Result<Conduct, String> {
        let program = &reference.program;
        let request = |op: &Op| match *op {
            Op::Sleep(ticks) => ("Sleep", ticks),
            Op::Spawn(child) => ("Spawn", child),
            Op::Join { script: number, .. } | Op::JoinNumber(number) => ("Join", number),
        };
        let tasks = (0..program.tasks()).map(|task| {
            (program.ops(task).iter().map(request).collect::<Vec<_>>(), program.end(task))
        });
        let (cpu, wall) = self.patience;
        let playbook = json!({"given": program.given(), "tasks": tasks.collect::<Vec<_>>(), "cpu": cpu.as_secs_f64(), "wall": wall.as_secs_f64()});

        let mut child =
            self.child.take().map_or_else(|| Child::start(&self.script, Setup::MUTED), Ok)?;
        // The driver interrupts a hang by itself, unless the loop swallows that. A slow loop needs longer.
        let deadline = Instant::now()
            + (wall + Duration::from_millis(500)) * (2 + reference.history.last() as u32 / 1000);
        let ending = loop {
            let heard = match child.next() {
                Heard::CaughtUp => child.wait(Duration::from_millis(50)),
                heard => heard,
            };
            match heard {
                Heard::Record(Record::Listening) => child.send(playbook.to_string().as_bytes()),
                Heard::Record(Record::Reply(reply)) => {
                    self.child = Some(child);
                    return serde_json::from_str(&reply).map_err(|error| error.to_string());
                }
                Heard::Record(Record::Refusal(why)) => return Err(why),
                Heard::Record(Record::Loop) => {
                    return Err(format!("{} calls loopdbg's own run_all", self.script.name));
                }
                Heard::Gone(status) => {
                    break Conclusion::Died {
                        text: child.failure_to_start().map_or(Ok(status.to_string()), Err)?,
                    };
                }
                _ if Instant::now() > deadline => break Conclusion::Hung { line: None },
                _ => {}
            }
        };
        Ok(Conduct { log: Vec::new(), ending })
    }
}
