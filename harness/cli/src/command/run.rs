//! `scopecheck run`.

use std::path::Path;

use scopecheck_harness::{
    Runner, Scenario,
    internal::{self, Record, Shard, Status},
};

use crate::{Result, console, gate::Gate, outputs::Outputs, signals, subject::SubjectArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ids, families, globs, files or folders [default: the built-in suite]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Run only part I of N of those scenarios; `scopecheck report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Keep the scratch folders, and name them in the report
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    outputs: Outputs,
}

impl Args {
    pub(crate) fn run(self) -> Result<Status> {
        let mut scenarios = Scenario::select(&self.scenarios)?;
        if let Some(shard) = self.shard {
            scenarios = shard.share(scenarios);
        }
        let baseline = self.gate.load()?;
        let inputs = self
            .scenarios
            .iter()
            .map(Path::new)
            .filter(|path| path.is_file());
        let console = self.outputs.check(inputs.chain(self.gate.file()))?;
        signals::catch()?;
        let subject = self.subject.subject()?.keep_scratch(self.keep);

        let known = baseline.known();
        let bar = console::progress(Some(scenarios.len()));
        let runner = Runner::new(subject).jobs(self.subject.jobs());
        let report = runner.run(&scenarios, |_, results| {
            bar.suspend(|| console.show(&internal::scenario_lines(results, &known)));
            bar.inc(1);
        });
        bar.finish_and_clear();

        let mut record = Record::new(report);
        record.selection = self.scenarios;
        record.shards.extend(self.shard);
        let applied = self.gate.apply(baseline, &mut record);
        applied.and(self.outputs.finish(console, record))
    }
}
