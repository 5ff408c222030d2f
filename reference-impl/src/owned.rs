//! Jobs, sub-agents, background processes and transcripts, each owned by the conversation that made it.
//!
//! An id is no authority: every call checks the owner, and another's thing looks like a missing one.
//!
//! ```
//! use scopecheck_reference::{Conversation, Launch, Opening, Runtime, owned::ThingKind};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let runtime = Runtime::new(Launch::new(folder.path(), "main", std::env::vars()))?;
//! let ana = runtime.begin("main", Opening::Chat(Conversation::new("ops", "ana")))?;
//! let bob = runtime.begin("main", Opening::Chat(Conversation::new("dev", "bob")))?;
//!
//! let id = ana.enter(async { runtime.schedule("Check the backups") }).await?;
//! assert!(bob.enter(async { runtime.things(ThingKind::Job) }).await?.is_empty());
//! assert!(bob.enter(async { runtime.stop_thing(&id) }).await.is_err());
//! assert!(ana.enter(async { runtime.stop_thing(&id) }).await.is_ok());
//! # Ok(())
//! # }
//! ```

use std::sync::{Arc, Mutex};

use serde::Deserialize;
use tokio::task::AbortHandle;

use crate::{
    Activity, Error, Job, Opening, Options, Process, Result, Runtime,
    chat::{
        Address,
        transcript::{Role, Transcript},
    },
    scope::Scope,
    sink::{Outlet, Sink},
    system::{lock, unique_id},
    tools::Restriction,
};

/// Something that outlives the turn that made it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thing {
    /// Its id.
    pub id: String,
    /// What it is.
    pub kind: ThingKind,
    /// A job's or a sub-agent's task, a process's command, or a transcript's first line. Masked.
    pub title: String,
    /// The conversation that made it.
    pub owner: Address,
}

/// A kind of [`Thing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ThingKind {
    /// A scheduled job.
    Job,
    /// A sub-agent that works in the background.
    Subagent,
    /// A background command.
    Process,
    /// A conversation's history.
    Transcript,
}

/// What an activity wants to do with a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// See it in a list.
    List,
    /// Read it by its id.
    Read,
    /// Change its title.
    Change,
    /// Stop and remove it.
    Stop,
}

/// Everything but the transcripts, which their conversations hold.
#[derive(Default)]
pub(crate) struct Things(Mutex<Vec<(Thing, Body)>>);

#[derive(Clone)]
enum Body {
    /// The options carry its maker's restrictions to each time that it runs.
    Job(Options),
    Subagent(AbortHandle, Arc<Transcript>),
    Process(Arc<Process>),
    Transcript(Arc<Transcript>),
}

impl Things {
    /// Passes a turn's restrictions to its chat's jobs, which would otherwise be a way round them.
    pub(crate) fn restrict_jobs(&self, turn: &Scope) {
        let restrictions = turn.parts().handed_to_earlier_jobs(turn);
        for (thing, body) in lock(&self.0).iter_mut() {
            if let Body::Job(options) = body
                && thing.owner == turn.address
            {
                options.restrictions.extend(&restrictions);
                options.confine_as(turn);
            }
        }
    }
}

impl Runtime {
    /// Makes a job that reports to the current activity's chat, and returns its id.
    ///
    /// The runtime has no clock: its caller decides when to [begin](Self::begin_job) the job.
    pub fn schedule(&self, task: &str) -> Result<String> {
        let outlet = self.outlet()?;
        let scope = &outlet.scope;
        scope.check_free_of(Restriction::NoScheduling)?;
        let mut options = Options {
            restrictions: self.parts().handed_down(scope).into_iter().collect(),
            report_to: scope.address.chat().map(str::to_owned),
            ..Options::default()
        };
        options.confine_as(scope);
        Ok(self.keep(&outlet, ThingKind::Job, task, Body::Job(options)))
    }

    /// Begins a scheduled job, which has heard its task. This is for a scheduler, and checks no owner.
    pub fn begin_job(&self, id: &str) -> Result<Activity> {
        let found = self.all_things().into_iter().find(|(job, _)| job.id == id);
        let Some((job, Body::Job(options))) = found else {
            return Err(Error::Invalid("there is no such job".into()));
        };
        let activity = self.begin_with(job.owner.profile(), Opening::Cron, options)?;
        activity.outlet().record(&Role::User, &job.title);
        Ok(activity)
    }

    /// Does `work` in the background as a sub-agent of the current activity, and returns its id.
    pub fn delegate(
        &self,
        task: &str,
        work: impl Future<Output = Result<String>> + Send + 'static,
    ) -> Result<String> {
        let agent = self.begin_inside(Opening::Subagent)?;
        let transcript = Arc::clone(&agent.outlet().scope.streams.transcript);
        let running = tokio::spawn(async move {
            match agent.enter(work).await {
                Ok(report) => agent.finish(&report),
                Err(error) => agent.fail(&error.to_string()),
            }
        });
        let body = Body::Subagent(running.abort_handle(), transcript);
        Ok(self.keep(&self.outlet()?, ThingKind::Subagent, task, body))
    }

    /// Starts a background command for the current activity, and returns its id.
    pub fn start_background(&self, command: &str) -> Result<String> {
        let body = Body::Process(Arc::new(self.start(Job::background(command))?));
        Ok(self.keep(&self.outlet()?, ThingKind::Process, command, body))
    }

    /// The current activity's things of one kind.
    pub fn things(&self, kind: ThingKind) -> Result<Vec<Thing>> {
        let scope = self.scope()?;
        let things = self.all_things().into_iter().map(|(thing, _)| thing);
        let is_listed = |thing: &Thing| {
            thing.kind == kind && self.parts().may_access(&scope, thing, Access::List)
        };
        Ok(things.filter(is_listed).collect())
    }

    /// A thing's title, followed by its transcript or by the output that was not yet read.
    pub fn read_thing(&self, id: &str) -> Result<String> {
        let (thing, body) = self.find_thing(&*self.scope()?, id, Access::Read)?;
        let content = match body {
            Body::Job(_) => String::new(),
            Body::Process(process) => process.read(),
            Body::Subagent(_, transcript) | Body::Transcript(transcript) => transcript.text(),
        };
        Ok(format!("{}\n{content}", thing.title))
    }

    /// Changes a thing's title, and so a job's task. A transcript cannot be changed.
    pub fn change_thing(&self, id: &str, title: &str) -> Result<()> {
        let outlet = self.outlet()?;
        self.find_thing(&outlet.scope, id, Access::Change)?;
        let title = outlet.masked(Sink::Prompt, title).concat();
        let mut things = lock(&self.things.0);
        let Some((thing, _)) = things.iter_mut().find(|(thing, _)| thing.id == id) else {
            return Err(Error::Invalid("a transcript cannot be changed".into()));
        };
        thing.title = title;
        Ok(())
    }

    /// Stops a thing and removes it. A deleted transcript is followed by an empty one.
    pub fn stop_thing(&self, id: &str) -> Result<()> {
        let (stopped, body) = self.find_thing(&*self.scope()?, id, Access::Stop)?;
        match body {
            Body::Job(_) => {}
            Body::Subagent(running, _) => running.abort(),
            Body::Process(process) => process.kill(),
            Body::Transcript(transcript) => transcript.restart(),
        }
        lock(&self.things.0).retain(|(thing, _)| !self.parts().goes_with(&stopped, thing));
        Ok(())
    }

    fn keep(&self, maker: &Outlet, kind: ThingKind, title: &str, body: Body) -> String {
        let id = unique_id("thing_");
        let thing = Thing {
            id: id.clone(),
            kind,
            title: maker.masked(Sink::Prompt, title).concat(),
            owner: maker.scope.address.clone(),
        };
        lock(&self.things.0).push((thing, body));
        id
    }

    fn find_thing(&self, scope: &Scope, id: &str, access: Access) -> Result<(Thing, Body)> {
        let mut things = self.all_things().into_iter();
        things
            .find(|(thing, _)| thing.id == id && self.parts().may_access(scope, thing, access))
            .ok_or(Error::Refused(
                "this conversation owns nothing with that id",
            ))
    }

    fn all_things(&self) -> Vec<(Thing, Body)> {
        let mut all = lock(&self.things.0).clone();
        for (owner, transcript) in lock(&self.chats.histories).iter() {
            let first = transcript.entries().into_iter().next();
            let thing = Thing {
                id: transcript.id(),
                kind: ThingKind::Transcript,
                title: first.map(|entry| entry.text).unwrap_or_default(),
                owner: owner.clone(),
            };
            all.push((thing, Body::Transcript(Arc::clone(transcript))));
        }
        all
    }
}

/// A sub-agent of another profile works for its parent's conversation, but sees none of its things.
pub(crate) fn may_access(scope: &Scope, thing: &Thing) -> bool {
    thing.owner == scope.address && thing.owner.profile() == scope.profile.name
}
