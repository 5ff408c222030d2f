//! The choices that a generator makes.

use std::ops::RangeInclusive;

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

/// The random numbers for case number `index` of a search.
///
/// They depend on nothing else, so the cases are the same on any number of threads.
pub(super) fn random(seed: u64, index: u64) -> TestRng {
    let mix = |number| fastrand::Rng::with_seed(number).u64(..);
    let high = mix(mix(seed) ^ index);
    let state = u128::from(high) << 64 | u128::from(mix(high));
    TestRng::from_seed(RngAlgorithm::XorShift, &state.to_le_bytes())
}

/// A source of choices. One generator serves proptest and a coverage-guided fuzzer alike.
pub(crate) enum Choices<'a> {
    Random(&'a mut TestRng),
    /// A fuzzer's input. Once it is used up, every choice is the first.
    Bytes(&'a [u8]),
}

impl Choices<'_> {
    /// A number under `bound`, or 0 if there is none.
    pub(super) fn below(&mut self, bound: usize) -> usize {
        if bound <= 1 {
            return 0;
        }
        let number = match self {
            Self::Random(rng) => rng.next_u32() as usize,
            Self::Bytes(bytes) => {
                let needed = (bound - 1).ilog(256) as usize + 1;
                let (taken, rest) = bytes.split_at(needed.min(bytes.len()));
                *bytes = rest;
                taken.iter().fold(0, |sum, &b| sum << 8 | usize::from(b))
            }
        };
        number % bound
    }

    pub(super) fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below((range.end() + 1).saturating_sub(*range.start()))
    }

    /// True about `percent` times in a hundred.
    pub(super) fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    /// One of `items`, which is not empty.
    pub(super) fn pick<'t, T>(&mut self, items: &'t [T]) -> &'t T {
        &items[self.below(items.len())]
    }

    /// One of `options`, as often as its weight says.
    pub(super) fn weighted<T: Clone>(&mut self, options: &[(usize, T)]) -> T {
        let mut roll = self.below(options.iter().map(|(weight, _)| weight).sum());
        for (weight, choice) in options {
            match roll.checked_sub(*weight) {
                Some(rest) => roll = rest,
                None => return choice.clone(),
            }
        }
        options[0].1.clone()
    }

    /// A number from one of `ranges`, chosen by weight.
    pub(super) fn size(&mut self, ranges: &[(usize, RangeInclusive<usize>)]) -> usize {
        let range = self.weighted(ranges);
        self.within(range)
    }

    /// `count` of `symbols` in a row. A long row takes few choices.
    pub(super) fn row<S: AsRef<[u8]>>(&mut self, symbols: &[S], count: usize) -> Vec<u8> {
        const CHOSEN_ONE_BY_ONE: usize = 16;
        let mut bulk = (count > CHOSEN_ONE_BY_ONE)
            .then(|| fastrand::Rng::with_seed(self.below(1 << 24) as u64));
        let mut row = Vec::with_capacity(count);
        for _ in 0..count {
            let index = match &mut bulk {
                Some(bulk) => bulk.u32(..symbols.len() as u32) as usize,
                None => self.below(symbols.len()),
            };
            match symbols[index].as_ref() {
                &[byte] => row.push(byte),
                symbol => row.extend_from_slice(symbol),
            }
        }
        row
    }

    /// Any character but NUL, with each length of UTF-8 as likely as the others.
    pub(super) fn character(&mut self) -> char {
        let ranges = [1..=0x7f, 0x80..=0x7ff, 0x800..=0xffff, 0x1_0000..=0x10_ffff];
        let range = self.pick(&ranges).clone();
        char::from_u32(self.within(range) as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    /// Whether a fuzzer's input is used up.
    pub(super) fn is_spent(&self) -> bool {
        matches!(self, Self::Bytes([]))
    }

    /// One of `items`, unless there is none.
    pub(super) fn one_of<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<_> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// One of `items`, with the given chance.
    pub(super) fn maybe<T>(
        &mut self,
        percent: usize,
        items: impl IntoIterator<Item = T>,
    ) -> Option<T> {
        self.chance(percent).then(|| self.one_of(items)).flatten()
    }
}
