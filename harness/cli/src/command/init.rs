//! `scopecheck init`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use scopecheck_adapters::{
    subject::BUILT_IN,
    template::{self, Harness, Template},
};
use scopecheck_harness::internal;

use crate::{Result, console, subject::unknown};

#[derive(clap::Args)]
pub(crate) struct Args {
    what: Start,
    /// The folder to write to. No file in it is overwritten
    dir: PathBuf,
    /// For recipe, `service` if users sign in, or a built-in one to copy, without its [[by_design]] [default: a commented start]
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// For rust, where scopecheck's source is [default: where this binary was built from]
    #[arg(long, value_name = "GIT_URL|DIR")]
    harness: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Start {
    /// A recipe, which drives a runtime without changing it
    Recipe,
    /// An adapter in Python
    Python,
    /// An adapter in JavaScript
    Node,
    /// An adapter in Rust
    Rust,
}

impl Args {
    pub(crate) fn run(self) -> Result<()> {
        if self.harness.is_some() && self.what != Start::Rust {
            return Err("--harness is only for `init rust`".into());
        }
        let template = match self.what {
            Start::Recipe => return self.recipe(),
            _ if self.from.is_some() => return Err("--from is only for `init recipe`".into()),
            Start::Python => template::PYTHON,
            Start::Node => template::NODE,
            Start::Rust => template::RUST,
        };
        let files = match (self.what, self.harness.as_deref()) {
            (_, Some(url)) if url.contains("://") => template.files(&Harness::Git(url)),
            (Start::Rust, given) => template.files(&Harness::Folder(&harness_folder(given)?)),
            _ => template.files(&Harness::Folder(Path::new(internal::SOURCE))),
        };
        self.write(files, &next_steps(&template, &self.dir))
    }

    fn recipe(&self) -> Result<()> {
        const FILE: &str = "recipe.toml";
        let text = match &self.from {
            None => template::RECIPE.to_owned(),
            Some(from) => {
                let all = || BUILT_IN.iter().chain([&template::SERVICE]);
                let found = all().find(|(name, _)| name == from);
                let names = all().map(|(name, _)| *name);
                template::copy_of(found.ok_or_else(|| unknown("recipe", from, names))?.1)?
            }
        };
        let subject = format!("{}:DIR", self.dir.join(FILE).display());
        let subject = shlex::try_quote(&subject).unwrap_or_default();
        let steps = format!(
            "\nFit it to your runtime, and try it. DIR is the folder that the runtime is installed in:\n  \
             scopecheck doctor --subject {subject}\n  scopecheck run --subject {subject}\n"
        );
        self.write(vec![(FILE, text)], &steps)
    }

    fn write(&self, files: Vec<(&str, String)>, next_steps: &str) -> Result<()> {
        let files: Vec<_> = files
            .into_iter()
            .map(|(name, text)| (self.dir.join(name), text))
            .collect();
        if let Some((path, _)) = files
            .iter()
            .find(|(path, _)| path.symlink_metadata().is_ok())
        {
            let path = path.display();
            return Err(
                format!("{path} exists, so nothing was written; choose another folder").into(),
            );
        }
        let mut message = String::new();
        for (path, text) in &files {
            create(path, text)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            message += &format!("wrote {}\n", path.display());
        }
        console::print(&internal::printable(&(message + next_steps)))
    }
}

/// The folder of the harness crate, given as itself or as the checkout that holds it.
fn harness_folder(given: Option<&str>) -> Result<PathBuf> {
    let start = Path::new(given.unwrap_or(internal::SOURCE));
    let is_harness = |folder: &PathBuf| {
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
        manifest.contains("name = \"scopecheck-harness\"")
    };
    match [start.join("harness"), start.to_owned()]
        .into_iter()
        .find(is_harness)
    {
        Some(folder) => Ok(folder.canonicalize()?),
        None => Err(format!(
            "scopecheck's source is not at {}; give its Git URL or its folder with --harness",
            start.display()
        )
        .into()),
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn next_steps(template: &Template, dir: &Path) -> String {
    let dir = dir.to_string_lossy();
    let change_folder = format!("cd {}", shlex::try_quote(&dir).unwrap_or_default());
    let run = format!("scopecheck run --subject {}", template.subject());
    let mut steps = vec![change_folder.as_str(), template.build, &run];
    steps.retain(|step| !step.is_empty());
    format!(
        "\nTry it, then follow README.md:\n  {}\n",
        steps.join("\n  ")
    )
}
