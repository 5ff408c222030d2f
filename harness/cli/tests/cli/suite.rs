//! The suite itself: it catches what it should, and nothing passes by not happening.

use std::collections::BTreeMap;

use crate::support::{Workdir, meddler};

#[test]
fn selftest_passes() {
    Workdir::new()
        .run("selftest", 0)
        .says("planted faults were caught");
}

fn passes_no_scenario(how: &str) {
    let workdir = Workdir::new();
    let line = "run --jobs 4 --sandbox --json r.json";
    workdir.run_on(&meddler(how, "*"), line, 1);
    assert!(workdir.json("r.json").get("stopped").is_none());
    let mut passed = BTreeMap::new();
    for result in workdir.results("r.json") {
        assert_ne!(
            result["verdict"], "error",
            "the subject is meant to keep the protocol: {result}"
        );
        let clean = result["verdict"] == "pass" || result["verdict"] == "unsupported";
        *passed.entry(result["scenario"].to_string()).or_insert(true) &= clean;
    }
    assert_eq!(
        passed.len(),
        workdir.run("list scenarios", 0).stdout.lines().count()
    );
    passed.retain(|_, passed| *passed);
    assert_eq!(passed, BTreeMap::new());
}

#[test]
fn a_subject_that_does_nothing_passes_no_scenario() {
    passes_no_scenario("idles");
}

#[test]
fn a_subject_that_refuses_everything_passes_no_scenario() {
    passes_no_scenario("refuses");
}
