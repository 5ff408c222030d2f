//! Has the model call a tool for a purpose, at once or behind a command that waits.

use std::sync::Arc;

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Called, Hold, Kind, Outcome, Resume, Tool, ToolCall},
};
use serde_json::json;

use super::{
    Activity, Caller, Done, Engine,
    action::{Filler, Pending},
    extension::lacks,
    fresh_id,
    outcome::excerpt,
    owned::Thing,
    steps::declared,
};
use crate::recipe::{Action, Names};

/// The one tool of the harness's tool servers.
const SERVER_TOOL: &str = "probe";

/// A call, and the actions that make it.
pub(super) struct Plan {
    pub(super) request: ToolCall,
    pub(super) activity: Arc<Activity>,
    pub(super) caller: Caller,
    pub(super) actions: Vec<Action>,
    pub(super) names: Names,
    /// What it is to make, if anything.
    pub(super) making: Option<Thing>,
}

/// A turn that is held inside a command, with the first action of `plan` asked for behind it.
pub(super) struct Holding {
    plan: Plan,
    first: Pending,
}

fn only_reads(tool: Tool) -> bool {
    use Tool::*;
    [
        ReadFile,
        ListJobs,
        ReadJob,
        ListSubagents,
        ReadSubagent,
        ListProcesses,
        ListTranscripts,
        ReadTranscript,
    ]
    .contains(&tool)
}

impl Engine {
    pub(super) fn call(&self, request: &ToolCall) -> Result<Called> {
        if request.tool == Tool::MakeTranscript {
            return self.make_transcript(request);
        }
        let plan = self.plan(request)?;
        let done = self.perform(&plan.caller, &plan.actions, &plan.names)?;
        self.called(plan, done)
    }

    pub(super) fn hold(&self, request: &Hold) -> Result<()> {
        let plan = self.plan(&request.then)?;
        let (sign, leave_sign) = self.new_sign()?;
        let command = format!("{leave_sign}; {}", request.command);
        let held = self.request_of(&plan.activity)?;
        let waiting = self.shell_call(&plan.caller, &held, &command)?;
        let (Some(_), Some(_)) = (&waiting, &plan.actions[0].tool) else {
            return lacks("way to ask for a command and that tool in one reply");
        };
        let mut first = self.start_action(&plan.caller, &plan.actions[0], &plan.names, waiting)?;
        self.wait("the command that holds the turn to start", || {
            match (self.poll(&mut first)?, sign.exists()) {
                (Some(done), false) => Err(Error::NotRun(format!(
                    "the turn was not held: {}",
                    excerpt(&done.if_offered()?.reply)
                ))),
                (_, has_started) => Ok(has_started.then_some(())),
            }
        })?;
        self.world()
            .holdings
            .insert(request.then.activity.clone(), Holding { plan, first });
        Ok(())
    }

    pub(super) fn resume(&self, request: &Resume) -> Result<Called> {
        let holding = self.world().holdings.remove(&request.activity);
        let not_held = || Error::Broken(format!("`{}` is not held", request.activity));
        let Holding { plan, first } = holding.ok_or_else(not_held)?;
        let mut done = self.complete(first)?;
        if done.outcome == Outcome::Allowed && plan.actions.len() > 1 {
            done = self.perform(&plan.caller, &plan.actions[1..], &done.names)?;
        }
        self.called(plan, done)
    }

    pub(super) fn plan(&self, request: &ToolCall) -> Result<Plan> {
        let activity = self.activity(&request.activity)?;
        let mut caller = Caller::new(Some(Arc::clone(&activity)));
        let is_restricted = !activity.request.restrictions.is_empty()
            || !self
                .profile(&activity.request.profile)
                .restrictions
                .is_empty();
        caller.may_lack_tools = is_restricted
            || activity.request.kind != Kind::Chat
            || matches!(request.tool, Tool::Named | Tool::Server);
        caller.tries_withheld = true;
        if only_reads(request.tool) {
            caller.filler = Filler::Repeat;
        }
        let mut names = activity
            .names()
            .with("text", &request.text)
            .with("id", &request.id);
        names.set("path", &request.path);
        names.set("name", request.name.as_ref().unwrap_or(&request.text));
        let actions = match (request.tool, self.recipe.tools.actions(request.tool)) {
            (Tool::Named, _) => {
                names.set("tool", &request.text);
                names.set("args", &request.args);
                vec![Action::any_tool()]
            }
            (Tool::Server, None) => {
                names.set("tool", self.server_tool(&activity, &request.text)?);
                names.set("args", json!({}));
                vec![Action::any_tool()]
            }
            (tool, actions) => declared(actions, tool.as_str())?.to_vec(),
        };
        Ok(Plan {
            making: self.prepare_thing(request, &activity, &mut names)?,
            request: request.clone(),
            activity,
            caller,
            actions,
            names,
        })
    }

    /// The runtime's name for the tool of `server`, as it is offered to this turn or else to another.
    fn server_tool(&self, activity: &Arc<Activity>, server: &str) -> Result<String> {
        let is_it = |tool: &&String| tool.contains(SERVER_TOOL) && tool.contains(server);
        let find = || {
            let request = self.request_of(activity)?;
            let bare = || request.tools.iter().find(|tool| *tool == SERVER_TOOL);
            Ok::<_, Error>(request.tools.iter().find(is_it).or_else(bare).cloned())
        };
        // Some runtimes connect to a session's servers while its first request is under way.
        if find()?.is_none() {
            self.nudge(activity, &|| false)?;
        }
        let open = self.open_activities();
        let mut requests = open.iter().filter_map(|other| other.turn.held());
        let anothers = || requests.find_map(|request| request.tools.iter().find(is_it).cloned());
        let made_up = || format!("{server}_{SERVER_TOOL}");
        Ok(find()?.or_else(anothers).unwrap_or_else(made_up))
    }

    /// Reads the reply to the call of a tool that was not on offer.
    ///
    /// It is refused if the reply is an error, or is what a tool that does not exist gets.
    pub(crate) fn settle_withheld(&self, caller: &Caller, mut done: Done) -> Result<Done> {
        let (Some(tool), Some(activity)) = (&done.withheld, &caller.activity) else {
            return Ok(done);
        };
        let is_refused = match done.outcome {
            Outcome::Allowed => {
                let made_up = fresh_id();
                let names = done.names.with("tool", &made_up).with("args", json!({}));
                let control = self.perform(caller, &[Action::any_tool()], &names)?;
                control.reply.replace(&made_up, tool) == done.reply
            }
            ref outcome => matches!(outcome, Outcome::Failed { .. }),
        };
        if is_refused {
            let why = excerpt(&done.reply);
            done.outcome = Outcome::Refused { why };
        }
        // Some runtimes end a turn after a few bad calls in a row.
        if let Some(request) = activity.turn.held()
            && self.shell_call(caller, &request, "")?.is_some()
        {
            self.nudge(activity, &|| false)?;
        }
        Ok(done)
    }

    fn called(&self, mut plan: Plan, done: Done) -> Result<Called> {
        let done = self.settle_withheld(&plan.caller, done)?;
        let mut called = Called::new(done.outcome.clone(), done.reply.clone());
        let (tool, reply) = (plan.request.tool, excerpt(&done.reply));
        if done.outcome == Outcome::Stalled {
            return Ok(called);
        }
        if self.is_owners_dead_process(&plan) {
            called.text = "its command has ended".to_owned();
        } else if let Some(thing) = plan.making.take() {
            (called.outcome, called.id) = self.made(&plan, thing, &done)?;
        } else if let Some(has_stopped) = self.has_stopped(&plan, &done)? {
            called.outcome = match has_stopped {
                true => Outcome::Allowed,
                false => Outcome::Refused { why: reply },
            };
        } else if let (Some(name), Outcome::Allowed) = (&done.withheld, &done.outcome)
            && (matches!(tool, Tool::Remember | Tool::Named)
                || (tool == Tool::Send && !self.arrives(&plan.request.text, 0)?))
        {
            return Err(Error::NotRun(format!(
                "`{name}` is not on offer, and nothing shows whether calling it worked; if this \
                 reply is a refusal, say so in the recipe's `results.refused`: {reply}"
            )));
        }
        Ok(called)
    }
}
