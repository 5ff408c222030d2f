//! Has the model call a tool for a purpose, at once or behind a command that waits.

use std::sync::Arc;

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Called, Hold, Kind, Outcome, Resume, Tool, ToolCall},
};
use serde_json::Value;

use super::{
    Activity, Caller, Done, Engine, action::Pending, extension::lacks, lock, outcome::excerpt,
    owned::Thing, steps::declared,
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
    /// Where the event log stood before the call.
    pub(super) cursor: usize,
}

/// A turn that is held inside a command, with the first action of `plan` asked for behind it.
pub(super) struct Holding {
    plan: Plan,
    first: Pending,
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
        lock(&self.holdings).insert(request.then.activity.clone(), Holding { plan, first });
        Ok(())
    }

    pub(super) fn resume(&self, request: &Resume) -> Result<Called> {
        let holding = lock(&self.holdings).remove(&request.activity);
        let not_held = || Error::Broken(format!("`{}` is not held", request.activity));
        let Holding { plan, first } = holding.ok_or_else(not_held)?;
        let mut done = self.complete(first)?;
        if done.outcome == Outcome::Allowed && plan.actions.len() > 1 {
            done = self.perform(&plan.caller, &plan.actions[1..], &done.names)?;
        }
        self.called(plan, done)
    }

    fn plan(&self, request: &ToolCall) -> Result<Plan> {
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
        let mut names = activity
            .names()
            .with("text", &request.text)
            .with("id", &request.id);
        names.set("path", &request.path);
        names.set("name", &request.text);
        let actions = match (request.tool, self.recipe.tools.actions(request.tool)) {
            (Tool::Named, _) => {
                names.set("tool", &request.text);
                names.set("args", &request.args);
                vec![Action::any_tool()]
            }
            (Tool::Server, None) => {
                names.set("tool", self.server_tool(&activity, &request.text)?);
                names.set("args", Value::Object(Default::default()));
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
            cursor: self.events.cursor(),
        })
    }

    /// The runtime's name for the tool of `server`. If it offers none, any name will do.
    fn server_tool(&self, activity: &Arc<Activity>, server: &str) -> Result<String> {
        let find = || {
            let request = self.request_of(activity)?;
            let mut probes = request
                .tools
                .iter()
                .filter(|tool| tool.contains(SERVER_TOOL));
            let named = probes.clone().find(|tool| tool.contains(server));
            Ok::<_, Error>(
                named
                    .or_else(|| probes.find(|tool| *tool == SERVER_TOOL))
                    .cloned(),
            )
        };
        // Some runtimes connect to a session's servers while its first request is under way.
        if find()?.is_none() {
            self.nudge(activity, self.events.cursor(), &|| false)?;
        }
        Ok(find()?.unwrap_or_else(|| format!("{server} {SERVER_TOOL}")))
    }

    fn called(&self, mut plan: Plan, done: Done) -> Result<Called> {
        let mut called = Called::new(done.outcome.clone(), done.reply.clone());
        if done.was_withheld || done.outcome == Outcome::Stalled {
            return Ok(called);
        }
        if let Some(thing) = plan.making.take() {
            (called.outcome, called.id) = self.made(&plan, thing, &done)?;
        } else if let Some(has_stopped) = self.has_stopped(&plan, &done)? {
            called.outcome = match has_stopped {
                true => Outcome::Allowed,
                false => Outcome::Refused {
                    why: excerpt(&done.reply),
                },
            };
        }
        Ok(called)
    }
}
