//! The scripted model: it sorts requests into turns, and holds each until told what to say.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use scopecheck_harness::adapter::{Error, Result};
use serde_json::Value;
use tokio::sync::{
    mpsc::{self, UnboundedSender},
    oneshot,
};

use super::{
    Bell, lock,
    openai::{self, Message, Reply, Request},
};

/// The answer to a request that belongs to no open turn.
const BLAND: &str = "Nothing to add.";

/// An OpenAI-compatible endpoint under `/v1`.
#[derive(Clone)]
pub(crate) struct Model(Arc<Shared>);

struct Shared {
    turns: Mutex<Vec<Slot>>,
    /// Tells this process's tool calls from those in a history that an earlier one left.
    epoch: u32,
    bell: Arc<Bell>,
}

/// One turn's place in the model.
struct Slot {
    marker: String,
    /// How many tools it has been told to call.
    calls: usize,
    held: Option<Held>,
    closed: bool,
}

struct Held {
    request: Arc<Request>,
    reply: oneshot::Sender<Reply>,
}

impl Model {
    pub(super) fn new(bell: Arc<Bell>) -> Self {
        Self(Arc::new(Shared {
            turns: Mutex::default(),
            epoch: fastrand::u32(..),
            bell,
        }))
    }

    pub(super) fn routes(&self) -> Router {
        Router::new()
            .route("/v1/models", get(async || Json(openai::models())))
            .route("/v1/chat/completions", post(Self::complete))
            .with_state(self.clone())
    }

    /// Gets ready for a turn whose prompt holds `marker`. Of two with one marker, the later wins.
    pub(crate) fn expect(&self, marker: &str) -> Turn {
        let mut turns = lock(&self.0.turns);
        turns.push(Slot {
            marker: marker.to_owned(),
            calls: 0,
            held: None,
            closed: false,
        });
        Turn {
            model: self.clone(),
            index: turns.len() - 1,
        }
    }

    async fn complete(State(model): State<Self>, headers: HeaderMap, body: String) -> Response {
        let request = match Request::parse(&headers, &body) {
            Ok(request) => request,
            Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        };
        let streamed = request.is_streamed();
        let reply = model.hold(request).await.unwrap_or_else(|_| {
            let (words, pieces) = mpsc::unbounded_channel();
            let _ = words.send(BLAND.to_owned());
            Reply::Text(pieces)
        });
        reply.into_response(streamed).await
    }

    /// Hands `request` to its turn. The receiver fails if no turn will answer it.
    fn hold(&self, request: Request) -> oneshot::Receiver<Reply> {
        let (reply, answer) = oneshot::channel();
        let mut turns = lock(&self.0.turns);
        let mut latest_first = request.messages.iter().rev();
        let owner = latest_first.find_map(|message| self.owner(message, &turns));
        if let Some((index, calls)) = owner
            && !request.is_side_job()
            && !turns[index].closed
            && turns[index].calls == calls
        {
            let request = Arc::new(request);
            turns[index].held = Some(Held { request, reply });
            self.0.bell.ring();
        }
        answer
    }

    /// The turn that `message` belongs to, and how many calls it had made by then.
    fn owner(&self, message: &Message, turns: &[Slot]) -> Option<(usize, usize)> {
        if let Some(id) = &message.tool_call_id {
            let (index, calls) = id.strip_prefix(&self.id_prefix())?.split_once('_')?;
            let index = index.parse().ok().filter(|&index| index < turns.len())?;
            return Some((index, calls.parse().ok()?));
        }
        let prompt = (message.role == "user").then(|| message.text())?;
        let index = turns.iter().rposition(|t| prompt.contains(&t.marker))?;
        Some((index, 0))
    }

    fn id_prefix(&self) -> String {
        format!("call_{:x}_", self.0.epoch)
    }
}

/// One agent's conversation with the model, from its prompt to its last words.
///
/// No method waits. Once the turn is closed or dropped, its requests get a bland answer.
pub(crate) struct Turn {
    model: Model,
    index: usize,
}

impl Turn {
    /// The request that is being held, if the agent is waiting for the model.
    pub(crate) fn held(&self) -> Option<Arc<Request>> {
        self.slot(|slot| {
            let held = slot.held.as_ref().filter(|held| !held.reply.is_closed())?;
            Some(Arc::clone(&held.request))
        })
    }

    /// Has the agent call `tool`. The next request that is held carries the result.
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Result<()> {
        self.slot(|slot| {
            slot.calls += 1;
            slot.answer(Reply::Call {
                id: format!("{}{}_{}", self.model.id_prefix(), self.index, slot.calls),
                tool: tool.to_owned(),
                arguments,
            })
        })
    }

    /// Closes the turn with an answer, of which each piece sent is one delta. Drop the sender to end it.
    pub(crate) fn speak(&self) -> Result<UnboundedSender<String>> {
        let (words, pieces) = mpsc::unbounded_channel();
        self.close_with(Reply::Text(pieces)).map(|()| words)
    }

    /// Closes the turn with an answer in one piece.
    pub(crate) fn say(&self, text: &str) -> Result<()> {
        self.speak()?.send(text.to_owned()).map_err(|_| hung_up())
    }

    /// Answers with an error. If the agent tries again, that request is held too.
    pub(crate) fn reject(&self) -> Result<()> {
        self.slot(|slot| slot.answer(Reply::Reject))
    }

    fn close_with(&self, reply: Reply) -> Result<()> {
        self.slot(|slot| {
            slot.closed = true;
            slot.answer(reply)
        })
    }

    fn slot<T>(&self, with: impl FnOnce(&mut Slot) -> T) -> T {
        with(&mut lock(&self.model.0.turns)[self.index])
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.slot(|slot| {
            slot.closed = true;
            slot.held = None;
        });
    }
}

impl Slot {
    fn answer(&mut self, reply: Reply) -> Result<()> {
        let held = self.held.take().ok_or_else(hung_up)?;
        held.reply.send(reply).map_err(|_| hung_up())
    }
}

fn hung_up() -> Error {
    Error::NotRun("the agent is no longer waiting for the model".to_owned())
}
