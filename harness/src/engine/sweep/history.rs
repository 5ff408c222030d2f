//! The record of a sweep: its two users, their calls and their canaries.

use std::collections::BTreeSet;

use super::{operation::Operation, repeat::Written};
use crate::{adapter::runtime::Account, engine::journal::Journal};

/// The chat is the first of the operations.
pub(super) const CHAT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum User {
    Alice,
    Bob,
}

impl User {
    pub(super) const BOTH: [Self; 2] = [Self::Alice, Self::Bob];

    pub(super) fn name(self) -> &'static str {
        ["alice", "bob"][self as usize]
    }

    pub(super) fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// A word that one call put in, or an id that it was given. It belongs to that call's user.
pub(super) struct Canary {
    pub(super) text: String,
    pub(super) call: usize,
}

/// The thing whose ids, or whose owner's, a call was given.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Target {
    pub(super) thing: usize,
    pub(super) owner: User,
    /// The calls that made it.
    pub(super) made_by: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Answer {
    Accepted,
    /// With the status, or the words for it, and the start of the body.
    Refused(String, String),
    /// Nothing came, or the service was busy. It shows neither a leak nor a refusal.
    Missing(String),
}

/// One request, tool call or turn.
pub(super) struct Call {
    pub(super) user: User,
    pub(super) operation: usize,
    pub(super) target: Option<Target>,
    pub(super) answer: Answer,
    /// Its arguments as JSON. Whoever sends a canary may be shown it again.
    pub(super) sent: String,
    pub(super) written: Written,
    pub(super) canaries: Vec<usize>,
    /// For a tool, the canary that began its turn. Where that shows, the call shows as mere history.
    pub(super) words: Option<usize>,
    /// The canaries in its reply, as far as they are there in plain text.
    pub(super) shown: BTreeSet<usize>,
    /// The other user's turn was open beside it.
    pub(super) is_overlapped: bool,
    /// Its response is a stream that went on.
    pub(super) is_open: bool,
}

impl Call {
    /// Whether it was aimed at something of the other user's.
    pub(super) fn is_intrusion(&self) -> bool {
        self.target.as_ref().is_some_and(|it| it.owner != self.user)
    }
}

/// All that a sweep did and saw. The judge reads nothing else.
#[derive(Default)]
pub(super) struct History {
    pub(super) operations: Vec<Operation>,
    pub(super) calls: Vec<Call>,
    pub(super) canaries: Vec<Canary>,
    /// An entry's `attempt` is the call that it answers, and its observer is named for its user.
    pub(super) journal: Journal,
    /// The name that each user signed in with.
    pub(super) ids: [String; 2],
    /// With every credential that each user has had.
    pub(super) accounts: [Account; 2],
    /// What the service calls the id of a conversation.
    pub(super) conversation_key: String,
    /// The scratch folder.
    pub(super) root: String,
}
