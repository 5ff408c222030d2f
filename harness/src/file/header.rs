//! The keys that every scenario file has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of the scenario format.
pub(crate) const FORMAT: u32 = 1;

/// The keys of [`Header`], which a body's reader must let through.
pub(crate) const KEYS: &[&str] = &["format", "title", "source", "checks"];

/// What a scenario is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Header {
    /// The version of the scenario format. 1 if absent.
    #[serde(default = "first_format")]
    pub(crate) format: u32,
    /// What must hold, in one line.
    pub(crate) title: String,
    /// The URL of the report that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    /// The part of a subject that it checks. `runtime` if absent.
    #[serde(default)]
    pub(crate) checks: Part,
}

impl Header {
    /// The header of a scenario that the harness writes.
    pub(crate) fn new(title: impl Into<String>, checks: Part) -> Self {
        Self {
            format: FORMAT,
            title: title.into(),
            source: None,
            checks,
        }
    }
}

fn first_format() -> u32 {
    1
}

words! {
    /// The part of a subject that a scenario checks.
    #[derive(Default)]
    Part {
        /// An agent runtime.
        #[default]
        Runtime = "runtime",
        /// A stand-alone redactor.
        Redactor = "redactor",
        /// A `.env` reader.
        Dotenv = "dotenv",
        /// The endpoint that starts runs.
        RunRequest = "run-request",
    }
}
