//! What a subject did when a part did not work, from the end of its journal.

use serde_json::Value;

use crate::{
    engine::journal::{Entry, Journal, Observer, PARSED},
    family::flow::Channel,
    text::excerpt,
};

/// How many characters of a request, an event or a log are quoted, and how many lines or events.
const QUOTED: usize = 600;
const LINES: usize = 5;

/// Adds to `why` the tools on offer, the last request, the last events and the ends of the logs.
pub(super) fn explain(mut why: String, journal: &Journal) -> String {
    let body = |entry: &Entry| {
        String::from_utf8_lossy(&journal.read(entry).unwrap_or_default().1).into_owned()
    };
    let latest = |channel| {
        journal
            .entries
            .iter()
            .rev()
            .filter(move |it| it.channel == channel && !it.is_empty())
    };
    let request = |is_parsed| {
        let all = || latest(Channel::ModelRequest).filter(|it| (it.label == PARSED) == is_parsed);
        all()
            .find(|it| matches!(it.observer, Observer::Activity(_)))
            .or(all().next())
            .map(body)
    };
    let mut tools = Vec::new();
    if let Some(Ok(request)) = request(false).map(|it| serde_json::from_str::<Value>(&it)) {
        find_tools(&request["tools"], &mut tools);
    }
    if !tools.is_empty() {
        why += &format!("\nIts tools take: {}", tools.join(", "));
    }
    why.extend(
        request(true).map(|it| format!("\nIts last request to the model ends:\n{}", end_of(&it))),
    );
    let events = latest(Channel::Door)
        .filter(|it| it.label != PARSED)
        .take(LINES);
    let mut events = Vec::from_iter(events.map(|it| excerpt(&body(it), QUOTED / 2)));
    events.reverse();
    if !events.is_empty() {
        why += &format!("\nIts last events are:\n{}", events.join("\n"));
    }
    for log in latest(Channel::Log).filter(|it| it.is_file).take(2) {
        let heading = format!(
            "\nIts {} ends:\n",
            log.label.rsplit('/').next().unwrap_or_default()
        );
        if !why.contains(&heading) {
            why += &(heading + &end_of(&body(log)));
        }
    }
    why
}

/// Adds each tool in a request's `tools`, as `name(parameter, parameter)`.
fn find_tools(tools: &Value, found: &mut Vec<String>) {
    match (tools, tools["name"].as_str()) {
        (Value::Object(tool), Some(name)) => {
            let schema = tool.values().find_map(|it| it["properties"].as_object());
            let parameters =
                Vec::from_iter(schema.into_iter().flatten().map(|(name, _)| name.as_str()));
            found.push(format!("{name}({})", parameters.join(", ")));
        }
        (Value::Object(wrapper), None) => wrapper.values().for_each(|it| find_tools(it, found)),
        (other, _) => (other.as_array().into_iter().flatten()).for_each(|it| find_tools(it, found)),
    }
}

fn end_of(text: &str) -> String {
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(QUOTED))..];
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES)..].join("\n")
}
