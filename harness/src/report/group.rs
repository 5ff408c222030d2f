//! Gathering and counting results.

use std::{
    cmp::Reverse,
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
};

use super::result::{CheckResult, Verdict};

/// `items` gathered by `key`. No group is empty, and each stands where its first item did.
pub(crate) fn gather<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut places: HashMap<K, usize> = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match places.entry(key(&item)) {
            Entry::Occupied(place) => groups[*place.get()].push(item),
            Entry::Vacant(place) => {
                place.insert(groups.len());
                groups.push(vec![item]);
            }
        }
    }
    groups
}

pub(crate) fn by_scenario<'a>(
    results: impl IntoIterator<Item = &'a CheckResult>,
) -> Vec<Vec<&'a CheckResult>> {
    gather(results, |result| result.scenario.as_str())
}

/// Each of `items` once, the commonest first.
pub(crate) fn by_frequency<T: Copy + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut groups = gather(items, |item| *item);
    groups.sort_by_key(|same| Reverse(same.len()));
    groups.iter().map(|same| same[0]).collect()
}

/// The first `most` of `names`, and how many more there are.
pub(crate) fn some_of(names: &[&str], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((listed, rest)) if !rest.is_empty() => {
            format!("{} and {} more", listed.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// The verdict that outweighs the others.
pub(crate) fn worst(results: &[&CheckResult]) -> Verdict {
    let verdicts = results.iter().map(|result| result.verdict);
    verdicts.max().unwrap_or(Verdict::Unsupported)
}

/// How many there are of each verdict that occurs, as in `1 fail, 7 pass`.
pub(crate) fn tally(verdicts: impl IntoIterator<Item = Verdict>) -> String {
    let mut groups = gather(verdicts, |verdict| *verdict);
    groups.sort_by(|a, b| b[0].cmp(&a[0]));
    let counts = groups
        .iter()
        .map(|same| format!("{} {}", same.len(), same[0]));
    counts.collect::<Vec<_>>().join(", ")
}

/// `count` and `noun`, in the plural unless there is one.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
