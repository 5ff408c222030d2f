//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    MODEL,
    request::{Author, Message, items},
    wire::{Answer, Api, Call},
};

pub(super) struct Messages;

impl Api for Messages {
    fn messages(&self, body: &Value) -> Vec<Message> {
        let mut all = vec![Message::new(Author::User, &body["system"])];
        for message in items(&body["messages"]) {
            if message["role"] == "assistant" {
                all.push(Message::of_model(message));
                continue;
            }
            let content = &message["content"];
            let results = items(content).filter(|block| block["type"] == "tool_result");
            all.extend(results.map(|r| Message::result(&r["tool_use_id"], &r["content"])));
            all.push(Message::new(Author::User, content));
        }
        all.retain(|message| message.from != Author::User || !message.text.is_empty());
        all
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        items(&body["tools"]).map(|tool| &tool["name"]).collect()
    }

    fn whole(&self, id: &str, answer: &Answer) -> Value {
        let content = match answer {
            Answer::Calls(calls) => calls.iter().map(|c| tool_use(c, &c.args)).collect(),
            Answer::Text(text) => vec![json!({"type": "text", "text": text})],
        };
        message(id, &content, Some(stop_reason(answer)))
    }

    fn opening(&self, id: &str, has_text: bool) -> Vec<Value> {
        let mut events = vec![json!({"type": "message_start", "message": message(id, &[], None)})];
        events.extend(has_text.then(|| start(0, json!({"type": "text", "text": ""}))));
        events
    }

    fn piece(&self, _id: &str, text: &str) -> Value {
        delta(0, json!({"type": "text_delta", "text": text}))
    }

    fn closing(&self, _id: &str, answer: &Answer) -> Vec<Value> {
        let stop = |index: usize| json!({"type": "content_block_stop", "index": index});
        let block = |(index, call): (usize, &Call)| {
            let args = json!({"type": "input_json_delta", "partial_json": call.args.to_string()});
            let empty = tool_use(call, &json!({}));
            [start(index, empty), delta(index, args), stop(index)]
        };
        let mut events = match answer {
            Answer::Calls(calls) => calls.iter().enumerate().flat_map(block).collect(),
            Answer::Text(_) => vec![stop(0)],
        };
        let end = json!({"stop_reason": stop_reason(answer), "stop_sequence": null});
        events.push(json!({"type": "message_delta", "delta": end, "usage": {"output_tokens": 1}}));
        events.push(json!({"type": "message_stop"}));
        events
    }
}

fn message(id: &str, content: &[Value], stop_reason: Option<&str>) -> Value {
    json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": MODEL,
        "content": content, "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    })
}

fn tool_use(call: &Call, input: &Value) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": input})
}

fn start(index: usize, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: usize, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

fn stop_reason(answer: &Answer) -> &'static str {
    match answer {
        Answer::Calls(_) => "tool_use",
        Answer::Text(_) => "end_turn",
    }
}
