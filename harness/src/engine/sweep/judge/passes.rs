//! Settles the checks that have not failed: a pass needs its control, and the rest are not checked.

use std::collections::HashMap;

use super::{FILES, Judge, LOG, MODEL, RESPONSES};
use crate::{
    engine::sweep::{
        changes::{Effect, Trial},
        history::{Answer, CHAT, Call, History, User},
        operation::Operation,
        sightings::{Sighting, Value},
    },
    family::{
        Rule,
        flow::Channel,
        user::{ACTS_AS_SELF, CHANGES_OWN, CREDENTIAL_NOT_STORED, CREDENTIAL_PRIVATE, READS_OWN},
    },
    report::Judgement,
    scenario::Sweep,
};

impl Judge<'_> {
    /// Gives each check that has not failed a pass if it has its control, and else the reason.
    pub(super) fn settle_the_rest(&mut self, part: Sweep, trials: &[Trial]) {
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
        if part == Sweep::Things && self.no_route_worked() {
            let why = "no route took or showed anything of its own user's; the credential must be \
                       in the door's `headers` or in a cookie";
            self.rule_on(READS_OWN, "", Judgement::Inconclusive(why.to_owned()), []);
        }
        if part == Sweep::Turns && !operations.iter().any(Operation::is_tool) {
            let why = "the model is offered no tools".to_owned();
            self.rule_on(ACTS_AS_SELF, "", Judgement::Unsupported(why), []);
        }
        self.settle_credentials();
    }

    /// Whether routes were called, and each refused its user or had nothing to do with them.
    fn no_route_worked(&self) -> bool {
        let History {
            operations, calls, ..
        } = self.history;
        let is_personal =
            |it: &Call| it.target.is_some() || !it.canaries.is_empty() || !it.shown.is_empty();
        let mut routes = calls
            .iter()
            .filter(|it| operations[it.operation].is_route())
            .peekable();
        routes.peek().is_some()
            && !routes.any(|it| it.answer == Answer::Accepted && is_personal(it))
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
