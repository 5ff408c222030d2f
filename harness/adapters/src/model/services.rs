//! What a provider offers beside completions: its list of models, token counts and embeddings.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    iter,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{MODEL, gemini::field, request::items};

/// The most numbers in an embedding, whatever is asked for.
const MOST_DIMENSIONS: u64 = 8192;
/// The most texts that one request may have embedded, as at OpenAI.
const MOST_INPUTS: usize = 2048;

/// The answer to a request for one of these services, under any base path.
pub(super) fn answer(path: &str, body: &Value) -> Option<Value> {
    let mut parts = path.trim_end_matches('/').rsplit(['/', ':']);
    Some(match (parts.next()?, parts.next()) {
        ("models", _) => json!({
            "object": "list", "data": [model()], "models": [model()],
            "has_more": false, "first_id": MODEL, "last_id": MODEL,
        }),
        (MODEL, Some("models")) => model(),
        ("count_tokens" | "countTokens" | "input_tokens", _) => {
            json!({"input_tokens": 1, "totalTokens": 1})
        }
        ("embeddings", _) => openai_embeddings(body),
        ("embedContent", _) => json!({"embedding": gemini_embedding(body)}),
        ("batchEmbedContents", _) => {
            let all = items(&body["requests"]).take(MOST_INPUTS);
            json!({"embeddings": Vec::from_iter(all.map(gemini_embedding))})
        }
        _ => return None,
    })
}

/// The one model, with the fields of all three vendors.
fn model() -> Value {
    json!({
        "id": MODEL, "object": "model", "created": 0, "owned_by": MODEL,
        "type": "model", "display_name": MODEL, "created_at": "1970-01-01T00:00:00Z",
        "name": format!("models/{MODEL}"), "supportedGenerationMethods": ["generateContent"],
    })
}

fn openai_embeddings(body: &Value) -> Value {
    // A list of numbers is one text, as tokens.
    let inputs = match body["input"].as_array() {
        Some(list) if !list.iter().any(Value::is_number) => list.iter().collect(),
        Some(_) | None => vec![&body["input"]],
    };
    let entry = |(index, input): (usize, &Value)| {
        let vector = vector(input, body["dimensions"].as_u64().unwrap_or(1536));
        let bytes = vector.iter().flat_map(|number| number.to_le_bytes());
        let embedding = match body["encoding_format"] == "base64" {
            true => json!(STANDARD.encode(Vec::from_iter(bytes))),
            false => json!(vector),
        };
        json!({"object": "embedding", "index": index, "embedding": embedding})
    };
    let data = Vec::from_iter(inputs.into_iter().take(MOST_INPUTS).enumerate().map(entry));
    let usage = json!({"prompt_tokens": 1, "total_tokens": 1});
    json!({"object": "list", "model": MODEL, "data": data, "usage": usage})
}

fn gemini_embedding(request: &Value) -> Value {
    let dimensions = field(request, "outputDimensionality", "output_dimensionality").as_u64();
    json!({"values": vector(&request["content"], dimensions.unwrap_or(3072))})
}

/// A unit vector that depends on `text` alone. The cosine between those of two texts is about 0.8.
///
/// So a memory search finds all that it is allowed to, and takes no two notes for the same.
fn vector(text: &Value, dimensions: u64) -> Vec<f32> {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    let numbers = iter::repeat_with(|| if random.bool() { 3.0 } else { 1.0 });
    let numbers: Vec<f32> = numbers
        .take(dimensions.min(MOST_DIMENSIONS) as usize)
        .collect();
    let length = numbers.iter().map(|it| it * it).sum::<f32>().sqrt();
    numbers.into_iter().map(|it| it / length).collect()
}
