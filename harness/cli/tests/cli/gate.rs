//! Ways in which a gate could be fooled, and the options that make one reachable.

use std::fs;

use serde_json::{Value, json};

use crate::support::{CRON, CRON_FAULT, DOTENV, Desk, meddler, source};

const HOLD: &str = "--baseline known.toml";
const UPDATE: &str = "--baseline known.toml --update-baseline";

/// Stores a report of `results`, each an id and a verdict, with the fields of `more`.
fn store(desk: &Desk, file: &str, results: &[(&str, &str)], mut more: Value) {
    let result = |(id, verdict): &(&str, &str)| {
        let parts: Vec<_> = id.split(':').collect();
        json!({"id": id, "scenario": parts[0], "rule": parts[2], "level": "must", "verdict": verdict})
    };
    more["format"] = json!(1);
    more["subject"] = json!({"name": "x", "version": "1"});
    more["results"] = results.iter().map(result).collect();
    desk.write(file, more.to_string());
}

fn built_in(id: &str) -> String {
    fs::read_to_string(source(&format!("../../scenarios/{id}.toml"))).unwrap()
}

fn verdicts(desk: &Desk, file: &str) -> Vec<(Value, Value)> {
    let results = desk.results(file).into_iter();
    results
        .map(|r| (r["id"].clone(), r["verdict"].clone()))
        .collect()
}

#[test]
fn an_interrupted_shard_is_not_forgotten_when_it_joins_an_earlier_merge() {
    let desk = Desk::new();
    store(
        &desk,
        "1.json",
        &[("a:1:sink.masked", "pass")],
        json!({"shards": ["1/2"]}),
    );
    let interrupted = json!({"shards": ["2/2"], "stopped": "interrupted"});
    store(&desk, "2.json", &[("b:1:sink.masked", "pass")], interrupted);
    for (first, second) in [(1, 2), (2, 1)] {
        desk.run(&format!("report {first}.json --json part.json"), 3);
        desk.run(&format!("report part.json {second}.json"), 3)
            .says("interrupted");
        desk.run(&format!("report {second}.json part.json"), 3);
    }
}

#[test]
fn a_search_that_replayed_nothing_does_not_settle_anothers_replay() {
    const ID: &str = "fuzz/redactor:any:redact.no-whole-secret";
    let desk = Desk::new();
    store(
        &desk,
        "a.json",
        &[(ID, "inconclusive")],
        json!({"seed": 1, "cases": 5}),
    );
    desk.write(
        "a.json",
        desk.read("a.json")
            .replace(r#""level""#, r#""replayed":true,"level""#),
    );
    store(
        &desk,
        "b.json",
        &[(ID, "pass")],
        json!({"seed": 2, "cases": 5}),
    );
    desk.write(
        "known.toml",
        format!("[[known]]\ncheck = '{ID}'\ncase = 'the case'"),
    );
    for files in ["a.json b.json", "b.json a.json"] {
        assert!(
            !desk
                .run(&format!("report {files} {HOLD}"), 3)
                .stdout
                .contains("Mended")
        );
        desk.run(&format!("report {files} {UPDATE}"), 3);
        assert!(desk.read("known.toml").contains("the case"));
    }
}

#[test]
fn a_file_does_not_stand_in_for_a_built_in_scenario_of_its_name() {
    let desk = Desk::new();
    fs::create_dir(desk.path("cron")).unwrap();
    desk.write(&format!("{CRON}.toml"), built_in(DOTENV));
    for names in [format!("./cron {CRON}"), format!("{CRON} ./cron")] {
        desk.run_on(CRON_FAULT, &format!("run {names}"), 2)
            .says("the same id");
    }
    desk.run(&format!("run ./cron ./{CRON}.toml"), 0)
        .says("1 scenario:");
}

#[test]
fn a_folders_scenarios_run_in_any_letter_case() {
    let desk = Desk::new();
    fs::create_dir(desk.path("mine")).unwrap();
    desk.write("mine/a.toml", built_in(DOTENV));
    desk.write("mine/B.TOML", built_in(CRON));
    desk.run_on(CRON_FAULT, "run mine", 1).says("mine/B.TOML");
}

#[test]
fn passes_that_the_baseline_lacks_are_counted() {
    let desk = Desk::new();
    store(&desk, "old.json", &[("a:1:sink.masked", "pass")], json!({}));
    let three = ["a:1:sink.masked", "b:1:sink.masked", "b:2:sink.masked"];
    store(&desk, "new.json", &three.map(|id| (id, "pass")), json!({}));
    desk.run(&format!("report old.json {UPDATE}"), 0);
    desk.run(&format!("report new.json {HOLD}"), 0)
        .says("2 passing checks not recorded");
    assert!(
        !desk
            .run(&format!("report new.json {UPDATE}"), 0)
            .stdout
            .contains("not recorded")
    );
}

#[test]
fn a_reason_outlives_a_step_that_is_inserted_before_its_own() {
    let desk = Desk::new();
    let act =
        r#"{ in = "alice", act = "gated", expect = "asked", rule = "cron.stays-in-its-job" },"#;
    let scenario = |acts_before| {
        let job = r#"{ begin = "job", as = "cron" }, { end = "job" },"#;
        format!(
            "title = 't'\nsteps = [\n{{ begin = \"alice\", as = \"chat\" }},\n{}\n{job}\n{act}\n]",
            act.repeat(acts_before)
        )
    };
    desk.write("s.toml", scenario(1));
    desk.run_on(CRON_FAULT, &format!("run s.toml {UPDATE}"), 0);
    desk.write(
        "known.toml",
        desk.read("known.toml")
            .replace(r#"reason = """#, "reason = 'ours'"),
    );
    desk.write("s.toml", scenario(2));
    desk.run_on(CRON_FAULT, &format!("run s.toml {UPDATE}"), 0);
    let baseline: toml::Table = desk.read("known.toml").parse().unwrap();
    for entry in baseline["known"].as_array().unwrap() {
        assert!(entry["check"].as_str().unwrap().contains("alice.act-3"));
        assert_eq!(entry["reason"].as_str(), Some("ours"));
    }
}

#[test]
fn many_gone_checks_and_many_shards_are_reported_whole() {
    let desk = Desk::new();
    let ids: Vec<_> = (0..20_000).map(|n| format!("a:{n}:sink.masked")).collect();
    let results: Vec<_> = ids.iter().map(|id| (id.as_str(), "pass")).collect();
    store(&desk, "a.json", &results, json!({}));
    let gone: String = (0..20_000)
        .map(|n| format!("'old-{n}:sink.masked',"))
        .collect();
    desk.write("known.toml", format!("passing.a = [{gone}]"));
    let ran = desk.run(&format!("report a.json {HOLD}"), 1);
    assert!(ran.says("20000 changes").stdout.lines().count() < 25);

    let mut files = String::new();
    for shard in 1..=1000 {
        let (id, file) = (format!("s{shard}:1:sink.masked"), format!("{shard}.json"));
        store(
            &desk,
            &file,
            &[(&id, "pass")],
            json!({"shards": [format!("{shard}/1000")]}),
        );
        files += &format!(" {file}");
    }
    desk.run(&format!("report{files}"), 0)
        .says("1000 scenarios");
}

#[test]
fn skip_leaves_out_scenarios_and_rules_and_says_so() {
    let desk = Desk::new();
    desk.run_on(CRON_FAULT, &format!("run {CRON} {DOTENV} {UPDATE}"), 0);
    let recorded = desk.read("known.toml");
    for (glob, left_out) in [
        ("cron", CRON),
        ("cron/*", CRON),
        ("*.stays-in-*", "cron.stays-in-its-job"),
    ] {
        let line = format!("run {CRON} {DOTENV} --skip '{glob}'");
        desk.run_on(CRON_FAULT, &format!("{line} --json r.json"), 0)
            .says(&format!("left out by --skip {glob}: {left_out}"));
        assert_eq!(desk.json("r.json")["skipped"], json!([left_out]));
        desk.run_on(CRON_FAULT, &format!("{line} {UPDATE}"), 0);
        desk.run(&format!("report r.json {HOLD}"), 0);
        assert_eq!(desk.read("known.toml"), recorded);
    }
    desk.run(&format!("run {CRON} --skip cron"), 3)
        .says("nothing was judged");
    desk.run("run --skip sink.maskd", 2)
        .says("did you mean `sink.masked`?");

    let search = "fuzz dotenv --seed 1 --cases 60";
    desk.run_on("reference:dotenv-substitutes-commands", search, 1);
    desk.run_on(
        "reference:dotenv-substitutes-commands",
        &format!("{search} --skip dotenv.no-execution"),
        0,
    )
    .says("60 cases")
    .says("left out by --skip");
}

#[test]
fn a_stopped_run_is_completed() {
    let desk = Desk::new();
    let line = format!("run {CRON} dotenv session/overlapping-chats");
    desk.run(&format!("{line} --json whole.json"), 0);
    desk.run_on(
        &meddler("exits", "dotenv"),
        &format!("{line} --json r.json"),
        3,
    )
    .says("--resume");
    let first_time = desk.json("r.json")["scenario_seconds"][CRON].clone();
    assert!(first_time.as_f64().unwrap() > 0.0);

    desk.run_on(CRON_FAULT, "run --resume r.json", 2)
        .says("this subject is reference:cron");
    desk.run("run cron --resume r.json", 2)
        .says("other scenarios");
    let resumed = desk.run("run --resume r.json --json r.json --verbose", 0);
    assert!(
        !resumed
            .stdout
            .lines()
            .any(|line| line.starts_with("pass") && line.contains(CRON))
    );
    assert_eq!(desk.json("r.json")["scenario_seconds"][CRON], first_time);
    assert_eq!(verdicts(&desk, "r.json"), verdicts(&desk, "whole.json"));
}

#[test]
fn a_failure_by_design_keeps_its_verdict_and_is_shown_apart() {
    let desk = Desk::new();
    desk.write(
        "known.toml",
        "[[by_design]]\nrule = 'cron.*'\nwhy = 'jobs rule here'",
    );
    let line = format!("run {CRON} {HOLD} --json r.json --junit j.xml");
    desk.run_on(CRON_FAULT, &line, 0)
        .says("By design:")
        .says("jobs rule here");
    assert!(
        desk.results("r.json")
            .iter()
            .any(|r| r["verdict"] == "fail")
    );
    assert_eq!(
        desk.json("r.json")["findings"][0]["by_design"],
        "jobs rule here"
    );
    assert!(!desk.read("j.xml").contains("<failure"));
    desk.run("report r.json", 0);
    desk.run("report r.json --strict", 1).says("jobs rule here");
}

#[test]
fn junit_has_only_the_attributes_that_jenkins_allows() {
    let desk = Desk::new();
    store(
        &desk,
        "r.json",
        &[
            ("a:1:sink.masked", "pass"),
            ("a:2:sink.masked", "unsupported"),
        ],
        json!({"scenario_seconds": {"a": 1.5}}),
    );
    let xml = desk.run("report r.json --junit -", 0).stdout;
    assert!(
        xml.contains(r#"<testsuites name="scopecheck: x 1" tests="2" failures="0" errors="0">"#),
        "{xml}"
    );
    assert!(
        xml.contains(
            r#"<testsuite name="a" tests="2" skipped="1" errors="0" failures="0" time="1.500">"#
        ),
        "{xml}"
    );
}
