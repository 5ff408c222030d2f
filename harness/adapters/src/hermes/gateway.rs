//! The gateway process, and the runs that its API starts.

use std::thread;

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Mode, Post, Posted},
};
use serde_json::{Value, json};

use super::{activity::Life, report::Report, rig::Rig};

impl Rig {
    /// Starts the gateway if this is the first step to need it.
    pub(super) fn need_gateway(&self) -> Result<()> {
        if self.mode == Mode::DedicatedCron {
            let why = "a dedicated cron process runs nothing but jobs";
            return Err(Error::Unsupported(why.to_owned()));
        }
        let started = self.gateway.get_or_init(|| {
            let gateway = self.launch(&["gateway", "run"])?;
            self.wait("the gateway to start", || match gateway.has_exited() {
                true => Err(Error::NotRun("the gateway did not start".to_owned())),
                false => Ok(self.api.get("/health").ok()),
            })?;
            Ok(gateway)
        });
        started.as_ref().map(drop).map_err(Clone::clone)
    }

    /// Waits until the plugin has connected for `profile`.
    pub(super) fn need_platform(&self, profile: &str) -> Result<()> {
        self.need_gateway()?;
        let is_up = |report: &_| matches!(report, Report::Connected { inbox } if inbox == profile);
        self.wait_until("the chat platform to connect", || {
            self.stage.mail.has(0, is_up)
        })
    }

    /// Gives an order to the plugin's connection for `profile`.
    pub(super) fn order(&self, profile: &str, order: Value) -> Result<()> {
        self.need_platform(profile)?;
        self.stage.mail.order(profile, order);
        Ok(())
    }

    pub(super) fn start_run(&self, request: &Begin, prompt: &str) -> Result<Life> {
        // The API listens early, and a first turn's imports must not race the gateway's own.
        self.need_platform(&self.home.launch)?;
        let mut body = json!({"input": prompt});
        if let Some(grant) = &request.grant {
            body["runtime_env"] = json!(grant);
        }
        let runs = match request.profile == self.home.launch {
            true => "/v1/runs".to_owned(),
            false => format!("/p/{}/v1/runs", self.home.name(&request.profile)),
        };
        let started = self.api.post(&runs, &body)?;
        let id = started["run_id"].as_str().unwrap_or_default();
        let path = format!("{runs}/{id}");
        self.follow(&path)?;
        Ok(Life::Run { path })
    }

    pub(super) fn post(&self, request: &Post) -> Result<Posted> {
        self.need_gateway()?;
        let mut posted = Posted::default();
        (posted.status, posted.body) = self.api.post_raw("/v1/runs", &request.body)?;
        let answer: Value = serde_json::from_str(&posted.body).unwrap_or_default();
        posted.started = answer["run_id"].is_string();
        Ok(posted)
    }

    /// Reports the events of the run at `path`, and declines whatever it asks to have approved.
    fn follow(&self, path: &str) -> Result<()> {
        let (api, mail, run) = (self.api.clone(), self.stage.mail.clone(), path.to_owned());
        thread::Builder::new().spawn(move || {
            for event in api.events(&format!("{run}/events")).into_iter().flatten() {
                if event["event"] == "approval.request" {
                    // If this fails, the prompt has timed out, which declines it too.
                    let _ = api.post(&format!("{run}/approval"), &json!({"choice": "deny"}));
                }
                let run = run.clone();
                mail.report(Report::RunEvent { run, event });
            }
            mail.report(Report::RunClosed { run });
        })?;
        Ok(())
    }
}
