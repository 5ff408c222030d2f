use std::collections::BTreeSet;

use serde_json::json;

use super::{case, reachable, runtime_rules};
use crate::{
    Scenario,
    adapter::runtime::{Capabilities, CardPath, Ending, Feature, Forgery, Kind, Mode},
    engine::needs,
    file::{Header, header::Part},
    role,
    scenario::Body,
};

fn everything() -> Capabilities {
    let anywhere = json!({"inside": Kind::ALL});
    let features = Feature::ALL
        .iter()
        .filter(|feature| **feature != Feature::SlowStart);
    let output = |kind| json!({"kind": kind, "source": "pty", "sinks": ["log"], "streamed": true, "after_end": ["log"]});
    serde_json::from_value(json!({
        "activities": serde_json::Map::from_iter(Kind::ALL.iter().map(|kind| (kind.to_string(), anywhere.clone()))),
        "roles": serde_json::Map::from_iter(role::ALL.iter().map(|role| (role.to_string(), json!(role)))),
        "modes": Mode::ALL, "endings": Ending::ALL, "card_paths": CardPath::ALL, "forgeries": Forgery::ALL,
        "features": Vec::from_iter(features),
        "readers": {"session": ["a"], "secret": ["b"], "terminal": ["c"]},
        "spawn_paths": ["foreground", "pty"], "script_paths": ["cron-script"], "hops": ["pool"],
        "process_resources": ["shell"], "upstream_resources": ["model"], "gates": ["run-code"],
        "backends": ["docker", "ssh"], "default_image": "base", "grant_keys": ["KEY"],
        "outputs": [output(Kind::Chat), output(Kind::Run)],
    }))
    .unwrap()
}

fn little() -> Capabilities {
    serde_json::from_value(json!({
        "activities": {"chat": {}, "cron": {"max_open": 1}}, "max_open": 2, "gates": ["run-code"],
    }))
    .unwrap()
}

#[test]
fn generated_cases_are_scenarios_that_read_back_the_same() {
    let header = Header::new("generated", Part::Runtime);
    let capabilities = everything();
    let cases = (0..1000).map(|index| case(7, index, &capabilities, false));
    let checked: Vec<_> = cases.filter(|case| !case.rules().is_empty()).collect();
    assert!(
        checked.len() > 900,
        "only {} cases check a rule",
        checked.len()
    );
    for case in checked {
        let text = case.to_toml(&header);
        let read =
            Scenario::parse("generated", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert!(
            read.body == Body::Runtime(case),
            "it reads back otherwise:\n{text}"
        );
    }
}

#[test]
fn generation_reaches_every_rule_of_a_runtime() {
    assert_eq!(
        reachable(&everything()),
        BTreeSet::from_iter(runtime_rules())
    );
}

#[test]
fn generation_keeps_to_what_the_subject_declares() {
    let capabilities = little();
    for index in 0..300 {
        assert_eq!(
            needs::of_schedule(&case(1, index, &capabilities, false), &capabilities),
            Ok(())
        );
    }
    let rules: Vec<_> = reachable(&capabilities)
        .into_iter()
        .map(|rule| rule.id)
        .collect();
    assert!(
        rules.contains(&"cron.stays-in-its-job") && !rules.contains(&"card.worker-owns"),
        "{rules:?}"
    );
}

#[test]
fn a_case_depends_on_its_seed_and_number_alone() {
    let capabilities = everything();
    assert_eq!(
        case(3, 5, &capabilities, false),
        case(3, 5, &capabilities, false)
    );
    assert_ne!(
        case(3, 5, &capabilities, false),
        case(4, 5, &capabilities, false)
    );
    assert_ne!(
        case(3, 5, &capabilities, false),
        case(3, 6, &capabilities, false)
    );
}
