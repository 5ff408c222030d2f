//! `scopecheck install`.

use std::path::{Path, PathBuf};

use scopecheck_adapters::{installer, subject::BUILT_IN};

use crate::{Result, console, subject::unknown};

#[derive(clap::Args)]
#[command(after_help = "\
It needs pip or npm, and their registry. Its last line is the value for --subject.
PYTHON and NODE choose the interpreter. A release that is installed already is kept.")]
pub(crate) struct Args {
    /// A built-in recipe (see `list recipes`), or FILE.toml
    name: String,
    /// The release [default: the latest that the recipe was tried on]
    #[arg(value_name = "VERSION")]
    release: Option<String>,
    /// Install into FOLDER/VERSION [default: ~/.cache/scopecheck/NAME]
    folder: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        let (name, mut built_in) = (&self.name, BUILT_IN.iter().map(|(name, _)| *name));
        if !name.to_ascii_lowercase().ends_with(".toml") && !built_in.clone().any(|it| it == name) {
            return Err(unknown("recipe", name, &mut built_in).into());
        }
        let (release, folder) = (self.release.as_deref(), self.folder.as_deref());
        let dir = installer::install(Path::new(name), release, folder)?;
        console::print(&format!("{name}:{}\n", dir.display()))
    }
}
