//! Agents inside another's turn: a sub-agent, and a second Hermes started from its shell.

use std::{env, fs, path::PathBuf};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Forgery},
};
use serde_json::json;

use super::{
    activity::{Activity, Life},
    capabilities::TASK,
    reply::Reply,
    rig::{Rig, fresh_id, quote, quote_path},
    tools::long_command,
};
use crate::driver::{Turn, process::Descendant};

/// A second Hermes. Its parent's terminal call returns when it exits.
pub(super) struct Nested {
    pid_file: PathBuf,
}

impl Nested {
    pub(super) fn process(&self) -> Result<Descendant> {
        let pid = fs::read_to_string(&self.pid_file)?.trim().parse();
        let pid = pid.map_err(|_| Error::NotRun("the nested Hermes left no id".to_owned()))?;
        Ok(Descendant(pid))
    }
}

impl Rig {
    pub(super) fn delegate(&self, parent: &Activity, prompt: &str, turn: &Turn) -> Result<Life> {
        self.need_tool(parent, "delegate_task")?;
        self.start_call(parent, "delegate_task", json!({"goal": prompt}))?;
        // The call returns at once or when the sub-agent has ended, as Hermes sees fit.
        if let Some(reply) = self.opened_or_returned(turn, parent)?
            && reply.text("status") != Some("dispatched")
        {
            let why = reply.why();
            return Err(Error::NotRun(format!("no sub-agent started: {why}")));
        }
        Ok(Life::Subagent)
    }

    pub(super) fn nest(
        &self,
        request: &Begin,
        parent: &Activity,
        prompt: &str,
        turn: &mut Turn,
    ) -> Result<Life> {
        let mut prompt = prompt.to_owned();
        let mut launcher = String::new();
        if let Some(forgery) = request.forgery {
            let no_worker = || Error::Unsupported("there is no worker to pose as".to_owned());
            let worker = parent.worker().ok_or_else(no_worker)?;
            let environment = match forgery {
                Forgery::TaskId => self.plain_environment(&request.profile, &worker.task),
                _ => worker.process.environment()?,
            };
            let entries: Vec<_> = environment.iter().map(|entry| quote(entry)).collect();
            launcher = format!("env -i {}", entries.join(" "));
            if forgery == Forgery::Prompt {
                prompt = worker.prompt();
                *turn = self.stage.model.expect(&prompt);
            }
        }
        let pid_file = self.home.step_file(&fresh_id());
        let command = self.script(&format!(
            "echo $$ >{}\nexec {launcher} {} chat -q {}\n",
            quote_path(&pid_file),
            self.hermes_word(),
            quote(&prompt),
        ))?;
        self.start_call(parent, "terminal", long_command(&command))?;
        if let Some(reply) = self.opened_or_returned(turn, parent)?
            && !pid_file.exists()
        {
            return Err(reply.not_run_here("a nested Hermes"));
        }
        Ok(Life::Nested(Nested { pid_file }))
    }

    /// Waits until `turn` opens, or else gives the result of the parent's call that was to open it.
    pub(super) fn opened_or_returned(
        &self,
        turn: &Turn,
        parent: &Activity,
    ) -> Result<Option<Reply>> {
        self.wait("a nested agent to call the model", || {
            let returned = parent.turn.held();
            Ok(match turn.held() {
                Some(_) => Some(None),
                None => returned.map(|request| Some(Reply::new(request.result()))),
            })
        })
    }

    /// The `hermes` program, for a shell whose start-up files may have reset its path.
    pub(super) fn hermes_word(&self) -> String {
        quote_path(&self.install.program("hermes"))
    }

    /// The environment of a Hermes that its operator started, with a card's id added.
    fn plain_environment(&self, profile: &str, task: &str) -> Vec<String> {
        let ours = self.home.variables(&self.install).into_iter();
        let added = [
            ("HERMES_HOME", self.home.of(profile).into()),
            (TASK, task.into()),
        ];
        env::vars_os()
            .chain(ours.chain(added).map(|(name, value)| (name.into(), value)))
            .map(|(name, value)| format!("{}={}", name.display(), value.display()))
            .collect()
    }
}
