//! Source files cut into lines and coloured tokens. One small grammar serves Rust and Python.

use std::ops::Range;
use std::sync::Arc;

use logos::Logos;

use crate::event::{File, Source};
use crate::swarm::Listing;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Token {
    Plain,
    Comment,
    Await,
    Keyword,
    Text,
    Number,
    Type,
    Call,
}

pub(super) type Tokens = Vec<(Token, String)>;

/// No screen is wider, and a generated file may have one enormous line.
const LINE_LIMIT: usize = 1000;

const KEYWORDS: &str = "as async break continue else for if in match return while";
const RUST_KEYWORDS: &str = "const dyn enum false fn impl let loop mod move mut pub ref self static struct trait true type use where";
const PYTHON_KEYWORDS: &str = "False None True and assert class def del elif except finally from global import is lambda nonlocal not or pass raise try with yield";

#[derive(Logos, Clone, Copy)]
enum Rust {
    #[regex(r"//[^\n]*", allow_greedy = true)]
    #[regex(r"/\*([^*]|\*+[^*/])*\*+/")]
    Comment,
    #[regex(r#""([^"\\]|\\(?s:.))*""#)]
    #[regex(r"'([^'\\\n]|\\[^\n]|\\u\{[0-9a-fA-F]+\})'")]
    Text,
    #[regex(r"[0-9A-Za-z_]+")]
    Word,
}

#[derive(Logos, Clone, Copy)]
enum Python {
    #[regex(r"#[^\n]*", allow_greedy = true)]
    Comment,
    #[regex(r#""([^"\\\n]|\\(?s:.))*""#)]
    #[regex(r"'([^'\\\n]|\\(?s:.))*'")]
    #[regex(r#""""([^"]|"[^"]|""[^"])*""""#)]
    #[regex(r"'''([^']|'[^']|''[^'])*'''")]
    Text,
    #[regex(r"[0-9A-Za-z_]+")]
    Word,
}

/// The tokens of a text that are not plain, in order.
fn scan(text: &str, is_rust: bool) -> Vec<(Token, Range<usize>)> {
    let word = |span: &Range<usize>| {
        let (word, own) =
            (&text[span.clone()], if is_rust { RUST_KEYWORDS } else { PYTHON_KEYWORDS });
        match word.as_bytes()[0] {
            _ if word == "await" => Token::Await,
            _ if KEYWORDS.split(' ').chain(own.split(' ')).any(|keyword| keyword == word) => {
                Token::Keyword
            }
            b'0'..=b'9' => Token::Number,
            b'A'..=b'Z' => Token::Type,
            _ if text[span.end..].starts_with(['(', '!']) => Token::Call,
            _ => Token::Plain,
        }
    };
    let rust = |(kind, span): (Result<Rust, ()>, _)| match kind.ok()? {
        Rust::Comment => Some((Token::Comment, span)),
        Rust::Text => Some((Token::Text, span)),
        Rust::Word => Some((word(&span), span)),
    };
    let python = |(kind, span): (Result<Python, ()>, _)| match kind.ok()? {
        Python::Comment => Some((Token::Comment, span)),
        Python::Text => Some((Token::Text, span)),
        Python::Word => Some((word(&span), span)),
    };
    let mut tokens: Vec<_> = if is_rust {
        Rust::lexer(text).spanned().filter_map(rust).collect()
    } else {
        Python::lexer(text).spanned().filter_map(python).collect()
    };
    tokens.retain(|(token, _)| *token != Token::Plain);
    tokens
}

/// The part of a scanned text that `line` covers, with the plain stretches filled in.
fn cut(text: &str, tokens: &[(Token, Range<usize>)], line: Range<usize>) -> Tokens {
    let end = line.start + text[line.clone()].trim_end().floor_char_boundary(LINE_LIMIT);
    let (mut pieces, mut at) = (Tokens::new(), line.start);
    let reaching = &tokens[tokens.partition_point(|(_, span)| span.end <= line.start)..];
    for (token, span) in reaching.iter().take_while(|(_, span)| span.start < end) {
        let (start, stop) = (span.start.max(at), span.end.min(end));
        pieces.extend([(Token::Plain, text[at..start].into()), (*token, text[start..stop].into())]);
        at = stop;
    }
    pieces.push((Token::Plain, text[at..end].into()));
    pieces
}

pub(super) enum SourceFile {
    Missing,
    Text { text: Arc<str>, lines: Vec<Range<usize>>, tokens: Vec<(Token, Range<usize>)> },
    Swarm(Listing),
}

impl SourceFile {
    pub fn new(file: &File) -> Self {
        match &file.source {
            Source::Missing => Self::Missing,
            Source::Swarm(swarm) => Self::Swarm(Listing::new(swarm.clone())),
            Source::Text(text) => {
                let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
                let lines = text[start..].split_inclusive('\n').map(|line| {
                    start += line.len();
                    start - line.len()..start
                });
                let tokens = scan(text, file.path.ends_with(".rs"));
                Self::Text { text: text.clone(), lines: lines.collect(), tokens }
            }
        }
    }

    /// The line that defines a Rust `async fn` of this name.
    pub fn async_fn(&self, name: &str) -> Option<u32> {
        let Self::Text { text, lines, .. } = self else { return None };
        let at = text.find(&format!("async fn {name}("))?;
        Some(lines.partition_point(|line| line.start <= at) as u32)
    }

    pub fn line_count(&self) -> usize {
        match self {
            Self::Missing => 0,
            Self::Text { lines, .. } => lines.len(),
            Self::Swarm(listing) => listing.line_count() as usize,
        }
    }

    /// The lines after the first `skipped`.
    pub fn lines(&self, skipped: usize) -> Box<dyn Iterator<Item = Tokens> + '_> {
        match self {
            Self::Missing => Box::new(std::iter::empty()),
            Self::Text { text, lines, tokens } => {
                Box::new(lines.iter().skip(skipped).map(|line| cut(text, tokens, line.clone())))
            }
            Self::Swarm(listing) => Box::new(
                listing
                    .lines(skipped as u32 + 1)
                    .map(|line| cut(&line, &scan(&line, false), 0..line.len())),
            ),
        }
    }
}
