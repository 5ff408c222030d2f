//! Failing checks, grouped by cause. It is the one grouping that every reporter uses.

mod cause;
mod harm;
mod wording;

use std::{cmp::Reverse, collections::HashMap};

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use self::cause::Failure;
pub(crate) use self::harm::Harm;
use super::result::CheckResult;
use crate::rules::Level;

/// Failing checks that seem to have one cause.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Finding<'a> {
    /// What was at stake, what happened to it, and after `@` one path on which it showed.
    pub(crate) id: String,
    /// What happens, in one line.
    pub(crate) title: String,
    /// Who is harmed.
    pub(crate) harms: &'static str,
    /// The ids of its checks. The first is the plainest example.
    #[serde(serialize_with = "ids")]
    #[schemars(with = "Vec<String>")]
    pub(crate) checks: Vec<&'a CheckResult>,
    /// The reason, if the subject does this on purpose.
    pub(crate) by_design: Option<&'a str>,
}

impl Finding<'_> {
    /// The level of the gravest rule that it breaks.
    pub(crate) fn level(&self) -> Level {
        let levels = self.checks.iter().map(|check| check.level);
        levels.min().unwrap_or(Level::Must)
    }
}

fn ids<S: Serializer>(checks: &[&CheckResult], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(checks.iter().map(|check| &check.id))
}

/// The findings in `results`: leaks between holders first, then missing protections, then designs.
/// `by_design` gives the reason for a rule that is broken on purpose.
pub(crate) fn of<'a>(
    results: &'a [CheckResult],
    by_design: impl Fn(&str) -> Option<&'a str>,
) -> Vec<Finding<'a>> {
    let mut ranked = Vec::new();
    for mut failures in cause::group(results, by_design) {
        let symptom = failures.iter().map(|failure| failure.symptom).min();
        failures.sort_by_cached_key(|failure| {
            let Failure { check, .. } = *failure;
            let steps = check.evidence.as_ref().map(|e| e.timeline.len());
            let is_aside = Some(failure.symptom) != symptom || !failure.is_typical;
            (
                check.level,
                // A step that was written for the leak tells it best.
                check.id.contains(":anywhere:"),
                is_aside,
                steps.unwrap_or(usize::MAX),
                check.step_id(),
            )
        });
        let finding = describe(&failures);
        let size = Reverse(failures.len());
        ranked.push((
            (finding.by_design.is_some(), symptom, finding.level(), size),
            finding,
        ));
    }
    ranked.sort_by(|(a, first), (b, second)| {
        (a, &first.checks[0].id).cmp(&(b, &second.checks[0].id))
    });

    let mut uses: HashMap<String, usize> = HashMap::new();
    let unique = |(_, mut finding): (_, Finding<'a>)| {
        let uses = uses
            .entry(finding.id.clone())
            .and_modify(|n| *n += 1)
            .or_insert(1);
        if *uses > 1 {
            finding.id = format!("{}-{uses}", finding.id);
        }
        finding
    };
    ranked.into_iter().map(unique).collect()
}

/// `failures` have one cause, and the first is the example.
fn describe<'a>(failures: &[Failure<'a>]) -> Finding<'a> {
    let first = &failures[0];
    let mut id = first.kind.to_string();
    let mut title = wording::title(first.check, first.asset, first.symptom, first.is_typical);
    if let Some(secret_kind) = first.kind.secret_kind {
        title = format!("{title} ({secret_kind} secrets)");
    }
    if let Some(thing) = first.kind.thing {
        let rules = Vec::from_iter(failures.iter().map(|failure| failure.check.rule.as_str()));
        title = wording::title_of_thing(thing, &rules);
    }
    if let Some(path) = failures.iter().filter_map(Failure::path).min() {
        id = format!("{id}@{path}");
    }
    if let Some(source) = first.kind.missed {
        title = format!("{title}, if it comes from `{source}`");
    }
    Finding {
        id,
        title,
        harms: wording::harms(first.asset, first.symptom),
        checks: failures.iter().map(|failure| failure.check).collect(),
        by_design: first.kind.by_design,
    }
}

#[cfg(test)]
mod tests;
