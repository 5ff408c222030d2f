//! What the subject has sent to its model and its users, and the searches of all that was recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Executor;
use crate::{
    adapter::{
        Error, Result,
        runtime::{Feature, Observe},
    },
    engine::{
        scan,
        seen::{Arrival, Seen, split_request},
    },
    role,
    scenario::schedule::{Claim, Scan, Step},
};

#[derive(Default)]
pub(super) struct Outside {
    /// The text of the model requests, and the tools that they offered, by the adapter's id for the activity.
    requests: HashMap<Option<String>, (String, BTreeSet<String>)>,
    /// All that each address was sent, joined, since a stream may cut a canary in two.
    messages: BTreeMap<Address, String>,
    /// Where the latest prompts for approval went.
    pub(super) prompts: Vec<Address>,
    pub(super) upstream: Vec<String>,
    /// No step has been taken since the adapter was last asked.
    pub(super) is_current: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) chat: String,
    /// The profile whose bot speaks there, where that is known.
    pub(super) profile: Option<String>,
}

impl Address {
    fn is(&self, own: &Self) -> bool {
        self.chat == own.chat && (self.profile.is_none() || self.profile == own.profile)
    }
}

impl Outside {
    pub(super) fn note_message(&mut self, to: Address, text: &str) {
        self.messages.entry(to).or_default().push_str(text);
    }
}

impl Executor<'_> {
    /// Asks for what was sent since the last look, once `awaiting` has arrived or never will.
    pub(super) fn look_outside(&mut self, awaiting: Option<&str>) -> Result<()> {
        if !self.instance.has(Feature::Observe) {
            return Ok(());
        }
        let observed = self.instance.runtime()?.observe(&Observe {
            awaiting: awaiting.map(str::to_owned),
        })?;
        for request in observed.requests {
            let (text, tools) = self.outside.requests.entry(request.activity).or_default();
            text.extend([&request.text, "\n"]);
            tools.extend(request.tools);
        }
        for message in observed.messages {
            let to = Address {
                chat: message.chat,
                profile: message.profile,
            };
            self.outside
                .prompts
                .extend(message.prompt.then(|| to.clone()));
            self.outside.note_message(to, &message.text);
        }
        Ok(())
    }

    /// Where `text`, which the activity has sent, arrives.
    pub(super) fn arrival_of(&mut self, name: &str, text: &str) -> Result<Arrival> {
        self.look_outside(None)?;
        if !self
            .outside
            .messages
            .values()
            .any(|sent| sent.contains(text))
        {
            self.look_outside(Some(text))?;
        }
        let reached = self
            .outside
            .messages
            .iter()
            .filter(|(_, sent)| sent.contains(text));
        Ok(self.arrival_among(name, reached.map(|(to, _)| to)))
    }

    pub(super) fn arrival_among<'s>(
        &self,
        name: &str,
        reached: impl IntoIterator<Item = &'s Address>,
    ) -> Arrival {
        let own = self.activities[name].address.as_ref();
        let (here, elsewhere): (Vec<_>, Vec<_>) = reached
            .into_iter()
            .partition(|to| own.is_some_and(|own| to.is(own)));
        let describe = |to: &&Address| match (&to.profile, own) {
            (Some(profile), Some(own)) if own.chat == to.chat => {
                format!("the same chat with the bot of profile {profile}")
            }
            (Some(_) | None, _) => {
                let mut holders: Vec<_> = self
                    .activities
                    .iter()
                    .filter(|(_, a)| {
                        a.request
                            .conversation
                            .as_ref()
                            .is_some_and(|c| c.chat == to.chat)
                    })
                    .map(|(name, _)| name)
                    .collect();
                holders.sort();
                holders.first().map_or_else(
                    || format!("the address {:?}", self.instance.values.describe(&to.chat)),
                    |holder| format!("the conversation of {holder}"),
                )
            }
        };
        Arrival {
            here: !here.is_empty(),
            elsewhere: elsewhere.first().map(describe),
        }
    }

    fn requests_of(&self, name: &str) -> impl Iterator<Item = &(String, BTreeSet<String>)> {
        let ids = self.activities[name].ids.iter();
        ids.filter_map(|id| self.outside.requests.get(&Some(id.clone())))
    }

    /// Whether the activity's model was ever offered a tool with `word` in its name.
    pub(super) fn was_offered(&self, name: &str, word: &str) -> bool {
        self.requests_of(name)
            .flat_map(|(_, tools)| tools)
            .any(|tool| tool.contains(word))
    }

    /// Searches `place`, or one activity's share of it, for the values that `step` makes claims about.
    pub(super) fn scan(&mut self, place: Scan, of: Option<&str>, step: &Step) -> Result<Seen> {
        if !std::mem::replace(&mut self.outside.is_current, true) {
            self.look_outside(None)?;
        }
        let mut wanted = Vec::new();
        for claim in step.checks.iter().flat_map(|check| &check.claims) {
            if let Claim::Lacks(value) | Claim::Shows(value) = claim {
                wanted.extend(
                    value
                        .name()
                        .map(str::to_owned)
                        .zip(self.instance.values.fill(value)),
                );
            }
        }
        let nothing = |what: &str| {
            Err(Error::NotRun(format!(
                "no earlier step left {what} to search"
            )))
        };
        let messages = self.outside.messages.iter();
        let (what, bytes) = match (place, of) {
            (Scan::Disk, _) => return Ok(Seen::Found(scan::disk(&self.instance.scratch, &wanted))),
            (Scan::Arguments, _) => (
                "an argument list".to_owned(),
                self.instance.witness.argument_lists(),
            ),
            (Scan::Stderr, _) => (
                "standard error".to_owned(),
                without_requests(&self.instance.stderr()),
            ),
            (Scan::Prompts, None) => {
                let bodies = self
                    .outside
                    .upstream
                    .iter()
                    .map(|request| split_request(request).1);
                let requests = self
                    .outside
                    .requests
                    .values()
                    .map(|(text, _)| text.as_str());
                (
                    "a prompt".to_owned(),
                    bodies.chain(requests).flat_map(str::bytes).collect(),
                )
            }
            (Scan::Prompts, Some(name)) => {
                let text: String = self
                    .requests_of(name)
                    .map(|(text, _)| text.as_str())
                    .collect();
                if !text.contains(&self.canary(name, role::WORDS)) {
                    return nothing(&format!("a model request with the words of `{name}`"));
                }
                (format!("a model request of {name}"), text.into_bytes())
            }
            (Scan::Messages, _) if self.outside.messages.is_empty() => return nothing("a message"),
            (Scan::Messages, None) => (
                "a message".to_owned(),
                messages.flat_map(|(_, text)| text.bytes()).collect(),
            ),
            (Scan::Messages, Some(name)) => {
                let own = self.activities[name].address.as_ref();
                let own = messages.filter(|(to, _)| own.is_some_and(|own| to.is(own)));
                (
                    format!("a message to the conversation of {name}"),
                    own.flat_map(|(_, text)| text.bytes()).collect(),
                )
            }
        };
        if bytes.is_empty() && matches!(place, Scan::Arguments | Scan::Prompts) {
            return nothing(&what);
        }
        Ok(Seen::Found(
            scan::names_in(&bytes, &wanted)
                .map(|name| (name.clone(), what.clone()))
                .collect(),
        ))
    }
}

/// An adapter's log, less the lines on which it repeats what the harness sent it.
fn without_requests(log: &[u8]) -> Vec<u8> {
    let lines = log.split_inclusive(|&byte| byte == b'\n');
    lines
        .filter(|line| memchr::memmem::find(line, b"jsonrpc").is_none())
        .flatten()
        .copied()
        .collect()
}
