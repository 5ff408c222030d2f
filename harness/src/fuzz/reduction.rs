//! One failure, from the case that showed it to a shrunk case that was seen to replay.
//!
//! It advances by one run of the subject at a time, so that a search can share
//! its time between many failures and new cases, and stop at any moment.

use std::time::{Duration, Instant};

use super::{
    search::Fuzzer,
    shrink::{Shrink, Shrinker},
};
use crate::{component::Check, interrupt, report::Evidence};

pub(super) struct Reduction<C: Shrink> {
    pub(super) check: Check,
    pub(super) spent: Duration,
    /// An earlier failure has the same symptom, so this is only another way to it.
    pub(super) is_repeat: bool,
    shrinker: Shrinker<C>,
    evidence: Evidence,
    phase: Phase,
    /// No edit makes the case simpler.
    minimal: bool,
    /// Whether each replay failed.
    replays: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Shrinking,
    Replaying,
    Done,
}

impl<C: Shrink> Reduction<C> {
    pub(super) fn new(check: Check, case: C, evidence: Evidence, guesses: Vec<C::Edit>) -> Self {
        Self {
            check,
            spent: Duration::ZERO,
            is_repeat: false,
            shrinker: Shrinker::new(case, guesses),
            evidence,
            phase: Phase::Shrinking,
            minimal: false,
            replays: Vec::new(),
        }
    }

    /// The simplest case that is known to fail.
    pub(super) fn case(&self) -> &C {
        &self.shrinker.best
    }

    /// How many steps its evidence takes.
    pub(super) fn steps(&self) -> usize {
        self.evidence.timeline.len()
    }

    pub(super) fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// Tries one simpler case, or replays the simplest once, and returns how long that took.
    pub(super) fn advance<F: Fuzzer<Case = C>>(
        &mut self,
        fuzzer: &F,
        process: &mut F::Process,
    ) -> Duration {
        let started = Instant::now();
        let (time, attempts) = fuzzer.shrink_limits(self.is_repeat);
        match self.phase {
            Phase::Shrinking if self.spent > time || self.shrinker.attempts >= attempts => {
                self.phase = Phase::Replaying;
            }
            Phase::Shrinking => self.shrink(fuzzer, process),
            Phase::Replaying => self.replay(fuzzer),
            Phase::Done => {}
        }
        let spent = started.elapsed();
        self.spent += spent;
        spent
    }

    fn shrink<F: Fuzzer<Case = C>>(&mut self, fuzzer: &F, process: &mut F::Process) {
        let could_fail = |case: &C| fuzzer.could_fail(case, &self.check);
        let Some(candidate) = self.shrinker.candidate(could_fail) else {
            (self.phase, self.minimal) = (Phase::Replaying, true);
            return;
        };
        if let Some(failure) = fuzzer.fails(process, &candidate, &self.check) {
            (self.check, self.evidence) = failure;
            self.shrinker.accept(candidate);
        }
    }

    fn replay<F: Fuzzer<Case = C>>(&mut self, fuzzer: &F) {
        let evidence = fuzzer.replay(self.case(), &self.check);
        if interrupt::requested() {
            return;
        }
        self.replays.push(evidence.is_some());
        if let Some(evidence) = evidence {
            self.evidence = evidence;
        }
        let may_be_flaky = F::is_race(self.case()) || self.replays.contains(&false);
        if self.replays.len() >= fuzzer.replays(may_be_flaky) {
            self.phase = Phase::Done;
        }
    }

    /// The evidence, with notes on how far shrinking and replaying came.
    pub(super) fn evidence<F: Fuzzer<Case = C>>(&self) -> Evidence {
        let mut evidence = self.evidence.clone();
        let mut note = |text: &str| evidence.notes.push(text.to_owned());
        if !self.minimal {
            note("shrinking was cut short, so a shorter way may exist");
        }
        let failed = self.replays.iter().filter(|&&failed| failed).count();
        match self.replays.len() {
            0 => note("the saved scenario was not replayed"),
            1 if failed == 0 => note(
                "this case did not fail again in a fresh process, so the failure \
                 depends on earlier cases or on chance",
            ),
            all if failed < all || F::is_race(self.case()) => {
                note(&format!("it failed in {failed} of {all} replays"));
            }
            _ => {}
        }
        evidence
    }
}
