//! The forms that python-dotenv, npm dotenv, dotenvy and bash all read alike.
//!
//! It errs on the narrow side: a text that it does not take is only judged less.

use std::collections::BTreeMap;

/// A text in the core forms.
pub(crate) struct Core {
    pub(crate) values: BTreeMap<String, String>,
    /// A quoted value has a line break, which parsers treat differently once it is CRLF.
    pub(crate) quotes_span_lines: bool,
    /// The keys whose value ends in a backslash, each with its other right value.
    other_values: BTreeMap<String, String>,
}

impl Core {
    /// The right values for a reader that gave `observed`.
    pub(crate) fn expected_of(
        &self,
        observed: Option<&BTreeMap<String, String>>,
    ) -> BTreeMap<String, String> {
        let mut values = self.values.clone();
        for (key, other) in &self.other_values {
            if observed.and_then(|observed| observed.get(key)) == Some(other) {
                values.insert(key.clone(), other.clone());
            }
        }
        values
    }
}

/// Readers differ over whether this is one backslash or two, but a quote after it closes the value.
const ESCAPED_BACKSLASH: &str = r"\\";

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
        other_values: BTreeMap::new(),
    };
    while !text.is_empty() {
        text = text.trim_start_matches(BLANKS);
        if !text.is_empty() && !text.starts_with(['#', '\n']) {
            let (key, value, rest) = assignment(text)?;
            core.quotes_span_lines |= value.contains('\n');
            let mut value = value.to_owned();
            core.other_values.remove(key);
            if value.ends_with(ESCAPED_BACKSLASH) {
                let mut other = value[..value.len() - 1].to_owned();
                // `values` has what bash reads, which is one backslash in double quotes.
                if text[..text.len() - rest.len()].ends_with('"') {
                    (value, other) = (other, value);
                }
                core.other_values.insert(key.to_owned(), other);
            }
            core.values.insert(key.to_owned(), value);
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
            .filter(|(v, _)| fits_single_quotes(before_backslash(v)))?,
        Some(("\"", text)) => text
            .split_once('"')
            .filter(|(v, _)| fits_double_quotes(before_backslash(v)))?,
        _ => {
            let end = text.find([' ', '\t', '\n']).unwrap_or(text.len());
            Some(text.split_at(end)).filter(|(value, _)| fits_no_quotes(value))?
        }
    };
    Some((key, value, rest))
}

fn before_backslash(value: &str) -> &str {
    value.strip_suffix(ESCAPED_BACKSLASH).unwrap_or(value)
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
