//! What can be seen of a runtime from outside: what it sent to its model, and to people.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A request for all that the model and the users were sent since the last such request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Observe {
    /// Text that is on its way to a user. Answer once a message holds it, or once none will:
    /// the runtime has finished with the turn, or the time is nearly up. That is no error.
    pub awaiting: Option<String>,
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
