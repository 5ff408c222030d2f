//! Decides which failures have one cause, from what was observed and never from a baseline.
//!
//! Failures have one cause if the same thing was at stake and the same happened to it. The scenario
//! and the path do not count, since one mistake shows in many of both.

use std::{collections::HashSet, fmt};

use super::{
    harm::{self, Harm},
    wording,
};
use crate::report::{
    facts::{Asset, PLAIN_SECRET, Symptom, VENDOR_SECRET},
    group::gather,
    result::{CheckResult, Verdict},
};

/// A failing check and its facts, with its rule's usual ones where the judge gave none.
pub(super) struct Failure<'a> {
    pub(super) check: &'a CheckResult,
    pub(super) asset: Option<Asset>,
    pub(super) symptom: Symptom,
    /// The facts are those that its rule is about.
    pub(super) is_typical: bool,
    pub(super) kind: Kind<'a>,
}

/// What the failures of one finding share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kind<'a> {
    pub(super) by_design: Option<&'a str>,
    name: &'a str,
    symptom: Option<&'static str>,
    /// A rule of the user's own gives its name to every kind of harm, so this tells them apart.
    harm: Harm,
    pub(super) secret_kind: Option<&'a str>,
    pub(super) thing: Option<&'a str>,
    /// For a secret that gets past a masker in one piece, what was done to it.
    disguise: Option<&'static str>,
    /// For a secret that is masked elsewhere, the source of text that the masker misses.
    pub(super) missed: Option<&'a str>,
}

impl<'a> Failure<'a> {
    fn new(check: &'a CheckResult, by_design: Option<&'a str>) -> Self {
        let (harm, usual) = (Harm::of(check), wording::usual(&check.rule));
        let (asset, symptom) = harm::facts(check);
        let (name, named_symptom) = match (asset.filter(|_| usual.is_some()), symptom) {
            // A protection that is missing, or a parser's mistake, is as particular as its rule.
            (None | Some(Asset::EnvFile), _) | (_, Symptom::Unguarded) => {
                (check.rule.as_str(), None)
            }
            (Some(asset), Symptom::Crossed) => (asset.as_str(), None),
            (
                Some(asset),
                Symptom::Unmasked | Symptom::MaskEvaded | Symptom::Lost | Symptom::Wrong,
            ) => (asset.as_str(), Some(symptom.as_str())),
        };
        let secret_kind = (check.evidence.as_ref())
            .and_then(|evidence| evidence.facts.secret_kind.as_deref())
            .filter(|_| symptom == Symptom::Unmasked);
        Self {
            check,
            asset,
            symptom,
            is_typical: usual == asset.map(|asset| (asset, symptom)),
            kind: Kind {
                by_design,
                name,
                symptom: named_symptom,
                harm,
                secret_kind,
                thing: check
                    .evidence
                    .as_ref()
                    .and_then(|it| it.facts.thing.as_deref()),
                disguise: match (symptom, check.rule.as_str()) {
                    (Symptom::MaskEvaded, "sink.masked") => Some("rewritten"),
                    (Symptom::MaskEvaded, "sink.masked-before-cut") => Some("shortened"),
                    (Symptom::MaskEvaded, "sink.masked-through-colour") => Some("coloured"),
                    _ => None,
                },
                missed: None,
            },
        }
    }

    /// Its path, without the hops that led there.
    pub(super) fn path(&self) -> Option<&'a str> {
        self.check.path.as_deref()?.rsplit('+').next()
    }

    /// The source of the text, for a failure in a sink.
    fn source(&self) -> Option<&'a str> {
        Some(self.path()?.split_once('/')?.0)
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
    let mut failures: Vec<_> = failing
        .map(|check| Failure::new(check, by_design(&check.rule)))
        .collect();

    // A secret that shows even in a plain command's output is masked nowhere, which is one cause.
    let plainest = failures
        .iter()
        .filter(|failure| failure.source() == Some("foreground"));
    let never_masked: HashSet<_> = plainest.map(|failure| failure.kind).collect();
    // A long text comes in pieces, so a masker that looks at each alone fails with any disguise.
    let is_split = |it: &&Failure| it.check.rule == "sink.masked-across-chunks";
    let split: HashSet<_> = failures
        .iter()
        .filter(is_split)
        .map(Failure::path)
        .collect();
    for failure in &mut failures {
        if split.contains(&failure.path()) {
            failure.kind.disguise = None;
        }
        // If even a profile's plain secret is never masked, that explains every odder kind.
        let plain = Kind {
            secret_kind: Some(PLAIN_SECRET),
            ..failure.kind
        };
        if never_masked.contains(&plain)
            && failure
                .kind
                .secret_kind
                .is_some_and(|kind| kind != VENDOR_SECRET)
        {
            failure.kind = plain;
        }
        if failure.symptom == Symptom::Unmasked && !never_masked.contains(&failure.kind) {
            failure.kind.missed = failure.source();
        }
    }
    gather(failures, |failure| failure.kind)
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [
            self.secret_kind,
            self.disguise,
            self.thing.or(Some(self.name)),
            self.symptom,
        ];
        f.write_str(
            &Vec::from_iter(words.into_iter().flatten())
                .join("-")
                .replace(' ', "-"),
        )
    }
}
