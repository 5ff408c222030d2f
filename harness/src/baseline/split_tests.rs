//! However a run is split, stopped, resumed and merged, the gate is no kinder to it than to the whole.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::Baseline;
use crate::report::{
    Verdict::{self, Error, Fail, Inconclusive, Pass, Unsupported},
    merge::{compare, merge},
    record::{Record, Status},
    sample::record,
    shard::Shard,
};

const SCENARIOS: usize = 5;
const SEARCHED: &str = "fuzz/redactor:any:redact.no-whole-secret";

/// The verdicts of `like`, a few of them changed.
fn verdicts(rng: &mut Rng, like: &[Verdict]) -> Vec<Verdict> {
    let mut draw = |usual| match rng.u8(..24) {
        0 => *rng.choice(Verdict::ALL).unwrap(),
        _ => usual,
    };
    like.iter().map(|usual| draw(*usual)).collect()
}

fn id(check: usize) -> String {
    let rule = ["sink.masked", "terminal.layers"][check % 2];
    format!("s/{}:step:{rule}", check / 2)
}

/// A run of the `planned` scenarios that stops after `done` of them.
fn run(verdicts: &[Verdict], planned: &[usize], done: usize) -> Record {
    let checks = planned[..done].iter().flat_map(|s| [2 * s, 2 * s + 1]);
    let checks: Vec<_> = checks.map(|check| (id(check), verdicts[check])).collect();
    let mut run = record(&Vec::from_iter(
        checks.iter().map(|(id, v)| (id.as_str(), *v)),
    ));
    run.report.unfinished = planned[done..].iter().map(|s| format!("s/{s}")).collect();
    run.report.stopped = (done < planned.len()).then(|| "interrupted".to_owned());
    run.selection = planned.iter().map(|s| format!("s/{s}")).collect();
    run.fingerprint = fingerprint();
    run
}

fn fingerprint() -> BTreeMap<String, String> {
    let parts = ["scopecheck", "recipe", "install/agent.py", "variable MODE"];
    parts.map(|part| (part.to_owned(), "1".to_owned())).into()
}

/// `record`, as if it were of a subject that differs in one thing.
fn of_another_subject(rng: &mut Rng, mut record: Record) -> Record {
    let part = rng.choice(fingerprint().into_keys()).unwrap();
    match rng.u8(..4) {
        0 => drop(record.fingerprint.remove(&part)),
        1 => drop(
            record
                .fingerprint
                .insert("variable MORE".into(), "1".into()),
        ),
        2 => record.fingerprint.clear(),
        _ => drop(record.fingerprint.insert(part, "2".into())),
    }
    record
}

/// What `run --resume` makes of `part`, a run of `planned` in which the adapter may have broken.
fn resumed(rng: &mut Rng, verdicts: &[Verdict], planned: &[usize], mut part: Record) -> Record {
    for result in part.report.results.iter_mut().filter(|_| rng.u8(..6) == 0) {
        result.verdict = Error;
    }
    let mut part: Record = serde_json::from_str(&part.to_json().unwrap()).unwrap();
    let start = run(verdicts, &[], 0);
    assert!(
        part.clone()
            .resume(&of_another_subject(rng, start.clone()))
            .is_err()
    );
    part.resume(&start).unwrap();
    let is_done = |s: &usize| {
        part.report
            .results
            .iter()
            .any(|r| r.scenario == format!("s/{s}"))
    };
    let due = Vec::from_iter(planned.iter().copied().filter(|s| !is_done(s)));
    let mut rest = run(verdicts, &due, due.len());
    (rest.selection, rest.shards) = (part.selection.clone(), part.shards.clone());
    part.completed_by(rest)
}

fn search(seed: u64, (verdict, replayed): (Verdict, bool)) -> Record {
    let mut search = record(&[(SEARCHED, verdict)]);
    search.report.results[0].replayed = replayed;
    (search.report.seed, search.report.cases) = (Some(seed), Some(1));
    search.fingerprint = fingerprint();
    search.selection = vec!["fuzz/redactor".to_owned()];
    search
}

/// What `scopecheck report --json` stores for `parts`, read back.
fn report(parts: Vec<Record>, baseline: Option<&Baseline>) -> Record {
    let mut columns = merge(
        parts
            .into_iter()
            .map(|part| (String::new(), part))
            .collect(),
    )
    .unwrap();
    for column in &mut columns {
        baseline.inspect(|baseline| baseline.judge(&mut column.record));
    }
    compare(&mut columns);
    serde_json::from_str(&columns.pop().unwrap().record.to_json().unwrap()).unwrap()
}

/// The reasons and saved cases that an update from `record` keeps.
fn kept(baseline: &Baseline, record: &Record) -> Vec<(String, Option<String>)> {
    let updated = Baseline::parse(&baseline.edited(record, false).unwrap()).unwrap();
    let entries = updated
        .known
        .into_values()
        .filter(|entry| !["", "meant"].contains(&entry.reason.as_str()));
    entries.map(|entry| (entry.reason, entry.case)).collect()
}

/// Checks one random split, and returns the whole run's status and the merged parts'.
fn check(seed: u64) -> (Status, Status) {
    let rng = &mut Rng::with_seed(seed);
    let all = Vec::from_iter(0..SCENARIOS);
    let before: Vec<_> = (0..2 * SCENARIOS)
        .map(|_| [Pass, Pass, Fail][rng.usize(..3)])
        .collect();
    let now = verdicts(rng, &before);
    let recorded = Baseline::default()
        .edited(&run(&before, &all, SCENARIOS), rng.bool())
        .unwrap();
    let pieces = recorded.split("reason = \"\"").enumerate();
    let pieces = pieces.map(|(n, piece)| {
        if n == 0 {
            piece.to_owned()
        } else {
            format!("reason = 'why {n}'{piece}")
        }
    });
    // What excuses a new failure or a doubt must not excuse the loss of a pass.
    let excuses = [
        "",
        "\n[[by_design]]\nrule = 'sink.*'\nwhy = 'meant'\n[[inconclusive]]\ncheck = '*'\nreason = 'slow'",
    ];
    let entry = format!("\n[[known]]\ncheck = '{SEARCHED}'\nreason = 'searched'\ncase = 'saved'");
    let baseline =
        Baseline::parse(&(pieces.collect::<String>() + &entry + excuses[rng.usize(..2)])).unwrap();

    // Each search finds the known failure, or misses it and perhaps replays its case.
    let replay = (
        *rng.choice(&[Fail, Fail, Pass, Unsupported, Inconclusive, Error])
            .unwrap(),
        true,
    );
    let searches: Vec<_> = (0..rng.u64(..4))
        .map(|_| [(Pass, false), replay, (Fail, false)][rng.usize(..3)])
        .collect();
    let in_one = [(Fail, false), replay, (Pass, false)]
        .into_iter()
        .find(|outcome| searches.contains(outcome));
    let wholes = in_one.map(|outcome| search(0, outcome)).into_iter();
    let whole = report(
        wholes.chain([run(&now, &all, SCENARIOS)]).collect(),
        Some(&baseline),
    );

    let has_lost_a_pass = before
        .iter()
        .zip(&now)
        .any(|(a, b)| *a == Pass && *b != Pass);
    assert!(
        !has_lost_a_pass || whole.status().0 != Status::Clean,
        "seed {seed}"
    );

    let mut parts: Vec<_> = (0..)
        .zip(searches)
        .map(|(seed, outcome)| search(seed, outcome))
        .collect();
    let (count, is_sharded, mut is_whole) = (rng.usize(1..4), rng.bool(), true);
    for index in 1..=count {
        let shard = Shard { index, count };
        let planned = Vec::from_iter(all.iter().copied().filter(|place| shard.holds(*place)));
        let mut done = if rng.u8(..4) == 0 {
            rng.usize(..planned.len())
        } else {
            planned.len()
        };
        let mut part = run(&now, &planned, done);
        if is_sharded {
            (part.selection, part.shards) = (vec!["s/*".to_owned()], vec![shard]);
        }
        if rng.u8(..3) == 0 {
            (part, done) = (resumed(rng, &now, &planned, part), planned.len());
        }
        if index == 2 {
            let stranger = of_another_subject(rng, part.clone());
            let first = Vec::from_iter((0..SCENARIOS).step_by(count));
            let both = [run(&now, &first, first.len()), stranger];
            assert!(merge(both.map(|it| (String::new(), it)).into()).is_err());
        }
        if done < planned.len() && rng.bool() {
            parts.push(run(&now, &planned[done..], planned.len() - done));
        }
        // A shard's file may be lost, and any file may be given twice.
        let copies = [usize::from(!is_sharded || index == 1), 2, 1, 1, 1, 1, 1, 1][rng.usize(..8)];
        is_whole &= copies == 1 && done == planned.len();
        parts.extend(vec![part; copies]);
    }

    // The baseline is given either to each part or to each merge.
    let at_merge = rng.bool().then_some(&baseline);
    if at_merge.is_none() {
        parts.iter_mut().for_each(|part| baseline.judge(part));
    }
    let merged = loop {
        rng.shuffle(&mut parts);
        let rest = parts.split_off(rng.usize(1..=parts.len()));
        // Shards that lack their fellows cannot be completed once they are mixed with a search.
        is_whole &= rest.is_empty() || !is_sharded || in_one.is_none();
        let merged = report(parts, at_merge);
        if rest.is_empty() {
            break merged;
        }
        parts = [rest, vec![merged]].concat();
    };
    let statuses = (whole.status().0, merged.status().0);
    assert!(
        statuses.0 == Status::Clean || statuses.1 != Status::Clean,
        "seed {seed}: {merged:?}"
    );
    assert!(
        !is_whole || statuses.0 == statuses.1,
        "seed {seed}: {statuses:?} {merged:?}"
    );
    let survivors = kept(&baseline, &merged);
    for entry in kept(&baseline, &whole) {
        assert!(survivors.contains(&entry), "seed {seed} loses {entry:?}");
    }
    statuses
}

#[test]
fn parts_never_fare_better_than_the_whole_and_lose_no_reason_or_case() {
    let statuses: Vec<_> = (0..1200).map(check).collect();
    for status in [Status::Clean, Status::Failed, Status::Unsettled] {
        let times = statuses
            .iter()
            .filter(|both| **both == (status, status))
            .count();
        assert!(times > 50, "only {times} runs end as {status:?}");
    }
}
