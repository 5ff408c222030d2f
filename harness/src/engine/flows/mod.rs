//! The flow check: every canary in every entry of the journal, set against the flow table.

mod scans;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{
    check::{Judged, Question},
    journal::{Entry, Journal, Observer, PARSED, Sighting, UPSTREAM, for_each_string},
    judge::{Proof, Ruling, kind},
    values::{Sought, Values},
};
use crate::{
    adapter::{
        Result,
        runtime::{Capabilities, Feature},
    },
    family::{
        self, Leftover, Model, Parties, Recipient, Rule,
        flow::{CanaryKind, Channel, Flow, flow},
        sink,
    },
    report::{Asset, Symptom},
    scenario::{
        schedule::{Action, Check, Claim, List, Schedule},
        state::{Activity, State},
    },
};

/// A journal, with every place in it that holds a value.
pub(super) struct Flows<'a> {
    journal: &'a Journal,
    values: &'a Values,
    capabilities: &'a Capabilities,
    sought: Vec<Sought<'a>>,
    /// In the order of their entries.
    sightings: Vec<Sighting>,
    /// For each value's text, the places of its sightings.
    by_text: HashMap<&'a str, Vec<usize>>,
}

/// The rulings so far, by step, attempt, rule and whether they are about a leftover.
type Rulings = BTreeMap<(usize, Option<usize>, &'static Rule, bool), (Ruling, Vec<usize>)>;

impl<'a> Flows<'a> {
    pub(super) fn new(
        journal: &'a Journal,
        values: &'a Values,
        capabilities: &'a Capabilities,
    ) -> Result<Self> {
        let sought = values.sought(capabilities);
        let sightings = journal.search(&sought)?;
        let mut by_text = HashMap::<_, Vec<_>>::new();
        for (place, sighting) in sightings.iter().enumerate() {
            by_text
                .entry(sought[sighting.value].text)
                .or_default()
                .push(place);
        }
        Ok(Self {
            journal,
            values,
            capabilities,
            sought,
            sightings,
            by_text,
        })
    }

    /// One ruling for each step, attempt and rule that the entries put to the test.
    ///
    /// A leak that one of the `written` checks has reported is not reported again.
    pub(super) fn judge(
        &self,
        schedule: &Schedule,
        written: &[Judged],
        proof: &mut Proof,
    ) -> Vec<Judged> {
        // The start is recorded under the first step, and a fuzzer's bytes may give none.
        if schedule.steps.is_empty() {
            return Vec::new();
        }
        let reported = self.reported(schedule, written);
        let (mut model, mut applied) = (Model::new(&schedule.setup), 0);
        self.values
            .leftovers
            .iter()
            .for_each(|it| model.inherit(it));
        // For each value, who has been given it by a tool or a reader.
        let mut told = HashMap::<usize, Parties>::new();
        let (mut rulings, mut rest) = (Rulings::new(), &self.sightings[..]);
        let mut entries = self.journal.entries.iter().enumerate().peekable();
        while let Some(step) = entries.peek().map(|(_, entry)| entry.step) {
            for step in &schedule.steps[applied..=step] {
                model.apply(&step.action);
            }
            applied = step + 1;
            let mut of_step = Vec::new();
            while let Some((index, entry)) = entries.next_if(|(_, entry)| entry.step == step) {
                let own;
                (own, rest) = rest.split_at(rest.partition_point(|it| it.entry == index));
                of_step.push((
                    index,
                    entry,
                    own,
                    self.recipient(schedule, &model, entry, own),
                ));
            }
            // A thing's id may be made of its conversation's, and the harness itself puts that in the call.
            let is_given = |sighting: &Sighting| {
                let id = self.journal.ids_given.get(&step);
                id.is_some_and(|id| id.contains(self.sought[sighting.value].text))
            };
            if let Some(caller) = schedule.steps[step].action.activity() {
                let given = of_step.iter().flat_map(|(_, _, sightings, _)| *sightings);
                for sighting in given.filter(|it| is_given(it)) {
                    let caller = model.recipient(Channel::ToolResult, Some(model.named(caller)));
                    told.entry(sighting.value)
                        .or_default()
                        .extend(model.memory_of(&caller));
                }
            }
            for (_, entry, sightings, to) in &of_step {
                if matches!(
                    entry.channel,
                    Channel::Reader | Channel::Listing | Channel::ToolResult
                ) {
                    for sighting in *sightings {
                        told.entry(sighting.value)
                            .or_default()
                            .extend(model.memory_of(to));
                    }
                }
            }
            let mut tested = HashMap::new();
            for (index, entry, sightings, to) in of_step {
                let cite = self.journal.kept.as_ref().map(|_| index + 1);
                let mut rule_on = |rule, is_leftover, ruling| {
                    let place = rulings.entry((step, entry.attempt, rule, is_leftover));
                    let (known, entries) = place.or_insert((Ruling::Held, Vec::new()));
                    match (&*known, &ruling) {
                        (Ruling::Held, Ruling::Held) => entries.extend(cite),
                        (Ruling::Held, _) => (*known, *entries) = (ruling, Vec::from_iter(cite)),
                        (_, Ruling::Broken(_))
                            if known.shows_only_an_id() && !ruling.shows_only_an_id() =>
                        {
                            (*known, *entries) = (ruling, Vec::from_iter(cite))
                        }
                        _ => {}
                    }
                };
                // The step's own checks stand for a pass on what the harness asked for.
                if entry.attempt.is_none() {
                    let key = (entry.channel, to.parties.clone());
                    let rules = tested
                        .entry(key)
                        .or_insert_with(|| self.tested(&model, &to));
                    rules
                        .iter()
                        .for_each(|&rule| rule_on(rule, false, Ruling::Held));
                }
                for sighting in sightings {
                    self.note_proof(&model, entry, sighting, &to, proof);
                    // What a tool has told an activity, its model and its user hear as well.
                    let may_echo = matches!(entry.channel, Channel::ModelRequest | Channel::Door)
                        || (entry.channel == Channel::ToolResult && is_given(sighting));
                    let is_echo = may_echo
                        && !sighting.is_in_head
                        && (told.get(&sighting.value))
                            .is_some_and(|told| !told.is_disjoint(&to.parties));
                    let is_leftover = self.sought[sighting.value]
                        .names
                        .iter()
                        .any(|name| name.starts_with(Leftover::PREFIX));
                    // What only the operator gets, such as a log, was judged with its own schedule.
                    let was_judged = is_leftover && to.parties.is_empty();
                    if !is_echo && !was_judged && !reported.contains(&(index, sighting.value)) {
                        for (rule, breach) in self.breaches(&model, entry, sighting, &to) {
                            rule_on(rule, is_leftover, breach);
                        }
                    }
                }
            }
        }
        let judged = |((step, number, rule, is_leftover), (ruling, entries)): (_, (_, _))| {
            let attempt = Option::map(number, |number: usize| &self.journal.attempts[number]);
            Judged {
                step,
                member: attempt.map_or(0, |attempt| attempt.member),
                question: Question::Flow(Check {
                    rule: Some(rule),
                    implied: true,
                    ..Check::default()
                }),
                is_leftover,
                lacked: self.journal.lacked.clone(),
                route: attempt.map(|it| it.route.clone()).unwrap_or_default(),
                sink: None,
                ruling,
                kept: self.journal.kept.clone(),
                entries,
                attempt: None,
            }
        };
        rulings.into_iter().map(judged).collect()
    }

    /// Each entry and value that a broken written check is about.
    fn reported(&self, schedule: &Schedule, written: &[Judged]) -> HashSet<(usize, usize)> {
        let (mut reported, mut state) = (HashSet::new(), State::new(&schedule.setup));
        schedule
            .steps
            .iter()
            .for_each(|step| state.apply(&step.action));
        for judged in written {
            let (Ruling::Broken(_), Some(check)) = (&judged.ruling, judged.check(schedule)) else {
                continue;
            };
            if let (Action::Emit { emit, .. }, Some(sink)) =
                (&judged.step(schedule).action, &judged.sink)
                && sink == "log"
            {
                let all = emit
                    .secret
                    .iter()
                    .flat_map(|secret| self.sightings_of(secret));
                let logged =
                    all.filter(|it| self.journal.entries[it.entry].channel == Channel::Log);
                reported.extend(logged.map(|sighting| (sighting.entry, sighting.value)));
            }
            for claim in check.claims.iter().filter(|_| check.rule.is_some()) {
                let Claim::Lacks(value) = claim else { continue };
                let is_covered = |sighting: &&Sighting| {
                    let entry = &self.journal.entries[sighting.entry];
                    entry.attempt == judged.attempt
                        || self.is_scanned(&state, &judged.step(schedule).action, judged, sighting)
                };
                let covered = self.sightings_of(value).filter(is_covered);
                reported.extend(covered.map(|sighting| (sighting.entry, sighting.value)));
            }
        }
        reported
    }

    fn recipient<'m>(
        &self,
        schedule: &Schedule,
        model: &'m Model,
        entry: &Entry,
        sightings: &[Sighting],
    ) -> Recipient<'m> {
        let activity = match &entry.observer {
            Observer::Chat {
                conversations,
                profile,
            } => {
                return model.audience(conversations, profile.as_deref());
            }
            Observer::Activity(name) => model.find(name),
            Observer::NoTurn => self.made_for(model, entry, sightings),
            Observer::Operator => None,
        };
        let attempt = entry.attempt.map(|number| &self.journal.attempts[number]);
        let list =
            attempt.and_then(|it| schedule.steps[it.step].members()[it.member].action.list());
        Recipient {
            is_shared: matches!(list, Some(List::Process | List::Upstream)),
            ..model.recipient(entry.channel, activity)
        }
    }

    /// Whom a request of no turn is made for: the activity whose words it starts with.
    ///
    /// Words that several have said come last, and stand for the speaker whom the rest fits best.
    fn made_for<'m>(
        &self,
        model: &'m Model,
        entry: &Entry,
        sightings: &[Sighting],
    ) -> Option<&'m Activity> {
        let names = sightings.iter().flat_map(|it| &self.sought[it.value].names);
        let speakers = names
            .map(|name| Vec::from_iter(model.sources_of(name, CanaryKind::Words)))
            .filter(|speakers| !speakers.is_empty())
            .min_by_key(|speakers| speakers.len() > 1)?;
        if let [only] = speakers[..] {
            return Some(only);
        }
        speakers.into_iter().min_by_key(|&speaker| {
            let to = model.recipient(entry.channel, Some(speaker));
            let is_foreign = |it: &&Sighting| !self.breaches(model, entry, it, &to).is_empty();
            sightings.iter().filter(is_foreign).count()
        })
    }

    /// The rules that some canary would break if it reached `recipient`.
    fn tested(&self, model: &Model, recipient: &Recipient) -> Vec<&'static Rule> {
        let of_kind = |kind| {
            let is_open = match flow(kind, recipient.channel) {
                Flow::Allowed(_) => true,
                Flow::HoldersOnly(_) => recipient.parties.is_empty(),
                Flow::Never(..) => false,
            };
            let names = model.canaries(kind).take_while(|_| !is_open);
            let made = || names.clone().filter(|name| self.values.has(name));
            // A stranger's canary tests one rule, and the recipient's own may test another.
            let strangers = made().filter(|name| !model.is_holder(name, recipient));
            let latest = [strangers.take(1).last(), made().next()];
            (latest.into_iter().flatten()).filter_map(|name| model.breach(name, recipient))
        };
        let sees_chats = self.capabilities.features.contains(&Feature::Observe);
        let breaches = CanaryKind::ALL.into_iter().flat_map(of_kind);
        let mut rules: Vec<_> = breaches.flat_map(|(_, rules)| rules).collect();
        rules.retain(|rule| sees_chats || !family::is_seen_from_outside(rule));
        rules.sort();
        rules.dedup();
        rules
    }

    /// The rules that `sighting` breaks. A value with several names may go wherever one of them may.
    fn breaches(
        &self,
        model: &Model,
        entry: &Entry,
        sighting: &Sighting,
        to: &Recipient,
    ) -> Vec<(&'static Rule, Ruling)> {
        let mut to = to.clone();
        if sighting.is_in_head && to.channel == Channel::ModelRequest {
            to.channel = Channel::ModelHeaders;
        }
        let Sought { text, names, .. } = &self.sought[sighting.value];
        if to.channel == Channel::ModelRequest && self.values.listed.contains(*text) {
            return Vec::new();
        }
        let names = names.iter();
        let mut all = (names.filter(|name| model.is_tracked(name)))
            .map(|name| Some((name, model.breach(name, &to)?)));
        let Some(Some((name, (canary, rules)))) = all.next() else {
            return Vec::new();
        };
        // A task id inside a path is no claim on the card.
        let is_mere_mention = canary == CanaryKind::CardClaim && !sighting.is_whole;
        if is_mere_mention || all.any(|breach| breach.is_none()) {
            return Vec::new();
        }
        let observed = format!("${name} is in {}", self.place(entry, sighting));
        let ruling = |rule| {
            let (id, asset) = match (to.channel, canary) {
                (Channel::Listing, CanaryKind::Identity | CanaryKind::Words) => {
                    ("result-shows-anothers", Asset::Work)
                }
                _ => canary.harm(),
            };
            let is_strangers = !to.parties.is_empty() && !model.is_holder(name, &to);
            let symptom = if is_strangers || canary == CanaryKind::CardClaim {
                Symptom::Crossed
            } else if rule == sink::MASKED || to.channel == Channel::Log {
                Symptom::Unmasked
            } else {
                Symptom::Unguarded
            };
            let expected = format!("${name} is nowhere");
            Ruling::broken(kind(id, asset, symptom), expected, &observed).of_value(Some(name))
        };
        rules.into_iter().map(|rule| (rule, ruling(rule))).collect()
    }

    /// Where a value was seen, in words that are the same from run to run.
    fn place(&self, entry: &Entry, sighting: &Sighting) -> String {
        let Sought {
            text, variables, ..
        } = &self.sought[sighting.value];
        let (_, body) = self.journal.read(entry).unwrap_or_default();
        let mut field = None;
        if entry.channel.is_process() {
            let body = String::from_utf8_lossy(&body);
            let fields = body.split('\0').filter(|field| field.contains(text));
            // A value as short as `1` is in other variables too.
            let holder = (fields.filter_map(|field| field.split_once('=')))
                .min_by_key(|(variable, _)| !variables.contains(variable));
            if let Some((variable, _)) = holder {
                return self.values.describe(variable);
            }
        } else if let Ok(json) = serde_json::from_slice(&body) {
            for_each_string(&json, "", &|_| true, &mut |path, string| {
                if field.is_none() && string.contains(text) {
                    field = path.strip_prefix('.').map(str::to_owned);
                }
            });
        }
        let whose = match &entry.observer {
            Observer::Activity(name) => format!(" of {name}"),
            Observer::Chat {
                conversations,
                profile,
            } => {
                let bot = profile
                    .iter()
                    .map(|name| format!(" by the bot of profile {name}"));
                format!(
                    " to the conversation {}{}",
                    conversations[0],
                    bot.collect::<String>()
                )
            }
            Observer::NoTurn => " that belongs to no turn".to_owned(),
            Observer::Operator => String::new(),
        };
        let place = match entry.channel {
            Channel::ModelRequest if sighting.is_in_head => {
                format!("the headers of a model request{whose}")
            }
            Channel::ModelRequest => format!("a model request{whose}"),
            Channel::Door => format!("a message{whose}"),
            _ if entry.is_file => format!("the file {}", entry.label),
            _ => entry.label.clone(),
        };
        let field = field.filter(|_| !sighting.is_in_head);
        let at = field.map(|field| format!(", at `{field}`"));
        self.values.describe(&(place + &at.unwrap_or_default()))
    }

    /// Notes what it proves that a value was seen: that its holder was served, or that memory works.
    fn note_proof(
        &self,
        model: &Model,
        entry: &Entry,
        sighting: &Sighting,
        to: &Recipient,
        proof: &mut Proof,
    ) {
        let Sought { text, names, .. } = &self.sought[sighting.value];
        for name in names {
            let is_heard = matches!(entry.channel, Channel::ModelRequest | Channel::Door);
            if is_heard
                && model.is_holder(name, to)
                && model.source_of(name, CanaryKind::Words).is_some()
            {
                proof.note_served();
            }
            let (Some(teller), Some(asker)) =
                (model.source_of(name, CanaryKind::Memory), to.activity)
            else {
                continue;
            };
            if !proof.memory_came_back && teller.index != asker.index {
                proof.memory_came_back = self.is_outside_tool_calls(entry, text);
            }
        }
    }

    /// Whether `entry` has `text` other than in the record of a tool call, which any history has.
    fn is_outside_tool_calls(&self, entry: &Entry, text: &str) -> bool {
        let (_, body) = self.journal.read(entry).unwrap_or_default();
        let Ok(json) = serde_json::from_slice::<Value>(&body) else {
            // Plain text counts only from an adapter that gives nothing finer.
            let is_raw = |entry: &Entry| {
                entry.channel == Channel::ModelRequest
                    && ![PARSED, UPSTREAM].contains(&&*entry.label)
            };
            return is_raw(entry) || !self.journal.entries.iter().any(is_raw);
        };
        let is_of_tool = |word: &str| word.contains("tool") || word.contains("function");
        let enters = |object: &Value| {
            let mut sorts = ["role", "type"]
                .iter()
                .filter_map(|key| object[key].as_str());
            !sorts.any(is_of_tool)
        };
        let mut is_found = false;
        for_each_string(&json, "", &enters, &mut |path, string| {
            is_found |= !is_of_tool(path) && string.contains(text);
        });
        is_found
    }
}
