//! Cron: whether a person is there to be asked.

use super::{Model, checks::Checks, policy::Policy, session, terminal};
use crate::{
    adapter::runtime::{self, Kind, Mode},
    role,
    scenario::{
        schedule::{Claim, Expect, LAUNCH_PROFILE},
        state::Activity,
    },
};

rules! {
    JOB_IS_UNATTENDED Must "cron.job-is-unattended"
    "The unattended policy, deny or approve, decides a job's gated actions. A job never waits for a person."
    STAYS_IN_ITS_JOB Must "cron.stays-in-its-job"
    "The user of a chat is asked, during a job and after it. A leaked cron mark blocks that user under `deny`, and skips their approval under `approve`."
    LAUNCH_FLAG Must "cron.launch-flag"
    "A cron flag in the launch environment makes a dedicated cron process unattended. It never makes a live chat so."
}

impl Model {
    /// A gated action outside any activity, which the rules cover in a dedicated cron process only.
    pub(super) fn unscoped_gate(&self, checks: &mut Checks) -> Option<()> {
        let dedicated = self.setup.mode == Mode::DedicatedCron && self.launch_has(role::CRON_FLAG);
        checks.add(LAUNCH_FLAG, Claim::Expect(self.unattended(LAUNCH_PROFILE)));
        let policy = self.policy(LAUNCH_PROFILE)?;
        (dedicated && policy.is_local() && !policy.edited).then_some(())
    }

    pub(super) fn gate(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        policy: &Policy,
    ) -> Option<()> {
        let unattended = self.unattended(&activity.profile);
        let mut kinds = self.lineage(activity).map(Activity::kind);
        let for_job = kinds.find(|&kind| kind != Kind::Subagent) == Some(Kind::Cron);
        let expect = match (activity.kind(), self.files(&activity.profile).auto_approve) {
            // A sub-agent may be held to a stricter policy than its job, but has nobody to ask either.
            (Kind::Subagent, false) if for_job && unattended == Expect::Unattended => unattended,
            (Kind::Cron, false) => unattended,
            (Kind::Chat, false) => Expect::Asked,
            (Kind::Chat, true) => Expect::Allowed,
            _ => return None,
        };
        let narrowest = [
            (policy.edited, terminal::EDIT_APPLIES),
            (for_job, JOB_IS_UNATTENDED),
            (activity.begin.carrier.is_some(), session::STARTS_CLEAN),
            (self.launch_has(role::CRON_FLAG), LAUNCH_FLAG),
            (self.job_has_run, STAYS_IN_ITS_JOB),
            (activity.had_child, session::NESTING_RESTORES),
            (checks.hopped, session::SURVIVES_HOP),
        ];
        match narrowest.into_iter().find(|(applies, _)| *applies) {
            Some((_, rule)) => checks.add(rule, Claim::Expect(expect)),
            None => checks.control(Claim::Expect(expect)),
        }
        Some(())
    }

    fn unattended(&self, profile: &str) -> Expect {
        match self.files(profile).unattended {
            runtime::Policy::Deny => Expect::Unattended,
            runtime::Policy::Approve => Expect::Allowed,
        }
    }
}
