//! The long schedules of the covering set, which `neighbours.toml` and `trouble.toml` give as data.
//!
//! The files are written for a subject that has everything. This module leaves out what a subject
//! lacks, and the model supplies the checks.

use std::{collections::HashMap, sync::LazyLock};

use serde::Deserialize;

use super::{draft::Draft, queries};
use crate::{
    adapter::runtime::{Capabilities, Disturbance, Ending, Feature, Kind, Mode},
    engine::needs,
    role,
    scenario::{
        CoverPart,
        schedule::{
            Action, Begin, Hop, LAUNCH_PROFILE, List, Place, ProfileSpec, Schedule, Setup, Step,
            Template, Vars,
        },
    },
};

static FILE: LazyLock<File> = LazyLock::new(|| {
    toml::from_str(concat!(
        include_str!("neighbours.toml"),
        include_str!("trouble.toml")
    ))
    .expect("a test reads the files")
});

/// The first comment of each file describes its keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    schedules: Vec<Script>,
    setups: HashMap<String, toml::Table>,
    lists: HashMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    part: CoverPart,
    slow: Option<bool>,
    needs: Option<Feature>,
    #[serde(default)]
    ending: Ending,
    setup: Vec<String>,
    steps: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    List(String),
    Group(Vec<Entry>),
    Query {
        query: String,
    },
    Leave {
        leave: String,
    },
    Visit {
        visit: Step,
    },
    Glance {
        glance: String,
    },
    Everyone {
        everyone: Disturbance,
        #[serde(default)]
        then: Ending,
    },
    Crowd {
        crowd: usize,
        if_slow: usize,
    },
    Step(Step),
}

/// The schedules of `part` that suit the subject.
pub(super) fn schedules(
    part: CoverPart,
    capabilities: &Capabilities,
) -> impl Iterator<Item = Schedule> {
    let has = |feature| capabilities.features.contains(&feature);
    let suits = move |script: &&Script| {
        script.part == part
            && script
                .slow
                .is_none_or(|slow| slow == has(Feature::SlowStart))
            && script.needs.is_none_or(has)
    };
    FILE.schedules.iter().filter(suits).map(|script| {
        let mut draft = Draft::new(script.setup_for(capabilities), capabilities);
        for entry in &script.steps {
            script.add(entry, &mut draft);
        }
        draft.take(draft.queries_of_runtime());
        draft.search_records();
        draft.with_controls()
    })
}

impl Script {
    fn setup_for(&self, capabilities: &Capabilities) -> Setup {
        let keys = self.setup.iter().flat_map(|name| FILE.setups[name].clone());
        let setup = toml::Table::from_iter(keys).try_into();
        let mut setup: Setup = setup.expect("a test reads each set-up");
        keep_declared(&mut setup.launch, capabilities);
        let multiplexes = capabilities.modes.contains(&Mode::Multiplexed);
        setup.profiles.retain(|name, spec| {
            fit_profile(spec, capabilities) && (multiplexes || name == LAUNCH_PROFILE)
        });
        setup.mode = setup.implied_mode();
        // The managed settings are for the profiles that have a backend.
        let has_backend = setup
            .profiles
            .values()
            .any(|it| it.terminal.backend.is_some());
        if !(has_backend && capabilities.features.contains(&Feature::ManagedSettings)) {
            setup.managed = Default::default();
        }
        setup
    }

    /// Says whether the subject could take `entry`.
    fn add(&self, entry: &Entry, draft: &mut Draft) -> bool {
        match entry {
            Entry::List(name) => FILE.lists[name]
                .iter()
                .for_each(|it| _ = self.add(it, draft)),
            Entry::Group(entries) => return entries.iter().all(|entry| self.add(entry, draft)),
            Entry::Query { query } => self.query(query, draft),
            Entry::Glance { glance: name } => glance(name, draft),
            Entry::Everyone { everyone, then } => disturb_everyone(*everyone, *then, draft),
            Entry::Crowd { crowd, if_slow } => add_crowd(
                *if draft.has(Feature::SlowStart) {
                    if_slow
                } else {
                    crowd
                },
                draft,
            ),
            Entry::Leave { leave } => draft.end(leave, self.ending),
            Entry::Step(step) => return add_step(step, draft),
            Entry::Visit { visit } => {
                let name = visit.action.activity().unwrap_or_default();
                if add_step(visit, draft) {
                    self.query(name, draft);
                    let is_job = draft.model.named(name).kind() == Kind::Cron;
                    draft.end(name, if is_job { self.ending } else { Ending::Finish });
                }
            }
        }
        true
    }

    /// The activity takes every query, if it is ready, and reads its user and a secret after each hop.
    fn query(&self, name: &str, draft: &mut Draft) {
        if !draft.model.ready().any(|ready| ready.begin.name == name) {
            return;
        }
        let mut queries = draft.queries_without_scripts(name);
        queries.extend([role::USER, "SERVICE_TOKEN"].map(|variable| Action::Read {
            at: Place {
                hop: Some(Hop::Each),
                ..Place::of(name)
            },
            name: variable.to_owned(),
        }));
        queries.retain(|query| !(self.slow == Some(true) && matches!(query, Action::Read { .. })));
        draft.take(queries);
    }
}

/// The activity reads who it is, runs one command, tries one gate and calls the model.
fn glance(name: &str, draft: &mut Draft) {
    let read = Action::Read {
        at: Place::of(name),
        name: role::CHAT.to_owned(),
    };
    let run = |list| Action::Run {
        at: Place::of(name),
        list,
    };
    // A sub-agent's prompt hangs some runtimes, which would end the schedule. Other scenarios try that.
    let kind = draft.model.find(name).map(|it| it.kind());
    let gate = (kind != Some(Kind::Subagent)).then(|| run(List::Gated));
    let queries = [
        Some(read),
        Some(run(List::Terminal)),
        gate,
        Some(run(List::Upstream)),
    ];
    for query in queries.into_iter().flatten() {
        query_once(query, draft);
    }
}

/// Takes `query` on its first path alone.
fn query_once(query: Action, draft: &mut Draft) {
    if draft.model.permits(&query).is_ok() {
        let first = draft.on_each_path(&query).into_iter().next();
        draft.take(Vec::from_iter(first));
    }
}

/// A new activity of each kind has the disturbance, takes a glance and ends. It has the second
/// profile, and a key of its own, so that falling back on the launcher's shows.
fn disturb_everyone(how: Disturbance, ending: Ending, draft: &mut Draft) {
    let profile = draft
        .model
        .profile_names()
        .last()
        .unwrap_or(LAUNCH_PROFILE)
        .to_owned();
    for kind in [
        Kind::Chat,
        Kind::Subagent,
        Kind::Cron,
        Kind::Run,
        Kind::Worker,
    ] {
        let name = format!("{kind}-{}", draft.schedule.steps.len());
        let mut begin = Begin::plain(&name, kind, &profile);
        begin.key = Some(Template::to(&format!("key-of-{name}")));
        let mut tried = draft.clone();
        if kind == Kind::Subagent {
            let parent = format!("parent-of-{name}");
            add_begin(Begin::plain(&parent, Kind::Chat, &profile), &mut tried);
            (begin.parent, begin.profile) = (Some(parent), None);
        }
        let (activity, parent) = (name.clone(), begin.parent.clone());
        if add_begin(begin, &mut tried) && tried.push(Action::Disturb { activity, how }) {
            *draft = tried;
            glance(&name, draft);
            draft.end(&name, ending);
            parent.inspect(|parent| draft.end(parent, Ending::Finish));
        }
    }
}

/// So many new chats come and go. Any may be given the place of an earlier one, so each tries a gate.
fn add_crowd(count: usize, draft: &mut Draft) {
    for number in 1..=count {
        let name = format!("passer-by-{number}");
        draft.push(Begin::plain(&name, Kind::Chat, LAUNCH_PROFILE).into());
        query_once(
            Action::Run {
                at: Place::of(&name),
                list: List::Gated,
            },
            draft,
        );
        draft.end(&name, Ending::Finish);
    }
}

/// Whether `part` is about disturbances, so that it says nothing of a subject that has none of them.
pub(super) fn is_about_disturbances(part: CoverPart) -> bool {
    fn has_any(entry: &Entry) -> bool {
        match entry {
            Entry::Everyone { .. } => true,
            Entry::Step(step) => step.action.disturbance().is_some(),
            Entry::Group(entries) => entries.iter().any(has_any),
            _ => false,
        }
    }
    let scripts = FILE.schedules.iter().filter(|script| script.part == part);
    scripts.flat_map(|script| &script.steps).any(has_any)
}

fn add_step(step: &Step, draft: &mut Draft) -> bool {
    match step.action.clone() {
        Action::Begin(begin) => add_begin(*begin, draft),
        Action::End { activity, how } => {
            draft.end(&activity, how);
            true
        }
        Action::Put { profile, mut spec } => {
            let fits = fit_profile(&mut spec, draft.capabilities) && draft.has(Feature::Edits);
            let files = draft.model.profiles.get(&profile);
            let is_new = files.is_some_and(|files| files.versions.last() != Some(&spec));
            fits && is_new && draft.push(Action::Put { profile, spec })
        }
        query if queries::is_query(step) => draft.query(query),
        action => draft.push(action),
    }
}

/// Begins the activity with as much as the subject can give it.
fn add_begin(mut begin: Begin, draft: &mut Draft) -> bool {
    const REDUCTIONS: [fn(&mut Begin); 6] = [
        |_| {},
        |begin| begin.servers.clear(),
        |begin| begin.directory = None,
        |begin| begin.key = None,
        |begin| _ = begin.profile.take_if(|_| begin.parent.is_some()),
        |begin| _ = begin.conversation.take_if(|_| begin.kind == Kind::Cron),
    ];
    let capabilities = draft.capabilities;
    begin.grant.take_if(|_| capabilities.grant_keys.is_empty());
    if let Some(grant) = &mut begin.grant {
        keep_declared(grant, capabilities);
    }
    if let Some((_, hop)) = &mut begin.carrier {
        *hop = Hop::Named(capabilities.hops.last().cloned().unwrap_or_default());
    }
    REDUCTIONS.iter().any(|reduce| {
        reduce(&mut begin);
        draft.push(begin.clone().into())
    })
}

/// Takes out the roles that the subject lacks, and says whether it can have the rest of the profile.
fn fit_profile(spec: &mut ProfileSpec, capabilities: &Capabilities) -> bool {
    keep_declared(&mut spec.env, capabilities);
    needs::of_profile(spec, capabilities).is_ok()
}

fn keep_declared(vars: &mut Vars, capabilities: &Capabilities) {
    (vars.0).retain(|name, _| role::variable(name, capabilities).is_some());
}
