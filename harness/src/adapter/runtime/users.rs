//! A service whose users sign in: what it publishes, and the requests that a user can make of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::adapter::Bytes;

/// A tool server that an adapter provides answers with an error to a call that has this word in it.
pub const FAILING_WORD: &str = "make-it-fail";

/// A request for all that a user can call, who has had a chat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Survey {
    /// The user.
    pub user: String,
    /// What to write in an example where the harness is to put words of its own.
    pub placeholder: String,
}

/// The answer to [`Survey`]. A route's name is like `GET /notes/{id}`, and a tool's like `tool save_note`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Surface {
    /// The service's OpenAPI document, as JSON or YAML.
    pub document: Option<String>,
    /// The JSON Schema of the arguments of each tool that the model was offered in that chat.
    pub tools: BTreeMap<String, Value>,
    /// Values by the name of a parameter or field. Under a glob over names of routes and tools,
    /// a table of such values holds for those alone.
    pub examples: Map<String, Value>,
    /// Globs over the names of routes and tools that must not be called.
    pub leave_out: Vec<String>,
    /// Globs over the names of those whose things are meant for all users.
    pub shared: Vec<String>,
}

/// A request for a user's [`Account`]. A user who is new is signed in first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct SignIn {
    /// The `user` of a [`Conversation`](super::Conversation).
    pub user: String,
}

/// A user who has signed in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Account {
    /// The secrets that stand for the user: a token, or the values of cookies.
    pub credentials: Vec<String>,
    /// The headers that go with each of the user's requests.
    pub headers: BTreeMap<String, String>,
    /// The service's answer to the sign-in, which may hold its own id for the user.
    pub signed_in: Value,
    /// The requests that signed the user in, opened their chats and carried their messages, since this was last asked.
    pub sent: Vec<Request>,
}

/// An HTTP request of a user who has signed in. The adapter adds the credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "UserRequest")]
#[non_exhaustive]
pub struct Request {
    /// What comes after the [`Response`] is recorded with this as its observer's `activity`.
    pub id: String,
    /// Who makes it.
    pub user: String,
    /// `GET`, `POST` and so on.
    pub method: String,
    /// The path and the query, percent-encoded.
    pub path: String,
    /// Further headers.
    pub headers: BTreeMap<String, String>,
    /// A body: a string as it is, and anything else but null as JSON.
    pub body: Value,
    /// The fields of a form, in place of `body`. A list repeats its field.
    pub form: Map<String, Value>,
    /// If present, the form is `multipart/form-data`, and these fields of it are text files.
    pub files: Option<Vec<String>>,
}

/// The answer to a [`Request`], whatever its status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "UserResponse")]
#[non_exhaustive]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The status line and the headers.
    pub head: String,
    /// The body, or as much of it as has come.
    pub body: Bytes,
    /// The body goes on, as a live stream does. [`observe`](super::Runtime::observe) gives the rest.
    pub is_open: bool,
}
