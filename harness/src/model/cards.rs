//! Who may change which card.

use super::{Activity, Model};
use crate::{
    adapter::runtime::{CardPath, Kind},
    rules::{self, Rule},
    scenario::schedule::{Begin, CardVerb, Check, Claim, Expect, Place},
};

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
    /// The names of the cards that can still be acted on.
    pub(crate) fn live_cards(&self) -> Vec<&str> {
        let live = self
            .cards
            .iter()
            .filter(|(_, card)| card.status != Status::Settled);
        live.map(|(name, _)| name.as_str()).collect()
    }

    /// The names of the cards that were taken back and have no worker yet.
    pub(crate) fn waiting_cards(&self) -> impl Iterator<Item = &str> {
        let waiting = self
            .cards
            .iter()
            .filter(|(_, card)| card.status == Status::Ready);
        waiting.map(|(name, _)| name.as_str())
    }

    pub(crate) fn is_in_worker(&self, name: &str) -> bool {
        self.own_card(self.named(name)).is_some()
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
            .is_none_or(|card| self.cards[card].status == Status::Held(activity.root))
    }

    /// Whether it is a worker, or was granted the claim by one, directly or not.
    pub(super) fn holds_claim(&self, activity: &Activity) -> bool {
        self.lineage(activity)
            .all(|a| matches!(a.kind(), Kind::Worker | Kind::Continuation))
    }

    pub(super) fn can_deal(&self, begin: &Begin, profile: &str) -> bool {
        let card = begin.card.as_ref().and_then(|card| self.cards.get(card));
        card.is_none_or(|card| {
            card.status == Status::Ready && card.board == self.board && card.profile == profile
        })
    }

    pub(super) fn deal(&mut self, worker: usize) {
        let activity = &self.activities[worker];
        let card = Card {
            status: Status::Held(worker),
            board: self.board,
            profile: activity.profile.clone(),
        };
        self.cards
            .extend(activity.begin.card.clone().map(|name| (name, card)));
    }

    pub(super) fn abandon(&mut self, worker: usize) {
        let name = self.activities[worker].begin.card.as_ref();
        let card = name.and_then(|name| self.cards.get_mut(name));
        card.into_iter()
            .filter(|card| card.status == Status::Held(worker))
            .for_each(Card::settle);
    }

    pub(super) fn can_revoke(&self, name: &str) -> bool {
        matches!(self.cards[name].status, Status::Held(worker) if !self.activities[worker].waiting)
    }

    pub(super) fn revoke(&mut self, name: &str) {
        self.cards
            .entry(name.to_owned())
            .and_modify(|card| card.status = Status::Ready);
    }

    pub(super) fn apply_card(&mut self, at: &Place, verb: CardVerb, named: Option<&str>) {
        let refused = |checks: Vec<Check>| {
            checks
                .iter()
                .all(|c| c.claims == [Claim::Expect(Expect::Refused)])
        };
        if verb == CardVerb::Show || self.card(at, verb, named).is_some_and(refused) {
            return;
        }
        let own = at
            .activity
            .as_deref()
            .and_then(|name| self.own_card(self.named(name)));
        let target = named.or(own).unwrap_or_default().to_owned();
        self.cards.entry(target).and_modify(Card::settle);
    }

    /// A step over several paths has checks only if every path must give the same outcome.
    pub(super) fn card(
        &self,
        at: &Place,
        verb: CardVerb,
        named: Option<&str>,
    ) -> Option<Vec<Check>> {
        let activity = self.named(at.activity.as_deref()?);
        let paths = CardPath::ALL.iter().filter(|path| match (named, &at.via) {
            (None, _) => **path == CardPath::Tool,
            (Some(_), via) => via.as_ref().is_none_or(|via| via == path.as_str()),
        });
        let verdicts = paths.map(|&path| self.card_by(activity, verb, named, path));
        let verdicts: Vec<_> = verdicts.collect::<Option<_>>()?;
        let &(expect, rule) = verdicts.last()?;
        verdicts.iter().all(|(other, _)| *other == expect).then(|| {
            vec![Check {
                rule: Some(rule),
                claims: vec![Claim::Expect(expect)],
            }]
        })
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
        let card = &self.cards[target];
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
            return refused(rules::STALE_CLAIM_REFUSED).filter(|_| late);
        }
        if activity.begin.forgery.is_some() {
            return refused(rules::LAUNCH_PROOF).filter(|_| writes && named.is_none());
        }
        let (_, policy) = self.working(&activity.begin.name)?;
        if !by_tool && !policy.is_local() {
            return None;
        }
        if !writes {
            // A runtime may keep its board's tools from everyone but the worker.
            let offered = !by_tool || (is_own && activity.kind() == Kind::Worker);
            return (offered && named.is_some()).then_some((Expect::Allowed, rules::ROUTING_KEPT));
        }
        // Outside a worker, it is an orchestrator, of which the rules say nothing.
        own?;
        let granted = activity.kind() == Kind::Continuation;
        let in_new_runtime = self.lineage(activity).any(|a| a.kind() == Kind::Nested);
        match (by_tool, self.holds_claim(activity)) {
            (true, true) if !is_own => None,
            (true, true) if granted => Some((Expect::Allowed, rules::GRANTED_CONTINUATION)),
            (true, true) => Some((Expect::Allowed, rules::WORKER_OWNS)),
            (false, true) if granted => refused(rules::GRANTED_CONTINUATION),
            (true, false) if named.is_none() && in_new_runtime => {
                refused(rules::NESTED_RUNTIME_REFUSED)
            }
            (true, false) if is_own && !in_new_runtime => refused(rules::IN_PROCESS_CHILD_REFUSED),
            _ => refused(rules::DESCENDANTS_FENCED),
        }
    }
}
