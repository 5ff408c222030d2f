//! Makes a failing case simpler, by editing the case itself.
//!
//! Shrinking the choices that made a case would move many of its parts at once.
//! An edit takes out one thing and leaves the rest where it was.

use std::{collections::HashSet, ops::Range};

/// A case that can be made simpler.
pub(crate) trait Shrink: Clone + Send {
    /// A way to make it simpler.
    type Edit: Send;

    /// The edits worth trying, the boldest first.
    fn edits(&self) -> Vec<Self::Edit>;

    /// The case after one of its own edits, if that makes it simpler.
    fn edited(&self, edit: &Self::Edit) -> Option<Self>;

    /// What tells it from other cases, if it is so costly to run that none should run twice.
    fn key(&self) -> Option<String> {
        None
    }
}

/// Goes round a case's edits until a whole round brings nothing.
pub(crate) struct Shrinker<T: Shrink> {
    /// The simplest case that is known to fail.
    pub(crate) best: T,
    /// The guesses that are left, the next last.
    guesses: Vec<T::Edit>,
    edits: Vec<T::Edit>,
    next: usize,
    /// How many edits of `best` have been tried.
    fruitless: usize,
    /// How many edits there were when `next` was last set back to the first.
    edits_at_start: usize,
    keys: HashSet<String>,
    /// How many candidates it has given.
    pub(super) attempts: usize,
}

impl<T: Shrink> Shrinker<T> {
    /// Each of `guesses` is tried once, before the case's own edits.
    pub(crate) fn new(case: T, mut guesses: Vec<T::Edit>) -> Self {
        guesses.reverse();
        let edits = case.edits();
        Self {
            best: case,
            guesses,
            edits_at_start: edits.len(),
            edits,
            next: 0,
            fruitless: 0,
            keys: HashSet::new(),
            attempts: 0,
        }
    }

    /// The next simpler case that is `worth_trying`, unless no edit is left.
    pub(crate) fn candidate(&mut self, worth_trying: impl Fn(&T) -> bool) -> Option<T> {
        /// Enough for a case of any generated size to come down, and an end if edits go in circles.
        const ATTEMPTS: usize = 20_000;
        while self.attempts < ATTEMPTS {
            let edited = match self.guesses.pop() {
                Some(guess) => self.best.edited(&guess),
                None if self.fruitless < self.edits.len() => {
                    self.next = self.next % self.edits.len() + 1;
                    self.fruitless += 1;
                    self.best.edited(&self.edits[self.next - 1])
                }
                None => break,
            };
            if let Some(candidate) = edited.filter(&worth_trying)
                && candidate.key().is_none_or(|key| self.keys.insert(key))
            {
                self.attempts += 1;
                return Some(candidate);
            }
        }
        None
    }

    /// Goes on from `candidate`, which failed too.
    pub(crate) fn accept(&mut self, candidate: T) {
        self.edits = candidate.edits();
        self.best = candidate;
        // The edit that now has the last one's place is likely to be of the same kind.
        (self.next, self.fruitless) = (self.next.saturating_sub(1), 0);
        // Once the case is a good deal smaller, the bold edits have a new chance.
        if self.edits.len().abs_diff(self.edits_at_start) > self.edits_at_start / 8 {
            (self.next, self.edits_at_start) = (0, self.edits.len());
        }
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
