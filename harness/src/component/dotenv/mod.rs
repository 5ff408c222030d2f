//! The oracle for `.env` readers.
//!
//! [`grammar`] gives the values of a file in the forms that all common parsers
//! read alike. A file that is saved another way is compared with the same text saved plainly.

pub(crate) mod dialect;
pub(crate) mod grammar;
mod judge;
mod readers;

use std::collections::BTreeMap;

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use judge::judge;
pub(crate) use readers::Readers;

use super::{Case, Check, Input, Judged, SHORTEST_QUOTE, Steps};
use crate::{
    Subject,
    adapter::{Adapter, DotenvReader, Error, Result},
    file::header::Part,
    protocol::message::Parts,
    rules::{self, Rule},
    subject::Session,
};

/// A variable that is in the subject's environment, and must reach no value.
pub(crate) const AMBIENT: &str = "AMBIENT";
const AMBIENT_VALUE: &str = "ambient-7c41e9b05d2f";
/// In a file's text, this stands for a shell command that leaves a mark in the scratch folder.
pub(crate) const COMMAND: &str = "@COMMAND@";

words! {
    /// How a file's characters are saved.
    #[derive(Default)]
    Charset {
        /// As they are written.
        #[default]
        Utf8 = "utf-8",
        /// As Windows PowerShell and Notepad's "Unicode" save them.
        Utf16Le = "utf-16le",
        /// As Notepad's "Unicode big endian" saves them.
        Utf16Be = "utf-16be",
    }
}

words! {
    /// The word for a file that is refused.
    Rejected {
        /// The reader gives an error.
        Rejected = "rejected",
    }
}

/// What a scenario expects of a file.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected `\"rejected\"`, or a table whose values are strings"
)]
pub(crate) enum Expected {
    /// These keys and values, and no others.
    Values(BTreeMap<String, String>),
    /// An error.
    Rejected(Rejected),
}

/// A `.env` file, and how it is saved.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct File {
    /// Bytes that are not UTF-8 make it a legacy 8-bit file.
    pub(crate) text: Vec<u8>,
    pub(crate) charset: Charset,
    /// It starts with a UTF-8 byte-order mark. UTF-16 always has its own.
    pub(crate) bom: bool,
    pub(crate) crlf: bool,
    /// Every second line has the other line end.
    pub(crate) mixed: bool,
    pub(crate) expected: Option<Expected>,
}

impl File {
    /// Why there can be no such file, if so.
    pub(crate) fn why_invalid(&self) -> Option<&'static str> {
        if self.holds(AMBIENT_VALUE) {
            return Some("the text holds the value of `AMBIENT`, so a leak could not be told");
        }
        let is_utf16 = self.charset != Charset::Utf8;
        if is_utf16 && self.bom {
            return Some("`bom` is UTF-8's mark, and a UTF-16 file always has its own");
        }
        (is_utf16 && self.is_legacy())
            .then_some("only text can be saved as UTF-16, not stray bytes")
    }

    pub(crate) fn plain(text: impl Into<Vec<u8>>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    fn holds(&self, word: &str) -> bool {
        memmem::find(&self.text, word.as_bytes()).is_some()
    }

    fn is_legacy(&self) -> bool {
        str::from_utf8(&self.text).is_err()
    }

    /// The same file in UTF-8, if it is in another encoding. A legacy letter becomes `e`.
    fn utf8_copy(&self) -> Option<Self> {
        let ascii = |&byte: &u8| if byte.is_ascii() { byte } else { b'e' };
        let text = match (self.is_legacy(), self.charset) {
            (true, _) => self.text.iter().map(ascii).collect(),
            (false, Charset::Utf8) => return None,
            (false, _) => self.text.clone(),
        };
        Some(Self {
            text,
            charset: Charset::Utf8,
            expected: None,
            ..*self
        })
    }

    /// The file's values, if it is in the core forms. A legacy file gives its UTF-8 copy's.
    pub(crate) fn core(&self) -> Option<grammar::Core> {
        if self.holds(AMBIENT) || self.holds(COMMAND) {
            return None;
        }
        match str::from_utf8(&self.text) {
            Ok(text) => grammar::read(text),
            Err(_) => self.utf8_copy()?.core(),
        }
    }

    /// The pieces of its values that no error would hold by chance, since they mix letters and digits.
    ///
    /// The file may be malformed, so a value is all that follows the first word of a line. A word
    /// that is alone on its line and has both letter cases is taken for a line of a value too.
    fn telling_pieces(&self) -> impl Iterator<Item = &[u8]> {
        let has = |text: &[u8], kind: fn(&u8) -> bool| text.iter().any(kind);
        let values = self.text.split(|&byte| byte == b'\n').map(move |line| {
            let line = line.trim_ascii();
            let line = line.strip_prefix(b"export ").unwrap_or(line).trim_ascii();
            let mixed_case = has(line, u8::is_ascii_lowercase) && has(line, u8::is_ascii_uppercase);
            match line.iter().position(|byte| b"=: \t".contains(byte)) {
                _ if line.starts_with(b"#") => &[],
                Some(end) => &line[end + 1..],
                None if mixed_case => line,
                None => &[],
            }
        });
        let pieces = values.flat_map(|value| value.windows(SHORTEST_QUOTE));
        pieces.filter(move |piece| {
            piece.iter().all(u8::is_ascii_graphic)
                && has(piece, u8::is_ascii_alphabetic)
                && has(piece, u8::is_ascii_digit)
        })
    }

    /// Whether a sound reader might reject it, and would have a value to hide if it did.
    fn tests_errors(&self, is_core: bool) -> bool {
        let is_plain = is_core && self.charset == Charset::Utf8 && !self.is_legacy();
        !is_plain && self.telling_pieces().next().is_some()
    }

    /// Whether it is saved as Windows saves it, in a way that must change nothing.
    fn tests_windows(&self, core: &grammar::Core) -> bool {
        let line_ends = memchr::memchr_iter(b'\n', &self.text).count();
        let crlf = (0..line_ends).any(|line| self.ends_in_crlf(line));
        (self.bom || crlf) && !(crlf && core.quotes_span_lines) && !core.values.is_empty()
    }

    fn ends_in_crlf(&self, line: usize) -> bool {
        self.crlf != (self.mixed && line % 2 == 1)
    }

    /// The bytes on disk, of a file whose text is `lines`.
    fn save(&self, lines: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(lines.len());
        for (number, line) in lines.split_inclusive(|&byte| byte == b'\n').enumerate() {
            match line.strip_suffix(b"\n") {
                Some(line) if self.ends_in_crlf(number) => text.extend([line, b"\r\n"].concat()),
                _ => text.extend_from_slice(line),
            }
        }
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            let marked = format!("\u{feff}{}", String::from_utf8_lossy(&text));
            marked.encode_utf16().flat_map(bytes).collect()
        };
        match self.charset {
            Charset::Utf8 if self.bom => ["\u{feff}".as_bytes(), &text].concat(),
            Charset::Utf8 => text,
            Charset::Utf16Le => utf16(u16::to_le_bytes),
            Charset::Utf16Be => utf16(u16::to_be_bytes),
        }
    }
}

const NO_READER: &str = "the adapter drives no `.env` reader";

fn reader(adapter: &dyn Adapter) -> Result<&dyn DotenvReader> {
    let missing = || Error::Unsupported(NO_READER.to_owned());
    adapter.dotenv().ok_or_else(missing)
}

/// Each reader once. A subject that names none has one with no name.
fn reader_names(declared: &[String]) -> Vec<Option<String>> {
    let mut names = Vec::new();
    for name in declared.iter().cloned().map(Some) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() { vec![None] } else { names }
}

impl Input for File {
    const PART: Part = Part::Dotenv;
    const RULES: &[&Rule] = &[
        rules::DOTENV_CORE,
        rules::WINDOWS_FILES,
        rules::NO_SILENT_LOSS,
        rules::NO_AMBIENT,
        rules::NO_EXECUTION,
        rules::READERS_AGREE,
        rules::ERRORS_HIDE_VALUES,
    ];
    const STATED_RESULT: Option<&Rule> = Some(rules::DOTENV_STATED_RESULT);
    const LAUNCH: &[(&str, &str)] = &[(AMBIENT, AMBIENT_VALUE)];

    type Setup = Readers;

    fn lacks_part(parts: &Parts) -> Option<String> {
        parts.dotenv.is_none().then(|| NO_READER.to_owned())
    }

    fn paths(rule: &Rule, parts: &Parts) -> Result<Vec<Option<String>>, String> {
        let names = reader_names(&parts.dotenv.as_ref().ok_or(NO_READER)?.readers);
        match names.len() {
            _ if rule != rules::READERS_AGREE => Ok(names),
            1 => Err("the subject has only one `.env` reader".to_owned()),
            _ => Ok(vec![None]),
        }
    }

    fn unsupported(&self, _: &Parts) -> Option<String> {
        None
    }

    fn rules(&self) -> Vec<&'static Rule> {
        let mut tested = vec![rules::READERS_AGREE];
        let core = self.core();
        tested.extend(
            self.tests_errors(core.is_some())
                .then_some(rules::ERRORS_HIDE_VALUES),
        );
        tested.extend(self.expected.as_ref().and(Self::STATED_RESULT));
        if let Some(core) = core {
            let foreign = self.utf8_copy().is_some() && !core.values.is_empty();
            tested.push(rules::DOTENV_CORE);
            tested.extend(self.tests_windows(&core).then_some(rules::WINDOWS_FILES));
            tested.extend(foreign.then_some(rules::NO_SILENT_LOSS));
        }
        tested.extend(self.holds(AMBIENT).then_some(rules::NO_AMBIENT));
        tested.extend(self.holds(COMMAND).then_some(rules::NO_EXECUTION));
        tested
    }

    fn set_up(session: &Session, subject: &Subject) -> Result<Readers> {
        let reader = reader(&*session.adapter)?;
        Readers::new(reader, &session.scratch, subject.is_in_process())
    }

    fn judge(
        &self,
        adapter: &dyn Adapter,
        readers: &mut Readers,
        _: &[Check],
    ) -> Result<Vec<Judged>> {
        judge(self, reader(adapter)?, readers)
    }

    fn notes(adapter: &dyn Adapter, readers: &mut Readers) -> Result<Vec<String>> {
        dialect::describe(reader(adapter)?, readers)
    }

    fn into_case(self, rule: &'static Rule, _: &Parts) -> Case {
        let (files, dialect) = (vec![self], false);
        Case::new(rule, Steps::Dotenv { files, dialect })
    }
}
