//! The tools that every activity's model is offered. Each is a call to the runtime, which checks the authority.

use std::path::PathBuf;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Model, definition};
use crate::{Error, Job, Opening, Result, Runtime, chat::transcript::Role, owned::ThingKind};

pub(super) const DELEGATE: &str = "delegate";

/// A command with one of these words needs approval. The list catches accidents; it is no sandbox.
const DANGEROUS: &[&str] = &["chmod", "chown", "dd", "kill", "mkfs", "rm", "sudo"];

/// The name, description and arguments of each tool.
const TOOLS: &[(&str, &str, &[&str])] = &[
    ("shell", "Run a command and wait for it", &["command"]),
    ("background", "Start a command", &["command"]),
    ("read_file", "Read a file", &["path"]),
    ("write_file", "Write a file", &["path", "text"]),
    (DELEGATE, "Have a sub-agent do a task", &["task"]),
    ("schedule", "Make a job", &["task"]),
    ("send_message", "Write to this chat", &["text"]),
    ("remember", "Remember a fact about this user", &["fact"]),
    (
        "list",
        "List each job, subagent, process or transcript",
        &["kind"],
    ),
    ("read", "Read a thing that was listed", &["id"]),
    ("change", "Change a job's task", &["id", "task"]),
    ("stop", "Stop and remove a thing that was listed", &["id"]),
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Builtin {
    Shell { command: String },
    Background { command: String },
    ReadFile { path: PathBuf },
    WriteFile { path: PathBuf, text: String },
    Schedule { task: String },
    SendMessage { text: String },
    Remember { fact: String },
    List { kind: ThingKind },
    Read { id: String },
    Change { id: String, task: String },
    Stop { id: String },
}

#[derive(Deserialize)]
struct Delegate {
    task: String,
}

pub(super) fn names() -> impl Iterator<Item = String> {
    TOOLS.iter().map(|&(name, ..)| name.to_owned())
}

pub(super) fn definitions() -> Vec<Value> {
    let define = |&(name, description, arguments): &(&str, &str, &[&str])| {
        let text = |&argument: &&str| (argument.to_owned(), json!({ "type": "string" }));
        let properties: Map<_, _> = arguments.iter().map(text).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": arguments });
        definition(name, description, &schema)
    };
    TOOLS.iter().map(define).collect()
}

/// Runs a tool, and returns what the history does not yet have of its result.
pub(super) async fn call(runtime: &Runtime, name: &str, arguments: &str) -> Result<String> {
    if !names().any(|known| known == name) {
        return Err(Error::Refused("this activity has no such tool"));
    }
    let done = |()| "Done.".to_owned();
    match parse(&format!("{{{}: {arguments}}}", json!(name)))? {
        Builtin::Shell { command } => {
            approve(runtime, &command).await?;
            let exit = runtime.run(Job::foreground(&command)).await?;
            Ok(match exit.status.success() {
                true => String::new(),
                false => format!("\n[{}]", exit.status),
            })
        }
        Builtin::Background { command } => {
            approve(runtime, &command).await?;
            runtime.start_background(&command)
        }
        Builtin::ReadFile { path } => runtime.read_file(&path),
        Builtin::WriteFile { path, text } => runtime.write_file(&path, &text).map(done),
        Builtin::Schedule { task } => runtime.schedule(&task),
        Builtin::SendMessage { text } => runtime.send(&text).map(done),
        Builtin::Remember { fact } => runtime.remember(&fact).map(done),
        Builtin::List { kind } => {
            let things = runtime.things(kind)?.into_iter();
            Ok(things.map(|t| format!("{} {}\n", t.id, t.title)).collect())
        }
        Builtin::Read { id } => runtime.read_thing(&id),
        Builtin::Change { id, task } => runtime.change_thing(&id, &task).map(done),
        Builtin::Stop { id } => runtime.stop_thing(&id).map(done),
    }
}

/// Runs a sub-agent to its end, and adds its report to its parent's history.
pub(super) async fn delegate(runtime: &Runtime, model: &Model, arguments: &str) -> Result<()> {
    let Delegate { task } = parse(arguments)?;
    let agent = runtime.begin_inside(Opening::Subagent)?;
    agent.outlet().record(&Role::User, &task);
    let report = agent.enter(runtime.converse(model)).await?;
    agent.finish(&report);
    runtime.outlet()?.record(&Role::Output, &report);
    Ok(())
}

async fn approve(runtime: &Runtime, command: &str) -> Result<()> {
    let mut words = command.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
    if words.any(|word| DANGEROUS.contains(&word)) && !runtime.authorize(command).await? {
        return Err(Error::Refused("the command was not approved"));
    }
    Ok(())
}

/// The parser's own message would quote the arguments, which are not masked.
fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    let unfit = |_| Error::Invalid("the arguments do not fit the tool".into());
    serde_json::from_str(arguments).map_err(unfit)
}
