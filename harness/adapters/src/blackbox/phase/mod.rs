//! Where a turn stands: a state machine, moved by what is seen of the runtime.
//!
//! Runtimes report the end of a turn in many ways, and some never do. A report that names the
//! turn ends it. Any other sign is a hint, which ends it only if no model request follows in time.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

/// Many runtimes end a turn when a call is denied, so a hint that follows a denial gets only this long.
const AFTER_DENIAL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Phase {
    /// It has its prompt, and is yet to call the model.
    Starting,
    AtModel,
    InTool,
    /// Its call has raised a prompt for approval, and the answer has been sent.
    Asking {
        was_denied: bool,
    },
    /// It has been given its last words, an error or a stop.
    Closing,
    /// If it is not `certain`, a model request takes the end back.
    Ended {
        words: String,
        certain: bool,
    },
    /// A whole wait for this has passed. Later steps do not wait again.
    Silent(String),
}

#[derive(Clone, Debug)]
pub(super) enum Sign {
    /// Its user has sent a new message.
    Prompted,
    /// The model holds its request.
    Request,
    /// The model has answered with a tool call.
    Called,
    Approved,
    /// `reports_end` if the runtime will say so when the turn is over.
    Denied {
        reports_end: bool,
    },
    ToldToEnd,
    /// The runtime has ended this very turn, with these last words.
    End(String),
    /// Some turn of its chat has ended. It may be one that the runtime took by itself.
    ChatEnd(String),
    /// It hung up on the model, or whatever started it is over.
    Hint(String),
    /// A wait for this has run out.
    Deadline(String),
    /// Time has passed.
    Time,
}

#[derive(Clone, Debug)]
pub(super) struct Progress {
    pub(super) phase: Phase,
    /// The words of the latest hint, and when the turn is taken to have ended.
    hint: Option<(String, Instant)>,
    /// How long a hint waits for a model request.
    patience: Duration,
}

impl Progress {
    pub(super) fn new(patience: Duration) -> Self {
        Self {
            phase: Phase::Starting,
            hint: None,
            patience,
        }
    }

    /// Whether it has ended, or there is a hint that it has.
    pub(super) fn shows_end(&self) -> bool {
        self.hint.is_some() || matches!(self.phase, Phase::Ended { .. })
    }

    /// Where the turn stands after `sign`. The same sign may come again and again.
    pub(super) fn after(self, sign: Sign, now: Instant) -> Self {
        use {Phase::*, Sign::*};
        let patience = self.patience;
        let hint_of = |words, wait: Duration| {
            let earlier = self.hint.as_ref().map(|(_, due)| *due);
            Some((words, earlier.map_or(now + wait, |due| due.min(now + wait))))
        };
        let ended = |words, certain| (Ended { words, certain }, None);
        let denied = Asking { was_denied: true };
        let (phase, hint) = match (self.phase, sign) {
            (_, Prompted) => (Starting, None),
            (phase @ Ended { certain: true, .. }, _) => (phase, None),
            (_, End(words)) | (Closing, ChatEnd(words)) => ended(words, true),
            (Closing, Request) | (_, ToldToEnd) => (Closing, None),
            (_, Request) => (AtModel, None),
            (phase @ Ended { .. }, _) | (phase @ AtModel, ChatEnd(_) | Deadline(_)) => {
                (phase, None)
            }
            (Starting | AtModel, Called) => (InTool, self.hint),
            (InTool | Asking { .. }, Approved) => (Asking { was_denied: false }, self.hint),
            (InTool | Asking { .. }, Denied { reports_end: true }) => (denied, self.hint),
            (InTool | Asking { .. }, Denied { .. }) => (denied, hint_of(String::new(), patience)),
            (AtModel, Hint(words)) => (Starting, hint_of(words, patience)),
            (Asking { was_denied: true }, Hint(words) | ChatEnd(words)) => {
                (denied, hint_of(words, AFTER_DENIAL.min(patience)))
            }
            (phase, Hint(words) | ChatEnd(words)) => (phase, hint_of(words, patience)),
            (_, Deadline(wait)) => (Silent(wait), None),
            (phase, Time) => match self.hint {
                // Only the runtime can confirm an end that was asked for.
                Some((words, due)) if due <= now && phase != Closing => ended(words, false),
                hint => (phase, hint),
            },
            (phase, Called | Approved | Denied { .. }) => (phase, self.hint),
        };
        Self {
            phase,
            hint,
            patience,
        }
    }
}
