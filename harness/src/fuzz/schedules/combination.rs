//! The factors of a small schedule: who begins and ends in which order, how, and on which profile.

use std::sync::Arc;

use super::draft::Draft;
use crate::{
    adapter::runtime::{Capabilities, Ending, Feature, Kind, Mode},
    scenario::schedule::{Action, Begin, LAUNCH_PROFILE, Setup},
};

/// One value for each factor. With its queries and canaries filled in, it is a small schedule.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Combination {
    pub(super) order: Arc<Order>,
    /// For each activity, the number of its profile. The launch profile is 0.
    pub(super) profiles: Vec<usize>,
    pub(super) endings: Vec<Ending>,
    /// What happens to the runtime, and after how many of the order's moves.
    pub(super) event: Option<(Event, usize)>,
}

/// Some activities, and the order in which they begin and end.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Order {
    /// Each one's kind, and the number of the one that it is inside. They begin in this order.
    pub(super) activities: Vec<(Kind, Option<usize>)>,
    /// Each activity's number, twice: where it begins, and where it ends.
    pub(super) moves: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Event {
    /// The profile with this number is edited.
    Edit(usize),
    Restart,
    /// Every profile is edited while the runtime is down.
    EditAndRestart,
}

/// Every order of `count` activities that the subject can hold.
pub(super) fn orders(count: usize, capabilities: &Capabilities) -> Vec<Arc<Order>> {
    let mut found = Vec::new();
    let draft = Draft::new(Setup::default(), capabilities);
    extend(&Order::default(), &draft, count, &mut found);
    found
}

/// Adds to `found` each way to go on from `order`, whose steps `draft` has taken.
fn extend(order: &Order, draft: &Draft, count: usize, found: &mut Vec<Arc<Order>>) {
    if order.moves.len() == 2 * count {
        return found.push(Arc::new(order.clone()));
    }
    let next = order.activities.len();
    let ready = || draft.model.ready().map(|activity| activity.index);
    let mut moves: Vec<_> = ready().map(|number| (number, None)).collect();
    for parent in ready().map(Some).chain([None]).filter(|_| next < count) {
        moves.extend(Kind::ALL.iter().map(|&kind| (next, Some((kind, parent)))));
    }
    for (number, begun) in moves {
        let action = match begun {
            Some((kind, parent)) => Action::from(Begin {
                parent: parent.map(|parent| parent.to_string()),
                ..Begin::plain(&number.to_string(), kind, LAUNCH_PROFILE)
            }),
            None => Action::End {
                activity: number.to_string(),
                how: Ending::Finish,
            },
        };
        if draft.checks(&action).is_some() {
            let (mut order, mut draft) = (order.clone(), draft.clone());
            draft.push(action);
            order.activities.extend(begun);
            order.moves.push(number);
            extend(&order, &draft, count, found);
        }
    }
}

/// Every combination with this order: those with an edit or a restart, or else those without.
///
/// Of combinations that differ only in the names of profiles, or in what a restart cuts off, there is one.
pub(super) fn combinations(
    order: &Arc<Order>,
    with_event: bool,
    capabilities: &Capabilities,
) -> Vec<Combination> {
    let multiplexes = capabilities.modes.contains(&Mode::Multiplexed);
    let endings =
        |ending: &Ending| *ending == Ending::Finish || capabilities.endings.contains(ending);
    let mut all = vec![Combination {
        order: Arc::clone(order),
        profiles: Vec::new(),
        endings: Vec::new(),
        event: None,
    }];
    for &(_, parent) in &order.activities {
        for shorter in std::mem::take(&mut all) {
            let unused = shorter.profiles.iter().max().map_or(1, |most| most + 1);
            let profiles = match parent {
                Some(parent) => shorter.profiles[parent]..=shorter.profiles[parent],
                None => 0..=if multiplexes { unused } else { 0 },
            };
            for profile in profiles {
                for ending in Ending::ALL.iter().copied().filter(endings) {
                    let mut combination = shorter.clone();
                    combination.profiles.push(profile);
                    combination.endings.push(ending);
                    all.push(combination);
                }
            }
        }
    }
    match with_event {
        true => all
            .iter()
            .flat_map(|plain| plain.with_events(capabilities))
            .collect(),
        false => all,
    }
}

impl Combination {
    /// How many profiles its runtime has.
    pub(super) fn profile_count(&self) -> usize {
        self.profiles.iter().max().map_or(1, |most| most + 1)
    }

    fn with_events(&self, capabilities: &Capabilities) -> Vec<Self> {
        let has = |feature| capabilities.features.contains(&feature);
        let mut events = Vec::new();
        if has(Feature::Edits) {
            events.extend((0..self.profile_count()).map(Event::Edit));
        }
        if !has(Feature::SlowStart) {
            events.extend([Event::Restart, Event::EditAndRestart]);
        }
        let mut all = Vec::new();
        for event in events {
            for point in 1..=self.order.moves.len() {
                if matches!(event, Event::Edit(_)) || self.can_restart_at(point) {
                    let event = Some((event, point));
                    all.push(Self {
                        event,
                        ..self.clone()
                    });
                }
            }
        }
        all
    }

    /// The activities that a restart cuts off never end. So of all the ways in which they
    /// might have, only one is taken: they would have finished next, the newest first.
    fn can_restart_at(&self, point: usize) -> bool {
        let (before, after) = self.order.moves.split_at(point);
        let numbers = (0..self.endings.len()).rev();
        let open: Vec<_> = numbers
            .filter(|n| before.contains(n) && after.contains(n))
            .collect();
        after.starts_with(&open) && open.iter().all(|&n| self.endings[n] == Ending::Finish)
    }
}
