//! `scopecheck selftest`: the suite, tested.

use std::{
    collections::BTreeSet,
    slice,
    sync::{Mutex, PoisonError},
    thread,
};

use scopecheck_fixtures::Fault;
use scopecheck_harness::{
    Runner, Scenario, Subject,
    internal::{self, Detail, Record, Status},
    report::Verdict,
    rules,
};

use super::explain::Coverage;
use crate::{
    Result,
    console::{self, Console},
    signals, subject,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many subjects run at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = subject::jobs)]
    jobs: Option<usize>,
}

/// What was shown to hold, or what does not.
type Outcome = std::result::Result<String, String>;

impl Args {
    pub(crate) fn run(self) -> Result<Status> {
        let scenarios = Scenario::built_in()?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let jobs = self.jobs.unwrap_or(cores);
        let mut planted = Vec::new();
        for fault in scopecheck_fixtures::faults() {
            planted.push((fault, subject::reference(Some(fault))?));
        }
        signals::catch()?;

        let bar = console::progress(Some(scenarios.len() + planted.len()));
        let problems = Mutex::new(0);
        let tell = |outcome: Outcome| {
            let mut problems = problems.lock().unwrap_or_else(PoisonError::into_inner);
            *problems += usize::from(outcome.is_err());
            let line = match outcome {
                Ok(held) => format!("ok    {held}\n"),
                Err(problem) => format!("FAIL  {problem}\n"),
            };
            bar.suspend(|| Console::Stdout.show(&line));
        };
        tell(every_rule_is_covered(&scenarios));
        let runner = Runner::new(subject::reference(None)?).jobs(jobs);
        // Its adapter has no model and no client that could fail. A test takes these through its recipe.
        let mut reached = scenarios.clone();
        reached.retain(|it| !it.id().starts_with("trouble/") || runner.unsupported(it).is_none());
        let record = Record::new(runner.run(&reached, |_, _| bar.inc(1)));
        if !signals::caught() {
            tell(reference_passes(record));
        }
        let fault_count = planted.len();
        in_parallel(planted, jobs, |(fault, subject)| {
            let outcome = is_caught(fault, subject, &scenarios);
            if !signals::caught() {
                tell(outcome);
                bar.inc(1);
            }
        });
        bar.finish_and_clear();

        let (status, summary) = match problems.into_inner()? {
            0 if signals::caught() => (Status::Unsettled, "UNSETTLED: interrupted".to_owned()),
            0 => (
                Status::Clean,
                format!("ok: all {fault_count} planted faults were caught"),
            ),
            count => (
                Status::Failed,
                format!("FAILED: {count} of the lines above"),
            ),
        };
        Console::Stdout.show(&format!("\n{summary}\n"));
        Ok(status)
    }
}

fn every_rule_is_covered(scenarios: &[Scenario]) -> Outcome {
    let mut gaps = Vec::new();
    for rule in rules::ALL.iter() {
        let coverage = Coverage::of(rule, scenarios);
        if coverage.scenarios.is_empty() {
            gaps.push(format!("{} has no scenario", rule.id));
        }
        if coverage.faults.is_empty() {
            gaps.push(format!("{} has no planted fault", rule.id));
        }
    }
    if gaps.is_empty() {
        Ok(format!(
            "each of the {} rules has a scenario and a planted fault",
            rules::ALL.len()
        ))
    } else {
        Err(gaps.join("\n      "))
    }
}

fn reference_passes(mut record: Record) -> Outcome {
    record.strict = true;
    let report = &mut record.report;
    let total = report.results.len();
    report
        .results
        .retain(|result| result.verdict != Verdict::Pass);
    if total > 0 && report.results.is_empty() && report.stopped.is_none() {
        return Ok(format!("the reference passes all {total} checks"));
    }
    Err(format!(
        "the reference does not pass {} of {total} checks\n{}{}",
        report.results.len(),
        internal::overview(&record),
        internal::conclusion(&record, Detail::Verbose)
    ))
}

/// Runs scenarios, the most promising first, only until each of the fault's rules has failed.
fn is_caught(fault: &Fault, subject: Subject, scenarios: &[Scenario]) -> Outcome {
    if fault.rules.is_empty() {
        return Err(format!("{} names no rule", fault.id));
    }
    let runner = Runner::new(subject);
    let mut unbroken: BTreeSet<_> = fault.rules.iter().copied().collect();
    let mut untried: Vec<_> = scenarios.iter().map(|s| (s, s.rules())).collect();
    let mut catchers = Vec::new();
    while !unbroken.is_empty() && !signals::caught() {
        untried.retain(|(_, rules)| rules.iter().any(|rule| unbroken.contains(rule.id)));
        let Some(next) = (0..untried.len()).max_by_key(|&at| likeness(fault, untried[at].0)) else {
            let rules = Vec::from_iter(unbroken).join(", ");
            return Err(format!("{}: no scenario fails it on {rules}", fault.id));
        };
        let (scenario, _) = untried.remove(next);
        let before = unbroken.len();
        for result in runner.run(slice::from_ref(scenario), |_, _| {}).results {
            if result.verdict == Verdict::Fail {
                unbroken.remove(result.rule.as_str());
            }
        }
        catchers.extend((unbroken.len() < before).then(|| scenario.id()));
    }
    Ok(format!(
        "{} breaks {} in {}",
        fault.id,
        fault.rules.join(", "),
        catchers.join(", ")
    ))
}

/// How many words of the fault's id the scenario's id and title hold. It only orders the attempts.
fn likeness(fault: &Fault, scenario: &Scenario) -> usize {
    let text = format!("{} {}", scenario.id(), scenario.title()).to_lowercase();
    fault
        .id
        .split('-')
        .filter(|word| text.contains(word))
        .count()
}

fn in_parallel<T: Send>(items: Vec<T>, jobs: usize, work: impl Fn(T) + Sync) {
    let queue = Mutex::new(items.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some(item) = next().filter(|_| !signals::caught()) {
                    work(item);
                }
            });
        }
    });
}
