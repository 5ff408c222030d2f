use std::fmt;

use secrecy::SecretString;
use serde_json::{Map, Value};

use crate::{Variables, names::GRANT_KEYS};

/// The most that a grant's keys and values may add up to, in bytes of UTF-8.
pub const MAX_GRANT_BYTES: usize = 32 * 1024;

const FIELDS: [&str; 5] = ["input", "runtime_env", "environment", "profile", "api_key"];

/// A valid body of `POST /v1/runs`.
///
/// ```
/// use scopecheck_reference::api::RunRequest;
///
/// let request = RunRequest::parse(br#"{"runtime_env": {"PAPERCLIP_RUN_ID": "7"}}"#)?;
/// assert_eq!(request.grant().and_then(|grant| grant.get("PAPERCLIP_RUN_ID")), Some("7"));
///
/// assert!(RunRequest::parse(br#"{"runtime_env": {"PATH": "/tmp"}}"#).is_err());
/// # Ok::<(), scopecheck_reference::api::RequestError>(())
/// ```
#[derive(Clone)]
pub struct RunRequest {
    input: String,
    profile: Option<String>,
    warnings: Vec<String>,
    pub(crate) grant: Option<Variables>,
    pub(crate) key: Option<SecretString>,
}

impl RunRequest {
    /// Validates a body. Fields that it does not know are ignored, with a [warning](Self::warnings).
    pub fn parse(body: &[u8]) -> Result<Self, RequestError> {
        let document = serde_json::from_slice(body).map_err(|error| RequestError::NotJson {
            line: error.line(),
            column: error.column(),
        })?;
        let Value::Object(mut fields) = document else {
            return Err(RequestError::NotAnObject("the body"));
        };
        let grant = match (fields.get("runtime_env"), fields.get("environment")) {
            (Some(_), Some(_)) => return Err(RequestError::BothFields),
            (Some(value), None) => Some(grant("runtime_env", value)?),
            (None, Some(value)) => Some(grant("environment", value)?),
            (None, None) => None,
        };
        let input = take_text(&mut fields, "input")?.unwrap_or_default();
        let no_input = input.trim().is_empty();
        let no_input = no_input.then(|| "there is no input, so the run does nothing".to_owned());
        Ok(Self {
            grant,
            input,
            warnings: no_input.into_iter().chain(unknown(&fields)).collect(),
            profile: take_text(&mut fields, "profile")?,
            key: take_text(&mut fields, "api_key")?.map(SecretString::from),
        })
    }

    /// What the run is asked to do.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The profile that it asks for, if not the launch profile.
    pub fn profile(&self) -> Option<&str> {
        self.profile.as_deref()
    }

    /// What is probably a mistake, though the request is valid. Show these to the caller.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Its grant. With one, even an empty one, the run is managed.
    pub fn grant(&self) -> Option<&Variables> {
        self.grant.as_ref()
    }
}

impl fmt::Debug for RunRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunRequest")
            .field("profile", &self.profile)
            .field("grant", &self.grant)
            .finish_non_exhaustive()
    }
}

/// Why a body was rejected. It repeats nothing that the caller sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The body is not JSON.
    #[error("the body is not valid JSON (line {line}, column {column})")]
    #[non_exhaustive]
    NotJson {
        /// The line of the mistake.
        line: usize,
        /// Its column.
        column: usize,
    },
    /// The body, or the named field, is not an object.
    #[error("{0} must be an object")]
    NotAnObject(&'static str),
    /// The grant was given twice.
    #[error("give runtime_env or environment, not both")]
    BothFields,
    /// The grant has a key that is not allowed.
    #[error("the grant has a key that is not one of {}", GRANT_KEYS.join(", "))]
    KeyNotAllowed,
    /// The named field or key is not a string.
    #[error("{0} must be a string")]
    NotAString(&'static str),
    /// The named key's value could not be put in an environment.
    #[error("{0} holds a NUL character")]
    HoldsNul(&'static str),
    /// The grant has this many bytes.
    #[error("the grant has {0} bytes, over the limit of {MAX_GRANT_BYTES}")]
    TooLarge(usize),
}

fn grant(field: &'static str, value: &Value) -> Result<Variables, RequestError> {
    let mut grant = Variables::default();
    let mut bytes = 0;
    for (key, value) in value.as_object().ok_or(RequestError::NotAnObject(field))? {
        let allowed = GRANT_KEYS.iter().find(|allowed| *allowed == key);
        let key = *allowed.ok_or(RequestError::KeyNotAllowed)?;
        let value = value.as_str().ok_or(RequestError::NotAString(key))?;
        if value.contains('\0') {
            return Err(RequestError::HoldsNul(key));
        }
        bytes += key.len() + value.len();
        grant.set(key, value);
    }
    if bytes > MAX_GRANT_BYTES {
        return Err(RequestError::TooLarge(bytes));
    }
    Ok(grant)
}

/// A warning for each unknown field. A name that could be a misplaced secret is not repeated.
fn unknown(fields: &Map<String, Value>) -> impl Iterator<Item = String> {
    const MOST_WARNINGS: usize = 16;
    const LONGEST_NAME: usize = 24;
    let names = fields
        .keys()
        .filter(|name| !FIELDS.contains(&name.as_str()));
    names.take(MOST_WARNINGS).map(|name| {
        let is_word = name
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "_- ".contains(c));
        let field = match is_word && name.len() <= LONGEST_NAME {
            true => format!("the field `{name}`"),
            false => "a field".to_owned(),
        };
        let known = FIELDS.join(", ");
        format!("{field} is unknown and was ignored; the known fields are {known}")
    })
}

fn take_text(
    fields: &mut Map<String, Value>,
    name: &'static str,
) -> Result<Option<String>, RequestError> {
    match fields.remove(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(RequestError::NotAString(name)),
    }
}
