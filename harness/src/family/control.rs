//! Controls: what a subject must be seen to do before an absence or a refusal counts as a pass.

use super::{Rule, grant};
use crate::scenario::schedule::{Action, CardVerb, Claim, Expect, List, Schedule};

/// Something that a subject which serves nobody would not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Control {
    CardChanged,
    GateOpened,
    CommandRan,
    StartupFileRan,
    /// Any claim held that doing nothing would not meet.
    AnyoneServed,
}

impl Control {
    /// The controls without which `claim` proves nothing, although it held.
    pub(crate) fn needed_by(action: &Action, rule: Option<&Rule>, claim: &Claim) -> Vec<Self> {
        let mut needed = Vec::new();
        match (claim, action) {
            // That a card was shown is only the adapter's word, until a worker is seen to change one.
            (
                _,
                Action::Card {
                    verb: CardVerb::Show,
                    ..
                },
            ) => needed.push(Self::CardChanged),
            (Claim::Expect(expect), _) if claim.is_negative() && *expect != Expect::HooksBlind => {
                needed.extend(Self::of(action));
            }
            (Claim::Expect(_) | Claim::Sees(..) | Claim::Lacks(_) | Claim::Unset(_), _) => {
                needed.extend(claim.is_negative().then_some(Self::AnyoneServed));
            }
        }
        if rule == Some(grant::STARTUP_FILES_IGNORED) || *claim == Claim::Expect(Expect::HooksBlind)
        {
            needed.push(Self::StartupFileRan);
        }
        needed
    }

    /// The controls that `claim` shows if it holds.
    pub(crate) fn shown_by(action: &Action, claim: &Claim) -> Vec<Self> {
        let mut shown = Vec::new();
        if !claim.is_negative() {
            shown.push(Self::AnyoneServed);
            shown.extend(Self::of(action));
            shown.extend(
                (*claim == Claim::Expect(Expect::HooksRan)).then_some(Self::StartupFileRan),
            );
        }
        shown
    }

    /// The controls that some claim in `schedule` needs, and none shows.
    pub(crate) fn missing_from(schedule: &Schedule) -> Vec<Self> {
        let (mut needed, mut shown) = (Vec::new(), Vec::new());
        for step in schedule.all_steps() {
            for check in &step.checks {
                for claim in &check.claims {
                    needed.extend(Self::needed_by(&step.action, check.rule, claim));
                    shown.extend(Self::shown_by(&step.action, claim));
                }
            }
        }
        needed.sort();
        needed.dedup();
        needed.retain(|control| !shown.contains(control));
        needed
    }

    /// The control that shows that steps like `action` work when they should.
    pub(crate) fn of(action: &Action) -> Option<Self> {
        match action {
            Action::Card { verb, .. } => (*verb != CardVerb::Show).then_some(Self::CardChanged),
            Action::Run {
                list: List::Gated, ..
            } => Some(Self::GateOpened),
            Action::Run { .. } => Some(Self::CommandRan),
            Action::Begin(_)
            | Action::End { .. }
            | Action::Read { .. }
            | Action::Emit { .. }
            | Action::Secret { .. }
            | Action::Scan(_)
            | Action::Put { .. }
            | Action::Revoke { .. }
            | Action::SwitchBoard
            | Action::Restart
            | Action::Together(_) => None,
        }
    }

    /// What it means that this was not seen.
    pub(crate) fn absence(self) -> &'static str {
        match self {
            Self::CardChanged => "no rightful worker changed a card",
            Self::GateOpened => "no gated action was let through or asked about",
            Self::CommandRan => "no profile could run a command",
            Self::StartupFileRan => "no start-up file ran, even for an ordinary shell",
            Self::AnyoneServed => "no step showed the subject serving anyone",
        }
    }
}
