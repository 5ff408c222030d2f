//! The report files that a command writes.

use std::path::PathBuf;

use scopecheck_harness::internal::{self, Record, Status};

use crate::{Result, console::Console};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub(crate) struct Outputs {
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

impl Outputs {
    pub(crate) fn console(&self) -> Console {
        Console::Stdout
    }

    pub(crate) fn finish(&self, record: &Record) -> Result<Status> {
        self.console().show(&internal::conclusion(record));
        if let Some(path) = &self.json {
            internal::write_atomically(path, record.to_json()?.as_bytes())
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(record.status().0)
    }
}
