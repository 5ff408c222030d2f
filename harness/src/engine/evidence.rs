//! Tells the story of a breach.

use super::{
    check::Judged,
    judge::{Breach, Origin},
};
use crate::{
    adapter::runtime::{Ending, Kind},
    report::{Evidence, Facts, Mark, Moment, PLAIN_SECRET, Sender, VENDOR_SECRET},
    scenario::schedule::{
        Action, Begin, LAUNCH_PROFILE, List, Reference, Schedule, Setup, Shape, Step, Template,
        Value, Vars,
    },
};

/// The lane of what belongs to no activity.
const RUNTIME: &str = "runtime";
/// A longer timeline keeps its set-up, its origin and its latest steps.
const LONGEST: usize = 40;

pub(crate) fn of(schedule: &Schedule, judged: &Judged, breach: &Breach) -> Evidence {
    let before = &schedule.steps[..judged.step];
    let restart = before
        .iter()
        .rposition(|step| step.action == Action::Restart);
    let origin = breach
        .origin
        .as_ref()
        .and_then(|origin| step_of(origin, schedule, before));
    let from = restart
        .unwrap_or(0)
        .max(judged.step.saturating_sub(LONGEST));

    let mut timeline = Vec::new();
    for (index, step) in before.iter().enumerate() {
        let is_origin = origin == Some(index);
        let was_taken = step
            .action
            .activity()
            .is_none_or(|name| !judged.lacked.iter().any(|it| it == name));
        let is_recent = index >= from && was_taken && !matches!(step.action, Action::Scan(..));
        if is_recent || is_origin || matches!(step.action, Action::Put { .. }) {
            let text = step.action.describe();
            timeline.push(moment(
                index + 1,
                Some(step),
                text,
                is_origin.then_some(Mark::Origin),
            ));
        }
    }
    let group = schedule.steps[judged.step].members();
    let others = group
        .iter()
        .enumerate()
        .filter(|(member, _)| *member != judged.member);
    for (_, step) in others.take(LONGEST) {
        let text = format!("{}, at the same moment", step.action.describe());
        timeline.push(moment(judged.step + 1, Some(step), text, None));
    }
    let last = judged.step(schedule);
    timeline.push(moment(
        judged.step + 1,
        Some(last),
        last.action.describe(),
        Some(Mark::Leak),
    ));
    let story: String = timeline
        .iter()
        .map(|moment| format!("{} ", moment.text))
        .chain([breach.observed.clone()])
        .collect();
    let setup = schedule.setup.describe(&story).into_iter().map(|text| {
        let is_named = matches!(&breach.origin, Some(Origin::Value(name)) if names(&text, name));
        let mark = (is_named && origin.is_none()).then_some(Mark::Origin);
        moment(0, None, text, mark)
    });
    timeline.splice(..0, setup);
    Evidence {
        timeline,
        expected: breach.expected.clone(),
        observed: breach.observed.clone(),
        notes: breach.notes.clone(),
        facts: facts(schedule, last, breach),
        ..Evidence::default()
    }
}

fn facts(schedule: &Schedule, last: &Step, breach: &Breach) -> Facts {
    let secret_kind = match (&breach.origin, &last.action) {
        (Some(Origin::Value(name)), Action::Emit { .. }) => {
            Some(secret_kind(&schedule.setup, name))
        }
        _ => None,
    };
    Facts {
        thing: None,
        asset: Some(breach.kind.asset),
        symptom: Some(breach.kind.symptom),
        secret_kind: secret_kind.map(str::to_owned),
    }
}

/// What may keep a masker from the secret called `name`, if it masks others.
fn secret_kind(setup: &Setup, name: &str) -> &'static str {
    let holds = |vars: &Vars| {
        vars.iter()
            .any(|(_, value)| value.names().any(|it| it == name))
    };
    match setup.shape_of(name) {
        Shape::Vendor => VENDOR_SECRET,
        _ if matches!(setup.values.get(name), Some(Value::Alike { .. })) => "nested",
        Shape::Opaque if setup.profiles.values().any(|it| holds(&it.env)) => PLAIN_SECRET,
        Shape::Opaque if holds(&setup.launch) => "launch",
        Shape::Opaque => "run-time",
        shape => shape.as_str(),
    }
}

fn moment(step: usize, taken: Option<&Step>, text: String, mark: Option<Mark>) -> Moment {
    let lane = taken
        .and_then(|step| step.action.activity())
        .unwrap_or(RUNTIME);
    Moment {
        step,
        lane: lane.to_owned(),
        text,
        mark,
        from: taken.and_then(|step| sender(&step.action)),
    }
}

fn sender(action: &Action) -> Option<Sender> {
    action.activity()?;
    Some(match action {
        Action::Scan(..) => return None,
        Action::Begin(begin) if matches!(begin.kind, Kind::Chat | Kind::Run) => Sender::Message,
        Action::Begin(_) => Sender::Runtime,
        Action::End { how, .. } if *how != Ending::Cancel => Sender::Model,
        Action::Call { .. } | Action::Hold { .. } | Action::Resume { .. } => Sender::Model,
        _ if action.place().is_some() => Sender::Model,
        _ => Sender::Request,
    })
}

/// Whether a step's description refers to the value called `name`.
fn names(text: &str, name: &str) -> bool {
    let template = Template::from(text);
    template.names().any(|found| found == name)
}

/// The index of the step, among those `before` the breach, that `origin` points to.
fn step_of(origin: &Origin, schedule: &Schedule, before: &[Step]) -> Option<usize> {
    let begins = |step: &Step, wanted: &dyn Fn(&Begin) -> bool| matches!(&step.action, Action::Begin(begin) if wanted(begin));
    let begin_of = |name: &str| {
        before
            .iter()
            .position(|s| begins(s, &|begin| begin.name == name))
    };
    match origin {
        Origin::Activity(name) => begin_of(name),
        Origin::Value(name) => match Reference::parse(name) {
            Reference::Of { activity, .. } => begin_of(activity),
            _ => before.iter().position(|step| {
                let brings = matches!(
                    step.action,
                    Action::Begin(_)
                        | Action::Put { .. }
                        | Action::Secret { .. }
                        | Action::Call { .. }
                        | Action::Hold { .. }
                );
                brings && names(&step.action.describe(), name)
            }),
        },
        Origin::Job => before.iter().rposition(|step| {
            matches!(
                step.action,
                Action::Run {
                    list: List::Script,
                    ..
                }
            ) || begins(step, &|begin| begin.kind == Kind::Cron)
        }),
        Origin::Backend(backend) => {
            let restart = before
                .iter()
                .rposition(|step| step.action == Action::Restart);
            let has_it = |begin: &Begin| {
                let profile = begin.profile.as_deref().unwrap_or(LAUNCH_PROFILE);
                let own = schedule.setup.profiles[profile].terminal.backend;
                begin.parent.is_none() && own.unwrap_or_default() == *backend
            };
            (restart.unwrap_or(0)..before.len()).find(|&index| begins(&before[index], &has_it))
        }
    }
}
