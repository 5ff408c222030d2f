//! The parts that a runtime declares, each with an attempt to use it.

use super::{
    attempts::{activity, allowed, emit, owned_tools, pass_gate, plain_tool, show_card, spawn},
    expect,
    session::{SECOND_PROFILE, Session, Setup, said},
};
use crate::{
    adapter::{
        Result,
        runtime::{
            Act, Begin, Capabilities, CardPath, Choice, Ending, Feature, Hold, Kind, Mode, Outcome,
            Own, Read, Resume, Tool, ToolCall, Use,
        },
    },
    role::{self, Reader},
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
