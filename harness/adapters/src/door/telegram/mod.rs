//! The harness as Telegram's Bot API, at `model.origin`. Each profile may have a bot of its own.

mod api;
mod ids;
mod params;
#[cfg(test)]
mod tests;
mod webhook;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
    time::{SystemTime, UNIX_EPOCH},
};

use axum::Router;
use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use self::ids::Ids;
use super::{Chat, Choice, Context, Door, Settings, sessions::Operators};
use crate::{
    events::{Events, Prompt, fresh_id, lock},
    expression::{Names, Template},
};

/// The settings of a Telegram door.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "TelegramDoor")]
pub(crate) struct Config {
    /// The token of a `profile`'s bot, as the runtime's files give it: digits, a colon and a word.
    token: Template,
    /// Chats are private ones, and not groups. No second user can then speak in one.
    #[serde(default)]
    private: bool,
    /// What a user sends to say `text`, where `bot` is the bot's user name. The default is `text`.
    say: Option<Template>,
    /// Of a message's `text` and `buttons`: true if it asks for approval, or the `id` that the answer needs.
    #[serde(default)]
    prompt: Template,
    /// The message that answers a prompt with a `choice`: `once`, `always` or `deny`.
    answer: Option<Template>,
    /// In place of `answer`, a part of the label or the data of the button to press.
    press: Option<Template>,
    /// The recipe makes every user an operator, who may answer any chat's prompt. So nobody tries to.
    #[serde(default)]
    users_are_operators: bool,
    /// The message that stops a turn, such as `/stop`.
    cancel: Option<Template>,
}

impl Settings for Config {
    fn open(&self, context: Context) -> Result<Box<dyn Door>> {
        let mut bots: Vec<Bot> = Vec::new();
        for (profile, names) in Operators::new(&context)?.all {
            let token = self.token.text(&names)?;
            match bots.iter_mut().find(|bot| bot.token == token) {
                Some(shared) => shared.profiles.push(profile),
                None => bots.push(Bot::new(token, profile)),
            }
        }
        let dir = context.names.text("dir").unwrap_or_default();
        Ok(Box::new(Telegram(Arc::new(Server {
            config: self.clone(),
            ids: Mutex::new(Ids::load(Path::new(&dir), self.private)?),
            bots,
            numbers: Mutex::default(),
            updated: Notify::new(),
            events: context.events,
            names: context.names,
        }))))
    }

    fn can_cancel(&self) -> bool {
        self.cancel.is_some()
    }

    fn can_answer(&self) -> bool {
        self.answer.is_some() || self.press.is_some()
    }

    fn strangers_can_answer(&self) -> bool {
        self.answer.is_some() && !self.users_are_operators
    }

    fn sends_message_ids(&self) -> bool {
        true
    }

    fn has_speakers(&self) -> bool {
        !self.private
    }
}

struct Telegram(Arc<Server>);

struct Server {
    config: Config,
    ids: Mutex<Ids>,
    bots: Vec<Bot>,
    /// The number of each message that a user has sent, by its id.
    numbers: Mutex<BTreeMap<String, Value>>,
    /// Wakes the long polls.
    updated: Notify,
    events: Arc<Events>,
    names: Names,
}

struct Bot {
    token: String,
    profiles: Vec<String>,
    inbox: Mutex<Inbox>,
}

#[derive(Default)]
struct Inbox {
    /// The runtime has begun to poll.
    is_polled: bool,
    /// The parameters of `setWebhook`, if the runtime wants updates posted to it.
    webhook: Option<Value>,
    /// The updates that the runtime has not confirmed.
    updates: Vec<Value>,
}

impl Bot {
    fn new(token: String, profile: String) -> Self {
        Self {
            token,
            profiles: vec![profile],
            inbox: Mutex::default(),
        }
    }

    /// The profile whose bot it is, unless several share it.
    fn owner(&self) -> Option<String> {
        (self.profiles.len() == 1).then(|| self.profiles[0].clone())
    }

    /// Its account, whose id is the start of its token.
    fn user(&self) -> Value {
        let id = self
            .token
            .split(':')
            .next()
            .and_then(|id| id.parse::<i64>().ok());
        let id = id.unwrap_or(1);
        json!({
            "id": id, "is_bot": true, "first_name": "Agent", "username": format!("agent{id}_bot"),
            "can_join_groups": true, "can_read_all_group_messages": true, "supports_inline_queries": false,
        })
    }
}

impl Door for Telegram {
    fn routes(&self) -> Router {
        api::routes(Arc::clone(&self.0))
    }

    fn is_ready(&self, profile: &str) -> Result<bool> {
        let inbox = lock(&self.0.bot(profile).inbox);
        Ok(inbox.is_polled || inbox.webhook.is_some())
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let say = self.0.config.say.as_ref();
        let names = self.0.names_in(chat).with("text", text);
        self.0.write(
            chat,
            message,
            &say.map_or(Ok(text.to_owned()), |say| say.text(&names))?,
        )
    }

    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()> {
        let names = self
            .0
            .names_in(chat)
            .with("id", &prompt.id["id"])
            .with("choice", choice);
        match (&self.0.config.answer, &self.0.config.press) {
            (Some(answer), _) => self.0.write(chat, &fresh_id(), &answer.text(&names)?),
            (None, Some(press)) if chat.id == prompt.chat => {
                self.0
                    .press(chat, &prompt.id["message"], &press.text(&names)?)
            }
            (None, Some(_)) => unsupported("no other chat can press a prompt's button"),
            (None, None) => unsupported("`door.telegram` has no `answer` or `press`"),
        }
    }

    fn answer_names_prompt(&self) -> bool {
        (self.0.config.answer.iter()).any(|answer| answer.uses(&["id"]))
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        match &self.0.config.cancel {
            Some(cancel) => self
                .0
                .write(chat, &fresh_id(), &cancel.text(&self.0.names_in(chat))?),
            None => unsupported("`door.telegram` has no `cancel`"),
        }
    }

    fn reports_turn_end(&self) -> bool {
        false
    }

    fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        let Ok((chat, user)) = lock(&self.0.ids).numbers(chat) else {
            return BTreeMap::new();
        };
        let roles = [("session.chat", chat), ("session.user", user)];
        roles
            .map(|(role, id)| (role.to_owned(), id.to_string()))
            .into()
    }
}

impl Server {
    /// The bot of `profile`, or else the launch profile's.
    fn bot(&self, profile: &str) -> &Bot {
        let mut bots = self.bots.iter();
        let own = bots.find(|bot| bot.profiles.iter().any(|name| name == profile));
        own.unwrap_or(&self.bots[0])
    }

    fn names_in(&self, chat: &Chat) -> Names {
        chat.names
            .with("bot", &self.bot(&chat.profile).user()["username"])
    }

    /// Has the chat's user send `text`. Messages with one `id` have one number.
    fn write(self: &Arc<Self>, chat: &Chat, id: &str, text: &str) -> Result<()> {
        let (chat_id, user) = lock(&self.ids).numbers(chat)?;
        let mut message = self.message(chat_id, person(user), text);
        let number = message["message_id"].take();
        message["message_id"] = lock(&self.numbers)
            .entry(id.to_owned())
            .or_insert(number)
            .clone();
        // Telegram marks a command or a mention, and clients go by the mark.
        let first = text.split_whitespace().next().unwrap_or_default();
        let kinds = [('/', "bot_command"), ('@', "mention")];
        if let Some((_, kind)) = kinds.iter().find(|(sign, _)| text.starts_with(*sign)) {
            let length = first.encode_utf16().count();
            message["entities"] = json!([{"type": kind, "offset": 0, "length": length}]);
        }
        self.deliver(chat, json!({"message": message}))
    }

    fn press(self: &Arc<Self>, chat: &Chat, message: &Value, wanted: &str) -> Result<()> {
        let buttons = buttons(message);
        let has_it = |button: &&&Value| {
            let parts = ["text", "callback_data"].map(|field| button[field].as_str());
            parts.iter().flatten().any(|part| part.contains(wanted))
        };
        let button = buttons.iter().find(has_it).ok_or_else(|| {
            Error::NotRun(format!(
                "the prompt has no button `{wanted}`: {}",
                json!(buttons)
            ))
        })?;
        let (chat_id, user) = lock(&self.ids).numbers(chat)?;
        let query = json!({
            // The bot's answer names only this id, and shows in the chat.
            "id": format!("{}@{chat_id}", lock(&self.ids).next()),
            "from": person(user),
            "message": message,
            "chat_instance": chat_id.to_string(),
            "data": button["callback_data"],
        });
        self.deliver(chat, json!({"callback_query": query}))
    }

    fn deliver(self: &Arc<Self>, chat: &Chat, mut update: Value) -> Result<()> {
        let mut inbox = lock(&self.bot(&chat.profile).inbox);
        update["update_id"] = lock(&self.ids).next().into();
        if inbox.webhook.is_none() {
            inbox.updates.push(update);
            self.updated.notify_waiters();
            return Ok(());
        }
        let (server, profile) = (Arc::clone(self), chat.profile.clone());
        // Some runtimes answer only when the turn is over.
        std::thread::spawn(move || {
            let posted = server.post(server.bot(&profile), &update);
            posted.unwrap_or_else(|error| server.events.fail(error));
        });
        Ok(())
    }

    /// A new message in the chat with this number.
    fn message(&self, chat: i64, from: Value, text: &str) -> Value {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        json!({
            "message_id": lock(&self.ids).next(),
            "date": now.unwrap_or_default().as_secs(),
            "chat": chat_object(chat),
            "from": from,
            "text": text,
        })
    }
}

fn unsupported(why: &str) -> Result<()> {
    Err(Error::Unsupported(why.to_owned()))
}

fn person(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": "User", "username": format!("user{id}")})
}

/// A group's number is negative. A private chat has its user's.
fn chat_object(id: i64) -> Value {
    match id < 0 {
        true => json!({"id": id, "type": "supergroup", "title": "Group"}),
        false => json!({"id": id, "type": "private", "first_name": "User"}),
    }
}

/// The buttons under a message, row after row.
fn buttons(message: &Value) -> Vec<&Value> {
    let rows = message["reply_markup"]["inline_keyboard"].as_array();
    let rows = rows.into_iter().flatten().filter_map(Value::as_array);
    rows.flatten().collect()
}
