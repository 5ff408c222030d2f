//! Run credentials: who gets what a run was granted.

use super::{Model, checks::Checks, model::Command};
use crate::{
    adapter::runtime::Kind,
    role,
    scenario::schedule::{Claim, Expect, List},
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
        let Some(grant) = &activity.begin.grant else {
            let ordinary = command.is_terminal_on_host() && activity.kind() == Kind::Chat;
            if hooks && ordinary && command.via.is_none() {
                checks.expect(None, Expect::HooksRan);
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
            let reserved = reserved.filter(|value| value.is_canary());
            checks.lacks(GRANT_IS_AUTHORITATIVE, reserved.cloned().collect());
            if hooks && command.policy.is_local() && command.list != List::Gated {
                checks.expect(STARTUP_FILES_IGNORED, Expect::HooksBlind);
            }
        }
    }
}
