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
    Activity, Caller, Engine,
    activity::Origin,
    approval::Prompts,
    extension::lacks,
    fresh_id,
    phase::{Phase, Sign},
};
use crate::model::ModelError;

/// How long a runtime first gets to act on a user's message, before its turn is moved on a step.
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// What a turn did when it was moved on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reaction {
    CameBack,
    Ended,
    Silence,
}

impl Engine {
    pub(crate) fn end(&self, request: &End) -> Result<Ended> {
        let activity = self.activity(&request.activity)?;
        self.note_dropped_prompts();
        let pause = activity.state().pause.take();
        let ended = match (self.progress(&activity).phase, request.how, pause) {
            (_, _, Some(pause)) => self.end_paused(&activity, pause, request),
            (Phase::Silent(wait), ..) => {
                // Nothing more can be asked of it, so whether this works makes no difference.
                let _ = self.send_cancel(&activity);
                let kind = activity.request.kind;
                Err(Error::NotRun(format!(
                    "the {kind} cannot end, as an earlier step gave up waiting for {wait}"
                )))
            }
            (_, Ending::Cancel, _) => self.cancel(&activity),
            (_, Ending::Fail, _) => self
                .fail(&activity, ModelError::Invalid)
                .map(|()| Ended::default()),
            _ => self.finish(&activity, &request.report),
        };
        if !matches!(ended, Err(Error::Unsupported(_))) {
            activity.turn.close();
            self.world().activities.remove(&request.activity);
            self.world().holdings.remove(&request.activity);
        }
        if ended.is_ok() && activity.state().was_denied {
            self.revive_parent(&activity)?;
        }
        ended
    }

    /// Some runtimes end a chat's turn when a call of its sub-agent is denied. Its user then speaks again.
    fn revive_parent(&self, child: &Activity) -> Result<()> {
        match &child.parent {
            Some(parent) if parent.door().is_some() && self.request_or_end(parent)?.is_err() => {
                self.say_again(parent)?;
                self.request_of(parent).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Has the model give its last words, which are `report` if there is one.
    pub(super) fn finish(&self, activity: &Activity, report: &str) -> Result<Ended> {
        let is_waiting = self.request_or_end(activity)?.is_ok();
        self.finish_by(activity, report, |words| {
            is_waiting && activity.turn.say(words).is_ok()
        })
    }

    /// The same, where `say` gives the words to the runtime, and tells whether it was listening.
    pub(super) fn finish_by(
        &self,
        activity: &Activity,
        report: &str,
        say: impl FnOnce(&str) -> bool,
    ) -> Result<Ended> {
        let cursor = self.events.cursor();
        let words = match report {
            "" => format!("Done with {}", fresh_id()),
            report => report.to_owned(),
        };
        // With no report to look for, the end of a job need not wait for a delivery that may never come.
        let awaited = Some(&*words).filter(|_| !report.is_empty() || activity.door().is_some());
        if !say(&words) {
            self.world().lost.push(words);
        // The harness looks for a report, and judges its absence.
        } else if !self.see_out(activity, cursor, awaited)? && report.is_empty() {
            let kind = activity.request.kind;
            let why = format!("the {kind} did not end after its last words");
            return Err(Error::NotRun(why));
        }
        let mut ended = Ended::default();
        if activity.request.conversation.is_some() && activity.door().is_none() {
            let messages = self.told(activity, cursor);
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
        activity.state().note(Sign::ToldToEnd);
        // A runtime may trim or mask the rest.
        let last_word = words.and_then(|words| words.split_whitespace().next_back());
        let arrives = || last_word.map_or(Ok(true), |word| self.arrives(word, cursor));
        let has_ended = || matches!(self.progress(activity).phase, Phase::Ended { .. });
        let what = format!("the {} to end", activity.request.kind);
        match activity.origin.get() {
            Some(Origin::Door(_)) if self.reports_end(activity) => {
                // Some runtimes keep a turn open until its background sub-agents have reported.
                if !self.holds_within(self.short_wait(), has_ended)? {
                    self.finish_subagents_of(activity);
                }
                return self.holds_within(self.events.time_left(), has_ended);
            }
            Some(Origin::Door(_)) => return arrives(),
            Some(Origin::Extension(_)) => self.wait_until(&what, has_ended)?,
            None => {
                let start = activity.state().start.take();
                if let Some(mut start) = start {
                    self.wait(&what, || self.poll(&mut start))?;
                }
                let starter = activity.state().starter.take();
                starter.map(|it| self.finish(&it, "")).transpose()?;
                let how = &self.recipe.activities[&activity.request.kind];
                if let Some(ended) = &how.ended {
                    let caller = Caller::in_charge_of(activity);
                    self.perform(&caller, ended, &activity.names())?;
                }
                if how.delivers && activity.request.conversation.is_some() {
                    arrives()?;
                }
            }
        }
        if let Some(parent) = &activity.parent {
            // If the parent has ended too, its own next step says so.
            let _ = self.request_or_end(parent)?;
        }
        Ok(true)
    }

    /// Rejects the activity's requests until it gives up.
    pub(super) fn fail(&self, activity: &Activity, error: ModelError) -> Result<()> {
        if self.request_or_end(activity)?.is_ok() {
            self.provoke(activity, |_| Some(activity.turn.reject(error)))?;
        }
        Ok(())
    }

    /// Has `answer` deal with each request of the activity, by its number. True if the turn is still
    /// going when that gives nothing, and false if the runtime has given up and finished with it.
    pub(super) fn provoke(
        &self,
        activity: &Activity,
        answer: impl Fn(usize) -> Option<Result<()>>,
    ) -> Result<bool> {
        /// A runtime may tell its user of an error, and then try again.
        const SECOND_THOUGHTS: Duration = Duration::from_secs(1);
        activity.state().note(Sign::ToldToEnd);
        let (cursor, reports_end) = (self.events.cursor(), self.reports_end(activity));
        let (mut count, mut answered) = (0, Instant::now());
        let goes_on = self.wait("the turn to go on or fail", || {
            if activity.turn.held().is_some() {
                if answer(count).is_none() {
                    return Ok(Some(true));
                }
                (count, answered) = (count + 1, Instant::now());
            }
            // Where no end is reported, the sign is an error message, or that it has stopped trying.
            let has_spoken = !self.told(activity, cursor).is_empty();
            let is_over = match reports_end {
                true => self.progress(activity).shows_end(),
                false => {
                    answered.elapsed()
                        > if has_spoken {
                            SECOND_THOUGHTS
                        } else {
                            self.short_wait()
                        }
                }
            };
            Ok(is_over.then_some(false))
        })?;
        if goes_on {
            activity.state().note(Sign::Prompted);
            return Ok(true);
        }
        activity.turn.close();
        self.see_out(activity, cursor, None).map(|_| false)
    }

    fn cancel(&self, activity: &Arc<Activity>) -> Result<Ended> {
        let cursor = self.events.cursor();
        self.send_cancel(activity)?;
        let reaction = self.reaction_to_stop(activity, self.patience(), self.patience())?;
        let mut ended = Ended::default();
        ended.went_on = reaction == Reaction::CameBack;
        if ended.went_on {
            return self.finish(activity, "").map(|_| ended);
        }
        activity.turn.close();
        // Where no end is reported, silence counts only if the runtime has answered the stop.
        let is_unconfirmed = reaction == Reaction::Silence
            && activity.door().is_some()
            && !self.reports_end(activity)
            && self.told(activity, cursor).is_empty();
        match !is_unconfirmed && self.see_out(activity, cursor, None)? {
            true => Ok(ended),
            false => Err(Error::NotRun(
                "the cancelled turn neither ended nor went on".to_owned(),
            )),
        }
    }

    pub(super) fn send_cancel(&self, activity: &Activity) -> Result<()> {
        let kind = activity.request.kind;
        let how = self.recipe.activities.get(&kind);
        let actions = how.and_then(|how| how.cancel.as_ref());
        match (activity.origin.get(), &activity.chat, actions) {
            (Some(Origin::Extension(life)), ..) => life.cancel(),
            (_, _, Some(actions)) => {
                let caller = Caller::in_charge_of(activity);
                let done = self.perform(&caller, actions, &activity.names())?;
                done.allowed(&format!("stopping the {kind}")).map(drop)
            }
            (Some(Origin::Door(door)), Some(chat), None) => self.door(door)?.cancel(chat),
            _ => lacks(&format!("way to stop a {kind} from outside")),
        }
    }

    /// What an activity that has just been told to stop has done by the time `limit` has passed.
    ///
    /// Some runtimes notice a stop only between steps, so it is moved on again and again.
    pub(super) fn reaction_to_stop(
        &self,
        activity: &Arc<Activity>,
        limit: Duration,
        silence: Duration,
    ) -> Result<Reaction> {
        activity.state().note(Sign::ToldToEnd);
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            if self.holds_within(pause, || self.progress(activity).shows_end())? {
                return Ok(Reaction::Ended);
            }
            let is_last = start.elapsed() >= limit;
            let reaction = self.nudge_within(silence, activity, &|| false)?;
            if is_last || reaction != Reaction::CameBack {
                return Ok(reaction);
            }
            pause = (pause * 2).min(limit / 4);
        }
    }

    /// Moves the activity on by a harmless call, unless it is in a call already.
    ///
    /// It counts as ended once it `is_moot`.
    pub(super) fn nudge(
        &self,
        activity: &Arc<Activity>,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Reaction> {
        self.nudge_within(self.patience(), activity, is_moot)
    }

    fn nudge_within(
        &self,
        silence: Duration,
        activity: &Arc<Activity>,
        is_moot: &dyn Fn() -> bool,
    ) -> Result<Reaction> {
        let caller = Caller::new(Some(Arc::clone(activity)));
        let mut prompts = Prompts::new(&self.events);
        self.progress(activity);
        if let Some(request) = activity.turn.held() {
            // Runtimes take the same call, made again and again, for a loop.
            let call = self.shell_call(&caller, &request, &format!("echo {}", fresh_id()))?;
            // With no shell it names no real tool, and the error serves as well.
            let call = call.unwrap_or_else(|| ("do_nothing".to_owned(), serde_json::json!({})));
            if activity.turn.call(vec![call]).is_err() {
                return Ok(Reaction::Ended);
            }
        }
        let reaction = self.wait_at_most(silence, || {
            if activity.turn.held().is_some() {
                return Ok(Some(Reaction::CameBack));
            }
            if is_moot() || self.progress(activity).shows_end() {
                return Ok(Some(Reaction::Ended));
            }
            self.answer_prompts(&caller, &mut prompts).map(|()| None)
        })?;
        Ok(reaction.unwrap_or(Reaction::Silence))
    }
}
