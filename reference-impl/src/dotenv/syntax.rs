//! The grammar of a `.env` file.

use std::collections::BTreeMap;

use super::{Error, Problem};

pub(super) const BLANKS: [char; 2] = [' ', '\t'];

/// The letter after a backslash in double quotes, and what the pair stands for.
const ESCAPES: [(char, char); 5] = [
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
    ('"', '"'),
    ('\\', '\\'),
];

/// Writes `value` so that, after `KEY=`, it reads back exactly.
///
/// Returns `None` if it holds a NUL, which no file can.
///
/// ```
/// use scopecheck_reference::dotenv;
///
/// let value = "it's # not\r\na \"comment\"";
/// let line = format!("KEY={}\n", dotenv::quote(value).unwrap());
/// assert_eq!(dotenv::parse(line.as_bytes())?.get("KEY"), Some(value));
/// # Ok::<(), dotenv::Error>(())
/// ```
pub fn quote(value: &str) -> Option<String> {
    if value.contains('\0') {
        return None;
    }
    // Other readers differ least over single quotes.
    if !value.contains(['\'', '\r']) {
        return Some(format!("'{value}'"));
    }
    let mut quoted = String::from('"');
    for character in value.chars() {
        match ESCAPES.iter().find(|&&(_, meaning)| meaning == character) {
            Some(&(letter, _)) => quoted.extend(['\\', letter]),
            None => quoted.push(character),
        }
    }
    quoted.push('"');
    Some(quoted)
}

/// `text` has LF for every line end.
pub(super) fn entries(text: &str) -> Result<BTreeMap<String, String>, Error> {
    let mut entries = BTreeMap::new();
    let mut rest = text;
    while let Some(statement) = next_statement(rest) {
        let before = &text[..text.len() - statement.len()];
        let entry = assignment(statement).map_err(|problem| Error::after(before, problem))?;
        entries.insert(entry.key.to_owned(), entry.value);
        rest = entry.rest;
    }
    Ok(entries)
}

/// `text` without the blank lines and comments at its start, unless there is nothing else.
pub(super) fn next_statement(mut text: &str) -> Option<&str> {
    // A byte-order mark lands on a later line when files are joined with `cat`.
    let is_filler = |character: char| character.is_whitespace() || character == '\u{feff}';
    loop {
        text = text.trim_start_matches(is_filler);
        match text.chars().next()? {
            '#' => text = split_line(text).1,
            _ => return Some(text),
        }
    }
}

pub(super) struct Assignment<'a> {
    pub(super) key: &'a str,
    pub(super) value: String,
    /// The value as the file has it, without its quotes.
    pub(super) written: &'a str,
    /// The lines after it.
    pub(super) rest: &'a str,
}

/// The assignment at the start of `text`.
pub(super) fn assignment(text: &str) -> Result<Assignment<'_>, Problem> {
    let (key, after_equals) = split_key(text)?;
    let quoted = after_equals.trim_start_matches(BLANKS);
    let (value, after_quote) = match quoted.split_at_checked(1) {
        Some(("'", inside)) => single_quoted(inside),
        Some(("\"", inside)) => double_quoted(inside),
        // Without its pair, a backtick is an ordinary character, as it is to npm dotenv.
        Some(("`", inside)) if let Some((written, rest)) = npm_quoted(inside, '`') => {
            return Ok(Assignment {
                key,
                value: written.to_owned(),
                written,
                rest,
            });
        }
        _ => {
            let (line, rest) = split_line(after_equals);
            let written = unquoted(line);
            return Ok(Assignment {
                key,
                value: written.to_owned(),
                written,
                rest,
            });
        }
    }
    .ok_or(Problem::UnclosedQuote)?;

    let (trailing, rest) = split_line(after_quote);
    match trailing.trim_start().chars().next() {
        None | Some('#') => Ok(Assignment {
            key,
            value,
            written: &quoted[1..quoted.len() - after_quote.len() - 1],
            rest,
        }),
        Some(_) => Err(Problem::TextAfterQuote),
    }
}

/// The key at the start of `text`, and all that follows its `=`.
pub(super) fn split_key(text: &str) -> Result<(&str, &str), Problem> {
    let equals = split_line(text).0.find('=').ok_or(Problem::NoAssignment)?;
    Ok((key(&text[..equals])?, &text[equals + 1..]))
}

pub(super) fn key(written: &str) -> Result<&str, Problem> {
    let written = written.trim_end();
    let key = match written.split_once(BLANKS) {
        Some(("export", key)) => key.trim_start(),
        _ => written,
    };
    let is_allowed = |character: char| character.is_alphanumeric() || "_.-".contains(character);
    if key.is_empty() || !key.chars().all(is_allowed) {
        return Err(Problem::BadKey);
    }
    Ok(key)
}

fn unquoted(line: &str) -> &str {
    let mut hashes = line.match_indices('#').map(|(at, _)| &line[..at]);
    let before_comment = hashes.find(|before| before.ends_with(BLANKS));
    before_comment.unwrap_or(line).trim_matches(BLANKS)
}

/// The value, and what follows its closing quote.
fn single_quoted(inside: &str) -> Option<(String, &str)> {
    let (value, rest) = inside.split_once('\'')?;
    Some((value.to_owned(), rest))
}

/// The value, and what follows its closing quote.
fn double_quoted(inside: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = inside.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => {
                let next = characters.next()?;
                match ESCAPES.iter().find(|&&(letter, _)| letter == next) {
                    Some(&(_, meaning)) => value.push(meaning),
                    None => value.extend(['\\', next]),
                }
            }
            character => value.push(character),
        }
    }
}

/// A quoted value as npm dotenv reads it, and the lines after it. It runs to the last quote that
/// ends a line, and past none that lacks a backslash.
pub(super) fn npm_quoted(inside: &str, quote: char) -> Option<(&str, &str)> {
    let mut end = None;
    for (at, _) in inside.match_indices(quote) {
        end = ends_line(&inside[at + 1..]).then_some(at).or(end);
        if !inside[..at].ends_with('\\') {
            break;
        }
    }
    end.map(|end| (&inside[..end], split_line(&inside[end..]).1))
}

/// Whether the first line of `text` holds no more than a comment.
pub(super) fn ends_line(text: &str) -> bool {
    let next = text.trim_start_matches(BLANKS).chars().next();
    matches!(next, None | Some('\n' | '#'))
}

pub(super) fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
