//! What can be wrong with a file. Nothing here holds any of the file's text.

use std::{fmt, io};

use super::SIZE_LIMIT;

/// Why a file was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is larger than [`SIZE_LIMIT`].
    #[error("the file is larger than the limit of {} MiB", SIZE_LIMIT >> 20)]
    TooLarge,
    /// A line makes no sense.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Malformed {
        /// Counted from 1. For a value of several lines, its first.
        line: usize,
        /// What is wrong with it.
        problem: Problem,
    },
}

impl Error {
    /// A problem on the line that `before`, the file's text up to some point, ends in.
    pub(super) fn after(before: &str, problem: Problem) -> Self {
        let line = line_after(before);
        Self::Malformed { line, problem }
    }
}

/// What is wrong with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// It is not blank, a comment or an assignment.
    #[error("expected KEY=value or a # comment; a value of several lines needs quotes")]
    NoAssignment,
    /// The text before `=` is no key.
    #[error("the key before `=` must be made of letters, digits, `_`, `.` and `-`")]
    BadKey,
    /// A quoted value runs to the end of the file.
    #[error("the quote that opens here is never closed")]
    UnclosedQuote,
    /// A quoted value is followed by more than a comment.
    #[error("text follows the end of the quote that opens here; is a quote missing or unescaped?")]
    TextAfterQuote,
    /// It holds a NUL, which no variable can.
    #[error("there is a NUL character; is the file binary, UTF-32, or only partly UTF-16?")]
    Nul,
    /// The file is UTF-16, and stops being so here.
    #[error("the UTF-16 text is damaged or cut short; save the file as UTF-8")]
    BrokenUtf16,
}

/// Something that the reader had to guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// Some lines are not UTF-8, and were read as Windows-1252.
    #[non_exhaustive]
    LegacyText {
        /// The first of them, counted from 1.
        line: usize,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LegacyText { line } => write!(
                f,
                "line {line} is not UTF-8 and was read as Windows-1252; save the file as UTF-8"
            ),
        }
    }
}

/// The number of the line that `before` ends in.
pub(super) fn line_after(before: &str) -> usize {
    before.matches('\n').count() + 1
}
