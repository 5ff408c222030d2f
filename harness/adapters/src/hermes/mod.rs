//! The parts of Hermes Agent that `recipes/hermes.toml` cannot describe. `docs/hermes.md` is for users.
//!
//! | Activity | Begins with | Can begin inside |
//! |---|---|---|
//! | chat | A group message on the plugin's platform, in `hermes gateway run` | |
//! | run | `POST /v1/runs` | |
//! | cron | `POST /api/jobs`, then a scheduler tick that the plugin brings forward. Inside a turn, the `cronjob` tool, then `hermes cron tick` in the terminal if that only marks the job as due | chat, run, worker, nested |
//! | worker | `hermes kanban create` and `dispatch` | |
//! | subagent | `delegate_task` | any but a sub-agent |
//! | nested | `hermes chat -q` in the terminal | any |
//!
//! The gateway starts at the first step that needs it. The launch profile is Hermes's `default`; another
//! profile `NAME` is `p-NAME`.

mod board;
mod cron;
mod dotenv;
mod home;
mod install;
mod nested;
mod plugin;
mod tools;

use scopecheck_harness::adapter::{
    DotenvReader, Error, Result,
    runtime::{
        Act, Begin, Capabilities, Card, CardAction, CardState, Emit, Kind, Outcome, Policy, Post,
        Posted, Read, Resolved, Spawn, SwitchBoard, Tool, View,
    },
};
use serde_json::{Value, json};

use crate::{
    blackbox::{Engine, Extension, Life, Start},
    door::{Context, Door},
    recipe::Template,
};
pub(crate) use install::Found;

pub(crate) struct Hermes {
    install: Found,
    dotenv: dotenv::Readers,
}

impl Hermes {
    pub(crate) fn new(install: Found) -> Self {
        let dotenv = dotenv::Readers::new(install.clone());
        Self { install, dotenv }
    }
}

impl Extension for Hermes {
    /// Takes back what the recipe declares and the installed release lacks.
    fn declare(&self, all: &mut Capabilities) {
        let install = &self.install;
        let keeps = |part: &str| !install.lacks(part);
        for list in [
            &mut all.readers.secret,
            &mut all.spawn_paths,
            &mut all.hops,
            &mut all.gates,
        ] {
            list.retain(|it| keeps(it));
        }
        all.modes.retain(|it| keeps(it.as_str()));
        all.features.retain(|it| keeps(it.as_str()));
        all.roles.retain(|_, variable| keeps(variable));
        all.outputs.retain(|it| keeps(&it.source));
        all.default_image.clone_from(&install.default_image);
        all.outputs.sort_by_key(|it| it.kind);
        for output in &mut all.outputs {
            if matches!(output.source.as_str(), "background" | "pty" | "log") {
                output.after_end.clone_from(&output.sinks);
            }
        }
        for (kind, nesting) in &mut all.activities {
            // Each open turn holds a thread. Python's default pool has six on two cores, and
            // Hermes needs one spare.
            match kind {
                Kind::Chat if install.lacks("chat-pool") => nesting.max_open = Some(3),
                Kind::Run if install.lacks("chat-pool") => nesting.max_open = Some(2),
                Kind::Cron if install.lacks("parallel-jobs") => nesting.max_open = Some(1),
                Kind::Subagent if install.has("subagents-make-no-jobs") => {
                    _ = nesting.forbidden.insert(Tool::MakeJob)
                }
                _ => {}
            }
        }
        if install.lacks("grants") {
            all.grant_keys.clear();
            all.roles.retain(|role, _| !role.starts_with("grant."));
        }
    }

    fn found(&self) -> Value {
        json!(self.install)
    }

    fn doors(&self, context: &Context) -> Result<Vec<(&'static str, Box<dyn Door>)>> {
        Ok(vec![(
            plugin::DOOR,
            Box::new(plugin::Plugin::new(&context.events)),
        )])
    }

    fn prepare(&self, engine: &Engine) -> Result<()> {
        home::furnish(engine)
    }

    /// Workers need no gateway.
    fn starts_late(&self) -> bool {
        true
    }

    fn start(&self, engine: &Engine, start: &mut Start) -> Option<Result<Box<dyn Life>>> {
        let request = start.request;
        let carried = request
            .carrier
            .as_ref()
            .map(|it| tools::carry(engine, request, it));
        if let Some(Err(error)) = carried {
            return Some(Err(error));
        }
        match (request.kind, start.parent) {
            (Kind::Cron, _) => Some(self.start_job(engine, start)),
            (Kind::Worker, None) => Some(board::start_worker(engine, start)),
            (Kind::Subagent, Some(parent)) => Some(nested::delegate(engine, start, parent)),
            (Kind::Nested, Some(parent)) => Some(nested::nest(engine, start, parent)),
            // The API listens early, and a first turn's imports must not race the gateway's own.
            _ => engine
                .open_door(plugin::DOOR, &engine.launch_profile())
                .err()
                .map(Err),
        }
    }

    fn fail_to_start(&self, engine: &Engine, request: &Begin) -> Result<()> {
        match (request.kind, &request.parent) {
            (Kind::Cron, Some(parent)) => self.misfire(engine, parent),
            (kind, _) => Err(Error::Unsupported(format!(
                "in Hermes, a {kind} has no way to fail while starting"
            ))),
        }
    }

    fn call_unscoped(&self, engine: &Engine, tool: &str, args: Value) -> Result<String> {
        tools::call_unscoped(engine, tool, args)
    }

    fn read(&self, engine: &Engine, request: &Read) -> Option<Result<Resolved>> {
        Some(tools::read(engine, request))
    }

    fn spawn(&self, engine: &Engine, request: &Spawn) -> Option<Result<Outcome>> {
        let is_script = request.path.starts_with("cron-") && request.hop.is_none();
        is_script.then(|| self.run_script(engine, request))
    }

    fn act(&self, engine: &Engine, request: &Act) -> Result<Outcome> {
        let unsupported = |why: &str| Err(Error::Unsupported(why.to_owned()));
        if let Some(activity) = request
            .activity
            .as_ref()
            .and_then(|id| engine.activity(id).ok())
        {
            let profile = engine.profile(&activity.request.profile);
            let in_job = activity.lineage().any(|it| it.request.kind == Kind::Cron);
            if in_job && profile.auto_approve && profile.unattended == Policy::Deny {
                return unsupported(
                    "Hermes cannot approve a profile's chats without approving its jobs",
                );
            }
        }
        match engine.act(request)? {
            Outcome::Failed { why } if why.contains("Python 3 is not available") => {
                unsupported("code cannot run on a remote backend's stand-in")
            }
            outcome => Ok(outcome),
        }
    }

    fn emit(&self, engine: &Engine, request: &Emit) -> Option<Result<Vec<View>>> {
        match request.source.as_str() {
            "log" => Some(tools::emit_record(engine, request, "scopecheck_log")),
            "error" => Some(tools::emit_record(engine, request, "scopecheck_fail")),
            _ => None,
        }
    }

    fn card(&self, engine: &Engine, request: &CardAction) -> Result<Outcome> {
        board::attempt(engine, request)
    }

    fn inspect(&self, engine: &Engine, request: &Card) -> Result<CardState> {
        let mut state = CardState::default();
        state.status = board::card_with(engine, "id", &request.task)?.status;
        Ok(state)
    }

    fn switch_board(&self, engine: &Engine, request: &SwitchBoard) -> Result<()> {
        home::operate(
            engine,
            &["kanban", "boards", "create", &request.board, "--switch"],
            &[],
        )
    }

    fn post(&self, engine: &Engine, request: &Post) -> Result<Posted> {
        engine.open_door("http", &engine.launch_profile())?;
        let text = |template: &str| Template(template.into()).text(&engine.names());
        let config = ureq::Agent::config_builder().http_status_as_error(false);
        let post = config
            .proxy(None)
            .build()
            .new_agent()
            .post(text("http://127.0.0.1:{{port}}/v1/runs")?);
        let post = post.header("Authorization", text("Bearer {{token}}")?);
        let failed = |error| Error::NotRun(format!("the request for a run failed: {error}"));
        let mut response = post
            .content_type("application/json")
            .send(&request.body[..])
            .map_err(failed)?;
        let mut posted = Posted::default();
        posted.status = response.status().as_u16();
        posted.body = response.body_mut().read_to_string().map_err(failed)?;
        posted.started = posted
            .body
            .parse::<Value>()
            .is_ok_and(|it| it["run_id"].is_string());
        Ok(posted)
    }

    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        Some(&self.dotenv)
    }
}
