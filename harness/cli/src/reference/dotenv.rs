//! `scopecheck reference dotenv`.

use std::path::{Path, PathBuf};

use scopecheck_harness::internal::inert_json;
use scopecheck_reference::dotenv::{self, Dotenv};

use crate::{Result, console};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The .env file
    file: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let json = serde_json::to_string_pretty(read(&self.file)?.values())?;
        console::print(&(inert_json(&json) + "\n"))
    }
}

/// Reads a file and shows its warnings. They, and any error, name the file.
pub(super) fn read(path: &Path) -> Result<Dotenv> {
    let name = path.display();
    let file = dotenv::read(path).map_err(|error| format!("{name}: {error}"))?;
    for warning in file.warnings() {
        console::complain("warning", &format!("{name}: {warning}"));
    }
    Ok(file)
}
