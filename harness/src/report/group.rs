//! Results gathered by scenario and by cause, as every reporter shows them.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
};

use super::{CheckResult, Moment, Verdict, merge::Column};
use crate::rules;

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
fn by_cause<'a>(results: impl IntoIterator<Item = &'a CheckResult>) -> Vec<Vec<&'a CheckResult>> {
    let failures = results.into_iter().filter(|r| r.verdict == Verdict::Fail);
    gather(failures, |result| {
        let on_path = result.path.as_ref().map(|path| format!("@{path}"));
        let check = on_path.and_then(|suffix| result.id.strip_suffix(&suffix));
        let file = result.evidence.as_ref().map(|evidence| &evidence.file);
        (check.unwrap_or(&result.id), file)
    })
}

/// Causes that break one rule in one scenario. The first tells the story, and the rest repeat it.
pub(crate) fn by_story<'a>(
    results: impl IntoIterator<Item = &'a CheckResult>,
) -> Vec<Vec<Vec<&'a CheckResult>>> {
    gather(by_cause(results), |cause| {
        let first = cause[0];
        let file = first.evidence.as_ref().map(|evidence| &evidence.file);
        (&first.scenario, &first.rule, file)
    })
}

/// The marked steps of a timeline and its last few, each with how many were left out before it.
pub(crate) fn abridged(timeline: &[Moment]) -> Vec<(usize, &Moment)> {
    /// More than any written scenario has; a stress case has thousands.
    const LAST_STEPS: usize = 30;
    let mut shown = Vec::new();
    let mut left_out = 0;
    for (index, moment) in timeline.iter().enumerate() {
        if moment.mark.is_none() && index + LAST_STEPS < timeline.len() {
            left_out += 1;
        } else {
            shown.push((std::mem::take(&mut left_out), moment));
        }
    }
    shown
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

/// One result for each rule that any column has, in the order of the table of rules.
pub(crate) fn rules_of(columns: &[Column]) -> Vec<&CheckResult> {
    let results = columns
        .iter()
        .flat_map(|column| &column.record.report.results);
    let mut firsts: Vec<_> = gather(results, |r| &r.rule)
        .iter()
        .map(|same| same[0])
        .collect();
    firsts.sort_by_key(|first| rules::ALL.iter().position(|rule| rule.id == first.rule));
    firsts
}
