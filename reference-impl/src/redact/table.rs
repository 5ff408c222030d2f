//! Full transition rows for an automaton's shallow states.
//!
//! Text wanders among those states at random. Comparing bytes there costs a
//! mispredicted branch at every step, and looking up a row costs none.

use std::num::NonZeroU32;

/// A state gets a row if random text would be at its depth for one byte in this many.
const RAREST_VISIT: usize = 32;

/// Entries beyond this many would not stay in cache.
const MOST_ENTRIES: usize = 1 << 20;

/// Where a row starts.
#[derive(Clone, Copy)]
pub(super) struct Row(NonZeroU32);

pub(super) struct Table<T> {
    /// Each byte's column. The bytes that no pattern has share one.
    columns: [u8; 256],
    width: usize,
    deepest: u32,
    entries: Vec<T>,
    /// For each entry, the row at which a [walk](Self::walk) goes on.
    next_rows: Vec<Option<Row>>,
}

impl<T: Copy + Default> Table<T> {
    pub(super) fn new(patterns: &[&[u8]]) -> Self {
        let mut used = [false; 256];
        for &byte in patterns.iter().copied().flatten() {
            used[usize::from(byte)] = true;
        }
        let letters = used.iter().filter(|&&used| used).count();
        let mut columns = [letters as u8; 256];
        for (column, byte) in (0..256).filter(|&byte| used[byte]).enumerate() {
            columns[byte] = column as u8;
        }
        Self {
            columns,
            width: letters + 1,
            deepest: (RAREST_VISIT * patterns.len().max(1)).ilog(letters.max(2)),
            // No row starts at 0, which makes an `Option<Row>` no larger than a row.
            entries: vec![T::default()],
            next_rows: Vec::new(),
        }
    }

    /// Whether a state at `depth` should have a row. Ask for shallower states first.
    pub(super) fn wants(&self, depth: u32) -> bool {
        depth <= self.deepest && self.entries.len() < MOST_ENTRIES
    }

    /// Adds a copy of `base`, or a row of defaults, with `changes` made to it.
    pub(super) fn add_row(
        &mut self,
        base: Option<Row>,
        changes: impl Iterator<Item = (u8, T)>,
    ) -> Row {
        let start = self.entries.len();
        match base.map(|row| row.0.get() as usize) {
            Some(base) => self.entries.extend_from_within(base..base + self.width),
            None => self.entries.resize(start + self.width, T::default()),
        }
        for (byte, entry) in changes {
            self.entries[start + usize::from(self.columns[usize::from(byte)])] = entry;
        }
        Row(NonZeroU32::new(start as u32).expect("the first entry is in no row"))
    }

    /// Says, once all rows are added, where a walk goes on after each entry.
    pub(super) fn link(&mut self, next_row: impl Fn(T) -> Option<Row>) {
        self.next_rows = self.entries.iter().copied().map(next_row).collect();
    }

    #[inline]
    pub(super) fn get(&self, row: Row, byte: u8) -> T {
        self.entries[self.index(row, byte)]
    }

    /// Goes from row to row until an entry has no next row, or `text` ends. It must not be empty.
    ///
    /// Returns the last entry, and how many bytes were read.
    #[inline]
    pub(super) fn walk(&self, mut row: Row, text: &[u8]) -> (T, usize) {
        let (mut index, mut read) = (0, 0);
        for &byte in text {
            (index, read) = (self.index(row, byte), read + 1);
            match self.next_rows[index] {
                Some(next) => row = next,
                None => break,
            }
        }
        (self.entries[index], read)
    }

    #[inline]
    fn index(&self, row: Row, byte: u8) -> usize {
        row.0.get() as usize + usize::from(self.columns[usize::from(byte)])
    }
}
