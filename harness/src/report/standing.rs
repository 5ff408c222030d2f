//! How a run stands against its baseline, as a report stores it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::result::ByDesign;

/// How a run stands against its baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Standing {
    /// The failures that the baseline knows, by id, each with its reason.
    pub(crate) known: BTreeMap<String, String>,
    /// The checks on which the run and the baseline differ, by id.
    pub(crate) news: BTreeMap<String, NewsKind>,
    /// The inconclusive checks that the baseline accepts, by id, each with its reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) accepted: BTreeMap<String, String>,
    /// The passing checks that the baseline does not list, so that their loss would go unseen.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unrecorded: BTreeSet<String>,
    /// The rules that the baseline marks as broken on purpose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) by_design: Vec<ByDesign>,
}

/// How a check differs from the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NewsKind {
    /// It fails and is not listed as known. It is listed as passing, or else it would fail any run.
    NewFailure,
    /// It is listed as a known failure, with another kind of harm than it shows.
    OtherHarm,
    /// It is listed as passing, and is inconclusive under a glob that accepts that.
    Inconclusive,
    /// It is listed as a known failure, and passes.
    Mended,
    /// It is listed, and no longer exists.
    Gone,
    /// It is listed as failing or passing, and is now unsupported.
    Unsupported,
}

impl NewsKind {
    pub(crate) const ALL: [Self; 6] = [
        Self::NewFailure,
        Self::OtherHarm,
        Self::Inconclusive,
        Self::Mended,
        Self::Unsupported,
        Self::Gone,
    ];

    pub(crate) fn explain(self) -> &'static str {
        match self {
            Self::NewFailure => "New failure: not in the baseline",
            Self::OtherHarm => "Other harm: a known failure shows another kind of harm",
            Self::Inconclusive => "Turned inconclusive: the check used to pass",
            Self::Mended => "Mended: a known failure now passes",
            Self::Gone => "Gone: the check no longer exists, or its path is no longer declared",
            Self::Unsupported => "Turned unsupported: the check used to be judged",
        }
    }
}
