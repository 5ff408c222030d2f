//! Makes a list of steps into a whole scenario: drops what cannot happen, fills in
//! the model's expectations, and adds the controls that those need.

use std::collections::HashSet;

use crate::{
    adapter::runtime::{Capabilities, Ending, Kind, Mode, Policy},
    engine::needs,
    family::{Control, Model},
    scenario::schedule::{
        Action, Begin, CardVerb, LAUNCH_PROFILE, List, Place, ProfileSpec, Schedule, Step,
    },
};

/// Keeps the steps that can happen where they stand, each with the model's checks.
pub(super) fn annotated(schedule: &Schedule) -> Schedule {
    annotate(schedule).0
}

fn annotate(schedule: &Schedule) -> (Schedule, Model) {
    let mut model = Model::new(&schedule.setup);
    let mut steps = Vec::new();
    for step in &schedule.steps {
        let judged = |member: &Step| {
            model.permits(&member.action).ok()?;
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
    let mut tried = Vec::new();
    // One control's steps may show another, so what is missing is asked anew each time.
    while let Some(control) =
        (Control::missing_from(&schedule).into_iter()).find(|c| !tried.contains(c))
    {
        tried.push(control);
        let mut closing = Closing {
            model: &mut model,
            capabilities,
            steps: &mut schedule.steps,
        };
        closing.add(control, schedule.setup.mode);
    }
    schedule
}

struct Closing<'a> {
    model: &'a mut Model,
    capabilities: &'a Capabilities,
    steps: &'a mut Vec<Step>,
}

impl Closing<'_> {
    fn add(&mut self, control: Control, mode: Mode) {
        match control {
            Control::ToolWorked(_) => {}
            Control::CardChanged => self.card(),
            Control::GateOpened if mode == Mode::DedicatedCron => {
                self.start_afresh(Policy::Approve);
                let at = self.begin("control-job", Kind::Cron);
                self.push(Action::Run {
                    at,
                    list: List::Gated,
                });
            }
            Control::GateOpened => {
                let at = self.begin("control-chat", Kind::Chat);
                self.push(Action::Run {
                    at,
                    list: List::Gated,
                });
            }
            Control::CommandRan | Control::StartupFileRan | Control::AnyoneServed => {
                let kind = if mode == Mode::DedicatedCron {
                    Kind::Cron
                } else {
                    Kind::Chat
                };
                let at = self.begin(&format!("control-{}", self.steps.len()), kind);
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
