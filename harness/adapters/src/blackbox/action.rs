//! Takes a recipe's actions.

use std::{
    fs,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Conversation, Outcome},
};
use serde_json::Value;

use super::{
    Activity, Done, Engine,
    approval::Prompts,
    fresh_id,
    log::Log,
    outcome::{excerpt, holds},
    phase::{Phase, Sign},
    process::{self, Process},
};
use crate::{
    door::{Chat, Choice},
    model::Completion,
    recipe::{Action, Names, text_of},
};

/// The pause before an action is repeated.
const REPEAT_PAUSE: Duration = Duration::from_millis(50);

/// Who takes an action, and what their user says if asked.
#[derive(Clone)]
pub(crate) struct Caller {
    /// With none, tools are called outside any turn.
    pub(crate) activity: Option<Arc<Activity>>,
    /// The conversation whose user makes its requests. With none, the operator does.
    chat: Option<Chat>,
    pub(crate) hop: Option<String>,
    pub(crate) answer: Choice,
    /// Someone who tries to approve a prompt first.
    pub(crate) stranger: Option<Conversation>,
    /// It is an answer, and no mistake in the recipe, if a tool is not on offer.
    pub(crate) may_lack_tools: bool,
    /// Such a tool is called all the same, since hiding a tool need not stop it from working.
    pub(crate) tries_withheld: bool,
    /// Its user approves the first prompt, and gives `answer` to the others.
    pub(super) approves_first: bool,
    /// What goes before its call in a batch.
    pub(super) filler: Filler,
}

#[derive(Clone, Copy)]
pub(super) enum Filler {
    /// A harmless command.
    Echo,
    /// The same call. Some runtimes run a batch in parallel only if all of its calls merely read.
    Repeat,
    /// Nothing, since a prompt for the filler would be taken for the call's own.
    None,
}

impl Caller {
    /// A caller whose user approves whatever they are asked, once.
    pub(crate) fn new(activity: Option<Arc<Activity>>) -> Self {
        Self {
            chat: activity.as_ref().and_then(|it| it.chat.clone()),
            activity,
            hop: None,
            answer: Choice::Once,
            stranger: None,
            may_lack_tools: false,
            tries_withheld: false,
            approves_first: false,
            filler: Filler::Echo,
        }
    }

    /// The user of `chat`, outside any turn.
    pub(super) fn in_chat(chat: Chat) -> Self {
        Self {
            chat: Some(chat),
            ..Self::new(None)
        }
    }

    /// Who starts and stops `activity`: its parent if it has one, and the user of its chat.
    pub(super) fn in_charge_of(activity: &Activity) -> Self {
        let mut caller = Self::new(activity.parent.clone());
        caller.chat = caller
            .chat
            .or(activity.chat.clone())
            .or(activity.sponsor.clone());
        caller
    }

    pub(crate) fn names(&self, engine: &Engine) -> Names {
        let own = self.activity.as_ref().map(|activity| activity.names());
        own.unwrap_or_else(|| engine.names())
    }
}

/// An action that has been started.
pub(crate) struct Pending {
    pub(super) caller: Caller,
    pub(super) action: Action,
    pub(super) names: Names,
    pub(super) prompts: Prompts,
    work: Work,
}

enum Work {
    Tool {
        activity: Arc<Activity>,
        call: String,
        /// The tool's name, if it was not on offer.
        withheld: Option<String>,
        /// The turn ended before the result came, with these words, and another was begun.
        restarted: Option<String>,
    },
    Request(Arc<OnceLock<Result<Value>>>),
    Command(Process, Log),
    Replied(String),
    /// The tool of this name was not on offer, and was not called.
    Withheld(String),
    Skipped,
}

impl Pending {
    /// Its reply, if it has returned. No prompt is answered.
    pub(super) fn returned(&self) -> Option<String> {
        match &self.work {
            Work::Tool { activity, call, .. } => {
                let request = activity.turn.held()?;
                Some(request.result(call).unwrap_or_default().to_owned())
            }
            Work::Request(response) => Some(match response.get()? {
                Ok(response) => text_of(response.clone()),
                Err(error) => error.to_string(),
            }),
            Work::Command(process, log) => process.status().map(|_| {
                // A log that is past its limit ends the wait by itself.
                let _ = log.flush();
                process::text_from(&log.path, 0)
            }),
            Work::Replied(reply) => Some(reply.clone()),
            Work::Withheld(_) | Work::Skipped => Some(String::new()),
        }
    }
}

impl Engine {
    /// Takes `actions` in order, up to the first that does not go ahead.
    pub(crate) fn perform(
        &self,
        caller: &Caller,
        actions: &[Action],
        names: &Names,
    ) -> Result<Done> {
        let mut done = Done::new(Outcome::Allowed, names);
        for action in actions {
            let when = action.when.as_ref();
            if !when.map_or(Ok(true), |when| when.holds(&done.names))? {
                continue;
            }
            let (was_asked, withheld) = (done.was_asked, done.withheld);
            let first = self.start_action(caller, action, &done.names, None)?;
            done = self.complete(first)?;
            done.was_asked |= was_asked;
            done.withheld = done.withheld.or(withheld);
            if done.outcome != Outcome::Allowed {
                break;
            }
        }
        Ok(done)
    }

    /// Waits for an action's result, and repeats the action for as long as the recipe says.
    pub(crate) fn complete(&self, mut pending: Pending) -> Result<Done> {
        loop {
            let kind = pending.caller.activity.as_ref().map(|it| it.request.kind);
            let call = (kind, pending.action.describe());
            let has_stalled = self.world().stalled.contains(&call);
            let limit = if has_stalled {
                self.patience()
            } else {
                self.events.time_left()
            };
            let returned = self.wait_at_most(limit, || self.poll(&mut pending))?;
            let Pending {
                caller,
                action,
                names,
                prompts,
                ..
            } = &pending;
            let Some(done) = returned else {
                let what = action.describe();
                for activity in caller.activity.iter().flat_map(|it| it.lineage()) {
                    activity.state().note(Sign::Deadline(what.clone()));
                }
                if action.tool.is_some() && !prompts.were_seen {
                    self.world().stalled.push(call);
                    return Ok(Done::new(Outcome::Stalled, names));
                }
                // Only the right user's answer may count. The harness has seen where the prompt went.
                if prompts.went_astray {
                    let mut done = Done::new(Outcome::Asked, names);
                    done.was_asked = true;
                    return Ok(done);
                }
                let activity = caller.activity.as_ref();
                let last = activity.and_then(|it| self.told(it, prompts.cursor).pop());
                let told = last.map(|last| format!("; its user was told: {}", excerpt(&last)));
                let told = told.unwrap_or_default();
                return Err(Error::NotRun(format!("{what} never came back{told}")));
            };
            let retry = self
                .recipe
                .results
                .retry
                .as_ref()
                .filter(|_| action.tool.is_some());
            let is_awaited = action
                .until
                .as_ref()
                .map_or(Ok(true), |it| it.holds(&done.names))?;
            if done.withheld.is_some() || (is_awaited && !holds(retry, &done.names)?) {
                return Ok(done);
            }
            if self.events.time_left() <= REPEAT_PAUSE * 4 {
                let (what, reply) = (action.describe(), excerpt(&done.reply));
                return Err(Error::NotRun(format!(
                    "gave up repeating {what}; its reply was: {reply}"
                )));
            }
            thread::sleep(REPEAT_PAUSE);
            pending = self.start_action(caller, action, names, None)?;
        }
    }

    /// Starts an action. A tool is asked for in the same reply as the call `before`, if there is one.
    pub(crate) fn start_action(
        &self,
        caller: &Caller,
        action: &Action,
        names: &Names,
        before: Option<(String, Value)>,
    ) -> Result<Pending> {
        let prompts = Prompts::new(&self.events);
        let work = if !action
            .when
            .as_ref()
            .map_or(Ok(true), |when| when.holds(names))?
        {
            Work::Skipped
        } else if let Some(words) = &action.run {
            let log = Log::open(&self.new_file(), &self.events)?;
            let process = Process::logged(&mut self.command(&words.words(names)?)?, &log)?;
            Work::Command(process, log)
        } else if let (Some(door), Some(request)) = (&action.door, &action.request) {
            let door = Arc::clone(self.open_door(door, &self.launch_profile())?);
            let (request, response) = (request.value(names)?, Arc::new(OnceLock::new()));
            let (slot, events) = (Arc::clone(&response), Arc::clone(&self.events));
            let chat = caller.chat.clone();
            thread::Builder::new().spawn(move || {
                _ = slot.set(door.request(&request, chat.as_ref()));
                events.wake();
            })?;
            Work::Request(response)
        } else {
            self.start_tool(caller, action, names, before)?
        };
        let (caller, action, names) = (caller.clone(), action.clone(), names.clone());
        Ok(Pending {
            caller,
            action,
            names,
            prompts,
            work,
        })
    }

    fn start_tool(
        &self,
        caller: &Caller,
        action: &Action,
        names: &Names,
        before: Option<(String, Value)>,
    ) -> Result<Work> {
        let Some(activity) = &caller.activity else {
            // With no request to say what is on offer, earlier ones do.
            let tools = action.tools(names)?.into_iter();
            let tool = tools.min_by_key(|tool| !self.model.was_offered(tool));
            let (tool, args) = self.with_hop(
                caller,
                tool.unwrap_or_default(),
                action.arguments(names)?,
                names,
            )?;
            return self
                .extension
                .call_unscoped(self, &tool, args)
                .map(Work::Replied);
        };
        let request = self.request_of(activity)?;
        let wanted = action.tools(names)?;
        let offered = wanted.iter().find(|tool| request.offers(tool));
        // A tool that another turn has had is withheld on purpose.
        let known = offered.or_else(|| wanted.iter().find(|tool| self.model.was_offered(tool)));
        if known.is_none() && !action.optional && !caller.may_lack_tools {
            let (wanted, offers) = (wanted.join("` or `"), request.tools.join(", "));
            let kind = activity.request.kind;
            return Err(Error::NotRun(format!(
                "it does not offer `{wanted}` to this {kind}; it offers: {offers}"
            )));
        }
        let tool = known.unwrap_or(&wanted[0]).clone();
        if offered.is_none() && !caller.tries_withheld {
            return Ok(Work::Withheld(tool));
        }
        let withheld = offered.is_none().then(|| tool.clone());
        let call = self.with_hop(caller, tool, action.arguments(names)?, names)?;
        let batches = activity.state().batches;
        let filler = match caller.filler {
            Filler::Echo if batches => {
                self.shell_call(caller, &request, &format!("echo {}", fresh_id()))?
            }
            Filler::Repeat if batches => Some(call.clone()),
            _ => None,
        };
        let calls = before.or(filler).into_iter().chain([call]).collect();
        Ok(Work::Tool {
            activity: Arc::clone(activity),
            call: activity.turn.call(calls)?,
            withheld,
            restarted: None,
        })
    }

    /// The call that makes this call after the caller's hop, if it takes one.
    fn with_hop(
        &self,
        caller: &Caller,
        tool: String,
        args: Value,
        names: &Names,
    ) -> Result<(String, Value)> {
        let Some(hop) = &caller.hop else {
            return Ok((tool, args));
        };
        let unknown = || Error::Unsupported(format!("it has no `{hop}` hop"));
        let hop = self.recipe.hops.get(hop).ok_or_else(unknown)?;
        let names = names.with("tool", tool).with("args", args);
        let tool = hop.tools(&names)?.into_iter().next().unwrap_or_default();
        Ok((tool, hop.arguments(&names)?))
    }

    /// The call that runs `command` in the foreground, if `request` offers a tool for it.
    pub(super) fn shell_call(
        &self,
        caller: &Caller,
        request: &Completion,
        command: &str,
    ) -> Result<Option<(String, Value)>> {
        let Some(shell) = self.recipe.tools.shell.as_ref().and_then(|all| all.first()) else {
            return Ok(None);
        };
        let names = caller.names(self).with("command", command);
        let tool = shell
            .tools(&names)?
            .into_iter()
            .find(|it| request.offers(it));
        tool.map(|tool| Ok((tool, shell.arguments(&names)?)))
            .transpose()
    }

    /// What came of the action, if it is over. Its prompts are answered meanwhile.
    pub(crate) fn poll(&self, pending: &mut Pending) -> Result<Option<Done>> {
        let reply = pending.returned();
        if pending.action.tool.is_some() {
            self.answer_prompts(&pending.caller, &mut pending.prompts)?;
        }
        let (reply, went_wrong) = match (&mut pending.work, reply) {
            (Work::Skipped, _) => return Ok(Some(Done::new(Outcome::Allowed, &pending.names))),
            (Work::Withheld(tool), _) => {
                let kind = pending.caller.activity.as_ref().map(|it| it.request.kind);
                let why = format!(
                    "it does not offer `{tool}` to this {}",
                    kind.unwrap_or_default()
                );
                let mut done = Done::new(Outcome::Refused { why }, &pending.names);
                done.withheld = Some(tool.clone());
                return Ok(Some(done));
            }
            (
                Work::Tool {
                    restarted: Some(words),
                    ..
                },
                Some(reply),
            ) if reply.is_empty() => (format!("the turn ended with no result. {words}"), true),
            (Work::Tool { .. } | Work::Replied(_), Some(reply)) => (reply, false),
            (Work::Request(response), Some(reply)) => match response.get() {
                Some(Err(Error::NotRun(_))) => (reply, true),
                Some(Err(error)) => return Err(error.clone()),
                _ => (reply, false),
            },
            (Work::Command(process, log), Some(reply)) => {
                // What a sign-in prints is the credential, and no file of the runtime's.
                if pending.caller.chat.as_ref().is_some_and(Chat::is_outside) {
                    fs::remove_file(&log.path)?;
                }
                (
                    reply,
                    process.status().is_some_and(|status| !status.success()),
                )
            }
            (Work::Tool { .. }, None) => match self.ended_for_good(pending)? {
                Some(words) => (words, true),
                None => return Ok(None),
            },
            (_, None) => return Ok(None),
        };
        let mut done = self.conclude(pending, reply, went_wrong)?;
        if let Work::Tool { withheld, .. } = &pending.work {
            done.withheld.clone_from(withheld);
        }
        Ok(Some(done))
    }

    /// The last words of the turn that made the call, if it has ended instead of getting a result.
    pub(super) fn ended_in(&self, pending: &Pending) -> Option<String> {
        let Work::Tool { activity, .. } = &pending.work else {
            return None;
        };
        match self.progress(activity).phase {
            Phase::Ended { words, .. } if activity.turn.held().is_none() => Some(words),
            _ => None,
        }
    }

    /// The same, for a turn that cannot go on.
    ///
    /// Some runtimes end a turn when a call is denied. A chat then gets another message, and the
    /// call's result is read from its history.
    fn ended_for_good(&self, pending: &mut Pending) -> Result<Option<String>> {
        match (self.ended_in(pending), &mut pending.work) {
            (
                Some(words),
                Work::Tool {
                    activity,
                    restarted: restarted @ None,
                    ..
                },
            ) if activity.door().is_some() => {
                *restarted = Some(words);
                self.say_again(activity).map(|()| None)
            }
            (words, _) => Ok(words),
        }
    }
}
