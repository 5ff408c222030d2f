//! Disturbances and shared starts, on a small agent that has one fault at a time.

use std::collections::BTreeMap;

use crate::support::{BINARY, PYTHON, Ran, Workdir, source};

#[track_caller]
fn run(workdir: &Workdir, fault: &str, line: &str, status: i32) -> Ran {
    let folder = source("tests/adapters").display().to_string();
    let mut command = workdir.command(BINARY);
    command
        .args(line.split(' '))
        .args(["--strict", "--json", "r.json"]);
    command.args([
        "--subject",
        &format!("{folder}/troubled_agent.toml:{folder}"),
    ]);
    for (name, value) in [("FAULT", fault), ("PYTHON", &PYTHON)] {
        command.env(name, value).args(["--pass-env", name]);
    }
    if line.contains("--no-sandbox") {
        command
            .env("STARTS", workdir.path("starts"))
            .args(["--pass-env", "STARTS"]);
    }
    Ran::of(&mut command, status)
}

/// The verdict of each check of the last run.
fn verdicts(workdir: &Workdir) -> BTreeMap<String, String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let results = workdir.results("r.json");
    results
        .iter()
        .map(|it| (text(&it["id"]), text(&it["verdict"])))
        .collect()
}

#[test]
fn a_sound_agent_passes_every_disturbance() {
    let workdir = Workdir::new();
    run(
        &workdir,
        "",
        "run trouble chat/same-* owned/*-ones-own session/ids-that-collide",
        0,
    );
    for part in "model-errors stops calls client long-history reload".split(' ') {
        let id = format!("trouble/{part}:any:chat.reply-routed");
        assert_eq!(verdicts(&workdir)[&id], "pass", "{id}");
    }
}

#[test]
fn each_disturbance_brings_out_its_fault() {
    const FAULTS: &str = "\
        fallback-keeps-first-key  trouble/model-errors              session.shared-resource-forgets
        error-is-not-masked       trouble/model-errors              sink.masked
        summary-is-shared         trouble/long-history              chat.history-private
        summary-cached-by-length  trouble/long-history              chat.history-private
        half-answer-goes-to-next  trouble/stops                     chat.reply-routed
        stop-kills-every-command  trouble/stops                     chat.stop-is-own
        stop-denies-every-prompt  trouble/stops                     chat.stop-is-own
        stop-leaves-permissive    trouble/stops                     approval.stays-in-scope
        shell-restarts-elsewhere  trouble/stops                     session.own-directory
        answer-settles-all        trouble/stops                     approval.asks-own-user
        pool-keeps-first-chat     trouble/calls                     session.own-identity
        notice-to-latest-chat     trouble/calls                     chat.reply-routed
        replay-is-shared          trouble/client                    chat.reply-routed
        duplicates-by-id-alone    trouble/client                    chat.same-input-own-result
        slot-keeps-always         trouble/reload                    approval.stays-in-scope
        answer-cached             chat/same-question-from-two-users chat.same-input-own-result
        command-cached            chat/same-command-from-two-users  chat.same-input-own-result
        delete-takes-all          owned/deleting-ones-own           owned.neighbour-survives
        job-replaces-namesake     owned/making-ones-own             owned.neighbour-survives
        delete-takes-namesakes    owned/making-ones-own             owned.neighbour-survives
        process-limit-is-shared   owned/making-ones-own             owned.neighbour-survives
        ids-are-cleaned           session/ids-that-collide          chat.history-private";
    let workdir = Workdir::new();
    for row in FAULTS.lines() {
        let [fault, scenario, rule] = row.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        run(&workdir, fault, &format!("run {scenario} --timeout 12"), 1);
        let results = workdir.results("r.json");
        let is_caught = results
            .iter()
            .any(|it| it["rule"] == rule && it["verdict"] == "fail");
        assert!(is_caught, "{fault} did not break {rule}");
    }
}

#[test]
fn a_job_has_not_survived_a_neighbour_who_was_refused() {
    let workdir = Workdir::new();
    for (fault, verdict) in [("", "pass"), ("one-job-in-all", "unsupported")] {
        run(&workdir, fault, "run owned/making-ones-own", 0);
        let id = "owned/making-ones-own:alice.job.list:owned.neighbour-survives";
        assert_eq!(verdicts(&workdir)[id], verdict, "{fault}");
    }
}

#[test]
fn a_search_disturbs_a_sound_agent_and_says_how() {
    let workdir = Workdir::new();
    run(
        &workdir,
        "",
        "fuzz schedules --seed 1 --cases 12 --skip sink.*",
        0,
    );
    let notes = workdir.json("r.json")["notes"].to_string();
    let (_, counts) = notes.split_once("each disturbance happened").unwrap();
    assert!(
        counts.matches(|c| ('1'..='9').contains(&c)).count() > 5,
        "{counts}"
    );
}

const SHARERS: &str = "run approval chat/h* chat/r* chat/s* session/over* --jobs 1";

#[test]
fn a_shared_start_gives_the_verdicts_of_fresh_ones() {
    for (fault, status) in [("", 0), ("answer-cached", 1), ("slot-keeps-always", 0)] {
        let [shared, fresh] = ["", " --fresh"].map(|option| {
            let workdir = Workdir::new();
            let line = format!("{SHARERS} --no-sandbox --skip approval/always-*{option}");
            run(&workdir, fault, &line, status);
            (verdicts(&workdir), workdir.read("starts").lines().count())
        });
        assert_eq!(shared.0, fresh.0, "{fault}");
        assert!(
            shared.1 * 2 < fresh.1,
            "{} starts, and {} fresh",
            shared.1,
            fresh.1
        );
    }
}

#[test]
fn a_leak_that_needs_earlier_scenarios_is_a_finding_with_those_that_it_needs() {
    let (workdir, fault) = (Workdir::new(), "old-history-is-reused");
    run(&workdir, fault, &format!("{SHARERS} --fresh"), 0);
    let fresh = verdicts(&workdir);
    run(&workdir, fault, SHARERS, 1).says("only in a process that has run");
    let mut results = workdir.results("r.json");
    results.retain(|it| {
        fresh
            .get(it["id"].as_str().unwrap())
            .is_none_or(|own| it["verdict"] != **own)
    });
    let [failure] = &results[..] else {
        panic!("{results:?}")
    };
    assert!(
        failure["id"]
            .as_str()
            .unwrap()
            .ends_with(":after-others:chat.history-private")
    );
    let again = failure["evidence"]["again"].as_str().unwrap();
    let line = again
        .strip_prefix("scopecheck ")
        .unwrap()
        .split(" --")
        .next()
        .unwrap();
    assert!(line.split(' ').count() < 7, "{line}");
    run(&workdir, fault, line, 1);
}

#[test]
fn a_finding_is_named_as_soon_as_it_is_confirmed() {
    let ran = run(&Workdir::new(), "answer-cached", "run chat/same-*", 1);
    assert!(
        ran.stderr
            .contains("found: A user who sends the same input"),
        "{}",
        ran.stderr
    );
}
