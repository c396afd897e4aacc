//! Keeps a program's text from acting on a terminal or a shell.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Whether a terminal would act on the character, or reorder its neighbours for it.
fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with each character that would act written as an escape.
pub(crate) fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(acts) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.extend(c.escape_default()),
            '\0'..='\u{9f}' if acts(c) => drop(write!(shown, "\\x{:02x}", u32::from(c))),
            _ if acts(c) => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown.into()
}

/// At most `limit` characters of harmless text.
pub(crate) fn brief(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => format!("{}…", harmless(&text[..cut])).into(),
        None => harmless(text),
    }
}

/// One word for a shell.
pub(crate) fn quote(word: &str) -> Cow<'_, str> {
    match shlex::try_quote(word) {
        Ok(quoted) if !word.contains(acts) => quoted,
        _ => format!("$'{}'", word.as_bytes().escape_ascii()).into(),
    }
}

/// `1 task`, or `6,000 tasks`.
pub(crate) fn count(number: impl Display, noun: &str) -> String {
    let number = grouped(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `6,000`.
pub(crate) fn grouped(number: impl Display) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_show_as_text() {
        assert_eq!(harmless("a\x1b[31m\tb\u{9b}\u{202e}é"), r"a\x1b[31m\tb\x9b\u{202e}é");
        assert_eq!(brief("ééé\n", 2), "éé…");
    }

    #[test]
    fn words_survive_a_shell() {
        for word in ["plain", "two words", "it's", "$HOME `x`", "a\x1b\n'\\é", ""] {
            let script = format!("printf %s {}", quote(word));
            assert!(!script.contains(acts));
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, word.as_bytes());
        }
    }

    #[test]
    fn numbers_are_grouped() {
        assert_eq!([0, 999, 1000, 1234567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
    }
}
