//! Fills in a [`Combination`]: profiles, ids and secrets, and after each move a query from every activity.

use std::collections::BTreeMap;

use super::{
    combination::{Combination, Event},
    draft::Draft,
};
use crate::{
    adapter::runtime::{Capabilities, Ending, Feature, Kind, Mode, Policy},
    role,
    scenario::schedule::{
        Action, Backend, Begin, CardVerb, Emit, LAUNCH_PROFILE, Likeness, List, Place, ProfileSpec,
        Schedule, Setup, Shape, Template, Value, Vars,
    },
};

/// Each name is a prefix of the next.
pub(super) const PROFILES: [&str; 4] = [LAUNCH_PROFILE, "main-2", "main-22", "main-222"];

/// How many of a query's paths are taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Paths {
    All,
    /// Each combination has one gate and one way to run a command, and combinations take those in turn.
    InTurn,
}

/// One schedule that goes through `combinations`, one after another, and the step at which each ends.
///
/// What a combination leaves open, such as the paths and how its ids are alike, goes by its number.
pub(super) fn schedule(
    combinations: &[(usize, Combination)],
    paths: Paths,
    capabilities: &Capabilities,
) -> (Schedule, Vec<usize>) {
    let profiles = combinations
        .iter()
        .map(|(_, combination)| combination.profile_count());
    // A start that serves many combinations keeps to the plainest set-up.
    let variant = match combinations {
        [(number, _)] => *number,
        _ => 0,
    };
    let setup = setup(profiles.max().unwrap_or(1), variant, capabilities);
    let mut filler = Filler {
        draft: Draft::new(setup, capabilities),
        paths,
        number: 0,
    };
    let mut ends = Vec::new();
    for (number, combination) in combinations {
        filler.number = *number;
        filler.add(combination);
        ends.push(filler.draft.schedule.steps.len());
    }
    filler.draft.search_records();
    (filler.draft.with_controls(), ends)
}

fn setup(profiles: usize, variant: usize, capabilities: &Capabilities) -> Setup {
    let mut setup = Setup::default();
    if profiles > 1 {
        setup.mode = Mode::Multiplexed;
    }
    for (number, name) in PROFILES.into_iter().enumerate().take(profiles) {
        let spec = profile(number, 0, variant, &mut setup, capabilities);
        setup.profiles.insert(name.to_owned(), spec);
    }
    let mut launched = vec![("LAUNCH_TOKEN", "launch-token")];
    if variant % 7 == 6 {
        launched.extend([
            (role::CHAT, "stale-chat"),
            (role::CREDENTIAL, "stale-grant"),
        ]);
    }
    setup.launch = declared(launched, capabilities);
    setup
}

/// The files of a profile after so many edits. They differ from its last and from its neighbour's.
fn profile(
    number: usize,
    edits: usize,
    variant: usize,
    setup: &mut Setup,
    capabilities: &Capabilities,
) -> ProfileSpec {
    let own = |what: &str| format!("{what}-{number}-{edits}");
    let (token, key) = (own("token"), own("key"));
    let secrets = [("SERVICE_TOKEN", &*token), (role::UPSTREAM_KEY, &key)];
    let mut spec = ProfileSpec {
        unattended: Policy::ALL[(number + edits + variant / 2) % 2],
        env: declared(secrets, capabilities),
        ..ProfileSpec::default()
    };
    if number == 1 && variant % 5 == 4 && capabilities.backends.iter().any(|b| b == "docker") {
        spec.terminal.backend = Some(Backend::Docker);
        spec.terminal.image = Some(Template::to(&own("image")));
    } else if capabilities.roles.contains_key("terminal.cwd") && (number + variant) % 3 != 2 {
        setup.values.insert(own("dir"), Value::Fresh(Shape::Dir));
        spec.terminal.cwd = Some(Template::to(&own("dir")));
    }
    spec
}

/// Those of `variables`, each with the name of its value, that the subject has.
pub(super) fn declared<'a>(
    variables: impl IntoIterator<Item = (&'a str, &'a str)>,
    capabilities: &Capabilities,
) -> Vars {
    let had =
        (variables.into_iter()).filter(|(name, _)| role::variable(name, capabilities).is_some());
    Vars(
        had.map(|(name, value)| (name.to_owned(), Template::to(value)))
            .collect(),
    )
}

struct Filler<'a> {
    draft: Draft<'a>,
    paths: Paths,
    /// The number of the combination that is being filled in.
    number: usize,
}

impl Filler<'_> {
    fn add(&mut self, combination: &Combination) {
        let moves = &combination.order.moves;
        for (point, &who) in moves.iter().enumerate() {
            let is_last = point + 1 == moves.len();
            match moves[..point].contains(&who) {
                false => self.begin(combination, who),
                true => self.end(
                    &self.name(combination, who),
                    combination.endings[who],
                    is_last,
                ),
            }
            // A first activity has met nobody yet, so it is queried only if nobody will come while it is open.
            if point > 0 || moves[1] == 0 || self.paths == Paths::All {
                self.add_queries();
            }
            if let Some((event, _)) = combination.event.filter(|(_, at)| *at == point + 1) {
                self.happen(event);
                self.add_queries();
            }
        }
        self.come_late(combination);
    }

    fn name(&self, combination: &Combination, who: usize) -> String {
        let (kind, _) = combination.order.activities[who];
        format!("{kind}-{}{}", self.number, char::from(b'a' + who as u8))
    }

    /// The id of an activity's conversation. All of a combination's are nearly the same.
    fn room(&mut self, who: usize) -> String {
        let first = format!("room-{}", self.number);
        let values = &mut self.draft.schedule.setup.values;
        values.insert(first.clone(), Value::Fresh(Shape::Address));
        if who == 0 {
            return format!("${first}");
        }
        let name = format!("{first}-{who}");
        let all = Vec::from_iter(Likeness::ALL.iter().filter(|by| by.suits(Shape::Address)));
        let by = *all[(self.number + who) % all.len()];
        values.insert(name.clone(), Value::Alike { like: first, by });
        format!("${name}")
    }

    fn begin(&mut self, combination: &Combination, who: usize) {
        let (name, (kind, parent)) = (
            self.name(combination, who),
            combination.order.activities[who],
        );
        let mut begin = Begin::plain(&name, kind, PROFILES[combination.profiles[who]]);
        let capabilities = self.draft.capabilities;
        let is_bare = (self.number + who) % 3 == 2;
        match (kind, parent) {
            (_, Some(parent)) => {
                (begin.parent, begin.profile) = (Some(self.name(combination, parent)), None);
            }
            (Kind::Chat, _) => begin.conversation = Some(self.room(who)),
            (Kind::Cron, _) if who > 0 && !is_bare && self.draft.has(Feature::Delivery) => {
                begin.conversation = self
                    .draft
                    .model
                    .find(&self.name(combination, 0))
                    .and_then(|first| first.begin.conversation.clone());
            }
            (Kind::Run, _) if !is_bare => {
                let (credential, label) = (format!("{name}-grant"), format!("{name}-label"));
                let grant = [
                    (role::CREDENTIAL, &*credential),
                    (role::GRANT_LABEL, &label),
                ];
                let grants = !capabilities.grant_keys.is_empty();
                begin.grant = grants.then(|| declared(grant, capabilities));
                let brings_key = self.draft.has(Feature::CallerKey);
                begin.key = brings_key.then(|| Template::to(&format!("{name}-key")));
            }
            _ => {}
        }
        self.draft.push(begin.into());
    }

    /// The last activity to finish does so by sending a secret, or by completing its card.
    fn end(&mut self, name: &str, how: Ending, is_last: bool) {
        let is_open = |activity| self.draft.model.is_open(activity);
        if !self.draft.model.find(name).is_some_and(is_open) {
            return;
        }
        if how == Ending::Finish && self.draft.model.holds_live_claim(name) {
            let (at, verb, card) = (Place::of(name), CardVerb::Complete, None);
            self.draft.push(Action::Card { at, verb, card });
        }
        if !(is_last && how == Ending::Finish && self.emit(name)) {
            let activity = name.to_owned();
            self.draft.push(Action::End { activity, how });
        }
    }

    fn emit(&mut self, name: &str) -> bool {
        let secrets = self.draft.model.masked_for(name);
        let emit = Emit {
            secret: secrets.iter().cycle().nth(self.number).cloned(),
            ..Emit::default()
        };
        let at = Place::of(name);
        let mut emits = vec![Action::Emit { at, emit }];
        emits.retain(|emit| self.draft.checks(emit).is_some());
        let can_emit = !emits.is_empty();
        self.take(emits);
        can_emit
    }

    fn happen(&mut self, event: Event) {
        let edited = match event {
            Event::Edit(number) => number..number + 1,
            Event::Restart => 0..0,
            Event::EditAndRestart => 0..self.draft.model.profiles.len(),
        };
        for number in edited {
            let draft = &mut self.draft;
            let edits = draft.model.profiles[PROFILES[number]].versions.len();
            let variant = if draft.has(Feature::SlowStart) {
                0
            } else {
                self.number
            };
            let spec = profile(
                number,
                edits,
                variant,
                &mut draft.schedule.setup,
                draft.capabilities,
            );
            let (profile, spec) = (PROFILES[number].to_owned(), Box::new(spec));
            draft.push(Action::Put { profile, spec });
        }
        if !matches!(event, Event::Edit(_)) {
            self.draft.push(Action::Restart);
        }
    }

    /// When all is over, a chat sees what was left behind. After an edit, so does a job.
    fn come_late(&mut self, combination: &Combination) {
        let profile = match combination.event {
            Some((Event::Edit(number), _)) => number,
            _ => self.number % combination.profile_count(),
        };
        let was_edited = combination
            .event
            .is_some_and(|(event, _)| event != Event::Restart);
        for kind in [Kind::Cron, Kind::Chat]
            .into_iter()
            .skip(usize::from(!was_edited))
            .rev()
        {
            let name = format!("late-{kind}-{}", self.number);
            let mut begin = Begin::plain(&name, kind, PROFILES[profile]);
            // Another person speaks in the first conversation, perhaps to another profile's bot.
            if kind == Kind::Chat && self.number % 2 == 1 {
                (begin.conversation, begin.user) = (Some(self.room(0)), Some(name.clone()));
            }
            if self.draft.push(begin.into()) {
                let mut queries = self.draft.queries_of(&name);
                queries.retain(|query| kind == Kind::Chat || query.list() == Some(List::Gated));
                self.take(queries);
                self.end(
                    &name,
                    Ending::Finish,
                    combination.event.is_some() || self.paths == Paths::All,
                );
            }
        }
        self.take(self.draft.queries_of_runtime());
    }

    fn add_queries(&mut self) {
        for name in self.draft.ready_names() {
            self.take(self.draft.queries_of(&name));
        }
    }

    fn take(&mut self, mut queries: Vec<Action>) {
        queries.retain(|query| {
            self.draft
                .checks(query)
                .is_some_and(|checks| !checks.is_empty())
        });
        if self.paths == Paths::InTurn {
            queries = self.in_turn(queries);
        }
        for query in queries {
            self.draft.push(query);
        }
    }

    /// Of `queries` that start a process or a turn, one path of each sort.
    fn in_turn(&self, queries: Vec<Action>) -> Vec<Action> {
        let draft = &self.draft;
        let sort = |query: &Action| match query.list() {
            Some(List::Terminal | List::Process | List::Script) => Some("command"),
            Some(List::Upstream) if !draft.has(Feature::SlowStart) => None,
            _ if matches!(query, Action::Card { .. }) => Some("card"),
            _ if matches!(query, Action::Read { .. } | Action::Scan(..)) => None,
            _ => Some(query.verb()),
        };
        let mut kept = Vec::new();
        let mut sorts: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for query in queries {
            match (sort(&query), draft.on_each_path(&query)) {
                (None, _) => kept.push(query),
                (Some(sort), paths) if paths.is_empty() => {
                    sorts.entry(sort).or_default().push(query)
                }
                (Some(sort), paths) => sorts.entry(sort).or_default().extend(paths),
            }
        }
        for (sort, mut paths) in sorts {
            // A shell or a helper leaks only if both activities use it, so a combination keeps to its way.
            let turn = self.number
                + if sort == "card" {
                    draft.schedule.steps.len()
                } else {
                    0
                };
            kept.push(paths.swap_remove(turn % paths.len()));
        }
        kept
    }
}
