//! What follows the line for each scenario: the evidence, what was left out, and the totals.

use super::{
    detail::details,
    page::{BOLD, Page, paint, style_of},
    why,
};
use crate::{
    baseline::NewsKind,
    report::{
        Report, Verdict,
        group::{by_scenario, counted, gather, tally, weightiest},
        record::{Record, Status},
    },
};

/// A list of ids is cut after this many. The JSON report has the rest.
const LISTED: usize = 40;

/// The end of a report.
pub fn conclusion(record: &Record) -> String {
    page(record).into()
}

pub(crate) fn plain_conclusion(record: &Record) -> String {
    page(record).plain()
}

fn page(record: &Record) -> Page {
    let mut page = Page::default();
    let report = &record.report;
    let unknown: Vec<_> = report.results.iter().filter(|r| !record.knows(r)).collect();
    details(&mut page, &unknown);
    for (heading, items) in asides(report) {
        page.section(heading, items);
    }
    news(&mut page, record);
    totals(&mut page, record);
    page
}

/// Headed lists of what is no verdict but bears on the verdicts.
pub(crate) fn asides(report: &Report) -> [(&'static str, Vec<String>); 4] {
    let undeclared = report.undeclared.iter();
    let undeclared = undeclared.map(|(list, members)| format!("{list}: {}", members.join(", ")));
    let notes = gather(&report.notes, |note| *note);
    let kept = report
        .results
        .iter()
        .filter_map(|r| Some((r.kept.as_ref()?, &r.scenario)));
    let kept = gather(kept, |(folder, _)| *folder);
    let kept = kept
        .iter()
        .map(|same| format!("{}  {}", same[0].0, same[0].1));
    [
        ("Unsupported in scenarios that ran", skipped_paths(report)),
        ("Not declared, so not checked", undeclared.collect()),
        ("Notes", notes.iter().map(|same| same[0].clone()).collect()),
        ("Kept", kept.collect()),
    ]
}

/// Unsupported checks of scenarios that ran, which their own lines only count.
fn skipped_paths(report: &Report) -> Vec<String> {
    if report.cases.is_some() {
        return Vec::new();
    }
    let skipped = by_scenario(&report.results)
        .into_iter()
        .filter(|checks| weightiest(checks) != Verdict::Unsupported)
        .flatten()
        .filter(|check| check.verdict == Verdict::Unsupported);
    gather(skipped, |check| &check.reason)
        .iter()
        .map(|same| format!("{}: {}", counted(same.len(), "check"), why(same[0])))
        .collect()
}

fn news(page: &mut Page, record: &Record) {
    let Some(standing) = &record.baseline else {
        return;
    };
    for kind in NewsKind::ALL {
        let of_kind = standing.news.iter().filter(|(_, news)| **news == kind);
        let mut ids: Vec<_> = of_kind.map(|(id, _)| id.clone()).collect();
        if ids.len() > LISTED {
            let rest = ids.split_off(LISTED);
            ids.push(format!("and {} more", rest.len()));
        }
        page.section(kind.explain(), ids);
    }
}

pub(super) fn totals(page: &mut Page, record: &Record) {
    page.gap();
    page.line(format!("Subject: {}", paint(BOLD, &record.title())));
    for figure in figures(record) {
        page.field(" ", &figure);
    }
    let (status, why) = record.status();
    let (word, like) = match status {
        Status::Clean => ("ok", Verdict::Pass),
        Status::Failed => ("FAILED", Verdict::Fail),
        Status::Unsettled => ("UNSETTLED", Verdict::Inconclusive),
    };
    page.line(format!("{}: {why}", paint(style_of(like), word)));
}

/// The totals of a run, a line each.
pub(crate) fn figures(record: &Record) -> Vec<String> {
    let report = &record.report;
    let count = |noun: &str, verdicts: Vec<Verdict>| match verdicts.len() {
        0 => format!("no {noun}s"),
        total => format!("{}: {}", counted(total, noun), tally(verdicts)),
    };
    let work = if let Some(cases) = report.cases {
        let seconds = report.seconds.unwrap_or_default();
        let seed = report.seed.map(|seed| format!(", with --seed {seed}"));
        format!(
            "{} in {seconds:.1} s{}",
            counted(cases as usize, "case"),
            seed.unwrap_or_default()
        )
    } else {
        let scenarios = by_scenario(&report.results);
        count(
            "scenario",
            scenarios.iter().map(|all| weightiest(all)).collect(),
        )
    };
    let mut lines = vec![
        work,
        count("check", report.results.iter().map(|r| r.verdict).collect()),
    ];
    lines.extend(record.shards.iter().map(|shard| format!("shard {shard}")));
    if let Some(standing) = &record.baseline {
        let (known, news) = (standing.known.len(), standing.news.len());
        lines.push(format!(
            "baseline: {}, {}",
            counted(known, "known failure"),
            counted(news, "change")
        ));
    }
    lines.extend(report.stopped.iter().map(|why| format!("stopped: {why}")));
    lines
}
