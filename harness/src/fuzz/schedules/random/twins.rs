//! Two activities that are alike in all but whose they are, and that take turns.
//!
//! Whatever a runtime files under a key that lacks the user gives one of them what is the other's.
//! Single changes, drawn one by one, seldom set that up.

use super::{Generator, changes::Change, topic::Topic::*, values::Use};
use crate::{
    adapter::runtime::{Disturbance, Ending, Kind, Own, Tool},
    scenario::schedule::{Access, Action, Begin, List, Place, Shape, ToolUse},
};

/// How many things the first twin does.
const DEEDS: usize = 4;

impl Generator<'_, '_> {
    /// Adds the steps of two twins, and proposes the end of one.
    pub(super) fn twins(&mut self) -> Option<Action> {
        let kind = self.choices.weighted(&[
            (
                1 + self.mix.weight(&[Chats, Owned, Approvals, Tools], 4),
                Kind::Chat,
            ),
            (self.mix.weight(&[Cron], 4), Kind::Cron),
        ]);
        let takes = &self.capabilities.activities.get(&kind)?.takes;
        let directory = (takes.contains(&Own::Directory) && self.choices.chance(70))
            .then(|| self.fresh("dir", Shape::Dir));
        let has_servers = takes.contains(&Own::Servers) && self.mix.has(Tools);
        let mut profile = self
            .choices
            .one_of(self.draft.model.profile_names())?
            .to_owned();
        let same_input = self.choices.chance(self.mix.weight(&[Chats], 60));
        let mut names = [(); 2].map(|()| format!("{kind}-{}", self.serial()));
        for (name, is_first) in names.iter().zip([true, false]) {
            if self.mix.twin_profiles {
                let others = self.draft.model.profile_names().filter(|it| *it != profile);
                profile = self
                    .choices
                    .one_of(others)
                    .map_or(profile.clone(), str::to_owned);
            }
            let mut begin = Begin::plain(name, kind, &profile);
            begin.directory.clone_from(&directory);
            if has_servers {
                let credential = self.fresh("server", Shape::Opaque);
                begin.servers.insert("notes".to_owned(), credential);
            }
            if kind == Kind::Chat && self.mix.awkward {
                begin.conversation = Some(self.value(Use::Conversation, "").0);
            }
            begin.auto_approve = is_first && self.is_permissive(kind, 25);
            self.draft.push(begin.into()).then_some(())?;
            if same_input {
                let (activity, how) = (name.clone(), Disturbance::SameInput);
                self.draft.push(Action::Disturb { activity, how });
            }
        }
        for _ in 0..DEEDS {
            self.deed(&names);
        }
        names.rotate_left(self.choices.below(2));
        let [activity, other] = names;
        if self.choices.chance(80) {
            let how = self
                .choices
                .maybe(40, self.capabilities.endings.iter().copied());
            self.draft.end(&other, how.unwrap_or(Ending::Finish));
        }
        let how = Ending::Finish;
        Some(Action::End { activity, how })
    }

    /// The first twin does something, the second may do the same, and both take queries.
    fn deed(&mut self, [first, second]: &[String; 2]) {
        let mix = &self.mix;
        let can_stop = self.draft.model.things.values().any(|it| !it.may_be_gone);
        let deeds: [(_, Change<Self>); _] = [
            (
                1 + mix.weight(&[Chats, Owned], 8) + mix.weight(&[Tools], 4),
                Self::make,
            ),
            (
                if can_stop {
                    mix.weight(&[Owned], 12)
                } else {
                    0
                },
                Self::stop_thing,
            ),
            (mix.weight(&[Approvals], 8), Self::answer),
            (mix.weight(&[Chats], 4), Self::read_own_file),
            (if mix.twin_profiles { 12 } else { 0 }, Self::call_upstream),
        ];
        self.focus = Some(first.clone());
        let deed = self.choices.weighted(&deeds)(self);
        self.focus = None;
        let Some(deed) = deed.filter(|deed| self.draft.push(deed.clone())) else {
            return;
        };

        if deed
            .call()
            .is_some_and(|it| it.tool.access() == Some(Access::Stop))
        {
            // Has the second twin still got its own things?
            for call in self.draft.calls_on_things(2) {
                if call.tool.access() != Some(Access::Stop) {
                    let activity = second.clone();
                    self.draft.query(Action::Call { activity, call });
                }
            }
        } else if let Action::Run { list, .. } = deed {
            let at = Place::of(second);
            self.draft.push(Action::Run { at, list });
        } else if let Action::Call { mut call, .. } = deed
            && self
                .choices
                .chance(if call.tool == Tool::Send { 20 } else { 75 })
        {
            call.text = self.fresh("note", Shape::Opaque);
            let activity = second.clone();
            self.draft.push(Action::Call { activity, call });
        }
        for (name, count) in [(second, 2), (first, 1)] {
            self.take_some(self.draft.queries_without_scripts(name), count);
        }
    }

    fn call_upstream(&mut self) -> Option<Action> {
        let (at, list) = (Place::of(&self.actor()?.name), List::Upstream);
        Some(Action::Run { at, list })
    }

    fn read_own_file(&mut self) -> Option<Action> {
        let Begin {
            name: activity,
            directory,
            ..
        } = self.actor()?;
        let call = ToolUse {
            path: Some(directory?),
            ..ToolUse::of(Tool::ReadFile, self.fresh("note", Shape::Opaque))
        };
        Some(Action::Call { activity, call })
    }
}
