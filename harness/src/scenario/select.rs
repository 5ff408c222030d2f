//! Finds the scenarios that a command line names.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use wildmatch::WildMatch;

use super::Scenario;
use crate::{LoadError, words::nearest};

/// How deep a folder is searched. It also ends a loop of links.
const MAX_DEPTH: usize = 16;

impl Scenario {
    /// The scenarios that are built in, in the order of their ids.
    pub fn built_in() -> Result<Vec<Self>, LoadError> {
        built_in_where(|_| true)
    }

    /// The scenarios that `names` select, each once: ids, families, globs over
    /// ids, files and folders. No names select all that are built in.
    pub fn select(names: &[impl AsRef<str>]) -> Result<Vec<Self>, LoadError> {
        if names.is_empty() {
            return Self::built_in();
        }
        let mut selected = Vec::new();
        for name in names {
            selected.extend(named(name.as_ref())?);
        }
        let mut seen = BTreeSet::new();
        selected.retain(|scenario| seen.insert(scenario.id.clone()));
        Ok(selected)
    }
}

fn built_in_where(wanted: impl Fn(&str) -> bool) -> Result<Vec<Scenario>, LoadError> {
    let files = scopecheck_scenarios::FILES.iter();
    files
        .filter(|(id, _)| wanted(id))
        .map(|(id, text)| Scenario::parse(id, text))
        .collect()
}

/// A built-in name wins over a file or folder of the same name, which `./` selects.
fn named(name: &str) -> Result<Vec<Scenario>, LoadError> {
    let glob = WildMatch::new(name);
    let built_in = built_in_where(|id| glob.matches(id) || id.split('/').next() == Some(name))?;
    if !built_in.is_empty() {
        return Ok(built_in);
    }
    let path = Path::new(name);
    if path.is_dir() {
        let mut files = Vec::new();
        collect(path, MAX_DEPTH, &mut files)?;
        if files.is_empty() {
            return Err(LoadError::new(name, "this folder has no .toml files"));
        }
        files.sort();
        return files.iter().map(|file| Scenario::load(file)).collect();
    }
    if path.exists() {
        return Ok(vec![Scenario::load(path)?]);
    }
    let ids = scopecheck_scenarios::FILES.iter().map(|(id, _)| *id);
    let help = match nearest(name, ids) {
        Some(id) => format!("did you mean `{id}`?"),
        None => "`scopecheck list scenarios` shows the ids".to_owned(),
    };
    let message = format!("no scenario, file or folder has this name; {help}");
    Err(LoadError::new(name, message))
}

fn collect(dir: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), LoadError> {
    let unreadable = |error| LoadError::new(dir.display(), format!("cannot read it: {error}"));
    for entry in fs::read_dir(dir).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || name == "Cargo.toml" {
            continue;
        }
        if !path.is_dir() {
            files.extend(name.ends_with(".toml").then(|| path.clone()));
        } else if depth > 0 {
            collect(&path, depth - 1, files)?;
        } else {
            let message = format!("folders are nested deeper than the limit of {MAX_DEPTH}");
            return Err(LoadError::new(path.display(), message));
        }
    }
    Ok(())
}
