//! Baselines, from the command line.

use crate::support::{BINARY, CRON, CRON_FAULT, DOTENV, Ran, Workdir, meddler, source};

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

    let mut short = workdir.command(BINARY);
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

/// The lines that a report offers under `accept:`.
fn offered(report: &str) -> String {
    let lines = report.lines().skip_while(|line| !line.contains("accept:"));
    let lines = lines.skip(1).take_while(|line| !line.is_empty());
    lines.map(|line| format!("\n{line}")).collect()
}

#[test]
fn the_lines_that_a_finding_offers_accept_it_in_a_baseline() {
    let workdir = Workdir::new();
    let ran = workdir.run_on(CRON_FAULT, &format!("run {CRON}"), 1);
    workdir.write("known.toml", offered(&ran.stdout));
    let hold = format!("run {CRON} {HOLD}");
    workdir.run_on(CRON_FAULT, &hold, 0).says("By design");

    // Once the baseline has seen these checks pass, a design no longer covers them.
    workdir.run(&format!("run {CRON} {UPDATE}"), 0);
    let ran = workdir.run_on(CRON_FAULT, &hold, 1);
    workdir.write(
        "known.toml",
        workdir.read("known.toml") + &offered(&ran.stdout),
    );
    workdir.run_on(CRON_FAULT, &format!("{hold} --strict"), 0);
}

#[test]
fn the_lines_that_a_finding_offers_accept_it_in_a_recipe() {
    let workdir = Workdir::new();
    let recipe = std::fs::read_to_string(source("../../fixtures/recipes/reference.toml")).unwrap();
    workdir.write("r.toml", &recipe);
    std::os::unix::fs::symlink(BINARY, workdir.path("scopecheck")).unwrap();
    let run = |status| {
        let line = "run chat/history-of-another-conversation --subject r.toml:. --pass-env FAULT";
        let mut command = workdir.command(BINARY);
        command.env("FAULT", "history-shared-by-profile");
        Ran::of(command.args(line.split(' ')), status)
    };
    workdir.write("r.toml", recipe + &offered(&run(1).stdout));
    run(0).says("By design");
}

#[test]
fn a_released_baseline_keeps_its_reasons_when_its_checks_are_replaced() {
    const SCENARIO: &str = "chat/history-of-another-conversation";
    let workdir = Workdir::new();
    let released = std::fs::read_to_string(source("tests/samples/baseline-1-findings.toml"));
    let released = released.unwrap();
    // No step of the scenario has these names, as if a later release had replaced its checks.
    for text in [released.clone(), released.replace(".scan", ".retired")] {
        workdir.write("known.toml", text);
        let fault = "reference:history-shared-by-profile";
        workdir.run_on(fault, &format!("run {SCENARIO} {UPDATE}"), 0);
        let baseline: toml::Table = workdir.read("known.toml").parse().unwrap();
        let entries = baseline["known"].as_array().unwrap();
        let of_history = entries
            .iter()
            .filter(|it| it.to_string().contains("chat.history-private"));
        let reasons = Vec::from_iter(of_history.map(|entry| entry["reason"].as_str().unwrap()));
        assert!(!reasons.is_empty() && reasons.iter().all(|it| *it == "One history for all"));
    }
    workdir
        .run(&format!("run {SCENARIO} {UPDATE}"), 0)
        .says("removed with its last check: One history for all");
}
