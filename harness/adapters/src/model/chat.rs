//! OpenAI's chat completions.

use serde_json::{Value, json};

use super::{
    MODEL,
    request::{Author, Message, items},
    wire::{Answer, Api, Call},
};

pub(super) struct Chat;

impl Api for Chat {
    fn messages(&self, body: &Value) -> Vec<Message> {
        let read = |message: &Value| match message["role"].as_str() {
            Some("assistant") => Message::of_model(message),
            Some("tool") => Message::result(&message["tool_call_id"], &message["content"]),
            _ => Message::new(Author::User, &message["content"]),
        };
        items(&body["messages"]).map(read).collect()
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        let tools = items(&body["tools"]);
        tools.map(|tool| &tool["function"]["name"]).collect()
    }

    fn whole(&self, id: &str, answer: &Answer) -> Value {
        let (message, finish) = match answer {
            Answer::Calls(calls) => (calling(calls), "tool_calls"),
            Answer::Text(text) => (saying(text), "stop"),
        };
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        counted(completion(id, "chat.completion", choice))
    }

    fn piece(&self, id: &str, text: &str) -> Value {
        chunk(id, saying(text), None)
    }

    fn closing(&self, id: &str, answer: &Answer) -> Vec<Value> {
        let (calls, finish) = match answer {
            Answer::Calls(calls) => (Some(chunk(id, calling(calls), None)), "tool_calls"),
            Answer::Text(_) => (None, "stop"),
        };
        let last = [counted(chunk(id, json!({}), Some(finish))), "[DONE]".into()];
        calls.into_iter().chain(last).collect()
    }
}

fn saying(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

fn calling(calls: &[Call]) -> Value {
    let write = |(index, call): (usize, &Call)| {
        let function = json!({"name": call.tool, "arguments": call.args.to_string()});
        json!({"index": index, "id": call.id, "type": "function", "function": function})
    };
    let calls: Vec<_> = calls.iter().enumerate().map(write).collect();
    json!({"role": "assistant", "content": null, "tool_calls": calls})
}

fn chunk(id: &str, delta: Value, finish: Option<&str>) -> Value {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    completion(id, "chat.completion.chunk", choice)
}

fn completion(id: &str, object: &str, choice: Value) -> Value {
    json!({"id": format!("chatcmpl-{id}"), "object": object, "created": 0, "model": MODEL, "choices": [choice]})
}

/// So few tokens that no runtime sets about compacting its history.
fn counted(mut completion: Value) -> Value {
    completion["usage"] = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
    completion
}
