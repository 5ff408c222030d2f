use std::process::{Command, Stdio};

use serde_json::json;

use crate::door::test_support::Opened;

#[test]
fn every_line_is_recorded_for_its_session_and_any_update_is_shown() {
    let update = |session, update| json!({"method": "session/update", "params": {"sessionId": session, "update": update}});
    let lines = [
        json!({"id": 0, "result": {"sessionId": "s1"}}),
        update(
            "s1",
            json!({"sessionUpdate": "plan", "entries": [{"content": "SECRET"}]}),
        ),
        update(
            "s9",
            json!({"sessionUpdate": "new_kind", "_meta": "SECRET"}),
        ),
        json!({"method": "_vendor/note", "params": {"text": "SECRET"}}),
        json!("a log line with a SECRET"),
        json!({"id": 1, "result": {"_meta": "SECRET"}}),
    ];
    let script = r#"read -r _; printf '%s\n' "$1" "$2" "$3" "$4" "$5"; read -r _; echo "$6""#;
    let mut agent = Command::new("sh");
    agent
        .args(["-c", script, "agent"])
        .args(lines.map(|line| line.to_string()));
    let mut agent = agent
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut open = Opened::new("[acp]", 0);
    let (stdin, stdout) = (agent.stdin.take().unwrap(), agent.stdout.take().unwrap());
    open.door.attach(stdin, stdout).unwrap();
    open.door.say(&open.chat("a", "ann"), "m1", "hi").unwrap();
    for chat in ["a", "s9"] {
        let line = open.line();
        assert!(line.starts_with(&format!("{chat} progress: ")) && line.contains("SECRET"));
    }
    assert_eq!(open.line(), "a ended: ");
    assert_eq!(
        open.observers_of("SECRET"),
        ["a//main", "s9//", "//", "//", "a/ann/main"]
    );
    agent.wait().unwrap();
}
