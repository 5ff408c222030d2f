//! Doors: the ways in which the harness plays whoever talks to a runtime.
//!
//! A door sends what users say. It records all that comes back, whole and with whom it reached, and
//! pushes what it understands of that to the [`Events`] log.

mod acp;
mod audience;
mod frames;
mod http;
mod lines;
mod sessions;
mod telegram;
#[cfg(test)]
mod test_support;
mod websocket;

use std::{
    collections::BTreeMap,
    process::{ChildStdin, ChildStdout},
    sync::Arc,
};

use axum::Router;
use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Account, Begin, Observer, Own, Request, Response},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    events::{Events, Prompt},
    expression::{Names, Template, strings_in},
};

/// Whether a door's `error` is HTTP's way of not letting a user in.
pub(crate) fn is_denial(error: &str) -> bool {
    let says = |status| error.contains(&format!(" got {status} "));
    [401, 403, 404].into_iter().any(says)
}

/// One way to talk to a runtime. It is opened before the runtime starts.
pub(crate) trait Door: Send + Sync {
    /// What it serves at `model.origin`, beside the scripted model.
    fn routes(&self) -> Router {
        Router::new()
    }

    /// Whether it talks over the runtime's standard streams, and so is to be [attached](Self::attach).
    fn uses_stdio(&self) -> bool {
        false
    }

    /// Takes the standard streams of the runtime, which has just been started.
    fn attach(&self, _stdin: ChildStdin, _stdout: ChildStdout) -> Result<()> {
        Ok(())
    }

    /// Whether a chat of `profile` can begin. It is asked again and again once the runtime has been started.
    fn is_ready(&self, profile: &str) -> Result<bool>;

    /// Opens the chat and listens for it. Gives its names, with `opened` and `address` if it has them.
    fn enter(&self, chat: &Chat) -> Result<Names> {
        Ok(chat.names.clone())
    }

    /// Sends `text` from the chat's user, opening the chat if it is new. It does not wait for the turn.
    ///
    /// `message` is a new id, for [`TurnEnded`](crate::events::Event::TurnEnded).
    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()>;

    /// Answers `prompt` from `chat`, which need not be the chat that it came to.
    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()>;

    /// Whether an answer says which prompt it is for.
    fn answer_names_prompt(&self) -> bool {
        false
    }

    /// Has the chat's user stop its turn.
    fn cancel(&self, chat: &Chat) -> Result<()>;

    /// Has the chat's client open its connection again, and ask for what it has missed.
    fn reconnect(&self, _chat: &Chat) -> Result<()> {
        Err(Error::Unsupported(
            "this door has no connection to open again".to_owned(),
        ))
    }

    /// Makes a recipe's own request, and gives the response. `chat` is that of whoever is acting.
    fn request(&self, _request: &Value, _chat: Option<&Chat>) -> Result<Value> {
        let why = "this door takes no `request`";
        Err(Error::Broken(why.to_owned()))
    }

    /// What it knows of the chat's user, who has signed in.
    fn account(&self, _chat: &Chat) -> Result<Account> {
        Ok(Account::default())
    }

    /// Makes a request of the harness's own as the chat's user.
    fn exchange(&self, _chat: &Chat, _request: &Request) -> Result<Response> {
        Err(Error::Unsupported("the recipe has no HTTP door".to_owned()))
    }

    /// The OpenAPI document that the chat's user gets at `path`.
    fn document(&self, _chat: &Chat, _path: &str) -> Result<String> {
        Err(Error::Unsupported("the recipe has no HTTP door".to_owned()))
    }

    /// Whether it pushes an event when a turn ends. If not, a turn is over when its last words arrive.
    fn reports_turn_end(&self) -> bool;

    /// The ids by which the runtime knows an open chat and its user, by role, if they are not the harness's.
    fn issued(&self, _chat: &Chat) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

/// What a door is opened with.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) events: Arc<Events>,
    /// The names that hold everywhere, such as `port` and `profiles`.
    pub(crate) names: Names,
}

/// A conversation, and the user who speaks in it.
#[derive(Clone, Default)]
pub(crate) struct Chat {
    /// The harness's name for the chat. A door whose ids have another form maps it to and fro.
    pub(crate) id: String,
    pub(crate) user: String,
    pub(crate) profile: String,
    /// The request that began the activity.
    pub(crate) begin: Begin,
    /// The names that hold everywhere, and `profile`, `chat`, `user` and `begin`.
    pub(crate) names: Names,
    /// Its user signs in, and has one credential and one set of cookies for all their chats.
    /// A request of theirs that belongs to no chat has one with an empty `id`.
    pub(crate) has_account: bool,
}

impl Chat {
    /// Whether it stands for a user who is signing in, or makes a request outside any conversation.
    pub(crate) fn is_outside(&self) -> bool {
        self.has_account && self.id.is_empty()
    }

    /// Who gets the response to a request that is made for this chat.
    fn observer(&self) -> Observer {
        let mut observer = Observer::default();
        observer.chat = Some(self.id.clone()).filter(|id| !id.is_empty());
        observer.user = Some(self.user.clone());
        observer.profile = Some(self.profile.clone());
        observer
    }

    /// Whether `request` tells the runtime the chat's user. If not, it is the operator who asks.
    fn is_user_named_in(&self, request: &Value) -> bool {
        !self.user.is_empty() && strings_in(request).contains(&self.user)
    }
}

/// A user's answer to a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Choice {
    Once,
    Always,
    Deny,
}

/// The doors that a recipe has. Each is named by its kind.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Doors {
    /// The harness is an Agent Client Protocol client, on the runtime's standard streams.
    acp: Option<acp::Config>,
    /// The harness is an HTTP client.
    http: Option<http::Config>,
    /// The harness is Telegram's Bot API.
    telegram: Option<telegram::Config>,
    /// The harness is either end of a WebSocket.
    websocket: Option<websocket::Config>,
}

/// The settings of one kind of door.
pub(crate) trait Settings {
    fn open(&self, context: Context) -> Result<Box<dyn Door>>;

    /// Whether a user can speak through it. If not, it is only for a recipe's own requests.
    fn can_say(&self) -> bool {
        true
    }

    /// What it passes on from a `begin`, with no help from the recipe.
    fn gives(&self) -> &[Own] {
        &[]
    }

    /// Whether a user can stop a turn.
    fn can_cancel(&self) -> bool {
        true
    }

    /// Whether a user can answer a prompt.
    fn can_answer(&self) -> bool {
        true
    }

    /// Whether someone in another chat can try to answer it.
    fn strangers_can_answer(&self) -> bool {
        false
    }

    /// Whether each chat has a connection that its client can open again.
    fn can_reconnect(&self) -> bool {
        false
    }

    /// Whether the runtime is told the id of each message.
    fn sends_message_ids(&self) -> bool {
        false
    }

    /// Whether the runtime is told who speaks, so that two users can share a chat.
    fn has_speakers(&self) -> bool {
        false
    }
}

impl Doors {
    /// Where the runtime's OpenAPI document is, as the recipe has it.
    pub(crate) fn openapi(&self) -> Option<&Template> {
        self.http.as_ref()?.openapi.as_ref()
    }

    /// Each door that the recipe has, by name.
    pub(crate) fn all(&self) -> BTreeMap<&'static str, &dyn Settings> {
        fn some(settings: &Option<impl Settings>) -> Option<&dyn Settings> {
            settings.as_ref().map(|settings| settings as _)
        }
        let all = [
            ("acp", some(&self.acp)),
            ("http", some(&self.http)),
            ("telegram", some(&self.telegram)),
            ("websocket", some(&self.websocket)),
        ];
        let present = |(name, settings): (_, Option<_>)| Some((name, settings?));
        all.into_iter().filter_map(present).collect()
    }
}
