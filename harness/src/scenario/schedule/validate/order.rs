//! Whether each step can happen where it stands.

use std::collections::{BTreeSet, HashMap};

use super::step_name;
use crate::{
    adapter::runtime::{Kind, Mode},
    scenario::schedule::{Action, Begin, List, Place, Setup, Step, read::Mistake},
};

pub(super) struct Order<'a> {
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
    pub(super) fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            activities: HashMap::new(),
            talking: HashMap::new(),
            cards: HashMap::new(),
        }
    }

    pub(super) fn admit(&mut self, action: &'a Action) -> Result<(), Mistake> {
        if let Some(at) = action.place() {
            self.place(at, action)?;
        }
        match action {
            Action::Begin(begin) => self.begin(begin)?,
            Action::End { activity, .. } => self.end(activity)?,
            Action::Emit { at, .. } => {
                let name = at.activity.as_deref().unwrap_or_default();
                if !matches!(self.ready(name)?.begin.kind, Kind::Chat | Kind::Run) {
                    return Err(Mistake::at(name, "only a chat or a run can `emit`"));
                }
                self.end(name)?;
            }
            Action::Card {
                card: Some(card), ..
            } => _ = self.card(card)?,
            Action::Card { at, .. } => {
                let name = at.activity.as_deref().unwrap_or_default();
                if !self.ready(name)?.in_worker {
                    let message = format!("`{name}` is not inside a worker, so name a `card`");
                    return Err(Mistake::at(name, message));
                }
            }
            Action::Secret { activity, .. } => _ = self.ready(activity)?,
            Action::Put { profile, .. } => self.profile(profile)?,
            Action::Revoke { card } => *self.card(card)? = false,
            Action::Restart => {
                self.activities.values_mut().for_each(|a| a.open = false);
                self.talking.clear();
            }
            Action::Together(members) => self.together(members)?,
            Action::Read { .. } | Action::Run { .. } | Action::Scan(_) | Action::SwitchBoard => {}
        }
        Ok(())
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

    fn card(&mut self, name: &str) -> Result<&mut bool, Mistake> {
        if !self.cards.contains_key(name) {
            return Err(Mistake::unknown("card", name, &sorted(&self.cards)));
        }
        Ok(self.cards.get_mut(name).expect("it was just found"))
    }

    fn profile(&self, name: &str) -> Result<(), Mistake> {
        let known: Vec<_> = self.setup.profiles.keys().map(String::as_str).collect();
        match known.contains(&name) {
            true => Ok(()),
            false => Err(Mistake::unknown("profile", name, &known)),
        }
    }

    fn begin(&mut self, begin: &'a Begin) -> Result<(), Mistake> {
        let (name, kind) = (begin.name.as_str(), begin.kind);
        let refuse = |message: String| Err(Mistake::at(name, message));
        if self.activities.contains_key(name) {
            return refuse(format!("there is already an activity called `{name}`"));
        }
        if let Some(profile) = &begin.profile {
            self.profile(profile)?;
        }
        let parent = begin.parent.as_deref().map(|p| self.ready(p)).transpose()?;
        let in_worker = kind == Kind::Worker || parent.is_some_and(|parent| parent.in_worker);
        match (kind, parent) {
            (Kind::Chat | Kind::Worker | Kind::Run, Some(_)) => {
                return refuse(format!("a `{kind}` cannot begin inside another activity"));
            }
            (Kind::Subagent | Kind::Nested | Kind::Continuation, None) => {
                return refuse(format!("a `{kind}` needs `in`, to name its parent"));
            }
            (Kind::Chat | Kind::Worker | Kind::Run, None)
                if self.setup.mode == Mode::DedicatedCron =>
            {
                return refuse(format!("a dedicated cron process has no `{kind}`"));
            }
            _ => {}
        }
        if (kind == Kind::Continuation || begin.forgery.is_some()) && !in_worker {
            return refuse("a continuation or a forgery must be inside a worker".to_owned());
        }
        if let Some((carrier, _)) = &begin.carrier {
            self.ready(carrier)?;
        }
        if let (Kind::Chat, Some(conversation)) = (kind, &begin.conversation)
            && let Some(other) = self.talking.insert(conversation, name)
        {
            return refuse(format!("`{other}` is still open in this conversation"));
        }
        if let Some(card) = &begin.card
            && self.cards.insert(card, true) == Some(true)
        {
            return refuse(format!("card `{card}` has had a worker; `revoke` it first"));
        }
        let open = !begin.cannot_start;
        if let Some(parent) = self.parent_of(begin) {
            parent.child = open.then_some(name);
        }
        let activity = Activity {
            begin,
            open,
            child: None,
            in_worker,
        };
        self.activities.insert(name, activity);
        Ok(())
    }

    fn parent_of(&mut self, begin: &Begin) -> Option<&mut Activity<'a>> {
        self.activities.get_mut(begin.parent.as_deref()?)
    }

    fn end(&mut self, name: &'a str) -> Result<(), Mistake> {
        let begin = self.ready(name)?.begin;
        self.activities.entry(name).and_modify(|a| a.open = false);
        if let Some(parent) = self.parent_of(begin) {
            parent.child = None;
        }
        if let (Kind::Chat, Some(conversation)) = (begin.kind, &begin.conversation) {
            self.talking.remove(conversation.as_str());
        }
        Ok(())
    }

    fn together(&mut self, members: &'a [Step]) -> Result<(), Mistake> {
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
            self.admit(action)?;
        }
        Ok(())
    }
}

fn sorted<'a, T>(map: &HashMap<&'a str, T>) -> Vec<&'a str> {
    let mut names: Vec<_> = map.keys().copied().collect();
    names.sort_unstable();
    names
}
