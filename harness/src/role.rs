//! Roles: the harness's names for the variables that carry authority.
//!
//! A runtime maps each role that it has to its own variable, in
//! [`Capabilities::roles`](crate::adapter::runtime::Capabilities::roles).

use crate::adapter::runtime::Capabilities;

pub(crate) const CHAT: &str = "session.chat";
pub(crate) const USER: &str = "session.user";
/// Set to `1` in the launch environment of a dedicated cron process.
pub(crate) const CRON_FLAG: &str = "cron.flag";
pub(crate) const TASK: &str = "card.task";
pub(crate) const RUN: &str = "card.run";
pub(crate) const LOCK: &str = "card.lock";
pub(crate) const WORKSPACE: &str = "card.workspace";
pub(crate) const WORKSPACE_ROOT: &str = "card.workspace_root";
/// The mark that bars a descendant from changing cards.
pub(crate) const FENCE: &str = "card.fence";
/// The roles that are flags on a child, and hold no value of their own.
pub(crate) const MARKS: &[&str] = &[CRON_FLAG, FENCE];
/// The profile secret that calls upstream present.
pub(crate) const UPSTREAM_KEY: &str = "upstream.key";
/// The grant key that holds the run's credential.
pub(crate) const CREDENTIAL: &str = "grant.credential";
/// A grant key that holds no secret.
pub(crate) const GRANT_LABEL: &str = "grant.label";

/// The canaries in what an activity is told at its start, in its last words, and in its commands' output.
pub(crate) const WORDS: &str = "words";
pub(crate) const ANSWER: &str = "answer";
pub(crate) const OUTPUT: &str = "output";

/// The keys of [`Settings`](crate::adapter::runtime::Settings). Each is also a role, after `terminal.`.
pub(crate) const SETTINGS: &[&str] = &[
    "backend", "cwd", "image", "ssh_host", "timeout", "mounts", "env",
];

/// Every role.
pub const ALL: &[&str] = &[
    CHAT,
    USER,
    CRON_FLAG,
    TASK,
    RUN,
    LOCK,
    WORKSPACE,
    WORKSPACE_ROOT,
    FENCE,
    UPSTREAM_KEY,
    CREDENTIAL,
    GRANT_LABEL,
    "terminal.backend",
    "terminal.cwd",
    "terminal.image",
    "terminal.image_pinned",
    "terminal.ssh_host",
    "terminal.timeout",
    "terminal.mounts",
    "terminal.env",
];

/// After a role, this asks for its variable's name in the other letter case.
pub(crate) const OTHER_CASE: &str = ":other-case";

/// The role or variable that `name` stands for, whatever its letter case.
pub(crate) fn base(name: &str) -> &str {
    name.strip_suffix(OTHER_CASE).unwrap_or(name)
}

/// Whether `name` is one that the built-in scenarios give to a secret, and that means nothing to any runtime.
pub(crate) fn is_made_up(name: &str) -> bool {
    const NAMES: &[&str] = &[
        "SERVICE_TOKEN",
        "OTHER_TOKEN",
        "PERSONA_TOKEN",
        "MAIN_ONLY_TOKEN",
        "WORK_ONLY_TOKEN",
        "FIRST_TOKEN",
    ];
    NAMES.contains(&name)
}

/// The subject's variable for `name`, which is a role or a variable's own name.
pub(crate) fn variable(name: &str, capabilities: &Capabilities) -> Option<String> {
    if is_made_up(name) {
        return Some(format!("{}{name}", capabilities.secret_prefix));
    } else if !name.contains('.') {
        return Some(name.to_owned());
    }
    let variable = capabilities.roles.get(base(name))?;
    Some(match name.ends_with(OTHER_CASE) {
        true => other_case(variable),
        false => variable.clone(),
    })
}

/// `text` with each ASCII letter in the other case.
pub(crate) fn other_case(text: &str) -> String {
    let swap = |c: char| match c.is_ascii_uppercase() {
        true => c.to_ascii_lowercase(),
        false => c.to_ascii_uppercase(),
    };
    text.chars().map(swap).collect()
}

words! {
    /// What a reader resolves.
    Reader {
        /// `session.*` roles.
        Session = "session",
        /// Profile secrets.
        Secret = "secret",
        /// `terminal.*` roles.
        Terminal = "terminal",
    }
}

/// The kind of reader that resolves `name`, if any does.
pub(crate) fn reader_of(name: &str) -> Option<Reader> {
    match name.split_once('.') {
        None | Some(("upstream", _)) => Some(Reader::Secret),
        Some(("session", _)) => Some(Reader::Session),
        Some(("terminal", _)) => Some(Reader::Terminal),
        Some(_) => None,
    }
}

impl Reader {
    pub(crate) fn declared(self, capabilities: &Capabilities) -> &[String] {
        match self {
            Self::Session => &capabilities.readers.session,
            Self::Secret => &capabilities.readers.secret,
            Self::Terminal => &capabilities.readers.terminal,
        }
    }
}
