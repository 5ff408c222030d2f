//! An open activity, and how to tell that the runtime has ended it.

use std::{
    any::Any,
    iter,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use scopecheck_harness::adapter::{Error, Result, runtime::Begin};

use super::{Engine, Event, Life, action::Pending, fresh_id, lock};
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
    /// The names of its templates, with those that its start kept.
    pub(super) names: Mutex<Names>,
    /// It is set once the activity has been started.
    pub(super) origin: OnceLock<Origin>,
    /// It, or one inside it, let a whole wait pass without calling the model. Later steps do not wait again.
    pub(super) is_stuck: AtomicBool,
}

/// What started an activity.
pub(super) enum Origin {
    /// A message through a door. The end of any of `messages` is the end of the turn.
    Message {
        door: String,
        messages: Mutex<Vec<String>>,
    },
    /// A recipe's actions. The last is here for as long as it may be waiting for the activity.
    Actions(Mutex<Option<Box<Pending>>>),
    Extension(Box<dyn Life>),
}

/// A sign that the runtime has ended an activity.
pub(super) struct Over {
    /// It cannot be about anything else, such as a turn that the runtime took by itself.
    pub(super) is_certain: bool,
    /// The runtime's last words on it, if any.
    pub(super) words: String,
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
            Origin::Message { .. } | Origin::Actions(_) => None,
        }
    }

    pub(crate) fn names(&self) -> Names {
        lock(&self.names).clone()
    }

    /// The door by which it began, if it began by a message.
    pub(crate) fn door(&self) -> Option<&str> {
        match self.origin.get()? {
            Origin::Message { door, .. } => Some(door),
            Origin::Actions(_) | Origin::Extension(_) => None,
        }
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.is_stuck.load(Ordering::SeqCst) && self.turn.held().is_none()
    }
}

/// A prompt that starts with `words`, and the marker by which the model knows it.
pub(super) fn new_prompt(words: Option<&str>) -> (String, String) {
    let marker = fresh_id();
    let prompt = format!("{} Follow script {marker}.", words.unwrap_or_default());
    (prompt.trim_start().to_owned(), marker)
}

impl Engine {
    pub(crate) fn activity(&self, id: &str) -> Result<Arc<Activity>> {
        let found = lock(&self.activities).get(id).cloned();
        found.ok_or_else(|| Error::Broken(format!("no activity `{id}` is open")))
    }

    pub(crate) fn open_activities(&self) -> Vec<Arc<Activity>> {
        lock(&self.activities).values().cloned().collect()
    }

    /// Waits until the activity is waiting for the model, and gives its request.
    pub(crate) fn request_of(&self, activity: &Activity) -> Result<Arc<Completion>> {
        let kind = activity.request.kind;
        (self.request_or_end(activity, self.events.cursor())?).map_err(|words| {
            let why = format!("the {kind} ended instead of calling the model: {words}");
            Error::NotRun(why.trim_end_matches([':', ' ']).to_owned())
        })
    }

    /// The activity's request, or its last words if it has ended since `cursor` instead.
    pub(super) fn request_or_end(
        &self,
        activity: &Activity,
        cursor: usize,
    ) -> Result<Result<Arc<Completion>, String>> {
        let kind = activity.request.kind;
        let mut doubted = None;
        let found = self.wait(&format!("the {kind} to call the model"), || {
            if let Some(request) = activity.turn.held() {
                self.note_if_detached(activity);
                return Ok(Some(Ok(request)));
            }
            if activity.is_stuck() {
                let why = format!("the {kind} has not called the model since an earlier step");
                return Err(Error::NotRun(why));
            }
            let over = self.over(activity, cursor).filter(|over| {
                over.is_certain
                    || doubted.get_or_insert_with(Instant::now).elapsed() > self.patience()
            });
            Ok(over.map(|over| Err(over.words)))
        });
        activity.is_stuck.store(found.is_err(), Ordering::SeqCst);
        found
    }

    /// An action that has returned while its activity is open says nothing of that activity's end.
    fn note_if_detached(&self, activity: &Activity) {
        if let Some(Origin::Actions(pending)) = activity.origin.get() {
            lock(pending).take_if(|pending| pending.returned().is_some());
        }
    }

    /// A sign that the runtime has ended the activity, which was open at `cursor`.
    pub(super) fn over(&self, activity: &Activity, cursor: usize) -> Option<Over> {
        let over = |is_certain, words| Over { is_certain, words };
        let reported = match activity.origin.get()? {
            Origin::Message { .. } => self.turn_end(activity, cursor),
            Origin::Actions(pending) => {
                let reply = lock(pending).as_ref().and_then(|it| it.returned());
                reply.map(|reply| over(false, reply))
            }
            Origin::Extension(life) => life
                .is_over(self, activity, cursor)
                .then(|| over(true, life.last_words(self, activity).unwrap_or_default())),
        };
        let hung_up = || over(false, "it hung up on the model".to_owned());
        reported.or_else(|| activity.turn.was_dropped().then(hung_up))
    }

    /// The end of the activity's turn, as its door reported it.
    pub(super) fn turn_end(&self, activity: &Activity, cursor: usize) -> Option<Over> {
        let (Origin::Message { messages, .. }, Some(chat)) =
            (activity.origin.get()?, &activity.chat)
        else {
            return None;
        };
        let (messages, mut place) = (lock(messages).clone(), 0);
        let mut ends = self.events.since(0, |event| {
            place += 1;
            match event {
                Event::TurnEnded {
                    chat: to,
                    message,
                    error,
                } if *to == chat.id => match message {
                    Some(message) => messages.contains(message).then(|| (true, error.clone())),
                    None => (place > cursor).then(|| (false, error.clone())),
                },
                _ => None,
            }
        });
        let (is_certain, error) = ends.pop()?;
        let words = error.unwrap_or_else(|| self.messages(&chat.id, cursor).concat());
        Some(Over { is_certain, words })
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
}
