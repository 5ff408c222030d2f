//! The evidence for findings, and the reasons for checks that were not settled.

use super::page::{BOLD, DIM, Page, paint, style_of};
use crate::{
    report::{
        escape::one_line,
        findings::Finding,
        group::{by_frequency, counted, gather, some_of},
        record::Record,
        result::{CheckResult, Mark, Verdict},
        summary::{abridged, acceptance, elsewhere},
    },
    text::excerpt,
};

/// How much of a finding is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Length {
    /// What was observed, and the command that shows it.
    Brief,
    /// The shortest timeline too.
    Example,
    /// A timeline for each scenario and rule, and every check.
    Whole,
}

pub(super) fn finding(record: &Record, finding: &Finding, length: Length) -> Page {
    let mut page = Page::default();
    page.gap();
    let (fail, title) = (
        paint(style_of(Verdict::Fail), "FAIL"),
        paint(BOLD, &finding.title),
    );
    page.line(format!(
        "{fail} {title}  {}",
        paint(DIM, &format!("[{}]", finding.id))
    ));
    page.field("        harms", finding.harms);
    if let Some(why) = finding.by_design {
        page.field("    by design", why);
    }
    if length == Length::Whole {
        for same in gather(finding.checks.iter().copied(), |check| {
            (&check.scenario, &check.rule)
        }) {
            page.gap();
            evidence(&mut page, same[0], length);
            for step in gather(&same[1..], |check| check.step_id()) {
                page.field("         also", &in_brief(&step));
            }
            again(&mut page, same[0]);
        }
    } else {
        evidence(&mut page, finding.checks[0], length);
        if let Some(places) = elsewhere(finding) {
            page.field("         also", &places);
        }
        again(&mut page, finding.checks[0]);
    }
    if let Some((advice, lines)) = acceptance(record, finding) {
        page.field(" accept:", advice);
        lines.iter().for_each(|line| page.field("        ", line));
    }
    page
}

pub(super) fn evidence(page: &mut Page, check: &CheckResult, length: Length) {
    // How many steps, notes and characters of a text are shown. A stress case has thousands of steps.
    let (steps, notes, characters) = match length {
        Length::Brief => (0, 0, 200),
        Length::Example => (6, 3, 400),
        Length::Whole => (30, usize::MAX, 1200),
    };
    let CheckResult {
        scenario,
        rule,
        level,
        path,
        ..
    } = check;
    let path = path
        .as_ref()
        .map(|path| format!(", on {path}"))
        .unwrap_or_default();
    page.field(
        "           in",
        &format!("{scenario}  {rule} ({level}){path}"),
    );
    let Some(evidence) = &check.evidence else {
        return;
    };
    if length != Length::Brief {
        let shown = abridged(&evidence.timeline, steps);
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
            page.field(&label, &(excerpt(&moment.text, characters) + mark));
        }
        page.field("     expected", &excerpt(&evidence.expected, characters));
    }
    page.field("     observed", &excerpt(&evidence.observed, characters));
    for note in evidence.notes.iter().take(notes) {
        page.field("         note", &excerpt(note, characters));
    }
}

pub(super) fn again(page: &mut Page, check: &CheckResult) {
    for evidence in check.evidence.iter() {
        evidence
            .file
            .iter()
            .for_each(|file| page.field("  saved:", file));
        evidence
            .again
            .iter()
            .for_each(|again| page.field("  again:", again));
    }
}

/// The checks of one step, in one line.
fn in_brief(checks: &[&&CheckResult]) -> String {
    let evidence = checks[0].evidence.as_ref();
    let place = match evidence.and_then(|e| e.timeline.last()) {
        Some(moment) => format!("step {} ({})", moment.step, moment.lane),
        None => checks[0].step_id().to_owned(),
    };
    let paths = Vec::from_iter(checks.iter().filter_map(|check| check.path.as_deref()));
    let on = if paths.is_empty() { "" } else { " on " };
    let observed = excerpt(evidence.map_or("", |e| &e.observed), 120);
    let file = evidence
        .and_then(|e| e.file.as_ref())
        .map(|file| format!("; saved in {file}"));
    one_line(&format!(
        "{place}{on}{}: {observed}{}",
        paths.join(", "),
        file.unwrap_or_default()
    ))
}

/// Checks that share one verdict and one reason.
pub(super) fn unsettled(checks: &[&CheckResult]) -> Page {
    let first = checks[0];
    let scenarios = by_frequency(checks.iter().map(|check| check.scenario.as_str()));
    let which = match checks {
        [only] => only.id.clone(),
        _ => format!("{} ({} checks)", some_of(&scenarios, 12), checks.len()),
    };
    let word = paint(
        style_of(first.verdict),
        &first.verdict.as_str().to_uppercase(),
    );
    let mut page = Page::default();
    page.gap();
    page.line(format!("{word} {}", paint(BOLD, &which)));
    page.field(
        "  why:",
        first.reason.as_deref().unwrap_or("no reason was given"),
    );
    page
}
