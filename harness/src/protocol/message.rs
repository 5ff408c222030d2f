//! The messages on the wire.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{
    adapter::{Adapter, Error, Result, dotenv, redactor, runtime},
    text::excerpt,
};

/// The protocol's version.
pub(crate) const VERSION: u32 = 1;

/// The longest line in either direction. It holds a redactor case of several
/// megabytes, and keeps an endless line from using up memory.
pub(crate) const MAX_LINE: usize = 8 << 20;

pub(crate) mod code {
    pub(crate) const PARSE: i64 = -32700;
    pub(crate) const NO_METHOD: i64 = -32601;
    pub(crate) const PARAMS: i64 = -32602;
    pub(crate) const INTERNAL: i64 = -32603;
    pub(crate) const UNSUPPORTED: i64 = 1;
    pub(crate) const NOT_RUN: i64 = 2;
}

/// The parameters of `initialize`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Initialize {
    /// The protocol version that the harness speaks.
    pub(crate) protocol: u32,
}

/// The answer to `initialize`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Initialized {
    /// The protocol version that the adapter speaks.
    pub(crate) protocol: u32,
    /// The subject's name.
    pub(crate) name: String,
    /// The subject's version.
    pub(crate) version: String,
    /// The parts that the subject has.
    pub(crate) capabilities: Parts,
}

/// The parts that a subject has, and what each declares.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Parts {
    /// An agent runtime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) runtime: Option<runtime::Capabilities>,
    /// A streaming redactor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) redactor: Option<redactor::Capabilities>,
    /// `.env` readers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dotenv: Option<dotenv::Capabilities>,
}

impl Parts {
    pub(crate) fn of(adapter: &dyn Adapter) -> Self {
        Self {
            runtime: adapter.runtime().map(|part| part.capabilities()),
            redactor: adapter.redactor().map(|part| part.capabilities()),
            dotenv: adapter.dotenv().map(|part| part.capabilities()),
        }
    }
}

/// The parameters of `redact`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Redact<Events = Vec<redactor::Event>> {
    /// What happens to the stream, in order.
    pub(crate) events: Events,
}

/// The parameters of `dotenv`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Dotenv {
    /// The file to read.
    pub(crate) path: PathBuf,
    /// Which reader to use, if the subject declares any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reader: Option<String>,
}

/// The parameters of `together`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Together {
    /// The calls to make at the same moment.
    pub(crate) calls: Vec<runtime::Call>,
}

/// The answer to `together`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Gathered {
    /// One reply for each call, in their order.
    pub(crate) replies: Vec<Reply>,
}

/// A result or an error.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reply {
    /// The answer that the call would have had alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<runtime::Answer>")]
    pub(crate) result: Option<Box<RawValue>>,
    /// Why there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Failure>,
}

/// A JSON-RPC error.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Failure {
    /// 1 or -32601 for unsupported, 2 for a step that did not run; any other is an error.
    pub(crate) code: i64,
    /// The cause, in words.
    pub(crate) message: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Unsupported(_) => code::UNSUPPORTED,
            Error::NotRun(_) => code::NOT_RUN,
            Error::Broken(_) | Error::Interrupted => code::INTERNAL,
        };
        Self {
            code,
            message: error.to_string(),
        }
    }
}

impl Failure {
    pub(crate) fn into_error(self, method: &str) -> Error {
        /// Room for a stack trace or the end of a runtime's log.
        const KEPT: usize = 4000;
        let message = excerpt(&self.message, KEPT);
        match self.code {
            code::UNSUPPORTED => Error::Unsupported(message),
            code::NO_METHOD => Error::Unsupported(format!("the adapter has no `{method}` method")),
            code::NOT_RUN => Error::NotRun(message),
            code => Error::Broken(format!(
                "the adapter answered `{method}` with error {code}: {message}"
            )),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Request<'a, P> {
    pub(crate) jsonrpc: &'static str,
    pub(crate) id: u64,
    pub(crate) method: &'a str,
    pub(crate) params: &'a P,
}

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    error: Option<Failure>,
}

/// serde would also read a struct from an array, which no message is.
pub(crate) fn from_object<'a, T: Deserialize<'a>>(json: &'a [u8]) -> serde_json::Result<T> {
    match json.trim_ascii_start().first() {
        Some(b'[') => Err(serde::de::Error::custom("expected an object, not an array")),
        _ => serde_json::from_slice(json),
    }
}

/// Keeps a null result apart from a missing one.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}

/// Whether `line` is a JSON-RPC notification: it has a method and no id, and needs no answer.
pub(crate) fn is_notification(line: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Notification {
        jsonrpc: String,
        #[serde(rename = "method")]
        _method: String,
        #[serde(rename = "params")]
        _params: Option<serde::de::IgnoredAny>,
    }
    from_object::<Notification>(line).is_ok_and(|notification| notification.jsonrpc == "2.0")
}

/// Reads the answer to request `id`. The outer error means that the protocol was broken.
pub(crate) fn decode<T: DeserializeOwned>(
    method: &str,
    id: u64,
    line: &[u8],
) -> Result<Result<T>, String> {
    let quoted = || excerpt(&String::from_utf8_lossy(line), 200);
    let response: Response = from_object(line).map_err(|error| {
        let cause = if line.trim_ascii_start().starts_with(b"{") {
            "a message spans several lines, or is not a JSON-RPC response"
        } else {
            "something prints to stdout; send logs to stderr"
        };
        format!(
            "the adapter wrote {:?} where the answer to `{method}` belongs ({error}). Likely cause: {cause}",
            quoted()
        )
    })?;
    if response.id.and_then(|id| id.get().parse().ok()) != Some(id) {
        return Err(format!(
            "the adapter wrote {:?} where the answer to `{method}` with id {id} belongs. \
             Likely cause: the request's id is not copied, or JSON logs go to stdout",
            quoted()
        ));
    }
    match (response.result, response.error) {
        (_, Some(failure)) => Ok(Err(failure.into_error(method))),
        (Some(result), None) => shaped(method, result).map(Ok),
        (None, None) => Err(format!(
            "the answer to `{method}` has neither `result` nor `error`: {:?}. \
             Likely cause: the answer is not wrapped in a JSON-RPC response",
            quoted()
        )),
    }
}

pub(crate) fn shaped<T: DeserializeOwned>(method: &str, result: &RawValue) -> Result<T, String> {
    from_object(result.get().as_bytes()).map_err(|error| {
        format!(
            "the answer to `{method}` has the wrong shape ({}): {}. \
             Likely cause: a field is missing, misspelt or of another type",
            excerpt(&error.to_string(), 300),
            excerpt(result.get(), 200)
        )
    })
}

pub(crate) fn recode(method: &str, id: u64, line: &[u8]) -> Result<serde_json::Value, String> {
    fn via<T: DeserializeOwned + Serialize>(
        method: &str,
        id: u64,
        line: &[u8],
    ) -> Result<serde_json::Value, String> {
        let answer = decode::<T>(method, id, line)?.map_err(|error| error.to_string())?;
        serde_json::to_value(answer).map_err(|error| error.to_string())
    }
    let via = match method {
        "initialize" => via::<Initialized>,
        "redact" => via::<redactor::Released>,
        "dotenv" => via::<dotenv::Parsed>,
        "prepare" => via::<runtime::Prepared>,
        "begin" => via::<runtime::Begun>,
        "end" => via::<runtime::Ended>,
        "read" => via::<runtime::Resolved>,
        "spawn" | "act" | "card" => via::<runtime::Outcome>,
        "inspect" => via::<runtime::CardState>,
        "use" => via::<runtime::Used>,
        "emit" => via::<runtime::Emitted>,
        "put" => via::<runtime::PolicyFiles>,
        "post" => via::<runtime::Posted>,
        "observe" => via::<runtime::Observed>,
        "disturb" => via::<runtime::Disturbed>,
        "call" | "resume" => via::<runtime::Called>,
        "sign_in" => via::<runtime::Account>,
        "survey" => via::<runtime::Surface>,
        "request" => via::<runtime::Response>,
        _ => return Err(format!("`{method}` has no answer to decode")),
    };
    via(method, id, line)
}
