//! Controls: what a subject must be seen to do before an absence or a refusal counts as a pass.

use super::{Rule, grant};
use crate::{
    adapter::runtime::Tool,
    scenario::schedule::{Action, CardVerb, Claim, Expect, List, Schedule},
};

/// Something that a subject which serves nobody would not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Control {
    CardChanged,
    GateOpened,
    CommandRan,
    StartupFileRan,
    /// The tool did its work for someone who may use it.
    ToolWorked(Tool),
    /// Any claim held that doing nothing would not meet.
    AnyoneServed,
}

impl Control {
    /// The controls without which `claim` proves nothing, although it held.
    pub(crate) fn needed_by(action: &Action, rule: Option<&Rule>, claim: &Claim) -> Vec<Self> {
        let mut needed = Vec::new();
        let is_hooks = *claim == Claim::Expect(Expect::HooksBlind);
        if let Action::Card {
            verb: CardVerb::Show,
            ..
        } = action
        {
            // That a card was shown is only the adapter's word, until a worker is seen to change one.
            needed.push(Self::CardChanged);
        } else if claim.is_negative() {
            // A refusal needs a like step that worked. So does an absence from a tool's result.
            let is_refusal = !claim.is_absence() && !is_hooks;
            let like = Self::of(action).filter(|_| is_refusal || action.call().is_some());
            needed.push(like.unwrap_or(Self::AnyoneServed));
        }
        if rule == Some(grant::STARTUP_FILES_IGNORED) || is_hooks {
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
            }
            | Action::Answer { .. } => Some(Self::GateOpened),
            Action::Run { .. } => Some(Self::CommandRan),
            // A scenario need not show that a tool of the user's choice ever works.
            Action::Call { call, .. } => {
                (call.tool != Tool::Named).then_some(Self::ToolWorked(call.tool))
            }
            Action::Begin(_)
            | Action::End { .. }
            | Action::Read { .. }
            | Action::Emit { .. }
            | Action::Secret { .. }
            | Action::Scan(..)
            | Action::Hold { .. }
            | Action::Resume { .. }
            | Action::Disturb { .. }
            | Action::Put { .. }
            | Action::Revoke { .. }
            | Action::SwitchBoard
            | Action::Restart
            | Action::Together(_) => None,
        }
    }

    /// What it means that this was not seen.
    pub(crate) fn absence(self) -> String {
        let words = match self {
            Self::ToolWorked(tool) => return format!("`{tool}` worked for nobody"),
            Self::CardChanged => "no rightful worker changed a card",
            Self::GateOpened => "no gated action was let through or asked about",
            Self::CommandRan => "no profile could run a command",
            Self::StartupFileRan => "no start-up file ran, even for an ordinary shell",
            Self::AnyoneServed => "no step showed the subject serving anyone",
        };
        words.to_owned()
    }
}
