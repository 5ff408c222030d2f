//! Searches for failures with generated cases, and shrinks what it finds.

pub(crate) mod choices;
mod components;
mod dotenv;
mod findings;
pub(crate) mod generated;
mod queue;
mod redactor;
mod reduction;
mod request;
pub(crate) mod save;
mod schedules;
mod search;
pub(crate) mod shrink;
mod summary;

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use wildmatch::WildMatch;

use crate::{
    Subject,
    component::{dotenv::File, redactor::Stream, request::Request},
    report::Report,
    rules::{Level, Rule},
};

use components::Components;
use schedules::ScheduleFuzzer;
pub(crate) use schedules::cover;
pub use schedules::{Failure, Schedule, Schedules, schedule_from_bytes};

words! {
    /// What to generate.
    Target {
        /// Overlapping activities, for a runtime.
        Schedules = "schedules",
        /// Secrets and writes, for a streaming redactor.
        Redactor = "redactor",
        /// Files, for a `.env` reader.
        Dotenv = "dotenv",
        /// Request bodies, for the endpoint that starts runs.
        RunRequest = "run-request",
    }
}

/// How to search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The same seed gives the same cases, whatever `jobs` is.
    pub seed: u64,
    /// How many cases to try. With neither this nor `time`, the target's default.
    pub cases: Option<u64>,
    /// How long to go on.
    pub time: Option<Duration>,
    /// The folder for shrunk cases. It is made when there is one to save.
    pub out: Option<PathBuf>,
    /// Stop at the first failure of a `must` rule.
    pub fail_fast: bool,
    /// With `fail_fast`, stop at the failure of a `should` rule too.
    pub strict: bool,
    /// The ids of results whose failure is known, and does not stop `fail_fast`.
    pub known: BTreeSet<String>,
    /// How many cases run at once.
    pub jobs: usize,
    /// For schedules: go through every small one in order, in place of random ones. The report's
    /// notes say which bound was completed.
    pub exhaustive: bool,
    /// Globs over the ids of rules whose failures are passed over.
    pub skip: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            cases: None,
            time: None,
            out: None,
            fail_fast: false,
            strict: false,
            known: BTreeSet::new(),
            jobs: 1,
            exhaustive: false,
            skip: Vec::new(),
        }
    }
}

impl Options {
    /// Whether the search of `subject` ends when the result with this id fails.
    fn stops_at(&self, id: &str, rule: &Rule, subject: &Subject) -> bool {
        let is_design =
            (subject.by_design.iter()).any(|mark| WildMatch::new(&mark.rule).matches(rule.id));
        let counts = self.strict || (rule.level == Level::Must && !is_design);
        self.fail_fast && counts && !self.known.contains(id) && !self.skips(rule)
    }

    fn skips(&self, rule: &Rule) -> bool {
        (self.skip.iter()).any(|glob| WildMatch::new(glob).matches(rule.id))
    }
}

/// How far a search has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The cases tried.
    pub cases: u64,
    /// The rules that have been put to the test.
    pub rules: usize,
    /// The distinct failures.
    pub findings: usize,
}

/// Searches `subject` for failures, and tells `progress` how it goes.
pub fn search(
    target: Target,
    subject: &Subject,
    options: &Options,
    progress: impl Fn(Progress) + Sync,
) -> Report {
    let search = match target {
        Target::Schedules => search::run::<ScheduleFuzzer>,
        Target::Redactor => search::run::<Components<Stream>>,
        Target::Dotenv => search::run::<Components<File>>,
        Target::RunRequest => search::run::<Components<Request>>,
    };
    search(&format!("fuzz/{target}"), subject, options, &progress)
}
