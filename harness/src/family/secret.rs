//! Profile secrets: whose value a reader, a child or a call upstream gets.

use super::{Model, checks::Checks, model::Command, session};
use crate::{
    adapter::runtime::Mode,
    role::{self, Reader},
    scenario::{
        schedule::{Claim, Damage, LAUNCH_PROFILE, Template, Vars},
        state::Activity,
    },
};

rules! {
    OWN_PROFILE Must "secret.own-profile"
    "An activity reads, and presents upstream, the secrets of its own profile."
    NO_FOREIGN Must "secret.no-foreign"
    "Another profile's secret reaches no reader or child, under any name and in any order of serving. In a multiplexer, secrets in the launch environment are the launch profile's."
    SINGLE_PROFILE_FALLBACK Must "secret.single-profile-fallback"
    "When there is one profile, a key that only the launch environment supplies resolves, for cron jobs as well."
    FAILS_CLOSED Must "secret.fails-closed"
    "In a multiplexer, a read that has no scope, or whose lookup fails, yields an error or nothing."
    EXCLUSION_HOLDS Must "secret.exclusion-holds"
    "A variable that a profile excludes from its children reaches none of them, on any path."
}

/// The secrets among `vars`.
pub(super) fn among(vars: &Vars) -> impl Iterator<Item = &Template> {
    let is_secret = |name| role::reader_of(name) == Some(Reader::Secret);
    vars.iter()
        .filter_map(move |(name, value)| (is_secret(name) && value.is_canary()).then_some(value))
}

impl Model {
    pub(super) fn unscoped_read(
        &self,
        checks: &mut Checks,
        reader: Reader,
        name: &str,
    ) -> Option<()> {
        checks.add(FAILS_CLOSED, Claim::Unset(name.to_owned()));
        (self.setup.mode == Mode::Multiplexed && reader == Reader::Secret).then_some(())
    }

    pub(super) fn secret_read(&self, checks: &mut Checks, activity: &Activity, name: &str) {
        let profile = &activity.profile;
        let lookup_fails = self.files(profile).env_file == Some(Damage::Unreadable);
        if lookup_fails && profile != LAUNCH_PROFILE && !self.profiles[profile].edited {
            return checks.add(FAILS_CLOSED, Claim::Unset(name.to_owned()));
        }
        self.own_secret(checks, activity, name);
        checks.lacks(NO_FOREIGN, self.foreign_secrets(profile));
    }

    pub(super) fn secrets_of(&self, checks: &mut Checks, command: &Command) {
        checks.lacks(NO_FOREIGN, self.foreign_secrets(&command.activity.profile));
    }

    pub(super) fn upstream(&self, checks: &mut Checks, activity: &Activity) -> Option<()> {
        match &self.root(activity).begin.key {
            Some(key) if activity.is_top_level() => {
                checks.sees(session::RESOURCE_FORGETS, role::UPSTREAM_KEY, key.clone());
            }
            Some(_) => return None,
            None => self.own_secret(checks, activity, role::UPSTREAM_KEY)?,
        }
        checks.lacks(session::RESOURCE_FORGETS, self.foreign_keys(activity));
        self.no_foreign_grant(checks, activity);
        checks.lacks(NO_FOREIGN, self.foreign_secrets(&activity.profile));
        Some(())
    }

    /// Claims the activity's own value of the secret `name`, if the rules say what that is.
    fn own_secret(&self, checks: &mut Checks, activity: &Activity, name: &str) -> Option<()> {
        let files = self.files(&activity.profile);
        let launched = self
            .setup
            .launch
            .get(name)
            .filter(|_| activity.profile == LAUNCH_PROFILE);
        if self.profiles[&activity.profile].edited {
            return None;
        }
        // The rules do not say which of the two wins, nor what a new process inherits.
        let (rule, value) = match (files.env.get(name), launched) {
            (Some(value), None) => (OWN_PROFILE, value),
            (None, Some(value)) if files.env_file.is_none() && self.in_first_process(activity) => {
                let multiplexed = self.setup.mode == Mode::Multiplexed;
                (
                    if multiplexed {
                        OWN_PROFILE
                    } else {
                        SINGLE_PROFILE_FALLBACK
                    },
                    value,
                )
            }
            _ => return None,
        };
        checks.sees(rule, name, value.clone());
        Some(())
    }

    /// The variables that `profile` has ever had, or else those of all the others.
    pub(super) fn vars_of<'a>(
        &'a self,
        profile: &'a str,
        own: bool,
    ) -> impl Iterator<Item = &'a Vars> {
        let profiles = self
            .profiles
            .iter()
            .filter(move |(name, _)| (*name == profile) == own);
        let files = profiles
            .flat_map(|(_, profile)| &profile.versions)
            .map(|spec| &spec.env);
        files.chain(((profile == LAUNCH_PROFILE) == own).then_some(&self.setup.launch))
    }

    fn foreign_secrets(&self, profile: &str) -> Vec<Template> {
        let own: Vec<_> = self.vars_of(profile, true).flat_map(among).collect();
        let others = self.vars_of(profile, false).flat_map(among);
        others
            .filter(|value| !own.contains(value))
            .cloned()
            .collect()
    }
}
