//! A recipe as an [`Adapter`]: each request goes to the engine that `prepare` built.

use std::sync::{Arc, OnceLock};

use scopecheck_harness::adapter::{
    Adapter, DotenvReader, Error, Identity, Result, Runtime,
    runtime::{
        Account, Act, Begin, Begun, Called, Capabilities, Card, CardAction, CardState,
        Conversation, Disturb, Disturbed, Emit, Emitted, End, Ended, Hold, Observe, Observed,
        Outcome, PolicyFiles, Post, Posted, Prepare, Prepared, Profile, Read, Request, Resolved,
        Response, Resume, Secret, SignIn, Spawn, Surface, Survey, SwitchBoard, ToolCall, Use, Used,
    },
};

use super::{Engine, Extension, declared, ids::PlainIds};
use crate::recipe::{Install, Recipe};

/// An installed runtime, and how to drive it.
pub(crate) struct BlackBox {
    pub(super) recipe: Arc<Recipe>,
    pub(super) install: Install,
    pub(super) extension: Arc<dyn Extension>,
    pub(super) capabilities: Capabilities,
    engine: OnceLock<Engine>,
    ids: PlainIds,
}

impl BlackBox {
    pub(crate) fn new(recipe: Recipe, install: Install, extension: Arc<dyn Extension>) -> Self {
        let mut capabilities = declared(&recipe).expect("reading the recipe has checked this");
        extension.declare(&mut capabilities);
        Self {
            recipe: Arc::new(recipe),
            install,
            extension,
            capabilities,
            engine: OnceLock::new(),
            ids: PlainIds::default(),
        }
    }

    /// The conversation as the runtime is to know it.
    fn fitted(&self, conversation: &Option<Conversation>) -> Option<Conversation> {
        let mut fitted = conversation.clone()?;
        if !self.recipe.any_ids {
            self.ids
                .replace_in(&mut fitted, &self.recipe.id_punctuation);
        }
        Some(fitted)
    }

    fn step<T>(&self, step: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        let unprepared = || Error::Broken("`prepare` must come first".to_owned());
        let engine = self.engine.get().ok_or_else(unprepared)?;
        engine.events.renew();
        step(engine).map_err(|error| engine.explain(error))
    }
}

impl Adapter for BlackBox {
    fn identity(&self) -> Identity {
        Identity::new(&self.recipe.name, &self.install.version)
    }

    fn runtime(&self) -> Option<&dyn Runtime> {
        Some(self)
    }

    fn dotenv(&self) -> Option<&dyn DotenvReader> {
        self.extension.dotenv()
    }
}

impl Runtime for BlackBox {
    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    fn prepare(&self, request: &Prepare) -> Result<Prepared> {
        let engine = Engine::new(self, request)?;
        let mut prepared = Prepared::default();
        prepared.files = engine.write_files(None)?;
        self.extension.prepare(&engine)?;
        let again = |_| Error::Broken("`prepare` was called twice".to_owned());
        self.engine.set(engine).map_err(again)?;
        Ok(prepared)
    }

    fn start(&self) -> Result<()> {
        self.step(|engine| match self.extension.starts_late() {
            true => Ok(()),
            false => engine.start(),
        })
    }

    fn begin(&self, request: &Begin) -> Result<Begun> {
        let mut request = request.clone();
        request.conversation = self.fitted(&request.conversation);
        let mut begun = self.step(|engine| engine.begin(&request))?;
        if let Some(Conversation { chat, user, .. }) = request.conversation {
            for (role, id) in [("session.chat", chat), ("session.user", user)] {
                begun.issued.entry(role.to_owned()).or_insert(id);
            }
        }
        Ok(begun)
    }

    fn end(&self, request: &End) -> Result<Ended> {
        self.step(|engine| engine.end(request))
    }

    fn read(&self, request: &Read) -> Result<Resolved> {
        self.step(|e| (self.extension.read(e, request)).unwrap_or_else(|| e.read(request)))
    }

    fn spawn(&self, request: &Spawn) -> Result<Outcome> {
        self.step(|e| (self.extension.spawn(e, request)).unwrap_or_else(|| e.spawn(request)))
    }

    fn act(&self, request: &Act) -> Result<Outcome> {
        let mut request = request.clone();
        request.stranger = self.fitted(&request.stranger);
        self.step(|engine| self.extension.act(engine, &request))
    }

    fn card(&self, request: &CardAction) -> Result<Outcome> {
        self.step(|engine| self.extension.card(engine, request))
    }

    fn inspect(&self, request: &Card) -> Result<CardState> {
        self.step(|engine| self.extension.inspect(engine, request))
    }

    fn switch_board(&self, request: &SwitchBoard) -> Result<()> {
        self.step(|engine| self.extension.switch_board(engine, request))
    }

    fn use_resource(&self, request: &Use) -> Result<Used> {
        self.step(|engine| engine.use_resource(request))
    }

    fn secret(&self, request: &Secret) -> Result<()> {
        self.step(|engine| engine.add_secret(request))
    }

    fn emit(&self, request: &Emit) -> Result<Emitted> {
        self.step(|engine| engine.emit(request))
    }

    fn put(&self, profile: &Profile) -> Result<PolicyFiles> {
        self.step(|engine| engine.put(profile))
    }

    fn post(&self, request: &Post) -> Result<Posted> {
        self.step(|engine| self.extension.post(engine, request))
    }

    fn observe(&self, request: &Observe) -> Result<Observed> {
        let mut observed = self.step(|engine| engine.observe(request))?;
        for message in &mut observed.messages {
            self.ids.restore(&mut message.chat);
        }
        for observer in observed.records.iter_mut().map(|it| &mut it.observer) {
            let ids = observer.chat.iter_mut().chain(&mut observer.user);
            ids.for_each(|id| self.ids.restore(id));
        }
        Ok(observed)
    }

    fn call(&self, request: &ToolCall) -> Result<Called> {
        self.step(|engine| engine.call(request))
    }

    fn sign_in(&self, request: &SignIn) -> Result<Account> {
        self.step(|engine| engine.account(&request.user))
    }

    fn survey(&self, request: &Survey) -> Result<Surface> {
        self.step(|engine| engine.survey(request))
    }

    fn request(&self, request: &Request) -> Result<Response> {
        self.step(|engine| engine.request_as_user(request))
    }

    fn disturb(&self, request: &Disturb) -> Result<Disturbed> {
        self.step(|engine| engine.disturb(request))
    }

    fn hold(&self, request: &Hold) -> Result<()> {
        self.step(|engine| engine.hold(request))
    }

    fn resume(&self, request: &Resume) -> Result<Called> {
        self.step(|engine| engine.resume(request))
    }
}
