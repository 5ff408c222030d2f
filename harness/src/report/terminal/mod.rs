//! The report that a person reads in a terminal or a CI log.
//!
//! The text carries colour, which the stream that prints it strips where it is not wanted.

mod conclusion;
mod detail;
mod page;

use std::collections::BTreeSet;

pub use self::conclusion::conclusion;
pub(crate) use self::conclusion::{asides, figures, plain_conclusion};
use self::page::{BOLD, DIM, Page, paint, style_of};
use super::{
    CheckResult, Verdict,
    escape::one_line,
    group::{by_scenario, counted, gather, rules_of, tally, weightiest},
    merge::Column,
    record::Record,
};
use crate::text::excerpt;

/// The width of the longest verdict.
const VERDICT_WIDTH: usize = "inconclusive".len();
/// Room for nearly every built-in scenario's id. Lines are printed before all ids are known.
const NAME_WIDTH: usize = 42;

/// One line for each scenario in `results`. `known` holds the ids of the baseline's failures.
pub fn scenario_lines(results: &[CheckResult], known: &BTreeSet<String>) -> String {
    let mut page = Page::default();
    for checks in by_scenario(results) {
        let remark = tally(checks.iter().map(|check| check.verdict));
        page.line(line(&checks, known, &checks[0].scenario, remark));
    }
    page.into()
}

/// One line for each scenario or, after a search, for each rule with how often it was put to the test.
pub fn overview(record: &Record) -> String {
    let results = &record.report.results;
    let known = results.iter().filter(|result| record.knows(result));
    let known = known.map(|result| result.id.clone()).collect();
    if record.report.cases.is_none() {
        return scenario_lines(results, &known);
    }
    let mut page = Page::default();
    for checks in gather(results, |result| &result.rule) {
        let times = checks.iter().filter_map(|check| check.exercised);
        let times = counted(times.fold(0, u64::saturating_add) as usize, "time");
        page.line(line(
            &checks,
            &known,
            &checks[0].rule,
            format!("exercised {times}"),
        ));
    }
    page.into()
}

/// Rules against subjects or releases, then what changed from each to the next.
pub fn side_by_side(columns: &[Column]) -> String {
    let mut page = Page::default();
    for (number, column) in (1..).zip(columns) {
        page.line(format!("[{number}] {}", paint(BOLD, &column.label)));
        if let Some(why) = &column.record.report.stopped {
            page.field("    stopped:", why);
        }
    }
    let rules = rules_of(columns);
    let numbers = (1..=columns.len()).map(|n| format!(" {:VERDICT_WIDTH$}", format!("[{n}]")));
    page.gap();
    page.line(format!("{:NAME_WIDTH$} {}", "", numbers.collect::<String>()).trim_end());
    for rule in rules.iter().map(|check| &check.rule) {
        let mut row = format!("{:NAME_WIDTH$} ", one_line(rule));
        for column in columns {
            let results = column.record.report.results.iter();
            let checks: Vec<_> = results.filter(|result| result.rule == *rule).collect();
            row.push(' ');
            row.push_str(&match checks[..] {
                [] => format!("{:VERDICT_WIDTH$}", "-"),
                _ => label(weightiest(&checks)),
            });
        }
        page.line(row);
    }
    for comparison in columns.iter().flat_map(|column| &column.record.comparisons) {
        page.gap();
        page.line(paint(
            BOLD,
            &format!("From {} to {}", comparison.from, comparison.to),
        ));
        for (heading, lines) in comparison.sections() {
            page.line(format!("  {heading}"));
            lines.iter().for_each(|line| page.field("    -", line));
        }
    }
    if let Some(last) = columns.last() {
        conclusion::totals(&mut page, &last.record);
    }
    page.into()
}

/// The evidence or the reasons for `checks`, without colour.
pub(crate) fn plain_details(checks: &[&CheckResult]) -> String {
    let mut page = Page::default();
    detail::details(&mut page, checks);
    page.plain()
}

fn line(checks: &[&CheckResult], known: &BTreeSet<String>, name: &str, remark: String) -> String {
    let is_known = |c: &&CheckResult| c.verdict == Verdict::Fail && known.contains(&c.id);
    let (excused, others): (Vec<_>, Vec<_>) = checks.iter().copied().partition(is_known);
    let (label, remark) = match weightiest(&others) {
        Verdict::Pass | Verdict::Unsupported if !excused.is_empty() => {
            let word = format!("{:VERDICT_WIDTH$}", "known");
            (paint(style_of(Verdict::Unsupported), &word), remark)
        }
        Verdict::Unsupported => (label(Verdict::Unsupported), why(checks[0])),
        verdict => (label(verdict), remark),
    };
    // A pass with paths left out must not look like a whole one.
    let partial = checks
        .iter()
        .any(|check| check.verdict == Verdict::Unsupported);
    let style = if partial {
        style_of(Verdict::Unsupported)
    } else {
        DIM
    };
    format!(
        "{label} {:NAME_WIDTH$}  {}",
        one_line(name),
        paint(style, &remark)
    )
}

/// The verdict as a column. Those that call for attention are in capitals, for logs without colour.
fn label(verdict: Verdict) -> String {
    let word = match verdict {
        Verdict::Pass | Verdict::Unsupported => verdict.to_string(),
        _ => verdict.as_str().to_uppercase(),
    };
    paint(style_of(verdict), &format!("{word:VERDICT_WIDTH$}"))
}

fn why(check: &CheckResult) -> String {
    excerpt(check.reason.as_deref().unwrap_or_default(), 200)
}
