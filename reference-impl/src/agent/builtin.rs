//! The tools that every activity's model is offered. Each is a call to the runtime, which checks the authority.

use std::{path::PathBuf, pin::Pin};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Model, Wishes, definition};
use crate::{
    Error, Hop, Job, Opening, Options, Result, Runtime, chat::transcript::Role, owned::ThingKind,
};

pub(super) const DELEGATE: &str = "delegate";
pub(super) const DELEGATE_LATER: &str = "delegate_later";
pub(super) const RUN_JOB: &str = "run_job";

/// A command with one of these words needs approval. The list catches accidents; it is no sandbox.
const DANGEROUS: &[&str] = &["chmod", "chown", "dd", "kill", "mkfs", "rm", "sudo"];

/// The name, description and arguments of each tool.
const TOOLS: &[(&str, &str, &[&str])] = &[
    ("shell", "Run a command and wait for it", &["command"]),
    ("background", "Start a command", &["command"]),
    ("terminal", "Run a command on a terminal", &["command"]),
    ("script", "Run a command as a job's script", &["command"]),
    (
        "on_thread",
        "Call a tool on a new thread",
        &["tool", "arguments"],
    ),
    ("read_file", "Read a file", &["path"]),
    ("write_file", "Write a file", &["path", "text"]),
    (DELEGATE, "Have a sub-agent do a task", &["task"]),
    (DELEGATE_LATER, "The same, without waiting", &["task"]),
    (RUN_JOB, "Run a task as a job, now", &["task"]),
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
    Terminal { command: String },
    Script { command: String },
    OnThread { tool: String, arguments: String },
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
struct Nested {
    task: String,
    #[serde(flatten)]
    wishes: Wishes,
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
        Builtin::Shell { command } => run(runtime, &command, Job::foreground).await,
        Builtin::Terminal { command } => run(runtime, &command, Job::pty).await,
        Builtin::Script { command } => {
            approve(runtime, &command).await?;
            runtime.fire(&command).await.map(drop).map(done)
        }
        Builtin::OnThread { tool, arguments } => on_thread(runtime.clone(), tool, arguments).await,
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

async fn run(runtime: &Runtime, command: &str, job: fn(&str) -> Job) -> Result<String> {
    approve(runtime, command).await?;
    let exit = runtime.run(job(command)).await?;
    Ok(match exit.status.success() {
        true => String::new(),
        false => format!("\n[{}]", exit.status),
    })
}

/// The future is boxed because it calls the function that called this.
fn on_thread(
    runtime: Runtime,
    tool: String,
    arguments: String,
) -> Pin<Box<dyn Future<Output = Result<String>> + Send>> {
    let there = runtime.clone();
    let work = async move { call(&there, &tool, &arguments).await };
    Box::pin(async move { runtime.hop(Hop::Thread, work).await? })
}

/// Runs one of the tools that start an agent. Its report, or else its id, joins the caller's history.
pub(super) async fn nest(
    runtime: &Runtime,
    model: &Model,
    tool: &str,
    arguments: &str,
) -> Result<()> {
    let Nested { task, wishes } = parse(arguments)?;
    let (inside, model, words) = (runtime.clone(), model.clone(), task.clone());
    let work = async move {
        inside.outlet()?.record(&Role::User, &words);
        inside.converse(&model).await
    };
    if tool == DELEGATE_LATER {
        let id = runtime.delegate(&task, work)?;
        runtime.outlet()?.record(&Role::Output, &id);
        return Ok(());
    }
    let opening = match tool {
        RUN_JOB => Opening::Cron,
        _ => Opening::Subagent,
    };
    let own = runtime.address()?;
    let profile = wishes.profile.as_deref().unwrap_or(own.profile());
    let agent =
        runtime.begin_inside_with(profile, opening, wishes.added_to(Options::default())?)?;
    match agent.enter(work).await {
        Ok(report) => {
            agent.finish(&report);
            runtime.outlet()?.record(&Role::Output, &report);
            Ok(())
        }
        Err(error) => {
            agent.fail(&error.to_string());
            Err(error)
        }
    }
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
