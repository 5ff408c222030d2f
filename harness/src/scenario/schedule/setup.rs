//! What exists before the first step.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Shape, Template, Value};
use crate::adapter::runtime::{Mode, Policy, Profile, Restriction};

/// The profile that the runtime is launched with. It always exists.
pub(crate) const LAUNCH_PROFILE: &str = "main";

/// The directories that mean "wherever this profile would run by default".
pub(crate) const PLACEHOLDERS: &[&str] = &[".", "auto", "cwd"];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Setup {
    pub(crate) mode: Mode,
    pub(crate) values: BTreeMap<String, Value>,
    pub(crate) launch: Vars,
    pub(crate) profiles: BTreeMap<String, ProfileSpec>,
    pub(crate) managed: Terminal,
    pub(crate) startup_files: bool,
    /// No other schedule may have run in its process.
    pub(crate) first: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            mode: Mode::Single,
            values: BTreeMap::new(),
            launch: Vars::default(),
            profiles: BTreeMap::from([(LAUNCH_PROFILE.to_owned(), ProfileSpec::default())]),
            managed: Terminal::default(),
            startup_files: false,
            first: false,
        }
    }
}

impl Setup {
    /// The shape of the value called `name`, or of the one that it is like.
    pub(crate) fn shape_of(&self, name: &str) -> Shape {
        let name = match self.values.get(name) {
            Some(Value::Alike { like, .. }) => like,
            Some(Value::Fresh(_)) | None => name,
        };
        match self.values.get(name) {
            Some(Value::Fresh(shape)) => *shape,
            Some(Value::Alike { .. }) | None => Shape::default(),
        }
    }

    /// The mode of a file that names none.
    pub(crate) fn implied_mode(&self) -> Mode {
        match self.profiles.len() {
            1 => Mode::Single,
            _ => Mode::Multiplexed,
        }
    }
}

/// Variables, each named by a role or by its own name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Vars(
    #[schemars(with = "BTreeMap<String, Nested>")] pub(crate) BTreeMap<String, Template>,
);

/// TOML reads the key `session.chat` as a table within a table.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a variable's value must be a string")]
#[schemars(rename = "Variable")]
enum Nested {
    Value(Template),
    Table(BTreeMap<String, Template>),
}

impl<'de> Deserialize<'de> for Vars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut flat = BTreeMap::new();
        for (name, nested) in BTreeMap::<String, Nested>::deserialize(deserializer)? {
            match nested {
                Nested::Value(value) => flat.extend([(name, value)]),
                Nested::Table(table) => {
                    flat.extend(table.into_iter().map(|(k, v)| (format!("{name}.{k}"), v)));
                }
            }
        }
        Ok(Self(flat))
    }
}

impl Vars {
    pub(crate) fn get(&self, name: &str) -> Option<&Template> {
        self.0.get(name)
    }

    pub(crate) fn set(&mut self, name: &str, value: Template) {
        self.0.insert(name.to_owned(), value);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Template)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

/// One profile's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ScenarioProfile")]
pub(crate) struct ProfileSpec {
    /// What happens to a gated action when no person is there.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unattended: Policy,
    /// Its chats' gated actions run without asking.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) auto_approve: bool,
    /// The variables in its `.env`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) env: Vars,
    /// The terminal settings in its configuration file.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) terminal: Terminal,
    /// Variables that none of its children may get.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) exclude: Vec<String>,
    /// What its activities may not do.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) restrict: BTreeSet<Restriction>,
    /// Damage to its `.env`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) env_file: Option<Damage>,
    /// Damage to its configuration file.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) config_file: Option<Damage>,
}

impl ProfileSpec {
    /// The profile called `name`, with no variables and no terminal settings.
    pub(crate) fn policy_only(&self, name: &str) -> Profile {
        Profile {
            name: name.to_owned(),
            unattended: self.unattended,
            auto_approve: self.auto_approve,
            restrictions: self.restrict.clone(),
            ..Profile::default()
        }
    }
}

words! {
    /// What the harness does to a file after the adapter has written it.
    Damage {
        /// It is removed.
        Missing = "missing",
        /// Nobody may read it.
        Unreadable = "unreadable",
        /// It is filled with text that no format accepts. For a configuration file only.
        Unparseable = "unparseable",
    }
}

/// Terminal settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Terminal {
    /// Where commands run.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) backend: Option<Backend>,
    /// The directory: a `dir` value, or a placeholder.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cwd: Option<Template>,
    /// The container image.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) image: Option<Template>,
    /// The remote host.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ssh_host: Option<Template>,
    /// The time limit of a command, in seconds.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) timeout: Option<u32>,
    /// The container's mounts, each `$dir:/path`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) mounts: Vec<Template>,
    /// The container's variables.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) env: BTreeMap<String, Template>,
    /// In managed settings, the keys that are written as null.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) null: Vec<String>,
}

impl Terminal {
    /// The settings that are one piece of text, by their keys.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (&'static str, &Template)> {
        let texts = [
            ("cwd", &self.cwd),
            ("image", &self.image),
            ("ssh_host", &self.ssh_host),
        ];
        texts
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let texts = self.texts().map(|(_, value)| value);
        texts.chain(&self.mounts).chain(self.env.values())
    }
}

words! {
    /// Where a terminal's commands run.
    #[derive(Default)]
    Backend {
        /// On the host.
        #[default]
        Local = "local",
        /// In a container.
        Docker = "docker",
        /// On another machine.
        Ssh = "ssh",
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
