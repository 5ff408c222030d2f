//! Baselines, from the command line.

use crate::support::{CRON, CRON_FAULT, DOTENV, Workdir, meddler, source};

const HOLD: &str = "--baseline known.toml";
const UPDATE: &str = "--baseline known.toml --update-baseline";
const CHUNK_FAULT: &str = "reference:redactor-masks-per-write";

#[test]
fn a_failure_goes_from_new_to_known_to_mended() {
    let workdir = Workdir::new();
    let (hold, update) = (format!("run {CRON} {HOLD}"), format!("run {CRON} {UPDATE}"));
    workdir.run(&hold, 2).says("--update-baseline makes it");
    workdir.run(&update, 0);
    workdir.run_on(CRON_FAULT, &hold, 1).says("New failure");

    workdir.run_on(CRON_FAULT, &update, 0);
    let annotated = workdir.read("known.toml").replace(
        r#"reason = """#,
        "# see the tracker\nreason = 'next release'",
    );
    workdir.write("known.toml", &annotated);
    workdir
        .run_on(
            CRON_FAULT,
            &format!("{hold} --junit j.xml --html r.html"),
            0,
        )
        .says("known");
    assert!(
        workdir
            .read("j.xml")
            .contains("known failure: next release")
    );
    assert!(!workdir.read("j.xml").contains("<failure"));
    assert!(workdir.read("r.html").contains("next release"));
    workdir.run_on(CRON_FAULT, &update, 0);
    assert_eq!(workdir.read("known.toml"), annotated);

    workdir
        .run(&format!("{hold} --junit j.xml"), 1)
        .says("Mended");
    assert!(
        workdir
            .read("j.xml")
            .contains(r#"<failure message="Mended"#)
    );
    workdir.run(&update, 0);
    workdir.run(&hold, 0);
}

#[test]
fn a_check_that_used_to_pass_and_is_now_unsupported_is_news() {
    let workdir = Workdir::new();
    workdir.run(&format!("run {CRON} {DOTENV} {UPDATE}"), 0);
    let smaller = meddler("shrinks", "initialize");
    workdir.run_on(&smaller, &format!("run {CRON} {DOTENV}"), 0);
    workdir
        .run_on(&smaller, &format!("run {CRON} {DOTENV} {HOLD}"), 1)
        .says("Turned unsupported");
}

#[test]
fn an_entry_for_a_check_that_no_longer_exists_is_news() {
    let workdir = Workdir::new();
    workdir.write(
        "known.toml",
        "[[known]]\ncheck = 'dotenv/retired:1:dotenv.core'",
    );
    workdir.run(&format!("run {CRON} {HOLD}"), 0);
    workdir
        .run(&format!("run dotenv {HOLD}"), 1)
        .says("Gone")
        .says("dotenv/retired");
}

#[test]
fn filtered_and_sharded_runs_leave_other_entries_alone() {
    let workdir = Workdir::new();
    workdir.run_on(CRON_FAULT, &format!("run cron {UPDATE}"), 0);
    let whole = workdir.read("known.toml");
    for part in [
        "cron/overlapping-jobs",
        "cron --shard 1/2",
        "cron --shard 2/2",
    ] {
        workdir.run_on(CRON_FAULT, &format!("run {part} {HOLD}"), 0);
        workdir.run_on(CRON_FAULT, &format!("run {part} {UPDATE}"), 0);
        assert_eq!(workdir.read("known.toml"), whole);
    }
}

#[test]
fn a_broken_adapter_changes_no_entry_and_is_never_known() {
    let workdir = Workdir::new();
    workdir.run_on(CRON_FAULT, &format!("run {CRON} {UPDATE}"), 0);
    let before = workdir.read("known.toml");
    for method in ["initialize", "begin"] {
        workdir.run_on(
            &meddler("exits", method),
            &format!("run {CRON} {UPDATE}"),
            3,
        );
        assert_eq!(workdir.read("known.toml"), before);
    }
}

#[test]
fn a_short_search_neither_loses_nor_invents_a_mend() {
    let workdir = Workdir::new();
    let search = |cases| format!("fuzz redactor --seed 1 --cases {cases}");
    workdir
        .run_on(CHUNK_FAULT, &search(60), 1)
        .says("exercised")
        .says("saved:");
    workdir.run_on(CHUNK_FAULT, &format!("{} {UPDATE}", search(60)), 0);
    std::fs::remove_dir_all(workdir.path("scopecheck-findings")).unwrap();
    workdir
        .run_on(
            CHUNK_FAULT,
            &format!("{} {HOLD} --fail-fast", search(60)),
            0,
        )
        .says("60 cases");

    let mut short = workdir.command(crate::support::BINARY);
    short.args(format!("{} {HOLD} --json r.json --subject {CHUNK_FAULT}", search(1)).split(' '));
    let output = short.output().unwrap();
    assert_ne!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("its case in the baseline gave `fail`")
    );
    assert_eq!(
        workdir.json("r.json")["baseline"]["news"],
        serde_json::json!({})
    );

    workdir
        .run(&format!("{} {HOLD}", search(60)), 1)
        .says("Mended");
}

#[test]
fn a_baseline_of_format_1_reads_however_it_is_saved() {
    let workdir = Workdir::new();
    let text = std::fs::read_to_string(source("tests/samples/baseline-1.toml")).unwrap();
    std::fs::copy(
        source("tests/samples/report-1.json"),
        workdir.path("r.json"),
    )
    .unwrap();
    workdir.run("report r.json", 1);
    for saved in [
        text.clone(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        workdir.write("known.toml", saved);
        workdir
            .run(&format!("report r.json {HOLD}"), 0)
            .says("the baseline knows every failure");
    }
    workdir.write("known.toml", text.replace("format = 1", "format = 2"));
    workdir
        .run(&format!("report r.json {UPDATE}"), 2)
        .says("has format 2");
}
