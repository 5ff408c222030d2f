//! A report with what the command line adds to it, and the exit status that it earns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckResult, Report, Verdict};
use crate::rules::Level;

/// What `--json` stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    #[serde(flatten)]
    pub report: Report,
    /// A broken `should` rule fails the run.
    #[serde(default)]
    pub strict: bool,
}

/// How a run ends. The number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Clean = 0,
    Failed = 1,
    Unsettled = 3,
}

impl Record {
    pub fn new(report: Report, strict: bool) -> Self {
        Self { report, strict }
    }

    /// The exit status, and the reason for it.
    pub fn status(&self) -> (Status, &'static str) {
        let results = &self.report.results;
        let any = |verdict| results.iter().any(|result| result.verdict == verdict);
        if results.iter().any(|result| self.fails_the_run(result)) {
            (Status::Failed, "a rule was broken")
        } else if any(Verdict::Error) {
            (Status::Unsettled, "the adapter broke")
        } else if self.report.stopped.is_some() {
            (Status::Unsettled, "the run is incomplete")
        } else if any(Verdict::Inconclusive) {
            (Status::Unsettled, "some checks were inconclusive")
        } else if !any(Verdict::Pass) && !any(Verdict::Fail) {
            (Status::Unsettled, "nothing was judged")
        } else if any(Verdict::Fail) {
            (
                Status::Clean,
                "only `should` rules were broken; --strict fails on those",
            )
        } else {
            (Status::Clean, "every check that was judged passed")
        }
    }

    pub(crate) fn fails_the_run(&self, result: &CheckResult) -> bool {
        result.verdict == Verdict::Fail && (self.strict || result.level == Level::Must)
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}
