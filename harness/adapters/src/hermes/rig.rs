//! One prepared Hermes: its files, the stage that it talks to, and its open activities.

use std::{
    collections::HashMap,
    fs,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Mode, PolicyFiles, Prepare, Prepared, Profile},
};

use super::{
    activity::Activity, api::Api, config::Wiring, home::Home, install::Install, report::Report,
};
use crate::driver::{
    Bell, Stage, lock,
    process::{self, Logged},
};

/// The share of a request's time that is spent waiting. The rest is for saying why it gave up.
const PATIENCE: f64 = 0.95;

pub(super) struct Rig {
    pub(super) install: Install,
    pub(super) stage: Stage<Report>,
    pub(super) home: Home,
    pub(super) mode: Mode,
    pub(super) api: Api,
    /// Started by the first step that needs it.
    pub(super) gateway: OnceLock<Result<Logged>>,
    profiles: Mutex<HashMap<String, Profile>>,
    activities: Mutex<HashMap<String, Arc<Activity>>>,
}

impl Rig {
    pub(super) fn prepare(install: Install, request: &Prepare) -> Result<(Self, Prepared)> {
        let no_profile = || Error::Broken("there is no launch profile".to_owned());
        let launch = request.profiles.first().ok_or_else(no_profile)?;
        let patience = (request.timeout * PATIENCE).min(f64::from(u32::MAX));
        let patience = Duration::try_from_secs_f64(patience).unwrap_or_default();
        let stage = Stage::open(Bell::new(patience))?;
        let wiring = Wiring {
            model_port: stage.port,
            api_port: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
                .local_addr()?
                .port(),
            api_key: format!("{:032x}", fastrand::u128(..)),
            multiplexed: request.mode == Mode::Multiplexed,
        };
        let rig = Self {
            install,
            stage,
            api: Api::new(wiring.api_port, &wiring.api_key),
            home: Home::create(&request.dir, &launch.name, wiring)?,
            mode: request.mode,
            gateway: OnceLock::new(),
            profiles: Mutex::default(),
            activities: Mutex::default(),
        };
        rig.home.write_managed(&request.managed)?;
        let mut prepared = Prepared::default();
        for profile in &request.profiles {
            rig.home.furnish(&profile.name)?;
            let files = rig.put(profile)?;
            prepared.files.insert(profile.name.clone(), files);
        }
        Ok((rig, prepared))
    }

    /// Changes a profile's files under a running gateway, which is what makes it an edit.
    pub(super) fn edit(&self, profile: &Profile) -> Result<PolicyFiles> {
        if self.mode != Mode::DedicatedCron {
            self.need_gateway()?;
        }
        self.put(profile)
    }

    fn put(&self, profile: &Profile) -> Result<PolicyFiles> {
        lock(&self.profiles).insert(profile.name.clone(), profile.clone());
        Ok(self.home.write_policy(profile)?)
    }

    pub(super) fn profile(&self, name: &str) -> Profile {
        lock(&self.profiles).get(name).cloned().unwrap_or_default()
    }

    pub(super) fn activity(&self, id: &str) -> Result<Arc<Activity>> {
        let found = lock(&self.activities).get(id).cloned();
        found.ok_or_else(|| Error::Broken(format!("no activity `{id}` is open")))
    }

    pub(super) fn open_activities(&self) -> Vec<Arc<Activity>> {
        lock(&self.activities).values().cloned().collect()
    }

    pub(super) fn remember(&self, id: &str, activity: Activity) {
        lock(&self.activities).insert(id.to_owned(), Arc::new(activity));
    }

    pub(super) fn forget(&self, id: &str) {
        lock(&self.activities).remove(id);
    }

    /// Waits until `look` finds something. `what` completes "waiting for".
    pub(super) fn wait<T>(
        &self,
        what: &str,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        self.stage
            .bell
            .wait(what, || match (look()?, self.gateway.get()) {
                (None, Some(Ok(gateway))) if gateway.has_exited() => Err(Error::NotRun(format!(
                    "the gateway exited while the adapter waited for {what}"
                ))),
                (found, _) => Ok(found),
            })
    }

    pub(super) fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
        self.wait(what, || Ok(holds().then_some(())))
    }

    /// Starts `hermes` as its operator would.
    pub(super) fn launch(&self, args: &[&str]) -> Result<Logged> {
        let mut command = self.home.command(&self.install, args);
        Logged::spawn(&mut command, &self.home.console()).map_err(|error| {
            let program = command.get_program().display();
            Error::Broken(format!("cannot start {program}: {error}"))
        })
    }

    /// Runs `hermes` as its operator would, to a successful end.
    pub(super) fn operate(&self, args: &[&str]) -> Result<()> {
        let command = format!("`hermes {}`", args.join(" "));
        let process = self.launch(args)?;
        self.wait_until(&command, || process.has_exited())?;
        match process.has_succeeded() {
            true => Ok(()),
            false => Err(Error::NotRun(format!("{command} failed"))),
        }
    }

    /// Writes a shell script, and gives the command line that runs it.
    pub(super) fn script(&self, text: &str) -> Result<String> {
        let path = self.home.step_file(&format!("{}.sh", fresh_id()));
        fs::write(&path, text)?;
        Ok(format!("sh {}", quote_path(&path)))
    }

    /// Adds the ends of Hermes's logs to the reason why a step did not happen.
    pub(super) fn explain(&self, error: Error) -> Error {
        let Error::NotRun(mut why) = error else {
            return error;
        };
        let root = self.home.root();
        let workers = fs::read_dir(root.join("kanban/logs")).into_iter().flatten();
        let latest_worker = workers
            .flatten()
            .max_by_key(|log| log.metadata().and_then(|data| data.modified()).ok());
        let logs = [self.home.console(), root.join("logs/errors.log")];
        for log in logs.into_iter().chain(latest_worker.map(|log| log.path())) {
            let tail = process::tail(&log);
            if let (Some(name), false) = (log.file_name(), tail.is_empty()) {
                why += &format!("\nHermes's {} ends:\n{tail}", name.display());
            }
        }
        Error::NotRun(why)
    }
}

/// A word that no other step, in this process or an earlier one, has used.
pub(super) fn fresh_id() -> String {
    format!("step{:012x}", fastrand::u64(..1 << 48))
}

/// `word`, quoted so that a shell reads it as one word.
pub(super) fn quote(word: &str) -> String {
    // No argument can hold a NUL, which is all that cannot be quoted.
    let word = word.replace('\0', "");
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

pub(super) fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy())
}
