//! Where a schedule stands after some of its steps. It knows no rule and no subject.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::schedule::{Action, Begin, LAUNCH_PROFILE, ProfileSpec, Setup, Template};
use crate::adapter::runtime::Kind;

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
        }
    }

    /// Moves on past an `action` that it [permits](Self::permits).
    pub(crate) fn apply(&mut self, action: &Action) {
        let actor = action
            .activity()
            .and_then(|name| self.by_name.get(name))
            .copied();
        match action {
            Action::Begin(begin) => self.begin(begin),
            Action::End { .. } | Action::Emit { .. } => actor.into_iter().for_each(|a| self.end(a)),
            Action::Secret { value, .. } => {
                if let Some(actor) = actor {
                    self.activities[actor].late_secrets.push(value.clone());
                }
            }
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
            Action::Read { .. }
            | Action::Run { .. }
            | Action::Card { .. }
            | Action::Scan(_)
            | Action::Together(_) => {}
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

    /// The open activities that are not waiting for a nested one.
    pub(crate) fn ready(&self) -> impl Iterator<Item = &Activity> {
        self.open().filter(|activity| activity.child.is_none())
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
        let parent = begin
            .parent
            .as_deref()
            .map(|name| &*self.named(name).profile);
        begin
            .profile
            .as_deref()
            .or(parent)
            .unwrap_or(LAUNCH_PROFILE)
    }

    fn begin(&mut self, begin: &Begin) {
        let index = self.activities.len();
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
