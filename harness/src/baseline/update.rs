//! Brings a baseline up to date, and leaves what people wrote in it alone.

use std::{
    collections::{HashMap, HashSet},
    error::Error,
    path::Path,
};

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value, value};

use super::{Baseline, FORMAT, MAX_BYTES};
use crate::{
    LoadError, Scenario, file,
    report::{
        CheckResult, Verdict,
        escape::one_line,
        findings,
        record::Record,
        standing::{NewsKind, Standing},
    },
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
    /// New failures get an entry each or, if `by_finding` or the file already has such entries,
    /// one for each finding.
    pub fn update(
        &mut self,
        record: &Record,
        by_finding: bool,
        path: &Path,
    ) -> Result<String, Box<dyn Error>> {
        if !record.judged_anything() {
            return Ok("left as it is, since nothing was judged".to_owned());
        }
        let updated =
            Self::parse(&self.edited(record, by_finding)?).map_err(|problem| problem.message)?;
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

    pub(super) fn edited(
        &self,
        record: &Record,
        by_finding: bool,
    ) -> Result<String, Box<dyn Error>> {
        let mut document: DocumentMut = match self.text.trim() {
            "" => format!("{HEADER}format = {FORMAT}\n").parse()?,
            _ => self.text.replace("\r\n", "\n").parse()?,
        };
        document.entry("format").or_insert(value(i64::from(FORMAT)));
        let standing = self.standing(record);

        let mut known = match document.remove("known").map(Item::into_array_of_tables) {
            Some(Ok(known)) => known,
            _ => ArrayOfTables::new(),
        };
        self.edit_known(&mut known, record, &standing, by_finding)?;
        let mut passing = match document.remove("passing").map(Item::into_table) {
            Some(Ok(passing)) => passing,
            _ => Table::new(),
        };
        self.edit_passing(&mut passing, &record.report.results, &standing);

        // What people read and edit comes first. Other tables come before these, in their order.
        for (place, table) in
            (self.text.len() as isize + 1..).zip(known.iter_mut().chain([&mut passing]))
        {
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

    fn edit_known(
        &self,
        known: &mut ArrayOfTables,
        record: &Record,
        standing: &Standing,
        by_finding: bool,
    ) -> Result<(), LoadError> {
        let moved = self.moved(record, standing);
        let stays = |id: &mut Value| match id.as_str().map(|old| (old, moved.get(old))) {
            Some((_, Some(new))) => {
                let decor = id.decor().clone();
                *id = Value::from(*new);
                *id.decor_mut() = decor;
                true
            }
            // A search that is missing from a stopped run may have found the saved case again.
            Some((old, None)) => {
                !standing.news.contains_key(old)
                    || record.report.stopped.is_some()
                        && self
                            .known
                            .get(old)
                            .is_some_and(|entry| entry.case.is_some())
            }
            None => false,
        };
        // For each finding's id and each listed check, the entry that further checks join.
        let mut entries: HashMap<String, usize> = HashMap::new();
        let mut emptied = HashSet::new();
        for (place, entry) in known.iter_mut().enumerate() {
            if let Some(id) = entry.get_mut("check").and_then(Item::as_value_mut) {
                emptied.extend((!stays(id)).then_some(place));
            } else if let Some(ids) = entry.get_mut("checks").and_then(Item::as_array_mut) {
                let mut kept = ids.iter_mut().map(&stays).collect::<Vec<_>>().into_iter();
                let had_some = !ids.is_empty();
                ids.retain(|_| kept.next().unwrap_or(true));
                // Another shard may yet bring this finding's other checks.
                let is_whole = record.shards.is_empty() && record.report.stopped.is_none();
                emptied.extend((had_some && ids.is_empty() && is_whole).then_some(place));
                entries.extend(
                    ids.iter()
                        .filter_map(|id| Some((id.as_str()?.to_owned(), place))),
                );
            }
            let finding = entry.get("finding").and_then(Item::as_str);
            entries.extend(finding.map(|id| (id.to_owned(), place)));
        }

        let by_finding = by_finding || !entries.is_empty();
        let renamed: HashSet<&str> = moved.values().copied().collect();
        let is_new = |id: &str| !self.known.contains_key(id) && !renamed.contains(id);
        for finding in findings::of(&record.report.results, |rule| self.by_design(record, rule)) {
            let mut names = finding
                .checks
                .iter()
                .map(|check| &check.id)
                .chain([&finding.id]);
            let mut place = names.find_map(|name| entries.get(name)).copied();
            let new_entry = |key: &str, id: &str| {
                let mut entry = Table::new();
                entry[key] = value(id);
                entry["reason"] = value(finding.by_design.unwrap_or_default());
                entry.extend(finding.by_design.map(|_| ("by_design", true)));
                entry
            };
            for check in finding.checks.iter().filter(|check| is_new(&check.id)) {
                let case = saved_case(check)?;
                if case.is_some() || !by_finding {
                    let mut entry = new_entry("check", &check.id);
                    entry.extend(case.map(|case| ("case", case)));
                    known.push(entry);
                    continue;
                }
                let place = *place.get_or_insert_with(|| {
                    let mut entry = new_entry("finding", &finding.id);
                    let comment = format!("\n# {}\n", one_line(&finding.title));
                    entry.decor_mut().set_prefix(comment);
                    known.push(entry);
                    known.len() - 1
                });
                emptied.remove(&place);
                if let Some(entry) = known.get_mut(place) {
                    add_to_list(entry.entry("checks").or_insert(Item::None), &check.id);
                }
            }
        }
        let mut places = 0..;
        known.retain(|_| places.next().is_some_and(|place| !emptied.contains(&place)));
        Ok(())
    }

    fn edit_passing(&self, passing: &mut Table, results: &[CheckResult], standing: &Standing) {
        let failing = results.iter().filter(|r| r.verdict == Verdict::Fail);
        let failing: HashSet<_> = failing.map(|r| &r.id).collect();
        for (scenario, checks) in TableLike::iter_mut(passing) {
            if let Some(checks) = checks.as_array_mut() {
                checks.retain(|check| {
                    let id = format!("{}:{}", scenario.get(), check.as_str().unwrap_or_default());
                    let changed = standing.news.contains_key(&id) || failing.contains(&id);
                    !changed && self.passing.contains(&id)
                });
            }
        }
        let is_new = |check: &&CheckResult| {
            standing.unrecorded.contains(&check.id)
                || standing.news.get(&check.id) == Some(&NewsKind::Mended)
        };
        for check in results.iter().filter(is_new) {
            if let Some(rest) = check.id.strip_prefix(&format!("{}:", check.scenario)) {
                add_to_list(passing.entry(&check.scenario).or_insert(Item::None), rest);
            }
        }
        passing.retain(|_, checks| checks.as_array().is_some_and(|list| !list.is_empty()));
        passing.sort_values();
    }
}

/// The text of the scenario that a search saved for `failure`.
fn saved_case(failure: &CheckResult) -> Result<Option<String>, LoadError> {
    let Some(file) = failure.evidence.as_ref().and_then(|e| e.file.as_ref()) else {
        return Ok(None);
    };
    let case = file::read_text(Path::new(file), MAX_BYTES)?;
    // The name may come from a stored report. Only a scenario belongs in a baseline.
    Scenario::parse(file, &case)?;
    Ok(Some(case))
}

/// Adds `text` on a line of its own to `list`, which is made if it is absent.
fn add_to_list(list: &mut Item, text: &str) {
    if let Some(list) = list.or_insert(value(Array::new())).as_array_mut() {
        list.push_formatted(Value::from(text).decorated("\n  ", ""));
        list.set_trailing_comma(true);
        if !list
            .trailing()
            .as_str()
            .is_some_and(|end| end.contains('\n'))
        {
            list.set_trailing("\n");
        }
    }
}
