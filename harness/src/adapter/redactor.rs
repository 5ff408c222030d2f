//! The part of an adapter that drives a stand-alone streaming redactor.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bytes, Result};

/// A streaming redactor.
pub trait Redactor: Send + Sync {
    /// Plays `events` into one fresh stream, then closes it.
    fn redact(&self, events: &[Event]) -> Result<Released>;

    /// What the redactor promises. By default, only that its sentinel is `[MASKED]`.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }
}

/// One thing that happens to a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", try_from = "EventFields")]
#[schemars(rename = "RedactorEvent")]
#[non_exhaustive]
pub enum Event {
    /// Register a secret.
    Secret(Bytes),
    /// Write these bytes.
    Write(Bytes),
}

/// One thing that happens to a stream: `secret` or `write`.
#[derive(Deserialize, JsonSchema)]
struct EventFields {
    /// Register a secret.
    secret: Option<Bytes>,
    /// Write these bytes.
    write: Option<Bytes>,
}

impl TryFrom<EventFields> for Event {
    type Error = &'static str;

    fn try_from(fields: EventFields) -> Result<Self, Self::Error> {
        match (fields.secret, fields.write) {
            (Some(secret), None) => Ok(Self::Secret(secret)),
            (None, Some(bytes)) => Ok(Self::Write(bytes)),
            _ => Err("expected either `secret` or `write`"),
        }
    }
}

/// What a stream let out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Released {
    /// What each write released, one entry per write.
    pub written: Vec<Bytes>,
    /// What closing released.
    pub closed: Bytes,
}

impl Released {
    /// The output of each write, then of closing.
    pub fn new(written: Vec<Bytes>, closed: impl Into<Bytes>) -> Self {
        Self {
            written,
            closed: closed.into(),
        }
    }
}

/// What a redactor declares about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "RedactorCapabilities")]
#[non_exhaustive]
pub struct Capabilities {
    /// The text that stands in for a secret.
    pub sentinel: String,
    /// The length of the shortest secret that it masks.
    pub min_length: usize,
    /// It takes only valid UTF-8, cut between characters.
    pub text_only: bool,
    /// It may hold text back to the start of the line.
    pub line_buffered: bool,
    /// A secret can be registered in mid-stream.
    pub late_secrets: bool,
    /// The other forms of a secret that it masks: `base64`, `base64-wrapped`, `percent`, `json`,
    /// `json-variants`, `crlf`, `lines`, `trimmed`, `url-password`.
    pub encodings: Vec<String>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            sentinel: "[MASKED]".to_owned(),
            min_length: 1,
            text_only: false,
            line_buffered: false,
            late_secrets: false,
            encodings: Vec::new(),
        }
    }
}
