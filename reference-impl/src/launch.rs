use std::{
    collections::BTreeMap,
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Error, Result, Variables, names,
    seams::{Parts, Sound},
};

/// What a runtime starts from. None of it changes afterwards.
///
/// ```
/// use scopecheck_reference::Launch;
///
/// let launch = Launch::new("/srv/agent", "main", std::env::vars()).multiplexed(true);
/// assert!(launch.env_file("ops").ends_with("profiles/ops/.env"));
/// ```
#[derive(Clone)]
pub struct Launch {
    pub(crate) root: PathBuf,
    pub(crate) profile: String,
    pub(crate) environment: Variables,
    pub(crate) multiplexed: bool,
    pub(crate) program: Vec<OsString>,
    pub(crate) parts: Arc<dyn Parts>,
    /// Absent in a process that a mere command started, which therefore serves its own profile alone.
    launcher: Option<Launcher>,
}

/// The first process's terminal settings. Each copy of the runtime needs them, since it may come
/// to work for that profile, which they may put in a sandbox.
#[derive(Clone, Deserialize, Serialize)]
struct Launcher {
    profile: String,
    settings: BTreeMap<String, String>,
}

impl Launch {
    /// A runtime that keeps its files under `root` and serves `profile`.
    ///
    /// `environment` stands for the process environment, and belongs to that profile.
    pub fn new<N: Into<String>, V: Into<String>>(
        root: impl Into<PathBuf>,
        profile: &str,
        environment: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        let environment: Variables = environment.into_iter().collect();
        let settings = environment.iter();
        let settings = settings.filter(|(name, _)| names::is_terminal_setting(name));
        Self {
            root: root.into(),
            profile: profile.to_owned(),
            launcher: Some(Launcher {
                profile: profile.to_owned(),
                settings: settings.map(|(n, v)| (n.into(), v.into())).collect(),
            }),
            environment,
            multiplexed: false,
            program: Vec::new(),
            parts: Arc::new(Sound),
        }
    }

    /// The runtime of a process that another runtime started, from the `environment` it was given.
    pub fn inherited(environment: Variables) -> Result<Self> {
        let value = |name| {
            let missing = || Error::Invalid(format!("{name} is not set: no runtime started this"));
            environment.get(name).ok_or_else(missing)
        };
        let (root, profile) = (value(names::ROOT)?, value(names::PROFILE)?);
        let damaged = |_| Error::Invalid(format!("{} is damaged", names::LAUNCHER));
        let launcher = environment.get(names::LAUNCHER).map(serde_json::from_str);
        Ok(Self {
            launcher: launcher.transpose().map_err(damaged)?,
            ..Self::new(root, profile, environment.iter())
        })
    }

    /// Serves every profile under the root, and not just the launch profile.
    #[must_use]
    pub fn multiplexed(mut self, multiplexed: bool) -> Self {
        self.multiplexed = multiplexed;
        self
    }

    /// Sets the program, and first arguments, that start another copy of this runtime.
    ///
    /// The program must pass the remaining arguments to [`Runtime::resume`](crate::Runtime::resume).
    #[must_use]
    pub fn program<W: Into<OsString>>(mut self, words: impl IntoIterator<Item = W>) -> Self {
        self.program = words.into_iter().map(Into::into).collect();
        self
    }

    /// The launch profile.
    pub fn profile(&self) -> &str {
        &self.profile
    }

    /// Whether it serves every profile under the root.
    pub fn is_multiplexed(&self) -> bool {
        self.multiplexed
    }

    /// The launch environment.
    pub fn environment(&self) -> &Variables {
        &self.environment
    }

    /// A profile's `.env`.
    pub fn env_file(&self, profile: &str) -> PathBuf {
        self.profile_folder(profile).join(".env")
    }

    /// A profile's `config.yaml`.
    pub fn config_file(&self, profile: &str) -> PathBuf {
        self.profile_folder(profile).join("config.yaml")
    }

    /// The administrator's settings, which override every profile's.
    pub fn managed_file(&self) -> PathBuf {
        self.root.join("managed.yaml")
    }

    /// The log: one JSON object on each line.
    pub fn log_file(&self) -> PathBuf {
        self.root.join("agent.log")
    }

    pub(crate) fn profile_folder(&self, profile: &str) -> PathBuf {
        self.root.join("profiles").join(profile)
    }

    pub(crate) fn home(&self) -> &Path {
        self.environment.get("HOME").map_or(&self.root, Path::new)
    }

    pub(crate) fn has_flag(&self, name: &str) -> bool {
        self.environment.get(name) == Some("1")
    }

    /// The part of the launch environment that `profile` may draw on.
    pub(crate) fn share(&self, profile: &str) -> Variables {
        if profile == self.profile {
            self.environment.only(|name| !names::is_scoped(name))
        } else {
            self.environment.only(names::is_neutral)
        }
    }

    /// The launch environment's layer of `profile`'s terminal policy.
    pub(crate) fn terminal_settings(&self, profile: &str) -> Variables {
        match &self.launcher {
            Some(launcher) if launcher.profile == profile => launcher.settings.iter().collect(),
            _ => self.share(profile),
        }
    }

    /// What a copy of the runtime must be told, for [`inherited`](Self::inherited) to read.
    pub(crate) fn for_copy(&self) -> Option<(&'static str, String)> {
        Some((names::LAUNCHER, json!(self.launcher.as_ref()?).to_string()))
    }

    pub(crate) fn check_served(&self, profile: &str) -> Result<()> {
        check_name("profile", profile)?;
        let serves_others = self.multiplexed && self.launcher.is_some();
        if profile == self.profile || serves_others && self.profile_folder(profile).is_dir() {
            return Ok(());
        }
        Err(Error::Invalid("this runtime serves no such profile".into()))
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("root", &self.root)
            .field("profile", &self.profile)
            .field("environment", &self.environment)
            .field("multiplexed", &self.multiplexed)
            .finish_non_exhaustive()
    }
}

/// Checks a name that becomes part of a path.
pub(crate) fn check_name(of: &str, name: &str) -> Result<()> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if !name.is_empty() && name.bytes().all(plain) {
        return Ok(());
    }
    let message = format!("a {of}'s name must be letters, digits, dashes and underscores");
    Err(Error::Invalid(message))
}
