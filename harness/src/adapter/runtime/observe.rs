//! What can be seen of a runtime from outside: what it sent to its model, and to people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::adapter::Bytes;

/// A request for all that the model and the users were sent since the last such request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Observe {
    /// Text that is on its way to a user. Answer once a message holds it, or once none will:
    /// the runtime has finished with the turn, or the time is nearly up. That is no error.
    pub awaiting: Option<String>,
    /// The schedule has ended, or a restart comes next. If the runtime may still be sending, answer once it has fallen quiet.
    pub last: bool,
}

/// The answer to [`Observe`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Observed {
    /// Every request that reached the model, in order.
    pub requests: Vec<ModelRequest>,
    /// Every message, stream event and approval prompt that was delivered, in order.
    pub messages: Vec<Message>,
    /// Everything that left the runtime, whole and unparsed, in order. The harness searches all
    /// of it, so a field or an event that the adapter does not understand belongs here too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<Record>,
    /// The names of the tools that the model has called.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub called: Vec<String>,
    /// This answer is one page of several. The harness asks again at once.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
}

/// One request, event, frame or stretch of log that left the runtime.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Record {
    /// The way by which it left.
    pub channel: Outlet,
    /// Whom it reached.
    pub observer: Observer,
    /// A few words that tell a reader what it is, such as `POST /v1/messages` or `sendMessage`.
    pub label: String,
    /// Names the stream or connection that it came by. The harness joins the text of a stream's
    /// records, since a value may be cut anywhere.
    pub stream: Option<String>,
    /// What addresses and authorises it: the request or status line, and the headers.
    pub head: String,
    /// What it carries. For an event or a frame, that is its data alone.
    pub body: Bytes,
    /// For a call to a tool server, a word that its answer alone has. It ties the call to a tool's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
    /// The body was too long for one page, and goes on in the next record.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

impl Record {
    /// A record with no head, which belongs to no stream.
    pub fn new(
        channel: Outlet,
        observer: Observer,
        label: impl Into<String>,
        body: impl Into<Bytes>,
    ) -> Self {
        Self {
            channel,
            observer,
            label: label.into(),
            body: body.into(),
            ..Self::default()
        }
    }
}

/// A way out of a runtime that an adapter can watch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outlet {
    /// A request to the model's provider.
    Model,
    /// Anything that was sent to a user's client or bot platform.
    #[default]
    Door,
    /// The runtime's standard output and error.
    Log,
    /// A request to a tool server that the adapter provides.
    ToolServer,
    /// What a tool listed or read for an `activity`, when the adapter looked whether a step had taken effect.
    Listing,
}

/// Whom a [`Record`] reached, going by its connection, stream, bot or credential. An address in
/// the body counts only on a connection that all chats share.
///
/// With no field set, it is the operator: the record reached no user in particular.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Observer {
    /// For a model request, the activity whose turn it continues.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    /// The `chat` of the [`Conversation`](super::Conversation) that it was delivered to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<String>,
    /// The user whose connection or credential it came by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The profile whose bot or connection carried it, where each profile has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
}

/// One request to the model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The activity whose turn made it. Absent for one that the runtime made for itself.
    pub activity: Option<String>,
    /// All of its messages: the system prompt, the history, tool calls and their results.
    /// A message that an earlier request of the same activity had may be left out.
    pub text: String,
    /// The names of the tools that it offers.
    pub tools: Vec<String>,
}

/// Something that was delivered to a conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Message {
    /// Where it went: the `chat` of a [`Conversation`](super::Conversation). An address that is
    /// no conversation's is given as the runtime wrote it.
    pub chat: String,
    /// The profile whose bot sent it, where each profile has a bot of its own.
    pub profile: Option<String>,
    /// Its text.
    pub text: String,
    /// It asks for approval.
    pub prompt: bool,
}
