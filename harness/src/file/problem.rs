//! Mistakes in a file that a person wrote.

use std::{fmt, ops::Range};

use crate::{text::excerpt, words::nearest};

/// A mistake at some bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub(crate) span: Range<usize>,
    pub(crate) message: String,
}

impl Problem {
    /// A mistake that `message` describes.
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
        }
    }

    /// `word` is not one of `known`, which are each a `what`.
    pub fn unknown(span: Range<usize>, what: &str, word: &str, known: &[&str]) -> Self {
        /// A longer list would bury the message.
        const LISTED: usize = 16;
        let help = match nearest(word, known.iter().copied()) {
            Some(near) => format!("; did you mean `{near}`?"),
            None if known.is_empty() || known.len() > LISTED => String::new(),
            None => format!("; use one of `{}`", known.join("`, `")),
        };
        Self::new(
            span,
            format!("unknown {what} `{}`{help}", excerpt(word, 80)),
        )
    }

    /// Places it in `text`, the contents of `file`.
    pub fn locate(self, file: &str, text: &str) -> LoadError {
        let before = &text[..text.floor_char_boundary(self.span.start)];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        LoadError {
            file: file.to_owned(),
            place: Some((
                before.matches('\n').count() + 1,
                before[line_start..].chars().count() + 1,
            )),
            message: self.message,
        }
    }
}

impl From<toml::de::Error> for Problem {
    /// Adds a suggestion to serde's "unknown field `x`, expected one of `a`, `b`".
    fn from(error: toml::de::Error) -> Self {
        let span = error.span().unwrap_or_default();
        let message = error.message();
        let what = match message.split('`').next() {
            Some("unknown field ") => "key",
            Some("unknown variant ") => "word",
            _ => return Self::new(span, excerpt(message, 300)),
        };
        let mut quoted = message.split('`').skip(1).step_by(2);
        let word = quoted.next().unwrap_or_default();
        Self::unknown(span, what, word, &quoted.collect::<Vec<_>>())
    }
}

/// Why a file could not be used. It shows as `file:line:column: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    file: String,
    place: Option<(usize, usize)>,
    message: String,
}

impl LoadError {
    /// A problem with `file` as a whole.
    pub(crate) fn new(file: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self {
            file: file.to_string(),
            place: None,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Some((line, column)) => write!(f, "{}:{line}:{column}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl std::error::Error for LoadError {}
