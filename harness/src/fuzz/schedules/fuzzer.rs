//! How the search runs, shrinks and saves a schedule.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use super::{
    draft::Draft,
    edits::{self, last_steps},
    exhaustive::Exhaustive,
    features,
};
use crate::{
    Subject,
    adapter::{
        Error, Result,
        runtime::{Capabilities, CardPath, Disturbance, Ending, Feature},
    },
    component::Check,
    declared::Declared,
    engine::{self, Breach, Judged, NEVER_ANSWERED, Ruling, Searched, Start, evidence, needs},
    family::{cron, grant, session, terminal},
    file::{Header, header::Part},
    fuzz::{
        Options,
        findings::{CaseResult, FailedCheck, Features},
        reduction::Reduction,
        search::Fuzzer,
    },
    report::{Evidence, Judgement, Mark, Report, Verdict},
    rules::Rule,
    scenario::schedule::{Action, Emit, Hop, List, Schedule, Step},
    sync::lock,
};

/// How often a schedule with parallel steps is tried before it counts as not failing.
const RACE_TRIES: usize = 8;

/// On a slow subject, one case in so many keeps the steps that are known to hang.
const HANGS_EVERY: usize = 8;

/// The rules that the model names because of something around a step: a hop, an
/// edit, a polluted launch. If the step still fails without that thing, the
/// failure belongs to the plainer rule that is left.
const CONTEXTUAL: &[&Rule] = &[
    session::BEATS_LAUNCH_ENV,
    session::SURVIVES_HOP,
    session::STARTS_CLEAN,
    session::NESTING_RESTORES,
    cron::LAUNCH_FLAG,
    terminal::LAYERS,
    terminal::EDIT_APPLIES,
    terminal::REFUSES_UNREADABLE,
    grant::GRANT_IS_AUTHORITATIVE,
    grant::STARTUP_FILES_IGNORED,
];

/// Every schedule runs in a fresh process, unless the subject is slow to start. The path of a failing [`Check`] is its symptom.
pub(in crate::fuzz) struct ScheduleFuzzer {
    subject: Subject,
    capabilities: Capabilities,
    exhaustive: Option<Exhaustive>,
    /// How many cases have had a step that is known to hang.
    hang_cases: AtomicUsize,
    /// How often each disturbance has really happened.
    disturbances: Mutex<BTreeMap<Disturbance, usize>>,
}

impl Fuzzer for ScheduleFuzzer {
    type Case = Schedule;
    type Process = Start;

    fn rules() -> Vec<&'static Rule> {
        super::runtime_rules().collect()
    }

    fn new(mut subject: Subject, declared: &Declared, options: &Options) -> Result<Self> {
        // A thread holds a slot for the whole of a case, with its start.
        subject.overlaps_starts = false;
        subject.limit_to(options.jobs.max(1));
        let capabilities = declared.runtime()?.clone();
        Ok(Self {
            exhaustive: options.exhaustive.then(|| Exhaustive::new(&capabilities)),
            hang_cases: AtomicUsize::new(0),
            disturbances: Mutex::default(),
            subject,
            capabilities,
        })
    }

    fn default_cases(&self) -> u64 {
        (self.exhaustive.as_ref()).map_or(500, Exhaustive::default_cases)
    }

    fn threads_per_job(&self) -> usize {
        if self.is_slow() && !self.subject.slots.has_spares {
            1
        } else {
            2
        }
    }

    fn plan(&self) -> Vec<(Check, Option<String>)> {
        let reachable = super::reachable(&self.capabilities);
        let check = |rule| {
            let why = "the adapter drives nothing that would test this";
            let applies = reachable.contains(rule) && !super::is_moot(rule, &self.capabilities);
            (Check::new(rule, None), (!applies).then(|| why.to_owned()))
        };
        super::runtime_rules().map(check).collect()
    }

    /// A short search cannot reach every rule, and is not the worse for it.
    fn untested() -> Option<Judgement> {
        None
    }

    fn case(&self, seed: u64, index: u64) -> Option<Schedule> {
        let in_process = self.subject.is_in_process();
        match &self.exhaustive {
            Some(all) => all.case(index, &self.capabilities),
            None => Some(super::case(seed, index, &self.capabilities, in_process)),
        }
    }

    fn run(&self, start: &mut Start, mut case: Schedule, known: &[Check]) -> CaseResult<Schedule> {
        if self.is_slow() && self.subject.can_share_starts() {
            if let Some(rest) = without_known_hangs(&case, known, &self.capabilities)
                && self.hang_cases.fetch_add(1, Ordering::Relaxed) % HANGS_EVERY != HANGS_EVERY - 1
            {
                case = rest;
            }
            start.hand_to(&case);
        }
        let is_fresh = start.is_fresh();
        let mut searched = self.play(&case, start);
        let news = |all: &[Judged]| {
            all.iter()
                .filter_map(|it| failed_check(&case, it))
                .any(|it| !known.contains(&it))
        };
        // What earlier cases have left behind must not be blamed on this one.
        if !is_fresh && news(&searched.judged) {
            start.stop();
            searched = self.play(&case, start);
        }
        let Searched {
            judged: all,
            halt,
            passed_over,
        } = searched;
        self.count_disturbances(&case, &all);
        let mut outcome = CaseResult::default();
        let mut broken = None;
        for judged in &all {
            match (&judged.ruling, judged.check(&case).and_then(|c| c.rule)) {
                (Ruling::Held, Some(rule)) => outcome.held.push(Check::new(rule, None)),
                (Ruling::Broken(breach), Some(rule)) => {
                    let check = check_of(rule, judged, breach);
                    let known = outcome.failures.iter().position(|f| f.check == check);
                    let index = known.unwrap_or_else(|| {
                        outcome
                            .failures
                            .push(failure(&case, &passed_over, judged, breach, check));
                        outcome.failures.len() - 1
                    });
                    let failure = &mut outcome.failures[index];
                    failure.count += 1;
                    (failure.paths).extend(judged.route.label(judged.sink.as_deref()));
                }
                (Ruling::Open(error @ Error::Broken(_)), _) => _ = broken.get_or_insert(error),
                (Ruling::Open(_) | Ruling::Waived(_), _) | (_, None) => {}
            }
        }
        let error = broken.cloned().or(halt).map(|error| match error {
            // Only this case is beyond the subject, which says nothing of a rule.
            Error::Unsupported(why) => Error::NotRun(why),
            other => other,
        });
        outcome.error = error.map(|error| (error, case));
        outcome
    }

    fn tested_by(case: &Schedule) -> Vec<&'static Rule> {
        case.rules()
    }

    fn features(case: &Schedule) -> Features {
        features::of(&case.setup, &case.steps)
    }

    /// On a slow subject each attempt costs a start, and the first guesses do most of the work.
    fn shrink_limits(&self, is_repeat: bool) -> (Duration, usize) {
        let attempts = match (self.is_slow(), is_repeat) {
            (true, true) => 3,
            (true, false) => 8,
            (false, _) => usize::MAX,
        };
        (Duration::from_secs(120), attempts)
    }

    fn could_fail(&self, candidate: &Schedule, check: &Check) -> bool {
        is_of_flow(check)
            || ends_with_check_of(candidate, check.rule)
            || CONTEXTUAL.contains(&check.rule)
    }

    fn fails(
        &self,
        start: &mut Start,
        case: &Schedule,
        check: &Check,
    ) -> Option<(Check, Evidence)> {
        start.make_room(&self.subject);
        let any_rule = !is_of_flow(check) && !ends_with_check_of(case, check.rule);
        let same_failure = |judged: &Judged| {
            let (Ruling::Broken(breach), Some(rule)) = (&judged.ruling, judged.check(case)?.rule)
            else {
                return None;
            };
            let found = check_of(rule, judged, breach);
            // What a runtime sends unasked may come a step sooner or later.
            let is_last = judged.is_flow() || judged.step + 1 == case.steps.len();
            (is_last && found.path == check.path && (any_rule || rule == check.rule))
                .then(|| (found, evidence::of(case, judged, breach)))
        };
        let tries = if Self::is_race(case) { RACE_TRIES } else { 1 };
        (0..tries).find_map(|_| {
            let all = self.play(case, &mut Start::default()).judged;
            all.iter().find_map(same_failure)
        })
    }

    fn replay(&self, case: &Schedule, check: &Check) -> Option<Evidence> {
        let scenario = self.scenario(case);
        let _slot = self.subject.slots.take();
        let results = engine::run(
            "",
            &scenario,
            &self.subject,
            Ok(&self.capabilities),
            &mut Start::default(),
        );
        let mut results = results.into_iter().rev();
        results
            .find(|result| result.verdict == Verdict::Fail && result.rule == check.rule.id)?
            .evidence
    }

    fn replays(&self, may_be_flaky: bool) -> usize {
        match (self.is_slow(), may_be_flaky) {
            (true, false) => 1,
            (true, true) | (false, false) => 3,
            (false, true) => 20,
        }
    }

    fn is_race(case: &Schedule) -> bool {
        let is_group = |step: &Step| matches!(step.action, Action::Together(_));
        case.steps.iter().any(is_group)
    }

    fn to_toml(&self, case: &Schedule, _: &'static Rule, title: &str) -> String {
        let header = Header::new(title, Part::Runtime);
        self.scenario(case).to_toml(&header)
    }

    fn add_notes(&self, _: &mut Start, cases: u64, report: &mut Report) {
        (report.notes).extend(self.exhaustive.as_ref().map(|all| all.completed(cases)));
        report.undeclared = needs::undeclared(&self.capabilities);
        let counts = lock(&self.disturbances);
        let count = |how: &Disturbance| format!("{how} {}", counts.get(how).unwrap_or(&0));
        let declared = self
            .capabilities
            .disturbances
            .iter()
            .chain([&Disturbance::SameInput]);
        let counts =
            Vec::from_iter(BTreeSet::from_iter(declared).into_iter().map(count)).join(", ");
        report
            .notes
            .push(format!("how often each disturbance happened: {counts}"));
    }
}

impl ScheduleFuzzer {
    fn play(&self, case: &Schedule, start: &mut Start) -> Searched {
        let _slot = self.subject.slots.take();
        engine::search(case, &self.subject, &self.capabilities, &[], start)
    }

    fn count_disturbances(&self, case: &Schedule, all: &[Judged]) {
        let taken = all
            .iter()
            .filter(|it| !it.is_flow() && !matches!(it.ruling, Ruling::Open(_)));
        let steps = BTreeSet::from_iter(taken.map(|judged| judged.step));
        let mut counts = lock(&self.disturbances);
        for how in steps
            .into_iter()
            .filter_map(|step| case.steps[step].action.disturbance())
        {
            *counts.entry(how).or_default() += 1;
        }
    }

    fn is_slow(&self) -> bool {
        self.capabilities.features.contains(&Feature::SlowStart)
    }

    /// The schedule as it is saved: with its controls, and fit for any subject.
    fn scenario(&self, case: &Schedule) -> Schedule {
        let mut schedule = case.clone();
        let places = schedule
            .steps
            .iter_mut()
            .flat_map(Step::members_mut)
            .filter_map(|s| s.action.place_mut());
        for at in places {
            let lists = List::ALL
                .iter()
                .flat_map(|list| list.known())
                .chain(Emit::SOURCES)
                .copied();
            let mut known = lists.chain(CardPath::ALL.iter().map(|path| path.as_str()));
            at.via.take_if(|via| !known.any(|name| name == via));
            if matches!(&at.hop, Some(Hop::Named(hop)) if !Hop::KNOWN.contains(&hop.as_str())) {
                at.hop = Some(Hop::Each);
            }
        }
        let mut draft = Draft::of(&schedule, &self.capabilities);
        // A failure of the flow check needs no written check, but a scenario file does.
        draft.check_anything();
        draft.show_memory();
        draft.with_controls()
    }
}

/// It ends the symptom of a failure that no step's own check has reported.
const ANYWHERE: &str = "-anywhere";

fn check_of(rule: &'static Rule, judged: &Judged, breach: &Breach) -> Check {
    let place = if judged.is_flow() { ANYWHERE } else { "" };
    Check::new(rule, Some(&format!("{}{place}", breach.kind.id)))
}

fn is_of_flow(check: &Check) -> bool {
    check.path.as_ref().is_some_and(|it| it.ends_with(ANYWHERE))
}

fn failed_check(case: &Schedule, judged: &Judged) -> Option<Check> {
    let Ruling::Broken(breach) = &judged.ruling else {
        return None;
    };
    Some(check_of(judged.check(case)?.rule?, judged, breach))
}

/// `case`, less the steps that test a rule whose call is known never to come back, if it has any.
/// Such a step costs a whole wait and a new start, and ends its case.
pub(super) fn without_known_hangs(
    case: &Schedule,
    known: &[Check],
    capabilities: &Capabilities,
) -> Option<Schedule> {
    let hangs = |rule| known.contains(&Check::new(rule, Some(NEVER_ANSWERED)));
    let mut rest = case.clone();
    rest.steps
        .retain(|step| !step.checks.iter().filter_map(|it| it.rule).any(hangs));
    (rest.steps.len() < case.steps.len()).then(|| Draft::of(&rest, capabilities).with_controls())
}

/// `case` as the search took it. A scenario with a step that the subject lacks would be unsupported as a whole.
fn as_taken(case: &Schedule, passed_over: &[usize]) -> Schedule {
    let mut schedule = case.clone();
    for &index in passed_over {
        let step = &mut schedule.steps[index];
        if let Action::Begin(begin) = &mut step.action {
            begin.optional = true;
        } else if let Action::End { how, .. } = &mut step.action {
            *how = Ending::Finish;
            step.checks.clear();
        }
    }
    schedule
}

/// The failure of `judged`, in `case` cut after that step.
fn failure(
    case: &Schedule,
    passed_over: &[usize],
    judged: &Judged,
    breach: &Breach,
    check: Check,
) -> FailedCheck<Schedule> {
    let mut schedule = as_taken(case, passed_over);
    schedule.steps.truncate(judged.step + 1);
    let evidence = evidence::of(case, judged, breach);
    let origin = (evidence.timeline.iter()).find(|moment| moment.mark == Some(Mark::Origin));
    let guesses = edits::guesses(&schedule, origin.map(|moment| &*moment.lane), &judged.route);
    FailedCheck {
        check: check.clone(),
        count: 0,
        paths: BTreeSet::new(),
        // Each way to change a card is a leak of its own, though all have one symptom.
        is_distinct: matches!(judged.step(case).action, Action::Card { .. }),
        reduction: Some(Reduction::new(check, schedule, evidence, guesses)),
    }
}

fn ends_with_check_of(schedule: &Schedule, rule: &Rule) -> bool {
    let mut checks = last_steps(schedule).iter().flat_map(|step| &step.checks);
    checks.any(|check| check.rule == Some(rule))
}
