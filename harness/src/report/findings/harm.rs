//! The kind of harm that a failure shows. A baseline records it, so that a known failure cannot
//! turn into a worse one unseen.

use std::fmt;

use serde::Deserialize;

use super::wording;
use crate::report::{
    facts::{Asset, Symptom},
    result::CheckResult,
};

/// What was at stake and what happened to it, written as in `identity-lost`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Harm(Option<Asset>, Symptom);

impl Harm {
    /// A missing protection is one harm, whatever it should have protected.
    fn new((asset, symptom): (Option<Asset>, Symptom)) -> Self {
        Self(asset.filter(|_| symptom != Symptom::Unguarded), symptom)
    }

    pub(crate) fn of(failure: &CheckResult) -> Self {
        Self::new(facts(failure))
    }

    pub(crate) fn is_of_masking(self) -> bool {
        matches!(self.1, Symptom::Unmasked | Symptom::MaskEvaded)
    }

    /// Whether something was seen where it must not be, which no slow or busy machine explains.
    pub(crate) fn is_a_sighting(self) -> bool {
        self.is_of_masking() || self.1 == Symptom::Crossed
    }

    fn all() -> impl Iterator<Item = Self> {
        let assets = Asset::ALL.iter().copied().map(Some).chain([None]);
        assets.flat_map(|asset| Symptom::ALL.iter().map(move |&s| Self::new((asset, s))))
    }

    /// The harm that a finding's id names, if it names one.
    pub(crate) fn in_finding(id: &str) -> Option<Self> {
        let name = id.split('@').next()?;
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        if let Some((asset, _)) = wording::usual(name) {
            return (asset != Asset::EnvFile).then_some(Self(None, Symptom::Unguarded));
        }
        Self::all().find(|harm| match harm {
            Self(Some(asset), Symptom::Crossed) => name == asset.as_str(),
            Self(asset, _) => asset.is_some() && name.ends_with(&harm.to_string()),
        })
    }
}

/// The asset and symptom of `failure`, with its rule's usual ones where the judge gave none.
pub(super) fn facts(failure: &CheckResult) -> (Option<Asset>, Symptom) {
    let given = failure.evidence.as_ref().map(|evidence| &evidence.facts);
    let (asset, symptom) = wording::usual(&failure.rule).unzip();
    let symptom = given.and_then(|facts| facts.symptom).or(symptom);
    (
        given.and_then(|facts| facts.asset).or(asset),
        symptom.unwrap_or(Symptom::Wrong),
    )
}

impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(Some(asset), symptom) => write!(f, "{asset}-{symptom}"),
            Self(None, symptom) => write!(f, "{symptom}"),
        }
    }
}

impl TryFrom<String> for Harm {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let found = Self::all().find(|harm| harm.to_string() == word);
        found.ok_or_else(|| format!("unknown harm `{word}`; `identity-lost` is an example of one"))
    }
}
