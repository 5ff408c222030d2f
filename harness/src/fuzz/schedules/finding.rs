//! One failure, from the case that showed it to a shrunk scenario that was seen to replay.
//!
//! It advances by one run of the subject at a time, so that a search can share
//! its time between many findings and new cases, and stop at any moment.

use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, Instant},
};

use super::{
    complete,
    edits::{self, Edit},
    traits,
};
use crate::{
    Subject,
    adapter::runtime::{Capabilities, CardPath, Feature},
    engine::{self, Breach, Judged, Ruling, evidence},
    interrupt,
    report::{Evidence, Mark, Verdict},
    rules::{self, Rule},
    scenario::schedule::{Action, Emit, Hop, List, Schedule, Step},
};

/// The longest that one finding is shrunk.
const SHRINK_TIME: Duration = Duration::from_secs(120);
/// How many starts of a slow subject one finding gets. The guesses do most of the work.
const SLOW_ATTEMPTS: usize = 8;
/// How often a schedule with parallel steps is tried before it counts as not failing.
const RACE_TRIES: usize = 8;

/// The rules that the model names because of something around a step: a hop, an
/// edit, a polluted launch. If the step still fails without that thing, the
/// failure belongs to the plainer rule that is left.
const CONTEXTUAL: &[&Rule] = &[
    rules::BEATS_LAUNCH_ENV,
    rules::SURVIVES_HOP,
    rules::STARTS_CLEAN,
    rules::NESTING_RESTORES,
    rules::LAUNCH_FLAG,
    rules::LAYERS,
    rules::EDIT_APPLIES,
    rules::REFUSES_UNREADABLE,
    rules::GRANT_IS_AUTHORITATIVE,
    rules::STARTUP_FILES_IGNORED,
];

pub(super) struct Finding {
    pub(super) rule: &'static Rule,
    pub(super) symptom: String,
    /// The simplest schedule that is known to fail, cut after the step that does.
    pub(super) schedule: Schedule,
    evidence: Evidence,
    stage: Stage,
    /// The guesses that are left, the next last.
    guesses: Vec<Edit>,
    edits: Vec<Edit>,
    next: usize,
    /// How many edits in a row have brought nothing.
    fruitless: usize,
    tried: HashSet<String>,
    spent: Duration,
    replays: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Shrinking,
    Replaying { minimal: bool },
    Done { minimal: bool },
}

impl Finding {
    pub(super) fn new(
        case: &Schedule,
        judged: &Judged,
        rule: &'static Rule,
        breach: &Breach,
    ) -> Self {
        let mut schedule = case.clone();
        schedule.steps.truncate(judged.step + 1);
        let evidence = evidence::of(case, judged, breach);
        let origin = evidence
            .timeline
            .iter()
            .find(|moment| moment.mark == Some(Mark::Origin));
        let mut guesses =
            edits::guesses(&schedule, origin.map(|moment| &*moment.lane), &judged.route);
        guesses.reverse();
        Self {
            rule,
            symptom: breach.symptom.clone(),
            edits: edits::all(&schedule),
            schedule,
            evidence,
            stage: Stage::Shrinking,
            guesses,
            next: 0,
            fruitless: 0,
            tried: HashSet::new(),
            spent: Duration::ZERO,
            replays: Vec::new(),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done { .. })
    }

    pub(super) fn changes_card(&self) -> bool {
        last_steps(&self.schedule)
            .iter()
            .any(|step| matches!(step.action, Action::Card { .. }))
    }

    pub(super) fn spent(&self) -> Duration {
        self.spent
    }

    pub(super) fn traits(&self) -> BTreeSet<&'static str> {
        traits::of(&self.schedule.setup, &self.schedule.steps)
    }

    /// Tries one simpler schedule, or replays the simplest once.
    pub(super) fn advance(&mut self, subject: &Subject, has: &Capabilities) {
        let started = Instant::now();
        let slow = has.features.contains(&Feature::SlowStart);
        match self.stage {
            Stage::Shrinking
                if self.spent > SHRINK_TIME || (slow && self.tried.len() >= SLOW_ATTEMPTS) =>
            {
                self.stage = Stage::Replaying { minimal: false }
            }
            Stage::Shrinking => match self.candidate() {
                Some(candidate) => self.attempt(candidate, subject, has),
                None => self.stage = Stage::Replaying { minimal: true },
            },
            Stage::Replaying { minimal } => self.replay(minimal, subject, has),
            Stage::Done { .. } => {}
        }
        self.spent += started.elapsed();
    }

    /// The next edit that changes something, and that the model says could still fail.
    fn candidate(&mut self) -> Option<Schedule> {
        loop {
            let mut edited = self.schedule.clone();
            if let Some(guess) = self.guesses.pop() {
                guess(&mut edited);
            } else if self.fruitless < self.edits.len() {
                self.next %= self.edits.len();
                self.edits[self.next](&mut edited);
                self.next += 1;
                self.fruitless += 1;
            } else {
                return None;
            }
            let candidate = complete::annotated(&edited);
            let could_fail = ends_alike(&edited, &candidate)
                && (self.is_checked_in(&candidate) || CONTEXTUAL.contains(&self.rule));
            if could_fail
                && candidate != self.schedule
                && self.tried.insert(format!("{candidate:?}"))
            {
                return Some(candidate);
            }
        }
    }

    fn is_checked_in(&self, candidate: &Schedule) -> bool {
        let mut checks = last_steps(candidate).iter().flat_map(|step| &step.checks);
        checks.any(|check| check.rule == Some(self.rule))
    }

    fn attempt(&mut self, candidate: Schedule, subject: &Subject, has: &Capabilities) {
        let any_rule = !self.is_checked_in(&candidate);
        let tries = if is_parallel(&candidate) {
            RACE_TRIES
        } else {
            1
        };
        for _ in 0..tries {
            let (all, _) = engine::search(&candidate, subject, has);
            let failure = all
                .iter()
                .filter(|judged| judged.step + 1 == candidate.steps.len())
                .find_map(|judged| {
                    let rule = judged
                        .check(&candidate)?
                        .rule
                        .filter(|&rule| any_rule || rule == self.rule)?;
                    match &judged.ruling {
                        Ruling::Broken(breach) if breach.symptom == self.symptom => {
                            Some((rule, evidence::of(&candidate, judged, breach)))
                        }
                        _ => None,
                    }
                });
            if let Some(failure) = failure {
                (self.rule, self.evidence) = failure;
                self.edits = edits::all(&candidate);
                self.schedule = candidate;
                // The edit that now has this place is likely to be of the same kind.
                (self.next, self.fruitless) = (self.next.saturating_sub(1), 0);
                return;
            }
        }
    }

    fn replay(&mut self, minimal: bool, subject: &Subject, has: &Capabilities) {
        let scenario = self.scenario(has);
        let results = engine::run("", &scenario, subject, Ok(has));
        if interrupt::requested() {
            return;
        }
        let mut failures = results
            .into_iter()
            .filter(|r| r.verdict == Verdict::Fail && r.rule == self.rule.id);
        let evidence = failures.next_back().and_then(|result| result.evidence);
        self.replays.push(evidence.is_some());
        self.evidence = evidence.unwrap_or_else(|| self.evidence.clone());
        let doubtful = is_parallel(&scenario) || self.replays.contains(&false);
        let wanted = match (has.features.contains(&Feature::SlowStart), doubtful) {
            (true, false) => 1,
            (true, true) | (false, false) => 3,
            (false, true) => 20,
        };
        if self.replays.len() >= wanted {
            self.stage = Stage::Done { minimal };
        }
    }

    /// The schedule as it is saved: with its controls, and fit for any subject.
    pub(super) fn scenario(&self, has: &Capabilities) -> Schedule {
        let mut schedule = self.schedule.clone();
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
        complete::with_controls(schedule, has)
    }

    pub(super) fn evidence(&self) -> Evidence {
        let mut evidence = self.evidence.clone();
        if !matches!(
            self.stage,
            Stage::Replaying { minimal: true } | Stage::Done { minimal: true }
        ) {
            evidence
                .notes
                .push("shrinking was cut short, so a shorter way may exist".to_owned());
        }
        let failed = self.replays.iter().filter(|&&failed| failed).count();
        if self.replays.is_empty() {
            evidence
                .notes
                .push("the saved scenario was not replayed".to_owned());
        } else if failed < self.replays.len() || is_parallel(&self.schedule) {
            evidence.notes.push(format!(
                "it failed in {failed} of {} replays",
                self.replays.len()
            ));
        }
        evidence
    }
}

fn last_steps(schedule: &Schedule) -> &[Step] {
    schedule.steps.last().map_or(&[], Step::members)
}

/// Whether the step that is to fail was not among those that could no longer happen.
fn ends_alike(edited: &Schedule, annotated: &Schedule) -> bool {
    let was_last = |step: &Step| {
        last_steps(edited)
            .iter()
            .any(|last| last.action == step.action)
    };
    last_steps(annotated).first().is_some_and(was_last)
}

fn is_parallel(schedule: &Schedule) -> bool {
    schedule
        .steps
        .iter()
        .any(|step| matches!(step.action, Action::Together(_)))
}
