//! Takes back each pass whose trigger or control was not seen.

use std::collections::HashSet;

use super::{
    check::{Judged, Question},
    judge::{Proof, Ruling},
};
use crate::{adapter::Error, scenario::schedule::Schedule};

/// For a scenario's results: one step or control that did not come off puts every pass in doubt.
pub(super) fn apply(
    schedule: &Schedule,
    judged: &mut [Judged],
    proof: &Proof,
    halt: Option<&Error>,
) {
    waive_if_on_no_path(schedule, judged);
    let doubt = match halt {
        Some(error @ (Error::Unsupported(_) | Error::Broken(_))) => Some(error.clone()),
        _ => missed_control(schedule, judged, true).map(|(_, error)| error),
    };
    // A step that came to nothing after the last check must still show in the results.
    let shows_it = |judged: &Judged| {
        is_open(judged) && judged.check(schedule).is_none_or(|check| !check.implied)
    };
    let doubt = doubt.or_else(|| halt.filter(|_| !judged.iter().any(shows_it)).cloned());
    take_back(schedule, judged, proof, doubt.map(|error| (0, error)), halt);
    // The flow check speaks for the whole schedule, and steps that were never taken could have leaked.
    for judged in judged.iter_mut().filter(|judged| judged.is_flow()) {
        if let (Ruling::Held, Some(halt)) = (&judged.ruling, halt) {
            judged.ruling = Ruling::Open(halt.clone());
        }
    }
}

/// For a search, whose cases may have steps that the subject turns out to lack.
///
/// A case is long, so a control that did not come off puts in doubt only the passes from its own step
/// to the end of its part. The parts, which do not depend on each other, end at the steps in `ends`.
pub(super) fn apply_in_search(
    schedule: &Schedule,
    judged: &mut [Judged],
    proof: &Proof,
    ends: &[usize],
) {
    waive_if_on_no_path(schedule, judged);
    let part_of = |judged: &Judged| ends.partition_point(|&end| end <= judged.step);
    for part in judged.chunk_by_mut(|a, b| part_of(a) == part_of(b)) {
        take_back(
            schedule,
            part,
            proof,
            missed_control(schedule, part, false),
            None,
        );
    }
}

/// Takes back every pass from the step of a `doubt` on, and those that serving nobody would also have earned.
fn take_back(
    schedule: &Schedule,
    judged: &mut [Judged],
    proof: &Proof,
    doubt: Option<(usize, Error)>,
    halt: Option<&Error>,
) {
    for judged in judged
        .iter_mut()
        .filter(|judged| matches!(judged.ruling, Ruling::Held | Ruling::Waived(_)))
    {
        let unproven = || {
            matches!(judged.ruling, Ruling::Held).then_some(())?;
            let why = proof.gap(
                &judged.step(schedule).action,
                &judged.route,
                judged.check(schedule)?,
            )?;
            Some(
                halt.cloned()
                    .unwrap_or_else(|| Error::NotRun(format!("it held, but {why}"))),
            )
        };
        let doubt = doubt.as_ref().filter(|(step, _)| *step <= judged.step);
        if let Some(error) = doubt.map(|(_, error)| error.clone()).or_else(unproven) {
            judged.ruling = Ruling::Open(error);
        }
    }
}

fn key(judged: &Judged) -> (usize, usize, Option<usize>) {
    let check = match judged.question {
        Question::Written(index) => Some(index),
        Question::Happened | Question::Flow(_) => None,
    };
    (judged.step, judged.member, check)
}

/// The checks that held on some route.
fn held(judged: &[Judged]) -> HashSet<(usize, usize, Option<usize>)> {
    judged
        .iter()
        .filter(|judged| matches!(judged.ruling, Ruling::Held) && !judged.is_flow())
        .map(key)
        .collect()
}

/// An `if_any` check that holds on no path shows a design, and no slip.
fn waive_if_on_no_path(schedule: &Schedule, judged: &mut [Judged]) {
    let held = held(judged);
    for judged in judged
        .iter_mut()
        .filter(|judged| !held.contains(&key(judged)))
    {
        if let (Ruling::Broken(breach), true) = (
            &judged.ruling,
            judged.check(schedule).is_some_and(|check| check.if_any),
        ) {
            judged.ruling = Ruling::Waived(format!(
                "it is true on none of its paths that {}",
                breach.expected
            ));
        }
    }
}

fn is_open(judged: &Judged) -> bool {
    matches!(judged.ruling, Ruling::Open(_)) && !judged.ruling.is_unsupported()
}

/// Whether a control's other routes cannot make up for this one: the adapter broke, or a
/// declared path of a step that is only there to set something off did not run.
fn is_grave(judged: &Judged) -> bool {
    matches!(judged.ruling, Ruling::Open(Error::Broken(_)))
        || (matches!(judged.question, Question::Happened) && is_open(judged))
}

/// The first control, or step with no checks, that did not come off, and its place. One that the subject
/// lacks counts only if the schedule `is_written`, and not generated.
fn missed_control(
    schedule: &Schedule,
    judged: &[Judged],
    is_written: bool,
) -> Option<(usize, Error)> {
    let (held, optional) = (held(judged), optional_activities(schedule));
    let waived = judged
        .iter()
        .filter(|judged| matches!(judged.ruling, Ruling::Waived(_)));
    let waived: HashSet<_> = waived.map(key).collect();
    // In a search, a control that fails beside a rule has failed by the same leak.
    let is_leak = |judged: &&Judged| {
        matches!(judged.ruling, Ruling::Broken(_))
            && judged
                .check(schedule)
                .is_some_and(|check| check.rule.is_some())
    };
    let leaks: HashSet<_> = judged
        .iter()
        .filter(is_leak)
        .map(|judged| judged.step)
        .collect();
    let is_missed = |judged: &&Judged| {
        if !is_written && leaks.contains(&judged.step) {
            return false;
        }
        let (action, check) = (&judged.step(schedule).action, judged.check(schedule));
        // An owned thing's control speaks for its own tool alone, through the proof.
        let is_local = check.is_some()
            && action
                .call()
                .is_some_and(|call| call.tool.owned().is_some());
        let is_optional = !is_written
            || check.is_some_and(|check| check.if_any)
            || action
                .activity()
                .is_some_and(|name| optional.contains(name));
        let came_off = held.contains(&key(judged)) || waived.contains(&key(judged)) || is_local;
        check.is_none_or(|check| check.rule.is_none())
            && (!came_off || is_grave(judged))
            && !(is_optional && judged.ruling.is_unsupported())
    };
    let telling = judged
        .iter()
        .filter(is_missed)
        .min_by_key(|judged| (judged.ruling.is_unsupported(), judged.step))?;
    let control = format!("the control at step {}", telling.step + 1);
    let error = match &telling.ruling {
        Ruling::Broken(breach) => Error::NotRun(format!(
            "{control} did not hold: expected that {}, but {}",
            breach.expected, breach.observed
        )),
        Ruling::Open(Error::NotRun(why)) => Error::NotRun(format!("{control} did not run: {why}")),
        Ruling::Open(error) => error.clone(),
        Ruling::Held | Ruling::Waived(_) => return None,
    };
    Some((telling.step, error))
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
