//! Runs a schedule on a runtime and judges it: steps, observations, rulings, results.

mod controls;
pub(crate) mod doctor;
pub(crate) mod evidence;
mod executor;
mod instance;
mod judge;
mod lone_chat;
pub(crate) mod needs;
mod pass;
mod reasons;
mod results;
pub(crate) mod routes;
mod scan;
mod seen;
mod sinks;
mod undeclared;
mod values;
mod witness;

pub(crate) use judge::{Breach, Ruling};
pub(crate) use pass::{Judged, unsupported};

use crate::{
    Subject,
    adapter::{Error, Result, runtime::Capabilities},
    family,
    report::{CheckResult, Symptom},
    scenario::schedule::{Action, Begin, Emit, Hop, Schedule},
};
use judge::Proof;
use pass::Purpose;

/// The result of every check. `declared` is what the subject declares, or why that is not known.
pub(crate) fn run(
    id: &str,
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
) -> Vec<CheckResult> {
    let over_each_hop = |begin: &Begin| matches!(begin.carrier, Some((_, Hop::Each)));
    let (Ok(capabilities), true) = (&declared, schedule.begins().any(over_each_hop)) else {
        return run_variant(id, schedule, subject, declared, None);
    };
    // An activity begins only once, so each hop that could carry it takes a run of its own.
    let mut results = Vec::new();
    for hop in routes::hops(&Hop::Each, capabilities)
        .into_iter()
        .filter_map(|route| route.member)
    {
        let mut variant = schedule.clone();
        for step in &mut variant.steps {
            if let Action::Begin(begin) = &mut step.action
                && let Some((_, each @ Hop::Each)) = &mut begin.carrier
            {
                *each = Hop::Named(hop.clone());
            }
        }
        results.extend(run_variant(
            id,
            &variant,
            subject,
            declared.clone(),
            Some(&hop),
        ));
    }
    results
}

/// One pass that looks into no failure, and the error that cut it short, if any did.
///
/// If the schedule is made of parts that do not depend on each other, `ends` has the step at which each ends.
pub(crate) fn search(
    schedule: &Schedule,
    subject: &Subject,
    capabilities: &Capabilities,
    ends: &[usize],
) -> (Vec<Judged>, Option<Error>) {
    let mut proof = Proof::default();
    let mut passed = pass::take(
        schedule,
        subject,
        Ok(capabilities),
        Purpose::Search,
        &mut proof,
    );
    controls::apply_in_search(schedule, &mut passed.judged, &proof, ends);
    (passed.judged, passed.halt)
}

fn run_variant(
    id: &str,
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    carrier_hop: Option<&str>,
) -> Vec<CheckResult> {
    let schedule = &family::with_implied(schedule);
    let (mut judged, kept) = judge_all(schedule, subject, declared.clone());
    compare_with_whole(schedule, subject, declared, &mut judged);
    results::of(
        id,
        schedule,
        judged.into_iter().zip(kept).collect(),
        carrier_hop,
    )
}

/// Judges every check, and says which scratch folder was kept for each.
///
/// When a leak changes a card, nothing after it can be judged. So the schedule
/// is taken again without that step, for the checks that are left.
fn judge_all(
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
) -> (Vec<Judged>, Vec<Option<String>>) {
    let mut proof = Proof::default();
    let (mut judged, mut kept, mut skip) = (Vec::<Judged>::new(), Vec::new(), Vec::new());
    loop {
        let mut passed = pass::take(
            schedule,
            subject,
            declared.clone(),
            Purpose::Results { skip: &skip },
            &mut proof,
        );
        if let Some(Ruling::Broken(breach)) = skip.last().map(|&leak| &mut judged[leak].ruling) {
            breach.notes.append(&mut passed.claim_notes);
        }
        let is_written =
            |judged: &Judged| judged.check(schedule).is_none_or(|check| !check.implied);
        let again = passed
            .card_leak
            .clone()
            .filter(|leak| passed.judged[leak.end..].iter().any(is_written));
        let settled = again.as_ref().map_or(passed.judged.len(), |leak| leak.end);
        judged.extend(passed.judged.into_iter().take(settled).skip(judged.len()));
        kept.resize(judged.len(), passed.kept);
        let Some(leak) = again else {
            let halt = passed.halt.filter(|_| passed.card_leak.is_none());
            controls::apply(schedule, &mut judged, &proof, halt.as_ref());
            return (judged, kept);
        };
        skip.push(leak.start);
    }
}

/// Tells a leak that needs its cut, its form or its timing from one that needs nothing.
///
/// A leak can depend on any earlier step, so all of them are taken again, in a fresh process.
fn compare_with_whole(
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    judged: &mut [Judged],
) {
    let is_in_question = |judged: &Judged| match (&judged.step(schedule).action, &judged.ruling) {
        (Action::Emit { emit, .. }, Ruling::Broken(breach)) => {
            breach.kind.symptom == Symptom::Unmasked
                && *emit
                    != Emit {
                        secret: emit.secret.clone(),
                        ..Emit::default()
                    }
        }
        _ => false,
    };
    let Some(last) = judged
        .iter()
        .rfind(|judged| is_in_question(judged))
        .map(|judged| judged.step)
    else {
        return;
    };
    let mut steps = schedule.clone();
    steps.steps.truncate(last + 1);
    let subject = subject.clone().keep_scratch(false);
    let whole = pass::take(
        &steps,
        &subject,
        declared,
        Purpose::WholeSecrets,
        &mut Proof::default(),
    )
    .judged;
    for (judged, whole) in judged
        .iter_mut()
        .zip(whole)
        .filter(|(judged, _)| is_in_question(judged))
    {
        match (&mut judged.ruling, whole.ruling) {
            (Ruling::Broken(breach), Ruling::Broken(_)) => breach
                .notes
                .push("it also leaks when it is sent whole".to_owned()),
            (Ruling::Broken(breach), Ruling::Held) => {
                breach
                    .notes
                    .push("it is masked when it is sent whole".to_owned());
                breach.kind.symptom = Symptom::MaskEvaded;
            }
            _ => {}
        }
    }
}
