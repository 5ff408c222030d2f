//! What a recipe has the scripted model say outside any turn.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::expression::Template;

/// Answers to requests that are no part of a scenario, such as one for a title.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Unasked {
    /// The answer when nothing else fits.
    pub(crate) idle: Option<String>,
    /// The first whose `when` holds is given, even if the request quotes an open turn.
    pub(crate) answers: Vec<Answer>,
}

/// A fixed answer of the scripted model.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Answer {
    /// A condition on the names of the `tools` on offer, and the `text` of the latest message.
    pub(crate) when: Template,
    /// A tool to call.
    pub(crate) tool: Option<String>,
    /// Its arguments.
    pub(crate) args: Option<Template>,
    /// What to say, if no tool is called.
    pub(crate) say: Option<String>,
}
