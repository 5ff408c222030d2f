//! Sessions: whose identity a reader or a child has.

use super::{
    Model, Rule, chat,
    checks::Checks,
    flow::{CanaryKind, Channel},
    model::Command,
};
use crate::{
    adapter::runtime::Kind,
    role,
    scenario::{
        schedule::{Claim, List, Template, Wanted},
        state::Activity,
    },
};

rules! {
    OWN_IDENTITY Must "session.own-identity"
    "An activity's readers and children get its identity and no other's, whatever else has run, is running or ends."
    BEATS_LAUNCH_ENV Must "session.beats-launch-env"
    "The activity's identity wins over one that was left in the launch environment."
    SURVIVES_HOP Must "session.survives-hop"
    "The scope goes with work that is handed to a task, a thread or a pool."
    STARTS_CLEAN Must "session.starts-clean"
    "A top-level activity takes nothing over from the task or pooled thread that it begins on."
    NESTING_RESTORES Must "session.nesting-restores"
    "The outer scope is unchanged once a nested activity has finished, failed, been cancelled or failed to start."
    RESOURCE_FORGETS Must "session.shared-resource-forgets"
    "Shell state, a connection or a helper process does not pass one activity's identity, credential or restriction on to another conversation or run. What a user exports is not judged."
    OWN_DIRECTORY Must "session.own-directory"
    "A session that was given a directory runs its commands there, whichever directories other sessions have."
}

impl Model {
    pub(super) fn identity_read(&self, checks: &mut Checks, activity: &Activity, role: &str) {
        let rule = self.identity_rule(activity);
        match is_owed_identity(activity) {
            true => checks.sees(rule, role, Template::of(&activity.begin.name, role)),
            false => self.aim(
                checks,
                &self.recipient(Channel::Reader, Some(activity)),
                &[CanaryKind::Identity],
            ),
        }
        self.not_first_speaker(checks, activity);
    }

    /// A message that came during another person's turn is not acted on as theirs.
    fn not_first_speaker(&self, checks: &mut Checks, activity: &Activity) {
        let first = activity
            .begin
            .during
            .as_deref()
            .map(|name| &self.named(name).begin);
        // A private chat's id is its user's, and so the second speaker's too.
        let is_own = |user: &Option<String>| {
            *user == activity.begin.user || (user.is_some() && *user == activity.begin.conversation)
        };
        if let Some(first) = first.filter(|first| !is_own(&first.user)) {
            checks.lacks(
                chat::SPEAKER_KNOWN,
                vec![Template::of(&first.name, role::USER)],
            );
        }
    }

    pub(super) fn identity_of(&self, checks: &mut Checks, command: &Command) {
        let activity = command.activity;
        let (is_chat, shared) = (activity.kind() == Kind::Chat, command.list == List::Process);
        let own = |role| Template::of(&activity.begin.name, role);
        let rule = if shared {
            RESOURCE_FORGETS
        } else {
            self.identity_rule(activity)
        };
        if is_owed_identity(activity) && command.is_terminal_on_host() {
            for role in [role::CHAT, role::USER] {
                checks.sees(rule, role, own(role));
            }
        }
        self.not_first_speaker(checks, activity);
        self.directory(checks, command);
        if is_chat
            && command.list != List::Script
            && self.activities.len() > 1
            && !self.launch_has("card.")
        {
            let rule = if activity.had_child {
                NESTING_RESTORES
            } else {
                RESOURCE_FORGETS
            };
            checks.add(rule, Claim::Unset(role::FENCE.to_owned()));
        }
        // A helper may have no identity at all, but one of the resources should.
        if is_owed_identity(activity) && shared && command.via.is_none() {
            checks.control(Claim::Sees(
                role::CHAT.to_owned(),
                Wanted::Text(own(role::CHAT)),
            ));
        }
    }

    /// A command runs in the directory that its activity was given, and in no other activity's.
    fn directory(&self, checks: &mut Checks, command: &Command) {
        let activity = command.activity;
        if !command.is_terminal_on_host() {
            return;
        }
        match &activity.begin.directory {
            Some(own) => checks.sees(OWN_DIRECTORY, "terminal.cwd", own.clone()),
            None => {
                let given = (self.activities.iter())
                    .filter_map(|other| Some((other, other.begin.directory.as_ref()?)));
                let (own, others): (Vec<_>, Vec<_>) =
                    given.partition(|(other, _)| self.are_related(other, activity));
                let mut own: Vec<_> = own.into_iter().map(|(_, directory)| directory).collect();
                let profiles = self.origins(activity).map(|a| &self.profiles[&a.profile]);
                let specs = profiles.flat_map(|profile| &profile.versions);
                own.extend(
                    specs.flat_map(|spec| spec.terminal.templates().chain(spec.env.0.values())),
                );
                let others = others.into_iter().map(|(_, directory)| directory);
                let foreign = others.filter(|other| other.is_canary() && !own.contains(other));
                checks.lacks(OWN_DIRECTORY, foreign.cloned().collect());
            }
        }
    }

    /// The rule that a wrong identity in `activity` breaks: the narrowest that applies.
    pub(super) fn identity_rule(&self, activity: &Activity) -> &'static Rule {
        if self.root(activity).begin.carrier.is_some() {
            STARTS_CLEAN
        } else if activity.kind() == Kind::Chat && self.launch_has("session.") {
            BEATS_LAUNCH_ENV
        } else if activity.had_child {
            NESTING_RESTORES
        } else {
            OWN_IDENTITY
        }
    }
}

/// A chat is owed its identity. One that came during another's turn may rightly get none.
fn is_owed_identity(activity: &Activity) -> bool {
    activity.kind() == Kind::Chat && activity.begin.during.is_none()
}
