//! Runs scenarios on a subject.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Instant,
};

use crate::{
    Subject,
    adapter::{Error, Identity, Result, runtime::Capabilities},
    declared::Declared,
    engine, fuzz, interrupt,
    report::{CheckResult, Report, Verdict},
    scenario::{Body, Scenario},
    slots::Slots,
    subject::ERRORS_IN_A_ROW,
};

/// Runs scenarios on one subject, each in a fresh process and scratch folder.
#[derive(Debug)]
pub struct Runner {
    subject: Subject,
    jobs: usize,
    declared: Result<Declared>,
}

impl Runner {
    /// Starts the subject once, to learn what it declares. If that fails, every check is an `error`.
    pub fn new(subject: Subject) -> Self {
        Self {
            declared: Declared::ask(&subject),
            subject,
            jobs: 1,
        }
    }

    /// Sets how many scenarios run at once. The default is one.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = jobs.max(1);
        if self.subject.overlaps_starts {
            self.subject.slots = Some(Slots::new(self.jobs));
            self.jobs *= 2;
        }
        self
    }

    /// Why the subject cannot run `scenario` at all, going by what it declares.
    pub fn unsupported(&self, scenario: &Scenario) -> Option<String> {
        let parts = &self.declared.as_ref().ok()?.parts;
        match &scenario.body {
            Body::Runtime(schedule) => match self.runtime() {
                Ok(has) => engine::unsupported(schedule, has),
                Err(error) => Some(error.to_string()),
            },
            Body::Cover(cover) => match self.runtime() {
                Ok(has) => fuzz::cover::unsupported(cover, has),
                Err(error) => Some(error.to_string()),
            },
            Body::Sweep(_) => match self.runtime() {
                Ok(has) => engine::sweep::unsupported(&self.subject, has),
                Err(error) => Some(error.to_string()),
            },
            Body::Component(case) => case.unsupported(parts),
        }
    }

    /// Runs `scenarios`. As each one ends, `done` is given its results.
    ///
    /// The report lists them in the order given, however many run at once.
    pub fn run(
        &self,
        scenarios: &[Scenario],
        done: impl FnMut(&Scenario, &[CheckResult]) + Send,
    ) -> Report {
        let (next, errors) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let finished = Mutex::new((done, BTreeMap::new()));
        let work = || {
            while errors.load(Ordering::SeqCst) < ERRORS_IN_A_ROW {
                let index = next.fetch_add(1, Ordering::SeqCst);
                let Some(scenario) = scenarios.get(index) else {
                    return;
                };
                let (mut notes, began) = (Vec::new(), Instant::now());
                let results = self.run_one(scenario, &mut notes);
                let seconds = began.elapsed().as_millis() as f64 / 1000.0;
                if interrupt::requested() {
                    return;
                }
                let mut finished = finished.lock().unwrap_or_else(PoisonError::into_inner);
                if results.iter().any(|r| r.verdict == Verdict::Error) {
                    errors.fetch_add(1, Ordering::SeqCst);
                } else if results.iter().any(|r| r.verdict != Verdict::Unsupported)
                    && errors.load(Ordering::SeqCst) < ERRORS_IN_A_ROW
                {
                    errors.store(0, Ordering::SeqCst);
                }
                finished.0(scenario, &results);
                finished.1.insert(index, (results, notes, seconds));
            }
        };
        thread::scope(|scope| {
            for _ in 0..self.jobs.min(scenarios.len()) {
                scope.spawn(work);
            }
        });

        let (_, mut finished) = finished
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let mut report = Report::new(self.identity());
        report.by_design.clone_from(&self.subject.by_design);
        if scenarios
            .iter()
            .any(|s| !matches!(s.body, Body::Component(_)))
        {
            report.undeclared = self
                .runtime()
                .map(engine::needs::undeclared)
                .unwrap_or_default();
        }
        let left = scenarios.len() - finished.len();
        if left > 0 {
            let why = if interrupt::requested() {
                "interrupted".to_owned()
            } else {
                format!("the adapter broke in {ERRORS_IN_A_ROW} scenarios in a row")
            };
            report.stopped = Some(format!("{why}; {left} of {} did not run", scenarios.len()));
        }
        for (index, scenario) in scenarios.iter().enumerate() {
            let id = scenario.id().to_owned();
            if let Some((results, notes, seconds)) = finished.remove(&index) {
                report.results.extend(results);
                report.notes.extend(notes);
                report.scenario_seconds.insert(id, seconds);
            } else {
                report.unfinished.insert(id);
            }
        }
        report
    }

    /// The name and version that the subject gave. They are unknown if it did not start.
    pub fn identity(&self) -> Identity {
        let declared = self.declared.as_ref();
        declared.map_or_else(|_| Identity::unknown(), |d| d.identity.clone())
    }

    fn runtime(&self) -> Result<&Capabilities> {
        self.declared.as_ref().map_err(Error::clone)?.runtime()
    }

    fn run_one(&self, scenario: &Scenario, notes: &mut Vec<String>) -> Vec<CheckResult> {
        let mut results = match &scenario.body {
            Body::Runtime(schedule) => {
                engine::run(scenario.id(), schedule, &self.subject, self.runtime())
            }
            Body::Cover(cover) => {
                fuzz::cover::run(scenario.id(), cover, &self.subject, self.runtime())
            }
            Body::Sweep(part) => {
                engine::sweep::run(scenario.id(), *part, &self.subject, self.runtime(), notes)
            }
            Body::Component(case) => case.run(scenario.id(), &self.subject, notes),
        };
        for result in &mut results {
            result.texts_mut().for_each(|t| self.subject.hide_passed(t));
            if let Some(evidence) = &mut result.evidence {
                evidence.again = Some(self.subject.again(&scenario.origin) + " --keep");
            }
        }
        notes.iter_mut().for_each(|t| self.subject.hide_passed(t));
        results
    }
}
