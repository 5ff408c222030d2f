//! The rest of the first release's library, as a user's program calls it.

use std::{env, process::ExitCode, time::Duration};

use libtest_mimic::{Arguments, Trial};
use scopecheck_harness::{
    Runner, Scenario, Subject,
    adapter::{
        Adapter, Identity, Redactor, Result,
        redactor::{Event, Released},
    },
    fuzz::{self, Options, Target},
    report::{Report, Verdict},
    rules::{Level, Rule},
    testing::Suite,
};

pub(crate) fn main() -> ExitCode {
    let trial = |name, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let trials = vec![
        trial("its_runtime_adapter_passes", its_runtime_adapter_passes),
        trial("its_search_finds_a_leak", its_search_finds_a_leak),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn its_runtime_adapter_passes() {
    let subject = Subject::command(env::current_exe().unwrap(), ["adapter"])
        .timeout(Duration::from_secs(60))
        .keep_scratch(false);
    let _: Suite = Suite::new(subject.clone())
        .select(["cron"])
        .strict(true)
        .baseline("unread.toml");
    let scenarios = Scenario::select(&["cron", "session/overlapping-chats", "kanban"]).unwrap();
    let report: Report = Runner::new(subject).jobs(2).run(&scenarios, |_, _| {});
    assert_eq!((report.format, &report.stopped), (1, &None));
    for result in &report.results {
        assert!(
            matches!(result.verdict, Verdict::Pass | Verdict::Unsupported),
            "{result:#?}"
        );
    }
    for rule in ["cron.stays-in-its-job", "session.own-identity"] {
        assert_eq!(Rule::find(rule).unwrap().level, Level::Must);
        let mut results = report.results.iter();
        assert!(
            results.any(|r| r.rule == rule && r.verdict == Verdict::Pass),
            "{rule}"
        );
    }
}

struct MasksNothing;

impl Adapter for MasksNothing {
    fn identity(&self) -> Identity {
        Identity::new("masks nothing", "1")
    }

    fn redactor(&self) -> Option<&dyn Redactor> {
        Some(self)
    }
}

impl Redactor for MasksNothing {
    fn redact(&self, events: &[Event]) -> Result<Released> {
        let written = events.iter().filter_map(|event| match event {
            Event::Write(bytes) => Some(bytes.clone()),
            _ => None,
        });
        Ok(Released::new(written.collect(), ""))
    }
}

fn its_search_finds_a_leak() {
    let mut options = Options::default();
    (options.seed, options.cases, options.fail_fast) = (1, Some(50), true);
    let subject = Subject::in_process(|| MasksNothing);
    let report = fuzz::search(Target::Redactor, &subject, &options, |_| {});
    let leak = report
        .results
        .iter()
        .find(|r| r.id == "fuzz/redactor:any:redact.no-whole-secret")
        .unwrap();
    assert_eq!(leak.verdict, Verdict::Fail);
    assert!(!leak.evidence.as_ref().unwrap().timeline.is_empty());
}
