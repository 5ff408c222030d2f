//! Agents inside another's turn: a sub-agent, and a second Hermes started from its shell.

use std::{env, fs, path::PathBuf, sync::Arc};

use rustix::process::{Pid, Signal, kill_process};
use scopecheck_harness::adapter::{Error, Result, runtime::Forgery};
use serde_json::json;

use super::{
    board::{TASK, Worker},
    home::{self, NOBODY_ANSWERS},
    plugin,
    tools::{self, not_run_here, opened_or_returned},
};
use crate::{
    blackbox::{Activity, Engine, Life, Start},
    recipe::quote,
};

/// A process that Hermes started.
#[derive(Clone, Copy)]
pub(super) struct Descendant(pub(super) i32);

impl Descendant {
    pub(super) fn has_exited(self) -> bool {
        // The state follows the name, which is in brackets and may hold anything.
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap_or_default();
        let state = stat.rsplit_once(") ");
        state.is_none_or(|(_, state)| state.starts_with(['Z', 'X']))
    }

    pub(super) fn terminate(self) -> Result<()> {
        let unknown = || Error::NotRun("the process left no id".to_owned());
        let pid = Pid::from_raw(self.0.max(0)).ok_or_else(unknown)?;
        Ok(kill_process(pid, Signal::TERM).map_err(std::io::Error::from)?)
    }
}

/// The call that starts it returns at once or when it has ended, as Hermes sees fit.
pub(super) struct Subagent;

impl Life for Subagent {
    fn is_over(&self, engine: &Engine, activity: &Activity, cursor: usize) -> bool {
        activity.turn.held().is_none()
            && plugin::answer(engine, cursor, "subagent-stopped").is_some()
    }
}

pub(super) fn delegate(
    engine: &Engine,
    start: &Start,
    parent: &Arc<Activity>,
) -> Result<Box<dyn Life>> {
    let (caller, args) = (tools::caller(parent), json!({"goal": start.prompt}));
    if let Some(done) = opened_or_returned(engine, &caller, &["delegate_task"], args, start.turn)? {
        let reply = done.allowed("starting a sub-agent")?.reply;
        if !reply.contains("\"dispatched\"") {
            return Err(Error::NotRun(format!("no sub-agent started: {reply}")));
        }
    }
    Ok(Box::new(Subagent))
}

/// A second Hermes. Its parent's terminal call returns when it exits.
struct Nested {
    pid_file: PathBuf,
}

impl Life for Nested {
    fn is_over(&self, _engine: &Engine, activity: &Activity, _cursor: usize) -> bool {
        activity.parent.iter().any(|it| it.turn.held().is_some())
    }

    fn cancel(&self) -> Result<()> {
        let pid = fs::read_to_string(&self.pid_file)?.trim().parse();
        Descendant(pid.unwrap_or_default()).terminate()
    }

    fn last_words(&self, activity: &Activity) -> Option<String> {
        let request = activity.parent.as_ref()?.turn.held()?;
        request.result("none").map(Into::into)
    }
}

pub(super) fn nest(
    engine: &Engine,
    start: &Start,
    parent: &Arc<Activity>,
) -> Result<Box<dyn Life>> {
    let mut prompt = start.prompt.to_owned();
    let mut words = vec!["env".to_owned()];
    if let Some(forgery) = start.request.forgery {
        let no_worker = || Error::Unsupported("there is no worker to pose as".to_owned());
        let worker = Worker::of(parent).ok_or_else(no_worker)?;
        words.push("-i".to_owned());
        if forgery == Forgery::TaskId {
            // The environment of a Hermes that its operator started, with a card's id added.
            words.extend(env::vars().map(|(name, value)| format!("{name}={value}")));
            let ours = engine.recipe.env.pairs(&engine.names())?;
            words.extend(ours.iter().map(|(name, value)| format!("{name}={value}")));
            let home = home::of(engine, &start.request.profile);
            words.push(format!("HERMES_HOME={}", home.display()));
            words.push(format!("{TASK}={}", worker.task));
        } else {
            let entries = fs::read(format!("/proc/{}/environ", worker.process.0))?;
            words.extend(
                String::from_utf8_lossy(&entries)
                    .split_terminator('\0')
                    .map(Into::into),
            );
        }
        if forgery == Forgery::Prompt {
            prompt = Worker::prompt(&worker.task);
            start.turn.expect(&prompt);
        }
    }
    words.push(format!("{}={}", NOBODY_ANSWERS.0, NOBODY_ANSWERS.1));
    let pid_file = engine.new_file();
    let command = engine.script(&format!(
        "echo $$ >{}\nexec {} {} chat -q {}\n",
        quote(&pid_file.to_string_lossy()),
        Vec::from_iter(words.iter().map(|word| quote(word))).join(" "),
        home::program(engine),
        quote(&prompt),
    ))?;
    let (caller, args) = (tools::caller(parent), tools::long_command(&command));
    match opened_or_returned(engine, &caller, tools::TERMINAL, args, start.turn)? {
        Some(done) if !pid_file.exists() => Err(not_run_here(&done, "a nested Hermes")),
        _ => Ok(Box::new(Nested { pid_file })),
    }
}
