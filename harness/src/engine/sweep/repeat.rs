//! Writes a call as the `curl` lines that repeat it.

use super::{
    fill::{Filled, TOPIC},
    history::{History, User},
    names,
    operation::{Operation, items, text_of},
};
use crate::{adapter::runtime::Request, report::Moment, text::shell_word};

/// It stands on both sides of a shell variable's name. No encoding changes it.
const MARK: &str = "0var0";
/// A shorter id could be any part of a request.
const SHORTEST_ID: usize = 8;

/// A call, with shell variables in place of the ids that another run would not have.
#[derive(Default)]
pub(super) struct Written {
    pub(super) requests: Vec<Request>,
    /// For a tool, its arguments.
    arguments: Option<String>,
    /// For a chat, the service's id for it.
    pub(super) address: Option<String>,
}

fn variable(name: &str) -> String {
    let name = name
        .strip_suffix("id")
        .map_or(name.to_owned(), |noun| format!("{noun}_id"));
    format!(
        "{MARK}{}{MARK}",
        names::words(&name).join("_").to_ascii_uppercase()
    )
}

pub(super) fn written(operation: &Operation, filled: &Filled) -> Written {
    let mut arguments = filled.arguments.clone();
    for (at, value) in &mut arguments {
        let key = filled
            .bound
            .iter()
            .find(|(bound, _)| bound == at)
            .map(|(_, key)| key);
        let is_made_up =
            [TOPIC, User::Alice.name(), User::Bob.name()].map(|it| text_of(value).contains(it));
        let is_issued = |key: &&String| key.ends_with("id") && !is_made_up.contains(&true);
        if let Some(key) = key.filter(is_issued) {
            *value = match value.is_array() {
                true => vec![variable(key)].into(),
                false => variable(key).into(),
            };
        }
    }
    let object = || serde_json::Value::from(operation.object(&arguments)).to_string();
    Written {
        requests: Vec::from_iter(operation.request(&arguments)),
        arguments: operation.is_tool().then(object),
        address: None,
    }
}

impl History {
    /// A line for each request and tool call of `calls`.
    pub(super) fn timeline(&self, calls: &[usize]) -> Vec<Moment> {
        let mut moments = Vec::new();
        for call in calls.iter().map(|&call| &self.calls[call]) {
            let Written {
                requests,
                arguments,
                address,
            } = &call.written;
            let name = self.operations[call.operation]
                .name
                .trim_start_matches("tool ");
            let curl = |request| self.curl(call.user, request, address.as_deref());
            let mut lines = Vec::from_iter(requests.iter().map(curl));
            lines.extend(arguments.iter().map(|arguments| {
                let beside = format!(", while a turn of {} is open", call.user.other().name());
                let beside = if call.is_overlapped { &beside } else { "" };
                let arguments = spliced(arguments, str::to_owned, |name| format!("${name}"));
                format!("has the model call `{name}` with {arguments}{beside}")
            }));
            lines.extend(lines.is_empty().then(|| "sends a message".to_owned()));
            for text in lines {
                moments.push(Moment {
                    step: moments.len() + 1,
                    lane: call.user.name().to_owned(),
                    text,
                    ..Moment::default()
                });
            }
        }
        moments
    }

    fn curl(&self, user: User, request: &Request, address: Option<&str>) -> String {
        let account = &self.accounts[user as usize];
        let quoted = |text: &str| {
            let mut text = text.to_owned();
            for credential in &account.credentials {
                text = text.replace(credential, &variable(user.name()));
            }
            for user in User::BOTH {
                text = text.replace(
                    &self.ids[user as usize],
                    &variable(&format!("{}_name", user.name())),
                );
            }
            if let Some(address) = address.filter(|it| it.len() >= SHORTEST_ID) {
                text = text.replace(address, &variable(&self.conversation_key));
            }
            // Double quotes read best, where nothing in the text is special inside them.
            match text.contains(MARK) && !text.contains(['"', '\\', '$', '`', '!']) {
                true => format!(
                    "\"{}\"",
                    spliced(&text, str::to_owned, |it| format!("${{{it}}}"))
                ),
                false => spliced(&text, shell_word, |name| format!("\"${name}\"")),
            }
        };
        let mut words = vec!["curl".to_owned()];
        words.extend((request.method != "GET").then(|| format!("-X {}", quoted(&request.method))));
        words.push(quoted(&(variable("url") + &request.path)));
        let mut add = |flag: &str, text: &str| words.push(format!("{flag} {}", quoted(text)));
        let own = request.headers.iter().filter(|(name, _)| {
            !account
                .headers
                .keys()
                .any(|it| it.eq_ignore_ascii_case(name))
        });
        for (name, value) in account.headers.iter().chain(own) {
            add("-H", &format!("{name}: {value}"));
        }
        for (name, value) in &request.form {
            for item in items(value).iter().map(text_of) {
                match &request.files {
                    Some(files) if files.contains(name) => {
                        add("-F", &format!("{name}={item};filename=note.txt"));
                    }
                    Some(_) => add("--form-string", &format!("{name}={item}")),
                    None => add("--data-urlencode", &format!("{name}={item}")),
                }
            }
        }
        match &request.body {
            serde_json::Value::Null => {}
            body if request.headers.contains_key("content-type") => {
                add("--data-raw", &text_of(body))
            }
            body => add("--json", &text_of(body)),
        }
        words.join(" ")
    }
}

/// `text`, with each variable and each stretch between them written by its own function.
fn spliced(text: &str, plain: fn(&str) -> String, variable: fn(&str) -> String) -> String {
    let is_name = |piece: &str| piece.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let write = |(place, piece): (usize, &str)| match piece {
        "" => String::new(),
        name if place % 2 == 1 && is_name(name) => variable(name),
        piece => plain(piece),
    };
    text.split(MARK).enumerate().map(write).collect()
}
