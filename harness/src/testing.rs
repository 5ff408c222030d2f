//! One test for each scenario, under `cargo test` or nextest.
//!
//! Give a test target `harness = false` in `Cargo.toml`, and this `main`:
//!
//! ```no_run
//! use scopecheck_harness::{Subject, testing::Suite};
//!
//! fn main() -> std::process::ExitCode {
//!     let adapter = "target/debug/adapter"; // in a test: env!("CARGO_BIN_EXE_adapter")
//!     Suite::new(Subject::command(adapter, ["--stdio"])).run()
//! }
//! ```

use std::{path::PathBuf, process::ExitCode, slice, sync::Arc};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::{
    LoadError, Runner, Scenario, Subject,
    baseline::{Baseline, check_rule_glob},
    report::{
        record::{Record, Status},
        terminal::{Detail, plain_conclusion},
    },
};

/// Scenarios as tests, each named by its id.
///
/// A test passes if `scopecheck run` would exit 0 on its scenario. One that the subject's
/// declarations rule out is listed as ignored, so it never shows as a pass.
#[derive(Debug)]
pub struct Suite {
    subject: Subject,
    selection: Vec<String>,
    strict: bool,
    baseline: Option<PathBuf>,
}

impl Suite {
    /// Every built-in scenario, on `subject`.
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            selection: Vec::new(),
            strict: false,
            baseline: None,
        }
    }

    /// Runs only what `names` select, as in [`Scenario::select`]. `"*"` is all that are built in.
    #[must_use]
    pub fn select(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.selection = names.into_iter().map(Into::into).collect();
        self
    }

    /// Fails a test on a broken `should` rule too.
    #[must_use]
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Holds each test to a file that `scopecheck run --update-baseline` wrote.
    #[must_use]
    pub fn baseline(mut self, path: impl Into<PathBuf>) -> Self {
        self.baseline = Some(path.into());
        self
    }

    /// Lists or runs the tests, as this process's arguments ask.
    pub fn run(self) -> ExitCode {
        let tests = self
            .tests()
            .unwrap_or_else(|error| vec![Trial::test("load", move || Err(error.into()))]);
        libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
    }

    fn tests(self) -> Result<Vec<Trial>, LoadError> {
        let scenarios = Scenario::select(&self.selection)?;
        for mark in &self.subject.by_design {
            check_rule_glob(&mark.rule, 0..0)
                .map_err(|problem| LoadError::new("Subject::by_design", problem.message))?;
        }
        let tester = Arc::new(Tester {
            baseline: self.baseline.as_deref().map(Baseline::load).transpose()?,
            runner: Runner::new(self.subject),
            strict: self.strict,
        });
        let test = |scenario: Scenario| {
            let (name, ignored) = (scenario.id().to_owned(), tester.ignores(&scenario));
            let tester = Arc::clone(&tester);
            Trial::test(name, move || tester.test(&scenario)).with_ignored_flag(ignored)
        };
        let mut tests: Vec<_> = scenarios.into_iter().map(test).collect();
        if tests.iter().all(Trial::has_ignored_flag) {
            let nothing = "the subject supports none of these scenarios";
            tests.push(Trial::test("something-is-judged", move || {
                Err(nothing.into())
            }));
        }
        Ok(tests)
    }
}

/// What the tests of one suite share.
struct Tester {
    runner: Runner,
    baseline: Option<Baseline>,
    strict: bool,
}

impl Tester {
    /// A scenario that the baseline saw judged is run, and fails, if it has turned unsupported.
    fn ignores(&self, scenario: &Scenario) -> bool {
        self.runner.unsupported(scenario).is_some()
            && !self
                .baseline
                .as_ref()
                .is_some_and(|b| b.mentions(scenario.id()))
    }

    fn test(&self, scenario: &Scenario) -> Result<(), Failed> {
        let mut record = Record::new(self.runner.run(slice::from_ref(scenario), |_, _| {}));
        // The test's own name runs it again. A command line with no subject would run the reference.
        for evidence in record
            .report
            .results
            .iter_mut()
            .flat_map(|r| &mut r.evidence)
        {
            evidence.again = None;
        }
        record.strict = self.strict;
        record.selection = vec![scenario.id().to_owned()];
        if let Some(baseline) = &self.baseline {
            baseline.judge(&mut record);
        }
        match record.status().0 {
            Status::Clean => Ok(()),
            _ => Err(plain_conclusion(&record, Detail::Verbose)
                .trim_start()
                .into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapter::{Adapter, Identity};

    const CRON: &str = "cron/feishu-reply-after-cron";

    struct Nothing;

    impl Adapter for Nothing {
        fn identity(&self) -> Identity {
            Identity::default()
        }
    }

    fn suite() -> Suite {
        Suite::new(Subject::in_process(|| Nothing)).select([CRON])
    }

    #[test]
    fn an_unsupported_scenario_is_listed_as_ignored() {
        let tests = suite().tests().unwrap();
        assert_eq!((tests[0].name(), tests[0].has_ignored_flag()), (CRON, true));
    }

    #[test]
    fn one_that_the_baseline_saw_judged_is_not() {
        let baseline = tempfile::NamedTempFile::new().unwrap();
        let text = format!("passing.'{CRON}' = ['reply.act:cron.stays-in-its-job']");
        std::fs::write(&baseline, text).unwrap();
        let tests = suite().baseline(baseline.path()).tests().unwrap();
        assert!(!tests[0].has_ignored_flag());
    }
}
