//! Holds a run against a baseline.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::Baseline;
use crate::{
    fuzz::Target,
    report::{CheckResult, Verdict, group::by_scenario, record::Record},
    rules::Rule,
};

/// How a run stands against its baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Standing {
    /// The failures that the baseline knows, by id, each with its reason.
    pub(crate) known: BTreeMap<String, String>,
    /// The checks on which the run and the baseline differ, by id.
    pub(crate) news: BTreeMap<String, NewsKind>,
}

/// How a check differs from the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NewsKind {
    /// It fails, and the baseline does not list it as known.
    NewFailure,
    /// It is listed as a known failure, and passes.
    Mended,
    /// It is listed, and no longer exists.
    Gone,
    /// It is listed as failing or passing, and is now unsupported.
    Unsupported,
}

impl NewsKind {
    pub(crate) const ALL: [Self; 4] = [
        Self::NewFailure,
        Self::Mended,
        Self::Unsupported,
        Self::Gone,
    ];

    pub(crate) fn explain(self) -> &'static str {
        match self {
            Self::NewFailure => "New failure: not in the baseline",
            Self::Mended => "Mended: a known failure now passes",
            Self::Gone => "Gone: the check no longer exists, or its path is no longer declared",
            Self::Unsupported => "Turned unsupported: the check used to be judged",
        }
    }
}

impl Standing {
    /// Some entry is no longer true.
    pub(crate) fn is_stale(&self) -> bool {
        self.news.values().any(|kind| *kind != NewsKind::NewFailure)
    }
}

impl Baseline {
    /// Notes in `record` which of its failures are known, and what is news.
    pub fn judge(&self, record: &mut Record) {
        record.baseline = Some(self.standing(record));
    }

    pub(super) fn standing(&self, record: &Record) -> Standing {
        let mut standing = Standing::default();
        let results = &record.report.results;
        for failure in results.iter().filter(|r| r.verdict == Verdict::Fail) {
            let id = failure.id.clone();
            if let Some(entry) = self.known.get(&id) {
                standing.known.insert(id, entry.reason.clone());
            } else {
                standing.news.insert(id, NewsKind::NewFailure);
            }
        }
        let run = Run::new(record);
        for id in self.known.keys().chain(&self.passing) {
            let news = match run.checks.get(id.as_str()) {
                Some(check) if self.is_mended(check) => Some(NewsKind::Mended),
                Some(check) if check.verdict == Verdict::Unsupported => Some(NewsKind::Unsupported),
                Some(_) => None,
                None => run.absence(id),
            };
            standing.news.extend(news.map(|kind| (id.clone(), kind)));
        }
        standing
    }

    /// Whether `check` disproves an entry. A search that missed a failure
    /// proves nothing, unless the entry's case was replayed too.
    fn is_mended(&self, check: &CheckResult) -> bool {
        check.verdict == Verdict::Pass
            && self.known.contains_key(&check.id)
            && (check.replayed || !is_search(&check.scenario))
    }
}

/// A run's results, indexed.
struct Run<'a> {
    record: &'a Record,
    checks: HashMap<&'a str, &'a CheckResult>,
    scenarios: HashMap<&'a str, Vec<&'a CheckResult>>,
}

impl<'a> Run<'a> {
    fn new(record: &'a Record) -> Self {
        let results = &record.report.results;
        let scenarios = by_scenario(results).into_iter();
        Self {
            record,
            checks: results.iter().map(|r| (r.id.as_str(), r)).collect(),
            scenarios: scenarios
                .map(|all| (all[0].scenario.as_str(), all))
                .collect(),
        }
    }

    /// What it means that the run has no result for the entry `id`.
    fn absence(&self, id: &str) -> Option<NewsKind> {
        let ran = scenarios_of(id).find_map(|scenario| self.scenarios.get_key_value(scenario));
        let Some((scenario, checks)) = ran else {
            let complete = self.record.report.stopped.is_none();
            let vanished = complete && self.would_select(id) && !scenarios_of(id).any(exists);
            return vanished.then_some(NewsKind::Gone);
        };
        let (Some(rule), path) = rule_and_path(id, scenario) else {
            return Some(NewsKind::Gone);
        };
        // A step that cannot run is reported once, with no path.
        let step = path.and_then(|path| self.checks.get(&id[..id.len() - path.len() - 1]));
        let same_rule: Vec<_> = checks.iter().filter(|r| r.rule == rule.id).collect();
        let unsupported = |r: &&CheckResult| r.verdict == Verdict::Unsupported;
        let unsettled =
            |r: &&CheckResult| matches!(r.verdict, Verdict::Error | Verdict::Inconclusive);
        if step.is_some_and(unsupported)
            || !same_rule.is_empty() && same_rule.into_iter().all(unsupported)
        {
            Some(NewsKind::Unsupported)
        } else if is_search(scenario) || checks.iter().any(unsettled) {
            None
        } else {
            Some(NewsKind::Gone)
        }
    }

    /// Whether the run's arguments would have selected the scenario of `id`, if it existed.
    fn would_select(&self, id: &str) -> bool {
        let names = &self.record.selection;
        let selects = |name: &String| {
            let folder = name.trim_start_matches("./").trim_end_matches('/');
            let inside = match folder {
                "" | "." if !name.starts_with('/') => {
                    !id.starts_with('/') && !id.starts_with("../")
                }
                _ => (id.strip_prefix(folder)).is_some_and(|rest| rest.starts_with('/')),
            };
            inside || scenarios_of(id).any(|scenario| WildMatch::new(name).matches(scenario))
        };
        names.is_empty() || names.iter().any(selects)
    }
}

/// What the scenario of the check `id` may be called. A file's name can hold a colon.
fn scenarios_of(id: &str) -> impl Iterator<Item = &str> {
    id.match_indices(':').map(|(at, _)| &id[..at])
}

/// The rule and the path that the id of a check of `scenario` names.
pub(super) fn rule_and_path<'a>(
    id: &'a str,
    scenario: &str,
) -> (Option<&'static Rule>, Option<&'a str>) {
    let rest = id.strip_prefix(scenario).unwrap_or(id);
    let (check, path) = match rest.split_once('@') {
        Some((check, path)) => (check, Some(path)),
        None => (rest, None),
    };
    (check.rsplit(':').next().and_then(Rule::find), path)
}

fn is_search(scenario: &str) -> bool {
    let target = scenario.strip_prefix("fuzz/");
    Target::ALL
        .iter()
        .any(|known| Some(known.as_str()) == target)
}

fn exists(scenario: &str) -> bool {
    scopecheck_scenarios::FILES
        .iter()
        .any(|(id, _)| *id == scenario)
        || is_search(scenario)
        || Path::new(scenario).is_file()
        || Path::new(&format!("{scenario}.toml")).is_file()
}
