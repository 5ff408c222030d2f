//! Chats, on the plugin's platform.

use scopecheck_harness::adapter::{
    Result,
    runtime::{Begin, Conversation},
};
use serde_json::json;

use super::{
    activity::Life,
    report::Report,
    rig::{Rig, fresh_id},
};

impl Rig {
    pub(super) fn start_chat(&self, request: &Begin, prompt: &str) -> Result<Life> {
        let conversation = request.conversation.clone().unwrap_or_else(|| {
            let mut stranger = Conversation::default();
            (stranger.chat, stranger.user) = (fresh_id(), fresh_id());
            stranger
        });
        let message = self.send_message(&request.profile, &conversation, prompt)?;
        Ok(Life::Chat {
            conversation,
            message,
        })
    }

    /// Sends `text` as the conversation's user, and gives the message's id.
    pub(super) fn send_message(
        &self,
        profile: &str,
        from: &Conversation,
        text: &str,
    ) -> Result<String> {
        let id = fresh_id();
        let (chat, user) = (&from.chat, &from.user);
        let order = json!({"order": "say", "id": id, "chat": chat, "user": user, "text": text});
        self.order(profile, order).map(|()| id)
    }

    /// What Hermes has sent to `chat` from `cursor` on. Each edit counts as a message.
    pub(super) fn messages(&self, chat: &str, cursor: usize) -> Vec<String> {
        self.stage.mail.since(cursor, |report| match report {
            Report::Message { chat: to, text } if to == chat => Some(text.clone()),
            _ => None,
        })
    }
}
