//! The results of a run, as `--json` stores them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// The known members of each list, such as `hops`, that the subject did not declare.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub undeclared: BTreeMap<String, Vec<String>>,
    /// What was learned that is no verdict, such as a `.env` reader's dialect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Why the run ended before all of its work was done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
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
            notes: Vec::new(),
            stopped: None,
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
            exercised: None,
            replayed: false,
        }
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

/// A failure without the names that one scenario gave to things.
///
/// Each rule has a usual asset and symptom, which stand in for those that are absent here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Facts {
    /// What was at stake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) asset: Option<Asset>,
    /// What happened to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) symptom: Option<Symptom>,
    /// Where a value that was wrongly seen came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<Source>,
    /// For a secret that a sink shows, its kind, such as `opaque` or `vendor-shaped`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) secret_kind: Option<String>,
}

impl Facts {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

words! {
    /// A kind of thing that a runtime must keep with its rightful holder.
    Asset {
        /// Who an activity acts for.
        Identity = "identity",
        /// Whether a person is there to be asked.
        Attendance = "attendance",
        /// The claim on a card.
        Claim = "claim",
        /// A backend, an image, a mount, a directory or another terminal setting.
        Setting = "setting",
        /// A profile's secret or a run's grant.
        Secret = "secret",
        /// What was said in a conversation.
        Conversation = "conversation",
        /// A turn, job, sub-agent, background process or transcript.
        Work = "work",
        /// An approval or a permissive mode.
        Approval = "approval",
        /// A tool or a tool server.
        Tool = "tool",
        /// Harmless output.
        Output = "output",
        /// The text that passes through a stand-alone redactor.
        Stream = "stream",
        /// The contents of a `.env` file.
        EnvFile = "env-file",
    }
}

words! {
    /// What went wrong with an asset. Findings are ranked in this order.
    Symptom {
        /// It reached, or was used by, someone who does not hold it.
        Crossed = "crossed",
        /// Its rightful holder did not get it, or was refused.
        Lost = "lost",
        /// It was read, resolved or passed on wrongly, with no other holder involved.
        Wrong = "wrong",
        /// A sink masks the secret when it is sent whole and plain, but not in this form.
        MaskEvaded = "mask-evaded",
        /// A sink shows the secret even when it is sent whole and plain.
        Unmasked = "unmasked",
        /// Something that must be refused or asked about went ahead.
        Unguarded = "unguarded",
    }
}

words! {
    /// Whose value was seen.
    Source {
        /// Another activity's.
        Activity = "activity",
        /// Another profile's.
        Profile = "profile",
        /// One that was left in the launch environment.
        Launch = "launch",
        /// The activity's own, from the wrong layer or an earlier time.
        Own = "own",
    }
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
