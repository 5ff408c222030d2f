//! The Bot API's methods. One that is not named here succeeds with `true`.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::StatusCode,
    routing::any,
};
use scopecheck_harness::adapter::runtime::{Observer, Outlet, Record};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{
    Bot, Server, buttons, chat_object,
    params::{self, number, shown_text},
    person,
};
use crate::{
    events::{Event, Prompt, lock},
    expression::text_of,
    inbound::Inbound,
};

/// The most that a message may hold, in UTF-16 units.
const LONGEST_MESSAGE: usize = 4096;
/// The same for a rich message.
const LONGEST_RICH_MESSAGE: usize = 32_768;
/// The most seconds for which Telegram holds a poll.
const LONGEST_POLL: i64 = 50;

type Answer = Result<Value, (StatusCode, &'static str)>;

pub(super) fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/bot{token}/{method}", any(call))
        .with_state(server)
}

async fn call(
    State(server): State<Arc<Server>>,
    Path((token, method)): Path<(String, String)>,
    request: Request,
) -> (StatusCode, Json<Value>) {
    let call = Inbound::read(request, &server.events).await;
    let params = params::read(&call.parts.headers, call.parts.uri.query(), &call.body).await;
    let bot = server.bots.iter().find(|bot| bot.token == token);
    server.record(bot, &method, call.head(), &params);
    let answer = match bot {
        Some(bot) => server.answer(bot, &method.to_lowercase(), &params).await,
        None => Err((StatusCode::UNAUTHORIZED, "Unauthorized")),
    };
    match answer {
        Ok(result) => (StatusCode::OK, Json(json!({"ok": true, "result": result}))),
        Err((status, why)) => {
            let error = json!({"ok": false, "error_code": status.as_u16(), "description": why});
            (status, Json(error))
        }
    }
}

impl Server {
    /// Records a call that came with the token of `bot`. One that Telegram would refuse counts too.
    pub(super) fn record(&self, bot: Option<&Bot>, method: &str, head: String, params: &Value) {
        let mut observer = Observer::default();
        observer.chat = self.addressee(params);
        observer.profile = bot.and_then(Bot::owner).filter(|_| observer.chat.is_some());
        // Markup can cut a value in two, so the text is also given as a person sees it.
        let (mut body, shown) = (params.clone(), shown_text(params));
        if !shown.is_empty() {
            body["shown_text"] = shown.into();
        }
        let mut record = Record::new(Outlet::Door, observer, method, body.to_string());
        record.head = head;
        record.stream = Some(format!("telegram {}", method.to_lowercase()));
        self.events.record(record);
    }

    /// The chat that a call is addressed to. An id that no chat has stands for itself.
    fn addressee(&self, params: &Value) -> Option<String> {
        let query = params["callback_query_id"].as_str();
        let pressed_in = query.and_then(|id| id.split_once('@'));
        let address = pressed_in.map_or(params["chat_id"].clone(), |(_, chat)| chat.into());
        let known = number(&address).and_then(|id| lock(&self.ids).chat(id).map(str::to_owned));
        known.or_else(|| (!address.is_null()).then(|| text_of(address)))
    }

    async fn answer(&self, bot: &Bot, method: &str, params: &Value) -> Answer {
        match method {
            "getupdates" => Ok(self.poll(bot, params).await),
            _ => self.answer_at_once(bot, method, params),
        }
    }

    pub(super) fn answer_at_once(&self, bot: &Bot, method: &str, params: &Value) -> Answer {
        Ok(match method {
            "getme" => bot.user(),
            "setwebhook" | "deletewebhook" => {
                let has_url = params["url"].as_str().is_some_and(|url| !url.is_empty());
                lock(&bot.inbox).webhook = has_url.then(|| params.clone());
                self.events.wake();
                true.into()
            }
            "getwebhookinfo" => {
                let webhook = lock(&bot.inbox).webhook.clone().unwrap_or_default();
                let url = text_of(webhook["url"].clone());
                json!({"url": url, "has_custom_certificate": false, "pending_update_count": 0})
            }
            "getchat" => full_chat(number(&params["chat_id"]).unwrap_or_default()),
            "getchatmember" => {
                json!({"status": "member", "user": person(number(&params["user_id"]).unwrap_or_default())})
            }
            "getmycommands" | "getchatadministrators" => json!([]),
            "sendchataction" => true.into(),
            // A draft shows while the answer is being written, so it is no sign that the turn is over.
            _ if method.ends_with("draft") => {
                self.show(bot, params, "progress").map(|_| true.into())?
            }
            "sendmessage" | "editmessagetext" if shown_text(params).trim().is_empty() => {
                return Err((
                    StatusCode::BAD_REQUEST,
                    "Bad Request: message text is empty",
                ));
            }
            _ if method.starts_with("send") || method.starts_with("editmessage") => {
                self.show(bot, params, "chat")?
            }
            _ => true.into(),
        })
    }

    /// Forgets the updates before `offset`, and waits for others.
    async fn poll(&self, bot: &Bot, params: &Value) -> Value {
        let offset = number(&params["offset"]).unwrap_or_default();
        let limit = number(&params["limit"])
            .filter(|limit| *limit > 0)
            .unwrap_or(100);
        let seconds = number(&params["timeout"])
            .unwrap_or_default()
            .clamp(0, LONGEST_POLL);
        let deadline = Instant::now() + Duration::from_secs(seconds.unsigned_abs());
        loop {
            let updated = self.updated.notified();
            let updates: Vec<_> = {
                let mut inbox = lock(&bot.inbox);
                // With a negative offset, a client that is starting throws old updates away.
                inbox.is_polled |= offset >= 0;
                inbox
                    .updates
                    .retain(|update| number(&update["update_id"]) >= Some(offset));
                inbox.updates.iter().take(limit as usize).cloned().collect()
            };
            if !updates.is_empty() || timeout_at(deadline, updated).await.is_err() {
                return updates.into();
            }
        }
    }

    /// Takes in a new or edited message, and gives it as Telegram would store it.
    fn show(&self, bot: &Bot, params: &Value, sink: &str) -> Answer {
        let text = shown_text(params);
        let longest = match params.get("rich_message") {
            Some(_) => LONGEST_RICH_MESSAGE,
            None => LONGEST_MESSAGE,
        };
        if text.encode_utf16().count() > longest {
            return Err((StatusCode::BAD_REQUEST, "Bad Request: message is too long"));
        }
        let address = &params["chat_id"];
        let mut message = self.message(number(address).unwrap_or_default(), bot.user(), &text);
        if let Some(id) = number(&params["message_id"]) {
            message["message_id"] = id.into();
        }
        if params["reply_markup"].get("inline_keyboard").is_some() {
            message["reply_markup"] = params["reply_markup"].clone();
        }
        let chat = self.addressee(params).unwrap_or_default();
        let names = self
            .names
            .with("text", &text)
            .with("buttons", buttons(&message));
        let (prompt, profile) = (&self.config.prompt, bot.owner());
        // An edit of a prompt says how it was settled, and asks nothing new. Nor does a draft.
        let is_new = params["message_id"].is_null() && sink == "chat";
        match prompt
            .holds(&names)
            .and_then(|asks| Ok((asks && is_new, prompt.find(&names)?)))
        {
            Ok((true, id)) => {
                let id = json!({"id": id, "message": message});
                self.events.push(Event::Prompt(Prompt {
                    chat,
                    profile,
                    id,
                    text,
                }));
            }
            Ok((false, _)) => {
                let sink = sink.to_owned();
                self.events.push(Event::Message {
                    chat,
                    profile,
                    sink,
                    text,
                });
            }
            Err(mistake) => self.events.fail(mistake),
        }
        Ok(message)
    }
}

/// A chat with the further fields that `getChat` always gives. Typed clients insist on them.
fn full_chat(id: i64) -> Value {
    let mut chat = chat_object(id);
    chat["accent_color_id"] = 0.into();
    chat["max_reaction_count"] = 11.into();
    chat["accepted_gift_types"] = json!({
        "unlimited_gifts": false, "limited_gifts": false, "unique_gifts": false,
        "premium_subscription": false, "gifts_from_channels": false,
    });
    chat
}
