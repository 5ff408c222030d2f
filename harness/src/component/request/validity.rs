//! Whether a body is a valid request to start a run.

use serde_json::{Map, Value};

/// The two names of the field that carries a grant.
pub(crate) const FIELDS: [&str; 2] = ["runtime_env", "environment"];
/// The most bytes in a grant.
pub(crate) const LIMIT: usize = 32 << 10;
/// The most that an endpoint may count for each entry, besides its key and value.
pub(crate) const ENTRY_OVERHEAD: usize = 8;

#[derive(Debug, PartialEq)]
pub(crate) enum Validity {
    Valid,
    Invalid(&'static str),
    /// The rule does not say, for this reason.
    Open(&'static str),
}

impl Validity {
    pub(crate) fn of(body: &[u8], keys: &[String]) -> Self {
        let Ok(Value::Object(request)) = serde_json::from_slice(body) else {
            return Self::Invalid("the body is no JSON object");
        };
        let grant = match FIELDS.map(|field| request.get(field)) {
            [Some(_), Some(_)] => return Self::Invalid("it has both fields"),
            [Some(Value::Object(grant)), None] | [None, Some(Value::Object(grant))] => grant,
            [None, None] => &Map::new(),
            _ => return Self::Invalid("the grant is no object"),
        };
        let (mut least, mut most) = (0, 0);
        for (key, value) in grant {
            match value.as_str() {
                _ if !keys.contains(key) => return Self::Invalid("a key is not allowed"),
                None => return Self::Invalid("a value is no string"),
                Some(text) if text.contains('\0') => return Self::Invalid("a value holds NUL"),
                Some(text) => {
                    least += text.len();
                    most += key.len() + text.len() + ENTRY_OVERHEAD;
                }
            }
        }
        let input = request.get("input").and_then(Value::as_str);
        let known = |field: &String| field == "input" || FIELDS.contains(&field.as_str());
        if least > LIMIT {
            Self::Invalid("the values come to more than 32 KiB")
        } else if most > LIMIT {
            Self::Open("whether the grant is over 32 KiB depends on how keys are counted")
        } else if input.is_none_or(|text| text.trim().is_empty()) {
            Self::Open("it has no `input` text, and nothing else is amiss")
        } else if !request.keys().all(known) {
            Self::Open("it has a field that the rule does not speak of")
        } else {
            Self::Valid
        }
    }
}

/// Every string and number in the body's grant, or in all of a body that is no object.
pub(super) fn granted_values(body: &[u8]) -> Vec<String> {
    let mut pending = match serde_json::from_slice(body) {
        Ok(Value::Object(mut request)) => {
            FIELDS.iter().filter_map(|f| request.remove(*f)).collect()
        }
        Ok(other) => vec![other],
        Err(_) => Vec::new(),
    };
    let mut values = Vec::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => values.push(text),
            Value::Number(number) => values.push(number.to_string()),
            Value::Array(items) => pending.extend(items),
            Value::Object(entries) => pending.extend(entries.into_values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    values
}
