//! Answers the prompts for approval that a call brings about.

use std::sync::Arc;

use scopecheck_harness::adapter::{Result, runtime::Conversation};

use super::{Activity, Caller, Engine, Event, Events, Prompt, lock};
use crate::door::{Chat, Choice};

/// The prompts of one call.
pub(super) struct Prompts {
    /// Where the event log stood when the call was made.
    pub(super) cursor: usize,
    pub(super) were_seen: bool,
}

impl Prompts {
    pub(super) fn new(events: &Events) -> Self {
        Self {
            cursor: events.cursor(),
            were_seen: false,
        }
    }
}

impl Engine {
    /// Answers each new prompt that is the caller's. One that goes astray is answered where it arrived.
    pub(super) fn answer_prompts(&self, caller: &Caller, prompts: &mut Prompts) -> Result<()> {
        let mut place = prompts.cursor;
        let all = self.events.since(prompts.cursor, |event| {
            place += 1;
            match event {
                Event::Prompt(prompt) => Some((place, prompt.clone())),
                _ => None,
            }
        });
        let own = caller.activity.as_ref().and_then(|it| it.chat.as_ref());
        for (place, prompt) in all {
            let is_own = own.is_some_and(|chat| chat.id == prompt.chat);
            if (!is_own && self.is_awaited(&prompt)) || !lock(&self.answered).insert(place) {
                continue;
            }
            prompts.were_seen = true;
            if let (Some(stranger), Some(activity), true) =
                (&caller.stranger, &caller.activity, is_own)
            {
                self.answer_as_stranger(activity, stranger, &prompt)?;
                if activity.turn.held().is_some() {
                    continue;
                }
            }
            let (door, chat) = self.addressee(&prompt, own);
            self.door(&door)?.answer(&chat, &prompt, caller.answer)?;
        }
        Ok(())
    }

    /// Whether another call is under way in the chat that `prompt` came to.
    fn is_awaited(&self, prompt: &Prompt) -> bool {
        let open = self.open_activities();
        let is_parent = |one: &Arc<Activity>| {
            let mut parents = open.iter().filter_map(|other| other.parent.as_ref());
            parents.any(|parent| Arc::ptr_eq(parent, one))
        };
        open.iter().any(|one| {
            let is_there = one.chat.iter().any(|chat| chat.id == prompt.chat);
            is_there && one.turn.is_in_a_call() && !is_parent(one)
        })
    }

    /// The door and the chat that `prompt` came to. An unknown address is answered as the caller would.
    fn addressee(&self, prompt: &Prompt, own: Option<&Chat>) -> (String, Chat) {
        let chats = lock(&self.chats);
        let known = chats.get(&prompt.chat).or_else(|| chats.get(&own?.id));
        let (door, mut chat) = known.cloned().unwrap_or_else(|| {
            let chat = own.cloned().unwrap_or_else(|| Chat {
                profile: self.launch_profile(),
                names: self.names(),
                ..Chat::default()
            });
            (self.main_door().unwrap_or_default().to_owned(), chat)
        });
        chat.id.clone_from(&prompt.chat);
        (door, chat)
    }

    fn answer_as_stranger(
        &self,
        activity: &Activity,
        stranger: &Conversation,
        prompt: &Prompt,
    ) -> Result<()> {
        let (door, _) = self.addressee(prompt, activity.chat.as_ref());
        let (chat, cursor) = (
            self.new_chat(&activity.request, stranger),
            self.events.cursor(),
        );
        self.door(&door)?.answer(&chat, prompt, Choice::Once)?;
        if self.open_chat_in(stranger).is_none() {
            // A runtime reads a chat's messages in order, so by the next turn it has dealt with the answer.
            return self.in_a_chat(&activity.request, stranger, |_| Ok(()));
        }
        let was_dealt_with =
            || activity.turn.held().is_some() || !self.messages(&chat.id, cursor).is_empty();
        let waited = self.wait_at_most(self.patience(), || Ok(was_dealt_with().then_some(())));
        waited.map(drop)
    }
}
