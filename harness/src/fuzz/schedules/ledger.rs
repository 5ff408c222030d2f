//! What a search has learned: how often each rule held, and each distinct failure.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{finding::Finding, traits};
use crate::{
    adapter::Error,
    engine::{Judged, Ruling},
    fuzz::Progress,
    rules::Rule,
    scenario::schedule::Schedule,
};

/// One rule and symptom is shrunk for so many different causes at most.
const CAUSES: usize = 3;

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) held: BTreeMap<&'static Rule, u64>,
    pub(super) entries: Vec<Entry>,
    /// The first case that broke the adapter, and how.
    pub(super) breakage: Option<(Schedule, String)>,
    /// How many cases could not be taken to their end, and why the first could not.
    pub(super) cut_short: Option<(u64, String)>,
    pub(super) searching: Duration,
    pub(super) shrinking: Duration,
}

pub(super) struct Entry {
    /// Absent while a thread is working on it.
    pub(super) finding: Option<Finding>,
    /// The rule that it first showed under. Shrinking may put it down to a plainer one.
    pub(super) first_rule: &'static Rule,
    rule: &'static Rule,
    symptom: String,
    /// The ingredients of its shrunk schedule. Until there is one, it explains every like failure.
    traits: Option<BTreeSet<&'static str>>,
    /// How many failures it explains, and on which paths.
    pub(super) count: u64,
    pub(super) paths: BTreeSet<String>,
}

impl Ledger {
    /// Takes in a case, and says whether it broke the adapter.
    pub(super) fn record(&mut self, case: &Schedule, all: &[Judged], halt: Option<Error>) -> bool {
        let mut broken = None;
        for judged in all {
            match (
                &judged.ruling,
                judged.check(case).and_then(|check| check.rule),
            ) {
                (Ruling::Held, Some(rule)) => *self.held.entry(rule).or_default() += 1,
                (Ruling::Broken(breach), Some(rule)) => {
                    let known = self.explain(case, judged, rule, &breach.symptom);
                    let index =
                        known.unwrap_or_else(|| self.add(Finding::new(case, judged, rule, breach)));
                    self.entries[index].count += 1;
                    self.entries[index]
                        .paths
                        .extend(judged.route.label(judged.sink.as_deref()));
                }
                (Ruling::Open(Error::Broken(what)), _) => {
                    _ = broken.get_or_insert_with(|| what.clone())
                }
                _ => {}
            }
        }
        match halt {
            Some(Error::Broken(what)) => _ = broken.get_or_insert(what),
            Some(error) => self.cut_short.get_or_insert((0, error.to_string())).0 += 1,
            None => {}
        }
        broken
            .map(|what| self.breakage.get_or_insert_with(|| (case.clone(), what)))
            .is_some()
    }

    fn explain(
        &self,
        case: &Schedule,
        judged: &Judged,
        rule: &Rule,
        symptom: &str,
    ) -> Option<usize> {
        let traits = traits::of(&case.setup, &case.steps[..=judged.step]);
        let is_like = |(_, entry): &(usize, &Entry)| {
            entry.symptom == symptom && (entry.rule == rule || entry.first_rule == rule)
        };
        let like: Vec<_> = self.entries.iter().enumerate().filter(is_like).collect();
        let explains = |entry: &Entry| {
            entry
                .traits
                .as_ref()
                .is_none_or(|own| own.is_subset(&traits))
        };
        let found = like.iter().find(|(_, entry)| explains(entry));
        found.or(like.get(CAUSES - 1)).map(|(index, _)| *index)
    }

    fn add(&mut self, finding: Finding) -> usize {
        self.entries.push(Entry {
            first_rule: finding.rule,
            rule: finding.rule,
            symptom: finding.symptom.clone(),
            finding: Some(finding),
            traits: None,
            count: 0,
            paths: BTreeSet::new(),
        });
        self.entries.len() - 1
    }

    pub(super) fn has_work(&self) -> bool {
        self.entries.iter().any(|entry| entry.traits.is_none())
    }

    /// Hands out the finding that is most worth the time: the first of each symptom
    /// and of each way to change a card before the rest, and a `must` before a `should`.
    pub(super) fn take(&mut self) -> Option<(usize, Finding)> {
        let waiting = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| {
                let finding = entry
                    .finding
                    .as_ref()
                    .filter(|finding| !finding.is_done())?;
                let like = |earlier: &Entry| {
                    earlier.symptom == entry.symptom && earlier.rule.level <= entry.rule.level
                };
                let is_repeat = !finding.changes_card() && self.entries[..index].iter().any(like);
                Some((is_repeat, entry.rule.level, finding.spent(), index))
            });
        let (.., index) = waiting.min()?;
        Some((index, self.entries[index].finding.take()?))
    }

    pub(super) fn put_back(&mut self, index: usize, finding: Finding) {
        let entry = &mut self.entries[index];
        entry.rule = finding.rule;
        entry.traits = finding.is_done().then(|| finding.traits());
        entry.finding = Some(finding);
    }

    pub(super) fn progress(&self, cases: u64) -> Progress {
        let failed = self.entries.iter().map(|entry| entry.rule);
        let rules: BTreeSet<_> = self.held.keys().copied().chain(failed).collect();
        let findings: BTreeSet<_> = self
            .entries
            .iter()
            .map(|entry| (entry.rule, &entry.symptom))
            .collect();
        Progress {
            cases,
            rules: rules.len(),
            findings: findings.len(),
        }
    }
}
