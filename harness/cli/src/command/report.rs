//! `scopecheck report`.

use std::path::PathBuf;

use scopecheck_harness::internal::{self, Record, Status};

use crate::{Result, gate::Gate, outputs::Outputs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Reports from --json. Parts of one run are merged; the rest are compared in
    /// this order, and the last decides the exit status
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    outputs: Outputs,
}

impl Args {
    pub(crate) fn run(self) -> Result<Status> {
        let baseline = self.gate.load()?;
        let inputs = self.files.iter().map(PathBuf::as_path);
        let console = self.outputs.check(inputs.chain(self.gate.file()))?;
        let mut records = Vec::new();
        for file in &self.files {
            records.push((file.display().to_string(), Record::load(file)?));
        }
        let mut columns = internal::merge(records);
        internal::compare(&mut columns);
        let last = columns.last_mut().ok_or("there is nothing to report")?;
        let applied = self.gate.apply(baseline, &mut last.record);

        let written = self.outputs.write(&columns);
        console.show(&match columns.as_slice() {
            [only] => internal::overview(&only.record) + &internal::conclusion(&only.record),
            several => internal::side_by_side(several),
        });
        applied.and(written)
    }
}
