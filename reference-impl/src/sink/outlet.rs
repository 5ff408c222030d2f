use std::{
    fmt,
    sync::{
        Arc, Mutex, OnceLock,
        mpsc::{self, Receiver, Sender},
    },
};

use tokio::sync::watch;

use super::{
    Event, Log, Sink,
    mask::{Filter, Secrets},
};
use crate::{
    activity::Ending,
    chat::{
        Chats, Purpose,
        transcript::{Role, Transcript},
    },
    scope::{Kind, Scope},
    system::lock,
};

/// Sends one activity's text to its sinks. It masks the activity's secrets on
/// any thread, and for as long as it is held.
#[derive(Clone, Debug)]
pub struct Outlet {
    pub(crate) scope: Arc<Scope>,
    pub(crate) chats: Arc<Chats>,
    log: Arc<Log>,
}

impl Outlet {
    pub(crate) fn new(scope: Arc<Scope>, log: Arc<Log>, chats: Arc<Chats>) -> Self {
        Self { scope, chats, log }
    }

    /// Receives the activity's events from now on.
    pub fn subscribe(&self) -> Receiver<Event> {
        let (sender, receiver) = mpsc::channel();
        lock(&self.scope.streams.state).subscribers.push(sender);
        receiver
    }

    /// Masks `secret` from now on, in streams that are already open too.
    pub fn add_secret(&self, secret: &str) {
        self.secrets().add(secret);
    }

    /// Queues a record for the log.
    pub fn log(&self, text: &str) {
        self.log.queue_raw(&self.scope, text);
    }

    /// Reports that a tool failed.
    pub fn error(&self, text: &str) {
        self.say(&[Sink::Error, Sink::Status, Sink::Prompt], text);
        self.log(text);
    }

    /// Starts to stream a reply of the model.
    pub fn reply(&self) -> Reply {
        Reply {
            outlet: self.clone(),
            filter: self.filter(),
            text: String::new(),
        }
    }

    /// What this activity has added to its model requests: replies, tool results and errors, masked.
    pub fn prompt(&self) -> Vec<String> {
        let entries = self.scope.streams.transcript.entries().into_iter();
        entries
            .filter(|entry| entry.activity == self.scope.id)
            .filter(|entry| matches!(entry.role, Role::Model | Role::Output))
            .map(|entry| entry.text)
            .collect()
    }

    /// A whole text, masked and then cut to fit `sink`.
    pub(crate) fn masked(&self, sink: Sink, text: &str) -> Vec<String> {
        if text.is_empty() {
            return Vec::new();
        }
        self.scope.parts().render(self.secrets(), sink, text)
    }

    /// Masks a whole text and adds it to the activity's history.
    pub(crate) fn record(&self, role: &Role, text: &str) {
        for text in self.masked(Sink::Prompt, text) {
            let transcript = &self.scope.streams.transcript;
            transcript.push(self.scope.id, role.clone(), text);
        }
    }

    /// Masks a whole text and sends it to the activity's conversation.
    pub(crate) fn post(&self, purpose: &Purpose, text: &str) {
        let sink = match purpose {
            // One question is one delivery, so it is shortened and not split.
            Purpose::Question(_) => Sink::Progress,
            Purpose::Delta | Purpose::Reply | Purpose::Message | Purpose::Report => Sink::Chat,
        };
        let pieces = self.masked(sink, text);
        for piece in &pieces {
            self.chats.outbox.post(&self.scope, purpose, piece);
        }
        if sink == Sink::Chat {
            self.deliver(sink, pieces);
        }
    }

    /// Masks a whole text and sends it to `sinks`.
    pub(crate) fn say(&self, sinks: &[Sink], text: &str) {
        for &sink in sinks {
            self.deliver(sink, self.masked(sink, text));
        }
    }

    /// Sends text that came out of [`filter`](Self::filter) to `sinks`.
    pub(super) fn show(&self, sinks: &[Sink], masked: &str) {
        for &sink in sinks {
            self.deliver(sink, sink.fit(masked));
        }
    }

    pub(super) fn filter(&self) -> Box<dyn Filter> {
        self.scope.parts().filter(self.secrets().clone())
    }

    fn secrets(&self) -> &Secrets {
        self.scope.streams.secrets(&self.scope)
    }

    fn deliver(&self, sink: Sink, pieces: Vec<String>) {
        let Self { scope, chats, log } = self;
        for text in pieces {
            // A sub-agent writes to its parent, and not to the chat.
            if sink == Sink::Deltas && scope.kind == Kind::Chat {
                chats.outbox.post(scope, &Purpose::Delta, &text);
            }
            match sink {
                Sink::Log => log.queue_masked(scope, text),
                Sink::Prompt => scope.streams.transcript.push(scope.id, Role::Output, text),
                _ => lock(&scope.streams.state).deliver(Event { sink, text }),
            }
        }
    }
}

/// A reply that the model is streaming.
pub struct Reply {
    outlet: Outlet,
    filter: Box<dyn Filter>,
    text: String,
}

impl Reply {
    /// Takes in the next piece, and sends on whatever cannot be part of a secret.
    pub fn push(&mut self, piece: &str) {
        self.text.push_str(piece);
        let masked = self.filter.write(piece.as_bytes());
        self.outlet.show(&[Sink::Deltas], &masked);
    }

    /// Ends the reply. Returns it whole and unmasked, for [`Activity::finish`](crate::Activity::finish).
    pub fn close(mut self) -> String {
        self.outlet.show(&[Sink::Deltas], &self.filter.close());
        self.outlet.record(&Role::Model, &self.text);
        self.text
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}

/// What one activity masks, and what it has said. It confers no authority.
#[derive(Debug, Default)]
pub struct Streams {
    secrets: OnceLock<Secrets>,
    state: Mutex<State>,
    /// What its model is shown. The turns of one chat share it.
    pub(crate) transcript: Arc<Transcript>,
    /// Set when it is asked to stop.
    pub(crate) stop: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    subscribers: Vec<Sender<Event>>,
    status: String,
    ending: Option<Ending>,
}

impl Streams {
    /// What is masked for `scope`, whose streams these are.
    pub fn secrets(&self, scope: &Scope) -> &Secrets {
        self.secrets.get_or_init(|| Secrets::of(scope))
    }

    pub(crate) fn close(&self, ending: Ending) {
        lock(&self.state).ending = Some(ending);
    }

    /// How the activity ended, if it has, and its latest words.
    pub fn status(&self) -> (Option<Ending>, String) {
        let state = lock(&self.state);
        (state.ending, state.status.clone())
    }
}

impl State {
    fn deliver(&mut self, event: Event) {
        if event.sink == Sink::Status {
            self.status.clone_from(&event.text);
        }
        let is_listening = |subscriber: &Sender<_>| subscriber.send(event.clone()).is_ok();
        self.subscribers.retain(is_listening);
    }
}

/// The text may hold a secret that was registered after it was said.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State")
            .field("ending", &self.ending)
            .finish_non_exhaustive()
    }
}
