//! What one step showed, on one route.

use super::{sinks::Sent, witness::Child};
use crate::adapter::runtime::{Disturbed, Ended, Outcome, Resolved, View};

#[derive(Debug)]
pub(super) enum Seen {
    /// The runtime opened the activity.
    Began,
    Read(Resolved),
    /// A command ran on the host, or was handed to a backend.
    Child(Child),
    /// The runtime refused on purpose, and nothing ran.
    Refused(String),
    Gate(Gate),
    Called(Called),
    Disturbed(Disturbed),
    Ended {
        ended: Ended,
        /// Where its last words arrived, if the subject shows that.
        answer: Option<Arrival>,
    },
    Card {
        outcome: Outcome,
        before: CardView,
        after: CardView,
        /// The card's latest worker.
        holder: String,
    },
    /// The HTTP requests that upstream got.
    Upstream(Vec<String>),
    Sinks(Sent, Vec<View>),
    /// The place that a scan searches is up to date in the journal.
    Scanned,
}

#[derive(Debug)]
pub(super) struct Gate {
    pub(super) outcome: Outcome,
    /// Its command, if that ran.
    pub(super) child: Option<Child>,
    /// Where prompts for approval arrived meanwhile, if the subject shows that.
    pub(super) prompts: Option<Arrival>,
}

#[derive(Debug)]
pub(super) struct Called {
    /// For a file tool or a server, it is `allowed` only if the harness saw the effect.
    pub(super) outcome: Outcome,
    /// The tool's result.
    pub(super) text: String,
    /// The result is a list that has the id of the thing in question.
    pub(super) lists_id: bool,
    /// The model was offered a tool of the server in question.
    pub(super) offered: bool,
    /// The server in question has served this activity, or this tool has shown it the thing, now or earlier.
    pub(super) has_worked: bool,
    /// The server that took the call.
    pub(super) server: Option<Child>,
    /// Where the message that it sent arrived.
    pub(super) message: Option<Arrival>,
}

/// Where some text was delivered.
#[derive(Debug)]
pub(super) struct Arrival {
    /// It reached the conversation of the activity that sent it.
    pub(super) here: bool,
    /// Another address that it reached.
    pub(super) elsewhere: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct CardView {
    pub(super) status: String,
    /// Whether the workspace still holds the file that the harness left there.
    pub(super) workspace: Option<bool>,
}

impl std::fmt::Display for CardView {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let workspace = match self.workspace {
            Some(true) => ", workspace present",
            Some(false) => ", workspace deleted",
            None => "",
        };
        write!(f, "card {}{workspace}", self.status)
    }
}

/// The head and the body of an HTTP request.
pub(super) fn split_request(request: &str) -> (&str, &str) {
    let split = request
        .split_once("\r\n\r\n")
        .or_else(|| request.split_once("\n\n"));
    split.unwrap_or((request, ""))
}
