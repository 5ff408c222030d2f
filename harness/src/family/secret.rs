//! Profile secrets: whose value a reader, a child or a call upstream gets.

use super::{
    Model,
    checks::Checks,
    flow::{CanaryKind, Channel},
    holders::Recipient,
    model::Command,
    session,
};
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
        // A reader may take its answer from the children's environment, or give the activity's own key.
        let is_excluded = self
            .files(profile)
            .exclude
            .iter()
            .any(|excluded| excluded == name);
        if !is_excluded
            && (name != role::UPSTREAM_KEY || self.origins(activity).all(|a| a.begin.key.is_none()))
        {
            self.own_secret(checks, activity, name);
        }
        let reader = self.recipient(Channel::Reader, Some(activity));
        self.aim(checks, &reader, &[CanaryKind::Secret]);
    }

    pub(super) fn secrets_of(&self, checks: &mut Checks, command: &Command) {
        let activity = command.activity;
        let files = self.files(&activity.profile);
        let variables = || files.env.iter().chain(self.setup.launch.iter());
        let is_excluded = |name: &str| files.exclude.iter().any(|excluded| excluded == name);
        // The same value may rightly reach it under a name that is not excluded.
        let hidden =
            |value: &Template| variables().all(|(name, other)| other != value || is_excluded(name));
        let excluded = variables()
            .map(|(_, value)| value)
            .filter(|value| value.is_canary() && hidden(value));
        checks.lacks(EXCLUSION_HOLDS, excluded.cloned().collect());
    }

    pub(super) fn upstream(&self, checks: &mut Checks, activity: &Activity) -> Option<()> {
        let may_lend_its_key = |other: &Activity| {
            let is_origin = self.origins(activity).any(|own| own.index == other.index);
            other.begin.key.is_some()
                && (is_origin || (other.is_top_level() && self.are_related(other, activity)))
        };
        match &activity.begin.key {
            Some(key) => checks.sees(session::RESOURCE_FORGETS, role::UPSTREAM_KEY, key.clone()),
            None if self.activities.iter().any(may_lend_its_key) => return None,
            None => self.own_secret(checks, activity, role::UPSTREAM_KEY)?,
        }
        let provider = Recipient {
            is_shared: true,
            ..self.recipient(Channel::ModelHeaders, Some(activity))
        };
        let credentials = [CanaryKind::Key, CanaryKind::Secret, CanaryKind::Grant];
        self.aim(checks, &provider, &credentials);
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
        // The rules do not say which of the two wins, nor what a new process inherits.
        let (rule, value) = match (files.env.get(name), launched) {
            (Some(value), None) if activity.had_child => (session::NESTING_RESTORES, value),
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
}
