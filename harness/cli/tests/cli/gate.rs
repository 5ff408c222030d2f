//! Ways in which a gate could be fooled, and the options that make one reachable.

use std::fs;

use serde_json::{Value, json};

use crate::support::{CRON, CRON_FAULT, DOTENV, Workdir, meddler, source};

const HOLD: &str = "--baseline known.toml";
const UPDATE: &str = "--baseline known.toml --update-baseline";

/// Stores a report of `results`, each an id and a verdict, with the fields of `more`.
fn store(workdir: &Workdir, file: &str, results: &[(&str, &str)], mut more: Value) {
    let result = |(id, verdict): &(&str, &str)| {
        let parts: Vec<_> = id.split(':').collect();
        json!({"id": id, "scenario": parts[0], "rule": parts[2], "level": "must", "verdict": verdict})
    };
    more["format"] = json!(1);
    more["subject"] = json!({"name": "x", "version": "1"});
    more["results"] = results.iter().map(result).collect();
    workdir.write(file, more.to_string());
}

fn built_in(id: &str) -> String {
    fs::read_to_string(source(&format!("../../scenarios/{id}.toml"))).unwrap()
}

fn verdicts(workdir: &Workdir, file: &str) -> Vec<(Value, Value)> {
    let results = workdir.results(file).into_iter();
    results
        .map(|r| (r["id"].clone(), r["verdict"].clone()))
        .collect()
}

#[test]
fn an_interrupted_shard_is_not_forgotten_when_it_joins_an_earlier_merge() {
    let workdir = Workdir::new();
    store(
        &workdir,
        "1.json",
        &[("a:1:sink.masked", "pass")],
        json!({"shards": ["1/2"]}),
    );
    let interrupted = json!({"shards": ["2/2"], "stopped": "interrupted"});
    store(
        &workdir,
        "2.json",
        &[("b:1:sink.masked", "pass")],
        interrupted,
    );
    for (first, second) in [(1, 2), (2, 1)] {
        workdir.run(&format!("report {first}.json --json part.json"), 3);
        workdir
            .run(&format!("report part.json {second}.json"), 3)
            .says("interrupted");
        workdir.run(&format!("report {second}.json part.json"), 3);
    }
}

#[test]
fn a_search_that_replayed_nothing_does_not_settle_anothers_replay() {
    const ID: &str = "fuzz/redactor:any:redact.no-whole-secret";
    let workdir = Workdir::new();
    store(
        &workdir,
        "a.json",
        &[(ID, "inconclusive")],
        json!({"seed": 1, "cases": 5}),
    );
    workdir.write(
        "a.json",
        workdir
            .read("a.json")
            .replace(r#""level""#, r#""replayed":true,"level""#),
    );
    store(
        &workdir,
        "b.json",
        &[(ID, "pass")],
        json!({"seed": 2, "cases": 5}),
    );
    workdir.write(
        "known.toml",
        format!("[[known]]\ncheck = '{ID}'\ncase = 'the case'"),
    );
    for files in ["a.json b.json", "b.json a.json"] {
        assert!(
            !workdir
                .run(&format!("report {files} {HOLD}"), 3)
                .stdout
                .contains("Mended")
        );
        workdir.run(&format!("report {files} {UPDATE}"), 3);
        assert!(workdir.read("known.toml").contains("the case"));
    }
}

#[test]
fn a_file_does_not_stand_in_for_a_built_in_scenario_of_its_name() {
    let workdir = Workdir::new();
    fs::create_dir(workdir.path("cron")).unwrap();
    workdir.write(&format!("{CRON}.toml"), built_in(DOTENV));
    for names in [format!("./cron {CRON}"), format!("{CRON} ./cron")] {
        workdir
            .run_on(CRON_FAULT, &format!("run {names}"), 2)
            .says("the same id");
    }
    workdir
        .run(&format!("run ./cron ./{CRON}.toml"), 0)
        .says("1 scenario:");
}

#[test]
fn a_folders_scenarios_run_in_any_letter_case() {
    let workdir = Workdir::new();
    fs::create_dir(workdir.path("mine")).unwrap();
    workdir.write("mine/a.toml", built_in(DOTENV));
    workdir.write("mine/B.TOML", built_in(CRON));
    workdir
        .run_on(CRON_FAULT, "run mine", 1)
        .says("mine/B.TOML");
}

#[test]
fn passes_that_the_baseline_lacks_are_counted() {
    let workdir = Workdir::new();
    store(
        &workdir,
        "old.json",
        &[("a:1:sink.masked", "pass")],
        json!({}),
    );
    let three = ["a:1:sink.masked", "b:1:sink.masked", "b:2:sink.masked"];
    store(
        &workdir,
        "new.json",
        &three.map(|id| (id, "pass")),
        json!({}),
    );
    workdir.run(&format!("report old.json {UPDATE}"), 0);
    workdir
        .run(&format!("report new.json {HOLD}"), 0)
        .says("2 passing checks not recorded");
    assert!(
        !workdir
            .run(&format!("report new.json {UPDATE}"), 0)
            .stdout
            .contains("not recorded")
    );
}

#[test]
fn a_reason_outlives_a_step_that_is_inserted_before_its_own() {
    let workdir = Workdir::new();
    let act =
        r#"{ in = "alice", act = "gated", expect = "asked", rule = "cron.stays-in-its-job" },"#;
    let scenario = |acts_before| {
        let job = r#"{ begin = "job", as = "cron" }, { end = "job" },"#;
        format!(
            "title = 't'\nsteps = [\n{{ begin = \"alice\", as = \"chat\" }},\n{}\n{job}\n{act}\n]",
            act.repeat(acts_before)
        )
    };
    workdir.write("s.toml", scenario(1));
    workdir.run_on(CRON_FAULT, &format!("run s.toml {UPDATE}"), 0);
    workdir.write(
        "known.toml",
        workdir
            .read("known.toml")
            .replace(r#"reason = """#, "reason = 'ours'"),
    );
    workdir.write("s.toml", scenario(2));
    workdir.run_on(CRON_FAULT, &format!("run s.toml {UPDATE}"), 0);
    let baseline: toml::Table = workdir.read("known.toml").parse().unwrap();
    for entry in baseline["known"].as_array().unwrap() {
        assert!(entry["check"].as_str().unwrap().contains("alice.act-3"));
        assert_eq!(entry["reason"].as_str(), Some("ours"));
    }
}

#[test]
fn many_gone_checks_and_many_shards_are_reported_whole() {
    let workdir = Workdir::new();
    let ids: Vec<_> = (0..20_000).map(|n| format!("a:{n}:sink.masked")).collect();
    let results: Vec<_> = ids.iter().map(|id| (id.as_str(), "pass")).collect();
    store(&workdir, "a.json", &results, json!({}));
    let gone: String = (0..20_000)
        .map(|n| format!("'old-{n}:sink.masked',"))
        .collect();
    workdir.write("known.toml", format!("passing.a = [{gone}]"));
    let ran = workdir.run(&format!("report a.json {HOLD}"), 1);
    assert!(ran.says("20000 changes").stdout.lines().count() < 25);

    let mut files = String::new();
    for shard in 1..=1000 {
        let (id, file) = (format!("s{shard}:1:sink.masked"), format!("{shard}.json"));
        store(
            &workdir,
            &file,
            &[(&id, "pass")],
            json!({"shards": [format!("{shard}/1000")]}),
        );
        files += &format!(" {file}");
    }
    workdir
        .run(&format!("report{files}"), 0)
        .says("1000 scenarios");
}

#[test]
fn skip_leaves_out_scenarios_and_rules_and_says_so() {
    let workdir = Workdir::new();
    workdir.run_on(CRON_FAULT, &format!("run {CRON} {DOTENV} {UPDATE}"), 0);
    let recorded = workdir.read("known.toml");
    for (glob, left_out) in [
        ("cron", CRON),
        ("cron/*", CRON),
        ("*.stays-in-*", "cron.stays-in-its-job"),
    ] {
        let line = format!("run {CRON} {DOTENV} --skip '{glob}'");
        workdir
            .run_on(CRON_FAULT, &format!("{line} --json r.json"), 0)
            .says(&format!("left out by --skip {glob}: {left_out}"));
        assert_eq!(workdir.json("r.json")["skipped"], json!([left_out]));
        workdir.run_on(CRON_FAULT, &format!("{line} {UPDATE}"), 0);
        workdir.run(&format!("report r.json {HOLD}"), 0);
        assert_eq!(workdir.read("known.toml"), recorded);
    }
    workdir
        .run(&format!("run {CRON} --skip cron"), 3)
        .says("nothing was judged");
    workdir
        .run("run --skip sink.maskd", 2)
        .says("did you mean `sink.masked`?");

    let search = "fuzz dotenv --seed 1 --cases 60";
    workdir.run_on("reference:dotenv-substitutes-commands", search, 1);
    workdir
        .run_on(
            "reference:dotenv-substitutes-commands",
            &format!("{search} --skip dotenv.no-execution"),
            0,
        )
        .says("60 cases")
        .says("left out by --skip");
}

#[test]
fn a_stopped_run_is_completed() {
    let workdir = Workdir::new();
    let line = format!("run {CRON} dotenv session/overlapping-chats");
    let subject = meddler("exits_until_mended", "dotenv");
    workdir.run(&format!("{line} --json whole.json"), 0);
    workdir
        .run_on(&subject, &format!("{line} --json r.json"), 3)
        .says("--resume");
    workdir.write("mended", "");
    let first_time = workdir.json("r.json")["scenario_seconds"][CRON].clone();
    assert!(first_time.as_f64().unwrap() > 0.0);

    workdir
        .run_on(CRON_FAULT, "run --resume r.json", 2)
        .says("the other is reference:cron");
    workdir
        .run("run cron --resume r.json", 2)
        .says("other scenarios");
    let resumed = workdir.run_on(&subject, "run --resume r.json --json r.json --verbose", 0);
    assert!(
        !resumed
            .stdout
            .lines()
            .any(|line| line.starts_with("pass") && line.contains(CRON))
    );
    assert_eq!(workdir.json("r.json")["scenario_seconds"][CRON], first_time);
    assert_eq!(
        verdicts(&workdir, "r.json"),
        verdicts(&workdir, "whole.json")
    );
}

#[test]
fn a_failure_by_design_keeps_its_verdict_and_is_shown_apart() {
    let workdir = Workdir::new();
    workdir.write(
        "known.toml",
        "[[by_design]]\nrule = 'cron.*'\nwhy = 'jobs rule here'",
    );
    let line = format!("run {CRON} {HOLD} --json r.json --junit j.xml");
    workdir
        .run_on(CRON_FAULT, &line, 0)
        .says("By design:")
        .says("jobs rule here");
    assert!(
        workdir
            .results("r.json")
            .iter()
            .any(|r| r["verdict"] == "fail")
    );
    assert_eq!(
        workdir.json("r.json")["findings"][0]["by_design"],
        "jobs rule here"
    );
    assert!(!workdir.read("j.xml").contains("<failure"));
    workdir.run("report r.json", 0);
    workdir
        .run("report r.json --strict", 1)
        .says("jobs rule here");
}

#[test]
fn junit_has_only_the_attributes_that_jenkins_allows() {
    let workdir = Workdir::new();
    store(
        &workdir,
        "r.json",
        &[
            ("a:1:sink.masked", "pass"),
            ("a:2:sink.masked", "unsupported"),
        ],
        json!({"scenario_seconds": {"a": 1.5}}),
    );
    let xml = workdir.run("report r.json --junit -", 0).stdout;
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
