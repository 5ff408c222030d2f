//! Roles: the harness's names for the variables that carry authority.
//!
//! A runtime maps each role that it has to its own variable, in
//! [`Capabilities::roles`](crate::adapter::runtime::Capabilities::roles).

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
/// The profile secret that calls upstream present.
pub(crate) const UPSTREAM_KEY: &str = "upstream.key";
/// The grant key that holds the run's credential.
pub(crate) const CREDENTIAL: &str = "grant.credential";
/// A grant key that holds no secret.
pub(crate) const GRANT_LABEL: &str = "grant.label";

/// The keys of [`Settings`](crate::adapter::runtime::Settings). Each is also a role, after `terminal.`.
pub(crate) const SETTINGS: &[&str] = &[
    "backend", "cwd", "image", "ssh_host", "timeout", "mounts", "env",
];

pub(crate) const ALL: &[&str] = &[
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
