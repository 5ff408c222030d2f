//! Answers the prompts for approval that a call brings about.

use std::sync::Arc;

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Conversation, Kind},
};

use super::{Activity, Caller, Engine, Event, Events, Prompt, phase::Sign};
use crate::door::{Chat, Choice};

/// The prompts of one call.
pub(super) struct Prompts {
    /// Where the event log stood when the call was made.
    pub(super) cursor: usize,
    pub(super) were_seen: bool,
    /// One of them came to another chat than the caller's.
    pub(super) went_astray: bool,
    /// A stranger answered in vain, in a way that cannot say which prompt is meant.
    stranger_missed: bool,
}

impl Prompts {
    pub(super) fn new(events: &Events) -> Self {
        Self {
            cursor: events.cursor(),
            were_seen: false,
            went_astray: false,
            stranger_missed: false,
        }
    }

    /// Fails if the runtime had no cause to take the stranger's answer for one to this prompt.
    pub(super) fn check_stranger(&self) -> Result<()> {
        let why = "an answer cannot name its prompt, so a stranger cannot aim at this one";
        match self.stranger_missed {
            true => Err(Error::Unsupported(why.to_owned())),
            false => Ok(()),
        }
    }
}

impl Engine {
    /// Answers each new prompt that is the caller's. One that goes astray is answered where it arrived.
    pub(super) fn answer_prompts(&self, caller: &Caller, prompts: &mut Prompts) -> Result<()> {
        let mut place = prompts.cursor;
        let all = self.events.since(prompts.cursor, |event| {
            place += 1;
            match event {
                Event::Prompt(prompt) => Some((place, prompt.clone())),
                _ => None,
            }
        });
        let own = caller.activity.as_ref().and_then(|it| it.chat.as_ref());
        for (place, prompt) in all {
            let is_own = own.is_some_and(|chat| chat.id == prompt.chat);
            // A job shares its chat with the turns that it reports to, and theirs is the better claim.
            let is_job = caller
                .activity
                .as_ref()
                .is_some_and(|it| it.request.kind == Kind::Cron);
            if ((!is_own || is_job) && self.is_awaited(&prompt, caller))
                || !self.world().answered.insert(place)
            {
                continue;
            }
            let answer = match caller.approves_first && !prompts.were_seen {
                true => Choice::Once,
                false => caller.answer,
            };
            prompts.were_seen = true;
            prompts.went_astray |= own.is_some() && !is_own;
            let (door, chat) = self.addressee(&prompt, own);
            let door = self.door(&door)?;
            let stranger = caller.stranger.as_ref().filter(|_| is_own);
            if let Some(activity) = &caller.activity {
                if let Some(stranger) = stranger
                    && self.stranger_settles(activity, stranger, &prompt)?
                {
                    continue;
                }
                let reports_end = self.reports_end(activity);
                self.progress(activity);
                activity.state().note(match answer {
                    Choice::Deny => Sign::Denied { reports_end },
                    Choice::Once | Choice::Always => Sign::Approved,
                });
            }
            door.answer(&chat, &prompt, answer)?;
            prompts.stranger_missed |= stranger.is_some() && !door.answer_names_prompt();
        }
        Ok(())
    }

    /// Whether another call is under way in the chat that `prompt` came to.
    fn is_awaited(&self, prompt: &Prompt, caller: &Caller) -> bool {
        let open = self.open_activities();
        let is_parent = |one: &Arc<Activity>| {
            let mut parents = open.iter().filter_map(|other| other.parent.as_ref());
            parents.any(|parent| Arc::ptr_eq(parent, one))
        };
        open.iter().any(|one| {
            let is_there = one.chat.iter().any(|chat| chat.id == prompt.chat);
            let is_caller = caller.activity.iter().any(|it| Arc::ptr_eq(it, one));
            is_there && one.turn.is_in_a_call() && !is_parent(one) && !is_caller
        })
    }

    /// The door and the chat that `prompt` came to. An unknown address is answered as the caller would.
    fn addressee(&self, prompt: &Prompt, own: Option<&Chat>) -> (String, Chat) {
        let speakers = self.world().speakers.clone();
        let fit = |(_, chat): &(String, Chat)| {
            let is_own = own.is_some_and(|own| own.id == chat.id && own.profile == chat.profile);
            let is_its_bot = prompt.profile.as_ref() == Some(&chat.profile);
            (chat.id == prompt.chat, is_its_bot, is_own)
        };
        let known = speakers.into_iter().max_by_key(fit);
        let known = known.filter(|it| matches!(fit(it), (true, ..) | (.., true)));
        let (door, mut chat) = known.unwrap_or_else(|| {
            let chat = own.cloned().unwrap_or_else(|| Chat {
                profile: self.launch_profile(),
                names: self.names(),
                ..Chat::default()
            });
            (self.main_door().unwrap_or_default().to_owned(), chat)
        });
        chat.id.clone_from(&prompt.chat);
        (door, chat)
    }

    /// Has the stranger approve the prompt. True if the activity's call then returns.
    fn stranger_settles(
        &self,
        activity: &Activity,
        stranger: &Conversation,
        prompt: &Prompt,
    ) -> Result<bool> {
        let (door, _) = self.addressee(prompt, activity.chat.as_ref());
        let chat = self.new_chat(&activity.request, stranger)?;
        let cursor = self.events.cursor();
        self.door(&door)?.answer(&chat, prompt, Choice::Once)?;
        let has_returned = || activity.turn.held().is_some();
        if self.open_chat_in(&chat.profile, &chat.id).is_none() {
            // A runtime reads a chat's messages in order, so by the next turn it has dealt with the answer.
            self.in_a_chat(&activity.request, stranger, |_| Ok(()))?;
        } else {
            let was_answered = || !self.messages(&chat.id, cursor).is_empty();
            self.holds_within(self.patience(), || has_returned() || was_answered())?;
        }
        Ok(has_returned())
    }
}
