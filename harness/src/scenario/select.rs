//! Finds the scenarios that a command line names.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};
use wildmatch::WildMatch;

use super::Scenario;
use crate::{LoadError, report::Report, rules, words::nearest};

/// How deep a folder is searched.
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
        let (mut selected, mut places) = (Vec::<Self>::new(), HashMap::new());
        for name in names {
            for scenario in named(name.as_ref())? {
                let place = *places.entry(scenario.id.clone()).or_insert(selected.len());
                match selected.get(place) {
                    None => selected.push(scenario),
                    Some(same) if same.body == scenario.body => {}
                    Some(other) => {
                        let message = format!(
                            "it has the same id as the different scenario `{}`; rename the file or its folder",
                            other.origin
                        );
                        return Err(LoadError::new(&scenario.origin, message));
                    }
                }
            }
        }
        Ok(selected)
    }

    /// The ids of the scenarios that are built in.
    pub(crate) fn built_in_ids() -> impl Iterator<Item = &'static str> {
        scopecheck_scenarios::FILES.iter().map(|(id, _)| *id)
    }
}

/// What `--skip` leaves out: scenarios and rules, each by id, family, folder or glob.
#[derive(Debug, Default)]
pub struct Skip(Vec<WildMatch>);

impl Skip {
    pub(crate) fn new(globs: &[String]) -> Self {
        let forms = globs.iter().flat_map(|glob| {
            let glob = glob.trim_start_matches("./").trim_end_matches('/');
            let id = glob.trim_end_matches(".toml");
            [id.to_owned(), format!("{glob}/*"), format!("{glob}.*")]
        });
        Self(forms.map(|glob| WildMatch::new(&glob)).collect())
    }

    /// Refuses a glob that matches no rule and no scenario, built in or `selected`.
    pub fn checked(globs: &[String], selected: &[Scenario]) -> Result<Self, LoadError> {
        let own_rules = selected.iter().flat_map(Scenario::rules);
        let rules = rules::ALL.iter().copied().chain(own_rules);
        let mut ids: Vec<&str> = selected.iter().map(Scenario::id).collect();
        ids.extend(Vec::from_iter(
            rules.map(|rule| rule.id).chain(Scenario::built_in_ids()),
        ));
        for glob in globs {
            let one = Self::new(std::slice::from_ref(glob));
            if !ids.iter().any(|id| one.matches(id)) {
                let near = nearest(glob, ids).map(|id| format!("; did you mean `{id}`?"));
                let message = format!("it matches no scenario or rule{}", near.unwrap_or_default());
                return Err(LoadError::new(format!("--skip {glob}"), message));
            }
        }
        Ok(Self::new(globs))
    }

    /// Whether the scenario or rule with this id is left out.
    pub fn matches(&self, id: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(id))
    }

    /// Whether `scenario` need not run: it is left out, or all of its rules are.
    pub fn leaves_out(&self, scenario: &Scenario) -> bool {
        let rules = scenario.rules();
        self.matches(&scenario.id) || !rules.is_empty() && rules.iter().all(|r| self.matches(r.id))
    }

    /// Takes the results for the rules that are left out from `report`, and returns those rules.
    pub fn remove_from(&self, report: &mut Report) -> BTreeSet<String> {
        let removed = report.results.extract_if(.., |r| self.matches(&r.rule));
        removed.map(|result| result.rule).collect()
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
        let files = files_in(path)?;
        if files.is_empty() {
            return Err(LoadError::new(name, "this folder has no .toml files"));
        }
        return files.iter().map(|file| Scenario::load(file)).collect();
    }
    if path.exists() {
        return Ok(vec![Scenario::load(path)?]);
    }
    let help = match nearest(name, Scenario::built_in_ids()) {
        Some(id) => format!("did you mean `{id}`?"),
        None => "`scopecheck list scenarios` shows the ids".to_owned(),
    };
    let message = format!("no scenario, file or folder has this name; {help}");
    Err(LoadError::new(name, message))
}

/// The `.toml` files under `folder`, in order, but for hidden ones and Cargo's.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, LoadError> {
    let is_left_out = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || name == "Cargo.toml")
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_left_out(entry)) {
        let entry = entry.map_err(|error| LoadError::new(folder.display(), error.to_string()))?;
        if entry.depth() > MAX_DEPTH && entry.file_type().is_dir() {
            let message = format!("folders are nested deeper than the limit of {MAX_DEPTH}");
            return Err(LoadError::new(entry.path().display(), message));
        }
        let is_toml = entry
            .path()
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        files.extend((is_toml && !entry.file_type().is_dir()).then(|| entry.into_path()));
    }
    Ok(files)
}
