//! The proptest strategy of schedules, as a Rust user would use it.

use std::path::Path;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use scopecheck_harness::{Scenario, fuzz::Schedules};

fn schedules(fault: Option<&str>) -> Schedules {
    let faults = scopecheck_fixtures::faults();
    let fault = fault.map(|id| *faults.iter().find(|fault| fault.id == id).unwrap());
    let program = Path::new(env!("CARGO_BIN_EXE_scopecheck"));
    Schedules::new(scopecheck_fixtures::subject(program, fault)).unwrap()
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[test]
fn the_reference_passes_generated_schedules() {
    proptest!(seeded(16), |(schedule in schedules(None))| {
        schedule.check()?;
    });
}

#[test]
fn a_failing_schedule_shrinks_to_a_short_scenario() {
    let schedules = schedules(Some("cron-flag-process-wide"));
    let result = TestRunner::new(seeded(200)).run(&schedules, |schedule| Ok(schedule.check()?));
    let Err(TestError::Fail(reason, schedule)) = result else {
        panic!("{result:?}");
    };
    assert!(reason.message().contains("breaks"), "{reason}");
    assert!(schedule.check().is_err(), "{schedule:?}");
    assert!(
        schedule
            .check_only(|rule| rule.id.starts_with("sink."))
            .is_ok()
    );
    let text = schedule.to_toml();
    Scenario::parse("shrunk", &text).unwrap();
    let file: toml::Table = text.parse().unwrap();
    assert!(file["steps"].as_array().unwrap().len() <= 6, "{text}");
}
