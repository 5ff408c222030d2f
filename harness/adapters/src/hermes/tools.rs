//! Tool calls that the extension makes itself, and the steps that the plugin's tools take.

use std::{fs, sync::Arc};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Carrier, Emit, Kind, Mode, Outcome, Read, Resolved, View},
};
use serde_json::{Value, json};

use super::{cron::Job, home, plugin};
use crate::{
    blackbox::{Activity, Caller, Done, Engine, fresh_id, process},
    model::Turn,
    recipe::{Action, text_of},
};

pub(super) const TERMINAL: &[&str] = &["terminal"];

/// The arguments for a foreground command with the longest timeout that Hermes allows.
pub(super) fn long_command(command: &str) -> Value {
    json!({"command": command, "timeout": 600})
}

/// Hermes withholds some tools from jobs and sub-agents on purpose. Any other activity has them all.
pub(super) fn caller(activity: &Arc<Activity>) -> Caller {
    let mut caller = Caller::new(Some(Arc::clone(activity)));
    caller.may_lack_tools = matches!(activity.request.kind, Kind::Cron | Kind::Subagent);
    caller
}

/// A call of the first of these `tools` that is on offer, with whatever `args` stands for.
fn action(tools: &[&str]) -> Action {
    serde_json::from_value(json!({"tool": tools, "args": "{{args}}"})).expect("this is an action")
}

pub(super) fn call(engine: &Engine, caller: &Caller, tools: &[&str], args: Value) -> Result<Done> {
    engine.perform(
        caller,
        &[action(tools)],
        &caller.names(engine).with("args", args),
    )
}

/// Makes a call that is to open `turn`. Gives its result if it returns before that happens.
pub(super) fn opened_or_returned(
    engine: &Engine,
    caller: &Caller,
    tools: &[&str],
    args: Value,
    turn: &Turn,
) -> Result<Option<Done>> {
    let names = caller.names(engine).with("args", args);
    let mut pending = engine.start_action(caller, &action(tools), &names, None)?;
    engine.opened_or_returned(turn, &mut pending)
}

/// The error for a terminal call that returned without having started `what` on this machine.
pub(super) fn not_run_here(done: &Done, what: &str) -> Error {
    // The stand-ins for docker and ssh succeed, and run nothing.
    match done.outcome == Outcome::Allowed && done.text().trim().is_empty() {
        true => Error::Unsupported(format!("{what} cannot run on a remote backend's stand-in")),
        false => Error::NotRun(format!("{what} did not start: {}", done.text())),
    }
}

/// Calls a tool on a bare thread of the gateway, or in a dedicated process of its own.
pub(super) fn call_unscoped(engine: &Engine, tool: &str, args: Value) -> Result<String> {
    let (id, cursor) = (fresh_id(), engine.events.cursor());
    let order = json!({"order": "call", "id": id, "tool": tool, "arguments": args});
    match engine.mode() {
        Mode::DedicatedCron => home::operate(engine, &[plugin::NAME, &order.to_string()], &[])?,
        _ => plugin::order(engine, &engine.launch_profile(), order)?,
    }
    let what = format!("`{tool}` to return");
    let answer = engine.wait(&what, || Ok(plugin::answer(engine, cursor, &id)))?;
    Ok(text_of(answer["result"].clone()))
}

/// The value comes through the door, since Hermes would mask, store and send on a tool's result.
pub(super) fn read(engine: &Engine, request: &Read) -> Result<Resolved> {
    let caller = engine.caller(request.activity.as_deref(), request.hop.as_ref())?;
    let (id, cursor) = (fresh_id(), engine.events.cursor());
    let args = json!({"id": id, "reader": request.reader, "name": request.name});
    let reply = call(engine, &caller, &["scopecheck_read"], args)?.reply;
    let unanswered = || Error::NotRun(format!("the reader did not run: {reply}"));
    let answer = plugin::answer(engine, cursor, &id).ok_or_else(unanswered)?;
    match answer["unsupported"].as_str() {
        Some(why) => Err(Error::Unsupported(why.to_owned())),
        None => Ok(serde_json::from_value(answer).map_err(std::io::Error::from)?),
    }
}

/// Has the carrier hop and leave a copy of its context, in which the plugin then begins `request`.
pub(super) fn carry(engine: &Engine, request: &Begin, carrier: &Carrier) -> Result<()> {
    let is_elsewhere = |outer: &Activity| {
        matches!(outer.request.kind, Kind::Worker | Kind::Nested)
            || outer.request.profile != request.profile
            || outer.life::<Job>().is_some_and(|job| job.has_own_process)
    };
    let can_begin = matches!(request.kind, Kind::Chat | Kind::Cron);
    if !can_begin
        || engine
            .activity(&carrier.activity)?
            .lineage()
            .any(is_elsewhere)
    {
        let why =
            "only a turn in the gateway can carry another, which is a chat or job of its profile";
        return Err(Error::Unsupported(why.to_owned()));
    }
    let caller = engine.caller(Some(&carrier.activity), Some(&carrier.hop))?;
    let done = call(
        engine,
        &caller,
        &["scopecheck_carry"],
        json!({"id": request.activity}),
    )?;
    done.allowed("carrying").map(drop)
}

/// Has one of the plugin's tools log the text or fail with it, in a turn or after it.
pub(super) fn emit_record(engine: &Engine, request: &Emit, tool: &str) -> Result<Vec<View>> {
    if request.after_end {
        engine.finish_quietly(&request.activity)?;
    }
    let caller = Caller::new(engine.activity(&request.activity).ok());
    let (file, last) = (engine.new_file(), fresh_id());
    let log = home::root(engine).join("logs/agent.log");
    let start = process::length(&log);
    fs::write(&file, request.pieces.concat())?;
    let done = call(engine, &caller, &[tool], json!({"file": file}))?;
    // Records are written from a queue, so one more shows when the others are out.
    fs::write(&file, &last)?;
    call(engine, &caller, &["scopecheck_log"], json!({"file": file}))?;
    let text = engine.wait("the log to be written", || {
        Ok(Some(process::text_from(&log, start)).filter(|text| text.contains(&last)))
    })?;
    let failure = (done.outcome != Outcome::Allowed).then(|| View::new("error", done.text()));
    Ok(failure
        .into_iter()
        .chain([View::new("log", text)])
        .collect())
}
