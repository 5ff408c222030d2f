//! What every reporter says of a run, before it is given a form.

use super::{
    escape::inert_json,
    findings::{Finding, Harm},
    group::{by_frequency, by_scenario, counted, gather, some_of, tally, worst},
    merge::Column,
    record::{Excuse, Record, Status},
    result::{CheckResult, Moment, Report, Verdict},
    standing::NewsKind,
};
use crate::{rules, text::excerpt};

/// A heading and its items.
pub(super) type List = (&'static str, Vec<String>);

/// The results for one family of rules, or for one rule.
pub(super) struct Row<'a> {
    pub(super) name: &'a str,
    pub(super) checks: Vec<&'a CheckResult>,
}

impl<'a> Row<'a> {
    /// `results` by `name`, which gives a family or a rule, in the order of the table of rules.
    pub(super) fn all(
        results: impl IntoIterator<Item = &'a CheckResult>,
        name: impl Fn(&'a CheckResult) -> &'a str,
    ) -> Vec<Self> {
        let groups = gather(results, |check| name(check)).into_iter();
        let mut rows: Vec<_> = groups
            .map(|checks| Self {
                name: name(checks[0]),
                checks,
            })
            .collect();
        rows.sort_by_cached_key(|row| {
            let place = rules::ALL
                .iter()
                .position(|rule| rule.id == row.checks[0].rule);
            (place.unwrap_or(usize::MAX), row.name)
        });
        rows
    }

    /// One word for them all, and the verdict whose colour it takes. An excused check is no pass.
    pub(super) fn outcome(&self, record: &Record) -> (&'static str, Verdict) {
        let excuses = self.checks.iter().filter_map(|check| record.excuse(check));
        let others = self
            .checks
            .iter()
            .filter(|check| record.excuse(check).is_none());
        let verdict = others
            .map(|check| check.verdict)
            .max()
            .unwrap_or(Verdict::Unsupported);
        match excuses.map(|(excuse, _)| excuse).min() {
            Some(excuse) if verdict <= Verdict::Pass => (excuse.as_str(), Verdict::Unsupported),
            _ => (verdict.as_str(), verdict),
        }
    }

    /// What was judged, as in `3 of 4 rules: 1 fail, 7 pass`.
    pub(super) fn judged(&self) -> Option<String> {
        let tried = || {
            self.checks
                .iter()
                .filter(|check| check.verdict != Verdict::Unsupported)
        };
        tried().next()?;
        let rules = gather(&self.checks, |check| &check.rule);
        let is_judged =
            |check: &&&CheckResult| matches!(check.verdict, Verdict::Pass | Verdict::Fail);
        let judged = rules
            .iter()
            .filter(|same| same.iter().any(is_judged))
            .count();
        let counts = match tried()
            .filter_map(|check| check.exercised)
            .reduce(u64::saturating_add)
        {
            Some(times) => format!("exercised {}", counted(times as usize, "time")),
            None => tally(tried().map(|check| check.verdict)),
        };
        Some(match self.name.contains(['.', '/']) {
            true => counts,
            false => format!(
                "{judged} of {} judged: {counts}",
                counted(rules.len(), "rule")
            ),
        })
    }

    /// How many checks were unsupported, and the commonest reason.
    pub(super) fn not_judged(&self) -> Option<String> {
        let unsupported = self
            .checks
            .iter()
            .filter(|check| check.verdict == Verdict::Unsupported);
        let reasons = by_frequency(unsupported.clone().map(|check| check.reason.as_deref()));
        let why = excerpt(reasons.first()?.unwrap_or_default(), 120);
        let others = match reasons.len() - 1 {
            0 => String::new(),
            more => format!(" (and {})", counted(more, "other reason")),
        };
        Some(format!(
            "{} unsupported: {why}{others}",
            unsupported.count()
        ))
    }
}

/// For each family or rule that any column has, its results in each column.
pub(super) fn grid<'a>(
    columns: &'a [Column],
    name: impl Fn(&'a CheckResult) -> &'a str + Copy,
) -> Vec<(&'a str, Vec<Option<Row<'a>>>)> {
    let results = |column: &'a Column| &column.record.report.results;
    let mut rows: Vec<_> = columns
        .iter()
        .map(|column| Row::all(results(column), name))
        .collect();
    let mut cells = |name: &str| {
        rows.iter_mut()
            .map(|rows| rows.extract_if(.., |row| row.name == name).next())
            .collect()
    };
    let all = Row::all(columns.iter().flat_map(results), name);
    all.iter().map(|row| (row.name, cells(row.name))).collect()
}

/// The findings that are news, each cut down to the checks that nothing excuses.
pub(super) fn news<'a>(record: &Record, findings: &[Finding<'a>]) -> Vec<Finding<'a>> {
    let mut findings = findings.to_vec();
    for finding in &mut findings {
        finding
            .checks
            .retain(|check| record.excuse(check).is_none());
    }
    findings.retain(|finding| !finding.checks.is_empty());
    findings
}

/// Where a finding shows besides its first check, in one line.
pub(super) fn elsewhere(finding: &Finding) -> Option<String> {
    const NAMED: usize = 3;
    let (first, rest) = finding
        .checks
        .split_first()
        .filter(|(_, rest)| !rest.is_empty())?;
    let names = |name: fn(&CheckResult) -> Option<&str>| {
        let others = rest.iter().filter_map(|check| name(check));
        by_frequency(others.filter(|other| Some(*other) != name(first)))
    };
    let places = [
        ("on", names(|check| check.path.as_deref())),
        ("in", names(|check| Some(&check.scenario))),
        ("breaking", names(|check| Some(&check.rule))),
    ];
    let places = places.iter().filter(|(_, names)| !names.is_empty());
    let places = places.map(|(word, names)| format!("; {word} {}", some_of(names, NAMED)));
    Some(counted(rest.len(), "more check") + &places.collect::<String>())
}

/// How to make a run pass in spite of `finding`: what to do, and any lines of TOML to paste.
pub(super) fn acceptance(
    record: &Record,
    finding: &Finding,
) -> Option<(&'static str, Vec<String>)> {
    /// More checks than this are for `--update-baseline` to list.
    const LISTED: usize = 8;
    let quoted = |text: &str| inert_json(&serde_json::Value::from(text).to_string());
    let checks = Vec::from_iter(finding.checks.iter().filter(|c| record.counts_against(c)));
    let (first, why) = (checks.first()?, quoted(&finding.title));
    if record.baseline.is_none() {
        let rules = by_frequency(checks.iter().map(|check| check.rule.as_str()));
        let table = |rule| {
            let rule = format!("rule = {}", quoted(rule));
            ["[[by_design]]".to_owned(), rule, format!("why = {why}")]
        };
        let advice = match record.strict {
            true => "if it is meant, add this to your recipe or --baseline file, and drop --strict",
            false => "if it is meant, add this to your recipe or --baseline file",
        };
        return (finding.by_design.is_none())
            .then(|| (advice, rules.into_iter().flat_map(table).collect()));
    }
    let is_listed = (checks.iter()).any(|check| record.news(check) == Some(NewsKind::OtherHarm));
    // Only an update stores the case that a search needs in order to replay its failure.
    if checks.len() > LISTED || record.report.cases.is_some() || is_listed {
        return Some(("--update-baseline records it as known", Vec::new()));
    }
    let mut lines = vec![
        "[[known]]".to_owned(),
        format!("finding = {}", quoted(&finding.id)),
        format!("reason = {why}"),
        format!("harms = [\"{}\"]", Harm::of(first)),
        "checks = [".to_owned(),
    ];
    lines.extend(
        checks
            .iter()
            .map(|check| format!("  {},", quoted(&check.id))),
    );
    lines.push("]".to_owned());
    Some(("to live with it, add this to the baseline", lines))
}

/// The marked steps of a timeline and its `last` ones, each with how many were left out before it.
pub(super) fn abridged(timeline: &[Moment], last: usize) -> Vec<(usize, &Moment)> {
    let mut shown = Vec::new();
    let mut left_out = 0;
    for (index, moment) in timeline.iter().enumerate() {
        if moment.mark.is_none() && index + last < timeline.len() && timeline.len() > last + 1 {
            left_out += 1;
        } else {
            shown.push((std::mem::take(&mut left_out), moment));
        }
    }
    shown
}

/// How the run differs from its baseline.
pub(super) fn changes(record: &Record) -> [List; NewsKind::ALL.len()] {
    NewsKind::ALL.map(|kind| {
        let news = record.baseline.iter().flat_map(|standing| &standing.news);
        let ids = news
            .filter(|(_, news)| **news == kind)
            .map(|(id, _)| id.clone());
        (kind.explain(), ids.collect())
    })
}

/// The checks with this verdict, a line for each reason.
pub(super) fn reasons(record: &Record, verdict: Verdict) -> Vec<String> {
    let checks = record
        .report
        .results
        .iter()
        .filter(|check| check.verdict == verdict);
    let line = |same: &Vec<&CheckResult>| {
        let scenarios = by_frequency(same.iter().map(|check| check.scenario.as_str()));
        let why = same[0].reason.as_deref().unwrap_or_default();
        let accepted = record
            .excuse(same[0])
            .map(|(_, reason)| format!(" (accepted: {reason})"));
        let (count, scenarios) = (counted(same.len(), "check"), some_of(&scenarios, 3));
        format!(
            "{count} in {scenarios}: {why}{}",
            accepted.unwrap_or_default()
        )
    };
    gather(checks, |check| (&check.reason, record.excuse(check)))
        .iter()
        .map(line)
        .collect()
}

/// What bears on the verdicts but is none: uncalled tools, undeclared paths, notes, kept folders and slow scenarios.
pub(super) fn asides(report: &Report) -> [List; 5] {
    /// The slowest are worth naming only among more scenarios than this.
    const SLOWEST: usize = 5;
    let undeclared = report.undeclared.iter();
    let undeclared = undeclared.map(|(list, members)| format!("{list}: {}", members.join(", ")));
    let notes = gather(&report.notes, |note| *note);
    let kept = report
        .results
        .iter()
        .filter_map(|r| Some(format!("{}  {}", r.kept.as_ref()?, r.scenario)));
    let mut times = Vec::from_iter(&report.scenario_seconds);
    times.sort_by(|a, b| b.1.total_cmp(a.1));
    times.truncate(if times.len() > SLOWEST { SLOWEST } else { 0 });
    let uncalled = report.tools.iter().filter(|(_, was_called)| !**was_called);
    [
        (
            "Offered and never called, so not checked",
            uncalled.map(|(tool, _)| tool.clone()).collect(),
        ),
        ("Not declared, so not checked", undeclared.collect()),
        ("Notes", notes.iter().map(|same| same[0].clone()).collect()),
        (
            "Kept",
            gather(kept, String::clone)
                .iter()
                .map(|same| same[0].clone())
                .collect(),
        ),
        (
            "Slowest",
            times
                .iter()
                .map(|(id, seconds)| format!("{seconds:.1} s  {id}"))
                .collect(),
        ),
    ]
}

/// The word for how a run ends, the verdict whose colour it takes, and the reason.
pub(super) fn ending(record: &Record) -> (&'static str, Verdict, &'static str) {
    match record.status() {
        (Status::Clean, why) => ("ok", Verdict::Pass, why),
        (Status::Failed, why) => ("FAILED", Verdict::Fail, why),
        (Status::Unsettled, why) => ("UNSETTLED", Verdict::Inconclusive, why),
    }
}

/// The totals of a run, a line each.
pub(super) fn figures(record: &Record, findings: &[Finding]) -> Vec<String> {
    let report = &record.report;
    let count = |noun: &str, verdicts: Vec<Verdict>| match verdicts.len() {
        0 => format!("no {noun}s"),
        total => format!("{}: {}", counted(total, noun), tally(verdicts)),
    };
    let work = if let Some(cases) = report.cases {
        let (cases, seconds) = (
            counted(cases as usize, "case"),
            report.seconds.unwrap_or_default(),
        );
        let seed = report.seed.map(|seed| format!(", with --seed {seed}"));
        format!("{cases} in {seconds:.1} s{}", seed.unwrap_or_default())
    } else {
        count(
            "scenario",
            by_scenario(&report.results)
                .iter()
                .map(|all| worst(all))
                .collect(),
        )
    };
    let mut totals = vec![
        work,
        count("check", report.results.iter().map(|r| r.verdict).collect()),
    ];
    totals.extend((!findings.is_empty()).then(|| counted(findings.len(), "finding")));
    let shards: Vec<_> = record.shards.iter().map(ToString::to_string).collect();
    totals.extend((!shards.is_empty()).then(|| {
        format!(
            "shard {}",
            some_of(&Vec::from_iter(shards.iter().map(String::as_str)), 8)
        )
    }));

    let mut lines = vec![totals.join("; ")];
    if let Some(standing) = &record.baseline {
        let mut parts = vec![
            counted(standing.known.len(), "known failure"),
            counted(standing.news.len(), "change"),
        ];
        let accepted = report
            .results
            .iter()
            .filter(|r| matches!(record.excuse(r), Some((Excuse::Accepted, _))))
            .count();
        parts.extend((accepted > 0).then(|| format!("{accepted} inconclusive and accepted")));
        if let count @ 1.. = standing.unrecorded.len() {
            parts.push(format!(
                "{} not recorded (--update-baseline adds passes)",
                counted(count, "passing check")
            ));
        }
        lines.push(format!("baseline: {}", parts.join(", ")));
    }
    if !record.skip.is_empty() {
        let ids = Vec::from_iter(record.skipped.iter().map(String::as_str));
        let ids = if ids.is_empty() {
            "nothing".to_owned()
        } else {
            some_of(&ids, 8)
        };
        lines.push(format!(
            "left out by --skip {}: {ids}",
            record.skip.join(" ")
        ));
    }
    if let Some(why) = &report.stopped {
        let help = if report.unfinished.is_empty() {
            ""
        } else {
            "; `run --resume` completes a JSON report of it"
        };
        lines.push(format!("stopped: {why}{help}"));
    }
    lines
}
