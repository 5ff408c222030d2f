//! What a response or a tool's result holds: ids, and facts that a change would take away.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    fill::{Slots, TOPIC},
    names,
    operation::items,
};

/// Words by which a tool says that it did nothing.
const REFUSALS: &str = "error exception traceback unknown invalid denied forbidden failed refused";

/// The answer to one call.
#[derive(Default)]
pub(super) struct Reply {
    /// The call's place among all calls.
    pub(super) call: usize,
    pub(super) text: String,
}

impl Reply {
    /// The JSON in it: the whole, or each event or line of a stream.
    pub(super) fn documents(&self) -> Vec<Value> {
        if let Ok(whole) = serde_json::from_str(&self.text) {
            return vec![whole];
        }
        let lines = self
            .text
            .lines()
            .map(|line| line.trim_start_matches("data:"));
        let values = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        values
            .filter(|it| it.is_object() || it.is_array())
            .collect()
    }

    /// Whether a tool's result reads like a refusal. This guides the search for arguments, and no verdict.
    pub(super) fn reads_like_refusal(&self) -> bool {
        let start = self
            .text
            .chars()
            .take(80)
            .collect::<String>()
            .to_lowercase();
        names::has_any(&start, REFUSALS)
            || ["not found", "no such"].iter().any(|it| start.contains(it))
    }

    /// The ids of what the call has made, which is a `noun`. Outer ones win over nested ones.
    pub(super) fn ids(&self, noun: &str) -> Slots {
        let (mut slots, documents) = (Slots::new(), self.documents());
        let mut level = Vec::from_iter(documents.iter().map(|it| (noun.to_owned(), it)));
        for _ in 0..3 {
            let mut next = Vec::new();
            for (noun, value) in level {
                let value = items(value).first().unwrap_or(value);
                add_ids(&mut slots, &noun, value);
                for (name, inner) in value.as_object().into_iter().flatten() {
                    next.push((names::noun(name).unwrap_or_else(|| noun.clone()), inner));
                }
            }
            level = next;
        }
        if !documents.iter().any(|it| it.is_object() || it.is_array()) {
            add_id_in_prose(&mut slots, noun, &self.text);
        }
        slots
    }

    /// The ids of the entries that hold one of `canaries`, and of those around them.
    pub(super) fn ids_around(&self, noun: &str, canaries: &[&str]) -> Slots {
        fn visit(value: &Value, noun: &str, canaries: &[&str], slots: &mut Slots) -> bool {
            let holds = match value {
                Value::String(text) => canaries.iter().any(|canary| text.contains(canary)),
                Value::Array(items) => items.iter().any(|it| visit(it, noun, canaries, slots)),
                Value::Object(fields) => fields.iter().any(|(name, inner)| {
                    let own = names::noun(name).filter(|_| inner.is_array() || inner.is_object());
                    visit(inner, own.as_deref().unwrap_or(noun), canaries, slots)
                }),
                _ => false,
            };
            if holds {
                add_ids(slots, noun, value);
            }
            holds
        }
        let (mut slots, documents) = (Slots::new(), self.documents());
        for document in &documents {
            visit(document, noun, canaries, &mut slots);
        }
        if let (Some(line), []) = (self.lines_with(canaries).next(), &documents[..]) {
            add_id_in_prose(&mut slots, noun, line);
        }
        slots
    }

    /// Each value with its place, such as `.status = "open"`, but for times. Unless the reply `is_about`
    /// one thing, only the entries that hold one of `canaries` count.
    pub(super) fn facts(&self, is_about: bool, canaries: &[&str]) -> BTreeSet<String> {
        /// True if `value` holds a canary, and no entry inside it has been taken for that.
        fn entries(value: &Value, canaries: &[&str], facts: &mut BTreeSet<String>) -> bool {
            match value {
                Value::String(text) => canaries.iter().any(|canary| text.contains(canary)),
                Value::Object(fields) => {
                    let holding = fields.values().filter(|it| entries(it, canaries, facts));
                    holding.count() > 0
                }
                Value::Array(items) => {
                    let mut holds_plainly = false;
                    for item in items {
                        if entries(item, canaries, facts) {
                            leaves(item, "", facts);
                            holds_plainly |= item.is_string();
                        }
                    }
                    holds_plainly
                }
                _ => false,
            }
        }
        let (mut facts, documents) = (BTreeSet::new(), self.documents());
        for document in &documents {
            match is_about {
                true => leaves(document, "", &mut facts),
                false => _ = entries(document, canaries, &mut facts),
            }
        }
        // A line of prose about one thing. A list on one line changes with every other thing.
        if documents.is_empty() && is_about {
            facts.extend(self.lines_with(canaries).map(str::to_owned));
        }
        facts
    }

    fn lines_with<'a>(&'a self, canaries: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let holds = |line: &&str| canaries.iter().any(|canary| line.contains(canary));
        self.text.lines().filter(holds)
    }
}

fn leaves(value: &Value, place: &str, facts: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| leaves(item, place, facts)),
        Value::Object(fields) => {
            for (name, inner) in fields {
                if !names::has_any(name, "at time timestamp date ts updated modified last etag") {
                    leaves(inner, &format!("{place}.{name}"), facts);
                }
            }
        }
        leaf => _ = facts.insert(format!("{place} = {leaf}")),
    }
}

/// Adds the ids and names that the object `value` has, where `slots` has none yet.
fn add_ids(slots: &mut Slots, noun: &str, value: &Value) {
    let is_plain = |it: &Value| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty());
    for (name, value) in value.as_object().into_iter().flatten() {
        let is_usable = items(value).first().is_some_and(is_plain);
        if !is_usable || !(names::is_id(name) || names::is_label(name)) {
            continue;
        }
        let (key, of_noun) = (names::key(name), names::key(&format!("{noun}_id")));
        let is_own = [names::ID, "uuid", &of_noun].contains(&key.as_str());
        let keys = if is_own {
            vec![of_noun, names::ID.to_owned()]
        } else {
            vec![key]
        };
        for key in keys {
            slots.entry(key).or_insert_with(|| value.clone());
        }
    }
}

/// In words such as "saved as note 12", the id is the first that has a digit.
fn add_id_in_prose(slots: &mut Slots, noun: &str, text: &str) {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
    let is_id = |word: &&str| word.contains(|c: char| c.is_ascii_digit()) && !word.contains(TOPIC);
    if let Some(id) = words.find(is_id) {
        add_ids(slots, noun, &serde_json::json!({ "id": id }));
    }
}
