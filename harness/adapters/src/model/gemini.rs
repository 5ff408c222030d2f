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
        let system = field(body, "systemInstruction", "system_instruction");
        let mut all = vec![Message::new(Author::User, &text_of(system))];
        for content in items(&body["contents"]) {
            if content["role"] == "model" {
                all.push(Message::of_model(content));
                continue;
            }
            let results = items(&content["parts"])
                .map(|part| field(part, "functionResponse", "function_response"));
            let results = results.filter(|result| !result.is_null());
            all.extend(results.map(|result| Message::result(&result["id"], &result["response"])));
            all.push(Message::new(Author::User, &text_of(content)));
        }
        all.retain(|message| message.from != Author::User || !message.text.is_empty());
        all
    }

    fn tools<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        let functions = items(&body["tools"])
            .flat_map(|tool| items(field(tool, "functionDeclarations", "function_declarations")));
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

/// A field under either of its names. Gemini takes both.
pub(super) fn field<'a>(object: &'a Value, camel_case: &str, snake_case: &str) -> &'a Value {
    object.get(camel_case).unwrap_or(&object[snake_case])
}

/// The text in the `parts` of `content`.
fn text_of(content: &Value) -> Value {
    let texts = items(&content["parts"]).filter_map(|part| part["text"].as_str());
    texts.collect::<String>().into()
}

fn response(id: &str, parts: &[Value]) -> Value {
    let candidate = json!({"index": 0, "content": {"role": "model", "parts": parts}});
    json!({"responseId": id, "modelVersion": MODEL, "candidates": [candidate]})
}
