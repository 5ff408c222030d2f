//! The body of a runtime scenario: a set-up, and steps whose order is the schedule.

mod check;
mod describe;
mod file;
mod print;
mod read;
mod setup;
mod shape;
mod step;
mod template;
mod tool;
mod validate;

pub(crate) use check::{Check, Claim, Expect, Wanted};
pub(crate) use file::File;
pub(crate) use setup::{
    Backend, Damage, LAUNCH_PROFILE, PLACEHOLDERS, ProfileSpec, Setup, Terminal, Vars,
};
pub(crate) use shape::{Likeness, Shape, Value};
pub(crate) use step::{
    Action, Begin, CardVerb, Cut, CutPattern, Emit, Form, Hop, List, Place, Scan, Step,
};
pub(crate) use template::{Reference, Template};
pub(crate) use tool::{Access, ToolUse};

use crate::{adapter::runtime::Tool, rules::Rule};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Schedule {
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
}

impl Schedule {
    /// Every step, with the members of a `together` group in its place.
    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::members)
    }

    pub(crate) fn begins(&self) -> impl Iterator<Item = &Begin> + Clone {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Begin(begin) => Some(&**begin),
            _ => None,
        })
    }

    /// Every version of every profile, with its name: the first ones, then the edits.
    pub(crate) fn profile_versions(&self) -> impl Iterator<Item = (&str, &ProfileSpec)> {
        let edits = self.steps.iter().filter_map(|step| match &step.action {
            Action::Put { profile, spec } => Some((profile, &**spec)),
            _ => None,
        });
        let versions = self.setup.profiles.iter().chain(edits);
        versions.map(|(name, spec)| (name.as_str(), spec))
    }

    /// Whether the step at `index` is an edit that only the restart after it will read.
    pub(crate) fn edits_offline(&self, index: usize) -> bool {
        let mut later = self.steps[index..].iter().map(|step| &step.action);
        later.find(|action| !matches!(action, Action::Put { .. })) == Some(&Action::Restart)
    }

    /// The names of the values that go to the subject.
    pub(crate) fn introduced(&self) -> impl Iterator<Item = &str> {
        let files = self.profile_versions().map(|(_, spec)| &spec.env);
        let vars = files.chain([&self.setup.launch]).flat_map(Vars::iter);
        let in_begins = self
            .begins()
            .flat_map(|begin| begin.secrets().chain(&begin.say));
        let in_steps =
            self.steps
                .iter()
                .flat_map(|step| match (&step.action, step.action.call()) {
                    (Action::Secret { value, .. }, _) => [Some(value), None],
                    (_, call) => [
                        call.map(|call| &call.text),
                        call.and_then(|call| call.path.as_ref()),
                    ],
                });
        let values = vars
            .map(|(_, value)| value)
            .chain(in_begins)
            .chain(in_steps.flatten());
        values
            .flat_map(Template::names)
            .chain(self.begins().flat_map(Begin::shaped_ids))
            .chain(self.setting_values())
    }

    /// The names of the values that are some terminal setting.
    pub(crate) fn setting_values(&self) -> impl Iterator<Item = &str> {
        let specs = || self.profile_versions().map(|(_, spec)| spec);
        let in_files = specs()
            .map(|spec| &spec.terminal)
            .chain([&self.setup.managed]);
        let in_vars = specs()
            .map(|spec| &spec.env)
            .chain([&self.setup.launch])
            .flat_map(Vars::iter);
        let in_vars = in_vars
            .filter(|(name, _)| name.starts_with("terminal."))
            .map(|(_, value)| value);
        in_files
            .flat_map(Terminal::templates)
            .chain(in_vars)
            .chain(self.begins().flat_map(|begin| &begin.directory))
            .flat_map(Template::names)
    }

    /// Whether it calls a tool by the runtime's own name, which can do anything that the tool can.
    pub(crate) fn names_tools(&self) -> bool {
        let mut calls = self.all_steps().filter_map(|step| step.action.call());
        calls.any(|call| call.tool == Tool::Named)
    }

    pub(crate) fn rules(&self) -> Vec<&'static Rule> {
        let checks = self.all_steps().flat_map(|step| &step.checks);
        checks.filter_map(|check| check.rule).collect()
    }
}
