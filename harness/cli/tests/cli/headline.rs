//! The five headline scenarios pass on the reference, and fail on their faults for the right reason.

use std::collections::BTreeSet;

use crate::support::Workdir;

/// `rules` are those that the scenario must report on. Its fault must break the first.
fn catches(scenario: &str, fault: &str, rules: &[&str]) {
    let workdir = Workdir::new();
    let rules_with = |verdict: &str| -> BTreeSet<String> {
        let results = workdir.results("r.json");
        let matching = results.iter().filter(|r| r["verdict"] == verdict);
        matching
            .map(|r| r["rule"].as_str().unwrap().to_owned())
            .collect()
    };
    let line = format!("run {scenario} --strict --json r.json");
    workdir.run(&line, 0);
    assert!(rules.iter().all(|rule| rules_with("pass").contains(*rule)));
    assert_eq!(rules_with("unsupported"), BTreeSet::new());

    let report = workdir
        .run_on(&format!("reference:{fault}"), &line, 1)
        .stdout;
    assert!(rules_with("fail").contains(rules[0]));
    insta::assert_snapshot!(fault, report.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn a_cron_mark_that_outlives_its_job() {
    let rules = ["cron.stays-in-its-job", "cron.job-is-unattended"];
    catches(
        "cron/feishu-reply-after-cron",
        "cron-flag-process-wide",
        &rules,
    );
}

#[test]
fn a_nested_chat_that_completes_the_card() {
    let rules = ["card.nested-runtime-refused", "card.worker-owns"];
    catches(
        "kanban/nested-chat-completes-parent",
        "child-inherits-card",
        &rules,
    );
}

#[test]
fn a_cron_script_that_holds_the_claim() {
    let rules = ["card.child-env-clean"];
    catches(
        "kanban/cron-script-inherits-card",
        "cron-script-inherits-card",
        &rules,
    );
}

#[test]
fn a_command_on_another_profiles_backend() {
    let rules = ["terminal.own-policy"];
    catches(
        "terminal/multiplexed-backend-escape",
        "first-profile-pins-backend",
        &rules,
    );
}

#[test]
fn a_token_that_is_split_between_chunks() {
    let rules = ["sink.masked-across-chunks"];
    catches("redaction/split-chunk-token", "redact-per-chunk", &rules);
}
