//! The Tasks pane.

use ratatui::text::{Line, Span};

use super::{Row, Rows, View, fit};
use crate::event::{On, TaskId, TaskState};
use crate::text::{brief, grouped};
use crate::tui::layout::Pane;
use crate::tui::theme::{DIM, PLAIN};

const STATE_WIDTH: usize = "sleeping".len();

/// The widths of the columns that vary.
#[derive(Clone, Copy)]
struct Columns {
    number: usize,
    name: usize,
    on: usize,
    since: usize,
}

impl<'a> View<'a> {
    pub(super) fn tasks_title(self, listed: usize) -> String {
        let (filter, born) = (&self.app.filter, grouped(self.moment.born));
        let searching = if filter.is_searching(self.moment) { "…" } else { "" };
        match &*filter.text {
            "" if self.app.pinned => format!("{born} · pinned, Esc lets go"),
            "" => born,
            text => format!("{}{searching} of {born} · /{}", grouped(listed), brief(text, 30)),
        }
    }

    pub(super) fn number_width(self) -> usize {
        self.moment.born.saturating_sub(1).max(1).ilog10() as usize + 1
    }

    fn columns(self) -> Columns {
        let number = self.number_width();
        let since = (self.moment.step().max(1).ilog10() as usize + 1).max("since".len());
        let free = self.width(Pane::Tasks).saturating_sub(2 + number + STATE_WIDTH + 3);
        let since = if free >= 20 + since { since + 1 } else { 0 };
        let name = ((free - since) * 45 / 100).min(28);
        Columns { number, name, on: free - since - name, since }
    }

    pub(super) fn task_heading(self) -> Line<'static> {
        let Columns { number, name, on, since } = self.columns();
        let last = if since > 0 { "since" } else { "" };
        Line::styled(
            format!(
                "  {:>number$} {:name$} {:STATE_WIDTH$} {:on$}{last:>since$}",
                "#", "name", "state", "on"
            ),
            DIM,
        )
    }

    /// The tasks that pass the filter, from a position on.
    pub(super) fn listed(self, from: usize) -> impl Iterator<Item = TaskId> + 'a {
        (from..self.app.filter.len(self.moment)).map(move |position| self.app.filter.task(position))
    }

    pub(super) fn task_rows(self, from: usize) -> Rows<'a> {
        let columns = self.columns();
        Box::new(self.listed(from).map(move |task| self.task_row(task, columns)))
    }

    fn task_row(
        self,
        task: TaskId,
        Columns { number, name, on, since: since_width }: Columns,
    ) -> Row {
        let (moment, theme) = (self.moment, self.app.theme);
        let (state, since) = moment.state(task);
        let (mark, emphasis) = self.mark(task, since);
        let has_breakpoint = self.app.breakpoints.iter().any(|it| it.is_on_task(moment, task));
        let (word, style, about) = match moment.outcome(task) {
            Some(outcome) if outcome.raised().is_none() => {
                ("finished", DIM, self.words.outcome(task))
            }
            Some(_) if self.is_lost(task) => ("lost ✗", theme.fault(), self.words.outcome(task)),
            Some(_) => ("raised ✗", theme.fault(), self.words.outcome(task)),
            None => (state.word(), theme.state(state), self.waits_in_brief(task)),
        };
        let cycle = self.cycle_mark(task);
        let body = if state == TaskState::Finished && emphasis == PLAIN { DIM } else { emphasis };
        let spans = vec![
            mark,
            Span::styled(if has_breakpoint { "●" } else { " " }, theme.fault()),
            Span::styled(format!("{task:>number$} {} ", fit(&self.words.name(task), name)), body),
            Span::styled(
                format!("{word:STATE_WIDTH$} "),
                if emphasis == PLAIN { style } else { style.patch(emphasis).not_dim() },
            ),
            Span::styled(fit(&about, on.saturating_sub(cycle.width())), body),
            cycle,
            Span::styled(
                if since_width > 0 { format!("{since:>since_width$}") } else { String::new() },
                DIM,
            ),
        ];
        Row::new(spans, Some(task), Some(since))
    }

    /// Whether the run is over, and nobody ever received the task's exception.
    pub(super) fn is_lost(self, task: TaskId) -> bool {
        self.moment.history.has_ended() && self.moment.task(task).lost().is_some()
    }

    fn waits_in_brief(self, task: TaskId) -> String {
        if !matches!(self.moment.state(task).0, TaskState::Sleeping | TaskState::Waiting) {
            return String::new();
        }
        let mut waits: Vec<_> =
            self.moment.waits(task).filter_map(|wait| wait.on).take(4).collect();
        if waits.is_empty() && self.moment.has_many_waits(task) {
            return "some of many".into();
        }
        waits.reverse();
        waits.sort_by_key(|on| (on.is_timer(), matches!(on, On::Timeout(_))));
        waits.into_iter().map(|on| self.words.on(on)).collect::<Vec<_>>().join(", ")
    }
}
