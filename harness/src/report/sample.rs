//! Records for tests.

use super::{
    record::Record,
    result::{CheckResult, IdParts, Judgement, Report, Verdict},
};
use crate::{
    adapter::Identity,
    rules::{self, Rule},
};

/// A record of checks with these ids and verdicts.
pub(crate) fn record(checks: &[(&str, Verdict)]) -> Record {
    let mut report = Report::new(Identity::new("sample", "1"));
    for &(id, verdict) in checks {
        let parts = IdParts::of(id).unwrap();
        let rule = Rule::find(parts.rule).unwrap_or(rules::ALL[0]);
        let mut result = CheckResult::new(
            parts.scenario,
            parts.step,
            rule,
            parts.path,
            Judgement::Pass,
        );
        (result.id, result.rule, result.verdict) = (id.to_owned(), parts.rule.to_owned(), verdict);
        report.results.push(result);
    }
    Record::new(report)
}
