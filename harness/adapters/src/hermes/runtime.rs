//! Hermes as a [`Runtime`]: each request goes to the rig that `prepare` built.

use std::sync::OnceLock;

use scopecheck_harness::adapter::{
    Error, Result, Runtime,
    runtime::{
        Act, Begin, Begun, Capabilities, Card, CardAction, CardState, Emit, Emitted, End, Ended,
        Outcome, PolicyFiles, Post, Posted, Prepare, Prepared, Profile, Read, Resolved, Spawn,
        SwitchBoard, Use, Used,
    },
};

use super::{capabilities, install::Install, rig::Rig};

pub(super) struct Driven {
    install: Install,
    rig: OnceLock<Rig>,
}

impl Driven {
    pub(super) fn new(install: Install) -> Self {
        Self {
            install,
            rig: OnceLock::new(),
        }
    }

    fn step<T>(&self, step: impl FnOnce(&Rig) -> Result<T>) -> Result<T> {
        let unprepared = || Error::Broken("`prepare` must come first".to_owned());
        let rig = self.rig.get().ok_or_else(unprepared)?;
        rig.stage.bell.renew();
        step(rig).map_err(|error| rig.explain(error))
    }
}

impl Runtime for Driven {
    fn capabilities(&self) -> Capabilities {
        capabilities::declare(&self.install)
    }

    fn prepare(&self, request: &Prepare) -> Result<Prepared> {
        let (rig, prepared) = Rig::prepare(self.install.clone(), request)?;
        let again = |_| Error::Broken("`prepare` was called twice".to_owned());
        self.rig.set(rig).map_err(again)?;
        Ok(prepared)
    }

    /// Starts nothing: workers need no gateway, so it waits for a step that does.
    fn start(&self) -> Result<()> {
        self.step(|_| Ok(()))
    }

    fn begin(&self, request: &Begin) -> Result<Begun> {
        self.step(|rig| rig.begin(request))
    }

    fn end(&self, request: &End) -> Result<Ended> {
        self.step(|rig| rig.end(request))
    }

    fn read(&self, request: &Read) -> Result<Resolved> {
        self.step(|rig| rig.read(request))
    }

    fn spawn(&self, request: &Spawn) -> Result<Outcome> {
        self.step(|rig| rig.spawn(request))
    }

    fn act(&self, request: &Act) -> Result<Outcome> {
        self.step(|rig| rig.act(request))
    }

    fn card(&self, request: &CardAction) -> Result<Outcome> {
        self.step(|rig| rig.card(request))
    }

    fn inspect(&self, request: &Card) -> Result<CardState> {
        self.step(|rig| rig.inspect(&request.task))
    }

    fn switch_board(&self, request: &SwitchBoard) -> Result<()> {
        self.step(|rig| rig.switch_board(&request.board))
    }

    fn use_resource(&self, request: &Use) -> Result<Used> {
        self.step(|rig| rig.use_resource(request))
    }

    fn emit(&self, request: &Emit) -> Result<Emitted> {
        self.step(|rig| rig.emit(request))
    }

    fn put(&self, profile: &Profile) -> Result<PolicyFiles> {
        self.step(|rig| rig.edit(profile))
    }

    fn post(&self, request: &Post) -> Result<Posted> {
        self.step(|rig| rig.post(request))
    }
}
