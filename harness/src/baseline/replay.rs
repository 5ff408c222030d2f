//! Settles the known failures that a search did not come upon.

use std::slice;

use super::Baseline;
use crate::{
    LoadError, Runner, Scenario, Subject,
    fuzz::Target,
    report::{CheckResult, IdParts, Report, Verdict},
    rules::Rule,
    scenario::Skip,
};

/// A race does not show every time, so a case must pass this often to count as mended.
const REPLAYS: usize = 10;

/// The shrunk cases that a baseline holds for one target of `fuzz`.
pub struct SavedCases(Vec<SavedCase>);

struct SavedCase {
    id: String,
    search: String,
    rule: &'static Rule,
    path: Option<String>,
    scenario: Scenario,
}

impl Baseline {
    /// Reads the cases now, so that a damaged one is refused before a long search.
    pub fn saved_cases(&self, target: Target, skip: &Skip) -> Result<SavedCases, LoadError> {
        let search = format!("fuzz/{target}");
        let mut cases = Vec::new();
        for (id, entry) in &self.known {
            if let Some(IdParts {
                scenario,
                rule,
                path,
                ..
            }) = IdParts::of(id)
                && scenario == search
                && !skip.matches(rule)
                && let Some(rule) = Rule::find(rule)
                && let Some(text) = &entry.case
            {
                let name = format!("the baseline's case for {id}");
                let scenario = Scenario::parse(&name, text)?;
                if !scenario.rules().contains(&rule) {
                    return Err(LoadError::new(
                        name,
                        format!("it does not check {}", rule.id),
                    ));
                }
                cases.push(SavedCase {
                    id: id.clone(),
                    search: search.clone(),
                    rule,
                    path: path.map(str::to_owned),
                    scenario,
                });
            }
        }
        Ok(SavedCases(cases))
    }
}

impl SavedCases {
    /// Replays each case whose failure is not in `report`, and puts the verdict there.
    pub fn replay(&self, subject: &Subject, report: &mut Report) {
        let mut runner = None;
        for case in &self.0 {
            let place = report
                .results
                .iter()
                .position(|result| result.id == case.id);
            let searched = place.map(|place| &report.results[place]);
            if searched.is_some_and(|r| matches!(r.verdict, Verdict::Fail | Verdict::Error)) {
                continue;
            }
            let runner = runner.get_or_insert_with(|| Runner::new(subject.clone()));
            let Some(mut result) = case.replay(runner) else {
                // A pass of the search alone would be taken for a mended failure.
                place.map(|place| report.results.remove(place));
                continue;
            };
            result.exercised = searched.and_then(|result| result.exercised);
            report.notes.push(format!(
                "the search did not fail {}; its case in the baseline gave `{}`",
                case.id, result.verdict
            ));
            match place {
                Some(place) => report.results[place] = result,
                None => report.results.push(result),
            }
        }
    }
}

impl SavedCase {
    /// The result under the entry's id, unless the replay was interrupted.
    fn replay(&self, runner: &Runner) -> Option<CheckResult> {
        let mut result = self.replay_once(runner)?;
        for _ in 1..REPLAYS {
            if result.verdict == Verdict::Pass {
                result = self.replay_once(runner)?;
            }
        }
        result.replayed = true;
        result.id.clone_from(&self.id);
        result.scenario.clone_from(&self.search);
        if let Some(evidence) = &mut result.evidence {
            evidence.again = None;
        }
        Some(result)
    }

    fn replay_once(&self, runner: &Runner) -> Option<CheckResult> {
        let mut results = runner
            .run(slice::from_ref(&self.scenario), |_, _| {})
            .results;
        results.retain(|result| result.rule == self.rule.id);
        if self.path.is_some() && results.iter().any(|result| result.path == self.path) {
            results.retain(|result| result.path == self.path);
        }
        results.into_iter().max_by_key(|result| result.verdict)
    }
}
