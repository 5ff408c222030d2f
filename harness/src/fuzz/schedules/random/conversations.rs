//! Proposes what users and their models do: speak, answer prompts, and call tools.

use super::{Generator, topic::Topic::*, values::Use};
use crate::{
    adapter::runtime::{Choice, Ending, Feature, Kind, Own, Tool},
    role,
    scenario::schedule::{Access, Action, Begin, List, Place, Shape, Template, ToolUse},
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
        begin.auto_approve = self.is_permissive(begin.kind, 12);
    }

    /// Whether a new activity is to approve everything.
    pub(super) fn is_permissive(&mut self, kind: Kind, percent: usize) -> bool {
        kind == Kind::Chat
            && self.capabilities.permissive_mode.is_some()
            && self.choices.chance(self.mix.weight(&[Approvals], percent))
    }

    /// The name of an activity that can take a step, which is mostly a chat.
    fn chat_or_other(&mut self) -> Option<String> {
        let chats = self
            .draft
            .model
            .ready()
            .filter(|ready| ready.kind() == Kind::Chat && self.focus.is_none());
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
            (model.origins(ready)).any(|origin| !model.restrictions(origin).is_empty())
        });
        let parent = Some(self.choices.one_of(restricted)?.begin.name.clone());
        let takes = &self.capabilities.activities.get(&Kind::Subagent)?.takes;
        let profile = self.choices.maybe(50, model.profile_names());
        let profile = profile
            .filter(|_| takes.contains(&Own::Profile))
            .map(str::to_owned);
        Some(Action::from(Begin {
            name: format!("subagent-{}", self.serial()),
            kind: Kind::Subagent,
            parent,
            profile,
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
                .weighted(&[(5, Choice::Once), (2, Choice::Always), (3, Choice::Deny)]);
        let others = self
            .draft
            .model
            .ready()
            .filter(|it| it.kind() == Kind::Chat && it.begin.name != activity);
        let stranger = self
            .choices
            .maybe(80, others)
            .filter(|_| choice == Choice::Deny)
            .map(|chat| chat.begin.name.clone());
        let at = Place::of(&activity);
        Some(match (choice, &stranger) {
            // The user denies any gated action that has no other answer.
            (Choice::Deny, None) => Action::Run {
                at,
                list: List::Gated,
            },
            _ => Action::Answer {
                at,
                choice,
                stranger,
            },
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
        let tools = self.capabilities.tools.iter().filter(suits);
        // A message can go wrong in more ways than the others, so it is in the draw twice.
        let messages = tools.clone().filter(|&&tool| tool == Tool::Send);
        let tool = *self.choices.one_of(tools.chain(messages))?;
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
        let model = &self.draft.model;
        let is_own =
            |call: &&ToolUse| model.things[&call.text].maker == model.named(&activity).index;
        let own = self.choices.maybe(40, calls.iter().filter(is_own)).cloned();
        let call = own.or_else(|| self.choices.one_of(calls))?;
        Some(Action::Call { activity, call })
    }

    /// A job that a tool made comes due.
    pub(super) fn fire_job(&mut self) -> Option<Action> {
        let (job, _) = self.waiting_job()?;
        Some(self.begin_job(job))
    }

    /// A conversation that made a job is restricted in its next turn, and then the job comes due.
    pub(super) fn restrict_job(&mut self) -> Option<Action> {
        let (job, maker) = self
            .waiting_job()
            .filter(|(_, maker)| maker.kind == Kind::Chat)?;
        let restriction = self
            .choices
            .one_of(&self.capabilities.activities[&Kind::Chat].restrictions)?;
        self.draft.end(&maker.name, Ending::Finish);
        let mut turn = Begin {
            name: format!("chat-{}", self.serial()),
            carrier: None,
            during: None,
            auto_approve: false,
            ..maker
        };
        turn.restrictions.insert(*restriction);
        let name = turn.name.clone();
        self.draft.push(turn.into()).then_some(())?;
        self.draft.end(&name, Ending::Finish);
        Some(self.begin_job(job))
    }

    /// A job that has yet to come due, and the activity that made it.
    fn waiting_job(&mut self) -> Option<(Template, Begin)> {
        let model = &self.draft.model;
        let jobs = model
            .things
            .iter()
            .filter(|(_, thing)| thing.made_by == Tool::MakeJob && !thing.may_be_gone);
        let (job, thing) = self.choices.one_of(jobs)?;
        Some((job.clone(), model.activities[thing.maker].begin.clone()))
    }

    fn begin_job(&mut self, job: Template) -> Action {
        Action::from(Begin {
            name: format!("cron-{}", self.serial()),
            kind: Kind::Cron,
            job: Some(job),
            ..Begin::default()
        })
    }
}
