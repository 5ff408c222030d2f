//! Turns a search's ledger into results and saved scenarios.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    finding::Finding,
    ledger::{Entry, Ledger},
};
use crate::{
    Subject,
    adapter::runtime::Capabilities,
    file::{Header, header::Part},
    fuzz::{Options, save::save, tally::title},
    report::{CheckResult, Evidence, Judgement, Report},
    rules::{self, Rule},
    scenario::schedule::Schedule,
};

/// The rules that a schedule can put to the test.
pub(super) fn runtime_rules() -> impl Iterator<Item = &'static Rule> {
    let has_own_fuzzer = |rule: &Rule| {
        rule == rules::REQUEST_VALIDATED
            || ["redact.", "dotenv."]
                .iter()
                .any(|family| rule.id.starts_with(family))
    };
    rules::ALL
        .iter()
        .copied()
        .filter(move |rule| !has_own_fuzzer(rule))
}

/// A result whose id is the same for every seed.
pub(super) fn result(rule: &Rule, symptom: Option<&str>, judgement: Judgement) -> CheckResult {
    let path = symptom.map(|symptom| symptom.replace(", ", "-").replace([' ', ':'], "-"));
    CheckResult::new("fuzz/schedules", "any", rule, path.as_deref(), judgement)
}

pub(super) struct Summary<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) subject: &'a Subject,
    pub(super) has: &'a Capabilities,
    pub(super) options: &'a Options,
    /// The rules that the subject's capabilities let a case test.
    pub(super) reachable: BTreeSet<&'static Rule>,
}

impl Summary<'_> {
    pub(super) fn write(&self, report: &mut Report) {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in &self.ledger.entries {
            let Some(finding) = &entry.finding else {
                continue;
            };
            groups
                .entry((finding.rule.id, &finding.symptom))
                .or_default()
                .push((entry, finding));
        }
        groups
            .values_mut()
            .for_each(|group| group.sort_by_key(|(_, f)| (!f.is_done(), f.schedule.steps.len())));
        let shortest: Vec<_> = groups.values().map(|group| group[0].1).collect();
        let error = self.breakage();
        let mut untested = Vec::new();
        for rule in runtime_rules() {
            let mut held = self.ledger.held.get(rule).copied().unwrap_or(0);
            let before = report.results.len();
            for group in groups.values().filter(|group| group[0].1.rule == rule) {
                let evidence = self.failure(group, &shortest);
                let failed: u64 = group.iter().map(|(entry, _)| entry.count).sum();
                report.results.push(CheckResult {
                    exercised: Some(failed + std::mem::take(&mut held)),
                    ..result(
                        rule,
                        Some(&group[0].1.symptom),
                        Judgement::Fail(Box::new(evidence)),
                    )
                });
            }
            let spoiled = error
                .as_ref()
                .filter(|(case, _)| case.rules().contains(&rule) || held == 0);
            let judgement = match (spoiled, &self.ledger.cut_short) {
                _ if report.results.len() > before => continue,
                _ if (held == 0 && !self.reachable.contains(rule)) || self.is_moot(rule) => {
                    held = 0;
                    Judgement::Unsupported(
                        "the subject declares nothing that would test it".to_owned(),
                    )
                }
                (Some((_, what)), _) => Judgement::Error(what.clone()),
                _ if held > 0 => Judgement::Pass,
                (_, Some((_, why))) if self.ledger.held.is_empty() => {
                    Judgement::Inconclusive(why.clone())
                }
                _ => {
                    untested.push(rule.id);
                    continue;
                }
            };
            report.results.push(CheckResult {
                exercised: Some(held),
                ..result(rule, None, judgement)
            });
        }
        if !untested.is_empty() {
            report.notes.push(format!(
                "no case put these rules to the test: {}",
                untested.join(", ")
            ));
        }
        if let Some((count, why)) = &self.ledger.cut_short {
            report.notes.push(format!(
                "{count} cases could not be taken to their end; the first: {why}"
            ));
        }
    }

    /// A subject with no terminal settings runs each command on the host, which shows no policy at work.
    fn is_moot(&self, rule: &Rule) -> bool {
        [rules::OWN_POLICY, rules::COMPLETE, rules::LAYERS].contains(&rule)
            && self.has.backends.is_empty()
            && !(self.has.roles.keys()).any(|role| role.starts_with("terminal."))
    }

    /// The evidence for one rule and symptom: its shortest way, and any other that is really different.
    fn failure(&self, group: &[(&Entry, &Finding)], shortest: &[&Finding]) -> Evidence {
        let first = group[0].1;
        let mut evidence = self.keep(first);
        let mut shown = vec![first.traits()];
        for (_, other) in &group[1..] {
            if !shown.iter().any(|traits| traits.is_subset(&other.traits())) {
                shown.push(other.traits());
                evidence.notes.extend(
                    self.keep(other)
                        .file
                        .map(|file| format!("another way to it: {file}")),
                );
            }
        }
        let paths: BTreeSet<_> = group
            .iter()
            .flat_map(|(entry, _)| &entry.paths)
            .map(String::as_str)
            .collect();
        if paths.len() > 1 {
            evidence
                .notes
                .push(format!("it showed on {}", Vec::from_iter(paths).join(", ")));
        }
        let others = group
            .iter()
            .map(|(entry, _)| entry.first_rule.id)
            .filter(|id| *id != first.rule.id);
        for other in BTreeSet::from_iter(others) {
            evidence.notes.push(format!(
                "it also failed checks of {other}, and does so without what that rule is about"
            ));
        }
        let rank = |finding: &Finding| {
            (
                finding.traits().len(),
                finding.schedule.steps.len(),
                finding.rule.id,
            )
        };
        let simpler = shortest.iter().filter(|other| {
            other.symptom == first.symptom
                && rank(other) < rank(first)
                && other.traits().is_subset(&first.traits())
        });
        if let Some(cause) = simpler.min_by_key(|other| rank(other)) {
            evidence.notes.push(format!(
                "likely the same cause as the failure of {}",
                cause.rule.id
            ));
        }
        evidence
    }

    fn keep(&self, finding: &Finding) -> Evidence {
        let mut evidence = finding.evidence();
        self.save(
            finding.rule.id,
            title(finding.rule),
            &finding.scenario(self.has),
            &mut evidence,
        );
        evidence
    }

    fn breakage(&self) -> Option<(&Schedule, String)> {
        let (case, what) = self.ledger.breakage.as_ref()?;
        let mut saved = Evidence::default();
        if case.validate().is_ok() {
            self.save(
                "error",
                "The adapter answers this generated case".to_owned(),
                case,
                &mut saved,
            );
        }
        let again = saved
            .again
            .map(|again| format!("\nTo try that case again: {again}"));
        Some((case, what.clone() + &again.unwrap_or_default()))
    }

    fn save(&self, name: &str, title: String, schedule: &Schedule, evidence: &mut Evidence) {
        let Some(out) = &self.options.out else {
            return;
        };
        let header = Header::new(title, Part::Runtime);
        save(
            out,
            name,
            &schedule.to_toml(&header),
            self.subject,
            evidence,
        )
    }
}
