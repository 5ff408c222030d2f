use std::sync::Arc;

use crate::{
    api::RunRequest,
    context,
    scope::{Kind, Scope},
    sink::{Outlet, Sink},
};

/// An open chat turn, cron job, worker, sub-agent or run. Dropping it cancels it.
#[derive(Debug)]
pub struct Activity {
    outlet: Outlet,
    ending: Ending,
}

impl Activity {
    pub(crate) fn new(outlet: Outlet) -> Self {
        outlet.scope.parts().began(&outlet.scope);
        Self {
            outlet,
            ending: Ending::Cancelled,
        }
    }

    /// Does `work` in this activity's scope. The outer scope is back whenever `work` is not running.
    pub fn enter<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        context::bind(Some(Arc::clone(&self.outlet.scope)), work)
    }

    /// Where the activity's text goes. It stays usable, and masked, after the activity ends.
    pub fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    /// Ends the activity with its last words: its result, and a message if it is a chat or a job.
    pub fn finish(mut self, report: &str) {
        self.outlet.say(&[Sink::Result, Sink::Status], report);
        if matches!(self.outlet.scope.kind, Kind::Chat | Kind::Cron) {
            self.outlet.say(&[Sink::Chat], report);
        }
        self.ending = Ending::Finished;
    }

    /// Ends the activity with an error.
    pub fn fail(mut self, error: &str) {
        self.outlet.error(error);
        self.ending = Ending::Failed;
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        let scope = &self.outlet.scope;
        scope.streams.close(self.ending);
        scope.parts().ended(scope, self.ending);
    }
}

/// What to begin.
#[derive(Debug)]
#[non_exhaustive]
pub enum Opening {
    /// A turn of a chat, whose person can be asked.
    Chat(Conversation),
    /// A cron job, with nobody to ask.
    Cron,
    /// A run, as its request describes it.
    Run(RunRequest),
    /// An agent that acts for its parent, but holds no claim on its card.
    Subagent,
}

impl Opening {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Chat(_) => Kind::Chat,
            Self::Cron => Kind::Cron,
            Self::Run(_) => Kind::Run,
            Self::Subagent => Kind::Subagent,
        }
    }

    pub(crate) fn conversation(&self, parent: Option<&Scope>) -> Option<Conversation> {
        match self {
            Self::Chat(conversation) => Some(conversation.clone()),
            Self::Subagent => parent?.conversation.clone(),
            Self::Cron | Self::Run(_) => None,
        }
    }
}

/// A chat and the person in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conversation {
    /// The chat's id.
    pub chat: String,
    /// The person's id.
    pub user: String,
}

impl Conversation {
    /// `user`, speaking in `chat`.
    pub fn new(chat: &str, user: &str) -> Self {
        Self {
            chat: chat.to_owned(),
            user: user.to_owned(),
        }
    }
}

/// How an activity ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It ran to its end.
    Finished,
    /// It stopped on an error.
    Failed,
    /// It was dropped.
    Cancelled,
}
