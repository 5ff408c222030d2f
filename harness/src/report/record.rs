//! A report with what the command line adds to it, and the exit status that it earns.

use std::{collections::HashSet, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckResult, Report, Verdict, compare::Comparison, escape::inert_json, shard::Shard};
use crate::{LoadError, baseline::Standing, file, rules::Level, text::excerpt};

/// Many times the report of a subject that fails every check.
const MAX_BYTES: usize = 64 << 20;

/// What `--json` stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// The results.
    #[serde(flatten)]
    pub report: Report,
    /// A broken `should` rule fails the run.
    #[serde(default)]
    pub strict: bool,
    /// The arguments that selected the scenarios. None select all that are built in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selection: Vec<String>,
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
            strict: false,
            selection: Vec::new(),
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
        Ok(inert_json(&serde_json::to_string_pretty(self)?) + "\n")
    }

    /// The exit status, and the reason for it.
    pub fn status(&self) -> (Status, &'static str) {
        let results = &self.report.results;
        let any = |verdict| results.iter().any(|result| result.verdict == verdict);
        let mut failures = results
            .iter()
            .filter(|r| r.verdict == Verdict::Fail && !self.knows(r));
        if failures
            .clone()
            .any(|r| self.strict || r.level == Level::Must)
        {
            (Status::Failed, "a rule was broken")
        } else if self.baseline.as_ref().is_some_and(Standing::is_stale) {
            (
                Status::Failed,
                "the baseline is out of date; --update-baseline records these changes",
            )
        } else if any(Verdict::Error) {
            (Status::Unsettled, "the adapter broke")
        } else if self.report.stopped.is_some() {
            (Status::Unsettled, "the run is incomplete")
        } else if any(Verdict::Inconclusive) {
            (Status::Unsettled, "some checks were inconclusive")
        } else if !self.judged_anything() {
            (Status::Unsettled, "nothing was judged")
        } else if failures.next().is_some() {
            (
                Status::Clean,
                "only should-level rules were broken; --strict fails on those",
            )
        } else if any(Verdict::Fail) {
            (Status::Clean, "the baseline knows every failure")
        } else {
            (Status::Clean, "every check that was judged passed")
        }
    }

    pub(crate) fn judged_anything(&self) -> bool {
        let mut verdicts = self.report.results.iter().map(|result| result.verdict);
        verdicts.any(|verdict| matches!(verdict, Verdict::Pass | Verdict::Fail))
    }

    /// The baseline's reason for `result`, if it is a known failure.
    pub(crate) fn reason_known(&self, result: &CheckResult) -> Option<&str> {
        Some(self.baseline.as_ref()?.known.get(&result.id)?)
    }

    pub(crate) fn knows(&self, result: &CheckResult) -> bool {
        self.reason_known(result).is_some()
    }

    /// The subject's name and version.
    pub(crate) fn title(&self) -> String {
        let subject = &self.report.subject;
        format!("{} {}", subject.name, subject.version)
            .trim()
            .to_owned()
    }
}
