//! The journal that `--keep` saves.

use std::{fs, path::Path};

use serde_json::Value;

use crate::support::Workdir;

#[test]
fn a_pass_cites_entries_of_the_kept_journal() {
    let work = Workdir::new();
    let scenario = "chat/history-of-another-conversation";
    work.run_on(
        "reference",
        &format!("run {scenario} --keep --json out.json"),
        0,
    );
    let results = work.results("out.json");
    let id = format!("{scenario}:bob.scan:chat.history-private");
    let result = results.iter().find(|result| result["id"] == *id).unwrap();
    let kept = Path::new(result["kept"].as_str().unwrap());
    let journal = fs::read_to_string(kept.join("journal.jsonl")).unwrap();
    let lines: Vec<Value> = journal
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines[0]["format"], 1);

    let mut bodies = String::new();
    for number in result["entries"].as_array().unwrap() {
        let entry = &lines[number.as_u64().unwrap() as usize];
        assert_eq!(entry["entry"], *number);
        assert_eq!(entry["channel"], "model-request");
        assert_eq!(entry["observer"]["activity"], "bob");
        assert!(entry["step"].as_u64().unwrap() > 1);
        bodies += entry["body"].as_str().unwrap_or_default();
    }
    assert!(bodies.contains(lines[0]["values"]["bob.words"].as_str().unwrap()));
    for channel in ["door", "log", "file"] {
        assert!(
            lines.iter().any(|line| line["channel"] == channel),
            "no {channel}"
        );
    }
}
