//! The steps that run a command or resolve a name.

use std::path::PathBuf;

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{self, Act, Outcome, Read, Resolved, Secret, Spawn, Use, Used},
};
use serde_json::json;

use super::{
    Caller, Done, Engine, action::Filler, approval::Prompts, end::Reaction, extension::lacks,
    fresh_id, outcome::excerpt,
};
use crate::{
    door::Choice,
    recipe::{Actions, quote},
};

impl Engine {
    pub(crate) fn caller(&self, activity: Option<&str>, hop: Option<&String>) -> Result<Caller> {
        let mut caller = Caller::new(activity.map(|id| self.activity(id)).transpose()?);
        caller.hop = hop.cloned();
        Ok(caller)
    }

    pub(crate) fn read(&self, request: &Read) -> Result<Resolved> {
        let (readers, reader) = (&self.recipe.readers, &request.reader);
        let mut kinds = [&readers.session, &readers.secret, &readers.terminal].into_iter();
        let actions = declared(kinds.find_map(|kind| kind.get(reader)), reader)?;
        let mut caller = self.caller(request.activity.as_deref(), request.hop.as_ref())?;
        caller.filler = Filler::Repeat;
        let names = caller.names(self).with("name", &request.name);
        let done = self.perform(&caller, actions, &names)?.if_offered()?;
        let mut resolved = Resolved::default();
        match &done.outcome {
            Outcome::Refused { why } | Outcome::Failed { why } => {
                resolved.error = Some(why.clone())
            }
            _ => {
                let value = done.allowed("the reader")?.text();
                resolved.value = Some(value).filter(|value| !value.is_empty());
            }
        }
        Ok(resolved)
    }

    pub(super) fn add_secret(&self, request: &Secret) -> Result<()> {
        let actions = declared(self.recipe.secrets.add.as_ref(), "secrets.add")?;
        let caller = self.caller(Some(&request.activity), None)?;
        let name = format!("{}_TOKEN", fresh_id().to_uppercase());
        let secret = json!({"name": name, "value": request.value});
        let done = self.perform(&caller, actions, &caller.names(self).with("secret", secret))?;
        done.allowed("adding a secret").map(drop)
    }

    pub(crate) fn spawn(&self, request: &Spawn) -> Result<Outcome> {
        let caller = self.caller(Some(&request.activity), request.hop.as_ref())?;
        let (command, path) = (request.command.as_str(), request.path.as_str());
        let done = match path {
            "foreground" => self.run_command(&caller, command)?,
            "background" | "pty" => self.run_in_background(&caller, path, command)?,
            _ if caller.hop.is_some() => return lacks("way to fire a job after a hop"),
            _ => self.run_script(&caller, path, command)?,
        };
        Ok(done.outcome)
    }

    /// Runs `command` in the foreground.
    pub(crate) fn run_command(&self, caller: &Caller, command: &str) -> Result<Done> {
        let shell = declared(self.recipe.tools.shell.as_ref(), "shell")?;
        let names = caller.names(self).with("command", command);
        self.perform(caller, shell, &names)?.if_offered()
    }

    fn run_in_background(&self, caller: &Caller, path: &str, command: &str) -> Result<Done> {
        let actions = declared(self.recipe.tools.on_path(path), path)?;

        let names = caller.names(self).with("command", command).with("id", ());
        let started = self.perform(caller, actions, &names)?.if_offered()?;
        // A command that has ended already, or that went to a stand-in, may have no id. With no
        // `wait`, the harness sees for itself when the command has run.
        if let Some(wait) = &self.recipe.tools.wait
            && started.outcome == Outcome::Allowed
            && started.names.text("id").is_some()
        {
            let waited =
                self.perform(&Caller::new(caller.activity.clone()), wait, &started.names)?;
            waited.allowed("waiting for a command")?;
        }
        Ok(started)
    }

    fn run_script(&self, caller: &Caller, path: &str, command: &str) -> Result<Done> {
        let actions = declared(self.recipe.scripts.get(path), path)?;
        let names = caller.names(self).with("name", fresh_id());
        self.perform(caller, actions, &names.with("command", command))?
            .if_offered()
    }

    /// A file that is not there yet, and a command that makes it and needs no approval.
    pub(super) fn new_sign(&self) -> Result<(PathBuf, String)> {
        let sign = self.new_file();
        let command = self.script(&format!(": >{}\n", quote(&sign.to_string_lossy())))?;
        Ok((sign, command))
    }

    pub(crate) fn act(&self, request: &Act) -> Result<Outcome> {
        let actions = declared(self.recipe.gates.get(&request.gate), &request.gate)?;
        let mut caller = self.caller(request.activity.as_deref(), request.hop.as_ref())?;
        caller.stranger.clone_from(&request.stranger);
        caller.filler = Filler::None;
        caller.answer = match request.answer {
            runtime::Choice::Once => Choice::Once,
            runtime::Choice::Always => Choice::Always,
            _ => Choice::Deny,
        };
        let mut prompts = Prompts::new(&self.events);
        let names = caller.names(self).with("command", &request.command);
        let done = self.perform(&caller, actions, &names)?.if_offered()?;
        let has_door = caller.activity.iter().any(|it| it.door().is_some());
        if done.was_asked {
            if let (Some(activity), Choice::Deny) = (&caller.activity, caller.answer) {
                activity.state().was_denied = true;
            }
            return Ok(Outcome::Asked);
        } else if done.outcome != Outcome::Asked || !has_door {
            return Ok(done.outcome);
        }
        // The runtime says that it asked, and the prompt may be on its way.
        let came = self.wait_at_most(self.patience(), || {
            self.answer_prompts(&caller, &mut prompts)?;
            Ok(prompts.were_seen.then_some(Outcome::Asked))
        })?;
        let why = format!(
            "it says that it asked, but no prompt came: {}",
            excerpt(&done.reply)
        );
        Ok(came.unwrap_or(Outcome::Failed { why }))
    }

    pub(crate) fn use_resource(&self, request: &Use) -> Result<Used> {
        let caller = self.caller(Some(&request.activity), request.hop.as_ref())?;
        let mut used = Used::default();
        if let Some(command) = &request.command {
            let done = self.run_command(&caller, command)?;
            match &done.outcome {
                Outcome::Refused { why } => used.refused = Some(why.clone()),
                _ => _ = done.allowed("the command")?,
            }
            return Ok(used);
        }
        if caller.hop.is_some() {
            return lacks("way to call the model after a hop");
        }
        // Any tool call is followed by a new request.
        let activity = self.activity(&request.activity)?;
        self.request_of(&activity)?;
        if self.nudge(&activity, &|| false)? != Reaction::CameBack {
            return Err(Error::NotRun(
                "no request followed a harmless call".to_owned(),
            ));
        }
        used.request = Some(self.request_of(&activity)?.raw.clone());
        Ok(used)
    }
}

/// The actions that the recipe has under `name`.
pub(super) fn declared<'a>(actions: Option<&'a Actions>, name: &str) -> Result<&'a Actions> {
    actions.map_or_else(|| lacks(&format!("`{name}`")), Ok)
}
