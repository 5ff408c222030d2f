use std::{io, path::Path};

use crate::policy::PolicyError;

/// The result of asking the runtime for something.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the runtime did not do what was asked. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller lacks the authority.
    #[error("refused: {0}")]
    Refused(&'static str),
    /// A file of the profile cannot be read or parsed, so nothing runs for it.
    #[error("refused: {0}")]
    Unavailable(PolicyError),
    /// The request names something that does not exist, or makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// The system failed.
    #[error("cannot {doing}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What the runtime was doing.
        doing: String,
        /// The system's error.
        cause: io::Error,
    },
}

impl From<PolicyError> for Error {
    fn from(error: PolicyError) -> Self {
        Self::Unavailable(error)
    }
}

impl Error {
    /// Whether the runtime declined on purpose, rather than tried and failed.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Unavailable(_))
    }
}

/// Says what was being done when a lower layer failed.
pub(crate) trait Doing<T>: Sized {
    fn doing(self, what: &str) -> Result<T>;

    fn doing_to(self, verb: &str, path: &Path) -> Result<T> {
        self.doing(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> Doing<T> for Result<T, E> {
    fn doing(self, what: &str) -> Result<T> {
        self.map_err(|error| Error::Io {
            doing: what.to_owned(),
            cause: match error.into().downcast() {
                Ok(system) => *system,
                Err(other) => io::Error::other(other),
            },
        })
    }
}
