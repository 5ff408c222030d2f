//! Takes back each pass whose trigger or control was not seen.

use std::collections::HashSet;

use super::{
    judge::{Proof, Ruling},
    play::Judged,
};
use crate::{adapter::Error, scenario::schedule::Schedule};

pub(super) fn apply(
    schedule: &Schedule,
    judged: &mut [Judged],
    proof: &Proof,
    halt: Option<&Error>,
) {
    let doubt = match halt {
        Some(error @ (Error::Unsupported(_) | Error::Broken(_))) => Some(error.clone()),
        _ => missed_control(schedule, judged),
    };
    // A step that came to nothing after the last check must still show in the results.
    let doubt = doubt.or_else(|| halt.filter(|_| !judged.iter().any(is_open)).cloned());
    match doubt {
        Some(error) => held(judged).for_each(|judged| judged.ruling = Ruling::Open(error.clone())),
        None => demand_proof(schedule, judged, proof, halt),
    }
}

/// Takes back each pass that a subject which serves nobody would also have earned.
pub(super) fn demand_proof(
    schedule: &Schedule,
    judged: &mut [Judged],
    proof: &Proof,
    halt: Option<&Error>,
) {
    for judged in held(judged) {
        let (action, check) = (&judged.step(schedule).action, judged.check(schedule));
        let mut claims = check.into_iter().flat_map(|check| &check.claims);
        if let Some(why) = claims.find_map(|claim| proof.gap(action, &judged.route, claim)) {
            let unproven = || Error::NotRun(format!("it held, but {why}"));
            judged.ruling = Ruling::Open(halt.cloned().unwrap_or_else(unproven));
        }
    }
}

fn held(judged: &mut [Judged]) -> impl Iterator<Item = &mut Judged> {
    judged
        .iter_mut()
        .filter(|judged| matches!(judged.ruling, Ruling::Held))
}

fn is_open(judged: &Judged) -> bool {
    matches!(judged.ruling, Ruling::Open(_)) && !judged.ruling.is_unsupported()
}

/// Whether a control's other routes cannot make up for this one: the adapter broke, or a
/// declared path of a step that is only there to set something off did not run.
fn is_grave(judged: &Judged) -> bool {
    matches!(judged.ruling, Ruling::Open(Error::Broken(_)))
        || (judged.check.is_none() && is_open(judged))
}

/// The first control, or step with no checks, that did not come off.
fn missed_control(schedule: &Schedule, judged: &[Judged]) -> Option<Error> {
    let key = |judged: &Judged| (judged.step, judged.member, judged.check);
    let is_control = |judged: &&Judged| {
        judged
            .check(schedule)
            .is_none_or(|check| check.rule.is_none())
    };
    let controls = || judged.iter().filter(is_control);
    let held = controls().filter(|judged| matches!(judged.ruling, Ruling::Held));
    let held: HashSet<_> = held.map(key).collect();
    let optional = optional_activities(schedule);
    let excused = |judged: &Judged| {
        let activity = judged.step(schedule).action.activity();
        judged.ruling.is_unsupported() && activity.is_some_and(|name| optional.contains(name))
    };
    let missed = controls()
        .filter(|judged| (!held.contains(&key(judged)) || is_grave(judged)) && !excused(judged));
    let telling = missed.min_by_key(|judged| (judged.ruling.is_unsupported(), judged.step))?;
    let control = format!("the control at step {}", telling.step + 1);
    Some(match &telling.ruling {
        Ruling::Broken(breach) => Error::NotRun(format!(
            "{control} did not hold: expected that {}, but {}",
            breach.expected, breach.observed
        )),
        Ruling::Open(Error::NotRun(why)) => Error::NotRun(format!("{control} did not run: {why}")),
        Ruling::Open(error) => error.clone(),
        Ruling::Held => return None,
    })
}

/// The optional activities, and those inside them.
fn optional_activities(schedule: &Schedule) -> HashSet<&str> {
    let mut names = HashSet::new();
    for begin in schedule.begins() {
        if begin.optional
            || begin
                .parent
                .as_deref()
                .is_some_and(|parent| names.contains(parent))
        {
            names.insert(begin.name.as_str());
        }
    }
    names
}
