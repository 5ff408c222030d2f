//! What the JSON that a runtime sends means, for the doors that have no fixed protocol.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{Result, runtime::Record};
use serde::Deserialize;
use serde_json::Value;

use super::{audience::Audience, sessions::Sessions};
use crate::{
    events::{Event, Events, Prompt, lock},
    expression::{Names, Template, text_of},
};

/// Records each event that arrives at a door, and reads it by the recipe's rules.
pub(super) struct EventReader {
    rules: Vec<Rule>,
    events: Arc<Events>,
    pub(super) sessions: Sessions,
    /// The lasting connection of whoever last spoke in each chat.
    latest: Mutex<HashMap<String, Arc<Audience>>>,
}

/// What a door has to do about an event.
#[derive(Default)]
pub(super) struct Reaction {
    pub(super) ends_turn: bool,
    /// The frame to send back, or `none`.
    pub(super) reply: Value,
}

impl EventReader {
    pub(super) fn new(rules: &[Rule], events: &Arc<Events>) -> Self {
        Self {
            rules: rules.to_vec(),
            events: Arc::clone(events),
            sessions: Sessions::default(),
            latest: Mutex::default(),
        }
    }

    pub(super) fn reports_turn_end(&self) -> bool {
        self.rules.iter().any(|rule| rule.ends_turn)
    }

    /// Notes that `chat` speaks on the connection of `audience`.
    pub(super) fn speaks(&self, chat: &str, audience: &Arc<Audience>) {
        lock(&self.latest).insert(chat.to_owned(), Arc::clone(audience));
    }

    /// Takes in `record`, which came to `audience` and is the `event` in `names`.
    ///
    /// Unless the record names a chat already, it gets its observer here.
    pub(super) fn take(&self, record: Record, names: &Names, audience: &Audience) -> Reaction {
        let reaction = self.read(record, names, audience);
        (reaction.map_err(|mistake| self.events.fail(mistake))).unwrap_or_default()
    }

    fn read(&self, mut record: Record, names: &Names, audience: &Audience) -> Result<Reaction> {
        let rule = Rule::find(&self.rules, names)?;
        let address = rule.map_or(Ok(None), |rule| some_text(&rule.chat, names))?;
        // An event that the recipe does not know tends to have its address where the others do.
        let known = self.rules.iter().filter(|rule| rule.chat.uses(&["event"]));
        let mut known = known.filter_map(|rule| some_text(&rule.chat, names).ok()?);
        let addressee = match &address {
            Some(address) => self.sessions.chat_at(address).or(Some(address.clone())),
            None => known.find_map(|address| self.sessions.chat_at(&address)),
        };
        if record.observer.chat.is_none() {
            record.observer = audience.observer(addressee.as_deref());
        }
        self.events.record(record);
        let Some(rule) = rule else {
            return Ok(Reaction::default());
        };
        let message = audience.message.as_deref();
        for chat in self.reached(audience, address.and(addressee)) {
            // Each user of a chat may be told of the same end.
            let is_own = |latest: &Arc<Audience>| std::ptr::eq(&**latest, audience);
            let may_end = message.is_some()
                || audience.is_everyone()
                || lock(&self.latest).get(&chat).is_some_and(is_own);
            for event in rule.read(names, &chat, message)? {
                if may_end || !matches!(event, Event::TurnEnded { .. }) {
                    self.events.push(event);
                }
            }
        }
        Ok(Reaction {
            ends_turn: rule.ends_turn,
            reply: rule.reply.value(names)?,
        })
    }

    /// An event reaches those whose connection it came on, whatever it says of itself.
    fn reached(&self, audience: &Audience, addressee: Option<String>) -> Vec<String> {
        let listeners = audience.chats();
        let listens_elsewhere = |chat| lock(&self.latest).contains_key(chat);
        match addressee {
            Some(chat) if listeners.contains(&chat) || audience.is_everyone() => vec![chat],
            Some(ref chat) if audience.message.is_none() && !listens_elsewhere(chat) => {
                vec![chat.clone()]
            }
            Some(_) | None => listeners,
        }
    }
}

/// How to read one kind of `event`. The first rule whose `when` holds is used.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "EventRule")]
pub(super) struct Rule {
    /// Which events it is for. The default is all.
    when: Option<Template>,
    /// The address of the chat that it is for. The default is the chat whose connection it came on.
    chat: Template,
    /// The text that it shows.
    text: Template,
    /// Where that text shows. The default is `chat`; others are `deltas`, `progress` and `final`.
    sink: Option<String>,
    /// If it asks for approval, the `id` that the answer needs.
    prompt: Template,
    /// It ends the chat's turn.
    ends_turn: bool,
    /// The error with which the turn ends, if any.
    error: Template,
    /// On a WebSocket, a frame to send back, such as an acknowledgement.
    reply: Template,
}

impl Rule {
    /// The first of `rules` that is for the `event` in `names`.
    fn find<'a>(rules: &'a [Self], names: &Names) -> Result<Option<&'a Self>> {
        for rule in rules {
            if rule
                .when
                .as_ref()
                .map_or(Ok(true), |when| when.holds(names))?
            {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }

    /// What the event means for `chat`. `message` is the one that began the turn, if it is known.
    fn read(&self, names: &Names, chat: &str, message: Option<&str>) -> Result<Vec<Event>> {
        let (chat, text) = (chat.to_owned(), some_text(&self.text, names)?);
        let shown = match self.prompt.find(names)? {
            Value::Null => text.map(|text| Event::Message {
                profile: None,
                chat: chat.clone(),
                sink: self.sink.as_deref().unwrap_or("chat").to_owned(),
                text,
            }),
            id => Some(Event::Prompt(Prompt {
                profile: None,
                chat: chat.clone(),
                id,
                text: text.unwrap_or_default(),
            })),
        };
        let ended = Event::TurnEnded {
            chat,
            message: message.map(str::to_owned),
            error: some_text(&self.error, names)?,
        };
        Ok(shown
            .into_iter()
            .chain(self.ends_turn.then_some(ended))
            .collect())
    }
}

fn some_text(template: &Template, names: &Names) -> Result<Option<String>> {
    Ok(Some(text_of(template.find(names)?)).filter(|text| !text.is_empty()))
}

/// `bytes` as JSON, or as a string if they are none.
pub(super) fn parse(bytes: &[u8]) -> Value {
    let text = String::from_utf8_lossy(bytes);
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_else(|_| text.into())
}

/// Whether `value` has all the fields of `pattern`, with the same values.
pub(super) fn matches(value: &Value, pattern: &Value) -> bool {
    match pattern {
        Value::Object(fields) => fields
            .iter()
            .all(|(key, field)| matches(&value[key], field)),
        _ => value == pattern,
    }
}
