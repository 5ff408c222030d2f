//! Decides which failures have one cause, from what was observed and never from a baseline.
//!
//! Failures are first sorted into kinds, by what was at stake and what happened to it. Within a
//! kind, two failures have one cause if a chain of shared clues connects them.

use std::{collections::HashMap, fmt};

use super::wording;
use crate::report::{
    facts::{Asset, Facts, Source, Symptom},
    group::gather,
    result::{CheckResult, Verdict},
};

/// A failing check and its facts, with its rule's usual ones where the judge gave none.
pub(super) struct Failure<'a> {
    pub(super) check: &'a CheckResult,
    pub(super) asset: Option<Asset>,
    pub(super) symptom: Symptom,
    source: Option<Source>,
    /// The facts are those that its rule is about.
    pub(super) is_typical: bool,
    pub(super) kind: Kind<'a>,
}

/// Failures of different kinds never share a finding.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kind<'a> {
    pub(super) by_design: Option<&'a str>,
    name: &'a str,
    symptom: Option<&'static str>,
    pub(super) secret_kind: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clue<'a> {
    /// The reader, spawn path, source or sink by which the value travelled.
    Path(&'a str),
    Scenario(&'a str),
    Rule(&'a str),
    /// Where the value came from, and what became of it.
    Origin(Option<Source>, Symptom),
    /// Nothing tells the failures of this kind apart.
    Any,
}

impl<'a> Failure<'a> {
    fn new(check: &'a CheckResult, by_design: Option<&'a str>) -> Self {
        static NONE: Facts = Facts {
            asset: None,
            symptom: None,
            source: None,
            secret_kind: None,
        };
        let facts = check.evidence.as_ref().map_or(&NONE, |e| &e.facts);
        let usual = wording::usual(&check.rule);
        let asset = facts.asset.or(usual.map(|(asset, _)| asset));
        let symptom = facts
            .symptom
            .or(usual.map(|(_, symptom)| symptom))
            .unwrap_or(Symptom::Wrong);
        let (name, named_symptom) = match (asset.filter(|_| usual.is_some()), symptom) {
            (None, _) | (_, Symptom::Unguarded) => (check.rule.as_str(), None),
            (Some(asset), Symptom::Unmasked | Symptom::MaskEvaded) => {
                (asset.as_str(), Some(symptom.as_str()))
            }
            (Some(asset), Symptom::Crossed | Symptom::Lost | Symptom::Wrong) => {
                (asset.as_str(), None)
            }
        };
        let secret_kind = facts
            .secret_kind
            .as_deref()
            .filter(|_| symptom == Symptom::Unmasked);
        Self {
            check,
            asset,
            symptom,
            source: facts.source,
            is_typical: usual == asset.map(|asset| (asset, symptom)),
            kind: Kind {
                by_design,
                name,
                symptom: named_symptom,
                secret_kind,
            },
        }
    }

    /// Its path, without the hops that led there.
    pub(super) fn path(&self) -> Option<&'a str> {
        self.check.path.as_deref()?.rsplit('+').next()
    }

    fn clues(&self) -> Vec<Clue<'a>> {
        let check = self.check;
        let parts = self.path().into_iter().flat_map(|path| path.split('/'));
        let mut clues: Vec<_> = parts.map(Clue::Path).collect();
        clues.extend([
            Clue::Scenario(&check.scenario),
            Clue::Rule(&check.rule),
            Clue::Origin(self.source, self.symptom),
            Clue::Any,
        ]);
        clues
    }
}

/// The failures among `results`, in groups of one cause each.
pub(super) fn group<'a>(
    results: &'a [CheckResult],
    by_design: impl Fn(&str) -> Option<&'a str>,
) -> Vec<Vec<Failure<'a>>> {
    let failing = results
        .iter()
        .filter(|check| check.verdict == Verdict::Fail);
    let failures: Vec<_> = failing
        .map(|check| Failure::new(check, by_design(&check.rule)))
        .collect();

    // Union-find: each failure points to an earlier one of its group, or to itself.
    let mut parents: Vec<usize> = (0..failures.len()).collect();
    let mut first_with = HashMap::new();
    for (index, failure) in failures.iter().enumerate() {
        for clue in failure.clues() {
            let other = *first_with.entry((failure.kind, clue)).or_insert(index);
            let (a, b) = (root(&mut parents, index), root(&mut parents, other));
            parents[a.max(b)] = a.min(b);
        }
    }
    let rooted = failures
        .into_iter()
        .enumerate()
        .map(|(index, failure)| (root(&mut parents, index), failure));
    let groups = gather(rooted, |(root, _)| *root).into_iter();
    groups
        .map(|group| group.into_iter().map(|(_, failure)| failure).collect())
        .collect()
}

fn root(parents: &mut [usize], mut index: usize) -> usize {
    while parents[index] != index {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    index
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [self.secret_kind, Some(self.name), self.symptom];
        f.write_str(&Vec::from_iter(words.into_iter().flatten()).join("-"))
    }
}
