//! From rulings to results with stable ids.

use std::collections::{BTreeMap, HashMap};

use super::{Judged, Ruling, evidence};
use crate::{
    report::{CheckResult, Judgement, Verdict},
    scenario::schedule::Schedule,
};

/// In an id, it stands for the step of all the checks of one rule that the model added.
const ANYWHERE: &str = "anywhere";

/// `judged` has each ruling with the scratch folder that was kept for it.
pub(super) fn of(
    id: &str,
    schedule: &Schedule,
    judged: Vec<(Judged, Option<String>)>,
    carrier_hop: Option<&str>,
) -> Vec<CheckResult> {
    let (mut numbers, mut names) = (HashMap::new(), HashMap::new());
    let (mut results, mut implied) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let result = |name: &str, rule, path: Option<&str>, judged: &Judged, kept| {
        let judgement = match &judged.ruling {
            Ruling::Held => Judgement::Pass,
            Ruling::Broken(breach) => {
                Judgement::Fail(Box::new(evidence::of(schedule, judged, breach)))
            }
            Ruling::Open(error) => error.clone().into(),
            Ruling::Waived(why) => Judgement::Unsupported(why.clone()),
        };
        CheckResult {
            kept,
            ..CheckResult::new(id, name, rule, path, judgement)
        }
    };
    let path = |judged: &Judged| match (carrier_hop, judged.route.label(judged.sink.as_deref())) {
        (Some(hop), Some(path)) => Some(format!("{hop}+{path}")),
        (hop, path) => path.or(hop.map(str::to_owned)),
    };
    for (judged, kept) in judged {
        let Some((check, rule)) = judged
            .check(schedule)
            .and_then(|check| Some((check, check.rule?)))
        else {
            continue;
        };
        if check.implied {
            implied.entry(rule).or_default().push((judged, kept));
            continue;
        }
        // A step is named by what it does, so that its id outlasts edits to other steps.
        let name = names
            .entry((judged.step, judged.member, judged.check))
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
        results.push(result(name, rule, path(&judged).as_deref(), &judged, kept));
    }

    // Nobody asked for these, so one that could not be judged is left out, unless the whole scenario is in doubt.
    let is_in_doubt = results
        .iter()
        .any(|result| matches!(result.verdict, Verdict::Inconclusive | Verdict::Error));
    let weight = |judged: &Judged| match &judged.ruling {
        Ruling::Broken(_) => Some(0),
        Ruling::Held => Some(1),
        ruling => (is_in_doubt && !ruling.is_unsupported()).then_some(2),
    };
    for (rule, all) in implied {
        let weighed = all
            .into_iter()
            .filter_map(|(judged, kept)| Some((weight(&judged)?, judged, kept)));
        if let Some((_, judged, kept)) = weighed.min_by_key(|(weight, ..)| *weight) {
            let mut result = result(ANYWHERE, rule, carrier_hop, &judged, kept);
            result.path = path(&judged)
                .filter(|_| result.verdict == Verdict::Fail)
                .or(result.path);
            results.push(result);
        }
    }
    results
}
