//! One agent's exchange with the model, and how a request is known to be a part of it.

use std::{collections::HashMap, sync::Arc};

use scopecheck_harness::adapter::{Error, Result};
use serde_json::Value;
use tokio::sync::{
    mpsc::{self, UnboundedSender},
    oneshot,
};

use super::{
    Completion, ModelError, ScriptedModel,
    request::{Author, Message},
    wire::{Call, HANG_UP, Reply, pieces_of},
};
use crate::events::lock;

/// Every turn so far.
#[derive(Default)]
pub(super) struct Turns {
    states: Vec<State>,
    /// How many turns have begun with each marker. Chats that say the same words share one.
    markers: HashMap<String, usize>,
    /// The id of every call that the model has asked for.
    calls: Vec<String>,
    /// The tools that it has called since the harness last asked.
    pub(super) tools: Vec<String>,
    /// Some turn has been told that its context is full.
    pub(super) has_filled: bool,
}

#[derive(Default)]
struct State {
    activity: Option<String>,
    /// A word that its task holds.
    marker: String,
    /// Its task is sent during another turn, and may arrive beside that turn's result.
    interrupts: bool,
    /// The id of its latest call.
    call: Option<String>,
    held: Option<Held>,
    is_closed: bool,
    is_full: bool,
}

struct Held {
    request: Arc<Completion>,
    reply: oneshot::Sender<Reply>,
}

/// How sure it is that a request belongs to a turn. Later ones are surer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// Its task is new here. A parent's request may quote that too.
    Task,
    /// A result is new here, under an id of the runtime's own, and its task is at this place.
    RenamedResult(usize),
    /// The result of its call is new here.
    Result,
    Interruption,
}

impl Turns {
    /// Hands `request` to the turn that it belongs to, if any, and gives that turn's activity.
    pub(super) fn hold(
        &mut self,
        request: &Arc<Completion>,
        reply: oneshot::Sender<Reply>,
    ) -> Option<Option<String>> {
        let is_ours = |message: &Message| self.calls.iter().any(|id| message.answers(id));
        let news = request.news();
        let is_renamed = news.iter().any(Message::is_result) && !news.iter().any(is_ours);
        let claims = self.states.iter_mut();
        let claims = claims.filter_map(|state| Some((state.claim(request, is_renamed)?, state)));
        // What looks like a waiting turn's retry may come from another chat with the same marker.
        let claims = claims.filter(|(claim, state)| {
            let is_shared = self.markers.get(&state.marker).is_some_and(|&it| it > 1);
            !is_shared || *claim >= Claim::Result || state.waiting().is_none()
        });
        // A new task may quote that of a turn which has its request already.
        let (_, state) = claims.max_by_key(|(claim, state)| (*claim, state.waiting().is_none()))?;
        let request = Arc::clone(request);
        state.held = Some(Held { request, reply });
        Some(state.activity.clone())
    }
}

impl State {
    fn claim(&self, request: &Completion, is_renamed: bool) -> Option<Claim> {
        // A retry takes the place of the request before it. A side job, with fewer tools, does not.
        let has_better = (self.waiting()).is_some_and(|old| old.tools.len() > request.tools.len());
        if self.is_closed || has_better {
            return None;
        }
        let has_marker = |message: &Message| message.text.contains(&self.marker);
        let is_task = |message: &Message| message.from == Author::User && has_marker(message);
        let mut news = request.news().iter();
        match &self.call {
            None if self.interrupts => news.any(has_marker).then_some(Claim::Interruption),
            None => news.any(is_task).then_some(Claim::Task),
            Some(_) if is_renamed => {
                let place = request.messages.iter().rposition(is_task);
                place.map(Claim::RenamedResult)
            }
            Some(id) => news.any(|new| new.answers(id)).then_some(Claim::Result),
        }
    }

    fn waiting(&self) -> Option<&Arc<Completion>> {
        let held = self.held.as_ref().filter(|held| !held.reply.is_closed());
        held.map(|held| &held.request)
    }

    fn answer(&mut self, reply: Reply) -> Result<()> {
        let held = self.held.take().ok_or_else(hung_up)?;
        held.reply.send(reply).map_err(|_| hung_up())
    }
}

/// One agent's exchange with the model, from its task to its last words.
///
/// No method waits. Once the turn is closed or dropped, its requests get the idle answer.
pub(crate) struct Turn {
    model: ScriptedModel,
    index: usize,
}

impl Turn {
    pub(super) fn new(model: ScriptedModel, activity: Option<&str>, marker: &str) -> Self {
        let mut turns = lock(&model.0.turns);
        *turns.markers.entry(marker.to_owned()).or_default() += 1;
        turns.states.push(State {
            activity: activity.map(Into::into),
            marker: marker.to_owned(),
            ..State::default()
        });
        let index = turns.states.len() - 1;
        drop(turns);
        Self { model, index }
    }

    /// Starts over, and waits for a task that holds `marker`.
    pub(crate) fn expect(&self, marker: &str) {
        self.state(|state| {
            *state = State {
                activity: state.activity.take(),
                marker: marker.to_owned(),
                ..State::default()
            };
        });
    }

    /// Lets its task take over the request of the turn during which it is sent.
    pub(crate) fn interrupt(&self) {
        self.state(|state| state.interrupts = true);
    }

    /// The request that is being held, if the agent is waiting for the model.
    pub(crate) fn held(&self) -> Option<Arc<Completion>> {
        self.state(|state| state.waiting().cloned())
    }

    /// Whether the runtime hung up on the request that was being held.
    pub(crate) fn was_dropped(&self) -> bool {
        self.state(|state| state.held.is_some() && state.waiting().is_none())
    }

    /// Whether a tool has been called, and no request has followed.
    pub(crate) fn is_in_a_call(&self) -> bool {
        self.state(|state| state.call.is_some() && state.held.is_none() && !state.is_closed)
    }

    /// Has the agent call these tools with these arguments, and gives the id of the last call.
    ///
    /// The next request that is held carries the results.
    pub(crate) fn call(&self, calls: Vec<(String, Value)>) -> Result<String> {
        let calls = calls.into_iter().map(|(tool, args)| Call::new(&tool, args));
        let calls: Vec<_> = calls.collect();
        let id = calls.last().map(|call| call.id.clone()).unwrap_or_default();
        let mut turns = lock(&self.model.0.turns);
        turns.calls.push(id.clone());
        turns
            .tools
            .extend(calls.iter().map(|call| call.tool.clone()));
        let state = &mut turns.states[self.index];
        state.call = Some(id.clone());
        state.answer(Reply::Calls(calls)).map(|()| id)
    }

    /// Closes the turn with an answer, of which each piece sent is one delta. Drop the sender to end it.
    pub(crate) fn speak(&self) -> Result<UnboundedSender<String>> {
        let (words, pieces) = mpsc::unbounded_channel();
        self.close_with(Reply::Text(pieces)).map(|()| words)
    }

    /// Closes the turn with an answer in one piece.
    pub(crate) fn say(&self, text: &str) -> Result<()> {
        self.close_with(match self.state(|state| state.is_full) {
            true => Reply::Filling(text.to_owned()),
            false => Reply::words(text),
        })
    }

    /// Answers with an error. If the agent tries again, that request is held too.
    pub(crate) fn reject(&self, error: ModelError) -> Result<()> {
        let response = error.response(&*self.held().ok_or_else(hung_up)?);
        self.state(|state| state.answer(Reply::Error(response)))
    }

    /// Answers with `text`, and hangs up before the answer's end. If the agent tries again, that request is held too.
    pub(crate) fn cut_off(&self, text: &str) -> Result<()> {
        self.state(|state| state.answer(Reply::Text(pieces_of(&[text, HANG_UP]))))
    }

    /// Has its last words say that the context is full.
    pub(crate) fn fill_context(&self) {
        self.state(|state| state.is_full = true);
        lock(&self.model.0.turns).has_filled = true;
    }

    /// Undoes its closing, so that a request that repeats the last one is held again.
    pub(crate) fn reopen(&self) {
        self.state(|state| state.is_closed = false);
    }

    pub(crate) fn marker(&self) -> String {
        self.state(|state| state.marker.clone())
    }

    pub(crate) fn close(&self) {
        self.state(|state| (state.is_closed, state.held) = (true, None));
    }

    fn close_with(&self, reply: Reply) -> Result<()> {
        self.state(|state| {
            state.is_closed = true;
            state.answer(reply)
        })
    }

    fn state<T>(&self, with: impl FnOnce(&mut State) -> T) -> T {
        with(&mut lock(&self.model.0.turns).states[self.index])
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.close();
    }
}

fn hung_up() -> Error {
    Error::NotRun("the agent is no longer waiting for the model".to_owned())
}
