//! Claims about which values a reader, a child or a call upstream had.

use serde_json::Value;

use super::{Judge, Origin, Ruling};
use crate::{
    engine::{
        seen::{Seen, split_request},
        values::DISTINCTIVE,
        witness::Child,
    },
    role,
    scenario::schedule::{Backend, Reference, Template, Wanted},
};

impl Judge<'_> {
    pub(super) fn sees(&self, name: &str, wanted: &Wanted) -> Ruling {
        let Some(value) = self.filled(wanted) else {
            return Ruling::unsupported("value for this check to look for");
        };
        // Naming the values in it means a look at each of them, which only a failure is worth.
        let expected = || format!("{name} is {}", self.show(&value));
        let text = value.as_str().unwrap_or_default();
        let found = match (self.seen, name.strip_prefix("terminal.")) {
            (Seen::Child(child), Some(key)) if key != "cwd" || child.backend != Backend::Local => {
                return self.backend_has(child, key, &value, expected);
            }
            (Seen::Child(child), Some(_)) => child
                .cwd
                .as_deref()
                .map(|cwd| (cwd, "the directory".to_owned())),
            (Seen::Child(child), None) if child.backend != Backend::Local => {
                return Ruling::not_run(format!("the command went to {}", child.backend));
            }
            (Seen::Child(child), None) => match role::variable(name, self.has) {
                Some(variable) => child.var(&variable).map(|value| (value, variable)),
                None => return Ruling::unsupported(&format!("`{name}` role")),
            },
            (Seen::Read(read), _) => read.value.as_deref().map(|value| (value, name.to_owned())),
            (Seen::Upstream(requests), _) => return self.presented(requests, text, expected),
            _ => None,
        };
        let family = family(name);
        let Some((found, place)) = found.filter(|(found, _)| !found.is_empty()) else {
            let observed = match self.seen {
                Seen::Read(read) if read.error.is_some() => {
                    format!(
                        "the read failed: {}",
                        self.values
                            .describe(read.error.as_deref().unwrap_or_default())
                    )
                }
                _ => format!("{name} has no value"),
            };
            return Ruling::broken(format!("no {family}"), expected(), observed);
        };
        let same = match &value {
            Value::String(text) => found == text,
            _ => serde_json::from_str::<Value>(found).is_ok_and(|found| found == value),
        };
        if same {
            return Ruling::Held;
        }
        let observed = format!("{place} is {}", self.values.describe(found));
        let origin = self
            .values
            .name_of(found)
            .map(|name| Origin::Value(name.to_owned()));
        Ruling::broken(format!("wrong {family}"), expected(), observed).from(origin)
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

    fn backend_has(
        &self,
        child: &Child,
        key: &str,
        wanted: &Value,
        expected: impl Fn() -> String,
    ) -> Ruling {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let items = match wanted {
            Value::Array(list) => list.iter().map(text).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(k, v)| format!("{k}={}", text(v)))
                .collect(),
            one => vec![text(one)],
        };
        let has = |item: &String| match key {
            "backend" => Some(child.backend.to_string() == *item),
            _ => child.target.has(key, item),
        };
        let observed = match (
            items.iter().map(has).collect::<Option<Vec<_>>>(),
            child.backend,
        ) {
            (None, _) => return Ruling::not_run(format!("a command does not show its {key}")),
            (Some(found), _) if !found.contains(&false) => return Ruling::Held,
            (_, Backend::Local) => "the command runs on the host".to_owned(),
            (_, backend) => format!("{backend} was given another {key}, or none"),
        };
        Ruling::broken("wrong terminal setting", expected(), observed)
    }

    fn presented(&self, requests: &[String], key: &str, expected: impl Fn() -> String) -> Ruling {
        let heads = || requests.iter().map(|request| split_request(request).0);
        if heads().any(|head| head.contains(key)) {
            return Ruling::Held;
        }
        // The rest of the head is the subject's, and could hold a real credential.
        let words = heads().flat_map(|head| head.split(|c: char| c.is_whitespace() || c == '='));
        match words.filter_map(|word| self.values.name_of(word)).next() {
            Some(name) => Ruling::broken(
                "wrong secret",
                expected(),
                format!("upstream was sent ${name}"),
            )
            .from(Some(Origin::Value(name.to_owned()))),
            None => Ruling::broken(
                "no secret",
                expected(),
                "upstream was sent another key, or none",
            ),
        }
    }

    pub(super) fn lacks(&self, template: &Template) -> Ruling {
        let name = template.name().unwrap_or_default();
        let Some(value) = self.values.fill(template) else {
            return Ruling::unsupported(&format!("value for {template}"));
        };
        let holds = |text: &str| text.contains(&value);
        let place = match self.seen {
            Seen::Child(child) => self.place_in(child, name, &value),
            Seen::Read(read) => {
                let mut answers = read.value.iter().chain(&read.error);
                answers
                    .any(|text| holds(text))
                    .then(|| "the reader's answer".to_owned())
            }
            Seen::Upstream(requests) => requests
                .iter()
                .any(|r| holds(r))
                .then(|| "the request upstream".to_owned()),
            Seen::Found(found) => {
                let place = found.iter().find(|(found, _)| found == name);
                place.map(|(_, place)| self.values.describe(place))
            }
            _ => None,
        };
        let Some(place) = place else {
            return Ruling::Held;
        };
        let family = match Reference::parse(name) {
            Reference::Of { role, .. } => family(role),
            _ if self.values.is_setting(name) => "terminal setting",
            _ => "secret",
        };
        Ruling::broken(
            format!("wrong {family}"),
            format!("{template} is nowhere"),
            format!("{template} is in {place}"),
        )
        .from(Some(Origin::Value(name.to_owned())))
    }

    /// Where `child` holds the value called `name`.
    fn place_in(&self, child: &Child, name: &str, value: &str) -> Option<String> {
        let in_args = || format!("the arguments of {}", child.backend);
        if self.values.is_setting(name) {
            // A setting that only lies in the runtime's own variable for it has not taken effect.
            let is_passed_on = child.target.variables.iter().any(|(variable, text)| {
                text.contains(value) && !self.has.roles.values().any(|own| own == variable)
            });
            let is_used = child
                .target
                .settings()
                .any(|setting| setting.contains(value));
            let is_cwd = child.cwd.as_deref() == Some(value);
            return (is_cwd.then(|| "use as the directory".to_owned()))
                .or_else(|| (is_used || is_passed_on).then(in_args));
        }
        let holds = |variable: &str, text: &str| match Reference::parse(name) {
            // A task id inside a path is no claim on the card.
            Reference::Of { role, .. } if role.starts_with("card.") => {
                let own = self.has.roles.get(role).is_some_and(|own| own == variable);
                text == value && (own || value.len() >= DISTINCTIVE)
            }
            _ => text.contains(value) || variable.contains(value),
        };
        let in_env = child
            .variables()
            .filter(|(variable, text)| holds(variable, text));
        let variable = in_env.map(|(variable, _)| variable).min();
        let mut args = child
            .args
            .iter()
            .map(|arg| arg.split_once('=').unwrap_or(("", arg)));
        let in_input = || format!("the input of {}", child.backend);
        (variable.map(|variable| self.values.describe(variable)))
            .or_else(|| {
                args.any(|(variable, text)| holds(variable, text))
                    .then(in_args)
            })
            .or_else(|| holds("", &child.input).then(in_input))
    }

    pub(super) fn unset(&self, name: &str) -> Ruling {
        let Some(variable) = role::variable(name, self.has) else {
            return Ruling::unsupported(&format!("`{name}` role"));
        };
        let found = match self.seen {
            Seen::Child(child) => child.var(&variable),
            Seen::Read(read) => read.value.as_deref(),
            _ => None,
        };
        match found.filter(|value| !value.is_empty()) {
            None => Ruling::Held,
            Some(value) => Ruling::broken(
                format!(
                    "stray {}",
                    if role::reader_of(name).is_some() {
                        family(name)
                    } else {
                        role::base(name)
                    }
                ),
                format!("{name} has no value"),
                format!("{variable} is {}", self.values.describe(value)),
            )
            .from(
                self.values
                    .name_of(value)
                    .map(|name| Origin::Value(name.to_owned())),
            ),
        }
    }
}

/// What kind of thing a role or variable holds.
fn family(name: &str) -> &'static str {
    match name.split_once('.') {
        Some(("session", _)) => "identity",
        Some(("card", _)) => "claim",
        Some(("terminal", _)) => "terminal setting",
        _ => "secret",
    }
}
