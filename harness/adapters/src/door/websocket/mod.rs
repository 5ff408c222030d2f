//! The harness as either end of a WebSocket, whose frames the recipe describes.

mod connection;
mod link;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
    thread,
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Outlet, Record},
};
use serde::Deserialize;
use serde_json::Value;

use self::{connection::Connection, link::Link};
use super::{
    Chat, Choice, Context, Door, Settings,
    audience::Audience,
    frames::{self, EventReader, Rule},
    sessions::{Operators, WHO},
};
use crate::{
    events::{Events, LONGEST, Prompt, fresh_id, lock},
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
            reader: EventReader::new(&self.events, &context.events),
            events: context.events,
            links: Mutex::default(),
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

    fn can_reconnect(&self) -> bool {
        // A chat that has to be opened may live and die with its connection.
        self.url.is_some() && self.open.is_none() && self.connection_tells(WHO)
    }

    fn sends_message_ids(&self) -> bool {
        self.say.as_ref().is_some_and(|say| say.uses(&["message"]))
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
        frame.uses(names) || self.connection_tells(names)
    }

    fn connection_tells(&self, names: &[&str]) -> bool {
        let mut parts = self.url.iter().chain(&self.listen).chain([&self.headers]);
        parts.any(|part| part.uses(names))
    }
}

struct Websocket(Arc<Shared>);

struct Shared {
    config: Config,
    operators: Operators,
    events: Arc<Events>,
    reader: EventReader,
    /// The open connections, by their URL and headers, or by their port.
    links: Mutex<HashMap<String, Arc<Link>>>,
}

impl Door for Websocket {
    fn is_ready(&self, profile: &str) -> Result<bool> {
        Ok(self.0.link(self.0.operators.of(profile), None)?.is_some())
    }

    fn enter(&self, chat: &Chat) -> Result<Names> {
        self.0.enter(chat).map(|(_, names)| names)
    }

    fn answer_names_prompt(&self) -> bool {
        (self.0.config.answer.iter()).any(|answer| answer.uses(&["id"]))
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let (link, names) = self.0.enter(chat)?;
        self.0.reader.speaks(&chat.id, &link.audience);
        let names = names.with("message", message).with("text", text);
        send(&link, self.0.config.say.as_ref(), "say", &names)
    }

    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()> {
        let (link, names) = self.0.enter(chat)?;
        let names = names.with("id", &prompt.id).with("choice", choice);
        send(&link, self.0.config.answer.as_ref(), "answer", &names)
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        let (link, names) = self.0.enter(chat)?;
        send(&link, self.0.config.cancel.as_ref(), "cancel", &names)
    }

    fn reconnect(&self, chat: &Chat) -> Result<()> {
        let (link, _) = self.0.enter(chat)?;
        if link.audience.chats().len() > 1 {
            return Err(Error::Unsupported(
                "another chat shares the connection".to_owned(),
            ));
        }
        lock(&self.0.links).retain(|_, other| !Arc::ptr_eq(other, &link));
        link.connection.cut();
        self.0.enter(chat).map(drop)
    }

    /// It goes on the acting user's connection if each has their own, and else on the launch
    /// profile's. Unless the recipe says how, it is `{ send, expect }`.
    fn request(&self, request: &Value, chat: Option<&Chat>) -> Result<Value> {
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
        let is_own = self.0.config.connection_tells(WHO);
        let chat = chat.filter(|chat| is_own || chat.is_user_named_in(request));
        let operator = self.0.operators.of("");
        let (link, names) = match chat {
            Some(chat) if is_own => self.0.enter(chat)?,
            Some(_) | None => (self.0.wait_for_link(operator, None)?, operator.clone()),
        };
        let names = names.with("request", request).with("message", fresh_id());
        (self.0).exchange(&link, exchange.unwrap_or(&plain), &names, chat)
    }

    fn reports_turn_end(&self) -> bool {
        self.0.reader.reports_turn_end()
    }

    fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        self.0.reader.sessions.issued(chat)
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
                    door.add(port.clone(), connection, names.clone(), None);
                }
            });
        }
        Ok(())
    }

    /// The connection for `names`, greeted, or `None` if the runtime is not there yet.
    fn link(self: &Arc<Self>, names: &Names, chat: Option<&Chat>) -> Result<Option<Arc<Link>>> {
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
                Some(connection) => self.add(key, connection, names.clone(), chat),
                None => return Ok(None),
            },
        };
        let mut greeted = lock(&link.greeted);
        let mut event = Value::Null;
        for exchange in config.greeting.iter().filter(|_| !*greeted) {
            event = self.exchange(&link, exchange, &names.with("event", event), None)?;
        }
        *greeted = true;
        Ok(Some(Arc::clone(&link)))
    }

    fn wait_for_link(self: &Arc<Self>, names: &Names, chat: Option<&Chat>) -> Result<Arc<Link>> {
        self.events
            .wait("a WebSocket connection", || self.link(names, chat))
    }

    /// The chat's connection and its names. The chat is opened if it is new.
    fn enter(self: &Arc<Self>, chat: &Chat) -> Result<(Arc<Link>, Names)> {
        let link = self.wait_for_link(&chat.names, Some(chat))?;
        link.audience.admit(chat);
        let open = || match &self.config.open {
            Some(open) => self.exchange(&link, open, &chat.names, Some(chat)),
            None => Ok(Value::Null),
        };
        let names = (self.reader.sessions).names(chat, self.config.address.as_ref(), open)?;
        Ok((link, names))
    }

    /// Sends the exchange's frame for `chat`, and gives the one that it waits for, or `none`.
    fn exchange(
        &self,
        link: &Link,
        exchange: &Exchange,
        names: &Names,
        chat: Option<&Chat>,
    ) -> Result<Value> {
        let (send, expect) = (&exchange.send.value(names)?, &exchange.expect.value(names)?);
        if expect.is_null() {
            return link.connection.send(send).map(|()| Value::Null);
        }
        let asker = chat.map(Chat::observer).unwrap_or_default();
        // With nothing to send, the frame may have come already, as one sent on connecting has.
        let awaited = link.expect(expect, asker, send.is_null());
        link.connection.send(send)?;
        let frame = self.events.wait(&format!("a frame like {expect}"), || {
            match (link.connection.is_open(), awaited.frame.get()) {
                (false, None) => Err(Error::NotRun(format!(
                    "the runtime closed the WebSocket before it sent a frame like {expect}; its last was {}",
                    link.last_frame()
                ))),
                (_, found) => Ok(found.cloned()),
            }
        })?;
        match exchange.error.find(&names.with("event", &frame))? {
            Value::Null => Ok(frame),
            error => Err(Error::NotRun(format!(
                "the runtime answered with the error {error}"
            ))),
        }
    }

    /// Starts to read a new connection. `chat` is the first on it, unless the operator opened it.
    fn add(
        self: &Arc<Self>,
        key: String,
        connection: Connection,
        names: Names,
        chat: Option<&Chat>,
    ) -> Arc<Link> {
        let profile = Template("{{profile.name}}".into()).text(&names);
        let uses = |names: &[&str]| self.config.connection_tells(names);
        let audience = Audience::new(uses, &profile.unwrap_or_default());
        chat.inspect(|chat| audience.admit(chat));
        let link = Arc::new(Link::new(connection, audience));
        lock(&self.links).insert(key, Arc::clone(&link));
        let (door, own) = (Arc::clone(self), Arc::clone(&link));
        thread::spawn(move || {
            match door.receive(&own, &names) {
                Ok(()) if own.audience.chats().is_empty() || own.connection.was_cut() => {}
                Ok(()) => door.events.hung_up("a WebSocket"),
                Err(tungstenite::Error::Capacity(_)) => {
                    door.events.past_limit("a WebSocket message", LONGEST)
                }
                Err(error) => door.events.unread("a WebSocket frame", error),
            }
            lock(&door.links).retain(|_, link| !Arc::ptr_eq(link, &own));
            door.events.wake();
        });
        link
    }

    /// Takes in all that arrives on `link`, until it closes.
    fn receive(&self, link: &Link, names: &Names) -> tungstenite::Result<()> {
        let record_of =
            |observer, label, data: &[u8]| Record::new(Outlet::Door, observer, label, data);
        let mut handshake = record_of(link.audience.observer(None), "a WebSocket handshake", b"");
        handshake.head.clone_from(&link.connection.head);
        self.events.record(handshake);
        let stream = fresh_id();
        link.connection.receive(|frame| {
            let (is_data, data) = (frame.is_text() || frame.is_binary(), frame.into_data());
            if !is_data {
                let observer = link.audience.observer(None);
                return (self.events).record(record_of(
                    observer,
                    "a WebSocket control frame",
                    &data,
                ));
            }
            let frame = frames::parse(&data);
            let mut record = record_of(link.asker_of(&frame), "a WebSocket frame", &data);
            record.stream = Some(stream.clone());
            let names = names.with("event", &frame);
            let reaction = self.reader.take(record, &names, &link.audience);
            // If the runtime has hung up, the next step says so.
            let _ = link.connection.send(&reaction.reply);
            link.hand_over(frame, data.len());
            self.events.wake();
        })
    }
}

fn send(link: &Link, frame: Option<&Template>, key: &str, names: &Names) -> Result<()> {
    let lacking = || Error::Unsupported(format!("`door.websocket` has no `{key}`"));
    (link.connection).send(&frame.ok_or_else(lacking)?.value(names)?)
}
