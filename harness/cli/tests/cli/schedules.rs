//! `fuzz schedules`, on the reference and its planted faults.

use serde_json::Value;

use crate::support::{CRON_FAULT, Workdir, meddler};

fn failures(workdir: &Workdir, report: &str) -> Vec<Value> {
    let results = workdir.results(report).into_iter();
    results
        .filter(|result| result["verdict"] == "fail")
        .collect()
}

/// Generation alone finds the fault, and saves a short scenario that tells it from the reference.
fn finds(fault: &str, rules: &[&str]) {
    let (workdir, subject) = (Workdir::new(), format!("reference:{fault}"));
    workdir.run_on(
        &subject,
        "fuzz schedules --seed 1 --cases 300 --fail-fast --json r.json",
        1,
    );
    let failures = failures(&workdir, "r.json");
    assert!(
        failures
            .iter()
            .any(|failure| rules.contains(&failure["rule"].as_str().unwrap())),
        "{failures:#?}"
    );
    for failure in failures {
        let file = failure["evidence"]["file"].as_str().unwrap();
        let scenario: toml::Table = workdir.read(file).parse().unwrap();
        assert!(
            scenario["steps"].as_array().unwrap().len() <= 8,
            "{}",
            workdir.read(file)
        );
        workdir.run(&format!("run {file} --strict"), 0);
        workdir.run_on(&subject, &format!("run {file} --strict"), 1);
    }
}

#[test]
fn a_saved_case_replays_though_the_search_passed_over_an_ending() {
    let fault = CRON_FAULT.trim_start_matches("reference:");
    let subject = format!("{} {fault}", meddler("only_finishes", "initialize,end"));
    let workdir = Workdir::new();
    workdir.run_on(
        &subject,
        "fuzz schedules --seed 2 --cases 12 --json r.json",
        1,
    );
    for failure in failures(&workdir, "r.json") {
        let file = failure["evidence"]["file"].as_str().unwrap();
        workdir.run_on(&subject, &format!("run {file} --strict"), 1);
    }
}

#[test]
fn a_saved_leak_of_a_memory_shows_that_memory_works() {
    let (workdir, subject) = (Workdir::new(), "reference:memory-shared-by-users");
    let search = "fuzz schedules --seed 1 --cases 300 --fail-fast --json r.json";
    workdir.run_on(subject, search, 1);
    for failure in failures(&workdir, "r.json") {
        let file = failure["evidence"]["file"].as_str().unwrap();
        workdir.run(&format!("run {file} --strict"), 0);
        workdir.run_on(subject, &format!("run {file} --strict"), 1);
    }
}

#[test]
fn finds_a_cron_flag_for_the_whole_process() {
    finds("cron-flag-process-wide", &["cron.stays-in-its-job"]);
}

#[test]
fn finds_a_child_that_inherits_the_card() {
    finds(
        "child-inherits-card",
        &["card.nested-runtime-refused", "card.child-env-clean"],
    );
}

#[test]
fn finds_a_cron_script_that_inherits_the_card() {
    finds("cron-script-inherits-card", &["card.child-env-clean"]);
}

#[test]
fn finds_a_backend_that_the_first_profile_pins() {
    finds(
        "first-profile-pins-backend",
        &["terminal.own-policy", "terminal.complete"],
    );
}

#[test]
fn finds_a_token_that_is_masked_chunk_by_chunk() {
    // A long text arrives in chunks too.
    finds(
        "redact-per-chunk",
        &["sink.masked-across-chunks", "sink.masked-before-cut"],
    );
}

#[test]
fn a_race_is_reported_with_how_often_it_replayed() {
    let workdir = Workdir::new();
    let search = "fuzz schedules --seed 1 --cases 300 --fail-fast --json r.json";
    workdir
        .run_on("reference:spawn-slot-race", search, 1)
        .says("of 20 replays");
    let file = failures(&workdir, "r.json")[0]["evidence"]["file"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(workdir.read(&file).contains("together"));
}

#[test]
fn the_reference_raises_no_alarm_and_gets_the_same_cases_on_any_number_of_jobs() {
    let workdir = Workdir::new();
    workdir.run(
        "fuzz schedules --seed 2 --cases 30 --strict --json one.json",
        0,
    );
    workdir.run(
        "fuzz schedules --seed 2 --cases 30 --strict --jobs 3 --json three.json",
        0,
    );
    let results = workdir.results("one.json");
    assert_eq!(results, workdir.results("three.json"));
    assert!(
        results
            .iter()
            .filter(|result| result["exercised"].as_u64() > Some(0))
            .count()
            > 20
    );
}

#[test]
fn a_search_goes_on_past_a_leak_and_shrinks_it_once() {
    let workdir = Workdir::new();
    let search = "fuzz schedules --seed 1 --cases 40 --strict --out found --json r.json";
    workdir.run_on("reference:child-inherits-card", search, 1);
    assert_eq!(workdir.json("r.json")["cases"], 40);
    let failures = failures(&workdir, "r.json");
    assert!(
        failures.len() > 1,
        "the first leak hid the others: {failures:#?}"
    );
    let seen: u64 = failures
        .iter()
        .map(|failure| failure["exercised"].as_u64().unwrap())
        .sum();
    let saved = std::fs::read_dir(workdir.path("found")).unwrap().count();
    assert!(
        saved <= 3 * failures.len() && seen > 3 * saved as u64,
        "{saved} files for {seen} checks"
    );
}

#[test]
fn a_thousand_open_chats_keep_their_identities() {
    let chats = || (0..1000).map(|number| format!("chat-{number}"));
    let begins: String = chats()
        .map(|chat| format!("{{ begin = '{chat}', as = 'chat' }},\n"))
        .collect();
    let read = |chat| {
        format!(
            "{{ in = '{chat}', read = 'session.chat', is = '${chat}.session.chat', rule = 'session.own-identity' }},\n"
        )
    };
    let reads: String = chats().map(read).collect();
    let workdir = Workdir::new();
    workdir.write(
        "stress.toml",
        format!("title = 't'\nsteps = [\n{begins}{{ together = [\n{reads}] }},\n]"),
    );
    workdir.run("run stress.toml --json r.json", 0);
    assert!(workdir.results("r.json").len() >= 1000);
}

#[test]
fn the_covering_set_finds_a_fault_that_needs_one_order_of_ending() {
    let workdir = Workdir::new();
    let subject = "reference:cron-flag-save-and-restore";
    workdir.run_on(subject, "run cover/cron --json r.json", 1);
    let failures = failures(&workdir, "r.json");
    let id = "cover/cron:any:cron.stays-in-its-job@run-";
    let found = failures
        .iter()
        .find(|failure| failure["id"].as_str().unwrap().starts_with(id));
    let evidence = &found.unwrap_or_else(|| panic!("{failures:#?}"))["evidence"];
    assert!(
        evidence["again"]
            .as_str()
            .unwrap()
            .starts_with("scopecheck run cover/cron ")
    );
    let steps = evidence["timeline"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|moment| moment["step"] != 0);
    assert!(steps.count() <= 8, "{evidence:#}");
}

#[test]
fn an_exhaustive_search_says_which_bound_it_completed() {
    let workdir = Workdir::new();
    workdir
        .run("fuzz schedules --exhaustive --cases 25 --strict", 0)
        .says("all 24 schedules of 1 activity with no edit or restart, and 1 of the next");
    workdir.run("fuzz dotenv --exhaustive", 2);
}
