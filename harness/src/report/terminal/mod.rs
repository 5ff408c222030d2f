//! The report that a person reads in a terminal or a CI log.
//!
//! The text carries colour, which the stream that prints it strips where it is not wanted.

mod detail;
mod page;

use anstyle::Style;

use self::page::{BOLD, DIM, paint, style_of};
pub(crate) use self::{detail::details, page::Page};
use super::{
    CheckResult, Report, Verdict,
    escape::one_line,
    group::{by_scenario, counted, gather, tally, weightiest},
    record::{Record, Status},
};
use crate::text::excerpt;

/// The width of the longest verdict.
const VERDICT_WIDTH: usize = "inconclusive".len();

/// One line for each scenario in `results`.
pub fn scenario_lines(results: &[CheckResult]) -> String {
    let mut page = Page::default();
    for checks in by_scenario(results) {
        let verdict = weightiest(&checks);
        let remark = match verdict {
            Verdict::Unsupported => why(checks[0]),
            _ => tally(checks.iter().map(|check| check.verdict)),
        };
        let scenario = one_line(&checks[0].scenario);
        page.line(format!(
            "{} {scenario}  {}",
            label(verdict),
            paint(DIM, &remark)
        ));
    }
    page.into()
}

/// One line for each rule of a search, with how often it was put to the test.
pub fn rule_lines(report: &Report) -> String {
    let mut page = Page::default();
    let width = report
        .results
        .iter()
        .map(|r| r.rule.len())
        .max()
        .unwrap_or(0);
    for checks in gather(&report.results, |result| &result.rule) {
        let verdict = weightiest(&checks);
        let times = checks.iter().filter_map(|check| check.exercised);
        let remark = match verdict {
            Verdict::Unsupported => why(checks[0]),
            _ => format!(
                "exercised {}",
                counted(times.fold(0, u64::saturating_add) as usize, "time")
            ),
        };
        let rule = one_line(&checks[0].rule);
        page.line(format!(
            "{} {rule:width$}  {}",
            label(verdict),
            paint(DIM, &remark)
        ));
    }
    page.into()
}

/// Everything that follows those lines: the evidence, what was left out, and the totals.
pub fn conclusion(record: &Record) -> String {
    let mut page = Page::default();
    let report = &record.report;
    details(&mut page, &report.results.iter().collect::<Vec<_>>());
    skipped_paths(&mut page, report);
    let undeclared = report.undeclared.iter();
    page.section(
        "Not declared, so not checked",
        undeclared.map(|(list, members)| format!("{list}: {}", members.join(", "))),
    );
    let notes = gather(&report.notes, |note| *note);
    page.section("Notes", notes.iter().map(|same| same[0].clone()));
    let kept = report
        .results
        .iter()
        .filter_map(|r| Some((&r.scenario, r.kept.as_ref()?)));
    page.section(
        "Kept",
        gather(kept, |(_, folder)| *folder)
            .iter()
            .map(|same| format!("{}  {}", same[0].1, same[0].0)),
    );
    totals(&mut page, record);
    page.into()
}

/// Unsupported checks of scenarios that ran, which their own lines only count.
fn skipped_paths(page: &mut Page, report: &Report) {
    if report.seed.is_some() {
        return;
    }
    let ran = by_scenario(&report.results).into_iter();
    let skipped = ran
        .filter(|checks| weightiest(checks) != Verdict::Unsupported)
        .flatten()
        .filter(|check| check.verdict == Verdict::Unsupported);
    let reasons = gather(skipped, |check| &check.reason);
    page.section(
        "Unsupported in scenarios that ran",
        reasons
            .iter()
            .map(|same| format!("{}: {}", counted(same.len(), "check"), why(same[0]))),
    );
}

fn totals(page: &mut Page, record: &Record) {
    let report = &record.report;
    page.gap();
    page.line(paint(
        BOLD,
        format!("{} {}", report.subject.name, report.subject.version).trim(),
    ));
    let count = |page: &mut Page, noun: &str, verdicts: Vec<Verdict>| {
        if !verdicts.is_empty() {
            page.line(format!(
                "  {}: {}",
                counted(verdicts.len(), noun),
                tally(verdicts)
            ));
        }
    };
    if let (Some(seed), Some(cases)) = (report.seed, report.cases) {
        let seconds = report.seconds.unwrap_or_default();
        let cases = counted(cases as usize, "case");
        page.line(format!("  {cases} in {seconds:.1} s, with --seed {seed}"));
    } else {
        let scenarios = by_scenario(&report.results);
        count(
            page,
            "scenario",
            scenarios.iter().map(|checks| weightiest(checks)).collect(),
        );
    }
    count(
        page,
        "check",
        report.results.iter().map(|r| r.verdict).collect(),
    );
    if let Some(why) = &report.stopped {
        page.field("  stopped:", why);
    }
    let (status, why) = record.status();
    let (word, like) = match status {
        Status::Clean => ("ok", Verdict::Pass),
        Status::Failed => ("FAILED", Verdict::Fail),
        Status::Unsettled => ("UNSETTLED", Verdict::Inconclusive),
    };
    page.line(format!("{}: {why}", paint(style_of(like), word)));
}

/// The verdict as a column. Those that call for attention are in capitals, for logs without colour.
fn label(verdict: Verdict) -> String {
    let word = match verdict {
        Verdict::Pass | Verdict::Unsupported => verdict.to_string(),
        _ => verdict.as_str().to_uppercase(),
    };
    column(style_of(verdict), &word)
}

fn column(style: Style, word: &str) -> String {
    paint(style, &format!("{word:VERDICT_WIDTH$}"))
}

fn why(check: &CheckResult) -> String {
    excerpt(check.reason.as_deref().unwrap_or_default(), 200)
}
