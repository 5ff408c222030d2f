//! An open activity, and the signs that move its [phase](super::phase).

use std::{
    any::Any,
    iter,
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    time::Instant,
};

use scopecheck_harness::adapter::{Error, Result, runtime::Begin};

use super::{
    Engine, Event, Life,
    action::Pending,
    fresh_id, lock,
    pause::Pause,
    phase::{Phase, Progress, Sign},
};
use crate::{
    door::Chat,
    model::{Completion, Turn},
    recipe::Names,
};

/// An agent whose turn is held open.
pub(crate) struct Activity {
    pub(crate) request: Begin,
    pub(crate) parent: Option<Arc<Activity>>,
    pub(crate) turn: Turn,
    /// Its conversation: its own, the one that it reports to, or its parent's.
    pub(crate) chat: Option<Chat>,
    /// If it has no chat, the signed-in user who starts and stops it.
    pub(super) sponsor: Option<Chat>,
    /// It is not set for an activity that a recipe's actions start.
    pub(super) origin: OnceLock<Origin>,
    pub(super) state: Mutex<State>,
}

pub(super) enum Origin {
    /// A message through the door of this name.
    Door(String),
    Extension(Box<dyn Life>),
}

/// What changes while an activity is open.
pub(super) struct State {
    /// The names of its templates, with those that its start kept.
    pub(super) names: Names,
    pub(super) progress: Progress,
    /// The events before this place have been turned into signs.
    pub(super) seen: usize,
    /// Its user has denied one of its calls.
    pub(super) was_denied: bool,
    /// What its chat is sent from this place on counts as its last words.
    pub(super) last_request: usize,
    /// The end of any of these messages is the end of its turn.
    pub(super) messages: Vec<String>,
    /// The action that started it, for as long as that may be waiting for it.
    pub(super) start: Option<Pending>,
    /// A turn of its chat that was opened to start it, and is blocked by it.
    pub(super) starter: Option<Arc<Activity>>,
    /// What its user last said.
    pub(super) prompt: String,
    pub(super) pause: Option<Pause>,
    /// Each of its calls comes in a batch with another.
    pub(super) batches: bool,
}

impl Activity {
    /// This activity, then each that it lies inside.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |activity| activity.parent.as_deref())
    }

    /// How it lives, if an extension started it as a `T`.
    pub(crate) fn life<T: Life>(&self) -> Option<&T> {
        match self.origin.get()? {
            Origin::Extension(life) => (life.as_ref() as &dyn Any).downcast_ref(),
            Origin::Door(_) => None,
        }
    }

    /// The door by which it began, if it began by a message.
    pub(crate) fn door(&self) -> Option<&str> {
        match self.origin.get()? {
            Origin::Door(door) => Some(door),
            Origin::Extension(_) => None,
        }
    }

    pub(crate) fn names(&self) -> Names {
        self.state().names.clone()
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    pub(super) fn note(&mut self, sign: Sign) {
        self.progress = self.progress.clone().after(sign, Instant::now());
    }
}

/// A prompt that starts with `words`, and the marker by which the model knows it.
pub(super) fn new_prompt(words: Option<&str>) -> (String, String) {
    marked_prompt(words, fresh_id())
}

pub(super) fn marked_prompt(words: Option<&str>, marker: String) -> (String, String) {
    let prompt = format!("{} Follow script {marker}.", words.unwrap_or_default());
    (prompt.trim_start().to_owned(), marker)
}

impl Engine {
    pub(crate) fn activity(&self, id: &str) -> Result<Arc<Activity>> {
        let found = self.world().activities.get(id).cloned();
        found.ok_or_else(|| Error::Broken(format!("no activity `{id}` is open")))
    }

    pub(crate) fn open_activities(&self) -> Vec<Arc<Activity>> {
        self.world().activities.values().cloned().collect()
    }

    /// Where the activity stands, after all that has been seen of it since this was last asked.
    pub(super) fn progress(&self, activity: &Activity) -> Progress {
        let (turn, state) = (&activity.turn, &mut *activity.state());
        let (cursor, is_held) = (state.seen, turn.held().is_some());
        if is_held {
            state.note(Sign::Request);
            state.last_request = self.events.cursor();
            // An action that has returned while its activity is open says nothing of that activity's end.
            state.start.take_if(|start| start.returned().is_some());
        } else if turn.was_dropped() {
            state.note(Sign::Hint("it hung up on the model".to_owned()));
        } else if turn.is_in_a_call() {
            state.note(Sign::Called);
        }
        let is_end = |event: &Event| matches!(event, Event::TurnEnded { .. });
        let events =
            (self.events).since(cursor, |event| Some(is_end(event).then(|| event.clone())));
        state.seen += events.len();
        let signs: Vec<_> = match (activity.origin.get(), &activity.chat) {
            (Some(Origin::Door(_)), Some(chat)) => (events.into_iter().flatten())
                .filter_map(|end| self.sign_of(end, chat, state))
                .collect(),
            (Some(Origin::Extension(life)), _)
                if life.is_over(self, activity, state.last_request) =>
            {
                vec![Sign::End(life.last_words(activity).unwrap_or_default())]
            }
            _ if is_held => Vec::new(),
            _ => (state.start.iter())
                .filter_map(|start| start.returned().or_else(|| self.ended_in(start)))
                .map(Sign::Hint)
                .collect(),
        };
        (signs.into_iter().chain([Sign::Time])).for_each(|sign| state.note(sign));
        state.progress.clone()
    }

    /// What a door's report of an end means for a turn in `own`.
    fn sign_of(&self, event: Event, own: &Chat, state: &State) -> Option<Sign> {
        let Event::TurnEnded {
            chat,
            message,
            error,
        } = event
        else {
            return None;
        };
        let words = error.unwrap_or_else(|| self.messages(&chat, state.last_request).concat());
        match message {
            Some(message) => state
                .messages
                .contains(&message)
                .then_some(Sign::End(words)),
            None => (chat == own.id).then_some(Sign::ChatEnd(words)),
        }
    }

    /// Whether the runtime says so when it has finished with the activity.
    pub(super) fn reports_end(&self, activity: &Activity) -> bool {
        match activity.origin.get() {
            Some(Origin::Door(door)) => self.door(door).is_ok_and(|it| it.reports_turn_end()),
            Some(Origin::Extension(_)) => true,
            None => activity.state().start.is_some(),
        }
    }

    /// Waits until the activity is waiting for the model, and gives its request.
    pub(crate) fn request_of(&self, activity: &Activity) -> Result<Arc<Completion>> {
        let kind = activity.request.kind;
        self.request_or_end(activity)?.map_err(|words| {
            let words = super::outcome::excerpt(&words);
            let why = format!("the {kind} ended instead of calling the model: {words}");
            Error::NotRun(why.trim_end_matches([':', ' ']).to_owned())
        })
    }

    /// The activity's request, or its last words if it has ended instead.
    pub(super) fn request_or_end(
        &self,
        activity: &Activity,
    ) -> Result<Result<Arc<Completion>, String>> {
        let what = format!("the {} to call the model", activity.request.kind);
        let found = self.wait(&what, || {
            let held = activity.turn.held();
            match (held, self.progress(activity).phase) {
                (Some(request), _) => Ok(Some(Ok(request))),
                (None, Phase::Ended { words, .. }) => Ok(Some(Err(words))),
                (None, Phase::Silent(wait)) => Err(Error::NotRun(format!(
                    "an earlier step gave up waiting for {wait}"
                ))),
                (None, _) => Ok(None),
            }
        });
        if self.events.time_left().is_zero() {
            activity.state().note(Sign::Deadline(what));
        }
        found
    }

    /// What people have read in `chat` from `cursor` on. Each edit counts as a message.
    pub(crate) fn messages(&self, chat: &str, cursor: usize) -> Vec<String> {
        self.events.since(cursor, |event| match event {
            Event::Message {
                chat: to,
                sink,
                text,
                ..
            } if to == chat && sink != "progress" => Some(text.clone()),
            _ => None,
        })
    }

    /// What the activity's chat has been sent from `cursor` on.
    pub(super) fn told(&self, activity: &Activity, cursor: usize) -> Vec<String> {
        let chat = activity.chat.iter();
        chat.flat_map(|it| self.messages(&it.id, cursor)).collect()
    }
}
