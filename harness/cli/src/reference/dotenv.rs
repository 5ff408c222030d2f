//! `scopecheck reference dotenv`.

use std::path::{Path, PathBuf};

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
        console::print(&(escape_controls(&json) + "\n"))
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

/// JSON lets DEL and the C1 controls stand bare in a string, where a terminal would obey them.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}
