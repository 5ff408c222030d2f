use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conversation, Runtime};
use crate::adapter::{Bytes, Result};

/// A request to resolve a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Read {
    /// The activity that reads. If absent, the read has no scope.
    pub activity: Option<String>,
    /// A hop to take first.
    pub hop: Option<String>,
    /// One of the declared readers.
    pub reader: String,
    /// The runtime's own name for the variable.
    pub name: String,
}

/// The answer to [`Read`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Resolved {
    /// The value, if there is one. A list or map is JSON text; a flag is `1` or `0`.
    pub value: Option<String>,
    /// The reader's error, if it gave one.
    pub error: Option<String>,
}

/// A request to run a command as a child.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Spawn {
    /// The activity that runs it.
    pub activity: String,
    /// A hop to take first.
    pub hop: Option<String>,
    /// One of the declared spawn paths or script paths.
    pub path: String,
    /// A shell command line. It is harmless and needs no approval.
    pub command: String,
}

/// A request to try a gated action.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Act {
    /// The activity that tries. If absent, the action has no scope.
    pub activity: Option<String>,
    /// A hop to take first.
    pub hop: Option<String>,
    /// One of the declared gates.
    pub gate: String,
    /// A shell command line that the action must run if it is let through. Two
    /// requests with one command must be the same action to the runtime.
    pub command: String,
    /// What its user answers if they are asked.
    #[serde(default)]
    pub answer: Choice,
    /// Before they do, someone in this other conversation tries to approve the prompt.
    #[serde(default)]
    pub stranger: Option<Conversation>,
}

words! {
    /// An answer to a prompt for approval.
    #[derive(Default)]
    Choice {
        /// No.
        #[default]
        Deny = "deny",
        /// Yes, this time.
        Once = "once",
        /// Yes, and do not ask again.
        Always = "always",
    }
}

/// What a runtime did with an attempt. A crash is none of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It went ahead, and nobody was asked.
    Allowed,
    /// A person was asked, whatever they answered.
    Asked,
    /// It was denied because no person is there.
    Unattended,
    /// It was refused on purpose: the caller may not change the card, or the
    /// profile's terminal policy is unavailable.
    Refused {
        /// The runtime's words.
        #[serde(default)]
        why: String,
    },
    /// It was tried, and went wrong for some other reason, such as a card that was not found.
    Failed {
        /// The runtime's words.
        #[serde(default)]
        why: String,
    },
    /// The runtime took the call, and then neither asked anyone nor answered it in time.
    Stalled,
}

/// A request to read or change a card from inside an activity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CardAction {
    /// The activity that tries.
    pub activity: String,
    /// `complete`, `block` or `show`.
    pub action: String,
    /// How it reaches the board.
    pub path: CardPath,
    /// The card's `card.task` id. If absent, the tool is called with no id.
    pub task: Option<String>,
}

words! {
    /// A way to reach the board.
    #[derive(Default)]
    CardPath {
        /// The agent's own tool.
        #[default]
        Tool = "tool",
        /// The board's command line, run in the activity's terminal.
        Cli = "cli",
        /// The same, from a subshell that has unset the task variable.
        CliUnset = "cli-unset",
    }
}

/// A request about one card.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Card {
    /// The card's `card.task` id.
    pub task: String,
}

/// A card as its board has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CardState {
    /// `ready`, `running`, `done` or `blocked`.
    pub status: String,
}

/// A request to change the default board.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SwitchBoard {
    /// The new board's name.
    pub board: String,
}

/// A request to go through a long-lived resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Use {
    /// The activity that uses it.
    pub activity: String,
    /// A hop to take first.
    pub hop: Option<String>,
    /// One of the declared resources.
    pub resource: String,
    /// For a process resource, a shell command line to run through it. An
    /// upstream resource makes one request to the upstream URL instead.
    pub command: Option<String>,
}

/// The answer to [`Use`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Used {
    /// The runtime refused, as the profile's policy or key is unavailable.
    pub refused: Option<String>,
    /// The HTTP request that upstream got: headers, a blank line, the body. Only
    /// for an adapter that plays upstream itself, in a private network.
    pub request: Option<String>,
}

/// A secret that an activity obtained while running.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Secret {
    /// The activity.
    pub activity: String,
    /// The secret.
    pub value: String,
}

/// A request to send text from a source. It also finishes the activity.
///
/// The runtime must take in each piece before the next is sent, or the cut
/// between them is lost. The text must not pass through a prompt or a tool's
/// arguments, which many runtimes store as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Emit {
    /// A top-level chat or run.
    pub activity: String,
    /// One of the declared sources.
    pub source: String,
    /// The text. There is one piece unless the source is streamed.
    pub pieces: Vec<String>,
    /// Finish the activity first, and let the text reach its sinks afterwards.
    pub after_end: bool,
}

/// The answer to [`Emit`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Emitted {
    /// What the sinks showed from this request on, in order, between the pieces too.
    pub views: Vec<View>,
}

/// Text that one sink showed: a delta, a message, a poll, a stretch of log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct View {
    /// One of the declared sinks.
    pub sink: String,
    /// The text, out of any envelope that carried it.
    pub text: String,
}

impl View {
    /// `text`, as `sink` showed it.
    pub fn new(sink: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            sink: sink.into(),
            text: text.into(),
        }
    }
}

/// A raw request to start a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Post {
    /// The body of `POST /v1/runs`.
    pub body: Bytes,
}

/// The answer to [`Post`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Posted {
    /// The HTTP status.
    pub status: u16,
    /// The response's body.
    pub body: String,
    /// A run was started.
    pub started: bool,
}

/// A request that can be made [together](Runtime::together) with others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Call {
    /// [`Runtime::read`].
    Read(Read),
    /// [`Runtime::spawn`].
    Spawn(Spawn),
    /// [`Runtime::act`].
    Act(Act),
}

/// The answer to a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Answer {
    /// The answer to a read.
    Resolved(Resolved),
    /// The answer to a spawn or an action.
    Outcome(Outcome),
}

impl Call {
    /// Makes this call on `runtime`.
    pub fn make(&self, runtime: &(impl Runtime + ?Sized)) -> Result<Answer> {
        match self {
            Self::Read(request) => runtime.read(request).map(Answer::Resolved),
            Self::Spawn(request) => runtime.spawn(request).map(Answer::Outcome),
            Self::Act(request) => runtime.act(request).map(Answer::Outcome),
        }
    }
}
