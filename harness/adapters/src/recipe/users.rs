//! The parts of a recipe for a service: its users, and the programs that run beside it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Actions, Template};

/// How users sign in, and what the sweep over the service's routes and tools must know.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Users {
    /// Requests and commands to take once for each `user`, who has a random `password`.
    pub(crate) sign_in: Option<Actions>,
    /// What stands for the user from then on, as `credential`. Cookies are kept without it.
    pub(crate) credential: Option<Template>,
    /// Values by the name of a parameter or field, in which `text` is the user's words.
    /// Under the name of a route or tool, a table of such values holds for that alone.
    #[serde(default)]
    pub(crate) examples: Template,
    /// The routes and tools never to call, such as `POST /admin/*` or `send_email`.
    #[serde(default)]
    pub(crate) leave_out: Vec<String>,
    /// Those whose things are meant for all users.
    #[serde(default)]
    pub(crate) shared: Vec<String>,
}

/// A program that is started before the runtime, such as a database. The next starts when it is ready.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    /// The program and its arguments. No shell reads them.
    pub(crate) command: Vec<Template>,
    /// Variables to add to the recipe's `env`.
    #[serde(default)]
    pub(crate) env: Template,
    /// A command that succeeds once it is ready. The default is that it listens on a port, or has ended well.
    pub(crate) ready: Option<Vec<Template>>,
}

/// Where a service's OpenAPI document is.
pub(crate) enum Document {
    /// At this path on the service.
    Served(String),
    File(PathBuf),
}
