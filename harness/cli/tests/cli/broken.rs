//! Adapters that break, in `run` and in `fuzz`.

use crate::support::{BINARY, CRON, DOTENV, PYTHON, Ran, Workdir, meddler, source};

/// Each command gives `error`, the likely cause and the end of stderr, in bounded memory.
fn breaks(how: &str, methods: &str, cause: &str) {
    let run = format!("run {CRON}");
    let waits = matches!(how, "hangs" | "floods");
    for line in [
        &run,
        "fuzz redactor --cases 50",
        "fuzz schedules --cases 50",
    ] {
        let workdir = Workdir::new();
        let mut command = workdir.command(&PYTHON);
        command.arg(source("tests/adapters/peak.py")).arg(BINARY);
        command.args(line.split(' ')).args(["--json", "r.json"]);
        command.args(["--subject", &meddler(how, methods)]);
        command.args(["--timeout", if waits { "2" } else { "60" }]);
        Ran::of(&mut command, 3)
            .says(cause)
            .says("Likely cause")
            .says("|   last words");

        let results = workdir.results("r.json");
        assert!(results.iter().any(|r| r["verdict"] == "error"), "{line}");
        assert!(results.iter().all(|r| r["verdict"] != "pass"), "{line}");
        let peak_kib: u64 = workdir.read("peak").parse().unwrap();
        assert!(peak_kib < 256 << 10, "{line} held {peak_kib} KiB");
        assert!(workdir.scratch().is_empty(), "{line}");
    }
}

#[test]
fn one_that_exits_at_once() {
    breaks("exits", "initialize", "exited with status 7");
}

#[test]
fn one_that_exits_later() {
    breaks("exits", "*", "exited with status 7");
}

#[test]
fn one_that_hangs() {
    breaks("hangs", "*", "did not answer");
}

#[test]
fn one_that_prints_stray_text() {
    breaks("chatters", "*", "Loading plugins...");
}

#[test]
fn one_that_sends_an_endless_line() {
    breaks("rambles", "*", "longer than the limit");
}

#[test]
fn one_that_floods_stderr() {
    breaks("floods", "*", "did not answer");
}

#[test]
fn one_that_answers_in_the_wrong_shape() {
    breaks("misshapes", "*", "wrong shape");
}

#[test]
fn one_that_answers_with_the_wrong_id() {
    breaks("misnumbers", "*", "id is not copied");
}

#[test]
fn the_run_goes_on_after_an_error() {
    let workdir = Workdir::new();
    workdir.run_on(
        &meddler("exits", "begin"),
        &format!("run {CRON} {DOTENV} --json r.json"),
        3,
    );
    for result in workdir.results("r.json") {
        let expected = if result["scenario"] == CRON {
            "error"
        } else {
            "pass"
        };
        assert_eq!(result["verdict"], expected);
    }
    assert!(
        workdir
            .results("r.json")
            .iter()
            .any(|r| r["verdict"] == "pass")
    );
    assert!(workdir.json("r.json").get("stopped").is_none());
}

#[test]
fn three_errors_in_a_row_end_the_run_and_keep_its_results() {
    let workdir = Workdir::new();
    let line = format!("run {CRON} redactor --json r.json --junit j.xml");
    workdir
        .run_on(&meddler("exits", "redact"), &line, 3)
        .says("3 scenarios in a row");
    let mut scenarios: Vec<_> = workdir
        .results("r.json")
        .iter()
        .map(|r| r["scenario"].clone())
        .collect();
    scenarios.dedup();
    assert_eq!((scenarios.len(), scenarios[0].as_str()), (4, Some(CRON)));
    assert!(workdir.read("j.xml").contains("the run is complete"));
}

#[test]
fn a_subject_gets_only_the_variables_that_are_passed_and_reports_hide_them() {
    let workdir = Workdir::new();
    let mut command = workdir.command(BINARY);
    command
        .env("KEPT_BACK", "made-up-value-1")
        .env("HANDED_ON", "made-up-value-2");
    command.args(["run", CRON, "--pass-env", "HANDED_ON", "--json", "r.json"]);
    let ran = Ran::of(command.args(["--subject", &meddler("confides", "*")]), 3);
    ran.says("$HANDED_ON");
    for text in [ran.stdout, workdir.read("r.json")] {
        assert!(
            !text.contains("made-up-value") && !text.contains("KEPT_BACK"),
            "{text}"
        );
    }
}
