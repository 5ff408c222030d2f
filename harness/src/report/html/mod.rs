//! One self-contained page: rules against subjects, and a timeline for each failure.

use askama::Template;

use super::{
    CheckResult, Evidence, Mark, Moment, Verdict,
    compare::Comparison,
    escape::printable,
    group::{abridged, by_story, gather, rules_of, tally, weightiest},
    merge::Column,
    record::{Record, Status},
    terminal::{asides, figures},
};
use crate::{Scenario, baseline::NewsKind, rules::Rule};

/// The text that `--html` writes.
pub fn html(columns: &[Column]) -> askama::Result<String> {
    let built_in = Scenario::built_in().unwrap_or_default();
    let page = Page {
        rows: rules_of(columns)
            .into_iter()
            .map(|first| Row::new(first, columns))
            .collect(),
        comparisons: columns.iter().flat_map(|c| &c.record.comparisons).collect(),
        subjects: columns.iter().map(|c| Subject::new(c, &built_in)).collect(),
    };
    // The template escapes markup. This also keeps out what a terminal would obey under `cat`.
    Ok(printable(&page.render()?) + "\n")
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    rows: Vec<Row<'a>>,
    comparisons: Vec<&'a Comparison>,
    subjects: Vec<Subject<'a>>,
}

/// One rule, on every subject.
struct Row<'a> {
    first: &'a CheckResult,
    requirement: &'static str,
    /// The verdict and the counts, where the subject has results for the rule.
    cells: Vec<Option<(Verdict, String)>>,
}

impl<'a> Row<'a> {
    fn new(first: &'a CheckResult, columns: &[Column]) -> Self {
        let cell = |column: &Column| {
            let results = column.record.report.results.iter();
            let checks: Vec<_> = results.filter(|r| r.rule == first.rule).collect();
            let counts = tally(checks.iter().map(|check| check.verdict));
            (!checks.is_empty()).then(|| (weightiest(&checks), counts))
        };
        Self {
            first,
            requirement: Rule::find(&first.rule).map_or("", |rule| rule.requirement),
            cells: columns.iter().map(cell).collect(),
        }
    }
}

struct Subject<'a> {
    label: &'a str,
    /// The verdict whose colour the outcome takes, and the outcome in words.
    outcome: (Verdict, &'static str),
    figures: Vec<String>,
    /// For each broken rule, a story from each scenario.
    broken: Vec<Vec<Story<'a>>>,
    lists: Vec<(&'static str, Vec<String>)>,
}

impl<'a> Subject<'a> {
    fn new(column: &'a Column, built_in: &'a [Scenario]) -> Self {
        let record = &column.record;
        let (status, why) = record.status();
        let like = match status {
            Status::Clean => Verdict::Pass,
            Status::Failed => Verdict::Fail,
            Status::Unsettled => Verdict::Inconclusive,
        };
        let stories = by_story(&record.report.results)
            .into_iter()
            .map(|causes| Story {
                scenario: built_in.iter().find(|s| s.id() == causes[0][0].scenario),
                first: causes[0][0],
                causes: causes
                    .into_iter()
                    .map(|checks| Cause::new(record, checks))
                    .collect(),
            });
        Self {
            label: &column.label,
            outcome: (like, why),
            figures: figures(record),
            broken: gather(stories, |story| &story.first.rule),
            lists: lists(record),
        }
    }
}

/// Everything besides failures that a reader should know, under headings.
fn lists(record: &Record) -> Vec<(&'static str, Vec<String>)> {
    let mut lists = Vec::new();
    for kind in NewsKind::ALL {
        let news = record.baseline.iter().flat_map(|standing| &standing.news);
        let ids = news
            .filter(|(_, news)| **news == kind)
            .map(|(id, _)| id.clone());
        lists.push((kind.explain(), ids.collect()));
    }
    let unjudged = [
        ("Errors", Verdict::Error),
        ("Inconclusive", Verdict::Inconclusive),
        ("Unsupported", Verdict::Unsupported),
    ];
    for (heading, verdict) in unjudged {
        let checks = record
            .report
            .results
            .iter()
            .filter(|r| r.verdict == verdict);
        let reasons = gather(checks, |check| (&check.scenario, &check.reason));
        let lines = reasons.iter().map(|same| {
            format!(
                "{}: {}",
                same[0].scenario,
                same[0].reason.as_deref().unwrap_or_default()
            )
        });
        lists.push((heading, lines.collect()));
    }
    lists.extend(asides(&record.report));
    lists.retain(|(_, items)| !items.is_empty());
    lists
}

/// How one scenario broke one rule.
struct Story<'a> {
    first: &'a CheckResult,
    scenario: Option<&'a Scenario>,
    causes: Vec<Cause<'a>>,
}

/// One step that failed, on one or more paths.
struct Cause<'a> {
    checks: Vec<&'a CheckResult>,
    evidence: Option<&'a Evidence>,
    /// The baseline's reason, if it knows the failure on every path.
    known: Option<&'a str>,
    lanes: Vec<&'a str>,
    steps: Vec<Step<'a>>,
}

struct Step<'a> {
    moment: &'a Moment,
    /// The number of its lane, from 1.
    lane: usize,
    left_out_before: usize,
}

impl<'a> Cause<'a> {
    fn new(record: &'a Record, checks: Vec<&'a CheckResult>) -> Self {
        let evidence = checks[0].evidence.as_ref();
        let (mut lanes, mut steps) = (Vec::new(), Vec::new());
        for (left_out_before, moment) in abridged(evidence.map_or(&[], |e| &e.timeline)) {
            let place = lanes.iter().position(|lane| *lane == moment.lane);
            let place = place.unwrap_or_else(|| {
                lanes.push(moment.lane.as_str());
                lanes.len() - 1
            });
            steps.push(Step {
                moment,
                lane: place + 1,
                left_out_before,
            });
        }
        let all_known = checks.iter().all(|check| record.knows(check));
        Self {
            known: record.reason_known(checks[0]).filter(|_| all_known),
            checks,
            evidence,
            lanes,
            steps,
        }
    }
}
