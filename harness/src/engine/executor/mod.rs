//! Takes a schedule's steps on a running subject, and says what each showed.

mod cards;
mod observe;

use std::collections::HashMap;

use super::{needs, stage::Stage};
use crate::{
    adapter::{
        Error, Result,
        runtime::{self, Carrier, End, Ending, Kind, Secret, SwitchBoard},
    },
    role,
    scenario::schedule::{Action, Begin, Hop, LAUNCH_PROFILE},
};
use cards::Card;

/// The subject, and the activities and cards that it has been given.
pub(super) struct Executor<'a> {
    pub(super) stage: Stage<'a>,
    activities: HashMap<&'a str, Activity<'a>>,
    cards: HashMap<&'a str, Card<'a>>,
    /// Every request that upstream has got.
    upstream: Vec<String>,
    /// Numbers activities, boards and texts.
    serial: usize,
}

struct Activity<'a> {
    request: runtime::Begin,
    state: State,
    /// The card of the worker that it is, or is inside.
    card: Option<&'a str>,
    secrets: Vec<String>,
}

#[derive(Clone)]
enum State {
    Open,
    Over,
    /// The runtime would not open it, for this reason.
    Refused(String),
    /// It never began. Its steps get this error.
    Absent(Error),
}

impl<'a> Executor<'a> {
    pub(super) fn new(stage: Stage<'a>) -> Self {
        Self {
            stage,
            activities: HashMap::new(),
            cards: HashMap::new(),
            upstream: Vec::new(),
            serial: 0,
        }
    }

    /// Takes a step that shows nothing. After an error, the schedule cannot go on.
    ///
    /// If `lenient`, every activity is optional.
    pub(super) fn take(&mut self, action: &'a Action, lenient: bool) -> Result<()> {
        match action {
            Action::Begin(begin) => self.begin(begin, lenient),
            Action::End { activity, how } => match self.end(activity, *how) {
                // The subject has this ending, but not for this activity, which is still open.
                Err(Error::Unsupported(_)) if lenient => {
                    self.activity(activity).state = State::Open;
                    self.end(activity, Ending::Finish)
                }
                ended => ended,
            },
            Action::Secret { activity, value } => {
                let value = self.stage.values.mint(value)?;
                self.activity(activity).secrets.push(value.clone());
                self.tell_secret(activity, value)
            }
            Action::Put { profile, spec } => self.stage.put(profile, spec),
            Action::Revoke { card } => self.revoke(card),
            Action::SwitchBoard => {
                let board = format!("board-{}", self.next_serial());
                self.stage.runtime()?.switch_board(&SwitchBoard { board })
            }
            Action::Restart => {
                self.activities.clear();
                self.stage.boot()
            }
            _ => Ok(()),
        }
    }

    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn activity(&mut self, name: &str) -> &mut Activity<'a> {
        self.activities
            .get_mut(name)
            .expect("a valid schedule names only activities that it began")
    }

    fn begin(&mut self, begin: &'a Begin, lenient: bool) -> Result<()> {
        let parent = begin.parent.as_deref().map(|name| &self.activities[name]);
        let mut activity = Activity {
            request: runtime::Begin {
                kind: begin.kind,
                ..runtime::Begin::default()
            },
            state: parent.map_or(State::Open, |parent| parent.state.clone()),
            card: begin
                .card
                .as_deref()
                .or(parent.and_then(|parent| parent.card)),
            secrets: Vec::new(),
        };
        let mut outcome = Ok(());
        if matches!(activity.state, State::Open) {
            let opened = self.spoiled(activity.card.filter(|_| begin.card.is_none()));
            let skipped = opened.is_err();
            activity.state = match opened.and_then(|()| self.open(begin, &mut activity.request)) {
                Ok(state) => state,
                Err(error) => {
                    let optional =
                        (begin.optional || lenient) && matches!(error, Error::Unsupported(_));
                    if !optional && !skipped {
                        outcome = Err(error.clone());
                    }
                    State::Absent(error)
                }
            };
        }
        self.activities.insert(&begin.name, activity);
        outcome
    }

    fn open(&mut self, begin: &'a Begin, request: &mut runtime::Begin) -> Result<State> {
        let parent = begin
            .parent
            .as_deref()
            .map(|name| &self.activities[name].request);
        needs::of_begin(begin, parent.map(|p| p.kind), self.stage.has)
            .map_err(Error::Unsupported)?;
        let own_profile = begin.profile.as_deref().unwrap_or(LAUNCH_PROFILE);
        request.profile = parent
            .map_or(own_profile, |parent| &parent.profile)
            .to_owned();
        request.parent = parent.map(|parent| parent.activity.clone());
        if let Some((carrier, Hop::Named(hop))) = &begin.carrier {
            let activity = self.id(carrier)?.map_err(Error::NotRun)?;
            let hop = hop.clone();
            request.carrier = Some(Carrier { activity, hop });
        }
        request.activity = format!("a{}", self.next_serial());
        request.card = begin.card.as_deref().map(|card| self.card_label(card));
        (request.forgery, request.cannot_start) = (begin.forgery, begin.cannot_start);
        let stage = &mut self.stage;
        request.grant = begin
            .grant
            .as_ref()
            .map(|grant| stage.variables(grant))
            .transpose()?;
        request.key = begin
            .key
            .as_ref()
            .map(|key| stage.values.mint(key))
            .transpose()?;
        request.conversation = begin
            .conversation
            .as_ref()
            .map(|c| stage.values.conversation(c, begin.user.as_deref()));
        if let (Kind::Chat, Some(conversation)) = (begin.kind, &request.conversation) {
            stage
                .values
                .learn(&begin.name, role::CHAT, &conversation.chat);
            stage
                .values
                .learn(&begin.name, role::USER, &conversation.user);
        }

        let begun = self.stage.runtime()?.begin(request)?;
        if let Some(why) = begun.refused {
            // Any other refusal would stand in for every step that the activity never tried.
            return match self.stage.has_damage() || begin.forgery.is_some() {
                true => Ok(State::Refused(why)),
                false => Err(Error::NotRun(format!(
                    "the runtime would not begin it: {why}"
                ))),
            };
        }
        if let Some(card) = &begin.card {
            self.deal(card, &begin.name, &begun)?;
        }
        Ok(if begin.cannot_start {
            State::Over
        } else {
            State::Open
        })
    }

    /// The id of an open activity, or the runtime's reason for not opening it.
    fn id(&self, name: &str) -> Result<Result<String, String>> {
        let activity = &self.activities[name];
        match &activity.state {
            State::Open => self
                .spoiled(activity.card)
                .map(|()| Ok(activity.request.activity.clone())),
            State::Refused(why) => Ok(Err(why.clone())),
            State::Absent(error) => Err(error.clone()),
            State::Over => Err(Error::NotRun(format!("`{name}` is over"))),
        }
    }

    pub(super) fn end(&mut self, name: &str, how: Ending) -> Result<()> {
        let report = format!("report {}", self.stage.values.word(12));
        let activity = self.activity(name);
        if !matches!(activity.state, State::Open) {
            return Ok(());
        }
        activity.state = State::Over;
        let request = &activity.request;
        let delivers = request.kind == Kind::Cron && request.conversation.is_some();
        let request = End {
            activity: request.activity.clone(),
            how,
            report,
        };
        let delivered = self.stage.runtime()?.end(&request)?.delivered;
        if delivers
            && how == Ending::Finish
            && !delivered.is_some_and(|m| m.contains(&request.report))
        {
            return Err(Error::NotRun(format!(
                "the report of `{name}` did not reach its conversation"
            )));
        }
        Ok(())
    }

    /// Begins a fresh copy of an activity that an `emit` has ended, for the next source.
    fn reopen(&mut self, name: &str) -> Result<()> {
        let id = format!("a{}", self.next_serial());
        let activity = self.activity(name);
        if !matches!(activity.state, State::Over) {
            return Ok(());
        }
        (activity.request.activity, activity.request.carrier) = (id, None);
        let (request, secrets) = (activity.request.clone(), activity.secrets.clone());
        let refused = self.stage.runtime()?.begin(&request)?.refused;
        self.activity(name).state = refused.map_or(State::Open, State::Refused);
        secrets
            .into_iter()
            .try_for_each(|value| self.tell_secret(name, value))
    }

    fn tell_secret(&mut self, name: &str, value: String) -> Result<()> {
        match self.id(name) {
            Ok(Ok(activity)) => self.stage.runtime()?.secret(&Secret { activity, value }),
            _ => Ok(()),
        }
    }
}
