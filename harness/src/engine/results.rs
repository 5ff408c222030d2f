//! From rulings to results with stable ids.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Judged, Ruling, check::Question, evidence};
use crate::{
    report::{CheckResult, Judgement, Verdict},
    scenario::schedule::Schedule,
};

/// In an id, it stands for the step of all the checks of one rule that nobody wrote.
pub(crate) const ANYWHERE: &str = "anywhere";

/// The same for a failure that shows only after other scenarios have run in the same process.
pub(crate) const AFTER_OTHERS: &str = "after-others";

pub(super) fn of(
    id: &str,
    schedule: &Schedule,
    judged: Vec<Judged>,
    carrier_hop: Option<&str>,
) -> Vec<CheckResult> {
    let (mut numbers, mut names) = (HashMap::new(), HashMap::new());
    let (mut results, mut implied) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let result = |name: &str, rule, path: Option<&str>, judged: &Judged| {
        let judgement = match &judged.ruling {
            Ruling::Held => Judgement::Pass,
            Ruling::Broken(breach) => {
                Judgement::Fail(Box::new(evidence::of(schedule, judged, breach)))
            }
            Ruling::Open(error) => error.clone().into(),
            Ruling::Waived(why) => Judgement::Unsupported(why.clone()),
        };
        CheckResult {
            kept: judged.kept.clone(),
            entries: judged.entries.clone(),
            ..CheckResult::new(id, name, rule, path, judgement)
        }
    };
    let path = |judged: &Judged| match (carrier_hop, judged.route.label(judged.sink.as_deref())) {
        (Some(hop), Some(path)) => Some(format!("{hop}+{path}")),
        (hop, path) => path.or(hop.map(str::to_owned)),
    };
    for judged in &judged {
        let Some((check, rule)) = judged
            .check(schedule)
            .and_then(|check| Some((check, check.rule?)))
        else {
            continue;
        };
        if judged.is_leftover {
            let is_broken = matches!(judged.ruling, Ruling::Broken(_));
            results.extend(is_broken.then(|| result(AFTER_OTHERS, rule, None, judged)));
            continue;
        } else if check.implied {
            implied.entry(rule).or_default().push(judged);
            continue;
        }
        let Question::Written(index) = judged.question else {
            continue;
        };
        // A step is named by what it does, so that its id outlasts edits to other steps.
        let name = names
            .entry((judged.step, judged.member, index))
            .or_insert_with(|| {
                let action = &judged.step(schedule).action;
                let name = format!(
                    "{}.{}",
                    action.activity().unwrap_or("runtime"),
                    action.verb()
                );
                let number = numbers.entry((name.clone(), rule.id)).or_insert(0);
                *number += 1;
                if *number == 1 {
                    name
                } else {
                    format!("{name}-{number}")
                }
            });
        results.push(result(name, rule, path(judged).as_deref(), judged));
    }

    // One result stands for all of a rule's implied checks. It passes only if each that applies held.
    let weight = |judged: &&Judged| match &judged.ruling {
        Ruling::Broken(_) => u8::from(judged.ruling.shows_only_an_id()),
        Ruling::Open(_) | Ruling::Waived(_) => 2,
        Ruling::Held => 3,
    };
    // A scenario that the subject turns out to lack must not look like one that it passed.
    let is_lacked =
        !results.is_empty() && results.iter().all(|it| it.verdict == Verdict::Unsupported);
    for (rule, mut all) in implied {
        all.retain(|judged| !is_lacked || matches!(judged.ruling, Ruling::Broken(_)));
        all.retain(|judged| !judged.ruling.is_unsupported());
        if let Some(judged) = all.iter().copied().min_by_key(weight) {
            let mut result = result(ANYWHERE, rule, carrier_hop, judged);
            if result.verdict == Verdict::Fail {
                result.path = path(judged).or(result.path);
            } else {
                let of_run = all.iter().filter(|other| other.kept == judged.kept);
                let cited: BTreeSet<_> = of_run.flat_map(|other| &other.entries).collect();
                result.entries = cited.into_iter().copied().collect();
            }
            results.push(result);
        }
    }
    results
}
