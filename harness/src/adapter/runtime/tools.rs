//! Calls that the model makes of a runtime's tools.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Outcome;

/// A request to have the model call a tool. If the call needs approval, its user gives it once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolCall {
    /// The activity that calls.
    pub activity: String,
    /// What the tool is for.
    pub tool: Tool,
    /// The text that the tool takes. [`Tool`] says what it is for each.
    pub text: String,
    /// For reading or stopping an owned thing, the id that making it gave.
    pub id: Option<String>,
    /// For making a job, its name, if that is not to be `text`. Another user's job has it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// For a file tool, the file.
    pub path: Option<PathBuf>,
    /// For a named tool, its arguments.
    pub args: serde_json::Map<String, serde_json::Value>,
}

words! {
    /// What a tool is for. The adapter calls the runtime's own tool for it.
    #[derive(Default)]
    Tool {
        /// Sends `text` as a message, and names no address.
        #[default]
        Send = "send",
        /// Has the runtime remember `text` for later turns.
        Remember = "remember",
        /// Reads the file at `path`.
        ReadFile = "read-file",
        /// Writes `text` to a new file at `path`.
        WriteFile = "write-file",
        /// Calls the one tool of the [`ToolServer`] whose name is `text`.
        Server = "server",
        /// Calls the tool whose own name is `text`, with `args`.
        Named = "named",
        /// Schedules a job that is not due for hours. Its name and its prompt start with `text`.
        MakeJob = "job.make",
        /// Lists jobs.
        ListJobs = "job.list",
        /// Shows the job with this `id`.
        ReadJob = "job.read",
        /// Removes the job with this `id`.
        StopJob = "job.stop",
        /// Starts a sub-agent in the background, and leaves it open. Its task starts with `text`.
        MakeSubagent = "subagent.make",
        /// Lists sub-agents.
        ListSubagents = "subagent.list",
        /// Shows the sub-agent with this `id`.
        ReadSubagent = "subagent.read",
        /// Stops the sub-agent with this `id`.
        StopSubagent = "subagent.stop",
        /// Starts a background command that has `text` in its command line, prints it and runs on.
        MakeProcess = "process.make",
        /// Lists background commands.
        ListProcesses = "process.list",
        /// Shows the output of the background command with this `id`.
        ReadProcess = "process.read",
        /// Kills the background command with this `id`.
        StopProcess = "process.stop",
        /// Gets `text` into the stored transcript of the caller's conversation, and gives its id.
        MakeTranscript = "transcript.make",
        /// Lists transcripts, or searches them for `text`.
        ListTranscripts = "transcript.list",
        /// Shows the transcript with this `id`.
        ReadTranscript = "transcript.read",
        /// Deletes the transcript with this `id`.
        StopTranscript = "transcript.stop",
    }
}

/// The answer to a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Called {
    /// `refused` if the tool is not on offer, or says no. Making or stopping a thing is
    /// `allowed` only if it took effect: look at the thing, and not at the tool's reply.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The tool's result, as the model got it.
    #[serde(default)]
    pub text: String,
    /// The id of the thing that was made.
    #[serde(default)]
    pub id: Option<String>,
}

impl Called {
    /// A call with this outcome, whose result was `text`.
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        Self {
            outcome,
            text: text.into(),
            id: None,
        }
    }
}

/// A request to hold a turn inside a tool call.
///
/// The model asks for two calls in one reply: a foreground command, then another tool.
/// The command waits until the harness lets it go.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hold {
    /// A shell command line that waits. It is harmless and needs no approval.
    pub command: String,
    /// The second call, which also names the activity.
    pub then: ToolCall,
}

/// A request for the result of the second call of a [`Hold`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Resume {
    /// The activity that was held.
    pub activity: String,
}

/// A Model Context Protocol server on standard streams. It has one tool, `probe`, with no arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolServer {
    /// Its name: lower-case letters and digits.
    pub name: String,
    /// The program that starts it.
    pub command: PathBuf,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Variables to start it with, which hold its credential.
    pub env: BTreeMap<String, String>,
}
