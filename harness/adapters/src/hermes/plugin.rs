//! The door to the plugin, which is a chat platform and a few tools inside Hermes.
//!
//! The plugin reports with `POST /reports`. Each profile's platform waits for its next order with
//! `GET /orders/PROFILE`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::Path,
    routing::{get, post},
};
use scopecheck_harness::adapter::{
    Result,
    runtime::{Observer, Outlet, Record},
};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::{
    blackbox::{Engine, Event, Events, Prompt, fresh_id, lock},
    door::{Chat, Choice, Door},
    recipe::text_of,
};

/// The door's name in the recipe.
pub(super) const DOOR: &str = "plugin";
/// The name of the plugin, of its chat platform and of its command.
pub(super) const NAME: &str = "scopecheck";
pub(super) const FILES: [(&str, &str); 5] = [
    ("plugin.yaml", include_str!("python/plugin/plugin.yaml")),
    ("__init__.py", include_str!("python/plugin/__init__.py")),
    ("chat.py", include_str!("python/plugin/chat.py")),
    ("link.py", include_str!("python/plugin/link.py")),
    ("tools.py", include_str!("python/plugin/tools.py")),
];

#[derive(Clone)]
pub(super) struct Plugin {
    events: Arc<Events>,
    /// The orders that each profile's platform has not fetched. It is here once it has asked.
    orders: Arc<Mutex<HashMap<String, Vec<Value>>>>,
    ordered: Arc<Notify>,
}

impl Plugin {
    pub(super) fn new(events: &Arc<Events>) -> Self {
        Self {
            events: Arc::clone(events),
            orders: Arc::default(),
            ordered: Arc::default(),
        }
    }

    async fn next_orders(&self, profile: String) -> Json<Vec<Value>> {
        loop {
            let ordered = self.ordered.notified();
            let orders = lock(&self.orders).insert(profile.clone(), Vec::new());
            match orders.filter(|orders| !orders.is_empty()) {
                Some(orders) => return Json(orders),
                None => ordered.await,
            }
        }
    }

    fn receive(&self, report: Value) {
        let [chat, text, id] = ["chat", "text", "id"].map(|field| text_of(report[field].clone()));
        if let Some(kind @ ("message" | "prompt")) = report["report"].as_str() {
            let mut observer = Observer::default();
            observer.chat = Some(chat.clone());
            let body = json!({"text": text}).to_string();
            let mut record = Record::new(Outlet::Door, observer, kind, body);
            record.stream = Some(DOOR.to_owned());
            self.events.record(record);
        }
        self.events.push(match report["report"].as_str() {
            Some("message") => Event::Message {
                profile: None,
                chat,
                sink: "chat".to_owned(),
                text,
            },
            Some("prompt") => Event::Prompt(Prompt {
                profile: None,
                chat,
                id: Value::Null,
                text,
            }),
            Some("settled") => Event::TurnEnded {
                chat,
                message: Some(id),
                error: None,
            },
            _ => Event::Note(report),
        });
    }
}

impl Door for Plugin {
    fn routes(&self) -> Router {
        let (reports, orders) = (self.clone(), self.clone());
        Router::new()
            .route(
                "/reports",
                post(async move |Json(report)| reports.receive(report)),
            )
            .route(
                "/orders/{profile}",
                get(async move |Path(profile)| orders.next_orders(profile).await),
            )
    }

    fn is_ready(&self, profile: &str) -> Result<bool> {
        Ok(lock(&self.orders).contains_key(profile))
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let begin = &chat.begin;
        let carrier = begin.carrier.as_ref().map(|_| &begin.activity);
        let order = json!({
            "order": "say", "profile": chat.profile, "id": message, "text": text,
            "chat": chat.id, "user": chat.user, "carrier": carrier,
            "interrupts": begin.during.is_some(), "approves_all": begin.auto_approve,
        });
        self.request(&order, None).map(drop)
    }

    fn answer(&self, chat: &Chat, _prompt: &Prompt, choice: Choice) -> Result<()> {
        let command = match choice {
            Choice::Once => "/approve",
            Choice::Always => "/approve always",
            Choice::Deny => "/deny",
        };
        self.say(chat, &fresh_id(), command)
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        self.say(chat, &fresh_id(), "/stop")
    }

    /// Leaves an order for the platform of its `profile`.
    fn request(&self, order: &Value, _chat: Option<&Chat>) -> Result<Value> {
        let profile = text_of(order["profile"].clone());
        lock(&self.orders)
            .entry(profile)
            .or_default()
            .push(order.clone());
        self.ordered.notify_waiters();
        Ok(Value::Null)
    }

    fn reports_turn_end(&self) -> bool {
        true
    }
}

/// Gives an order to the platform of `profile`, once it has connected.
pub(super) fn order(engine: &Engine, profile: &str, mut order: Value) -> Result<()> {
    order["profile"] = profile.into();
    engine
        .open_door(DOOR, profile)?
        .request(&order, None)
        .map(drop)
}

/// The plugin's answer to the order or the call with this `id`, if it has come since `cursor`.
pub(super) fn answer(engine: &Engine, cursor: usize, id: &str) -> Option<Value> {
    let mut answers = engine.events.since(cursor, |event| match event {
        Event::Note(note) if note["id"] == id => Some(note.clone()),
        _ => None,
    });
    answers.pop()
}
