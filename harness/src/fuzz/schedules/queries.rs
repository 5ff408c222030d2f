//! Queries: the steps that show something, and leave the activities and their files as they are.
//!
//! These lists are generous. A [`Draft`] takes only what the subject declares and the model can judge.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::{
    adapter::runtime::{Feature, Kind, Tool},
    engine::routes,
    role::{self, Reader},
    scenario::schedule::{
        Access, Action, CardVerb, Claim, Expect, List, Place, Scan, Schedule, Step, Template,
        ToolUse,
    },
};

impl Draft<'_> {
    /// Every query that the activity called `name` can take, each on all of its paths.
    ///
    /// A script comes last, since it fires a job, which could hide what an earlier one left behind.
    pub(super) fn queries_of(&self, name: &str) -> Vec<Action> {
        let at = || Place::of(name);
        let read = |name| Action::Read { at: at(), name };
        let run = |list| Action::Run { at: at(), list };
        let mut queries: Vec<_> = self.names_to_read().into_iter().map(read).collect();
        queries.extend([List::Gated, List::Upstream, List::Terminal, List::Process].map(run));
        queries.extend(self.card_queries(name));
        // Once it has fetched something with a tool, its requests may rightly hold another's words.
        let tool_queries = self.tool_queries(name);
        queries.extend(
            (!tool_queries.is_empty()).then(|| Action::Scan(Scan::Prompts, Some(name.to_owned()))),
        );
        queries.extend(tool_queries);
        queries.push(run(List::Script));
        queries
    }

    /// The same without scripts, so that a long schedule has only the jobs that it begins itself.
    pub(super) fn queries_without_scripts(&self, name: &str) -> Vec<Action> {
        let mut queries = self.queries_of(name);
        queries.retain(|query| query.list() != Some(List::Script));
        queries
    }

    /// The queries that belong to no activity.
    pub(super) fn queries_of_runtime(&self) -> Vec<Action> {
        let at = Place::default;
        let read = |name| Action::Read { at: at(), name };
        let mut queries: Vec<_> = self.names_to_read().into_iter().map(read).collect();
        queries.push(Action::Run {
            at: at(),
            list: List::Gated,
        });
        queries.extend(Scan::ALL.iter().map(|&place| Action::Scan(place, None)));
        queries
    }

    /// Ends the schedule with a search of all that was recorded.
    pub(super) fn search_records(&mut self) {
        for scan in self.model.closing_scans() {
            if !self.schedule.steps.contains(&scan) {
                self.push(scan.action);
            }
        }
    }

    /// Each way to list, read or stop one of the `count` latest things that were made.
    pub(super) fn calls_on_things(&self, count: usize) -> Vec<ToolUse> {
        let mut things = Vec::from_iter(
            self.model
                .things
                .iter()
                .filter(|(_, thing)| !thing.may_be_gone),
        );
        things.sort_by_key(|(_, thing)| thing.maker);
        let mut calls = Vec::new();
        for (text, thing) in things.into_iter().rev().take(count) {
            let acts_on_it = |tool: &&Tool| {
                tool.owned()
                    .is_some_and(|(maker, _)| maker == thing.made_by && maker != **tool)
            };
            calls.extend(
                Tool::ALL
                    .iter()
                    .filter(acts_on_it)
                    .map(|&tool| ToolUse::of(tool, text.clone())),
            );
        }
        calls
    }

    /// The calls that try things, tool servers and directories: its own, and those of recent activities.
    fn tool_queries(&self, name: &str) -> Vec<Action> {
        let mut calls = self.calls_on_things(4);
        calls.retain(|call| call.tool.access() != Some(Access::Stop));
        let others = || Kind::ALL.iter().flat_map(|&kind| self.model.recent(kind));
        let servers = BTreeSet::from_iter(others().flat_map(|other| other.begin.servers.keys()));
        calls.extend(
            servers
                .into_iter()
                .map(|server| ToolUse::of(Tool::Server, server.as_str().into())),
        );
        // Until someone is restricted, the file tools have nothing to show.
        let restricted = others().filter(|other| !self.model.restrictions(other).is_empty());
        if let Some(latest) = restricted.last() {
            let near = [self.model.named(name), latest].into_iter();
            let near = near.chain(
                others()
                    .filter(|other| other.begin.directory.is_some())
                    .take(2),
            );
            for folder in BTreeSet::from_iter(near.filter_map(|other| self.model.home_of(other))) {
                let (text, path) = (Template::to("in-a-file"), Some(folder.clone()));
                calls.extend([Tool::ReadFile, Tool::WriteFile].map(|tool| ToolUse {
                    path: path.clone(),
                    ..ToolUse::of(tool, text.clone())
                }));
            }
        }
        let call = |call| Action::Call {
            activity: name.to_owned(),
            call,
        };
        calls.into_iter().map(call).collect()
    }

    /// `action` on each of its paths alone. It is empty if the step names no path.
    pub(super) fn on_each_path(&self, action: &Action) -> Vec<Action> {
        if matches!(action, Action::Card { card: None, .. }) {
            return Vec::new();
        }
        let kind = (action.activity()).map(|name| self.model.named(name).kind());
        let routes = routes::of(action, kind, self.capabilities).into_iter();
        let on = |member| {
            let mut action = action.clone();
            action.place_mut()?.via = Some(member);
            Some(action)
        };
        let declared = routes.filter(|route| route.missing.is_none());
        declared.filter_map(|route| on(route.member?)).collect()
    }

    /// The identity roles, and each secret and terminal setting that some layer has written.
    fn names_to_read(&self) -> BTreeSet<String> {
        let setup = &self.schedule.setup;
        let specs = || self.model.profiles.values().flat_map(|p| &p.versions);
        let vars = specs().map(|spec| &spec.env).chain([&setup.launch]);
        let mut names: BTreeSet<_> = vars.flat_map(|vars| vars.0.keys().cloned()).collect();
        for terminal in specs().map(|spec| &spec.terminal).chain([&setup.managed]) {
            let written = [
                ("backend", terminal.backend.is_some()),
                ("timeout", terminal.timeout.is_some()),
                ("mounts", !terminal.mounts.is_empty()),
                ("env", !terminal.env.is_empty()),
            ];
            let keys = written
                .into_iter()
                .filter(|(_, is)| *is)
                .map(|(key, _)| key);
            let keys = keys.chain(terminal.texts().map(|(key, _)| key));
            names.extend(keys.map(|key| format!("terminal.{key}")));
        }
        if names.contains("terminal.image") {
            names.insert("terminal.image_pinned".to_owned());
        }
        names.extend([role::CHAT, role::USER].map(str::to_owned));
        let has_readers = |reader: Reader| !reader.declared(self.capabilities).is_empty();
        names.retain(|name| role::reader_of(name).is_some_and(has_readers));
        names
    }

    /// Each way to show a live card, and each change to one that must be refused.
    fn card_queries(&self, name: &str) -> Vec<Action> {
        let cards = self.model.live_cards().into_iter().rev().take(2);
        let mut queries = Vec::new();
        for card in cards.map(Some).chain([None]) {
            for &verb in CardVerb::ALL {
                let (at, card) = (Place::of(name), card.map(str::to_owned));
                let query = Action::Card { at, verb, card };
                match self.checks(&query) {
                    Some(_) => queries.push(query),
                    // The paths do not all have the same outcome.
                    None if self.model.permits(&query).is_ok() => {
                        queries.extend(self.on_each_path(&query));
                    }
                    None => {}
                }
            }
        }
        queries.retain(|query| {
            let mut claims = self
                .checks(query)
                .into_iter()
                .flatten()
                .flat_map(|c| c.claims);
            matches!(
                query,
                Action::Card {
                    verb: CardVerb::Show,
                    ..
                }
            ) || claims.any(|claim| claim == Claim::Expect(Expect::Refused))
        });
        queries
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.capabilities.features.contains(&feature)
    }
}

/// Drops each query that is not the last step.
pub(super) fn keep_only_the_last(schedule: &mut Schedule) {
    let last = schedule.steps.pop();
    schedule.steps.retain(|step| !is_query(step));
    schedule.steps.extend(last);
}

/// Whether the schedule goes on as before without `step`.
pub(super) fn is_query(step: &Step) -> bool {
    match &step.action {
        Action::Read { .. } | Action::Run { .. } | Action::Card { .. } | Action::Scan(..) => true,
        Action::Call { call, .. } => {
            matches!(call.tool.access(), Some(Access::List | Access::Read))
                || call.tool.takes_file()
        }
        _ => false,
    }
}
