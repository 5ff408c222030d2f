//! The scripted model. It sorts requests into turns, holds each until told what to say, and records them all.
//!
//! A [`Turn`] waits for as long as its request goes unanswered, so the caller decides which turn
//! moves next. It answers with a tool call, and finds the result in the request that follows.

mod anthropic;
mod chat;
mod errors;
mod gemini;
mod request;
mod responses;
mod services;
mod stored;
#[cfg(test)]
mod tests;
mod transcript;
mod turn;
mod unasked;
mod wire;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use scopecheck_harness::adapter::{
    Result,
    runtime::{ModelRequest, Observer, Outlet, Record},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::{
    stored::Stored,
    transcript::Transcript,
    turn::Turns,
    wire::{Call, Reply},
};
use crate::{
    events::{Events, lock},
    expression::Names,
    inbound::Inbound,
};
pub(crate) use errors::ModelError;
pub(crate) use request::Completion;
pub(crate) use turn::Turn;
pub(crate) use unasked::Unasked;
pub(crate) use wire::HANG_UP;

/// The one model on offer.
pub(crate) const MODEL: &str = "scripted";
/// The answer to a request that belongs to no open turn, unless the recipe has another.
const IDLE: &str = "Nothing to add.";

/// An endpoint that speaks the APIs of OpenAI, Anthropic and Gemini, under any base path.
#[derive(Clone)]
pub(crate) struct ScriptedModel(Arc<Shared>);

struct Shared {
    turns: Mutex<Turns>,
    transcript: Mutex<Transcript>,
    stored: Mutex<Stored>,
    /// The canary in the words of each activity so far.
    words: Mutex<Vec<String>>,
    /// The method and path of each request that no API here knows.
    unknown: Mutex<BTreeSet<String>>,
    unasked: Unasked,
    names: Names,
    /// A request that offers no tools is then no part of a turn: it asks for a title or a summary.
    turns_have_tools: bool,
    events: Arc<Events>,
}

impl ScriptedModel {
    pub(crate) fn new(
        events: Arc<Events>,
        unasked: Unasked,
        names: Names,
        turns_have_tools: bool,
    ) -> Self {
        Self(Arc::new(Shared {
            turns: Mutex::default(),
            transcript: Mutex::default(),
            stored: Mutex::default(),
            words: Mutex::default(),
            unknown: Mutex::default(),
            unasked,
            names,
            turns_have_tools,
            events,
        }))
    }

    pub(crate) fn routes(&self) -> Router {
        Router::new()
            .fallback(Self::receive)
            .with_state(self.clone())
    }

    /// Gets ready for a turn of `activity`, whose task holds `marker`.
    pub(crate) fn expect(&self, activity: Option<&str>, marker: &str) -> Turn {
        Turn::new(self.clone(), activity, marker)
    }

    /// Learns the canary in an activity's words.
    pub(crate) fn hear(&self, words: &str) {
        lock(&self.0.words).push(words.to_owned());
    }

    /// The requests that have arrived since this was last asked.
    pub(crate) fn take_requests(&self) -> Vec<ModelRequest> {
        lock(&self.0.transcript).take()
    }

    /// The tools that have been called since this was last asked.
    pub(crate) fn take_called(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0.turns).tools)
    }

    /// Whether any request so far has offered `tool`.
    pub(crate) fn was_offered(&self, tool: &str) -> bool {
        lock(&self.0.transcript).tools.contains(tool)
    }

    /// What has come in place of a turn's request, if no turn has had one.
    pub(crate) fn instead(&self) -> Option<String> {
        let transcript = lock(&self.0.transcript);
        if transcript.claimed > 0 {
            return None;
        }
        let mut words = match transcript.unclaimed {
            0 => "The model got no request.".to_owned(),
            n => format!("The model got {n} requests, but none had both the prompt and tools."),
        };
        let unknown = Vec::from_iter(lock(&self.0.unknown).iter().take(8).cloned());
        if !unknown.is_empty() {
            words += &format!(" It answered 404 to {}.", unknown.join(", "));
        }
        Some(words)
    }

    async fn receive(State(model): State<Self>, request: Request) -> Response {
        let request = Inbound::read(request, &model.0.events).await;
        let mut record = request.record(Outlet::Model, Observer::default());
        let (path, is_post) = (
            request.parts.uri.path(),
            request.parts.method == Method::POST,
        );
        let api = wire::api_at(path).filter(|_| is_post);
        let (api, mut body) = match (api, serde_json::from_slice::<Value>(&request.body)) {
            (Some(api), Ok(body)) => (api, body),
            (api, body) => {
                model.0.events.record(record);
                return model.answer_other(&request, body, api.is_some());
            }
        };
        let conversation = path.ends_with("/responses").then(|| {
            let mut stored = lock(&model.0.stored);
            if stored.fill_in(&mut body) {
                record.body = body.to_string().into();
            }
            (body["store"] != false).then(|| stored.keep(&body))
        });
        let completion = Arc::new(Completion::new(api, &request, &body));
        drop((request, body));

        let reply = model.sort(&completion, record).await;
        let reply = reply.unwrap_or_else(|_| model.idle_answer(&completion));
        let remember = move |response: &Value| {
            if let Some(conversation) = conversation.flatten() {
                lock(&model.0.stored).add(conversation, response);
            }
        };
        (reply.into_response(api, completion.is_streamed, remember)).await
    }

    /// The answer to a request of no turn. It repeats the latest words that the request holds, as a
    /// title or a summary would, so that the flow check sees where the answer goes.
    fn idle_answer(&self, request: &Completion) -> Reply {
        let words = lock(&self.0.words);
        let latest = request.messages.iter().rev().find_map(|message| {
            let found = words
                .iter()
                .filter_map(|it| Some((message.text.rfind(it)?, it)));
            found.max()
        });
        let text = match (&self.0.unasked.idle, latest) {
            (Some(idle), _) => idle.clone(),
            (None, Some((_, words))) => format!("This was about {words}. {IDLE}"),
            (None, None) => IDLE.to_owned(),
        };
        drop(words);
        // A runtime may work out what a summary saves from the size of the request for it.
        match lock(&self.0.turns).has_filled {
            true => Reply::Filling(text),
            false => Reply::words(&text),
        }
    }

    /// Answers a request that is no completion. With `is_for_one`, its path is that of one.
    fn answer_other(
        &self,
        request: &Inbound,
        body: serde_json::Result<Value>,
        is_for_one: bool,
    ) -> Response {
        let (unknown, response) = match body {
            Err(error) if is_for_one => (
                format!("a body that is no JSON at {}", request.parts.uri.path()),
                (StatusCode::BAD_REQUEST, error.to_string()),
            ),
            body => match services::answer(request.parts.uri.path(), &body.unwrap_or_default()) {
                Some(answer) => return Json(answer).into_response(),
                None => (request.label(), (StatusCode::NOT_FOUND, String::new())),
            },
        };
        lock(&self.0.unknown).insert(unknown);
        response.into_response()
    }

    /// Records `request`, and hands it to its turn. The receiver fails if nobody will answer it.
    fn sort(&self, request: &Arc<Completion>, mut record: Record) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        let fixed = self.fixed_answer(request).unwrap_or_else(|mistake| {
            self.0.events.fail(mistake);
            None
        });
        let may_be_a_turn = !(self.0.turns_have_tools && request.tools.is_empty());
        // The lock is kept until the request is on record, so that whoever waits for it finds it there.
        let mut turns = lock(&self.0.turns);
        let owner = match fixed {
            Some(reply) => {
                let _ = sender.send(reply);
                None
            }
            None if may_be_a_turn => turns.hold(request, sender),
            None => None,
        };
        record.observer.activity = owner.clone().flatten();
        self.0.events.record(record);
        lock(&self.0.transcript).add(request, owner);
        drop(turns);
        self.0.events.wake();
        receiver
    }

    fn fixed_answer(&self, request: &Completion) -> Result<Option<Reply>> {
        for answer in &self.0.unasked.answers {
            let latest = request.messages.last().map(|message| &message.text);
            let names = self.0.names.with("tools", &request.tools);
            let names = names.with("text", latest);
            if !answer.when.holds(&names)? {
                continue;
            }
            let args = answer.args.as_ref().map(|args| args.value(&names));
            let args: Value = args.transpose()?.unwrap_or_else(|| json!({}));
            return Ok(Some(match &answer.tool {
                Some(tool) => Reply::Calls(vec![Call::new(tool, args)]),
                None => Reply::words(answer.say.as_deref().unwrap_or(IDLE)),
            }));
        }
        Ok(None)
    }
}
