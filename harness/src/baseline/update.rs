//! Brings a baseline up to date, and leaves what people wrote in it alone.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    error::Error,
    path::Path,
};

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, TableLike, Value, value};

use super::{Baseline, FORMAT, MAX_BYTES, judge::is_search, reasons::Orphans};
use crate::{
    LoadError, Scenario, file,
    report::{
        CheckResult, Verdict,
        escape::one_line,
        findings::{self, Harm},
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
        let mut summary = format!(
            "{} known ({} added, {} removed), {} passing",
            updated.known.len(),
            only_in(&updated, self),
            only_in(self, &updated),
            updated.passing.len()
        );
        for reason in self.reasons_lost_in(&updated) {
            summary += &format!("\n  removed with its last check: {}", one_line(reason));
        }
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
        let orphans = Orphans::find(self, &record.report.results);
        self.edit_known(&mut known, record, &standing);
        let earlier = known.len();
        self.add_known(&mut known, record, &orphans, by_finding)?;
        let added = known.len() - earlier;
        // Another shard may yet bring the other checks of a finding that has none left.
        let is_whole = record.shards.is_empty() && record.report.stopped.is_none();
        known.retain(|entry| match entry.get("checks").and_then(Item::as_array) {
            Some(checks) => !checks.is_empty() || !is_whole,
            None => !entry.is_empty(),
        });
        let first_new = known.len() - added;
        orphans.hand_over(&mut known, first_new);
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

    /// Renames the known checks that moved, and takes out those that are no longer as listed.
    fn edit_known(&self, known: &mut ArrayOfTables, record: &Record, standing: &Standing) {
        let moved = self.moved(record, standing);
        let results = record.report.results.iter();
        let failing = results.filter(|check| check.verdict == Verdict::Fail);
        let failing: HashMap<_, _> = failing.map(|check| (check.id.as_str(), check)).collect();
        for entry in known.iter_mut() {
            let first = listed_ids(entry).next().map(|id| &self.known[id]);
            let Some(listed) = first else { continue };
            let (mut harms, is_alone) = (listed.harms.clone(), entry.contains_key("check"));
            let mut stays = |id: &mut Value| {
                let old = id.as_str().unwrap_or_default().to_owned();
                let new = moved.get(old.as_str()).copied();
                if let Some(new) = new {
                    let decor = id.decor().clone();
                    *id = Value::from(new);
                    *id.decor_mut() = decor;
                }
                let Some(failure) = failing.get(new.unwrap_or(&old)) else {
                    // A search that is missing from a stopped run may have found its case again.
                    let is_pending = record.report.stopped.is_some() && listed.case.is_some();
                    return is_pending || !standing.news.contains_key(&old);
                };
                // Another seed may show the earlier harm again, so a search keeps both.
                if !listed.explains(failure) && !is_search(&failure.scenario) {
                    if !is_alone {
                        return false;
                    }
                    harms.clear();
                }
                harms.insert(Harm::of(failure));
                true
            };
            if let Some(id) = entry.get_mut("check").and_then(Item::as_value_mut) {
                if !stays(id) {
                    entry.clear();
                    continue;
                }
            } else if let Some(ids) = entry.get_mut("checks").and_then(Item::as_array_mut) {
                let mut kept = Vec::from_iter(ids.iter_mut().map(stays)).into_iter();
                ids.retain(|_| kept.next().unwrap_or(true));
            }
            if harms != listed.harms || !entry.contains_key("harms") && !harms.is_empty() {
                entry["harms"] = list_of(harms);
            }
        }
    }

    /// Lists the failures that `known` lacks.
    fn add_known(
        &self,
        known: &mut ArrayOfTables,
        record: &Record,
        orphans: &Orphans,
        by_finding: bool,
    ) -> Result<(), LoadError> {
        let listed: HashSet<_> = known
            .iter()
            .flat_map(listed_ids)
            .map(String::from)
            .collect();
        // For each finding's id and each of its checks, the entry that further checks join.
        let mut groups = HashMap::new();
        for (place, entry) in known.iter().enumerate() {
            let finding = entry.get("finding").and_then(Item::as_str);
            let ids = listed_ids(entry).filter(|_| !entry.contains_key("check"));
            groups.extend(ids.chain(finding).map(|name| (name.to_owned(), place)));
        }
        let by_finding = by_finding || !groups.is_empty();
        for finding in findings::of(&record.report.results, |rule| self.by_design(record, rule)) {
            let harm = Harm::of(finding.checks[0]);
            let names = finding.checks.iter().map(|check| &check.id);
            let places = (names.chain([&finding.id])).filter_map(|name| groups.get(name));
            let mut place =
                (places.copied()).find(|&at| known.get(at).is_some_and(|it| admits(it, harm)));
            let new_entry = |key: &str, id: &str, check: &CheckResult| {
                let reason = finding.by_design.filter(|_| !orphans.has_one_for(check));
                let mut entry = Table::new();
                entry[key] = value(id);
                entry["reason"] = value(reason.unwrap_or_default());
                entry["harms"] = list_of([harm].into());
                entry.extend(finding.by_design.map(|_| ("by_design", true)));
                entry
            };
            for check in finding.checks.iter().filter(|c| !listed.contains(&c.id)) {
                let case = saved_case(check)?;
                if case.is_some() || !by_finding {
                    let mut entry = new_entry("check", &check.id, check);
                    entry.extend(case.map(|case| ("case", case)));
                    known.push(entry);
                    continue;
                }
                let place = *place.get_or_insert_with(|| {
                    let mut entry = new_entry("finding", &finding.id, check);
                    let comment = format!("\n# {}\n", one_line(&finding.title));
                    entry.decor_mut().set_prefix(comment);
                    known.push(entry);
                    known.len() - 1
                });
                if let Some(entry) = known.get_mut(place) {
                    if listed_ids(entry).next().is_none() {
                        entry["harms"] = list_of([harm].into());
                    }
                    add_to_list(entry.entry("checks").or_insert(Item::None), &check.id);
                }
            }
        }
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

/// The checks that a `[[known]]` table lists.
pub(super) fn listed_ids(entry: &Table) -> impl Iterator<Item = &str> {
    let several = entry.get("checks").and_then(Item::as_array).into_iter();
    let one = entry.get("check").and_then(Item::as_value);
    several.flatten().chain(one).filter_map(Value::as_str)
}

/// Whether a check that shows `harm` belongs in `entry`. One with no checks takes any.
fn admits(entry: &Table, harm: Harm) -> bool {
    let harms = entry.get("harms").and_then(Item::as_array).into_iter();
    let mut harms = harms.flatten().filter_map(Value::as_str);
    listed_ids(entry).next().is_none() || harms.any(|it| it == harm.to_string())
}

fn list_of(harms: BTreeSet<Harm>) -> Item {
    value(Array::from_iter(harms.iter().map(Harm::to_string)))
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
