//! A request to the model, in the same form whichever API it came by.

use serde_json::Value;

use super::wire::Api;
use crate::{expression::strings_in, inbound::Inbound};

pub(crate) struct Completion {
    /// The names of the tools that the model may call.
    pub(crate) tools: Vec<String>,
    /// The request as it arrived: its head, a blank line, the body.
    pub(crate) raw: String,
    pub(super) messages: Vec<Message>,
    pub(crate) is_streamed: bool,
}

pub(super) struct Message {
    pub(super) from: Author,
    pub(super) text: String,
}

#[derive(PartialEq)]
pub(super) enum Author {
    /// A user, or the system.
    User,
    Model,
    /// The result of the call with this id.
    Tool(String),
}

impl Completion {
    /// `body` is that of `request`, with all that it refers to filled in.
    pub(super) fn new(api: &dyn Api, request: &Inbound, body: &Value) -> Self {
        let (tools, path) = (api.tools(body).into_iter(), request.parts.uri.path());
        Self {
            tools: tools.filter_map(Value::as_str).map(Into::into).collect(),
            raw: request.head() + "\r\n" + &String::from_utf8_lossy(&request.body),
            messages: api.messages(body),
            is_streamed: body["stream"] == true || path.ends_with(":streamGenerateContent"),
        }
    }

    /// The API key that it came with.
    pub(super) fn key(&self) -> &str {
        let head = self.raw.lines().take_while(|line| !line.is_empty());
        let mut headers = head.filter_map(|line| line.split_once(": "));
        let found = headers.find(|(name, _)| *name == "authorization" || name.ends_with("api-key"));
        found.map_or("", |(_, value)| value.trim_start_matches("Bearer "))
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|offered| offered == tool)
    }

    /// The result of the call with this `id`, which was the last that the model asked for.
    ///
    /// Where the runtime has replaced the ids, it is the latest result.
    pub(crate) fn result(&self, id: &str) -> Option<&str> {
        let mut all = self.messages.iter().rev();
        let own = all.find(|message| message.answers(id));
        let latest = || self.news().iter().rfind(|message| message.is_result());
        own.or_else(latest).map(|message| message.text.as_str())
    }

    /// The messages that have come since the model last spoke.
    pub(super) fn news(&self) -> &[Message] {
        let mut parts = self.messages.rsplit(|m| m.from == Author::Model);
        parts.next().unwrap_or_default()
    }
}

impl Message {
    /// A message whose `content` is a string, or a list of parts that have a `text`.
    pub(super) fn new(from: Author, content: &Value) -> Self {
        let text = match content {
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts.iter().filter_map(|p| p["text"].as_str()).collect(),
            other => strings_in(other),
        };
        Self { from, text }
    }

    /// One of the model's own messages, with its tool calls.
    pub(super) fn of_model(message: &Value) -> Self {
        Self {
            from: Author::Model,
            text: strings_in(message),
        }
    }

    pub(super) fn result(id: &Value, content: &Value) -> Self {
        let id = id.as_str().unwrap_or_default();
        Self::new(Author::Tool(id.to_owned()), content)
    }

    pub(super) fn is_result(&self) -> bool {
        matches!(self.from, Author::Tool(_))
    }

    /// Whether it is the result of the call with this id, to which a runtime may add.
    pub(super) fn answers(&self, call: &str) -> bool {
        matches!(&self.from, Author::Tool(id) if id.contains(call))
    }
}

/// The items of a list. A lone object stands for a list of one, and anything else has none.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    let lone = Some(list).filter(|it| it.is_object());
    list.as_array().into_iter().flatten().chain(lone)
}
