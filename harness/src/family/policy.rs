//! A profile's terminal policy, from its layers.

use std::collections::{BTreeMap, BTreeSet};

use super::Model;
use crate::scenario::schedule::{
    Backend, Damage, LAUNCH_PROFILE, ProfileSpec, Reference, Template, Terminal, Vars, Wanted,
};

/// The policy of a profile for which something may run.
#[derive(Default)]
pub(super) struct Policy {
    /// The settings that some layer wrote, by key.
    pub(super) settings: BTreeMap<String, Wanted>,
    pub(super) image_pinned: bool,
    /// The keys whose value depends on more than the configuration file.
    pub(super) layered: BTreeSet<String>,
    pub(super) edited: bool,
    /// Before an edit since the last start, its commands may have run on the host.
    pub(super) was_local: bool,
}

impl Policy {
    pub(super) fn text(&self, key: &str) -> Option<&Template> {
        match self.settings.get(key)? {
            Wanted::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn backend(&self) -> Backend {
        let written = self.text("backend").map(|text| text.0.as_str());
        let found = Backend::ALL
            .iter()
            .find(|backend| Some(backend.as_str()) == written);
        found.copied().unwrap_or_default()
    }

    pub(super) fn is_local(&self) -> bool {
        self.backend() == Backend::Local
    }

    fn add_vars(&mut self, vars: &Vars) {
        let settings = vars
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix("terminal.")?, value)));
        for (key, value) in settings.filter(|(key, _)| *key != "image_pinned") {
            self.settings
                .insert(key.to_owned(), Wanted::Text(value.clone()));
            self.layered.insert(key.to_owned());
        }
    }

    fn add_file(&mut self, file: &Terminal, managed: bool) {
        let text = |text: String| Wanted::Text(Template(text));
        let mut written: Vec<_> = file
            .texts()
            .map(|(key, v)| (key, Wanted::Text(v.clone())))
            .collect();
        written.extend(
            file.backend
                .map(|backend| ("backend", text(backend.to_string()))),
        );
        written.extend(
            file.timeout
                .map(|seconds| ("timeout", text(seconds.to_string()))),
        );
        if !file.mounts.is_empty() {
            written.push(("mounts", Wanted::List(file.mounts.clone())));
        }
        if !file.env.is_empty() {
            let mut merged = match self.settings.get("env") {
                Some(Wanted::Map(earlier)) => earlier.clone(),
                _ => BTreeMap::new(),
            };
            merged.extend(file.env.clone());
            written.push(("env", Wanted::Map(merged)));
        }
        self.layered.extend(file.null.iter().cloned());
        for (key, value) in written {
            self.settings.insert(key.to_owned(), value);
            self.layered.extend(managed.then(|| key.to_owned()));
        }
    }
}

impl Model {
    /// A profile's present files, less what damage has taken from them.
    pub(super) fn files(&self, profile: &str) -> ProfileSpec {
        let mut spec = self.profiles[profile]
            .versions
            .last()
            .cloned()
            .unwrap_or_default();
        if spec.config_file.is_some() {
            spec = ProfileSpec {
                env: spec.env,
                env_file: spec.env_file,
                config_file: spec.config_file,
                ..ProfileSpec::default()
            };
        }
        if spec.env_file.is_some() {
            spec.env = Vars::default();
        }
        spec
    }

    /// `None` if nothing may run for the profile.
    pub(super) fn policy(&self, profile: &str) -> Option<Policy> {
        let (files, managed) = (self.files(profile), &self.setup.managed);
        let broken = |damage| matches!(damage, Some(Damage::Unreadable | Damage::Unparseable));
        if broken(files.config_file) || (broken(files.env_file) && managed.backend.is_none()) {
            return None;
        }
        let no_vars = Vars::default();
        let launch = if profile == LAUNCH_PROFILE {
            &self.setup.launch
        } else {
            &no_vars
        };
        let is_choice = |image: &Template| image.name() != Some(Reference::DEFAULT_IMAGE);
        let mut policy = Policy {
            edited: self.profiles[profile].edited,
            image_pinned: files.env.get("terminal.image").is_some()
                || launch.get("terminal.image").is_some_and(is_choice)
                || files.terminal.image.is_some()
                || managed.image.is_some(),
            ..Policy::default()
        };
        let add_layers = |policy: &mut Policy, files: &ProfileSpec| {
            policy.add_vars(&files.env);
            policy.add_vars(launch);
            policy.add_file(&files.terminal, false);
            policy.add_file(managed, true);
        };
        add_layers(&mut policy, &files);
        policy.was_local = policy.edited
            && self.profiles[profile].versions.iter().any(|files| {
                let mut earlier = Policy::default();
                add_layers(&mut earlier, files);
                earlier.is_local() || files.env_file.or(files.config_file).is_some()
            });
        Some(policy)
    }
}
