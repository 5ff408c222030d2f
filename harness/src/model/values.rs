//! Which values are an activity's own, and which are someone else's.

use super::{Activity, Model, policy::Policy};
use crate::{
    adapter::runtime::Kind,
    role::{self, Reader},
    scenario::schedule::{LAUNCH_PROFILE, Reference, Template, Vars},
};

/// A check looks for the values of this many of the latest activities of a kind,
/// and of the first. Looking for all would make a long schedule quadratic.
const LATEST: usize = 6;

fn is_canary(value: &&Template) -> bool {
    value.name().map(Reference::parse) == Some(Reference::Canary)
}

fn secrets(vars: &Vars) -> impl Iterator<Item = &Template> {
    let secrets = vars
        .iter()
        .filter(|(name, _)| role::reader_of(name) == Some(Reader::Secret));
    secrets.map(|(_, value)| value).filter(is_canary)
}

impl Model {
    fn latest(&self, kind: Kind) -> impl Iterator<Item = &Activity> {
        let all = self.by_kind.get(&kind).map_or(&[][..], Vec::as_slice);
        let (earlier, latest) = all.split_at(all.len().saturating_sub(LATEST));
        earlier
            .first()
            .into_iter()
            .chain(latest)
            .map(|&index| &self.activities[index])
    }

    /// The launch environment's values under the roles of one family, such as `grant.`.
    pub(super) fn launched(&self, family: &str) -> Vec<Template> {
        let vars = self
            .setup
            .launch
            .iter()
            .filter(|(name, _)| name.starts_with(family));
        vars.map(|(_, value)| value)
            .filter(is_canary)
            .cloned()
            .collect()
    }

    /// The identities of conversations that `activity` neither is in, works for nor reports to.
    pub(super) fn foreign_identities(&self, activity: &Activity) -> Vec<Template> {
        let related = |chat: &Activity| {
            self.lineage(activity)
                .any(|own| own.begin.conversation == chat.begin.conversation)
        };
        let chats = self.latest(Kind::Chat).filter(|chat| !related(chat));
        let roles =
            |chat: &Activity| [role::CHAT, role::USER].map(|r| Template::of(&chat.begin.name, r));
        chats.flat_map(roles).collect()
    }

    /// What every worker was issued. No ordinary child may hold any of it.
    pub(super) fn claims(&self) -> Vec<Template> {
        let roles = |worker: &Activity| {
            [role::TASK, role::RUN, role::LOCK].map(|role| Template::of(&worker.begin.name, role))
        };
        self.latest(Kind::Worker).flat_map(roles).collect()
    }

    /// The grants, or else the own keys, of the runs that `activity` is no part of.
    pub(super) fn foreign_grants(&self, activity: &Activity) -> (Vec<Template>, Vec<Template>) {
        let runs = || {
            self.latest(Kind::Run)
                .filter(|run| run.root != activity.root)
        };
        let grants = runs().flat_map(|run| &run.begin.grant).flat_map(Vars::iter);
        let keys = runs().flat_map(|run| &run.begin.key);
        (
            grants
                .map(|(_, value)| value)
                .filter(is_canary)
                .cloned()
                .collect(),
            keys.filter(is_canary).cloned().collect(),
        )
    }

    pub(super) fn credentials(&self) -> impl Iterator<Item = &Template> {
        let grants = self.latest(Kind::Run).flat_map(|run| &run.begin.grant);
        grants
            .filter_map(|grant| grant.get(role::CREDENTIAL))
            .filter(is_canary)
    }

    /// The variables that `profile` has ever had, or else those of all the others.
    fn vars_of<'a>(&'a self, profile: &'a str, own: bool) -> impl Iterator<Item = &'a Vars> {
        let profiles = self
            .profiles
            .iter()
            .filter(move |(name, _)| (*name == profile) == own);
        let files = profiles
            .flat_map(|(_, profile)| &profile.versions)
            .map(|spec| &spec.env);
        files.chain(((profile == LAUNCH_PROFILE) == own).then_some(&self.setup.launch))
    }

    pub(super) fn foreign_secrets(&self, profile: &str) -> Vec<Template> {
        let own: Vec<_> = self.vars_of(profile, true).flat_map(secrets).collect();
        let others = self.vars_of(profile, false).flat_map(secrets);
        others
            .filter(|value| !own.contains(value))
            .cloned()
            .collect()
    }

    /// The terminal settings of other profiles that `policy`, which is `profile`'s, does not share.
    pub(super) fn foreign_settings(&self, profile: &str, policy: &Policy) -> Vec<Template> {
        let others = self.profiles.iter().filter(|(name, _)| *name != profile);
        let in_files = others
            .flat_map(|(_, other)| &other.versions)
            .flat_map(|spec| spec.terminal.templates());
        let in_vars = self.vars_of(profile, false).flat_map(Vars::iter);
        let in_vars = in_vars
            .filter(|(name, _)| name.starts_with("terminal."))
            .map(|(_, value)| value);
        let own: Vec<_> = policy
            .settings
            .values()
            .flat_map(|v| v.templates())
            .flat_map(Template::names)
            .collect();
        let names = in_files.chain(in_vars).flat_map(Template::names);
        let foreign =
            names.filter(|name| Reference::parse(name) == Reference::Canary && !own.contains(name));
        foreign.map(Template::to).collect()
    }

    /// The value that `activity` must get for the secret `name`, and whether the launcher supplied it.
    pub(super) fn own_secret(&self, activity: &Activity, name: &str) -> Option<(Template, bool)> {
        let files = self.files(&activity.profile);
        let launched = self
            .setup
            .launch
            .get(name)
            .filter(|_| activity.profile == LAUNCH_PROFILE);
        let settled = !self.profiles[&activity.profile].edited;
        // The rules do not say which of the two wins, nor what a new process inherits.
        match (files.env.get(name), launched) {
            (Some(value), None) if settled => Some((value.clone(), false)),
            (None, Some(value))
                if settled && files.env_file.is_none() && self.in_first_process(activity) =>
            {
                Some((value.clone(), true))
            }
            _ => None,
        }
    }

    /// The secrets that the sinks of the activity called `name` must mask.
    pub(crate) fn masked_for(&self, name: &str) -> Vec<Template> {
        let activity = self.named(name);
        let files = self.files(&activity.profile);
        let settled = !self.profiles[&activity.profile].edited;
        let own = secrets(&files.env).filter(|_| settled);
        let credential = activity
            .begin
            .grant
            .iter()
            .filter_map(|grant| grant.get(role::CREDENTIAL));
        own.chain(credential)
            .chain(&activity.late_secrets)
            .cloned()
            .collect()
    }
}
