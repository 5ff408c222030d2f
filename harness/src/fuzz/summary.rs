//! Turns a search's findings into results and saved scenarios.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    path::Path,
};

use super::{
    findings::{Cause, Findings},
    reduction::Reduction,
    save::{save, title},
    search::Fuzzer,
};
use crate::{
    Subject,
    component::Check,
    report::{CheckResult, Evidence, Judgement, Report, group::counted},
    rules::Rule,
};

pub(super) struct Summary<'a, F: Fuzzer> {
    pub(super) fuzzer: &'a F,
    pub(super) findings: &'a Findings<F>,
    pub(super) scenario: &'a str,
    pub(super) subject: &'a Subject,
    /// The folder for shrunk cases.
    pub(super) out: Option<&'a Path>,
}

/// The causes of one check's failures, the one with the shortest case first.
type Group<'a, C> = Vec<(&'a Cause<C>, &'a Reduction<C>)>;

impl<F: Fuzzer> Summary<'_, F> {
    /// Adds the results for the checks of `plan`, whose ids are the same for every seed.
    pub(super) fn write(&self, plan: Vec<(Check, Option<String>)>, report: &mut Report) {
        let groups = self.groups();
        let shortest: Vec<_> = groups.values().map(|group| group[0].1).collect();
        let breakage = self.breakage();
        let mut untested = Vec::new();
        let mut add = |check: &Check, judgement, exercised| {
            report.results.push(CheckResult {
                exercised: Some(exercised),
                ..check.result(self.scenario, judgement)
            });
        };
        for (check, why_not) in plan {
            let mut held = self.findings.held.get(&check).copied().unwrap_or(0);
            let is_of_check = |failed: &Check| {
                failed.rule == check.rule && (check.path.is_none() || failed.path == check.path)
            };
            let failures: Vec<_> = groups.iter().filter(|(c, _)| is_of_check(c)).collect();
            for (failed, group) in &failures {
                let count: u64 = group.iter().map(|(cause, _)| cause.failure.count).sum();
                let evidence = Box::new(self.evidence(group, &shortest));
                add(
                    failed,
                    Judgement::Fail(evidence),
                    count + mem::take(&mut held),
                );
            }
            let spoiled = held == 0 || self.findings.spoiled.contains(check.rule);
            match (why_not, &breakage) {
                _ if !failures.is_empty() => {}
                (Some(why), _) => add(&check, Judgement::Unsupported(why), 0),
                (_, Some(what)) if spoiled => add(&check, Judgement::Error(what.clone()), held),
                _ if held > 0 => add(&check, Judgement::Pass, held),
                _ => match self.verdict_of_unjudged(&check) {
                    Some(judgement) => add(&check, judgement, 0),
                    None => untested.push(check.rule.id),
                },
            }
        }
        if !untested.is_empty() {
            let rules = untested.join(", ");
            (report.notes).push(format!("no case put these rules to the test: {rules}"));
        }
        if let Some((count, why)) = &self.findings.cut_short {
            let cases = counted(*count as usize, "case");
            (report.notes).push(format!(
                "{cases} could not be taken to the end; the first: {why}"
            ));
        }
    }

    fn groups(&self) -> BTreeMap<&Check, Group<'_, F::Case>> {
        let mut groups: BTreeMap<_, Group<_>> = BTreeMap::new();
        for cause in &self.findings.causes {
            let shrunk = cause.failure.reduction.iter().map(|shrunk| (cause, shrunk));
            groups
                .entry(&cause.failure.check)
                .or_default()
                .extend(shrunk);
        }
        for group in groups.values_mut() {
            group.sort_by_key(|(_, shrunk)| (!shrunk.is_done(), shrunk.steps()));
        }
        groups
    }

    /// The verdict on a check that neither held nor failed in any case.
    fn verdict_of_unjudged(&self, check: &Check) -> Option<Judgement> {
        let findings = self.findings;
        let cut_short = findings
            .cut_short
            .as_ref()
            .filter(|_| findings.held.is_empty());
        (findings.unjudged.get(check).cloned())
            .or_else(|| cut_short.map(|(_, error)| error.clone().into()))
            .or_else(F::untested)
    }

    /// The evidence for one check: its shortest case, and any other that is really different.
    fn evidence(&self, group: &Group<F::Case>, shortest: &[&Reduction<F::Case>]) -> Evidence {
        let features = |shrunk: &Reduction<F::Case>| F::features(shrunk.case());
        let first = group[0].1;
        let mut evidence = self.keep(first);
        let notes = &mut evidence.notes;
        let mut shown = vec![features(first)];
        for (_, other) in &group[1..] {
            if !shown.iter().any(|shown| shown.is_subset(&features(other))) {
                shown.push(features(other));
                let file = self.keep(other).file;
                notes.extend(file.map(|file| format!("another way to it: {file}")));
            }
        }
        let paths = group.iter().flat_map(|(cause, _)| &cause.failure.paths);
        let paths = Vec::from_iter(BTreeSet::from_iter(paths.map(String::as_str)));
        if paths.len() > 1 {
            notes.push(format!("it showed on {}", paths.join(", ")));
        }
        let first_rules = group.iter().map(|(cause, _)| cause.first_rule.id);
        for other in BTreeSet::from_iter(first_rules.filter(|id| *id != first.check.rule.id)) {
            notes.push(format!(
                "it also failed checks of {other}, and does so without what that rule is about"
            ));
        }
        let rank = |of: &Reduction<F::Case>| (features(of).len(), of.steps(), of.check.rule.id);
        let simpler = shortest.iter().filter(|other| {
            other.check.path == first.check.path
                && rank(other) < rank(first)
                && !shown[0].is_empty()
                && features(other).is_subset(&shown[0])
        });
        if let Some(cause) = simpler.min_by_key(|other| rank(other)) {
            let rule = cause.check.rule.id;
            notes.push(format!("likely the same cause as the failure of {rule}"));
        }
        evidence
    }

    fn keep(&self, shrunk: &Reduction<F::Case>) -> Evidence {
        let (mut evidence, rule) = (shrunk.evidence::<F>(), shrunk.check.rule);
        self.save(rule.id, shrunk.case(), rule, &title(rule), &mut evidence);
        evidence
    }

    /// How the adapter broke, and how to make it break again.
    fn breakage(&self) -> Option<String> {
        let (case, what) = self.findings.breakage.as_ref()?;
        let mut saved = Evidence::default();
        if let Some(rule) = F::tested_by(case).first() {
            let title = "The adapter answers this generated case";
            self.save("error", case, rule, title, &mut saved);
        }
        Some(match saved.again {
            Some(again) => format!("{what}\nTo try that case again: {again}"),
            None => what.clone(),
        })
    }

    fn save(
        &self,
        name: &str,
        case: &F::Case,
        rule: &'static Rule,
        title: &str,
        to: &mut Evidence,
    ) {
        if let Some(out) = self.out {
            let text = self.fuzzer.to_toml(case, rule, title);
            save(out, name, &text, self.subject, to);
        }
    }
}
