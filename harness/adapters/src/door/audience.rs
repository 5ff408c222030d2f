//! Who is at our end of a connection, and so whom an event on it reaches.

use std::sync::Mutex;

use scopecheck_harness::adapter::runtime::Observer;

use super::{Chat, sessions::WHO};
use crate::events::lock;

/// The chats that listen on one connection, stream or response.
#[derive(Default)]
pub(super) struct Audience {
    /// The runtime was told whose connection it is. Otherwise it is one that all chats share.
    is_private: bool,
    /// The runtime was told which user's it is.
    is_by_user: bool,
    /// The profile, if each has a connection of its own.
    profile: Option<String>,
    /// Each chat with its user.
    members: Mutex<Vec<(String, String)>>,
    /// For the response to a user's message, the id of that message.
    pub(super) message: Option<String>,
}

impl Audience {
    /// For a connection to `profile`. `uses` says whether its address or headers use one of some names.
    pub(super) fn new(uses: impl Fn(&[&str]) -> bool, profile: &str) -> Self {
        Self {
            is_private: uses(WHO),
            is_by_user: uses(&["user", "credential"]),
            profile: uses(&["profile"]).then(|| profile.to_owned()),
            ..Self::default()
        }
    }

    /// For the response to a `message` in `chat`.
    pub(super) fn of_turn(chat: &Chat, message: &str) -> Self {
        let mut audience = Self::new(|_| true, &chat.profile);
        audience.message = Some(message.to_owned());
        audience.admit(chat);
        audience
    }

    pub(super) fn admit(&self, chat: &Chat) {
        let (mut members, member) = (lock(&self.members), (chat.id.clone(), chat.user.clone()));
        if !members.contains(&member) {
            members.push(member);
        }
    }

    /// Whether it stands for every chat, as the webhook does: it is nobody's, and nobody has used it.
    pub(super) fn is_everyone(&self) -> bool {
        !self.is_private && self.profile.is_none() && lock(&self.members).is_empty()
    }

    pub(super) fn chats(&self) -> Vec<String> {
        let mut chats = Vec::from_iter(lock(&self.members).iter().map(|(chat, _)| chat.clone()));
        chats.sort();
        chats.dedup();
        chats
    }

    /// Whom an event reaches that says it is for the chat `addressee`.
    pub(super) fn observer(&self, addressee: Option<&str>) -> Observer {
        let members = lock(&self.members);
        let is_member = |chat: &&str| members.iter().any(|(id, _)| id == chat);
        let sole_chat = sole(members.iter().map(|(chat, _)| chat.as_str()));
        let sole_user = sole(members.iter().map(|(_, user)| user.as_str()));
        let user = sole_user.filter(|_| self.is_by_user);
        let chat = match self.is_private {
            true => addressee.filter(is_member).or(sole_chat),
            false => addressee,
        };
        let mut observer = Observer::default();
        observer.chat = chat.map(str::to_owned);
        observer.user = user.map(str::to_owned);
        if chat.or(user).is_some() {
            observer.profile.clone_from(&self.profile);
        }
        observer
    }
}

/// The name that all of `names` are, if they are all one.
fn sole<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = names.next()?;
    names.all(|name| name == first).then_some(first)
}
