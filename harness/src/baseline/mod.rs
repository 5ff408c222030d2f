//! Known failures, so that a run goes red only for news.

mod judge;
mod replay;
mod update;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::Deserialize;
use toml::Spanned;

pub(crate) use judge::{NewsKind, Standing};
pub use replay::SavedCases;

use crate::{LoadError, file, file::Problem, text::excerpt};

/// The version of the baseline format.
const FORMAT: u32 = 1;
/// Room for some 200,000 checks.
const MAX_BYTES: usize = 16 << 20;

/// What an earlier run found, as a file that people annotate and commit.
#[derive(Debug, Default)]
pub struct Baseline {
    /// The file as it was read, whose comments an update keeps.
    text: String,
    known: BTreeMap<String, Known>,
    /// Checks that passed. They are listed so that one which stops being judged is noticed.
    passing: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Version {
    format: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    known: Vec<Known>,
    /// For each scenario, what follows its id and a colon in its checks' ids.
    #[serde(default)]
    passing: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    check: Spanned<String>,
    #[serde(default)]
    reason: String,
    /// For a failure that a search found, the text of its shrunk scenario.
    case: Option<String>,
}

impl Baseline {
    /// Reads a baseline file.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let text = file::read_text(path, MAX_BYTES)?;
        Self::parse(&text).map_err(|problem| problem.locate(&path.to_string_lossy(), &text))
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        // The version comes first: a newer file's keys would only be reported as unknown.
        if let Some(format) = toml::from_str::<Version>(text)?.format
            && *format.get_ref() != FORMAT
        {
            let message = format!(
                "this baseline has format {}, and this scopecheck reads format {FORMAT}; upgrade scopecheck",
                format.get_ref()
            );
            return Err(Problem::new(format.span(), message));
        }
        let file: File = toml::from_str(text)?;
        let mut known = BTreeMap::new();
        for entry in file.known {
            let (id, span) = (entry.check.get_ref().clone(), entry.check.span());
            if known.insert(id.clone(), entry).is_some() {
                let message = format!("`{}` is listed twice", excerpt(&id, 200));
                return Err(Problem::new(span, message));
            }
        }
        let passing = file.passing.iter().flat_map(|(scenario, checks)| {
            checks
                .iter()
                .map(move |check| format!("{scenario}:{check}"))
        });
        // An entry that someone adds by hand outranks the record of a pass.
        let passing = passing.filter(|id| !known.contains_key(id)).collect();
        Ok(Self {
            text: text.to_owned(),
            known,
            passing,
        })
    }

    /// The ids of the known failures.
    pub fn known(&self) -> BTreeSet<String> {
        self.known.keys().cloned().collect()
    }

    /// Whether it has an entry for some check of `scenario`.
    pub(crate) fn mentions(&self, scenario: &str) -> bool {
        let prefix = format!("{scenario}:");
        let mut ids = self.known.keys().chain(&self.passing);
        ids.any(|id| id.starts_with(&prefix))
    }
}

#[cfg(test)]
mod tests;
