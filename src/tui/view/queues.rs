//! The Ready, Sleepers and Waiters panes: a row for each task in a queue.

use ratatui::text::Span;

use super::{Row, Rows, View, fit};
use crate::event::{On, TaskState, Verb};
use crate::history::Standing;
use crate::text::brief;
use crate::tui::Breakpoint;
use crate::tui::layout::Pane;
use crate::tui::theme::DIM;

const SEARCHED: usize = 4096;

impl<'a> View<'a> {
    /// The selected task's row among the waiters, if it is not too far down to look for.
    pub(super) fn selected_waiter(self) -> Option<usize> {
        let task = self.selected.filter(|task| self.moment.state(*task).0 == TaskState::Waiting)?;
        self.moment.waiters().take(SEARCHED).position(|wait| wait.task == task)
    }

    /// What a group waits for, with the holders of a resource.
    fn label(self, on: On) -> String {
        match on {
            On::Timeout(tick) => self.words.time(tick),
            On::Resource(resource) => {
                let holders: Vec<_> = self
                    .moment
                    .holders(resource)
                    .take(3)
                    .map(|hold| self.words.name(hold.task))
                    .collect();
                if holders.is_empty() {
                    self.words.on(on)
                } else {
                    format!("{} ({})", self.words.on(on), holders.join(", "))
                }
            }
            _ => self.words.on(on),
        }
    }

    pub(super) fn queue_rows(self, pane: Pane, from: usize) -> Rows<'a> {
        let (entries, state): (Box<dyn Iterator<Item = Standing>>, _) = match pane {
            Pane::Ready => (Box::new(self.moment.ready()), TaskState::Ready),
            Pane::Sleepers => (Box::new(self.moment.sleepers()), TaskState::Sleeping),
            _ => (Box::new(self.moment.waiters()), TaskState::Waiting),
        };
        let height = usize::from(self.app.scrolls[pane as usize].area.height).max(1);
        let entries: Vec<_> = entries.skip(from).take(height).collect();

        // What is waited for is named once, on the first row of its group.
        let labels: Vec<_> = (0..entries.len())
            .map(|at| entries[at].on.filter(|on| at == 0 || entries[at - 1].on != Some(*on)))
            .map(|on| on.map(|on| self.label(on)).unwrap_or_default())
            .collect();
        let widest = labels.iter().map(|label| Span::raw(label).width()).max().unwrap_or(0);
        let width = widest.min(self.width(pane) * 60 / 100);

        Box::new(entries.into_iter().zip(labels).map(move |(entry, label)| {
            let theme = self.app.theme;
            let (mark, emphasis) = self.mark(entry.task, entry.since);
            let mut spans = vec![mark];
            if let Some(on) = entry.on {
                let breaks = |tick| self.app.breakpoints.contains(&Breakpoint::Tick(tick));
                spans.push(Span::styled(fit(&label, width), theme.state(state).patch(emphasis)));
                spans.push(match on {
                    On::Tick(tick) if breaks(tick) => Span::styled("● ", theme.fault()),
                    _ if on.is_timer() => "  ".into(),
                    _ => Span::styled(" ◀ ", DIM),
                });
            }
            let is_selected = self.selected == Some(entry.task);
            let cycle = self.cycle_mark(entry.task);
            let callback = self.moment.callback(entry.task);
            let who = match (callback, entry.on, entry.verb) {
                (Some(name), ..) => format!("{}()", brief(name, 60)),
                (_, Some(On::Timeout(_)), _) => format!("{} timeout", self.words.task(entry.task)),
                (.., verb @ (Verb::Get | Verb::Put | Verb::Join)) => format!(
                    "{} {}",
                    self.words.task(entry.task),
                    format!("{verb:?}").to_lowercase()
                ),
                _ => self.words.task(entry.task),
            };
            let room = self
                .width(pane)
                .saturating_sub(spans.iter().chain([&cycle]).map(Span::width).sum());
            let name = fit(&who, room).trim_end().to_owned();
            spans.extend([
                Span::styled(name, if is_selected { theme.accent() } else { emphasis }),
                cycle,
            ]);
            let mut row =
                Row::new(spans, callback.is_none().then_some(entry.task), Some(entry.since));
            row.link.on = entry.on;
            row
        }))
    }
}
