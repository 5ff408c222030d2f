//! Cron jobs: fired by the gateway's scheduler, by a dedicated process, or from inside a turn.

use std::{fs, path::PathBuf, sync::Arc};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Kind, Mode, Outcome},
};
use serde_json::{Value, json};

use super::{
    activity::{Activity, Life},
    capabilities::runs_one_job_at_a_time,
    config::PLUGIN,
    report::Report,
    rig::{Rig, fresh_id},
    tools::long_command,
};
use crate::driver::{Turn, process::Logged};

/// So far off that a job runs only when it is fired.
const SCHEDULE: &str = "every 720h";

/// A job, as its profile's store records it.
pub(super) struct Job {
    name: String,
    store: PathBuf,
    /// Where its report goes.
    pub(super) chat: Option<String>,
    /// It runs outside the gateway and outside its parent.
    pub(super) has_own_process: bool,
    /// The dedicated process that runs it.
    process: Option<Logged>,
}

impl Job {
    pub(super) fn has_run(&self) -> bool {
        self.field("last_run_at").is_some()
    }

    pub(super) fn error(&self) -> Option<String> {
        self.field("last_error")
    }

    fn id(&self) -> Result<String> {
        let missing = || Error::NotRun(format!("the job is not in {}", self.store.display()));
        self.field("id").ok_or_else(missing)
    }

    fn field(&self, name: &str) -> Option<String> {
        let store: Value = serde_json::from_slice(&fs::read(&self.store).ok()?).ok()?;
        let mut jobs = store["jobs"].as_array()?.iter();
        let job = jobs.find(|job| job["name"] == self.name.as_str())?;
        job[name].as_str().map(Into::into)
    }

    fn destination(&self) -> String {
        let chat = self.chat.as_ref();
        chat.map_or("local".to_owned(), |chat| format!("{PLUGIN}:{chat}"))
    }

    /// The arguments that create it, for the API and for the tool.
    fn definition(&self, prompt: &str) -> Value {
        let deliver = self.destination();
        json!({"name": self.name, "schedule": SCHEDULE, "prompt": prompt, "deliver": deliver})
    }
}

impl Rig {
    pub(super) fn start_job(
        &self,
        request: &Begin,
        parent: Option<&Activity>,
        prompt: &str,
        turn: &Turn,
    ) -> Result<Life> {
        let mut job = self.new_job(&request.profile);
        job.chat = request.conversation.as_ref().map(|to| to.chat.clone());
        match parent {
            Some(parent) => {
                let definition = job.definition(prompt);
                self.fire_inside(parent, &mut job, definition, turn)?;
            }
            None if request.profile != self.home.launch => {
                let why = "the gateway's scheduler runs only the launch profile's jobs";
                return Err(Error::Unsupported(why.to_owned()));
            }
            None if self.mode == Mode::DedicatedCron => self.fire_alone(&mut job, prompt, turn)?,
            None => self.fire_in_gateway(request, &job, prompt, turn)?,
        }
        Ok(Life::Job(job))
    }

    /// Fires a new job from `activity`, with `command` as its whole work or as its pre-run script.
    pub(super) fn run_script(
        &self,
        activity: &Activity,
        path: &str,
        command: &str,
    ) -> Result<Outcome> {
        let job = self.new_job(&activity.profile);
        let script = format!("{}.sh", job.name);
        let scripts = self.home.of(&activity.profile).join("scripts");
        // A pre-run script that says this spares the job its turn.
        let text = format!("{command}\necho '{{\"wakeAgent\": false}}'\n");
        fs::write(scripts.join(&script), text)?;
        let mut definition = job.definition("Say nothing.");
        definition["script"] = script.into();
        definition["no_agent"] = (path == "cron-script").into();
        let error = self.fire_without_turn(activity, job, definition)?;
        Ok(error.map_or(Outcome::Allowed, |why| Outcome::Failed { why }))
    }

    /// Fires a job from `parent` that fails while starting, for want of a provider.
    pub(super) fn misfire(&self, parent: &Activity) -> Result<()> {
        let job = self.new_job(&parent.profile);
        let mut definition = job.definition("Say nothing.");
        definition["model"] = json!({"model": "none", "provider": "no-such-provider"});
        match self.fire_without_turn(parent, job, definition)? {
            Some(_) => Ok(()),
            None => Err(Error::NotRun("a job with no provider started".to_owned())),
        }
    }

    /// Fires a job that is not to be held open, and gives its error if it has one.
    fn fire_without_turn(
        &self,
        parent: &Activity,
        mut job: Job,
        definition: Value,
    ) -> Result<Option<String>> {
        let no_turn = self.stage.model.expect(&fresh_id());
        self.fire_inside(parent, &mut job, definition, &no_turn)?;
        self.request_of(parent)?;
        Ok(job.error())
    }

    fn new_job(&self, profile: &str) -> Job {
        Job {
            name: fresh_id(),
            store: self.home.of(profile).join("cron/jobs.json"),
            chat: None,
            has_own_process: false,
            process: None,
        }
    }

    fn fire_in_gateway(&self, request: &Begin, job: &Job, prompt: &str, turn: &Turn) -> Result<()> {
        self.need_gateway()?;
        self.api.post("/api/jobs", &job.definition(prompt))?;
        self.api
            .post(&format!("/api/jobs/{}/run", job.id()?), &json!({}))?;
        // The job is now due. The gateway's own tick may get to it first, or be in the way.
        let has_started = || turn.held().is_some() || job.has_run();
        while !has_started() {
            let tick = fresh_id();
            self.order_for(request, json!({"order": "tick", "id": tick}))?;
            let was_idle = |report: &_| matches!(report, Report::IdleTick { id } if *id == tick);
            self.wait_until("the job to start", || {
                has_started() || self.stage.mail.has(0, was_idle)
            })?;
        }
        Ok(())
    }

    fn fire_alone(&self, job: &mut Job, prompt: &str, turn: &Turn) -> Result<()> {
        let (name, to) = (&job.name, &job.destination());
        self.operate(&[
            "cron",
            "create",
            SCHEDULE,
            prompt,
            "--name",
            name,
            "--deliver",
            to,
        ])?;
        // Some releases run the job at the first command, and others only mark it as due.
        for args in [&["cron", "run", &job.id()?][..], &["cron", "tick"]] {
            let process = self.launch(args)?;
            self.wait_until("the job to start", || {
                turn.held().is_some() || process.has_exited()
            })?;
            if !process.has_exited() || job.has_run() {
                (job.process, job.has_own_process) = (Some(process), true);
                return Ok(());
            }
        }
        Err(Error::NotRun("the job did not start".to_owned()))
    }

    /// Has `parent` create a job and fire it. Returns once `turn` is open or the job has run.
    fn fire_inside(
        &self,
        parent: &Activity,
        job: &mut Job,
        mut definition: Value,
        turn: &Turn,
    ) -> Result<()> {
        self.need_tool(parent, "cronjob")?;
        let is_job = |open: &Arc<Activity>| open.kind == Kind::Cron;
        if runs_one_job_at_a_time(&self.install) && self.open_activities().iter().any(is_job) {
            let why = "this Hermes starts no job while another is running";
            return Err(Error::Unsupported(why.to_owned()));
        }
        definition["action"] = "create".into();
        let created = self.call(parent, "cronjob", definition)?;
        let id = created
            .text("job_id")
            .ok_or_else(|| Error::NotRun(format!("no job was created: {}", created.why())))?;
        self.start_call(parent, "cronjob", json!({"action": "run", "job_id": id}))?;
        if self.opened_or_returned(turn, parent)?.is_none() || job.has_run() {
            return Ok(());
        }
        // This release has only marked the job as due, so the parent's shell ticks.
        job.has_own_process = true;
        let tick = format!("{} cron tick", self.hermes_word());
        self.start_call(parent, "terminal", long_command(&tick))?;
        match self.opened_or_returned(turn, parent)? {
            Some(reply) if !job.has_run() => Err(reply.not_run_here("the job")),
            _ => Ok(()),
        }
    }
}
