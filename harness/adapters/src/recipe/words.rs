//! Checks the keys and values that must come from a closed set, and those that must be expressions.

use std::ops::Range;

use minijinja::machinery::ast::Expr;
use scopecheck_harness::internal::{Problem, ROLES};
use toml::de::{DeTable, DeValue};

use super::{Checked, entry::Entry};
use crate::expression::syntax::{Part, nodes, parse, parts};

pub(super) const BACKENDS: &[&str] = &["local", "docker", "ssh"];
const SINKS: &str = "chat deltas progress final status tool-output buffer live-feed watch completion \
    error log model-request";
const SCRIPTS: &str = "cron-script cron-pre-run";
const GATES: &str = "run-command run-code";
const HOPS: &str = "task thread pool";
const METHODS: &str = "GET POST PUT PATCH DELETE HEAD OPTIONS";

/// Checks `table`, as it stands for one release. `doors` are the names of its doors.
pub(super) fn check(table: &DeTable, doors: &[&str]) -> Checked {
    let entries = Entry::all(table);
    let has_envelope = entries
        .iter()
        .any(|it| it.keys == ["door", "websocket", "request"]);
    let (doors, roles) = (doors.join(" "), ROLES.join(" "));
    for entry in &entries {
        let keys = match entry.keys[..] {
            ["scripts", key] => Some(("key", key, SCRIPTS)),
            ["gates", key] => Some(("key", key, GATES)),
            ["hops", key] => Some(("key", key, HOPS)),
            ["door_commands", key] => Some(("door", key, &*doors)),
            ["declares", "roles", key] => Some(("role", key, &*roles)),
            _ => None,
        };
        if let Some((what, key, known)) = keys {
            check_among(entry.key_span.clone(), what, key, known)?;
        }
        if let (Some(text), Some((what, known))) = (entry.text(), values_of(entry, &doors)) {
            check_among(entry.value.span(), what, text, known)?;
        }
        if let (Some([]), DeValue::Table(action)) = (entry.keys_in_action(), entry.value.get_ref())
        {
            check_request(action, has_envelope)?;
        }
        check_braces(entry)?;
    }
    Ok(())
}

pub(super) fn check_word(span: Range<usize>, what: &str, word: &str, known: &[&str]) -> Checked {
    match known.contains(&word) {
        true => Ok(()),
        false => Err(Problem::unknown(span, what, word, known)),
    }
}

fn check_among(span: Range<usize>, what: &str, word: &str, known: &str) -> Checked {
    check_word(span, what, word, &Vec::from_iter(known.split_whitespace()))
}

/// What an error calls the value of `entry`, and the words that it can be, if they are a closed set.
fn values_of<'a>(entry: &Entry, doors: &'a str) -> Option<(&'static str, &'a str)> {
    Some(match entry.keys[..] {
        ["activities", _, "sinks" | "tool_sinks"]
        | ["door", _, "events", "sink"]
        | ["declares", "outputs", "sinks" | "after_end"] => ("sink", SINKS),
        ["activities", _, "door"] => ("door", doors),
        _ if entry.keys_in_action() == Some(&["door"]) => ("door", doors),
        ["door", "http", _, "method"] => ("method", METHODS),
        ["unstreamed"] => ("source", "foreground background pty answer"),
        ["declares", "outputs", "source"] => {
            ("source", "foreground background pty answer error log")
        }
        ["declares", "backends"] => ("backend", "docker ssh local"),
        ["declares", "spawn_paths"] => ("spawn path", "foreground background pty"),
        ["declares", "script_paths"] => ("script path", SCRIPTS),
        ["declares", "gates"] => ("gate", GATES),
        ["declares", "hops"] => ("hop", HOPS),
        ["declares", "process_resources"] => ("resource", "shell helper"),
        ["declares", "upstream_resources"] => ("resource", "model connection"),
        ["declares", "encodings"] => ("encoding", "base64 percent"),
        _ => return None,
    })
}

/// Checks an action's `request` against its door. A WebSocket's envelope can take any request.
fn check_request(action: &DeTable, has_envelope: bool) -> Checked {
    let (Some(door), Some(request)) = (action.get("door"), action.get("request")) else {
        return Ok(());
    };
    let known = match door.get_ref().as_str() {
        Some("acp") => "method params",
        Some("http") => "method path headers body form",
        Some("websocket") if !has_envelope => "send expect",
        Some("telegram") => return Err(Problem::new(door.span(), "this door takes no `request`")),
        _ => return Ok(()),
    };
    let is_fixed = |text: &&str| !text.contains("{{");
    for (key, value) in request.get_ref().as_table().into_iter().flatten() {
        if let Some(word) = Some(key.get_ref().as_ref()).filter(is_fixed) {
            check_among(key.span(), "key", word, known)?;
        }
        if let (Some("http"), "method") = (door.get_ref().as_str(), key.get_ref().as_ref())
            && let Some(method) = value.get_ref().as_str().filter(is_fixed)
        {
            check_among(value.span(), "method", method, METHODS)?;
        }
    }
    Ok(())
}

/// Refuses an expression that stands outside braces, where it would be taken for plain text.
fn check_braces(entry: &Entry) -> Checked {
    let Some(text) = entry.text() else {
        return Ok(());
    };
    let in_action = entry.keys_in_action().unwrap_or_default();
    let why = match (&entry.keys[..], in_action) {
        (["results", "output"] | ["door", _, "address" | "page"] | ["users", "credential"], _)
        | (["door", _, "events", "chat" | "text" | "prompt" | "error"], _)
        | (_, ["keep", _] | ["output"]) => {
            reads_the_runtime(text).then_some("this is plain text; put an expression in `{{ }}`")
        }
        (["results", _] | ["files", "when"] | ["model", "answers", "when"], _)
        | (["door", _, "events", "when"] | ["door", "telegram", "prompt"], _)
        | (
            [
                "door",
                "websocket",
                "greeting" | "open" | "request",
                "error",
            ],
            _,
        )
        | (_, ["when" | "until"]) => {
            let has_text = parts(text).iter().any(|it| matches!(it, Part::Text(_)));
            has_text.then_some(
                "text outside `{{ }}` makes a condition always hold; put the whole condition \
                 in one pair, as in \"{{'denied' in reply}}\"",
            )
        }
        _ => None,
    };
    why.map_or(Ok(()), |why| Err(Problem::new(entry.value.span(), why)))
}

/// Whether `text`, in braces, would be an expression that looks at what the runtime sent.
fn reads_the_runtime(text: &str) -> bool {
    let is_sent = |node: &Expr| matches!(node, Expr::Var(it) if ["event", "opened", "reply", "result"].contains(&it.id));
    let bare = text.trim_start_matches('{').trim_end_matches('}');
    !text.contains("{{") && parse(bare).is_ok_and(|tree| nodes(&tree).into_iter().any(is_sent))
}
