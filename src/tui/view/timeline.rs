//! The Timeline pane: a lane for each task, over a ruler of ticks.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{Link, Row, Rows, View, fit};
use crate::event::{StepNumber, TaskId, TaskState};
use crate::text::grouped;
use crate::tui::keys::Way;
use crate::tui::layout::Pane;
use crate::tui::theme::{CURSOR, DIM, PLAIN};

/// Four columns to a step.
const CLOSEST: f64 = 0.25;

/// Lays steps out along columns of the screen.
#[derive(Debug, Clone, Copy)]
pub(in crate::tui) struct Ruler {
    pub x: u16,
    pub columns: u16,
    pub first: StepNumber,
    pub steps_per_column: f64,
}

impl Ruler {
    /// The first and last step under a column, which counts from the ruler's start.
    fn steps(self, column: u16) -> (StepNumber, StepNumber) {
        let edge = |column: f64| self.first + (column * self.steps_per_column) as StepNumber;
        let first = edge(column.into());
        (first, edge(f64::from(column) + 1.0).saturating_sub(1).max(first))
    }

    fn ranges(self, last: StepNumber) -> impl Iterator<Item = (StepNumber, StepNumber)> + Clone {
        let ranges = (0..self.columns).map(move |column| self.steps(column));
        ranges
            .take_while(move |(first, _)| *first <= last)
            .map(move |(first, end)| (first, end.min(last)))
    }

    /// For a column of the screen.
    pub fn step_at(self, x: u16) -> StepNumber {
        self.steps(x.saturating_sub(self.x)).0
    }
}

impl<'a> View<'a> {
    fn label_width(self) -> usize {
        (self.number_width() + 13).min(self.width(Pane::Timeline) / 3)
    }

    /// The ruler that shows the whole run, and the one that the zoom asks for.
    fn rulers(self) -> (Ruler, Ruler) {
        let (area, label) =
            (self.app.scrolls[Pane::Timeline as usize].area, self.label_width() as u16);
        let (columns, steps) = (area.width - label, self.moment.history.last() + 1);
        let fit = steps as f64 / f64::from(columns.max(1));
        // Every step of a short run gets the same number of columns.
        let fit =
            if fit < 1.0 { fit.recip().floor().recip().max(CLOSEST) } else { fit } * (1.0 + 1e-9);
        let whole = Ruler { x: area.x + label, columns, first: 0, steps_per_column: fit };
        if self.app.zoom >= fit {
            return (whole, whole);
        }
        // Columns keep their steps as the cursor moves, so that the lanes do not shimmer.
        let shown = (f64::from(columns) * self.app.zoom) as StepNumber;
        let stride = self.app.zoom.ceil() as StepNumber;
        let first = self.moment.step().saturating_sub(shown / 2).min(steps.saturating_sub(shown));
        (
            whole,
            Ruler {
                first: first.next_multiple_of(stride).min(self.moment.step()),
                steps_per_column: self.app.zoom,
                ..whole
            },
        )
    }

    /// The zoom after `count` presses of a zoom key.
    pub(in crate::tui) fn zoomed(self, way: Way, count: u64) -> f64 {
        let (whole, now) = self.rulers();
        let (power, by) = (now.steps_per_column.log2(), count.min(64) as f64);
        let power = if way == Way::Forward {
            (power - 1e-6).ceil() - by
        } else {
            (power + 1e-6).floor() + by
        };
        Some(power.exp2().max(CLOSEST))
            .filter(|zoom| *zoom < whole.steps_per_column)
            .unwrap_or(f64::INFINITY)
    }

    pub(super) fn timeline_title(self) -> String {
        let ruler = self.rulers().1;
        let last = ruler.steps(ruler.columns.saturating_sub(1)).1.min(self.moment.history.last());
        let legend = "█ runs ▒ ready · sleeps ─ waits ✗ raises";
        let more = if self.width(Pane::Timeline) > 110 {
            " ! is thrown ⟲ closes a cycle · z Z zoom"
        } else {
            ""
        };
        format!("{}–{} · {legend}{more}", grouped(ruler.first), grouped(last))
    }

    pub(super) fn draw_ruler(self, buffer: &mut Buffer, area: Rect, links: &mut Vec<(Rect, Link)>) {
        let (ruler, history, theme) = (self.rulers().1, self.moment.history, self.app.theme);
        let deadlock = self.app.session.explanation.deadlock_step(&history.summary);
        let mut cells = vec![(' ', PLAIN); ruler.columns.into()];
        let (mut free_from, mut previous) = (0, None);
        for (column, (first, last)) in ruler.ranges(history.last()).enumerate() {
            if previous.replace(first) == Some(first) {
                continue;
            }
            let start = history.tick_starts().after(first.saturating_sub(1)).next();
            let moment = start.filter(|start| *start <= last).and_then(|start| history.at(start));
            if let Some(moment) = moment.filter(|_| column >= free_from) {
                let label = format!("╷{}", self.words.instant(moment.now));
                cells[column..]
                    .iter_mut()
                    .zip(label.chars())
                    .for_each(|(cell, c)| *cell = (c, DIM));
                free_from =
                    column + label.chars().count() + usize::from(ruler.steps_per_column > 1.5);
            }
            if (first..=last).contains(&self.moment.step()) {
                cells[column] = ('▼', theme.accent());
            } else if deadlock.is_some_and(|step| (first..=last).contains(&step)) {
                cells[column] = ('⟲', theme.fault());
            }
        }
        let label =
            Span::styled(format!("{:>1$} ", "ticks", self.label_width().saturating_sub(1)), DIM);
        Line::from_iter([label].into_iter().chain(runs(cells))).render(area, buffer);
        let lanes = Rect { x: ruler.x, width: ruler.columns, ..area };
        links.push((
            lanes,
            Link { pane: Some(Pane::Timeline), ruler: Some(ruler), ..Link::default() },
        ));
    }

    pub(super) fn lanes(self, from: usize) -> Rows<'a> {
        let ruler = self.rulers().1;
        Box::new(self.listed(from).map(move |task| self.lane(task, ruler)))
    }

    fn lane(self, task: TaskId, ruler: Ruler) -> Row {
        let (moment, theme) = (self.moment, self.app.theme);
        let ranges = ruler.ranges(moment.history.last());
        let raised_in = moment.task(task).raised().map(|_| moment.task(task).since);
        let closed_in = self.knots().and_then(|knots| knots.closed_at(task));
        let mut has_cursor = false;
        let cells = moment.lane(task, ranges.clone()).zip(ranges).map(|(state, (first, last))| {
            let is_here =
                |step: Option<StepNumber>| step.is_some_and(|step| (first..=last).contains(&step));
            let (glyph, style) = match state {
                _ if is_here(raised_in) => ('✗', theme.fault()),
                _ if is_here(closed_in) => ('⟲', theme.fault()),
                Some((_, true)) => ('!', theme.fault()),
                Some((TaskState::Waiting, _)) if closed_in.is_some_and(|step| step < first) => {
                    ('━', theme.fault().not_bold())
                }
                Some((state, _)) => (glyph(state), theme.state(state)),
                None => (' ', PLAIN),
            };
            match is_here(Some(moment.step())) && !std::mem::replace(&mut has_cursor, true) {
                true if glyph == '█' => (glyph, style),
                true if matches!(glyph, '✗' | '⟲' | '!') => (glyph, style.patch(CURSOR)),
                true => ('│', theme.accent()),
                false if first > moment.step() => (glyph, style.patch(DIM).not_bold()),
                false => (glyph, style),
            }
        });
        let (mark, emphasis) = self.mark(task, moment.state(task).1);
        let label = format!("{task:>0$} {1}", self.number_width(), self.words.name(task));
        let label = Span::styled(fit(&label, self.label_width().saturating_sub(2)) + " ", emphasis);
        let mut row =
            Row::new([mark, label].into_iter().chain(runs(cells)).collect(), Some(task), None);
        row.link.ruler = Some(ruler);
        row
    }
}

fn glyph(state: TaskState) -> char {
    match state {
        TaskState::Running => '█',
        TaskState::Ready => '▒',
        TaskState::Sleeping => '·',
        TaskState::Waiting => '─',
        TaskState::Finished => ' ',
    }
}

/// Neighbouring cells of one style make one span.
fn runs(cells: impl IntoIterator<Item = (char, Style)>) -> Vec<Span<'static>> {
    let mut spans: Vec<Span> = Vec::new();
    for (glyph, style) in cells {
        match spans.last_mut().filter(|span| span.style == style) {
            Some(span) => span.content.to_mut().push(glyph),
            None => spans.push(Span::styled(glyph.to_string(), style)),
        }
    }
    spans
}
