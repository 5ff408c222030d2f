//! The results of a run, as `--json` stores them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::facts::Facts;
use crate::{
    adapter::{Error, Identity},
    rules::{Level, Rule},
};

words! {
    /// What became of one check. Later variants outweigh earlier ones in a scenario's verdict.
    Verdict {
        /// The subject lacks a feature or a path that the check needs.
        Unsupported = "unsupported",
        /// The rule was put to a real test, and held.
        Pass = "pass",
        /// The step or its control did not come off, so there is no verdict.
        Inconclusive = "inconclusive",
        /// The adapter died, timed out or gave an invalid answer.
        Error = "error",
        /// The rule was broken.
        Fail = "fail",
    }
}

/// The results of one run on one subject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format: u32,
    /// What was checked.
    pub subject: Identity,
    /// One result for each check.
    pub results: Vec<CheckResult>,
    /// The known members of each list, such as `hops`, that the subject declared only in part.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub undeclared: BTreeMap<String, Vec<String>>,
    /// Each tool that the runtime offered to its model, and whether any scenario called it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, bool>,
    /// What was learned that is no verdict, such as a `.env` reader's dialect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Why the run ended before all of its work was done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    /// The scenarios that a stopped run did not get to. Results for these complete it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unfinished: BTreeSet<String>,
    /// How many seconds each scenario took.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scenario_seconds: BTreeMap<String, f64>,
    /// The rules that the subject breaks on purpose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) by_design: Vec<ByDesign>,
    /// For `fuzz`, the seed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// For `fuzz`, the number of cases that were tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cases: Option<u64>,
    /// For `fuzz`, how long it took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Report {
    pub(crate) const FORMAT: u32 = 1;

    pub(crate) fn new(subject: Identity) -> Self {
        Self {
            format: Self::FORMAT,
            subject,
            results: Vec::new(),
            undeclared: BTreeMap::new(),
            tools: BTreeMap::new(),
            notes: Vec::new(),
            stopped: None,
            unfinished: BTreeSet::new(),
            scenario_seconds: BTreeMap::new(),
            by_design: Vec::new(),
            seed: None,
            cases: None,
            seconds: None,
        }
    }
}

/// The result of one check: one rule, at one step, on one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckResult {
    /// A stable id: the scenario, the step and the
    /// rule, joined by `:`, then `@` and the path if the check has one.
    pub id: String,
    /// The scenario's id. For generated cases it is `fuzz/` and the fuzzer's name.
    pub scenario: String,
    /// The rule's id.
    pub rule: String,
    /// The rule's level.
    pub level: Level,
    /// What became of the check.
    pub verdict: Verdict,
    /// The reader, spawn path, sink or other member that it ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Why it is unsupported, inconclusive or an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How the rule was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The scratch folder, if it was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
    /// The entries of `journal.jsonl`, in the kept folder, that the verdict rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<usize>,
    /// For `fuzz`, how many times the rule was really put to the test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exercised: Option<u64>,
    /// For `fuzz`, the verdict comes from replaying the case that a baseline holds for this check.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

impl CheckResult {
    pub(crate) fn new(
        scenario: &str,
        step: &str,
        rule: &Rule,
        path: Option<&str>,
        judgement: Judgement,
    ) -> Self {
        let (verdict, reason, evidence) = match judgement {
            Judgement::Pass => (Verdict::Pass, None, None),
            Judgement::Fail(evidence) => (Verdict::Fail, None, Some(*evidence)),
            Judgement::Unsupported(why) => (Verdict::Unsupported, Some(why), None),
            Judgement::Inconclusive(why) => (Verdict::Inconclusive, Some(why), None),
            Judgement::Error(why) => (Verdict::Error, Some(why), None),
        };
        let on_path = path.map(|path| format!("@{path}")).unwrap_or_default();
        Self {
            id: format!("{scenario}:{step}:{}{on_path}", rule.id),
            scenario: scenario.to_owned(),
            rule: rule.id.to_owned(),
            level: rule.level,
            verdict,
            path: path.map(str::to_owned),
            reason,
            evidence,
            kept: None,
            entries: Vec::new(),
            exercised: None,
            replayed: false,
        }
    }

    /// Its id without the path, which the checks of one step and rule share.
    pub(crate) fn step_id(&self) -> &str {
        let path = self.path.as_deref();
        let rest = path.and_then(|path| self.id.strip_suffix(path)?.strip_suffix('@'));
        rest.unwrap_or(&self.id)
    }

    /// The part of its rule's id before the dot.
    pub(crate) fn family(&self) -> &str {
        self.rule.split('.').next().unwrap_or_default()
    }

    /// Every piece of text in it that a subject may have supplied.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let evidence = self.evidence.iter_mut().flat_map(|evidence| {
            let steps = evidence.timeline.iter_mut().map(|moment| &mut moment.text);
            steps
                .chain([&mut evidence.observed])
                .chain(&mut evidence.notes)
        });
        self.reason.iter_mut().chain(evidence)
    }
}

/// A check's id in pieces. Only a baseline and a comparison have ids without their results.
pub(crate) struct IdParts<'a> {
    pub(crate) scenario: &'a str,
    pub(crate) step: &'a str,
    pub(crate) rule: &'a str,
    pub(crate) path: Option<&'a str>,
}

impl<'a> IdParts<'a> {
    /// A scenario file's name and a path can hold a colon or an `@`. A step and a rule cannot.
    pub(crate) fn of(id: &'a str) -> Option<Self> {
        let is_rule = |rule: &str| rule.contains('.') && !rule.contains([':', '/']);
        id.match_indices(':').find_map(|(at, _)| {
            let (step, rest) = id[at + 1..].split_once(':')?;
            let (rule, path) = (rest.split_once('@')).map_or((rest, None), |(r, p)| (r, Some(p)));
            let scenario = &id[..at];
            is_rule(rule).then_some(Self {
                scenario,
                step,
                rule,
                path,
            })
        })
    }
}

/// A verdict with what backs it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Judgement {
    Pass,
    Fail(Box<Evidence>),
    Unsupported(String),
    Inconclusive(String),
    Error(String),
}

impl From<Error> for Judgement {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsupported(why) => Self::Unsupported(why),
            Error::NotRun(why) => Self::Inconclusive(why),
            Error::Broken(why) => Self::Error(why),
            Error::Interrupted => Self::Inconclusive(error.to_string()),
        }
    }
}

/// How a rule was broken, in a form that a stranger can follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// The steps that led to the failure. The last is where it showed.
    pub timeline: Vec<Moment>,
    /// What the rule called for.
    pub expected: String,
    /// What happened.
    pub observed: String,
    /// Anything else that helps, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The command that shows it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub again: Option<String>,
    /// For `fuzz`, the scenario file that holds the shrunk case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// What the judge saw, as data. Findings are grouped by it.
    #[serde(skip_serializing_if = "Facts::is_empty")]
    pub(crate) facts: Facts,
}

/// Rules that a subject breaks on purpose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ByDesign {
    /// A rule's id, or a glob over ids.
    pub(crate) rule: String,
    /// The reason.
    pub(crate) why: String,
}

impl ByDesign {
    pub(crate) fn covers(&self, rule: &str) -> bool {
        WildMatch::new(&self.rule).matches(rule)
    }
}

/// One step of a timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Moment {
    /// The step's number in its scenario, from 1. The set-up is 0.
    pub step: usize,
    /// Who took it: an activity, or `runtime` for what belongs to none.
    pub lane: String,
    /// What happened.
    pub text: String,
    /// Its part in the leak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Mark>,
    /// Who set it off, if it is an exchange with the runtime.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<Sender>,
}

words! {
    /// Who sets a step off.
    Sender {
        /// The activity's user sends a message, which the runtime takes to the model.
        Message = "message",
        /// The activity's user makes a request that the runtime answers by itself.
        Request = "request",
        /// The runtime starts the activity, and takes its task to the model.
        Runtime = "runtime",
        /// The model answers or calls a tool, and the runtime acts on that for the activity.
        Model = "model",
    }
}

words! {
    /// A step's part in a leak.
    Mark {
        /// The value or authority came from here.
        Origin = "origin",
        /// It turned up here.
        Leak = "leak",
    }
}
