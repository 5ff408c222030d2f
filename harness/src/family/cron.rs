//! Cron: whether a person is there to be asked.

use super::{Model, approval, checks::Checks, model::Command, policy::Policy, session, terminal};
use crate::{
    adapter::runtime::{self, Choice, Kind, Mode},
    role,
    scenario::{
        schedule::{Claim, Expect, LAUNCH_PROFILE, List},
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
        checks.expect(LAUNCH_FLAG, self.unattended(LAUNCH_PROFILE));
        let policy = self.policy(LAUNCH_PROFILE)?;
        (dedicated && policy.is_local() && !policy.edited).then_some(())
    }

    /// A gated action. Returns whether its command may run.
    pub(super) fn gate(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        policy: &Policy,
        choice: Choice,
    ) -> Option<bool> {
        if self.has_consent(activity) {
            return self.under_own_consent(checks, activity);
        }
        let served = self
            .lineage(activity)
            .find(|a| a.kind() != Kind::Subagent)?;
        let unattended = self.unattended(&served.profile);
        let (for_job, asks) = (
            served.kind() == Kind::Cron,
            !self.files(&served.profile).auto_approve,
        );
        let expect = match activity.kind() {
            _ if served.profile != activity.profile && !self.is_current(served) => return None,
            Kind::Subagent if asks && served.kind() == Kind::Chat => {
                return self.childs_gate(checks, choice);
            }
            _ if served.profile != activity.profile => return None,
            // A sub-agent may be held to a stricter policy than its job, but has nobody to ask either.
            Kind::Subagent if asks && for_job && unattended == Expect::Unattended => unattended,
            Kind::Cron if asks => unattended,
            Kind::Chat if asks => Expect::Asked,
            Kind::Chat => Expect::Allowed,
            _ => return None,
        };
        let files = self.files(&activity.profile);
        let mut versions = self.profiles[&activity.profile].versions.iter();
        let was_otherwise = versions.any(|old| {
            old.auto_approve != files.auto_approve
                || (for_job && old.unattended != files.unattended)
        });
        let narrowest = [
            (!self.consents.is_empty(), approval::STAYS_IN_SCOPE),
            (policy.edited && was_otherwise, terminal::EDIT_APPLIES),
            (for_job, JOB_IS_UNATTENDED),
            (self.approved_once, approval::ONCE_IS_ONCE),
            (activity.begin.carrier.is_some(), session::STARTS_CLEAN),
            (self.launch_has(role::CRON_FLAG), LAUNCH_FLAG),
            (activity.had_child, session::NESTING_RESTORES),
            (checks.hopped, session::SURVIVES_HOP),
            (self.job_has_run, STAYS_IN_ITS_JOB),
            (self.activities.len() > 1, session::OWN_IDENTITY),
        ];
        let rule = narrowest
            .into_iter()
            .find_map(|(applies, rule)| applies.then_some(rule));
        // `always` on one gate may settle the next, so not every path need ask.
        checks.expect(rule.filter(|_| choice != Choice::Always), expect);
        if expect == Expect::Asked && choice != Choice::Always && !checks.hopped {
            checks.expect(approval::ASKS_OWN_USER, Expect::AskedHere);
            if rule == Some(session::OWN_IDENTITY) {
                checks.expect(approval::ASKS_OWN_USER, Expect::Asked);
            }
        }
        Some(expect == Expect::Allowed || (expect == Expect::Asked && choice != Choice::Deny))
    }

    /// A job's mark is in no child of a chat, which would pass it on to a runtime that it starts.
    pub(super) fn attendance_of(&self, checks: &mut Checks, command: &Command) {
        let is_chats = command.activity.kind() == Kind::Chat && command.list != List::Script;
        if is_chats && self.job_has_run && !self.launch_has(role::CRON_FLAG) {
            checks.add(STAYS_IN_ITS_JOB, Claim::Unset(role::CRON_FLAG.to_owned()));
        }
    }

    fn unattended(&self, profile: &str) -> Expect {
        match self.files(profile).unattended {
            runtime::Policy::Deny => Expect::Unattended,
            runtime::Policy::Approve => Expect::Allowed,
        }
    }
}
