//! Every value that a file may give to a program, for masking.
//!
//! bash, python-dotenv and npm dotenv differ over quotes, escapes, `#` and `$`. A redactor cannot
//! know which of them fed the program that it filters, so it masks what each of them would give.

mod bash;
mod libraries;
mod variables;

use std::collections::BTreeMap;

use self::variables::{UNKNOWN, Variables};
use super::{Error, syntax};

/// What one statement may give to one key.
pub(crate) struct Reading {
    /// The line on which the statement starts, counted from 1.
    pub(crate) line: usize,
    pub(crate) key: String,
    /// The key may be part of a value: it comes late in its statement, or before base64's `==`.
    pub(crate) key_is_doubtful: bool,
    /// Each reader's value. Where a part cannot be known, the parts around it stand alone.
    pub(crate) values: Vec<Vec<u8>>,
    /// The first of `values` is the key's final value.
    pub(crate) is_final: bool,
}

/// Reads `text`, which has LF for every line end. References fall back on `environment`.
///
/// A line is refused only if none of the readers makes sense of it.
pub(crate) fn readings(
    text: &str,
    environment: &BTreeMap<String, String>,
) -> Result<Vec<Reading>, Error> {
    let mut readers = Readers::new(text, environment);
    let mut readings = Vec::new();
    let mut last_of_key = BTreeMap::new();
    let (mut rest, mut line, mut counted) = (text, 1, 0);
    // Where the furthest statement ends that another reader took, and that this crate's refused.
    let (mut taken_until, mut refused_until) = (0, 0);
    while let Some(statement) = syntax::next_statement(rest) {
        let start = text.len() - statement.len();
        line += text[counted..start].matches('\n').count();
        counted = start;

        let assignment = syntax::assignment(statement);
        let others = readers.read(statement);
        taken_until = taken_until.max(start + others.length);
        let mut values = Vec::new();
        let is_inside_value = start < refused_until;
        match assignment {
            Ok(own) => {
                values.push((own.key, own.value.into_bytes()));
                values.push((own.key, own.written.into()));
                rest = own.rest;
            }
            Err(_) if start < taken_until => {
                refused_until = taken_until;
                rest = syntax::split_line(statement).1;
            }
            Err(problem) => return Err(Error::Malformed { line, problem }),
        }
        values.extend(others.values);
        if let Some((key, value)) = values.first()
            && !is_inside_value
            && !value.contains(&UNKNOWN)
        {
            last_of_key.insert(*key, readings.len());
        }
        let sure_key = values.first().and_then(|(key, value)| {
            (!is_inside_value && !matches!(&value[..], b"" | b"=")).then_some(*key)
        });
        let mut index_of_key = BTreeMap::new();
        for (key, value) in values {
            let index = *index_of_key.entry(key).or_insert_with(|| {
                readings.push(Reading {
                    line,
                    key: key.to_owned(),
                    key_is_doubtful: sure_key != Some(key),
                    values: Vec::new(),
                    is_final: false,
                });
                readings.len() - 1
            });
            let known_parts = value.split(|&byte| byte == UNKNOWN);
            readings[index].values.extend(known_parts.map(Vec::from));
        }
    }
    for index in last_of_key.into_values() {
        readings[index].is_final = true;
    }
    Ok(readings)
}

/// What some readers make of one statement.
#[derive(Default)]
struct Statement<'a> {
    values: Vec<(&'a str, Vec<u8>)>,
    /// How many bytes the longest reading takes, of those that found no mistake.
    length: usize,
}

/// The other readers, and what they remember from one statement to the next.
struct Readers<'a> {
    bash: bash::Reader<'a>,
    python: Variables<'a>,
}

impl<'a> Readers<'a> {
    fn new(text: &str, environment: &'a BTreeMap<String, String>) -> Self {
        Self {
            bash: bash::Reader::new(text, Variables::new(text, environment)),
            python: Variables::new(text, environment),
        }
    }

    fn read(&mut self, text: &'a str) -> Statement<'a> {
        let mut statement = self.bash.read(text);
        let (key, written, python) =
            match (libraries::split_at_colon(text), syntax::split_key(text)) {
                (Some((key, written)), _) => (key, written, None),
                (None, Ok((key, written))) => {
                    (key, written, libraries::python(written, &mut self.python))
                }
                (None, Err(_)) => return statement,
            };
        if let Some(python) = &python {
            self.python.set(key, &python.value);
        }
        for reading in python.into_iter().chain([libraries::npm(written)]) {
            statement.values.push((key, reading.value));
            let length = reading.rest.map_or(0, |rest| text.len() - rest.len());
            statement.length = statement.length.max(length);
        }
        statement
    }
}
