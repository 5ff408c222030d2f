//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{
    MODEL,
    request::{Author, Message, items},
    wire::{Answer, Api, Call},
};

pub(super) struct Responses;

impl Api for Responses {
    fn messages(&self, body: &Value) -> Vec<Message> {
        let read = |item: &Value| match (item["type"].as_str(), item["role"].as_str()) {
            (Some("function_call_output"), _) => Message::result(&item["call_id"], &item["output"]),
            (_, None | Some("assistant")) => Message::of_model(item),
            (_, Some(_)) => Message::new(Author::User, &item["content"]),
        };
        let plain = [&body["instructions"], &body["input"]].into_iter();
        let plain = plain.filter(|text| text.is_string());
        let plain = plain.map(|text| Message::new(Author::User, text));
        plain.chain(items(&body["input"]).map(read)).collect()
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        items(&body["tools"]).map(|tool| &tool["name"]).collect()
    }

    fn whole(&self, id: &str, answer: &Answer) -> Value {
        let output = match answer {
            Answer::Calls(calls) => calls.iter().map(function_call).collect(),
            Answer::Text(text) => vec![message(id, &[part(text)])],
        };
        response(id, "completed", &output)
    }

    fn opening(&self, id: &str, has_text: bool) -> Vec<Value> {
        let response = response(id, "in_progress", &[]);
        let mut events = vec![event("created", json!({"response": response}))];
        if has_text {
            events.push(item("added", 0, &message(id, &[])));
            events.push(of_text("content_part.added", id, "part", part("")));
        }
        events
    }

    fn piece(&self, id: &str, text: &str) -> Value {
        of_text("output_text.delta", id, "delta", text.into())
    }

    fn closing(&self, id: &str, answer: &Answer) -> Vec<Value> {
        let stream = |(index, call): (usize, &Call)| {
            let whole = function_call(call);
            let mut empty = whole.clone();
            (empty["arguments"], empty["status"]) = ("".into(), "in_progress".into());
            let args = |stage: &str, field: &str| {
                let fields = json!({"item_id": whole["id"], "output_index": index, field: whole["arguments"]});
                event(&format!("function_call_arguments.{stage}"), fields)
            };
            let (added, done) = (item("added", index, &empty), item("done", index, &whole));
            [
                added,
                args("delta", "delta"),
                args("done", "arguments"),
                done,
            ]
        };
        let mut events = match answer {
            Answer::Calls(calls) => calls.iter().enumerate().flat_map(stream).collect(),
            Answer::Text(text) => vec![
                of_text("output_text.done", id, "text", text.as_str().into()),
                of_text("content_part.done", id, "part", part(text)),
                item("done", 0, &message(id, &[part(text)])),
            ],
        };
        let response = self.whole(id, answer);
        events.push(event("completed", json!({"response": response})));
        events
    }
}

fn response(id: &str, status: &str, output: &[Value]) -> Value {
    let usage = json!({
        "input_tokens": 1, "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 1, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 2,
    });
    json!({
        "id": format!("resp_{id}"), "object": "response", "created_at": 0, "model": MODEL,
        "status": status, "output": output, "usage": usage,
    })
}

fn function_call(call: &Call) -> Value {
    json!({
        "type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id,
        "name": call.tool, "arguments": call.args.to_string(), "status": "completed",
    })
}

fn message(id: &str, content: &[Value]) -> Value {
    json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": "completed", "content": content})
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

fn item(stage: &str, index: usize, item: &Value) -> Value {
    let fields = json!({"output_index": index, "item": item});
    event(&format!("output_item.{stage}"), fields)
}

/// An event about the one text part of the one message.
fn of_text(name: &str, id: &str, field: &str, value: Value) -> Value {
    let item = format!("msg_{id}");
    let fields = json!({"item_id": item, "output_index": 0, "content_index": 0, field: value});
    event(name, fields)
}

fn event(name: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{name}").into();
    fields["sequence_number"] = 0.into();
    fields
}
