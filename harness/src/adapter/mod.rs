//! The traits through which the harness drives a subject.
//!
//! An adapter acts and reports; it never judges. It is not told which scenario
//! is running, which rule is at stake or what the harness expects.
//!
//! Structs here are `non_exhaustive` so that they can grow. Build an answer
//! from its constructor or from `Default`, then set fields.

mod bytes;
pub mod dotenv;
pub mod redactor;
pub mod runtime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bytes::Bytes;
pub use dotenv::DotenvReader;
pub use redactor::Redactor;
pub use runtime::Runtime;

/// A subject under test. It has one or more parts; the rest stay `None`.
pub trait Adapter: Send + Sync {
    /// The name and version that reports show.
    fn identity(&self) -> Identity;

    /// The agent runtime.
    fn runtime(&self) -> Option<&dyn Runtime> {
        None
    }

    /// The stand-alone streaming redactor.
    fn redactor(&self) -> Option<&dyn Redactor> {
        None
    }

    /// The `.env` reader.
    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        None
    }

    /// What the adapter's process has written to its standard error since this was last asked. Outside the stable API.
    #[doc(hidden)]
    fn take_stderr(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Gives up on the adapter's process if it is still working on a request at `deadline`. Outside the stable API.
    #[doc(hidden)]
    fn set_deadline(&self, _deadline: Option<std::time::Instant>) {}
}

/// What a subject calls itself. No verdict depends on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Identity {
    /// The subject's name.
    pub name: String,
    /// The subject's version.
    pub version: String,
}

impl Identity {
    /// The identity of a subject that never got as far as giving one.
    pub(crate) fn unknown() -> Self {
        Self::new("unknown", "")
    }

    /// An identity with this name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
        }
    }
}

/// The result of a request to an adapter.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request got no answer. A refusal by the subject is an answer, not an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The subject lacks this feature. The check is `unsupported`.
    #[error("{0}")]
    Unsupported(String),
    /// The adapter could not make the step happen. The check is `inconclusive`.
    #[error("{0}")]
    NotRun(String),
    /// The adapter died, timed out or gave an invalid answer. The check is an `error`.
    #[error("{0}")]
    Broken(String),
    /// The user stopped the run.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn lacks<T>(feature: &str) -> Result<T> {
        Err(Self::Unsupported(format!(
            "the adapter drives no {feature}"
        )))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}
