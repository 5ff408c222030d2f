//! One self-contained page: the findings as diagrams, then a grid of families against subjects.

mod diagram;

use askama::Template;

use self::diagram::Diagram;
use super::{
    compare::Comparison,
    escape::printable,
    findings::Finding,
    group::{by_frequency, counted, gather},
    merge::Column,
    record::Record,
    result::{CheckResult, Mark, Verdict},
    summary::{self, List, Row},
};
use crate::rules::Rule;

/// The text that `--html` writes.
pub fn html(columns: &[Column]) -> askama::Result<String> {
    let families = summary::grid(columns, CheckResult::family).into_iter();
    let (families, idle_families) =
        families.partition(|(_, cells)| cells.iter().flatten().any(|row| row.judged().is_some()));
    let page = Page {
        subjects: columns.iter().map(Subject::new).collect(),
        families,
        idle_families,
        rules: summary::grid(columns, |check| &check.rule),
        comparisons: columns.iter().flat_map(|c| &c.record.comparisons).collect(),
    };
    // The template escapes markup. This also keeps out what a terminal would obey under `cat`.
    Ok(printable(&page.render()?) + "\n")
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    subjects: Vec<Subject<'a>>,
    families: Vec<(&'a str, Vec<Option<Row<'a>>>)>,
    /// Those of which every check is unsupported.
    idle_families: Vec<(&'a str, Vec<Option<Row<'a>>>)>,
    rules: Vec<(&'a str, Vec<Option<Row<'a>>>)>,
    comparisons: Vec<&'a Comparison>,
}

fn requirement(rule: &str) -> &'static str {
    Rule::find(rule).map_or("", |rule| rule.requirement)
}

struct Subject<'a> {
    label: &'a str,
    record: &'a Record,
    ending: (&'static str, Verdict, &'static str),
    figures: Vec<String>,
    /// The findings that are news, then those that are known or by design.
    findings: [Vec<Entry<'a>>; 2],
    lists: Vec<List>,
}

impl<'a> Subject<'a> {
    fn new(Column { label, record }: &'a Column) -> Self {
        let findings = record.findings();
        let mut lists = Vec::from(summary::changes(record));
        lists.extend([
            ("Errors", summary::reasons(record, Verdict::Error)),
            (
                "Inconclusive",
                summary::reasons(record, Verdict::Inconclusive),
            ),
            (
                "Unsupported",
                summary::reasons(record, Verdict::Unsupported),
            ),
        ]);
        lists.extend(summary::asides(&record.report));
        lists.retain(|(_, items)| !items.is_empty());
        let figures = summary::figures(record, &findings);
        let entries = findings
            .into_iter()
            .map(|finding| Entry::new(record, finding));
        Self {
            label,
            record,
            ending: summary::ending(record),
            figures,
            findings: <[_; 2]>::from(entries.partition::<Vec<_>, _>(|entry| entry.is_news)),
            lists,
        }
    }
}

/// A finding, laid out.
struct Entry<'a> {
    finding: Finding<'a>,
    is_news: bool,
    /// Each excuse for some of its checks, with the reason.
    excuses: Vec<(&'static str, &'a str)>,
    acceptance: Option<(&'static str, Vec<String>)>,
    diagram: Option<Diagram<'a>>,
    /// Its checks by scenario, and then by step.
    places: Vec<Vec<Vec<&'a CheckResult>>>,
}

impl<'a> Entry<'a> {
    fn new(record: &'a Record, mut finding: Finding<'a>) -> Self {
        finding
            .checks
            .sort_by_key(|check| record.excuse(check).is_some());
        let checks = || finding.checks.iter().copied();
        let excuses = checks().filter_map(|check| record.excuse(check));
        Self {
            is_news: record.excuse(finding.checks[0]).is_none(),
            acceptance: summary::acceptance(record, &finding),
            excuses: by_frequency(excuses.map(|(excuse, why)| (excuse.as_str(), why))),
            diagram: finding.checks[0].evidence.as_ref().and_then(Diagram::of),
            places: (gather(checks(), |check| &check.scenario).into_iter())
                .map(|same| gather(same, |check| check.step_id()))
                .collect(),
            finding,
        }
    }

    fn size(&self) -> String {
        let checks = counted(self.finding.checks.len(), "check");
        format!("{checks} in {}", counted(self.places.len(), "scenario"))
    }
}
