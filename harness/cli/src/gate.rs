//! The options that decide which results fail a run.

use std::{
    fs::File,
    path::{self, Path, PathBuf},
};

use scopecheck_harness::internal::{Baseline, Record};

use crate::{Result, console, outputs::check_writable};

#[derive(clap::Args)]
#[command(next_help_heading = "What fails the run")]
pub(crate) struct Gate {
    /// Fail on a broken `should` rule, and on one that is broken by design
    #[arg(long)]
    pub(crate) strict: bool,
    /// Let the failures that this file lists pass, and fail if it is out of date
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record this run in the baseline, keeping its reasons and comments
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Record new failures as one entry, with one reason, for each finding
    #[arg(long, requires = "update_baseline")]
    by_finding: bool,
}

impl Gate {
    pub(crate) fn file(&self) -> Option<&Path> {
        self.baseline.as_deref()
    }

    /// The baseline as it stands. It is empty if none was asked for, or if it is yet to be made.
    pub(crate) fn load(&self) -> Result<Baseline> {
        let Some(path) = &self.baseline else {
            return Ok(Baseline::default());
        };
        if self.update_baseline {
            check_writable(path)?;
        }
        match (path.try_exists(), self.update_baseline) {
            (Ok(false), true) => Ok(Baseline::default()),
            (Ok(false), false) => Err(format!(
                "{}: no such baseline; --update-baseline makes it",
                path.display()
            )
            .into()),
            _ => Ok(Baseline::load(path)?),
        }
    }

    /// Applies these options to `record`. It is judged even if the baseline cannot be updated.
    pub(crate) fn apply(&self, baseline: &mut Baseline, record: &mut Record) -> Result<()> {
        record.strict |= self.strict;
        let Some(path) = &self.baseline else {
            return Ok(());
        };
        let updated = self
            .update_baseline
            .then(|| self.update(baseline, record, path));
        baseline.judge(record);
        updated.unwrap_or(Ok(()))
    }

    fn update(&self, baseline: &mut Baseline, record: &Record, path: &Path) -> Result<()> {
        // A run can be long, and someone may have edited the file since it began.
        // So may another shard, and the lock makes those take turns where the file system allows.
        let folder = path::absolute(path)?.parent().map(File::open);
        let _turn = folder.and_then(|folder| folder.ok().filter(|folder| folder.lock().is_ok()));
        *baseline = self.load()?;
        let summary = baseline
            .update(record, self.by_finding, path)
            .map_err(|error| format!("cannot update {}: {error}", path.display()))?;
        console::mention(&format!("baseline {}: {summary}", path.display()));
        Ok(())
    }
}
