//! How one subject or release differs from another.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    findings,
    group::{counted, gather},
    result::{CheckResult, Report, Verdict},
};

/// The checks that failed in either of two runs, or were judged in the first alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Comparison {
    /// The earlier subject or release.
    pub(crate) from: String,
    /// The later one.
    pub(crate) to: String,
    /// What became of each check, by id.
    pub(crate) changes: BTreeMap<String, Change>,
    /// For each of those checks, its finding or, if it fails in neither run, its family of rules.
    #[serde(skip)]
    topics: HashMap<String, String>,
}

/// What became of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Change {
    /// It failed, and now passes.
    Mended,
    /// It passed, and now fails.
    New,
    /// It fails, and was not judged before.
    NewlyJudged,
    /// It passed or failed, and is not judged now.
    NoLongerJudged,
    /// It failed, and still does.
    Unchanged,
}

impl Change {
    const HEADINGS: [(Self, &str); 5] = [
        (Self::Mended, "Mended"),
        (Self::New, "New failures"),
        (Self::NewlyJudged, "New failures, not judged before"),
        (Self::NoLongerJudged, "No longer judged"),
        (Self::Unchanged, "Unchanged failures"),
    ];

    fn between(before: Option<Verdict>, after: Option<Verdict>) -> Option<Self> {
        use Verdict::{Fail, Pass};
        match (before, after) {
            (Some(Fail), Some(Pass)) => Some(Self::Mended),
            (Some(Fail), Some(Fail)) => Some(Self::Unchanged),
            (Some(Pass), Some(Fail)) => Some(Self::New),
            (_, Some(Fail)) => Some(Self::NewlyJudged),
            (_, Some(Pass)) => None,
            (Some(Pass | Fail), _) => Some(Self::NoLongerJudged),
            _ => None,
        }
    }
}

impl Comparison {
    /// Compares two reports, each given with its label.
    pub(super) fn new(from: (&str, &Report), to: (&str, &Report)) -> Self {
        fn verdicts(results: &[CheckResult]) -> HashMap<&String, Verdict> {
            results.iter().map(|r| (&r.id, r.verdict)).collect()
        }
        let before = verdicts(&from.1.results);
        let after = verdicts(&to.1.results);
        let changes = before.keys().chain(after.keys()).filter_map(|&id| {
            let change = Change::between(before.get(id).copied(), after.get(id).copied())?;
            Some((id.clone(), change))
        });
        let mut topics = HashMap::new();
        for check in &from.1.results {
            topics.insert(check.id.clone(), format!("The {} rules", check.family()));
        }
        for finding in [from.1, to.1]
            .iter()
            .flat_map(|it| findings::of(&it.results, |_| None))
        {
            let topic = format!("{}  [{}]", finding.title, finding.id);
            topics.extend(
                finding
                    .checks
                    .iter()
                    .map(|check| (check.id.clone(), topic.clone())),
            );
        }
        Self {
            topics,
            from: from.0.to_owned(),
            to: to.0.to_owned(),
            changes: changes.collect(),
        }
    }

    /// For each kind of change, a heading and a line for each finding.
    pub(crate) fn sections(&self) -> Vec<(String, Vec<String>)> {
        let section = |(kind, heading)| {
            let of_kind = self.changes.iter().filter(|(_, change)| **change == kind);
            let ids: Vec<_> = of_kind.map(|(id, _)| id.as_str()).collect();
            let lines = gather(ids.iter().filter_map(|id| self.topics.get(*id)), |topic| {
                *topic
            });
            let lines = lines
                .iter()
                .map(|same| format!("{} ({})", same[0], counted(same.len(), "check")));
            (
                format!("{heading}: {}", counted(ids.len(), "check")),
                lines.collect(),
            )
        };
        Change::HEADINGS.into_iter().map(section).collect()
    }
}
