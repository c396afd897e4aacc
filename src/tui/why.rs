//! One link back along the chain of causes.

use crate::diagnosis::Cycle;
use crate::event::{Cause, StepNumber, TaskId, TaskState, Turn};
use crate::history::Moment;
use crate::report::Words;

pub(super) struct Reason {
    pub step: StepNumber,
    /// The task to ask about next.
    pub task: TaskId,
    pub text: String,
}

/// The step that made a task ready or parked it. For the task that took this very step, that is
/// the step that let it run.
pub(super) fn why(
    moment: Moment<'_>,
    words: Words<'_>,
    task: TaskId,
    cycle: Option<&Cycle>,
) -> Reason {
    let name = words.name(task);
    let reason = |step, text: String| Reason { step, task, text };
    let (state, since) = moment.state(task);
    let own_turn = moment.stepped().filter(|(stepped, _)| *stepped == task).map(|(_, turn)| turn);
    if own_turn.is_none() && state != TaskState::Ready {
        let verb = match state {
            TaskState::Sleeping => "fell asleep",
            TaskState::Finished => "finished",
            TaskState::Running => "last ran",
            _ => "began to wait",
        };
        return reason(since, format!("Why: {name} {verb} here."));
    }
    let previous = moment.steps(task).rfind(|step| *step < moment.step()).unwrap_or(0);
    if let Some((step, by)) = moment.cancel(task).filter(|(step, _)| *step > previous) {
        match by {
            Cause::By(by) if by != task => {
                return Reason {
                    step: last_step(moment, by, step),
                    task: by,
                    text: format!("Why: {} cancelled {name} here.", words.name(by)),
                };
            }
            Cause::Timer => {
                return reason(
                    previous,
                    format!("Why: {name} began to wait here, and a timeout cancelled it."),
                );
            }
            Cause::Shutdown => {
                return reason(
                    previous,
                    format!(
                        "Why: {name} began to wait here, and was cancelled as the loop shut down."
                    ),
                );
            }
            _ => {}
        }
    }
    // In a cycle the reason is the next link, not how this task came to run.
    let links = cycle.map_or(&[][..], |cycle| &cycle.links);
    if let Some(at) = links.iter().position(|link| link.task == task && link.since == moment.step())
        && let Some(next) =
            links.get((at + 1) % links.len()).filter(|next| next.since < moment.step())
    {
        let text =
            format!("Why: {name} waits on {}, which began to wait here.", words.name(next.task));
        return Reason { step: next.since, task: next.task, text };
    }
    let woken = moment.wake(task).filter(|_| own_turn != Some(Turn::AtOnce));
    let Some((cause, step)) = woken else {
        return reason(previous, format!("Why: {name} kept the loop after this step."));
    };
    let waker = moment.history.at(step).and_then(Moment::stepped).map_or(task, |(waker, _)| waker);
    let by = |text: String| Reason { step, task: waker, text };
    match cause {
        Cause::Born if moment.task(task).parent.is_some() => {
            by(format!("Why: {} spawned {name} here.", words.name(waker)))
        }
        Cause::Born => reason(
            step,
            format!("Why: {name} was given to the loop. The chain of causes ends here."),
        ),
        Cause::GaveWay => reason(step, format!("Why: {name} gave way here.")),
        Cause::Timer if step < moment.step() => {
            reason(step, format!("Why: the clock woke {name} as this step began."))
        }
        Cause::Timer => {
            reason(previous, format!("Why: {name} fell asleep here, and the clock woke it."))
        }
        Cause::Joined => {
            by(format!("Why: {} finished here, which woke {name}.", words.name(waker)))
        }
        Cause::Woken => by(format!("Why: {} woke {name} here.", words.name(waker))),
        Cause::By(waker) => Reason {
            step: last_step(moment, waker, step),
            task: waker,
            text: format!("Why: what {} did here woke {name}.", words.name(waker)),
        },
        Cause::Outside | Cause::Shutdown => reason(
            previous,
            format!("Why: {name} began to wait here, and something outside the loop woke it."),
        ),
    }
}

/// The task's last step up to `step`, if it ran in that very step, and else its last before it.
fn last_step(moment: Moment<'_>, task: TaskId, step: StepNumber) -> StepNumber {
    moment.all_steps(task).through(step).last().unwrap_or(step)
}
