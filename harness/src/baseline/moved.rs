//! Follows a known failure whose id changed because its scenario was edited or renamed.

use std::collections::{HashMap, HashSet};

use super::{Baseline, judge::is_search};
use crate::report::{
    IdParts, Verdict,
    group::gather,
    record::Record,
    standing::{NewsKind, Standing},
};

/// A check that failed in the baseline, fails in the run, or both.
struct Tracked<'a> {
    id: &'a str,
    parts: IdParts<'a>,
    before: bool,
    now: bool,
}

type Unchanged = for<'a> fn(&IdParts<'a>) -> (&'a str, &'a str, Option<&'a str>);

/// The parts of an id that each kind of edit leaves as they were.
const UNCHANGED: [Unchanged; 3] = [
    |id| (id.scenario, id.rule, id.path),
    |id| (id.scenario, id.rule, None),
    |id| (id.step, id.rule, id.path),
];

impl Baseline {
    /// The new id of each known failure that has one.
    pub(super) fn moved<'a>(
        &'a self,
        record: &'a Record,
        standing: &Standing,
    ) -> HashMap<&'a str, &'a str> {
        let news = |id: &str| standing.news.get(id).copied();
        let left = self
            .known
            .keys()
            .filter(|id| matches!(news(id), Some(NewsKind::Mended | NewsKind::Gone)));
        let failing = record
            .report
            .results
            .iter()
            .filter(|r| r.verdict == Verdict::Fail);
        let ids = left
            .map(|id| (id, false))
            .chain(failing.map(|r| (&r.id, true)));
        let failures = ids.filter_map(|(id, now)| {
            let parts = IdParts::of(id).filter(|parts| !is_search(parts.scenario))?;
            let before = self.known.contains_key(id);
            Some(Tracked {
                id,
                parts,
                before,
                now,
            })
        });
        let mut failures: Vec<_> = failures.collect();
        failures.sort_by_key(|failure| numbered(failure.parts.step).1);

        // A step was added or removed, which renumbers the later steps of its name.
        let mut moved = HashMap::new();
        for same in gather(&failures, |Tracked { parts, .. }| {
            (
                parts.scenario,
                numbered(parts.step).0,
                parts.rule,
                parts.path,
            )
        }) {
            let count = |side: fn(&Tracked) -> bool| same.iter().filter(|f| side(f)).count();
            let all_shifted = count(|f| f.before) == count(|f| f.now);
            let changed = same
                .iter()
                .copied()
                .filter(|f| all_shifted || f.before != f.now);
            moved.extend(pairs(changed.collect()).filter(|(old, new)| old != new));
        }
        // An activity was renamed, or else the path changed too, or else the file was renamed.
        for unchanged in UNCHANGED {
            let taken: HashSet<_> = moved.iter().flat_map(|(old, new)| [*old, *new]).collect();
            let open = failures.iter().filter(|f| {
                !taken.contains(f.id) && (!f.before || news(f.id) == Some(NewsKind::Gone))
            });
            let groups = gather(open, |failure| unchanged(&failure.parts));
            moved.extend(groups.into_iter().flat_map(pairs));
        }
        moved
    }
}

/// The earlier failures, each with the present one at the same place in the order of steps.
fn pairs<'a>(failures: Vec<&Tracked<'a>>) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let ids = |side: fn(&Tracked) -> bool| {
        Vec::from_iter(failures.iter().filter(|f| side(f)).map(|f| f.id))
    };
    ids(|f| f.before).into_iter().zip(ids(|f| f.now))
}

/// `alice.act-3` is the third of the steps called `alice.act`.
fn numbered(step: &str) -> (&str, usize) {
    let split = step
        .rsplit_once('-')
        .and_then(|(name, number)| Some((name, number.parse().ok()?)));
    split.unwrap_or((step, 1))
}
