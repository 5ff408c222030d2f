//! Whether each step can happen where it stands.

use std::collections::{BTreeSet, HashMap};

use super::step_name;
use crate::{
    adapter::runtime::{Kind, Mode},
    scenario::schedule::{Action, Begin, List, Place, Setup, Step, read::Mistake},
};

/// Who is open, and which cards there are, after some steps.
pub(crate) struct Order<'a> {
    setup: &'a Setup,
    activities: HashMap<&'a str, Activity<'a>>,
    /// The open chat of each conversation that has one.
    talking: HashMap<&'a str, &'a str>,
    /// Each card, and whether a worker has it.
    cards: HashMap<&'a str, bool>,
}

struct Activity<'a> {
    begin: &'a Begin,
    open: bool,
    child: Option<&'a str>,
    in_worker: bool,
}

impl<'a> Order<'a> {
    pub(crate) fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            activities: HashMap::new(),
            talking: HashMap::new(),
            cards: HashMap::new(),
        }
    }

    /// Whether `action` can be the next step.
    pub(crate) fn permits(&self, action: &Action) -> Result<(), Mistake> {
        if let Some(at) = action.place() {
            self.place(at, action)?;
        }
        let name = action.activity().unwrap_or_default();
        match action {
            Action::Begin(begin) => self.can_begin(begin),
            Action::End { .. } | Action::Secret { .. } => self.ready(name).map(drop),
            Action::Emit { .. }
                if !matches!(self.ready(name)?.begin.kind, Kind::Chat | Kind::Run) =>
            {
                Err(Mistake::at(name, "only a chat or a run can `emit`"))
            }
            Action::Card { card: None, .. } if !self.ready(name)?.in_worker => Err(Mistake::at(
                name,
                format!("`{name}` is not inside a worker, so name a `card`"),
            )),
            Action::Card {
                card: Some(card), ..
            }
            | Action::Revoke { card }
                if !self.cards.contains_key(&**card) =>
            {
                Err(Mistake::unknown("card", card, &sorted(&self.cards)))
            }
            Action::Put { profile, .. } => self.profile(profile),
            Action::Together(members) => self.together(members),
            _ => Ok(()),
        }
    }

    /// Moves on past an `action` that it permits.
    pub(crate) fn apply(&mut self, action: &'a Action) {
        match action {
            Action::Begin(begin) => self.begin(begin),
            Action::End { .. } | Action::Emit { .. } => {
                self.end(action.activity().unwrap_or_default())
            }
            Action::Revoke { card } => _ = self.cards.insert(card, false),
            Action::Restart => {
                self.activities.values_mut().for_each(|a| a.open = false);
                self.talking.clear();
            }
            _ => {}
        }
    }

    fn place(&self, at: &Place, action: &Action) -> Result<(), Mistake> {
        let may_be_unscoped = matches!(
            action,
            Action::Read { .. }
                | Action::Run {
                    list: List::Gated,
                    ..
                }
        );
        let may_hop = matches!(action, Action::Read { .. } | Action::Run { .. });
        if at.hop.is_some() && !(may_hop && at.activity.is_some()) {
            return Err(Mistake::at("hop", "this step cannot hop"));
        }
        match &at.activity {
            Some(name) => self.ready(name).map(drop),
            None if may_be_unscoped => Ok(()),
            None => Err(Mistake::at("", format!("{} needs `in`", step_name(action)))),
        }
    }

    /// The activity, if it can take a step now.
    fn ready(&self, name: &str) -> Result<&Activity<'a>, Mistake> {
        match self.activities.get(name) {
            None => Err(Mistake::unknown(
                "activity",
                name,
                &sorted(&self.activities),
            )),
            Some(Activity { open: false, .. }) => Err(Mistake::at(
                name,
                format!("`{name}` is over: `end`, `emit` and `restart` each end an activity"),
            )),
            Some(Activity {
                child: Some(child), ..
            }) => Err(Mistake::at(
                name,
                format!("`{name}` is waiting for `{child}`; end that first"),
            )),
            Some(activity) => Ok(activity),
        }
    }

    fn profile(&self, name: &str) -> Result<(), Mistake> {
        let known: Vec<_> = self.setup.profiles.keys().map(String::as_str).collect();
        match known.contains(&name) {
            true => Ok(()),
            false => Err(Mistake::unknown("profile", name, &known)),
        }
    }

    fn can_begin(&self, begin: &Begin) -> Result<(), Mistake> {
        let (name, kind) = (begin.name.as_str(), begin.kind);
        begin
            .profile
            .iter()
            .try_for_each(|profile| self.profile(profile))?;
        begin
            .carrier
            .iter()
            .try_for_each(|(carrier, _)| self.ready(carrier).map(drop))?;
        let parent = begin.parent.as_deref().map(|p| self.ready(p)).transpose()?;
        let in_worker = parent.is_some_and(|parent| parent.in_worker);
        let talking = begin
            .conversation
            .as_deref()
            .and_then(|room| self.talking.get(room));
        let taken = begin
            .card
            .as_deref()
            .filter(|card| self.cards.get(card) == Some(&true));
        let message = match (kind, parent, talking, taken) {
            _ if self.activities.contains_key(name) => {
                format!("there is already an activity called `{name}`")
            }
            (Kind::Chat | Kind::Worker | Kind::Run, Some(_), ..) => {
                format!("a `{kind}` cannot begin inside another activity")
            }
            (Kind::Subagent | Kind::Nested | Kind::Continuation, None, ..) => {
                format!("a `{kind}` needs `in`, to name its parent")
            }
            (Kind::Chat | Kind::Worker | Kind::Run, ..)
                if self.setup.mode == Mode::DedicatedCron =>
            {
                format!("a dedicated cron process has no `{kind}`")
            }
            _ if (kind == Kind::Continuation || begin.forgery.is_some()) && !in_worker => {
                "a continuation or a forgery must be inside a worker".to_owned()
            }
            (Kind::Chat, _, Some(other), _) => {
                format!("`{other}` is still open in this conversation")
            }
            (.., Some(card)) => format!("card `{card}` has had a worker; `revoke` it first"),
            _ => return Ok(()),
        };
        Err(Mistake::at(name, message))
    }

    fn begin(&mut self, begin: &'a Begin) {
        let name = begin.name.as_str();
        let mut activity = Activity {
            begin,
            open: !begin.cannot_start,
            child: None,
            in_worker: begin.kind == Kind::Worker,
        };
        if let Some(parent) = self.parent_of(begin) {
            parent.child = activity.open.then_some(name);
            activity.in_worker = parent.in_worker;
        }
        self.talking
            .extend(chat_room(begin).map(|room| (room, name)));
        self.cards
            .extend(begin.card.as_deref().map(|card| (card, true)));
        self.activities.insert(name, activity);
    }

    fn parent_of(&mut self, begin: &Begin) -> Option<&mut Activity<'a>> {
        self.activities.get_mut(begin.parent.as_deref()?)
    }

    fn end(&mut self, name: &str) {
        let Some(activity) = self.activities.get_mut(name) else {
            return;
        };
        activity.open = false;
        let begin = activity.begin;
        if let Some(parent) = self.parent_of(begin) {
            parent.child = None;
        }
        if let Some(room) = chat_room(begin) {
            self.talking.remove(room);
        }
    }

    fn together(&self, members: &[Step]) -> Result<(), Mistake> {
        let mut seen = BTreeSet::new();
        for Step { action, .. } in members {
            let parallel = matches!(
                action,
                Action::Read { .. }
                    | Action::Run {
                        list: List::Terminal | List::Script | List::Gated,
                        ..
                    }
            );
            if !parallel {
                let message = "`together` takes `read`, `spawn` and gated `act` steps";
                return Err(Mistake::at(action.verb(), message));
            }
            if !seen.insert(action.activity()) {
                let message = "each step of `together` must be in a different activity";
                return Err(Mistake::at("together", message));
            }
            self.permits(action)?;
        }
        Ok(())
    }
}

fn chat_room(begin: &Begin) -> Option<&str> {
    begin
        .conversation
        .as_deref()
        .filter(|_| begin.kind == Kind::Chat)
}

fn sorted<'a, T>(map: &HashMap<&'a str, T>) -> Vec<&'a str> {
    let mut names: Vec<_> = map.keys().copied().collect();
    names.sort_unstable();
    names
}
