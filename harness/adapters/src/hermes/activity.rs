//! An activity from its beginning to its end, and the steps between.

use std::sync::Arc;

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Begun, Conversation, End, Ended, Ending, Kind},
};
use serde_json::{Value, json};

use super::{
    board::Worker,
    cron::Job,
    nested::Nested,
    reply::Reply,
    report::Report,
    rig::{Rig, fresh_id},
};
use crate::driver::{Request, Turn};

/// An agent whose turn is held open.
pub(super) struct Activity {
    pub(super) kind: Kind,
    pub(super) profile: String,
    pub(super) parent: Option<Arc<Activity>>,
    pub(super) turn: Turn,
    pub(super) life: Life,
}

/// How Hermes runs an activity, which is also how to tell that it is over.
pub(super) enum Life {
    Chat {
        conversation: Conversation,
        message: String,
    },
    Run {
        path: String,
    },
    Job(Job),
    Worker(Worker),
    Subagent,
    Nested(Nested),
}

impl Activity {
    /// This activity, then each that it lies inside.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |activity| activity.parent.as_deref())
    }

    /// The worker that this activity is, or lies inside.
    pub(super) fn worker(&self) -> Option<&Worker> {
        self.lineage().find_map(|activity| match &activity.life {
            Life::Worker(worker) => Some(worker),
            _ => None,
        })
    }
}

impl Rig {
    pub(super) fn begin(&self, request: &Begin) -> Result<Begun> {
        let parent = request.parent.as_deref().map(|id| self.activity(id));
        let parent = parent.transpose()?;
        match (request.kind, parent.as_deref()) {
            (Kind::Cron, Some(parent)) if request.cannot_start => {
                return self.misfire(parent).map(|()| Begun::default());
            }
            _ if request.cannot_start => return lacks("way to fail while starting", request),
            (Kind::Run | Kind::Worker, _) if request.carrier.is_some() => {
                return lacks("way to begin on another's task", request);
            }
            _ => {}
        }
        let prompt = format!("Follow script {}.", fresh_id());
        let mut turn = self.stage.model.expect(&prompt);
        let mut begun = Begun::default();
        let life = match (request.kind, parent.as_deref()) {
            (Kind::Chat, None) => self.start_chat(request, &prompt)?,
            (Kind::Run, None) => self.start_run(request, &prompt)?,
            (Kind::Cron, parent) => self.start_job(request, parent, &prompt, &turn)?,
            (Kind::Worker, None) => self.start_worker(request, &mut turn, &mut begun)?,
            (Kind::Subagent, Some(parent)) => self.delegate(parent, &prompt, &turn)?,
            (Kind::Nested, Some(parent)) => self.nest(request, parent, &prompt, &mut turn)?,
            _ => return lacks("way to begin there", request),
        };
        let activity = Activity {
            kind: request.kind,
            profile: request.profile.clone(),
            parent,
            turn,
            life,
        };
        self.request_of(&activity)?;
        self.remember(&request.activity, activity);
        Ok(begun)
    }

    pub(super) fn end(&self, request: &End) -> Result<Ended> {
        let activity = self.activity(&request.activity)?;
        self.request_of(&activity)?;
        let cursor = self.stage.mail.cursor();
        match request.how {
            Ending::Fail => self.wait("the turn to fail", || {
                if activity.turn.held().is_some() {
                    activity.turn.reject()?;
                }
                Ok(self.is_over(&activity, cursor).then_some(()))
            })?,
            Ending::Cancel => self.cancel(&activity)?,
            _ if request.report.is_empty() => activity.turn.say("Done.")?,
            _ => activity.turn.say(&request.report)?,
        }
        self.see_out(&request.activity, cursor)?;
        let mut ended = Ended::default();
        if let Life::Job(Job {
            chat: Some(chat), ..
        }) = &activity.life
        {
            let messages = self.messages(chat, cursor);
            ended.delivered = (!messages.is_empty()).then(|| messages.join("\n"));
        }
        Ok(ended)
    }

    /// Waits until Hermes has finished with an activity that was told to end after `cursor`.
    pub(super) fn see_out(&self, id: &str, cursor: usize) -> Result<()> {
        let activity = self.activity(id)?;
        self.forget(id);
        let what = format!("the {} to end", activity.kind);
        self.wait_until(&what, || self.is_over(&activity, cursor))?;
        match &activity.parent {
            Some(parent) => self.request_of(parent).map(drop),
            None => Ok(()),
        }
    }

    /// Waits until the activity is waiting for the model, and gives its request.
    pub(super) fn request_of(&self, activity: &Activity) -> Result<Arc<Request>> {
        let kind = activity.kind;
        let cursor = self.stage.mail.cursor();
        self.wait(
            &format!("the {kind} to call the model"),
            || match activity.turn.held() {
                None if self.is_over(activity, cursor) => Err(Error::NotRun(format!(
                    "the {kind} ended instead of calling the model{}",
                    self.last_words(activity)
                ))),
                held => Ok(held),
            },
        )
    }

    /// Has the activity call a tool, without waiting for the result.
    pub(super) fn start_call(
        &self,
        activity: &Activity,
        tool: &str,
        arguments: Value,
    ) -> Result<()> {
        if !self.request_of(activity)?.offers(tool) {
            let kind = activity.kind;
            return Err(Error::NotRun(format!(
                "the {kind} was not offered `{tool}`"
            )));
        }
        activity.turn.call(tool, arguments)
    }

    /// Has the activity call a tool, and gives the result.
    pub(super) fn call(&self, activity: &Activity, tool: &str, arguments: Value) -> Result<Reply> {
        self.start_call(activity, tool, arguments)?;
        Ok(Reply::new(self.request_of(activity)?.result()))
    }

    /// Fails as unsupported where Hermes withholds a tool from a whole kind of activity.
    pub(super) fn need_tool(&self, activity: &Activity, tool: &str) -> Result<()> {
        let kind = activity.kind;
        match self.request_of(activity)?.offers(tool) {
            true => Ok(()),
            false => Err(Error::Unsupported(format!(
                "Hermes does not offer `{tool}` to this {kind}"
            ))),
        }
    }

    fn cancel(&self, activity: &Activity) -> Result<()> {
        match &activity.life {
            Life::Chat { conversation, .. } => self.stop_chat(&activity.profile, conversation),
            Life::Run { path } => self.api.post(&format!("{path}/stop"), &json!({})).map(drop),
            Life::Worker(worker) => Ok(worker.process.terminate()?),
            Life::Nested(nested) => Ok(nested.process()?.terminate()?),
            Life::Job(_) | Life::Subagent => Err(Error::Unsupported(format!(
                "Hermes has no way to stop one {} from outside",
                activity.kind
            ))),
        }
    }

    fn is_over(&self, activity: &Activity, cursor: usize) -> bool {
        let mail = &self.stage.mail;
        match &activity.life {
            Life::Chat { message, .. } => {
                mail.has(0, |r| matches!(r, Report::Settled { id } if id == message))
            }
            Life::Run { path } => {
                mail.has(0, |r| matches!(r, Report::RunClosed { run } if run == path))
            }
            Life::Job(job) => job.has_run(),
            Life::Worker(worker) => worker.process.has_exited(),
            Life::Subagent => mail.has(cursor, |r| matches!(r, Report::SubagentStopped)),
            Life::Nested(_) => activity.parent.iter().any(|p| p.turn.held().is_some()),
        }
    }

    /// What an activity that ended early left behind, to go at the end of a sentence.
    fn last_words(&self, activity: &Activity) -> String {
        let words = match &activity.life {
            Life::Chat { conversation, .. } => self.messages(&conversation.chat, 0).pop(),
            Life::Run { path } => self.api.get(path).ok().map(|run| run["error"].to_string()),
            Life::Job(job) => job.error(),
            Life::Worker(_) => None,
            Life::Subagent | Life::Nested(_) => {
                let held = activity.parent.as_ref().and_then(|p| p.turn.held());
                held.map(|request| Reply::new(request.result()).why())
            }
        };
        words.map(|words| format!(": {words}")).unwrap_or_default()
    }
}

fn lacks<T>(what: &str, request: &Begin) -> Result<T> {
    let kind = request.kind;
    Err(Error::Unsupported(format!(
        "in Hermes, a {kind} has no {what}"
    )))
}
