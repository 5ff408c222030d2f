//! Holds a run against a baseline.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use wildmatch::WildMatch;

use super::Baseline;
use crate::{
    Scenario,
    engine::{AFTER_OTHERS, ANYWHERE},
    fuzz::Target,
    report::{
        CheckResult, IdParts, Verdict,
        merge::lacks_shards,
        record::Record,
        standing::{NewsKind, Standing},
    },
    rules::Level,
    scenario::Skip,
};

impl Baseline {
    /// Notes in `record` which of its failures are known, and what is news.
    pub fn judge(&self, record: &mut Record) {
        record.baseline = Some(self.standing(record));
    }

    /// Like [`judge`](Self::judge) for a run that is still going: an absent check is no news.
    pub fn mark_known(&self, record: &mut Record) {
        record.baseline = Some(self.standing_of_results(record));
    }

    /// Whether it lists `check` with this verdict.
    pub(crate) fn expects(&self, check: &CheckResult) -> bool {
        match check.verdict {
            Verdict::Fail => self
                .known
                .get(&check.id)
                .is_some_and(|it| it.explains(check)),
            Verdict::Inconclusive => {
                !self.passing.contains(&check.id)
                    && self
                        .inconclusive
                        .iter()
                        .any(|(glob, _)| glob.matches(&check.id))
            }
            Verdict::Pass | Verdict::Unsupported | Verdict::Error => false,
        }
    }

    /// Whether it lists a failure of `rule` that a scenario shows on its own.
    pub(crate) fn knows_rule(&self, rule: &str) -> bool {
        let mut ids = self.known.keys().filter_map(|id| IdParts::of(id));
        ids.any(|id| id.rule == rule && id.step != AFTER_OTHERS)
    }

    pub(super) fn standing(&self, record: &Record) -> Standing {
        let mut standing = self.standing_of_results(record);
        let run = Run::new(record, &standing);
        let listed = self.known.keys().chain(&self.passing);
        let absent = listed.filter(|id| !run.checks.contains_key(id.as_str()));
        let absent = absent.filter(|id| self.known.contains_key(*id) || !run.lacks_by_chance(id));
        let news = absent.filter_map(|id| Some((id.clone(), run.absence(id)?)));
        standing.news.extend(news);
        standing
    }

    fn standing_of_results(&self, record: &Record) -> Standing {
        let mut standing = Standing::default();
        standing.by_design.clone_from(&self.by_design);
        for check in &record.report.results {
            let id = check.id.clone();
            match (check.verdict, self.known.get(&id)) {
                (Verdict::Fail, Some(entry)) if !entry.explains(check) => {
                    standing.news.insert(id, NewsKind::OtherHarm);
                }
                (Verdict::Fail, Some(entry)) => {
                    standing.known.insert(id, entry.reason.clone());
                }
                (Verdict::Fail, None) => {
                    let counts =
                        check.level == Level::Must && self.by_design(record, &check.rule).is_none();
                    // A search lists a pass with no path, and a failure with one.
                    let names = [check.id.as_str(), check.step_id()];
                    let is_news = record.strict
                        || counts
                        || names.iter().any(|id| self.passing.contains(*id));
                    standing
                        .news
                        .extend(is_news.then_some((id, NewsKind::NewFailure)));
                }
                // A search that missed a failure proves nothing, unless it replayed the saved case.
                (Verdict::Pass, Some(_)) if check.replayed || !is_search(&check.scenario) => {
                    standing.news.insert(id, NewsKind::Mended);
                }
                (Verdict::Pass, None) if !self.passing.contains(&id) => {
                    standing.unrecorded.insert(id);
                }
                (Verdict::Unsupported, known) if known.is_some() || self.passing.contains(&id) => {
                    standing.news.insert(id, NewsKind::Unsupported);
                }
                (Verdict::Inconclusive, _) => {
                    let entry = self.inconclusive.iter().find(|(glob, _)| glob.matches(&id));
                    if entry.is_some() && self.passing.contains(&id) {
                        standing.news.insert(id.clone(), NewsKind::Inconclusive);
                    }
                    standing
                        .accepted
                        .extend(entry.map(|(_, reason)| (id, reason.clone())));
                }
                (Verdict::Pass | Verdict::Unsupported | Verdict::Error, _) => {}
            }
        }
        standing
    }

    /// The reason, if this baseline or the subject says that `rule` is broken on purpose.
    pub(super) fn by_design<'a>(&'a self, record: &'a Record, rule: &str) -> Option<&'a str> {
        let mut marks = self.by_design.iter().chain(&record.report.by_design);
        Some(&marks.find(|mark| mark.covers(rule))?.why)
    }
}

/// A run's results, indexed so that each entry of the baseline costs a few look-ups.
struct Run<'a> {
    record: &'a Record,
    skip: Skip,
    selection: Vec<WildMatch>,
    built_in: HashSet<&'static str>,
    checks: HashMap<&'a str, &'a CheckResult>,
    /// For each scenario that ran, whether an error or a doubt may have cost it some checks.
    is_unsettled: HashMap<&'a str, bool>,
    /// For each scenario and rule, whether all of its checks are unsupported.
    is_unsupported: HashMap<(&'a str, &'a str), bool>,
    /// The scenarios with a pass or a failure, and the rules for which the flow check gave one.
    judged: HashSet<&'a str>,
    of_flows: HashSet<&'a str>,
}

impl<'a> Run<'a> {
    fn new(record: &'a Record, standing: &Standing) -> Self {
        let mut run = Self {
            record,
            skip: Skip::new(&record.skip),
            selection: record
                .selection
                .iter()
                .map(|name| WildMatch::new(name))
                .collect(),
            built_in: Scenario::built_in_ids().collect(),
            checks: HashMap::new(),
            is_unsettled: HashMap::new(),
            is_unsupported: HashMap::new(),
            judged: HashSet::new(),
            of_flows: HashSet::new(),
        };
        for check in &record.report.results {
            run.checks.insert(&check.id, check);
            if matches!(check.verdict, Verdict::Pass | Verdict::Fail) {
                run.judged.insert(&check.scenario);
                run.of_flows.extend(rule_of_flow(&check.id));
            }
            *run.is_unsettled.entry(&check.scenario).or_default() |=
                matches!(check.verdict, Verdict::Error | Verdict::Inconclusive)
                    && !standing.accepted.contains_key(&check.id);
            *run.is_unsupported
                .entry((&check.scenario, &check.rule))
                .or_insert(true) &= check.verdict == Verdict::Unsupported;
        }
        run
    }

    /// The flow check gives a pass only if a message comes while a stranger's canary exists, and a
    /// late message may come a step sooner or later. That is no news while the rule is judged elsewhere.
    fn lacks_by_chance(&self, id: &str) -> bool {
        let has_run = IdParts::of(id).is_some_and(|it| self.judged.contains(it.scenario));
        has_run && rule_of_flow(id).is_some_and(|rule| self.of_flows.contains(rule))
    }

    /// What it means that the run has no result for the entry `id`.
    fn absence(&self, id: &str) -> Option<NewsKind> {
        let (scenario, step, rule) = match IdParts::of(id) {
            Some(parts) => (parts.scenario, parts.step, parts.rule),
            None => (id.split(':').next()?, "", ""),
        };
        let is_skipped = self.record.skipped.contains(scenario) || self.skip.matches(scenario);
        // Another selection of scenarios shares starts in another way.
        if is_skipped || self.skip.matches(rule) || step == AFTER_OTHERS {
            return None;
        }
        let Some(&is_unsettled) = self.is_unsettled.get(scenario) else {
            return self.has_vanished(scenario).then_some(NewsKind::Gone);
        };
        // A step that cannot run is reported once, with no path.
        let step = self
            .checks
            .get(format!("{scenario}:{step}:{rule}").as_str());
        if step.is_some_and(|step| step.verdict == Verdict::Unsupported)
            || self.is_unsupported.get(&(scenario, rule)) == Some(&true)
        {
            Some(NewsKind::Unsupported)
        } else {
            (!is_unsettled && !is_search(scenario)).then_some(NewsKind::Gone)
        }
    }

    /// Whether the run would have taken `scenario`, which it did not, if it still existed.
    fn has_vanished(&self, scenario: &str) -> bool {
        let report = &self.record.report;
        // `report` may run where the scenario files are not, so a missing file alone is no proof.
        let may_be_pending = match report.unfinished.is_empty() {
            true => report.stopped.is_some(),
            false => report.unfinished.contains(scenario) || lacks_shards(report),
        };
        !may_be_pending
            && !self.built_in.contains(scenario)
            && !is_search(scenario)
            && self.would_select(scenario)
            && !Path::new(scenario).is_file()
            && !Path::new(&format!("{scenario}.toml")).is_file()
    }

    fn would_select(&self, scenario: &str) -> bool {
        let is_inside = |name: &String| match name.trim_start_matches("./").trim_end_matches('/') {
            "" | "." if !name.starts_with('/') => {
                !scenario.starts_with('/') && !scenario.starts_with("../")
            }
            folder => (scenario.strip_prefix(folder)).is_some_and(|rest| rest.starts_with('/')),
        };
        self.selection.is_empty()
            || self.record.selection.iter().any(is_inside)
            || self.selection.iter().any(|glob| glob.matches(scenario))
    }
}

fn rule_of_flow(id: &str) -> Option<&str> {
    IdParts::of(id)
        .filter(|it| it.step == ANYWHERE)
        .map(|it| it.rule)
}

pub(super) fn is_search(scenario: &str) -> bool {
    let target = scenario.strip_prefix("fuzz/");
    Target::ALL
        .iter()
        .any(|known| Some(known.as_str()) == target)
}
