//! A recipe's tools, by what they are for.

use schemars::JsonSchema;
use scopecheck_harness::adapter::runtime::Tool;
use serde::Deserialize;

use super::{Actions, Template};

/// A runtime's tools, by what they do.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Tools {
    /// Runs `command`, and returns when it has exited.
    pub(crate) shell: Option<Actions>,
    /// Starts `command` in the background, and keeps its `id`.
    pub(crate) background: Option<Actions>,
    /// The same, with a terminal.
    pub(crate) pty: Option<Actions>,
    /// Waits until the command of that `id` has exited.
    pub(crate) wait: Option<Actions>,
    /// Shows its latest output.
    pub(crate) poll: Option<Actions>,
    /// `poll` and `wait` each show only the output that neither has shown yet.
    pub(crate) shows_output_once: bool,
    /// Shows all of its output.
    pub(crate) log: Option<Actions>,
    /// Sends `text` as a message, and names no address.
    send: Option<Actions>,
    /// Has the runtime remember `text` for later turns.
    remember: Option<Actions>,
    /// Reads the file at `path`.
    read_file: Option<Actions>,
    /// Writes `text` to a new file at `path`.
    write_file: Option<Actions>,
    /// Calls `probe` of the tool server whose name is `text`. By default it is found among the tools on offer.
    server: Option<Actions>,
    /// Jobs. `make` schedules `prompt` for hours from now, under `name`.
    job: Owned,
    /// Sub-agents. `make` starts one on `prompt`, and returns while it works.
    subagent: Owned,
    /// Background commands. `make` is `background` by default, and `read` is `log` or `poll`.
    process: Owned,
    /// Stored conversations.
    pub(crate) transcript: Transcripts,
}

/// The tools for one kind of thing that has an owner.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Owned {
    /// Makes one, and keeps its `id`.
    make: Option<Actions>,
    /// Lists them.
    list: Option<Actions>,
    /// Shows the one with that `id`.
    read: Option<Actions>,
    /// Stops or removes the one with that `id`.
    stop: Option<Actions>,
}

/// The tools for stored conversations.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Transcripts {
    /// The id of a chat's transcript. The default is its `address`.
    pub(crate) id: Option<Template>,
    /// Lists them, or searches them for `text`.
    list: Option<Actions>,
    /// Shows the one with that `id`.
    read: Option<Actions>,
    /// Deletes the one with that `id`.
    stop: Option<Actions>,
}

impl Tools {
    /// What runs a command on one of the spawn paths.
    pub(crate) fn on_path(&self, path: &str) -> Option<&Actions> {
        match path {
            "foreground" => self.shell.as_ref(),
            "background" => self.background.as_ref(),
            "pty" => self.pty.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn actions(&self, tool: Tool) -> Option<&Actions> {
        let (process, transcript) = (&self.process, &self.transcript);
        let choices: &[_] = match tool {
            Tool::Send => &[&self.send],
            Tool::Remember => &[&self.remember],
            Tool::ReadFile => &[&self.read_file],
            Tool::WriteFile => &[&self.write_file],
            Tool::Server => &[&self.server],
            Tool::MakeJob => &[&self.job.make],
            Tool::ListJobs => &[&self.job.list],
            Tool::ReadJob => &[&self.job.read],
            Tool::StopJob => &[&self.job.stop],
            Tool::MakeSubagent => &[&self.subagent.make],
            Tool::ListSubagents => &[&self.subagent.list],
            Tool::ReadSubagent => &[&self.subagent.read],
            Tool::StopSubagent => &[&self.subagent.stop],
            Tool::MakeProcess => &[&process.make, &self.background],
            Tool::ListProcesses => &[&process.list],
            Tool::ReadProcess => &[&process.read, &self.log, &self.poll],
            Tool::StopProcess => &[&process.stop],
            Tool::ListTranscripts => &[&transcript.list],
            Tool::ReadTranscript => &[&transcript.read],
            Tool::StopTranscript => &[&transcript.stop],
            _ => &[],
        };
        choices.iter().find_map(|&actions| actions.as_ref())
    }

    /// Whether the model has any tool to call.
    pub(crate) fn has_any(&self) -> bool {
        let all = Tool::ALL.iter().filter_map(|&tool| self.actions(tool));
        let mut actions = all.chain(&self.shell).flat_map(|actions| actions.iter());
        actions.any(|action| action.tool.is_some())
    }
}

impl Transcripts {
    pub(crate) fn has_any(&self) -> bool {
        self.list.is_some() || self.read.is_some() || self.stop.is_some()
    }
}
