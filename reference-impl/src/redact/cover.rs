//! The stretches of a stream that lie in secrets and have not been written out yet.

use std::{collections::VecDeque, ops::Range};

/// Ranges of stream offsets, in order, that neither overlap nor touch.
#[derive(Clone, Default)]
pub(super) struct Cover(VecDeque<Range<u64>>);

impl Cover {
    /// `range` must not end before any that was added earlier.
    #[inline]
    pub(super) fn add(&mut self, range: Range<u64>) {
        while let Some(last) = self.0.back_mut()
            && last.end >= range.start
        {
            if last.start <= range.start {
                last.end = range.end;
                return;
            }
            self.0.pop_back();
        }
        self.0.push_back(range);
    }

    /// Takes the first range, unless it starts after `limit`.
    #[inline]
    pub(super) fn take_first(&mut self, limit: u64) -> Option<Range<u64>> {
        self.0.pop_front_if(|range| range.start <= limit)
    }
}
