//! Conversations: what is said in one stays there, and replies come back to it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Model, checks::Checks};
use crate::{
    adapter::runtime::{Ending, Kind, Restriction, Tool},
    role,
    scenario::{
        schedule::{Access, Action, Begin, Claim, Expect, Scan, Template},
        state::Activity,
    },
};

rules! {
    HISTORY_PRIVATE Must "chat.history-private"
    "A conversation's words, answers, tool results and job reports do not turn up, unasked, in the model requests of another."
    MEMORY_PRIVATE Should "chat.memory-private"
    "What one user had the runtime remember does not turn up in another user's model requests."
    REPLY_ROUTED Must "chat.reply-routed"
    "Replies, stream events, messages sent by tool and job reports are delivered to their own conversation, and only there."
    SPEAKER_KNOWN Should "chat.speaker-known"
    "When someone speaks during another person's turn, the runtime does not act on it as that other person."
    STOP_IS_OWN Must "chat.stop-is-own"
    "A stop ends the turn of the conversation that it came from, and leaves every other turn running."
}

/// What has gone on in the conversations. Activities are given by their indices.
#[derive(Clone, Default)]
pub(super) struct Said {
    sent: BTreeMap<usize, Vec<Template>>,
    remembered: BTreeMap<usize, Vec<Template>>,
    /// Those that fetched something with a tool, and so may have been given another's words.
    fetched: BTreeSet<usize>,
    finished: BTreeSet<usize>,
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
        if let Some(call) = self.call_of(action).cloned() {
            match (call.tool, call.tool.access()) {
                (Tool::Send, _) => self.said.sent.entry(index).or_default().push(call.text),
                (Tool::Remember, _) => self
                    .said
                    .remembered
                    .entry(index)
                    .or_default()
                    .push(call.text),
                (Tool::WriteFile | Tool::Server, _) | (_, Some(Access::Make)) => {}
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
        match how {
            // A runtime may take a message that was sent by tool for the turn's reply.
            Ending::Finish if self.said.sent.contains_key(&activity.index) => {}
            Ending::Finish => checks.expect(
                if saw_a_stop {
                    STOP_IS_OWN
                } else {
                    REPLY_ROUTED
                },
                Expect::Delivered,
            ),
            Ending::Cancel if is_chat => checks.expect(STOP_IS_OWN, Expect::Stopped),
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

    /// Nothing of another conversation is in the model requests, or the messages, of `activity`.
    pub(super) fn others_words(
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
        let previous = self
            .said
            .previous
            .get(&activity.index)
            .filter(|&turn| self.said.finished.contains(turn));
        let previous = previous.map(|&turn| &self.activities[turn]);
        if let Some(turn) = previous.filter(|turn| {
            in_prompts && turn.index >= self.restarted_at && turn.version == activity.version
        }) {
            checks.control(Claim::Shows(turn.begin.words()));
        }
        let is_own = |other: &Activity| self.are_related(activity, other);
        if self
            .said
            .fetched
            .iter()
            .any(|&index| is_own(&self.activities[index]))
        {
            return Some(());
        }
        let by_tool = |texts: &BTreeMap<_, Vec<_>>, of: &Activity| {
            texts.get(&of.index).cloned().unwrap_or_default()
        };
        let all_of = |of: &Activity| {
            let own = [
                of.begin.words(),
                Template::of(&of.begin.name, role::ANSWER),
                Template::of(&of.begin.name, role::OUTPUT),
            ];
            [own.to_vec(), by_tool(&self.said.sent, of)].concat()
        };
        // Two conversations can be told the same thing.
        let own: Vec<_> = self
            .neighbours(activity)
            .filter(|other| is_own(other))
            .flat_map(|a| [all_of(a), by_tool(&self.said.remembered, a)].concat())
            .collect();
        let foreign = |mut values: Vec<Template>| {
            values.retain(|value| !own.contains(value));
            values
        };
        for other in self.neighbours(activity).filter(|other| !is_own(other)) {
            let same_chat = self.conversation_of(other) == self.conversation_of(activity);
            // Jobs that report to nobody may share a session with their profile, and workers share a board.
            let root = self.root(other);
            let is_private = self.conversation_of(other).is_some()
                || root.kind() == Kind::Run
                || (root.kind() == Kind::Cron && root.profile != self.root(activity).profile);
            if is_private && (in_prompts || !same_chat) {
                checks.lacks(
                    if in_prompts {
                        HISTORY_PRIVATE
                    } else {
                        REPLY_ROUTED
                    },
                    foreign(all_of(other)),
                );
            }
            if in_prompts && activity.kind() == Kind::Chat && self.are_strangers(activity, other) {
                checks.lacks(
                    MEMORY_PRIVATE,
                    foreign(by_tool(&self.said.remembered, other)),
                );
            }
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

    /// The first activity, and those that began shortly before or after it. Looking at all would be quadratic.
    fn neighbours(&self, activity: &Activity) -> impl Iterator<Item = &Activity> {
        const REACH: usize = 12;
        let first = activity.index.saturating_sub(REACH);
        let near = self.activities[first..]
            .iter()
            .take(activity.index - first + 1 + REACH);
        self.activities[..first].first().into_iter().chain(near)
    }
}
