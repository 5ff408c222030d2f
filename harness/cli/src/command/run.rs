//! `scopecheck run`.

use scopecheck_harness::{
    Runner, Scenario,
    internal::{self, Record, Status},
};

use crate::{Result, console, outputs::Outputs, signals, subject::SubjectArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ids, families, globs, files or folders [default: all that are built in]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Fail on a broken `should` rule too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    outputs: Outputs,
}

impl Args {
    pub(crate) fn run(self) -> Result<Status> {
        let scenarios = Scenario::select(&self.scenarios)?;
        signals::catch()?;
        let subject = self.subject.subject()?;
        let console = self.outputs.console();

        let bar = console::progress(Some(scenarios.len()));
        let runner = Runner::new(subject).jobs(self.subject.jobs);
        let report = runner.run(&scenarios, |_, results| {
            bar.suspend(|| console.show(&internal::scenario_lines(results)));
            bar.inc(1);
        });
        bar.finish_and_clear();
        self.outputs.finish(&Record::new(report, self.strict))
    }
}
