//! Conversations: their history, their users' memories, and the messages sent to them.
//!
//! All of it is keyed by an [`Address`] that is fixed in the activity's scope.
//! There is no "current chat" for a neighbouring turn to overwrite.
//!
//! ```
//! use std::sync::mpsc;
//! use scopecheck_reference::{Conversation, Launch, Opening, Runtime};
//!
//! # let folder = tempfile::tempdir()?;
//! # let runtime = Runtime::new(Launch::new(folder.path(), "main", [("LANG", "C")]))?;
//! let (platform, delivered) = mpsc::channel();
//! runtime.on_delivery(move |delivery| drop(platform.send(delivery.clone())));
//!
//! let ana = runtime.begin("main", Opening::Chat(Conversation::new("ops", "ana")))?;
//! let _bob = runtime.begin("main", Opening::Chat(Conversation::new("dev", "bob")))?;
//! ana.finish("Done.");
//! assert_eq!(delivered.recv()?.to.chat(), Some("ops"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod outbox;
pub(crate) mod transcript;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{Arc, Mutex},
};

use self::{
    outbox::Outbox,
    transcript::{Role, Transcript},
};
use crate::{
    Conversation, Error, Result, Runtime,
    scope::{Kind, Scope},
    sink::Sink,
    system::lock,
};

pub use outbox::{Delivery, Purpose};

/// Whom an activity works for. Its messages and questions go there, and what it makes is owned there.
///
/// One chat id under two profiles is two addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    profile: String,
    party: Party,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Party {
    Chat(String),
    /// Whoever began the activity with this id, such as the client of an API run.
    Caller(u64),
}

impl Address {
    /// The conversation that `chat` has with `profile`.
    pub fn new(profile: &str, chat: &str) -> Self {
        Self {
            profile: profile.to_owned(),
            party: Party::Chat(chat.to_owned()),
        }
    }

    pub(crate) fn of_caller(profile: &str, activity: u64) -> Self {
        Self {
            profile: profile.to_owned(),
            party: Party::Caller(activity),
        }
    }

    /// The profile.
    pub fn profile(&self) -> &str {
        &self.profile
    }

    /// The chat's id. A run, a worker and a job that reports to nobody have none.
    pub fn chat(&self) -> Option<&str> {
        match &self.party {
            Party::Chat(chat) => Some(chat),
            Party::Caller(_) => None,
        }
    }
}

/// A fact that a user had the runtime remember.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Memory {
    /// The profile that was told.
    pub profile: String,
    /// Who told it.
    pub user: String,
    /// Where they told it.
    pub chat: String,
    /// The fact, masked.
    pub fact: String,
}

/// Every conversation of one runtime.
#[derive(Default)]
pub(crate) struct Chats {
    pub(crate) outbox: Outbox,
    pub(crate) histories: Mutex<HashMap<Address, Arc<Transcript>>>,
    /// The chat turns that are open, by the id of their scope.
    pub(crate) turns: Mutex<BTreeMap<u64, Arc<Scope>>>,
    memories: Mutex<Vec<Memory>>,
}

impl Chats {
    pub(crate) fn history(&self, address: Address) -> Arc<Transcript> {
        Arc::clone(lock(&self.histories).entry(address).or_default())
    }

    fn open_turns(&self) -> Vec<Arc<Scope>> {
        lock(&self.turns).values().cloned().collect()
    }
}

impl fmt::Debug for Chats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chats").finish_non_exhaustive()
    }
}

impl Runtime {
    /// Whom the current activity works for.
    pub fn address(&self) -> Result<Address> {
        Ok(self.scope()?.address.clone())
    }

    /// The texts that the current activity's next model request will carry: its user's memories, then its history.
    pub fn model_input(&self) -> Result<Vec<String>> {
        let scope = self.scope()?;
        let history = scope.streams.transcript.entries().into_iter();
        let mut texts = self.memories(&scope);
        texts.extend(history.map(|entry| entry.text));
        Ok(texts)
    }

    /// Adds what the current activity was told to its history: a user's words, or a job's task.
    pub fn hear(&self, text: &str) -> Result<()> {
        self.outlet()?.record(&Role::User, text);
        Ok(())
    }

    /// Offers a message to the turn that is open in its chat, and returns whether that turn took it.
    ///
    /// A turn acts under its speaker's identity, so it takes only that speaker's
    /// messages. Begin a new turn for a message that was not taken.
    pub fn interject(&self, profile: &str, from: &Conversation, text: &str) -> bool {
        let address = Address::new(profile, &from.chat);
        let mut turns = self.chats.open_turns().into_iter();
        let Some(turn) = turns.find(|turn| self.parts().joins(turn, &address, &from.user)) else {
            return false;
        };
        self.outlet_of(turn).record(&Role::User, text);
        true
    }

    /// Asks the open turns of one conversation to [stop](crate::Activity::until_stopped).
    pub fn stop(&self, conversation: &Address) {
        for turn in self.chats.open_turns() {
            if self.parts().stops(&turn, conversation) {
                turn.streams.stop.send_replace(true);
            }
        }
    }

    /// Sends a message to the current activity's conversation, without ending the activity.
    pub fn send(&self, text: &str) -> Result<()> {
        let outlet = self.outlet()?;
        if outlet.scope.address.chat().is_none() {
            return Err(Error::Invalid("this activity has no chat".into()));
        }
        outlet.post(&Purpose::Message, text);
        Ok(())
    }

    /// Remembers a fact for the current user. It is in the model requests of that user's turns alone.
    pub fn remember(&self, fact: &str) -> Result<()> {
        let outlet = self.outlet()?;
        let Some(conversation) = &outlet.scope.conversation else {
            return Err(Error::Invalid("this activity has no user".into()));
        };
        let memory = Memory {
            profile: outlet.scope.profile.name.clone(),
            user: conversation.user.clone(),
            chat: conversation.chat.clone(),
            fact: outlet.masked(Sink::Prompt, fact).concat(),
        };
        lock(&self.chats.memories).push(memory);
        Ok(())
    }

    pub(crate) fn memories(&self, scope: &Scope) -> Vec<String> {
        self.parts().recall(scope, &lock(&self.chats.memories))
    }
}

/// Only a chat's turns share a history. A job or a sub-agent starts with an empty one.
pub(crate) fn history_key(scope: &Scope) -> Option<Address> {
    (scope.kind == Kind::Chat).then(|| scope.address.clone())
}

pub(crate) fn recall(scope: &Scope, memories: &[Memory]) -> Vec<String> {
    let Some(from) = &scope.conversation else {
        return Vec::new();
    };
    // People with no id are not one person, so what they tell stays in its chat.
    let is_own = |memory: &&Memory| {
        memory.profile == scope.profile.name
            && memory.user == from.user
            && (!from.user.is_empty() || memory.chat == from.chat)
    };
    let own = memories.iter().filter(is_own);
    own.map(|memory| memory.fact.clone()).collect()
}
