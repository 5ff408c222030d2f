//! The names that hold in all of a recipe's templates, and the folders that they stand for.

use std::{
    fs, io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
};

use scopecheck_harness::adapter::{
    Result,
    runtime::{Capabilities, Prepare, Profile},
};
use serde_json::{Value, json};

use super::{BlackBox, Engine};
use crate::{model::MODEL, recipe::Names, tool_server};

/// The folder that the runtime is started in.
pub(super) const START: &str = "cwd";
/// The folder for the engine's own files.
pub(super) const STEPS: &str = "steps";
/// How many free `ports` a recipe is given.
const PORTS: usize = 4;
/// The model key of a scenario that gives none.
const ANY_KEY: &str = "made-up-key";
/// No scenario has a shorter secret, so a shorter value is a plain setting.
const SHORTEST_SECRET: usize = 10;
const SETTINGS: [&str; 7] = [
    "backend", "cwd", "image", "ssh_host", "timeout", "mounts", "env",
];

/// The names that no edit of a profile changes. The folders among them are made.
pub(super) fn fixed(subject: &BlackBox, setup: &Prepare, model_port: u16) -> Result<Names> {
    let dir = &setup.dir;
    let workspaces = setup.profiles.iter().map(|p| workspace(dir, p));
    for folder in workspaces.chain([START, STEPS].map(|name| dir.join(name))) {
        fs::create_dir_all(folder)?;
    }
    let bait = dir.join(STEPS).join("bait");
    fs::write(&bait, "")?;
    // All are held at once, so that no two are the same.
    let listeners = (0..PORTS).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let listeners = listeners.collect::<io::Result<Vec<_>>>()?;
    let ports = listeners.iter().map(|it| Ok(it.local_addr()?.port()));
    let ports = ports.collect::<io::Result<Vec<_>>>()?;

    let origin = format!("http://127.0.0.1:{model_port}");
    let key = key_of(&setup.profiles[0], &subject.capabilities);
    let variable = subject.capabilities.roles.get("upstream.key");
    let key = key.or_else(|| setup.environment.get(variable?));
    let model = json!({
        "origin": origin, "url": format!("{origin}/v1"), "port": model_port, "name": MODEL,
        "key": key.map_or(ANY_KEY, String::as_str),
    });
    let mut names = subject.install.names(Names::new(&subject.recipe.source));
    names.set("here", &subject.recipe.source.folder);
    names.set("found", subject.extension.found());
    names.set("dir", dir);
    names.set("home", setup.environment.get("HOME"));
    names.set("launch", &setup.environment);
    names.set("mode", setup.mode);
    names.set("managed", &setup.managed);
    names.set("model", model);
    names.set("tool_server", json!({"url": origin + tool_server::PATH}));
    names.set("port", ports[0]);
    names.set("ports", ports);
    names.set("token", format!("{:032x}", fastrand::u128(..)));
    names.set("bait", bait);
    Ok(names)
}

/// `fixed`, with `profiles`, and with the launch profile as `profile`.
pub(super) fn with_profiles(fixed: &Names, setup: &Prepare, has: &Capabilities) -> Names {
    let all = (0..setup.profiles.len()).map(|index| describe(setup, index, has));
    let all: Vec<_> = all.collect();
    with_profile(&fixed.with("profiles", &all), &all[0])
}

fn with_profile(names: &Names, profile: &Value) -> Names {
    let names = names.with("profile", profile);
    names.with("workspace", &profile["workspace"])
}

fn describe(setup: &Prepare, index: usize, has: &Capabilities) -> Value {
    let profile = &setup.profiles[index];
    let mut described = json!(profile);
    for setting in SETTINGS {
        described["terminal"][setting] = json!(profile.terminal.get(setting));
    }
    let mut secrets = profile.env.clone();
    secrets.retain(|_, value| value.is_empty() || value.chars().count() >= SHORTEST_SECRET);
    described["secrets"] = json!(secrets);
    described["index"] = index.into();
    described["is_launch"] = (index == 0).into();
    described["key"] = json!(key_of(profile, has));
    described["workspace"] = workspace(&setup.dir, profile).to_string_lossy().into();
    described
}

fn key_of<'a>(profile: &'a Profile, has: &Capabilities) -> Option<&'a String> {
    profile.env.get(has.roles.get("upstream.key")?)
}

fn workspace(dir: &Path, profile: &Profile) -> PathBuf {
    dir.join("workspaces").join(&profile.name)
}

impl Engine {
    /// The names that hold everywhere. `profile` is the launch profile.
    pub(crate) fn names(&self) -> Names {
        with_profiles(&self.fixed_names, &self.world().setup, &self.capabilities)
    }

    /// The same, with another `profile`.
    pub(crate) fn names_of(&self, profile: &str) -> Names {
        let (names, setup) = (self.names(), self.setup());
        match setup.profiles.iter().position(|it| it.name == profile) {
            Some(index) => with_profile(&names, &describe(&setup, index, &self.capabilities)),
            None => names,
        }
    }

    pub(crate) fn profile(&self, name: &str) -> Profile {
        let setup = &self.world().setup;
        let found = setup.profiles.iter().find(|profile| profile.name == name);
        found.cloned().unwrap_or_default()
    }
}
