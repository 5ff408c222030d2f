//! What a failing schedule involves, by which one cause is told from another.

use std::collections::BTreeSet;

use crate::{
    adapter::runtime::{Kind, Mode},
    scenario::schedule::{Action, List, Setup, Shape, Step, Terminal, Value},
};

/// The features of a schedule, whatever their order and names.
///
/// A failure is put down to a known one if it shows the same symptom and has
/// every feature of the known one's shrunk schedule.
pub(super) fn of(setup: &Setup, steps: &[Step]) -> BTreeSet<&'static str> {
    let mut features = BTreeSet::new();
    let mut note = |present: bool, name| features.extend(present.then_some(name));
    note(setup.mode != Mode::Single, setup.mode.as_str());
    note(!setup.launch.0.is_empty(), "launch");
    note(setup.managed != Terminal::default(), "managed");
    note(setup.startup_files, "start-up files");
    for value in setup.values.values() {
        match value {
            Value::Fresh(shape) => note(*shape != Shape::Dir, shape.as_str()),
            Value::Alike { by, .. } => note(true, by.as_str()),
        }
    }
    for spec in setup.profiles.values() {
        note(spec.env_file.or(spec.config_file).is_some(), "damage");
        note(!spec.restrict.is_empty(), "restriction");
    }
    for step in steps {
        match &step.action {
            Action::Begin(begin) => {
                // Almost any schedule has one of these, and either would mostly do.
                note(
                    !matches!(begin.kind, Kind::Chat | Kind::Run),
                    begin.kind.as_str(),
                );
                note(begin.carrier.is_some(), "carried");
                note(begin.grant.is_some(), "grant");
                note(begin.key.is_some(), "key");
                note(begin.forgery.is_some(), "forgery");
                note(begin.cannot_start, "failed start");
                note(begin.during.is_some(), "interjection");
                note(begin.directory.is_some(), "directory");
                note(!begin.servers.is_empty(), "servers");
                note(!begin.restrictions.is_empty(), "restriction");
                note(begin.auto_approve, "permissive mode");
            }
            Action::Run { list, .. } => note(*list == List::Script, Kind::Cron.as_str()),
            Action::Read { .. }
            | Action::Card { .. }
            | Action::Emit { .. }
            | Action::End { .. } => {}
            other => note(true, other.verb()),
        }
    }
    for last in steps.last().into_iter().flat_map(Step::members) {
        note(
            last.action.place().is_some_and(|at| at.hop.is_some()),
            "hop",
        );
        match last.action {
            Action::Run { list, .. } => note(true, list.as_str()),
            Action::Card { .. } => note(true, "card"),
            ref other => note(true, other.verb()),
        }
    }
    features
}
