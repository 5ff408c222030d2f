//! The Bot API's methods. One that is not named here succeeds with `true`.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, Uri},
    routing::any,
};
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
};

/// The most that a message may hold, in UTF-16 units.
const LONGEST_MESSAGE: usize = 4096;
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
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let params = params::read(&uri, &headers, body).await;
    let answer = match server.bots.iter().find(|bot| bot.token == token) {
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
    async fn answer(&self, bot: &Bot, method: &str, params: &Value) -> Answer {
        Ok(match method {
            "getme" => bot.user(),
            "getupdates" => self.poll(bot, params).await,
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
            "getchat" => chat_object(number(&params["chat_id"]).unwrap_or_default()),
            "getchatmember" => {
                json!({"status": "member", "user": person(number(&params["user_id"]).unwrap_or_default())})
            }
            "getmycommands" | "getchatadministrators" => json!([]),
            "sendchataction" => true.into(),
            "sendmessagedraft" => self.show(bot, params, "deltas").map(|_| true.into())?,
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
        if text.encode_utf16().count() > LONGEST_MESSAGE {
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
        let known = number(address).and_then(|id| lock(&self.ids).chat(id).map(str::to_owned));
        let chat = known.unwrap_or_else(|| text_of(address.clone()));
        let names = self
            .names
            .with("text", &text)
            .with("buttons", buttons(&message));
        let (prompt, profile) = (&self.config.prompt, bot.owner());
        // An edit of a prompt says how it was settled, and asks nothing new.
        let is_new = params["message_id"].is_null();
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
