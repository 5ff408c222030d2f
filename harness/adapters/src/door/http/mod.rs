//! The harness as an HTTP client, whose requests the recipe describes.

mod client;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use axum::{Json, Router, routing::post};
use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use self::client::{Filled, Request, Response};
use super::{
    Chat, Choice, Context, Door, Settings,
    frames::{self, Rule},
    sessions::{Operators, Sessions, WHO},
};
use crate::{
    events::{Event, Events, Prompt, lock},
    expression::{Names, Template},
};

/// The pause between two requests for a turn's status.
const POLL_PAUSE: Duration = Duration::from_millis(50);

/// The settings of an HTTP door.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HttpDoor")]
pub(crate) struct Config {
    /// What each request's `path` is added to.
    url: Template,
    /// Headers for every request.
    #[serde(default)]
    headers: Template,
    /// Succeeds once the runtime is ready. The default is that it answers at all.
    ready: Option<Request>,
    /// Opens a chat. Its response becomes `opened`.
    open: Option<Request>,
    /// The runtime's name for a chat, from then on `address`. The default is `chat`.
    address: Option<Template>,
    /// A stream of events that outlasts turns. Chats for which it comes out the same share it.
    subscribe: Option<Request>,
    /// A user says `text`. `message` is a new id. The response holds events, and becomes `said`.
    say: Option<Request>,
    /// The events of the turn that `say` began: a stream, or a status to ask for until it ends the turn.
    follow: Option<Request>,
    /// The turn's status, which is asked for if `follow` is a stream and closes without ending the turn.
    status: Option<Request>,
    /// Answers the prompt of that `id` with a `choice`: `once`, `always` or `deny`.
    answer: Option<Request>,
    /// Stops the chat's turn.
    cancel: Option<Request>,
    /// How to read each `event`: a response's body, or one of its server-sent events or JSON lines.
    /// The runtime may also post events to `{{model.origin}}/webhook`.
    /// If no rule ends a turn, it ends with the response to `say`.
    #[serde(default)]
    events: Vec<Rule>,
}

impl Settings for Config {
    fn open(&self, context: Context) -> Result<Box<dyn Door>> {
        Ok(Box::new(Http(Arc::new(Shared {
            config: self.clone(),
            operators: Operators::new(&context)?,
            events: context.events,
            sessions: Sessions::default(),
            said: Mutex::default(),
            subscriptions: Mutex::default(),
        }))))
    }

    fn can_say(&self) -> bool {
        self.say.is_some()
    }

    fn can_cancel(&self) -> bool {
        self.cancel.is_some()
    }

    fn can_answer(&self) -> bool {
        self.answer.is_some()
    }

    fn strangers_can_answer(&self) -> bool {
        self.answer
            .as_ref()
            .is_some_and(|answer| answer.uses(WHO) || self.headers.uses(WHO))
    }

    fn has_speakers(&self) -> bool {
        self.say
            .as_ref()
            .is_some_and(|say| say.uses(&["user"]) || self.headers.uses(&["user"]))
    }
}

struct Http(Arc<Shared>);

struct Shared {
    config: Config,
    operators: Operators,
    events: Arc<Events>,
    sessions: Sessions,
    /// For each chat, the first event in the response to its latest `say`.
    said: Mutex<HashMap<String, Value>>,
    subscriptions: Mutex<HashSet<Filled>>,
}

/// The chat whose request some events answer, and the message that began its turn.
#[derive(Clone, Copy)]
struct Origin<'a> {
    chat: &'a str,
    message: Option<&'a str>,
}

impl Door for Http {
    fn routes(&self) -> Router {
        let door = Arc::clone(&self.0);
        let receive = async move |body: String| {
            let names = door.operators.of("").with("event", frames::parse(&body));
            door.on_event(
                &names,
                Origin {
                    chat: "",
                    message: None,
                },
            );
            Json(json!({}))
        };
        Router::new().route("/webhook", post(receive))
    }

    fn is_ready(&self, profile: &str) -> Result<bool> {
        let (door, any) = (&self.0, Request::default());
        let ready = door.config.ready.as_ref();
        let request = door.fill(ready.unwrap_or(&any), door.operators.of(profile))?;
        let response = request.send(Some(door.events.time_left()));
        Ok(response.is_ok_and(|response| ready.is_none() || response.is_success()))
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let door = Arc::clone(&self.0);
        let names = door
            .enter(chat)?
            .with("message", message)
            .with("text", text);
        let request = door.fill(declared(&door.config.say, "say")?, &names)?;
        lock(&door.said).remove(&chat.id);
        let (chat, message) = (chat.id.clone(), message.to_owned());
        thread::spawn(move || {
            let origin = Origin {
                chat: &chat,
                message: Some(&message),
            };
            let error = match door.take_turn(&request, &names, origin) {
                Ok(true) => None,
                Ok(false) => return,
                Err(mistake @ Error::Broken(_)) => return door.events.fail(mistake),
                Err(error) => Some(error.to_string()),
            };
            let message = Some(message);
            door.events.push(Event::TurnEnded {
                chat,
                message,
                error,
            });
        });
        Ok(())
    }

    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()> {
        let door = &self.0;
        let names = door
            .enter(chat)?
            .with("id", &prompt.id)
            .with("choice", choice);
        let names = names.with("said", lock(&door.said).get(&prompt.chat));
        let request = door.fill(declared(&door.config.answer, "answer")?, &names)?;
        let response = request.send(Some(door.events.time_left()))?;
        // A runtime may well refuse a stranger's answer.
        match chat.id == prompt.chat {
            true => response.successful().map(drop),
            false => Ok(()),
        }
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        let door = &self.0;
        let names = door
            .enter(chat)?
            .with("said", lock(&door.said).get(&chat.id));
        door.call(declared(&door.config.cancel, "cancel")?, &names)
            .map(drop)
    }

    /// A request is `{ method, path, headers, body }`, as the door's own are.
    fn request(&self, request: &Value) -> Result<Value> {
        let door = &self.0;
        let request = Filled::new(door.base(door.operators.of(""))?, request.clone())?;
        request
            .send(Some(door.events.time_left()))?
            .successful()?
            .json()
    }

    fn reports_turn_end(&self) -> bool {
        let config = &self.0.config;
        Rule::any_ends_turn(&config.events)
            || (config.subscribe.is_none() && config.follow.is_none())
    }

    fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        self.0.sessions.issued(chat)
    }
}

impl Shared {
    fn base(&self, names: &Names) -> Result<(String, BTreeMap<String, String>)> {
        Ok((
            self.config.url.text(names)?,
            self.config.headers.pairs(names)?,
        ))
    }

    fn fill(&self, request: &Request, names: &Names) -> Result<Filled> {
        Filled::new(self.base(names)?, request.value(names)?)
    }

    fn call(&self, request: &Request, names: &Names) -> Result<Value> {
        let response = self
            .fill(request, names)?
            .send(Some(self.events.time_left()))?;
        response.successful()?.json()
    }

    /// The chat's names. The chat is opened and subscribed to if it is new.
    fn enter(self: &Arc<Self>, chat: &Chat) -> Result<Names> {
        let config = &self.config;
        let open = || (config.open.as_ref()).map_or(Ok(Value::Null), |r| self.call(r, &chat.names));
        let names = self.sessions.names(chat, config.address.as_ref(), open)?;
        if let Some(subscribe) = &config.subscribe
            && let request = self.fill(subscribe, &names)?
            && lock(&self.subscriptions).insert(request.clone())
        {
            let stream = request.send(Some(self.events.time_left()))?.successful()?;
            let (door, names, chat) = (Arc::clone(self), names.clone(), chat.id.clone());
            thread::spawn(move || {
                // A stream that breaks off is asked for again by the next message.
                let _ = door.read(
                    stream,
                    &names,
                    Origin {
                        chat: &chat,
                        message: None,
                    },
                    |_| true,
                );
                lock(&door.subscriptions).remove(&request);
            });
        }
        Ok(names)
    }

    /// Sends a user's message, and reads what follows. True if that ends the turn, and no rule has said so.
    fn take_turn(&self, say: &Filled, names: &Names, origin: Origin) -> Result<bool> {
        let keep_first = |event: &Value| {
            let mut said = lock(&self.said);
            said.entry(origin.chat.to_owned())
                .or_insert_with(|| event.clone());
            true
        };
        let mut has_ended = self.read(say.send(None)?.successful()?, names, origin, keep_first)?;
        let config = &self.config;
        let Some(follow) = &config.follow else {
            return Ok(config.subscribe.is_none() && !Rule::any_ends_turn(&config.events));
        };
        let names = names.with("said", lock(&self.said).get(origin.chat));
        let (follow, mut last) = (self.fill(follow, &names)?, Value::Null);
        while !has_ended {
            let response = follow.send(None)?.successful()?;
            if response.is_stream() {
                has_ended = self.read(response, &names, origin, |_| true)?;
                if let (Some(status), false) = (&config.status, has_ended) {
                    let status = self.fill(status, &names)?.send(None)?.successful()?;
                    has_ended = self.read(status, &names, origin, |_| true)?;
                }
                return Ok(!has_ended);
            }
            let is_new = |event: &Value| std::mem::replace(&mut last, event.clone()) != *event;
            has_ended = self.read(response, &names, origin, is_new)?;
            thread::sleep(POLL_PAUSE);
        }
        Ok(false)
    }

    /// Takes in those events of `response` that are `wanted`. True if one of them ended a turn.
    fn read(
        &self,
        response: Response,
        names: &Names,
        origin: Origin,
        mut wanted: impl FnMut(&Value) -> bool,
    ) -> Result<bool> {
        let mut has_ended = false;
        response.for_each_event(|name, event| {
            if wanted(&event) {
                let names = names.with("event", event).with("event_name", name);
                has_ended |= self.on_event(&names, origin);
            }
        })?;
        Ok(has_ended)
    }

    /// True if the event ends a turn.
    fn on_event(&self, names: &Names, origin: Origin) -> bool {
        let read = || {
            let Some(rule) = Rule::find(&self.config.events, names)? else {
                return Ok(Vec::new());
            };
            // What comes in the response to one chat's message reaches that chat, whatever it says.
            let chat = match rule.address(names)?.filter(|_| origin.message.is_none()) {
                Some(address) => self.sessions.chat_at(&address),
                None => origin.chat.to_owned(),
            };
            rule.read(names, &chat, origin.message)
        };
        let events = read()
            .map_err(|mistake| self.events.fail(mistake))
            .unwrap_or_default();
        let has_ended = events
            .iter()
            .any(|event| matches!(event, Event::TurnEnded { .. }));
        events.into_iter().for_each(|event| self.events.push(event));
        has_ended
    }
}

fn declared<'a>(request: &'a Option<Request>, key: &str) -> Result<&'a Request> {
    let lacking = || Error::Unsupported(format!("`door.http` has no `{key}`"));
    request.as_ref().ok_or_else(lacking)
}
