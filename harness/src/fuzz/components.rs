//! How the search runs, shrinks and saves a stream, a `.env` file or a run request.

use std::{collections::BTreeSet, marker::PhantomData, time::Duration};

use super::{
    Options,
    choices::{self, Choices},
    findings::{CaseResult, FailedCheck},
    generated::{self, Generated},
    queue,
    reduction::Reduction,
    search::Fuzzer,
};
use crate::{
    Subject,
    adapter::{Error, Result},
    component::{Check, Judged, Started},
    declared::Declared,
    file::header::Part,
    protocol::message::Parts,
    report::{Evidence, Judgement, Report},
    rules::Rule,
};

/// One process serves many cases.
pub(super) struct Components<T> {
    subject: Subject,
    /// The same subject behind a [`queue`], if its requests can share processes.
    queued: Option<Subject>,
    parts: Parts,
    input: PhantomData<fn() -> T>,
}

impl<T: Generated> Fuzzer for Components<T> {
    type Case = T;
    type Process = Option<Started<T>>;

    fn rules() -> Vec<&'static Rule> {
        T::RULES.to_vec()
    }

    fn new(subject: Subject, declared: &Declared, options: &Options) -> Result<Self> {
        let in_own_process = T::PART == Part::Redactor && !subject.is_in_process();
        let redactor = declared.parts.redactor.clone().filter(|_| in_own_process);
        Ok(Self {
            queued: redactor.map(|declared| queue::before(&subject, declared, options.jobs)),
            subject,
            parts: declared.parts.clone(),
            input: PhantomData,
        })
    }

    fn default_cases(&self) -> u64 {
        T::DEFAULT_CASES
    }

    fn threads_per_job(&self) -> usize {
        self.queued
            .as_ref()
            .map_or(1, |_| queue::THREADS_PER_PROCESS)
    }

    fn plan(&self) -> Vec<(Check, Option<String>)> {
        Check::plan::<T>(T::RULES, &self.parts)
    }

    fn untested() -> Option<Judgement> {
        let why = "no case put it to the test before the search ended";
        Some(Judgement::Inconclusive(why.to_owned()))
    }

    fn case(&self, seed: u64, index: u64) -> Option<T> {
        /// The first cases are small, so that a common failure shrinks fast.
        const SMALL_CASES: u64 = 100;
        /// What a subject declares may rule small cases out.
        const REDRAWS: usize = 20;
        let mut rng = choices::random(seed, index);
        let choices = &mut Choices::Random(&mut rng);
        let redraws = if index < SMALL_CASES { REDRAWS } else { 0 };
        let small = (0..redraws).find_map(|_| T::generate_early(choices, &self.parts, index));
        Some(small.unwrap_or_else(|| T::generate(choices, &self.parts)))
    }

    fn run(&self, process: &mut Self::Process, case: T, known: &[Check]) -> CaseResult<T> {
        let mut outcome = CaseResult::default();
        let findings = judge(self.shared(), process, &case, known).unwrap_or_else(|error| {
            outcome.error = Some((error, case.clone()));
            Vec::new()
        });
        for Judged { check, judgement } in findings {
            match judgement {
                Judgement::Pass => outcome.held.push(check),
                Judgement::Fail(evidence) => outcome.failures.push(FailedCheck {
                    reduction: (!known.contains(&check)).then(|| {
                        Reduction::new(check.clone(), case.clone(), *evidence, Vec::new())
                    }),
                    check,
                    count: 1,
                    paths: BTreeSet::new(),
                    is_distinct: false,
                }),
                judgement => outcome.unjudged.push((check, judgement)),
            }
        }
        outcome
    }

    fn tested_by(case: &T) -> Vec<&'static Rule> {
        case.rules()
    }

    fn shrink_limits(&self, _: bool) -> (Duration, usize) {
        (Duration::from_secs(30), usize::MAX)
    }

    fn could_fail(&self, candidate: &T, _: &Check) -> bool {
        candidate.unsupported(&self.parts).is_none()
    }

    fn fails(
        &self,
        process: &mut Self::Process,
        case: &T,
        check: &Check,
    ) -> Option<(Check, Evidence)> {
        let evidence = failure_of(check, judge(self.shared(), process, case, &[]))?;
        Some((check.clone(), evidence))
    }

    fn replay(&self, case: &T, check: &Check) -> Option<Evidence> {
        failure_of(check, judge(&self.subject, &mut None, case, &[]))
    }

    fn to_toml(&self, case: &T, rule: &'static Rule, title: &str) -> String {
        generated::to_toml(case.clone(), rule, title, &self.parts)
    }

    fn add_notes(&self, process: &mut Self::Process, _: u64, report: &mut Report) {
        // A subject that cannot give its notes has shown that in its results.
        let notes = process.as_mut().and_then(|running| running.notes().ok());
        report.notes.extend(notes.unwrap_or_default());
    }
}

impl<T> Components<T> {
    fn shared(&self) -> &Subject {
        self.queued.as_ref().unwrap_or(&self.subject)
    }
}

/// Starts the subject if it is not running. One that breaks is ended, to be started anew.
fn judge<T: Generated>(
    subject: &Subject,
    process: &mut Option<Started<T>>,
    case: &T,
    known: &[Check],
) -> Result<Vec<Judged>> {
    let running = match process {
        Some(running) => running,
        None => process.insert(Started::open(subject)?),
    };
    let findings = running.judge(case, known);
    process.take_if(|_| matches!(findings, Err(Error::Broken(_))));
    findings
}

fn failure_of(check: &Check, findings: Result<Vec<Judged>>) -> Option<Evidence> {
    let found = findings
        .ok()?
        .into_iter()
        .find(|found| found.check == *check)?;
    match found.judgement {
        Judgement::Fail(evidence) => Some(*evidence),
        _ => None,
    }
}
