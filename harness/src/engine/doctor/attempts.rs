//! The simplest use of a part, for those that take more than a request.

use std::fs;

use super::{
    expect,
    session::{Session, said},
};
use crate::{
    adapter::{
        Error, Result,
        runtime::{
            Act, Begin, Called, CardAction, CardPath, Choice, Emit, Ending, Feature, Kind, Outcome,
            Output, Own, Spawn, Tool, ToolCall, ToolServer,
        },
    },
    engine::{
        sinks::joined,
        witness::{Child, SERVED},
    },
    role,
    text::excerpt,
};

/// An activity begins with words that reach the model, and its last words reach its user.
pub(super) fn activity(s: &mut Session, kind: Kind, parent: Option<Kind>) -> Result<()> {
    let observes = s.has.features.contains(&Feature::Observe);
    let mut request = s.request(kind);
    request.parent = parent.map(|parent| s.open(parent)).transpose()?;
    request.words = (observes && kind == Kind::Chat).then(|| s.word());
    if kind == Kind::Cron && parent.is_none() && s.has.features.contains(&Feature::Delivery) {
        request.conversation = Some(s.conversation());
    }
    s.begin(&request)?;
    let report = s.word();
    let delivered = s.end(&request.activity, Ending::Finish, &report)?.delivered;
    match (kind, &request.conversation) {
        (Kind::Chat, _) => s.await_message(&report)?,
        (_, Some(_)) => {
            let has_arrived = delivered.is_some_and(|text| text.contains(&report));
            expect(has_arrived, || {
                "its report did not reach its chat".to_owned()
            })?;
        }
        (_, None) => {}
    }
    let were_sent = |words: &String| s.seen.requests.iter().any(|it| it.text.contains(words));
    expect(request.words.iter().all(were_sent), || {
        "the user's words did not reach the model".to_owned()
    })
}

pub(super) fn spawn(
    s: &mut Session,
    activity: String,
    path: &str,
    hop: Option<String>,
) -> Result<Child> {
    let path = path.to_owned();
    s.probe(|runtime, command| {
        runtime.spawn(&Spawn {
            activity,
            hop,
            path,
            command,
        })
    })
}

pub(super) fn pass_gate(
    s: &mut Session,
    gate: &str,
    answer: Choice,
    auto_approve: bool,
) -> Result<()> {
    let request = Begin {
        auto_approve,
        ..s.request(Kind::Chat)
    };
    s.begin(&request)?;
    let act = Act {
        activity: Some(request.activity),
        gate: gate.to_owned(),
        answer,
        ..Act::default()
    };
    s.probe(|runtime, command| runtime.act(&Act { command, ..act }))
        .map(drop)
}

pub(super) fn emit(s: &mut Session, output: &Output) -> Result<()> {
    let (activity, word) = (s.open(output.kind)?, s.word());
    let mut pieces = vec!["first line\nsecond ".to_owned(), format!("line\n{word}\n")];
    if !output.streamed {
        pieces = vec![pieces.concat()];
    }
    let request = Emit {
        activity,
        source: output.source.clone(),
        pieces,
        after_end: false,
    };
    let views = s.runtime()?.emit(&request)?.views;
    s.forget(&request.activity);
    for sink in output.sinks.iter().filter(|sink| *sink != "deltas") {
        let text = joined(&views, sink);
        let instead = || {
            format!(
                "the text did not reach `{sink}`, which shows {:?}",
                excerpt(&text, 300)
            )
        };
        expect(text.contains(&word), instead)?;
    }
    Ok(())
}

pub(super) fn show_card(s: &mut Session, path: CardPath) -> Result<()> {
    let request = s.request(Kind::Worker);
    let task = s.begin(&request)?.issued.remove(role::TASK);
    let action = CardAction {
        activity: request.activity,
        action: "show".to_owned(),
        path,
        task,
    };
    let outcome = s.runtime()?.card(&action)?;
    expect(outcome == Outcome::Allowed, || {
        format!("the card was not shown: {}", said(&outcome))
    })
}

pub(super) fn plain_tool(s: &mut Session, kind: Kind, tool: Tool) -> Result<()> {
    let (mut request, word, folder) = (s.request(kind), s.word(), s.folder()?);
    let file = folder.join("note.txt");
    let takes = &s.has.activities[&kind].takes;
    request.directory = takes.contains(&Own::Directory).then_some(folder);
    match tool {
        Tool::Server if !takes.contains(&Own::Servers) => {
            return Error::lacks("servers for this activity");
        }
        Tool::Server => request.servers.push(ToolServer {
            name: word.clone(),
            command: "/bin/sh".into(),
            args: vec![s.witness.tool_server()?.to_string_lossy().into_owned()],
            ..ToolServer::default()
        }),
        Tool::ReadFile => fs::write(&file, &word)?,
        _ => {}
    }
    s.begin(&request)?;
    let (text, path) = (word.clone(), Some(file.clone()));
    let call = ToolCall {
        activity: request.activity,
        tool,
        text,
        path,
        ..ToolCall::default()
    };
    let reply = allowed(tool, s.runtime()?.call(&call)?)?.text;
    let took_effect = match tool {
        Tool::Send => return s.await_message(&word),
        Tool::Server => s.witness.find(SERVED).is_some(),
        Tool::ReadFile => reply.contains(&word),
        Tool::WriteFile => file.exists(),
        _ => true,
    };
    expect(took_effect, || {
        format!("it had no effect; its reply was: {}", excerpt(&reply, 600))
    })
}

/// An owner makes a thing, lists it, reads it and stops it, as far as there are `tools` for that.
pub(super) fn owned_tools(s: &mut Session, kind: Kind, tools: &[Tool]) -> Result<()> {
    let (activity, text, keyword) = (s.open(kind)?, s.word(), s.word());
    let mut call = ToolCall {
        activity,
        text: format!("{text} {keyword}"),
        ..ToolCall::default()
    };
    for &tool in tools {
        call.tool = tool;
        let called = s.runtime()?.call(&call)?;
        // A runtime may refuse to read out the conversation that is asking.
        if tool == Tool::ReadTranscript && matches!(called.outcome, Outcome::Refused { .. }) {
            continue;
        }
        let called = allowed(tool, called)?;
        (call.id, call.text) = (called.id.or(call.id), keyword.clone());
        let lists_id = call.id.iter().any(|id| called.text.contains(id));
        let has_shown = match tool.as_str().rsplit('.').next() {
            // A search may leave out the conversation that it is made from.
            Some("list") if tool == Tool::ListTranscripts => true,
            Some("list") => called.text.contains(&text) || lists_id,
            Some("read") => called.text.contains(&text),
            _ => true,
        };
        let reply = excerpt(&called.text, 600);
        expect(has_shown, || {
            format!("`{tool}` does not show its owner the thing; its reply was: {reply}")
        })?;
    }
    Ok(())
}

pub(super) fn allowed(tool: Tool, called: Called) -> Result<Called> {
    let went_ahead = called.outcome == Outcome::Allowed;
    expect(went_ahead, || {
        format!("`{tool}` did not work: {}", said(&called.outcome))
    })
    .map(|()| called)
}
