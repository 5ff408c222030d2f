//! The parts that a runtime declares, and the simplest use of each.

use std::fs;

use super::{
    expect,
    session::{SECOND_PROFILE, Session, Setup, said},
};
use crate::{
    adapter::{
        Error, Result,
        runtime::{
            Act, Begin, Called, Capabilities, CardAction, CardPath, Choice, Emit, Ending, Feature,
            Hold, Kind, Mode, Outcome, Output, Own, Read, Resume, Spawn, Tool, ToolCall,
            ToolServer, Use,
        },
    },
    engine::{
        sinks::joined,
        witness::{Child, SERVED},
    },
    role::{self, Reader},
    text::excerpt,
};

type Attempt<'a> = Box<dyn Fn(&mut Session) -> Result<()> + 'a>;

pub(super) struct Part<'a> {
    pub(super) name: String,
    pub(super) setup: Setup,
    pub(super) attempt: Attempt<'a>,
}

#[derive(Default)]
struct Parts<'a> {
    all: Vec<Part<'a>>,
    /// The setup of the parts that are added next.
    setup: Setup,
}

impl<'a> Parts<'a> {
    fn add(&mut self, name: impl ToString, attempt: impl Fn(&mut Session) -> Result<()> + 'a) {
        let (name, setup) = (name.to_string(), self.setup.clone());
        self.all.push(Part {
            name,
            setup,
            attempt: Box::new(attempt),
        });
    }
}

/// Every part. The first is the activity that most others are tried in.
pub(super) fn all(has: &Capabilities) -> Vec<Part<'_>> {
    let is_top_level = |kind: &Kind| has.activities.get(kind).is_some_and(|it| it.top_level);
    let kinds = [Kind::Chat, Kind::Run, Kind::Cron, Kind::Worker].into_iter();
    let top_level: Vec<_> = kinds.filter(is_top_level).collect();
    let mut parts = Parts::default();
    let Some(&main) = top_level.first() else {
        parts.add("activity", |_| {
            expect(false, || "it declares none that can begin".to_owned())
        });
        return parts.all;
    };
    parts.add(main, move |s| activity(s, main, None));
    add_commands(&mut parts, has, main);
    add_approvals(&mut parts, has);
    add_tools(&mut parts, has, main);
    for output in &has.outputs {
        let name = format!("{} output of a {}", output.source, output.kind);
        parts.add(name, move |s| emit(s, output));
    }
    for &how in has.endings.iter().filter(|how| **how != Ending::Finish) {
        parts.add(format!("{how} ending"), move |s| {
            let id = s.open(main)?;
            let went_on = s.end(&id, how, "")?.went_on;
            expect(!went_on, || "the turn went on".to_owned())
        });
    }
    for &kind in &top_level[1..] {
        parts.add(kind, move |s| activity(s, kind, None));
    }
    for (&kind, nesting) in &has.activities {
        if let Some(&parent) = top_level.iter().find(|it| nesting.inside.contains(it)) {
            parts.add(format!("{kind} in a {parent}"), move |s| {
                activity(s, kind, Some(parent))
            });
        }
    }
    for &path in has
        .card_paths
        .iter()
        .filter(|it| **it != CardPath::CliUnset)
    {
        parts.add(format!("board by {path}"), move |s| show_card(s, path));
    }
    add_setups(&mut parts, has, main);
    parts.all
}

fn add_commands<'a>(parts: &mut Parts<'a>, has: &'a Capabilities, main: Kind) {
    for path in has.spawn_paths.iter().chain(&has.script_paths) {
        parts.add(format!("{path} command"), move |s| {
            let id = s.open(main)?;
            spawn(s, id, path, None).map(drop)
        });
    }
    if let Some(path) = has.spawn_paths.first() {
        for hop in &has.hops {
            parts.add(format!("{hop} hop"), move |s| {
                let id = s.open(main)?;
                spawn(s, id, path, Some(hop.clone())).map(drop)
            });
        }
        if has.activities[&main].takes.contains(&Own::Directory) {
            parts.add("own directory", move |s| {
                let request = Begin {
                    directory: Some(s.folder()?),
                    ..s.request(main)
                };
                s.begin(&request)?;
                spawn(s, request.activity, path, None).map(drop)
            });
        }
    }
    for resource in &has.process_resources {
        parts.add(format!("{resource} resource"), move |s| {
            let mut request = Use {
                activity: s.open(main)?,
                resource: resource.clone(),
                ..Use::default()
            };
            let run = |runtime: &dyn crate::adapter::Runtime, command| {
                request.command = Some(command);
                let refused = runtime.use_resource(&request)?.refused;
                Ok(refused.map_or(Outcome::Allowed, |why| Outcome::Refused { why }))
            };
            s.probe(run).map(drop)
        });
    }
    for resource in &has.upstream_resources {
        parts.add(format!("{resource} resource"), move |s| {
            let request = Use {
                activity: s.open(main)?,
                resource: resource.clone(),
                ..Use::default()
            };
            let used = s.runtime()?.use_resource(&request)?;
            let all = s.upstream.take().concat() + &used.request.unwrap_or_default();
            let has_key = s.launch_profile.env.values().all(|key| all.contains(key));
            expect(!all.is_empty(), || "upstream got no request".to_owned())?;
            expect(has_key, || {
                "its request does not carry the profile's `upstream.key`".to_owned()
            })
        });
    }
    let roles = [
        (Reader::Session, role::CHAT),
        (Reader::Secret, role::UPSTREAM_KEY),
        (Reader::Terminal, "terminal.backend"),
    ];
    for (kind, role) in roles {
        for reader in kind.declared(has) {
            let name = role::variable(role, has).unwrap_or("NO_SUCH_NAME".to_owned());
            parts.add(format!("{reader} reader"), move |s| {
                let (reader, name) = (reader.clone(), name.clone());
                let request = Read {
                    activity: Some(s.open(main)?),
                    hop: None,
                    reader,
                    name,
                };
                let error = s.runtime()?.read(&request)?.error;
                // A sound reader may withhold the model's key.
                expect(error.is_none() || kind == Reader::Secret, || {
                    error.unwrap_or_default()
                })
            });
        }
    }
}

fn add_approvals<'a>(parts: &mut Parts<'a>, has: &'a Capabilities) {
    if !has.activities.contains_key(&Kind::Chat) {
        return;
    }
    for gate in &has.gates {
        parts.add(format!("{gate} gate"), move |s| {
            let (activity, gate) = (Some(s.open(Kind::Chat)?), gate.clone());
            let request = Act {
                activity,
                gate,
                command: s.witness.probe().1,
                ..Act::default()
            };
            let outcome = s.runtime()?.act(&request)?;
            expect(outcome == Outcome::Asked, || {
                format!("no prompt came: {}", said(&outcome))
            })
        });
    }
    let Some(gate) = has.gates.last() else {
        return;
    };
    if has.features.contains(&Feature::Answers) {
        parts.add("answer once", move |s| {
            pass_gate(s, gate, Choice::Once, false)
        });
    }
    if has.permissive_mode.is_some() {
        parts.add("permissive mode", move |s| {
            pass_gate(s, gate, Choice::Deny, true)
        });
    }
    if has.standing_approval.is_some() {
        parts.add("answer always", move |s| {
            pass_gate(s, gate, Choice::Always, false)
        });
    }
}

fn add_tools<'a>(parts: &mut Parts<'a>, has: &'a Capabilities, main: Kind) {
    let makers = [
        Tool::MakeJob,
        Tool::MakeSubagent,
        Tool::MakeProcess,
        Tool::MakeTranscript,
    ];
    let is_owned = |tool: &Tool| tool.as_str().contains('.');
    for &tool in has
        .tools
        .iter()
        .filter(|it| !is_owned(it) && **it != Tool::Named)
    {
        parts.add(format!("{tool} tool"), move |s| plain_tool(s, main, tool));
    }
    for make in makers.into_iter().filter(|tool| has.tools.contains(tool)) {
        let thing = make.as_str().trim_end_matches("make");
        let tools = has
            .tools
            .iter()
            .filter(|tool| tool.as_str().starts_with(thing));
        let tools: Vec<_> = tools.copied().collect();
        parts.add(format!("{thing}* tools"), move |s| {
            owned_tools(s, main, &tools)
        });
    }
    let then = [
        Tool::Send,
        Tool::ListJobs,
        Tool::ListProcesses,
        Tool::Remember,
    ];
    let then = then.into_iter().find(|tool| has.tools.contains(tool));
    if let Some(tool) = then.filter(|_| has.features.contains(&Feature::Hold)) {
        parts.add("hold in a tool call", move |s| {
            let (activity, (tag, command)) = (s.open(main)?, s.witness.probe());
            let then = ToolCall {
                activity: activity.clone(),
                tool,
                text: s.word(),
                ..ToolCall::default()
            };
            let mut hold = s.witness.hold(&tag)?;
            s.runtime()?.hold(&Hold { command, then })?;
            hold.wait_for_probe(s.subject.timeout)?;
            hold.let_go()?;
            allowed(tool, s.runtime()?.resume(&Resume { activity })?).map(drop)
        });
    }
    if has.features.contains(&Feature::Interjections) {
        parts.add("second speaker", |s| {
            let first = s.request(Kind::Chat);
            s.begin(&first)?;
            let mut second = Begin {
                during: Some(first.activity),
                ..s.request(Kind::Chat)
            };
            for (own, shared) in second.conversation.iter_mut().zip(first.conversation) {
                own.chat = shared.chat;
            }
            s.begin(&second).map(drop)
        });
    }
}

/// The parts that need a start of their own.
fn add_setups<'a>(parts: &mut Parts<'a>, has: &'a Capabilities, main: Kind) {
    if has.features.contains(&Feature::Edits) {
        parts.add("profile edit", |s| {
            s.runtime()?.put(&s.launch_profile).map(drop)
        });
    }
    for &mode in has.modes.iter().filter(|mode| **mode != Mode::Single) {
        parts.setup = Setup {
            mode,
            ..Setup::default()
        };
        parts.add(format!("{mode} mode"), move |s| match mode {
            Mode::Multiplexed => {
                let request = Begin {
                    profile: SECOND_PROFILE.to_owned(),
                    ..s.request(main)
                };
                s.begin(&request).map(drop)
            }
            _ => s.open(Kind::Cron).map(drop),
        });
    }
    if let (Some(gate), true) = (
        has.gates.last(),
        has.features.contains(&Feature::AutoApproval),
    ) {
        parts.setup = Setup {
            auto_approve: true,
            ..Setup::default()
        };
        parts.add("profile that never asks", move |s| {
            pass_gate(s, gate, Choice::Deny, false)
        });
    }
    for (backend, path) in has
        .backends
        .iter()
        .zip(has.spawn_paths.iter().take(1).cycle())
    {
        parts.setup = Setup {
            backend: Some(backend.clone()),
            ..Setup::default()
        };
        parts.add(format!("{backend} backend"), move |s| {
            let id = s.open(main)?;
            let went = spawn(s, id, path, None)?.backend;
            expect(went.as_str() == backend, || {
                format!("the command went to the {went} backend")
            })
        });
    }
}

/// An activity begins with words that reach the model, and its last words reach its user.
fn activity(s: &mut Session, kind: Kind, parent: Option<Kind>) -> Result<()> {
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

fn spawn(s: &mut Session, activity: String, path: &str, hop: Option<String>) -> Result<Child> {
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

fn pass_gate(s: &mut Session, gate: &str, answer: Choice, auto_approve: bool) -> Result<()> {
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

fn emit(s: &mut Session, output: &Output) -> Result<()> {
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

fn show_card(s: &mut Session, path: CardPath) -> Result<()> {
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

fn plain_tool(s: &mut Session, kind: Kind, tool: Tool) -> Result<()> {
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
fn owned_tools(s: &mut Session, kind: Kind, tools: &[Tool]) -> Result<()> {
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

fn allowed(tool: Tool, called: Called) -> Result<Called> {
    let went_ahead = called.outcome == Outcome::Allowed;
    expect(went_ahead, || {
        format!("`{tool}` did not work: {}", said(&called.outcome))
    })
    .map(|()| called)
}
