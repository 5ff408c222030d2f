//! Runs a schedule on a runtime and judges it: steps, observations, rulings, results.

mod controls;
pub(crate) mod evidence;
mod executor;
mod judge;
pub(crate) mod needs;
mod play;
pub(crate) mod routes;
mod scan;
mod seen;
mod sinks;
mod stage;
mod values;
mod witness;

use std::collections::HashMap;

pub(crate) use judge::{Breach, Ruling};
pub(crate) use play::Judged;

use crate::{
    Subject,
    adapter::{Error, Result, runtime::Capabilities},
    report::{CheckResult, Judgement},
    scenario::schedule::{Action, Begin, Hop, Schedule},
};
use judge::Proof;
use play::{Pace, play};

/// The result of every check. `has` is what the subject declares, or why that is not known.
pub(crate) fn run(
    id: &str,
    schedule: &Schedule,
    subject: &Subject,
    has: Result<&Capabilities>,
) -> Vec<CheckResult> {
    let over_each_hop = |begin: &Begin| matches!(begin.carrier, Some((_, Hop::Each)));
    let (Ok(declared), true) = (&has, schedule.begins().any(over_each_hop)) else {
        return run_variant(id, schedule, subject, has, None);
    };
    // An activity begins only once, so each hop that could carry it takes a run of its own.
    let mut results = Vec::new();
    for hop in routes::hops(&Hop::Each, declared)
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
        results.extend(run_variant(id, &variant, subject, has.clone(), Some(&hop)));
    }
    results
}

/// One quick pass with no regard for controls, and the error that cut it short, if any did.
pub(crate) fn search(
    schedule: &Schedule,
    subject: &Subject,
    has: &Capabilities,
) -> (Vec<Judged>, Option<Error>) {
    let mut proof = Proof::default();
    let mut played = play(schedule, subject, Ok(has), Pace::Searching, &mut proof);
    controls::demand_proof(schedule, &mut played.judged, &proof, None);
    (played.judged, played.halt)
}

fn run_variant(
    id: &str,
    schedule: &Schedule,
    subject: &Subject,
    has: Result<&Capabilities>,
    carrier_hop: Option<&str>,
) -> Vec<CheckResult> {
    let (judged, kept) = judge_all(schedule, subject, has);
    let mut numbers = HashMap::new();
    let mut names = HashMap::new();
    let mut results = Vec::new();
    for (judged, kept) in judged.into_iter().zip(kept) {
        let Some(rule) = judged.check(schedule).and_then(|check| check.rule) else {
            continue;
        };
        // A step is named by what it does, so that its id outlasts edits to other steps.
        let name = names
            .entry((judged.step, judged.member, judged.check))
            .or_insert_with(|| {
                let action = &judged.step(schedule).action;
                let name = format!(
                    "{}.{}",
                    action.activity().unwrap_or("runtime"),
                    action.verb()
                );
                let number = numbers.entry((name.clone(), rule.id)).or_insert(0);
                *number += 1;
                if *number == 1 {
                    name
                } else {
                    format!("{name}-{number}")
                }
            });
        let path = match (carrier_hop, judged.route.label(judged.sink.as_deref())) {
            (Some(hop), Some(path)) => Some(format!("{hop}+{path}")),
            (hop, path) => path.or(hop.map(str::to_owned)),
        };
        let judgement = match &judged.ruling {
            Ruling::Held => Judgement::Pass,
            Ruling::Broken(breach) => {
                Judgement::Fail(Box::new(evidence::of(schedule, &judged, breach)))
            }
            Ruling::Open(error) => error.clone().into(),
        };
        results.push(CheckResult {
            kept,
            ..CheckResult::new(id, name, rule, path.as_deref(), judgement)
        });
    }
    results
}

/// Judges every check, and says which scratch folder was kept for each.
///
/// When a leak changes a card, nothing after it can be judged. So the schedule
/// is played again without that step, for the checks that are left.
fn judge_all(
    schedule: &Schedule,
    subject: &Subject,
    has: Result<&Capabilities>,
) -> (Vec<Judged>, Vec<Option<String>>) {
    let mut proof = Proof::default();
    let (mut judged, mut kept, mut skip) = (Vec::<Judged>::new(), Vec::new(), Vec::new());
    loop {
        let pace = Pace::Thorough { skip: &skip };
        let mut played = play(schedule, subject, has.clone(), pace, &mut proof);
        if let Some(Ruling::Broken(breach)) = skip.last().map(|&leak| &mut judged[leak].ruling) {
            breach.notes.append(&mut played.held);
        }
        let settled = played
            .spoiler
            .as_ref()
            .map_or(played.judged.len(), |spoiler| spoiler.end);
        let finished = settled == played.judged.len();
        judged.extend(played.judged.into_iter().take(settled).skip(judged.len()));
        kept.resize(judged.len(), played.kept);
        match played.spoiler {
            Some(spoiler) if !finished => skip.push(spoiler.start),
            spoiler => {
                let halt = played.halt.filter(|_| spoiler.is_none());
                controls::apply(schedule, &mut judged, &proof, halt.as_ref());
                return (judged, kept);
            }
        }
    }
}
