//! The grammar of a `.env` file.

use std::collections::BTreeMap;

use super::{Error, Problem};

const BLANKS: [char; 2] = [' ', '\t'];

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
    // A byte-order mark lands on a later line when files are joined with `cat`.
    let is_filler = |character: char| character.is_whitespace() || character == '\u{feff}';
    let mut entries = BTreeMap::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(is_filler);
        if rest.is_empty() {
            return Ok(entries);
        }
        if rest.starts_with('#') {
            rest = split_line(rest).1;
            continue;
        }
        let before = &text[..text.len() - rest.len()];
        let (key, value);
        (key, value, rest) = assignment(rest).map_err(|problem| Error::after(before, problem))?;
        entries.insert(key.to_owned(), value);
    }
}

/// The key and value at the start of `text`, and the lines after them.
fn assignment(text: &str) -> Result<(&str, String, &str), Problem> {
    let equals = split_line(text).0.find('=').ok_or(Problem::NoAssignment)?;
    let key = key(&text[..equals])?;
    let written = &text[equals + 1..];
    let (value, after_quote) = match written.trim_start_matches(BLANKS).split_at_checked(1) {
        Some(("'", inside)) => single_quoted(inside),
        Some(("\"", inside)) => double_quoted(inside),
        _ => {
            let (line, rest) = split_line(written);
            return Ok((key, unquoted(line).to_owned(), rest));
        }
    }
    .ok_or(Problem::UnclosedQuote)?;

    let (trailing, rest) = split_line(after_quote);
    match trailing.trim_start().chars().next() {
        None | Some('#') => Ok((key, value, rest)),
        Some(_) => Err(Problem::TextAfterQuote),
    }
}

fn key(written: &str) -> Result<&str, Problem> {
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

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
