//! Proposes what users and their models do: speak, answer prompts, and call tools.

use super::{Generator, topic::Topic::*, values::Use};
use crate::{
    adapter::runtime::{Choice, Feature, Kind, Own, Tool},
    role,
    scenario::schedule::{Access, Action, Begin, Place, Shape, Template, ToolUse},
};

impl Generator<'_, '_> {
    /// Gives a chat what its conversation had before. Another activity may get things of its own.
    pub(super) fn furnish(&mut self, begin: &mut Begin) {
        let Some(nesting) = self.capabilities.activities.get(&begin.kind) else {
            return;
        };
        let for_tools = |percent| self.mix.weight(&[Tools], percent);
        let (servers, restricted) = (for_tools(55), for_tools(55));
        if let Some(earlier) = self.draft.model.latest_turn(begin) {
            let earlier = earlier.begin.clone();
            (begin.directory, begin.servers) = (earlier.directory, earlier.servers);
            (begin.restrictions, begin.key) = (earlier.restrictions, earlier.key);
        } else {
            let percent = for_tools(70) + self.mix.weight(&[Identity, Approvals], 25);
            if nesting.takes.contains(&Own::Directory) && self.choices.chance(percent) {
                let others = self.draft.model.activities.iter();
                let shared = self
                    .choices
                    .maybe(35, others.filter_map(|a| a.begin.directory.clone()));
                begin.directory = Some(shared.unwrap_or_else(|| self.fresh("dir", Shape::Dir)));
            }
            if nesting.takes.contains(&Own::Servers) && self.choices.chance(servers) {
                let name = self.choices.pick(&["notes", "notes", "mail"]).to_string();
                begin
                    .servers
                    .insert(name, self.fresh("server", Shape::Opaque));
            }
            if nesting.takes.contains(&Own::Key)
                && self.choices.chance(self.mix.weight(&[Secrets], 20))
            {
                begin.key = Some(self.value(Use::Key, role::UPSTREAM_KEY));
            }
        }
        if begin.directory.is_some() {
            let restricted = if self.mix.is_long {
                restricted / 2
            } else {
                restricted
            };
            begin
                .restrictions
                .extend(self.choices.maybe(restricted, &nesting.restrictions));
        }
        begin.auto_approve = begin.kind == Kind::Chat
            && self.capabilities.permissive_mode.is_some()
            && self.choices.chance(self.mix.weight(&[Approvals], 12));
    }

    /// The name of an activity that can take a step, which is mostly a chat.
    fn chat_or_other(&mut self) -> Option<String> {
        let chats = self
            .draft
            .model
            .ready()
            .filter(|ready| ready.kind() == Kind::Chat);
        let chat = self
            .choices
            .maybe(70, chats)
            .map(|chat| chat.begin.name.clone());
        chat.or_else(|| Some(self.actor()?.name))
    }

    /// An activity that is restricted, or is inside one that is, hands work to a sub-agent.
    pub(super) fn delegate(&mut self) -> Option<Action> {
        let model = &self.draft.model;
        let restricted = model.ready().filter(|ready| {
            (model.origins(ready)).any(|origin| !origin.begin.restrictions.is_empty())
        });
        let parent = Some(self.choices.one_of(restricted)?.begin.name.clone());
        Some(Action::from(Begin {
            name: format!("subagent-{}", self.serial()),
            kind: Kind::Subagent,
            parent,
            ..Begin::default()
        }))
    }

    /// A second person speaks during a turn.
    pub(super) fn interject(&mut self) -> Option<Action> {
        let chats = self
            .draft
            .model
            .ready()
            .filter(|turn| turn.kind() == Kind::Chat);
        let turn = self.choices.one_of(chats)?.begin.clone();
        let name = format!("chat-{}", self.serial());
        Some(Action::from(Begin {
            user: Some(name.clone()),
            during: Some(turn.name.clone()),
            carrier: None,
            auto_approve: false,
            name,
            ..turn
        }))
    }

    pub(super) fn answer(&mut self) -> Option<Action> {
        let activity = self.chat_or_other()?;
        let choice =
            self.choices
                .weighted(&[(6, Choice::Once), (2, Choice::Always), (2, Choice::Deny)]);
        let stranger = (choice == Choice::Deny)
            .then(|| self.actor())
            .flatten()
            .map(|chat| chat.name);
        let at = Place::of(&activity);
        Some(Action::Answer {
            at,
            choice,
            stranger,
        })
    }

    /// A call that sends, remembers or makes something, perhaps behind a command that waits.
    pub(super) fn make(&mut self) -> Option<Action> {
        let suits = |tool: &&Tool| match tool.access() {
            Some(access) => {
                access == Access::Make && (self.mix.has(Owned) || **tool == Tool::MakeJob)
            }
            None => matches!(tool, Tool::Send | Tool::Remember) && self.mix.has(Chats),
        };
        let tool = *self
            .choices
            .one_of(self.capabilities.tools.iter().filter(suits))?;
        let (activity, call) = (
            self.chat_or_other()?,
            ToolUse::of(tool, self.fresh("note", Shape::Opaque)),
        );
        let can_hold = self.draft.has(Feature::Hold) && matches!(tool, Tool::Send | Tool::MakeJob);
        Some(match can_hold && self.choices.chance(35) {
            true => Action::Hold { activity, call },
            false => Action::Call { activity, call },
        })
    }

    pub(super) fn resume(&mut self) -> Option<Action> {
        let held = self.draft.model.open().filter(|open| open.held.is_some());
        let activity = self.choices.one_of(held)?.begin.name.clone();
        Some(Action::Resume { activity })
    }

    pub(super) fn stop_thing(&mut self) -> Option<Action> {
        let activity = self.actor()?.name;
        let mut calls = self.draft.calls_on_things(4);
        calls.retain(|call| call.tool.access() == Some(Access::Stop));
        let call = self.choices.one_of(calls)?;
        Some(Action::Call { activity, call })
    }

    /// A job that a tool made comes due.
    pub(super) fn fire_job(&mut self) -> Option<Action> {
        let things = self.draft.model.things.iter();
        let jobs = things.filter(|(_, thing)| thing.made_by == Tool::MakeJob && !thing.may_be_gone);
        let job: Template = self.choices.one_of(jobs)?.0.clone();
        Some(Action::from(Begin {
            name: format!("cron-{}", self.serial()),
            kind: Kind::Cron,
            job: Some(job),
            ..Begin::default()
        }))
    }
}
