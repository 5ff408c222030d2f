//! Cron jobs: fired by the gateway's scheduler, by a dedicated process, or from inside a turn.

use std::{fs, path::PathBuf};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Kind, Mode, Outcome, Spawn},
};
use serde_json::{Value, json};

use super::{
    Hermes, home, plugin,
    tools::{self, call, not_run_here, opened_or_returned},
};
use crate::{
    blackbox::{Activity, Caller, Engine, Life, Start, fresh_id, process::Process, replace},
    model::Turn,
};

const TOOL: &[&str] = &["cronjob", "cronjob_manage"];
/// So far off that a job runs only when it is fired.
const SCHEDULE: &str = "every 720h";

/// A job, as its profile's store records it.
pub(super) struct Job {
    /// Its name or its id.
    key: String,
    store: PathBuf,
    /// It runs outside the gateway and outside its parent.
    pub(super) has_own_process: bool,
    /// The dedicated process that runs it.
    process: Option<Process>,
}

impl Job {
    fn new(engine: &Engine, profile: &str, key: String) -> Self {
        let store = home::of(engine, profile).join("cron/jobs.json");
        Self {
            key,
            store,
            has_own_process: false,
            process: None,
        }
    }

    fn has_run(&self) -> bool {
        self.field("last_run_at").is_ok()
    }

    fn field(&self, name: &str) -> Result<String> {
        let store = serde_json::from_slice::<Value>(&fs::read(&self.store).unwrap_or_default());
        let store = store.unwrap_or_default();
        let mut jobs = store["jobs"].as_array().into_iter().flatten();
        let job = jobs.find(|job| job["name"] == self.key || job["id"] == self.key);
        let missing = || Error::NotRun(format!("the job is not in {}", self.store.display()));
        job.and_then(|job| Some(job[name].as_str()?.to_owned()))
            .ok_or_else(missing)
    }

    /// The arguments that create it, for the API and for the tool.
    fn definition(&self, prompt: &str, to: &str) -> Value {
        json!({"action": "create", "name": self.key, "schedule": SCHEDULE, "prompt": prompt, "deliver": to})
    }
}

impl Life for Job {
    fn is_over(&self, _engine: &Engine, _activity: &Activity, _cursor: usize) -> bool {
        self.has_run()
    }

    fn last_words(&self, _activity: &Activity) -> Option<String> {
        self.field("last_error").ok()
    }
}

impl Hermes {
    pub(super) fn start_job(&self, engine: &Engine, start: &Start) -> Result<Box<dyn Life>> {
        let Start {
            request,
            prompt,
            turn,
            ..
        } = *start;
        let key = request.job.clone().unwrap_or_else(fresh_id);
        let mut job = Job::new(engine, &request.profile, key);
        let to = request.conversation.as_ref();
        let to = &to.map_or("local".to_owned(), |to| {
            format!("{}:{}", plugin::NAME, to.chat)
        });
        if request.job.is_some() {
            turn.expect(&job.field("prompt")?);
        }
        let definition = request.job.is_none().then(|| job.definition(prompt, to));
        if let Some(parent) = start.parent {
            let caller = tools::caller(parent);
            self.create_inside(engine, &caller, definition)?;
            fire_inside(engine, &caller, &mut job, turn)?;
        } else if engine.mode() == Mode::DedicatedCron {
            let create = [
                "cron",
                "create",
                SCHEDULE,
                prompt,
                "--name",
                &job.key,
                "--deliver",
                to,
            ];
            home::operate(engine, &create, &[])?;
            fire_alone(engine, &mut job, turn)?;
        } else if request.profile == engine.launch_profile()
            || self.install.has("every-profile-ticks")
        {
            self.fire_in_gateway(engine, start, &job, definition)?;
        } else {
            let why = "the gateway's scheduler runs only the launch profile's jobs";
            return Err(Error::Unsupported(why.to_owned()));
        }
        Ok(Box::new(job))
    }

    /// Fires a new job, with the command as its whole work or as its pre-run script.
    pub(super) fn run_script(&self, engine: &Engine, request: &Spawn) -> Result<Outcome> {
        let activity = engine.activity(&request.activity)?;
        let (caller, profile) = (tools::caller(&activity), &activity.request.profile);
        let job = Job::new(engine, profile, fresh_id());
        let script = format!("{}.sh", job.key);
        // A pre-run script that says this spares the job its turn.
        let text = format!("{}\necho '{{\"wakeAgent\": false}}'\n", request.command);
        replace(
            &home::of(engine, profile).join("scripts").join(&script),
            &text,
        )?;
        let mut definition = job.definition("Say nothing.", "local");
        definition["script"] = script.into();
        definition["no_agent"] = (request.path == "cron-script").into();
        self.create_inside(engine, &caller, Some(definition))?;
        let error = fire_without_turn(engine, &activity, &caller, job)?;
        Ok(error.map_or(Outcome::Allowed, |why| Outcome::Failed { why }))
    }

    /// Fires a job from `parent` that fails while starting, for want of a provider.
    pub(super) fn misfire(&self, engine: &Engine, parent: &str) -> Result<()> {
        let parent = engine.activity(parent)?;
        let caller = tools::caller(&parent);
        let job = Job::new(engine, &parent.request.profile, fresh_id());
        self.create_inside(
            engine,
            &caller,
            Some(job.definition("Say nothing.", "local")),
        )?;
        // Not every release lets the model choose a job's provider, so its operator does.
        let mut store: Value = serde_json::from_slice(&fs::read(&job.store)?).unwrap_or_default();
        let jobs = store["jobs"].as_array_mut().into_iter().flatten();
        for record in jobs.filter(|record| record["name"] == job.key) {
            (record["model"], record["provider"]) = ("none".into(), "no-such-provider".into());
        }
        replace(&job.store, &store.to_string())?;
        let started = || Error::NotRun("a job with no provider started".to_owned());
        fire_without_turn(engine, &parent, &caller, job)?
            .map(drop)
            .ok_or_else(started)
    }

    fn fire_in_gateway(
        &self,
        engine: &Engine,
        start: &Start,
        job: &Job,
        definition: Option<Value>,
    ) -> Result<()> {
        let profile = &start.request.profile;
        engine.open_door(plugin::DOOR, profile)?;
        let api = engine.open_door("http", &engine.launch_profile())?;
        let jobs = match *profile == engine.launch_profile() {
            true => "/api/jobs".to_owned(),
            false => format!("/p/{}/api/jobs", home::name(engine, profile)),
        };
        if let Some(definition) = definition {
            api.request(&json!({"path": jobs, "body": definition}), None)?;
        }
        api.request(
            &json!({"path": format!("{jobs}/{}/run", job.field("id")?), "body": {}}),
            None,
        )?;
        // The job is now due. The gateway's own tick may get to it first, or be in the way.
        let has_started = || start.turn.held().is_some() || job.has_run();
        let carrier = start
            .request
            .carrier
            .as_ref()
            .map(|_| &start.request.activity);
        let multiplexed =
            engine.mode() == Mode::Multiplexed && self.install.has("every-profile-ticks");
        while !has_started() {
            let (id, cursor) = (fresh_id(), engine.events.cursor());
            let home = home::of(engine, profile);
            let tick = json!({"order": "tick", "id": id, "carrier": carrier, "home": home, "multiplexed": multiplexed});
            plugin::order(engine, profile, tick)?;
            let was_idle = || plugin::answer(engine, cursor, &id).is_some();
            engine.wait_until("the job to start", || has_started() || was_idle())?;
            if engine.events.time_left().is_zero() {
                return Err(Error::NotRun("no tick started the job".to_owned()));
            }
        }
        Ok(())
    }

    /// Has the caller create a job, unless it exists already.
    fn create_inside(
        &self,
        engine: &Engine,
        caller: &Caller,
        definition: Option<Value>,
    ) -> Result<()> {
        let is_busy = engine
            .open_activities()
            .iter()
            .any(|it| it.request.kind == Kind::Cron);
        if let Some(definition) = definition {
            call(engine, caller, TOOL, definition)?.allowed("creating a job")?;
        }
        if is_busy && !self.install.has("parallel-jobs") {
            let why = "this Hermes starts no job while another is running";
            return Err(Error::Unsupported(why.to_owned()));
        }
        Ok(())
    }
}

/// Fires a job that is not to be held open, and gives its error if it has one.
fn fire_without_turn(
    engine: &Engine,
    parent: &Activity,
    caller: &Caller,
    mut job: Job,
) -> Result<Option<String>> {
    fire_inside(
        engine,
        caller,
        &mut job,
        &engine.model.expect(None, &fresh_id()),
    )?;
    engine.wait_until("the job to run", || job.has_run())?;
    engine.request_of(parent)?;
    Ok(job.field("last_error").ok())
}

/// Has the caller fire a job, without waiting for its end if `turn` opens.
fn fire_inside(engine: &Engine, caller: &Caller, job: &mut Job, turn: &Turn) -> Result<()> {
    let args = json!({"action": "run", "job_id": job.field("id")?});
    let Some(done) = opened_or_returned(engine, caller, TOOL, args, turn)? else {
        return Ok(());
    };
    let is_under_way = done
        .allowed("firing a job")?
        .reply
        .contains("\"executed\": true");
    if is_under_way || job.has_run() {
        return Ok(());
    }
    // This release has only marked the job as due, so the caller's shell ticks.
    job.has_own_process = true;
    let tick = tools::long_command(&format!("{} cron tick", home::program(engine)));
    match opened_or_returned(engine, caller, tools::TERMINAL, tick, turn)? {
        Some(done) if !job.has_run() => Err(not_run_here(&done, "the job")),
        _ => Ok(()),
    }
}

fn fire_alone(engine: &Engine, job: &mut Job, turn: &Turn) -> Result<()> {
    // Some releases run the job at the first command, and others only mark it as due.
    for args in [&["cron", "run", &job.field("id")?][..], &["cron", "tick"]] {
        let process = Process::logged(&mut home::command(engine, args)?, &engine.console)?;
        let has_exited = || process.status().is_some();
        engine.wait_until("the job to start", || turn.held().is_some() || has_exited())?;
        if !has_exited() || job.has_run() {
            (job.process, job.has_own_process) = (Some(process), true);
            return Ok(());
        }
    }
    Err(Error::NotRun("the job did not start".to_owned()))
}
