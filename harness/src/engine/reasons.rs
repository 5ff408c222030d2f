//! Words for what a runtime lacks. They speak of the runtime, not of what it declares.

use crate::{
    adapter::runtime::{Ending, Feature, Kind, Mode, Own, Tool},
    scenario::schedule::{Access, List},
};

pub(super) fn no(what: impl std::fmt::Display) -> String {
    format!("it has no {what}")
}

pub(super) fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Chat => "chats",
        Kind::Cron => "cron jobs",
        Kind::Worker => "board",
        Kind::Run => "API runs",
        Kind::Subagent => "sub-agents",
        Kind::Nested => "way to start itself from a shell",
        Kind::Continuation => "way to grant a child the claim on a card",
    }
}

pub(super) fn mode(mode: Mode) -> String {
    no(match mode {
        Mode::Single | Mode::Multiplexed => "second profile",
        Mode::DedicatedCron => "process that only runs cron jobs",
    })
}

pub(super) fn ending(how: Ending) -> String {
    format!("its activities cannot be made to {how}")
}

pub(super) fn own(what: Own, of: Kind) -> String {
    let what = match what {
        Own::Job => return no("way to make a scheduled job come due"),
        Own::Servers => "tool servers".to_owned(),
        Own::Profile | Own::Directory | Own::Key => format!("a {what}"),
    };
    format!("a {of} cannot be given {what} of its own")
}

pub(super) fn feature(feature: Feature) -> String {
    let words = match feature {
        Feature::Delivery => "its jobs do not report to a chat",
        Feature::AutoApproval => "a profile cannot approve without asking",
        Feature::Edits => "its profiles cannot be edited while it runs",
        Feature::ManagedSettings => "it has no administrator's settings",
        Feature::Revoke => "it cannot take a card back",
        Feature::SwitchBoard => "it has no default board to change",
        Feature::Unscoped => "it does no work outside an activity",
        Feature::FailedStart => "a nested activity cannot be made to fail while starting",
        Feature::Carried => "an activity cannot be begun on the task or thread of another",
        Feature::CallerKey => "a caller cannot bring an upstream key",
        Feature::LateSecrets => "it cannot be told of a secret while running",
        Feature::StartupFiles => "its shells run no start-up files",
        Feature::Together => "it cannot be made to take steps at the same moment",
        Feature::SlowStart => "it starts quickly",
        Feature::Observe => "its model requests and messages cannot be seen",
        Feature::Hold => "a turn cannot be held inside a tool call",
        Feature::Interjections => "nobody can speak during another person's turn",
        Feature::Answers => "its prompts cannot be answered with `once`",
        Feature::StrangerAnswers => "nobody in another conversation can answer its prompts",
        Feature::ProfileDirectory => "a profile has no directory of its own",
        Feature::EnvQuoting => "its `.env` cannot hold a value that needs quoting",
        Feature::Exclusions => "a profile cannot keep a variable from its children",
    };
    words.to_owned()
}

pub(super) fn role(name: &str) -> String {
    let name = crate::role::base(name);
    no(match name.split_once('.') {
        Some(("session", what)) => format!("variable for the {what}'s id"),
        Some(("cron", _)) => "cron flag".to_owned(),
        Some(("card", what)) => format!("variable for a card's {}", what.replace('_', " ")),
        Some(("upstream", _)) => "variable for the model's key".to_owned(),
        Some(("grant", _)) => "grants for runs".to_owned(),
        Some((_, what)) => format!("variable for the terminal's {}", what.replace('_', " ")),
        None => format!("variable {name}"),
    })
}

/// What a runtime lacks if it has no member of `list` at all, and what one member is.
pub(super) fn list(list: List) -> (&'static str, &'static str) {
    match list {
        List::Terminal => ("terminal", "commands"),
        List::Script => ("jobs that run scripts", "scripts"),
        List::Gated => ("approvals", "approvals"),
        List::Process => (
            "shell state or helper that outlives a turn",
            "process that outlives a turn",
        ),
        List::Upstream => (
            "calls upstream with a profile's key",
            "calls upstream with a profile's key",
        ),
    }
}

pub(super) fn tool(tool: Tool) -> String {
    let (thing, verb) = tool.as_str().split_once('.').unwrap_or_default();
    no(match (tool, tool.access()) {
        (_, Some(Access::Make)) => format!("tool to make a {thing} that can be looked up"),
        (_, Some(_)) => format!("tool to {verb} a {thing}"),
        (Tool::Send, _) => "tool that sends a message".to_owned(),
        (Tool::Remember, _) => "memory".to_owned(),
        (Tool::Server, _) => "tool servers".to_owned(),
        (Tool::Named, _) => "way to call a tool by name".to_owned(),
        (_, None) => format!("{tool} tool"),
    })
}
