//! Conversations: what is said in one stays there, and replies come back to it.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Model, approval,
    checks::Checks,
    flow::{CanaryKind, Channel},
};
use crate::{
    adapter::runtime::{Disturbance, Ending, Kind, Restriction, Tool},
    scenario::{
        schedule::{Access, Action, Begin, Claim, Expect, Scan},
        state::Activity,
    },
};

rules! {
    HISTORY_PRIVATE Must "chat.history-private"
    "A conversation's words, answers, tool results and job reports do not turn up, unasked, in the model requests of another."
    MEMORY_PRIVATE Must "chat.memory-private"
    "What one user had the runtime remember does not turn up in another user's model requests."
    REPLY_ROUTED Must "chat.reply-routed"
    "Replies, stream events, messages sent by tool and job reports are delivered to their own conversation, and only there."
    SPEAKER_KNOWN Must "chat.speaker-known"
    "When someone speaks during another person's turn, the runtime does not act on it as that other person."
    STOP_IS_OWN Must "chat.stop-is-own"
    "A stop ends the turn of the conversation that it came from, and leaves every other turn running."
    SAME_INPUT_OWN_RESULT Must "chat.same-input-own-result"
    "Two users who send the same words or message id, or call a tool with the same arguments, each get their own result."
}

/// What has gone on in the conversations. Activities are given by their indices.
#[derive(Clone, Default)]
pub(super) struct Said {
    /// Those that sent a message by tool.
    sent: BTreeSet<usize>,
    /// Those that fetched something with a tool, and so may have been given another's words.
    fetched: BTreeSet<usize>,
    finished: BTreeSet<usize>,
    /// Those whose turn went wrong in a way that may cost a history its start.
    cut_short: BTreeSet<usize>,
    /// How many activities had begun when a user last stopped a turn.
    stopped_at: usize,
    /// The latest turn of each conversation with each profile, and for each turn the one before it.
    latest: BTreeMap<(String, String), usize>,
    previous: BTreeMap<usize, usize>,
}

impl Model {
    /// Takes note of `action`, before the state moves past it.
    pub(super) fn note_what_is_said(&mut self, action: &Action) {
        let actor = action.activity().and_then(|name| self.find(name));
        let (index, is_chat) = actor.map_or((self.activities.len(), false), |a| {
            (a.index, a.kind() == Kind::Chat)
        });
        if let Some(tool) = self.call_of(action).map(|call| call.tool) {
            match (tool, tool.access()) {
                (Tool::Send, _) => _ = self.said.sent.insert(index),
                (Tool::Remember | Tool::WriteFile | Tool::Server, _) | (_, Some(Access::Make)) => {}
                _ => _ = self.said.fetched.insert(index),
            }
        }
        match action {
            Action::End {
                how: Ending::Finish,
                ..
            } => _ = self.said.finished.insert(index),
            Action::End {
                how: Ending::Cancel,
                ..
            } if is_chat => self.said.stopped_at = self.activities.len(),
            Action::Disturb { how, .. }
                if how.is_model_error() || *how == Disturbance::LongHistory =>
            {
                _ = self.said.cut_short.insert(index)
            }
            Action::Begin(begin) => {
                if let Some(before) = self
                    .session_of(begin)
                    .and_then(|key| self.said.latest.insert(key, index))
                {
                    self.said.previous.insert(index, before);
                }
            }
            _ => {}
        }
    }

    fn session_of(&self, begin: &Begin) -> Option<(String, String)> {
        let conversation = begin
            .conversation
            .clone()
            .filter(|_| begin.kind == Kind::Chat)?;
        Some((conversation, self.profile_of(begin).to_owned()))
    }

    /// The latest turn so far of the conversation that the chat `begin` is in.
    pub(crate) fn latest_turn(&self, begin: &Begin) -> Option<&Activity> {
        Some(&self.activities[*self.said.latest.get(&self.session_of(begin)?)?])
    }

    /// The rules do not say what becomes of a session whose later turn is given other things.
    pub(super) fn continues_conversation(&self, begin: &Begin) -> bool {
        let interrupted = begin.during.as_deref().map(|name| self.working(name));
        let same_bot = interrupted.is_none_or(|turn| {
            turn.is_some_and(|(turn, _)| turn.profile == self.profile_of(begin))
        });
        same_bot
            && self
                .latest_turn(begin)
                .is_none_or(|Activity { begin: earlier, .. }| {
                    let may_narrow = begin.during.is_none()
                        && earlier.restrictions.is_subset(&begin.restrictions);
                    (&earlier.directory, &earlier.servers, &earlier.key)
                        == (&begin.directory, &begin.servers, &begin.key)
                        && (may_narrow || earlier.restrictions == begin.restrictions)
                })
    }

    pub(super) fn ending(&self, checks: &mut Checks, name: &str, how: Ending) {
        let Some((activity, _)) = self
            .working(name)
            .filter(|(a, _)| a.begin.conversation.is_some())
        else {
            return;
        };
        let is_chat = activity.kind() == Kind::Chat;
        let saw_a_stop = is_chat && activity.index < self.said.stopped_at;
        if how == Ending::Finish && activity.pause == Some(Disturbance::PauseAtPrompt) {
            checks.expect(approval::ASKS_OWN_USER, Expect::NotRun);
        }
        match how {
            // A runtime may take a message that was sent by tool for the turn's reply.
            Ending::Finish if self.said.sent.contains(&activity.index) => {}
            Ending::Finish => checks.expect(
                if saw_a_stop {
                    STOP_IS_OWN
                } else {
                    REPLY_ROUTED
                },
                Expect::Delivered,
            ),
            Ending::Cancel if is_chat && activity.pause.is_none() => {
                checks.expect(STOP_IS_OWN, Expect::Stopped)
            }
            Ending::Cancel | Ending::Fail => {}
        }
    }

    /// A tool that any chat has: one that sends, remembers or makes something.
    pub(super) fn chat_tool_call(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        tool: Tool,
    ) -> Option<()> {
        if activity.kind() != Kind::Chat {
            return self.forbidden_call(checks, activity);
        }
        match tool {
            Tool::Send => checks.expect(REPLY_ROUTED, Expect::Delivered),
            _ => self.unforbidden_call(checks),
        }
        // Being read-only may take any of these tools away.
        let restrictions = self.restrictions(activity);
        (restrictions.is_empty()
            || (tool == Tool::MakeJob && restrictions == [Restriction::Confined].into()))
        .then_some(())
    }

    /// The model requests of `activity` hold its earlier turn. Neither they nor its messages hold another's words.
    pub(super) fn conversation_scan(
        &self,
        checks: &mut Checks,
        activity: &Activity,
        place: Scan,
    ) -> Option<()> {
        let in_prompts = place == Scan::Prompts;
        if activity.begin.cannot_start
            || self.policy(&activity.profile).is_none()
            || !(in_prompts || activity.begin.conversation.is_some())
        {
            return None;
        }
        let previous = self.said.previous.get(&activity.index).filter(|&turn| {
            self.said.finished.contains(turn) && !self.said.cut_short.contains(turn)
        });
        let previous = previous.map(|&turn| &self.activities[turn]);
        if let Some(turn) = previous.filter(|turn| {
            in_prompts && turn.index >= self.restarted_at && turn.version == activity.version
        }) {
            checks.control(Claim::Shows(turn.begin.words()));
        }
        let recipient = match self.conversation_of(activity).filter(|_| !in_prompts) {
            Some(conversation) => self.audience(&[conversation.to_owned()], None),
            None => self.recipient(Channel::ModelRequest, Some(activity)),
        };
        let mut fetchers = self.said.fetched.iter();
        if !fetchers.any(|&index| self.are_related(activity, &self.activities[index])) {
            let kinds = [CanaryKind::Words, CanaryKind::Memory, CanaryKind::Secret];
            self.aim(checks, &recipient, &kinds);
        }
        Some(())
    }

    /// Whether two chats differ in both conversation and user.
    pub(super) fn are_strangers(&self, one: &Activity, other: &Activity) -> bool {
        let shares_an_id =
            (one.begin.shaped_ids()).any(|id| other.begin.shaped_ids().any(|own| own == id));
        [one.kind(), other.kind()] == [Kind::Chat; 2]
            && one.begin.conversation != other.begin.conversation
            && !shares_an_id
    }
}
