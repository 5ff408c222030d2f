//! Runs a scenario's trials on a fresh subject, and sums them up as one result for each check.

use std::collections::BTreeMap;

use super::trial::{self, Check, Trial};
use crate::{
    Subject,
    adapter::Result,
    protocol::message::Parts,
    report::{CheckResult, Judgement},
    rules::Rule,
    subject::Session,
};

/// Why a subject with these parts can be judged by none of `rules`, if so.
pub(super) fn unsupported<T: Trial>(
    trials: &[T],
    rules: &[&'static Rule],
    parts: &Parts,
) -> Option<String> {
    let for_every_check = || {
        let reasons = Check::plan::<T>(rules, parts).into_iter();
        reasons
            .map(|(_, why)| why)
            .collect::<Option<Vec<_>>>()?
            .pop()
    };
    for_every_check().or_else(|| trials.iter().find_map(|trial| trial.unsupported(parts)))
}

pub(super) fn run<T: Trial>(
    id: &str,
    trials: &[T],
    rules: &[&'static Rule],
    subject: &Subject,
    notes: Option<&mut Vec<String>>,
) -> Vec<CheckResult> {
    let session = match subject.open(&trial::launch::<T>()) {
        Ok(session) => session,
        Err(error) => {
            let broken = |&rule| Check::new(rule, None).result(id, error.clone().into());
            return rules.iter().map(broken).collect();
        }
    };
    let parts = Parts::of(&*session.adapter);
    let mut judged = BTreeMap::new();
    let unsupported = unsupported(trials, rules, &parts);
    let ending = match unsupported {
        Some(_) => Ok(()),
        None => play(trials, &session, subject, &mut judged, notes),
    };

    let mut results = Vec::new();
    for (check, why) in Check::plan::<T>(rules, &parts) {
        let judgement = match (judged.remove(&check), why.or(unsupported.clone()), &ending) {
            _ if !trials.iter().any(|trial| trial.reaches(&check)) => continue,
            (_, Some(why), _) => Judgement::Unsupported(why),
            (Some(failed @ Judgement::Fail(_)), ..) => failed,
            (.., Err(error)) => error.clone().into(),
            (Some(judgement), ..) => judgement,
            (None, ..) => Judgement::Unsupported(
                "with what the subject declares, these steps do not put the rule to the test"
                    .to_owned(),
            ),
        };
        let mut result = check.result(id, judgement);
        result.kept = session.scratch.kept().map(|dir| dir.display().to_string());
        results.push(result);
    }
    results
}

/// Keeps, for each check, its first failure, or else its first doubt, or else its pass.
fn play<T: Trial>(
    trials: &[T],
    session: &Session,
    subject: &Subject,
    judged: &mut BTreeMap<Check, Judgement>,
    notes: Option<&mut Vec<String>>,
) -> Result<()> {
    let adapter = &*session.adapter;
    let mut setup = T::set_up(session, subject)?;
    for (index, trial) in trials.iter().enumerate() {
        for mut finding in trial.judge_closely(adapter, &mut setup)? {
            if let Judgement::Fail(evidence) = &mut finding.judgement {
                // A trial counts its steps from 1, and has just the one if it has company.
                evidence.timeline.iter_mut().for_each(|m| m.step += index);
            }
            let kept = judged.entry(finding.check).or_insert(Judgement::Pass);
            match (kept, finding.judgement) {
                (Judgement::Fail(first), Judgement::Fail(later)) => first.notes.push(format!(
                    "step {} fails too: expected {}, observed {}",
                    index + 1,
                    later.expected,
                    later.observed
                )),
                (kept @ Judgement::Pass, later) | (kept, later @ Judgement::Fail(_)) => {
                    *kept = later;
                }
                _ => {}
            }
        }
    }
    if let Some(notes) = notes {
        notes.extend(T::notes(adapter, &mut setup)?);
    }
    Ok(())
}
