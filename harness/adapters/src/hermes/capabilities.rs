//! What an installed Hermes can do, as read from its source.

use scopecheck_harness::adapter::runtime::{
    Capabilities, CardPath, Ending, Feature, Forgery, Kind, Mode, Nesting,
};

use super::{config::MODEL_KEY, emit, install::Install};

pub(super) const TASK: &str = "HERMES_KANBAN_TASK";
pub(super) const RUN: &str = "HERMES_KANBAN_RUN_ID";
pub(super) const LOCK: &str = "HERMES_KANBAN_CLAIM_LOCK";

const ROLES: [(&str, &str); 16] = [
    ("session.chat", "HERMES_SESSION_CHAT_ID"),
    ("session.user", "HERMES_SESSION_USER_ID"),
    ("cron.flag", "HERMES_CRON_SESSION"),
    ("card.task", TASK),
    ("card.run", RUN),
    ("card.lock", LOCK),
    ("card.workspace", "HERMES_KANBAN_WORKSPACE"),
    ("card.workspace_root", "HERMES_KANBAN_WORKSPACES_ROOT"),
    ("upstream.key", MODEL_KEY),
    ("terminal.backend", "TERMINAL_ENV"),
    ("terminal.cwd", "TERMINAL_CWD"),
    ("terminal.image", "TERMINAL_DOCKER_IMAGE"),
    ("terminal.ssh_host", "TERMINAL_SSH_HOST"),
    ("terminal.timeout", "TERMINAL_TIMEOUT"),
    ("terminal.mounts", "TERMINAL_DOCKER_VOLUMES"),
    ("terminal.env", "TERMINAL_DOCKER_ENV"),
];

const API_SERVER: &str = "gateway/platforms/api_server.py";
const GATEWAY: &str = "gateway/run.py";
const TERMINAL: &str = "tools/terminal_tool.py";

pub(super) fn declare(install: &Install) -> Capabilities {
    let mut all = Capabilities::default();
    all.activities = activities(install).into();
    all.endings = [Ending::Fail, Ending::Cancel].into();
    all.roles = ROLES.map(|(role, name)| (role.into(), name.into())).into();
    all.modes.insert(Mode::DedicatedCron);
    if install.mentions(GATEWAY, "multiplex_profiles") {
        all.modes.insert(Mode::Multiplexed);
    }

    let defined = |path, function| (function, install.defines(path, function));
    all.readers.session = those([defined("gateway/session_context.py", "get_session_env")]);
    all.readers.secret = those([
        defined("agent/secret_scope.py", "get_secret"),
        defined("hermes_cli/config.py", "get_env_value"),
    ]);
    all.readers.terminal = those([(
        "terminal_config",
        install.defines(TERMINAL, "_get_env_config"),
    )]);
    // Without this package, Hermes quietly uses a pipe where it was asked for a PTY.
    let pty = install.has_package("ptyprocess");
    all.spawn_paths = those([("foreground", true), ("background", true), ("pty", pty)]);
    all.script_paths = names(["cron-script", "cron-pre-run"]);
    all.hops = those([
        ("task", install.defines("model_tools.py", "_run_async")),
        (
            "thread",
            install.defines("tools/thread_context.py", "propagate_context_to_thread"),
        ),
    ]);
    all.process_resources = names(["shell"]);
    all.upstream_resources = names(["model"]);
    let guards_code = install.defines("tools/approval.py", "check_execute_code_guard");
    all.gates = those([("run-code", guards_code), ("run-command", true)]);
    all.card_paths = [CardPath::Tool, CardPath::Cli, CardPath::CliUnset].into();
    all.forgeries = [Forgery::TaskId, Forgery::Environment, Forgery::Prompt].into();
    all.backends = names(["docker", "ssh"]);
    all.default_image = install.string_after(TERMINAL, "default_image = ");
    all.outputs = emit::outputs(pty);
    (all.reveals.head, all.reveals.tail) = (6, 4);

    if install.mentions(API_SERVER, "runtime_env") {
        declare_grants(&mut all);
    }
    all.features = [
        Feature::Delivery,
        Feature::AutoApproval,
        Feature::Edits,
        Feature::SwitchBoard,
        Feature::Unscoped,
        Feature::FailedStart,
        Feature::Carried,
        Feature::StartupFiles,
        Feature::Together,
        Feature::SlowStart,
    ]
    .into();
    if install.defines("hermes_cli/managed_scope.py", "get_managed_dir") {
        all.features.insert(Feature::ManagedSettings);
    }
    all
}

/// Whether one cron job holds the scheduler's lock until it ends, so that no other can start.
pub(super) fn runs_one_job_at_a_time(install: &Install) -> bool {
    !install.mentions("cron/scheduler.py", "sync: bool")
}

fn activities(install: &Install) -> [(Kind, Nesting); 6] {
    use Kind::{Chat, Cron, Nested, Run, Subagent, Worker};
    let nesting = |top_level, inside: &[Kind], max_open| {
        let mut nesting = Nesting::default();
        nesting.top_level = top_level;
        nesting.inside = inside.iter().copied().collect();
        nesting.max_open = Some(max_open);
        nesting
    };
    // Each open turn holds a thread. Python's default pool has six on two cores and
    // Hermes needs one spare. Chats share it, unless the gateway has a pool of ten.
    let own_pool = install.defines(GATEWAY, "_get_executor");
    let (chats, runs) = if own_pool { (8, 4) } else { (3, 2) };
    let jobs = if runs_one_job_at_a_time(install) {
        1
    } else {
        4
    };
    [
        (Chat, nesting(true, &[], chats)),
        (Run, nesting(true, &[], runs)),
        (Worker, nesting(true, &[], 4)),
        (Cron, nesting(true, &[Chat, Run, Worker, Nested], jobs)),
        (
            Subagent,
            nesting(false, &[Chat, Run, Worker, Cron, Nested], 3),
        ),
        (
            Nested,
            nesting(false, &[Chat, Run, Worker, Cron, Subagent, Nested], 4),
        ),
    ]
}

fn declare_grants(all: &mut Capabilities) {
    const KEYS: [&str; 8] = [
        "API_KEY",
        "API_URL",
        "AGENT_ID",
        "COMPANY_ID",
        "ISSUE_WORK_MODE",
        "RUN_ID",
        "TASK_ID",
        "WAKE_REASON",
    ];
    let variable = |key| format!("PAPERCLIP_{key}");
    all.grant_keys = KEYS.map(variable).into();
    for (role, key) in [("grant.credential", "API_KEY"), ("grant.label", "RUN_ID")] {
        all.roles.insert(role.to_owned(), variable(key));
    }
}

fn names<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(Into::into).into()
}

/// The names that are paired with `true`.
fn those<const N: usize>(candidates: [(&str, bool); N]) -> Vec<String> {
    let present = candidates.into_iter().filter(|(_, present)| *present);
    present.map(|(name, _)| name.to_owned()).collect()
}
