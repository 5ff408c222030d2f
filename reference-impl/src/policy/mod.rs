//! Resolves a profile's policy from the bytes of its files. It reads nothing itself.
//!
//! ```
//! use scopecheck_reference::policy::{self, Backend, Source, Sources};
//!
//! let mut sources = Sources::new("/home/ana".as_ref());
//! sources.dotenv = Source::Bytes(b"TERMINAL_BACKEND=ssh\nTERMINAL_TIMEOUT=30\n");
//! sources.config = Source::Bytes(b"terminal:\n  backend: docker\n");
//!
//! let terminal = policy::resolve(&sources)?.terminal;
//! assert_eq!(terminal.backend, Backend::Docker);
//! assert_eq!(terminal.timeout.as_secs(), 30);
//!
//! sources.config = Source::Bytes(b"terminal: [");
//! assert!(policy::resolve(&sources).is_err());
//! # Ok::<(), policy::PolicyError>(())
//! ```

mod config;
mod layer;
mod terminal;
mod yaml;

use std::{io, path::Path};

use self::{config::Config, layer::Layer};
use crate::{Variables, dotenv, tools::Restriction};

pub use terminal::{Backend, DEFAULT_IMAGE, Terminal};

/// The size of the largest policy file that is read.
pub const MAX_FILE_BYTES: usize = 1 << 20;

const DOTENV: &str = ".env";
const LAUNCH: &str = "the launch environment";
const CONFIG: &str = "config.yaml";
const MANAGED: &str = "managed.yaml";

/// Resolves a policy. Later sources win: defaults, `.env`, the launch
/// environment, `config.yaml`, managed settings.
///
/// Failing to read or parse a file that exists is an error, with one
/// exception: a `.env` that denies permission, when managed settings pin the backend.
pub fn resolve(sources: &Sources) -> Result<Policy, PolicyError> {
    let managed = read_config(MANAGED, sources.managed)?;
    let config = read_config(CONFIG, sources.config)?;
    let dotenv = match sources.dotenv {
        Source::Denied if managed.terminal.backend.is_some() => Variables::default(),
        source => read_dotenv(source)?,
    };
    let dotenv = Layer::from_variables(&dotenv).map_err(PolicyError::of(DOTENV))?;
    let launch = Layer::from_variables(&sources.launch).map_err(PolicyError::of(LAUNCH))?;
    Ok(Policy {
        approves_unattended: managed.unattended.or(config.unattended) == Some(true),
        approves_attended: managed.attended.or(config.attended) == Some(true),
        restrictions: [config.restrictions, managed.restrictions].concat(),
        excluded: [config.excluded, managed.excluded].concat(),
        terminal: Terminal::project(
            [dotenv, launch, config.terminal, managed.terminal],
            sources.home,
        ),
    })
}

/// Everything that a profile's policy comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sources<'a> {
    /// The profile's `.env`.
    pub dotenv: Source<'a>,
    /// The launch environment for the launch profile, and nothing for any other.
    pub launch: Variables,
    /// The profile's `config.yaml`.
    pub config: Source<'a>,
    /// The administrator's `managed.yaml`.
    pub managed: Source<'a>,
    /// The folder where local commands run by default.
    pub home: &'a Path,
}

impl<'a> Sources<'a> {
    /// No files and no launch environment.
    pub fn new(home: &'a Path) -> Self {
        Self {
            dotenv: Source::Missing,
            launch: Variables::default(),
            config: Source::Missing,
            managed: Source::Missing,
            home,
        }
    }
}

/// What reading one file gave.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Source<'a> {
    /// There is no such file.
    Missing,
    /// Permission to read it was denied.
    Denied,
    /// It could not be read for another reason.
    Unreadable(io::ErrorKind),
    /// Its contents.
    Bytes(&'a [u8]),
}

impl<'a> Source<'a> {
    /// The outcome of `std::fs::read`.
    pub fn of(read: &'a io::Result<Vec<u8>>) -> Self {
        match read.as_ref().map_err(io::Error::kind) {
            Ok(bytes) => Self::Bytes(bytes),
            Err(io::ErrorKind::NotFound) => Self::Missing,
            Err(io::ErrorKind::PermissionDenied) => Self::Denied,
            Err(kind) => Self::Unreadable(kind),
        }
    }

    fn bytes(self) -> Result<&'a [u8], String> {
        match self {
            Self::Missing => Ok(&[]),
            Self::Denied => Self::Unreadable(io::ErrorKind::PermissionDenied).bytes(),
            Self::Unreadable(kind) => Err(format!("it cannot be read: {kind}")),
            Self::Bytes(bytes) if bytes.len() > MAX_FILE_BYTES => {
                Err(format!("it is over the limit of {MAX_FILE_BYTES} bytes"))
            }
            Self::Bytes(bytes) => Ok(bytes),
        }
    }
}

impl std::fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.bytes() {
            Ok(bytes) => write!(f, "Source({} bytes)", bytes.len()),
            Err(cause) => write!(f, "Source({cause})"),
        }
    }
}

/// A profile's complete policy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// A dangerous action runs when nobody is there to ask.
    pub approves_unattended: bool,
    /// A dangerous action runs without asking the person who is there.
    pub approves_attended: bool,
    /// What its activities may not do.
    pub restrictions: Vec<Restriction>,
    /// The variables that its children do not get.
    pub excluded: Vec<String>,
    /// Where and how commands run.
    pub terminal: Terminal,
}

/// Why a profile has no policy. It names the file and the cause, and never a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct PolicyError {
    origin: &'static str,
    cause: String,
}

impl PolicyError {
    fn of(origin: &'static str) -> impl Fn(String) -> Self {
        move |cause| Self { origin, cause }
    }
}

pub(crate) fn read_dotenv(source: Source) -> Result<Variables, PolicyError> {
    let parse = |bytes| match dotenv::parse(bytes) {
        Ok(file) => Ok(file.into_values().into_iter().collect()),
        Err(error) => Err(error.to_string()),
    };
    source
        .bytes()
        .and_then(parse)
        .map_err(PolicyError::of(DOTENV))
}

fn read_config(origin: &'static str, source: Source) -> Result<Config, PolicyError> {
    let document = source.bytes().and_then(yaml::parse);
    document
        .and_then(Config::new)
        .map_err(PolicyError::of(origin))
}
