//! Generated schedules as a proptest strategy.

use std::{fmt, sync::Arc};

use proptest::{
    strategy::{NewTree, Strategy, ValueTree},
    test_runner::TestRunner,
};

use super::{draft::Draft, edits::Edit, random};
use crate::{
    Subject,
    adapter::{self, runtime::Capabilities},
    declared::Declared,
    engine::{self, Ruling},
    file::{Header, header::Part},
    fuzz::{
        choices::Choices,
        shrink::{Shrink, Shrinker, stretches},
    },
    scenario::schedule,
};

/// A proptest [`Strategy`] of the schedules that one subject can run.
///
/// They are those of `scopecheck fuzz schedules`, and they shrink as they do there.
///
/// ```no_run
/// use proptest::prelude::*;
/// use scopecheck_harness::{Subject, fuzz::Schedules};
///
/// let subject = Subject::command("target/debug/adapter", ["--stdio"]);
/// let schedules = Schedules::new(subject).expect("the adapter starts");
/// proptest!(ProptestConfig::with_cases(50), |(schedule in schedules)| {
///     schedule.check()?;
/// });
/// ```
#[derive(Clone, Debug)]
pub struct Schedules(Arc<(Subject, Capabilities)>);

impl Schedules {
    /// Starts `subject` once, to learn what it declares.
    pub fn new(subject: Subject) -> adapter::Result<Self> {
        let capabilities = Declared::ask(&subject)?.runtime()?.clone();
        Ok(Self(Arc::new((subject, capabilities))))
    }

    pub(super) fn generate(&self, mut choices: Choices) -> Schedule {
        let (subject, capabilities) = &*self.0;
        let index = choices.below(256) as u64;
        Schedule {
            steps: random::schedule(choices, capabilities, subject.is_in_process(), index, false),
            source: self.clone(),
        }
    }
}

impl Strategy for Schedules {
    type Tree = Box<dyn ValueTree<Value = Schedule>>;
    type Value = Schedule;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let shrinker = Shrinker::new(self.generate(Choices::Random(runner.rng())), Vec::new());
        let candidate = None;
        Ok(Box::new(Tree {
            shrinker,
            candidate,
        }))
    }
}

/// One generated schedule, with the subject that it was made for. `Debug` shows it as a scenario file.
#[derive(Clone)]
pub struct Schedule {
    steps: schedule::Schedule,
    source: Schedules,
}

impl Schedule {
    /// Runs it on a fresh copy of the subject, and judges it by every rule, `should` rules too.
    pub fn check(&self) -> Result<(), Failure> {
        self.check_only(|_| true)
    }

    /// As [`check`](Self::check), but a broken rule counts only if it is `wanted`.
    pub fn check_only(&self, wanted: impl Fn(&crate::rules::Rule) -> bool) -> Result<(), Failure> {
        let (subject, capabilities) = &*self.source.0;
        let engine::Searched {
            judged: all, halt, ..
        } = engine::search(
            &self.steps,
            subject,
            capabilities,
            &[],
            &mut engine::Start::default(),
        );
        let mut failures = all.iter().filter_map(|judged| {
            let rule = judged.check(&self.steps).and_then(|check| check.rule);
            let what = match (&judged.ruling, rule.filter(|rule| wanted(rule))) {
                (Ruling::Broken(breach), Some(rule)) => format!(
                    "breaks {}: expected that {}, but {}",
                    rule.id, breach.expected, breach.observed
                ),
                (Ruling::Open(error @ adapter::Error::Broken(_)), _) => format!("failed: {error}"),
                _ => return None,
            };
            Some(format!("step {} {what}", judged.step + 1))
        });
        let Some(mut what) = failures.next().or(halt.map(|error| error.to_string())) else {
            return Ok(());
        };
        subject.hide_passed(&mut what);
        Err(Failure(what))
    }

    /// The text of a scenario file for `scopecheck run`, with the controls that it needs.
    pub fn to_toml(&self) -> String {
        let header = Header::new("The rules hold for this generated case", Part::Runtime);
        let draft = Draft::of(&self.steps, &self.source.0.1);
        draft.with_controls().to_toml(&header)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.to_toml())
    }
}

/// Why a [`Schedule`] did not pass: a rule was broken, or the subject could not take it to its end.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

/// A schedule's own edits keep its last step, where a search knows that it fails. A property
/// does not say where, so here the end is cut off first.
impl Shrink for Schedule {
    type Edit = Edit;

    fn edits(&self) -> Vec<Edit> {
        let length = self.steps.steps.len();
        let ends = stretches(length).filter(|range| range.end == length);
        let cut = |range: std::ops::Range<usize>| -> Edit {
            Box::new(move |schedule| schedule.steps.truncate(range.start))
        };
        ends.map(cut).chain(self.steps.edits()).collect()
    }

    fn edited(&self, edit: &Edit) -> Option<Self> {
        let (steps, source) = (self.steps.edited(edit)?, self.source.clone());
        Some(Self { steps, source })
    }

    fn key(&self) -> Option<String> {
        self.steps.key()
    }
}

struct Tree {
    shrinker: Shrinker<Schedule>,
    /// The schedule that is being tried. Without one, it is the simplest that failed.
    candidate: Option<Schedule>,
}

impl ValueTree for Tree {
    type Value = Schedule;

    fn current(&self) -> Schedule {
        self.candidate
            .as_ref()
            .unwrap_or(&self.shrinker.best)
            .clone()
    }

    /// The current schedule failed.
    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.candidate.take() {
            self.shrinker.accept(failed);
        }
        self.candidate = self.shrinker.candidate(|_| true);
        self.candidate.is_some()
    }

    /// The current schedule passed.
    fn complicate(&mut self) -> bool {
        self.candidate = self
            .candidate
            .take()
            .and_then(|_| self.shrinker.candidate(|_| true));
        self.candidate.is_some()
    }
}
