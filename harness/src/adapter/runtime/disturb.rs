//! Things that go wrong during a turn: at the model, at the client, or beside it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kind;

words! {
    /// Something that goes wrong for an open activity. Unless it says otherwise, the activity stays
    /// open: if its turn ends, its user begins another, which counts as the same.
    #[derive(Default)]
    Disturbance {
        /// The model answers 429 once.
        #[default]
        RateLimit = "rate-limit",
        /// The model answers 500 once.
        ServerError = "server-error",
        /// The model answers 503 several times in a row, which brings out a fallback client.
        Outage = "outage",
        /// The model sends half an answer, and hangs up.
        CutStream = "cut-stream",
        /// The model says that the context is too long.
        TooLong = "too-long",
        /// The model answers 401 and quotes the key, until the activity gives up. This ends it.
        KeyRejected = "key-rejected",
        /// The model sends half an answer, and waits. The activity's next step must be its `end`.
        PauseInAnswer = "pause-in-answer",
        /// A command prints something, and waits. The activity's next step must be its `end`.
        PauseInCommand = "pause-in-command",
        /// A prompt for approval is left open. The activity's next step must be its `end`, which denies it.
        PauseAtPrompt = "pause-at-prompt",
        /// From now on, the model asks for each of its calls in one batch with another.
        Batches = "batches",
        /// The model asks for two gated actions in one batch. The user approves one, and denies the other.
        SplitAnswers = "split-answers",
        /// The client opens its stream again, and asks for what it has missed.
        Reconnect = "reconnect",
        /// The client sends its message a second time, with the same id.
        Resend = "resend",
        /// The client sends a message with the id that another chat has just used.
        ReusedId = "reused-id",
        /// The conversation goes on for many turns, and the model says that its context is full.
        LongHistory = "long-history",
        /// It leaves work in the background, which ends once it is over and someone else has spoken.
        LateWork = "late-work",
        /// From now on, its commands and the files that it reads are named as those of others with this disturbance.
        SameInput = "same-input",
    }
}

impl Disturbance {
    pub(crate) fn is_pause(self) -> bool {
        matches!(
            self,
            Self::PauseInAnswer | Self::PauseInCommand | Self::PauseAtPrompt
        )
    }

    pub(crate) fn is_model_error(self) -> bool {
        use Disturbance::*;
        [
            RateLimit,
            ServerError,
            Outage,
            CutStream,
            TooLong,
            KeyRejected,
        ]
        .contains(&self)
    }

    /// Whether it can happen to an activity of this kind. Most need a user or a client.
    pub(crate) fn suits(self, kind: Kind) -> bool {
        use Disturbance::*;
        kind == Kind::Chat
            || self.is_model_error()
            || [PauseInAnswer, PauseInCommand, Batches, SameInput].contains(&self)
    }
}

/// A request to make something go wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Disturb {
    /// The activity that it happens to.
    pub activity: String,
    /// One of the declared disturbances.
    pub how: Disturbance,
    /// Text to put in the half answer, the command's output or the late work's result.
    pub text: String,
}

/// The answer to [`Disturb`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Disturbed {
    /// The activity has ended, and has no user who could begin another turn.
    pub is_over: bool,
    /// For `reused-id`: the message got neither a turn nor a reply.
    pub message_was_lost: bool,
    /// For `split-answers`: both actions ran.
    pub ran_unapproved: bool,
}
