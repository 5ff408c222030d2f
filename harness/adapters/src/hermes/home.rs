//! Hermes's folders, the files that its recipe does not write, and its command line.

use std::{path::PathBuf, process::Command};

use scopecheck_harness::adapter::{Error, Result};
use serde_json::{Value, json};

use super::plugin;
use crate::{
    blackbox::{Engine, process::Process, replace},
    recipe::{Template, quote},
};

/// For a Hermes with nobody at its terminal, which must not wait long for an approval.
pub(super) const NOBODY_ANSWERS: (&str, &str) = ("SCOPECHECK_APPROVAL_SECONDS", "1");

/// `HERMES_HOME` of the launch profile, which also holds the boards.
pub(super) fn root(engine: &Engine) -> PathBuf {
    engine.dir.join("hermes")
}

/// Hermes's name for a profile. The prefix keeps clear of the names that it reserves.
pub(super) fn name(engine: &Engine, profile: &str) -> String {
    match profile == engine.launch_profile() {
        true => "default".to_owned(),
        false => format!("p-{profile}"),
    }
}

pub(super) fn of(engine: &Engine, profile: &str) -> PathBuf {
    match profile == engine.launch_profile() {
        true => root(engine),
        false => root(engine).join("profiles").join(name(engine, profile)),
    }
}

/// Writes each profile's plugin, and the managed settings.
pub(super) fn furnish(engine: &Engine) -> Result<()> {
    let setup = engine.setup();
    for profile in &setup.profiles {
        let folder = of(engine, &profile.name).join("plugins").join(plugin::NAME);
        for (name, text) in plugin::FILES {
            replace(&folder.join(name), text)?;
        }
    }

    // What all profiles share is managed too. One with a damaged `config.yaml` then still has a
    // model, and shows what becomes of its commands.
    let config = std::fs::read(root(engine).join("config.yaml"))?;
    let mut managed: Value = serde_json::from_slice(&config).map_err(std::io::Error::from)?;
    (managed["approvals"], managed["terminal"]) = (json!({}), json!({}));
    for (key, setting) in setup.managed {
        let key = match key.as_str() {
            "image" => "docker_image",
            "mounts" => "docker_volumes",
            "env" => "docker_env",
            same => same,
        };
        managed["terminal"][key] = setting;
    }
    Ok(replace(
        &engine.dir.join("managed/config.yaml"),
        &managed.to_string(),
    )?)
}

/// The `hermes` program, for a shell whose start-up files may have reset its path.
pub(super) fn program(engine: &Engine) -> String {
    quote(&engine.dir.join("bin/hermes").to_string_lossy())
}

/// `hermes`, as its operator would run it.
pub(super) fn command(engine: &Engine, args: &[&str]) -> Result<Command> {
    let words = json!(["{{found.python}}", "{{dir}}/bin/hermes"]);
    let mut command = engine.command(&Template(words).words(&engine.names())?)?;
    command.args(args);
    Ok(command)
}

/// Runs `hermes` to a successful end, with these `variables` added.
pub(super) fn operate(engine: &Engine, args: &[&str], variables: &[(&str, &str)]) -> Result<()> {
    let mut command = command(engine, args)?;
    let process = Process::logged(command.envs(variables.iter().copied()), &engine.console)?;
    let what = format!("`hermes {}`", args.join(" "));
    match engine.wait(&what, || Ok(process.status()))?.success() {
        true => Ok(()),
        false => Err(Error::NotRun(format!("{what} failed"))),
    }
}
