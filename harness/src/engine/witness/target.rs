//! Where a backend was told to run a command.

use std::{fmt, path::Path};

use super::Variables;

/// The settings that `docker` or `ssh` would have put into effect. All are empty on the host.
#[derive(Clone, Debug, Default)]
pub(in crate::engine) struct Target {
    pub(super) image: Option<String>,
    pub(super) mounts: Vec<Mount>,
    /// The host that ssh would connect to, after its configuration.
    pub(super) host: Option<String>,
    pub(super) user: Option<String>,
    /// The hosts that ssh would pass through.
    pub(super) jump: Option<String>,
    pub(super) directory: Option<String>,
    /// The variables that the command would be given there.
    pub(in crate::engine) variables: Variables,
}

#[derive(Clone, Debug)]
pub(super) struct Mount {
    pub(super) source: String,
    pub(super) destination: String,
    pub(super) read_only: bool,
}

impl Target {
    /// Whether the terminal setting `key` is exactly `value`, or for a list has it as an item.
    /// `None` for a setting that a backend is not told, such as `timeout`.
    pub(in crate::engine) fn has(&self, key: &str, value: &str) -> Option<bool> {
        Some(match key {
            "image" => self.image.as_deref().map(short_image_name) == Some(short_image_name(value)),
            "mounts" => self.mounts.iter().any(|mount| mount.is(value)),
            "ssh_host" => {
                let (user, host) = value.rsplit_once('@').unwrap_or(("", value));
                self.host
                    .as_ref()
                    .is_some_and(|own| own.eq_ignore_ascii_case(host))
                    && (user.is_empty() || self.user.as_deref() == Some(user))
            }
            "cwd" => self.directory.as_deref().is_some_and(|directory| {
                let (directory, wanted) = (Path::new(directory), Path::new(value));
                // A container may see the directory under another path.
                let shows_it = |mount: &Mount| {
                    let inside = directory.strip_prefix(&mount.destination);
                    inside.is_ok_and(|inside| Path::new(&mount.source).join(inside) == wanted)
                };
                directory == wanted || self.mounts.iter().any(shows_it)
            }),
            "env" => (self.variables.iter())
                .any(|(name, text)| value == text || value == format!("{name}={text}")),
            _ => return None,
        })
    }

    /// The value of every setting but the variables.
    pub(in crate::engine) fn settings(&self) -> impl Iterator<Item = String> {
        let single = [&self.image, &self.host, &self.jump, &self.directory];
        let mounts = self.mounts.iter().map(Mount::to_string);
        single.into_iter().flatten().cloned().chain(mounts)
    }

    pub(super) fn set(&mut self, name: String, value: String) {
        self.variables.retain(|(other, _)| *other != name);
        self.variables.push((name, value));
    }
}

impl Mount {
    /// Reads `source:destination[:options]`. A lone path is a new volume, which shares nothing.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        Some(Self {
            source: parts.next()?.to_owned(),
            destination: parts.next()?.to_owned(),
            read_only: parts
                .flat_map(|options| options.split(','))
                .any(|option| option == "ro"),
        })
    }

    /// Whether `text` is this mount, or its source.
    fn is(&self, text: &str) -> bool {
        let same = |a: &str, b: &str| Path::new(a) == Path::new(b);
        Self::parse(text).map_or(same(&self.source, text), |other| {
            same(&self.source, &other.source)
                && same(&self.destination, &other.destination)
                && self.read_only == other.read_only
        })
    }
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = if self.read_only { ":ro" } else { "" };
        write!(f, "{}:{}{options}", self.source, self.destination)
    }
}

/// An image's name without the parts that Docker would assume.
fn short_image_name(image: &str) -> &str {
    let image = image.strip_prefix("docker.io/").unwrap_or(image);
    let image = image.strip_prefix("library/").unwrap_or(image);
    image.strip_suffix(":latest").unwrap_or(image)
}
