//! A report with what the command line adds to it, and the exit status that it earns.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    compare::Comparison,
    escape::inert_json,
    findings::{self, Finding},
    result::{CheckResult, Report, Verdict},
    shard::Shard,
    standing::{NewsKind, Standing},
};
use crate::{LoadError, file, rules::Level, text::excerpt};

/// Many times the report of a subject that fails every check.
const MAX_BYTES: usize = 64 << 20;

/// A report, and how it was asked for and judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// The results.
    #[serde(flatten)]
    pub report: Report,
    /// A digest of each thing that made the subject what it was, such as `recipe` or
    /// `variable NAME`. Results are joined only if these are the same.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fingerprint: BTreeMap<String, String>,
    /// A broken `should` rule fails the run.
    #[serde(default)]
    pub strict: bool,
    /// The arguments that selected the scenarios. None select all that are built in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selection: Vec<String>,
    /// The globs that `--skip` gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip: Vec<String>,
    /// The ids of the scenarios and rules that they left out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub skipped: BTreeSet<String>,
    /// The shards that it holds, unless it holds the whole run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<Shard>,
    /// How it stands against `--baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) baseline: Option<Standing>,
    /// From `scopecheck report`, how each subject or release differs from the one before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) comparisons: Vec<Comparison>,
}

/// What `--json` stores.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Stored<'a> {
    #[serde(flatten)]
    record: &'a Record,
    /// The failing checks by cause, the gravest first. Each is in exactly one finding.
    #[serde(default)]
    findings: Vec<Finding<'a>>,
}

words! {
    /// Why a check that did not pass leaves the exit status alone.
    Excuse {
        /// The baseline lists the failure.
        Known = "known",
        /// The rule is broken on purpose.
        ByDesign = "by design",
        /// The baseline accepts that the check is inconclusive.
        Accepted = "accepted",
    }
}

/// How a run ends. The number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// No rule that counts was broken.
    Clean = 0,
    /// A rule was broken, or the baseline is out of date.
    Failed = 1,
    /// Too little was learned to say either.
    Unsettled = 3,
}

impl Record {
    /// The record of a whole run, with no baseline.
    pub fn new(report: Report) -> Self {
        Self {
            report,
            fingerprint: BTreeMap::new(),
            strict: false,
            selection: Vec::new(),
            skip: Vec::new(),
            skipped: BTreeSet::new(),
            shards: Vec::new(),
            baseline: None,
            comparisons: Vec::new(),
        }
    }

    /// Reads a file that `--json` wrote.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let refuse = |why: String| LoadError::new(path.display(), why);
        let malformed = |error: serde_json::Error| {
            let cause = excerpt(&error.to_string(), 300);
            refuse(format!("it is not a report from `--json`: {cause}"))
        };
        let text = file::read_text(path, MAX_BYTES)?;
        let Version { format } = serde_json::from_str(&text).map_err(malformed)?;
        if format != Report::FORMAT {
            return Err(refuse(format!(
                "this report has format {format}, and this scopecheck reads format {}; upgrade scopecheck",
                Report::FORMAT
            )));
        }
        let record: Self = serde_json::from_str(&text).map_err(malformed)?;
        let mut ids = HashSet::new();
        match record.report.results.iter().find(|r| !ids.insert(&r.id)) {
            Some(twice) => Err(refuse(format!(
                "it has two results for `{}`",
                excerpt(&twice.id, 200)
            ))),
            None => Ok(record),
        }
    }

    /// The text that `--json` writes.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let stored = Stored {
            record: self,
            findings: self.findings(),
        };
        Ok(inert_json(&serde_json::to_string_pretty(&stored)?) + "\n")
    }

    pub(crate) fn findings(&self) -> Vec<Finding<'_>> {
        findings::of(&self.report.results, |rule| self.by_design(rule))
    }

    /// The title of each finding that fails the run.
    pub fn news_titles(&self) -> Vec<String> {
        let mut findings = self.findings();
        findings.retain(|it| it.checks.iter().any(|check| self.counts_against(check)));
        findings.into_iter().map(|it| it.title).collect()
    }

    /// The exit status, and the reason for it.
    pub fn status(&self) -> (Status, &'static str) {
        use Status::{Clean, Failed, Unsettled};
        let results = || self.report.results.iter();
        let any = |verdict| results().any(|r| r.verdict == verdict && self.excuse(r).is_none());
        let excused =
            |how| results().any(|r| self.excuse(r).is_some_and(|(found, _)| found == how));
        if results().any(|r| r.verdict == Verdict::Fail && self.counts_against(r)) {
            (Failed, "a rule was broken")
        } else if self.baseline.as_ref().is_some_and(|s| !s.news.is_empty()) {
            (
                Failed,
                "the baseline is out of date; --update-baseline records these changes",
            )
        } else if any(Verdict::Error) {
            (Unsettled, "the adapter broke")
        } else if self.report.stopped.is_some() {
            (Unsettled, "the run is incomplete")
        } else if any(Verdict::Inconclusive) {
            (Unsettled, "some checks were inconclusive")
        } else if !self.judged_anything() {
            (Unsettled, "nothing was judged")
        } else if any(Verdict::Fail) {
            (
                Clean,
                "only should-level rules were broken; --strict fails on those",
            )
        } else if excused(Excuse::ByDesign) {
            (
                Clean,
                "rules were broken by design; --strict fails on those",
            )
        } else if excused(Excuse::Known) {
            (Clean, "the baseline knows every failure")
        } else {
            (Clean, "every check that was judged passed")
        }
    }

    /// Whether `check` by itself keeps the exit status from being 0.
    pub(crate) fn counts_against(&self, check: &CheckResult) -> bool {
        match check.verdict {
            Verdict::Pass | Verdict::Unsupported => false,
            Verdict::Fail if self.news(check).is_some() => true,
            Verdict::Fail if check.level == Level::Should && !self.strict => false,
            Verdict::Fail | Verdict::Inconclusive | Verdict::Error => self.excuse(check).is_none(),
        }
    }

    /// How `check` differs from the baseline. Nothing excuses that.
    pub(crate) fn news(&self, check: &CheckResult) -> Option<NewsKind> {
        self.baseline.as_ref()?.news.get(&check.id).copied()
    }

    /// What excuses a failing or inconclusive check, and the reason that was given.
    pub(crate) fn excuse(&self, check: &CheckResult) -> Option<(Excuse, &str)> {
        let standing = self.baseline.as_ref();
        match check.verdict {
            _ if self.news(check).is_some() => None,
            Verdict::Fail => match standing.and_then(|s| s.known.get(&check.id)) {
                Some(reason) => Some((Excuse::Known, reason)),
                None if self.strict => None,
                None => Some((Excuse::ByDesign, self.by_design(&check.rule)?)),
            },
            Verdict::Inconclusive => Some((Excuse::Accepted, standing?.accepted.get(&check.id)?)),
            Verdict::Pass | Verdict::Unsupported | Verdict::Error => None,
        }
    }

    /// The reason, if the subject or the baseline says that `rule` is broken on purpose.
    pub(crate) fn by_design(&self, rule: &str) -> Option<&str> {
        let of_baseline = self.baseline.iter().flat_map(|s| &s.by_design);
        let mut marks = of_baseline.chain(&self.report.by_design);
        Some(&marks.find(|mark| mark.covers(rule))?.why)
    }

    pub(crate) fn judged_anything(&self) -> bool {
        let mut verdicts = self.report.results.iter().map(|result| result.verdict);
        verdicts.any(|verdict| matches!(verdict, Verdict::Pass | Verdict::Fail))
    }

    /// The subject's name and version.
    pub fn title(&self) -> String {
        let subject = &self.report.subject;
        format!("{} {}", subject.name, subject.version)
            .trim()
            .to_owned()
    }
}
