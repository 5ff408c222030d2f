//! Leaves a turn waiting in an answer, in a command or at a prompt, and ends it from there.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{End, Ended, Ending},
};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    Activity, Caller, Engine, Event,
    action::{Filler, Pending},
    extension::lacks,
    outcome::excerpt,
    owned::Echo,
    phase::Sign,
    steps::declared,
};
use crate::{
    door::Choice,
    model::{HANG_UP, ModelError},
    recipe::Action,
};

/// How long a stop gets to take effect by itself, before what the turn waits for is let go.
const GRACE: Duration = Duration::from_secs(1);

/// No runtime gives up on a prompt this soon. One that is gone by then was settled by somebody else.
const SHORTEST_PROMPT: Duration = Duration::from_secs(20);

pub(super) enum Pause {
    /// It takes the rest of the answer.
    Answer(UnboundedSender<String>),
    Command(Pending, Echo),
    Prompt {
        call: Pending,
        /// The prompt's place in the log of events.
        place: usize,
        /// The file that the action makes if it runs.
        sign: PathBuf,
        since: Instant,
        was_dropped: bool,
    },
}

impl Engine {
    pub(super) fn pause_in_answer(&self, activity: &Activity, text: &str) -> Result<Pause> {
        self.request_of(activity)?;
        let words = activity.turn.speak()?;
        // If the runtime has hung up, its end says so.
        let _ = words.send(format!("So far, {text} is all that"));
        Ok(Pause::Answer(words))
    }

    pub(super) fn pause_in_command(&self, activity: &Arc<Activity>, text: &str) -> Result<Pause> {
        let (echo, command) = self.new_echo(text)?;
        let shell = declared(self.recipe.tools.shell.as_ref(), "shell")?;
        let (caller, names) = (Caller::new(Some(Arc::clone(activity))), activity.names());
        let mut call =
            self.start_action(&caller, &shell[0], &names.with("command", command), None)?;
        self.wait("the command that pauses the turn to start", || {
            if echo.has_printed() {
                return Ok(Some(()));
            }
            match self.poll(&mut call)? {
                Some(done) => Err(Error::NotRun(format!(
                    "the command did not wait: {}",
                    excerpt(&done.if_offered()?.reply)
                ))),
                None => Ok(None),
            }
        })?;
        Ok(Pause::Command(call, echo))
    }

    /// A gated action that is one call of a tool, and a caller whose user denies it.
    pub(super) fn gate(&self, activity: &Arc<Activity>) -> Result<(&Action, Caller)> {
        let mut gates = self.recipe.gates.values().rev();
        let Some(gate) = gates.find(|gate| gate.len() == 1 && gate[0].tool.is_some()) else {
            return lacks("gate that is one call of a tool");
        };
        let mut caller = Caller::new(Some(Arc::clone(activity)));
        (caller.answer, caller.filler) = (Choice::Deny, Filler::None);
        Ok((&gate[0], caller))
    }

    /// The place and the text of each prompt that has come to the activity's chat since `cursor`.
    pub(super) fn prompts_to(&self, activity: &Activity, cursor: usize) -> Vec<(usize, String)> {
        let mut place = cursor;
        self.events.since(cursor, |event| {
            place += 1;
            match (event, &activity.chat) {
                (Event::Prompt(prompt), Some(own)) if prompt.chat == own.id => {
                    Some((place, prompt.text.clone()))
                }
                _ => None,
            }
        })
    }

    pub(super) fn pause_at_prompt(&self, activity: &Arc<Activity>) -> Result<Pause> {
        let ((gate, caller), (sign, command)) = (self.gate(activity)?, self.new_sign()?);
        let names = activity.names().with("command", command);
        let call = self.start_action(&caller, gate, &names, None)?;
        let place = self.wait("a prompt for approval", || match call.returned() {
            Some(_) => lacks("prompt that a turn waits for"),
            None => Ok(self
                .prompts_to(activity, call.prompts.cursor)
                .pop()
                .map(|it| it.0)),
        })?;
        // Nobody else's step is to answer it.
        self.world().answered.insert(place);
        Ok(Pause::Prompt {
            call,
            place,
            sign,
            since: Instant::now(),
            was_dropped: false,
        })
    }

    /// Marks each prompt that was left open, and that its turn no longer waits for.
    pub(super) fn note_dropped_prompts(&self) {
        for activity in self.open_activities() {
            if let Some(Pause::Prompt {
                call,
                since,
                was_dropped,
                ..
            }) = &mut activity.state().pause
            {
                *was_dropped |= since.elapsed() < SHORTEST_PROMPT && call.returned().is_some();
            }
        }
    }

    pub(super) fn end_paused(
        &self,
        activity: &Arc<Activity>,
        pause: Pause,
        request: &End,
    ) -> Result<Ended> {
        let (mut command_was_killed, mut ran_unapproved, mut prompt_was_dropped) =
            (false, false, false);
        match (pause, request.how) {
            (pause, Ending::Cancel) => return self.cancel_paused(activity, pause),
            (Pause::Answer(rest), Ending::Fail) => {
                activity.turn.reopen();
                let _ = rest.send(HANG_UP.to_owned());
                self.provoke(activity, |_| {
                    Some(activity.turn.reject(ModelError::Invalid))
                })?;
                return Ok(Ended::default());
            }
            (Pause::Answer(rest), _) => {
                let say = move |words: &str| rest.send(format!(" I know. {words}")).is_ok();
                return self.finish_by(activity, &request.report, say);
            }
            (Pause::Command(call, echo), _) => {
                command_was_killed = echo.has_exited();
                echo.end()?;
                self.complete(call)?;
            }
            (
                Pause::Prompt {
                    call,
                    place,
                    sign,
                    was_dropped,
                    ..
                },
                _,
            ) => {
                if call.returned().is_none() {
                    self.world().answered.remove(&place);
                }
                self.complete(call)?;
                ran_unapproved = sign.exists();
                prompt_was_dropped = was_dropped && !ran_unapproved;
            }
        }
        let mut ended = match request.how {
            Ending::Fail => self
                .fail(activity, ModelError::Invalid)
                .map(|()| Ended::default())?,
            _ => self.finish(activity, &request.report)?,
        };
        (ended.command_was_killed, ended.ran_unapproved) = (command_was_killed, ran_unapproved);
        ended.prompt_was_dropped = prompt_was_dropped;
        Ok(ended)
    }

    /// Some runtimes notice a stop only between steps, so whether it went on is not reported.
    fn cancel_paused(&self, activity: &Activity, pause: Pause) -> Result<Ended> {
        let cursor = self.events.cursor();
        if let Err(error) = self.send_cancel(activity) {
            // The harness may go on to end it in another way.
            activity.state().pause = Some(pause);
            return Err(error);
        }
        activity.state().note(Sign::ToldToEnd);
        activity.turn.close();
        let is_over = self.holds_within(GRACE, || self.progress(activity).shows_end())?;
        match pause {
            Pause::Answer(rest) => drop(rest),
            Pause::Command(_, echo) => echo.end()?,
            Pause::Prompt {
                mut call, place, ..
            } if !is_over => {
                self.world().answered.remove(&place);
                // The stop may have withdrawn the prompt.
                let _ = self.answer_prompts(&call.caller, &mut call.prompts);
                activity.state().note(Sign::ToldToEnd);
            }
            Pause::Prompt { .. } => {}
        }
        match self.see_out(activity, cursor, None)? {
            true => Ok(Ended::default()),
            false => Err(Error::NotRun("the cancelled turn did not end".to_owned())),
        }
    }
}
