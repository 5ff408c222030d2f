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
pub(crate) trait Input: Clone + Debug {
    /// The part of a subject that it is for.
    const PART: Part;
    /// The rules that an input of this kind can put to the test.
    const RULES: &[&Rule];
    /// The rule that judges a result which a written case states.
    const STATED_RESULT: Option<&Rule> = None;
    /// What is added to the subject's environment.
    const LAUNCH: &[(&str, &str)] = &[];

    /// What is made ready once for each start of the subject.
    type Setup;

    /// Why a subject with these parts can take no input of this kind, if so.
    fn lacks_part(parts: &Parts) -> Option<String>;

    /// The paths on which `rule` is judged, or why it does not apply to such a subject.
    fn paths(_rule: &Rule, _parts: &Parts) -> Result<Vec<Option<String>>, String> {
        Ok(vec![None])
    }

    /// Why such a subject cannot take this input, if so.
    fn unsupported(&self, parts: &Parts) -> Option<String>;

    /// The rules that this input puts to the test.
    fn rules(&self) -> Vec<&'static Rule>;

    /// Whether this input tests the path of `check`, given that it tests its rule.
    fn reaches(&self, _check: &Check) -> bool {
        true
    }

    fn set_up(session: &Session, subject: &Subject) -> Result<Self::Setup>;

    /// Gives it to the subject. There is a result for each check that it put to the test.
    ///
    /// Evidence is costly, so the failure of a `known` check may come without any.
    fn judge(
        &self,
        adapter: &dyn Adapter,
        setup: &mut Self::Setup,
        known: &[Check],
    ) -> Result<Vec<Judged>>;

    /// As [`judge`](Self::judge), with any checks that are too slow for a search.
    fn judge_thoroughly(
        &self,
        adapter: &dyn Adapter,
        setup: &mut Self::Setup,
    ) -> Result<Vec<Judged>> {
        self.judge(adapter, setup, &[])
    }

    /// Remarks on the subject for the report, which change no verdict.
    fn notes(_adapter: &dyn Adapter, _setup: &mut Self::Setup) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The scenario that judges this input by `rule`, which a subject with these parts failed.
    fn into_case(self, rule: &'static Rule, parts: &Parts) -> Case;
}

/// A started subject that is ready for inputs of one kind.
pub(crate) struct Started<T: Input> {
    pub(super) session: Session,
    pub(super) setup: T::Setup,
}

impl<T: Input> Started<T> {
    pub(crate) fn open(subject: &Subject) -> Result<Self> {
        let session = subject.open(&launch::<T>())?;
        let setup = T::set_up(&session, subject)?;
        Ok(Self { session, setup })
    }

    pub(crate) fn judge(&mut self, input: &T, known: &[Check]) -> Result<Vec<Judged>> {
        input.judge(&*self.session.adapter, &mut self.setup, known)
    }

    pub(crate) fn notes(&mut self) -> Result<Vec<String>> {
        T::notes(&*self.session.adapter, &mut self.setup)
    }
}

pub(super) fn launch<T: Input>() -> BTreeMap<String, String> {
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
    pub(crate) fn plan<T: Input>(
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

    /// Its result in `scenario`. A check sums up all the steps, so its id has `any` for the step.
    pub(crate) fn result(&self, scenario: &str, judgement: Judgement) -> CheckResult {
        CheckResult::new(scenario, "any", self.rule, self.path.as_deref(), judgement)
    }
}

/// What one input showed about one check.
#[derive(Debug)]
pub(crate) struct Judged {
    pub(crate) check: Check,
    pub(crate) judgement: Judgement,
}

impl Judged {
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
        from: None,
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
