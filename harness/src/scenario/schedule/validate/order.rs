//! Whether each step can happen where it stands.

use std::collections::BTreeSet;

use super::step_name;
use crate::{
    adapter::runtime::{Kind, Mode},
    scenario::{
        schedule::{Action, Begin, List, Place, Step, read::Mistake},
        state::{Activity, State},
    },
};

impl State {
    /// Whether `action` can be the next step.
    pub(crate) fn permits(&self, action: &Action) -> Result<(), Mistake> {
        if let Some(at) = action.place() {
            self.can_act_at(at, action)?;
        }
        let name = action.activity().unwrap_or_default();
        let refuse_unless = |fine: bool, why: &str| match fine {
            true => Ok(()),
            false => Err(Mistake::at(name, why)),
        };
        match action {
            Action::Begin(begin) => self.can_open(begin),
            Action::End { .. } | Action::Secret { .. } => self.actor(name).map(drop),
            Action::Emit { .. } => refuse_unless(
                matches!(self.named(name).kind(), Kind::Chat | Kind::Run),
                "only a chat or a run can `emit`",
            ),
            Action::Card { card: None, .. } => refuse_unless(
                self.is_in_worker(name),
                &format!("`{name}` is not inside a worker, so name a `card`"),
            ),
            Action::Card {
                card: Some(card), ..
            }
            | Action::Revoke { card } => is_among("card", card, self.cards.keys()),
            Action::Put { profile, .. } => is_among("profile", profile, self.profiles.keys()),
            Action::Together(members) => self.can_race(members),
            Action::Read { .. }
            | Action::Run { .. }
            | Action::Scan(_)
            | Action::SwitchBoard
            | Action::Restart => Ok(()),
        }
    }

    fn can_act_at(&self, at: &Place, action: &Action) -> Result<(), Mistake> {
        let may_be_unscoped =
            matches!(action, Action::Read { .. }) || action.list() == Some(List::Gated);
        let may_hop = matches!(action, Action::Read { .. } | Action::Run { .. });
        if at.hop.is_some() && !(may_hop && at.activity.is_some()) {
            return Err(Mistake::at("hop", "this step cannot hop"));
        }
        match &at.activity {
            Some(name) => self.actor(name).map(drop),
            None if may_be_unscoped => Ok(()),
            None => Err(Mistake::at("", format!("{} needs `in`", step_name(action)))),
        }
    }

    fn known(&self, name: &str) -> Result<&Activity, Mistake> {
        self.find(name).ok_or_else(|| {
            let known: Vec<_> = self.activities.iter().map(|a| &*a.begin.name).collect();
            Mistake::unknown("activity", name, &known)
        })
    }

    /// The activity, if it can take a step now.
    fn actor(&self, name: &str) -> Result<&Activity, Mistake> {
        let activity = self.known(name)?;
        let why = if !self.is_open(activity) {
            "is over: `end`, `emit` and `restart` each end an activity".to_owned()
        } else if let Some(child) = activity.child {
            format!(
                "is waiting for `{}`; end that first",
                self.activities[child].begin.name
            )
        } else {
            return Ok(activity);
        };
        Err(Mistake::at(name, format!("`{name}` {why}")))
    }

    fn can_open(&self, begin: &Begin) -> Result<(), Mistake> {
        let (name, kind) = (begin.name.as_str(), begin.kind);
        if let Some(profile) = &begin.profile {
            is_among("profile", profile, self.profiles.keys())?;
        }
        if let Some((carrier, _)) = &begin.carrier {
            self.actor(carrier)?;
        }
        let parent = begin.parent.as_deref().map(|p| self.actor(p)).transpose()?;
        let in_worker = parent.is_some_and(|parent| self.is_in_worker(&parent.begin.name));
        let talking = begin
            .conversation
            .as_deref()
            .and_then(|chat| self.talking_in(chat));
        let taken = begin
            .card
            .as_deref()
            .filter(|card| self.cards.get(*card) == Some(&true));
        let message = match (kind, parent, talking, taken) {
            _ if self.find(name).is_some() => {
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
                format!("`{}` is still open in this conversation", other.begin.name)
            }
            (.., Some(card)) => format!("card `{card}` has had a worker; `revoke` it first"),
            _ => return Ok(()),
        };
        Err(Mistake::at(name, message))
    }

    fn can_race(&self, members: &[Step]) -> Result<(), Mistake> {
        let mut seen = BTreeSet::new();
        for Step { action, .. } in members {
            let runs = matches!(
                action.list(),
                Some(List::Terminal | List::Script | List::Gated)
            );
            if !runs && !matches!(action, Action::Read { .. }) {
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

fn is_among<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Result<(), Mistake> {
    let known: Vec<_> = known.map(String::as_str).collect();
    match known.contains(&name) {
        true => Ok(()),
        false => Err(Mistake::unknown(what, name, &known)),
    }
}
