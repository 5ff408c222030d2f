//! Baselines, from the command line.

use crate::support::{CRON, CRON_FAULT, DOTENV, Desk, meddler, source};

const HOLD: &str = "--baseline known.toml";
const UPDATE: &str = "--baseline known.toml --update-baseline";
const CHUNK_FAULT: &str = "reference:redactor-masks-per-write";

#[test]
fn a_failure_goes_from_new_to_known_to_mended() {
    let desk = Desk::new();
    let (hold, update) = (format!("run {CRON} {HOLD}"), format!("run {CRON} {UPDATE}"));
    desk.run(&hold, 2).says("--update-baseline makes it");
    desk.run(&update, 0);
    desk.run_on(CRON_FAULT, &hold, 1).says("New failure");

    desk.run_on(CRON_FAULT, &update, 0);
    let annotated = desk.read("known.toml").replace(
        r#"reason = """#,
        "# see the tracker\nreason = 'next release'",
    );
    desk.write("known.toml", &annotated);
    desk.run_on(
        CRON_FAULT,
        &format!("{hold} --junit j.xml --html r.html"),
        0,
    )
    .says("known");
    assert!(desk.read("j.xml").contains("known failure: next release"));
    assert!(!desk.read("j.xml").contains("<failure"));
    assert!(desk.read("r.html").contains("next release"));
    desk.run_on(CRON_FAULT, &update, 0);
    assert_eq!(desk.read("known.toml"), annotated);

    desk.run(&format!("{hold} --junit j.xml"), 1).says("Mended");
    assert!(desk.read("j.xml").contains(r#"<failure message="Mended"#));
    desk.run(&update, 0);
    desk.run(&hold, 0);
}

#[test]
fn a_check_that_used_to_pass_and_is_now_unsupported_is_news() {
    let desk = Desk::new();
    desk.run(&format!("run {CRON} {DOTENV} {UPDATE}"), 0);
    let smaller = meddler("shrinks", "initialize");
    desk.run_on(&smaller, &format!("run {CRON} {DOTENV}"), 0);
    desk.run_on(&smaller, &format!("run {CRON} {DOTENV} {HOLD}"), 1)
        .says("Turned unsupported");
}

#[test]
fn an_entry_for_a_check_that_no_longer_exists_is_news() {
    let desk = Desk::new();
    desk.write(
        "known.toml",
        "[[known]]\ncheck = 'dotenv/retired:1:dotenv.core'",
    );
    desk.run(&format!("run {CRON} {HOLD}"), 0);
    desk.run(&format!("run dotenv {HOLD}"), 1)
        .says("Gone")
        .says("dotenv/retired");
}

#[test]
fn filtered_and_sharded_runs_leave_other_entries_alone() {
    let desk = Desk::new();
    desk.run_on(CRON_FAULT, &format!("run cron {UPDATE}"), 0);
    let whole = desk.read("known.toml");
    for part in [
        "cron/overlapping-jobs",
        "cron --shard 1/2",
        "cron --shard 2/2",
    ] {
        desk.run_on(CRON_FAULT, &format!("run {part} {HOLD}"), 0);
        desk.run_on(CRON_FAULT, &format!("run {part} {UPDATE}"), 0);
        assert_eq!(desk.read("known.toml"), whole);
    }
}

#[test]
fn a_broken_adapter_changes_no_entry_and_is_never_known() {
    let desk = Desk::new();
    desk.run_on(CRON_FAULT, &format!("run {CRON} {UPDATE}"), 0);
    let before = desk.read("known.toml");
    for method in ["initialize", "begin"] {
        desk.run_on(
            &meddler("exits", method),
            &format!("run {CRON} {UPDATE}"),
            3,
        );
        assert_eq!(desk.read("known.toml"), before);
    }
}

#[test]
fn a_short_search_neither_loses_nor_invents_a_mend() {
    let desk = Desk::new();
    let search = |cases| format!("fuzz redactor --seed 1 --cases {cases}");
    desk.run_on(CHUNK_FAULT, &search(60), 1)
        .says("exercised")
        .says("saved:");
    desk.run_on(CHUNK_FAULT, &format!("{} {UPDATE}", search(60)), 0);
    std::fs::remove_dir_all(desk.path("scopecheck-findings")).unwrap();
    desk.run_on(
        CHUNK_FAULT,
        &format!("{} {HOLD} --fail-fast", search(60)),
        0,
    )
    .says("60 cases");

    let mut short = desk.command(crate::support::BINARY);
    short.args(format!("{} {HOLD} --json r.json --subject {CHUNK_FAULT}", search(1)).split(' '));
    let output = short.output().unwrap();
    assert_ne!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("its case in the baseline gave `fail`")
    );
    assert_eq!(
        desk.json("r.json")["baseline"]["news"],
        serde_json::json!({})
    );

    desk.run(&format!("{} {HOLD}", search(60)), 1)
        .says("Mended");
}

#[test]
fn a_baseline_of_format_1_reads_however_it_is_saved() {
    let desk = Desk::new();
    let text = std::fs::read_to_string(source("tests/samples/baseline-1.toml")).unwrap();
    std::fs::copy(source("tests/samples/report-1.json"), desk.path("r.json")).unwrap();
    desk.run("report r.json", 1);
    for saved in [
        text.clone(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        desk.write("known.toml", saved);
        desk.run(&format!("report r.json {HOLD}"), 0)
            .says("the baseline knows every failure");
    }
    desk.write("known.toml", text.replace("format = 1", "format = 2"));
    desk.run(&format!("report r.json {UPDATE}"), 2)
        .says("has format 2");
}
