//! Known failures, so that a run goes red only for news.

mod judge;
mod moved;
mod reasons;
mod replay;
mod update;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
};

use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

pub use replay::SavedCases;

use crate::{
    LoadError, file,
    file::Problem,
    report::{ByDesign, CheckResult, IdParts, findings::Harm},
    rules,
    text::excerpt,
};

/// The version of the baseline format.
const FORMAT: u32 = 1;
/// Room for some 200,000 checks.
const MAX_BYTES: usize = 16 << 20;

/// What an earlier run found, as a file that people annotate and commit.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// The file as it was read, whose comments an update keeps.
    text: String,
    known: BTreeMap<String, Known>,
    /// The reason of each `[[known]]` table, also of one that lists no check yet.
    reasons: Vec<String>,
    /// Checks that passed. They are listed so that one which stops being judged is noticed.
    passing: BTreeSet<String>,
    /// Globs over the ids of checks that may be inconclusive, each with its reason.
    inconclusive: Vec<(WildMatch, String)>,
    by_design: Vec<ByDesign>,
}

/// What the baseline says of one failing check.
#[derive(Clone, Debug)]
struct Known {
    reason: String,
    /// The kinds of harm that it is known to show. With none, it may show any.
    harms: BTreeSet<Harm>,
    case: Option<String>,
}

impl Known {
    fn explains(&self, failure: &CheckResult) -> bool {
        self.harms.is_empty() || self.harms.contains(&Harm::of(failure))
    }
}

#[derive(Deserialize)]
struct Version {
    format: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    known: Vec<Spanned<Entry>>,
    #[serde(default)]
    inconclusive: Vec<Inconclusive>,
    #[serde(default)]
    by_design: Vec<Spanned<ByDesign>>,
    /// For each scenario, what follows its id and a colon in its checks' ids.
    #[serde(default)]
    passing: BTreeMap<String, Vec<String>>,
}

/// A `[[known]]` table: one check, or the checks of one finding.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    check: Option<Spanned<String>>,
    finding: Option<String>,
    #[serde(default)]
    checks: Vec<Spanned<String>>,
    #[serde(default)]
    reason: String,
    harms: Option<BTreeSet<Harm>>,
    /// It tells a design from a broken promise for whoever reads the file.
    #[serde(rename = "by_design")]
    _by_design: Option<bool>,
    /// For a failure that a search found, the text of its shrunk scenario.
    case: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Inconclusive {
    check: Spanned<String>,
    reason: Spanned<String>,
}

impl Baseline {
    /// Reads a baseline file.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let text = file::read_text(path, MAX_BYTES)?;
        Self::parse(&text).map_err(|problem| problem.locate(&path.to_string_lossy(), &text))
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        // The version comes first: a newer file's keys would only be reported as unknown.
        if let Some(format) = toml::from_str::<Version>(text)?.format
            && *format.get_ref() != FORMAT
        {
            let message = format!(
                "this baseline has format {}, and this scopecheck reads format {FORMAT}; upgrade scopecheck",
                format.get_ref()
            );
            return Err(Problem::new(format.span(), message));
        }
        let file: File = toml::from_str(text)?;
        let (mut known, mut reasons) = (BTreeMap::new(), Vec::new());
        for entry in file.known {
            let (span, entry) = (entry.span(), entry.into_inner());
            let is_group = entry.finding.is_some() || !entry.checks.is_empty();
            if entry.check.is_none() && !is_group {
                return Err(Problem::new(span, "missing field `check`, or `finding`"));
            } else if is_group && (entry.check.is_some() || entry.case.is_some()) {
                let message = "`check` and `case` are for one check, not for a finding";
                return Err(Problem::new(span, message));
            }
            let named = entry.finding.as_deref().and_then(Harm::in_finding);
            let listed = Known {
                reason: entry.reason.clone(),
                harms: entry.harms.unwrap_or(BTreeSet::from_iter(named)),
                case: entry.case,
            };
            reasons.push(entry.reason);
            for id in entry.check.into_iter().chain(entry.checks) {
                if known.insert(id.get_ref().clone(), listed.clone()).is_some() {
                    let message = format!("`{}` is listed twice", excerpt(id.get_ref(), 200));
                    return Err(Problem::new(id.span(), message));
                }
            }
        }
        let accepted = file
            .inconclusive
            .iter()
            .map(|e| (e.reason.get_ref(), e.reason.span()));
        let marks = file.by_design.iter().map(|m| (&m.get_ref().why, m.span()));
        if let Some((_, span)) = accepted.chain(marks).find(|(why, _)| why.trim().is_empty()) {
            return Err(Problem::new(span, "this entry needs a reason"));
        }
        for mark in &file.by_design {
            check_rule_glob(&mark.get_ref().rule, mark.span())?;
        }
        for Inconclusive { check, .. } in &file.inconclusive {
            if let Some(parts) = IdParts::of(check.get_ref()) {
                check_rule_glob(parts.rule, check.span())?;
            }
        }
        let accept = |entry: Inconclusive| {
            (
                WildMatch::new(entry.check.get_ref()),
                entry.reason.into_inner(),
            )
        };
        let passing = file.passing.iter().flat_map(|(scenario, checks)| {
            checks
                .iter()
                .map(move |check| format!("{scenario}:{check}"))
        });
        // An entry that someone adds by hand outranks the record of a pass.
        let passing = passing.filter(|id| !known.contains_key(id)).collect();
        Ok(Self {
            text: text.to_owned(),
            known,
            reasons,
            passing,
            inconclusive: file.inconclusive.into_iter().map(accept).collect(),
            by_design: file
                .by_design
                .into_iter()
                .map(Spanned::into_inner)
                .collect(),
        })
    }

    /// The ids of the known failures.
    pub fn known(&self) -> BTreeSet<String> {
        self.known.keys().cloned().collect()
    }

    /// Whether it has an entry for some check of `scenario`.
    pub(crate) fn mentions(&self, scenario: &str) -> bool {
        let prefix = format!("{scenario}:");
        let mut ids = self.known.keys().chain(&self.passing);
        ids.any(|id| id.starts_with(&prefix))
    }
}

/// Refuses a glob that matches no rule. A scenario's own rules are not known here.
pub(crate) fn check_rule_glob(glob: &str, span: Range<usize>) -> Result<(), Problem> {
    let (matcher, ids) = (WildMatch::new(glob), rules::ALL.iter().map(|rule| rule.id));
    if glob.starts_with("custom.") || ids.clone().any(|id| matcher.matches(id)) {
        return Ok(());
    }
    Err(Problem::unknown(span, "rule", glob, &Vec::from_iter(ids)))
}

#[cfg(test)]
mod split_tests;
#[cfg(test)]
mod tests;
