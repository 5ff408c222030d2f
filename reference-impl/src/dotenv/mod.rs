//! A `.env` reader that runs nothing and draws nothing from the environment.
//!
//! ```
//! use scopecheck_reference::dotenv;
//!
//! let file = dotenv::parse(b"# a comment\r\nexport TOKEN='pa$word'\r\nCITY=Z\xfcrich\r\n")?;
//! assert_eq!(file.get("TOKEN"), Some("pa$word"));
//! assert_eq!(file.get("CITY"), Some("Zürich"));
//! assert!(matches!(file.warnings(), [dotenv::Warning::LegacyText { line: 3, .. }]));
//!
//! let error = dotenv::parse(b"A=1\nTOKEN='hunter2\n").unwrap_err();
//! assert_eq!(error.to_string(), "line 2: the quote that opens here is never closed");
//! # Ok::<(), dotenv::Error>(())
//! ```
//!
//! | Form | Reading |
//! |---|---|
//! | `KEY=value`, `export KEY = value` | Blanks around the key and value are dropped. The last value of a key wins. |
//! | `KEY=value # note` | A `#` starts a comment at the start of a line, after a blank or after a closing quote. |
//! | `KEY='value'`, ``KEY=`value` `` | As written, over any number of lines. |
//! | `KEY="value"` | The same, except for `\n`, `\r`, `\t`, `\"` and `\\`. |
//! | `$NAME`, `${NAME}`, `$(command)` | As written. |
//!
//! A file may be UTF-8 or UTF-16, with or without a byte-order mark, and its
//! lines may end in LF, CRLF or CR. A line that is not valid UTF-8 is read as
//! Windows-1252, with a warning.

mod decode;
mod error;
mod readings;
mod syntax;

use std::{collections::BTreeMap, fmt, fs::File, io::Read, path::Path};

#[cfg(feature = "runtime")]
pub(crate) use decode::decode;
pub use error::{Error, Problem, Warning};
pub(crate) use readings::{Reading, readings};
pub use syntax::quote;

/// The size of the largest file that is read, in bytes: 16 MiB.
pub const SIZE_LIMIT: usize = 16 << 20;

/// Reads the file at `path`. The error does not repeat the path.
pub fn read(path: impl AsRef<Path>) -> Result<Dotenv, Error> {
    parse(&load(path.as_ref())?)
}

/// Reads a file's contents.
pub fn parse(bytes: &[u8]) -> Result<Dotenv, Error> {
    let decoded = text(bytes)?;
    Ok(Dotenv {
        values: syntax::entries(&decoded.text)?,
        warnings: Vec::from_iter(decoded.warning),
    })
}

/// The bytes of a file, or enough of them to show that it is too large.
pub(crate) fn load(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(SIZE_LIMIT as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text of a file that is within the limit.
pub(crate) fn text(bytes: &[u8]) -> Result<decode::Decoded, Error> {
    if bytes.len() > SIZE_LIMIT {
        return Err(Error::TooLarge);
    }
    decode::decode(bytes)
}

/// What a `.env` file holds. Its `Debug` output shows no value.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Dotenv {
    values: BTreeMap<String, String>,
    warnings: Vec<Warning>,
}

impl Dotenv {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Each key and its value.
    pub fn values(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    /// Each key and its value, owned.
    pub fn into_values(self) -> BTreeMap<String, String> {
        self.values
    }

    /// What the reader had to guess. Show these to the user.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl fmt::Debug for Dotenv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Keys stay hidden too: an unquoted line of base64 reads as a key and its `=`.
        f.debug_struct("Dotenv")
            .field("entries", &self.values.len())
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}
