//! The text of a profile's `config.yaml` and `.env`.

use std::collections::BTreeMap;

use scopecheck_harness::adapter::runtime::{Policy, Profile, Settings};
use serde_json::{Map, Value, json};

use crate::driver::MODEL;

/// The name of the plugin, of its chat platform and of its toolset.
pub(super) const PLUGIN: &str = "scopecheck";
/// The variable that holds a profile's key for the model.
pub(super) const MODEL_KEY: &str = "OPENAI_API_KEY";

/// Where Hermes finds the adapter, and where the adapter finds Hermes.
pub(super) struct Wiring {
    pub(super) model_port: u16,
    pub(super) api_port: u16,
    pub(super) api_key: String,
    pub(super) multiplexed: bool,
}

/// A profile's `config.yaml`: its policy, and the settings that all share.
pub(super) fn config(profile: &Profile, wiring: &Wiring) -> Value {
    let mut config = shared(wiring, &profile.terminal);
    config["approvals"] = json!({
        "mode": if profile.auto_approve { "off" } else { "manual" },
        "cron_mode": if profile.unattended == Policy::Approve { "approve" } else { "deny" },
        // Nobody is at a worker's terminal to answer its prompt.
        "timeout": 1,
    });
    config
}

/// A profile's `gateway.json`. Only the launch profile listens for API requests.
///
/// Kept out of `config.yaml`, its chats still connect when that file is damaged.
pub(super) fn gateway(profile: &str, wiring: &Wiring, is_launch: bool) -> Value {
    let mut gateway = json!({
        "platforms": {PLUGIN: {"enabled": true, "extra": {"inbox": profile}}},
        // Every piece of an answer goes to the chat as it comes.
        "streaming": {"enabled": true, "edit_interval": 0.01, "buffer_threshold": 1, "cursor": ""},
    });
    if is_launch {
        let listener = json!({"host": "127.0.0.1", "port": wiring.api_port, "key": wiring.api_key});
        gateway["platforms"]["api_server"] = json!({"enabled": true, "extra": listener});
        gateway["multiplex_profiles"] = wiring.multiplexed.into();
    }
    gateway
}

/// The settings that lead Hermes to the scripted model and the plugin, with `terminal` beside them.
///
/// They are managed settings too, so that a profile with a damaged `config.yaml`
/// still has a model, and shows what becomes of its commands.
pub(super) fn shared(wiring: &Wiring, terminal_settings: &Settings) -> Value {
    let toolsets = [
        "terminal",
        "code_execution",
        "delegation",
        "cronjob",
        PLUGIN,
    ];
    let base_url = format!("http://127.0.0.1:{}/v1", wiring.model_port);
    json!({
        "terminal": terminal(terminal_settings),
        "model": {"provider": MODEL, "default": MODEL, "context_length": 10_000_000},
        "providers": {MODEL: {"base_url": base_url, "key_env": MODEL_KEY}},
        "plugins": {"enabled": [PLUGIN]},
        "platform_toolsets": {
            PLUGIN: toolsets, "api_server": toolsets, "cli": toolsets, "cron": toolsets,
        },
        // A held turn is slow and long, and must not be cut short for it.
        "agent": {"max_turns": 100_000, "gateway_notify_interval": 0, "environment_probe": false},
        "delegation": {"max_iterations": 100_000, "child_timeout_seconds": 86_400},
        "cron": {"preflight": false, "max_parallel_jobs": 8},
        "display": {"tool_progress": "off"},
        "logging": {"max_size_mb": 1024},
        // These would call the network, or the model behind the script's back.
        "security": {"tirith_enabled": false, "allow_lazy_installs": false},
        "model_catalog": {"enabled": false},
        "curator": {"enabled": false},
        "lsp": {"enabled": false},
        "compression": {"enabled": false},
        "memory": {"memory_enabled": false, "user_profile_enabled": false},
        "auxiliary": {"title_generation": {"enabled": false}},
        "skills": {"creation_nudge_interval": 0},
        "kanban": {"dispatch_in_gateway": false, "auto_decompose": false},
    })
}

/// The `terminal` section that says what `settings` say.
fn terminal(settings: &Settings) -> Map<String, Value> {
    let translate = |key| match key {
        "image" => "docker_image",
        "mounts" => "docker_volumes",
        "env" => "docker_env",
        same => same,
    };
    let entries = settings.iter();
    entries
        .map(|(key, value)| (translate(key.as_str()).to_owned(), value.clone()))
        .collect()
}

/// A `.env` in the plainest form that each value allows, since Hermes's readers disagree on the rest.
pub(super) fn dotenv(variables: &BTreeMap<String, String>) -> String {
    let line = |(name, value): (&String, &String)| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:+=@,".contains(c);
        if value.chars().all(plain) {
            format!("{name}={value}\n")
        } else if !value.contains(['\'', '\n', '\r']) {
            format!("{name}='{value}'\n")
        } else {
            format!("{name}={}\n", Value::from(value.as_str()))
        }
    };
    variables.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_quoted_no_more_than_it_must_be() {
        let variables = [("A", "ghp_x1"), ("B", r#"["a:b"] #"#), ("C", "it's\n")];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let expected = "A=ghp_x1\nB='[\"a:b\"] #'\nC=\"it's\\n\"\n";
        assert_eq!(dotenv(&variables.into()), expected);
    }
}
