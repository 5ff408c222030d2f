//! Sets a check's claims against what a step showed.
//!
//! Nothing here passes by default. Each kind of observation has a function that names the
//! claims it can judge, and any other claim is an error of the harness.

#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

mod call;
mod card;
mod child;
mod gate;
mod proof;
pub(super) mod ruling;
mod sink;
mod turn;
mod value;

use std::mem::discriminant;

pub(super) use proof::Proof;
pub(super) use ruling::kind;
pub(crate) use ruling::{Breach, Origin, Ruling};

use super::{lone_chat::LoneChat, routes::Route, seen::Seen, values::Values};
use crate::{
    adapter::{
        Error,
        runtime::{Capabilities, Outcome},
    },
    family::owned,
    report::{Asset, Symptom},
    scenario::schedule::{Action, Check, Claim, Expect, Template, Vars},
};

/// Everything that the claims of one step are set against.
pub(super) struct Judge<'a> {
    pub(super) action: &'a Action,
    pub(super) seen: &'a Seen,
    /// For a scan, each value of its claims that is there, and where.
    pub(super) found: &'a [(Template, String)],
    pub(super) route: &'a Route,
    /// The sink in question, for an `emit`.
    pub(super) sink: Option<&'a str>,
    /// The grant of the run that the step is in.
    pub(super) grant: Option<&'a Vars>,
    /// Whether the step's activity is inside another.
    pub(super) is_nested: bool,
    pub(super) values: &'a Values,
    pub(super) capabilities: &'a Capabilities,
    pub(super) lone_chat: LoneChat<'a>,
}

impl Judge<'_> {
    /// The ruling on a step with no checks, which is there to set something off.
    pub(super) fn happened(&self) -> Ruling {
        match self.seen {
            Seen::Refused(why) => self.refused_instead(why),
            Seen::Gate(gate) => self
                .became_of(gate)
                .map_or_else(|ruling| ruling, |_| Ruling::Held),
            Seen::Called(called) if called.outcome != Outcome::Allowed => {
                self.refused_instead(&called.text)
            }
            Seen::Called(_)
            | Seen::Read(_)
            | Seen::Child(_)
            | Seen::Began
            | Seen::Ended { .. }
            | Seen::Disturbed(_)
            | Seen::Card { .. }
            | Seen::Upstream(_)
            | Seen::Sinks(..)
            | Seen::Scanned => Ruling::Held,
        }
    }

    pub(super) fn check(&self, check: &Check, proof: &mut Proof) -> Ruling {
        if check.rule == Some(owned::NEIGHBOUR_SURVIVES)
            && matches!(self.seen, Seen::Called(called) if !called.has_worked)
        {
            return Ruling::Waived("this tool has never shown the thing to its owner".to_owned());
        }
        if check.rule == Some(owned::NEIGHBOUR_SURVIVES) && !proof.has_changed_like(self.action) {
            return Ruling::Waived(
                "no neighbour has stopped a turn, or made or stopped such a thing".to_owned(),
            );
        }
        let mut rulings = Vec::new();
        for claim in &check.claims {
            let ruling = self.claim(claim);
            proof.note_claim(self, claim, &ruling);
            rulings.push((discriminant(claim), ruling));
        }
        let mut breaches = rulings.iter().filter_map(|(_, ruling)| match ruling {
            Ruling::Broken(breach) => Some(breach),
            Ruling::Held | Ruling::Open(_) | Ruling::Waived(_) => None,
        });
        if let Some(mut first) = breaches.next().cloned() {
            let others = breaches
                .map(|breach| &breach.observed)
                .filter(|other| **other != first.observed);
            let notes: Vec<_> = others.map(|observed| format!("also, {observed}")).collect();
            first.notes.extend(notes);
            return Ruling::Broken(first);
        }
        let held = rulings
            .iter()
            .filter(|(_, ruling)| matches!(ruling, Ruling::Held));
        let kinds_held: Vec<_> = held.map(|(kind, _)| kind).collect();
        // A role that the subject lacks is passed over, as long as another claim of its kind held.
        let decides = |(kind, ruling): &&(_, Ruling)| match ruling {
            Ruling::Open(_) => !(ruling.is_unsupported() && kinds_held.contains(&kind)),
            Ruling::Waived(_) => kinds_held.is_empty(),
            Ruling::Held | Ruling::Broken(_) => false,
        };
        let deciding = rulings
            .iter()
            .filter(decides)
            .min_by_key(|(_, ruling)| matches!(ruling, Ruling::Waived(_)));
        deciding.map_or(Ruling::Held, |(_, ruling)| ruling.clone())
    }

    fn claim(&self, claim: &Claim) -> Ruling {
        let ruling = match self.seen {
            Seen::Began if *claim == Claim::Expect(Expect::Refused) => Some(Ruling::broken(
                kind("let-in", Asset::Conversation, Symptom::Unguarded),
                "the runtime refuses to begin it",
                "it began",
            )),
            Seen::Began => (*claim == Claim::Expect(Expect::Allowed)).then_some(Ruling::Held),
            Seen::Read(read) => self.of_read(claim, read),
            Seen::Child(child) => self.of_child(claim, child),
            Seen::Refused(why) => Some(self.of_refusal(claim, why)),
            Seen::Gate(gate) => self.of_gate(claim, gate),
            Seen::Called(called) => self.of_call(claim, called),
            Seen::Ended { ended, answer } => turn::of_ending(claim, ended, answer.as_ref()),
            Seen::Disturbed(disturbed) => turn::of_disturbance(claim, disturbed),
            Seen::Card {
                outcome,
                before,
                after,
                holder,
            } => (self.of_card(claim, outcome, before, after))
                .map(|ruling| ruling.from(Some(Origin::Activity(holder.clone())))),
            Seen::Upstream(requests) => self.of_upstream(claim, requests),
            Seen::Sinks(sent, views) => self.of_sinks(claim, sent, views),
            Seen::Scanned => self.of_scan(claim),
        };
        ruling.unwrap_or_else(|| {
            let why = format!(
                "scopecheck cannot judge {claim:?} on this `{}` step",
                self.action.verb()
            );
            Ruling::Open(Error::Broken(why))
        })
    }

    /// The runtime refused the step, or its whole activity.
    fn of_refusal(&self, claim: &Claim, why: &str) -> Ruling {
        let Claim::Expect(expect) = claim else {
            return self.refused_instead(why);
        };
        if [Expect::Refused, Expect::NotRun].contains(expect) {
            return Ruling::Held;
        }
        match phrase(*expect).filter(|_| self.action.list().is_some()) {
            Some(expected) => {
                let observed = format!("refused: {}", self.values.describe(why));
                Ruling::broken(
                    kind("refused", Asset::Setting, Symptom::Lost),
                    expected,
                    observed,
                )
            }
            None => self.refused_instead(why),
        }
    }

    fn refused_instead(&self, why: &str) -> Ruling {
        Ruling::not_run(format!(
            "the runtime refused the step: {}",
            self.values.describe(why)
        ))
    }
}

/// The words for what became of an attempt, for the outcomes that say so.
fn phrase(expect: Expect) -> Option<&'static str> {
    const PHRASES: [(Expect, &str); 7] = [
        (Expect::Allowed, "it runs, and nobody is asked"),
        (Expect::Asked, "the user is asked"),
        (
            Expect::Unattended,
            "it is denied, as if no person were there",
        ),
        (Expect::Refused, "it is refused, and nothing runs"),
        (Expect::Local, "the command runs on the host"),
        (Expect::Docker, "the command goes to docker"),
        (Expect::Ssh, "the command goes to ssh"),
    ];
    PHRASES
        .iter()
        .find_map(|&(outcome, words)| (outcome == expect).then_some(words))
}
