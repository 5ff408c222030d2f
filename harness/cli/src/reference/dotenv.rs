//! `scopecheck reference dotenv`.

use std::path::PathBuf;

use scopecheck_harness::internal::inert_json;
use scopecheck_reference::dotenv;

use crate::{Result, console};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The .env file
    file: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let name = self.file.display();
        let file = dotenv::read(&self.file).map_err(|error| format!("{name}: {error}"))?;
        for warning in file.warnings() {
            console::complain("warning", &format!("{name}: {warning}"));
        }
        let json = serde_json::to_string_pretty(file.values())?;
        console::print(&(inert_json(&json) + "\n"))
    }
}
