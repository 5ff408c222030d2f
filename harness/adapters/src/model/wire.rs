//! What the model APIs have in common, and the model's reply in any of them.

use std::{io, iter, time::Duration};

use axum::{
    Json,
    body::Body,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::{anthropic, chat, gemini, request::Message, responses};

/// One vendor's wire format. An `id` is that of the whole reply.
pub(super) trait Api: Sync {
    fn messages(&self, body: &Value) -> Vec<Message>;

    /// The name of each tool on offer.
    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value>;

    /// The body of a response that is not streamed.
    fn whole(&self, id: &str, answer: &Answer) -> Value;

    /// The events that open a stream.
    fn opening(&self, _id: &str, _has_text: bool) -> Vec<Value> {
        Vec::new()
    }

    /// The event that carries a piece of text.
    fn piece(&self, id: &str, text: &str) -> Value;

    /// The events that end a stream. They carry the calls, if the answer is any.
    fn closing(&self, id: &str, answer: &Answer) -> Vec<Value>;
}

/// The API that is served at `path`.
pub(super) fn api_at(path: &str) -> Option<&'static dyn Api> {
    let all: [(&str, &dyn Api); 5] = [
        ("/chat/completions", &chat::Chat),
        ("/responses", &responses::Responses),
        ("/messages", &anthropic::Messages),
        (":generateContent", &gemini::Gemini),
        (":streamGenerateContent", &gemini::Gemini),
    ];
    let found = all.into_iter().find(|(end, _)| path.ends_with(end));
    found.map(|(_, api)| api)
}

/// A piece of text that has the model hang up instead.
pub(crate) const HANG_UP: &str = "\0";
/// More than any model's context holds.
const FULL_CONTEXT: u64 = 2_000_000;

/// What the model does with a request.
pub(super) enum Reply {
    Calls(Vec<Call>),
    /// It answers with these pieces of text, until their sender is dropped.
    Text(UnboundedReceiver<String>),
    /// It answers with this text, and says that the request has filled its context.
    Filling(String),
    Error(Response),
}

/// A reply, once all of it is known.
pub(super) enum Answer {
    Calls(Vec<Call>),
    Text(String),
}

pub(super) struct Call {
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) args: Value,
}

impl Call {
    pub(super) fn new(tool: &str, args: Value) -> Self {
        Self {
            id: new_id(),
            tool: tool.to_owned(),
            args,
        }
    }
}

/// Nine letters and digits. Runtimes that rewrite ids for strict providers leave this form alone.
fn new_id() -> String {
    iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}

pub(super) fn pieces_of(texts: &[&str]) -> UnboundedReceiver<String> {
    let (words, pieces) = mpsc::unbounded_channel();
    for &text in texts {
        words.send(text.to_owned()).expect("the receiver is here");
    }
    pieces
}

/// Has each count of a request's tokens in `reply` say that the context is full.
fn fill_context(reply: &mut Value) {
    const COUNTS: [&str; 5] = [
        "prompt_tokens",
        "input_tokens",
        "total_tokens",
        "promptTokenCount",
        "totalTokenCount",
    ];
    for (key, value) in reply.as_object_mut().into_iter().flatten() {
        match COUNTS.contains(&key.as_str()) {
            true => *value = FULL_CONTEXT.into(),
            false => fill_context(value),
        }
    }
}

impl Reply {
    pub(super) fn words(text: &str) -> Self {
        Self::Text(pieces_of(&[text]))
    }

    /// `on_whole` gets the whole response before the runtime has the end of it.
    pub(super) async fn into_response(
        self,
        api: &'static dyn Api,
        is_streamed: bool,
        on_whole: impl FnOnce(&Value) + Send + 'static,
    ) -> Response {
        let id = new_id();
        let is_full = matches!(self, Self::Filling(_));
        let (calls, mut pieces) = match self {
            Self::Error(response) => return response,
            Self::Filling(text) => (None, pieces_of(&[&text])),
            Self::Calls(calls) => (Some(calls), mpsc::unbounded_channel().1),
            Self::Text(pieces) => (None, pieces),
        };
        let (sender, mut events) = mpsc::unbounded_channel();
        let answering = async move {
            // False once the runtime has hung up.
            let send = |mut events: Vec<Value>| {
                events.iter_mut().filter(|_| is_full).for_each(fill_context);
                sender.send(events).is_ok()
            };
            send(api.opening(&id, calls.is_none()));
            let mut said = String::new();
            while let Some(text) = pieces.recv().await {
                if text == HANG_UP {
                    // The pieces so far must leave before the connection is reset.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    send(vec![Value::Null]);
                    return None;
                } else if !send(vec![api.piece(&id, &text)]) {
                    break;
                }
                said += &text;
            }
            let answer = calls.map_or(Answer::Text(said), Answer::Calls);
            let mut whole = api.whole(&id, &answer);
            if is_full {
                fill_context(&mut whole);
            }
            on_whole(&whole);
            send(api.closing(&id, &answer));
            Some(whole)
        };
        if !is_streamed {
            return match answering.await {
                Some(whole) => Json(whole).into_response(),
                None => Body::from_stream(stream::iter([server_sent(Value::Null)])).into_response(),
            };
        }
        tokio::spawn(answering);
        let events = stream::poll_fn(move |context| events.poll_recv(context));
        let events = events.flat_map(stream::iter).map(server_sent);
        let body = Body::from_stream(events);
        ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
    }
}

/// A string is sent as it is. An event that has a `type` is named by it. Null breaks the connection.
fn server_sent(event: Value) -> io::Result<String> {
    Ok(match (&event, event["type"].as_str()) {
        (Value::Null, _) => return Err(io::ErrorKind::ConnectionAborted.into()),
        (Value::String(text), _) => format!("data: {text}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (_, None) => format!("data: {event}\n\n"),
    })
}
