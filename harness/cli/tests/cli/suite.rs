//! The suite itself: it catches what it should, and nothing passes by not happening.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Workdir, meddler};

#[test]
fn selftest_passes() {
    Workdir::new()
        .run("selftest", 0)
        .says("planted faults were caught");
}

fn passes_no_scenario(how: &str) {
    let workdir = Workdir::new();
    let line = "run --fresh --timeout 12 --jobs 6 --sandbox --json r.json";
    workdir.run_on(&meddler(how, "*"), line, 1);
    assert!(workdir.json("r.json").get("stopped").is_none());
    let mut verdicts = BTreeMap::<_, BTreeSet<_>>::new();
    for result in workdir.results("r.json") {
        assert_ne!(
            result["verdict"], "error",
            "the subject is meant to keep the protocol: {result}"
        );
        let of_scenario = verdicts.entry(result["scenario"].to_string()).or_default();
        of_scenario.insert(result["verdict"].as_str().unwrap().to_owned());
    }
    assert_eq!(
        verdicts.len(),
        workdir.run("list scenarios", 0).stdout.lines().count()
    );
    verdicts.retain(|_, it| !it.contains("fail") && !it.contains("inconclusive"));
    // The reference's adapter has no model that could fail, and a list that shows nothing proves nothing.
    for (scenario, verdicts) in verdicts {
        let may_be_lacked = scenario.contains("trouble/") || scenario.contains("-ones-own");
        assert!(
            may_be_lacked && !verdicts.contains("pass"),
            "{scenario}: {verdicts:?}"
        );
    }
}

#[test]
fn a_subject_that_does_nothing_passes_no_scenario() {
    passes_no_scenario("idles");
}

#[test]
fn a_subject_that_refuses_everything_passes_no_scenario() {
    passes_no_scenario("refuses");
}
