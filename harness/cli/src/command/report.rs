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
        let mut baseline = self.gate.load()?;
        let inputs = self.files.iter().map(PathBuf::as_path);
        let console = self.outputs.check(inputs.chain(self.gate.file()))?;
        let mut records = Vec::new();
        for file in &self.files {
            records.push((file.display().to_string(), Record::load(file)?));
        }
        let mut columns = internal::merge(records)?;
        let (last, earlier) = columns
            .split_last_mut()
            .ok_or("there is nothing to report")?;
        if self.gate.file().is_some() {
            earlier
                .iter_mut()
                .for_each(|column| baseline.judge(&mut column.record));
        }
        let applied = self.gate.apply(&mut baseline, &mut last.record);
        internal::compare(&mut columns);

        let written = self.outputs.write(&columns);
        console.show(&match columns.as_slice() {
            [only] => self.outputs.overview(&only.record) + &self.outputs.conclusion(&only.record),
            several => internal::side_by_side(several),
        });
        applied.and(written)
    }
}
