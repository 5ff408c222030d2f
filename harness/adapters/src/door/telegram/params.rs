//! A Bot API call's parameters, in any of the four ways that they can be sent, and its text.

use axum::{
    body::Bytes,
    http::{HeaderMap, header::CONTENT_TYPE},
};
use futures_util::stream;
use multer::Multipart;
use regex_lite::Regex;
use serde_json::{Map, Value, json};

use crate::door::frames;

/// The parameters that are strings even if they look like JSON.
const STRINGS: [&str; 4] = ["text", "caption", "secret_token", "callback_query_id"];

/// All that the call carries, as one object. A file is `{ filename, content }`.
///
/// A value that a later one replaced, and a body that makes no sense, are listed under `unused`.
pub(super) async fn read(headers: &HeaderMap, query: Option<&str>, body: &Bytes) -> Value {
    let kind = headers.get(CONTENT_TYPE);
    let kind = kind.and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let form = |bytes| {
        let fields = form_urlencoded::parse(bytes);
        Vec::from_iter(fields.map(|(name, text)| field(&name, &text)))
    };
    let in_body = match (frames::parse(body), multer::parse_boundary(kind)) {
        (Value::Object(fields), _) => Some(fields.into_iter().collect()),
        (_, Ok(boundary)) => multipart(body, boundary).await.ok(),
        _ if kind.contains("urlencoded") || body.is_empty() => Some(form(body)),
        _ => None,
    };
    let mut unused = Vec::from_iter(in_body.is_none().then(|| frames::parse(body)));
    let in_query = form(query.unwrap_or_default().as_bytes());
    let mut params = Map::new();
    for (name, value) in in_body.into_iter().flatten().chain(in_query) {
        unused.extend(params.insert(name, value));
    }
    if !unused.is_empty() {
        unused.extend(params.remove("unused"));
        params.insert("unused".to_owned(), unused.into());
    }
    params.into()
}

async fn multipart(body: &Bytes, boundary: String) -> multer::Result<Vec<(String, Value)>> {
    let body = stream::iter([Ok::<_, multer::Error>(body.clone())]);
    let (mut parts, mut fields) = (Multipart::new(body, boundary), Vec::new());
    while let Some(part) = parts.next_field().await? {
        let name = part.name().unwrap_or_default().to_owned();
        let filename = part.file_name().map(str::to_owned);
        let text = part.text().await?;
        fields.push(match filename {
            Some(filename) => (name, json!({"filename": filename, "content": text})),
            None => field(&name, &text),
        });
    }
    Ok(fields)
}

fn field(name: &str, text: &str) -> (String, Value) {
    match STRINGS.contains(&name) {
        true => (name.to_owned(), text.into()),
        false => (name.to_owned(), frames::parse(text.as_bytes())),
    }
}

/// A number, which may have been sent as a string.
pub(super) fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// A message's text or caption as a person sees it, without the escapes and tags of its markup.
pub(super) fn shown_text(params: &Value) -> String {
    let (rich, mode) = (&params["rich_message"], params["parse_mode"].as_str());
    let plain = params["text"].as_str().or(params["caption"].as_str());
    let (text, mode) = match (plain, rich["html"].as_str(), rich["markdown"].as_str()) {
        (Some(text), ..) => (text, mode.unwrap_or_default()),
        (_, Some(text), _) => (text, "html"),
        (.., Some(text)) => (text, "commonmark"),
        _ => return words_in(&rich["blocks"]),
    };
    let replace = |pattern: &str, with: &str| {
        let pattern = Regex::new(pattern).expect("the patterns below are valid");
        pattern.replace_all(text, with).into_owned()
    };
    match mode.to_lowercase().as_str() {
        "html" => html_escape::decode_html_entities(&replace("<[^>]*>", "")).into_owned(),
        "commonmark" => replace(r"\\([[:punct:]])", "$1"),
        "markdownv2" => replace(r"\\([\x01-\x7e])", "$1"),
        "markdown" => replace(r"\\([_*`\[])", "$1"),
        _ => text.to_owned(),
    }
}

/// The text in a rich message's blocks. A word may be cut across spans, so nothing goes between them.
fn words_in(blocks: &Value) -> String {
    match blocks {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words_in).collect(),
        Value::Object(fields) => {
            let shown = fields.iter().filter(|(name, _)| *name != "type");
            shown.map(|(_, field)| words_in(field)).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => String::new(),
    }
}
