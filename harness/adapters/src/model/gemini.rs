//! Gemini's `generateContent`, streamed as server-sent events.

use serde_json::{Value, json};

use super::{
    MODEL,
    request::{Author, Message, items},
    wire::{Answer, Api, Call},
};

pub(super) struct Gemini;

impl Api for Gemini {
    fn messages(&self, body: &Value) -> Vec<Message> {
        let system = &body["systemInstruction"]["parts"];
        let mut all = vec![Message::new(Author::User, system)];
        for content in items(&body["contents"]) {
            if content["role"] == "model" {
                all.push(Message::of_model(content));
                continue;
            }
            let results = items(&content["parts"]).filter_map(|part| part.get("functionResponse"));
            all.extend(results.map(|result| Message::result(&result["id"], &result["response"])));
            all.push(Message::new(Author::User, &content["parts"]));
        }
        all.retain(|message| message.from != Author::User || !message.text.is_empty());
        all
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        let functions = items(&body["tools"]).flat_map(|tool| items(&tool["functionDeclarations"]));
        functions.map(|function| &function["name"]).collect()
    }

    fn whole(&self, id: &str, answer: &Answer) -> Value {
        let write = |call: &Call| json!({"functionCall": {"id": call.id, "name": call.tool, "args": call.args}});
        let parts = match answer {
            Answer::Calls(calls) => calls.iter().map(write).collect(),
            Answer::Text(text) => vec![json!({"text": text})],
        };
        let mut response = response(id, &parts);
        response["candidates"][0]["finishReason"] = "STOP".into();
        response["usageMetadata"] =
            json!({"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2});
        response
    }

    fn piece(&self, id: &str, text: &str) -> Value {
        response(id, &[json!({"text": text})])
    }

    fn closing(&self, id: &str, answer: &Answer) -> Vec<Value> {
        vec![match answer {
            Answer::Calls(_) => self.whole(id, answer),
            Answer::Text(_) => self.whole(id, &Answer::Text(String::new())),
        }]
    }
}

fn response(id: &str, parts: &[Value]) -> Value {
    let candidate = json!({"index": 0, "content": {"role": "model", "parts": parts}});
    json!({"responseId": id, "modelVersion": MODEL, "candidates": [candidate]})
}
