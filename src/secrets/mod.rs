//! Masks values that go by a secret's name, such as `password` or `api_key`.
//!
//! A value that has been seen under such a name is then masked wherever else it shows.

mod names;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

use self::names::{Secrecy, is_secret, secrecy};
use self::scan::{Found, SCHEMES, bare_end, find, is_in_name};
use crate::event::{Ending, Event, Outcome, Request, Sent, Source};

const MASK: &str = "***";

/// A shorter value is too likely to show somewhere by chance.
const SHORTEST_REMEMBERED: usize = 6;
const REMEMBERED: usize = 64;
/// A long value is cut when it is shown, so it is recognised by this many of its first characters.
const PREFIX: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Masker {
    /// The values that have been seen, newest last.
    known: VecDeque<String>,
}

impl Masker {
    /// It knows the secrets among a program's arguments and in its environment from the start.
    pub fn new(args: &[String]) -> Self {
        let mut masker = Self::default();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if !name.ends_with("PWD") && secrecy(&name) == Secrecy::Sure {
                masker.remember(&value);
            }
            masker.learn(&value, &find(&value));
        }
        masker.arguments(args);
        masker
    }

    /// A program's arguments, as a printed command shows them.
    pub fn arguments(&mut self, args: &[String]) -> Vec<String> {
        let is_flag = |word: &str| word.starts_with('-') && !word.contains('=');
        let before = std::iter::once("").chain(args.iter().map(String::as_str));
        let mask = |(arg, before): (&String, &str)| match arg.split_once('=') {
            _ if is_flag(before) && is_secret(before, arg) && !arg.starts_with("--") => {
                self.remember(arg);
                MASK.into()
            }
            Some((name, value)) if name.bytes().all(is_in_name) && is_secret(name, value) => {
                self.remember(value);
                format!("{name}={MASK}")
            }
            _ => self.masked(arg).unwrap_or_else(|| arg.clone()),
        };
        args.iter().zip(before).map(mask).collect()
    }

    #[inline]
    pub fn mask(&mut self, event: &mut Event) {
        match event {
            Event::Frames(frames) => {
                // An outer frame may have the name for what an inner one holds.
                let count = self.known.len();
                frames.iter_mut().rev().for_each(|frame| self.text(&mut frame.lines));
                if self.known.len() != count {
                    frames.iter_mut().for_each(|frame| self.text(&mut frame.lines));
                }
            }
            Event::Task { name: text, .. } | Event::Finished(Outcome::Returned(text)) => {
                self.text(text)
            }
            Event::Finished(Outcome::Raised(raised)) => self.text(&mut raised.text),
            Event::Stray(stray) => self.text(&mut stray.1.text),
            Event::Sent(Sent::Error(text)) | Event::Mentioned(text) => self.text(text),
            Event::Request { request: Request::Bad(text), .. } => self.text(&mut **text),
            Event::Used(used) => self.text(&mut used.text),
            Event::ResourceNamed(named) => self.text(&mut named.1),
            Event::TaskNamed(named) => self.text(&mut named.1),
            Event::Output { bytes, .. } => {
                if let Some(masked) = self.masked(&String::from_utf8_lossy(bytes)) {
                    *bytes = masked.into_bytes().into();
                }
            }
            Event::File(file) => {
                if let Source::Text(source) = &mut file.source
                    && let Some(masked) = self.masked_source(source)
                {
                    *source = masked.into();
                }
            }
            Event::Ended(ending) | Event::Interrupted(ending) => {
                if let Ending::Raised(raised) = &mut **ending {
                    self.text(&mut raised.text);
                }
            }
            _ => {}
        }
    }

    fn text<T: std::ops::Deref<Target = str> + From<String>>(&mut self, text: &mut T) {
        if let Some(masked) = self.masked(text) {
            *text = masked.into();
        }
    }

    /// Gives nothing if the text holds no secret.
    fn masked(&mut self, text: &str) -> Option<String> {
        let found = find(text);
        self.learn(text, &found);
        let mut spans: Vec<_> = found.into_iter().map(|it| it.value).collect();
        for secret in &self.known {
            let prefix = secret.char_indices().nth(PREFIX).map_or(&**secret, |it| &secret[..it.0]);
            spans.extend(text.match_indices(prefix).map(|(start, _)| {
                let same = text[start..].chars().zip(secret.chars()).take_while(|(a, b)| a == b);
                let end = start + same.map(|it| it.0.len_utf8()).sum::<usize>();
                start..if secret.len() > prefix.len() { bare_end(text, end) } else { end }
            }));
        }
        replaced(text, spans)
    }

    /// Only string literals are masked, so that the code still reads.
    fn masked_source(&mut self, source: &str) -> Option<String> {
        let mut found = find(source);
        found.retain(|Found { value, start, is_sure }| {
            let (before, after) = (&source[..value.start], &source[value.end..]);
            let is_quoted = before.ends_with(['"', '\'']) && after.starts_with(['"', '\'']);
            let is_in_url = before.ends_with(':') && after.starts_with('@');
            // In `'token=' + x + 'y'` the name is inside a string, so what seems quoted is code.
            let line =
                source.as_bytes()[..*start].rsplit(|it| *it == b'\n').next().unwrap_or_default();
            let is_in_string = line.iter().filter(|it| matches!(it, b'"' | b'\'')).count() % 2 == 1;
            let shown = &source[value.clone()];
            let is_template = shown.starts_with(['{', '%', '$']) || shown.ends_with(' ');
            let is_word = !shown.contains([' ', ')', ',']);
            *is_sure && !is_template && (is_in_url || (is_quoted && (is_word || !is_in_string)))
        });
        self.learn(source, &found);
        replaced(source, found.into_iter().map(|it| it.value).collect())
    }

    fn learn(&mut self, text: &str, found: &[Found]) {
        found.iter().filter(|it| it.is_sure).for_each(|it| self.remember(&text[it.value.clone()]));
    }

    fn remember(&mut self, value: &str) {
        let value = SCHEMES.iter().find_map(|it| value.strip_prefix(it)).unwrap_or(value);
        let is_plain = !value.contains(['(', '[', '{', '\n']) && !value.contains(MASK);
        if is_plain
            && value.len() >= SHORTEST_REMEMBERED
            && !self.known.iter().any(|it| it == value)
        {
            // The oldest are the program's settings, and the newer ones are of single requests.
            if self.known.len() == REMEMBERED {
                self.known.remove(REMEMBERED / 2);
            }
            self.known.push_back(value.into());
        }
    }
}

fn replaced(text: &str, mut spans: Vec<Range<usize>>) -> Option<String> {
    spans.first()?;
    spans.sort_unstable_by_key(|span| span.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for span in spans {
        if span.start > copied || masked.is_empty() {
            masked.extend([&text[copied..span.start], MASK]);
        }
        // The lines of a source file must keep their numbers.
        masked.extend(text[span.start.max(copied)..span.end.max(copied)].matches('\n'));
        copied = copied.max(span.end);
    }
    Some(masked + &text[copied..])
}
