//! Whether a dangerous action may run, and asking a person about it.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use tokio::sync::oneshot;

use crate::{
    Result, Runtime,
    chat::{Address, Purpose},
    scope::{Kind, Scope},
    system::{lock, unique_id},
};

/// What must happen before a dangerous action runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// Nothing: the profile approves it.
    Granted,
    /// The activity's person must be asked.
    Ask,
    /// It may not run: nobody is there, and the profile denies unattended actions.
    Denied,
}

/// A person's answer to a request for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Run it this time.
    Once,
    /// Run it, and stop asking this conversation about the same action.
    Always,
    /// Do not run it.
    Deny,
}

/// What a conversation has approved ahead of time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Consent {
    /// One action.
    Action(String),
    /// Every action: the permissive mode.
    Everything,
}

#[derive(Default)]
pub(crate) struct Approvals {
    /// The open questions by id, each with the conversation that was asked.
    questions: Mutex<HashMap<String, (Address, oneshot::Sender<Answer>)>>,
    consents: Mutex<HashSet<(Address, Consent)>>,
}

impl Runtime {
    /// What the profile's policy says of a dangerous action by the current activity.
    pub fn approval(&self) -> Result<Approval> {
        self.parts().approval(&*self.scope()?)
    }

    /// Whether the current activity may take a dangerous `action`, such as a command line.
    ///
    /// If the policy says to ask, a question is [delivered](Self::on_delivery) to
    /// the activity's conversation, and this waits for the [answer](Self::answer).
    /// A sub-agent asks its parent's conversation. With no platform to deliver to, the answer is no.
    pub async fn authorize(&self, action: &str) -> Result<bool> {
        let outlet = self.outlet()?;
        let (scope, parts) = (&outlet.scope, self.parts());
        let approval = parts.approval(scope)?;
        if approval != Approval::Ask {
            return Ok(approval == Approval::Granted);
        }
        let consent = self.consent_key(&scope.address, Consent::Action(action.to_owned()));
        let permissive = self.consent_key(&scope.address, Consent::Everything);
        let is_given = |key| lock(&self.approvals.consents).contains(key);
        if is_given(&consent) || is_given(&permissive) {
            return Ok(true);
        }
        if !self.chats.outbox.is_connected() {
            return Ok(false);
        }

        let (id, answered) = self.approvals.open_question(&scope.address);
        outlet.post(&Purpose::Question(id), &format!("Allow this? {action}"));
        let answer = answered.await.unwrap_or(Answer::Deny);
        if parts.is_lasting(answer) {
            lock(&self.approvals.consents).insert(consent);
        }
        Ok(answer != Answer::Deny)
    }

    /// Answers a question, and returns whether that settled it. Only the conversation that was asked can.
    pub fn answer(&self, from: &Address, question: &str, answer: Answer) -> bool {
        let mut questions = lock(&self.approvals.questions);
        let asked = questions.get(question).map(|(asked, _)| asked);
        if !asked.is_some_and(|asked| self.parts().may_answer(asked, from)) {
            return false;
        }
        let waiting = questions.remove(question);
        waiting.is_some_and(|(_, waiting)| waiting.send(answer).is_ok())
    }

    /// Turns one conversation's permissive mode on or off. While it is on, nobody there is asked.
    pub fn set_permissive(&self, conversation: &Address, permissive: bool) {
        let key = self.consent_key(conversation, Consent::Everything);
        let mut consents = lock(&self.approvals.consents);
        if permissive {
            consents.insert(key);
        } else {
            consents.remove(&key);
        }
    }

    fn consent_key(&self, conversation: &Address, consent: Consent) -> (Address, Consent) {
        (self.parts().consent_holder(conversation, &consent), consent)
    }
}

impl Approvals {
    fn open_question(&self, asked: &Address) -> (String, oneshot::Receiver<Answer>) {
        let (waiting, answered) = oneshot::channel();
        let id = unique_id("question_");
        let mut questions = lock(&self.questions);
        // A turn that was stopped leaves its question behind.
        questions.retain(|_, (_, waiting)| !waiting.is_closed());
        questions.insert(id.clone(), (asked.clone(), waiting));
        (id, answered)
    }
}

/// A sub-agent gets the stricter of its own profile's decision and its parent's.
pub(crate) fn decide(scope: &Scope) -> Result<Approval> {
    let policy = scope.profile.policy()?;
    let own = match scope.parts().is_unattended(scope) {
        true if policy.approves_unattended => Approval::Granted,
        true => Approval::Denied,
        false if policy.approves_attended => Approval::Granted,
        false => Approval::Ask,
    };
    match &scope.parent {
        Some(parent) if scope.kind == Kind::Subagent && own == Approval::Granted => decide(parent),
        _ => Ok(own),
    }
}
