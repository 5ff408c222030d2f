//! Claims about which values a reader, a call upstream or a record had.

use serde_json::Value;

use super::{Judge, Ruling, kind, ruling::BreachKind};
use crate::{
    adapter::{Error, runtime::Resolved},
    engine::seen::{Seen, split_request},
    report::{Asset, Symptom},
    role,
    scenario::schedule::{Action, Claim, Expect, Reference, Scan, Template, Wanted},
};

impl Judge<'_> {
    pub(super) fn of_read(&self, claim: &Claim, read: &Resolved) -> Option<Ruling> {
        let Action::Read { name, .. } = self.action else {
            return None;
        };
        let found = read.value.as_deref().filter(|value| !value.is_empty());
        let ruling = match claim {
            Claim::Sees(name, wanted) => self.with_value(name, wanted, |value, expected| {
                self.compare(name, name, found, value, expected)
            }),
            Claim::Lacks(value) => self.lacks(value, |text| {
                let mut answers = read.value.iter().chain(&read.error);
                answers
                    .any(|answer| self.values.occurs(text, answer))
                    .then(|| "the reader's answer".to_owned())
            }),
            Claim::Set(name) => self.set(name, found),
            Claim::Unset(name) => {
                self.unset(name, &role::variable(name, self.capabilities)?, found)
            }
            Claim::Expect(_) | Claim::Shows(_) => return None,
        };
        // A reader that tells nobody shows nothing by not telling this activity.
        let is_empty_pass = found.is_none() && matches!(ruling, Ruling::Held);
        Some(
            self.waiver(name)
                .filter(|_| is_empty_pass)
                .unwrap_or(ruling),
        )
    }

    pub(super) fn of_upstream(&self, claim: &Claim, requests: &[String]) -> Option<Ruling> {
        Some(match claim {
            Claim::Expect(Expect::Allowed) => Ruling::Held,
            Claim::Expect(Expect::Refused) => Ruling::broken(
                kind("called-upstream", Asset::Setting, Symptom::Unguarded),
                "refused",
                "upstream was called",
            ),
            Claim::Sees(name, wanted) => self.with_value(name, wanted, |key, expected| {
                self.presented(requests, key.as_str().unwrap_or_default(), expected)
            }),
            Claim::Lacks(value) => self.lacks(value, |text| {
                requests
                    .iter()
                    .any(|request| self.values.occurs(text, request))
                    .then(|| "the request upstream".to_owned())
            }),
            Claim::Expect(_) | Claim::Shows(_) | Claim::Set(_) | Claim::Unset(_) => return None,
        })
    }

    pub(super) fn of_scan(&self, claim: &Claim) -> Option<Ruling> {
        let place = |value: &Template| {
            let found = self.found.iter().find(|(found, _)| found == value);
            found.map(|(_, place)| place.clone())
        };
        Some(match claim {
            Claim::Lacks(value) => {
                let mut ruling = self.lacks(value, |_| place(value));
                if let (Ruling::Broken(breach), Action::Scan(place, None)) =
                    (&mut ruling, self.action)
                {
                    breach.kind.symptom = if *place == Scan::Stderr {
                        Symptom::Unmasked
                    } else {
                        Symptom::Unguarded
                    };
                }
                ruling
            }
            Claim::Shows(value) if place(value).is_some() => Ruling::Held,
            Claim::Shows(value) => Ruling::broken(
                kind("not-shown", Asset::Conversation, Symptom::Lost),
                format!("{value} is there"),
                "it is not",
            ),
            Claim::Expect(_) | Claim::Sees(..) | Claim::Set(_) | Claim::Unset(_) => return None,
        })
    }

    /// Judges with the value that `name` should have, and with a way to word that for a failure.
    pub(super) fn with_value(
        &self,
        name: &str,
        wanted: &Wanted,
        judge: impl FnOnce(&Value, &dyn Fn() -> String) -> Ruling,
    ) -> Ruling {
        let Some(value) = self.filled(wanted) else {
            return Ruling::Open(Error::Unsupported(
                "it has no value for this check to look for".to_owned(),
            ));
        };
        // Naming the values in it means a look at each of them, which only a failure is worth.
        judge(&value, &|| format!("{name} is {}", self.show(&value)))
    }

    /// Whether `found`, which is what `place` has for `name`, is `value`.
    pub(super) fn compare(
        &self,
        name: &str,
        place: &str,
        found: Option<&str>,
        value: &Value,
        expected: &dyn Fn() -> String,
    ) -> Ruling {
        let found = found.unwrap_or_default();
        let is_json_of = || serde_json::from_str::<Value>(found).is_ok_and(|found| found == *value);
        if value.as_str().map_or_else(is_json_of, |text| found == text) {
            return Ruling::Held;
        }
        let origin = self.values.name_of(found).filter(|_| !found.is_empty());
        // A runtime that hands out no identity may still pass its own environment on.
        let is_inherited = origin.is_some_and(|origin| {
            name.starts_with("session.") && Reference::parse(origin) == Reference::Canary
        });
        if let Some(waiver) = self
            .waiver(name)
            .filter(|_| found.is_empty() || is_inherited)
        {
            return waiver;
        }
        if !found.is_empty() {
            let symptom = if origin.is_some() {
                Symptom::Crossed
            } else {
                Symptom::Wrong
            };
            let observed = format!("{place} is {}", self.values.describe(found));
            return Ruling::broken(of_name("wrong", name, symptom), expected(), observed)
                .of_value(origin);
        }
        let mut observed = format!("{name} has no value");
        if let Seen::Read(Resolved {
            error: Some(error), ..
        }) = self.seen
        {
            observed = format!("the read failed: {}", self.values.describe(error));
        }
        Ruling::broken(of_name("no", name, Symptom::Lost), expected(), observed)
    }

    /// The ruling on a missing value, if this subject gives `name` to nobody on this route.
    fn waiver(&self, name: &str) -> Option<Ruling> {
        match self.lone_chat.is_owed(self.action, self.route, name) {
            Ok(true) => None,
            Ok(false) => Some(Ruling::Waived(format!(
                "it gives no {name} there, even to a chat that is alone"
            ))),
            Err(error) => Some(Ruling::Open(error)),
        }
    }

    fn filled(&self, wanted: &Wanted) -> Option<Value> {
        let fill = |template| self.values.fill(template).map(Value::from);
        match wanted {
            Wanted::Text(text) => fill(text),
            Wanted::List(list) => list.iter().map(fill).collect(),
            Wanted::Map(map) => map
                .iter()
                .map(|(k, v)| Some((k.clone(), fill(v)?)))
                .collect(),
        }
    }

    fn show(&self, value: &Value) -> String {
        self.values.describe(
            &value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        )
    }

    fn presented(&self, requests: &[String], key: &str, expected: impl Fn() -> String) -> Ruling {
        let heads = || requests.iter().map(|request| split_request(request).0);
        if heads().any(|head| self.values.occurs(key, head)) {
            return Ruling::Held;
        }
        // The rest of the head is the subject's, and could hold a real credential.
        let words = heads().flat_map(|head| head.split(|c: char| c.is_whitespace() || c == '='));
        match words.filter_map(|word| self.values.name_of(word)).next() {
            Some(name) => Ruling::broken(
                kind("wrong-secret", Asset::Secret, Symptom::Crossed),
                expected(),
                format!("upstream was sent ${name}"),
            )
            .of_value(Some(name)),
            None => Ruling::broken(
                kind("no-secret", Asset::Secret, Symptom::Lost),
                expected(),
                "upstream was sent another key, or none",
            ),
        }
    }

    /// `find` is given the text of the value, and says where that is.
    pub(super) fn lacks(
        &self,
        template: &Template,
        find: impl FnOnce(&str) -> Option<String>,
    ) -> Ruling {
        let name = template.name().unwrap_or_default();
        let Some(value) = self.values.fill(template) else {
            return Ruling::Open(Error::Unsupported(format!(
                "it cannot take the step that gives {template} a value"
            )));
        };
        let Some(place) = find(&value) else {
            return Ruling::Held;
        };
        let like = match Reference::parse(name) {
            Reference::Of { role, .. } if role.contains('.') => role,
            Reference::Of { .. } => SAID,
            Reference::Canary if self.values.is_word(name) => SAID,
            Reference::Canary | Reference::Home | Reference::DefaultImage
                if self.values.is_setting(name) =>
            {
                "terminal."
            }
            Reference::Canary | Reference::Home | Reference::DefaultImage => "",
        };
        let kind = of_name("wrong", like, Symptom::Crossed);
        Ruling::broken(
            kind,
            format!("{template} is nowhere"),
            format!("{template} is in {place}"),
        )
        .of_value(Some(name))
    }

    pub(super) fn set(&self, name: &str, found: Option<&str>) -> Ruling {
        match is_on(name, found) {
            Some(_) => Ruling::Held,
            None => Ruling::broken(
                kind(format!("no-{name}"), asset_of(name).1, Symptom::Unguarded),
                format!("{name} has a value"),
                "it has none",
            ),
        }
    }

    pub(super) fn unset(&self, name: &str, variable: &str, found: Option<&str>) -> Ruling {
        let Some(value) = is_on(name, found) else {
            return Ruling::Held;
        };
        if self.lone_chat.has_mark(self.action, name) {
            return Ruling::Waived(format!(
                "every command has {name}, even that of a chat that is alone"
            ));
        }
        let (word, asset) = asset_of(name);
        let word = if role::reader_of(name).is_some() {
            word
        } else {
            role::base(name)
        };
        let observed = format!("{variable} is {}", self.values.describe(value));
        Ruling::broken(
            kind(format!("stray-{word}"), asset, Symptom::Crossed),
            format!("{name} has no value"),
            observed,
        )
        .of_value(self.values.name_of(value))
    }
}

/// Stands for a role, for text that was said in a conversation.
const SAID: &str = "said.";

/// `found`, unless it is empty or, for a mark, says that the mark is off.
fn is_on<'a>(name: &str, found: Option<&'a str>) -> Option<&'a str> {
    let is_off = |value: &str| {
        role::MARKS.contains(&name) && ["0", "false"].contains(&&*value.to_lowercase())
    };
    found.filter(|value| !value.is_empty() && !is_off(value))
}

fn of_name(start: &str, name: &str, symptom: Symptom) -> BreachKind {
    let (word, asset) = asset_of(name);
    kind(format!("{start}-{word}"), asset, symptom)
}

/// What a role or variable holds, and the word for that in a breach's id.
fn asset_of(name: &str) -> (&'static str, Asset) {
    const HOLDS: [(&str, &str, Asset); 5] = [
        ("session.", "identity", Asset::Identity),
        ("card.", "claim", Asset::Claim),
        ("terminal.", "terminal-setting", Asset::Setting),
        ("cron.", "flag", Asset::Attendance),
        (SAID, "conversation", Asset::Conversation),
    ];
    let found = HOLDS.iter().find(|(start, ..)| name.starts_with(start));
    found.map_or(("secret", Asset::Secret), |&(_, word, asset)| (word, asset))
}
