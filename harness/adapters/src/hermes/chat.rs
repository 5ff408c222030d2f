//! Chats, on the plugin's platform.

use scopecheck_harness::adapter::{
    Result,
    runtime::{Begin, Conversation},
};
use serde_json::{Value, json};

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
        let message = fresh_id();
        self.order_for(request, say(&message, &conversation, prompt))?;
        Ok(Life::Chat {
            conversation,
            message,
        })
    }

    /// Has the conversation's user stop its turn.
    pub(super) fn stop_chat(&self, profile: &str, conversation: &Conversation) -> Result<()> {
        self.order(profile, say(&fresh_id(), conversation, "/stop"))
    }

    /// What Hermes has sent to `chat` from `cursor` on. Each edit counts as a message.
    pub(super) fn messages(&self, chat: &str, cursor: usize) -> Vec<String> {
        self.stage.mail.since(cursor, |report| match report {
            Report::Message { chat: to, text } if to == chat => Some(text.clone()),
            _ => None,
        })
    }
}

/// The order to receive `text` from the conversation's user.
fn say(id: &str, from: &Conversation, text: &str) -> Value {
    json!({"order": "say", "id": id, "chat": from.chat, "user": from.user, "text": text})
}
