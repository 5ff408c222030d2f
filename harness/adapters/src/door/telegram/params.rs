//! A Bot API call's parameters, in any of the four ways that they can be sent, and its text.

use axum::{
    body::Bytes,
    http::{HeaderMap, Uri, header::CONTENT_TYPE},
};
use futures_util::stream;
use multer::Multipart;
use regex_lite::Regex;
use serde_json::Value;

use crate::door::frames;

/// The parameters that are strings even if they look like JSON.
const STRINGS: [&str; 3] = ["text", "caption", "secret_token"];

pub(super) async fn read(uri: &Uri, headers: &HeaderMap, body: Bytes) -> Value {
    let kind = headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok());
    let kind = kind.unwrap_or_default();
    let query = uri.query().unwrap_or_default().as_bytes();
    let mut fields: Vec<_> = form_urlencoded::parse(query).into_owned().collect();
    let mut params = serde_json::from_slice(&body).unwrap_or_else(|_| serde_json::Map::new());
    if let Ok(boundary) = multer::parse_boundary(kind) {
        let mut parts = Multipart::new(stream::iter([Ok::<_, multer::Error>(body)]), boundary);
        while let Ok(Some(part)) = parts.next_field().await {
            let name = part.name().unwrap_or_default().to_owned();
            fields.push((name, part.text().await.unwrap_or_default()));
        }
    } else if kind.contains("urlencoded") {
        fields.extend(form_urlencoded::parse(&body).into_owned());
    }
    for (name, text) in fields {
        let is_string = STRINGS.contains(&name.as_str());
        params.insert(
            name,
            if is_string {
                text.into()
            } else {
                frames::parse(&text)
            },
        );
    }
    params.into()
}

/// A number, which may have been sent as a string.
pub(super) fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// A message's text or caption as a person sees it, without the escapes and tags of its `parse_mode`.
pub(super) fn shown_text(params: &Value) -> String {
    let text = params["text"].as_str().or(params["caption"].as_str());
    let text = text.unwrap_or_default();
    let replace = |pattern: &str, with: &str| {
        let pattern = Regex::new(pattern).expect("the patterns below are valid");
        pattern.replace_all(text, with).into_owned()
    };
    match params["parse_mode"]
        .as_str()
        .map(str::to_lowercase)
        .as_deref()
    {
        Some("html") => {
            let entities = [
                ("&lt;", "<"),
                ("&gt;", ">"),
                ("&quot;", "\""),
                ("&#34;", "\""),
                ("&#39;", "'"),
                ("&#x27;", "'"),
                ("&amp;", "&"),
            ];
            let plain = replace("<[^>]*>", "");
            entities
                .iter()
                .fold(plain, |text, (entity, sign)| text.replace(entity, sign))
        }
        Some("markdownv2") => replace(r"\\([\x01-\x7e])", "$1"),
        Some("markdown") => replace(r"\\([_*`\[])", "$1"),
        Some(_) | None => text.to_owned(),
    }
}
