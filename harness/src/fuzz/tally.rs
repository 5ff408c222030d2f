//! What a search has learned of each check, and the report that comes of it.

use super::{Options, Progress, save::save};
use crate::{
    Subject,
    adapter::{Error, Result},
    component::{Check, Finding, Trial},
    file::Header,
    protocol::message::Parts,
    report::{Evidence, Judgement, Report},
    rules::Rule,
};

pub(super) struct Tally<'a, T> {
    parts: &'a Parts,
    entries: Vec<Entry<T>>,
    /// The earliest case that broke the adapter: its number, the trial and what went wrong.
    breakage: Option<(u64, T, String)>,
}

struct Entry<T> {
    check: Check,
    /// It applies to the subject.
    applies: bool,
    exercised: u64,
    /// Its verdict if nothing exercises it.
    otherwise: Option<Judgement>,
    /// A case that would have exercised it broke the adapter.
    broke: bool,
    /// Its earliest failure, which is the same on any number of threads, with that case's number.
    failure: Option<(u64, Failure<T>)>,
}

impl<T> Entry<T> {
    fn failed_before(&self, index: u64) -> bool {
        self.failure.as_ref().is_some_and(|(at, _)| *at < index)
    }
}

pub(super) struct Failure<T> {
    pub(super) trial: T,
    pub(super) evidence: Evidence,
}

impl<'a, T: Trial> Tally<'a, T> {
    pub(super) fn new(parts: &'a Parts) -> Self {
        let entry = |(check, why): (Check, Option<String>)| Entry {
            check,
            applies: why.is_none(),
            exercised: 0,
            otherwise: why.map(Judgement::Unsupported),
            broke: false,
            failure: None,
        };
        let plan = Check::plan::<T>(T::RULES, parts);
        Self {
            parts,
            entries: plan.into_iter().map(entry).collect(),
            breakage: None,
        }
    }

    /// The checks that have failed in a case before number `index`.
    pub(super) fn failed_before(&self, index: u64) -> Vec<Check> {
        let failed = self.entries.iter().filter(|e| e.failed_before(index));
        failed.map(|entry| entry.check.clone()).collect()
    }

    /// Takes in case number `index`, and returns its failures that are worth shrinking.
    pub(super) fn record(
        &mut self,
        index: u64,
        trial: &T,
        outcome: Result<Vec<Finding>>,
    ) -> Vec<(Check, Evidence)> {
        let findings = outcome.unwrap_or_else(|error| {
            self.record_error(index, trial, error);
            Vec::new()
        });
        let mut news = Vec::new();
        for Finding { check, judgement } in findings {
            let Some(entry) = self.entry(&check) else {
                continue;
            };
            let known = entry.failed_before(index);
            match judgement {
                Judgement::Fail(evidence) if !known => {
                    news.push((check, (*evidence).clone()));
                    let (trial, evidence) = (trial.clone(), *evidence);
                    entry.failure = Some((index, Failure { trial, evidence }));
                    entry.exercised += 1;
                }
                Judgement::Pass | Judgement::Fail(_) => entry.exercised += 1,
                doubt => entry.otherwise = Some(doubt),
            }
        }
        news
    }

    fn record_error(&mut self, index: u64, trial: &T, error: Error) {
        let applying = self.entries.iter_mut().filter(|entry| entry.applies);
        let Error::Broken(what) = error else {
            applying.for_each(|entry| entry.otherwise = Some(error.clone().into()));
            return;
        };
        let tested = trial.rules();
        for entry in applying {
            entry.broke |= tested.contains(&entry.check.rule);
        }
        if self.breakage.as_ref().is_none_or(|(at, ..)| index < *at) {
            self.breakage = Some((index, trial.clone(), what));
        }
    }

    /// Puts `failure` in place of case number `index`, unless an earlier case has failed since.
    pub(super) fn shrunk(&mut self, check: &Check, index: u64, failure: Failure<T>) {
        if let Some((at, known)) = self.entry(check).and_then(|entry| entry.failure.as_mut())
            && *at == index
        {
            *known = failure;
        }
    }

    fn entry(&mut self, check: &Check) -> Option<&mut Entry<T>> {
        self.entries.iter_mut().find(|entry| entry.check == *check)
    }

    pub(super) fn progress(&self, cases: u64) -> Progress {
        let by_rule = self
            .entries
            .chunk_by(|a, b| a.check.rule.id == b.check.rule.id);
        let exercised = |entries: &&[Entry<T>]| entries.iter().any(|e| e.exercised > 0);
        Progress {
            cases,
            rules: by_rule.filter(exercised).count(),
            findings: self.entries.iter().filter(|e| e.failure.is_some()).count(),
        }
    }

    /// Adds a result for each check to `report`, and saves the cases that failed.
    pub(super) fn report(
        &mut self,
        scenario: &str,
        subject: &Subject,
        options: &Options,
        report: &mut Report,
    ) {
        let keep = |name: &str, text: String, evidence: &mut Evidence| {
            if let Some(out) = &options.out {
                save(
                    out,
                    &format!("{}-{name}", T::PART),
                    &text,
                    subject,
                    evidence,
                );
            }
        };
        let mut breakage = None;
        if let Some((_, trial, what)) = self.breakage.take() {
            let mut saved = Evidence::default();
            if let Some(&rule) = trial.rules().first() {
                let title = "The adapter answers this generated case";
                keep("error", to_toml(trial, rule, title, self.parts), &mut saved);
            }
            let again = saved
                .again
                .map(|again| format!("\nTo try that case again: {again}"));
            breakage = Some(what + &again.unwrap_or_default());
        }
        for entry in self.entries.drain(..) {
            let Check { rule, path } = &entry.check;
            let spoiled = entry.applies && (entry.broke || entry.exercised == 0);
            let judgement = match (entry.failure, &breakage) {
                (Some((_, mut failure)), _) => {
                    let text = to_toml(failure.trial, rule, &title(rule), self.parts);
                    let name = rule.id.split_once('.').map_or(rule.id, |(_, name)| name);
                    let name = path.iter().fold(name.to_owned(), |name, p| name + "-" + p);
                    keep(&name, text, &mut failure.evidence);
                    Judgement::Fail(Box::new(failure.evidence))
                }
                (None, Some(what)) if spoiled => Judgement::Error(what.clone()),
                _ if entry.exercised > 0 => Judgement::Pass,
                _ => entry.otherwise.unwrap_or_else(|| {
                    Judgement::Inconclusive(
                        "no case put it to the test before the search ended".into(),
                    )
                }),
            };
            let mut result = entry.check.result(scenario, judgement);
            result.exercised = Some(entry.exercised);
            report.results.push(result);
        }
    }
}

pub(crate) fn title(rule: &Rule) -> String {
    format!("{} holds for this generated case", rule.id)
}

/// The scenario file that judges `trial` by `rule`.
pub(crate) fn to_toml<T: Trial>(
    trial: T,
    rule: &'static Rule,
    title: &str,
    parts: &Parts,
) -> String {
    trial
        .into_case(rule, parts)
        .to_toml(&Header::new(title, T::PART))
}
