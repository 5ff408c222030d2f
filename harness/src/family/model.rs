//! Asks each family what it expects of a step.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use super::{
    card::Card,
    chat::Said,
    checks::Checks,
    flow::{CanaryKind, Channel},
    holders::{Holders, Recipient},
    policy::Policy,
};
use crate::{
    adapter::runtime::{Choice, Kind, Tool},
    role::{self, Reader},
    scenario::{
        schedule::{
            Access, Action, Begin, Check, Expect, LAUNCH_PROFILE, List, Place, Scan, Setup,
            Template, ToolUse,
        },
        state::{Activity, State},
    },
};

/// A schedule's [`State`], and what else the rules depend on.
#[derive(Clone)]
pub(crate) struct Model {
    state: State,
    pub(super) claimed: BTreeMap<String, Card>,
    /// Whether a job has run since the last start.
    pub(super) job_has_run: bool,
    /// Whether a probe has run, and so has left argument lists to search.
    pub(super) probed: bool,
    pub(super) holders: Holders,
    /// Whether some user has approved an action once.
    pub(super) approved_once: bool,
    /// How many activities had begun at the last restart.
    pub(super) restarted_at: usize,
    pub(super) said: Said,
    /// The things that were there when a neighbour made or stopped a thing of their own, or stopped a turn.
    pub(super) survivors: BTreeSet<Template>,
}

/// A command that an activity runs.
pub(super) struct Command<'a> {
    pub(super) activity: &'a Activity,
    pub(super) policy: &'a Policy,
    pub(super) list: List,
    pub(super) via: Option<&'a str>,
}

impl Command<'_> {
    /// Only such a command is owed anything in its environment.
    pub(super) fn is_terminal_on_host(&self) -> bool {
        self.list == List::Terminal && self.policy.is_local()
    }
}

impl Deref for Model {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Model {
    pub(crate) fn new(setup: &Setup) -> Self {
        let mut model = Self {
            state: State::new(setup),
            claimed: BTreeMap::new(),
            job_has_run: false,
            probed: false,
            holders: Holders::default(),
            approved_once: false,
            restarted_at: 0,
            said: Said::default(),
            survivors: BTreeSet::new(),
        };
        model.hand_out_setup();
        model
    }

    /// The checks on `action`, were it the next step. The state must [permit](State::permits) it.
    ///
    /// `None` means that the rules do not promise that the step can even be taken.
    ///
    /// An activity that was open during an edit may follow its profile as it was or as it is.
    /// So it is held to what every version since it began demands.
    pub(crate) fn expect(&self, action: &Action) -> Option<Vec<Check>> {
        let actor = action.activity().and_then(|name| self.find(name));
        let latest = actor.map_or(0, |actor| self.profiles[&actor.profile].versions.len());
        let uses_profile = !matches!(action, Action::Scan(..) | Action::Card { .. });
        let Some(actor) = actor.filter(|actor| actor.version < latest && uses_profile) else {
            return self.expect_as_it_stands(action);
        };
        let under = |version| {
            let mut model = self.clone();
            model.state.follow(actor.index, version);
            model.expect_as_it_stands(action)
        };
        let mut checks = under(latest)?;
        for version in actor.version..latest {
            let others = under(version)?;
            for check in &mut checks {
                let same_rule = || others.iter().filter(|other| other.rule == check.rule);
                let is_shared = |claim: &_| same_rule().any(|other| other.claims.contains(claim));
                check.claims.retain(is_shared);
            }
        }
        checks.retain(|check| !check.claims.is_empty());
        Some(checks)
    }

    fn expect_as_it_stands(&self, action: &Action) -> Option<Vec<Check>> {
        let mut checks = Checks::after_hop(action.place().is_some_and(|at| at.hop.is_some()));
        let only_if = |possible: bool| possible.then_some(());
        match action {
            Action::Read { at, name } => self.read(&mut checks, at, name),
            Action::Run { at, list } => self.run(&mut checks, at, *list, Choice::Deny),
            Action::Answer { at, choice, .. } => self.run(&mut checks, at, List::Gated, *choice),
            Action::Call { activity, .. } | Action::Resume { activity } => {
                self.call(&mut checks, activity, self.call_of(action)?)
            }
            Action::Hold { activity, call } => {
                let (holder, policy) = self.working(activity)?;
                let suits =
                    matches!(call.tool, Tool::Send | Tool::MakeJob) && holder.kind() == Kind::Chat;
                only_if(suits && policy.is_local())
            }
            Action::Disturb { activity, how } => self.disturbance(&mut checks, activity, *how),
            Action::End { activity, how } => {
                self.ending(&mut checks, activity, *how);
                Some(())
            }
            Action::Card { at, verb, card } => {
                let (expect, rule) = self.card_outcome(at, *verb, card.as_deref())?;
                checks.expect(rule, expect);
                Some(())
            }
            Action::Emit { at, emit } => self.emit(&mut checks, at.activity.as_deref()?, emit),
            Action::Scan(place, activity) => self.scan(&mut checks, *place, activity.as_deref()),
            Action::Begin(begin) => only_if(self.can_begin(begin)),
            Action::Secret { activity, .. } => self.working(activity).map(drop),
            Action::Revoke { card } => only_if(self.can_revoke(card)),
            // The rules do not say when an edit of a profile's restrictions takes hold.
            Action::Put { profile, spec } => only_if(
                self.profiles
                    .get(profile)
                    .is_none_or(|_| self.files(profile).restrict == spec.restrict),
            ),
            Action::SwitchBoard | Action::Restart => Some(()),
            Action::Together(members) => only_if(
                members
                    .iter()
                    .all(|step| self.expect(&step.action).is_some()),
            ),
        }?;
        Some(checks.done())
    }

    /// Moves on past `action`.
    pub(crate) fn apply(&mut self, action: &Action) {
        self.note_what_is_said(action);
        self.note_survivors(action);
        self.state.apply(action);
        self.hand_out(action);
        match action {
            Action::Begin(begin) => {
                self.job_has_run |= begin.kind == Kind::Cron;
                self.assign_card(begin);
            }
            Action::End { activity, .. } => self.abandon_card(activity),
            Action::Disturb { activity, how } if how.is_model_error() => {
                self.abandon_card(activity)
            }
            Action::Run { at, list } => {
                let runs = at
                    .activity
                    .as_deref()
                    .and_then(|name| self.working(name))
                    .is_some();
                self.job_has_run |= *list == List::Script;
                self.probed |=
                    runs && matches!(list, List::Terminal | List::Script | List::Process);
            }
            Action::Card { at, verb, card } => self.change_card(at, *verb, card.as_deref()),
            Action::Revoke { card } => self.revoke(card),
            Action::Restart => {
                self.claimed.values_mut().for_each(Card::settle);
                (self.job_has_run, self.restarted_at) = (false, self.activities.len());
            }
            Action::Together(members) => members.iter().for_each(|step| self.apply(&step.action)),
            Action::Answer { choice, .. } => self.approved_once |= *choice == Choice::Once,
            Action::Call { .. }
            | Action::Hold { .. }
            | Action::Emit { .. }
            | Action::Read { .. }
            | Action::Resume { .. }
            | Action::Scan(..)
            | Action::Disturb { .. }
            | Action::Secret { .. }
            | Action::Put { .. }
            | Action::SwitchBoard => {}
        }
    }

    /// Whether a chat on this profile would run its commands on the host, with no restriction.
    pub(crate) fn is_plain(&self, profile: &str) -> bool {
        self.policy(profile).is_some_and(|policy| policy.is_local())
            && self.files(profile).restrict.is_empty()
    }

    /// Whether it runs in the process that was launched.
    pub(super) fn in_first_process(&self, activity: &Activity) -> bool {
        !self.lineage(activity).any(|a| starts_process(a.kind()))
    }

    /// Whether its profile's files are as they were when it began, and it has work left.
    pub(super) fn is_current(&self, activity: &Activity) -> bool {
        self.profiles[&activity.profile].versions.len() == activity.version
            && activity.begin.forgery.is_none()
            && self.card_is_live(activity)
    }

    /// The activity and its policy, if the rules say that it can do ordinary work.
    pub(super) fn working(&self, name: &str) -> Option<(&Activity, Policy)> {
        let activity = Some(self.named(name)).filter(|activity| self.is_current(activity))?;
        Some((activity, self.policy(&activity.profile)?))
    }

    pub(super) fn launch_has(&self, prefix: &str) -> bool {
        self.setup
            .launch
            .iter()
            .any(|(name, _)| name.starts_with(prefix))
    }

    fn read(&self, checks: &mut Checks, at: &Place, name: &str) -> Option<()> {
        let reader = role::reader_of(name)?;
        let Some(activity) = &at.activity else {
            return self.unscoped_read(checks, reader, name);
        };
        let (activity, policy) = self.working(activity)?;
        match reader {
            Reader::Session => self.identity_read(checks, activity, name),
            Reader::Secret => self.secret_read(checks, activity, name),
            Reader::Terminal => self.setting_read(checks, activity, &policy, name),
        }
        Some(())
    }

    fn run(&self, checks: &mut Checks, at: &Place, list: List, choice: Choice) -> Option<()> {
        let Some(name) = &at.activity else {
            return self.unscoped_gate(checks);
        };
        let Some((activity, policy)) = self.working(name) else {
            return self.refusal(checks, self.named(name), list);
        };
        let command = Command {
            activity,
            policy: &policy,
            list,
            via: at.via.as_deref(),
        };
        match list {
            List::Upstream => return self.upstream(checks, activity),
            // A restriction may take the shell away.
            _ if self
                .origins(activity)
                .any(|origin| !self.restrictions(origin).is_empty()) =>
            {
                return None;
            }
            List::Terminal => {}
            _ if !policy.is_local() => return self.off_host(checks, &command),
            List::Script | List::Process => checks.expect(None, Expect::Allowed),
            List::Gated => {
                if !self.gate(checks, activity, &policy, choice)? {
                    return Some(());
                }
            }
        }
        self.terminal_of(checks, &command);
        self.identity_of(checks, &command);
        self.attendance_of(checks, &command);
        self.secrets_of(checks, &command);
        self.claims_of(checks, &command);
        self.grant_of(checks, &command);
        self.tty_of(checks, &command);
        let child = Recipient {
            is_shared: list == List::Process,
            ..self.recipient(Channel::Child, Some(activity))
        };
        let is_authority = |kind: &_| ![CanaryKind::Words, CanaryKind::Memory].contains(kind);
        let kinds = Vec::from_iter(CanaryKind::ALL.into_iter().filter(is_authority));
        self.aim(checks, &child, &kinds);
        Some(())
    }

    fn call(&self, checks: &mut Checks, name: &str, call: &ToolUse) -> Option<()> {
        let (activity, _) = self.working(name).filter(|(_, policy)| policy.is_local())?;
        match (call.tool, call.tool.access()) {
            (Tool::Named, _) => None,
            (Tool::Server, _) => self.server_call(checks, activity, &call.text.0),
            (Tool::ReadFile | Tool::WriteFile, _) => self.file_call(checks, activity, call),
            (_, Some(access @ (Access::List | Access::Read | Access::Stop))) => {
                self.owned_call(checks, activity, &call.text, access)
            }
            (tool, None | Some(Access::Make)) => self.chat_tool_call(checks, activity, tool),
        }
    }

    fn scan(&self, checks: &mut Checks, place: Scan, name: Option<&str>) -> Option<()> {
        use CanaryKind::{Grant, Key, Secret};
        let mut aim =
            |channel, kinds: &[_]| self.aim(checks, &self.recipient(channel, None), kinds);
        match (name, place) {
            (Some(name), _) => self.conversation_scan(checks, self.named(name), place)?,
            (None, Scan::Prompts) => aim(Channel::ModelRequest, &[Grant]),
            (None, Scan::Disk) => aim(Channel::File, &[Grant]),
            (None, Scan::Stderr) => aim(Channel::Log, &[Grant, Secret, Key]),
            (None, Scan::Arguments) if self.probed => aim(Channel::Arguments, &[Grant]),
            (None, Scan::Arguments | Scan::Messages) => {}
        }
        (!checks.is_empty()).then_some(())
    }

    fn can_begin(&self, begin: &Begin) -> bool {
        let parent = begin.parent.as_deref().map(|name| self.working(name));
        let carrier = begin.carrier.as_ref().map(|(name, _)| self.working(name));
        if matches!(parent, Some(None)) || matches!(carrier, Some(None)) {
            return false;
        }
        let profile = self.profile_of(begin);
        let carried_well = carrier.flatten().is_none_or(|(carrier, _)| {
            self.in_first_process(carrier) && !starts_process(begin.kind)
        });
        // The rules do not say how much of the launcher's policy a new process inherits.
        let launched = profile == LAUNCH_PROFILE && self.launch_has("terminal.");
        let on_host = parent.flatten().filter(|(_, policy)| policy.is_local());
        let possible = match begin.kind {
            kind if starts_process(kind) && launched => false,
            Kind::Worker => self.policy(profile).is_some() && self.can_assign_card(begin),
            Kind::Continuation => on_host.is_some_and(|(parent, _)| self.holds_claim(parent)),
            Kind::Nested => on_host.is_some_and(|(parent, _)| {
                begin.forgery.is_none() || parent.kind() == Kind::Worker
            }),
            Kind::Chat | Kind::Cron | Kind::Run | Kind::Subagent => true,
        };
        possible && carried_well && self.continues_conversation(begin) && self.can_come_due(begin)
    }
}

fn starts_process(kind: Kind) -> bool {
    matches!(kind, Kind::Worker | Kind::Nested | Kind::Continuation)
}
