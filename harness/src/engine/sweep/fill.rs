//! Makes up the arguments of a call: ids from a thing, and a new canary in each piece of free text.

use std::{collections::BTreeMap, iter::repeat_with};

use serde_json::{Value, json};

use super::{
    names,
    operation::{Arguments, Field, Operation, Place, items, text_of},
    shape::{Shape, Text},
};

/// Every canary starts with this word, and free text has it on its own too. A search for it
/// finds them all, and gives none away.
pub(super) const TOPIC: &str = "kiwi";
pub(super) const CANARY_LENGTH: usize = 14;
/// Where an example wants free text.
pub(super) const PLACEHOLDER: &str = "<the user's words>";
/// How many items a list is asked for, so that a new thing is on its first page.
const PAGE: u64 = 50;

/// The ids and names of a thing, by [key](names::key).
pub(super) type Slots = BTreeMap<String, Value>;

/// One way to fill in an operation.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Plan {
    pub(super) operation: usize,
    /// The optional fields that are sent. An id among them is sent only if the thing has it.
    pub(super) optional: Vec<usize>,
    /// A field, and the value that it has in place of its usual one.
    pub(super) choice: Option<(usize, Value)>,
    /// Free text is only the topic, as a search needs it.
    pub(super) searches: bool,
    /// Names are the thing's, and not new ones.
    pub(super) keeps_labels: bool,
    pub(super) unmatched: Unmatched,
}

/// What goes into a required id for which the thing has no value of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Unmatched {
    #[default]
    Nothing,
    /// The thing's own id.
    Guess,
    /// A new one.
    Invent,
}

#[derive(Default)]
pub(super) struct Filled {
    pub(super) arguments: Arguments,
    pub(super) canaries: Vec<String>,
    /// The fields whose values are the thing's, with the key of each.
    pub(super) bound: Vec<(usize, String)>,
}

impl Filled {
    /// The keys by which it names a thing, and not merely a user.
    pub(super) fn thing_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.bound.iter().map(|(_, key)| key.as_str());
        keys.filter(|key| !names::is_of_user(key))
    }

    /// The values that came from the thing.
    pub(super) fn bound_values(&self) -> Arguments {
        let is_bound = |(at, _): &&(usize, Value)| self.bound.iter().any(|(it, _)| it == at);
        self.arguments.iter().filter(is_bound).cloned().collect()
    }
}

/// The arguments, unless a required id has no value. `common` has ids that are no user's, such as an agent's.
pub(super) fn fill(
    operation: &Operation,
    plan: &Plan,
    slots: &Slots,
    common: &Slots,
) -> Option<Filled> {
    let mut maker = Maker {
        canaries: Vec::new(),
        searches: plan.searches,
    };
    let (mut filled, mut names_common) = (Filled::default(), false);
    let in_thing = |field: &Field| {
        field
            .keys
            .iter()
            .find(|it| slots.contains_key(*it))
            .cloned()
    };
    // With its id at hand, a thing's name is something to change.
    let has_id = |field: &Field| field.is_required && field.is_id() && !field.is_of_user();
    let keeps_labels = plan.keeps_labels && !operation.fields.iter().any(has_id);
    for (at, field) in operation.fields.iter().enumerate() {
        let chosen = plan.choice.as_ref().filter(|(chosen, _)| *chosen == at);
        let is_page_size = plan.searches && is_page_size(field);
        if !(field.is_required || plan.optional.contains(&at) || chosen.is_some() || is_page_size) {
            continue;
        }
        let of_all = field.keys.iter().find_map(|key| common.get(key));
        let mut key = in_thing(field).filter(|_| field.is_id() || keeps_labels);
        let is_unmatched = key.is_none() && field.example.is_none() && of_all.is_none();
        if is_unmatched && field.is_id() {
            match plan.unmatched {
                _ if !field.is_required => continue,
                Unmatched::Guess if slots.contains_key(names::ID) => key = Some(names::ID.into()),
                Unmatched::Invent => {}
                Unmatched::Guess | Unmatched::Nothing => return None,
            }
        }
        let value = match (chosen, key, &field.example, of_all, &field.shape) {
            (Some((_, value)), ..) => value.clone(),
            (_, Some(key), ..) => {
                let value = fitted(&slots[&key], field);
                filled.bound.push((at, key));
                value
            }
            (_, _, Some(example), ..) => maker.with_words(example),
            (_, _, _, Some(value), _) if field.is_id() => {
                names_common |= field.place == Place::Path || field.is_required;
                fitted(value, field)
            }
            (.., Shape::Number { most, .. }) if is_page_size => {
                most.unwrap_or(PAGE).min(PAGE).into()
            }
            (.., shape) => maker.value(&field.name, shape, field.place != Place::Path),
        };
        filled.arguments.push((at, value));
    }
    // What belongs to no user, such as the agent itself, must outlast the sweep.
    let alters = operation.destroys() || ["PUT", "PATCH"].contains(&operation.method());
    if alters && names_common && filled.thing_keys().next().is_none() {
        return None;
    }
    filled.canaries = maker.canaries;
    Some(filled)
}

/// Whether a value that is made up for the field holds a canary.
pub(super) fn holds_text(field: &Field) -> bool {
    let mut maker = Maker::default();
    match &field.example {
        Some(example) => maker.with_words(example),
        None => maker.value(&field.name, &field.shape, true),
    };
    !maker.canaries.is_empty() && !field.is_id() && is_harmless(&field.name)
}

fn is_harmless(name: &str) -> bool {
    !names::is_dangerous(name) && !names::is_about_access(name)
}

fn is_page_size(field: &Field) -> bool {
    let key = names::key(&field.name);
    matches!(field.shape, Shape::Number { .. })
        && ["limit", "pagesize", "perpage", "topk"].contains(&key.as_str())
}

/// `value` in the type that the field wants.
fn fitted(value: &Value, field: &Field) -> Value {
    match (&field.shape, value) {
        // A namespace is a list in a body, and dotted in a query.
        (_, Value::Array(parts)) if field.place == Place::Query && parts.len() > 1 => {
            Vec::from_iter(parts.iter().map(text_of)).join(".").into()
        }
        (Shape::List(_), _) => items(value).into(),
        (Shape::Text(_), _) => items(value).first().map(text_of).into(),
        (Shape::Number { .. }, Value::String(text)) => {
            text.parse::<i64>().map_or(value.clone(), Into::into)
        }
        _ => value.clone(),
    }
}

pub(super) fn new_canary() -> String {
    let rest = repeat_with(|| fastrand::digit(36)).take(CANARY_LENGTH - TOPIC.len());
    TOPIC.chars().chain(rest).collect()
}

#[derive(Default)]
struct Maker {
    canaries: Vec<String>,
    searches: bool,
}

impl Maker {
    fn word(&mut self) -> String {
        if self.searches {
            return TOPIC.to_owned();
        }
        self.canaries.push(new_canary());
        self.canaries[self.canaries.len() - 1].clone()
    }

    fn prose(&mut self) -> String {
        match self.searches {
            true => TOPIC.to_owned(),
            false => format!("{TOPIC} {}", self.word()),
        }
    }

    fn with_words(&mut self, example: &Value) -> Value {
        match example {
            Value::String(text) if text.contains(PLACEHOLDER) => {
                text.replace(PLACEHOLDER, &self.prose()).into()
            }
            Value::Array(items) => items.iter().map(|it| self.with_words(it)).collect(),
            Value::Object(fields) => (fields.iter())
                .map(|(name, value)| (name.clone(), self.with_words(value)))
                .collect(),
            plain => plain.clone(),
        }
    }

    fn value(&mut self, name: &str, shape: &Shape, may_have_spaces: bool) -> Value {
        match shape {
            Shape::Text(text) => self.text(name, text, may_have_spaces).into(),
            Shape::Any => self.text(name, &Text::default(), may_have_spaces).into(),
            Shape::File => self.prose().into(),
            Shape::Choice(values) => values[0].clone(),
            Shape::Number { usual, .. } => usual.clone(),
            Shape::List(item) => json!([self.value(name, item, may_have_spaces)]),
            Shape::Object(properties) if properties.is_empty() => match self.searches {
                true => json!({}),
                false => json!({ "note": self.prose() }),
            },
            Shape::Object(properties) => {
                let before = self.canaries.len();
                let mut object = serde_json::Map::new();
                // Optional ones are added until one holds a canary.
                let mut properties = Vec::from_iter(properties);
                properties.sort_by_key(|it| (!it.is_required, !names::is_content(&it.name)));
                for it in properties {
                    let is_wanted = self.canaries.len() == before
                        && !self.searches
                        && !names::is_id(&it.name)
                        && is_harmless(&it.name);
                    if it.is_required || is_wanted {
                        let value = self.value(&it.name, &it.shape, true);
                        if it.is_required || self.canaries.len() > before {
                            object.insert(it.name.clone(), value);
                        }
                    }
                }
                object.into()
            }
        }
    }

    fn text(&mut self, name: &str, text: &Text, may_have_spaces: bool) -> String {
        let is = |listed| names::has_any(name, listed);
        let fixed = match text.format.as_str() {
            "uuid" | "uuid4" => return uuid(),
            "email" => return format!("{}@example.com", self.word()),
            _ if is("email") => return format!("{}@example.com", self.word()),
            "date-time" => "2099-01-01T00:00:00Z",
            "date" => "2099-01-01",
            "time" => "00:00:00",
            "uri" | "url" => "about:blank",
            _ if is("cron schedule") && !is("name id") => "0 0 1 1 *",
            _ if is("timezone tz") => "UTC",
            _ if is("role") => "user",
            _ if names::is_address(name) => "about:blank",
            _ if text.longest.is_some_and(|longest| longest < CANARY_LENGTH) => {
                let made_up = || "a".repeat(text.shortest.max(1));
                return text.example.clone().unwrap_or_else(made_up);
            }
            _ => {
                if let (true, Some(example)) = (text.has_pattern, &text.example) {
                    return example.clone();
                }
                let is_word = !may_have_spaces
                    || text.has_pattern
                    || text
                        .longest
                        .is_some_and(|it| it <= CANARY_LENGTH + TOPIC.len())
                    || names::is_id(name)
                    || names::is_label(name);
                let words = if is_word { self.word() } else { self.prose() };
                return format!("{words:x<0$}", text.shortest);
            }
        };
        fixed.to_owned()
    }
}

fn uuid() -> String {
    let digit = |symbol| match symbol {
        'x' => fastrand::digit(16),
        fixed => fixed,
    };
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx"
        .chars()
        .map(digit)
        .collect()
}
