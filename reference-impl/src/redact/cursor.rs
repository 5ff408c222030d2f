//! How far a text has got in each layer of a set of secrets.

use std::ops::Range;

use super::{Secrets, automaton::State};

/// Use it only with the secrets that it was made for, or has caught up with.
#[derive(Clone)]
pub(super) struct Cursor {
    /// One for each layer.
    states: Vec<State>,
    live: Live,
}

/// The longest suffix of a text that could still grow into a secret. A state spells it, so it is
/// never copied.
#[derive(Clone, Copy, Default)]
pub(super) struct Live {
    layer: usize,
    state: State,
}

impl Live {
    #[inline]
    pub(super) fn suffix(self, secrets: &Secrets) -> &[u8] {
        secrets.layers()[self.layer].prefix(self.state)
    }
}

impl Cursor {
    pub(super) fn new(secrets: &Secrets) -> Self {
        Self {
            states: vec![State::default(); secrets.layers().len()],
            live: Live::default(),
        }
    }

    #[inline]
    pub(super) fn live(&self) -> Live {
        self.live
    }

    /// Reads `block`, which starts at `offset` in the text. Calls `found` with ranges of the text
    /// that cover every match, in the order of their ends.
    #[inline]
    pub(super) fn scan(
        &mut self,
        secrets: &Secrets,
        block: &[u8],
        offset: u64,
        mut found: impl FnMut(Range<u64>),
    ) {
        if let ([layer], [state]) = (secrets.layers(), &mut *self.states) {
            *state = layer.scan(*state, block, |end, length| {
                found(place(offset, end, length));
            });
            self.live.state = *state;
        } else {
            let ranges = self.scan_layers(secrets, block, offset);
            ranges.into_iter().for_each(found);
        }
    }

    /// Moves on to `new`, which is `old` with more secrets.
    pub(super) fn catch_up(&mut self, old: &Secrets, new: &Secrets) {
        // Only the last layer can be new. It reads the live suffix, whose matches are known.
        let last = new.layers().len() - 1;
        let state = new.layers()[last].scan(State::default(), self.live.suffix(old), |_, _| {});
        self.states.truncate(last);
        self.states.push(state);
        self.find_live(new);
    }

    fn scan_layers(&mut self, secrets: &Secrets, block: &[u8], offset: u64) -> Vec<Range<u64>> {
        let mut found = Vec::new();
        for (layer, state) in secrets.layers().iter().zip(&mut self.states) {
            *state = layer.scan(*state, block, |end, length| {
                found.push(place(offset, end, length));
            });
        }
        found.sort_by_key(|range| range.end);
        self.find_live(secrets);
        found
    }

    fn find_live(&mut self, secrets: &Secrets) {
        let states = self.states.iter().enumerate();
        let suffixes = states.map(|(layer, &state)| Live { layer, state });
        let longest = suffixes.max_by_key(|live| live.suffix(secrets).len());
        self.live = longest.unwrap_or_default();
    }
}

/// The place of a match that ends at `end` in the block that starts at `offset`.
#[inline]
fn place(offset: u64, end: usize, length: usize) -> Range<u64> {
    let end = offset + end as u64;
    end - length as u64..end
}
