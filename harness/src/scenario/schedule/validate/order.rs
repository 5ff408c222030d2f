//! Whether each step can happen where it stands.

use std::collections::BTreeSet;

use super::step_name;
use crate::{
    adapter::runtime::{Kind, Mode, Tool},
    scenario::{
        schedule::{
            Access, Action, Begin, Emit, List, Place, Scan, Step, Template, ToolUse, read::Mistake,
        },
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
            Action::End { .. } if self.paused().any(|it| it.begin.name == name) => Ok(()),
            Action::End { .. } | Action::Secret { .. } => self.actor(name).map(drop),
            Action::Disturb { how, .. } => refuse_unless(
                how.suits(self.actor(name)?.kind()),
                &format!("only a chat can have `{how}`"),
            ),
            Action::Emit { at, emit } => {
                let (activity, is_report) =
                    (self.named(name), at.via.as_deref() == Some(Emit::REPORT));
                let reports =
                    activity.kind() == Kind::Cron && activity.begin.conversation.is_some();
                let fits = match is_report {
                    true => reports && emit.cut.is_none() && !emit.after_end,
                    false => matches!(activity.kind(), Kind::Chat | Kind::Run),
                };
                refuse_unless(
                    fits,
                    "a chat or a run can `emit`, and a job with `deliver` can emit a whole `report`",
                )
            }
            Action::Answer { stranger, .. } => {
                let own = self.conversation_of(self.named(name));
                let stranger = stranger
                    .as_deref()
                    .map(|chat| self.known(chat))
                    .transpose()?;
                let is_stranger = |other: &Activity| {
                    other.kind() == Kind::Chat && self.conversation_of(other) != own
                };
                refuse_unless(
                    stranger.is_none_or(is_stranger),
                    "a `stranger` is a chat of another conversation",
                )
            }
            Action::Call { call, .. } | Action::Hold { call, .. } => {
                self.actor(name).and_then(|_| self.can_call(call))
            }
            Action::Resume { .. } => {
                let activity = self.known(name)?;
                refuse_unless(
                    self.is_open(activity) && activity.held.is_some(),
                    "only an activity in a `hold` can `resume`",
                )
            }
            Action::Scan(place, Some(_)) => {
                self.known(name)?;
                refuse_unless(
                    matches!(place, Scan::Prompts | Scan::Messages),
                    "only `prompts` and `messages` can be scanned `in` one activity",
                )
            }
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
            | Action::Scan(_, None)
            | Action::SwitchBoard
            | Action::Restart => Ok(()),
        }
    }

    fn can_act_at(&self, at: &Place, action: &Action) -> Result<(), Mistake> {
        let may_be_unscoped = matches!(
            action,
            Action::Read { .. }
                | Action::Run {
                    list: List::Gated,
                    ..
                }
        );
        let may_hop = matches!(action, Action::Read { .. }) || action.list().is_some();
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
            "is over: `end`, `emit`, `during` and `restart` each end an activity".to_owned()
        } else if activity.held.is_some() {
            "is held inside a tool call; `resume` it first".to_owned()
        } else if activity.pause.is_some() {
            "is paused; it can only `end`".to_owned()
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

    fn can_call(&self, call: &ToolUse) -> Result<(), Mistake> {
        let text = &call.text;
        match call.tool.owned() {
            Some((_, Access::Make)) if self.things.contains_key(text) => Err(Mistake::at(
                &text.0,
                format!("something was already made with {text}"),
            )),
            Some((maker, Access::Make)) => call
                .named_like
                .iter()
                .try_for_each(|earlier| self.was_made(maker, earlier)),
            // Jobs and sub-agents leave transcripts too.
            Some((Tool::MakeTranscript, Access::List)) if self.things.contains_key(text) => Ok(()),
            Some((maker, _)) => self.was_made(maker, text),
            None if call.tool == Tool::Server => {
                let given = self
                    .activities
                    .iter()
                    .flat_map(|activity| activity.begin.servers.keys());
                is_among("server", &text.0, given)
            }
            None => Ok(()),
        }
    }

    fn was_made(&self, maker: Tool, text: &Template) -> Result<(), Mistake> {
        match self.things.get(text) {
            Some(thing) if thing.made_by == maker => Ok(()),
            _ => Err(Mistake::at(
                &text.0,
                format!("no earlier `{maker}` has the `text` {text}"),
            )),
        }
    }

    fn can_open(&self, begin: &Begin) -> Result<(), Mistake> {
        let (name, kind) = (begin.name.as_str(), begin.kind);
        if let Some(profile) = &begin.profile {
            is_among("profile", profile, self.profiles.keys())?;
        }
        if let Some((carrier, _)) = &begin.carrier {
            self.actor(carrier)?;
        }
        begin
            .job
            .iter()
            .try_for_each(|job| self.was_made(Tool::MakeJob, job))?;
        begin
            .during
            .iter()
            .try_for_each(|chat| self.actor(chat).map(drop))?;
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
            (Kind::Chat, _, other, _) if begin.during.is_some() => match other {
                Some(other) if begin.during.as_ref() == Some(&other.begin.name) => return Ok(()),
                _ => "`during` names the open chat of the same conversation".to_owned(),
            },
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
            if !matches!(
                (action, runs),
                (Action::Run { .. }, true) | (Action::Read { .. }, _)
            ) {
                let message =
                    "`together` takes `read`, `spawn` and gated `act` steps, with no `answer`";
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
