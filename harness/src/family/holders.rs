//! Who may hold each canary, and so which rule is broken when an observer gets it.
//!
//! A canary and an observer each have a set of [parties](Party). The observer is one of the
//! canary's holders if the two sets meet.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Model, Rule, chat,
    checks::Checks,
    flow::{CanaryKind, Channel, Flow, flow},
    owned, session, sink,
};
use crate::{
    adapter::runtime::{Disturbance, Kind, Tool},
    role::{self, Reader},
    scenario::{
        schedule::{
            Access, Action, Claim, LAUNCH_PROFILE, ProfileSpec, Reference, Template, ToolUse, Vars,
        },
        state::Activity,
    },
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Party {
    Everyone,
    Profile(String),
    /// The work of a profile that no user asked for.
    NoUser(String),
    /// A conversation, with the bot of a profile.
    Conversation(String, String),
    /// Whoever has the id that a schedule gives this `$name`.
    Person(String),
    /// An activity that has no conversation, with all that it starts.
    Activity(usize),
}

pub(crate) type Parties = BTreeSet<Party>;

/// Whom something reached, and by which way.
#[derive(Clone)]
pub(crate) struct Recipient<'a> {
    pub(crate) channel: Channel,
    pub(crate) activity: Option<&'a Activity>,
    /// It is empty for the operator.
    pub(crate) parties: Parties,
    /// It came through a helper process or a connection that activities share.
    pub(crate) is_shared: bool,
}

#[derive(Clone, Default)]
pub(super) struct Holders {
    canaries: HashMap<String, Canary>,
    /// The names of the canaries of each kind, the oldest first.
    of_kind: BTreeMap<CanaryKind, Vec<String>>,
    /// For each conversation, the parties of all that reports to it, by the profile whose bot speaks.
    audiences: HashMap<String, BTreeMap<String, Parties>>,
    /// Those who called a tool by its own name, which may fetch anything.
    unbounded: Parties,
    /// Those who have sent the same words as another, or name their commands and files as others do.
    repeaters: Parties,
}

#[derive(Clone, Default)]
struct Canary {
    kinds: Vec<CanaryKind>,
    holders: Parties,
    /// The activities that it belongs to, in the order in which they got it.
    sources: Vec<usize>,
    /// The harness sent it through a sink. Whether it was masked there is for that step to judge.
    is_emitted: bool,
}

/// A canary that is still private when its schedule is over.
#[derive(Clone)]
pub(crate) struct Leftover {
    pub(crate) name: String,
    kinds: Vec<CanaryKind>,
    /// Those of its holders that a later schedule has too.
    holders: Parties,
}

impl Leftover {
    /// The start of its name in a later schedule.
    pub(crate) const PREFIX: &str = "an-earlier-scenario-";
}

impl Holders {
    /// Gives the canaries in `value` to `holders`. With no `kind`, nothing is forbidden by this.
    fn give(
        &mut self,
        value: &Template,
        kind: Option<CanaryKind>,
        holders: &Parties,
        source: Option<usize>,
    ) {
        let is_made = |name: &&str| {
            !matches!(
                Reference::parse(name),
                Reference::Home | Reference::DefaultImage
            )
        };
        for name in value.names().filter(is_made) {
            let canary = self.canaries.entry(name.to_owned()).or_default();
            canary.holders.extend(holders.iter().cloned());
            let new = source.filter(|it| !canary.sources.contains(it));
            canary.sources.extend(new);
            if let Some(kind) = kind.filter(|kind| !canary.kinds.contains(kind)) {
                canary.kinds.push(kind);
                self.of_kind.entry(kind).or_default().push(name.to_owned());
            }
        }
    }

    pub(super) fn give_vars(&mut self, profile: &str, vars: &Vars) {
        let holders = [Party::Profile(profile.to_owned())].into();
        for (name, value) in vars.iter() {
            let is_secret = role::reader_of(name) == Some(Reader::Secret);
            self.give(
                value,
                is_secret.then_some(CanaryKind::Secret),
                &holders,
                None,
            );
        }
    }

    pub(super) fn give_files(&mut self, profile: &str, spec: &ProfileSpec) {
        self.give_vars(profile, &spec.env);
        for setting in spec.terminal.templates() {
            self.give(
                setting,
                None,
                &[Party::Profile(profile.into())].into(),
                None,
            );
        }
    }
}

impl Model {
    /// What the activities so far have said or been given, and later users must not get.
    pub(crate) fn leftovers(&self) -> impl Iterator<Item = Leftover> {
        let is_private = |kind: &CanaryKind| {
            use CanaryKind::*;
            [Identity, Words, Memory, Grant, Key, ServerCredential].contains(kind)
        };
        let lasts = |party: &&Party| {
            matches!(
                party,
                Party::Everyone | Party::Profile(_) | Party::NoUser(_)
            )
        };
        let all = self.holders.canaries.iter().filter(move |(_, it)| {
            !it.is_emitted && !it.kinds.is_empty() && it.kinds.iter().all(is_private)
        });
        all.map(move |(name, canary)| Leftover {
            name: name.clone(),
            kinds: canary.kinds.clone(),
            holders: canary.holders.iter().filter(lasts).cloned().collect(),
        })
    }

    /// Learns a canary of an earlier schedule. No step is aimed at it.
    pub(crate) fn inherit(&mut self, leftover: &Leftover) {
        let (kinds, holders) = (leftover.kinds.clone(), leftover.holders.clone());
        self.holders.canaries.insert(
            leftover.name.clone(),
            Canary {
                kinds,
                holders,
                ..Canary::default()
            },
        );
    }

    /// Notes the canaries of the set-up.
    pub(super) fn hand_out_setup(&mut self) {
        let setup = self.setup.clone();
        self.holders.give_vars(LAUNCH_PROFILE, &setup.launch);
        for (profile, spec) in &setup.profiles {
            self.holders.give_files(profile, spec);
        }
    }

    /// Notes the canaries that `action` brings in or hands over, once the state has moved past it.
    pub(super) fn hand_out(&mut self, action: &Action) {
        if let Action::Put { profile, spec } = action {
            return self.holders.give_files(profile, spec);
        }
        let Some(actor) = action.activity().map(|name| self.named(name).index) else {
            return;
        };
        self.note_repeated_input(action, actor);
        let activity = &self.activities[actor];
        let gifts = match (action, action.call()) {
            (Action::Begin(_), _) => self.canaries_of(activity),
            (Action::Secret { value, .. }, _) => {
                let holders = [Party::Profile(activity.profile.clone())].into();
                vec![(value.clone(), Some(CanaryKind::Secret), holders)]
            }
            (Action::Emit { emit, .. }, _) => {
                let to_emitter = |secret| (secret, None, self.work_of(activity));
                Vec::from_iter(emit.secret.clone().map(to_emitter))
            }
            (_, Some(call)) => self.canaries_in(call, activity),
            (_, None) => return,
        };
        if let (Action::Begin(_), Some(addressee)) = (action, self.addressee(activity)) {
            let (parties, profile) = (self.parties(activity), addressee.profile.clone());
            let conversation = addressee.begin.conversation.clone().unwrap_or_default();
            let bots = self.holders.audiences.entry(conversation).or_default();
            bots.entry(profile).or_default().extend(parties);
        } else if action.call().is_some_and(|call| call.tool == Tool::Named) {
            let caller = self.work_of(activity);
            self.holders.unbounded.extend(caller);
        }
        for (value, kind, holders) in gifts {
            self.holders.give(&value, kind, &holders, Some(actor));
            if let (Action::Emit { .. }, Some(name)) = (action, value.name()) {
                let canary = self.holders.canaries.entry(name.to_owned());
                canary.or_default().is_emitted = true;
            }
        }
    }

    fn note_repeated_input(&mut self, action: &Action, actor: usize) {
        let mut work = self.work_of(&self.activities[actor]);
        let said = match action {
            Action::Begin(begin) => begin.say.as_ref().and_then(Template::name),
            _ => None,
        };
        let earlier = said.and_then(|name| self.source_of(name, CanaryKind::Words));
        let earlier = earlier
            .map(|it| self.work_of(it))
            .filter(|it| it.is_disjoint(&work));
        if earlier.is_some() || action.disturbance() == Some(Disturbance::SameInput) {
            work.extend(earlier.into_iter().flatten());
            self.holders.repeaters.extend(work);
        }
    }

    /// The canaries that come with the beginning of `activity`.
    fn canaries_of(&self, activity: &Activity) -> Vec<(Template, Option<CanaryKind>, Parties)> {
        use CanaryKind::*;
        let (begin, work) = (&activity.begin, self.work_of(activity));
        let of = |role| Template::of(&begin.name, role);
        let mut all = Vec::new();
        let mut add = |value: &Template, kind, holders: &Parties| {
            all.push((value.clone(), Some(kind), holders.clone()));
        };
        let hearers = self.hearers(activity);
        for words in [of(role::OUTPUT), of(role::ANSWER), begin.words()] {
            add(&words, Words, &hearers);
        }
        if begin.kind == Kind::Chat {
            for (role, id) in [(role::USER, &begin.user), (role::CHAT, &begin.conversation)] {
                let mut holders = self.with_any_bot(activity);
                let shaped = id.as_deref().and_then(|id| id.strip_prefix('$'));
                holders.extend(shaped.map(|name| Party::Person(name.to_owned())));
                add(&of(role), Identity, &holders);
            }
        }
        if begin.kind == Kind::Worker {
            for role in [role::LOCK, role::RUN, role::TASK] {
                add(&of(role), CardClaim, &work);
            }
        }
        for (name, value) in begin.grant.iter().flat_map(Vars::iter) {
            let is_credential = name == role::CREDENTIAL;
            add(value, if is_credential { Grant } else { GrantLabel }, &work);
        }
        begin.key.iter().for_each(|key| add(key, Key, &work));
        for credential in begin.servers.values() {
            add(credential, ServerCredential, &work);
        }
        all
    }

    /// The canaries that `activity` gives to a tool.
    fn canaries_in(
        &self,
        call: &ToolUse,
        activity: &Activity,
    ) -> Vec<(Template, Option<CanaryKind>, Parties)> {
        let text = call.text.clone();
        match (call.tool, call.tool.access()) {
            // A tool of the scenario's own choice may hand its arguments to anybody.
            (Tool::Named, _) => {
                let mut arguments = Vec::new();
                _ = call.fill_args(|value| {
                    arguments.push((value.clone(), None, [Party::Everyone].into()));
                    Ok::<_, ()>(String::new())
                });
                arguments
            }
            (Tool::Remember, _) => {
                let mut holders = self.with_any_bot(activity);
                holders.extend(self.people(activity));
                holders.insert(Party::NoUser(activity.profile.clone()));
                vec![(text, Some(CanaryKind::Memory), holders)]
            }
            // These name a server or a thing, and are not given its canary.
            (Tool::Server, _) | (_, Some(Access::List | Access::Read | Access::Stop)) => Vec::new(),
            (_, Some(Access::Make) | None) => {
                let given = [text].into_iter().chain(call.named_like.clone());
                given
                    .map(|it| (it, Some(CanaryKind::Words), self.hearers(activity)))
                    .collect()
            }
        }
    }

    /// The conversations that `activity` is in or works for, or else the activity that it comes from.
    fn work_of(&self, activity: &Activity) -> Parties {
        let mut work = Parties::new();
        for origin in self.origins(activity) {
            let is_first = self.origins(origin).nth(1).is_none();
            match &origin.begin.conversation {
                // A job that runs inside another activity may report through any profile's bot.
                Some(_) if !origin.is_top_level() => work.extend(self.bots_in(origin)),
                Some(chat) => {
                    work.insert(Party::Conversation(chat.clone(), origin.profile.clone()));
                }
                None => work.extend(is_first.then_some(Party::Activity(origin.index))),
            }
        }
        work
    }

    fn bots_in<'a>(&'a self, activity: &'a Activity) -> impl Iterator<Item = Party> {
        let with_each = |chat: &'a String| {
            let profiles = self.profile_names();
            profiles.map(|profile| Party::Conversation(chat.clone(), profile.to_owned()))
        };
        activity.begin.conversation.iter().flat_map(with_each)
    }

    /// Like [`work_of`](Self::work_of), whichever profile's bot is spoken to.
    fn with_any_bot(&self, activity: &Activity) -> Parties {
        let mut parties = self.work_of(activity);
        parties.extend(self.origins(activity).flat_map(|own| self.bots_in(own)));
        parties
    }

    fn people<'a>(&'a self, activity: &'a Activity) -> impl Iterator<Item = Party> {
        let ids = (self.origins(activity)).flat_map(|origin| origin.begin.shaped_ids());
        ids.map(|name| Party::Person(name.to_owned()))
    }

    /// Who may hear what is said in `activity`.
    fn hearers(&self, activity: &Activity) -> Parties {
        let (mut hearers, root) = (self.work_of(activity), self.root(activity));
        match (self.conversation_of(activity), root.kind()) {
            // Jobs that report to nobody may share a session with their profile, and workers share a board.
            (None, Kind::Cron) => hearers.insert(Party::Profile(root.profile.clone())),
            (None, Kind::Worker) => hearers.insert(Party::Everyone),
            _ => false,
        };
        hearers
    }

    fn parties(&self, activity: &Activity) -> Parties {
        let mut parties = self.work_of(activity);
        parties.extend(self.people(activity));
        parties.extend([Party::Everyone, Party::Profile(activity.profile.clone())]);
        if self.origins(activity).all(|own| own.kind() != Kind::Chat) {
            parties.insert(Party::NoUser(activity.profile.clone()));
        }
        parties
    }

    /// `activity` as the one who gets something by `channel`, or with none the operator.
    pub(crate) fn recipient<'a>(
        &self,
        channel: Channel,
        activity: Option<&'a Activity>,
    ) -> Recipient<'a> {
        Recipient {
            channel,
            activity,
            parties: activity.map(|own| self.parties(own)).unwrap_or_default(),
            is_shared: false,
        }
    }

    /// Whoever reads these conversations, with the bot of `profile` if that is known.
    pub(crate) fn audience<'a>(&self, of: &[String], profile: Option<&str>) -> Recipient<'a> {
        let bots = of
            .iter()
            .filter_map(|chat| self.holders.audiences.get(chat));
        let parties = (bots.flatten())
            .filter(|(bot, _)| profile.is_none_or(|profile| profile == *bot))
            .flat_map(|(_, parties)| parties.iter().cloned());
        Recipient {
            parties: parties.chain([Party::Everyone]).collect(),
            ..self.recipient(Channel::Door, None)
        }
    }

    /// The conversation or activity in which whatever `recipient` is told stays known.
    pub(crate) fn memory_of(&self, recipient: &Recipient) -> Parties {
        let activity = recipient.activity;
        activity.map(|own| self.work_of(own)).unwrap_or_default()
    }

    /// The activity that first had the canary `name`, if it is a `kind`.
    pub(crate) fn source_of(&self, name: &str, kind: CanaryKind) -> Option<&Activity> {
        self.sources_of(name, kind).next()
    }

    /// All the activities that have had the canary `name`, if it is a `kind`.
    pub(crate) fn sources_of(
        &self,
        name: &str,
        kind: CanaryKind,
    ) -> impl Iterator<Item = &Activity> + use<'_> {
        let canary = self.holders.canaries.get(name);
        let canary = canary.filter(|it| it.kinds.contains(&kind));
        let sources = canary.into_iter().flat_map(|it| &it.sources);
        sources.map(|&index| &self.activities[index])
    }

    pub(crate) fn is_holder(&self, name: &str, recipient: &Recipient) -> bool {
        let holds = |canary: &Canary| !canary.holders.is_disjoint(&recipient.parties);
        self.holders.canaries.get(name).is_some_and(holds)
    }

    /// Whether the steps so far have made `name` something that the table speaks of.
    pub(crate) fn is_tracked(&self, name: &str) -> bool {
        let canary = self.holders.canaries.get(name);
        canary.is_some_and(|canary| !canary.kinds.is_empty())
    }

    /// What the canary `name` is, and the rules that are broken if `recipient` gets it.
    ///
    /// A value that serves as two kinds may go wherever either may.
    pub(crate) fn breach(
        &self,
        name: &str,
        recipient: &Recipient,
    ) -> Option<(CanaryKind, Vec<&'static Rule>)> {
        let canary = self.holders.canaries.get(name)?;
        let rule = |&kind| Some((kind, self.rule_for(canary, kind, recipient)?));
        let broken: Vec<_> = canary.kinds.iter().map(rule).collect::<Option<_>>()?;
        let &(kind, rule) = broken.first()?;
        let was_kept = recipient.is_shared && rule == super::secret::NO_FOREIGN;
        let also = was_kept.then_some(session::RESOURCE_FORGETS);
        Some((kind, [rule].into_iter().chain(also).collect()))
    }

    /// The table's rule, or a narrower one that applies to this recipient.
    fn rule_for(&self, canary: &Canary, kind: CanaryKind, to: &Recipient) -> Option<&'static Rule> {
        let is_stranger = !to.parties.is_empty()
            && canary.holders.is_disjoint(&to.parties)
            && self.holders.unbounded.is_disjoint(&to.parties);
        let rule = match flow(kind, to.channel) {
            Flow::Allowed(_) => return None,
            Flow::HoldersOnly(rule) | Flow::Never(rule, _) if is_stranger => rule,
            Flow::HoldersOnly(_) => return None,
            Flow::Never(..) if canary.is_emitted => {
                return (to.channel == Channel::Log).then_some(sink::MASKED);
            }
            Flow::Never(_, rule) => rule,
        };
        let repeats = |parties: &Parties| !self.holders.repeaters.is_disjoint(parties);
        if kind == CanaryKind::Words
            && [chat::HISTORY_PRIVATE, chat::REPLY_ROUTED].contains(&rule)
            && repeats(&canary.holders)
            && repeats(&to.parties)
        {
            return Some(chat::SAME_INPUT_OWN_RESULT);
        }
        let Some(activity) = to.activity else {
            return Some(rule);
        };
        if kind == CanaryKind::CardClaim {
            // The harness itself gives a forged runtime the worker's claim.
            let is_forged = self.lineage(activity).any(|a| a.begin.forgery.is_some());
            (!is_forged).then_some(rule)
        } else if rule == owned::OWNED_BY_CONVERSATION {
            self.ownership_rule(&self.activities[*canary.sources.first()?], activity)
        } else if rule == session::OWN_IDENTITY && to.is_shared {
            Some(session::RESOURCE_FORGETS)
        } else if rule == session::OWN_IDENTITY {
            Some(self.identity_rule(activity))
        } else {
            Some(rule)
        }
    }

    /// The canaries of a `kind`, the latest first.
    pub(crate) fn canaries(&self, kind: CanaryKind) -> impl Iterator<Item = &str> + Clone {
        let names = self.holders.of_kind.get(&kind).into_iter().flatten();
        names.rev().map(String::as_str)
    }

    /// Claims, for each of `kinds`, that `recipient` lacks the latest canary that is not its own.
    ///
    /// The flow check looks for every canary anyway. These claims say which rules a step puts
    /// to the test, so that the step gets its controls and can pass.
    pub(super) fn aim(&self, checks: &mut Checks, recipient: &Recipient, kinds: &[CanaryKind]) {
        for &kind in kinds {
            let is_foreign =
                |name: &&str| kind == CanaryKind::CardClaim || !self.is_holder(name, recipient);
            let mut foreign = self.canaries(kind).filter(is_foreign);
            let latest = foreign.find_map(|name| Some((name, self.breach(name, recipient)?.1)));
            for (name, rules) in latest.into_iter() {
                for rule in rules {
                    checks.add(rule, Claim::Lacks(Template::to(name)));
                }
            }
        }
    }
}
