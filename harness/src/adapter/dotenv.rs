//! The part of an adapter that drives `.env` readers.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Result;

/// One or more `.env` readers.
pub trait DotenvReader: Send + Sync {
    /// Reads the file at `path`. `reader` is one of the declared readers, if there are any.
    fn read(&self, path: &Path, reader: Option<&str>) -> Result<Parsed>;

    /// The readers on offer. By default there is one, with no name.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }
}

/// What a reader made of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", try_from = "ParsedFields")]
#[non_exhaustive]
pub enum Parsed {
    /// The keys and their values.
    Values(BTreeMap<String, String>),
    /// The reader refused the file, for this reason.
    Rejected(String),
}

/// What a reader made of a file: `values` or `rejected`.
#[derive(Deserialize, JsonSchema)]
struct ParsedFields {
    /// The keys and their values.
    values: Option<BTreeMap<String, String>>,
    /// The reader refused the file, for this reason.
    rejected: Option<String>,
}

impl TryFrom<ParsedFields> for Parsed {
    type Error = &'static str;

    fn try_from(fields: ParsedFields) -> Result<Self, Self::Error> {
        match (fields.values, fields.rejected) {
            (Some(values), None) => Ok(Self::Values(values)),
            (None, Some(why)) => Ok(Self::Rejected(why)),
            _ => Err("expected either `values` or `rejected`"),
        }
    }
}

/// What a subject declares about its `.env` readers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "DotenvCapabilities")]
#[non_exhaustive]
pub struct Capabilities {
    /// The readers' names, when the subject has several.
    pub readers: Vec<String>,
}
