//! Generated schedules of overlapping activities, judged by the model.

mod complete;
mod edits;
mod features;
mod fuzzer;
mod generate;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub(super) use fuzzer::Schedules;

use super::choices::{self, Choices};
use crate::{
    Subject,
    adapter::{Error, runtime::Capabilities},
    engine::{self, Ruling},
    file::{Header, header::Part},
    rules::{self, Rule},
    runner::Declared,
    scenario::schedule::Schedule,
};

/// The case with this number, and each so many after it, holds [`STRESS`] activities open.
const FIRST_STRESS: u64 = 199;
const STRESS_EVERY: u64 = 5000;
const STRESS: usize = 1000;

/// Case number `index` of the search with this seed.
fn case(seed: u64, index: u64, capabilities: &Capabilities, in_process: bool) -> Schedule {
    let stress =
        (index % STRESS_EVERY == FIRST_STRESS).then(|| generate::stress(STRESS, capabilities));
    stress.flatten().unwrap_or_else(|| {
        let mut rng = choices::random(seed, index);
        generate::schedule(Choices::Random(&mut rng), capabilities, in_process, index)
    })
}

/// The rules that a schedule can put to the test.
fn runtime_rules() -> impl Iterator<Item = &'static Rule> {
    let has_own_fuzzer = |rule: &Rule| {
        rule == crate::family::grant::REQUEST_VALIDATED
            || rule.id.starts_with("redact.")
            || rule.id.starts_with("dotenv.")
    };
    (rules::ALL.iter().copied()).filter(move |rule| !has_own_fuzzer(rule))
}

/// The rules that cases for this subject can test, going by a fixed sample that is not run.
fn reachable(capabilities: &Capabilities) -> BTreeSet<&'static Rule> {
    const SAMPLE: u64 = 600;
    let all = runtime_rules().count();
    let mut rules = BTreeSet::new();
    for index in (0..SAMPLE).filter(|&index| index != FIRST_STRESS) {
        rules.extend(case(0, index, capabilities, false).rules());
        if rules.len() == all {
            break;
        }
    }
    rules
}

/// Makes one schedule of a coverage-guided fuzzer's input, runs it on `subject` and judges it.
///
/// The error says what failed or broke, and holds the schedule as a scenario file.
pub fn schedule_from_bytes(subject: &Subject, bytes: &[u8]) -> Result<(), String> {
    let declared = Declared::ask(subject).map_err(|error| error.to_string())?;
    let capabilities = declared.runtime().map_err(|error| error.to_string())?;
    let case = generate::schedule(
        Choices::Bytes(bytes),
        capabilities,
        subject.is_in_process(),
        0,
    );
    let (judged, halt) = engine::search(&case, subject, capabilities);
    let mut troubles = judged.iter().filter_map(|judged| {
        let step = judged.step + 1;
        match (
            &judged.ruling,
            judged.check(&case).and_then(|check| check.rule),
        ) {
            (Ruling::Broken(breach), Some(rule)) => Some(format!(
                "step {step} breaks {}: {}",
                rule.id, breach.observed
            )),
            (Ruling::Open(Error::Broken(what)), _) => Some(format!("step {step}: {what}")),
            _ => None,
        }
    });
    let Some(trouble) = troubles.next().or(halt.map(|error| error.to_string())) else {
        return Ok(());
    };
    let header = Header::new("The rules hold for this generated case", Part::Runtime);
    Err(format!("{trouble}\n\n{}", case.to_toml(&header)))
}
