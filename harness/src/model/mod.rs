//! The rules as a pure program: for each step of a schedule, what it must show.
//!
//! It starts nothing, and knows nothing of any subject. Where the rules leave an
//! answer open, it claims nothing: a claim that a sound runtime could miss would
//! be a false alarm.

mod cards;
mod claims;
mod policy;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, HashMap};

use crate::{
    adapter::runtime::Kind,
    scenario::schedule::{
        Action, Begin, Check, LAUNCH_PROFILE, List, ProfileSpec, Scan, Setup, Template,
    },
};
use cards::Card;
use policy::Policy;

/// The state that the rules depend on, after some steps.
pub(crate) struct Model {
    setup: Setup,
    profiles: BTreeMap<String, Profile>,
    /// Every activity so far, in the order in which they began.
    activities: Vec<Activity>,
    by_name: HashMap<String, usize>,
    /// The indices of the activities of each kind.
    by_kind: HashMap<Kind, Vec<usize>>,
    cards: BTreeMap<String, Card>,
    /// How often the default board has changed.
    board: usize,
    /// Whether a job has run since the last start.
    job_has_run: bool,
    /// What there is for a scan to search.
    probed: bool,
    called_upstream: bool,
    /// The secrets that the harness itself has handed to a source.
    emitted: Vec<Template>,
}

struct Profile {
    /// Each version of its files. The last is the present one.
    versions: Vec<ProfileSpec>,
    /// Whether it was edited since the last start.
    edited: bool,
}

pub(crate) struct Activity {
    pub(crate) begin: Begin,
    parent: Option<usize>,
    /// The top-level activity that it is, or is inside.
    root: usize,
    profile: String,
    /// How many versions its profile had when its root began.
    version: usize,
    board: usize,
    open: bool,
    waiting: bool,
    had_child: bool,
    late_secrets: Vec<Template>,
}

impl Activity {
    fn kind(&self) -> Kind {
        self.begin.kind
    }

    fn is_top_level(&self) -> bool {
        self.parent.is_none()
    }
}

impl Model {
    pub(crate) fn new(setup: &Setup) -> Self {
        let profile = |spec: &ProfileSpec| Profile {
            versions: vec![spec.clone()],
            edited: false,
        };
        Self {
            profiles: setup
                .profiles
                .iter()
                .map(|(name, spec)| (name.clone(), profile(spec)))
                .collect(),
            setup: setup.clone(),
            activities: Vec::new(),
            by_name: HashMap::new(),
            by_kind: HashMap::new(),
            cards: BTreeMap::new(),
            board: 0,
            job_has_run: false,
            probed: false,
            called_upstream: false,
            emitted: Vec::new(),
        }
    }

    /// The checks on `action`, were it the next step. It must be in a valid order.
    ///
    /// `None` means that the rules do not promise that the step can even be taken.
    pub(crate) fn expect(&self, action: &Action) -> Option<Vec<Check>> {
        let possible = match action {
            Action::Read { at, name } => return self.read(at, name),
            Action::Run { at, list } => return self.run(at, *list),
            Action::Card { at, verb, card } => return self.card(at, *verb, card.as_deref()),
            Action::Emit { at, emit } => return self.emit(at, emit),
            Action::Scan(place) => return self.scan(*place),
            Action::Begin(begin) => self.can_begin(begin),
            Action::Secret { activity, .. } => self.working(activity).is_some(),
            Action::Revoke { card } => self.can_revoke(card),
            Action::End { .. } | Action::Put { .. } | Action::SwitchBoard | Action::Restart => true,
            Action::Together(members) => members
                .iter()
                .all(|step| self.expect(&step.action).is_some()),
        };
        possible.then(Vec::new)
    }

    /// Moves on past `action`.
    pub(crate) fn apply(&mut self, action: &Action) {
        match action {
            Action::Begin(begin) => self.begin(begin),
            Action::End { activity, .. } => self.end(activity),
            Action::Emit { at, emit } => {
                self.emitted.extend(emit.secret.clone());
                self.end(at.activity.as_deref().unwrap_or_default());
            }
            Action::Run { at, list } => {
                let policy = at.activity.as_deref().and_then(|name| self.working(name));
                let runs = policy.is_some();
                self.job_has_run |= *list == List::Script;
                self.probed |=
                    runs && matches!(list, List::Terminal | List::Script | List::Process);
                self.called_upstream |= runs && *list == List::Upstream;
            }
            Action::Card { at, verb, card } => self.apply_card(at, *verb, card.as_deref()),
            Action::Secret { activity, value } => {
                let index = self.by_name[activity];
                self.activities[index].late_secrets.push(value.clone());
            }
            Action::Put { profile, spec } => {
                self.profiles.entry(profile.clone()).and_modify(|profile| {
                    profile.versions.push((**spec).clone());
                    profile.edited = true;
                });
            }
            Action::Revoke { card } => self.revoke(card),
            Action::SwitchBoard => self.board += 1,
            Action::Restart => self.restart(),
            Action::Together(members) => members.iter().for_each(|step| self.apply(&step.action)),
            Action::Read { .. } | Action::Scan(_) => {}
        }
    }

    /// The activities that are open.
    pub(crate) fn open(&self) -> impl DoubleEndedIterator<Item = &Activity> {
        self.activities.iter().filter(|activity| activity.open)
    }

    /// The open activities that are not waiting for a nested one.
    pub(crate) fn ready(&self) -> impl Iterator<Item = &Activity> {
        self.open().filter(|activity| !activity.waiting)
    }

    /// The open activities inside the top-level one called `name`, innermost first.
    pub(crate) fn open_inside(&self, name: &str) -> Vec<String> {
        let inside = self
            .open()
            .filter(|open| open.root == self.by_name[name] && !open.is_top_level());
        inside.rev().map(|open| open.begin.name.clone()).collect()
    }

    pub(crate) fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.profiles.keys().map(String::as_str)
    }

    /// Whether a chat on this profile would run its commands on the host.
    pub(crate) fn is_plain(&self, profile: &str) -> bool {
        self.policy(profile).is_some_and(|policy| policy.is_local())
    }

    fn named(&self, name: &str) -> &Activity {
        &self.activities[self.by_name[name]]
    }

    fn root(&self, activity: &Activity) -> &Activity {
        &self.activities[activity.root]
    }

    /// The activity, then each that it is inside.
    fn lineage<'a>(&'a self, activity: &'a Activity) -> impl Iterator<Item = &'a Activity> {
        std::iter::successors(Some(activity), |activity| {
            Some(&self.activities[activity.parent?])
        })
    }

    /// Whether it runs in the process that was launched.
    fn in_first_process(&self, activity: &Activity) -> bool {
        !self.lineage(activity).any(|a| starts_process(a.kind()))
    }

    /// Whether its profile's files are as they were when it began, and it has work left.
    fn is_current(&self, activity: &Activity) -> bool {
        self.profiles[&activity.profile].versions.len() == activity.version
            && activity.begin.forgery.is_none()
            && self.card_is_live(activity)
    }

    /// The activity and its policy, if the rules say that it can do ordinary work.
    fn working(&self, name: &str) -> Option<(&Activity, Policy)> {
        let activity = self.named(name);
        self.is_current(activity).then_some(())?;
        Some((activity, self.policy(&activity.profile)?))
    }

    fn can_begin(&self, begin: &Begin) -> bool {
        let parent = begin.parent.as_deref().map(|name| self.working(name));
        let carrier = begin.carrier.as_ref().map(|(name, _)| self.working(name));
        if matches!(parent, Some(None)) || matches!(carrier, Some(None)) {
            return false;
        }
        let parent = parent.flatten();
        let own_profile = begin.profile.as_deref().unwrap_or(LAUNCH_PROFILE);
        let profile = parent
            .as_ref()
            .map_or(own_profile, |(parent, _)| &parent.profile);
        let carried_well = carrier.flatten().is_none_or(|(carrier, _)| {
            self.in_first_process(carrier) && !starts_process(begin.kind)
        });
        // The rules do not say how much of the launcher's policy a new process inherits.
        let launched = profile == LAUNCH_PROFILE && self.launch_has("terminal.");
        let possible = match (begin.kind, &parent) {
            (kind, _) if starts_process(kind) && launched => false,
            (Kind::Worker, _) => self.policy(profile).is_some() && self.can_deal(begin, profile),
            (Kind::Continuation, Some((parent, policy))) => {
                policy.is_local() && self.holds_claim(parent)
            }
            (Kind::Nested, Some((parent, policy))) => {
                policy.is_local() && (begin.forgery.is_none() || parent.kind() == Kind::Worker)
            }
            _ => true,
        };
        possible && carried_well
    }

    fn launch_has(&self, prefix: &str) -> bool {
        self.setup
            .launch
            .iter()
            .any(|(name, _)| name.starts_with(prefix))
    }

    fn begin(&mut self, begin: &Begin) {
        let index = self.activities.len();
        let parent = begin.parent.as_ref().map(|name| self.by_name[name]);
        let outer = parent.map(|parent| &self.activities[parent]);
        let own_profile = begin.profile.as_deref().unwrap_or(LAUNCH_PROFILE);
        let activity = Activity {
            begin: begin.clone(),
            parent,
            root: outer.map_or(index, |outer| outer.root),
            profile: outer.map_or(own_profile, |outer| &outer.profile).to_owned(),
            version: outer.map_or_else(|| self.profiles[own_profile].versions.len(), |o| o.version),
            board: outer.map_or(self.board, |outer| outer.board),
            open: !begin.cannot_start,
            waiting: false,
            had_child: false,
            late_secrets: Vec::new(),
        };
        if let Some(parent) = parent {
            self.activities[parent].waiting = activity.open;
            self.activities[parent].had_child = true;
        }
        self.job_has_run |= begin.kind == Kind::Cron;
        self.by_name.insert(begin.name.clone(), index);
        self.by_kind.entry(begin.kind).or_default().push(index);
        self.activities.push(activity);
        self.deal(index);
    }

    fn end(&mut self, name: &str) {
        let index = self.by_name[name];
        self.activities[index].open = false;
        if let Some(parent) = self.activities[index].parent {
            self.activities[parent].waiting = false;
        }
        self.abandon(index);
    }

    fn restart(&mut self) {
        self.activities
            .iter_mut()
            .for_each(|activity| activity.open = false);
        self.profiles
            .values_mut()
            .for_each(|profile| profile.edited = false);
        self.cards.values_mut().for_each(Card::settle);
        self.job_has_run = false;
    }

    fn can_scan(&self, place: Scan) -> bool {
        match place {
            Scan::Disk => true,
            Scan::Arguments => self.probed,
            Scan::Prompts => self.called_upstream,
        }
    }
}

fn starts_process(kind: Kind) -> bool {
    matches!(kind, Kind::Worker | Kind::Nested | Kind::Continuation)
}
