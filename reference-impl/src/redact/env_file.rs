//! The secrets of a `.env` file.

use std::{collections::BTreeMap, fmt, path::Path};

use super::{
    ordinary::{is_common, is_short},
    setting::is_setting,
};
use crate::dotenv::{self, Error, Reading, Warning};

/// Each value of a `.env` file as it is written, and as this crate's reader, bash, python-dotenv
/// and npm dotenv would give it to a program. Its `Debug` output shows no value.
///
/// ```
/// use scopecheck_reference::redact::{Encoding, EnvFile, Secrets};
///
/// let file = EnvFile::parse(b"PW=pa\\$\\$w0rd\nDB=pg://app:s3cret-42@db", &[].into())?;
/// let values = file.entries().iter().flat_map(|entry| entry.values());
/// let secrets = Secrets::builder().encodings(Encoding::PARTS).build(values);
/// assert_eq!(secrets.mask_str("pa$$w0rd, s3cret-42"), "[MASKED], [MASKED]");
/// # Ok::<(), scopecheck_reference::dotenv::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct EnvFile {
    entries: Vec<EnvEntry>,
    warnings: Vec<Warning>,
}

impl EnvFile {
    /// Reads the file at `path`, as [`parse`](Self::parse) does. The error does not repeat the path.
    pub fn read(
        path: impl AsRef<Path>,
        environment: &BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        Self::parse(&dotenv::load(path.as_ref())?, environment)
    }

    /// Reads a file's contents. A `$NAME` that the file does not set comes from `environment`.
    ///
    /// It takes a line that any of the readers takes, so more than [`dotenv::parse`] does.
    pub fn parse(bytes: &[u8], environment: &BTreeMap<String, String>) -> Result<Self, Error> {
        let decoded = dotenv::text(bytes)?;
        let readings = dotenv::readings(&decoded.text, environment)?;
        let entries = readings.into_iter().map(EnvEntry::new);
        Ok(Self {
            entries: entries.filter(|entry| !entry.values.is_empty()).collect(),
            warnings: Vec::from_iter(decoded.warning),
        })
    }

    /// The assignments that have something to mask, in the order of the file's lines.
    pub fn entries(&self) -> &[EnvEntry] {
        &self.entries
    }

    /// What the reader had to guess. Show these to the user.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// One assignment of an [`EnvFile`].
#[derive(Clone)]
pub struct EnvEntry {
    line: usize,
    key: String,
    key_is_doubtful: bool,
    values: Vec<Vec<u8>>,
}

impl EnvEntry {
    fn new(reading: Reading) -> Self {
        let mut values = Vec::new();
        for (index, value) in reading.values.into_iter().enumerate() {
            let is_final = reading.is_final && index == 0;
            if !value.is_empty() && (is_final || !(is_short(&value) || is_common(&value))) {
                values.extend(with_line_ends(&value).filter(|value| !is_short(value)));
                values.push(value);
            }
        }
        values.sort_unstable();
        values.dedup();
        Self {
            line: reading.line,
            key: reading.key,
            key_is_doubtful: reading.key_is_doubtful,
            values,
        }
    }

    /// What to mask.
    ///
    /// A key's final value is there unless it is empty. Any other reading is left out if it is so
    /// short or common that it would mangle ordinary text, as `pa` would for `pa$word`.
    pub fn values(&self) -> &[Vec<u8>] {
        &self.values
    }

    /// The key, for choosing values. In a message, use [`label`](Self::label).
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The key, or `line N` where what seems a key could be part of a secret.
    pub fn label(&self) -> String {
        match self.key_is_doubtful {
            true => format!("line {}", self.line),
            false => self.key.clone(),
        }
    }

    /// Whether it is a plain setting, which would mangle harmless text if it were masked: a flag,
    /// a small number or a common word, under a key that does not look secret.
    ///
    /// `DEBUG=1` and `TOKEN_TTL=3600` are settings. `PIN=1234` is not.
    pub fn is_setting(&self) -> bool {
        !self.key_is_doubtful && self.values.iter().all(|value| is_setting(&self.key, value))
    }
}

impl fmt::Debug for EnvEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnvEntry")
            .field("line", &self.line)
            .finish_non_exhaustive()
    }
}

/// A key that is saved on one line, once the program has undone each `\n` for itself.
///
/// A single `\n` is more likely part of a password or a Windows path.
fn with_line_ends(value: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(value).ok()?;
    text.matches(r"\n").nth(1)?;
    Some(text.replace(r"\r\n", "\n").replace(r"\n", "\n").into())
}
