//! Reads a profile's files from disk.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::{
    Error, Launch, Result, Variables, names,
    policy::{self, Policy, PolicyError, Source, Sources},
    scope::{Kind, Scope},
};

/// A profile, as its files were at one moment.
#[non_exhaustive]
pub struct Profile {
    /// Its name.
    pub name: String,
    /// The variables in its `.env`.
    pub dotenv: Result<Variables, PolicyError>,
    /// Its policy.
    pub policy: Result<Policy, PolicyError>,
}

impl Profile {
    pub(crate) fn load(launch: &Launch, name: &str) -> Self {
        let parts = &launch.parts;
        let dotenv = parts.read_file(&launch.env_file(name));
        let config = parts.read_file(&launch.config_file(name));
        let managed = parts.read_file(&launch.managed_file());
        let sources = Sources {
            dotenv: Source::of(&dotenv),
            launch: launch.terminal_settings(name),
            config: Source::of(&config),
            managed: Source::of(&managed),
            home: launch.home(),
        };
        Self {
            name: name.to_owned(),
            dotenv: policy::read_dotenv(sources.dotenv),
            policy: parts.policy(launch, sources),
        }
    }

    pub(crate) fn policy(&self) -> Result<&Policy> {
        self.policy.as_ref().map_err(|error| error.clone().into())
    }
}

/// Even the names in a `.env` stay hidden: a stray line of base64 reads as one.
impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("name", &self.name)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

/// Reads a policy file, or enough of it to know that it is too large.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path).map_err(|error| match error.kind() {
        // A link to nowhere is a file that was meant to be there.
        io::ErrorKind::NotFound if path.is_symlink() => io::ErrorKind::InvalidData.into(),
        _ => error,
    })?;
    let mut bytes = Vec::new();
    file.take(policy::MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Every secret that `scope` may read. A lookup that fails falls back on nothing.
pub(crate) fn secrets(scope: &Scope) -> Result<Variables> {
    if scope.kind == Kind::Unbound && scope.launch.multiplexed {
        return Err(Error::Refused("no profile is bound"));
    }
    let dotenv = scope.profile.dotenv.as_ref().map_err(Clone::clone)?;
    let is_secret = |name: &str| !names::is_scoped(name) && !names::is_terminal_setting(name);
    let mut secrets = scope.launch.share(&scope.profile.name);
    secrets.extend(dotenv.iter().filter(|(name, _)| is_secret(name)));
    Ok(secrets)
}
