//! Records for tests.

use super::{CheckResult, Judgement, Report, Verdict, record::Record};
use crate::{adapter::Identity, rules::Rule};

/// A record of checks with these ids and verdicts.
pub(crate) fn record(checks: &[(&str, Verdict)]) -> Record {
    let mut report = Report::new(Identity::new("sample", "1"));
    for &(id, verdict) in checks {
        let parts: Vec<_> = id.split([':', '@']).collect();
        let (rule, path) = (Rule::find(parts[2]).unwrap(), parts.get(3).copied());
        let mut result = CheckResult::new(parts[0], parts[1], rule, path, Judgement::Pass);
        result.verdict = verdict;
        report.results.push(result);
    }
    Record::new(report)
}
