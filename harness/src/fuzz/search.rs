//! The search: runs cases on several threads, and shrinks failures between them.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use super::{
    Options, Progress,
    findings::{CaseResult, Features, Findings},
    shrink::Shrink,
    summary::Summary,
};
use crate::{
    Subject,
    adapter::{Error, Identity, Result},
    component::Check,
    declared::Declared,
    interrupt,
    report::{Evidence, Judgement, Report},
    rules::Rule,
    subject::ERRORS_IN_A_ROW,
    sync::lock,
};

/// How long shrinking may go on once the search's own time is up.
const SHRINK_OVERTIME: Duration = Duration::from_secs(3);

/// How long a thread that has nothing to shrink waits before it looks again.
const WAIT_FOR_SHRINKING: Duration = Duration::from_millis(20);

/// What the search needs to know of one kind of case.
pub(super) trait Fuzzer: Sized + Sync {
    type Case: Shrink;
    /// What a thread keeps running from one case to the next.
    type Process: Default;

    /// The rules that such cases can put to the test.
    fn rules() -> Vec<&'static Rule>;

    fn new(subject: Subject, declared: &Declared, options: &Options) -> Result<Self>;

    /// How many cases to try when the user does not say.
    fn default_cases(&self) -> u64;

    /// With more than one, the subject works on a case while another is made or judged.
    fn threads_per_job(&self) -> usize;

    /// The checks to report on, each with why it does not apply to the subject, if so.
    fn plan(&self) -> Vec<(Check, Option<String>)>;

    /// The verdict on a check that no case put to the test. Without one, a note names the rule.
    fn untested() -> Option<Judgement>;

    /// Case number `index` of the search with this seed, unless there are fewer.
    fn case(&self, seed: u64, index: u64) -> Option<Self::Case>;

    /// Runs and judges `case`. A failure of a `known` check need not bring a case to shrink.
    fn run(
        &self,
        process: &mut Self::Process,
        case: Self::Case,
        known: &[Check],
    ) -> CaseResult<Self::Case>;

    /// The rules that `case` puts to the test.
    fn tested_by(case: &Self::Case) -> Vec<&'static Rule>;

    /// What tells one cause of a failure from another. With none, a check has one cause.
    fn features(_case: &Self::Case) -> Features {
        Features::new()
    }

    /// The most time, and the most runs, that shrinking one failure may take.
    /// It `is_repeat` if an earlier failure has the same symptom.
    fn shrink_limits(&self, is_repeat: bool) -> (Duration, usize);

    /// Whether `candidate` could fail `check`, as far as can be told without running it.
    fn could_fail(&self, candidate: &Self::Case, check: &Check) -> bool;

    /// How `case` shows the failure of `check`, if it does. It may show under a plainer rule.
    fn fails(
        &self,
        process: &mut Self::Process,
        case: &Self::Case,
        check: &Check,
    ) -> Option<(Check, Evidence)>;

    /// How `case` fails `check` as it is saved, in a fresh process.
    fn replay(&self, case: &Self::Case, check: &Check) -> Option<Evidence>;

    /// How often to replay a shrunk case. One that `may_be_flaky` has a race, or has passed a replay.
    fn replays(&self, _may_be_flaky: bool) -> usize {
        1
    }

    /// Whether `case` has steps that run at the same moment.
    fn is_race(_case: &Self::Case) -> bool {
        false
    }

    /// The scenario file that judges `case` by `rule`.
    fn to_toml(&self, case: &Self::Case, rule: &'static Rule, title: &str) -> String;

    /// Adds what can be said that is no verdict, once the first `cases` have all run.
    fn add_notes(&self, process: &mut Self::Process, cases: u64, report: &mut Report);
}

/// Searches `subject`, and gives the results under the name `scenario`.
pub(super) fn run<F: Fuzzer>(
    scenario: &str,
    subject: &Subject,
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Report {
    let started = Instant::now();
    let mut report = Report::new(Identity::unknown());
    report.by_design.clone_from(&subject.by_design);
    (report.seed, report.cases) = (Some(options.seed), Some(0));
    let fuzzer = Declared::ask(subject).and_then(|declared| {
        report.subject = declared.identity.clone();
        F::new(subject.clone().keep_scratch(false), &declared, options)
    });
    match fuzzer {
        Ok(fuzzer) => Search {
            fuzzer: &fuzzer,
            scenario,
            subject,
            most_cases: (options.cases.or(options.time.map(|_| u64::MAX)))
                .unwrap_or_else(|| fuzzer.default_cases()),
            options,
            progress,
            started,
            state: Mutex::new(State::new()),
        }
        .run(&mut report),
        Err(error) => {
            let unjudged = |rule| Check::new(rule, None).result(scenario, error.clone().into());
            report.results = F::rules().into_iter().map(unjudged).collect();
        }
    }
    let texts = report.results.iter_mut().flat_map(|r| r.texts_mut());
    (texts.chain(&mut report.notes)).for_each(|text| subject.hide_passed(text));
    report.seconds = Some(started.elapsed().as_secs_f64());
    if interrupt::requested() {
        let cases = report.cases.unwrap_or_default();
        report.stopped = Some(format!("interrupted after {cases} cases"));
    }
    report
}

struct Search<'a, F: Fuzzer> {
    fuzzer: &'a F,
    scenario: &'a str,
    subject: &'a Subject,
    most_cases: u64,
    options: &'a Options,
    progress: &'a (dyn Fn(Progress) + Sync),
    started: Instant,
    state: Mutex<State<F>>,
}

/// What a search's threads share.
struct State<F: Fuzzer> {
    findings: Findings<F>,
    /// How many cases were handed out, and how many are recorded.
    begun: u64,
    recorded: u64,
    /// Outcomes that wait for an earlier case. They are recorded in the order of
    /// their numbers, so that the findings are the same on any number of threads.
    waiting: BTreeMap<u64, CaseResult<F::Case>>,
    errors_in_a_row: usize,
    /// A failure has ended the search.
    stopped: bool,
    searching: Duration,
    shrinking: Duration,
}

impl<F: Fuzzer> State<F> {
    fn new() -> Self {
        Self {
            findings: Findings::new(),
            begun: 0,
            recorded: 0,
            waiting: BTreeMap::new(),
            errors_in_a_row: 0,
            stopped: false,
            searching: Duration::ZERO,
            shrinking: Duration::ZERO,
        }
    }

    fn gave_up(&self) -> bool {
        self.errors_in_a_row >= ERRORS_IN_A_ROW
    }

    fn record(&mut self, outcome: CaseResult<F::Case>) {
        if !self.gave_up() {
            let broke = matches!(outcome.error, Some((Error::Broken(_), _)));
            self.errors_in_a_row = if broke { self.errors_in_a_row + 1 } else { 0 };
            self.recorded += 1;
            self.findings.record(outcome);
        }
    }
}

impl<F: Fuzzer> Search<'_, F> {
    fn run(self, report: &mut Report) {
        let mut plan = self.fuzzer.plan();
        plan.retain(|(check, _)| !self.options.skips(check.rule));
        let mut process = F::Process::default();
        if plan.iter().any(|(_, why_not)| why_not.is_none()) {
            thread::scope(|scope| {
                for _ in 1..self.options.jobs.max(1) * self.fuzzer.threads_per_job() {
                    scope.spawn(|| self.work(&mut F::Process::default()));
                }
                self.work(&mut process);
            });
        }
        let mut state = self.state();
        self.fuzzer.add_notes(&mut process, state.recorded, report);
        // An interrupted case leaves a gap.
        while let Some((_, outcome)) = state.waiting.pop_first() {
            state.record(outcome);
        }
        report.cases = Some(state.recorded);
        report.stopped = (state.gave_up())
            .then(|| format!("the adapter broke in {ERRORS_IN_A_ROW} cases in a row"));
        let summary = Summary {
            fuzzer: self.fuzzer,
            findings: &state.findings,
            scenario: self.scenario,
            subject: self.subject,
            out: self.options.out.as_deref(),
        };
        summary.write(plan, report);
    }

    fn state(&self) -> MutexGuard<'_, State<F>> {
        lock(&self.state)
    }

    /// How long ago the time ran out, if it has.
    fn overtime(&self) -> Option<Duration> {
        self.started.elapsed().checked_sub(self.options.time?)
    }

    fn work(&self, process: &mut F::Process) {
        while !interrupt::requested() {
            let state = self.state();
            // Shrinking and new cases share the time equally. But whether a failure ends
            // the search depends on the rule that shrinking puts it down to.
            let shrinks_first = state.shrinking <= state.searching || self.options.fail_fast;
            drop(state);
            let worked = (shrinks_first && self.shrink(process))
                || self.try_case(process)
                || self.shrink(process);
            if !worked {
                return;
            }
        }
    }

    /// Whether a failure of `check` ends the search.
    fn stops_at(&self, check: &Check) -> bool {
        let id = check.result(self.scenario, Judgement::Pass).id;
        self.options.stops_at(&id, check.rule, self.subject)
    }

    /// Whether there was a case left to try.
    fn try_case(&self, process: &mut F::Process) -> bool {
        let mut state = self.state();
        let index = state.begun;
        let spent = index >= self.most_cases || self.overtime().is_some();
        if spent || state.stopped || state.gave_up() {
            return false;
        }
        // Another thread is shrinking a failure that will most likely end the search.
        if state.findings.unsettled().any(|check| self.stops_at(check)) {
            drop(state);
            thread::sleep(WAIT_FOR_SHRINKING);
            return true;
        }
        state.begun += 1;
        let known = state.findings.failed();
        drop(state);

        let started = Instant::now();
        let Some(case) = self.fuzzer.case(self.options.seed, index) else {
            return false;
        };
        let mut outcome = self.fuzzer.run(process, case, &known);
        (outcome.failures).retain(|failure| !self.options.skips(failure.check.rule));
        if matches!(outcome.error, Some((Error::Interrupted, _))) {
            return false;
        }
        let state = &mut *self.state();
        state.searching += started.elapsed();
        state.waiting.insert(index, outcome);
        while let Some(outcome) = state.waiting.remove(&state.recorded) {
            state.record(outcome);
        }
        (self.progress)(state.findings.progress(state.recorded));
        true
    }

    /// Whether there was a failure to work on, and time to do it.
    fn shrink(&self, process: &mut F::Process) -> bool {
        if self.overtime().is_some_and(|over| over > SHRINK_OVERTIME) {
            return false;
        }
        let Some((index, mut reduction)) = self.state().findings.take() else {
            return false;
        };
        let spent = reduction.advance(self.fuzzer, process);
        let stops = reduction.is_done() && self.stops_at(&reduction.check);
        let mut state = self.state();
        state.shrinking += spent;
        state.stopped |= stops;
        state.findings.put_back(index, reduction);
        true
    }
}
