//! Results gathered by scenario and by cause, as every reporter shows them.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
};

use super::{CheckResult, Verdict};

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

/// Failures that differ only in their path. Each saved case of a search is its own cause.
pub(crate) fn by_cause<'a>(
    results: impl IntoIterator<Item = &'a CheckResult>,
) -> Vec<Vec<&'a CheckResult>> {
    let failures = results.into_iter().filter(|r| r.verdict == Verdict::Fail);
    gather(failures, |result| {
        let on_path = result.path.as_ref().map(|path| format!("@{path}"));
        let check = on_path.and_then(|suffix| result.id.strip_suffix(&suffix));
        let file = result.evidence.as_ref().map(|evidence| &evidence.file);
        (check.unwrap_or(&result.id), file)
    })
}

/// The verdict that outweighs the others.
pub(crate) fn weightiest(results: &[&CheckResult]) -> Verdict {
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
