//! What a search has learned: how often each check held, and each distinct failure.

use std::collections::{BTreeMap, BTreeSet};

use super::{Progress, reduction::Reduction, search::Fuzzer, shrink::Shrink};
use crate::{adapter::Error, component::Check, report::Judgement, rules::Rule};

/// One check's failures are shrunk for so many different causes at most.
const CAUSES: usize = 3;

/// Words for what a case involves.
pub(super) type Features = BTreeSet<&'static str>;

/// What one case showed.
pub(super) struct CaseResult<C: Shrink> {
    pub(super) held: Vec<Check>,
    pub(super) failures: Vec<FailedCheck<C>>,
    /// The checks that it could not judge, and why.
    pub(super) unjudged: Vec<(Check, Judgement)>,
    /// Why it could not be taken to its end, with the case.
    pub(super) error: Option<(Error, C)>,
}

impl<C: Shrink> Default for CaseResult<C> {
    fn default() -> Self {
        Self {
            held: Vec::new(),
            failures: Vec::new(),
            unjudged: Vec::new(),
            error: None,
        }
    }
}

/// The failures of one check that are put down to one cause.
pub(super) struct FailedCheck<C: Shrink> {
    pub(super) check: Check,
    /// How many there were, and on which paths.
    pub(super) count: u64,
    pub(super) paths: BTreeSet<String>,
    /// It deserves shrinking as soon as a failure with a new symptom does.
    pub(super) is_distinct: bool,
    /// Absent if the check was known to fail, and while a thread is working on it.
    pub(super) reduction: Option<Reduction<C>>,
}

pub(super) struct Cause<C: Shrink> {
    pub(super) failure: FailedCheck<C>,
    /// The rule that it first showed under. Shrinking may put it down to a plainer one.
    pub(super) first_rule: &'static Rule,
    /// The features of its shrunk case. Until there is one, it explains every like failure.
    features: Option<Features>,
}

pub(super) struct Findings<F: Fuzzer> {
    pub(super) held: BTreeMap<Check, u64>,
    pub(super) unjudged: BTreeMap<Check, Judgement>,
    pub(super) causes: Vec<Cause<F::Case>>,
    /// The first case that broke the adapter, and how.
    pub(super) breakage: Option<(F::Case, String)>,
    /// The rules of the cases that broke the adapter.
    pub(super) spoiled: BTreeSet<&'static Rule>,
    /// How many other cases could not be taken to their end, and why the first could not.
    pub(super) cut_short: Option<(u64, Error)>,
}

impl<F: Fuzzer> Findings<F> {
    pub(super) fn new() -> Self {
        Self {
            held: BTreeMap::new(),
            unjudged: BTreeMap::new(),
            causes: Vec::new(),
            breakage: None,
            spoiled: BTreeSet::new(),
            cut_short: None,
        }
    }

    /// The checks that have failed.
    pub(super) fn failed(&self) -> Vec<Check> {
        let checks = self.causes.iter().map(|cause| &cause.failure.check);
        checks.cloned().collect()
    }

    /// The checks whose failures are yet to be shrunk and replayed.
    pub(super) fn unsettled(&self) -> impl Iterator<Item = &Check> {
        let causes = self.causes.iter().filter(|cause| cause.features.is_none());
        causes.map(|cause| &cause.failure.check)
    }

    pub(super) fn record(&mut self, outcome: CaseResult<F::Case>) {
        for check in outcome.held {
            *self.held.entry(check).or_default() += 1;
        }
        self.unjudged.extend(outcome.unjudged);
        for failure in outcome.failures {
            match self.explain(&failure) {
                Some(known) => {
                    known.count += failure.count;
                    known.paths.extend(failure.paths);
                }
                None => self.causes.push(Cause {
                    first_rule: failure.check.rule,
                    features: None,
                    failure,
                }),
            }
        }
        match outcome.error {
            Some((Error::Broken(what), case)) => {
                self.spoiled.extend(F::tested_by(&case));
                self.breakage.get_or_insert((case, what));
            }
            Some((error, _)) => self.cut_short.get_or_insert((0, error)).0 += 1,
            None => {}
        }
    }

    /// The known failure that `new` is put down to: one of the same check, if `new`
    /// has all the features of its shrunk case.
    fn explain(&mut self, new: &FailedCheck<F::Case>) -> Option<&mut FailedCheck<F::Case>> {
        let features = new.reduction.as_ref().map(|new| F::features(new.case()));
        let is_like = |cause: &&mut Cause<F::Case>| {
            let known = &cause.failure.check;
            known.path == new.check.path && [known.rule, cause.first_rule].contains(&new.check.rule)
        };
        let explains = |(number, cause): &(usize, &mut Cause<F::Case>)| {
            let both = cause.features.as_ref().zip(features.as_ref());
            number + 1 == CAUSES || both.is_none_or(|(known, new)| known.is_subset(new))
        };
        let mut like = self.causes.iter_mut().filter(is_like).enumerate();
        like.find(explains).map(|(_, cause)| &mut cause.failure)
    }

    /// Hands out the failure that is most worth the time: the first of each symptom
    /// before the rest, and a `must` before a `should`.
    pub(super) fn take(&mut self) -> Option<(usize, Reduction<F::Case>)> {
        let rank = |(index, Cause { failure, .. }): (usize, &Cause<F::Case>)| {
            let reduction = failure.reduction.as_ref().filter(|r| !r.is_done())?;
            let level = failure.check.rule.level;
            let mut earlier = self.causes[..index].iter().map(|c| &c.failure.check);
            let is_repeat = !failure.is_distinct
                && earlier.any(|like| like.path == failure.check.path && like.rule.level <= level);
            Some((is_repeat, level, reduction.spent, index))
        };
        let (is_repeat, .., index) = self.causes.iter().enumerate().filter_map(rank).min()?;
        let mut reduction = self.causes[index].failure.reduction.take()?;
        reduction.is_repeat = is_repeat;
        Some((index, reduction))
    }

    pub(super) fn put_back(&mut self, index: usize, reduction: Reduction<F::Case>) {
        let cause = &mut self.causes[index];
        cause.features = reduction.is_done().then(|| F::features(reduction.case()));
        cause.failure.check = reduction.check.clone();
        cause.failure.reduction = Some(reduction);
    }

    pub(super) fn progress(&self, cases: u64) -> Progress {
        let failed = BTreeSet::from_iter(self.failed());
        let tested = self.held.keys().chain(&failed).map(|check| check.rule);
        Progress {
            cases,
            rules: BTreeSet::from_iter(tested).len(),
            findings: failed.len(),
        }
    }
}
