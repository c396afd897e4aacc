//! Draws the [`App`]. Every pane is a list of rows, and only the visible rows are ever made.

mod bars;
mod detail;
mod help;
mod narration;
mod queues;
mod tasks;
mod texts;
mod timeline;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use self::timeline::Ruler;
use super::app::App;
use super::layout::{Areas, Pane};
use super::theme::{BOLD, CURSOR, DIM, PLAIN};
use crate::at::At;
use crate::event::{Ending, On, Place, StepNumber, TaskId};
use crate::history::Moment;
use crate::report::Words;

/// The app at its cursor.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    app: &'a App,
    pub moment: Moment<'a>,
    pub words: Words<'a>,
    /// Absent in a loop with no tasks.
    pub selected: Option<TaskId>,
}

pub(super) struct Row {
    line: Line<'static>,
    pub link: Link,
}

/// What a row or a part of the screen stands for.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Link {
    pub pane: Option<Pane>,
    pub row: Option<usize>,
    pub task: Option<TaskId>,
    pub step: Option<StepNumber>,
    pub on: Option<On>,
    pub place: Option<Place>,
    pub ruler: Option<Ruler>,
}

type Rows<'a> = Box<dyn Iterator<Item = Row> + 'a>;

impl Row {
    fn new(spans: Vec<Span<'static>>, task: Option<TaskId>, step: Option<StepNumber>) -> Self {
        Self { line: spans.into(), link: Link { task, step, ..Link::default() } }
    }
}

pub(super) fn draw(frame: &mut Frame, app: &mut App) {
    let areas = Areas::new(frame.area(), app.tab, app.enlarged.then_some(app.focus));
    let buffer = frame.buffer_mut();
    let mut links = std::mem::take(&mut app.links);
    links.clear();
    for (pane, area) in areas.panes.iter().copied() {
        let mut rows = Block::bordered().inner(area);
        let heading = Rect { height: u16::from(has_heading(pane) && rows.height > 1), ..rows };
        (rows.y, rows.height) = (rows.y + heading.height, rows.height - heading.height);
        app.scrolls[pane as usize].area = rows;
        let (cursor, len) =
            View::of(app).map_or((0, 0), |view| (view.cursor(pane), view.len(pane)));
        app.scrolls[pane as usize].settle(cursor, len, if pane == Pane::Source { 6 } else { 1 });

        links.push((area, Link { pane: Some(pane), ..Link::default() }));
        draw_border(buffer, app, pane, area, len);
        if let Some(view) = View::of(app) {
            view.draw_rows(buffer, pane, heading, (cursor, len), &mut links);
        }
        if areas.tabbed && pane.is_tab() {
            draw_tabs(buffer, app, area, &mut links);
        }
    }
    bars::top(buffer, app, areas.top);
    narration::draw(buffer, app, areas.narration);
    bars::progress(buffer, app, areas.progress, &mut links);
    bars::hints(buffer, app, areas.hints);
    if let Some(top) = &mut app.help {
        help::draw(buffer, app.theme, top);
    }
    (app.links, app.dirty) = (links, false);
}

fn has_heading(pane: Pane) -> bool {
    matches!(pane, Pane::Tasks | Pane::Timeline)
}

fn draw_border(buffer: &mut Buffer, app: &App, pane: Pane, area: Rect, len: usize) {
    let (kind, border, title) = match app.focus == pane {
        true => (BorderType::Thick, app.theme.accent().not_bold(), app.theme.accent()),
        false => (BorderType::Rounded, DIM, BOLD.not_dim()),
    };
    let about = View::of(app).map(|view| view.title(pane, len)).unwrap_or_default();
    let text = format!(" {} ", format!("{pane:?} {about}").trim_end());
    let mut block =
        Block::bordered().border_type(kind).border_style(border).title(Span::styled(text, title));
    let scroll = app.scrolls[pane as usize];
    let below = len.saturating_sub(scroll.top + usize::from(scroll.area.height));
    let arrows = [(scroll.top, "↑"), (below, "↓")]
        .map(|(hidden, arrow)| if hidden > 0 { arrow } else { "" });
    if pane != Pane::Source {
        block = block.title_bottom(Line::from(arrows.concat()).right_aligned());
    }
    block.render(area, buffer);
}

/// On a small screen the bottom border names the panes that share the place.
fn draw_tabs(buffer: &mut Buffer, app: &App, area: Rect, links: &mut Vec<(Rect, Link)>) {
    let mut rest =
        Rect { y: area.bottom().saturating_sub(1), height: u16::from(area.height > 1), ..area };
    rest = rest.inner(ratatui::layout::Margin::new(1, 0));
    for pane in Pane::ALL.into_iter().filter(|pane| pane.is_tab()) {
        let style = if pane == app.tab { app.theme.accent().not_dim() } else { DIM };
        let label = Span::styled(
            if pane == app.tab { format!("[{pane:?}]") } else { format!(" {pane:?} ") },
            style,
        );
        let place = Rect { width: rest.width.min(label.width() as u16), ..rest };
        label.render(place, buffer);
        links.push((place, Link { pane: Some(pane), ..Link::default() }));
        (rest.x, rest.width) = (place.right(), rest.width - place.width);
    }
}

impl<'a> View<'a> {
    pub fn of(app: &'a App) -> Option<Self> {
        let moment = app.moment()?;
        let words =
            Words { born: moment.born, ..Words::new(&moment.history.summary, moment.facts()) };
        Some(Self {
            app,
            moment,
            words,
            selected: Some(app.selected).filter(|task| task.index() < moment.born),
        })
    }

    pub fn len(self, pane: Pane) -> usize {
        match pane {
            Pane::Tasks | Pane::Timeline => self.app.filter.len(self.moment),
            Pane::Ready | Pane::Sleepers | Pane::Waiters => {
                self.moment.counts()[pane as usize - Pane::Ready as usize]
            }
            Pane::Source => self.source().map_or(0, |(_, file)| file.line_count()),
            Pane::Detail => self.detail_len(),
            Pane::Output => self.moment.history.output.lines_at(self.output_step()),
            Pane::Report => self.report().len(),
        }
    }

    /// The row that keys act on.
    pub fn cursor(self, pane: Pane) -> usize {
        let home = || match pane {
            Pane::Tasks | Pane::Timeline => self.app.filter.position(self.app.selected),
            Pane::Source => self.source().map_or(0, |(place, _)| place.line.get() as usize - 1),
            Pane::Waiters => self.selected_waiter().unwrap_or(0),
            Pane::Output => usize::MAX,
            _ => 0,
        };
        match self.app.scrolls[pane as usize].cursor.unwrap_or_else(home) {
            0 => 0,
            row => row.min(self.len(pane).saturating_sub(1)),
        }
    }

    pub fn rows(self, pane: Pane, from: usize) -> Rows<'a> {
        match pane {
            Pane::Tasks => self.task_rows(from),
            Pane::Ready | Pane::Sleepers | Pane::Waiters => self.queue_rows(pane, from),
            Pane::Source => self.source_rows(from),
            Pane::Detail => self.detail_rows(from),
            Pane::Output => self.output_rows(from),
            Pane::Report => Box::new(self.report().into_iter().skip(from)),
            Pane::Timeline => self.lanes(from),
        }
    }

    fn title(self, pane: Pane, len: usize) -> String {
        let name = self.selected.map(|task| self.words.task(task)).unwrap_or_default();
        match pane {
            Pane::Tasks => self.tasks_title(len),
            Pane::Ready | Pane::Sleepers | Pane::Waiters => crate::text::grouped(len),
            Pane::Source => {
                format!("· {name}{}", self.words.at(self.source().map(|(place, _)| place)))
            }
            Pane::Detail => format!("· {name}"),
            Pane::Timeline => self.timeline_title(),
            Pane::Output | Pane::Report => String::new(),
        }
    }

    fn draw_rows(
        self,
        buffer: &mut Buffer,
        pane: Pane,
        heading: Rect,
        (cursor, len): (usize, usize),
        links: &mut Vec<(Rect, Link)>,
    ) {
        let scroll = self.app.scrolls[pane as usize];
        match pane {
            Pane::Tasks => self.task_heading().render(heading, buffer),
            Pane::Timeline => self.draw_ruler(buffer, heading, links),
            Pane::Source if len == 0 => {
                Line::styled(" The source is not at hand.", DIM).render(scroll.area, buffer)
            }
            _ => {}
        }
        for ((area, index), row) in
            scroll.area.rows().zip(scroll.top..).zip(self.rows(pane, scroll.top))
        {
            row.line.render(area, buffer);
            // The selection has a mark of its own, so a cursor that is on it needs none.
            let shows_cursor =
                !has_heading(pane) && (scroll.cursor.is_some() || pane != Pane::Source);
            if self.app.focus == pane && index == cursor && shows_cursor {
                buffer.set_style(area, CURSOR);
            }
            links.push((area, Link { pane: Some(pane), row: Some(index), ..row.link }));
        }
    }

    fn width(self, pane: Pane) -> usize {
        self.app.scrolls[pane as usize].area.width.into()
    }

    /// The margin of a task's row, and its style: the selection, or what this step changed.
    fn mark(self, task: TaskId, since: StepNumber) -> (Span<'static>, Style) {
        let changed = since == self.moment.step() && since > 0;
        let mark = if self.selected == Some(task) {
            "▶"
        } else if changed {
            "•"
        } else {
            " "
        };
        (Span::styled(mark, self.app.theme.accent()), if changed { BOLD } else { PLAIN })
    }

    /// ` ⟲` for a task in a cycle that has closed.
    fn cycle_mark(self, task: TaskId) -> Span<'static> {
        let knots = self.knots().filter(|knots| knots.has_member(task, self.moment.step()));
        Span::styled(if knots.is_some() { " ⟲" } else { "" }, self.app.theme.fault())
    }

    pub fn knots(self) -> Option<&'a crate::diagnosis::Knots> {
        let explanation = &self.app.session.explanation;
        (explanation.loop_index == self.moment.loop_index).then_some(&explanation.knots)
    }

    /// Whether this step raised the exception that fails the run.
    fn is_fault(self) -> bool {
        let has_failed = matches!(self.moment.history.summary.ending, Some(Ending::Failed(_)));
        has_failed && self.app.session.explanation.fault == Some(At::Step(self.moment.step()))
    }

    fn is_last_step(self) -> bool {
        self.moment.history.has_ended() && self.moment.step() == self.moment.history.last()
    }
}

/// Harmless text, cut or padded to exactly `width` cells.
fn fit(text: &str, width: usize) -> String {
    let (span, mut fitted, mut used) = (Span::raw(text), String::new(), 0);
    let room = if span.width() > width { width.saturating_sub(1) } else { width };
    for grapheme in span.styled_graphemes(PLAIN) {
        let cells = Span::raw(grapheme.symbol).width();
        if used + cells > room {
            break;
        }
        fitted.push_str(grapheme.symbol);
        used += cells;
    }
    fitted.extend((room < width).then_some('…'));
    fitted.extend(std::iter::repeat_n(' ', room - used));
    fitted
}

/// Rows for a text that may be wider than its pane. Later rows hang under the first.
fn wrapped(text: &str, width: usize, style: Style, link: Option<(StepNumber, TaskId)>) -> Vec<Row> {
    let hanging = " ".repeat(text.len() - text.trim_start().len() + 3);
    let options =
        textwrap::Options::new(width.max(16)).initial_indent(" ").subsequent_indent(&hanging);
    let (step, task) = link.unzip();
    textwrap::wrap(text, options)
        .into_iter()
        .map(|line| Row::new(vec![Span::styled(line.into_owned(), style)], task, step))
        .collect()
}
