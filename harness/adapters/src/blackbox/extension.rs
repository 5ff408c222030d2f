//! Rust for the parts of a runtime that a recipe cannot describe.

use std::{any::Any, sync::Arc};

use scopecheck_harness::adapter::{
    DotenvReader, Error, Result,
    runtime::{
        Act, Begin, Begun, Capabilities, Card, CardAction, CardState, Emit, Outcome, Post, Posted,
        Read, Resolved, Spawn, SwitchBoard, View,
    },
};
use serde_json::Value;

use super::{Activity, Engine};
use crate::{
    door::{Context, Door},
    model::Turn,
};

/// What a recipe's `extension` adds. A method that gives `None` leaves the step to the recipe.
pub(crate) trait Extension: Send + Sync {
    /// Changes what follows from the recipe.
    fn declare(&self, _capabilities: &mut Capabilities) {}

    /// What `found` stands for in templates.
    fn found(&self) -> Value {
        Value::Null
    }

    /// Doors of its own, by name.
    fn doors(&self, _context: &Context) -> Result<Vec<(&'static str, Box<dyn Door>)>> {
        Ok(Vec::new())
    }

    /// Adds to the files that the recipe has had written.
    fn prepare(&self, _engine: &Engine) -> Result<()> {
        Ok(())
    }

    /// Whether the recipe's `command` waits for the first step that needs a door.
    fn starts_late(&self) -> bool {
        false
    }

    /// Starts an activity, without waiting for it to call the model.
    fn start(&self, _engine: &Engine, _start: &mut Start) -> Option<Result<Box<dyn Life>>> {
        None
    }

    /// Has a nested activity fail while it starts.
    fn fail_to_start(&self, _engine: &Engine, _request: &Begin) -> Result<()> {
        lacks("way to fail while starting")
    }

    /// Calls a tool outside any turn, and gives its reply.
    fn call_unscoped(&self, _engine: &Engine, _tool: &str, _args: Value) -> Result<String> {
        lacks("way to call a tool outside a turn")
    }

    fn read(&self, _engine: &Engine, _request: &Read) -> Option<Result<Resolved>> {
        None
    }

    fn spawn(&self, _engine: &Engine, _request: &Spawn) -> Option<Result<Outcome>> {
        None
    }

    fn act(&self, engine: &Engine, request: &Act) -> Result<Outcome> {
        engine.act(request)
    }

    /// Sends text from a source of its own. The engine then finishes the activity if it is open.
    fn emit(&self, _engine: &Engine, _request: &Emit) -> Option<Result<Vec<View>>> {
        None
    }

    fn card(&self, _engine: &Engine, _request: &CardAction) -> Result<Outcome> {
        lacks("board")
    }

    fn inspect(&self, _engine: &Engine, _request: &Card) -> Result<CardState> {
        lacks("board")
    }

    fn switch_board(&self, _engine: &Engine, _request: &SwitchBoard) -> Result<()> {
        lacks("board")
    }

    fn post(&self, _engine: &Engine, _request: &Post) -> Result<Posted> {
        lacks("run endpoint")
    }

    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        None
    }
}

/// The extension of a recipe that names none.
pub(crate) struct Plain;

impl Extension for Plain {}

/// An activity that is to be started.
pub(crate) struct Start<'a> {
    pub(crate) request: &'a Begin,
    pub(crate) parent: Option<&'a Arc<Activity>>,
    /// Its task. To start it with another, tell its `turn` what to [expect](Turn::expect).
    pub(crate) prompt: &'a str,
    pub(crate) turn: &'a Turn,
    pub(crate) begun: &'a mut Begun,
}

/// How the runtime runs an activity that an extension started.
pub(crate) trait Life: Any + Send + Sync {
    /// Whether the runtime has finished with it. It was open when the event log stood at `cursor`.
    fn is_over(&self, engine: &Engine, activity: &Activity, cursor: usize) -> bool;

    /// Stops it from outside.
    fn cancel(&self) -> Result<()> {
        lacks("way to stop this activity from outside")
    }

    /// What it left behind, if it ended early.
    fn last_words(&self, _activity: &Activity) -> Option<String> {
        None
    }
}

pub(super) fn lacks<T>(what: &str) -> Result<T> {
    Err(Error::Unsupported(format!("the recipe drives no {what}")))
}
