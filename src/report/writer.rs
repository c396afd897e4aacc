//! The lines of a report, and lists that stay short.

use std::fmt;

use super::words::Words;
use crate::event::{StepNumber, TaskId};
use crate::text::grouped;

/// How many links of the first cycle, and how many lines of any other list, are spelled out.
pub(super) const LINKS: usize = 4;
pub(super) const LISTED: usize = 3;
pub(super) const VALUE_LIMIT: usize = 200;

pub(crate) struct Line {
    pub text: String,
    pub tone: Tone,
    /// The step that the line tells of, and the task in it.
    pub link: Option<(StepNumber, TaskId)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    Verdict,
    Heading,
    Item,
}

pub(super) struct Writer<'a> {
    pub words: Words<'a>,
    pub lines: Vec<Line>,
}

impl Writer<'_> {
    pub fn push(&mut self, tone: Tone, text: String, link: Option<(StepNumber, TaskId)>) {
        self.lines.push(Line { text, tone, link });
    }

    pub fn list<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        limit: usize,
        describe: impl Fn(T) -> (String, (StepNumber, TaskId)),
    ) {
        // The line that counts the rest takes the place of an item.
        let shown = if items.len() > limit { limit - 1 } else { limit };
        let hidden = items.len().saturating_sub(shown);
        for (text, link) in items.take(shown).map(describe) {
            self.push(Tone::Item, text, Some(link));
        }
        if hidden > 0 {
            self.push(Tone::Item, format!("… and {} more", grouped(hidden)), None);
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.tone == Tone::Item { "  " } else { "" }, self.text)
    }
}
