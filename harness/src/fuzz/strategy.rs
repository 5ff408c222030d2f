//! Generated trials as a proptest strategy, shrunk by editing the trial itself.
//!
//! Shrinking the choices that made a trial would move its secrets and its cuts
//! at once. An edit takes out one thing and leaves the rest where it was.

use std::{fmt, marker::PhantomData, ops::Range};

use proptest::{
    strategy::{NewTree, Strategy, ValueTree},
    test_runner::TestRunner,
};

use super::choices::Choices;
use crate::{component::Trial, protocol::message::Parts};

/// A trial that can be made up and made smaller.
pub(crate) trait Generated: Trial + Send {
    /// How many to try when the user does not say.
    const DEFAULT_CASES: u64;

    /// A way to make it simpler.
    type Edit;

    /// A trial that a subject with these parts can take.
    fn generate(choices: &mut Choices, parts: &Parts) -> Self;

    /// Whether it is quick for any subject, and so quick to shrink.
    fn is_small(&self) -> bool;

    /// The edits worth trying, the boldest first.
    fn edits(&self) -> Vec<Self::Edit>;

    /// The trial after one of its own edits, if that makes it simpler.
    fn edited(&self, edit: &Self::Edit) -> Option<Self>;
}

/// The trials for a subject with these parts.
pub(super) struct Trials<'a, T> {
    parts: &'a Parts,
    small: bool,
    kind: PhantomData<T>,
}

impl<'a, T> Trials<'a, T> {
    /// Those for case number `index`. The first are small, so that a common failure shrinks fast.
    pub(super) fn new(parts: &'a Parts, index: u64) -> Self {
        const SMALL_CASES: u64 = 100;
        Self {
            parts,
            small: index < SMALL_CASES,
            kind: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Trials<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trials").field(self.parts).finish()
    }
}

impl<'a, T: Generated> Strategy for Trials<'a, T> {
    type Tree = Shrinking<'a, T>;
    type Value = T;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        /// What a subject declares may rule small trials out.
        const REDRAWS: usize = 20;
        let mut draw = || T::generate(&mut Choices::Random(runner.rng()), self.parts);
        let mut trial = draw();
        for _ in 0..REDRAWS {
            if !self.small || trial.is_small() {
                break;
            }
            trial = draw();
        }
        Ok(Shrinking::new(trial, self.parts))
    }
}

/// Goes round a trial's edits until a whole round brings nothing.
pub(crate) struct Shrinking<'a, T: Generated> {
    parts: &'a Parts,
    /// The simplest that is known to fail.
    best: T,
    candidate: Option<T>,
    edits: Vec<T::Edit>,
    next: usize,
    /// How many edits of `best` have been tried.
    tried: usize,
    /// How many edits there were when `next` was last set back to the first.
    edits_at_start: usize,
}

impl<'a, T: Generated> Shrinking<'a, T> {
    pub(crate) fn new(trial: T, parts: &'a Parts) -> Self {
        Self {
            parts,
            best: trial,
            candidate: None,
            edits: Vec::new(),
            next: 0,
            tried: 0,
            edits_at_start: 0,
        }
    }

    /// The trial as it stands, without the copy that [`ValueTree::current`] makes.
    pub(super) fn trial(&self) -> &T {
        self.candidate.as_ref().unwrap_or(&self.best)
    }

    /// Shrinks it while `fails` answers, and returns the simplest trial that failed.
    pub(crate) fn shrink(mut self, mut fails: impl FnMut(&T) -> Option<bool>) -> T {
        /// Enough for a trial of any generated size to come down, and an end if edits go in circles.
        const ATTEMPTS: usize = 20_000;
        let mut more = self.simplify();
        for _ in 0..ATTEMPTS {
            more = match more.then(|| fails(self.trial())).flatten() {
                Some(true) => self.simplify(),
                Some(false) => self.complicate(),
                None => break,
            };
        }
        self.best
    }

    fn advance(&mut self) -> bool {
        while self.tried < self.edits.len() {
            self.next %= self.edits.len();
            let edited = self.best.edited(&self.edits[self.next]);
            self.candidate = edited.filter(|trial| trial.unsupported(self.parts).is_none());
            self.tried += 1;
            if self.candidate.is_some() {
                return true;
            }
            self.next += 1;
        }
        false
    }
}

impl<T: Generated> ValueTree for Shrinking<'_, T> {
    type Value = T;

    fn current(&self) -> T {
        self.trial().clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(failing) = self.candidate.take() {
            self.best = failing;
        }
        self.edits = self.best.edits();
        self.tried = 0;
        // Once it is a good deal smaller, the bold edits have a new chance.
        if self.edits.len().abs_diff(self.edits_at_start) > self.edits_at_start / 8 {
            (self.next, self.edits_at_start) = (0, self.edits.len());
        }
        self.advance()
    }

    fn complicate(&mut self) -> bool {
        self.next += 1;
        self.candidate.take().is_some() && self.advance()
    }
}

/// Stretches of `0..length`, from all of it down to single items.
///
/// Of many stretches of one size, only those near each end are given.
pub(super) fn stretches(length: usize) -> impl Iterator<Item = Range<usize>> {
    const AT_EACH_END: usize = 24;
    let largest = (length > 0).then(|| length.next_power_of_two());
    let sizes = std::iter::successors(largest, |&size| (size > 1).then_some(size / 2));
    sizes.flat_map(move |size| {
        let count = length.div_ceil(size);
        let head = count.min(AT_EACH_END);
        let places = (0..head).chain(head.max(count.saturating_sub(AT_EACH_END))..count);
        let stretch = move |place: usize| place * size..length.min((place + 1) * size);
        places.rev().map(stretch)
    })
}

/// The [`stretches`] of `bytes`, in whole characters if they are text.
pub(super) fn character_stretches(bytes: &[u8]) -> Vec<Range<usize>> {
    let Ok(text) = str::from_utf8(bytes) else {
        return stretches(bytes.len()).collect();
    };
    let whole =
        |part: Range<usize>| text.ceil_char_boundary(part.start)..text.ceil_char_boundary(part.end);
    let parts = stretches(text.len()).map(whole);
    parts.filter(|part| !part.is_empty()).collect()
}

/// `items` with `new` in place of `range`.
pub(super) fn spliced<T: Clone>(items: &[T], range: &Range<usize>, new: &[T]) -> Vec<T> {
    [&items[..range.start], new, &items[range.end..]].concat()
}
