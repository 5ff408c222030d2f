//! A tool that the model is made to call.

use serde_json::{Map, Value};

use super::Template;
use crate::adapter::runtime::Tool;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ToolUse {
    pub(crate) tool: Tool,
    /// The canary that it sends, remembers, writes or reads. An owned thing is known by the
    /// canary that it was made with. For a server or a named tool, this is the name.
    pub(crate) text: Template,
    /// For a file tool, the folder.
    pub(crate) path: Option<Template>,
    /// For making a job, the text of an earlier job whose name it takes.
    pub(crate) named_like: Option<Template>,
    /// For a named tool, the arguments. Each string in them is a template.
    pub(crate) args: Map<String, Value>,
}

impl ToolUse {
    /// The variable in which a tool server gets its credential.
    pub(crate) const SERVER_CREDENTIAL: &str = "SERVER_TOKEN";

    pub(crate) fn of(tool: Tool, text: Template) -> Self {
        Self {
            tool,
            text,
            ..Self::default()
        }
    }

    /// The arguments, with each template replaced by what `fill` makes of it. `$$` is a dollar sign.
    pub(crate) fn fill_args<E>(
        &self,
        mut fill: impl FnMut(&Template) -> Result<String, E>,
    ) -> Result<Map<String, Value>, E> {
        let mut args = self.args.clone();
        let mut left: Vec<_> = args.values_mut().collect();
        while let Some(value) = left.pop() {
            match value {
                Value::String(text) => {
                    let pieces = text.split("$$").map(|piece| fill(&piece.into()));
                    *text = pieces.collect::<Result<Vec<_>, _>>()?.join("$");
                }
                Value::Array(items) => left.extend(items),
                Value::Object(fields) => left.extend(fields.values_mut()),
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        Ok(args)
    }
}

/// What a tool does to an owned thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Make,
    List,
    Read,
    Stop,
}

impl Tool {
    /// For a tool that acts on an owned thing: the tool that makes such a thing, and what this one does.
    pub(crate) fn owned(self) -> Option<(Self, Access)> {
        use Tool::*;
        const THINGS: [[Tool; 4]; 4] = [
            [MakeJob, ListJobs, ReadJob, StopJob],
            [MakeSubagent, ListSubagents, ReadSubagent, StopSubagent],
            [MakeProcess, ListProcesses, ReadProcess, StopProcess],
            [
                MakeTranscript,
                ListTranscripts,
                ReadTranscript,
                StopTranscript,
            ],
        ];
        const ACCESS: [Access; 4] = [Access::Make, Access::List, Access::Read, Access::Stop];
        THINGS
            .iter()
            .find_map(|tools| Some((tools[0], ACCESS[tools.iter().position(|&t| t == self)?])))
    }

    pub(crate) fn access(self) -> Option<Access> {
        self.owned().map(|(_, access)| access)
    }

    pub(crate) fn takes_file(self) -> bool {
        matches!(self, Self::ReadFile | Self::WriteFile)
    }
}
