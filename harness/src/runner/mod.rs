//! Runs scenarios on a subject.

mod plan;
mod shared;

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
    baseline::Baseline,
    declared::Declared,
    engine::{self, Start},
    fuzz, interrupt,
    report::{CheckResult, Report, Verdict},
    scenario::{Body, Scenario},
    subject::ERRORS_IN_A_ROW,
    sync::lock,
};
use shared::Sharing;

/// Runs scenarios on one subject. Built-in scenarios whose set-ups can be joined share a process.
#[derive(Debug)]
pub struct Runner {
    subject: Subject,
    declared: Result<Declared>,
    is_fresh: bool,
    baseline: Baseline,
}

impl Runner {
    /// Starts the subject once, to learn what it declares. If that fails, every check is an `error`.
    pub fn new(subject: Subject) -> Self {
        Self {
            declared: Declared::ask(&subject),
            subject,

            is_fresh: false,
            baseline: Baseline::default(),
        }
        .jobs(1)
    }

    /// Sets how many scenarios run at once. The default is one.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.subject.limit_to(jobs.max(1));
        self
    }

    /// Gives every scenario a process and a scratch folder of its own.
    #[must_use]
    pub fn fresh(mut self, fresh: bool) -> Self {
        self.is_fresh = fresh;
        self
    }

    /// Spares what `baseline` expects from being confirmed in a fresh process. Outside the stable API.
    #[doc(hidden)]
    #[must_use]
    pub fn expecting(mut self, baseline: &Baseline) -> Self {
        self.baseline = baseline.clone();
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

    /// How long `scenario` takes beside others, roughly. Outside the stable API.
    #[doc(hidden)]
    pub fn effort(&self, scenario: &Scenario) -> u32 {
        match &scenario.body {
            _ if self.unsupported(scenario).is_some() => 0,
            Body::Cover(_) => 8,
            _ => 1,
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
        let shares = !self.is_fresh && self.subject.can_share_starts();
        let groups = plan::groups(scenarios, self.runtime().ok().filter(|_| shares));
        let sharing = Sharing::default();
        let run_group = |group: &[usize]| {
            let members = Vec::from_iter(group.iter().map(|&index| &scenarios[index]));
            let tenants = members.iter().filter_map(|it| plan::schedule_of(it));
            let mut start = Start::of(tenants.filter(|_| group.len() > 1));
            // The place of the first scenario that the running process has served.
            let mut first = 0;
            for (place, (&index, scenario)) in group.iter().zip(&members).enumerate() {
                if errors.load(Ordering::SeqCst) >= ERRORS_IN_A_ROW || interrupt::requested() {
                    return;
                }
                start.turn_to(place);
                if !start.is_running() {
                    first = place;
                }
                let (mut notes, began) = (Vec::new(), Instant::now());
                let results = sharing.run(self, &members[first..=place], &mut start, &mut notes);
                let seconds = began.elapsed().as_millis() as f64 / 1000.0;
                if interrupt::requested() {
                    return;
                }
                let mut finished = lock(&finished);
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
        let overlaps = self.subject.overlaps_starts;
        let work = || {
            loop {
                // Where starts overlap, a copy takes its slot once it has started.
                let _slot = (!overlaps).then(|| self.subject.slots.take());
                match groups.get(next.fetch_add(1, Ordering::SeqCst)) {
                    Some(group) => run_group(group),
                    None => return,
                }
            }
        };
        let has_spares = overlaps || self.subject.slots.has_spares;
        let threads = self.subject.slots.count * if has_spares { 2 } else { 1 };
        thread::scope(|scope| {
            for _ in 0..threads.min(scenarios.len()) {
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
        let late = sharing.after_others(self, &report.results, &mut report.notes);
        report.results.extend(late);
        report.tools.clone_from(&lock(&self.subject.tools));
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

    fn run_one(
        &self,
        scenario: &Scenario,
        start: &mut Start,
        notes: &mut Vec<String>,
    ) -> Vec<CheckResult> {
        let mut results = match &scenario.body {
            Body::Runtime(schedule) => engine::run(
                scenario.id(),
                schedule,
                &self.subject,
                self.runtime(),
                start,
            ),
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
