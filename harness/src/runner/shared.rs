//! Keeps a shared start from changing a verdict.
//!
//! What goes wrong in a shared process is tried again in a fresh one, whose results count. A failure
//! that shows only after other scenarios is a finding of its own.

use std::{
    collections::HashSet,
    sync::{Mutex, PoisonError},
};

use super::{Runner, plan::schedule_of};
use crate::{
    engine::{AFTER_OTHERS, ANYWHERE, Start},
    interrupt,
    report::{CheckResult, IdParts, Verdict, findings::Harm},
    scenario::Scenario,
    sync::lock,
};

/// How many starts may go into finding the scenarios that a failure needs.
const SHRINK_STARTS: usize = 10;

/// What the jobs of one run learn about their shared starts.
#[derive(Default)]
pub(super) struct Sharing<'a> {
    /// The rules and the harms that fresh processes have shown.
    confirmed: Mutex<HashSet<(String, Harm)>>,
    suspects: Mutex<Vec<Suspect<'a>>>,
}

/// A failure of the last of `scenarios` that it does not show on its own.
struct Suspect<'a> {
    scenarios: Vec<&'a Scenario>,
    failure: CheckResult,
}

impl<'a> Sharing<'a> {
    /// Runs the last of `scenarios`, whose turn it is in `start`.
    pub(super) fn run(
        &self,
        runner: &Runner,
        scenarios: &[&'a Scenario],
        start: &mut Start,
        notes: &mut Vec<String>,
    ) -> Vec<CheckResult> {
        let (scenario, is_fresh) = (scenarios[scenarios.len() - 1], start.is_fresh());
        let mut results = runner.run_one(scenario, start, notes);
        let mut suspects = Vec::from_iter(results.extract_if(.., |it| has_step(it, AFTER_OTHERS)));
        // Where an earlier scenario's value shows, it may stand in the place of one of this scenario's own.
        let has_leftovers = !suspects.is_empty();
        let needs_fresh =
            has_leftovers || (!is_fresh && results.iter().any(|it| self.is_doubtful(runner, it)));
        if needs_fresh && !interrupt::requested() {
            start.make_room(&runner.subject);
            let fresh = runner.run_one(scenario, &mut start.for_second_run(), notes);
            let mut shared = std::mem::replace(&mut results, fresh);
            shared.retain(|it| {
                !results
                    .iter()
                    .any(|own| (&own.id, own.verdict) == (&it.id, it.verdict))
            });
            if has_leftovers || !shared.is_empty() {
                start.stop();
            }
            suspects.extend(shared.into_iter().filter(|it| it.verdict == Verdict::Fail));
        }
        if results.iter().any(is_unsettled) {
            start.stop();
        }
        if is_fresh || needs_fresh {
            let failures = results.iter().filter(|it| it.verdict == Verdict::Fail);
            lock(&self.confirmed).extend(failures.map(|it| (it.rule.clone(), Harm::of(it))));
        }
        let suspect = |failure| Suspect {
            scenarios: scenarios.to_vec(),
            failure,
        };
        lock(&self.suspects).extend(suspects.into_iter().map(suspect));
        results
    }

    /// Whether `result` might be due to what other scenarios have left behind.
    fn is_doubtful(&self, runner: &Runner, result: &CheckResult) -> bool {
        // A scenario's own canary was seen, in a way that the recipe expects or a fresh process has shown.
        let is_known_gap = || {
            let harm = Harm::of(result);
            let is_of_canary = harm.is_of_masking() || has_step(result, ANYWHERE);
            let is_meant = (runner.subject.by_design.iter()).any(|it| it.covers(&result.rule));
            is_of_canary
                && harm.is_a_sighting()
                && (is_meant || lock(&self.confirmed).contains(&(result.rule.clone(), harm)))
        };
        let is_trouble =
            is_unsettled(result) || (result.verdict == Verdict::Fail && !is_known_gap());
        is_trouble && !runner.baseline.expects(result)
    }

    /// One failure for each rule that is broken only after other scenarios, and in none of `results`.
    pub(super) fn after_others(
        self,
        runner: &Runner,
        results: &[CheckResult],
        notes: &mut Vec<String>,
    ) -> Vec<CheckResult> {
        let mut suspects = self
            .suspects
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        suspects.sort_by_key(|it| (it.scenarios.len(), it.failure.id.clone()));
        let failures = results.iter().filter(|it| it.verdict == Verdict::Fail);
        let mut told = HashSet::<String>::from_iter(failures.map(|it| it.rule.clone()));
        suspects.retain(|it| {
            !runner.baseline.knows_rule(&it.failure.rule) && told.insert(it.failure.rule.clone())
        });
        suspects
            .into_iter()
            .filter_map(|it| it.shrunk(runner, notes))
            .collect()
    }
}

impl<'a> Suspect<'a> {
    /// The failure, with as few of the earlier scenarios as it needs.
    fn shrunk(mut self, runner: &Runner, notes: &mut Vec<String>) -> Option<CheckResult> {
        let repeats = self.repeats_in(runner, self.scenarios.clone());
        if !repeats && !Harm::of(&self.failure).is_a_sighting() {
            notes.push(format!(
                "{} failed once in a shared process, and not when that was repeated",
                self.failure.id
            ));
            return None;
        }
        let (mut size, mut starts) = (self.scenarios.len() / 2, 0);
        while repeats && size > 0 {
            let mut from = 0;
            while from + size < self.scenarios.len() && starts < SHRINK_STARTS {
                let mut fewer = self.scenarios.clone();
                fewer.drain(from..from + size);
                starts += 1;
                if fewer.len() == 1 || !self.repeats_in(runner, fewer) {
                    from += size;
                }
            }
            size /= 2;
        }
        let Self {
            scenarios,
            mut failure,
        } = self;
        let again = runner
            .subject
            .again_with(&Vec::from_iter(scenarios.iter().map(|it| &*it.origin)));
        failure.id = format!("{}:{AFTER_OTHERS}:{}", failure.scenario, failure.rule);
        let earlier = Vec::from_iter(scenarios[..scenarios.len() - 1].iter().map(|it| it.id()));
        let evidence = failure.evidence.as_mut()?;
        evidence.again = Some(again);
        evidence.notes.push(match earlier.is_empty() {
            true => "it shows only beside the profiles and secrets of other scenarios".to_owned(),
            false => format!(
                "it shows only in a process that has run {}",
                earlier.join(", ")
            ),
        });
        evidence
            .notes
            .extend((!repeats).then(|| "it did not show in a second try".to_owned()));
        Some(failure)
    }

    /// Whether the last of `scenarios` breaks the rule after the others. If so, they take the place of its own.
    fn repeats_in(&mut self, runner: &Runner, scenarios: Vec<&'a Scenario>) -> bool {
        let mut start = Start::of(scenarios.iter().filter_map(|it| schedule_of(it)));
        let mut results = Vec::new();
        for (place, scenario) in scenarios
            .iter()
            .enumerate()
            .take_while(|_| !interrupt::requested())
        {
            start.turn_to(place);
            results = runner.run_one(scenario, &mut start, &mut Vec::new());
        }
        let is_same = |it: &CheckResult| {
            it.verdict == Verdict::Fail
                && (&it.scenario, &it.rule) == (&self.failure.scenario, &self.failure.rule)
        };
        let failure = results.into_iter().find(is_same);
        failure
            .map(|failure| *self = Self { scenarios, failure })
            .is_some()
    }
}

fn has_step(result: &CheckResult, step: &str) -> bool {
    IdParts::of(&result.id).is_some_and(|parts| parts.step == step)
}

fn is_unsettled(result: &CheckResult) -> bool {
    matches!(result.verdict, Verdict::Inconclusive | Verdict::Error)
}
