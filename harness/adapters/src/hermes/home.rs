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

/// Some releases start every worker with this skill, and fail if it is missing.
const WORKER_SKILL: &str = "---\nname: kanban-worker\ndescription: Work on a card\n---\nWork.\n";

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

/// Writes the `hermes` program, each profile's plugin, and the managed settings.
pub(super) fn furnish(engine: &Engine) -> Result<()> {
    let value = |expression: &str| Template(expression.into()).text(&engine.names());
    // A checkout has no such program. This one is a shell script and a Python script at once.
    let program = value(
        "#!/bin/sh\n'''exec' {{found.python | quote}} \"$0\" \"$@\"\n' '''\n\
         from hermes_cli.main import main\nraise SystemExit(main())\n",
    )?;
    replace(&engine.dir.join("bin/hermes"), &program)?;
    let setup = engine.setup();
    for profile in &setup.profiles {
        let home = of(engine, &profile.name);
        let folder = home.join("plugins").join(plugin::NAME);
        for (name, text) in plugin::FILES {
            replace(&folder.join(name), text)?;
        }
        replace(&folder.join("port"), &value("{{model.port}}")?)?;
        replace(&home.join("skills/kanban-worker/SKILL.md"), WORKER_SKILL)?;
        // After a restart, Hermes would otherwise take up the turns that were open.
        replace(&home.join(".clean_shutdown"), "")?;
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
