//! The harness as an HTTP client, whose requests the recipe describes.

mod client;
mod response;
mod resume;
#[cfg(test)]
mod tests;
mod user;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use axum::{Json, Router, routing::any};
use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{self, Account, Observer, Outlet, Record},
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::{
    client::{Client, Filled, RequestTemplate},
    response::Response,
    resume::Position,
};
use super::{
    Chat, Choice, Context, Door, Settings,
    audience::Audience,
    frames::{self, EventReader, Rule},
    sessions::{Operators, WHO},
};
use crate::{
    events::{Event, Events, Prompt, lock},
    expression::{Names, Template},
    inbound::Inbound,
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
    /// The runtime's OpenAPI document: a path on it, or a file beside the recipe.
    pub(super) openapi: Option<Template>,
    /// Succeeds once the runtime is ready. The default is that it answers at all.
    ready: Option<RequestTemplate>,
    /// Opens a chat. Its response becomes `opened`.
    open: Option<RequestTemplate>,
    /// The runtime's name for a chat, from then on `address`. The default is `chat`.
    address: Option<Template>,
    /// A stream of events that outlasts turns. Chats for which it comes out the same share it.
    subscribe: Option<RequestTemplate>,
    /// A user says `text`. `message` is a new id. The response holds events, and becomes `said`.
    say: Option<RequestTemplate>,
    /// The events of the turn that `say` began: a stream, or a status to ask for until it ends the turn.
    follow: Option<RequestTemplate>,
    /// If `follow` gives a page of events: their list in that `event`, oldest first. Each is read once.
    page: Option<Template>,
    /// The turn's status, which is asked for if `follow` is a stream and closes without ending the turn.
    status: Option<RequestTemplate>,
    /// Answers the prompt of that `id` with a `choice`: `once`, `always` or `deny`.
    answer: Option<RequestTemplate>,
    /// Stops the chat's turn.
    cancel: Option<RequestTemplate>,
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
            reader: EventReader::new(&self.events, &context.events),
            events: context.events,
            clients: Mutex::default(),
            said: Mutex::default(),
            paged: Mutex::default(),
            sent: Mutex::default(),
            subscriptions: Mutex::default(),
            first_ids: Mutex::default(),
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
        self.tells(&self.answer, WHO)
    }

    fn can_reconnect(&self) -> bool {
        self.subscribe.is_some() || self.follow.is_some()
    }

    fn sends_message_ids(&self) -> bool {
        self.tells(&self.say, &["message"])
    }

    fn has_speakers(&self) -> bool {
        self.tells(&self.say, &["user"])
    }
}

impl Config {
    /// Whether the recipe has `request`, and it tells the runtime any of these names.
    fn tells(&self, request: &Option<RequestTemplate>, names: &[&str]) -> bool {
        let tells = |request: &RequestTemplate| request.uses(names) || self.always_tells(names);
        request.as_ref().is_some_and(tells)
    }

    fn always_tells(&self, names: &[&str]) -> bool {
        self.url.uses(names) || self.headers.uses(names)
    }
}

struct Http(Arc<Shared>);

struct Shared {
    config: Config,
    operators: Operators,
    events: Arc<Events>,
    reader: EventReader,
    clients: Mutex<HashMap<Observer, Client>>,
    /// For each chat, the first event in the response to its latest `say`.
    said: Mutex<HashMap<String, Value>>,
    /// Each chat with each event that a page has shown it.
    paged: Mutex<HashSet<(String, Value)>>,
    /// For each user who has signed in, the sign-in, `open` and `say` requests that the harness has not been told of.
    sent: Mutex<HashMap<String, Vec<Filled>>>,
    /// Who listens to each open `subscribe` stream.
    subscriptions: Mutex<HashMap<Subscription, Listening>>,
    /// For each chat, the id of the first server-sent event that it got.
    first_ids: Mutex<HashMap<String, String>>,
}

type Listening = (Arc<Audience>, Arc<Mutex<Position>>);

/// A `subscribe` request, and the user whose login cookie it goes with, if any.
type Subscription = (Filled, Option<Observer>);

impl Door for Http {
    fn routes(&self) -> Router {
        let door = Arc::clone(&self.0);
        let receive = async move |request| {
            let request = Inbound::read(request, &door.events).await;
            let mut record = request.record(Outlet::Door, Observer::default());
            record.stream = Some("webhook".to_owned());
            let names = door.operators.of("");
            let names = names.with("event", frames::parse(&request.body));
            door.reader.take(record, &names, &Audience::default());
            Json(json!({}))
        };
        Router::new().route("/webhook", any(receive))
    }

    fn is_ready(&self, profile: &str) -> Result<bool> {
        let (door, any) = (&self.0, RequestTemplate::default());
        let ready = door.config.ready.as_ref();
        let request = door.fill(ready.unwrap_or(&any), door.operators.of(profile))?;
        let Ok(response) = door.send(None, &request) else {
            return Ok(false);
        };
        let is_ready = ready.is_none() || response.is_success();
        response.only_record();
        Ok(is_ready)
    }

    fn enter(&self, chat: &Chat) -> Result<Names> {
        self.0.enter(chat).map(|(names, _)| names)
    }

    fn answer_names_prompt(&self) -> bool {
        (self.0.config.answer.iter()).any(|answer| answer.uses(&["id", "said"]))
    }

    fn say(&self, chat: &Chat, message: &str, text: &str) -> Result<()> {
        let door = Arc::clone(&self.0);
        let (names, subscription) = door.enter(chat)?;
        let names = names.with("message", message).with("text", text);
        let request = door.fill(declared(&door.config.say, "say")?, &names)?;
        door.note_sent(chat, &request);
        lock(&door.said).remove(&chat.id);
        if let Some(audience) = subscription {
            door.reader.speaks(&chat.id, &audience);
        }
        let (chat, audience) = (chat.clone(), Audience::of_turn(chat, message));
        thread::spawn(move || {
            let error = match door.take_turn(&chat, &request, &names, &audience) {
                Ok(true) => None,
                Ok(false) => return,
                Err(mistake @ Error::Broken(_)) => return door.events.fail(mistake),
                Err(error) => Some(error.to_string()),
            };
            door.events.push(Event::TurnEnded {
                chat: chat.id,
                message: audience.message,
                error,
            });
        });
        Ok(())
    }

    fn answer(&self, chat: &Chat, prompt: &Prompt, choice: Choice) -> Result<()> {
        let door = &self.0;
        let (names, _) = door.enter(chat)?;
        let names = names.with("id", &prompt.id).with("choice", choice);
        let names = names.with("said", lock(&door.said).get(&prompt.chat));
        let request = door.fill(declared(&door.config.answer, "answer")?, &names)?;
        let mut response = door.send(Some(chat), &request)?;
        // A runtime may well refuse a stranger's answer.
        if chat.id == prompt.chat {
            response = response.successful()?;
        }
        match response.is_stream() {
            true => response.only_record(),
            false => drop(response.json()?),
        }
        Ok(())
    }

    fn cancel(&self, chat: &Chat) -> Result<()> {
        let door = &self.0;
        let (names, _) = door.enter(chat)?;
        let names = names.with("said", lock(&door.said).get(&chat.id));
        let cancel = door.fill(declared(&door.config.cancel, "cancel")?, &names)?;
        door.call(Some(chat), &cancel).map(drop)
    }

    fn reconnect(&self, chat: &Chat) -> Result<()> {
        self.0.resume(chat)
    }

    /// A request is `{ method, path, headers, body }`, as the door's own are.
    fn request(&self, request: &Value, chat: Option<&Chat>) -> Result<Value> {
        let door = &self.0;
        let is_told = |chat: &&Chat| {
            door.config.always_tells(WHO)
                || door.is_logged_in(chat)
                || chat.is_user_named_in(request)
        };
        let chat = chat.filter(is_told);
        let names = match chat {
            Some(chat) if chat.is_outside() => chat.names.clone(),
            Some(chat) => door.enter(chat)?.0,
            None => door.operators.of("").clone(),
        };
        let request = Filled::new(door.base(&names)?, request.clone())?;
        if let Some(signing_in) = chat.filter(|chat| chat.is_outside()) {
            door.note_sent(signing_in, &request);
        }
        door.call(chat, &request)
    }

    fn account(&self, chat: &Chat) -> Result<Account> {
        self.0.account(chat)
    }

    fn exchange(&self, chat: &Chat, request: &runtime::Request) -> Result<runtime::Response> {
        self.0.exchange(chat, request)
    }

    fn document(&self, chat: &Chat, path: &str) -> Result<String> {
        self.0.document(chat, path)
    }

    fn reports_turn_end(&self) -> bool {
        let config = &self.0.config;
        self.0.reader.reports_turn_end() || (config.subscribe.is_none() && config.follow.is_none())
    }

    fn issued(&self, chat: &Chat) -> BTreeMap<String, String> {
        self.0.reader.sessions.issued(chat)
    }
}

impl Shared {
    /// The URL and the headers. Whoever has no credential yet sends no header that would hold one.
    fn base(&self, names: &Names) -> Result<(String, BTreeMap<String, String>)> {
        let mut headers = self.config.headers.clone();
        if let (Some(table), None) = (headers.0.as_object_mut(), names.text("credential")) {
            table.retain(|_, value| !Template(value.clone()).uses(&["credential"]));
        }
        Ok((self.config.url.text(names)?, headers.pairs(names)?))
    }

    fn fill(&self, request: &RequestTemplate, names: &Names) -> Result<Filled> {
        Filled::new(self.base(names)?, request.value(names)?)
    }

    /// The client of the chat's user, or else the operator's.
    fn client(&self, chat: Option<&Chat>) -> Client {
        let observer = chat.map(Chat::observer).unwrap_or_default();
        let mut owner = observer.clone();
        owner
            .chat
            .take_if(|_| chat.is_some_and(|chat| chat.has_account));
        let new = |observer: &Observer| Client::new(&self.events, observer.clone());
        let mut clients = lock(&self.clients);
        clients
            .entry(owner)
            .or_insert_with_key(new)
            .for_observer(observer)
    }

    /// Whether the chat's user has signed in, or `open` has named them and a cookie stands for that.
    fn is_logged_in(&self, chat: &Chat) -> bool {
        chat.has_account
            || (self.config.tells(&self.config.open, WHO)
                && !self.client(Some(chat)).cookies().is_empty())
    }

    /// Sends a request that the runtime should answer at once.
    fn send(&self, chat: Option<&Chat>, request: &Filled) -> Result<Response> {
        (self.client(chat)).send(request, Some(self.events.time_left()))
    }

    fn call(&self, chat: Option<&Chat>, request: &Filled) -> Result<Value> {
        self.send(chat, request)?.successful()?.json()
    }

    /// The chat's names, and who shares its `subscribe` stream. The chat is opened if it is new.
    fn enter(self: &Arc<Self>, chat: &Chat) -> Result<(Names, Option<Arc<Audience>>)> {
        let config = &self.config;
        let open = || match &config.open {
            Some(open) => {
                let request = self.fill(open, &chat.names)?;
                self.note_sent(chat, &request);
                self.call(Some(chat), &request)
            }
            None => Ok(Value::Null),
        };
        let names = (self.reader.sessions).names(chat, config.address.as_ref(), open)?;
        let subscribe = |request| self.subscribe(chat, self.fill(request, &names)?, &names, None);
        let audience = config.subscribe.as_ref().map(subscribe).transpose()?;
        Ok((names, audience))
    }

    /// Opens the stream unless it is open. To resume it from `last_id`, it is opened once more.
    fn subscribe(
        self: &Arc<Self>,
        chat: &Chat,
        request: Filled,
        names: &Names,
        last_id: Option<&str>,
    ) -> Result<Arc<Audience>> {
        let (config, is_logged_in) = (&self.config, self.is_logged_in(chat));
        let mut listener = chat.observer();
        listener.chat.take_if(|_| chat.has_account);
        let key = (request, is_logged_in.then_some(listener));
        let mut subscriptions = lock(&self.subscriptions);
        let open = subscriptions.get(&key).cloned();
        if let (Some((audience, _)), None) = (&open, last_id) {
            audience.admit(chat);
            return Ok(Arc::clone(audience));
        }
        let uses = |names: &[&str]| {
            config.tells(&config.subscribe, names)
                || (is_logged_in && config.tells(&config.open, names))
                || (chat.has_account && names.contains(&"user"))
        };
        let (audience, position) =
            open.unwrap_or_else(|| (Arc::new(Audience::new(uses, &chat.profile)), Arc::default()));
        audience.admit(chat);
        let request = last_id
            .into_iter()
            .fold(key.0.clone(), Filled::resumed_from);
        let mut stream = self.send(Some(chat), &request)?;
        if last_id.is_some() && !stream.is_success() {
            stream.only_record();
            return Err(Error::Unsupported(
                "it does not let a stream resume".to_owned(),
            ));
        }
        stream = stream.successful()?;
        lock(&position).connection += usize::from(last_id.is_some());
        let connection = lock(&position).connection;
        stream.observer = audience.observer(None);
        subscriptions.insert(key.clone(), (Arc::clone(&audience), Arc::clone(&position)));
        let (door, names, own) = (Arc::clone(self), names.clone(), Arc::clone(&audience));
        thread::spawn(move || {
            let is_news = |event: &Record, _: &Value| lock(&position).is_news(event, connection);
            let _ = door.read(stream, &names, &own, is_news);
            // A stream that ends is asked for again by the next message.
            let mut subscriptions = lock(&door.subscriptions);
            if lock(&position).connection == connection {
                door.events.hung_up("a `subscribe` stream");
                subscriptions.remove(&key);
            }
        });
        Ok(audience)
    }

    /// Sends a user's message, and reads what follows. True if that ends the turn, and no rule has said so.
    fn take_turn(
        &self,
        chat: &Chat,
        say: &Filled,
        names: &Names,
        audience: &Audience,
    ) -> Result<bool> {
        let (config, client) = (&self.config, self.client(Some(chat)));
        let send = |request: &Filled| client.send(request, None)?.successful();
        let keep_first = |_: &Record, event: &Value| {
            let mut said = lock(&self.said);
            said.entry(chat.id.clone()).or_insert_with(|| event.clone());
            true
        };
        let mut has_ended = self.read(send(say)?, names, audience, keep_first)?;
        let Some(follow) = &config.follow else {
            return Ok(config.subscribe.is_none() && !self.reader.reports_turn_end());
        };
        let names = names.with("said", lock(&self.said).get(&chat.id));
        let (follow, mut last) = (self.fill(follow, &names)?, Value::Null);
        while !has_ended {
            let response = send(&follow)?;
            if response.is_stream() {
                has_ended = self.read(response, &names, audience, |_, _| true)?;
                if let (Some(status), false) = (&config.status, has_ended) {
                    let status = send(&self.fill(status, &names)?)?;
                    has_ended = self.read(status, &names, audience, |_, _| true)?;
                }
                return Ok(!has_ended);
            }
            let mut is_new = |event: &Value| std::mem::replace(&mut last, event.clone()) != *event;
            has_ended = match &config.page {
                Some(page) => self.read_page(response, page, chat, &names, audience, is_new)?,
                None => self.read(response, &names, audience, |_, event| is_new(event))?,
            };
            thread::sleep(POLL_PAUSE);
        }
        Ok(false)
    }

    /// Records a page that `is_new`, and reads the events that no earlier page showed `chat`.
    /// True if one ended a turn.
    fn read_page(
        &self,
        response: Response,
        page: &Template,
        chat: &Chat,
        names: &Names,
        audience: &Audience,
        mut is_new: impl FnMut(&Value) -> bool,
    ) -> Result<bool> {
        let mut whole = response.whole()?;
        let body = frames::parse(&whole.body);
        if !is_new(&body) {
            return Ok(false);
        }
        self.events.record(whole.clone());
        let Value::Array(events) = page.find(&names.with("event", body))? else {
            let why = "`door.http.page` finds no list in the response to `follow`";
            return Err(Error::NotRun(why.to_owned()));
        };
        (whole.head, whole.observer) = Default::default();
        let mut has_ended = false;
        for event in events {
            if lock(&self.paged).insert((chat.id.clone(), event.clone())) {
                let mut record = whole.clone();
                record.body = event.to_string().into_bytes().into();
                let names = names.with("event", event);
                has_ended |= self.reader.take(record, &names, audience).ends_turn;
            }
        }
        Ok(has_ended)
    }

    /// Records `response`, and reads those of its events that `is_new`. True if one ended a turn.
    fn read(
        &self,
        response: Response,
        names: &Names,
        audience: &Audience,
        mut is_new: impl FnMut(&Record, &Value) -> bool,
    ) -> Result<bool> {
        let mut has_ended = false;
        response.for_each_event(|mut record: Record, name| {
            let event = frames::parse(&record.body);
            if let Some(id) = resume::id_of(&record) {
                for chat in audience.chats() {
                    lock(&self.first_ids)
                        .entry(chat)
                        .or_insert_with(|| id.to_owned());
                }
            }
            if !is_new(&record, &event) {
                return self.events.record(record);
            }
            // The reader names the observer, as it may depend on the event's address.
            record.observer = Observer::default();
            let names = names.with("event", event).with("event_name", name);
            has_ended |= self.reader.take(record, &names, audience).ends_turn;
        })?;
        Ok(has_ended)
    }
}

fn declared<'a>(request: &'a Option<RequestTemplate>, key: &str) -> Result<&'a RequestTemplate> {
    let lacking = || Error::Unsupported(format!("`door.http` has no `{key}`"));
    request.as_ref().ok_or_else(lacking)
}
