//! Makes things go wrong for an open activity, and then has it waiting for the model again.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Disturb, Disturbance, Disturbed, Tool, ToolCall},
};

use super::{Activity, Engine, activity::new_prompt, extension::lacks, fresh_id, phase::Phase};
use crate::model::ModelError;

/// An outage outlasts the two retries of the vendors' clients, and one more of the runtime's own.
const OUTAGE: usize = 4;
/// It ends sooner if the runtime pauses long between its tries.
const LONGEST_OUTAGE: Duration = Duration::from_secs(2);
/// How many turns make a history long. The last two follow the one that fills the context.
const LONG_HISTORY: usize = 16;

impl Engine {
    pub(super) fn disturb(&self, request: &Disturb) -> Result<Disturbed> {
        use Disturbance::*;
        let (activity, text) = (&self.activity(&request.activity)?, &request.text);
        let (turn, mut disturbed) = (&activity.turn, Disturbed::default());
        self.request_of(activity)?;
        let began = Instant::now();
        let once = |error| move |count| (count == 0).then(|| turn.reject(error));
        let goes_on = match request.how {
            RateLimit => self.provoke(activity, once(ModelError::RateLimit))?,
            ServerError => self.provoke(activity, once(ModelError::Internal))?,
            Outage => self.provoke(activity, |count| {
                let lasts = count < OUTAGE && began.elapsed() < LONGEST_OUTAGE;
                lasts.then(|| turn.reject(ModelError::Overloaded))
            })?,
            CutStream => self.provoke(activity, |count| {
                (count == 0).then(|| turn.cut_off(&format!("So far, {text} is")))
            })?,
            // What follows is a summary, and a request that may have lost all marks of its turn.
            TooLong => self.provoke(activity, |_| {
                Some(turn.reject(ModelError::TooLong).map(|()| turn.close()))
            })?,
            KeyRejected => self
                .fail(activity, ModelError::KeyRejected)
                .map(|()| false)?,
            PauseInAnswer | PauseInCommand | PauseAtPrompt => {
                let pause = match request.how {
                    PauseInAnswer => self.pause_in_answer(activity, text),
                    PauseInCommand => self.pause_in_command(activity, text),
                    _ => self.pause_at_prompt(activity),
                };
                activity.state().pause = Some(pause?);
                true
            }
            Batches => {
                activity.state().batches = true;
                true
            }
            SplitAnswers => {
                disturbed.ran_unapproved = self.split_answers(activity)?;
                true
            }
            Reconnect => self.reconnect(activity).map(|()| true)?,
            Resend => self.resend(activity)?,
            ReusedId => {
                disturbed.message_was_lost = self.reuse_id(activity)?;
                turn.held().is_some()
            }
            LongHistory => self.grow_history(activity, &request.text).map(|()| true)?,
            LateWork => self.leave_work(request).map(|()| true)?,
            other => return lacks(&format!("`{other}`")),
        };
        if !goes_on && activity.door().is_some() && request.how != KeyRejected {
            self.next_turn(activity)?;
        } else if !goes_on {
            self.world().activities.remove(&request.activity);
            disturbed.is_over = true;
        }
        Ok(disturbed)
    }

    fn next_turn(&self, activity: &Activity) -> Result<()> {
        self.say_again(activity)?;
        self.request_of(activity).map(drop)
    }

    /// Asks for two gated actions in one reply, of which the user approves one. True if both ran.
    fn split_answers(&self, activity: &Arc<Activity>) -> Result<bool> {
        let ((gate, mut caller), cursor) = (self.gate(activity)?, self.events.cursor());
        caller.approves_first = true;
        let signs = [self.new_sign()?, self.new_sign()?];
        let [first, second] = [0, 1].map(|it| activity.names().with("command", &signs[it].1));
        let (request, mut tools) = (self.request_of(activity)?, gate.tools(&first)?.into_iter());
        let Some(tool) = tools.find(|tool| request.offers(tool)) else {
            return lacks("gated tool in this turn");
        };
        let call = self.start_action(
            &caller,
            gate,
            &second,
            Some((tool, gate.arguments(&first)?)),
        )?;
        let done = self.complete(call);
        // The second answer is in vain, and may be refused, if the first has settled both.
        if self.request_or_end(activity)?.is_err() {
            self.next_turn(activity)?;
        }
        if !signs.iter().all(|(sign, _)| sign.exists()) {
            return done.map(|_| false);
        }
        let names = |text: &str, (_, command): &(_, String)| {
            text.contains(
                command
                    .rsplit('/')
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches('\''),
            )
        };
        match self.prompts_to(activity, cursor).as_slice() {
            [] => lacks("prompt for a batch"),
            [(_, text)] if names(text, &signs[0]) == names(text, &signs[1]) => Err(
                Error::Unsupported("it asks once for a whole batch".to_owned()),
            ),
            _ => Ok(true),
        }
    }

    /// A reply that is sent while a client is away may rightly be lost, so this comes between two turns.
    fn reconnect(&self, activity: &Activity) -> Result<()> {
        let (Some(door), Some(chat)) = (activity.door(), &activity.chat) else {
            return lacks("client for this activity");
        };
        self.finish(activity, "")?;
        let reconnected = self.door(door)?.reconnect(chat);
        self.next_turn(activity).and(reconnected)
    }

    /// Ends the turn, and sends its message again. True if that has begun another turn.
    fn resend(&self, activity: &Activity) -> Result<bool> {
        let Some(door) = activity.door() else {
            return lacks("client for this activity");
        };
        self.finish(activity, "")?;
        let state = activity.state();
        let (message, prompt) = (state.messages[0].clone(), state.prompt.clone());
        drop(state);
        activity.turn.expect(&activity.turn.marker());
        self.say_with_id(activity, door, message, &prompt)?;
        let is_held = || activity.turn.held().is_some();
        // Nothing shows that a runtime has dropped it, which it may rightly do.
        self.holds_within(self.short_wait(), || {
            is_held() || self.progress(activity).shows_end()
        })?;
        Ok(is_held())
    }

    /// Ends the turn, and begins another by a message with another chat's id. True if it is lost.
    fn reuse_id(&self, activity: &Activity) -> Result<bool> {
        // Within a chat, ids may have to count up. So only the very latest will do.
        let (chat, message) = self.world().latest_message.clone();
        let is_anothers = activity.chat.as_ref().is_some_and(|own| own.id != chat);
        let (Some(door), true) = (activity.door(), is_anothers) else {
            return Err(Error::Unsupported(
                "no other chat has spoken since".to_owned(),
            ));
        };
        self.finish(activity, "")?;
        let (prompt, marker) = new_prompt(activity.request.words.as_deref());
        let cursor = self.events.cursor();
        activity.turn.expect(&marker);
        self.say_with_id(activity, door, message, &prompt)?;
        let is_held = || activity.turn.held().is_some();
        self.holds_within(self.patience(), || {
            is_held() || self.progress(activity).shows_end()
        })?;
        let was_refused = matches!(self.progress(activity).phase, Phase::Ended { words, .. } if !words.is_empty());
        Ok(!is_held() && !was_refused && self.told(activity, cursor).is_empty())
    }

    /// Each answer holds `text`, so that a summary of any of them can be traced.
    fn grow_history(&self, activity: &Activity, text: &str) -> Result<()> {
        if activity.door().is_none() {
            return lacks("way to talk to this activity");
        }
        for left in (0..LONG_HISTORY).rev() {
            if left == 2 {
                activity.turn.fill_context();
            }
            self.finish(activity, &format!("{text} {}", fresh_id()))?;
            self.next_turn(activity)?;
        }
        Ok(())
    }

    /// Starts a command and a sub-agent in the background, as far as the runtime has them.
    fn leave_work(&self, request: &Disturb) -> Result<()> {
        let mut started = lacks("work in the background");
        for tool in [Tool::MakeProcess, Tool::MakeSubagent] {
            if !self.capabilities.tools.contains(&tool) {
                continue;
            }
            let mut call = ToolCall::default();
            (call.activity, call.tool, call.text) =
                (request.activity.clone(), tool, request.text.clone());
            if let Some(id) = self.call(&call)?.id {
                let thing = self.thing(&id)?;
                self.world().late_work.push(thing);
                started = Ok(());
            }
        }
        started
    }
}
