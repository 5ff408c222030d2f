//! JUnit XML: a suite for each scenario, and a case for each check.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{
    escape::one_line,
    group::by_scenario,
    record::{Excuse, Record},
    result::{CheckResult, Verdict},
    standing::NewsKind,
    terminal::plain_check,
};
use crate::text::excerpt;

/// The text that `--junit` writes.
pub fn junit(record: &Record) -> Result<String, SerializeError> {
    let mut report = quick_junit::Report::new(one_line(&format!("scopecheck: {}", record.title())));
    for checks in by_scenario(&record.report.results) {
        let cases = checks
            .iter()
            .map(|check| (check.id.as_str(), status(record, check)));
        let mut suite = suite(&checks[0].scenario, cases);
        let seconds = record.report.scenario_seconds.get(&checks[0].scenario);
        suite.time = seconds.and_then(|seconds| Duration::try_from_secs_f64(*seconds).ok());
        report.add_test_suite(suite);
    }
    let others = beyond_checks(record);
    if !others.is_empty() {
        report.add_test_suite(suite(
            "scopecheck",
            others.iter().map(|(name, s)| (name.as_str(), s.clone())),
        ));
    }
    // Jenkins's schema allows `skipped` on each suite but not on the root, whose tag is the first.
    let count = format!(r#" skipped="{}""#, report.skipped);
    Ok(report.to_string()?.replacen(&count, "", 1))
}

fn suite<'a>(name: &str, cases: impl Iterator<Item = (&'a str, TestCaseStatus)>) -> TestSuite {
    let mut suite = TestSuite::new(one_line(name));
    for (id, status) in cases {
        let mut case = TestCase::new(one_line(id), status);
        case.set_classname(one_line(name));
        suite.add_test_case(case);
    }
    suite
}

fn status(record: &Record, check: &CheckResult) -> TestCaseStatus {
    let reason = check.reason.as_deref().unwrap_or_default();
    let (status, message) = match (check.verdict, record.excuse(check)) {
        (Verdict::Pass, _) => return TestCaseStatus::success(),
        (Verdict::Unsupported, _) => {
            return described(TestCaseStatus::skipped(), &format!("unsupported: {reason}"));
        }
        (_, Some((Excuse::Known, why))) => {
            (TestCaseStatus::skipped(), format!("known failure: {why}"))
        }
        (_, Some((excuse, why))) => (TestCaseStatus::skipped(), format!("{excuse}: {why}")),
        (Verdict::Fail, None) => {
            let observed = check.evidence.as_ref().map_or("", |e| &e.observed);
            (
                failure(),
                format!("{} ({}): {observed}", check.rule, check.level),
            )
        }
        (verdict, _) => (error(), format!("{verdict}: {reason}")),
    };
    let mut status = described(status, &message);
    status.set_type(check.verdict.as_str());
    status.set_description(plain_check(check));
    status
}

/// What fails a run although no check shows it.
fn beyond_checks(record: &Record) -> Vec<(String, TestCaseStatus)> {
    let news = record.baseline.iter().flat_map(|standing| &standing.news);
    let mut cases: Vec<_> = news
        .filter(|(_, kind)| !matches!(kind, NewsKind::NewFailure | NewsKind::OtherHarm))
        .map(|(id, kind)| {
            (
                format!("baseline: {id}"),
                described(failure(), kind.explain()),
            )
        })
        .collect();
    if let Some(why) = &record.report.stopped {
        cases.push(("the run is complete".to_owned(), described(error(), why)));
    } else if !record.judged_anything() {
        cases.push((
            "something was judged".to_owned(),
            described(error(), "nothing was judged"),
        ));
    }
    cases
}

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

fn described(mut status: TestCaseStatus, message: &str) -> TestCaseStatus {
    status.set_message(one_line(&excerpt(message, 300)));
    status
}
