//! Joins the reports that are parts of one run.

use std::collections::{HashMap, HashSet};

use super::{CheckResult, Verdict, record::Record, shard::Shard};
use crate::adapter::Identity;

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
        Self {
            label: record.title(),
            record,
        }
    }
}

/// Joins each record, given with its file's name, to the first column of which it is a part.
pub fn merge(files: Vec<(String, Record)>) -> Vec<Column> {
    // Shards are numbered within one selection, so each is checked for gaps before it meets another.
    let mut selections = join(files, |part, whole| part.selection == whole.selection);
    for (_, record) in &mut selections {
        note_missing_shards(record);
    }
    let joined = join(selections, |_, _| true);
    let titles: Vec<_> = joined.iter().map(|(_, record)| record.title()).collect();
    let column = |(file, mut record): (String, Record)| {
        record.comparisons.clear();
        let mut column = Column::from(record);
        if titles
            .iter()
            .filter(|title| **title == column.label)
            .count()
            > 1
        {
            column.label = format!("{} ({file})", column.label);
        }
        column
    };
    joined.into_iter().map(column).collect()
}

fn join(
    files: Vec<(String, Record)>,
    may_join: impl Fn(&Record, &Record) -> bool,
) -> Vec<(String, Record)> {
    let mut joined: Vec<(String, Record)> = Vec::new();
    for (file, record) in files {
        let mut wholes = joined.iter_mut().map(|(_, whole)| whole);
        match wholes.find(|whole| may_join(&record, whole) && is_part(&record, whole)) {
            Some(whole) => absorb(whole, record),
            None => joined.push((file, record)),
        }
    }
    joined
}

/// Parts of one run have one subject, and ran different scenarios or searched from different seeds.
fn is_part(part: &Record, whole: &Record) -> bool {
    let (ours, theirs) = (&whole.report, &part.report);
    let unnamed = never_started(&ours.subject) || never_started(&theirs.subject);
    if ours.subject != theirs.subject && !unnamed {
        return false;
    }
    if ours.cases.is_some() && theirs.cases.is_some() && ours.seed != theirs.seed {
        return true;
    }
    let scenarios: HashSet<_> = ours.results.iter().map(|r| &r.scenario).collect();
    let overlap = theirs
        .results
        .iter()
        .any(|r| scenarios.contains(&r.scenario));
    let same_shard =
        part.selection == whole.selection && part.shards.iter().any(|s| whole.shards.contains(s));
    !overlap && !same_shard
}

/// The runner's name for a subject that did not answer `initialize`.
fn never_started(subject: &Identity) -> bool {
    *subject == Identity::unknown()
}

fn absorb(whole: &mut Record, part: Record) {
    whole.strict |= part.strict;
    if whole.selection == part.selection {
        whole.shards.extend(part.shards);
    } else {
        whole.shards.clear();
    }
    if whole.selection.is_empty() || part.selection.is_empty() {
        whole.selection.clear();
    } else if whole.selection != part.selection {
        whole.selection.extend(part.selection);
    }
    if let Some(standing) = part.baseline {
        let all = whole.baseline.get_or_insert_default();
        all.known.extend(standing.known);
        all.news.extend(standing.news);
    }
    let (ours, theirs) = (&mut whole.report, part.report);
    if never_started(&ours.subject) {
        ours.subject = theirs.subject;
    }
    absorb_results(&mut ours.results, theirs.results);
    ours.undeclared.extend(theirs.undeclared);
    ours.notes.extend(theirs.notes);
    ours.stopped = ours.stopped.take().or(theirs.stopped);
    ours.seed = match (ours.cases, theirs.cases) {
        (None, _) => theirs.seed,
        (_, None) => ours.seed,
        _ => ours.seed.filter(|_| ours.seed == theirs.seed),
    };
    ours.cases = ours
        .cases
        .into_iter()
        .chain(theirs.cases)
        .reduce(u64::saturating_add);
    ours.seconds = ours
        .seconds
        .into_iter()
        .chain(theirs.seconds)
        .reduce(|a, b| a + b);
}

/// Searches report the same checks. One that never reached a rule yields to one that did.
fn absorb_results(ours: &mut Vec<CheckResult>, theirs: Vec<CheckResult>) {
    let weight = |r: &CheckResult| (r.verdict != Verdict::Inconclusive, r.verdict);
    let places: HashMap<_, _> = ours.iter().map(|r| r.id.clone()).zip(0..).collect();
    for result in theirs {
        let Some(earlier) = places.get(&result.id).map(|&place| &mut ours[place]) else {
            ours.push(result);
            continue;
        };
        let times = [earlier.exercised, result.exercised].into_iter().flatten();
        let exercised = times.reduce(u64::saturating_add);
        let replayed = earlier.replayed || result.replayed;
        if weight(&result) > weight(earlier) {
            *earlier = result;
        }
        earlier.replayed = replayed;
        earlier.exercised = exercised;
    }
    ours.sort_by(|a, b| a.scenario.cmp(&b.scenario));
}

/// A job that never uploaded its report must not leave the rest looking complete.
fn note_missing_shards(record: &mut Record) {
    const PREFIX: &str = "no report was given for shard ";
    if record.shards.is_empty() {
        return;
    }
    let mut counts: Vec<_> = record.shards.iter().map(|shard| shard.count).collect();
    counts.sort_unstable();
    counts.dedup();
    let all = counts
        .into_iter()
        .flat_map(|count| (1..=count).map(move |index| Shard { index, count }));
    let missing = all.filter(|shard| !record.shards.contains(shard));
    let missing: Vec<_> = missing.take(20).map(String::from).collect();
    let stopped = &mut record.report.stopped;
    // A merge of some shards may be merged again with the rest.
    stopped.take_if(|why| why.starts_with(PREFIX));
    if missing.is_empty() {
        record.shards.clear();
    } else {
        stopped.get_or_insert(format!("{PREFIX}{}", missing.join(", ")));
    }
}
