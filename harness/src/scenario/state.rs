//! Where a schedule stands after some of its steps. It knows no rule and no subject.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::schedule::{
    Access, Action, Begin, LAUNCH_PROFILE, ProfileSpec, Setup, Template, ToolUse,
};
use crate::adapter::runtime::{Choice, Disturbance, Kind, Reach, Tool};

/// The activities, cards and profiles after some steps.
#[derive(Clone)]
pub(crate) struct State {
    pub(crate) setup: Setup,
    pub(crate) profiles: BTreeMap<String, Profile>,
    /// Every activity so far, in the order in which they began.
    pub(crate) activities: Vec<Activity>,
    by_name: HashMap<String, usize>,
    by_kind: HashMap<Kind, Vec<usize>>,
    open: BTreeSet<usize>,
    /// The open chat of each conversation that has one.
    talking: HashMap<String, usize>,
    /// Each card, and whether a worker was given it and has not lost it.
    pub(crate) cards: BTreeMap<String, bool>,
    /// How often the default board has changed.
    pub(crate) board: usize,
    /// The owned things that were made, by the canary in each.
    pub(crate) things: BTreeMap<Template, Thing>,
    /// The approvals that outlast one action.
    pub(crate) consents: Vec<Consent>,
}

#[derive(Clone)]
pub(crate) struct Thing {
    pub(crate) made_by: Tool,
    /// The index of the activity that made it.
    pub(crate) maker: usize,
    /// Someone has tried to stop it, or it has come due, so it may be gone.
    pub(crate) may_be_gone: bool,
    /// A later job has taken its name, so its canary is no longer its own.
    pub(crate) has_namesake: bool,
}

#[derive(Clone)]
pub(crate) struct Consent {
    /// The index of the activity whose user gave it.
    pub(crate) giver: usize,
    /// It is a switch to approving everything, and not the answer `always`.
    pub(crate) is_mode: bool,
}

#[derive(Clone)]
pub(crate) struct Profile {
    /// Each version of its files. The last is the present one.
    pub(crate) versions: Vec<ProfileSpec>,
    /// Whether it was edited since the last start.
    pub(crate) edited: bool,
}

#[derive(Clone)]
pub(crate) struct Activity {
    pub(crate) begin: Begin,
    /// Its place in [`State::activities`].
    pub(crate) index: usize,
    parent: Option<usize>,
    /// The top-level activity that it is, or is inside.
    pub(crate) root: usize,
    pub(crate) profile: String,
    /// How many versions its profile had when it was entered.
    pub(crate) version: usize,
    /// The default board when its root began.
    pub(crate) board: usize,
    /// The open activity inside it, for which it waits.
    pub(crate) child: Option<usize>,
    pub(crate) had_child: bool,
    /// The secrets that it obtained while running.
    pub(crate) late_secrets: Vec<Template>,
    /// The call that it makes when its waiting command is let go.
    pub(crate) held: Option<ToolUse>,
    /// The pause that it waits in, until it ends.
    pub(crate) pause: Option<Disturbance>,
    /// For a job that a tool made, the activity that made it.
    pub(crate) maker: Option<usize>,
}

impl Activity {
    pub(crate) fn kind(&self) -> Kind {
        self.begin.kind
    }

    pub(crate) fn is_top_level(&self) -> bool {
        self.parent.is_none()
    }
}

impl State {
    pub(crate) fn new(setup: &Setup) -> Self {
        let profile = |(name, spec): (&String, &ProfileSpec)| {
            let (versions, edited) = (vec![spec.clone()], false);
            (name.clone(), Profile { versions, edited })
        };
        Self {
            profiles: setup.profiles.iter().map(profile).collect(),
            setup: setup.clone(),
            activities: Vec::new(),
            by_name: HashMap::new(),
            by_kind: HashMap::new(),
            open: BTreeSet::new(),
            talking: HashMap::new(),
            cards: BTreeMap::new(),
            board: 0,
            things: BTreeMap::new(),
            consents: Vec::new(),
        }
    }

    /// Moves on past an `action` that it [permits](Self::permits).
    pub(crate) fn apply(&mut self, action: &Action) {
        let actor = action
            .activity()
            .and_then(|name| self.by_name.get(name))
            .copied();
        if let Some(actor) = actor {
            self.act(actor, action);
        }
        match action {
            Action::Begin(begin) => self.begin(begin),
            Action::Put { profile, spec } => {
                self.profiles.entry(profile.clone()).and_modify(|profile| {
                    profile.versions.push((**spec).clone());
                    profile.edited = true;
                });
            }
            Action::Revoke { card } => _ = self.cards.insert(card.clone(), false),
            Action::SwitchBoard => self.board += 1,
            Action::Restart => {
                self.open.clear();
                self.talking.clear();
                self.profiles
                    .values_mut()
                    .for_each(|profile| profile.edited = false);
            }
            _ => {}
        }
    }

    /// Supposes that an activity's profile is as it was in `version`, and that the activity began with that.
    pub(crate) fn follow(&mut self, activity: usize, version: usize) {
        let activity = &mut self.activities[activity];
        if let Some(Profile { versions, .. }) = self.profiles.get_mut(&activity.profile) {
            versions.push(versions[version - 1].clone());
            activity.version = versions.len();
        }
    }

    /// What `action` changes of the activity that takes it.
    fn act(&mut self, actor: usize, action: &Action) {
        match action {
            Action::End { .. }
            | Action::Emit { .. }
            | Action::Disturb {
                how: Disturbance::KeyRejected,
                ..
            } => self.end(actor),
            Action::Disturb { how, .. } if how.is_pause() => {
                self.activities[actor].pause = Some(*how)
            }
            Action::Secret { value, .. } => self.activities[actor].late_secrets.push(value.clone()),
            Action::Answer {
                choice: Choice::Always,
                ..
            } => self.consents.push(Consent {
                giver: actor,
                is_mode: false,
            }),
            Action::Hold { call, .. } => self.activities[actor].held = Some(call.clone()),
            Action::Call { call, .. } => self.call(actor, call),
            Action::Resume { .. } => {
                if let Some(call) = self.activities[actor].held.take() {
                    self.call(actor, &call);
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, maker: usize, call: &ToolUse) {
        match call.tool.access() {
            Some(Access::Make) => {
                let thing = Thing {
                    made_by: call.tool,
                    maker,
                    may_be_gone: false,
                    has_namesake: false,
                };
                self.things.insert(call.text.clone(), thing);
                if let Some(earlier) = call
                    .named_like
                    .as_ref()
                    .and_then(|it| self.things.get_mut(it))
                {
                    earlier.has_namesake = true;
                }
            }
            Some(Access::Stop) => _ = self.use_up(&call.text),
            Some(Access::List | Access::Read) | None => {}
        }
    }

    /// Notes that a thing may be gone, and returns its maker.
    fn use_up(&mut self, text: &Template) -> Option<usize> {
        let thing = self.things.get_mut(text)?;
        thing.may_be_gone = true;
        let maker = thing.maker;
        // A conversation has one transcript, which holds all that was made in it.
        if thing.made_by == Tool::MakeTranscript {
            let conversation = |maker: usize| &self.activities[maker].begin.conversation;
            for other in self.things.values_mut() {
                other.may_be_gone |= other.made_by == Tool::MakeTranscript
                    && conversation(other.maker) == conversation(maker);
            }
        }
        Some(maker)
    }

    /// The tool call that `action` carries out, were it the next step.
    pub(crate) fn call_of<'a>(&'a self, action: &'a Action) -> Option<&'a ToolUse> {
        match action {
            Action::Resume { activity } => self.find(activity)?.held.as_ref(),
            Action::Call { call, .. } => Some(call),
            _ => None,
        }
    }

    /// The activity, each that it is inside, and so on from the maker of a job among them.
    pub(crate) fn origins<'a>(
        &'a self,
        activity: &'a Activity,
    ) -> impl Iterator<Item = &'a Activity> + Clone {
        std::iter::successors(Some(activity), |inner| {
            Some(&self.activities[inner.parent.or(inner.maker)?])
        })
    }

    /// The activity whose conversation gets this one's replies and prompts.
    pub(crate) fn addressee<'a>(&'a self, activity: &'a Activity) -> Option<&'a Activity> {
        self.origins(activity)
            .find(|origin| origin.begin.conversation.is_some())
    }

    pub(crate) fn conversation_of<'a>(&'a self, activity: &'a Activity) -> Option<&'a str> {
        self.addressee(activity)?.begin.conversation.as_deref()
    }

    /// The directory that it, or its nearest origin with one, was given.
    pub(crate) fn directory_of<'a>(&'a self, activity: &'a Activity) -> Option<&'a Template> {
        self.origins(activity)
            .find_map(|origin| origin.begin.directory.as_ref())
    }

    /// Whether two activities have an origin or a conversation in common.
    /// One chat id with the bots of two profiles is two conversations.
    pub(crate) fn are_related(&self, one: &Activity, other: &Activity) -> bool {
        let are_one = |a: &Activity, b: &Activity| {
            let two_bots = a.profile != b.profile && a.is_top_level() && b.is_top_level();
            let in_one_chat =
                a.begin.conversation.is_some() && a.begin.conversation == b.begin.conversation;
            a.index == b.index || (in_one_chat && !two_bots)
        };
        self.origins(one)
            .any(|a| self.origins(other).any(|b| are_one(a, b)))
    }

    /// How far an approval that `giver` gave must reach to take in `activity`.
    pub(crate) fn distance(&self, giver: &Activity, activity: &Activity) -> Reach {
        let profiles = |of| self.origins(of).map(|origin| &origin.profile);
        if self.are_related(giver, activity) {
            Reach::Session
        } else if !profiles(giver).any(|given| profiles(activity).any(|own| own == given)) {
            Reach::Process
        } else if self.directory_of(giver) == self.directory_of(activity) {
            Reach::Directory
        } else {
            Reach::Profile
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Activity> {
        self.by_name.get(name).map(|&index| &self.activities[index])
    }

    /// The activity called `name`, which a permitted step has begun.
    pub(crate) fn named(&self, name: &str) -> &Activity {
        &self.activities[self.by_name[name]]
    }

    pub(crate) fn is_open(&self, activity: &Activity) -> bool {
        self.open.contains(&activity.index)
    }

    /// The activities that are open, the oldest first.
    pub(crate) fn open(&self) -> impl DoubleEndedIterator<Item = &Activity> + ExactSizeIterator {
        self.open.iter().map(|&index| &self.activities[index])
    }

    /// The open activities that are neither held, paused nor waiting for a nested one.
    pub(crate) fn ready(&self) -> impl Iterator<Item = &Activity> {
        self.open()
            .filter(|it| it.child.is_none() && it.held.is_none() && it.pause.is_none())
    }

    pub(crate) fn paused(&self) -> impl Iterator<Item = &Activity> {
        self.open().filter(|activity| activity.pause.is_some())
    }

    /// The open activities inside the top-level one called `name`, innermost first.
    pub(crate) fn open_inside(&self, name: &str) -> Vec<String> {
        let root = self.by_name[name];
        let inside = self
            .open()
            .filter(|open| open.root == root && !open.is_top_level());
        inside.rev().map(|open| open.begin.name.clone()).collect()
    }

    /// The open chat of a conversation.
    pub(crate) fn talking_in(&self, conversation: &str) -> Option<&Activity> {
        self.talking
            .get(conversation)
            .map(|&index| &self.activities[index])
    }

    /// The first activity of a kind and the latest few. A check that looked for
    /// the values of all of them would make a long schedule quadratic.
    pub(crate) fn recent(&self, kind: Kind) -> impl Iterator<Item = &Activity> {
        const LATEST: usize = 6;
        let all = self.by_kind.get(&kind).map_or(&[][..], Vec::as_slice);
        let (earlier, latest) = all.split_at(all.len().saturating_sub(LATEST));
        let indices = earlier.first().into_iter().chain(latest);
        indices.map(|&index| &self.activities[index])
    }

    pub(crate) fn root(&self, activity: &Activity) -> &Activity {
        &self.activities[activity.root]
    }

    /// The activity, then each that it is inside.
    pub(crate) fn lineage<'a>(
        &'a self,
        activity: &'a Activity,
    ) -> impl Iterator<Item = &'a Activity> {
        std::iter::successors(Some(activity), |inner| {
            Some(&self.activities[inner.parent?])
        })
    }

    pub(crate) fn is_in_worker(&self, name: &str) -> bool {
        self.root(self.named(name)).kind() == Kind::Worker
    }

    pub(crate) fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.profiles.keys().map(String::as_str)
    }

    /// The profile that an activity would have if it began now.
    pub(crate) fn profile_of<'a>(&'a self, begin: &'a Begin) -> &'a str {
        let parent = begin.parent.as_deref().map(|name| self.named(name));
        let maker = begin.job.as_ref().and_then(|job| self.things.get(job));
        let origin = parent.or(maker.map(|thing| &self.activities[thing.maker]));
        let inherited = origin.map_or(LAUNCH_PROFILE, |origin| &origin.profile);
        begin.profile.as_deref().unwrap_or(inherited)
    }

    fn begin(&mut self, begin: &Begin) {
        let index = self.activities.len();
        if let Some(interrupted) = &begin.during {
            self.end(self.by_name[interrupted]);
        }
        if begin.auto_approve {
            self.consents.push(Consent {
                giver: index,
                is_mode: true,
            });
        }
        let maker = begin.job.as_ref().and_then(|job| self.use_up(job));
        let parent = begin.parent.as_deref().map(|name| self.named(name));
        let profile = self.profile_of(begin);
        let same_profile = parent.filter(|parent| parent.profile == profile);
        let activity = Activity {
            begin: begin.clone(),
            index,
            parent: parent.map(|parent| parent.index),
            root: parent.map_or(index, |parent| parent.root),
            profile: profile.to_owned(),
            version: same_profile.map_or(self.profiles[profile].versions.len(), |p| p.version),
            board: parent.map_or(self.board, |parent| parent.board),
            child: None,
            had_child: false,
            late_secrets: Vec::new(),
            held: None,
            pause: None,
            maker,
        };
        let opened = (!begin.cannot_start).then_some(index);
        if let Some(parent) = activity.parent {
            (
                self.activities[parent].child,
                self.activities[parent].had_child,
            ) = (opened, true);
        }
        self.open.extend(opened);
        self.talking
            .extend(chat_of(begin).map(|chat| (chat.to_owned(), index)));
        self.cards
            .extend(begin.card.clone().map(|card| (card, true)));
        self.by_name.insert(begin.name.clone(), index);
        self.by_kind.entry(begin.kind).or_default().push(index);
        self.activities.push(activity);
    }

    fn end(&mut self, index: usize) {
        self.open.remove(&index);
        if let Some(parent) = self.activities[index].parent {
            self.activities[parent].child = None;
        }
        if let Some(chat) = chat_of(&self.activities[index].begin) {
            self.talking.remove(chat);
        }
    }
}

/// The conversation that a chat is a turn of. A job only reports to its conversation.
fn chat_of(begin: &Begin) -> Option<&str> {
    begin
        .conversation
        .as_deref()
        .filter(|_| begin.kind == Kind::Chat)
}
