//! Words for what a check needs and cannot have.
//!
//! They speak of what the adapter drives. A runtime may well have more than that.

use std::fmt::Display;

use crate::{
    adapter::runtime::{Ending, Feature, Kind, Mode, Own, Tool},
    scenario::schedule::List,
};

pub(super) fn no(what: impl Display) -> String {
    format!("the adapter drives no {what}")
}

pub(super) fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Chat => "chats",
        Kind::Cron => "cron jobs",
        Kind::Worker => "board",
        Kind::Run => "API runs",
        Kind::Subagent => "sub-agents",
        Kind::Nested => "runtime that is started from a shell",
        Kind::Continuation => "child that is granted the claim on a card",
    }
}

pub(super) fn mode(mode: Mode) -> String {
    no(match mode {
        Mode::Single | Mode::Multiplexed => "second profile",
        Mode::DedicatedCron => "process that only runs cron jobs",
    })
}

pub(super) fn ending(how: Ending) -> String {
    format!("the adapter cannot make an activity {how}")
}

pub(super) fn own(what: Own, of: Kind) -> String {
    let what = match what {
        Own::Job => return no("scheduled job that comes due"),
        Own::Servers => "tool servers".to_owned(),
        Own::Profile | Own::Directory | Own::Key => format!("a {what}"),
    };
    no(format!("{of} with {what} of its own"))
}

pub(super) fn feature(feature: Feature) -> String {
    no(match feature {
        Feature::Delivery => "job that reports to a chat",
        Feature::AutoApproval => "profile that approves without asking",
        Feature::Edits => "edit of a profile while the runtime runs",
        Feature::ManagedSettings => "administrator's settings",
        Feature::Revoke => "taking back of a card",
        Feature::SwitchBoard => "change of the default board",
        Feature::Unscoped => "work outside an activity",
        Feature::FailedStart => "nested activity that fails while starting",
        Feature::Carried => "activity that begins on the task or thread of another",
        Feature::CallerKey => "caller who brings an upstream key",
        Feature::LateSecrets => "secret that arrives while the runtime runs",
        Feature::StartupFiles => "shell that runs start-up files",
        Feature::Together => "steps at the same moment",
        Feature::SlowStart => "runtime that starts slowly",
        Feature::Observe => "model requests or messages that can be seen",
        Feature::Hold => "turn that is held inside a tool call",
        Feature::Interjections => "second speaker during a turn",
        Feature::Answers => "approval that is answered with `once`",
        Feature::StrangerAnswers => "answer to an approval from another conversation",
        Feature::ProfileDirectory => "profile with a directory of its own",
        Feature::EnvQuoting => "`.env` value that needs quoting",
        Feature::Users => "users who sign in",
        Feature::Exclusions => "profile that keeps a variable from its children",
    })
}

pub(super) fn role(name: &str) -> String {
    let name = crate::role::base(name);
    format!("the adapter names no variable for `{name}`")
}

/// What is missing if no member of `list` is declared at all, and what one member is.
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
    match tool {
        Tool::Server => no("tool servers"),
        Tool::Named => no("tools that can be called by name"),
        _ => format!("the adapter names no `{tool}` tool"),
    }
}
