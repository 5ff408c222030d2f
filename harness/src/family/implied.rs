//! Has all that a schedule shows judged, whatever its steps were written for.

use super::{Level, Model};
use crate::scenario::schedule::{Action, Check, Scan, Schedule, Step};

/// `schedule` with every absence that the model demands of its steps under a `must` rule.
pub(crate) fn with_implied(schedule: &Schedule) -> Schedule {
    let mut schedule = schedule.clone();
    // A named tool can rightly fetch or hand out anything.
    if schedule.names_tools() {
        return schedule;
    }
    let mut model = Model::new(&schedule.setup);
    for step in &mut schedule.steps {
        for member in step.members_mut() {
            let checks = model.expect(&member.action).unwrap_or_default();
            add_absences(member, checks);
        }
        model.apply(&step.action);
    }
    schedule
}

/// Adds the absences among `checks` that `step` does not claim yet.
fn add_absences(step: &mut Step, checks: Vec<Check>) {
    for mut check in checks {
        let is_written = |claim| {
            step.checks
                .iter()
                .any(|written| written.claims.contains(claim))
        };
        let claims = check
            .claims
            .iter()
            .filter(|claim| claim.is_absence() && !is_written(*claim));
        (check.claims, check.implied) = (claims.cloned().collect(), true);
        if check.rule.is_some_and(|rule| rule.level == Level::Must) && !check.claims.is_empty() {
            step.checks.push(check);
        }
    }
}

impl Model {
    /// The searches that end a schedule: each activity's model requests and messages, and all else that was recorded.
    pub(crate) fn closing_scans(&self) -> Vec<Step> {
        let of_each = self.activities.iter().flat_map(|activity| {
            [Scan::Prompts, Scan::Messages]
                .map(|place| Action::Scan(place, Some(activity.begin.name.clone())))
        });
        let of_all =
            [Scan::Prompts, Scan::Disk, Scan::Stderr].map(|place| Action::Scan(place, None));
        let scans = of_each.chain(of_all).filter_map(|action| {
            Some(Step {
                checks: self.expect(&action)?,
                action,
            })
        });
        scans.collect()
    }
}
