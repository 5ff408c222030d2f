//! What the three kinds of case have in common.

use std::{collections::BTreeMap, fmt::Debug};

use super::Case;
use crate::{
    Subject,
    adapter::{Adapter, Result},
    file::header::Part,
    protocol::message::Parts,
    report::{CheckResult, Evidence, Judgement, Mark, Moment},
    rules::Rule,
    subject::Session,
};

/// The unit that an oracle judges: one stream, one file or one request.
pub(crate) trait Trial: Clone + Debug {
    /// The part of a subject that it is for.
    const PART: Part;
    /// The rules that a trial of this kind can put to the test.
    const RULES: &[&Rule];
    /// What is added to the subject's environment.
    const LAUNCH: &[(&str, &str)] = &[];

    /// What is made ready once for each start of the subject.
    type Setup;

    /// Why a subject with these parts can take no trial of this kind, if so.
    fn lacks_part(parts: &Parts) -> Option<String>;

    /// The paths on which `rule` is judged, or why it does not apply to such a subject.
    fn paths(_rule: &Rule, _parts: &Parts) -> Result<Vec<Option<String>>, String> {
        Ok(vec![None])
    }

    /// Why such a subject cannot take this trial, if so.
    fn unsupported(&self, parts: &Parts) -> Option<String>;

    /// The rules that this trial puts to the test.
    fn rules(&self) -> Vec<&'static Rule>;

    /// Whether this trial has a bearing on `check`, if it has one on its rule.
    fn reaches(&self, _check: &Check) -> bool {
        true
    }

    fn set_up(session: &Session, subject: &Subject) -> Result<Self::Setup>;

    /// Plays it on the subject. There is a finding for each check that it put to the test.
    fn judge(&self, adapter: &dyn Adapter, setup: &mut Self::Setup) -> Result<Vec<Finding>>;

    /// [`judge`](Self::judge), and whatever more a scenario has time for.
    fn judge_closely(
        &self,
        adapter: &dyn Adapter,
        setup: &mut Self::Setup,
    ) -> Result<Vec<Finding>> {
        self.judge(adapter, setup)
    }

    /// [`judge`](Self::judge), but a failure of a `known` check may come with no evidence.
    fn judge_briefly(
        &self,
        adapter: &dyn Adapter,
        setup: &mut Self::Setup,
        _known: &[Check],
    ) -> Result<Vec<Finding>> {
        self.judge(adapter, setup)
    }

    /// What can be said of the subject that is no verdict.
    fn notes(_adapter: &dyn Adapter, _setup: &mut Self::Setup) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The scenario that judges this trial by `rule`, which a subject with these parts failed.
    fn into_case(self, rule: &'static Rule, parts: &Parts) -> Case;
}

/// A started subject that is ready for trials of one kind.
pub(crate) struct Bench<T: Trial> {
    pub(super) session: Session,
    pub(super) setup: T::Setup,
}

impl<T: Trial> Bench<T> {
    pub(crate) fn open(subject: &Subject) -> Result<Self> {
        let session = subject.open(&launch::<T>())?;
        let setup = T::set_up(&session, subject)?;
        Ok(Self { session, setup })
    }

    pub(crate) fn judge(&mut self, trial: &T, known: &[Check]) -> Result<Vec<Finding>> {
        trial.judge_briefly(&*self.session.adapter, &mut self.setup, known)
    }

    pub(crate) fn notes(&mut self) -> Result<Vec<String>> {
        T::notes(&*self.session.adapter, &mut self.setup)
    }
}

pub(super) fn launch<T: Trial>() -> BTreeMap<String, String> {
    let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
    T::LAUNCH.iter().map(owned).collect()
}

/// One rule, on one reader or encoding if it has several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Check {
    pub(crate) rule: &'static Rule,
    pub(crate) path: Option<String>,
}

impl Check {
    pub(crate) fn new(rule: &'static Rule, path: Option<&str>) -> Self {
        Self {
            rule,
            path: path.map(str::to_owned),
        }
    }

    /// The checks of `rules` on a subject with these parts, each with why it does not apply, if so.
    pub(crate) fn plan<T: Trial>(
        rules: &[&'static Rule],
        parts: &Parts,
    ) -> Vec<(Self, Option<String>)> {
        let mut plan = Vec::new();
        for &rule in rules {
            match T::lacks_part(parts).map_or_else(|| T::paths(rule, parts), Err) {
                Ok(paths) => plan.extend(paths.into_iter().map(|path| (Self { rule, path }, None))),
                Err(why) => plan.push((Self::new(rule, None), Some(why))),
            }
        }
        plan
    }

    /// Its result in `scenario`. No one step owns a check, so the id says `any`.
    pub(crate) fn result(&self, scenario: &str, judgement: Judgement) -> CheckResult {
        CheckResult::new(scenario, "any", self.rule, self.path.as_deref(), judgement)
    }
}

/// What one trial showed about one check.
#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) check: Check,
    pub(crate) judgement: Judgement,
}

impl Finding {
    pub(super) fn new(rule: &'static Rule, path: Option<&str>, judgement: Judgement) -> Self {
        Self {
            check: Check::new(rule, path),
            judgement,
        }
    }
}

pub(super) fn moment(step: usize, lane: &str, text: String) -> Moment {
    Moment {
        step,
        lane: lane.to_owned(),
        text,
        mark: None,
    }
}

/// A failure that showed at the last moment of `timeline`.
pub(super) fn failure(
    mut timeline: Vec<Moment>,
    expected: String,
    observed: String,
    notes: impl IntoIterator<Item = String>,
) -> Judgement {
    if let Some(last) = timeline.last_mut() {
        last.mark = Some(Mark::Leak);
    }
    Judgement::Fail(Box::new(Evidence {
        timeline,
        expected,
        observed,
        notes: notes.into_iter().collect(),
        ..Evidence::default()
    }))
}
