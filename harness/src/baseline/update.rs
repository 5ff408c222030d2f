//! Brings a baseline up to date, and leaves what people wrote in it alone.

use std::{error::Error, path::Path};

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value, value};

use super::{Baseline, FORMAT, MAX_BYTES, NewsKind, Standing};
use crate::{
    LoadError, Scenario, file,
    report::{CheckResult, Verdict, group::by_scenario, record::Record},
};

const HEADER: &str = "\
# A scopecheck baseline. `--update-baseline` rewrites it, and keeps reasons and comments.
# [[known]] is a failure that does not fail the run. Say why in its `reason`.
# [passing] lists the checks that passed, so that a run fails if one stops being judged.
";

impl Baseline {
    /// Rewrites the file at `path` to agree with `record`, and says what changed.
    ///
    /// Entries for checks that did not run, or that ended in an error or inconclusive, stay.
    pub fn update(&mut self, record: &Record, path: &Path) -> Result<String, Box<dyn Error>> {
        if !record.judged_anything() {
            return Ok("left as it is, since nothing was judged".to_owned());
        }
        let updated = Self::parse(&self.edited(record)?).map_err(|problem| problem.message)?;
        if updated.text.len() > MAX_BYTES {
            return Err(format!("it would exceed the limit of {} MiB", MAX_BYTES >> 20).into());
        }
        if updated.text != self.text {
            file::write_atomically(path, updated.text.as_bytes())?;
        }
        let only_in = |a: &Self, b: &Self| a.known().difference(&b.known()).count();
        let summary = format!(
            "{} known ({} added, {} removed), {} passing",
            updated.known.len(),
            only_in(&updated, self),
            only_in(self, &updated),
            updated.passing.len()
        );
        *self = updated;
        Ok(summary)
    }

    pub(super) fn edited(&self, record: &Record) -> Result<String, Box<dyn Error>> {
        let mut document: DocumentMut = match self.text.trim() {
            "" => format!("{HEADER}format = {FORMAT}\n").parse()?,
            _ => self.text.replace("\r\n", "\n").parse()?,
        };
        document.entry("format").or_insert(value(i64::from(FORMAT)));
        let standing = self.standing(record);
        let results = &record.report.results;

        let mut known = match document.remove("known").map(Item::into_array_of_tables) {
            Some(Ok(known)) => known,
            _ => ArrayOfTables::new(),
        };
        edit_known(&mut known, results, &standing)?;
        let mut passing = match document.remove("passing").map(Item::into_table) {
            Some(Ok(passing)) => passing,
            _ => Table::new(),
        };
        self.edit_passing(&mut passing, results, &standing);

        // What people read and edit comes first.
        for (place, table) in (1..).zip(known.iter_mut().chain([&mut passing])) {
            table.set_position(Some(place));
        }
        document.insert("known", Item::ArrayOfTables(known));
        document.insert("passing", Item::Table(passing));
        let text = document.to_string();
        Ok(if self.text.contains("\r\n") {
            text.replace('\n', "\r\n")
        } else {
            text
        })
    }

    fn edit_passing(&self, passing: &mut Table, results: &[CheckResult], standing: &Standing) {
        for (scenario, checks) in TableLike::iter_mut(passing) {
            if let Some(checks) = checks.as_array_mut() {
                checks.retain(|check| {
                    let id = format!("{}:{}", scenario.get(), check.as_str().unwrap_or_default());
                    !standing.news.contains_key(&id) && self.passing.contains(&id)
                });
            }
        }
        let is_new = |id: &String| {
            let mended = standing.news.get(id) == Some(&NewsKind::Mended);
            mended || !(self.passing.contains(id) || self.known.contains_key(id))
        };
        let passed = results
            .iter()
            .filter(|r| r.verdict == Verdict::Pass && is_new(&r.id));
        for checks in by_scenario(passed) {
            let scenario = &checks[0].scenario;
            let item = passing.entry(scenario).or_insert(value(one_a_line()));
            let Some(list) = item.as_array_mut() else {
                continue;
            };
            let prefix = format!("{scenario}:");
            for rest in checks
                .iter()
                .filter_map(|check| check.id.strip_prefix(&prefix))
            {
                list.push_formatted(Value::from(rest).decorated("\n  ", ""));
            }
        }
        passing.retain(|_, checks| checks.as_array().is_some_and(|list| !list.is_empty()));
        passing.sort_values();
    }
}

fn edit_known(
    known: &mut ArrayOfTables,
    results: &[CheckResult],
    standing: &Standing,
) -> Result<(), LoadError> {
    known.retain(|entry| {
        let id = entry.get("check").and_then(Item::as_str);
        id.is_some_and(|id| !standing.news.contains_key(id))
    });
    let is_new = |r: &&CheckResult| standing.news.get(&r.id) == Some(&NewsKind::NewFailure);
    for failure in results.iter().filter(is_new) {
        let mut entry = Table::new();
        entry["check"] = value(&failure.id);
        entry["reason"] = value("");
        if let Some(file) = failure.evidence.as_ref().and_then(|e| e.file.as_ref()) {
            let case = file::read_text(Path::new(file), MAX_BYTES)?;
            // The name may come from a stored report. Only a scenario belongs in a baseline.
            Scenario::parse(file, &case)?;
            entry["case"] = value(case);
        }
        known.push(entry);
    }
    Ok(())
}

fn one_a_line() -> Array {
    let mut list = Array::new();
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    list
}
