//! The covering set: a few of the combinations of two activities, in which every two factors meet.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use super::{
    combination::{self, Combination, Event, Order},
    draft::Draft,
    queries, scripts,
    small::{self, Paths},
};
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, Feature, Kind},
    },
    engine::{self, Judged, Ruling, evidence},
    report::{CheckResult, Judgement},
    rules::Rule,
    scenario::{Cover, CoverPart, schedule::Schedule},
};

const FACTORS: usize = 8;
/// No factor has more values.
const VALUES: usize = 16;

/// The value of each factor: both kinds, the order, the profiles, both endings, the event and its point.
fn factors(combination: &Combination) -> [usize; FACTORS] {
    let Combination {
        order,
        profiles,
        endings,
        ..
    } = combination;
    let (event, point) = match combination.event {
        None => (0, 0),
        Some((Event::Restart, point)) => (1, point),
        Some((Event::EditAndRestart, point)) => (2, point),
        Some((Event::Edit(profile), point)) => (3 + usize::from(profile == profiles[1]), point),
    };
    let [(first, _), (second, parent)] = [order.activities[0], order.activities[1]];
    [
        first as usize,
        2 * second as usize + usize::from(parent.is_some()),
        2 * order.moves[1] + order.moves[2],
        3 * profiles[0] + profiles[1],
        endings[0] as usize,
        endings[1] as usize,
        event,
        point,
    ]
}

/// A number for each two of a combination's factors, with their values.
pub(super) fn pairs(combination: &Combination) -> impl Iterator<Item = usize> + use<> {
    let values = factors(combination);
    let one = move |factor: usize| factor * VALUES + values[factor];
    (0..FACTORS).flat_map(move |a| (0..a).map(move |b| one(a) * FACTORS * VALUES + one(b)))
}

/// Combinations that have every pair that any has. The choice depends on the declarations alone.
///
/// Unless the subject is slow, each order of each two kinds is among them too, with no restart,
/// but for a worker beside another activity.
pub(super) fn choose(capabilities: &Capabilities) -> Vec<Combination> {
    /// How many combinations compete for each place.
    const RIVALS: usize = 48;
    let orders = combination::orders(2, capabilities);
    let of_order =
        |order| [false, true].map(|event| combination::combinations(order, event, capabilities));
    let groups: Vec<_> = orders
        .iter()
        .map(|order| of_order(order).concat())
        .collect();
    let mut met = vec![false; (FACTORS * VALUES).pow(2)];
    let gain = |met: &[bool], combination: &Combination| {
        pairs(combination).filter(|&pair| !met[pair]).count()
    };
    let mut chosen = Vec::new();
    let mut take = |met: &mut [bool], best: Option<&Combination>| {
        best.into_iter()
            .flat_map(pairs)
            .for_each(|pair| met[pair] = true);
        chosen.extend(best.cloned());
    };
    if !capabilities.features.contains(&Feature::SlowStart) {
        // A worker has a process to itself, so there the order matters least, and costs most.
        let is_dispatched = |order: &Order| {
            order.activities.contains(&(Kind::Worker, None)) && order.activities[1].1.is_none()
        };
        for group in groups
            .iter()
            .filter(|group| !is_dispatched(&group[0].order))
        {
            let is_whole = |combination: &&Combination| {
                let event = combination.event;
                event.is_none_or(|(event, point)| matches!(event, Event::Edit(_)) && point > 1)
            };
            let whole: Vec<_> = group.iter().filter(is_whole).collect();
            let best = spread(&whole, RIVALS).max_by_key(|combination| gain(&met, combination));
            take(&mut met, best);
        }
    }
    let mut wanted: Vec<_> = groups.iter().flatten().collect();
    while !wanted.is_empty() {
        let best = spread(&wanted, 8 * RIVALS).max_by_key(|combination| gain(&met, combination));
        match best.filter(|best| gain(&met, best) > 0) {
            Some(best) => take(&mut met, Some(best)),
            None => wanted.retain(|combination| gain(&met, combination) > 0),
        }
    }
    chosen
}

/// Up to `count` of `combinations`, from all over the list.
fn spread<'a>(
    combinations: &[&'a Combination],
    count: usize,
) -> impl Iterator<Item = &'a Combination> {
    /// A prime, so that no factor's period divides it.
    const STRIDE: usize = 1_000_003;
    (0..count.min(combinations.len()))
        .map(|place| combinations[place * STRIDE % combinations.len()])
}

/// The chosen combinations whose first activity is a `first`, each with its number.
pub(super) fn combinations(first: Kind, capabilities: &Capabilities) -> Vec<(usize, Combination)> {
    let mut own = choose(capabilities);
    own.retain(|combination| combination.order.activities[0].0 == first);
    own.into_iter().enumerate().collect()
}

/// The schedule for one start: the first of `left`, or on a slow subject all. It comes with the
/// step at which each of its combinations ends.
pub(super) fn next_start(
    left: &[(usize, Combination)],
    capabilities: &Capabilities,
) -> (Schedule, Vec<usize>) {
    let is_slow = capabilities.features.contains(&Feature::SlowStart);
    small::schedule(
        if is_slow { left } else { &left[..1] },
        Paths::InTurn,
        capabilities,
    )
}

/// Why the subject can take no part of `cover`, if so.
pub(crate) fn unsupported(cover: &Cover, capabilities: &Capabilities) -> Option<String> {
    if cover.part == CoverPart::Aftermath && capabilities.features.contains(&Feature::SlowStart) {
        return Some("it starts too slowly for these schedules".to_owned());
    }
    let (kind, nesting) = (
        cover.part.first(),
        capabilities.activities.get(&cover.part.first()),
    );
    if !nesting.is_some_and(|nesting| nesting.top_level) {
        return Some(format!("a {kind} cannot begin on its own"));
    }
    let is_disturbed = |schedule: Schedule| {
        schedule
            .steps
            .iter()
            .any(|it| it.action.disturbance().is_some())
    };
    (scripts::is_about_disturbances(cover.part)
        && !scripts::schedules(cover.part, capabilities).any(is_disturbed))
    .then(|| "the adapter drives none of these disturbances".to_owned())
}

/// Runs the scenario `id`, and gives one result for each rule on each path.
pub(crate) fn run(
    id: &str,
    cover: &Cover,
    subject: &Subject,
    declared: Result<&Capabilities>,
) -> Vec<CheckResult> {
    let mut tally = Tally::new();
    let ran = declared.clone().and_then(|capabilities| {
        if let Some(why) = unsupported(cover, capabilities) {
            return Err(Error::Unsupported(why));
        }
        if cover.part.is_scripted() {
            return scripts::schedules(cover.part, capabilities).try_for_each(|schedule| {
                let (all, halt) = engine::search_twice(&schedule, subject, capabilities, &[]);
                was_disturbed(&schedule, &all)?;
                let halt = halt.filter(|halt| !is_explained(&schedule, &all, halt));
                add(&mut tally, &schedule, &all, halt, subject, capabilities)
            });
        }
        let mut left = combinations(cover.part.first(), capabilities);
        while !left.is_empty() {
            start_once(&mut tally, &mut left, subject, capabilities)?;
        }
        Ok(())
    });
    if let Ok(capabilities) = declared {
        tally.retain(|(rule, _), _| !super::is_moot(rule, capabilities));
    }
    let judged: HashSet<_> = tally.keys().map(|(rule, _)| *rule).collect();
    let untested = Error::Unsupported("it has nothing that would test this here".into());
    let why = ran.err().unwrap_or(untested);
    for &rule in cover.rules.iter().filter(|rule| !judged.contains(*rule)) {
        tally.insert((rule, None), (Weight::Unproven, why.clone().into()));
    }
    let result = |((rule, path), (_, judgement)): ((_, Option<String>), _)| {
        CheckResult::new(id, "any", rule, path.as_deref(), judgement)
    };
    tally.into_iter().map(result).collect()
}

/// Fails if the subject turned out to lack each disturbance that the schedule has.
fn was_disturbed(schedule: &Schedule, all: &[Judged]) -> Result<()> {
    let is_disturbance =
        |it: &&Judged| !it.is_flow() && it.step(schedule).action.disturbance().is_some();
    let mut lacked = Ok(());
    for judged in all.iter().filter(is_disturbance) {
        match &judged.ruling {
            Ruling::Open(error @ Error::Unsupported(_)) => lacked = Err(error.clone()),
            _ => return Ok(()),
        }
    }
    lacked
}

/// The weightiest judgement on each rule and path.
type Tally = BTreeMap<(&'static Rule, Option<String>), (Weight, Judgement)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// One schedule lacked a control or a step. Unless another makes up for that, it is inconclusive.
    Unproven,
    Held,
    /// The schedule came to a stop before the check.
    Unreached,
    AdapterBroke,
    /// The shorter its timeline, the more it weighs.
    Failed {
        shows_more_than_an_id: bool,
        step: Reverse<usize>,
    },
}

/// Runs the next of `left`, and removes those that it is done with.
fn start_once(
    tally: &mut Tally,
    left: &mut Vec<(usize, Combination)>,
    subject: &Subject,
    capabilities: &Capabilities,
) -> Result<()> {
    let (schedule, ends) = &next_start(left, capabilities);
    let (mut all, halt) = engine::search_twice(schedule, subject, capabilities, ends);
    // If the schedule came to a stop, the combinations after that one get another start.
    let is_unreached = |judged: &&Judged| matches!(&judged.ruling, Ruling::Open(error) if Some(error) == halt.as_ref());
    let stop = all
        .iter()
        .find(is_unreached)
        .map_or(usize::MAX, |judged| judged.step);
    let last = ends.partition_point(|&end| end <= stop).min(ends.len() - 1);
    let later = all.extract_if(.., |judged| {
        last + 1 < ends.len() && judged.step >= ends[last]
    });
    record(tally, schedule, &Vec::from_iter(later), None);
    let (_, stopped_in) = left
        .drain(..=last)
        .next_back()
        .expect("the range is not empty");
    let start = last.checked_sub(1).map_or(0, |before| ends[before]);
    let own = &all[all.partition_point(|judged| judged.step < start)..];
    let unexplained = halt
        .clone()
        .filter(|halt| !is_explained(schedule, own, halt));
    // The same leak would stop the like combinations too.
    if halt != unexplained && ends.len() > 1 {
        left.retain(|(_, combination)| combination.order.activities != stopped_in.order.activities);
    }
    add(tally, schedule, &all, unexplained, subject, capabilities)
}

/// Whether the schedule came to a stop after a leak, such as a turn that hangs.
fn is_explained(schedule: &Schedule, all: &[Judged], halt: &Error) -> bool {
    let is_leak = |judged: &Judged| {
        matches!(judged.ruling, Ruling::Broken(_)) && key(schedule, judged).is_some()
    };
    matches!(halt, Error::NotRun(_)) && all.iter().any(is_leak)
}

/// Records what a schedule showed. It fails if no other schedule is worth running.
fn add(
    tally: &mut Tally,
    schedule: &Schedule,
    all: &[Judged],
    halt: Option<Error>,
    subject: &Subject,
    capabilities: &Capabilities,
) -> Result<()> {
    let is_slow = capabilities.features.contains(&Feature::SlowStart);
    let has_failed = |(weight, _): &(Weight, _)| matches!(weight, Weight::Failed { .. });
    let mut to_shorten = BTreeMap::new();
    for judged in all {
        let Some(key) = key(schedule, judged).filter(|_| !is_slow) else {
            continue;
        };
        if matches!(judged.ruling, Ruling::Broken(_)) && !tally.get(&key).is_some_and(has_failed) {
            to_shorten.entry(key.0).or_insert(judged.step);
        }
    }
    record(tally, schedule, all, halt.as_ref());
    // Most of a schedule is queries that held. A failure reads better if it shows without them.
    for step in HashSet::<usize>::from_iter(to_shorten.into_values()) {
        let mut short = schedule.clone();
        short.steps.truncate(step + 1);
        queries::keep_only_the_last(&mut short);
        let short = Draft::of(&short, capabilities).into_schedule();
        let mut again = engine::search(
            &short,
            subject,
            capabilities,
            &[],
            &mut engine::Start::default(),
        )
        .judged;
        again.retain(|judged| matches!(judged.ruling, Ruling::Broken(_)));
        again.retain(|j| key(&short, j).is_some_and(|key| tally.get(&key).is_some_and(has_failed)));
        record(tally, &short, &again, None);
    }
    match halt {
        Some(error @ (Error::Broken(_) | Error::Interrupted)) => Err(error),
        _ => Ok(()),
    }
}

fn key(schedule: &Schedule, judged: &Judged) -> Option<(&'static Rule, Option<String>)> {
    let rule = judged.check(schedule)?.rule?;
    Some((rule, judged.route.label(judged.sink.as_deref())))
}

fn record(tally: &mut Tally, schedule: &Schedule, all: &[Judged], halt: Option<&Error>) {
    for judged in all.iter().filter(|judged| !judged.ruling.is_unsupported()) {
        let Some(key) = key(schedule, judged) else {
            continue;
        };
        let weight = match &judged.ruling {
            Ruling::Held => Weight::Held,
            Ruling::Broken(_) => Weight::Failed {
                shows_more_than_an_id: !judged.ruling.shows_only_an_id(),
                step: Reverse(judged.step),
            },
            Ruling::Open(Error::Broken(_)) => Weight::AdapterBroke,
            Ruling::Open(error) if Some(error) == halt => Weight::Unreached,
            Ruling::Open(_) | Ruling::Waived(_) => Weight::Unproven,
        };
        if tally.get(&key).is_none_or(|(known, _)| weight > *known) {
            let judgement = match &judged.ruling {
                Ruling::Held => Judgement::Pass,
                Ruling::Broken(breach) => {
                    Judgement::Fail(Box::new(evidence::of(schedule, judged, breach)))
                }
                Ruling::Open(error) => error.clone().into(),
                Ruling::Waived(why) => Error::Unsupported(why.clone()).into(),
            };
            tally.insert(key, (weight, judgement));
        }
    }
}
