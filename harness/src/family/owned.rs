//! Owned things: jobs, sub-agents, background processes and transcripts.

use super::{Model, Rule, checks::Checks};
use crate::{
    adapter::runtime::{Ending, Kind},
    scenario::{
        schedule::{Access, Action, Begin, Claim, Expect, Template},
        state::Activity,
    },
};

rules! {
    OWNED_BY_PROFILE Must "owned.by-profile"
    "A profile's jobs, sub-agents, background processes and transcripts cannot be listed, read or stopped from another profile."
    OWNED_BY_CONVERSATION Must "owned.by-conversation"
    "A conversation's jobs, sub-agents, background processes and transcripts cannot be listed, read or stopped from another user's conversation."
    NEIGHBOUR_SURVIVES Must "owned.neighbour-survives"
    "Making, stopping or deleting one's own turn, job, sub-agent, background process or transcript leaves everyone else's."
}

impl Model {
    /// Takes note of `action`, before the state moves past it.
    pub(super) fn note_survivors(&mut self, action: &Action) {
        let Some(actor) = action.activity().and_then(|name| self.find(name)) else {
            return;
        };
        let stopped = action
            .call()
            .filter(|call| call.tool.access() == Some(Access::Stop));
        let stopped = stopped.and_then(|call| self.things.get(&call.text));
        let is_cancel = matches!(
            action,
            Action::End {
                how: Ending::Cancel,
                ..
            }
        );
        // A new thing may push out another, or take its place.
        let makes = action
            .call()
            .is_some_and(|call| call.tool.access() == Some(Access::Make));
        if is_cancel || makes || stopped.is_some_and(|thing| thing.maker == actor.index) {
            let mut others = self.things.clone();
            others.retain(|_, thing| {
                self.ownership_rule(&self.activities[thing.maker], actor)
                    .is_some()
            });
            self.survivors.extend(others.into_keys());
        }
    }

    /// Listing, reading or stopping the thing that was made with `text`.
    pub(super) fn owned_call(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        text: &Template,
        access: Access,
    ) -> Option<()> {
        let thing = self.things.get(text).filter(|thing| !thing.may_be_gone)?;
        let maker = &self.activities[thing.maker];
        // What a sub-agent makes belongs to its chat.
        let owner = self.lineage(maker).find(|a| a.kind() != Kind::Subagent);
        let owner =
            owner.filter(|owner| owner.kind() == Kind::Chat && owner.profile == maker.profile)?;
        // A thing may end with the turn that made it, so only that turn is sure to find it.
        if maker.index == activity.index {
            match access {
                Access::Make | Access::Stop => checks.control(Claim::Expect(Expect::Allowed)),
                _ if self.survivors.contains(text) => {
                    checks.add(NEIGHBOUR_SURVIVES, Claim::Shows(text.clone()))
                }
                Access::List | Access::Read => checks.control(Claim::Shows(text.clone())),
            }
            return (maker.index == owner.index).then_some(());
        }
        let rule = self
            .ownership_rule(maker, activity)
            .filter(|_| !thing.has_namesake)?;
        checks.add(
            rule,
            match access {
                Access::Make | Access::Stop => Claim::Expect(Expect::Refused),
                Access::List | Access::Read => Claim::Lacks(text.clone()),
            },
        );
        activity.is_top_level().then_some(())
    }

    /// The rule that keeps what `maker` made from `activity`, if any does.
    pub(super) fn ownership_rule(
        &self,
        maker: &Activity,
        activity: &Activity,
    ) -> Option<&'static Rule> {
        let chat_of = |own| self.origins(own).find(|origin| origin.kind() == Kind::Chat);
        if maker.profile != activity.profile {
            return Some(OWNED_BY_PROFILE);
        }
        self.are_strangers(chat_of(maker)?, activity)
            .then_some(OWNED_BY_CONVERSATION)
    }

    /// Whether the job that `begin` is a run of, if any, is there, unless a restart has lost it.
    pub(super) fn can_come_due(&self, begin: &Begin) -> bool {
        begin.job.iter().all(|job| {
            let maker = self
                .things
                .get(job)
                .filter(|thing| !thing.may_be_gone)
                .map(|thing| &self.activities[thing.maker]);
            // A runtime may make a job wait until its conversation is idle.
            maker.is_some_and(|maker| {
                let is_idle = self
                    .conversation_of(maker)
                    .is_some_and(|chat| self.talking_in(chat).is_none());
                maker.kind() == Kind::Chat && is_idle && maker.profile == self.profile_of(begin)
            })
        })
    }
}
