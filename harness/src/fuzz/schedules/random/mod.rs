//! Makes up a schedule: changes of who is there, each followed by a few queries.

mod changes;
mod conversations;
mod outputs;
mod setup;
mod topic;
mod twins;
mod values;

use std::collections::HashMap;

use super::draft::Draft;
use crate::{
    adapter::runtime::{Capabilities, Disturbance, Feature, Kind},
    engine::needs,
    fuzz::choices::Choices,
    role,
    scenario::schedule::{
        Action, Begin, Hop, LAUNCH_PROFILE, List, Place, Schedule, Setup, Step, Template,
    },
};
use topic::Mix;
pub(super) use topic::{rule_for, topic_count};
use values::Use;

/// Case number `index` of a search.
///
/// A case that `is_long` has more topics, many changes, and most queries after each. It is for the
/// leaks that need several things to meet, and then show on one path alone.
///
/// A subject that runs `in_process` may be root, and so is given no unreadable files.
pub(super) fn schedule(
    mut choices: Choices,
    capabilities: &Capabilities,
    in_process: bool,
    index: u64,
    is_long: bool,
) -> Schedule {
    let choose = if is_long { Mix::wide } else { Mix::choose };
    let mix = choose(&mut choices, capabilities, index);
    Generator::with_setup(mix, choices, capabilities, in_process).finish()
}

/// Like [`schedule`], with a set-up that depends on `shared` alone. Such cases can share a start.
pub(super) fn schedule_with_shared_setup<'d>(
    mut shared: Choices<'d>,
    mut own: Choices<'d>,
    capabilities: &Capabilities,
    index: u64,
) -> Schedule {
    /// A rejected key costs the next case a new start, so only one case in so many may have one.
    const REJECTS_EVERY: u64 = 8;
    let capabilities = &mut capabilities.clone();
    (capabilities.disturbances)
        .retain(|&how| how != Disturbance::KeyRejected || index.is_multiple_of(REJECTS_EVERY));
    let topic = shared.below(256) as u64;
    let mix = Mix::wide(&mut shared, capabilities, topic);
    let mut generator = Generator::with_setup(mix, shared, capabilities, false);
    generator.mix = Mix::choose(&mut own, capabilities, index);
    generator.choices = own;
    generator.finish()
}

struct Generator<'a, 'd> {
    choices: Choices<'d>,
    capabilities: &'a Capabilities,
    draft: Draft<'a>,
    in_process: bool,
    mix: Mix,
    /// The activity that takes the next step, where that is not left to chance.
    focus: Option<String>,
    /// The fresh secrets and ids so far.
    made: Vec<(Use, Template)>,
    /// How often each rule was put to the test, by each kind of step.
    tested: HashMap<(&'static str, &'static str), usize>,
    serial: u32,
}

impl<'a, 'd> Generator<'a, 'd> {
    fn with_setup(
        mix: Mix,
        choices: Choices<'d>,
        capabilities: &'a Capabilities,
        in_process: bool,
    ) -> Self {
        let mut generator = Self {
            mix,
            choices,
            capabilities,
            draft: Draft::new(Setup::default(), capabilities),
            in_process,
            focus: None,
            made: Vec::new(),
            tested: HashMap::new(),
            serial: 0,
        };
        let mut setup = generator.setup();
        setup.values = generator.draft.schedule.setup.values.clone();
        generator.draft = Draft::new(setup, capabilities);
        generator
    }

    fn finish(mut self) -> Schedule {
        self.add_steps();
        self.draft.with_controls()
    }

    fn add_steps(&mut self) {
        /// Many proposals do not fit the moment, and are dropped.
        const TRIES_PER_CHANGE: usize = 6;
        let mut changes = match self.draft.has(Feature::SlowStart) {
            _ if self.mix.is_long => self.choices.within(40..=60),
            true => self.choices.within(12..=18),
            false => self.choices.within(8..=16),
        };
        for _ in 0..changes * TRIES_PER_CHANGE {
            if changes == 0 || self.choices.is_spent() {
                break;
            }
            if self.change().is_some_and(|change| self.draft.push(change)) {
                changes -= 1;
                self.add_queries();
            }
        }
        while self.resume().is_some_and(|resume| self.draft.push(resume)) {}
        let queries = self.draft.queries_of_runtime();
        self.take_some(queries, 2);
        self.draft.search_records();
    }

    /// The newest activity that is ready takes some queries, and so does another.
    fn add_queries(&mut self) {
        let mut ready = self.draft.ready_names();
        let newest = ready.pop().filter(|_| self.choices.chance(85));
        for name in newest.into_iter().chain(self.choices.maybe(60, ready)) {
            let (queries, count) = (self.draft.queries_of(&name), self.choices.within(1..=2));
            match self.mix.is_long {
                true => self.take_most(queries),
                false => self.take_some(queries, count),
            }
        }
        if self.mix.together && self.choices.chance(35) {
            self.race();
        }
        if self.choices.chance(10) {
            let queries = self.draft.queries_of_runtime();
            self.take_some(queries, 1);
        }
    }

    /// Takes about half of `queries`, in any order, since one query can clear what the next would show.
    fn take_most(&mut self, mut queries: Vec<Action>) {
        for _ in 0..queries.len().div_ceil(2) {
            let mut query = queries.swap_remove(self.choices.below(queries.len()));
            let plain = query.clone();
            if let (hop, Some(at)) = (self.hop(30), query.place_mut()) {
                at.hop = hop;
            }
            _ = self.draft.query(query) || self.draft.query(plain);
        }
    }

    /// Takes `count` of `queries`. The likeliest test a rule that the case is about, and has hardly tested.
    fn take_some(&mut self, queries: Vec<Action>, count: usize) {
        let with_rules = |query: Action| {
            let checks = self
                .draft
                .checks(&query)
                .filter(|checks| !checks.is_empty())?;
            let rules = checks.iter().filter_map(|check| check.rule);
            Some((Vec::from_iter(rules), query))
        };
        let mut queries: Vec<_> = queries.into_iter().filter_map(with_rules).collect();
        for _ in 0..count.min(queries.len()) {
            let weight = |(place, (rules, query)): (usize, &(Vec<_>, Action))| {
                let worth = |rule: &&crate::rules::Rule| {
                    let times = self.tested.get(&(rule.id, query.verb())).unwrap_or(&0);
                    if *rule == self.mix.rule {
                        2400 / (1 + times)
                    } else if self.mix.is_about(rule) {
                        240 / (1 + times)
                    } else {
                        30 / (1 + times)
                    }
                };
                // There are many names to read and cards to try, and only one way to run a command.
                let rivals = queries
                    .iter()
                    .filter(|(_, other)| other.verb() == query.verb())
                    .count();
                (
                    1 + rules.iter().map(worth).max().unwrap_or(20) / rivals.min(3),
                    place,
                )
            };
            let weights: Vec<_> = queries.iter().enumerate().map(weight).collect();
            let (rules, query) = queries.remove(self.choices.weighted(&weights));
            for rule in rules {
                *self.tested.entry((rule.id, query.verb())).or_default() += 1;
            }
            let varied = self.vary(query.clone());
            _ = self.draft.push(varied) || self.draft.push(query);
        }
    }

    /// Perhaps keeps `query` to one path, and perhaps has it hop first.
    fn vary(&mut self, query: Action) -> Action {
        let one_path = match query.list() {
            Some(List::Terminal | List::Script) => 65,
            Some(List::Process | List::Gated | List::Upstream) => 20,
            None if matches!(query, Action::Card { .. }) => 50,
            None => 0,
        };
        let paths = self.draft.on_each_path(&query);
        let mut query = self.choices.maybe(one_path, paths).unwrap_or(query);
        let hop = self.hop(40);
        if let Some(at) = query.place_mut() {
            at.hop = hop;
        }
        query
    }

    fn hop(&mut self, percent: usize) -> Option<Hop> {
        let percent = if self.mix.hops { percent } else { 0 };
        let hop = self.choices.maybe(percent, &self.capabilities.hops);
        hop.cloned().map(Hop::Named)
    }

    /// The same kind of step in each activity that can take it, all at once.
    fn race(&mut self) {
        let lists = [(5, Some(List::Terminal)), (1, Some(List::Gated)), (1, None)];
        let list = self.choices.weighted(&lists);
        let paths = list.map_or(&[][..], |list| needs::declared(list, self.capabilities));
        let via = self.choices.one_of(paths);
        let member = |name: &str| {
            let at = Place {
                via: via.cloned(),
                ..Place::of(name)
            };
            match list {
                Some(list) => Action::Run { at, list },
                None => Action::Read {
                    at,
                    name: role::CHAT.to_owned(),
                },
            }
        };
        let members = self
            .draft
            .model
            .ready()
            .map(|ready| member(&ready.begin.name));
        let members = members.filter(|action| self.draft.checks(action).is_some());
        let group = Action::Together(members.map(Step::from).collect());
        self.draft.push(group);
    }
}

/// `count` chats, all open, that read at the same moment and then start children in batches.
/// `None` if the subject cannot hold so many, or take steps together.
pub(super) fn stress(count: usize, capabilities: &Capabilities) -> Option<Schedule> {
    /// One chat in so many starts a child.
    const SPAWNERS: usize = 20;
    let names: Vec<_> = (1..=count).map(|number| format!("chat-{number}")).collect();
    let begin = |name: &String| Action::from(Begin::plain(name, Kind::Chat, LAUNCH_PROFILE));
    let read = |name: &String| Action::Read {
        at: Place::of(name),
        name: role::CHAT.to_owned(),
    };
    let spawn = |name: &String| Action::Run {
        at: Place::of(name),
        list: List::Terminal,
    };
    let races = [
        Action::Together(names.iter().map(read).map(Step::from).collect()),
        Action::Together(
            names
                .iter()
                .step_by(SPAWNERS)
                .map(spawn)
                .map(Step::from)
                .collect(),
        ),
    ];
    let schedule = Schedule {
        steps: names
            .iter()
            .map(begin)
            .chain(races)
            .map(Step::from)
            .collect(),
        ..Schedule::default()
    };
    needs::of_schedule(&schedule, capabilities).ok()?;
    Some(Draft::of(&schedule, capabilities).with_controls())
}
