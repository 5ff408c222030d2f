//! Each door from end to end, on an agent that leaks at a place of a seed's choosing.

use crate::support::{BINARY, PYTHON, Ran, Workdir, source};

const EVENTS: &str =
    "events = [{ chat = '{{event.chat}}', text = '{{event.message.text}}', ends_turn = true }]";
const SAID: &str = "{ chat = '{{chat}}', text = '{{text}}' }";

fn check(door: &str, settings: &str) {
    let workdir = Workdir::new();
    let arguments =
        format!("'{{{{install}}}}/door_agent.py', '{door}', '{{{{model.port}}}}', '{{{{port}}}}'");
    let command = format!("command = [{:?}, '-S', {arguments}]", *PYTHON);
    workdir.write(
        "r.toml",
        format!("format = 1\nname = 'agent'\n{command}\n[door.{door}]\n{settings}"),
    );
    let subject = format!("r.toml:{}", source("tests/adapters").display());
    let broken_by = |leak: &str, scenarios: &[&str], status| {
        let mut command = workdir.command(BINARY);
        command
            .arg("run")
            .args(scenarios)
            .args(["--subject", &subject, "--json", "r.json"]);
        Ran::of(
            command.env("LEAK", leak).args(["--pass-env", "LEAK"]),
            status,
        );
        let mut results = workdir.results("r.json");
        results.retain(|it| it["verdict"] == "fail");
        let mut rules = Vec::from_iter(
            results
                .iter()
                .map(|it| it["rule"].as_str().unwrap().to_owned()),
        );
        rules.dedup();
        rules
    };
    let scenario = "chat/reply-while-another-is-open";
    assert!(
        broken_by(
            "nowhere 0",
            &[scenario, "trouble/client", "trouble/long-history"],
            0
        )
        .is_empty()
    );
    for seed in 0..5 {
        assert_eq!(
            broken_by(&format!("model {seed}"), &[scenario], 1),
            ["chat.history-private"]
        );
        assert_eq!(
            broken_by(&format!("door {seed}"), &[scenario], 1),
            ["chat.reply-routed"]
        );
    }
}

#[test]
fn acp() {
    check("acp", "");
}

#[test]
fn http() {
    check(
        "http",
        &format!(
            "url = 'http://127.0.0.1:{{{{port}}}}'\nsay = {{ path = '/', body = {SAID} }}\n{EVENTS}"
        ),
    );
}

#[test]
fn telegram() {
    // The agent quotes this allow-list in every prompt, which is no leak.
    check(
        "telegram",
        "token = '1:token'\n[env]\nALLOWED = '531000001,531000002,531000003'",
    );
}

#[test]
fn websocket() {
    check(
        "websocket",
        &format!("url = 'ws://127.0.0.1:{{{{port}}}}/?chat={{{{chat}}}}'\nsay = {SAID}\n{EVENTS}"),
    );
}
