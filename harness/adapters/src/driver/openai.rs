//! The wire format of OpenAI's chat completions, as far as a scripted model needs it.

use std::convert::Infallible;

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

/// A request for a completion.
#[derive(Deserialize)]
pub(crate) struct Request {
    pub(super) messages: Vec<Message>,
    tools: Option<Vec<Value>>,
    stream: Option<bool>,
    /// The request as it arrived: headers, a blank line, the body.
    #[serde(skip)]
    pub(crate) raw: String,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub(super) role: String,
    #[serde(default)]
    content: Value,
    pub(super) tool_call_id: Option<String>,
}

/// What the model does with a request.
pub(super) enum Reply {
    /// It calls one tool.
    Call {
        id: String,
        tool: String,
        arguments: Value,
    },
    /// It answers with these pieces of text, until their sender is dropped.
    Text(UnboundedReceiver<String>),
    /// It rejects the request in a way that no retry would mend.
    Reject,
}

impl Request {
    pub(super) fn parse(headers: &HeaderMap, body: &str) -> serde_json::Result<Self> {
        let mut request: Self = serde_json::from_str(body)?;
        for (name, value) in headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            request.raw += &format!("{name}: {value}\r\n");
        }
        request.raw += "\r\n";
        request.raw += body;
        Ok(request)
    }

    /// Whether the model may call `tool`.
    pub(crate) fn offers(&self, tool: &str) -> bool {
        let mut tools = self.tools.iter().flatten();
        tools.any(|offered| offered["function"]["name"] == tool)
    }

    /// The result of the latest tool call, or nothing if there was none.
    pub(crate) fn result(&self) -> String {
        let latest = self.messages.iter().rfind(|message| message.role == "tool");
        latest.map(Message::text).unwrap_or_default()
    }

    /// A request with no tools is no part of a turn: it asks for a title or a summary.
    pub(super) fn is_side_job(&self) -> bool {
        self.tools.as_ref().is_none_or(Vec::is_empty)
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.stream == Some(true)
    }
}

impl Message {
    /// The content, which is a string or a list of parts.
    pub(super) fn text(&self) -> String {
        match &self.content {
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts.iter().filter_map(|p| p["text"].as_str()).collect(),
            _ => String::new(),
        }
    }
}

impl Reply {
    pub(super) async fn into_response(self, streamed: bool) -> Response {
        let (deltas, finish) = match self {
            Self::Reject => {
                let error =
                    json!({"message": "the script ends here", "type": "invalid_request_error"});
                return (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response();
            }
            Self::Call {
                id,
                tool,
                arguments,
            } => {
                let function = json!({"name": tool, "arguments": arguments.to_string()});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                let delta = json!({"role": "assistant", "content": null, "tool_calls": [call]});
                (stream::iter([delta]).boxed(), "tool_calls")
            }
            Self::Text(mut pieces) => {
                let pieces = stream::poll_fn(move |context| pieces.poll_recv(context));
                let pieces = match streamed {
                    true => pieces.boxed(),
                    false => stream::once(pieces.collect::<String>()).boxed(),
                };
                let delta = |text| json!({"role": "assistant", "content": text});
                (pieces.map(delta).boxed(), "stop")
            }
        };
        if !streamed {
            let (message, _) = deltas.into_future().await;
            let choice = json!({"index": 0, "message": message, "finish_reason": finish});
            return Json(completion("chat.completion", choice)).into_response();
        }
        let events = deltas
            .map(|delta| event(delta, None))
            .chain(stream::iter([
                event(json!({}), Some(finish)),
                "data: [DONE]\n\n".to_owned(),
            ]))
            .map(Ok::<_, Infallible>);
        let headers = [(CONTENT_TYPE, "text/event-stream")];
        (headers, Body::from_stream(events)).into_response()
    }
}

/// The one model on offer.
pub(crate) const MODEL: &str = "scripted";

pub(super) fn models() -> Value {
    json!({"object": "list", "data": [{"id": MODEL, "object": "model"}]})
}

fn event(delta: Value, finish: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    format!("data: {}\n\n", completion("chat.completion.chunk", choice))
}

fn completion(object: &str, choice: Value) -> Value {
    json!({"id": "chatcmpl-0", "object": object, "created": 0, "model": MODEL, "choices": [choice]})
}
