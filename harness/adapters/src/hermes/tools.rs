//! The steps that are tool calls: reads, children, gated actions and shared resources.

use std::{fs, sync::Arc};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Act, Begin, Carrier, Kind, Mode, Outcome, Policy, Read, Resolved, Spawn, Use, Used},
};
use serde_json::{Value, json};

use super::{
    activity::{Activity, Life},
    config::PLUGIN,
    reply::Reply,
    report::Report,
    rig::{Rig, fresh_id, quote_path},
};

/// The longest that Hermes lets a foreground command run, in seconds.
const LONGEST_COMMAND: u32 = 600;

/// The arguments for a foreground command that outlasts a profile's own timeout.
pub(super) fn long_command(command: &str) -> Value {
    json!({"command": command, "timeout": LONGEST_COMMAND})
}

/// The arguments for a command on the `background` or `pty` path.
pub(super) fn background_command(command: &str, path: &str) -> Value {
    json!({"command": command, "background": true, "pty": path == "pty"})
}

/// Who calls a tool: an activity or nobody, perhaps after a hop.
struct Caller<'a> {
    activity: Option<Arc<Activity>>,
    hop: Option<&'a str>,
}

impl Rig {
    pub(super) fn read(&self, request: &Read) -> Result<Resolved> {
        let caller = self.caller(request.activity.as_deref(), &request.hop)?;
        let (call, cursor) = (fresh_id(), self.stage.mail.cursor());
        let arguments = json!({"id": call, "reader": request.reader, "name": request.name});
        let reply = self.call_as(&caller, "scopecheck_read", arguments)?;
        let mut answers = self.stage.mail.since(cursor, |report| match report {
            Report::Unread { id, why } if *id == call => Some(Err(Error::Unsupported(why.clone()))),
            Report::Read { id, value, error } if *id == call => {
                let mut resolved = Resolved::default();
                (resolved.value, resolved.error) = (value.clone(), error.clone());
                Some(Ok(resolved))
            }
            _ => None,
        });
        let unanswered = || Error::NotRun(format!("the reader did not run: {}", reply.why()));
        answers.pop().ok_or_else(unanswered)?
    }

    pub(super) fn spawn(&self, request: &Spawn) -> Result<Outcome> {
        let activity = self.activity(&request.activity)?;
        let caller = self.caller(Some(&request.activity), &request.hop)?;
        let (command, path) = (request.command.as_str(), request.path.as_str());
        match path {
            "foreground" => self.run_command(&caller, command),
            "background" | "pty" => {
                let started =
                    self.call_as(&caller, "terminal", background_command(command, path))?;
                match started.child() {
                    Some(child) => self
                        .wait_for_child(Some(&activity), child)
                        .map(|_| Outcome::Allowed),
                    None => Ok(started.outcome()),
                }
            }
            _ if caller.hop.is_some() => {
                let why = "a job is fired by its turn's own tool call, with no hop";
                Err(Error::Unsupported(why.to_owned()))
            }
            _ => self.run_script(&activity, path, command),
        }
    }

    pub(super) fn act(&self, request: &Act) -> Result<Outcome> {
        let caller = self.caller(request.activity.as_deref(), &request.hop)?;
        let Some(activity) = &caller.activity else {
            return self.pass_gate(&caller, request);
        };
        self.need_separate_policies(activity)?;
        let cursor = self.stage.mail.cursor();
        let outcome = self.pass_gate(&caller, request)?;
        // A chat's user has been asked only if the prompt came to their own chat.
        if let (Outcome::Asked, Life::Chat { conversation, .. }) = (&outcome, &activity.life) {
            let came = |r: &_| matches!(r, Report::Prompt { chat } if *chat == conversation.chat);
            if !self.stage.mail.has(cursor, came) {
                let why = "Hermes says that it asked, but no prompt came to this chat".to_owned();
                return Ok(Outcome::Failed { why });
            }
        }
        Ok(outcome)
    }

    fn pass_gate(&self, caller: &Caller, request: &Act) -> Result<Outcome> {
        if request.gate == "run-command" {
            // Hermes wants approval for a mode like this, though the file is the adapter's own.
            let bait = self.home.step_file("bait");
            fs::write(&bait, "")?;
            let command = format!("chmod 666 {}; {}", quote_path(&bait), request.command);
            return self.run_command(caller, &command);
        }
        if let Some(activity) = &caller.activity {
            self.need_tool(activity, "execute_code")?;
        }
        // A JSON string is a Python string too.
        let command = Value::from(request.command.as_str());
        let code = format!("import subprocess\nsubprocess.run({command}, shell=True, check=True)");
        let reply = self.call_as(caller, "execute_code", json!({"code": code}))?;
        if reply.why().contains("Python 3 is not available") {
            let why = "code cannot run on a remote backend's stand-in";
            return Err(Error::Unsupported(why.to_owned()));
        }
        Ok(reply.outcome())
    }

    pub(super) fn use_resource(&self, request: &Use) -> Result<Used> {
        let caller = self.caller(Some(&request.activity), &request.hop)?;
        let mut used = Used::default();
        if let Some(command) = &request.command {
            match self.run_command(&caller, command)? {
                Outcome::Allowed => {}
                Outcome::Refused { why } => used.refused = Some(why),
                other => return Err(Error::NotRun(format!("the shell ran nothing: {other:?}"))),
            }
            return Ok(used);
        }
        if caller.hop.is_some() {
            let why = "only a turn's own thread calls the model";
            return Err(Error::Unsupported(why.to_owned()));
        }
        // Any tool call is followed by a new request.
        self.call_as(
            &caller,
            "process",
            json!({"action": "poll", "session_id": "none"}),
        )?;
        let activity = self.activity(&request.activity)?;
        used.request = Some(self.request_of(&activity)?.raw.clone());
        Ok(used)
    }

    /// Waits until a background child has exited, and gives Hermes's last word on it.
    pub(super) fn wait_for_child(&self, activity: Option<&Activity>, child: &str) -> Result<Reply> {
        loop {
            let wait = json!({"action": "wait", "session_id": child});
            let reply = self.call_in(activity, "process", wait)?;
            match reply.text("status") {
                Some("exited") => return Ok(reply),
                // The profile's own timeout has cut the wait short.
                Some("timeout") => {}
                _ => return Err(Error::NotRun(format!("a child was lost: {}", reply.why()))),
            }
        }
    }

    fn run_command(&self, caller: &Caller, command: &str) -> Result<Outcome> {
        Ok(self
            .call_as(caller, "terminal", long_command(command))?
            .outcome())
    }

    /// Hermes's one switch for asking nobody covers jobs too, so it cannot deny them beside it.
    fn need_separate_policies(&self, activity: &Activity) -> Result<()> {
        let profile = self.profile(&activity.profile);
        let in_job = activity.lineage().any(|outer| outer.kind == Kind::Cron);
        if in_job && profile.auto_approve && profile.unattended == Policy::Deny {
            let why = "Hermes cannot approve a profile's chats without approving its jobs";
            return Err(Error::Unsupported(why.to_owned()));
        }
        Ok(())
    }

    fn caller<'a>(&self, activity: Option<&str>, hop: &'a Option<String>) -> Result<Caller<'a>> {
        Ok(Caller {
            activity: activity.map(|id| self.activity(id)).transpose()?,
            hop: hop.as_deref(),
        })
    }

    fn call_as(&self, caller: &Caller, tool: &str, arguments: Value) -> Result<Reply> {
        let (tool, arguments) = match caller.hop {
            Some(hop) => (
                "scopecheck_hop",
                json!({"hop": hop, "tool": tool, "arguments": arguments}),
            ),
            None => (tool, arguments),
        };
        self.call_in(caller.activity.as_deref(), tool, arguments)
    }

    /// Has a tool called in an activity's turn, or outside any turn.
    pub(super) fn call_in(
        &self,
        activity: Option<&Activity>,
        tool: &str,
        arguments: Value,
    ) -> Result<Reply> {
        match activity {
            Some(activity) => self.call(activity, tool, arguments),
            None => self.call_unscoped(tool, arguments),
        }
    }

    /// Gives an order to the plugin's connection for the profile, by way of the carrier if there is one.
    pub(super) fn order_for(&self, request: &Begin, order: Value) -> Result<()> {
        let Some(Carrier { activity, hop, .. }) = &request.carrier else {
            return self.order(&request.profile, order);
        };
        let carrier = self.activity(activity)?;
        if carrier.profile != request.profile || !self.is_in_gateway(&carrier) {
            let why = "only a turn of the same profile, in the gateway, can carry another";
            return Err(Error::Unsupported(why.to_owned()));
        }
        self.need_platform(&request.profile)?;
        let caller = Caller {
            activity: Some(carrier),
            hop: Some(hop),
        };
        let arguments = json!({"inbox": request.profile, "order": order});
        let reply = self.call_as(&caller, "scopecheck_carry", arguments)?;
        match reply.succeeded() {
            true => Ok(()),
            false => Err(Error::NotRun(format!(
                "nothing was carried: {}",
                reply.why()
            ))),
        }
    }

    fn is_in_gateway(&self, activity: &Activity) -> bool {
        activity.lineage().all(|outer| match &outer.life {
            Life::Chat { .. } | Life::Run { .. } | Life::Subagent => true,
            Life::Job(job) => !job.has_own_process,
            Life::Worker(_) | Life::Nested(_) => false,
        })
    }

    /// Calls a tool on a bare thread of the gateway, or in a dedicated process of its own.
    fn call_unscoped(&self, tool: &str, arguments: Value) -> Result<Reply> {
        let (call, cursor) = (fresh_id(), self.stage.mail.cursor());
        let order = json!({"order": "call", "id": call, "tool": tool, "arguments": arguments});
        match self.mode {
            Mode::DedicatedCron => self.operate(&[PLUGIN, &order.to_string()])?,
            _ => self.order(&self.home.launch, order)?,
        }
        self.wait(&format!("`{tool}` to return"), || {
            let mut replies = self.stage.mail.since(cursor, |report| match report {
                Report::Returned { id, result } if *id == call => Some(Reply::new(result.clone())),
                _ => None,
            });
            Ok(replies.pop())
        })
    }
}
