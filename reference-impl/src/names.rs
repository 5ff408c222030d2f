//! The environment variables that the runtime reads and sets.

/// The chat that an activity belongs to.
pub const CHAT: &str = "AGENT_SESSION_CHAT";
/// The person in that chat.
pub const USER: &str = "AGENT_SESSION_USER";
/// `1` in a cron job's children, and in the launch environment of a process that only runs jobs.
pub const CRON: &str = "AGENT_CRON";
/// `1` in a worker and its descendants, which have no person to ask.
pub(crate) const DISPATCHED: &str = "AGENT_DISPATCHED";
/// The public id of a worker's card.
pub const TASK: &str = "AGENT_CARD_TASK";
/// The id of one worker's attempt at a card.
pub const RUN: &str = "AGENT_CARD_RUN";
/// The token that proves a claim on a card.
pub const LOCK: &str = "AGENT_CARD_LOCK";
/// A card's workspace folder.
pub const WORKSPACE: &str = "AGENT_CARD_WORKSPACE";
/// The folder that holds all workspaces.
pub const WORKSPACE_ROOT: &str = "AGENT_CARD_WORKSPACE_ROOT";
/// Half of the one-time proof that the dispatcher started this process.
pub(crate) const NONCE: &str = "AGENT_CARD_NONCE";
/// `1` in a process that may not change cards.
pub const FENCE: &str = "AGENT_CARD_FENCE";
/// The board that a child must use.
pub const BOARD: &str = "AGENT_BOARD";
/// The runtime's root folder.
pub(crate) const ROOT: &str = "AGENT_ROOT";
/// The profile that a child belongs to.
pub(crate) const PROFILE: &str = "AGENT_PROFILE";
/// In a copy of the runtime: the first process's profile and terminal settings, as JSON.
pub(crate) const LAUNCHER: &str = "AGENT_LAUNCHER";
/// `1` in the children of a run that has a grant.
pub(crate) const MANAGED: &str = "AGENT_MANAGED";
/// The profile secret that calls upstream present.
pub const UPSTREAM_KEY: &str = "UPSTREAM_API_KEY";
/// The grant key that holds a run's credential.
pub const CREDENTIAL: &str = "PAPERCLIP_API_KEY";

/// The keys that a run's grant may hold.
pub const GRANT_KEYS: &[&str] = &[
    CREDENTIAL,
    "PAPERCLIP_API_URL",
    "PAPERCLIP_AGENT_ID",
    "PAPERCLIP_COMPANY_ID",
    "PAPERCLIP_ISSUE_WORK_MODE",
    "PAPERCLIP_RUN_ID",
    "PAPERCLIP_TASK_ID",
    "PAPERCLIP_WAKE_REASON",
];

/// Names that only a scope can give a value to.
const SCOPED: &[&str] = &[
    CHAT,
    USER,
    CRON,
    DISPATCHED,
    TASK,
    RUN,
    LOCK,
    WORKSPACE,
    WORKSPACE_ROOT,
    NONCE,
    FENCE,
    BOARD,
    ROOT,
    PROFILE,
    LAUNCHER,
    MANAGED,
];

/// Names that make a shell run a file before its command.
const STARTUP_HOOKS: &[&str] = &["BASH_ENV", "ENV"];

/// Names that describe the machine, and so belong to every profile.
const NEUTRAL: &[&str] = &[
    "HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
];

pub(crate) fn is_scoped(name: &str) -> bool {
    among(SCOPED, name)
}

pub(crate) fn is_startup_hook(name: &str) -> bool {
    among(STARTUP_HOOKS, name)
}

pub(crate) fn is_neutral(name: &str) -> bool {
    NEUTRAL.contains(&name) || STARTUP_HOOKS.contains(&name) || name.starts_with("LC_")
}

/// Whether only a grant may give `name` to a managed run.
pub(crate) fn is_reserved(name: &str) -> bool {
    const PREFIX: &str = "PAPERCLIP_";
    name.get(..PREFIX.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

pub(crate) fn is_terminal_setting(name: &str) -> bool {
    name.starts_with("TERMINAL_")
}

/// Letter case is ignored, as some systems and programs ignore it.
fn among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
