//! The search that serves the redactor, `.env` and run-request fuzzers.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use proptest::strategy::Strategy;

use super::{
    Options, Progress,
    budget::Budget,
    seed,
    strategy::{Generated, Shrinking, Trials},
    tally::{Failure, Tally},
};
use crate::{
    Subject,
    adapter::{Error, Identity, Result},
    component::{Bench, Check, Finding},
    interrupt,
    protocol::message::Parts,
    report::{Evidence, Judgement, Report},
    runner::Declared,
};

/// The longest that one failure is shrunk.
const SHRINK_TIME: Duration = Duration::from_secs(30);
/// How long shrinking may go on once the search's own time is up.
const SHRINK_OVERTIME: Duration = Duration::from_secs(2);

pub(super) fn search<T: Generated>(
    subject: &Subject,
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Report {
    let budget = Budget::new(options, T::DEFAULT_CASES);
    let scenario = format!("fuzz/{}", T::PART);
    let mut report = Report::new(Identity::unknown());
    match Declared::ask(subject) {
        Ok(Declared { identity, parts }) => {
            let search = Search {
                subject: &subject.clone().keep_scratch(false),
                options,
                progress,
                parts: &parts,
                scenario: &scenario,
                budget: &budget,
                tally: Mutex::new(Tally::<T>::new(&parts)),
            };
            if T::lacks_part(&parts).is_none() {
                report.notes = search.run();
            }
            report.subject = identity;
            search
                .tally()
                .report(&scenario, subject, options, &mut report);
        }
        Err(error) => {
            let broken = |&rule| Check::new(rule, None).result(&scenario, error.clone().into());
            report.results = T::RULES.iter().map(broken).collect();
        }
    }
    let texts = report.results.iter_mut().flat_map(|r| r.texts_mut());
    for text in texts.chain(&mut report.notes) {
        subject.hide_passed(text);
    }
    budget.sign(&mut report);
    report
}

struct Search<'a, T> {
    subject: &'a Subject,
    options: &'a Options,
    progress: &'a (dyn Fn(Progress) + Sync),
    parts: &'a Parts,
    scenario: &'a str,
    budget: &'a Budget,
    tally: Mutex<Tally<'a, T>>,
}

impl<'a, T: Generated> Search<'a, T> {
    /// Tries cases until the budget is spent, and returns the notes on the subject.
    fn run(&self) -> Vec<String> {
        thread::scope(|scope| {
            for _ in 1..self.options.jobs {
                scope.spawn(|| self.work(&mut None));
            }
            let mut bench = None;
            self.work(&mut bench);
            // Notes are a courtesy. A subject that cannot give them has shown that in its results.
            let notes = bench.and_then(|mut bench| bench.notes().ok());
            notes.unwrap_or_default()
        })
    }

    fn tally(&self) -> MutexGuard<'_, Tally<'a, T>> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, bench: &mut Option<Bench<T>>) {
        while let Some(index) = self.budget.next() {
            let trials = Trials::<T>::new(self.parts, index);
            let Ok(tree) = trials.new_tree(&mut seed::runner(self.options.seed, index)) else {
                continue;
            };
            let trial = tree.trial();
            let known = self.tally().failed_before(index);
            let outcome = self.judge(bench, trial, &known);
            if matches!(outcome, Err(Error::Interrupted)) {
                return;
            }
            let cases = self.budget.count(matches!(outcome, Err(Error::Broken(_))));
            let (news, progress) = {
                let mut tally = self.tally();
                (tally.record(index, trial, outcome), tally.progress(cases))
            };
            (self.progress)(progress);
            let stops = |(check, _): &(Check, _)| {
                let id = check.result(self.scenario, Judgement::Pass).id;
                self.options.stops_at(&id, check.rule.level)
            };
            if news.iter().any(stops) {
                self.budget.stop();
            }
            for (check, evidence) in news {
                let failure = self.shrink(bench, &check, trial.clone(), evidence);
                self.tally().shrunk(&check, index, failure);
            }
        }
    }

    /// Starts the subject if it is not running. One that breaks is ended, to be started anew.
    fn judge(
        &self,
        bench: &mut Option<Bench<T>>,
        trial: &T,
        known: &[Check],
    ) -> Result<Vec<Finding>> {
        let running = match bench {
            Some(running) => running,
            None => bench.insert(Bench::open(self.subject)?),
        };
        let outcome = running.judge(trial, known);
        if matches!(outcome, Err(Error::Broken(_))) {
            *bench = None;
        }
        outcome
    }

    fn fails(&self, bench: &mut Option<Bench<T>>, check: &Check, trial: &T) -> Option<Evidence> {
        let mut findings = self.judge(bench, trial, &[]).ok()?.into_iter();
        match findings.find(|found| found.check == *check)?.judgement {
            Judgement::Fail(evidence) => Some(*evidence),
            _ => None,
        }
    }

    fn shrink(
        &self,
        bench: &mut Option<Bench<T>>,
        check: &Check,
        trial: T,
        mut evidence: Evidence,
    ) -> Failure<T> {
        let started = Instant::now();
        let trial = Shrinking::new(trial, self.parts).shrink(|candidate| {
            let late = self.budget.overtime().is_some_and(|t| t > SHRINK_OVERTIME);
            if late || started.elapsed() > SHRINK_TIME || interrupt::requested() {
                return None;
            }
            let failed = self.fails(bench, check, candidate);
            Some(failed.map(|simpler| evidence = simpler).is_some())
        });
        if self.fails(&mut None, check, &trial).is_none() && !interrupt::requested() {
            let note = "this case did not fail again in a fresh process, so the failure \
                        depends on earlier cases or on chance";
            evidence.notes.push(note.to_owned());
        }
        Failure { trial, evidence }
    }
}
