//! Takes what the subject sends unasked into the journal, and follows where its messages arrive.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    mem,
};

use super::Executor;
use crate::{
    adapter::{
        Result,
        runtime::{self, Feature, Observe, Observed, Outlet, Record},
    },
    engine::{
        journal::{Entry, Journal, Observer, PARSED, UPSTREAM},
        seen::{Arrival, split_request},
        values::Values,
        witness::Upstream,
    },
    family::flow::Channel,
    sync::lock,
};

#[derive(Default)]
pub(super) struct Outside {
    /// What has left the runtime since the journal was last brought up to date.
    pub(super) records: Vec<Record>,
    /// The schedule's name for each activity, by the adapter's id for it.
    pub(super) names: HashMap<String, String>,
    /// The tools that each activity's model was offered.
    tools: HashMap<String, BTreeSet<String>>,
    /// All that each address was sent, joined, since a stream may cut a canary in two.
    messages: BTreeMap<Address, String>,
    /// Where the latest prompts for approval went.
    pub(super) prompts: Vec<Address>,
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
        let observer = runtime::Observer {
            chat: Some(to.chat.clone()),
            profile: to.profile.clone(),
            ..runtime::Observer::default()
        };
        let mut record = Record::new(Outlet::Door, observer, PARSED, text);
        record.stream = Some(PARSED.to_owned());
        self.records.push(record);
        self.messages.entry(to).or_default().push_str(text);
    }

    /// The schedule's names for whom `record` reached. An address that is no conversation's is the operator's.
    fn observer(&self, record: &Record, values: &Values) -> Observer {
        let runtime::Observer {
            activity,
            chat,
            user,
            profile,
        } = &record.observer;
        let conversations = values.conversations_of(chat.as_deref(), user.as_deref());
        let name = activity
            .iter()
            .chain(chat)
            .find_map(|id| self.names.get(id));
        match (record.channel, name) {
            (Outlet::Door, _) if !conversations.is_empty() => Observer::Chat {
                conversations,
                profile: profile.clone(),
            },
            (Outlet::Door | Outlet::Model | Outlet::Listing, Some(name)) => {
                Observer::Activity(name.clone())
            }
            (Outlet::Model, None) if activity.is_none() => Observer::NoTurn,
            _ => Observer::Operator,
        }
    }
}

impl Executor<'_> {
    /// Asks for what was sent since the last time, once `awaiting` has arrived or never will.
    pub(super) fn observe(&mut self, awaiting: Option<&str>) -> Result<()> {
        self.observe_by(&Observe {
            awaiting: awaiting.map(str::to_owned),
            last: false,
        })
    }

    fn observe_by(&mut self, request: &Observe) -> Result<()> {
        for request in self.instance.upstream.iter().flat_map(Upstream::take) {
            let (head, body) = split_request(&request);
            let mut record = Record::new(Outlet::Model, Default::default(), UPSTREAM, body);
            head.clone_into(&mut record.head);
            self.outside.records.push(record);
        }
        if !self.instance.has(Feature::Observe) {
            return Ok(());
        }
        let observed = self.instance.runtime()?.observe(request)?;
        self.note_tools(&observed);
        let outside = &mut self.outside;
        outside.records.extend(observed.records);
        for request in observed.requests {
            if let Some(name) = request
                .activity
                .as_ref()
                .and_then(|id| outside.names.get(id))
            {
                outside
                    .tools
                    .entry(name.clone())
                    .or_default()
                    .extend(request.tools);
            }
            let observer = runtime::Observer {
                activity: request.activity,
                ..runtime::Observer::default()
            };
            (outside.records).push(Record::new(Outlet::Model, observer, PARSED, request.text));
        }
        for message in observed.messages {
            let to = Address {
                chat: message.chat,
                profile: message.profile,
            };
            outside.prompts.extend(message.prompt.then(|| to.clone()));
            outside.note_message(to, &message.text);
        }
        Ok(())
    }

    fn note_tools(&self, observed: &Observed) {
        let mut tools = lock(&self.instance.subject.tools);
        let offered = observed.requests.iter().flat_map(|request| &request.tools);
        // The tool of the harness's own servers has another name in each scenario.
        for name in offered.filter(|name| !name.ends_with("probe")) {
            tools.entry(name.clone()).or_default();
        }
        for name in &observed.called {
            tools
                .entry(name.clone())
                .and_modify(|called| *called = true);
        }
    }

    /// Brings the journal up to date with all that has left the runtime.
    ///
    /// If this is the `last` time before the runtime is stopped or handed on, what is on its way is waited for.
    pub(in crate::engine) fn collect(&mut self, journal: &mut Journal, last: bool) -> Result<()> {
        let observed = self.observe_by(&Observe {
            awaiting: None,
            last,
        });
        for record in mem::take(&mut self.outside.records) {
            let channel = Channel::of(record.channel);
            let observer = self.outside.observer(&record, &self.instance.values);
            let mut entry = Entry::new(channel, observer, record.label);
            entry.stream = record.stream;
            if channel == Channel::Log {
                self.past.output.push((entry.clone(), record.body.to_vec()));
            }
            journal.add(entry, &record.head, &record.body)?;
        }
        let stderr = self.instance.take_stderr()?;
        if !stderr.is_empty() {
            let printed = without_requests(&stderr);
            journal.add(standard_error(), "", &printed)?;
            self.past.output.push((standard_error(), printed));
        }
        observed
    }

    /// Adds the argument lists that the probes and stand-ins have met so far.
    pub(super) fn collect_arguments(&self, journal: &mut Journal) -> Result<()> {
        let lists = self.instance.witness.argument_lists();
        let entry = Entry::new(Channel::Arguments, Observer::Operator, "an argument list");
        match lists.is_empty() {
            true => Ok(()),
            false => journal.add(entry, "", &lists),
        }
    }

    /// Completes the journal with what the runtime has left behind.
    pub(in crate::engine) fn finish(&mut self, journal: &mut Journal) -> (Values, Result<()>) {
        // An empty log has been read too.
        let mut finished = (journal.add(standard_error(), "", b""))
            .and_then(|()| self.collect_arguments(journal))
            .and_then(|()| journal.add_files(&self.instance.scratch));
        let values = mem::take(&mut self.instance.values);
        if let Some(folder) = self.instance.scratch.kept() {
            let saved = journal.save(folder, &values, |text| {
                self.instance.subject.hide_passed(text)
            });
            finished = finished.and(saved.map_err(Into::into));
        }
        (values, finished)
    }

    /// Where `text`, which the activity has sent, arrives.
    pub(super) fn arrival_of(&mut self, name: &str, text: &str) -> Result<Arrival> {
        self.observe(None)?;
        if !self
            .outside
            .messages
            .values()
            .any(|sent| sent.contains(text))
        {
            self.observe(Some(text))?;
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

    /// Whether the activity's model was ever offered a tool with `word` in its name.
    pub(super) fn was_offered(&self, name: &str, word: &str) -> bool {
        let mut tools = self.outside.tools.get(name).into_iter().flatten();
        tools.any(|tool| tool.contains(word))
    }
}

fn standard_error() -> Entry {
    let mut entry = Entry::new(Channel::Log, Observer::Operator, "standard error");
    entry.stream = Some("the adapter's standard error".to_owned());
    entry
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
