//! The panes that show text as it is: Source, Output and Report.

use ratatui::text::Span;

use super::{Row, Rows, View, wrapped};
use crate::event::{Ending, Place, Stream};
use crate::report::Tone;
use crate::text::harmless;
use crate::tui::layout::Pane;
use crate::tui::source::SourceFile;
use crate::tui::theme::{BOLD, DIM, PLAIN};

const TAB_STOP: usize = 4;

/// More of a line of output than any screen shows, in bytes.
const LINE_LIMIT: usize = 2000;

impl<'a> View<'a> {
    /// Where the selected task is, and that file.
    pub(super) fn source(self) -> Option<(Place, &'a SourceFile)> {
        let task = self.selected?;
        let place = self.moment.place(task)?;
        let file = self.app.session.source(place.file)?;
        // Rust knows only where a future was made, which is not where it will start.
        let start = self
            .moment
            .steps(task)
            .next()
            .is_none()
            .then(|| file.async_fn(&self.moment.task(task).name));
        Some((start.flatten().and_then(|line| Place::new(place.file, line)).unwrap_or(place), file))
    }

    pub(super) fn source_rows(self, from: usize) -> Rows<'a> {
        let Some((here, file)) = self.source() else { return Box::new(std::iter::empty()) };
        let theme = self.app.theme;
        let digits = file.line_count().max(1).ilog10() as usize + 1;
        // A task that has returned is no longer on the line of its last request.
        let has_returned = self
            .selected
            .and_then(|task| self.moment.outcome(task))
            .is_some_and(|it| it.raised().is_none());
        Box::new(file.lines(from).zip(from as u32 + 1..).map(move |(tokens, number)| {
            let place = Place::new(here.file, number);
            let is_here = place == Some(here);
            let breaks = place.is_some_and(|place| {
                self.app.breakpoints.iter().any(|it| it.is_on_line(self.moment, place))
            });
            let emphasis = if is_here && !has_returned { BOLD } else { PLAIN };
            let mut spans = vec![
                Span::styled(
                    if !is_here {
                        " "
                    } else if has_returned {
                        "▷"
                    } else {
                        "▶"
                    },
                    theme.accent(),
                ),
                Span::styled(if breaks { "●" } else { " " }, theme.fault()),
                Span::styled(
                    format!("{number:>digits$} "),
                    if is_here { theme.accent() } else { DIM },
                ),
            ];
            let mut column = 0;
            for (token, text) in tokens.into_iter().filter(|(_, text)| !text.is_empty()) {
                spans.push(Span::styled(
                    untabbed(&text, &mut column),
                    theme.token(token).patch(emphasis),
                ));
            }
            let mut row = Row::new(spans, None, None);
            row.link.place = place;
            row
        }))
    }

    /// What a program prints after its last step shows at that step.
    pub(super) fn output_step(self) -> u32 {
        if self.is_last_step() { u32::MAX } else { self.moment.step() as u32 }
    }

    pub(super) fn output_rows(self, from: usize) -> Rows<'a> {
        let (history, step) = (self.moment.history, self.output_step());
        Box::new((from..history.output.lines_at(step)).map(move |index| {
            let line = history.output.line(index, step);
            let text = untabbed(
                &String::from_utf8_lossy(&line.bytes[..line.bytes.len().min(LINE_LIMIT)]),
                &mut 0,
            );
            let printed_in = history.last().min(line.step.into());
            let is_new = printed_in == self.moment.step();
            let stream = if line.stream == Stream::Stderr { "! " } else { "" };
            let spans = vec![
                Span::styled(if is_new { "•" } else { " " }, self.app.theme.accent()),
                Span::styled(stream, self.app.theme.fault()),
                Span::styled(text, if is_new { BOLD } else { PLAIN }),
            ];
            Row::new(spans, None, Some(printed_in))
        }))
    }

    pub(super) fn report(self) -> Vec<Row> {
        let session = &self.app.session;
        let is_fault = session.history.summary.ending.as_ref().is_some_and(Ending::is_fault);
        let rows = session.explanation.lines.iter().flat_map(|line| {
            let style = match line.tone {
                Tone::Verdict if is_fault => self.app.theme.fault(),
                Tone::Verdict | Tone::Heading => BOLD,
                Tone::Item => PLAIN,
            };
            wrapped(&line.to_string(), self.width(Pane::Report), style, line.link)
        });
        rows.collect()
    }
}

/// Harmless text with its tabs as spaces. `column` is where it starts, and is moved past it.
fn untabbed(text: &str, column: &mut usize) -> String {
    let mut shown = String::new();
    for (index, piece) in text.split('\t').map(harmless).enumerate() {
        let gap = if index == 0 { 0 } else { TAB_STOP - *column % TAB_STOP };
        shown.extend(std::iter::repeat_n(' ', gap));
        *column += gap + Span::raw(&*piece).width();
        shown.push_str(&piece);
    }
    shown
}
