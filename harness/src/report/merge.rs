//! Joins the reports that are parts of one run, and sets the rest side by side.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
};

use super::{
    compare::Comparison,
    group::{gather, some_of},
    record::Record,
    result::{CheckResult, IdParts, Report, Verdict},
    shard::Shard,
    standing::NewsKind,
};
use crate::adapter::Identity;

/// How the reason for a stop begins while a shard is missing. Any other reason follows `; `.
const NO_SHARD: &str = "no report was given for shard ";

/// One subject or release, from one or more files.
#[derive(Debug)]
pub struct Column {
    /// What tells it from the other columns.
    pub label: String,
    /// Its results.
    pub record: Record,
}

impl From<Record> for Column {
    fn from(record: Record) -> Self {
        let label = record.title();
        Self { label, record }
    }
}

/// Joins each record, given with its file's name, to the first column of which it is a part.
///
/// The error says how two of them differ that look like parts of one run, and are of two subjects.
pub fn merge(files: Vec<(String, Record)>) -> Result<Vec<Column>, String> {
    let parts = files
        .into_iter()
        .enumerate()
        .map(|(place, (file, mut record))| {
            // A merge of some shards may be merged again with the rest.
            if !record.shards.is_empty() && lacks_shards(&record.report) {
                let why = record.report.stopped.take().unwrap_or_default();
                record.report.stopped = why.split_once("; ").map(|(_, rest)| rest.to_owned());
            }
            record.comparisons.clear();
            (place, file, record)
        });
    // Shards are numbered within one selection, so each is checked for gaps before it meets another.
    let selections = gather(parts, |(.., record)| record.selection.clone());
    let mut wholes: Vec<_> = selections.into_iter().flat_map(join).collect();
    wholes
        .iter_mut()
        .for_each(|(.., record)| note_missing_shards(record));
    wholes.sort_by_key(|(place, ..)| *place);

    let joined = join(wholes);
    for (at, (_, file, record)) in joined.iter().enumerate() {
        for (_, earlier_file, earlier) in &joined[..at] {
            let both_lack_shards = lacks_shards(&earlier.report) && lacks_shards(&record.report);
            if (both_lack_shards || earlier.has_name_of(record))
                && let Err(why) = earlier.check_subject(record)
                && Whole::new(earlier.clone()).lacks(record)
            {
                return Err(format!("cannot merge {earlier_file} and {file}: {why}"));
            }
        }
    }
    let mut titles: HashMap<_, usize> = HashMap::new();
    for (.., record) in &joined {
        *titles.entry(record.title()).or_default() += 1;
    }
    let column = |(_, file, record): Part| match titles[&record.title()] {
        1 => Column::from(record),
        _ => Column {
            label: format!("{} ({file})", record.title()),
            record,
        },
    };
    Ok(joined.into_iter().map(column).collect())
}

/// A record, with its place among the arguments and its file's name.
type Part = (usize, String, Record);

fn join(parts: Vec<Part>) -> Vec<Part> {
    let mut wholes: Vec<(usize, String, Whole)> = Vec::new();
    for (place, file, record) in parts {
        let takes =
            |whole: &Whole| whole.lacks(&record) && whole.record.check_subject(&record).is_ok();
        match wholes.iter_mut().find(|(.., whole)| takes(whole)) {
            Some((.., whole)) => whole.add(record),
            None => wholes.push((place, file, Whole::new(record))),
        }
    }
    let finish = |(place, file, whole): (_, _, Whole)| (place, file, whole.finish());
    wholes.into_iter().map(finish).collect()
}

impl Record {
    /// A subject that did not start gave no name, and may have had any.
    fn has_name_of(&self, other: &Self) -> bool {
        let subjects = [&self.report.subject, &other.report.subject];
        subjects[0] == subjects[1] || subjects.contains(&&Identity::unknown())
    }

    /// The error says how the subject of `other` differs from this one's.
    fn check_subject(&self, other: &Self) -> Result<(), String> {
        let (ours, theirs) = (&self.fingerprint, &other.fingerprint);
        let parts = BTreeSet::from_iter(ours.keys().chain(theirs.keys()).map(String::as_str));
        let differ = |part: &&str| ours.get(*part) != theirs.get(*part);
        let differing = Vec::from_iter(parts.into_iter().filter(differ));
        if !self.has_name_of(other) {
            let (one, other) = (self.title(), other.title());
            Err(format!("one subject is {one}, and the other is {other}"))
        } else if ours.is_empty() != theirs.is_empty() {
            Err("one report is from an earlier scopecheck".to_owned())
        } else if !differing.is_empty() {
            Err(format!(
                "the subjects differ in: {}",
                some_of(&differing, 8)
            ))
        } else {
            Ok(())
        }
    }

    /// Drops the scenarios that ended in an error, so that a run can take them again.
    ///
    /// The error says why a run whose record begins as `now` cannot complete this one.
    pub fn resume(&mut self, now: &Self) -> Result<(), String> {
        self.check_subject(now)?;
        if now.report.subject == Identity::unknown() {
            return Err("the subject does not start; `scopecheck doctor` says why".to_owned());
        }
        let results = &mut self.report.results;
        let broken = results.iter().filter(|r| r.verdict == Verdict::Error);
        let broken: HashSet<_> = broken.map(|result| result.scenario.clone()).collect();
        results.retain(|result| !broken.contains(&result.scenario));
        Ok(())
    }

    /// This [resumed](Self::resume) record with the results of `rest`, which ran what it lacks.
    #[must_use]
    pub fn completed_by(mut self, rest: Self) -> Self {
        (self.report.stopped, self.baseline) = (None, None);
        self.report.unfinished.clear();
        self.comparisons.clear();
        let mut whole = Whole::new(rest);
        whole.add(self);
        whole.finish()
    }
}

/// The parts of one run that have been joined so far.
struct Whole {
    record: Record,
    parts: usize,
    scenarios: HashSet<String>,
    shards: HashSet<Shard>,
    /// Where each check is in the results.
    places: HashMap<String, usize>,
    /// Why a part stopped, if no other part can make up for it.
    final_stop: Option<String>,
}

impl Whole {
    fn new(mut record: Record) -> Self {
        let results = mem::take(&mut record.report.results);
        let mut whole = Self {
            parts: 1,
            scenarios: HashSet::new(),
            shards: record.shards.iter().copied().collect(),
            places: HashMap::new(),
            final_stop: final_stop(&record.report),
            record,
        };
        whole.add_results(results);
        whole
    }

    /// Whether `part` ran other scenarios, or searched from another seed.
    fn lacks(&self, part: &Record) -> bool {
        let (ours, theirs) = (&self.record.report, &part.report);
        let same_seed = ours.seed.is_some() && ours.seed == theirs.seed;
        let other_search = ours.cases.is_some() && theirs.cases.is_some() && !same_seed;
        let overlap = theirs
            .results
            .iter()
            .any(|r| self.scenarios.contains(&r.scenario));
        other_search || !overlap
    }

    fn add(&mut self, part: Record) {
        let whole = &mut self.record;
        self.parts += 1;
        self.final_stop = self.final_stop.take().or(final_stop(&part.report));
        whole.strict |= part.strict;
        whole.skip.extend(part.skip);
        whole.skipped.extend(part.skipped);
        if whole.selection == part.selection {
            let new = part
                .shards
                .into_iter()
                .filter(|shard| self.shards.insert(*shard));
            whole.shards.extend(new);
        } else {
            whole.shards.clear();
            match whole.selection.is_empty() || part.selection.is_empty() {
                true => whole.selection.clear(),
                false => whole.selection.extend(part.selection),
            }
        }
        if let Some(standing) = part.baseline {
            let all = whole.baseline.get_or_insert_default();
            all.known.extend(standing.known);
            for (id, kind) in standing.news {
                // A part that has the check knows better than one that misses it.
                if kind != NewsKind::Gone || !all.news.contains_key(&id) {
                    all.news.insert(id, kind);
                }
            }
            all.accepted.extend(standing.accepted);
            all.unrecorded.extend(standing.unrecorded);
            all.by_design = standing.by_design;
        }
        let (ours, theirs) = (&mut whole.report, part.report);
        if ours.subject == Identity::unknown() {
            ours.subject = theirs.subject;
        }
        // A mark holds for the whole only if every part has it.
        ours.by_design
            .retain(|mark| theirs.by_design.contains(mark));
        ours.undeclared.extend(theirs.undeclared);
        for (tool, was_called) in theirs.tools {
            *ours.tools.entry(tool).or_default() |= was_called;
        }
        ours.notes.extend(theirs.notes);
        ours.unfinished.extend(theirs.unfinished);
        ours.scenario_seconds.extend(theirs.scenario_seconds);
        ours.stopped = ours.stopped.take().or(theirs.stopped);
        ours.seed = match (ours.cases, theirs.cases) {
            (None, _) => theirs.seed,
            (_, None) => ours.seed,
            _ => ours.seed.filter(|_| ours.seed == theirs.seed),
        };
        ours.cases = [ours.cases, theirs.cases]
            .into_iter()
            .flatten()
            .reduce(u64::saturating_add);
        ours.seconds = [ours.seconds, theirs.seconds]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
        self.add_results(theirs.results);
    }

    fn add_results(&mut self, theirs: Vec<CheckResult>) {
        let ours = &mut self.record.report.results;
        for result in theirs {
            self.scenarios.insert(result.scenario.clone());
            let place = *self.places.entry(result.id.clone()).or_insert(ours.len());
            let Some(earlier) = ours.get_mut(place) else {
                ours.push(result);
                continue;
            };
            let times = [earlier.exercised, result.exercised].into_iter().flatten();
            let exercised = times.reduce(u64::saturating_add);
            if weight(&result) > weight(earlier) {
                *earlier = result;
            }
            earlier.exercised = exercised;
        }
    }

    fn finish(mut self) -> Record {
        if self.parts == 1 {
            return self.record;
        }
        let Record {
            report,
            baseline,
            skip,
            ..
        } = &mut self.record;
        *skip = Vec::from_iter(BTreeSet::from_iter(mem::take(skip)));
        // What one part took for mended, unsupported or gone, another may have judged.
        if let Some(standing) = baseline {
            let stands = |id: &String, kind: &mut NewsKind| {
                let verdict = self.places.get(id).map(|&at| report.results[at].verdict);
                match kind {
                    NewsKind::Mended => verdict == Some(Verdict::Pass),
                    NewsKind::Unsupported => verdict.is_none_or(|v| v == Verdict::Unsupported),
                    NewsKind::Gone => verdict.is_none(),
                    NewsKind::Inconclusive => verdict == Some(Verdict::Inconclusive),
                    NewsKind::OtherHarm | NewsKind::NewFailure => true,
                }
            };
            standing.news.retain(stands);
        }
        report.results.sort_by(|a, b| a.scenario.cmp(&b.scenario));
        report
            .unfinished
            .retain(|scenario| !self.scenarios.contains(scenario));
        if self.final_stop.is_some() || report.unfinished.is_empty() {
            report.stopped = self.final_stop;
            report.unfinished.clear();
        }
        self.record
    }
}

/// Which of two searches' results for one check stands: the heavier.
///
/// A replay of the saved case outweighs a search that missed the failure, and a search that
/// judged a rule outweighs one that never reached it.
fn weight(result: &CheckResult) -> u8 {
    match (result.verdict, result.replayed) {
        (Verdict::Inconclusive, false) => 0,
        (Verdict::Unsupported, false) => 1,
        (Verdict::Pass, false) => 2,
        (Verdict::Pass, true) => 3,
        (Verdict::Unsupported, true) => 4,
        (Verdict::Inconclusive, true) => 5,
        (Verdict::Error, _) => 6,
        (Verdict::Fail, _) => 7,
    }
}

/// Why `report` stopped, unless results for its unfinished scenarios would complete it.
fn final_stop(report: &Report) -> Option<String> {
    let is_final = report.unfinished.is_empty() || lacks_shards(report);
    report.stopped.clone().filter(|_| is_final)
}

/// Whether `report` is of some shards, and others are missing.
pub(crate) fn lacks_shards(report: &Report) -> bool {
    (report.stopped.as_ref()).is_some_and(|why| why.starts_with(NO_SHARD))
}

/// A job that never uploaded its report must not leave the rest looking complete.
fn note_missing_shards(record: &mut Record) {
    let present: HashSet<_> = record.shards.iter().collect();
    let counts: BTreeSet<_> = present.iter().map(|shard| shard.count).collect();
    let all = counts
        .into_iter()
        .flat_map(|count| (1..=count).map(move |index| Shard { index, count }));
    let missing = all.filter(|shard| !present.contains(shard));
    let missing: Vec<_> = missing.take(20).map(String::from).collect();
    if missing.is_empty() {
        return record.shards.clear();
    }
    let other = record.report.stopped.take().map(|why| format!("; {why}"));
    let (missing, other) = (missing.join(", "), other.unwrap_or_default());
    record.report.stopped = Some(format!("{NO_SHARD}{missing}{other}"));
}

/// Notes in the last column how each differs from the one before it.
pub fn compare(columns: &mut [Column]) {
    let of_pair = |[a, b]: &[Column; 2]| {
        Comparison::new((&a.label, &a.record.report), (&b.label, &b.record.report))
    };
    let comparisons = columns.array_windows().map(of_pair).collect();
    let Some((Column { record: last, .. }, earlier)) = columns.split_last_mut() else {
        return;
    };
    last.comparisons = comparisons;
    // Overlapping parts of one run are compared, not merged. That must hide nothing.
    let ran: HashSet<_> = last
        .report
        .results
        .iter()
        .map(|r| r.scenario.as_str())
        .collect();
    let earlier = earlier.iter().map(|column| &column.record);
    let same_subject = earlier.filter(|record| record.has_name_of(last));
    let left_out = same_subject
        .flat_map(troubled)
        .find(|scenario| !ran.contains(scenario));
    if let Some(scenario) = left_out {
        let why =
            format!("the last report leaves out {scenario}, which did not pass in an earlier one");
        let reasons = last.report.stopped.take().into_iter().chain([why]);
        last.report.stopped = Some(Vec::from_iter(reasons).join("; "));
        last.report.unfinished.clear();
    }
}

/// The scenarios that failed, were not settled or not finished, or differ from the baseline.
/// A search's known failure is among them, since it outweighs another search that missed it.
fn troubled(record: &Record) -> impl Iterator<Item = &str> {
    let results = record.report.results.iter();
    let bad = results.filter(|r| {
        r.verdict > Verdict::Pass && (record.excuse(r).is_none() || r.scenario.starts_with("fuzz/"))
    });
    let news = record
        .baseline
        .iter()
        .flat_map(|standing| standing.news.keys());
    (bad.map(|check| check.scenario.as_str()))
        .chain(record.report.unfinished.iter().map(String::as_str))
        .chain(news.filter_map(|id| Some(IdParts::of(id)?.scenario)))
}
