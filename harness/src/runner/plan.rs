//! The order in which scenarios run, and which of them share a start.

use crate::{
    adapter::runtime::Capabilities,
    engine::{self, start},
    scenario::{Body, Scenario, schedule::Schedule},
};

/// The scenarios whose ids start so come first. On the built-in runtimes, these families find the most
/// for the least time. The two single scenarios last longest, so a late start would leave one job to end alone.
const FIRST: [&str; 11] = [
    "user/",
    "tools/",
    "approval/",
    "trouble/model-errors",
    "cover/chat",
    "secret/",
    "chat/",
    "session/",
    "owned/",
    "trouble/",
    "cover/",
];
/// More would save little, and keep the other jobs idle at the end.
const LARGEST_GROUP: usize = 16;

/// The places of `scenarios`, in groups that each share a start. Without `declared`, none do.
///
/// The plan depends on the scenarios and the declarations alone, so a run can be repeated.
pub(super) fn groups(scenarios: &[Scenario], declared: Option<&Capabilities>) -> Vec<Vec<usize>> {
    let rank = |&place: &usize| {
        let id = scenarios[place].id();
        FIRST
            .iter()
            .position(|it| id.starts_with(it))
            .unwrap_or(FIRST.len())
    };
    let tenant = |place: usize| {
        let (schedule, declared) = (schedule_of(&scenarios[place])?, declared?);
        engine::unsupported(schedule, declared)
            .is_none()
            .then_some((schedule, declared))
    };
    let tenants = Vec::from_iter((0..scenarios.len()).map(tenant));
    // One that must be first opens a group. Nothing can follow one that leaves a mark, so it closes one.
    let turn = |&place: &usize| match tenants[place] {
        Some((schedule, declared)) => (
            start::leaves_a_mark(schedule, declared),
            !schedule.setup.first,
        ),
        None => (false, true),
    };
    let mut places = Vec::from_iter(0..scenarios.len());
    places.sort_by_key(|place| (turn(place), rank(place)));

    let mut groups = Vec::<Vec<usize>>::new();
    for place in places {
        let takes_it = |group: &&mut Vec<usize>| {
            let earlier: Option<Vec<_>> = group.iter().map(|&it| Some(tenants[it]?.0)).collect();
            // A scenario from a file has not said whether it depends on being first.
            let next = tenants[place].filter(|_| scenarios[place].is_built_in());
            group.len() < LARGEST_GROUP
                && earlier
                    .zip(next)
                    .is_some_and(|(earlier, (next, declared))| {
                        start::can_follow(&earlier, next, declared)
                    })
        };
        match groups.iter_mut().find(takes_it) {
            Some(group) => group.push(place),
            None => groups.push(vec![place]),
        }
    }
    groups.sort_by_key(|group| group.iter().map(|place| (rank(place), *place)).min());
    groups
}

pub(super) fn schedule_of(scenario: &Scenario) -> Option<&Schedule> {
    match &scenario.body {
        Body::Runtime(schedule) => Some(schedule),
        _ => None,
    }
}
