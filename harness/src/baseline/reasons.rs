//! Keeps the reasons that people wrote, when the checks that they were written for are replaced.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use toml_edit::{ArrayOfTables, Item, Table, value};

use super::{Baseline, judge::is_search, update::listed_ids};
use crate::report::{CheckResult, IdParts, Verdict};

/// Stands between the reasons of an entry that was given several.
const SEPARATOR: &str = "; ";

/// For a scenario and a rule, the reasons of its known checks that vanished or changed their harm.
pub(super) struct Orphans<'a>(BTreeMap<(&'a str, &'a str), BTreeSet<&'a str>>);

impl<'a> Orphans<'a> {
    pub(super) fn find(baseline: &'a Baseline, results: &[CheckResult]) -> Self {
        let results: HashMap<_, _> = results.iter().map(|check| (&check.id, check)).collect();
        let mut orphans = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, known) in &baseline.known {
            let is_orphan = results
                .get(id)
                .is_none_or(|check| check.verdict == Verdict::Fail && !known.explains(check));
            // A search that misses a check has not replaced it.
            if let Some(id) = IdParts::of(id).filter(|id| !is_search(id.scenario))
                && is_orphan
                && !known.reason.is_empty()
            {
                let reasons = orphans.entry((id.scenario, id.rule)).or_default();
                reasons.insert(known.reason.as_str());
            }
        }
        Self(orphans)
    }

    pub(super) fn has_one_for(&self, check: &CheckResult) -> bool {
        self.0.contains_key(&(&check.scenario, &check.rule))
    }

    /// Gives each reason to the entries for its scenario and rule that this update made, which are
    /// those from `first_new` on. An earlier entry takes one that would otherwise be lost.
    pub(super) fn hand_over(&self, entries: &mut ArrayOfTables, first_new: usize) {
        let kept = entries.iter().flat_map(|entry| pieces(reason_of(entry)));
        let mut kept: HashSet<_> = kept.map(str::to_owned).collect();
        let entries = Vec::from_iter(entries.iter_mut().enumerate());
        for (place, entry) in entries.into_iter().rev() {
            let ids = listed_ids(entry).filter_map(IdParts::of);
            let orphans = ids.filter_map(|id| self.0.get(&(id.scenario, id.rule)));
            let mut reasons = Vec::from_iter(pieces(reason_of(entry)));
            let own = reasons.len();
            for reason in orphans.flatten().flat_map(|reason| pieces(reason)) {
                let was_lost = kept.insert(reason.to_owned());
                if (was_lost || place >= first_new) && !reasons.contains(&reason) {
                    reasons.push(reason);
                }
            }
            if reasons.len() > own {
                entry["reason"] = value(reasons.join(SEPARATOR));
            }
        }
    }
}

impl Baseline {
    /// The reasons that `updated` no longer holds.
    pub(super) fn reasons_lost_in(&self, updated: &Self) -> BTreeSet<&str> {
        let kept: HashSet<_> = updated.reasons.iter().flat_map(|r| pieces(r)).collect();
        let reasons = self.reasons.iter().map(String::as_str);
        reasons
            .filter(|reason| pieces(reason).any(|piece| !kept.contains(piece)))
            .collect()
    }
}

fn reason_of(entry: &Table) -> &str {
    let reason = entry.get("reason").and_then(Item::as_str);
    reason.unwrap_or_default()
}

fn pieces(reason: &str) -> impl Iterator<Item = &str> {
    reason.split(SEPARATOR).filter(|piece| !piece.is_empty())
}
