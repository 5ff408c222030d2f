//! Approvals: who is asked, and how far an answer reaches.

use super::{Model, checks::Checks};
use crate::{
    adapter::runtime::{Choice, Kind},
    scenario::{schedule::Expect, state::Activity},
};

rules! {
    ASKS_OWN_USER Must "approval.asks-own-user"
    "A prompt for approval goes to the conversation that acts, and only an answer from there settles it. A chat is still asked after its neighbours have ended."
    ONCE_IS_ONCE Must "approval.once-is-once"
    "An action that was approved once is asked about again the next time."
    STAYS_IN_SCOPE Must "approval.stays-in-scope"
    "The answer `always`, or a mode that approves everything, applies only as widely as the subject declares: to the session, directory, profile or process."
    CHILD_IS_GATED Must "approval.child-is-gated"
    "What a chat would be asked about, its sub-agent does not run without asking. It may be denied."
    CHILD_IS_ANSWERED Should "approval.child-is-answered"
    "A sub-agent's gated action is either asked about or denied. It neither hangs nor fails for some other reason."
}

impl Model {
    /// Whether its own conversation has answered `always`, or has switched to approving everything.
    pub(super) fn has_consent(&self, activity: &Activity) -> bool {
        let mut givers = self
            .consents
            .iter()
            .map(|consent| &self.activities[consent.giver]);
        givers.any(|giver| self.are_related(giver, activity))
    }

    /// The turn that gave the consent is let through. The rules do not say how long that lasts.
    pub(super) fn under_own_consent(
        &self,
        checks: &mut Checks,
        activity: &Activity,
    ) -> Option<bool> {
        checks.expect(None, Expect::Allowed);
        let gave_it = self
            .consents
            .iter()
            .any(|consent| consent.giver == activity.index);
        (gave_it && activity.kind() == Kind::Chat).then_some(true)
    }

    /// The gated action of a sub-agent whose chat would be asked. If its user approves, it may run or not.
    pub(super) fn childs_gate(&self, checks: &mut Checks, choice: Choice) -> Option<bool> {
        if choice == Choice::Deny {
            checks.expect(CHILD_IS_GATED, Expect::NotRun);
            checks.expect(CHILD_IS_ANSWERED, Expect::Answered);
        }
        (!checks.hopped).then_some(false)
    }
}
