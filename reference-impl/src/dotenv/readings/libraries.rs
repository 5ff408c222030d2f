//! A value as python-dotenv and npm dotenv read it.

use super::variables::Variables;
use crate::dotenv::syntax::{self, BLANKS, ends_line, npm_quoted, split_line};

/// What a library makes of the text after `=`.
pub(super) struct Value<'a> {
    pub(super) value: Vec<u8>,
    /// The lines after it, unless it has a quote that the library did not pair.
    pub(super) rest: Option<&'a str>,
}

/// `None` if python-dotenv skips the line.
pub(super) fn python<'a>(written: &'a str, variables: &mut Variables) -> Option<Value<'a>> {
    let (value, rest) = match written.trim_start_matches(BLANKS).split_at_checked(1) {
        Some(("'", inside)) => python_quoted(inside, '\'', "\\'")?,
        Some(("\"", inside)) => python_quoted(inside, '"', "\\'\"abfnrtv")?,
        _ => {
            let (line, rest) = split_line(written);
            let mut before_hashes = line.match_indices('#').map(|(at, _)| &line[..at]);
            let value = before_hashes.find(|before| before.ends_with(char::is_whitespace));
            (value.unwrap_or(line).trim().to_owned(), rest)
        }
    };
    Some(Value {
        value: interpolate(&value, variables),
        rest: Some(rest),
    })
}

/// The value up to `quote`, and the lines after it. A backslash before one of `escapes` is undone.
fn python_quoted<'a>(inside: &'a str, quote: char, escapes: &str) -> Option<(String, &'a str)> {
    let mut value = String::new();
    let mut characters = inside.chars();
    loop {
        match characters.next()? {
            '\\' => match characters.next()? {
                letter if escapes.contains(letter) => value.push(unescape(letter)),
                other => value.extend(['\\', other]),
            },
            end if end == quote => return Some((value, after_value(characters.as_str())?)),
            character => value.push(character),
        }
    }
}

/// What `letter` stands for after a backslash, in Python and in C.
pub(super) fn unescape(letter: char) -> char {
    match letter {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`, which python-dotenv does in any kind of quotes.
fn interpolate(value: &str, variables: &mut Variables) -> Vec<u8> {
    let mut filled = Vec::new();
    for piece in value.split_inclusive('}') {
        let reference = piece.strip_suffix('}').and_then(|p| p.split_once("${"));
        let reference = reference.and_then(|(before, inside)| match inside.split_once(':') {
            Some((name, default)) => Some((before, name, default.strip_prefix('-')?)),
            None => Some((before, inside, "")),
        });
        match reference {
            Some((before, name, default)) => {
                filled.extend(before.bytes());
                filled.extend(variables.expand(name).unwrap_or_else(|| default.into()));
            }
            None => filled.extend(piece.bytes()),
        }
    }
    filled
}

/// The key and the rest of a `KEY: value` statement, which only npm dotenv takes.
pub(super) fn split_at_colon(text: &str) -> Option<(&str, &str)> {
    let (key, _) = split_line(text).0.split_once(": ")?;
    Some((syntax::key(key).ok()?, &text[key.len() + 1..]))
}

/// npm dotenv takes any line. It knows backticks as quotes, and no escapes but `\n` and `\r`.
pub(super) fn npm(written: &str) -> Value<'_> {
    let written = written.trim_start_matches(BLANKS);
    let quote = written.chars().next().filter(|c| "'\"`".contains(*c));
    let (line, rest) = split_line(written);
    let bare = line.split('#').next().unwrap_or_default().trim();
    let (value, rest) = match quote {
        None => (bare, Some(rest)),
        Some(quote) => npm_quoted(&written[1..], quote)
            .or_else(|| Some((bare[1..].strip_suffix(quote)?, rest)))
            .map_or((bare, None), |(value, rest)| (value, Some(rest))),
    };
    let value = match quote {
        Some('"') => value.replace("\\n", "\n").replace("\\r", "\r"),
        _ => value.to_owned(),
    };
    Value {
        value: value.into(),
        rest,
    }
}

/// The lines after the first of `text`, if that holds no more than a comment.
fn after_value(text: &str) -> Option<&str> {
    ends_line(text).then(|| split_line(text).1)
}
