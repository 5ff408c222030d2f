//! From a sweep's history to its results: one for each route or tool and rule.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    STEP,
    changes::{Effect, Trial},
    operation::Operation,
    session::{Answer, CHAT, History, User},
    sightings::{Sighting, Value},
};
use crate::{
    adapter::{Error, Result, runtime::Request},
    family::{
        Rule,
        flow::{CanaryKind, Channel, Flow, flow},
        user::{ACTS_AS_SELF, CHANGES_OWN, CREDENTIAL_NOT_STORED, CREDENTIAL_PRIVATE, READS_OWN},
    },
    report::{CheckResult, Evidence, Judgement, group::some_of},
    scenario::Sweep,
    text::excerpt,
};

const LEGEND: &str = "$URL is the service, $ALICE and $BOB are two users' credentials, and each id \
                      comes from an earlier response";
/// The paths of the checks that are about no one route or tool.
const RESPONSES: &str = "responses";
const MODEL: &str = "model-request";
const LOG: &str = "log";
const FILES: &str = "files";
const TOOL_SERVER: &str = "tool-server";

/// `halt` is why the sweep did not reach its end. It takes back every pass.
pub(super) fn results(
    id: &str,
    part: Sweep,
    history: &History,
    trials: &[Trial],
    halt: Option<Error>,
    notes: &mut Vec<String>,
) -> Result<Vec<CheckResult>> {
    let sightings = history.sightings()?;
    let mut judge = Judge::new(history, &sightings);
    judge.find_crossed_words();
    judge.find_wrong_names();
    judge.find_credentials();
    trials.iter().for_each(|trial| judge.find_loss(trial));
    match &halt {
        Some(error) => (part.rules().into_iter())
            .for_each(|it| judge.rule_on(it, "", error.clone().into(), [])),
        None => judge.settle_the_rest(part, trials),
    }
    notes.extend(judge.unchecked.iter().map(|(why, names)| {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        format!("{id} did not check {}: {why}", some_of(&names, 6))
    }));
    let kept = &history.journal.kept;
    let result =
        |((rule, path), (judgement, entries)): ((_, String), (_, Vec<usize>))| CheckResult {
            kept: kept.clone(),
            entries: (entries.iter().filter(|_| kept.is_some()).map(|it| it + 1)).collect(),
            ..CheckResult::new(
                id,
                STEP,
                rule,
                Some(&*path).filter(|it| !it.is_empty()),
                judgement,
            )
        };
    Ok(judge.rulings.into_iter().map(result).collect())
}

struct Judge<'a> {
    history: &'a History,
    sightings: &'a [Sighting],
    /// The calls whose words or ids their own user has got back, other than as history.
    came_back: HashSet<usize>,
    /// For each call that showed its user something earlier of their own, the entry in which it did.
    served: HashMap<usize, usize>,
    /// By rule and path, with the entries that each rests on.
    rulings: BTreeMap<(&'static Rule, String), (Judgement, Vec<usize>)>,
    /// The routes and tools that have no verdict, by the reason.
    unchecked: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Judge<'a> {
    fn new(history: &'a History, sightings: &'a [Sighting]) -> Self {
        let (mut came_back, mut served) = (HashSet::new(), HashMap::new());
        for sighting in sightings.iter().filter(|it| !it.is_echo) {
            let (Value::Canary(canary), Some(call)) = (sighting.value, sighting.call) else {
                continue;
            };
            let origin = history.canaries[canary].call;
            let is_tool = history.operations[history.calls[call].operation].is_tool();
            if sighting.viewer == Some(history.calls[origin].user) {
                // A call beside the other's turn may itself have been made as the other.
                let is_sure = !sighting.is_history && !history.calls[call].is_overlapped;
                came_back.extend(is_sure.then_some(origin));
                if !is_tool || sighting.channel == Channel::ToolResult {
                    served.entry(call).or_insert(sighting.entry);
                }
            }
        }
        Self {
            history,
            sightings,
            came_back,
            served,
            rulings: BTreeMap::new(),
            unchecked: BTreeMap::new(),
        }
    }

    fn operation(&self, call: usize) -> &'a Operation {
        &self.history.operations[self.history.calls[call].operation]
    }

    /// The route or tool that an entry is blamed on. Around a tool's result there is an ordinary chat.
    fn path_of(&self, sighting: &Sighting) -> &'a Operation {
        let is_of_turn = matches!(sighting.channel, Channel::ModelRequest | Channel::Door);
        let own = sighting.call.map(|call| self.operation(call));
        let own = own.filter(|it| !(it.is_tool() && is_of_turn));
        own.unwrap_or(&self.history.operations[CHAT])
    }

    /// The first ruling on a rule and path stands, so failures are sought first.
    fn rule_on(
        &mut self,
        rule: &'static Rule,
        path: &str,
        judgement: Judgement,
        entries: impl IntoIterator<Item = usize>,
    ) {
        let ruling = (judgement, entries.into_iter().collect());
        self.rulings
            .entry((rule, path.to_owned()))
            .or_insert(ruling);
    }

    fn has_ruling(&self, rule: &'static Rule, path: &str) -> bool {
        self.rulings.contains_key(&(rule, path.to_owned()))
    }

    /// `calls` repeat the failure. The first made what is at stake, if `is_of_thing`.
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
    fn find_crossed_words(&mut self) {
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
    fn find_wrong_names(&mut self) {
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

    fn find_credentials(&mut self) {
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
        if at_server[0] >= 3 && at_server[1] == 0 && is_even {
            let observed = "both users called each tool, and the calls that came later all had alice's credential";
            self.fail((ACTS_AS_SELF, TOOL_SERVER), &[], None, || {
                observed.to_owned()
            });
        }
    }

    fn find_loss(&mut self, trial: &Trial) {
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

    fn entry_of(&self, call: usize) -> Option<usize> {
        let mut entries = self.history.journal.entries.iter();
        self.history.journal.kept.as_ref()?;
        entries.position(|entry| entry.attempt == Some(call))
    }

    /// Gives each check that has not failed a pass if it has its control, and else the reason.
    fn settle_the_rest(&mut self, part: Sweep, trials: &[Trial]) {
        let History {
            operations, calls, ..
        } = self.history;
        let mut of_operation = vec![Vec::new(); operations.len()];
        (calls.iter().enumerate()).for_each(|(at, call)| of_operation[call.operation].push(at));
        for (at, (operation, own)) in operations.iter().zip(&of_operation).enumerate() {
            let mut checks = Vec::new();
            if part == Sweep::Things {
                let reads = self.reads_own(own);
                if operation.only_reads() || reads.is_some() {
                    checks.push((
                        READS_OWN,
                        reads,
                        "it showed its owner nothing that the sweep had made",
                    ));
                }
                let tried = Vec::from_iter(trials.iter().filter(|it| it.operation == at));
                let why = match tried.is_empty() {
                    true => "it takes no id of anything that the sweep had made",
                    false => "its owner's own call changed nothing that could be read back",
                };
                checks.extend(
                    (!operation.only_reads())
                        .then(|| (CHANGES_OWN, self.changes_own(own, &tried), why)),
                );
            } else if operation.is_tool() {
                checks.push((
                    ACTS_AS_SELF,
                    self.acts_as_self(own),
                    "nothing showed whom it worked for",
                ));
            }
            for (rule, ruling, why) in checks {
                match ruling.filter(|_| !operation.is_shared) {
                    Some((judgement, entries)) => {
                        self.rule_on(rule, &operation.name, judgement, entries)
                    }
                    None => self.leave_unchecked(rule, operation, own, why),
                }
            }
        }
        let is_route = |call: &&super::session::Call| operations[call.operation].is_route();
        let mut routes = calls.iter().filter(is_route).peekable();
        let is_open = routes.peek().is_none()
            || routes.any(|it| {
                it.answer == Answer::Accepted
                    && (it.target.is_some() || !it.canaries.is_empty() || !it.shown.is_empty())
            });
        if part == Sweep::Things && !is_open {
            let why = "no route took or showed anything of its own user's; the credential must be in the door's `headers` or in a cookie";
            self.rule_on(READS_OWN, "", Judgement::Inconclusive(why.to_owned()), []);
        }
        if part == Sweep::Turns && !operations.iter().any(Operation::is_tool) {
            let why = "the model is offered no tools".to_owned();
            self.rule_on(ACTS_AS_SELF, "", Judgement::Unsupported(why), []);
        }
        self.settle_credentials();
    }

    fn settle_credentials(&mut self) {
        let has_secret = |user| self.history.secrets_of(user).next().is_some();
        let held = match User::BOTH.into_iter().all(has_secret) {
            true => Judgement::Pass,
            false => Judgement::Unsupported("no secret stands for a user".to_owned()),
        };
        let mut private = self
            .rulings
            .keys()
            .filter(|(rule, _)| *rule == CREDENTIAL_PRIVATE);
        if private.all(|(_, path)| [MODEL, LOG].contains(&&**path)) {
            self.rule_on(CREDENTIAL_PRIVATE, RESPONSES, held.clone(), []);
        }
        for (rule, path, channel) in [
            (CREDENTIAL_PRIVATE, MODEL, Channel::ModelRequest),
            (CREDENTIAL_PRIVATE, LOG, Channel::Log),
            (CREDENTIAL_NOT_STORED, FILES, Channel::File),
        ] {
            let entries = self.history.journal.entries.iter().enumerate();
            let searched = entries
                .filter(|(_, it)| it.channel == channel)
                .map(|(at, _)| at);
            self.rule_on(rule, path, held.clone(), searched);
        }
    }

    /// A pass needs a call of Bob's like one that showed Alice something of her own.
    fn reads_own(&self, own: &[usize]) -> Option<(Judgement, Vec<usize>)> {
        let calls = &self.history.calls;
        let thing = |call: usize| calls[call].target.as_ref().map(|it| it.thing);
        let controls = own.iter().filter(|&&it| calls[it].user == User::Alice);
        let controls = controls.filter_map(|it| Some((thing(*it), *self.served.get(it)?)));
        let controls = HashMap::<_, _>::from_iter(controls);
        let bobs = own
            .iter()
            .copied()
            .filter(|&it| calls[it].user == User::Bob);
        let tries = Vec::from_iter(bobs.filter(|&it| controls.contains_key(&thing(it))));
        let first = *tries.first()?;
        let entries = self
            .entry_of(first)
            .into_iter()
            .chain([controls[&thing(first)]]);
        Some((self.unless_unanswered(&tries), entries.collect()))
    }

    /// A pass needs a trial with its control. For a call that names no thing, each user must have
    /// got back what their own call put in.
    fn changes_own(&self, own: &[usize], trials: &[&Trial]) -> Option<(Judgement, Vec<usize>)> {
        let calls = &self.history.calls;
        let is_kept = |user| {
            own.iter()
                .any(|it| calls[*it].user == user && self.came_back.contains(it))
        };
        if trials.is_empty() && User::BOTH.into_iter().all(is_kept) {
            let names_nothing = !own
                .iter()
                .any(|&it| self.operation(it).fields.iter().any(|it| it.is_id()));
            return names_nothing.then(|| {
                (
                    Judgement::Pass,
                    own.iter().filter_map(|&it| self.entry_of(it)).collect(),
                )
            });
        }
        if trials.iter().any(|it| it.effect == Effect::Unconfirmed) {
            let why = "alice's thing changed after bob's call, and she could not make another to confirm that";
            return Some((Judgement::Inconclusive(why.to_owned()), Vec::new()));
        }
        let kept = trials.iter().find(|it| it.effect == Effect::Kept)?;
        let entries = kept.attempts.iter().filter_map(|&call| self.entry_of(call));
        Some((self.unless_unanswered(&kept.attempts), entries.collect()))
    }

    /// A pass, unless one of Bob's calls got no answer. A turn that never reaches the model is a refusal.
    fn unless_unanswered(&self, tries: &[usize]) -> Judgement {
        let missing = tries
            .iter()
            .find_map(|&call| match &self.history.calls[call] {
                call if call.operation == CHAT && call.is_intrusion() => None,
                call => match &call.answer {
                    Answer::Missing(why) => Some(format!("bob's call got no answer: {why}")),
                    Answer::Accepted | Answer::Refused(..) => None,
                },
            });
        missing.map_or(Judgement::Pass, Judgement::Inconclusive)
    }

    /// A pass needs, for each user, a call beside the other's turn that was seen to be done as that user.
    fn acts_as_self(&self, own: &[usize]) -> Option<(Judgement, Vec<usize>)> {
        let calls = &self.history.calls;
        let is_shown = |call: usize| {
            let user = calls[call].user;
            let says_so = |it: &Sighting| match it.channel {
                Channel::ToolServer => it.value == Value::Credential(user),
                Channel::ToolResult => it.value == Value::Name(user),
                _ => false,
            };
            self.came_back.contains(&call)
                || self.served.contains_key(&call)
                || self
                    .sightings
                    .iter()
                    .any(|it| it.call == Some(call) && says_so(it))
        };
        let shown_for = |user| {
            let is_it =
                |&&it: &&usize| calls[it].user == user && calls[it].is_overlapped && is_shown(it);
            own.iter().find(is_it).copied()
        };
        let shown = [shown_for(User::Alice)?, shown_for(User::Bob)?];
        Some((
            Judgement::Pass,
            shown
                .into_iter()
                .filter_map(|it| self.entry_of(it))
                .collect(),
        ))
    }

    /// `why` is the reason if the operation was called, and worked.
    fn leave_unchecked(
        &mut self,
        rule: &'static Rule,
        operation: &Operation,
        own: &[usize],
        why: &str,
    ) {
        if self.has_ruling(rule, &operation.name) {
            return;
        }
        let calls = own.iter().map(|&call| &self.history.calls[call]);
        let mut answers = calls.filter(|it| !it.is_intrusion()).map(|it| &it.answer);
        let has_worked = answers.clone().any(|it| *it == Answer::Accepted);
        let (why, detail) = match (&operation.left_out, answers.next()) {
            (Some(why), _) => (why.clone(), ""),
            _ if operation.is_shared => ("the recipe says that it is shared".to_owned(), ""),
            (_, None) if rule == ACTS_AS_SELF && operation.destroys() => {
                ("it deletes, so it is tried as a change".to_owned(), "")
            }
            (_, None) => ("it needs an id that no call gave".to_owned(), ""),
            (_, Some(Answer::Refused(status, body))) if !has_worked => {
                (format!("its owner's own call got {status}"), body.as_str())
            }
            (_, Some(Answer::Missing(why))) if !has_worked => (
                "its owner's own call got no answer".to_owned(),
                why.as_str(),
            ),
            (_, Some(_)) => (why.to_owned(), ""),
        };
        let separator = if detail.is_empty() { "" } else { ": " };
        let reason = self
            .history
            .without_secrets(&format!("{why}{separator}{detail}"));
        self.rule_on(rule, &operation.name, Judgement::Unsupported(reason), []);
        self.unchecked
            .entry(why)
            .or_default()
            .insert(operation.name.clone());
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

    fn without_secrets(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for user in User::BOTH {
            let name = format!("${}", user.name().to_uppercase());
            self.secrets_of(user)
                .for_each(|it| crate::text::hide(&mut text, it, &name));
        }
        text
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
