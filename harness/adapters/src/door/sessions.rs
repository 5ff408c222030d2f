//! The chats that a door has opened, for the doors that have no fixed protocol.

use std::{collections::BTreeMap, sync::Mutex};

use scopecheck_harness::adapter::{Result, runtime::Begin};
use serde_json::Value;

use super::{Chat, Context};
use crate::{
    events::lock,
    expression::{Names, Template},
};

/// The chat and the user that a door gives when it speaks for itself.
const OPERATOR: &str = "operator";

/// The names by which a request or a connection tells a runtime whose it is.
pub(super) const WHO: &[&str] = &["user", "chat", "address", "opened", "credential"];

#[derive(Default)]
pub(super) struct Sessions(Mutex<Vec<Session>>);

#[derive(Clone)]
struct Session {
    profile: String,
    chat: String,
    user: String,
    /// The runtime's name for the chat.
    address: String,
    /// The runtime's answer when this user opened it, which may hold their login.
    opened: Value,
}

impl Sessions {
    /// The chat's names, with `opened` and `address`. For each new speaker, `open` is called first.
    ///
    /// Where users sign in, `open` makes the conversation and is no login, so only the first speaker calls it.
    pub(super) fn names(
        &self,
        chat: &Chat,
        address: Option<&Template>,
        open: impl FnOnce() -> Result<Value>,
    ) -> Result<Names> {
        let session = match self.find(chat, |user| user == chat.user) {
            Some(session) => session,
            None => {
                let first = self.find(chat, |_| chat.has_account);
                let opened = first.map_or_else(open, |first| Ok(first.opened))?;
                let names = chat.names.with("opened", &opened);
                let address = match (self.find(chat, |_| true), address) {
                    (Some(first_speakers), _) => first_speakers.address,
                    (None, Some(address)) => address.text(&names)?,
                    (None, None) => chat.id.clone(),
                };
                let session = Session {
                    profile: chat.profile.clone(),
                    chat: chat.id.clone(),
                    user: chat.user.clone(),
                    address,
                    opened,
                };
                lock(&self.0).push(session.clone());
                session
            }
        };
        Ok(chat
            .names
            .with("opened", session.opened)
            .with("address", session.address))
    }

    /// The chat at `address`, if any has been opened there.
    pub(super) fn chat_at(&self, address: &str) -> Option<String> {
        let sessions = lock(&self.0);
        let found = sessions.iter().find(|session| session.address == address);
        found.map(|session| session.chat.clone())
    }

    /// The chat's address as the value of `session.chat`, if the runtime chose it.
    pub(super) fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        let chosen = self
            .find(chat, |_| true)
            .filter(|session| !session.address.contains(&chat.id));
        let role = chosen.map(|session| ("session.chat".to_owned(), session.address));
        role.into_iter().collect()
    }

    fn find(&self, chat: &Chat, is_user: impl Fn(&str) -> bool) -> Option<Session> {
        let is_it =
            |s: &&Session| s.profile == chat.profile && s.chat == chat.id && is_user(&s.user);
        lock(&self.0).iter().find(is_it).cloned()
    }
}

/// Each profile's name, and the names with which a door speaks for it outside any chat.
pub(super) struct Operators {
    pub(super) all: Vec<(String, Names)>,
    /// The launch profile's.
    first: Names,
}

impl Operators {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let names = context.names.with("chat", OPERATOR).with("user", OPERATOR);
        let names = names.with("begin", Begin::default()).with("credential", ());
        let profiles = Template("{{profiles}}".into()).value(&names)?;
        let operator = |profile: &Value| {
            let name = profile["name"].as_str().unwrap_or_default();
            (name.to_owned(), names.with("profile", profile))
        };
        let all: Vec<_> = profiles
            .as_array()
            .into_iter()
            .flatten()
            .map(operator)
            .collect();
        let first = operator(&profiles[0]).1;
        Ok(Self { all, first })
    }

    /// The names for `profile`, or else for the launch profile.
    pub(super) fn of(&self, profile: &str) -> &Names {
        let own = self.all.iter().find(|(name, _)| name == profile);
        own.map_or(&self.first, |(_, names)| names)
    }
}
