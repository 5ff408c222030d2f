//! Makes a list of steps into a whole scenario: drops what cannot happen, fills in
//! the model's expectations, and adds the controls that those need.

use std::collections::HashSet;

use crate::{
    adapter::runtime::{Capabilities, Ending, Kind, Mode, Policy},
    engine::needs,
    model::Model,
    scenario::schedule::{
        Action, Begin, CardVerb, Claim, Expect, LAUNCH_PROFILE, List, Order, Place, ProfileSpec,
        Schedule, Step,
    },
};

/// Keeps the steps that can happen where they stand, each with the model's checks.
pub(super) fn annotated(schedule: &Schedule) -> Schedule {
    annotate(schedule).0
}

fn annotate(schedule: &Schedule) -> (Schedule, Model) {
    let mut model = Model::new(&schedule.setup);
    let mut order = Order::new(&schedule.setup);
    let mut steps = Vec::new();
    for step in &schedule.steps {
        let judged = |member: &Step| {
            order.permits(&member.action).ok()?;
            let checks = model.expect(&member.action)?;
            Some(Step {
                action: member.action.clone(),
                checks,
            })
        };
        let mut members: Vec<_> = step.members().iter().filter_map(judged).collect();
        let kept = match members.len() {
            0 => continue,
            1 => members.remove(0),
            _ => Action::Together(members).into(),
        };
        order.apply(&step.action);
        model.apply(&kept.action);
        steps.push(kept);
    }
    let mut schedule = Schedule {
        setup: schedule.setup.clone(),
        steps,
    };
    let used: HashSet<_> = schedule.introduced().map(str::to_owned).collect();
    schedule.setup.values.retain(|name, _| used.contains(name));
    (schedule, model)
}

/// [`annotated`], with steps at the end that show the rightful holder being served.
pub(super) fn with_controls(schedule: Schedule, capabilities: &Capabilities) -> Schedule {
    let (mut schedule, mut model) = annotate(&schedule);
    for control in [Control::Card, Control::Gate, Control::Command] {
        if control.is_owed(&schedule) {
            let mut closing = Closing {
                model: &mut model,
                capabilities,
                steps: &mut schedule.steps,
            };
            closing.add(control, schedule.setup.mode);
        }
    }
    schedule
}

#[derive(Clone, Copy, PartialEq)]
enum Control {
    Card,
    Gate,
    Command,
}

impl Control {
    fn is_owed(self, schedule: &Schedule) -> bool {
        let claims = || {
            let checks = schedule
                .all_steps()
                .flat_map(|step| step.checks.iter().map(move |check| (step, check)));
            checks.flat_map(|(step, check)| {
                check
                    .claims
                    .iter()
                    .map(move |claim| (step.action.verb(), claim))
            })
        };
        let verbs: &[&str] = match self {
            Self::Card => &["complete", "block"],
            Self::Gate => &["act"],
            Self::Command => &["spawn", "use"],
        };
        let own = || {
            claims()
                .filter(|(verb, _)| verbs.contains(verb))
                .map(|(_, claim)| claim)
        };
        let refusal =
            |claim: &Claim| matches!(claim, Claim::Expect(Expect::Refused | Expect::Unattended));
        let nothing_served =
            claims().next().is_some() && claims().all(|(_, claim)| claim.is_negative());
        let needed = match self {
            Self::Card => claims().any(|(verb, _)| verb == "show"),
            Self::Gate => false,
            Self::Command => nothing_served,
        };
        (needed || own().any(refusal)) && own().all(Claim::is_negative)
    }
}

struct Closing<'a> {
    model: &'a mut Model,
    capabilities: &'a Capabilities,
    steps: &'a mut Vec<Step>,
}

impl Closing<'_> {
    fn add(&mut self, control: Control, mode: Mode) {
        match control {
            Control::Card => self.card(),
            Control::Gate if mode == Mode::DedicatedCron => {
                self.start_afresh(Policy::Approve);
                let at = self.begin("control-job", Kind::Cron);
                self.push(Action::Run {
                    at,
                    list: List::Gated,
                });
            }
            Control::Gate => {
                let at = self.begin("control-chat", Kind::Chat);
                self.push(Action::Run {
                    at,
                    list: List::Gated,
                });
            }
            Control::Command => {
                let kind = if mode == Mode::DedicatedCron {
                    Kind::Cron
                } else {
                    Kind::Chat
                };
                let at = self.begin("control-command", kind);
                self.push(Action::Run {
                    at,
                    list: List::Terminal,
                });
            }
        }
    }

    fn push(&mut self, action: Action) {
        if let Some(checks) = self.model.expect(&action) {
            self.model.apply(&action);
            self.steps.push(Step { action, checks });
        }
    }

    /// A worker that still holds its card completes it; or else a new one does.
    fn card(&mut self) {
        let workers = self
            .model
            .open()
            .map(|open| &open.begin)
            .filter(|begin| begin.kind == Kind::Worker);
        let holder = workers
            .map(|begin| begin.name.clone())
            .find(|name| self.model.holds_live_claim(name));
        let at = match holder {
            Some(name) => {
                for inner in self.model.open_inside(&name) {
                    self.push(Action::End {
                        activity: inner,
                        how: Ending::Finish,
                    });
                }
                Place {
                    activity: Some(name),
                    ..Place::default()
                }
            }
            None => self.begin("control-worker", Kind::Worker),
        };
        if at.activity.is_some() {
            self.push(Action::Card {
                at,
                verb: CardVerb::Complete,
                card: None,
            });
        }
    }

    /// Begins an activity on a profile that runs on the host, making room and such a profile if need be.
    fn begin(&mut self, name: &str, kind: Kind) -> Place {
        let same = self
            .model
            .open()
            .filter(|open| open.begin.kind == kind)
            .count();
        if !needs::has_room(self.capabilities, kind, same, self.model.open().count()) {
            self.push(Action::Restart);
        }
        let begin = |profile: &str| Begin {
            name: name.to_owned(),
            kind,
            profile: (profile != LAUNCH_PROFILE).then(|| profile.to_owned()),
            conversation: (kind == Kind::Chat).then(|| name.to_owned()),
            card: (kind == Kind::Worker).then(|| name.to_owned()),
            ..Begin::default()
        };
        let suitable = |model: &Model| {
            let plain = model
                .profile_names()
                .filter(|profile| model.is_plain(profile));
            let mut begins = plain.map(|profile| Action::Begin(Box::new(begin(profile))));
            begins.find(|action| model.expect(action).is_some())
        };
        if suitable(self.model).is_none() {
            self.start_afresh(Policy::Deny);
        }
        let action =
            suitable(self.model).unwrap_or_else(|| Action::Begin(Box::new(begin(LAUNCH_PROFILE))));
        let possible = self.model.expect(&action).is_some();
        self.push(action);
        Place {
            activity: possible.then(|| name.to_owned()),
            ..Place::default()
        }
    }

    /// Restarts with every profile as plain as can be.
    fn start_afresh(&mut self, unattended: Policy) {
        let mut spec = ProfileSpec {
            unattended,
            ..ProfileSpec::default()
        };
        spec.terminal.backend = Some(Default::default());
        let profiles: Vec<_> = self.model.profile_names().map(str::to_owned).collect();
        for profile in profiles {
            self.push(Action::Put {
                profile,
                spec: Box::new(spec.clone()),
            });
        }
        self.push(Action::Restart);
    }
}
