//! The evidence for failures, and the reasons for checks that were not settled.

use super::page::{BOLD, DIM, Page, paint, style_of};
use crate::{
    report::{
        CheckResult, Evidence, Mark, Moment, Verdict,
        escape::one_line,
        group::{abridged, by_story, counted, gather},
    },
    text::excerpt,
};

/// A list is cut after this many items. The JSON and HTML reports have the rest.
const LISTED: usize = 12;
/// The longest text that is shown whole.
const LONGEST: usize = 1200;

/// Explains each failure among `results`, then each error and inconclusive check.
pub(super) fn details(page: &mut Page, results: &[&CheckResult]) {
    for story in by_story(results.iter().copied()) {
        failure(page, &story[0], &story[1..]);
    }
    for verdict in [Verdict::Error, Verdict::Inconclusive] {
        let checks = results.iter().copied().filter(|r| r.verdict == verdict);
        for same in gather(checks, |check| &check.reason) {
            unsettled(page, &same);
        }
    }
}

fn failure(page: &mut Page, cause: &[&CheckResult], later: &[Vec<&CheckResult>]) {
    let first = cause[0];
    page.gap();
    page.line(format!(
        "{} {}  {} ({})",
        paint(style_of(Verdict::Fail), "FAIL"),
        paint(BOLD, &first.scenario),
        one_line(&first.rule),
        first.level
    ));
    let Some(evidence) = &first.evidence else {
        return;
    };
    timeline(page, &evidence.timeline);
    page.field("     expected", &excerpt(&evidence.expected, LONGEST));
    page.field("     observed", &excerpt(&evidence.observed, LONGEST));
    for note in &evidence.notes {
        page.field("         note", &excerpt(note, LONGEST));
    }
    if let Some(paths) = paths(cause) {
        page.field("           on", &paths);
    }
    for cause in later.iter().take(LISTED) {
        page.field("         also", &in_brief(cause));
    }
    if later.len() > LISTED {
        page.field(
            "         also",
            &format!("at {} more steps", later.len() - LISTED),
        );
    }
    if let Some(file) = &evidence.file {
        page.field("  saved:", file);
    }
    if let Some(again) = &evidence.again {
        page.field("  again:", again);
    }
}

fn timeline(page: &mut Page, moments: &[Moment]) {
    let shown = abridged(moments);
    let lanes = shown.iter().map(|(_, moment)| moment.lane.chars().count());
    let width = lanes.max().unwrap_or(0).min(24);
    for (left_out, moment) in shown {
        if left_out > 0 {
            page.line(paint(DIM, &format!("     … {}", counted(left_out, "step"))));
        }
        let mark = match moment.mark {
            Some(Mark::Origin) => "  <- comes from here",
            Some(Mark::Leak) => "  <- shows here",
            None => "",
        };
        let label = format!("{:3}  {:width$} ", moment.step, one_line(&moment.lane));
        page.field(&label, &(excerpt(&moment.text, LONGEST) + mark));
    }
}

/// The paths on which one cause showed. The evidence is that of the first.
fn paths(cause: &[&CheckResult]) -> Option<String> {
    let paths: Vec<_> = cause
        .iter()
        .filter_map(|check| check.path.as_deref())
        .collect();
    match paths.as_slice() {
        [] => None,
        [only] => Some((*only).to_owned()),
        [first, rest @ ..] => Some(format!("{first} (shown), {}", some_of(rest))),
    }
}

fn in_brief(cause: &[&CheckResult]) -> String {
    let blank = Evidence::default();
    let evidence = cause[0].evidence.as_ref().unwrap_or(&blank);
    let place = match evidence.timeline.last() {
        Some(moment) => format!("step {} ({})", moment.step, moment.lane),
        None => cause[0].id.clone(),
    };
    let paths = match (cause.len(), &cause[0].path) {
        (1, Some(path)) => format!(" on {path}"),
        (1, None) => String::new(),
        (count, _) => format!(" on {count} paths"),
    };
    one_line(&format!(
        "{place}{paths}: {}",
        excerpt(&evidence.observed, 120)
    ))
}

/// Checks that share one verdict and one reason.
fn unsettled(page: &mut Page, checks: &[&CheckResult]) {
    let first = checks[0];
    let scenarios = gather(checks, |check| &check.scenario);
    let scenarios: Vec<_> = scenarios
        .iter()
        .map(|same| same[0].scenario.as_str())
        .collect();
    let which = match checks {
        [only] => only.id.clone(),
        _ => format!("{} ({} checks)", some_of(&scenarios), checks.len()),
    };
    page.gap();
    let word = first.verdict.as_str().to_uppercase();
    page.line(format!(
        "{} {}",
        paint(style_of(first.verdict), &word),
        paint(BOLD, &which)
    ));
    page.field(
        "  why:",
        first.reason.as_deref().unwrap_or("no reason was given"),
    );
}

fn some_of(names: &[&str]) -> String {
    match names.split_at_checked(LISTED) {
        Some((listed, rest)) if !rest.is_empty() => {
            format!("{} and {} more", listed.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
