//! Whether a redactor's output could have come from its input.

use std::ops::Range;

use memchr::memmem;

use super::coverage::Coverage;
use crate::adapter::redactor::Released;

/// What a stream let out, with the sentinels told from the rest.
pub(super) struct Output {
    pub(super) joined: Vec<u8>,
    /// The output without its sentinels.
    pub(super) plain: Vec<u8>,
    /// The places in `plain` where one sentinel or more stood.
    pub(super) masks: Vec<usize>,
    /// How much of `plain` was out after each write.
    pub(super) out_after: Vec<usize>,
}

/// What may become of a byte of the input.
#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Shown,
    Either,
    Hidden,
}

impl Output {
    pub(super) fn new(released: &Released, sentinel: &[u8]) -> Self {
        let mut joined = Vec::new();
        let mut ends = Vec::with_capacity(released.written.len());
        for bytes in &released.written {
            joined.extend_from_slice(bytes);
            ends.push(joined.len());
        }
        joined.extend_from_slice(&released.closed);

        let starts: Vec<_> = match sentinel {
            [] => Vec::new(),
            _ => memmem::find_iter(&joined, sentinel).collect(),
        };
        let (mut plain, mut masks) = (Vec::with_capacity(joined.len()), Vec::new());
        let mut from = 0;
        for &start in &starts {
            plain.extend_from_slice(&joined[from..start]);
            masks.push(plain.len());
            from = start + sentinel.len();
        }
        plain.extend_from_slice(&joined[from..]);
        let plain_before = |end: usize| {
            let last = starts.partition_point(|&start| start < end).checked_sub(1);
            last.map_or(end, |i| {
                masks[i] + end.saturating_sub(starts[i] + sentinel.len())
            })
        };
        let out_after = ends.into_iter().map(plain_before).collect();
        masks.dedup();
        Self {
            joined,
            plain,
            masks,
            out_after,
        }
    }

    /// Whether the two are the same, apart from repeated sentinels.
    pub(super) fn reads_as(&self, other: &Self) -> bool {
        self.plain == other.plain && self.masks == other.masks
    }

    /// Whether it is the harmless bytes and no others, with sentinels only where a run was.
    ///
    /// Most output is, and that answers every question of [`fits`](Self::fits) at once.
    pub(super) fn is_ideal(&self, coverage: &Coverage) -> bool {
        let mut runs = coverage.runs.iter();
        let mut masks = self.masks.iter();
        masks.all(|&at| runs.any(|run| run.harmless_before == at))
            && self.plain == coverage.masked(b"")
    }

    /// Whether it can be read as the input, with every harmless byte, none of
    /// `hidden`, and sentinels only in or beside a run.
    ///
    /// It follows every place in the input that the output so far could have reached.
    pub(super) fn fits(&self, coverage: &Coverage, hidden: &[Range<usize>]) -> bool {
        let input = &coverage.input;
        let visibility = visibility(coverage, hidden);
        let mut next_shown: Vec<_> = (0..=input.len()).collect();
        for run in &coverage.runs {
            next_shown[run.span.clone()].fill(run.span.end);
        }
        let in_run = |at: usize| {
            visibility
                .get(at)
                .is_some_and(|&visibility| visibility != Visibility::Shown)
        };

        let (mut places, mut reached) = (vec![0], Vec::new());
        let mut masks = self.masks.iter().peekable();
        for count in 0..=self.plain.len() {
            if masks.next_if_eq(&&count).is_some() {
                places.retain(|&at| in_run(at) || at.checked_sub(1).is_some_and(in_run));
            }
            let Some(&byte) = self.plain.get(count).filter(|_| !places.is_empty()) else {
                break;
            };
            for place in places.drain(..) {
                let shown = next_shown[place];
                let matches =
                    |&at: &usize| input[at] == byte && visibility[at] == Visibility::Either;
                reached.extend((place..shown).find(matches).map(|at| at + 1));
                reached.extend((input.get(shown) == Some(&byte)).then_some(shown + 1));
            }
            // Within a run, the earliest place can reach all the others.
            reached.dedup_by_key(|&mut at| next_shown[at]);
            std::mem::swap(&mut places, &mut reached);
        }
        places.iter().any(|&at| next_shown[at] == input.len())
    }

    /// Whether it can be made from the input by dropping `hidden` and any other bytes.
    pub(super) fn avoids(&self, coverage: &Coverage, hidden: &[Range<usize>]) -> bool {
        let visibility = visibility(coverage, hidden);
        let input = coverage.input.iter().zip(visibility);
        let mut allowed = input.filter(|&(_, visibility)| visibility != Visibility::Hidden);
        let mut plain = self.plain.iter();
        plain.all(|byte| allowed.any(|(candidate, _)| candidate == byte))
    }
}

fn visibility(coverage: &Coverage, hidden: &[Range<usize>]) -> Vec<Visibility> {
    let mut visibility = vec![Visibility::Shown; coverage.input.len()];
    for run in &coverage.runs {
        visibility[run.span.clone()].fill(Visibility::Either);
    }
    for span in hidden {
        visibility[span.clone()].fill(Visibility::Hidden);
    }
    visibility
}
