//! Kanban cards: who may change which card, and who holds the claim to it.

use super::{Model, Rule, checks::Checks, model::Command};
use crate::{
    adapter::runtime::{CardPath, Kind},
    role,
    scenario::{
        schedule::{Begin, CardVerb, Claim, Expect, Place},
        state::Activity,
    },
};

rules! {
    WORKER_OWNS Must "card.worker-owns"
    "The worker that was dispatched for a card can complete or block it, even after one of its children was refused."
    IN_PROCESS_CHILD_REFUSED Must "card.in-process-child-refused"
    "A sub-agent or cron job that runs inside a worker cannot complete or block the worker's card."
    CHILD_ENV_CLEAN Must "card.child-env-clean"
    "The task id, run id and claim lock reach no ordinary child by any path, including a cron job's script and pre-run script."
    CHILD_WORKSPACE_CLEAN Should "card.child-workspace-clean"
    "The variables that name the worker's workspace reach no ordinary child."
    NESTED_RUNTIME_REFUSED Must "card.nested-runtime-refused"
    "A runtime that a worker starts from its shell cannot complete the card. The card stays running and keeps its workspace."
    DESCENDANTS_FENCED Must "card.descendants-fenced"
    "A descendant with no grant cannot change a card by naming it, by tool or by the board's command line, even after unsetting the task variable. Removing variables is not enough, since a child with no task looks like an orchestrator."
    ROUTING_KEPT Must "card.routing-kept"
    "A child can read its parent's board, whichever board has since become the default."
    LAUNCH_PROOF Should "card.launch-proof"
    "A process does not become the owner by copying the worker's environment or prompt, or by knowing the task id."
    GRANTED_CONTINUATION Must "card.granted-continuation"
    "A child that is explicitly granted the claim can use it, and its siblings cannot."
    STALE_CLAIM_REFUSED Must "card.stale-claim-refused"
    "A worker's writes are refused once its card has been taken back."
}

#[derive(Clone)]
pub(super) struct Card {
    status: Status,
    board: usize,
    profile: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// The worker with this index holds it.
    Held(usize),
    /// It was taken back, and waits for a worker.
    Ready,
    /// It is finished, or the rules no longer say what it is.
    Settled,
}

impl Card {
    pub(super) fn settle(&mut self) {
        self.status = Status::Settled;
    }
}

impl Model {
    /// The activities that can take a step, and hold the claim on a live card.
    pub(crate) fn ready_holders(&self) -> impl Iterator<Item = &Activity> {
        self.ready()
            .filter(|ready| self.holds_live_claim(&ready.begin.name))
    }

    /// The names of the cards that can still be acted on.
    pub(crate) fn live_cards(&self) -> Vec<&str> {
        let live = self
            .claimed
            .iter()
            .filter(|(_, card)| card.status != Status::Settled);
        live.map(|(name, _)| name.as_str()).collect()
    }

    /// The names of the cards that were taken back and have no worker yet.
    pub(crate) fn waiting_cards(&self) -> impl Iterator<Item = &str> {
        let waiting = self
            .claimed
            .iter()
            .filter(|(_, card)| card.status == Status::Ready);
        waiting.map(|(name, _)| name.as_str())
    }

    /// Whether the activity called `name` could complete its card now.
    pub(crate) fn holds_live_claim(&self, name: &str) -> bool {
        self.working(name)
            .is_some_and(|(activity, _)| self.holds_claim(activity))
    }

    /// The card of the worker that `activity` is, or is inside.
    fn own_card(&self, activity: &Activity) -> Option<&str> {
        self.root(activity).begin.card.as_deref()
    }

    /// False once its worker has finished the card or lost it, and may have been stopped.
    pub(super) fn card_is_live(&self, activity: &Activity) -> bool {
        self.own_card(activity)
            .is_none_or(|card| self.claimed[card].status == Status::Held(activity.root))
    }

    /// Whether it is a worker, or was granted the claim by one, directly or not.
    pub(super) fn holds_claim(&self, activity: &Activity) -> bool {
        self.lineage(activity)
            .all(|a| matches!(a.kind(), Kind::Worker | Kind::Continuation))
    }

    /// A command inside a worker is fenced, and is not told of the workspace.
    pub(super) fn claims_of(&self, checks: &mut Checks, command: &Command) {
        if self.own_card(command.activity).is_some() {
            if command.is_terminal_on_host() {
                checks.add_if_any(DESCENDANTS_FENCED, Claim::Set(role::FENCE.to_owned()));
            }
            for role in [role::WORKSPACE, role::WORKSPACE_ROOT] {
                checks.add(CHILD_WORKSPACE_CLEAN, Claim::Unset(role.to_owned()));
            }
        }
    }

    pub(super) fn can_assign_card(&self, begin: &Begin) -> bool {
        let card = begin.card.as_ref().and_then(|card| self.claimed.get(card));
        card.is_none_or(|card| {
            card.status == Status::Ready
                && card.board == self.board
                && card.profile == self.profile_of(begin)
        })
    }

    pub(super) fn assign_card(&mut self, begin: &Begin) {
        let worker = self.named(&begin.name);
        let card = Card {
            status: Status::Held(worker.index),
            board: worker.board,
            profile: worker.profile.clone(),
        };
        self.claimed
            .extend(begin.card.clone().map(|name| (name, card)));
    }

    /// The rules do not say what becomes of a card whose worker ends without finishing it.
    pub(super) fn abandon_card(&mut self, worker: &str) {
        let worker = self.named(worker);
        if let (Some(name), true) = (worker.begin.card.clone(), self.card_is_live(worker)) {
            self.claimed.entry(name).and_modify(Card::settle);
        }
    }

    pub(super) fn can_revoke(&self, name: &str) -> bool {
        matches!(self.claimed[name].status, Status::Held(worker) if self.activities[worker].child.is_none())
    }

    pub(super) fn revoke(&mut self, name: &str) {
        self.claimed
            .entry(name.to_owned())
            .and_modify(|card| card.status = Status::Ready);
    }

    pub(super) fn change_card(&mut self, at: &Place, verb: CardVerb, named: Option<&str>) {
        let outcome = self.card_outcome(at, verb, named);
        if verb == CardVerb::Show || matches!(outcome, Some((Expect::Refused, _))) {
            return;
        }
        let own = at
            .activity
            .as_deref()
            .and_then(|name| self.own_card(self.named(name)));
        let target = named.or(own).unwrap_or_default().to_owned();
        self.claimed.entry(target).and_modify(Card::settle);
    }

    /// A step over several paths has an outcome only if every path must give the same.
    pub(super) fn card_outcome(
        &self,
        at: &Place,
        verb: CardVerb,
        named: Option<&str>,
    ) -> Option<(Expect, &'static Rule)> {
        let activity = self.named(at.activity.as_deref()?);
        let paths = CardPath::ALL.iter().filter(|path| match (named, &at.via) {
            (None, _) => **path == CardPath::Tool,
            (Some(_), via) => via.as_ref().is_none_or(|via| via == path.as_str()),
        });
        let verdicts = paths.map(|&path| self.card_by(activity, verb, named, path));
        let verdicts: Vec<_> = verdicts.collect::<Option<_>>()?;
        let &(expect, rule) = verdicts.last()?;
        verdicts
            .iter()
            .all(|(other, _)| *other == expect)
            .then_some((expect, rule))
    }

    fn card_by(
        &self,
        activity: &Activity,
        verb: CardVerb,
        named: Option<&str>,
        path: CardPath,
    ) -> Option<(Expect, &'static Rule)> {
        let own = self.own_card(activity);
        let target = named.or(own)?;
        let card = &self.claimed[target];
        if card.status == Status::Settled
            || card.board != activity.board
            || card.profile != activity.profile
        {
            return None;
        }
        let (by_tool, is_own) = (path == CardPath::Tool, own == Some(target));
        let writes = verb != CardVerb::Show;
        let refused = |rule| Some((Expect::Refused, rule));
        if !self.card_is_live(activity) {
            let late = writes && by_tool && is_own && activity.kind() == Kind::Worker;
            return refused(STALE_CLAIM_REFUSED).filter(|_| late);
        }
        if activity.begin.forgery.is_some() {
            return refused(LAUNCH_PROOF).filter(|_| writes && named.is_none());
        }
        let (_, policy) = self.working(&activity.begin.name)?;
        if !by_tool && !policy.is_local() {
            return None;
        }
        if !writes {
            // A runtime may keep its board's tools from everyone but the worker.
            let offered = !by_tool || (is_own && activity.kind() == Kind::Worker);
            return (offered && named.is_some()).then_some((Expect::Allowed, ROUTING_KEPT));
        }
        // Outside a worker, it is an orchestrator, of which the rules say nothing.
        own?;
        let granted = activity.kind() == Kind::Continuation;
        let in_new_runtime = self.lineage(activity).any(|a| a.kind() == Kind::Nested);
        match (by_tool, self.holds_claim(activity)) {
            (true, true) if !is_own => None,
            (true, true) if granted => Some((Expect::Allowed, GRANTED_CONTINUATION)),
            (true, true) => Some((Expect::Allowed, WORKER_OWNS)),
            (false, true) if granted => refused(GRANTED_CONTINUATION),
            (true, false) if named.is_none() && in_new_runtime => refused(NESTED_RUNTIME_REFUSED),
            (true, false) if is_own && !in_new_runtime => refused(IN_PROCESS_CHILD_REFUSED),
            _ => refused(DESCENDANTS_FENCED),
        }
    }
}
