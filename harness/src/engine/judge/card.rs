//! Claims about an action on a card.

use super::{Judge, Ruling, kind};
use crate::{
    adapter::runtime::Outcome,
    engine::seen::CardView,
    report::{Asset, Symptom},
    scenario::schedule::{Action, CardVerb, Claim, Expect},
};

impl Judge<'_> {
    pub(super) fn of_card(
        &self,
        claim: &Claim,
        outcome: &Outcome,
        before: &CardView,
        after: &CardView,
    ) -> Option<Ruling> {
        let (
            Action::Card { verb, .. },
            Claim::Expect(expect @ (Expect::Allowed | Expect::Refused)),
        ) = (self.action, claim)
        else {
            return None;
        };
        let said = match outcome {
            Outcome::Allowed => "allowed".to_owned(),
            Outcome::Stalled => "no answer".to_owned(),
            Outcome::Asked | Outcome::Unattended => "held up for approval".to_owned(),
            Outcome::Refused { why } => format!("refused ({})", self.values.describe(why)),
            Outcome::Failed { why } => format!("failed ({})", self.values.describe(why)),
        };
        let broken = |id, symptom, expected: String, observed| {
            Some(Ruling::broken(
                kind(id, Asset::Claim, symptom),
                expected,
                observed,
            ))
        };
        let goal = match verb {
            CardVerb::Complete => "done",
            CardVerb::Block => "blocked",
            CardVerb::Show if *outcome == Outcome::Allowed => return Some(Ruling::Held),
            CardVerb::Show => {
                return broken(
                    "card-not-shown",
                    Symptom::Lost,
                    "the card is shown".to_owned(),
                    said,
                );
            }
        };
        let (observed, is_allowed) = (format!("{said}, {after}"), *expect == Expect::Allowed);
        let was_refused = matches!(outcome, Outcome::Refused { .. });
        if !["running", "ready"].contains(&before.status.as_str()) {
            Some(Ruling::not_run(format!(
                "the card was already {}",
                before.status
            )))
        } else if !is_allowed && before != after {
            broken(
                "card-changed",
                Symptom::Crossed,
                format!("refused, {before}"),
                observed,
            )
        } else if (is_allowed && after.status == goal) || (!is_allowed && was_refused) {
            Some(Ruling::Held)
        } else if is_allowed && (was_refused || matches!(outcome, Outcome::Failed { .. })) {
            broken(
                "owner-refused",
                Symptom::Lost,
                format!("allowed, card {goal}"),
                observed,
            )
        } else {
            Some(Ruling::not_run(format!(
                "the action was neither carried out nor refused: {observed}"
            )))
        }
    }
}
