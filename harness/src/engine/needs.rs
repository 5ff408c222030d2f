//! What a schedule needs of a subject, set against what the subject declares.

use std::collections::HashMap;

use super::reasons::{self, no};
pub(crate) use super::undeclared::undeclared;
use crate::{
    adapter::runtime::{Capabilities, Choice, Disturbance, Ending, Feature, Kind, Mode, Own, Tool},
    family::{self, approval, sink, tools},
    role,
    scenario::{
        schedule::{
            Action, Backend, Begin, Check, Claim, Hop, List, ProfileSpec, Reference, Schedule,
            Template, Terminal, Vars,
        },
        state::State,
    },
};

/// The error says what the subject lacks.
type Met = Result<(), String>;

fn need(is_met: bool, why_not: impl FnOnce() -> String) -> Met {
    is_met.then_some(()).ok_or_else(why_not)
}

/// Needs `feature`, if it is `used`.
pub(super) fn feature(capabilities: &Capabilities, used: bool, feature: Feature) -> Met {
    need(!used || capabilities.features.contains(&feature), || {
        reasons::feature(feature)
    })
}

/// Whether the subject can run the schedule at all. If so, this gives the optional activities
/// that it lacks, each with the reason. Single paths are not asked about.
pub(crate) fn of_schedule<'a>(
    schedule: &'a Schedule,
    capabilities: &Capabilities,
) -> Result<HashMap<&'a str, String>, String> {
    of_setup(schedule, capabilities)?;
    let (mut state, mut absent) = (State::new(&schedule.setup), HashMap::new());
    for (index, step) in schedule.steps.iter().enumerate() {
        let is_absent = step
            .action
            .activity()
            .is_some_and(|name| absent.contains_key(name));
        match &step.action {
            Action::Begin(begin) => {
                let parent = begin.parent.as_deref();
                let lacked = parent.and_then(|parent| absent.get(parent)).cloned();
                match (
                    lacked,
                    of_begin(
                        begin,
                        parent.map(|name| state.named(name).kind()),
                        capabilities,
                    ),
                ) {
                    (Some(why), _) => _ = absent.insert(begin.name.as_str(), why),
                    (None, Err(why)) if begin.optional => _ = absent.insert(&begin.name, why),
                    (None, met) => {
                        met.and_then(|()| room_for(begin, &state, &absent, capabilities))?
                    }
                }
            }
            Action::Put { .. } if schedule.edits_offline(index) => {}
            // A search of transcripts may look for what another kind of thing was made with.
            Action::Call { call, .. } if call.tool == Tool::ListTranscripts => {
                for step in &schedule.steps[..index] {
                    if let Action::Call { call: made, .. } = &step.action
                        && made.text == call.text
                        && matches!(made.tool, Tool::MakeJob | Tool::MakeSubagent)
                    {
                        of_tool(made.tool, capabilities)?;
                    }
                }
            }
            action if !is_absent => of_action(action, capabilities)?,
            _ => {}
        }
        state.apply(&step.action);
    }
    Ok(absent)
}

fn of_setup(schedule: &Schedule, capabilities: &Capabilities) -> Met {
    let setup = &schedule.setup;
    need(
        setup.mode == Mode::Single || capabilities.modes.contains(&setup.mode),
        || reasons::mode(setup.mode),
    )?;
    of_vars(&setup.launch, capabilities)?;
    of_terminal(&setup.managed, capabilities)?;
    feature(
        capabilities,
        setup.managed != Terminal::default(),
        Feature::ManagedSettings,
    )?;
    feature(capabilities, setup.startup_files, Feature::StartupFiles)?;
    for (_, spec) in schedule.profile_versions() {
        of_profile(spec, capabilities)?;
        let mut names = spec.env.iter().flat_map(|(_, value)| value.names());
        let needs_quotes = names.any(|name| setup.shape_of(name).needs_env_quoting());
        feature(capabilities, needs_quotes, Feature::EnvQuoting)?;
    }
    Ok(())
}

pub(crate) fn of_profile(spec: &ProfileSpec, capabilities: &Capabilities) -> Met {
    of_vars(&spec.env, capabilities)?;
    of_terminal(&spec.terminal, capabilities)?;
    feature(capabilities, spec.auto_approve, Feature::AutoApproval)?;
    feature(capabilities, !spec.exclude.is_empty(), Feature::Exclusions)?;
    spec.exclude
        .iter()
        .try_for_each(|name| of_variable(name, capabilities))?;
    let mut lacked = spec.restrict.difference(&capabilities.profile_restrictions);
    lacked.next().map_or(Ok(()), |restriction| {
        Err(no(format!("{restriction} profile")))
    })
}

/// What a step needs that later steps depend on. A step that only looks has routes instead.
pub(crate) fn of_action(action: &Action, capabilities: &Capabilities) -> Met {
    let needs = |wanted| feature(capabilities, true, wanted);
    match action {
        Action::End { how, .. } => need(
            *how == Ending::Finish || capabilities.endings.contains(how),
            || reasons::ending(*how),
        ),
        Action::Answer {
            choice, stranger, ..
        } => {
            need(!capabilities.gates.is_empty(), || {
                no(reasons::list(List::Gated).0)
            })?;
            feature(capabilities, *choice == Choice::Once, Feature::Answers)?;
            feature(capabilities, stranger.is_some(), Feature::StrangerAnswers)?;
            need(
                *choice != Choice::Always || capabilities.standing_approval.is_some(),
                || no("standing approvals"),
            )
        }
        Action::Hold { call, .. } => {
            needs(Feature::Hold).and_then(|()| of_tool(call.tool, capabilities))
        }
        Action::Disturb { how, .. } => need(
            *how == Disturbance::SameInput || capabilities.disturbances.contains(how),
            || no(format!("`{how}` disturbance")),
        ),
        Action::Secret { .. } => needs(Feature::LateSecrets),
        Action::Put { .. } => needs(Feature::Edits),
        Action::Revoke { .. } => needs(Feature::Revoke),
        Action::SwitchBoard => needs(Feature::SwitchBoard),
        Action::Together(_) => needs(Feature::Together),
        Action::Begin(_)
        | Action::Read { .. }
        | Action::Run { .. }
        | Action::Call { .. }
        | Action::Resume { .. }
        | Action::Card { .. }
        | Action::Emit { .. }
        | Action::Scan(..)
        | Action::Restart => Ok(()),
    }
}

pub(crate) fn of_tool(tool: Tool, capabilities: &Capabilities) -> Met {
    let maker = tool.owned().map(|(maker, _)| maker);
    let mut needed = maker.into_iter().chain([tool]);
    needed.try_for_each(|tool| need(capabilities.tools.contains(&tool), || reasons::tool(tool)))
}

fn is_a_commands_output(text: &Template) -> bool {
    let parts = text.name().and_then(|name| name.split_once('.'));
    parts.is_some_and(|(_, role)| role == role::OUTPUT)
}

/// Whether `check` applies to the subject, were `action` the next step after `state`.
pub(crate) fn of_check(
    state: &State,
    action: &Action,
    check: &Check,
    capabilities: &Capabilities,
) -> Met {
    let of_claim = |claim: &Claim| match claim {
        Claim::Sees(name, _) | Claim::Set(name) | Claim::Unset(name)
            if !name.starts_with("terminal.") =>
        {
            of_variable(name, capabilities)
        }
        Claim::Shows(text) | Claim::Lacks(text) if is_a_commands_output(text) => {
            need(!capabilities.spawn_paths.is_empty(), || {
                no(reasons::list(List::Terminal).0)
            })
        }
        _ => Ok(()),
    };
    check
        .claims
        .iter()
        .map(of_claim)
        .reduce(Result::or)
        .unwrap_or(Ok(()))?;
    let Some(rule) = check.rule else {
        return Ok(());
    };
    feature(
        capabilities,
        family::is_seen_from_outside(rule),
        Feature::Observe,
    )?;
    need(
        !sink::RULES.contains(&rule)
            || action.place().is_some()
            || !capabilities.outputs.is_empty(),
        || no("masked outputs"),
    )?;
    let Some(activity) = action.activity().and_then(|name| state.find(name)) else {
        return Ok(());
    };
    for consent in state
        .consents
        .iter()
        .filter(|_| approval::RULES.contains(&rule))
    {
        let reach = if consent.is_mode {
            capabilities.permissive_mode
        } else {
            capabilities.standing_approval
        };
        let distance = state.distance(&state.activities[consent.giver], activity);
        if let Some(reach) = reach.filter(|&reach| reach >= distance) {
            return Err(format!("its approval is meant to reach the whole {reach}"));
        }
    }
    let is_about_kinds = [tools::RESTRICTION_HOLDS, tools::CHILD_WITHIN_PARENT].contains(&rule);
    let Some(call) = state
        .call_of(action)
        .filter(|call| is_about_kinds && !call.tool.takes_file())
    else {
        return Ok(());
    };
    let mut kinds = capabilities.activities.iter();
    let is_forbidden = kinds.any(|(&kind, nesting)| {
        let is_in_question = match rule == tools::CHILD_WITHIN_PARENT {
            true => kind != activity.kind() && state.lineage(activity).any(|a| a.kind() == kind),
            // A chat's call shows something only if the tool is forbidden to someone.
            false => [kind, Kind::Chat].contains(&activity.kind()),
        };
        is_in_question && nesting.forbidden.contains(&call.tool)
    });
    need(is_forbidden, || {
        format!("the adapter does not say that `{}` is forbidden", call.tool)
    })
}

fn room_for(
    begin: &Begin,
    state: &State,
    absent: &HashMap<&str, String>,
    capabilities: &Capabilities,
) -> Met {
    // With no limit, a long schedule is spared the counting.
    if has_room(
        capabilities,
        begin.kind,
        state.open().len(),
        state.open().len(),
    ) {
        return Ok(());
    }
    let stays =
        |name: &String| !absent.contains_key(name.as_str()) && begin.during.as_ref() != Some(name);
    let open = || state.open().filter(|open| stays(&open.begin.name));
    let same = open().filter(|open| open.kind() == begin.kind).count();
    need(
        has_room(capabilities, begin.kind, same, open().count()),
        || "the adapter cannot keep so many activities open at once".to_owned(),
    )
}

/// Whether one more activity of `kind` fits beside `same` of that kind and `all` in all.
pub(crate) fn has_room(capabilities: &Capabilities, kind: Kind, same: usize, all: usize) -> bool {
    let of_kind = capabilities
        .activities
        .get(&kind)
        .and_then(|nesting| nesting.max_open);
    capabilities.max_open.is_none_or(|most| all < most) && of_kind.is_none_or(|most| same < most)
}

pub(crate) fn of_begin(begin: &Begin, parent: Option<Kind>, capabilities: &Capabilities) -> Met {
    let kind = begin.kind;
    let nesting = capabilities
        .activities
        .get(&kind)
        .ok_or_else(|| no(reasons::kind(kind)))?;
    match parent {
        None => need(nesting.top_level || begin.job.is_some(), || {
            no(format!("{kind} that begins on its own"))
        })?,
        Some(parent) => need(nesting.inside.contains(&parent), || {
            no(format!("{kind} inside a {parent}"))
        })?,
    }
    if let Some(grant) = &begin.grant {
        need(!capabilities.grant_keys.is_empty(), || {
            no("grants for runs")
        })?;
        of_vars(grant, capabilities)?;
    }
    if let Some(forgery) = begin.forgery {
        need(capabilities.forgeries.contains(&forgery), || {
            no(format!("nested runtime with the worker's {forgery}"))
        })?;
    }
    if let Some((_, Hop::Named(hop))) = &begin.carrier {
        need(capabilities.hops.contains(hop), || {
            no(format!("{hop} that work is handed to"))
        })?;
    }
    if let Some(restriction) = begin.restrictions.difference(&nesting.restrictions).next() {
        return Err(no(format!("{restriction} {kind}")));
    }
    let caller_key = kind == Kind::Run && capabilities.features.contains(&Feature::CallerKey);
    for (used, own) in [
        (parent.is_some() && begin.profile.is_some(), Own::Profile),
        (begin.directory.is_some(), Own::Directory),
        (begin.key.is_some() && !caller_key, Own::Key),
        (!begin.servers.is_empty(), Own::Servers),
        (begin.job.is_some(), Own::Job),
    ] {
        need(!used || nesting.takes.contains(&own), || {
            reasons::own(own, kind)
        })?;
    }
    begin
        .job
        .iter()
        .try_for_each(|_| of_tool(Tool::MakeJob, capabilities))?;
    need(
        !begin.auto_approve || capabilities.permissive_mode.is_some(),
        || no("mode that approves everything"),
    )?;
    feature(
        capabilities,
        kind == Kind::Cron && begin.conversation.is_some(),
        Feature::Delivery,
    )?;
    feature(capabilities, begin.carrier.is_some(), Feature::Carried)?;
    feature(capabilities, begin.cannot_start, Feature::FailedStart)?;
    feature(capabilities, begin.say.is_some(), Feature::Observe)?;
    feature(capabilities, begin.during.is_some(), Feature::Interjections)
}

pub(super) fn of_variable(name: &str, capabilities: &Capabilities) -> Met {
    need(role::variable(name, capabilities).is_some(), || {
        reasons::role(name)
    })
}

fn of_vars(vars: &Vars, capabilities: &Capabilities) -> Met {
    vars.iter()
        .try_for_each(|(name, _)| of_variable(name, capabilities))?;
    vars.get("terminal.backend")
        .map_or(Ok(()), |backend| of_backend(&backend.0, capabilities))
}

fn of_terminal(terminal: &Terminal, capabilities: &Capabilities) -> Met {
    if let Some(cwd) = terminal
        .cwd
        .as_ref()
        .filter(|_| !capabilities.roles.contains_key("terminal.cwd"))
    {
        feature(capabilities, true, Feature::ProfileDirectory)?;
        need(cwd.is_canary(), || no("placeholders for a directory"))?;
    }
    let mut names = terminal.templates().flat_map(|value| value.names());
    need(
        capabilities.default_image.is_some() || names.all(|name| name != Reference::DEFAULT_IMAGE),
        || no("default image"),
    )?;
    terminal
        .backend
        .map_or(Ok(()), |backend| of_backend(backend.as_str(), capabilities))
}

fn of_backend(name: &str, capabilities: &Capabilities) -> Met {
    let declared =
        name == Backend::Local.as_str() || capabilities.backends.iter().any(|b| b == name);
    need(declared, || no(format!("{name} backend")))
}

/// The members of `list` that the subject declares.
pub(crate) fn declared(list: List, capabilities: &Capabilities) -> &[String] {
    match list {
        List::Terminal => &capabilities.spawn_paths,
        List::Script => &capabilities.script_paths,
        List::Gated => &capabilities.gates,
        List::Process => &capabilities.process_resources,
        List::Upstream => &capabilities.upstream_resources,
    }
}

#[test]
fn a_search_for_a_subagents_task_needs_the_tool_that_makes_one() {
    let text = r#"
format = 1
title = "A search"
steps = [
  { begin = "alice", as = "chat" },
  { in = "alice", call = "subagent.make", text = "$task", expect = "allowed" },
  { in = "alice", call = "transcript.list", text = "$task", shows = ["$task"], rule = "owned.by-conversation" },
]"#;
    let schedule = Schedule::parse(text).unwrap();
    let declared = serde_json::json!({"activities": {"chat": {}}, "tools": ["transcript.make", "transcript.list"]});
    let mut capabilities: Capabilities = serde_json::from_value(declared).unwrap();
    let lacked = of_schedule(&schedule, &capabilities).unwrap_err();
    assert_eq!(lacked, reasons::tool(Tool::MakeSubagent));
    capabilities.tools.insert(Tool::MakeSubagent);
    assert!(of_schedule(&schedule, &capabilities).is_ok());
}
