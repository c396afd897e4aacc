//! Finds secrets in text: `name = value`, `name=value`, `'name': value`, `('name', value)`, a
//! bearer token, and the password of a URL.

use std::ops::Range;

use super::names::{Secrecy, secrecy};
use super::{MASK, SHORTEST_REMEMBERED};

/// What comes before the secret in an `Authorization` header.
pub(super) const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];

/// A secret's place in a text.
pub(super) struct Found {
    pub value: Range<usize>,
    /// Where its name starts, with any quote around that.
    pub start: usize,
    /// Whether its name is beyond doubt a name, and not a word of prose or an item of a list.
    pub is_sure: bool,
}

pub(super) fn find(text: &str) -> Vec<Found> {
    let mut found: Vec<Found> = Vec::new();
    for (at, byte) in text.bytes().enumerate() {
        if matches!(byte, b'=' | b':' | b',' | b'B')
            && found.last().is_none_or(|it| it.value.end <= at)
        {
            found.extend(match byte {
                b'B' => bearer_token(text, at),
                b':' if text[at..].starts_with("://") => url_password(text, at + 3),
                _ => named_value(text, at),
            });
        }
    }
    found
}

fn bearer_token(text: &str, at: usize) -> Option<Found> {
    let start = text.len() - text[at..].strip_prefix(SCHEMES[0])?.len();
    let value = start..bare_end(text, start);
    (value.len() >= SHORTEST_REMEMBERED).then_some(Found { value, start: at, is_sure: false })
}

fn url_password(text: &str, start: usize) -> Option<Found> {
    let ends = |c: char| c.is_whitespace() || matches!(c, '/' | '"' | '\'');
    let authority = text[start..].split(ends).next()?;
    // A value that was cut short may end before its `@`.
    let is_cut = authority.ends_with('…') || text[start + authority.len()..].starts_with("'…");
    let cut = Some(authority.trim_end_matches('…')).filter(|_| is_cut);
    let (user, password) = authority.rsplit_once('@').map(|it| it.0).or(cut)?.split_once(':')?;
    let start = start + user.len() + 1;
    // People use a service's own name as its password in tests.
    let is_sure = password != user && !text[..start].contains(password);
    (!password.is_empty()).then(|| Found { value: start..start + password.len(), start, is_sure })
}

/// The value after the `=`, `:` or `,` at `at`, if the name before it is a secret's.
fn named_value(text: &str, at: usize) -> Option<Found> {
    let (separator, before, after) = (text.as_bytes()[at], &text[..at], &text[at + 1..]);
    let spaced = before.strip_suffix(' ').unwrap_or(before);
    let unquoted = spaced.strip_suffix(']').unwrap_or(spaced).strip_suffix(['"', '\'']);
    let is_quoted = unquoted.is_some();
    if (separator == b',' && !is_quoted) || after.starts_with(['=', ':']) {
        return None;
    }
    let (lead, name) = last_name(unquoted.map_or(spaced, |it| it.trim_end_matches('\\')));
    // In `password: str = …`, the name comes before the type.
    let annotated = lead.strip_suffix(": ").filter(|_| separator == b'=').map(last_name);
    let secrecy = secrecy(name).max(annotated.map_or(Secrecy::None, |it| secrecy(it.1)));
    if secrecy == Secrecy::None {
        return None;
    }
    let after = after.trim_start_matches(' ');
    // A formatter puts a long literal on a line of its own, in brackets.
    let wrapped =
        after.strip_prefix("(\n").map(str::trim_start).filter(|it| it.starts_with(['"', '\'']));
    let start = text.len() - wrapped.unwrap_or(after).len();
    let value = value_at(text, start)?;
    let is_literal = text[..value.start].ends_with(['"', '\'']);
    let opens_pair = lead.trim_end_matches(['"', '\'', 'b']).ends_with(['(', '[']);
    let applies = match separator {
        b',' => is_literal && (opens_pair || name.starts_with("--")),
        _ => secrecy.covers(&text[value.clone()]),
    };
    let is_default =
        (["get(", "getenv("].iter()).any(|it| lead.trim_end_matches(['"', '\'']).ends_with(it));
    let is_named = separator == b'=' || (is_quoted && (separator == b':' || is_default));
    let start = lead.len().saturating_sub(is_quoted.into());
    applies.then_some(Found { value, start, is_sure: is_named && secrecy == Secrecy::Sure })
}

/// What comes before the name that `text` ends with, and that name.
fn last_name(text: &str) -> (&str, &str) {
    text.split_at(text.len() - text.bytes().rev().take(80).take_while(|it| is_in_name(*it)).count())
}

pub(super) fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// The value that starts here, without its quotes. Nothing, if it is one that tells no secret.
fn value_at(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    let unprefixed =
        rest.strip_prefix('b').filter(|it| it.starts_with(['"', '\''])).unwrap_or(rest);
    let quote = ["\\\"", "\\'", "\"", "'"].into_iter().find(|it| unprefixed.starts_with(it));
    let triple = ["\"\"\"", "'''"].into_iter().find(|it| unprefixed.starts_with(it));
    let value = if let Some(quote) = triple {
        let start = text.len() - unprefixed.len() + quote.len();
        start..text[start..].find(quote).map_or(start, |length| start + length)
    } else if let Some(quote) = quote {
        let start = text.len() - unprefixed.len() + quote.len();
        start..closing_quote(text, start, quote)
    } else if rest
        .trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
        .starts_with(['(', '[', '{'])
    {
        start..closing_bracket(text, start)
    } else {
        let scheme = SCHEMES.iter().find(|it| rest.starts_with(*it)).map_or(0, |it| it.len());
        start..bare_end(text, start + scheme)
    };
    let shown = &text[value.clone()];
    let is_empty =
        ["", "None", "True", "False", "null", "[]", "{}", "()", "…", MASK].contains(&shown);
    (!is_empty && !rest.starts_with('<')).then_some(value)
}

fn closing_quote(text: &str, start: usize, quote: &str) -> usize {
    let mut characters = text[start..].char_indices();
    while let Some((at, c)) = characters.next() {
        if c == '\n' || text[start + at..].starts_with(quote) {
            return start + at;
        }
        if c == '\\' && !text[start + at + 1..].starts_with('\n') {
            characters.next();
        }
    }
    text.len()
}

fn closing_bracket(text: &str, start: usize) -> usize {
    let (mut depth, mut at) = (0, start);
    while let Some(&byte) = text.as_bytes().get(at).filter(|it| **it != b'\n') {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth == 1 => return at + 1,
            b')' | b']' | b'}' => depth -= 1,
            b'"' | b'\'' => {
                at = closing_quote(text, at + 1, &text[at..=at]);
                if text.as_bytes().get(at) != Some(&byte) {
                    return at;
                }
            }
            _ => {}
        }
        at += 1;
    }
    at
}

pub(super) fn bare_end(text: &str, start: usize) -> usize {
    let ends = |c: char| c.is_whitespace() || ",;&)]}\"'\\".contains(c);
    text[start..].find(ends).map_or(text.len(), |length| start + length)
}
