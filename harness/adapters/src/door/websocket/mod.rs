//! The harness as either end of a WebSocket, whose frames the recipe describes.

mod connection;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
    thread,
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use self::connection::Connection;
use super::{
    Chat, Choice, Context, Door, Settings,
    frames::{self, Rule},
    sessions::{Operators, Sessions, WHO},
};
use crate::{
    events::{Event, Events, Prompt, fresh_id, lock},
    expression::{Names, Template},
};

/// The settings of a WebSocket door. It has either `url` or `listen`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "WebsocketDoor")]
pub(crate) struct Config {
    /// Where the runtime listens. Chats for which this and `headers` come out the same share a connection.
    url: Option<Template>,
    /// Headers for the handshake.
    headers: Template,
    /// The port on which the harness listens, for a runtime that connects to it.
    listen: Option<Template>,
    /// What is exchanged first on each connection.
    greeting: Vec<Exchange>,
    /// Opens a chat. The frame that it waits for becomes `opened`.
    open: Option<Exchange>,
    /// The runtime's name for a chat, from then on `address`. The default is `chat`.
    address: Option<Template>,
    /// The frame in which a user says `text`. `message` is a new id.
    say: Option<Template>,
    /// The frame that answers the prompt of that `id` with a `choice`: `once`, `always` or `deny`.
    answer: Option<Template>,
    /// The frame that stops the chat's turn.
    cancel: Option<Template>,
    /// The exchange that makes an action's `request`, where `message` is a new id.
    request: Option<Exchange>,
    /// How to read each frame that arrives, as `event`.
    events: Vec<Rule>,
}

/// A frame to send, a frame to wait for, or both.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Exchange {
    /// The frame to send. In a greeting, `event` is the frame that the last exchange waited for.
    send: Template,
    /// Waits for a frame that has these fields.
    expect: Template,
    /// Of that frame, as `event`: the error that it reports, if any.
    error: Template,
}

impl Settings for Config {
    fn open(&self, context: Context) -> Result<Box<dyn Door>> {
        if self.url.is_some() == self.listen.is_some() {
            let why = "`door.websocket` needs exactly one of `url` and `listen`";
            return Err(Error::Broken(why.to_owned()));
        }
        let door = Arc::new(Shared {
            config: self.clone(),
            operators: Operators::new(&context)?,
            events: context.events,
            sessions: Sessions::default(),
            links: Mutex::default(),
            latest: Mutex::default(),
        });
        door.listen()?;
        Ok(Box::new(Websocket(door)))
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
            .is_some_and(|answer| self.tells(answer, WHO))
    }

    fn has_speakers(&self) -> bool {
        self.say
            .as_ref()
            .is_some_and(|say| self.tells(say, &["user"]))
    }
}

impl Config {
    /// Whether `frame`, or the connection that it goes on, tells the runtime any of these names.
    fn tells(&self, frame: &Template, names: &[&str]) -> bool {
        let mut parts = self.url.iter().chain([&self.headers, frame]);
        parts.any(|part| part.uses(names))
    }
}

struct Websocket(Arc<Shared>);

struct Shared {
    config: Config,
    operators: Operators,
    events: Arc<Events>,
    sessions: Sessions,
    /// The open connections, by their URL and headers, or by their port.
    links: Mutex<HashMap<String, Arc<Link>>>,
    /// The connection on which each chat last spoke.
    latest: Mutex<HashMap<String, String>>,
}

/// A connection, and what has passed on it.
struct Link {
    key: String,
    connection: Connection,
    /// Held by whoever is greeting, and true once that is done.
    greeted: Mutex<bool>,
    /// The chats that have spoken on it.
    chats: Mutex<Vec<String>>,
    /// The frames that have arrived.
    frames: Mutex<Vec<Value>>,
}

impl Door for Websocket {
    fn is_ready(&self, profile: &str) -> Result<bool> {
        Ok(self.0.link(self.0.operators.of(profile))?.is_some())
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let (link, names) = self.0.enter(chat)?;
        lock(&self.0.latest).insert(chat.id.clone(), link.key.clone());
        let names = names.with("message", message).with("text", text);
        link.send(self.0.config.say.as_ref(), "say", &names)
    }

    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()> {
        let (link, names) = self.0.enter(chat)?;
        let names = names.with("id", &prompt.id).with("choice", choice);
        link.send(self.0.config.answer.as_ref(), "answer", &names)
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        let (link, names) = self.0.enter(chat)?;
        link.send(self.0.config.cancel.as_ref(), "cancel", &names)
    }

    /// It goes on the launch profile's connection. Unless the recipe says how, it is `{ send, expect }`.
    fn request(&self, request: &Value) -> Result<Value> {
        let plain = Exchange {
            send: Template("{{request.send or none}}".into()),
            expect: Template("{{request.expect or none}}".into()),
            ..Exchange::default()
        };
        let exchange = self.0.config.request.as_ref();
        if exchange.is_none() && request["send"].is_null() && request["expect"].is_null() {
            let why = "a request to `door.websocket` needs `send` or `expect`";
            return Err(Error::Broken(why.to_owned()));
        }
        let names = self.0.operators.of("");
        let link = self.0.wait_for_link(names)?;
        let names = names.with("request", request).with("message", fresh_id());
        self.0.exchange(&link, exchange.unwrap_or(&plain), &names)
    }

    fn reports_turn_end(&self) -> bool {
        Rule::any_ends_turn(&self.0.config.events)
    }

    fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        self.0.sessions.issued(chat)
    }
}

impl Shared {
    /// Accepts the runtime's connections. A new one takes the place of the last on its port.
    fn listen(self: &Arc<Self>) -> Result<()> {
        let Some(port) = &self.config.listen else {
            return Ok(());
        };
        let ports = self
            .operators
            .all
            .iter()
            .map(|(_, names)| Ok((port.text(names)?, names)));
        for (port, names) in ports.collect::<Result<BTreeMap<_, _>>>()? {
            let listener = TcpListener::bind(format!("{}:{port}", Ipv4Addr::LOCALHOST))
                .map_err(|error| Error::Broken(format!("cannot listen on port {port}: {error}")))?;
            let (door, names) = (Arc::clone(self), names.clone());
            thread::spawn(move || {
                for connection in listener.incoming().flatten().filter_map(Connection::accept) {
                    door.add(port.clone(), connection, names.clone());
                }
            });
        }
        Ok(())
    }

    /// The connection for `names`, greeted, or `None` if the runtime is not there yet.
    fn link(self: &Arc<Self>, names: &Names) -> Result<Option<Arc<Link>>> {
        let config = &self.config;
        let place = config.url.iter().chain(&config.listen);
        let mut key = place
            .map(|place| place.text(names))
            .collect::<Result<String>>()?;
        let (url, headers) = (key.clone(), config.headers.pairs(names)?);
        key.extend(headers.values().map(|value| format!("\n{value}")));
        let open = lock(&self.links).get(&key).cloned();
        let link = match open {
            Some(link) => link,
            None if config.listen.is_some() => return Ok(None),
            None => match Connection::connect(&url, &headers, self.events.time_left())? {
                Some(connection) => self.add(key, connection, names.clone()),
                None => return Ok(None),
            },
        };
        let mut greeted = lock(&link.greeted);
        let mut event = Value::Null;
        for exchange in config.greeting.iter().filter(|_| !*greeted) {
            event = self.exchange(&link, exchange, &names.with("event", event))?;
        }
        *greeted = true;
        Ok(Some(Arc::clone(&link)))
    }

    fn wait_for_link(self: &Arc<Self>, names: &Names) -> Result<Arc<Link>> {
        self.events
            .wait("a WebSocket connection", || self.link(names))
    }

    /// The chat's connection and its names. The chat is opened if it is new.
    fn enter(self: &Arc<Self>, chat: &Chat) -> Result<(Arc<Link>, Names)> {
        let link = self.wait_for_link(&chat.names)?;
        if !lock(&link.chats).contains(&chat.id) {
            lock(&link.chats).push(chat.id.clone());
        }
        let open = || match &self.config.open {
            Some(open) => self.exchange(&link, open, &chat.names),
            None => Ok(Value::Null),
        };
        let names = self
            .sessions
            .names(chat, self.config.address.as_ref(), open)?;
        Ok((link, names))
    }

    /// Sends the exchange's frame, and gives the one that it waits for, or `none`.
    fn exchange(&self, link: &Link, exchange: &Exchange, names: &Names) -> Result<Value> {
        let (send, expect) = (&exchange.send.value(names)?, &exchange.expect.value(names)?);
        // With nothing to send, the frame may have come already, as one sent on connecting has.
        let from = if send.is_null() {
            0
        } else {
            lock(&link.frames).len()
        };
        link.connection.send(send)?;
        if expect.is_null() {
            return Ok(Value::Null);
        }
        let frame = self.events.wait(&format!("a frame like {expect}"), || {
            let is_open = link.connection.is_open();
            let frames = lock(&link.frames);
            match frames[from..].iter().find(|frame| frames::matches(frame, expect)) {
                None if !is_open => Err(Error::NotRun(format!(
                    "the runtime closed the WebSocket before it sent a frame like {expect}; its last was {}",
                    frames.last().unwrap_or(&Value::Null)
                ))),
                found => Ok(found.cloned()),
            }
        })?;
        match exchange.error.find(&names.with("event", &frame))? {
            Value::Null => Ok(frame),
            error => Err(Error::NotRun(format!(
                "the runtime answered with the error {error}"
            ))),
        }
    }

    fn add(self: &Arc<Self>, key: String, connection: Connection, names: Names) -> Arc<Link> {
        let link = Arc::new(Link {
            key: key.clone(),
            connection,
            greeted: Mutex::new(false),
            chats: Mutex::default(),
            frames: Mutex::default(),
        });
        lock(&self.links).insert(key, Arc::clone(&link));
        let (door, own) = (Arc::clone(self), Arc::clone(&link));
        thread::spawn(move || {
            own.connection.receive(|text| {
                let frame = frames::parse(text);
                if let Err(mistake) = door.on_frame(&own, &names.with("event", &frame)) {
                    door.events.fail(mistake);
                }
                lock(&own.frames).push(frame);
                door.events.wake();
            });
            lock(&door.links).retain(|_, link| !Arc::ptr_eq(link, &own));
            door.events.wake();
        });
        link
    }

    fn on_frame(&self, link: &Link, names: &Names) -> Result<()> {
        let Some(rule) = Rule::find(&self.config.events, names)? else {
            return Ok(());
        };
        // If the runtime has hung up, the next step says so.
        let _ = link.connection.send(&rule.reply.value(names)?);
        let addressee = rule
            .address(names)?
            .map(|address| self.sessions.chat_at(&address));
        let listeners = lock(&link.chats).clone();
        // A frame reaches those whose connection it came on, whatever it says of itself.
        let chats = match addressee {
            Some(chat) if listeners.contains(&chat) => vec![chat],
            Some(chat) if !lock(&self.latest).contains_key(&chat) => vec![chat],
            Some(_) | None => listeners,
        };
        for chat in chats {
            let is_latest = lock(&self.latest).get(&chat) == Some(&link.key);
            for event in rule.read(names, &chat, None)? {
                // Each user of a chat may be told of the same end.
                if is_latest || !matches!(event, Event::TurnEnded { .. }) {
                    self.events.push(event);
                }
            }
        }
        Ok(())
    }
}

impl Link {
    fn send(&self, frame: Option<&Template>, key: &str, names: &Names) -> Result<()> {
        let lacking = || Error::Unsupported(format!("`door.websocket` has no `{key}`"));
        self.connection
            .send(&frame.ok_or_else(lacking)?.value(names)?)
    }
}
