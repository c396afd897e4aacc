//! Which tasks the Tasks pane and the timeline list. A long search is done in slices.

use crate::event::{StepNumber, TaskId};
use crate::history::Moment;

/// So few that a filter costs a key press the same at any size.
pub(super) const FIRST_SLICE: usize = 128;
pub(super) const SLICE: usize = 16_384;

const STATES: [&str; 6] = ["running", "ready", "sleeping", "waiting", "finished", "raised"];

#[derive(Default)]
pub(super) struct Filter {
    pub text: String,
    /// Whether keys go to the text.
    pub editing: bool,
    /// What `found` is for: the text, the loop, and the step if the text could mean a state.
    asked: (String, usize, Option<StepNumber>),
    found: Vec<TaskId>,
    searched: usize,
}

impl Filter {
    /// Looks at up to `slice` more tasks, and says whether there were any.
    pub fn search(&mut self, moment: Moment<'_>, slice: usize) -> bool {
        if self.text.is_empty() {
            return false;
        }
        let text = self.text.trim().to_lowercase();
        let by_state = text.len() >= 3 && STATES.iter().any(|state| state.starts_with(&text));
        let asked = (text, moment.loop_index, by_state.then(|| moment.step()));
        if self.asked != asked {
            (self.asked, self.searched) = (asked, 0);
            self.found.clear();
        }
        let (text, number) = (&self.asked.0, self.asked.0.parse().ok().map(TaskId));
        let matches = |task: &TaskId| {
            let raised = || moment.outcome(*task).is_some_and(|outcome| outcome.raised().is_some());
            let in_state = || {
                moment.state(*task).0.word().starts_with(text)
                    || ("raised".starts_with(text) && raised())
            };
            number == Some(*task)
                || moment.task(*task).name.to_lowercase().contains(text)
                || (by_state && in_state())
        };
        let range = self.searched..moment.born.min(self.searched + slice).max(self.searched);
        self.found.extend(range.clone().map(|task| TaskId(task as u32)).filter(matches));
        self.searched = range.end;
        !range.is_empty()
    }

    pub fn is_searching(&self, moment: Moment<'_>) -> bool {
        !self.text.is_empty() && self.searched < moment.born
    }

    /// Forgets what it found in another run.
    pub fn restart(&mut self) {
        self.asked = Default::default();
    }

    pub fn len(&self, moment: Moment<'_>) -> usize {
        self.position(TaskId(moment.born as u32))
    }

    pub fn task(&self, position: usize) -> TaskId {
        if self.text.is_empty() { TaskId(position as u32) } else { self.found[position] }
    }

    /// Where a task is listed, or would be.
    pub fn position(&self, task: TaskId) -> usize {
        if self.text.is_empty() {
            task.index()
        } else {
            self.found.partition_point(|found| *found < task)
        }
    }
}
