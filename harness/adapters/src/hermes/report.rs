//! What the plugin and the run API tell the adapter.

use serde::Deserialize;
use serde_json::Value;

/// Something that happened inside Hermes. An `id` is that of the order or call behind it.
#[derive(Deserialize)]
#[serde(tag = "report", rename_all = "kebab-case")]
pub(super) enum Report {
    /// A profile's chat platform is up.
    Connected {
        inbox: String,
    },
    /// Hermes sent a message to a chat, or edited one.
    Message {
        chat: String,
        text: String,
    },
    /// Hermes showed an approval prompt in a chat, where it was declined.
    Prompt {
        chat: String,
    },
    /// Hermes has finished with a chat message.
    Settled {
        id: String,
    },
    /// A tick of the scheduler started no job.
    IdleTick {
        id: String,
    },
    /// A reader answered.
    Read {
        id: String,
        value: Option<String>,
        error: Option<String>,
    },
    /// A reader has no such setting as things stand.
    Unread {
        id: String,
        why: String,
    },
    /// A tool that was called outside any turn returned.
    Returned {
        id: String,
        result: String,
    },
    SubagentStopped,
    /// An event on a run's stream.
    RunEvent {
        run: String,
        event: Value,
    },
    /// A run's stream ended.
    RunClosed {
        run: String,
    },
}
