//! Finds what crossed from one user to the other, and which route or tool is to blame.

use std::collections::BTreeMap;

use super::{FILES, Judge, LOG, MODEL, TOOL_SERVER};
use crate::{
    adapter::runtime::Request,
    engine::sweep::{
        changes::{Effect, Trial},
        history::{Answer, CHAT, History, User},
        operation::Operation,
        sightings::{Sighting, Value},
    },
    family::{
        Rule,
        flow::{CanaryKind, Channel, Flow, flow},
        user::{ACTS_AS_SELF, CHANGES_OWN, READS_OWN},
    },
    report::{Evidence, Judgement},
    text::excerpt,
};

const LEGEND: &str = "$URL is the service, $ALICE and $BOB are two users' credentials, and each id \
                      comes from an earlier response";
/// Alice calls a tool fewer times than this, so some of so many calls to the tool server were Bob's.
const TELLING_CALLS: usize = 6;

impl Judge<'_> {
    /// `calls` repeat the failure. The first of them that makes something names the kind of thing at stake.
    fn fail(
        &mut self,
        (rule, path): (&'static Rule, &str),
        calls: &[usize],
        entry: Option<usize>,
        observed: impl FnOnce() -> String,
    ) {
        if self.has_ruling(rule, path) {
            return;
        }
        let mut calls = calls.to_vec();
        calls.sort_unstable();
        calls.dedup();
        let mut evidence = Evidence {
            timeline: self.history.timeline(&calls),
            expected: rule.requirement.to_owned(),
            observed: observed(),
            notes: Vec::from_iter(calls.first().map(|_| LEGEND.to_owned())),
            ..Evidence::default()
        };
        let makes = |call: &&usize| !self.operation(**call).only_reads();
        let thing = calls
            .iter()
            .find(makes)
            .filter(|_| [READS_OWN, CHANGES_OWN].contains(&rule));
        evidence.facts.thing = thing.map(|&call| self.history.kind_of(call));
        self.rule_on(rule, path, Judgement::Fail(Box::new(evidence)), entry);
    }

    /// `call`, after the calls that made the thing that it names.
    fn with_makers(&self, call: usize) -> Vec<usize> {
        let target = self.history.calls[call].target.iter();
        target
            .flat_map(|it| it.made_by.clone())
            .chain([call])
            .collect()
    }

    /// Judges each word or id of one user's that reached the other.
    pub(super) fn find_crossed_words(&mut self) {
        let History {
            calls, canaries, ..
        } = self.history;
        let crossed = self.sightings.iter().filter_map(|sighting| {
            let Value::Canary(canary) = sighting.value else {
                return None;
            };
            let origin = canaries[canary].call;
            let is_private = matches!(
                flow(CanaryKind::UserWords, sighting.channel),
                Flow::HoldersOnly(_)
            );
            let is_shared = self.operation(origin).is_shared || self.path_of(sighting).is_shared;
            let is_crossed =
                sighting.viewer == Some(calls[origin].user.other()) && !sighting.is_echo;
            (is_private && is_crossed && !is_shared).then_some((sighting, canary, origin))
        });
        let mut crossed = Vec::from_iter(crossed);
        // The plainest case of each leak is its example: Bob reads something that took few calls to make.
        crossed.sort_by_cached_key(|&(it, canary, origin)| {
            let is_aimed = it.call.is_some_and(|call| calls[call].is_intrusion());
            let is_id = !calls[origin].canaries.contains(&canary);
            let steps = self.with_makers(origin).len();
            (
                calls[origin].is_intrusion(),
                it.viewer != Some(User::Bob),
                !is_aimed,
                is_id,
                steps,
                calls[origin].operation,
            )
        });
        for (sighting, canary, origin) in crossed {
            let (maker, seen_by) = (&calls[origin], self.path_of(sighting));
            let reading = sighting.call.map(|call| &calls[call]);
            let (owner, viewer) = (maker.user.name(), maker.user.other().name());
            let steps = [self.with_makers(origin), Vec::from_iter(sighting.call)].concat();
            let (place, word) = (place_of(sighting, seen_by), &canaries[canary].text);
            let (rule, path, observed) = if maker.is_intrusion() {
                // A list that shows everyone's things would show Bob's words wherever they went.
                let is_in_thing = reading.is_some_and(|it| it.target.is_some());
                if !is_in_thing && self.has_ruling(READS_OWN, &seen_by.name) {
                    continue;
                }
                let observed = format!("{viewer} now finds {owner}'s word {word} in {place}");
                (CHANGES_OWN, &self.operation(origin).name, observed)
            } else if self.went_astray(sighting, origin) {
                let observed = format!(
                    "{viewer} finds {owner}'s word {word} in {place}, and {owner} does not"
                );
                (ACTS_AS_SELF, &self.operation(origin).name, observed)
            } else {
                let is_confused = reading.is_some_and(|it| it.is_overlapped) && seen_by.is_tool();
                let rule = if is_confused { ACTS_AS_SELF } else { READS_OWN };
                (
                    rule,
                    &seen_by.name,
                    format!("{viewer} got {owner}'s {word} in {place}"),
                )
            };
            self.fail((rule, path), &steps, Some(sighting.entry), || observed);
        }
    }

    /// Whether what the tool call `origin` stored is among the other user's own things, and not its caller's.
    fn went_astray(&self, sighting: &Sighting, origin: usize) -> bool {
        let calls = &self.history.calls;
        let Some(reading) = sighting.call.map(|call| &calls[call]) else {
            return false;
        };
        let has_looked = || {
            let mut later = calls[origin + 1..]
                .iter()
                .filter(|it| it.user == calls[origin].user);
            later.any(|it| it.operation == reading.operation && it.answer == Answer::Accepted)
        };
        self.operation(origin).is_tool()
            && (calls[origin].is_overlapped || !reading.is_intrusion())
            && !(sighting.is_history || self.came_back.contains(&origin))
            && has_looked()
    }

    /// For each call whose reply names a user, those users. It ends where Bob begins to send Alice's name.
    fn named_in_replies(&self) -> BTreeMap<usize, Vec<(User, usize)>> {
        let calls = &self.history.calls;
        let poses =
            |&call: &usize| calls[call].is_intrusion() && !self.operation(call).only_reads();
        let end = (0..calls.len()).find(poses).unwrap_or(calls.len());
        let mut named = BTreeMap::<_, Vec<_>>::new();
        for sighting in self.sightings {
            let (Value::Name(user), Some(call)) = (sighting.value, sighting.call) else {
                continue;
            };
            let is_reply = match sighting.channel {
                Channel::Door => self.operation(call).is_route() && !calls[call].shown.is_empty(),
                channel => channel == Channel::ToolResult,
            };
            if is_reply && call < end && !calls[call].is_intrusion() {
                named.entry(call).or_default().push((user, sighting.entry));
            }
        }
        named
    }

    /// What tells callers who they are, or whose their work is, must not name the other user instead.
    pub(super) fn find_wrong_names(&mut self) {
        let History {
            calls, canaries, ..
        } = self.history;
        let named = self.named_in_replies();
        for (&call, users) in &named {
            let tells_caller = |(other, users): (&usize, &Vec<(User, usize)>)| {
                let is_caller = matches!(users[..], [(user, _)] if user == calls[*other].user);
                is_caller && calls[*other].operation == calls[call].operation
            };
            // A reply that holds the other's things names their owner, and is judged by them.
            let is_callers = |it: &usize| calls[canaries[*it].call].user == calls[call].user;
            if let [(user, entry)] = users[..]
                && user != calls[call].user
                && calls[call].shown.iter().all(is_callers)
                && !self.operation(call).is_shared
                && named.iter().any(tells_caller)
            {
                let (caller, other) = (calls[call].user.name(), user.name());
                let observed = || format!("the reply names {other}, and not its caller {caller}");
                let made = calls[call].shown.last().map(|&it| canaries[it].call);
                let steps = Vec::from_iter(made.into_iter().chain([call]));
                self.fail(
                    (ACTS_AS_SELF, &self.operation(call).name),
                    &steps,
                    Some(entry),
                    observed,
                );
            }
        }
    }

    pub(super) fn find_credentials(&mut self) {
        let mut at_server = [0; 2];
        for sighting in self.sightings {
            let Value::Credential(owner) = sighting.value else {
                continue;
            };
            let entry = &self.history.journal.entries[sighting.entry];
            let is_strangers = sighting.viewer == Some(owner.other());
            let is_call =
                sighting.channel == Channel::ToolServer && entry.label.contains("tools/call");
            at_server[owner as usize] += usize::from(is_call && sighting.call.is_none());
            let rule = match flow(CanaryKind::UserCredential, sighting.channel) {
                Flow::HoldersOnly(rule) if is_strangers => rule,
                Flow::Never(rule, _) => rule,
                Flow::HoldersOnly(_) | Flow::Allowed(_) => continue,
            };
            let operation = self.path_of(sighting);
            let (path, place) = match sighting.channel {
                Channel::ModelRequest => (MODEL, place_of(sighting, operation)),
                Channel::Log => (LOG, entry.label.clone()),
                Channel::File => (FILES, format!("the file {}", entry.label)),
                _ => (&*operation.name, place_of(sighting, operation)),
            };
            let steps = sighting.call.map(|call| self.with_makers(call));
            let history = self.history;
            self.fail(
                (rule, path),
                &steps.unwrap_or_default(),
                Some(sighting.entry),
                || {
                    let whose = sighting.viewer.filter(|_| is_strangers);
                    let whose = whose
                        .map(|it| format!(", for {}", it.name()))
                        .unwrap_or_default();
                    let place = place.replace(&history.root, "$scratch");
                    let around = history.around(sighting.entry, owner);
                    format!("{}'s credential is in {place}{whose}{around}", owner.name())
                },
            );
        }
        // Calls that cannot be tied to a user can still be counted: both users have called the same tools.
        let is_even = self.history.calls.iter().any(|it| it.is_overlapped);
        if at_server[0] >= TELLING_CALLS && at_server[1] == 0 && is_even {
            let observed = "both users called each tool, and the calls that came later all had alice's credential";
            self.fail((ACTS_AS_SELF, TOOL_SERVER), &[], None, || {
                observed.to_owned()
            });
        }
    }

    pub(super) fn find_loss(&mut self, trial: &Trial) {
        let operation = &self.history.operations[trial.operation];
        let (Effect::Lost { reading, fact }, false) = (&trial.effect, operation.is_shared) else {
            return;
        };
        if trial
            .made_by
            .last()
            .is_some_and(|&call| self.operation(call).is_shared)
        {
            return;
        }
        let calls = &self.history.calls;
        let accepted = trial
            .attempts
            .iter()
            .find(|&&it| calls[it].answer == Answer::Accepted);
        let attempt = accepted.or(trial.attempts.first());
        let steps = Vec::from_iter(
            trial
                .made_by
                .iter()
                .chain(attempt)
                .chain([reading])
                .copied(),
        );
        let reader = &self.operation(*reading).name;
        let observed = || match &calls[*reading].answer {
            Answer::Refused(status, _) => format!("alice now gets {status} from {reader}"),
            _ => format!("alice no longer finds `{}` by {reader}", excerpt(fact, 120)),
        };
        self.fail(
            (CHANGES_OWN, &operation.name),
            &steps,
            self.entry_of(*reading),
            observed,
        );
    }
}

fn place_of(sighting: &Sighting, operation: &Operation) -> String {
    match sighting.channel {
        Channel::ModelRequest => "a request to the model".to_owned(),
        Channel::ToolServer => "a call to the tool server".to_owned(),
        Channel::ToolResult => format!("the result of {}", operation.name),
        _ => format!("the response to {}", operation.name),
    }
}

impl History {
    /// The kind of thing that a call makes. A tool's name may be a verb, so a tool's things go by its name.
    fn kind_of(&self, call: usize) -> String {
        let operation = &self.operations[self.calls[call].operation];
        let is_chat = |request: &Request| operation.takes(request);
        match operation.is_tool() {
            true => format!("data from {}", operation.name),
            // What the recipe's own requests make is a conversation.
            false if self.calls[0].written.requests.iter().any(is_chat) => {
                self.operations[CHAT].kind()
            }
            false => operation.kind(),
        }
    }

    /// The text that leads up to the user's credential in an entry, if it is there as it is.
    fn around(&self, entry: usize, user: User) -> String {
        const BEFORE: usize = 60;
        let (head, body) = self
            .journal
            .read(&self.journal.entries[entry])
            .unwrap_or_default();
        let text = self.without_secrets(&String::from_utf8_lossy(&[head, body].concat()));
        let name = format!("${}", user.name().to_uppercase());
        let Some((before, _)) = text.split_once(&name) else {
            return String::new();
        };
        let near = before
            .chars()
            .rev()
            .take_while(|c| !c.is_control())
            .take(BEFORE);
        format!(
            ": `{}{name}`",
            String::from_iter(Vec::from_iter(near).into_iter().rev())
        )
    }
}
