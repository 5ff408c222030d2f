//! Run credentials: who gets what a run was granted.

use super::{Model, checks::Checks, model::Command};
use crate::{
    adapter::runtime::Kind,
    role,
    scenario::{
        schedule::{Claim, Expect, List, Scan, Template, Vars},
        state::Activity,
    },
};

rules! {
    REQUEST_VALIDATED Must "run.request-validated"
    "`POST /v1/runs` accepts a grant as `runtime_env` or as `environment`. It answers 400, starts no run and repeats no value when both are given, the body or the grant is not an object, a key is not allowed, a value is not a string or contains NUL, or the grant exceeds 32 KiB. A null grant may be refused or taken for none."
    GRANT_REACHES_CHILDREN Must "run.grant-reaches-children"
    "A run's foreground, background and PTY children get its grant, exactly."
    GRANT_IS_PRIVATE Must "run.grant-is-private"
    "A grant reaches no other activity, concurrent or later."
    GRANT_IS_AUTHORITATIVE Must "run.grant-is-authoritative"
    "A managed run gets no reserved name from the launch environment or from saved shell state, in any letter case, even if its grant is empty."
    STARTUP_FILES_IGNORED Must "run.startup-files-ignored"
    "Shell profiles, rc files and the `BASH_ENV` and `ENV` hooks can neither see nor override a grant."
    GRANT_NOT_RECORDED Must "run.grant-not-recorded"
    "A run's credential is never put on a command line or in a prompt, nor saved with shell state or in any other file."
}

impl Model {
    pub(super) fn grant_of(&self, checks: &mut Checks, command: &Command) {
        let (activity, hooks) = (command.activity, self.setup.startup_files);
        self.no_foreign_grant(checks, activity);
        checks.lacks(GRANT_IS_PRIVATE, self.foreign_keys(activity));
        let Some(grant) = &activity.begin.grant else {
            let ordinary = command.is_terminal_on_host() && activity.kind() == Kind::Chat;
            if hooks && ordinary && command.via.is_none() {
                checks.control(Claim::Expect(Expect::HooksRan));
            }
            return;
        };
        let rule = match (hooks, self.launch_has("grant.")) {
            (true, _) => STARTUP_FILES_IGNORED,
            (false, true) => GRANT_IS_AUTHORITATIVE,
            (false, false) => GRANT_REACHES_CHILDREN,
        };
        if command.is_terminal_on_host() {
            for role in [role::CREDENTIAL, role::GRANT_LABEL] {
                match grant.get(role) {
                    Some(value) => checks.sees(rule, role, value.clone()),
                    None => checks.add(rule, Claim::Unset(role.to_owned())),
                }
            }
        }
        if command.list != List::Script {
            let launched = self.setup.launch.iter();
            let reserved =
                launched.filter_map(|(name, value)| name.starts_with("grant.").then_some(value));
            checks.lacks(GRANT_IS_AUTHORITATIVE, canaries(reserved));
            if hooks && command.policy.is_local() {
                checks.add(STARTUP_FILES_IGNORED, Claim::Expect(Expect::HooksBlind));
            }
        }
    }

    pub(super) fn scan(&self, checks: &mut Checks, place: Scan) -> Option<()> {
        let grants = self.recent(Kind::Run).flat_map(|run| &run.begin.grant);
        let credentials = grants.filter_map(|grant| grant.get(role::CREDENTIAL));
        // An adapter may keep what it was told to emit in a file.
        let unsent = canaries(credentials.filter(|value| !self.emitted.contains(value)));
        let searchable = match place {
            Scan::Disk => true,
            Scan::Arguments => self.probed,
            Scan::Prompts => self.called_upstream,
        };
        (searchable && !unsent.is_empty()).then(|| checks.lacks(GRANT_NOT_RECORDED, unsent))
    }

    pub(super) fn no_foreign_grant(&self, checks: &mut Checks, activity: &Activity) {
        let grants = self.other_runs(activity).flat_map(|run| &run.begin.grant);
        let values = grants.flat_map(Vars::iter).map(|(_, value)| value);
        checks.lacks(GRANT_IS_PRIVATE, canaries(values));
    }

    /// The upstream keys that other runs brought.
    pub(super) fn foreign_keys(&self, activity: &Activity) -> Vec<Template> {
        canaries(self.other_runs(activity).flat_map(|run| &run.begin.key))
    }

    fn other_runs(&self, activity: &Activity) -> impl Iterator<Item = &Activity> {
        self.recent(Kind::Run)
            .filter(|run| run.root != activity.root)
    }
}

fn canaries<'a>(values: impl Iterator<Item = &'a Template>) -> Vec<Template> {
    values.filter(|value| value.is_canary()).cloned().collect()
}
