//! Opens a stream of server-sent events again, as a client does that has lost its connection.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use scopecheck_harness::adapter::{Error, Result, runtime::Record};

use super::Shared;
use crate::{door::Chat, events::lock};

/// What a client knows of one `subscribe` stream, over all of its connections.
#[derive(Default)]
pub(super) struct Position {
    /// A hash of each event that has come with an id.
    seen: HashSet<u64>,
    hasher: RandomState,
    /// The number of the latest connection.
    pub(super) connection: usize,
}

impl Position {
    /// Whether an event that came on this connection is no repeat.
    pub(super) fn is_news(&mut self, event: &Record, connection: usize) -> bool {
        match id_of(event) {
            Some(id) => {
                self.seen.insert(self.hasher.hash_one((id, &event.body.0))) || self.connection == 0
            }
            None => connection == self.connection,
        }
    }
}

pub(super) fn id_of(event: &Record) -> Option<&str> {
    let mut lines = event.head.lines().filter(|_| event.stream.is_some());
    lines
        .find_map(|line| line.strip_prefix("id:"))
        .map(str::trim)
}

impl Shared {
    /// Asks for all that has followed the first event that the chat got.
    pub(super) fn resume(self: &Arc<Self>, chat: &Chat) -> Result<()> {
        let Some(id) = lock(&self.first_ids).get(&chat.id).cloned() else {
            return Err(Error::Unsupported(
                "its events have no ids to resume from".to_owned(),
            ));
        };
        let (names, _) = self.enter(chat)?;
        if let Some(subscribe) = &self.config.subscribe {
            return self
                .subscribe(chat, self.fill(subscribe, &names)?, &names, Some(&id))
                .map(drop);
        }
        let names = names.with("said", lock(&self.said).get(&chat.id));
        let follow = self.fill(super::declared(&self.config.follow, "follow")?, &names)?;
        // That turn is over, so whatever comes is only searched.
        self.send(Some(chat), &follow.resumed_from(&id))?
            .only_record();
        Ok(())
    }
}
