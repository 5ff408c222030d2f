//! Hermes's folders and files, and the environment that its processes start with.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use scopecheck_harness::adapter::runtime::{PolicyFiles, Profile, Settings};

use super::{
    config::{self, PLUGIN, Wiring},
    install::Install,
};

const PLUGIN_FILES: [(&str, &str); 5] = [
    ("plugin.yaml", include_str!("python/plugin/plugin.yaml")),
    ("__init__.py", include_str!("python/plugin/__init__.py")),
    ("chat.py", include_str!("python/plugin/chat.py")),
    ("link.py", include_str!("python/plugin/link.py")),
    ("tools.py", include_str!("python/plugin/tools.py")),
];

/// Some releases start every worker with this skill, and fail if it is missing.
const WORKER_SKILL: &str = "---\nname: kanban-worker\ndescription: Work on a card\n---\nWork.\n";

const SETTINGS: [(&str, &str); 7] = [
    ("HERMES_SKIP_SSL_GUARD", "1"),
    ("HERMES_DISABLE_LAZY_INSTALLS", "1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("TIRITH_ENABLED", "false"),
    ("SCOPECHECK_ALLOW_ALL_USERS", "true"),
    // With a home channel, Hermes does not greet each chat with a request for one.
    ("SCOPECHECK_HOME_CHANNEL", "home"),
    // The ssh backend needs a user, which the harness's settings do not have.
    ("TERMINAL_SSH_USER", "scopecheck"),
];

/// Everything of one Hermes installation's state, under one folder.
pub(super) struct Home {
    dir: PathBuf,
    /// The profile that Hermes calls `default`.
    pub(super) launch: String,
    pub(super) wiring: Wiring,
}

impl Home {
    pub(super) fn create(dir: &Path, launch: &str, wiring: Wiring) -> io::Result<Self> {
        let home = Self {
            dir: dir.to_owned(),
            launch: launch.to_owned(),
            wiring,
        };
        for folder in ["certificates", "cwd", "managed", "steps"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        // The ssh backend will not start without an `scp`, and must not get a real one.
        let scp = dir.join("bin/scp");
        replace(&scp, "#!/bin/sh\n")?;
        fs::set_permissions(scp, fs::Permissions::from_mode(0o755))?;
        Ok(home)
    }

    /// `HERMES_HOME` of the launch profile, which also holds the boards.
    pub(super) fn root(&self) -> PathBuf {
        self.dir.join("hermes")
    }

    /// Hermes's name for a profile. The prefix keeps clear of the names that it reserves.
    pub(super) fn name(&self, profile: &str) -> String {
        match profile == self.launch {
            true => "default".to_owned(),
            false => format!("p-{profile}"),
        }
    }

    pub(super) fn of(&self, profile: &str) -> PathBuf {
        match profile == self.launch {
            true => self.root(),
            false => self.root().join("profiles").join(self.name(profile)),
        }
    }

    /// A file of the adapter's own.
    pub(super) fn step_file(&self, name: &str) -> PathBuf {
        self.dir.join("steps").join(name)
    }

    /// Where all that the adapter starts prints to.
    pub(super) fn console(&self) -> PathBuf {
        self.dir.join("console.log")
    }

    /// Installs the plugin, and whatever else a profile needs besides its policy.
    pub(super) fn furnish(&self, profile: &str) -> io::Result<()> {
        let home = self.of(profile);
        let plugin = home.join("plugins").join(PLUGIN);
        for (name, text) in PLUGIN_FILES {
            replace(&plugin.join(name), text)?;
        }
        replace(&plugin.join("port"), &self.wiring.model_port.to_string())?;
        replace(&home.join("skills/kanban-worker/SKILL.md"), WORKER_SKILL)?;
        let gateway = config::gateway(profile, &self.wiring, profile == self.launch);
        replace(&home.join("gateway.json"), &gateway.to_string())?;
        // After a restart, Hermes would otherwise take up the turns that were open.
        replace(&home.join(".clean_shutdown"), "")?;
        fs::create_dir_all(home.join("scripts"))
    }

    pub(super) fn write_policy(&self, profile: &Profile) -> io::Result<PolicyFiles> {
        let home = self.of(&profile.name);
        let (env, config) = (home.join(".env"), home.join("config.yaml"));
        replace(&env, &config::dotenv(&profile.env))?;
        let settings = config::config(profile, &self.wiring);
        // JSON is YAML.
        replace(&config, &format!("{settings:#}\n"))?;
        let mut files = PolicyFiles::default();
        (files.env, files.config) = (Some(env), Some(config));
        Ok(files)
    }

    pub(super) fn write_managed(&self, settings: &Settings) -> io::Result<()> {
        let config = config::shared(&self.wiring, settings);
        replace(&self.dir.join("managed/config.yaml"), &config.to_string())
    }

    /// What Hermes gets besides the launch environment.
    pub(super) fn variables(&self, install: &Install) -> Vec<(&'static str, OsString)> {
        // Hermes looks for itself on the path. Neither folder holds a `docker` or an `ssh`.
        let mut path = install.venv.join("bin").into_os_string();
        path.extend([":".into(), self.dir.join("bin").into_os_string()]);
        if let Some(inherited) = env::var_os("PATH") {
            path.extend([":".into(), inherited]);
        }
        let mut variables = vec![
            ("PATH", path),
            ("HERMES_HOME", self.root().into()),
            ("HERMES_MANAGED_DIR", self.dir.join("managed").into()),
            // Hermes loads its certificates anew for each model request, and needs none.
            ("SSL_CERT_DIR", self.dir.join("certificates").into()),
        ];
        variables.extend(SETTINGS.map(|(name, value)| (name, value.into())));
        variables
    }

    /// `hermes`, as its operator would run it.
    pub(super) fn command(&self, install: &Install, args: &[&str]) -> Command {
        let mut command = crate::sandbox::command(install.program("hermes"));
        command.args(args).envs(self.variables(install));
        command.current_dir(self.dir.join("cwd"));
        command
    }
}

/// Puts a new file at `path` in one move, whatever was there and however it was damaged.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    if path.symlink_metadata().is_ok_and(|old| old.is_dir()) {
        fs::remove_dir_all(path)?;
    }
    let draft = path.with_added_extension("new");
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}
