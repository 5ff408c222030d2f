//! Runs a schedule on a runtime and judges it: [`record`] writes a journal, and [`check`] reads it.

mod check;
mod controls;
pub(crate) mod doctor;
pub(crate) mod evidence;
mod executor;
mod flows;
mod hangs;
mod instance;
mod journal;
mod judge;
mod lone_chat;
pub(crate) mod needs;
mod reasons;
mod record;
mod results;
pub(crate) mod routes;
mod seen;
mod sinks;
pub(crate) mod start;
pub(crate) mod sweep;
mod undeclared;
mod values;
pub(crate) mod witness;

use std::mem;

pub(crate) use check::Judged;
pub(crate) use hangs::NEVER_ANSWERED;
pub(crate) use judge::{Breach, Ruling};
pub(crate) use results::{AFTER_OTHERS, ANYWHERE};
pub(crate) use start::Start;

use crate::{
    Subject,
    adapter::{Error, Result, runtime::Capabilities},
    family,
    report::{CheckResult, Symptom},
    scenario::schedule::{Action, Begin, Emit, Hop, Schedule},
};
use check::Declarations;
use hangs::Hangs;
use judge::Proof;
use lone_chat::LoneChat;
use record::{Purpose, Recording};

/// The result of every check. `declared` is what the subject declares, or why that is not known.
pub(crate) fn run(
    id: &str,
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    start: &mut Start,
) -> Vec<CheckResult> {
    let own = declared.map(|declared| start.capabilities(declared));
    let declared = own.as_ref().map_err(Error::clone);
    let over_each_hop = |begin: &Begin| matches!(begin.carrier, Some((_, Hop::Each)));
    let (Ok(capabilities), true) = (&declared, schedule.begins().any(over_each_hop)) else {
        return run_variant(id, schedule, subject, declared, None, start);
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
            start,
        ));
    }
    results
}

/// What one pass of a search has shown.
pub(crate) struct Searched {
    pub(crate) judged: Vec<Judged>,
    /// The error that cut it short.
    pub(crate) halt: Option<Error>,
    /// The steps with an activity that was left out, or an ending that became `finish`, since the subject lacks it.
    pub(crate) passed_over: Vec<usize>,
}

/// One pass that looks into no failure.
///
/// If the schedule is made of parts that do not depend on each other, `ends` has the step at which each ends.
pub(crate) fn search(
    schedule: &Schedule,
    subject: &Subject,
    capabilities: &Capabilities,
    ends: &[usize],
    start: &mut Start,
) -> Searched {
    let mut proof = Proof::default();
    let (mut judged, recording) = take(
        schedule,
        subject,
        Ok(capabilities),
        Purpose::Search,
        &mut proof,
        start,
    );
    judged.sort_by_key(|judged| judged.step);
    controls::apply_in_search(schedule, &mut judged, &proof, ends);
    Searched {
        judged,
        halt: recording.journal.halt,
        passed_over: recording.passed_over,
    }
}

/// Like [`search`], but a failure that rests on a wait counts only if a second pass shows it too.
pub(crate) fn search_twice(
    schedule: &Schedule,
    subject: &Subject,
    capabilities: &Capabilities,
    ends: &[usize],
) -> (Vec<Judged>, Option<Error>) {
    let once = || search(schedule, subject, capabilities, ends, &mut Start::default());
    let Searched {
        mut judged, halt, ..
    } = once();
    let again = || once().judged;
    hangs::confirm(
        schedule,
        &mut judged,
        subject.timeout,
        Hangs::default(),
        again,
    );
    (judged, halt)
}

/// Why the subject can be judged on none of the schedule's written checks, going by what it declares.
pub(crate) fn unsupported(schedule: &Schedule, capabilities: &Capabilities) -> Option<String> {
    let (judged, _) = dry(schedule, Some(capabilities), Error::Interrupted);
    let is_written = |judged: &&Judged| {
        let check = judged.check(schedule);
        check.is_some_and(|check| check.rule.is_some() && !check.implied)
    };
    let mut written = Vec::from_iter(judged.iter().filter(is_written));
    // What is in the way on a path that the subject has says more than the lack of another path.
    written.sort_by_key(|judged| judged.route.missing.is_some());
    let reasons = written.iter().map(|judged| match &judged.ruling {
        Ruling::Open(Error::Unsupported(why)) => Some(why.clone()),
        _ => None,
    });
    reasons.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// Rulings for which nothing is started. Each check that the subject supports gets `error`.
fn dry(
    schedule: &Schedule,
    capabilities: Option<&Capabilities>,
    error: Error,
) -> (Vec<Judged>, Recording) {
    let recording = record::dry(schedule, capabilities, error);
    let declared = Declarations {
        capabilities,
        lone_chat: LoneChat::default(),
    };
    let Recording {
        journal, values, ..
    } = &recording;
    (
        check::check(schedule, declared, journal, values, &mut Proof::default()),
        recording,
    )
}

/// Records the schedule on the subject, and then checks the journal.
fn take(
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    purpose: Purpose,
    proof: &mut Proof,
    start: &mut Start,
) -> (Vec<Judged>, Recording) {
    let capabilities = match declared {
        Ok(capabilities) => capabilities,
        Err(error) => return dry(schedule, None, error),
    };
    if purpose != Purpose::Search
        && let Some(why) = unsupported(schedule, capabilities)
    {
        return dry(schedule, Some(capabilities), Error::Unsupported(why));
    }
    let declared = Declarations {
        capabilities: Some(capabilities),
        lone_chat: LoneChat::new(schedule, subject, capabilities, start),
    };
    let recording = record::take(schedule, subject, capabilities, purpose, start);
    let Recording {
        journal, values, ..
    } = &recording;
    (
        check::check(schedule, declared, journal, values, proof),
        recording,
    )
}

fn run_variant(
    id: &str,
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    carrier_hop: Option<&str>,
    start: &mut Start,
) -> Vec<CheckResult> {
    let schedule = &family::with_implied(schedule);
    let (is_fresh, earlier) = (start.is_fresh(), mem::take(&mut start.hangs));
    let mut judged = judge_all(schedule, subject, declared.clone(), start);
    let hangs = Hangs::of(schedule, &judged);
    if !hangs.is_empty() {
        start.stop();
    }
    if is_fresh {
        let again = || {
            let subject = subject.clone().keep_scratch(false);
            judge_all(schedule, &subject, declared.clone(), &mut Start::default())
        };
        hangs::confirm(schedule, &mut judged, subject.timeout, earlier, again);
    } else {
        // The runner repeats what fails in a shared process, and that is the second run.
        start.hangs = hangs;
    }
    compare_with_whole(schedule, subject, declared, &mut judged, start);
    results::of(id, schedule, judged, carrier_hop)
}

/// Judges every check, with those of the flow check last.
///
/// When a leak changes a card, nothing after it can be judged. So the schedule
/// is taken again without that step, for the checks that are left.
fn judge_all(
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    start: &mut Start,
) -> Vec<Judged> {
    let mut proof = Proof::default();
    let (mut judged, mut flows, mut skip) = (Vec::<Judged>::new(), Vec::new(), Vec::new());
    loop {
        let purpose = Purpose::Results { skip: &skip };
        let (all, recording) = take(
            schedule,
            subject,
            declared.clone(),
            purpose,
            &mut proof,
            start,
        );
        let (of_flows, mut own): (Vec<_>, Vec<_>) = all.into_iter().partition(Judged::is_flow);
        flows.extend(of_flows);
        let left_out = judged
            .iter_mut()
            .find(|it| it.attempt == skip.last().copied());
        if let Some(Ruling::Broken(breach)) = left_out.map(|leak| &mut leak.ruling) {
            breach.notes.extend(recording.claim_note);
        }
        let is_written = |judged: &Judged| judged.check(schedule).is_none_or(|it| !it.implied);
        let is_left = |leak: &usize| {
            own.iter()
                .any(|it| it.attempt > Some(*leak) && is_written(it))
        };
        let again = recording.card_leak.filter(is_left);
        // If nothing that was written is left, the steps after the leak are not missed.
        let settled = |it: &Judged| it.attempt <= recording.card_leak;
        own.retain(|it| recording.card_leak.is_none() || settled(it));
        judged.extend(own.into_iter().skip(judged.len()));
        let Some(leak) = again else {
            let halt = recording
                .journal
                .halt
                .filter(|_| recording.card_leak.is_none());
            judged.extend(flows);
            controls::apply(schedule, &mut judged, &proof, halt.as_ref());
            return judged;
        };
        skip.push(leak);
    }
}

/// Tells a leak that needs its cut, its form or its timing from one that needs nothing.
///
/// A leak can depend on any earlier step, so all of them are taken again.
fn compare_with_whole(
    schedule: &Schedule,
    subject: &Subject,
    declared: Result<&Capabilities>,
    judged: &mut [Judged],
    start: &mut Start,
) {
    let is_in_question = |judged: &Judged| match (&judged.step(schedule).action, &judged.ruling) {
        (Action::Emit { emit, .. }, Ruling::Broken(breach)) => {
            !judged.is_flow()
                && breach.kind.symptom == Symptom::Unmasked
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
    let (whole, _) = take(
        &steps,
        &subject,
        declared,
        Purpose::WholeSecrets,
        &mut Proof::default(),
        start,
    );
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
