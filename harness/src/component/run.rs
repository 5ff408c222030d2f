//! Runs a scenario's inputs on a fresh subject, and sums them up as one result for each check.

use std::collections::BTreeMap;

use super::input::{self, Check, Input};
use crate::{
    Subject,
    adapter::Result,
    protocol::message::Parts,
    report::{CheckResult, Judgement},
    rules::Rule,
    subject::Session,
};

/// Why a subject with these parts can be judged by none of `rules`, if so.
pub(super) fn unsupported<T: Input>(
    inputs: &[T],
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
    for_every_check().or_else(|| inputs.iter().find_map(|input| input.unsupported(parts)))
}

pub(super) fn run<T: Input>(
    id: &str,
    inputs: &[T],
    rules: &[&'static Rule],
    subject: &Subject,
    notes: Option<&mut Vec<String>>,
) -> Vec<CheckResult> {
    let session = match subject.open(&input::launch::<T>()) {
        Ok(session) => session,
        Err(error) => {
            let broken = |&rule| Check::new(rule, None).result(id, error.clone().into());
            return rules.iter().map(broken).collect();
        }
    };
    let parts = Parts::of(&*session.adapter);
    let mut judged = BTreeMap::new();
    let unsupported = unsupported(inputs, rules, &parts);
    let ending = match unsupported {
        Some(_) => Ok(()),
        None => play(inputs, &session, subject, &mut judged, notes),
    };

    let mut results = Vec::new();
    for (check, why) in Check::plan::<T>(rules, &parts) {
        let judgement = match (judged.remove(&check), why.or(unsupported.clone()), &ending) {
            _ if !inputs.iter().any(|input| input.reaches(&check)) => continue,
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

/// Judges each input, and sums up the results for each check in `judged`.
fn play<T: Input>(
    inputs: &[T],
    session: &Session,
    subject: &Subject,
    judged: &mut BTreeMap<Check, Judgement>,
    notes: Option<&mut Vec<String>>,
) -> Result<()> {
    let adapter = &*session.adapter;
    let mut setup = T::set_up(session, subject)?;
    for (index, input) in inputs.iter().enumerate() {
        for mut result in input.judge_thoroughly(adapter, &mut setup)? {
            if let Judgement::Fail(evidence) = &mut result.judgement {
                // Where a case has several inputs, each is one step and calls itself step 1.
                evidence.timeline.iter_mut().for_each(|m| m.step += index);
            }
            let summed = match judged.remove(&result.check) {
                Some(earlier) => sum(earlier, result.judgement, index + 1),
                None => result.judgement,
            };
            judged.insert(result.check, summed);
        }
    }
    if let Some(notes) = notes {
        notes.extend(T::notes(adapter, &mut setup)?);
    }
    Ok(())
}

/// The worse of two judgements of one check, or else the earlier. `later` comes from `step`.
fn sum(mut earlier: Judgement, later: Judgement, step: usize) -> Judgement {
    if let (Judgement::Fail(first), Judgement::Fail(next)) = (&mut earlier, &later) {
        first.notes.push(format!(
            "step {step} fails too: expected {}, observed {}",
            next.expected, next.observed
        ));
    }
    let severity = |judgement: &Judgement| match judgement {
        Judgement::Unsupported(_) => 0,
        Judgement::Pass => 1,
        Judgement::Inconclusive(_) | Judgement::Error(_) => 2,
        Judgement::Fail(_) => 3,
    };
    if severity(&later) > severity(&earlier) {
        later
    } else {
        earlier
    }
}
