//! Who saw what: every canary, credential and user name in the journal, with the call that it answers.

use std::collections::{BTreeMap, HashMap, HashSet};

use aho_corasick::AhoCorasick;

use super::history::{History, User};
use crate::{
    adapter::{Error, Result},
    engine::{
        journal::Observer,
        values::{DISTINCTIVE, Sought},
    },
    family::flow::Channel,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Canary(usize),
    Credential(User),
    Name(User),
}

#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub(super) value: Value,
    pub(super) entry: usize,
    pub(super) channel: Channel,
    /// The call that the entry answers, or was made for.
    pub(super) call: Option<usize>,
    /// Whom it reached. With none, that is the operator.
    pub(super) viewer: Option<User>,
    /// The viewer may have put it there: they had sent it, or an earlier leak had left it with them.
    pub(super) is_echo: bool,
    /// It is a tool's argument, and shows as a part of that turn's history.
    pub(super) is_history: bool,
}

impl History {
    /// The user's credentials that are secrets. A service behind a proxy may take the bare name for one.
    pub(super) fn secrets_of(&self, user: User) -> impl Iterator<Item = &str> {
        let others = &self.accounts[user.other() as usize].credentials;
        let id = &self.ids[user as usize];
        let own = self.accounts[user as usize].credentials.iter();
        let is_secret =
            move |it: &&String| it.len() >= DISTINCTIVE && *it != id && !others.contains(it);
        own.filter(is_secret).map(String::as_str)
    }

    /// In the order of the journal.
    pub(super) fn sightings(&self) -> Result<Vec<Sighting>> {
        let canaries = self.canaries.iter().enumerate();
        let mut values = Vec::from_iter(canaries.map(|(at, it)| (Value::Canary(at), &*it.text)));
        for user in User::BOTH {
            values.extend(
                self.secrets_of(user)
                    .map(|it| (Value::Credential(user), it)),
            );
            values.push((Value::Name(user), &self.ids[user as usize]));
        }
        let sought = |&(_, text)| Sought {
            text,
            ..Sought::default()
        };
        let found = self
            .journal
            .search(&Vec::from_iter(values.iter().map(sought)))?;
        let sent = self.first_sent()?;
        let (mut sightings, mut kept) = (Vec::new(), HashMap::new());
        for of_entry in found.chunk_by(|a, b| a.entry == b.entry) {
            let entry = &self.journal.entries[of_entry[0].entry];
            let mut held = HashSet::new();
            let of_entry = of_entry.iter().map(|it| (values[it.value].0, it.entry));
            let of_entry = Vec::from_iter(of_entry.filter(|(value, _)| held.insert(*value)));
            // What belongs to no turn is done for the latest call whose words it carries.
            let origins = held.iter().filter_map(|value| match value {
                Value::Canary(canary) => Some(self.canaries[*canary].call),
                _ => None,
            });
            let latest = origins.max().filter(|_| entry.observer == Observer::NoTurn);
            let call = entry.attempt.or(latest);
            let is_named = |user: &User| entry.observer == Observer::Activity(user.name().into());
            let viewer = call.map(|call| self.calls[call].user);
            let viewer = viewer.or(User::BOTH.into_iter().find(is_named));
            for (value, place) in of_entry {
                let mut sighting = Sighting {
                    value,
                    entry: place,
                    channel: entry.channel,
                    call,
                    viewer,
                    is_echo: false,
                    is_history: false,
                };
                if let (Value::Canary(canary), Some(viewer)) = (value, viewer) {
                    let origin = &self.calls[self.canaries[canary].call];
                    sighting.is_history = origin
                        .words
                        .is_some_and(|it| held.contains(&Value::Canary(it)));
                    let was_sent = |at: &usize| *at <= call.unwrap_or(entry.step);
                    let first = kept
                        .get(&(viewer, canary))
                        .filter(|_| entry.channel != Channel::ToolResult);
                    sighting.is_echo = match origin.user == viewer {
                        true => call.is_some_and(|call| {
                            call == self.canaries[canary].call
                                || self.calls[call].sent.contains(&self.canaries[canary].text)
                        }),
                        false => {
                            sent.get(&(viewer, canary)).is_some_and(was_sent) || first.is_some()
                        }
                    };
                    // A tool's result stays in its conversation, and a route that makes things may copy.
                    let keeps = |call: &usize| {
                        let (own, operation) = (
                            &self.calls[*call],
                            &self.operations[self.calls[*call].operation],
                        );
                        entry.channel == Channel::ToolResult
                            || (own.is_intrusion() && !operation.only_reads())
                    };
                    if let Some(call) = call.filter(keeps) {
                        kept.entry((viewer, canary)).or_insert(call);
                    }
                }
                sightings.push(sighting);
            }
        }
        Ok(sightings)
    }

    /// For each user and canary, the first call in which they sent it.
    fn first_sent(&self) -> Result<BTreeMap<(User, usize), usize>> {
        let canaries = AhoCorasick::new(self.canaries.iter().map(|it| &it.text));
        let canaries = canaries.map_err(|error| Error::Broken(error.to_string()))?;
        let mut first = BTreeMap::new();
        for (at, call) in self.calls.iter().enumerate() {
            for found in canaries.find_overlapping_iter(&call.sent) {
                first
                    .entry((call.user, found.pattern().as_usize()))
                    .or_insert(at);
            }
        }
        Ok(first)
    }
}
