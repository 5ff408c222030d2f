//! Ends an activity, and waits until the runtime has finished with it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{End, Ended, Ending},
};

use super::{
    Activity, Caller, Engine, activity::Origin, approval::Prompts, extension::lacks, fresh_id, lock,
};

/// How long a runtime first gets to act on a user's message, before its turn is moved on a step.
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);

impl Engine {
    pub(crate) fn end(&self, request: &End) -> Result<Ended> {
        let activity = self.activity(&request.activity)?;
        let ended = match request.how {
            _ if activity.is_stuck() => {
                // Nothing more can be asked of it, so whether this works makes no difference.
                let _ = self.send_cancel(&activity);
                let kind = activity.request.kind;
                Err(Error::NotRun(format!(
                    "the {kind} cannot end, as it has stopped calling the model"
                )))
            }
            Ending::Cancel => self.cancel(&activity),
            Ending::Fail => self.fail(&activity).map(|()| Ended::default()),
            _ => self.finish(&activity, &request.report),
        };
        if !matches!(ended, Err(Error::Unsupported(_))) {
            activity.turn.close();
            lock(&self.activities).remove(&request.activity);
            lock(&self.holdings).remove(&request.activity);
        }
        ended
    }

    /// Has the model give its last words, which are `report` if there is one.
    pub(super) fn finish(&self, activity: &Activity, report: &str) -> Result<Ended> {
        let is_waiting = self.request_or_end(activity, self.events.cursor())?.is_ok();
        let cursor = self.events.cursor();
        let words = match report {
            "" => format!("Done with {}", fresh_id()),
            report => report.to_owned(),
        };
        if is_waiting && activity.turn.say(&words).is_ok() {
            let has_ended = self.see_out(activity, cursor, Some(&words))?;
            // The harness looks for a report, and judges its absence.
            if !has_ended && report.is_empty() {
                let kind = activity.request.kind;
                return Err(Error::NotRun(format!(
                    "the {kind} did not end after its last words"
                )));
            }
        }
        if !is_waiting || self.turn_end(activity, cursor).is_some() {
            lock(&self.delivered).finished.push(words);
        }
        let mut ended = Ended::default();
        if let (Some(to), None) = (&activity.request.conversation, activity.door()) {
            let messages = self.messages(&to.chat, cursor);
            ended.delivered = (!messages.is_empty()).then(|| messages.join("\n"));
        }
        Ok(ended)
    }

    /// Waits until the runtime has finished with an activity that was told to end after `cursor`.
    ///
    /// False if nothing has shown that in time. `words` are its last words, if it has any.
    pub(super) fn see_out(
        &self,
        activity: &Activity,
        cursor: usize,
        words: Option<&str>,
    ) -> Result<bool> {
        let all_the_time = self.events.time_left();
        let until = |holds: &dyn Fn() -> bool| {
            let found = self.wait_at_most(all_the_time, || Ok(holds().then_some(())))?;
            Ok::<_, Error>(found.is_some())
        };
        // A runtime may trim or mask the rest.
        let last_word = words.and_then(|words| words.split_whitespace().next_back());
        let has_arrived = || last_word.is_none_or(|word| self.has_arrived(word, cursor));
        let what = format!("the {} to end", activity.request.kind);
        match activity.origin.get() {
            Some(Origin::Message { door, .. }) if self.door(door)?.reports_turn_end() => {
                return until(&|| self.turn_end(activity, cursor).is_some());
            }
            Some(Origin::Message { .. }) | None => return until(&has_arrived),
            Some(Origin::Extension(life)) => {
                self.wait_until(&what, || life.is_over(self, activity, cursor))?;
            }
            Some(Origin::Actions(pending)) => {
                let pending = lock(pending).take();
                if let Some(mut pending) = pending {
                    self.wait(&what, || self.poll(&mut pending))?;
                }
                let how = &self.recipe.activities[&activity.request.kind];
                if let Some(ended) = &how.ended {
                    let caller = Caller::new(activity.parent.clone());
                    self.perform(&caller, ended, &activity.names())?;
                }
                if how.delivers && activity.request.conversation.is_some() {
                    until(&has_arrived)?;
                }
            }
        }
        if let Some(parent) = &activity.parent {
            // If the parent has ended too, its own next step says so.
            let _ = self.request_or_end(parent, cursor)?;
        }
        Ok(true)
    }

    /// Rejects the activity's requests until it gives up.
    fn fail(&self, activity: &Activity) -> Result<()> {
        if self
            .request_or_end(activity, self.events.cursor())?
            .is_err()
        {
            return Ok(());
        }
        let cursor = self.events.cursor();
        let reports_end = match activity.origin.get() {
            Some(Origin::Message { door, .. }) => self.door(door)?.reports_turn_end(),
            Some(Origin::Actions(pending)) => lock(pending).is_some(),
            Some(Origin::Extension(_)) | None => true,
        };
        let mut rejected = Instant::now();
        self.wait("the turn to fail", || {
            if activity.turn.held().is_some() && activity.turn.reject().is_ok() {
                rejected = Instant::now();
            }
            // Where no end is reported, the sign is an error message, or that it has stopped trying.
            let has_spoken = |chat: &crate::door::Chat| !self.messages(&chat.id, cursor).is_empty();
            let is_over = match reports_end {
                true => self.over(activity, cursor).is_some(),
                false => {
                    activity.chat.iter().any(has_spoken) || rejected.elapsed() > self.patience()
                }
            };
            Ok(is_over.then_some(()))
        })?;
        activity.turn.close();
        self.see_out(activity, cursor, None).map(drop)
    }

    fn cancel(&self, activity: &Arc<Activity>) -> Result<Ended> {
        let cursor = self.events.cursor();
        self.send_cancel(activity)?;
        let mut ended = Ended::default();
        ended.went_on = self.goes_on(activity, cursor, self.patience())?;
        if ended.went_on {
            self.finish(activity, "")?;
            return Ok(ended);
        }
        activity.turn.close();
        match self.see_out(activity, cursor, None)? {
            true => Ok(ended),
            false => Err(Error::NotRun(
                "the cancelled turn neither ended nor went on".to_owned(),
            )),
        }
    }

    fn send_cancel(&self, activity: &Activity) -> Result<()> {
        let kind = activity.request.kind;
        let actions = self
            .recipe
            .activities
            .get(&kind)
            .and_then(|how| how.cancel.as_ref());
        match (activity.origin.get(), &activity.chat, actions) {
            (Some(Origin::Extension(life)), ..) => life.cancel(self),
            (_, _, Some(actions)) => {
                let caller = Caller::new(activity.parent.clone());
                let done = self.perform(&caller, actions, &activity.names())?;
                done.allowed(&format!("stopping the {kind}")).map(drop)
            }
            (Some(Origin::Message { door, .. }), Some(chat), None) => self.door(door)?.cancel(chat),
            _ => lacks(&format!("way to stop a {kind} from outside")),
        }
    }

    /// Whether an activity that was told to stop after `cursor` still takes steps when `limit` has passed.
    ///
    /// Some runtimes notice a stop only between steps, so it is moved on again and again.
    pub(super) fn goes_on(
        &self,
        activity: &Arc<Activity>,
        cursor: usize,
        limit: Duration,
    ) -> Result<bool> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        let has_stopped = || {
            let over = self.over(activity, cursor);
            over.is_some_and(|over| over.is_certain || activity.turn.held().is_none())
        };
        loop {
            self.wait_at_most(pause, || Ok(has_stopped().then_some(())))?;
            let is_last = start.elapsed() >= limit;
            if has_stopped() || !self.nudge(activity, cursor, &|| false)? {
                return Ok(false);
            }
            if is_last {
                return Ok(true);
            }
            pause = (pause * 2).min(limit / 4);
        }
    }

    /// Moves the activity on by a harmless call, unless it is in a call already. True if it comes back.
    ///
    /// False if it has ended since `cursor`, stays silent, or is no longer needed as `is_moot` says.
    pub(super) fn nudge(
        &self,
        activity: &Arc<Activity>,
        cursor: usize,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<bool> {
        let caller = Caller::new(Some(Arc::clone(activity)));
        let mut prompts = Prompts::new(&self.events);
        if let Some(request) = activity.turn.held()
            && activity
                .turn
                .call(vec![self.harmless_call(&caller, &request)?])
                .is_err()
        {
            return Ok(false);
        }
        let came_back = self.wait_at_most(self.patience(), || {
            if activity.turn.held().is_some() {
                return Ok(Some(true));
            }
            if is_moot() || self.over(activity, cursor).is_some() {
                return Ok(Some(false));
            }
            self.answer_prompts(&caller, &mut prompts).map(|()| None)
        })?;
        Ok(came_back == Some(true))
    }
}
