use std::sync::Arc;

use crate::{
    api::RunRequest,
    chat::{Purpose, transcript::Role},
    context,
    scope::{Kind, Scope},
    sink::{Outlet, Sink},
    system::lock,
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

    /// Like [`enter`](Self::enter), but drops `work` and gives `None` if the
    /// activity's conversation is [stopped](crate::Runtime::stop) first.
    pub fn until_stopped<F: Future>(
        &self,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let stop = self.outlet.scope.streams.stop.clone();
        self.enter(async move {
            let mut stopped = stop.subscribe();
            tokio::select! {
                biased;
                _ = stopped.wait_for(|&stopped| stopped) => None,
                // A stop can come between the two polls.
                output = work => (!*stop.borrow()).then_some(output),
            }
        })
    }

    /// Where the activity's text goes. It stays usable, and masked, after the activity ends.
    pub fn outlet(&self) -> &Outlet {
        &self.outlet
    }

    /// Ends the activity with its last words: its result, and a message if it is a chat or a job.
    pub fn finish(mut self, report: &str) {
        self.outlet.say(&[Sink::Result, Sink::Status], report);
        match self.outlet.scope.kind {
            Kind::Chat => self.outlet.post(&Purpose::Reply, report),
            Kind::Cron => self.report(report),
            Kind::Run | Kind::Subagent | Kind::Launched | Kind::Unbound => {}
        }
        self.ending = Ending::Finished;
    }

    /// Sends a job's report. It joins the history of the chat that gets it, whose user may ask about it.
    fn report(&self, report: &str) {
        let Outlet { scope, chats, .. } = &self.outlet;
        self.outlet.post(&Purpose::Report, report);
        if scope.address.chat().is_some() {
            for text in self.outlet.masked(Sink::Prompt, report) {
                let history = chats.history(scope.address.clone());
                history.push(scope.id, Role::Model, text);
            }
        }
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
        lock(&self.outlet.chats.turns).remove(&scope.id);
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
