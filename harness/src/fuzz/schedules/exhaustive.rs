//! Every small schedule, the smallest first.

use std::sync::Mutex;

use super::{
    combination::{self, Combination},
    small::{self, Paths},
};
use crate::{adapter::runtime::Capabilities, scenario::schedule::Schedule, sync::lock};

/// A number of activities, and whether there is an edit or a restart.
type Bound = (usize, bool);

const BOUNDS: [Bound; 6] = [
    (1, false),
    (1, true),
    (2, false),
    (2, true),
    (3, false),
    (3, true),
];

/// With no limit from the user, a search takes the bounds that fit in so many cases.
const DEFAULT_CASES: u64 = 5000;

/// The combinations in their order. There can be millions, so they are made as they are needed.
pub(super) struct Exhaustive(Mutex<Combinations>);

struct Combinations {
    made: Vec<(Bound, Combination)>,
    rest: Box<dyn Iterator<Item = (Bound, Combination)> + Send>,
}

impl Exhaustive {
    pub(super) fn new(capabilities: &Capabilities) -> Self {
        let capabilities = capabilities.clone();
        let rest = BOUNDS.into_iter().flat_map(move |bound| {
            let capabilities = capabilities.clone();
            let orders = combination::orders(bound.0, &capabilities).into_iter();
            let combinations =
                orders.flat_map(move |o| combination::combinations(&o, bound.1, &capabilities));
            combinations.map(move |combination| (bound, combination))
        });
        Self(Mutex::new(Combinations {
            made: Vec::new(),
            rest: Box::new(rest),
        }))
    }

    fn get(&self, index: u64) -> Option<(Bound, Combination)> {
        let Combinations { made, rest } = &mut *lock(&self.0);
        let index = index as usize;
        made.extend(rest.by_ref().take((index + 1).saturating_sub(made.len())));
        made.get(index).cloned()
    }

    /// Case number `index`, unless there are fewer.
    pub(super) fn case(&self, index: u64, capabilities: &Capabilities) -> Option<Schedule> {
        let combination = (index as usize, self.get(index)?.1);
        Some(small::schedule(&[combination], Paths::All, capabilities).0)
    }

    /// How many of the first `cases` make up whole bounds.
    fn in_whole_bounds(&self, cases: u64) -> u64 {
        let bound = |index| self.get(index).map(|(bound, _)| bound);
        let unfinished = bound(cases);
        let last = (0..cases).rfind(|&index| bound(index) != unfinished);
        last.map_or(0, |index| index + 1)
    }

    pub(super) fn default_cases(&self) -> u64 {
        self.in_whole_bounds(DEFAULT_CASES)
    }

    /// Which bound the first `cases` complete, in words.
    pub(super) fn completed(&self, cases: u64) -> String {
        let whole = self.in_whole_bounds(cases);
        let last = whole.checked_sub(1).and_then(|index| self.get(index));
        let bound = match last.map(|(bound, _)| bound) {
            None => return format!("the exhaustive search completed no bound in {cases} cases"),
            Some((1, false)) => "1 activity with no edit or restart".to_owned(),
            Some((1, true)) => "1 activity, with an edit or a restart at each point".to_owned(),
            Some((count, true)) => {
                format!("up to {count} activities, with an edit or a restart at each point")
            }
            Some((count, false)) => format!(
                "up to {count} activities with no edit or restart, and of fewer with one at each point"
            ),
        };
        let beyond = match cases - whole {
            0 => String::new(),
            more => format!(", and {more} of the next bound"),
        };
        format!(
            "the exhaustive search completed its bound: all {whole} schedules of {bound}{beyond}"
        )
    }
}
