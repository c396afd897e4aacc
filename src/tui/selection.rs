//! The actions within the panes: focus, rows, the selected task and breakpoints on it.

use super::app::{App, moved};
use super::breakpoint::Breakpoint;
use super::keys::Way;
use super::layout::Pane;
use super::view::{Link, View};
use crate::event::{On, TaskId};

impl App {
    pub fn focus_on(&mut self, pane: Pane) {
        self.focus = pane;
        self.tab = if pane.is_tab() { pane } else { self.tab };
    }

    pub fn select(&mut self, task: TaskId) {
        (self.selected, self.pinned) = (task, true);
        self.rehome(&[Pane::Tasks, Pane::Timeline, Pane::Source, Pane::Detail]);
    }

    /// Puts the pane's cursor on a row, and selects that row's task where rows are tasks.
    pub fn point(&mut self, pane: Pane, row: usize) {
        self.scrolls[pane as usize].cursor = Some(row);
        self.scrolls[pane as usize].adrift = false;
        if (!pane.is_tab() || pane == Pane::Timeline)
            && let Some(task) = self.link_at_cursor().and_then(|link| link.task)
        {
            self.select(task);
        }
    }

    /// Lets these panes find the action again.
    pub fn rehome(&mut self, panes: &[Pane]) {
        for pane in panes.iter().filter(|pane| **pane != Pane::Report) {
            let scroll = &mut self.scrolls[*pane as usize];
            (scroll.cursor, scroll.adrift) = (None, false);
        }
    }

    pub fn link_at_cursor(&self) -> Option<Link> {
        let view = View::of(self)?;
        Some(view.rows(self.focus, view.cursor(self.focus)).next()?.link)
    }

    pub fn move_in_pane(&mut self, way: Way, count: u64) {
        let Some(view) = View::of(self) else { return };
        let (pane, count) = (self.focus, count.try_into().unwrap_or(usize::MAX));
        // A first move in a queue picks its first row, unless that is picked already.
        let is_picked = self.link_at_cursor().is_none_or(|link| link.task == Some(self.selected));
        let count = if pane.is_tab() || is_picked { count } else { count.saturating_sub(1) };
        let row = moved(view.cursor(pane), way, count).min(view.len(pane).saturating_sub(1));
        self.point(pane, row);
    }

    pub fn toggle_breakpoint(&mut self) {
        let Some(view) = View::of(self) else { return };
        let (link, summary) =
            (self.link_at_cursor().unwrap_or_default(), &self.session.history.summary);
        let task = link
            .task
            .filter(|_| !self.focus.is_tab() && self.focus != Pane::Tasks)
            .or(view.selected);
        let (new, existing): (_, Vec<_>) = match (link.place, link.on, task) {
            (Some(place), ..) => (
                Breakpoint::Line(summary.path(place).into(), place.line.get()),
                self.breakpoints.iter().map(|it| it.is_on_line(view.moment, place)).collect(),
            ),
            (_, Some(On::Tick(tick)), _) => (
                Breakpoint::Tick(tick),
                self.breakpoints.iter().map(|it| *it == Breakpoint::Tick(tick)).collect(),
            ),
            (.., Some(task)) => (
                Breakpoint::Task(task.to_string()),
                self.breakpoints.iter().map(|it| it.is_on_task(view.moment, task)).collect(),
            ),
            _ => return,
        };
        let what = if let (Breakpoint::Task(_), Some(task)) = (&new, task) {
            view.words.task(task)
        } else {
            new.to_string()
        };
        if existing.contains(&true) {
            let mut existing = existing.into_iter();
            self.breakpoints.retain(|_| existing.next() == Some(false));
            self.say(format!("Removed the breakpoint on {what}."));
        } else {
            self.breakpoints.push(new);
            self.say(format!("Set a breakpoint on {what}. c continues to it, and C backwards."));
        }
    }
}
