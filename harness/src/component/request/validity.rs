//! Whether a body is a valid request to start a run.

use serde_json::{Map, Value};

/// The two names of the field that carries a grant.
pub(crate) const FIELDS: [&str; 2] = ["runtime_env", "environment"];
/// The most bytes in a grant.
pub(crate) const LIMIT: usize = 32 << 10;
/// The most that an endpoint may count for each entry, besides its key and value.
pub(crate) const ENTRY_OVERHEAD: usize = 8;

/// An endpoint may refuse a longer input, since it may have to fit on a command line.
const LONGEST_INPUT: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub(crate) enum Validity {
    Valid,
    Invalid(&'static str),
    /// It may start a run, or be refused as an invalid one is.
    Either(&'static str),
    /// The rule does not say, for this reason.
    Open(&'static str),
}

impl Validity {
    pub(crate) fn of(body: &[u8], keys: &[String]) -> Self {
        let Ok(Value::Object(request)) = serde_json::from_slice(body) else {
            return Self::Invalid("the body is no JSON object");
        };
        let fields = FIELDS.map(|field| request.get(field));
        let has_null = fields.contains(&Some(&Value::Null));
        let grant = match fields.map(|value| value.filter(|value| !value.is_null())) {
            [Some(_), Some(_)] => return Self::Invalid("it has both fields"),
            [Some(Value::Object(grant)), None] | [None, Some(Value::Object(grant))] => grant,
            [None, None] => &Map::new(),
            [Some(_), None] | [None, Some(_)] => return Self::Invalid("the grant is no object"),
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
        } else if has_null {
            Self::Either("a null may stand for no grant")
        } else if most > LIMIT {
            Self::Open("whether the grant is over 32 KiB depends on how keys are counted")
        } else if input.is_none_or(|text| text.trim().is_empty()) {
            Self::Open("it has no `input` text, and nothing else is amiss")
        } else if !request.keys().all(known) {
            Self::Open("it has a field that the rule does not speak of")
        } else if input.is_some_and(|text| text.contains('\0') || text.len() > LONGEST_INPUT) {
            Self::Either("not every runtime can take such an input")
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
