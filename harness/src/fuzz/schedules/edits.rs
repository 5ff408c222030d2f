//! The ways to make a failing schedule simpler. Its last step is where it fails.

use std::{collections::HashSet, iter::successors};

use super::{draft::Draft, queries};
use crate::{
    adapter::runtime::{Capabilities, Ending, Kind, Mode},
    engine::routes::Route,
    fuzz::shrink::{Shrink, stretches},
    scenario::schedule::{
        Action, Begin, Cut, Form, Hop, LAUNCH_PROFILE, ProfileSpec, Schedule, Setup, Shape, Step,
        Terminal, Value,
    },
};

pub(crate) type Edit = Box<dyn Fn(&mut Schedule) + Send>;

impl Shrink for Schedule {
    type Edit = Edit;

    fn edits(&self) -> Vec<Edit> {
        all(self)
    }

    fn edited(&self, edit: &Edit) -> Option<Self> {
        let mut edited = self.clone();
        edit(&mut edited);
        let annotated = Draft::of(&edited, &Capabilities::default()).into_schedule();
        // The step that is to fail may be among those that can no longer happen.
        let was_last = |step: &Step| last_steps(&edited).iter().any(|s| s.action == step.action);
        let ends_alike = last_steps(&annotated).first().is_some_and(was_last);
        (ends_alike && annotated != *self).then_some(annotated)
    }

    fn key(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }
}

/// The last step, or the members of the last group.
pub(super) fn last_steps(schedule: &Schedule) -> &[Step] {
    schedule.steps.last().map_or(&[], Step::members)
}

fn edit(change: impl Fn(&mut Schedule) + Send + 'static) -> Edit {
    Box::new(change)
}

/// Bold guesses, which save a slow subject most of its starts when they are right: that
/// only the failing activity matters, or only that and `origin`, where the leak came from,
/// or that no earlier query does.
pub(super) fn guesses(schedule: &Schedule, origin: Option<&str>, route: &Route) -> Vec<Edit> {
    let last = schedule.steps.last().map(|step| &step.action);
    let card = match last {
        Some(Action::Card { card, .. }) => card.as_deref(),
        _ => None,
    };
    let holders = schedule
        .begins()
        .filter(|begin| card.is_some() && begin.card.as_deref() == card);
    let takers = holders
        .map(|begin| begin.name.as_str())
        .chain(last.and_then(Action::activity));
    let own = with_ancestors(schedule, takers.clone());
    let both = with_ancestors(schedule, takers.chain(origin));
    let keep = |names: &HashSet<String>, all_steps: bool| {
        let (names, route) = (names.clone(), route.clone());
        edit(move |schedule| {
            let last = schedule.steps.pop();
            schedule.steps.retain(|step| {
                let begins = matches!(step.action, Action::Begin(_));
                step.action
                    .activity()
                    .is_some_and(|name| names.contains(name) && (begins || all_steps))
            });
            schedule.steps.extend(last);
            narrow(schedule, &route);
        })
    };
    let route = route.clone();
    vec![
        keep(&own, false),
        keep(&both, false),
        keep(&both, true),
        edit(queries::keep_only_the_last),
        edit(move |schedule| narrow(schedule, &route)),
        edit(|schedule| strip(schedule, false)),
        edit(|schedule| strip(schedule, true)),
    ]
}

/// Leaves of the set-up only the profiles in use, with or without their backends.
fn strip(schedule: &mut Schedule, backends: bool) {
    let used: HashSet<_> = schedule
        .begins()
        .filter_map(|begin| begin.profile.clone())
        .collect();
    let mut setup = plain_profiles(&schedule.setup);
    setup
        .profiles
        .retain(|name, _| name == LAUNCH_PROFILE || used.contains(name));
    for (name, spec) in setup.profiles.iter_mut().filter(|_| backends) {
        let old = &schedule.setup.profiles[name].terminal;
        (spec.terminal.backend, spec.terminal.ssh_host) = (old.backend, old.ssh_host.clone());
    }
    if setup.mode == Mode::Multiplexed && setup.profiles.len() == 1 {
        setup.mode = Mode::Single;
    }
    setup.values = schedule.setup.values.clone();
    schedule.setup = setup;
}

fn with_ancestors<'a>(
    schedule: &'a Schedule,
    names: impl Iterator<Item = &'a str>,
) -> HashSet<String> {
    let parent = |name: &&'a str| {
        schedule
            .begins()
            .find(|begin| begin.name == *name)?
            .parent
            .as_deref()
    };
    names
        .flat_map(|name| successors(Some(name), parent))
        .map(str::to_owned)
        .collect()
}

/// Runs the last step on the one route on which it failed.
fn narrow(schedule: &mut Schedule, route: &Route) {
    for step in schedule
        .steps
        .last_mut()
        .into_iter()
        .flat_map(Step::members_mut)
    {
        let unnamed_card = matches!(step.action, Action::Card { card: None, .. });
        if let Some(at) = step.action.place_mut().filter(|_| !unnamed_card) {
            at.via = route.member.clone();
            at.hop = at.hop.take().and(route.hop.clone().map(Hop::Named));
        }
    }
}

/// Every small simplification, the boldest first.
fn all(schedule: &Schedule) -> Vec<Edit> {
    let last = schedule.steps.len().saturating_sub(1);
    let mut edits = vec![
        edit(|s| {
            s.setup = Setup {
                values: s.setup.values.clone(),
                ..plain_profiles(&s.setup)
            }
        }),
        edit(|s| {
            s.setup
                .values
                .retain(|_, value| *value == Value::Fresh(Shape::Dir))
        }),
        edit(|s| s.setup.launch = Default::default()),
        edit(|s| s.setup.managed = Terminal::default()),
        edit(|s| s.setup.startup_files = false),
    ];
    edits.extend(stretches(last).map(|range| edit(move |s| _ = s.steps.drain(range.clone()))));
    for (index, step) in schedule.steps.iter().enumerate().rev().take(LONGEST) {
        edits.extend(of_step(index, &step.action));
    }
    edits.extend(of_setup(&schedule.setup));
    edits.extend(of_values(&schedule.setup));
    edits
}

/// A longer schedule must lose steps before its details are worth trying.
const LONGEST: usize = 40;

fn plain_profiles(setup: &Setup) -> Setup {
    let plain = |name: &String| (name.clone(), ProfileSpec::default());
    Setup {
        mode: setup.mode,
        profiles: setup.profiles.keys().map(plain).collect(),
        ..Setup::default()
    }
}

fn of_step(index: usize, action: &Action) -> Vec<Edit> {
    let on = |change: fn(&mut Action)| edit(move |s| change(&mut s.steps[index].action));
    let on_begin = |change: &fn(&mut Begin)| {
        let change = *change;
        edit(move |s| {
            if let Action::Begin(begin) = &mut s.steps[index].action {
                change(begin);
            }
        })
    };
    match action {
        Action::Begin(begin) => {
            let names = begin
                .parent
                .clone()
                .map(|parent| (begin.name.clone(), parent));
            let merge = names.map(|(name, parent)| edit(move |s| dissolve(s, &name, &parent)));
            merge
                .into_iter()
                .chain(BEGIN_EDITS.iter().map(on_begin))
                .collect()
        }
        Action::Together(members) => stretches(members.len())
            .map(|range| {
                edit(move |s| {
                    if let Action::Together(members) = &mut s.steps[index].action {
                        members.drain(range.clone());
                    }
                })
            })
            .collect(),
        Action::Put { .. } => PROFILE_EDITS
            .iter()
            .map(|&change| {
                edit(move |s| {
                    if let Action::Put { spec, .. } = &mut s.steps[index].action {
                        change(spec);
                    }
                })
            })
            .collect(),
        _ => ACTION_EDITS.iter().copied().map(on).collect(),
    }
}

/// Takes out the nested activity `name`, and leaves its steps and children to its parent.
fn dissolve(schedule: &mut Schedule, name: &str, parent: &str) {
    schedule.steps.retain(|step| {
        let bounds = matches!(step.action, Action::Begin(_) | Action::End { .. });
        !(bounds && step.action.activity() == Some(name))
    });
    for step in schedule.steps.iter_mut().flat_map(Step::members_mut) {
        let taker = match &mut step.action {
            Action::Begin(begin) => begin.parent.as_mut(),
            action => action.place_mut().and_then(|at| at.activity.as_mut()),
        };
        if let Some(taker) = taker.filter(|taker| *taker == name) {
            parent.clone_into(taker);
        }
    }
}

const BEGIN_EDITS: &[fn(&mut Begin)] = &[
    |begin| begin.carrier = None,
    |begin| begin.profile = None,
    |begin| begin.user = None,
    |begin| begin.key = None,
    |begin| begin.grant = None,
    |begin| begin.cannot_start = false,
    |begin| begin.directory = None,
    |begin| begin.servers.clear(),
    |begin| begin.restrictions.clear(),
    |begin| begin.auto_approve = false,
    |begin| begin.conversation = (begin.kind == Kind::Chat).then(|| begin.name.clone()),
    |begin| {
        if begin.kind == Kind::Cron {
            (begin.parent, begin.cannot_start) = (None, false);
        }
    },
    |begin| _ = begin.grant.as_mut().map(|grant| grant.0.pop_first()),
    |begin| _ = begin.grant.as_mut().map(|grant| grant.0.pop_last()),
];

const ACTION_EDITS: &[fn(&mut Action)] = &[
    |action| action.place_mut().into_iter().for_each(|at| at.hop = None),
    |action| match action {
        Action::End { how, .. } => *how = Ending::Finish,
        Action::Emit { emit, .. } if emit.form != Form::Prefix => emit.form = Form::Plain,
        _ => {}
    },
    |action| {
        if let Action::Emit { emit, .. } = action {
            emit.cut = emit.cut.take().map(|_| Cut::At(vec![13]));
        }
    },
    |action| {
        if let Action::Emit { emit, .. } = action {
            emit.cut = None;
        }
    },
];

const PROFILE_EDITS: &[fn(&mut ProfileSpec)] = &[
    |spec| *spec = ProfileSpec::default(),
    |spec| spec.env = Default::default(),
    |spec| spec.terminal = Terminal::default(),
    |spec| {
        spec.terminal = Terminal {
            backend: spec.terminal.backend,
            ssh_host: spec.terminal.ssh_host.take(),
            ..Terminal::default()
        }
    },
    |spec| spec.unattended = Default::default(),
    |spec| spec.auto_approve = false,
    |spec| spec.exclude.clear(),
    |spec| spec.restrict.clear(),
    |spec| spec.env_file = None,
    |spec| spec.config_file = None,
];

const TERMINAL_EDITS: &[fn(&mut Terminal)] = &[
    |terminal| terminal.backend = None,
    |terminal| terminal.cwd = None,
    |terminal| terminal.image = None,
    |terminal| terminal.timeout = None,
    |terminal| terminal.mounts.clear(),
    |terminal| terminal.env.clear(),
    |terminal| terminal.null.clear(),
];

fn of_setup(setup: &Setup) -> Vec<Edit> {
    let mut edits = Vec::new();
    for name in setup.profiles.keys().filter(|name| *name != LAUNCH_PROFILE) {
        let name = name.clone();
        edits.push(edit(move |s| _ = s.setup.profiles.remove(&name)));
    }
    if setup.profiles.len() == 1 {
        edits.push(edit(|s| s.setup.mode = Mode::Single));
    }
    for (name, spec) in &setup.profiles {
        let on = |change: Box<dyn Fn(&mut ProfileSpec) + Send>| {
            let name = name.clone();
            edit(move |s| {
                s.setup
                    .profiles
                    .get_mut(&name)
                    .into_iter()
                    .for_each(&change)
            })
        };
        edits.extend(PROFILE_EDITS.iter().map(|change| on(Box::new(change))));
        edits.extend(
            TERMINAL_EDITS
                .iter()
                .map(|change| on(Box::new(|spec| change(&mut spec.terminal)))),
        );
        for variable in spec.env.0.clone().into_keys() {
            edits.push(on(Box::new(move |spec| _ = spec.env.0.remove(&variable))));
        }
    }
    edits.extend(
        TERMINAL_EDITS
            .iter()
            .map(|change| edit(|s| change(&mut s.setup.managed))),
    );
    for variable in setup.launch.0.clone().into_keys() {
        edits.push(edit(move |s| _ = s.setup.launch.0.remove(&variable)));
    }
    edits
}

/// Makes one value opaque, with those that are like it.
fn of_values(setup: &Setup) -> impl Iterator<Item = Edit> {
    let shaped = (setup.values.iter()).filter(|(_, value)| **value != Value::Fresh(Shape::Dir));
    shaped.map(|(name, _)| {
        let name = name.clone();
        edit(move |s| {
            let is_like =
                |value: &Value| matches!(value, Value::Alike { like, .. } if *like == name);
            (s.setup.values).retain(|other, value| *other != name && !is_like(value));
        })
    })
}
