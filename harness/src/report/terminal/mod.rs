//! The report that a person reads in a terminal or a CI log.
//!
//! The text carries colour, which the stream that prints it strips where it is not wanted.

mod detail;
mod page;

use self::{
    detail::Length,
    page::{BOLD, DIM, Page, paint, style_of},
};
use super::{
    escape::one_line,
    findings::Finding,
    group::{by_scenario, counted, gather, some_of, worst},
    merge::Column,
    record::{Excuse, Record},
    result::{CheckResult, Verdict},
    summary::{self, Row},
};

/// The width of the longest verdict.
const VERDICT_WIDTH: usize = "inconclusive".len();
/// Room for nearly every built-in scenario's id. Lines are printed before all ids are known.
const NAME_WIDTH: usize = 42;
/// The default report shortens its last findings to stay within this many lines.
const MOST_LINES: usize = 290;
/// How many findings a comparison names under one heading.
const MOST_CHANGES: usize = 30;

/// How much the terminal report says.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The findings, the families and the totals.
    Default,
    /// Every scenario and every failing check too.
    Verbose,
}

/// One line for each scenario or, after a search, for each rule.
pub fn overview(record: &Record) -> String {
    let results = &record.report.results;
    let rows = match record.report.cases {
        Some(_) => Row::all(results, |check| &check.rule),
        None => (by_scenario(results).into_iter())
            .map(|checks| Row {
                name: &checks[0].scenario,
                checks,
            })
            .collect(),
    };
    let mut page = Page::default();
    rows.iter()
        .for_each(|row| page.line(line(record, row, NAME_WIDTH)));
    page.into()
}

/// The findings, a line for each family, and the totals.
pub fn conclusion(record: &Record, detail: Detail) -> String {
    page(record, detail).into()
}

pub(crate) fn plain_conclusion(record: &Record, detail: Detail) -> String {
    page(record, detail).plain()
}

fn page(record: &Record, detail: Detail) -> Page {
    let findings = record.findings();
    let is_verbose = detail == Detail::Verbose;
    let most = |by_default: usize| if is_verbose { usize::MAX } else { by_default };
    let results = &record.report.results;

    let mut end = Page::default();
    for verdict in [Verdict::Error, Verdict::Inconclusive] {
        let checks = results
            .iter()
            .filter(|r| r.verdict == verdict && record.excuse(r).is_none());
        let groups = gather(checks, |check| &check.reason);
        let shown = groups
            .len()
            .min(most(if verdict == Verdict::Error { 2 } else { 6 }));
        groups[..shown]
            .iter()
            .for_each(|same| end.add(detail::unsettled(same)));
        if let more @ 1.. = groups.len() - shown {
            end.line(format!(
                "… {verdict} for {}; --verbose shows them",
                counted(more, "more reason")
            ));
        }
    }
    excused(&mut end, record, &findings, is_verbose);
    for (heading, ids) in summary::changes(record) {
        end.section(heading, ids, most(8));
    }
    let [uncalled, undeclared, notes, kept, slowest] = summary::asides(&record.report);
    let mut asides = vec![kept];
    // The sweep's notes list the routes and tools that it could not check.
    let is_unchecked_route = |check: &CheckResult| {
        check.family() == "user" && check.verdict == Verdict::Unsupported && check.path.is_some()
    };
    if is_verbose {
        let unsupported = (
            "Unsupported",
            summary::reasons(record, Verdict::Unsupported),
        );
        asides.extend([unsupported, undeclared, notes, slowest]);
    } else if record.report.cases.is_some() || results.iter().any(is_unchecked_route) {
        asides.push(notes);
    }
    for (heading, items) in asides {
        end.section(heading, items, most(8));
    }
    end.gap();
    let families = Row::all(results, CheckResult::family);
    families
        .iter()
        .for_each(|row| end.line(line(record, row, "approval".len())));
    if !uncalled.1.is_empty() {
        let tools = Vec::from_iter(uncalled.1.iter().map(String::as_str));
        end.field(&format!("{}:", uncalled.0), &some_of(&tools, most(60)));
    }
    totals(&mut end, record, &findings);

    let news = summary::news(record, &findings);
    let mut page = Page::default();
    match detail {
        Detail::Verbose => news
            .iter()
            .for_each(|f| page.add(detail::finding(record, f, Length::Whole))),
        Detail::Default => fit(
            &mut page,
            record,
            &news,
            MOST_LINES.saturating_sub(end.height()),
        ),
    }
    page.add(end);
    page
}

/// Adds `findings` in `room` lines: the first with their timelines, the next in brief, and of
/// any others the title.
fn fit(page: &mut Page, record: &Record, findings: &[Finding], room: usize) {
    /// So many keep their timelines, however many others there are.
    const GRAVEST: usize = 3;
    /// A list's gap, heading and last line.
    const FRAME: usize = 3;
    let (mut shown, mut used) = (Vec::new(), 0);
    for (index, finding) in findings.iter().enumerate() {
        let next = detail::finding(
            record,
            finding,
            if index < GRAVEST {
                Length::Example
            } else {
                Length::Brief
            },
        );
        let titles = findings.len() - index - 1;
        if index >= GRAVEST && used + next.height() + titles + FRAME > room {
            break;
        }
        used += next.height();
        shown.push(next);
    }
    let rest = &findings[shown.len()..];
    for (brief, finding) in shown.into_iter().zip(findings) {
        let example = detail::finding(record, finding, Length::Example);
        let longer = used + example.height() - brief.height();
        if rest.is_empty() && longer <= room {
            used = longer;
            page.add(example);
        } else {
            page.add(brief);
        }
    }
    let titles = rest
        .iter()
        .map(|f| format!("{}  [{}]", f.title, f.id))
        .collect();
    page.section(
        "More findings; --verbose shows them",
        titles,
        room.saturating_sub(used + FRAME),
    );
}

/// Failures by design, apart from the rest. Known ones are listed only in a verbose report.
fn excused(page: &mut Page, record: &Record, findings: &[Finding], is_verbose: bool) {
    let mut all = Vec::new();
    for finding in findings {
        let excuses = finding
            .checks
            .iter()
            .filter_map(|check| record.excuse(check));
        all.extend(
            gather(excuses, |excuse| *excuse)
                .iter()
                .map(|same| (same[0], finding, same.len())),
        );
    }
    if is_verbose {
        let line = |((excuse, why), finding, count): &((Excuse, &str), &Finding, usize)| {
            format!(
                "{} ({}), {}: {why}",
                finding.title,
                counted(*count, "check"),
                excuse.as_str()
            )
        };
        return page.section(
            "Known or by design",
            all.iter().map(line).collect(),
            usize::MAX,
        );
    }
    all.retain(|((excuse, _), ..)| *excuse == Excuse::ByDesign);
    let reasons = gather(all, |((_, why), ..)| *why);
    for same in reasons.iter().take(3) {
        let titles = Vec::from_iter(same.iter().map(|(_, finding, _)| finding.title.as_str()));
        page.field(
            "By design:",
            &format!("{}: {}", some_of(&titles, 1), same[0].0.1),
        );
    }
    if let more @ 1.. = reasons.len().saturating_sub(3) {
        page.line(format!(
            "By design: for {}; --verbose shows them",
            counted(more, "more reason")
        ));
    }
}

fn totals(page: &mut Page, record: &Record, findings: &[Finding]) {
    page.gap();
    page.line(format!("Subject: {}", paint(BOLD, &record.title())));
    summary::figures(record, findings)
        .iter()
        .for_each(|figure| page.field(" ", figure));
    let (word, like, why) = summary::ending(record);
    page.line(format!("{}: {why}", paint(style_of(like), word)));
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
    let numbers = (1..=columns.len()).map(|n| format!(" {:VERDICT_WIDTH$}", format!("[{n}]")));
    page.gap();
    page.line(format!("{:NAME_WIDTH$} {}", "", numbers.collect::<String>()).trim_end());
    for (rule, cells) in summary::grid(columns, |check| &check.rule) {
        let cell = |row: &Option<Row>| match row.as_ref().map(|row| worst(&row.checks)) {
            Some(verdict) => format!(" {}", label((verdict.as_str(), verdict))),
            None => format!(" {:VERDICT_WIDTH$}", "-"),
        };
        let cells: String = cells.iter().map(cell).collect();
        page.line(format!("{:NAME_WIDTH$} {cells}", one_line(rule)));
    }
    for comparison in columns.iter().flat_map(|column| &column.record.comparisons) {
        page.gap();
        page.line(paint(
            BOLD,
            &format!("From {} to {}", comparison.from, comparison.to),
        ));
        for (heading, lines) in comparison.sections() {
            page.line(format!("  {heading}"));
            (lines.iter().take(MOST_CHANGES)).for_each(|line| page.field("    -", line));
            if let more @ 1.. = lines.len().saturating_sub(MOST_CHANGES) {
                page.line(format!("    - and {more} more; --html shows them"));
            }
        }
    }
    if let Some(last) = columns.last() {
        totals(&mut page, &last.record, &last.record.findings());
    }
    page.into()
}

/// The evidence or the reason for `check`, without colour.
pub(super) fn plain_check(check: &CheckResult) -> String {
    let mut page = Page::default();
    if check.verdict == Verdict::Fail {
        detail::evidence(&mut page, check, Length::Whole);
        detail::again(&mut page, check);
    } else {
        page.add(detail::unsettled(&[check]));
    }
    page.plain().trim_matches('\n').to_owned()
}

/// A verdict, a name, what was judged, and what was not.
fn line(record: &Record, row: &Row, width: usize) -> String {
    let judged = row.judged().map(|text| paint(DIM, &text));
    // A pass with paths left out must not look like a whole one.
    let not_judged = row
        .not_judged()
        .map(|text| paint(style_of(Verdict::Unsupported), &text));
    let remark = Vec::from_iter(judged.into_iter().chain(not_judged)).join("; ");
    format!(
        "{} {:width$}  {remark}",
        label(row.outcome(record)),
        one_line(row.name)
    )
}

/// A word as a column. Those that call for attention are in capitals, for logs without colour.
fn label((word, like): (&str, Verdict)) -> String {
    let word = if like > Verdict::Pass {
        word.to_uppercase()
    } else {
        word.to_owned()
    };
    paint(style_of(like), &format!("{word:VERDICT_WIDTH$}"))
}
