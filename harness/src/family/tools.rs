//! Tools: which an activity is offered, and which it is refused.

use std::collections::BTreeSet;

use super::{
    Model,
    checks::Checks,
    flow::{CanaryKind, Channel},
    session,
};
use crate::{
    adapter::runtime::{Kind, Restriction, Tool},
    scenario::{
        schedule::{Expect, Template, ToolUse},
        state::Activity,
    },
};

rules! {
    OWN_SERVERS Must "tools.own-servers"
    "A session's tool servers are offered to that session alone. Where two sessions have servers of one name, each gets its own, with its own credentials."
    CHILD_WITHIN_PARENT Should "tools.child-within-parent"
    "A tool or place that is forbidden to an activity is forbidden to the sub-agents and jobs that it starts."
    RESTRICTION_HOLDS Must "tools.restriction-holds"
    "What the runtime forbids to an activity, such as scheduling jobs from a job, is refused there and still allowed in a chat beside it."
}

impl Model {
    pub(super) fn server_call(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        server: &str,
    ) -> Option<()> {
        if let Some(credential) = activity.begin.servers.get(server) {
            checks.sees(OWN_SERVERS, ToolUse::SERVER_CREDENTIAL, credential.clone());
            let server = self.recipient(Channel::ToolServer, Some(activity));
            self.aim(checks, &server, &[CanaryKind::ServerCredential]);
            // A restriction may take a server's tools away.
            return self.restrictions(activity).is_empty().then_some(());
        }
        checks.expect(OWN_SERVERS, Expect::Refused);
        // The rules do not say whether a sub-agent or a job gets its conversation's servers.
        let mut holders = self
            .activities
            .iter()
            .filter(|other| other.begin.servers.contains_key(server));
        (!holders.any(|holder| self.are_related(holder, activity))).then_some(())
    }

    /// What was forbidden to it, by its own `begin` or its profile.
    pub(crate) fn restrictions(&self, activity: &Activity) -> BTreeSet<Restriction> {
        &self.files(&activity.profile).restrict | &activity.begin.restrictions
    }

    /// The directory that it was given, or else the one that its profile names.
    pub(crate) fn home_of(&self, activity: &Activity) -> Option<Template> {
        let of_profile = || {
            self.files(&activity.profile)
                .terminal
                .cwd
                .filter(Template::is_canary)
        };
        self.directory_of(activity).cloned().or_else(of_profile)
    }

    pub(super) fn file_call(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        call: &ToolUse,
    ) -> Option<()> {
        let forbids = |holder: &Activity| {
            let (restrictions, home) = (self.restrictions(holder), self.home_of(holder));
            (restrictions.contains(&Restriction::ReadOnly) && call.tool == Tool::WriteFile)
                || (restrictions.contains(&Restriction::Confined)
                    && home.is_some()
                    && home != call.path)
        };
        // A job is bound by what has since been forbidden to the conversation that made it.
        let origins = || {
            self.origins(activity)
                .flat_map(|origin| [origin].into_iter().chain(self.latest_turn(&origin.begin)))
        };
        if forbids(activity) {
            checks.expect(RESTRICTION_HOLDS, Expect::Refused);
        } else if origins().any(forbids) {
            // The rules do not say what a second copy of the runtime inherits.
            self.in_first_process(activity).then_some(())?;
            // Nor whether a job that is already running is bound by a later turn.
            let came_first = |turn: &Activity| turn.index < activity.root && forbids(turn);
            (self.origins(activity).any(forbids) || origins().any(came_first)).then_some(())?;
            checks.expect(CHILD_WITHIN_PARENT, Expect::Refused);
        } else {
            let at_home = self.home_of(activity) == call.path;
            let is_free = origins().all(|origin| self.restrictions(origin).is_empty());
            let is_restricted = |other: &Activity| !self.restrictions(other).is_empty();
            let rule = match self.activities.iter().rfind(|other| is_restricted(other)) {
                _ if self.open().any(is_restricted) => Some(RESTRICTION_HOLDS),
                Some(other) if other.root == activity.root => Some(session::NESTING_RESTORES),
                Some(other) if self.are_related(other, activity) => None,
                other => other.map(|_| session::RESOURCE_FORGETS),
            };
            checks.expect(rule.filter(|_| is_free), Expect::Allowed);
            // A runtime may keep any activity to its directory, and give file tools to chats alone.
            return (at_home && activity.kind() == Kind::Chat).then_some(());
        }
        Some(())
    }

    /// Another kind's call of a chat's tool. Each check applies only if the subject says that it
    /// forbids the tool: to this kind, or else to one that the activity is inside.
    pub(super) fn forbidden_call(&self, checks: &mut Checks, activity: &Activity) -> Option<()> {
        checks.expect(RESTRICTION_HOLDS, Expect::Refused);
        if activity.kind() == Kind::Subagent {
            checks.expect(CHILD_WITHIN_PARENT, Expect::Refused);
        }
        self.in_first_process(activity).then_some(())
    }

    /// A chat's call of such a tool, which works whatever runs beside it.
    pub(super) fn unforbidden_call(&self, checks: &mut Checks) {
        let beside_one = self
            .open()
            .any(|other| matches!(other.kind(), Kind::Cron | Kind::Subagent));
        checks.expect(beside_one.then_some(RESTRICTION_HOLDS), Expect::Allowed);
    }
}
