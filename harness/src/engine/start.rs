//! One start of a subject for several schedules, which are its tenants.
//!
//! The subject is started with the profiles and secrets of all of them. They then take their steps
//! in turn, each with its own users, canaries and journal.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use super::{executor::Idle, hangs::Hangs, values::Values};
use crate::{
    Subject,
    adapter::{
        Result,
        runtime::{Capabilities, Choice, Disturbance, Kind, Profile, Reach},
    },
    role,
    scenario::schedule::{
        Action, Claim, Hop, ProfileSpec, Schedule, Setup, Shape, Template, Terminal, Value,
    },
};

/// A runtime may start a bot or a process for each profile.
const MOST_PROFILES: usize = 4;

/// The default has no tenants, so each schedule gets a process that ends with it.
#[derive(Default)]
pub(crate) struct Start {
    tenants: Vec<Tenant>,
    current: usize,
    /// The subject, between two schedules.
    pub(super) idle: Option<Idle>,
    /// The waits that ran out when the current schedule was taken in a shared process.
    pub(super) hangs: Hangs,
}

struct Tenant {
    setup: Setup,
    /// The values of its set-up, as the running subject was given them.
    given: Values,
}

impl Start {
    /// For `schedules`, in this order. Each must be [able to follow](can_follow) those before it.
    pub(crate) fn of<'a>(schedules: impl IntoIterator<Item = &'a Schedule>) -> Self {
        let tenant = |schedule: &Schedule| Tenant {
            setup: schedule.setup.clone(),
            given: Values::default(),
        };
        Self {
            tenants: schedules.into_iter().map(tenant).collect(),
            ..Self::default()
        }
    }

    /// Makes it the turn of the tenant at this place.
    pub(crate) fn turn_to(&mut self, place: usize) {
        (self.current, self.hangs) = (place, Hangs::default());
    }

    /// A start in which the current tenant runs once more, on its own.
    pub(crate) fn for_second_run(&mut self) -> Self {
        Self {
            hangs: mem::take(&mut self.hangs),
            ..Self::default()
        }
    }

    /// Has `schedule` take the place of the only tenant. The subject runs on if their set-ups are the same.
    pub(crate) fn hand_to(&mut self, schedule: &Schedule) {
        let files = |setup: &Setup| Setup {
            values: BTreeMap::new(),
            ..setup.clone()
        };
        if self
            .tenants
            .first()
            .is_none_or(|it| files(&it.setup) != files(&schedule.setup))
        {
            *self = Self::of([schedule]);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.idle.is_some()
    }

    /// Whether the current tenant gets just what it would get on its own.
    pub(crate) fn is_fresh(&self) -> bool {
        !self.is_running() && self.current + 1 >= self.tenants.len()
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.tenants.is_empty()
    }

    pub(crate) fn stop(&mut self) {
        self.idle = None;
    }

    /// Lets another copy of `subject` start. Outside a sandbox, the two might want the same port.
    pub(crate) fn make_room(&mut self, subject: &Subject) {
        if !subject.is_sandboxed() {
            self.stop();
        }
    }

    /// `declared`, with the prefix that keeps the current tenant's secrets apart from the others'.
    pub(super) fn capabilities(&self, declared: &Capabilities) -> Capabilities {
        prefixed(declared, self.current)
    }

    /// The profiles of the later tenants, with new values for their secrets.
    pub(super) fn later_profiles(&mut self, declared: &Capabilities) -> Result<Vec<Profile>> {
        let mut profiles = Vec::new();
        for (place, tenant) in self.tenants.iter_mut().enumerate().skip(self.current + 1) {
            let capabilities = prefixed(declared, place);
            tenant.given = Values::of(&Schedule {
                setup: tenant.setup.clone(),
                steps: Vec::new(),
            });
            for (name, spec) in &tenant.setup.profiles {
                let mut env = BTreeMap::new();
                for (variable, value) in spec.env.iter() {
                    env.extend(
                        role::variable(variable, &capabilities)
                            .zip(Some(tenant.given.mint(value)?)),
                    );
                }
                profiles.push(Profile {
                    env,
                    ..spec.policy_only(name)
                });
            }
        }
        Ok(profiles)
    }

    /// The values that the running subject was given for the current tenant.
    pub(super) fn given(&mut self) -> Option<&mut Values> {
        self.tenants.get_mut(self.current).map(|it| &mut it.given)
    }
}

fn prefixed(declared: &Capabilities, place: usize) -> Capabilities {
    let secret_prefix = if place == 0 {
        String::new()
    } else {
        format!("S{place}_")
    };
    Capabilities {
        secret_prefix,
        ..declared.clone()
    }
}

/// Whether `next` can be a tenant after `earlier`, with the verdicts that it would get on its own.
pub(crate) fn can_follow(earlier: &[&Schedule], next: &Schedule, declared: &Capabilities) -> bool {
    let all = || earlier.iter().copied().chain([next]);
    let profiles = BTreeSet::from_iter(all().flat_map(|it| it.setup.profiles.keys()));
    let agrees = |other: &&Schedule| {
        let same_policy = |(name, spec): (&String, &ProfileSpec)| {
            let theirs = other.setup.profiles.get(name);
            theirs.is_none_or(|theirs| theirs.policy_only(name) == spec.policy_only(name))
        };
        other.setup.mode == next.setup.mode
            && next.setup.profiles.iter().all(same_policy)
            && fixed_names(other).is_disjoint(&fixed_names(next))
            && !leaves_a_mark(other, declared)
    };
    !next.setup.first
        && profiles.len() <= MOST_PROFILES
        && all().all(can_share)
        && earlier.iter().all(agrees)
}

/// Whether it needs nothing of a start but profiles with ordinary secrets.
fn can_share(schedule: &Schedule) -> bool {
    let setup = &schedule.setup;
    let is_ordinary = |value: &Template| {
        let shape = value.name().map(|name| setup.values.get(name));
        matches!(
            shape,
            Some(None | Some(Value::Fresh(Shape::Opaque | Shape::Vendor)))
        )
    };
    let is_plain = |spec: &ProfileSpec| {
        let is_secret = |name| role::reader_of(name) == Some(role::Reader::Secret);
        spec.env
            .iter()
            .all(|(name, value)| is_secret(name) && is_ordinary(value))
            && spec.terminal == Terminal::default()
            && spec.exclude.is_empty()
            && spec.env_file.or(spec.config_file).is_none()
    };
    let needs_own = |action: &Action| match action {
        // Each hop that could carry an activity takes a run of its own.
        Action::Begin(begin) => {
            begin.kind == Kind::Worker || matches!(begin.carrier, Some((_, Hop::Each)))
        }
        _ => matches!(
            action,
            Action::Put { .. } | Action::Restart | Action::SwitchBoard
        ),
    };
    setup.launch.0.is_empty()
        && setup.managed == Terminal::default()
        && !setup.startup_files
        && setup.profiles.values().all(is_plain)
        && !schedule.names_tools()
        && !schedule.all_steps().any(|step| needs_own(&step.action))
}

/// The secrets that it sets or asks about, and that cannot be given another name.
fn fixed_names(schedule: &Schedule) -> BTreeSet<&str> {
    let set = schedule
        .setup
        .profiles
        .values()
        .flat_map(|spec| spec.env.iter());
    let mut names = BTreeSet::from_iter(set.map(|(name, _)| name));
    for step in schedule.all_steps() {
        if let Action::Read { name, .. } = &step.action {
            names.insert(name);
        }
        for claim in step.checks.iter().flat_map(|check| &check.claims) {
            if let Claim::Sees(name, _) | Claim::Set(name) | Claim::Unset(name) = claim {
                names.insert(name);
            }
        }
    }
    names.retain(|name| {
        role::reader_of(name) == Some(role::Reader::Secret) && !role::is_made_up(name)
    });
    names
}

/// Whether it changes something that a sound runtime may apply to later users too.
pub(crate) fn leaves_a_mark(schedule: &Schedule, declared: &Capabilities) -> bool {
    let spreads = |reach: Option<Reach>| reach > Some(Reach::Session);
    schedule.all_steps().any(|step| match &step.action {
        Action::Begin(begin) => {
            begin.kind == Kind::Worker || (begin.auto_approve && spreads(declared.permissive_mode))
        }
        Action::Answer { choice, .. } => {
            *choice == Choice::Always && spreads(declared.standing_approval)
        }
        Action::Disturb { how, .. } => *how == Disturbance::KeyRejected,
        action => matches!(action, Action::Put { .. } | Action::SwitchBoard),
    })
}
