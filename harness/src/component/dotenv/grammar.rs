//! The forms that python-dotenv, npm dotenv, dotenvy and bash all read alike.
//!
//! It errs on the narrow side: a text that it does not take is only judged less.

use std::collections::BTreeMap;

/// A text in the core forms.
pub(crate) struct Core {
    pub(crate) values: BTreeMap<String, String>,
    /// A quoted value has a line break, which parsers treat differently once it is CRLF.
    pub(crate) quotes_span_lines: bool,
}

const BLANKS: [char; 2] = [' ', '\t'];

/// The values of `text`, unless some part of it is outside the core forms.
pub(crate) fn read(mut text: &str) -> Option<Core> {
    // dotenvy rejects a file that ends in a blank.
    if text.contains(['\0', '\r']) || text.ends_with(BLANKS) {
        return None;
    }
    let mut core = Core {
        values: BTreeMap::new(),
        quotes_span_lines: false,
    };
    while !text.is_empty() {
        text = text.trim_start_matches(BLANKS);
        if !text.is_empty() && !text.starts_with(['#', '\n']) {
            let (key, value, rest) = assignment(text)?;
            core.quotes_span_lines |= value.contains('\n');
            core.values.insert(key.to_owned(), value.to_owned());
            text = rest.trim_start_matches(BLANKS);
            let comment = text.split('\n').next().filter(|line| line.starts_with('#'));
            if comment.is_some_and(|comment| !fits_after(rest.len() - text.len(), comment)) {
                return None;
            }
        }
        let (tail, next) = text.split_once('\n').unwrap_or((text, ""));
        // To JavaScript these separators end a line, and with it a comment.
        let comment = tail.starts_with('#') && !tail.contains(['\u{2028}', '\u{2029}']);
        if !comment && !tail.is_empty() {
            return None;
        }
        text = next;
    }
    Some(core)
}

/// The key and value that `text` starts with, and what follows them.
fn assignment(text: &str) -> Option<(&str, &str, &str)> {
    let exported = text
        .strip_prefix("export")
        .filter(|r| r.starts_with(BLANKS));
    let text = exported.map_or(text, |rest| rest.trim_start_matches(BLANKS));
    let (key, text) = text.split_once('=')?;
    let word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // The shell keeps `_` for itself.
    if !word || key.is_empty() || key == "_" || key.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (value, rest) = match text.split_at_checked(1) {
        Some(("'", text)) => text
            .split_once('\'')
            .filter(|(v, _)| fits_single_quotes(v))?,
        Some(("\"", text)) => text
            .split_once('"')
            .filter(|(v, _)| fits_double_quotes(v))?,
        _ => {
            let end = text.find([' ', '\t', '\n']).unwrap_or(text.len());
            Some(text.split_at(end)).filter(|(value, _)| fits_no_quotes(value))?
        }
    };
    Some((key, value, rest))
}

/// Whether `comment` may follow a value and this many blanks. After two, dotenvy reads its quotes.
pub(crate) fn fits_after(blanks: usize, comment: &str) -> bool {
    blanks == 1 || (blanks > 1 && !comment.contains(['"', '\'', '\\']))
}

pub(crate) fn fits_single_quotes(value: &str) -> bool {
    let mut escaped = value.split('\\').skip(1);
    !value.contains(['\'', '$'])
        && escaped.all(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()))
}

pub(crate) fn fits_double_quotes(value: &str) -> bool {
    !value.contains(['"', '\\', '$', '`'])
}

pub(crate) fn fits_no_quotes(value: &str) -> bool {
    let trimmed = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
    let plain = |c: char| {
        !c.is_ascii() || c.is_ascii_alphanumeric() || "_-./:@%+,=^?*![]\x0b\x0c\x1c".contains(c)
    };
    value.chars().all(plain) && !value.starts_with(trimmed) && !value.ends_with(trimmed)
}
