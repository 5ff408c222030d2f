//! Generates a schedule that the subject can run and the model can judge.

mod setup;
mod steps;
mod theme;

use std::collections::{BTreeMap, HashSet};

use super::complete;
use crate::{
    adapter::runtime::{Capabilities, Ending, Feature, Kind},
    engine::{needs, routes},
    family::Model,
    fuzz::choices::Choices,
    role,
    scenario::schedule::{
        Action, Begin, CardVerb, List, Place, Schedule, Setup, Shape, Step, Template,
    },
};
use theme::Themes;

/// Case number `index` of a search.
///
/// A subject that runs `in_process` may be root, and so is given no unreadable files.
pub(super) fn schedule(
    mut choices: Choices,
    capabilities: &Capabilities,
    in_process: bool,
    index: u64,
) -> Schedule {
    let mut generator = Generator {
        themes: Themes::choose(&mut choices, capabilities, index),
        choices,
        capabilities,
        in_process,
        shapes: BTreeMap::new(),
        serial: 0,
    };
    let mut setup = generator.setup();
    let steps = generator.steps(&setup);
    setup.values = generator.shapes;
    complete::with_controls(Schedule { setup, steps }, capabilities)
}

struct Generator<'a, 'd> {
    choices: Choices<'d>,
    capabilities: &'a Capabilities,
    in_process: bool,
    themes: Themes,
    shapes: BTreeMap<String, Shape>,
    serial: u32,
}

impl Generator<'_, '_> {
    fn steps(&mut self, setup: &Setup) -> Vec<Step> {
        /// Many proposals do not fit the moment, and are dropped.
        const TRIES_PER_STEP: usize = 8;
        let length = match self.feature(Feature::SlowStart) {
            true => 24 + self.choices.below(13),
            false => 12 + self.choices.below(13),
        };
        let mut model = Model::new(setup);
        let (mut steps, mut tested) = (Vec::new(), HashSet::new());
        // After a change of who is there comes a look, or the change would teach nothing.
        let mut owes_look = false;
        for _ in 0..length * TRIES_PER_STEP {
            if steps.len() >= length || self.choices.is_spent() {
                break;
            }
            let changes = self.choices.chance(if owes_look { 30 } else { 55 });
            let proposal = if changes {
                self.change(&model, setup)
                    .filter(|action| self.admits(&model, action))
            } else if self.themes.together && self.choices.chance(25) {
                self.together(&model)
            } else {
                self.telling_look(&model, &mut tested)
            };
            if let Some(action) = proposal {
                model.apply(&action);
                let sequel = self.sequel(&model, &action);
                steps.push(Step::from(action));
                for action in sequel {
                    model.apply(&action);
                    steps.push(Step::from(action));
                }
                owes_look = changes;
            }
        }
        steps
    }

    /// On a slow subject, a worker's new child tries the card at once, and both end. If that
    /// leaks, the card is spoiled, and more steps with this worker would be wasted.
    fn sequel(&self, model: &Model, action: &Action) -> Vec<Action> {
        let Action::Begin(child) = action else {
            return Vec::new();
        };
        let is_worker = |name: &&String| {
            model
                .open()
                .any(|a| a.begin.name == **name && a.begin.kind == Kind::Worker)
        };
        let worker = child.parent.as_ref().filter(is_worker);
        let (Some(worker), true) = (
            worker,
            self.feature(Feature::SlowStart) && !child.cannot_start,
        ) else {
            return Vec::new();
        };
        let attempt = Action::Card {
            at: Place {
                activity: Some(child.name.clone()),
                ..Place::default()
            },
            verb: CardVerb::Complete,
            card: None,
        };
        let end = |name: &String| Action::End {
            activity: name.clone(),
            how: Ending::Finish,
        };
        match self.admits(model, &attempt) {
            true => vec![attempt, end(&child.name), end(worker)],
            false => Vec::new(),
        }
    }

    /// Draws a few looks, and prefers one that puts a rule to the test in a new way.
    fn telling_look(
        &mut self,
        model: &Model,
        tested: &mut HashSet<(&'static str, &'static str)>,
    ) -> Option<Action> {
        const DRAWS: usize = 4;
        let mut fallback = None;
        for _ in 0..DRAWS {
            let Some(action) = self.look(model).filter(|action| self.admits(model, action)) else {
                continue;
            };
            let before = tested.len();
            let rules = model
                .expect(&action)
                .into_iter()
                .flatten()
                .filter_map(|check| check.rule);
            tested.extend(rules.map(|rule| (rule.id, action.verb())));
            if tested.len() > before {
                return Some(action);
            }
            fallback.get_or_insert(action);
        }
        fallback
    }

    /// Whether the subject declares what `action` needs, and the model can judge it.
    fn admits(&self, model: &Model, action: &Action) -> bool {
        let kind_of = |name: Option<&str>| {
            let found = model
                .open()
                .find(|open| Some(open.begin.name.as_str()) == name);
            found.map(|open| open.begin.kind)
        };
        let declared = match action {
            Action::Begin(begin) => {
                let same = model
                    .open()
                    .filter(|open| open.begin.kind == begin.kind)
                    .count();
                needs::of_begin(begin, kind_of(begin.parent.as_deref()), self.capabilities).is_ok()
                    && needs::has_room(self.capabilities, begin.kind, same, model.open().count())
            }
            _ => routes::of(action, kind_of(action.activity()), self.capabilities)
                .iter()
                .any(|r| r.missing.is_none()),
        };
        declared && model.expect(action).is_some()
    }

    fn feature(&self, feature: Feature) -> bool {
        self.capabilities.features.contains(&feature)
    }

    fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    fn fresh(&mut self, prefix: &str, shape: Shape) -> Template {
        let name = format!("{prefix}-{}", self.next_serial());
        if shape != Shape::Opaque {
            self.shapes.insert(name.clone(), shape);
        }
        Template::to(&name)
    }
}

/// `count` chats, all open, that read at the same moment and then start children in batches.
/// `None` if the subject cannot hold so many, or take steps together.
pub(super) fn stress(count: usize, capabilities: &Capabilities) -> Option<Schedule> {
    /// One chat in so many starts a child.
    const SPAWNERS: usize = 20;
    let names: Vec<_> = (1..=count).map(|number| format!("chat-{number}")).collect();
    let begin = |name: &String| {
        Step::from(Action::Begin(Box::new(Begin {
            name: name.clone(),
            kind: Kind::Chat,
            conversation: Some(name.clone()),
            ..Begin::default()
        })))
    };
    let at = |name: &String| Place {
        activity: Some(name.clone()),
        ..Place::default()
    };
    let read = |name| {
        Step::from(Action::Read {
            at: at(name),
            name: role::CHAT.to_owned(),
        })
    };
    let spawn = |name| {
        Step::from(Action::Run {
            at: at(name),
            list: List::Terminal,
        })
    };
    let mut steps: Vec<_> = names.iter().map(begin).collect();
    steps.push(Action::Together(names.iter().map(read).collect()).into());
    steps.push(Action::Together(names.iter().step_by(SPAWNERS).map(spawn).collect()).into());
    let schedule = Schedule {
        steps,
        ..Schedule::default()
    };
    needs::of_schedule(&schedule, capabilities).ok()?;
    Some(complete::with_controls(schedule, capabilities))
}
