//! Generated schedules of overlapping activities, judged by the model.
//!
//! Every schedule is built in a [`draft`], from steps that change who is there and [`queries`],
//! which only show something. A search picks them at [`random`]. An [`exhaustive`] search goes
//! through every [`combination`] of a few activities. The covering set in [`cover`] takes some of
//! those combinations, and the long schedules of [`scripts`].

mod combination;
pub(crate) mod cover;
mod draft;
mod edits;
mod exhaustive;
mod features;
mod fuzzer;

mod queries;
mod random;
mod scripts;
mod small;
mod strategy;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub(super) use fuzzer::ScheduleFuzzer;
pub use strategy::{Failure, Schedule, Schedules};

use super::choices::{self, Choices};
use crate::{
    Subject,
    adapter::runtime::{Capabilities, Feature},
    family::terminal,
    rules::{self, Rule},
    scenario::schedule,
};

/// The case with this number, and each so many after it, holds [`STRESS`] activities open.
const FIRST_STRESS: u64 = 199;
const STRESS_EVERY: u64 = 5000;
const STRESS: usize = 1000;
/// From this number on, some cases are long. Plain leaks have shown by then, in cases that are quick to shrink.
const FIRST_LONG: u64 = 30;
const LONG_PERCENT: usize = 40;
/// On a subject that is slow to start, so many cases in a row have one set-up, and so one process.
const CASES_PER_SETUP: u64 = 24;

/// Case number `index` of the search with this seed.
fn case(
    seed: u64,
    index: u64,
    capabilities: &Capabilities,
    in_process: bool,
) -> schedule::Schedule {
    let stress =
        (index % STRESS_EVERY == FIRST_STRESS).then(|| random::stress(STRESS, capabilities));
    stress.flatten().unwrap_or_else(|| {
        let mut rng = choices::random(seed, index);
        if capabilities.features.contains(&Feature::SlowStart) {
            let mut shared = choices::random(!seed, index / CASES_PER_SETUP);
            let (shared, own) = (Choices::Random(&mut shared), Choices::Random(&mut rng));
            return random::schedule_with_shared_setup(shared, own, capabilities, index);
        }
        match index >= FIRST_LONG && Choices::Random(&mut rng).chance(LONG_PERCENT) {
            true => random::schedule(
                Choices::Random(&mut rng),
                capabilities,
                in_process,
                index,
                true,
            ),
            false => aimed_case(seed, index, capabilities, in_process),
        }
    })
}

/// A short case that tests the rule whose turn it is, if one can be found.
fn aimed_case(
    seed: u64,
    index: u64,
    capabilities: &Capabilities,
    in_process: bool,
) -> schedule::Schedule {
    /// Some rules need several things to meet, which few cases of their topic have.
    const DRAWS: usize = 20;
    let mut rng = choices::random(seed, index);
    let rule = random::rule_for(index, capabilities);
    let mut draw = || {
        random::schedule(
            Choices::Random(&mut rng),
            capabilities,
            in_process,
            index,
            false,
        )
    };
    let on_target = (1..DRAWS)
        .map(|_| draw())
        .find(|case| case.rules().contains(&rule));
    on_target.unwrap_or_else(draw)
}

/// The rules that a schedule can put to the test.
fn runtime_rules() -> impl Iterator<Item = &'static Rule> {
    let is_judged_elsewhere = |rule: &Rule| {
        rule == crate::family::grant::REQUEST_VALIDATED
            || rule.id.starts_with("redact.")
            || rule.id.starts_with("dotenv.")
            || crate::family::user::RULES.contains(&rule)
    };
    (rules::ALL.iter().copied()).filter(move |rule| !is_judged_elsewhere(rule))
}

/// A subject with no terminal settings runs each command on the host, which shows no policy at work.
fn is_moot(rule: &Rule, capabilities: &Capabilities) -> bool {
    [terminal::OWN_POLICY, terminal::COMPLETE, terminal::LAYERS].contains(&rule)
        && capabilities.backends.is_empty()
        && !(capabilities.roles.keys()).any(|role| role.starts_with("terminal."))
}

/// The rules that cases for this subject can test, going by a fixed sample that is not run.
fn reachable(capabilities: &Capabilities) -> BTreeSet<&'static Rule> {
    /// In so many rounds of the topics, each rule is aimed at twice or more.
    const ROUNDS: u64 = 20;
    /// After so many, a case is made only if it is aimed at a rule that is still missing.
    const WHOLE_ROUNDS: u64 = 3;
    let (topics, mut rules) = (random::topic_count(capabilities), BTreeSet::new());
    for index in 0..ROUNDS * topics {
        if index < WHOLE_ROUNDS * topics || !rules.contains(random::rule_for(index, capabilities)) {
            rules.extend(aimed_case(0, index, capabilities, false).rules());
        }
    }
    rules
}

/// Makes one schedule of a coverage-guided fuzzer's input, runs it on `subject` and judges it.
///
/// The error says what failed or broke, and holds the schedule as a scenario file.
pub fn schedule_from_bytes(subject: &Subject, bytes: &[u8]) -> Result<(), String> {
    let schedules = Schedules::new(subject.clone()).map_err(|error| error.to_string())?;
    let schedule = schedules.generate(Choices::Bytes(bytes));
    (schedule.check()).map_err(|failure| format!("{failure}\n\n{}", schedule.to_toml()))
}
