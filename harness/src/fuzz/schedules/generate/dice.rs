//! Choices among things that there may be none of.

use crate::fuzz::dice::Dice;

impl Dice<'_> {
    pub(super) fn is_spent(&self) -> bool {
        matches!(self, Self::Bytes([]))
    }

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
