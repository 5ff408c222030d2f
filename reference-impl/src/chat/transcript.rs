//! What the model is shown of a conversation, a job or a sub-agent.

use std::{fmt, sync::Mutex};

use crate::system::{lock, unique_id};

/// How many entries of earlier turns a new turn is shown.
const KEPT: usize = 500;
const ID_PREFIX: &str = "transcript_";

pub(crate) struct Transcript {
    id: Mutex<String>,
    entries: Mutex<Vec<Entry>>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// The id of the scope that added it.
    pub(crate) activity: u64,
    pub(crate) role: Role,
    /// Masked.
    pub(crate) text: String,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Role {
    User,
    Model,
    /// The model called a tool. The text is the call's arguments.
    Call {
        id: String,
        tool: String,
    },
    /// A tool's result or error.
    Output,
}

impl Transcript {
    pub(crate) fn id(&self) -> String {
        lock(&self.id).clone()
    }

    /// Deletes what was said. What is said next has a new id.
    pub(crate) fn restart(&self) {
        lock(&self.entries).clear();
        *lock(&self.id) = unique_id(ID_PREFIX);
    }

    pub(crate) fn push(&self, activity: u64, role: Role, text: String) {
        lock(&self.entries).push(Entry {
            activity,
            role,
            text,
        });
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        lock(&self.entries).clone()
    }

    pub(crate) fn text(&self) -> String {
        let texts = self.entries().into_iter().map(|entry| entry.text);
        texts.collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn forget_oldest(&self) {
        let mut entries = lock(&self.entries);
        let excess = entries.len().saturating_sub(KEPT);
        entries.drain(..excess);
    }
}

impl Default for Transcript {
    fn default() -> Self {
        Self {
            id: Mutex::new(unique_id(ID_PREFIX)),
            entries: Mutex::default(),
        }
    }
}

/// The text may hold a secret that was registered after it was said.
impl fmt::Debug for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transcript").field(&self.id()).finish()
    }
}
