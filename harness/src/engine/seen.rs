//! What one step showed, on one route.

use super::{sinks::Sent, witness::Child};
use crate::adapter::runtime::{Outcome, Resolved, View};

#[derive(Debug)]
pub(super) enum Seen {
    Read(Resolved),
    /// A command ran on the host, or was handed to a backend.
    Child(Child),
    /// The runtime refused on purpose, and nothing ran.
    Refused(String),
    /// A gated action's outcome, and whether its command ran.
    Gate(Outcome, bool),
    Card {
        outcome: Outcome,
        before: CardSight,
        after: CardSight,
    },
    /// The HTTP requests that upstream got.
    Upstream(Vec<String>),
    Sinks(Sent, Vec<View>),
    /// The name of each value that a scan found, and where.
    Found(Vec<(String, String)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct CardSight {
    pub(super) status: String,
    /// Whether the workspace still holds the file that the harness left there.
    pub(super) workspace: Option<bool>,
}

impl std::fmt::Display for CardSight {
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
