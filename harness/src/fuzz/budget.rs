//! Hands out case numbers until a search should end.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    time::{Duration, Instant},
};

use super::Options;
use crate::{interrupt, report::Report, runner::ERRORS_IN_A_ROW};

/// What is left of a search. Its threads share one.
pub(super) struct Budget {
    seed: u64,
    cases: u64,
    time: Option<Duration>,
    started: Instant,
    next: AtomicU64,
    tried: AtomicU64,
    errors: AtomicUsize,
    gave_up: AtomicBool,
    stopped: AtomicBool,
}

impl Budget {
    /// `default_cases` holds if `options` bound neither the cases nor the time.
    pub(super) fn new(options: &Options, default_cases: u64) -> Self {
        let unstated = options.time.map_or(default_cases, |_| u64::MAX);
        Self {
            seed: options.seed,
            cases: options.cases.unwrap_or(unstated),
            time: options.time,
            started: Instant::now(),
            next: AtomicU64::new(0),
            tried: AtomicU64::new(0),
            errors: AtomicUsize::new(0),
            gave_up: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
        }
    }

    /// The number of the next case, unless the search is over.
    pub(super) fn next(&self) -> Option<u64> {
        let over = self.stopped.load(SeqCst)
            || self.gave_up.load(SeqCst)
            || interrupt::requested()
            || self.overtime().is_some();
        if over {
            return None;
        }
        Some(self.next.fetch_add(1, SeqCst)).filter(|&index| index < self.cases)
    }

    /// How long ago the time ran out, if it has.
    pub(super) fn overtime(&self) -> Option<Duration> {
        self.started.elapsed().checked_sub(self.time?)
    }

    /// Counts a case as tried, and returns how many have been. `broke` says that the adapter did.
    pub(super) fn count(&self, broke: bool) -> u64 {
        if !broke {
            self.errors.store(0, SeqCst);
        } else if self.errors.fetch_add(1, SeqCst) + 1 >= ERRORS_IN_A_ROW {
            self.gave_up.store(true, SeqCst);
        }
        self.tried.fetch_add(1, SeqCst) + 1
    }

    /// Hands out no more cases.
    pub(super) fn stop(&self) {
        self.stopped.store(true, SeqCst);
    }

    /// Writes the seed, the cases, the time and any reason for stopping early into `report`.
    pub(super) fn sign(&self, report: &mut Report) {
        let tried = self.tried.load(SeqCst);
        report.seed = Some(self.seed);
        report.cases = Some(tried);
        report.seconds = Some(self.started.elapsed().as_secs_f64());
        if interrupt::requested() {
            report.stopped = Some(format!("interrupted after {tried} cases"));
        } else if self.gave_up.load(SeqCst) {
            report.stopped = Some(format!(
                "the adapter broke in {ERRORS_IN_A_ROW} cases in a row"
            ));
        }
    }
}
