//! What the JSON that a runtime sends means, for the doors that have no fixed protocol.

use schemars::JsonSchema;
use scopecheck_harness::adapter::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    events::{Event, Prompt},
    expression::{Names, Template, text_of},
};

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
    pub(super) reply: Template,
}

impl Rule {
    /// The first of `rules` that is for the `event` in `names`.
    pub(super) fn find<'a>(rules: &'a [Self], names: &Names) -> Result<Option<&'a Self>> {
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

    pub(super) fn any_ends_turn(rules: &[Self]) -> bool {
        rules.iter().any(|rule| rule.ends_turn)
    }

    /// The runtime's name for the chat that the event is for, if the event says.
    pub(super) fn address(&self, names: &Names) -> Result<Option<String>> {
        some_text(&self.chat, names)
    }

    /// What the event means for `chat`. `message` is the one that began the turn, if it is known.
    pub(super) fn read(
        &self,
        names: &Names,
        chat: &str,
        message: Option<&str>,
    ) -> Result<Vec<Event>> {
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

/// `text` as JSON, or as a string if it is none.
pub(super) fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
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
