//! Generated schedules of overlapping activities, judged by the model and shrunk.

mod complete;
mod edits;
mod finding;
mod generate;
mod ledger;
mod summary;
#[cfg(test)]
mod tests;
mod traits;

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use proptest::strategy::{Strategy, ValueTree};

use super::{Options, Progress, budget::Budget, choices::Choices, seed};
use crate::{
    Subject,
    adapter::{Error, Identity, runtime::Capabilities},
    engine::{self, Ruling, needs},
    file::{Header, header::Part},
    interrupt,
    report::{Judgement, Report},
    rules::Rule,
    runner::Declared,
    scenario::schedule::Schedule,
};
use ledger::Ledger;
use summary::Summary;

const DEFAULT_CASES: u64 = 500;
/// The case with this number, and each so many after it, holds [`STRESS`] activities open.
const FIRST_STRESS: u64 = 199;
const STRESS_EVERY: u64 = 5000;
const STRESS: usize = 1000;
/// How long shrinking may go on once the search's own time is up.
const SHRINK_OVERTIME: Duration = Duration::from_secs(3);

pub(super) fn search(
    subject: &Subject,
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Report {
    let budget = Budget::new(options, DEFAULT_CASES);
    let declared = Declared::ask(subject);
    let identity = declared.as_ref().map(|declared| declared.identity.clone());
    let mut report = Report::new(identity.unwrap_or_else(|_| Identity::unknown()));
    match declared
        .as_ref()
        .map_err(Error::clone)
        .and_then(Declared::runtime)
    {
        Ok(has) => {
            let search = Search {
                subject: &subject.clone().keep_scratch(false),
                has,
                options,
                progress,
                budget: &budget,
                ledger: Mutex::default(),
            };
            let reachable = reachable(has);
            thread::scope(|scope| {
                for _ in (0..options.jobs.max(1)).filter(|_| !reachable.is_empty()) {
                    scope.spawn(|| search.work());
                }
            });
            let ledger = &search.ledger();
            Summary {
                ledger,
                subject,
                has,
                options,
                reachable,
            }
            .write(&mut report);
            report.undeclared = needs::undeclared(has);
        }
        Err(error) => {
            let unjudged = |rule| summary::result(rule, None, error.clone().into());
            report.results = summary::runtime_rules().map(unjudged).collect();
        }
    }
    let texts = report
        .results
        .iter_mut()
        .flat_map(|result| result.texts_mut());
    texts
        .chain(&mut report.notes)
        .for_each(|text| subject.hide_passed(text));
    budget.sign(&mut report);
    report
}

/// Case number `index` of the search with this seed.
fn case(seed: u64, index: u64, has: &Capabilities, in_process: bool) -> Schedule {
    let stress = (index % STRESS_EVERY == FIRST_STRESS).then(|| generate::stress(STRESS, has));
    stress.flatten().unwrap_or_else(|| {
        let tree =
            generate::strategy(has, in_process, index).new_tree(&mut seed::runner(seed, index));
        tree.expect("the strategy rejects nothing").current()
    })
}

/// The rules that cases for this subject can test, going by a fixed sample that is not run.
fn reachable(has: &Capabilities) -> BTreeSet<&'static Rule> {
    const SAMPLE: u64 = 600;
    let all = summary::runtime_rules().count();
    let mut rules = BTreeSet::new();
    for index in (0..SAMPLE).filter(|&index| index != FIRST_STRESS) {
        rules.extend(case(0, index, has, false).rules());
        if rules.len() == all {
            break;
        }
    }
    rules
}

struct Search<'a> {
    subject: &'a Subject,
    has: &'a Capabilities,
    options: &'a Options,
    progress: &'a (dyn Fn(Progress) + Sync),
    budget: &'a Budget,
    ledger: Mutex<Ledger>,
}

impl Search<'_> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        loop {
            let ledger = self.ledger();
            // While there is both to do, shrinking and new cases share the time equally.
            let due = ledger.shrinking <= ledger.searching;
            // Whether a failure ends the search depends on the rule that shrinking puts it down to.
            let shrinks = ledger.has_work() && (due || self.options.fail_fast);
            drop(ledger);
            if !((shrinks && self.shrink()) || self.try_case() || self.shrink()) {
                return;
            }
        }
    }

    /// Whether there was a case left to try.
    fn try_case(&self) -> bool {
        let Some(index) = self.budget.next() else {
            return false;
        };
        let started = Instant::now();
        let case = case(
            self.options.seed,
            index,
            self.has,
            self.subject.is_in_process(),
        );
        let (judged, halt) = engine::search(&case, self.subject, self.has);
        let mut ledger = self.ledger();
        let broke = ledger.record(
            &case,
            &judged,
            halt.filter(|error| *error != Error::Interrupted),
        );
        ledger.searching += started.elapsed();
        (self.progress)(ledger.progress(self.budget.count(broke)));
        true
    }

    /// Whether there was a finding to work on, and time to do it.
    fn shrink(&self) -> bool {
        let late = self
            .budget
            .overtime()
            .is_some_and(|over| over > SHRINK_OVERTIME);
        if late || interrupt::requested() {
            return false;
        }
        let Some((index, mut finding)) = self.ledger().take() else {
            return false;
        };
        let started = Instant::now();
        finding.advance(self.subject, self.has);
        let id = summary::result(finding.rule, Some(&finding.symptom), Judgement::Pass).id;
        if finding.is_done() && self.options.stops_at(&id, finding.rule.level) {
            self.budget.stop();
        }
        let mut ledger = self.ledger();
        ledger.shrinking += started.elapsed();
        ledger.put_back(index, finding);
        true
    }
}

/// Makes one schedule of a coverage-guided fuzzer's input, runs it on `subject` and judges it.
///
/// The error says what failed or broke, and holds the schedule as a scenario file.
pub fn schedule_from_bytes(subject: &Subject, bytes: &[u8]) -> Result<(), String> {
    let declared = Declared::ask(subject).map_err(|error| error.to_string())?;
    let has = declared.runtime().map_err(|error| error.to_string())?;
    let case = generate::schedule(Choices::Bytes(bytes), has, subject.is_in_process(), 0);
    let (judged, halt) = engine::search(&case, subject, has);
    let mut troubles = judged.iter().filter_map(|judged| {
        let step = judged.step + 1;
        match (
            &judged.ruling,
            judged.check(&case).and_then(|check| check.rule),
        ) {
            (Ruling::Broken(breach), Some(rule)) => Some(format!(
                "step {step} breaks {}: {}",
                rule.id, breach.observed
            )),
            (Ruling::Open(Error::Broken(what)), _) => Some(format!("step {step}: {what}")),
            _ => None,
        }
    });
    let Some(trouble) = troubles.next().or(halt.map(|error| error.to_string())) else {
        return Ok(());
    };
    let header = Header::new("The rules hold for this generated case", Part::Runtime);
    Err(format!("{trouble}\n\n{}", case.to_toml(&header)))
}
