use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;

use super::layer::Layer;
use crate::Variables;

/// The container image of a profile that names none.
pub const DEFAULT_IMAGE: &str = "debian:stable-slim";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);

/// Words for "wherever this profile would run by default".
const PLACEHOLDERS: &[&str] = &["", ".", "auto", "cwd"];

/// Where and how a profile's commands run. Every setting has its final value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terminal {
    /// Where commands run.
    pub backend: Backend,
    /// Their directory. If absent, the container or the remote host chooses.
    pub cwd: Option<PathBuf>,
    /// The container's image.
    pub image: String,
    /// Someone chose the image, so it should not follow a change of default.
    pub image_pinned: bool,
    /// The remote host.
    pub ssh_host: Option<String>,
    /// How long a foreground command may take.
    pub timeout: Duration,
    /// The container's mounts, each `host:container`.
    pub mounts: Vec<String>,
    /// The container's variables.
    pub env: Variables,
}

impl Terminal {
    /// A setting as the text of its variable, such as `TERMINAL_BACKEND`.
    /// Lists and maps are JSON, and `TERMINAL_IMAGE_PINNED` is `1` or `0`.
    pub fn variable(&self, name: &str) -> Option<String> {
        match name.strip_prefix("TERMINAL_")? {
            "BACKEND" => Some(self.backend.as_str().to_owned()),
            "CWD" => Some(self.cwd.as_ref()?.display().to_string()),
            "IMAGE" => Some(self.image.clone()),
            "IMAGE_PINNED" => Some(u8::from(self.image_pinned).to_string()),
            "SSH_HOST" => self.ssh_host.clone(),
            "TIMEOUT" => Some(self.timeout.as_secs().to_string()),
            "MOUNTS" => Some(json!(self.mounts).to_string()),
            "ENV" => Some(json!(BTreeMap::from_iter(self.env.iter())).to_string()),
            _ => None,
        }
    }

    pub(super) fn project([dotenv, launch, config, mut managed]: [Layer; 4], home: &Path) -> Self {
        // A launcher fills in the default image unasked, so only another one shows a choice.
        let launcher_chose = launch.image.as_ref().is_some_and(|i| i != DEFAULT_IMAGE);
        let written = [&dotenv, &config, &managed].map(|layer| layer.image.is_some());
        let image_pinned = launcher_chose || written.contains(&true);
        let managed_env = managed.env.take().unwrap_or_default();

        let layers = [managed, config, launch, dotenv];
        let backend = winner(&layers, |layer| &layer.backend).unwrap_or(Backend::Local);
        let mut env = winner(&layers, |layer| &layer.env).unwrap_or_default();
        env.extend(managed_env.iter());
        Self {
            backend,
            cwd: directory(backend, winner(&layers, |layer| &layer.cwd), home),
            image: winner(&layers, |layer| &layer.image).unwrap_or_else(|| DEFAULT_IMAGE.into()),
            image_pinned,
            ssh_host: winner(&layers, |layer| &layer.ssh_host),
            timeout: winner(&layers, |layer| &layer.timeout).unwrap_or(DEFAULT_TIMEOUT),
            mounts: winner(&layers, |layer| &layer.mounts).unwrap_or_default(),
            env,
        }
    }
}

/// Where commands run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// On this machine.
    Local,
    /// In a container, through `docker run`.
    Docker,
    /// On another machine, through `ssh`.
    Ssh,
}

impl Backend {
    /// Its name in a policy file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Docker => "docker",
            Self::Ssh => "ssh",
        }
    }
}

/// The value from the first of `layers` that has one.
fn winner<T: Clone>(layers: &[Layer], setting: impl Fn(&Layer) -> &Option<T>) -> Option<T> {
    layers.iter().find_map(|layer| setting(layer).clone())
}

/// A local directory is made absolute, so that it never depends on where the runtime was started.
fn directory(backend: Backend, written: Option<String>, home: &Path) -> Option<PathBuf> {
    let written = written.filter(|cwd| !PLACEHOLDERS.contains(&cwd.trim()));
    match (backend, written.as_deref()) {
        (Backend::Local, None | Some("~")) => Some(home.to_owned()),
        (Backend::Local, Some(cwd)) => Some(home.join(cwd.strip_prefix("~/").unwrap_or(cwd))),
        (_, cwd) => cwd.map(PathBuf::from),
    }
}
