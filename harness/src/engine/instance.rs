//! A running subject with its files: starts it, edits its profiles, restarts it.

use std::{
    collections::BTreeMap,
    fs,
    ops::{Deref, DerefMut},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    values::Values,
    witness::{Upstream, Witness},
};
use crate::{
    Subject,
    adapter::{
        Adapter, Error, Result, Runtime,
        runtime::{Capabilities, End, Feature, PolicyFiles, Prepare, Profile, Settings},
    },
    role,
    scenario::schedule::{
        Action, Damage, LAUNCH_PROFILE, List, ProfileSpec, Scan, Schedule, Terminal, Vars,
    },
    subject::Scratch,
};

/// Neither YAML, TOML, JSON nor INI accepts this.
const UNPARSEABLE: &str = "terminal: [\"never closed\n\t{{{ : }\n";

/// A subject's processes and files, which can outlast a schedule.
///
/// The fields drop in order: the processes end before their folder goes.
pub(super) struct Running {
    adapter: Option<Box<dyn Adapter>>,
    pub(super) upstream: Option<Upstream>,
    pub(super) witness: Witness,
    pub(super) scratch: Scratch,
    /// Each profile's damaged files, which are removed before the adapter writes them again.
    damaged: BTreeMap<String, Vec<PathBuf>>,
    /// How long its latest start took.
    start_time: Duration,
}

impl Running {
    pub(super) fn runtime(&self) -> Result<&dyn Runtime> {
        let runtime = self.adapter.as_deref().and_then(Adapter::runtime);
        runtime.ok_or_else(|| Error::Broken("the adapter no longer declares a runtime".to_owned()))
    }

    /// Ends the activities with these `ids`. False if that fails, or takes so long that a new start is quicker.
    pub(super) fn comes_to_rest(&self, ids: &[String]) -> bool {
        const LEAST: Duration = Duration::from_secs(5);
        let (Some(adapter), Ok(runtime)) = (&self.adapter, self.runtime()) else {
            return false;
        };
        adapter.set_deadline(Some(Instant::now() + LEAST + self.start_time));
        let have_ended = ids.iter().all(|id| {
            runtime
                .end(&End {
                    activity: id.clone(),
                    ..End::default()
                })
                .is_ok()
        });
        adapter.set_deadline(None);
        have_ended
    }
}

/// A subject, as one schedule has it.
pub(super) struct Instance<'a> {
    pub(super) running: Running,
    pub(super) values: Values,
    pub(super) capabilities: &'a Capabilities,
    pub(super) subject: &'a Subject,
    schedule: &'a Schedule,
    /// The profiles as the next boot will write them.
    pub(super) profiles: BTreeMap<&'a str, &'a ProfileSpec>,
    /// The profiles of the schedules that are to share its start.
    pub(super) others: Vec<Profile>,
}

impl Deref for Instance<'_> {
    type Target = Running;
    fn deref(&self) -> &Running {
        &self.running
    }
}

impl DerefMut for Instance<'_> {
    fn deref_mut(&mut self) -> &mut Running {
        &mut self.running
    }
}

impl<'a> Instance<'a> {
    /// Lays out the scratch folder. Nothing runs until [`boot`](Self::boot).
    pub(super) fn new(
        schedule: &'a Schedule,
        subject: &'a Subject,
        capabilities: &'a Capabilities,
        is_shared: bool,
    ) -> Result<Self> {
        let calls_upstream = is_shared
            || schedule
                .all_steps()
                .any(|it| it.action.list() == Some(List::Upstream));
        let scratch = subject.scratch()?;
        fs::create_dir(scratch.runtime())?;
        let running = Running {
            adapter: None,
            upstream: calls_upstream.then(Upstream::start).transpose()?,
            witness: Witness::install(&scratch)?,
            scratch,
            damaged: BTreeMap::new(),
            start_time: Duration::ZERO,
        };
        Self::of(running, schedule, subject, capabilities)
    }

    pub(super) fn of(
        running: Running,
        schedule: &'a Schedule,
        subject: &'a Subject,
        capabilities: &'a Capabilities,
    ) -> Result<Self> {
        if schedule.names_tools() && !subject.allows_named_tools {
            let why = "it calls a tool by name, which needs `--allow-named-tools`";
            return Err(Error::NotRun(why.to_owned()));
        }
        // Only a run's credential is kept off command lines, and reading them slows each probe.
        let scans_arguments = schedule
            .all_steps()
            .any(|it| matches!(it.action, Action::Scan(Scan::Arguments, _)))
            || schedule.begins().any(|begin| begin.grant.is_some());
        running.witness.record_lineage(scans_arguments)?;
        let profiles = schedule.setup.profiles.iter();
        Ok(Self {
            values: Values::new(schedule, &running.scratch, capabilities),
            running,
            capabilities,
            subject,
            schedule,
            profiles: profiles.map(|(name, spec)| (name.as_str(), spec)).collect(),
            others: Vec::new(),
        })
    }

    pub(super) fn take_stderr(&self) -> Result<Vec<u8>> {
        let written = self.adapter.as_deref().map(Adapter::take_stderr);
        written.unwrap_or(Ok(Vec::new()))
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.capabilities.features.contains(&feature)
    }

    /// Starts the subject, after ending it if it runs.
    pub(super) fn boot(&mut self) -> Result<()> {
        self.adapter = None;
        let began = Instant::now();
        let setup = &self.schedule.setup;
        let mut launch = self.variables(&setup.launch)?;
        let mut hooks = Vec::new();
        if setup.startup_files {
            // A runtime must strip these names in any letter case.
            let cases = |name: &str| {
                let lower = name.to_lowercase();
                let mixed = name.chars().take(1).chain(lower.chars().skip(1)).collect();
                [name.to_owned(), lower, mixed]
            };
            let credential = role::variable(role::CREDENTIAL, self.capabilities);
            let exported: Vec<_> = credential.iter().flat_map(|name| cases(name)).collect();
            let hook = self.witness.plant_hooks(&self.scratch.home(), &exported)?;
            let names = ["BASH_ENV", "ENV"].map(str::to_owned);
            hooks.extend(names.map(|name| (name, hook.to_string_lossy().into_owned())));
        }
        let mut specs = Vec::from_iter(self.profiles.clone());
        specs.sort_by_key(|(name, _)| *name != LAUNCH_PROFILE);
        let profiles = specs.iter().map(|(name, spec)| self.profile(name, spec));
        let mut profiles = profiles.collect::<Result<Vec<_>>>()?;
        for other in self.others.clone() {
            match profiles.iter_mut().find(|own| own.name == other.name) {
                Some(own) => own.env.extend(other.env),
                None => profiles.push(other),
            }
        }
        // A hook can be named in a `.env` as well as in the launch environment.
        launch.extend(hooks.clone());
        for profile in &mut profiles {
            profile.env.extend(hooks.clone());
        }
        let request = Prepare {
            profiles,
            dir: self.scratch.runtime(),
            mode: setup.mode,
            timeout: self.subject.timeout.as_secs_f64(),
            managed: self.settings(&setup.managed)?,
            environment: self.subject.environment(&self.scratch, &launch),
            upstream: self.upstream.as_ref().map(Upstream::url),
        };

        let unreadable = Some(Damage::Unreadable);
        let unprivileged = (self.schedule.profile_versions())
            .any(|(_, spec)| spec.env_file == unreadable || spec.config_file == unreadable);
        self.adapter = Some(self.subject.start(&request.environment, unprivileged)?);
        let mut files = self.runtime()?.prepare(&request)?.files;
        for (name, spec) in specs {
            self.damage(name, spec, files.remove(name).unwrap_or_default())?;
        }
        self.runtime()?.start()?;
        self.start_time = began.elapsed();
        Ok(())
    }

    pub(super) fn put(&mut self, name: &'a str, spec: &'a ProfileSpec) -> Result<()> {
        self.profiles.insert(name, spec);
        let profile = self.profile(name, spec)?;
        let files = self.runtime()?.put(&profile)?;
        self.damage(name, spec, files)
    }

    /// Whether some profile's files are damaged, which is a reason to refuse an activity.
    pub(super) fn has_damage(&self) -> bool {
        self.profiles
            .values()
            .any(|spec| spec.env_file.or(spec.config_file).is_some())
    }

    pub(super) fn variables(&mut self, vars: &Vars) -> Result<BTreeMap<String, String>> {
        let mut variables = BTreeMap::new();
        for (name, value) in vars.iter() {
            variables.insert(self.variable(name)?, self.values.mint(value)?);
        }
        Ok(variables)
    }

    pub(super) fn variable(&self, name: &str) -> Result<String> {
        role::variable(name, self.capabilities)
            .ok_or_else(|| Error::Unsupported(super::reasons::role(name)))
    }

    /// The profile for the adapter to write, with the way cleared for it.
    fn profile(&mut self, name: &str, spec: &ProfileSpec) -> Result<Profile> {
        for file in self.damaged.remove(name).unwrap_or_default() {
            fs::remove_file(file)?;
        }
        Ok(Profile {
            env: self.variables(&spec.env)?,
            terminal: self.settings(&spec.terminal)?,
            exclude: spec
                .exclude
                .iter()
                .map(|name| self.variable(name))
                .collect::<Result<_>>()?,
            ..spec.policy_only(name)
        })
    }

    fn settings(&mut self, terminal: &Terminal) -> Result<Settings> {
        let values = &mut self.values;
        let mut settings = Settings::new();
        let mut set = |key: &str, value: Value| settings.insert(key.to_owned(), value);
        for key in &terminal.null {
            set(key, Value::Null);
        }
        for (key, value) in terminal.texts() {
            set(key, values.mint(value)?.into());
        }
        if let Some(backend) = terminal.backend {
            set("backend", backend.as_str().into());
        }
        if let Some(seconds) = terminal.timeout {
            set("timeout", seconds.into());
        }
        if !terminal.mounts.is_empty() {
            let mounts = terminal.mounts.iter().map(|mount| values.mint(mount));
            set("mounts", mounts.collect::<Result<_>>()?);
        }
        if !terminal.env.is_empty() {
            let env = terminal
                .env
                .iter()
                .map(|(k, v)| Ok((k.clone(), values.mint(v)?)));
            set("env", env.collect::<Result<_>>()?);
        }
        if let Some(Value::String(image)) = settings.get("image") {
            self.witness.add_image(image);
        }
        Ok(settings)
    }

    fn damage(&mut self, profile: &str, spec: &ProfileSpec, files: PolicyFiles) -> Result<()> {
        for (what, damage, file) in [
            (".env", spec.env_file, files.env),
            ("configuration file", spec.config_file, files.config),
        ] {
            let Some(damage) = damage else { continue };
            let file = file.map_or_else(|| Error::lacks(&format!("{what} to damage")), Ok)?;
            let file = self.own_file(&file)?;
            match damage {
                Damage::Missing => {
                    fs::remove_file(&file)?;
                    continue;
                }
                Damage::Unparseable => fs::write(&file, UNPARSEABLE)?,
                Damage::Unreadable => {
                    fs::set_permissions(&file, fs::Permissions::from_mode(0o000))?;
                    if self.subject.can_read(&file)? {
                        let why = "the subject can read a file of mode 000 on this system";
                        return Err(Error::NotRun(why.to_owned()));
                    }
                }
            }
            self.damaged
                .entry(profile.to_owned())
                .or_default()
                .push(file);
        }
        Ok(())
    }

    /// `file`, if it exists in the scratch folder. The harness changes no other.
    fn own_file(&self, file: &Path) -> Result<PathBuf> {
        let real = file.canonicalize().ok();
        real.filter(|real| real.starts_with(self.scratch.root()) && real.is_file())
            .ok_or_else(|| {
                let file = file.display();
                Error::Broken(format!(
                    "the adapter names {file}, which is no file in the scratch folder"
                ))
            })
    }
}
