//! A recipe's file as a flat list of values, each with the keys that lead to it.

use std::ops::Range;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// One value. An item of a list has the keys of the list.
pub(super) struct Entry<'t, 'a> {
    pub(super) keys: Vec<&'t str>,
    /// The place of the last key.
    pub(super) key_span: Range<usize>,
    pub(super) value: &'t Spanned<DeValue<'a>>,
}

impl<'t, 'a> Entry<'t, 'a> {
    /// Every value in `table`, at any depth, in the order of the file.
    pub(super) fn all(table: &'t DeTable<'a>) -> Vec<Self> {
        let mut all = Vec::from_iter(Self::of_table(&[], table));
        let mut next = 0;
        while let Some(outer) = all.get(next) {
            let inner: Vec<_> = match outer.value.get_ref() {
                DeValue::Table(table) => Self::of_table(&outer.keys, table).collect(),
                DeValue::Array(items) => items.iter().map(|item| outer.with(item)).collect(),
                _ => Vec::new(),
            };
            all.extend(inner);
            next += 1;
        }
        all.sort_by_key(|entry| entry.value.span().start);
        all
    }

    fn of_table(keys: &[&'t str], table: &'t DeTable<'a>) -> impl Iterator<Item = Self> {
        table.iter().map(move |(key, value)| Self {
            keys: [keys, &[key.get_ref().as_ref()]].concat(),
            key_span: key.span(),
            value,
        })
    }

    fn with(&self, value: &'t Spanned<DeValue<'a>>) -> Self {
        Self {
            keys: self.keys.clone(),
            key_span: self.key_span.clone(),
            value,
        }
    }

    pub(super) fn text(&self) -> Option<&'t str> {
        self.value.get_ref().as_str()
    }

    /// If it is inside an action, its keys from there on, such as `["keep", "id"]`.
    pub(super) fn keys_in_action(&self) -> Option<&[&'t str]> {
        let depth = match self.keys[..] {
            ["setup", ..] => 1,
            ["users", "sign_in", ..] => 2,
            ["activities" | "readers", ..] => 3,
            ["tools", "job" | "subagent" | "process" | "transcript", ..] => 3,
            ["tools" | "scripts" | "gates" | "hops" | "secrets", ..] => 2,
            _ => return None,
        };
        self.keys.get(depth..)
    }
}
