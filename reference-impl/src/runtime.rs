use std::{fmt, path, sync::Arc};

use crate::{
    Activity, Error, Launch, Opening, Options, Result,
    approval::Approvals,
    board::Boards,
    chat::Chats,
    child::Helpers,
    error::Doing,
    launch::check_name,
    names,
    owned::Things,
    policy::Terminal,
    scope::{Kind, Scope},
    seams::Parts,
    sink::{Log, Outlet},
    system::lock,
    upstream::Connections,
};

/// An agent runtime. Clones share it.
///
/// Its methods act for the [`Activity`] that they are called in. Outside any,
/// they act for the launch profile, with no identity and, under multiplexing,
/// no secrets. The board, the log and the helpers start when first needed.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) launch: Arc<Launch>,
    pub(crate) boards: Arc<Boards>,
    pub(crate) connections: Arc<Connections>,
    pub(crate) helpers: Arc<Helpers>,
    pub(crate) chats: Arc<Chats>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) things: Arc<Things>,
    log: Arc<Log>,
}

impl Runtime {
    /// Starts a runtime. It touches no file yet.
    pub fn new(mut launch: Launch) -> Result<Self> {
        check_name("profile", &launch.profile)?;
        // Children start in other folders.
        launch.root = path::absolute(&launch.root).doing("find the root folder")?;
        Ok(Self {
            log: Arc::new(Log::new(launch.log_file())),
            launch: Arc::new(launch),
            boards: Arc::default(),
            connections: Arc::default(),
            helpers: Arc::default(),
            chats: Arc::default(),
            approvals: Arc::default(),
            things: Arc::default(),
        })
    }

    /// What the runtime started from.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Begins a top-level activity. It inherits nothing from the code that calls this.
    ///
    /// The profile's files are read now. If one is damaged the activity still
    /// begins, but whatever needs that file gives [`Error::Unavailable`].
    pub fn begin(&self, profile: &str, opening: Opening) -> Result<Activity> {
        self.begin_with(profile, opening, Options::default())
    }

    /// Like [`begin`](Self::begin), with `options`.
    pub fn begin_with(
        &self,
        profile: &str,
        opening: Opening,
        options: Options,
    ) -> Result<Activity> {
        self.launch.check_served(profile)?;
        if let Opening::Subagent = opening {
            return Err(Error::Invalid("a sub-agent needs a parent".into()));
        }
        Ok(self.activate(Scope::open(&self.launch, profile, opening, options, None)?))
    }

    /// Begins a sub-agent or a cron job inside the current activity.
    ///
    /// ```
    /// use scopecheck_reference::{Approval, Conversation, Launch, Opening, Runtime};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let runtime = Runtime::new(Launch::new(folder.path(), "main", std::env::vars()))?;
    /// let chat = runtime.begin("main", Opening::Chat(Conversation::new("ops", "ana")))?;
    /// chat.enter(async {
    ///     let job = runtime.begin_inside(Opening::Cron)?;
    ///     assert_eq!(job.enter(async { runtime.approval() }).await?, Approval::Denied);
    ///     assert_eq!(runtime.approval()?, Approval::Ask);
    ///     Ok(())
    /// })
    /// .await
    /// # }
    /// ```
    pub fn begin_inside(&self, opening: Opening) -> Result<Activity> {
        self.begin_inside_with(&self.scope()?.profile.name, opening, Options::default())
    }

    /// Like [`begin_inside`](Self::begin_inside), with a `profile` and `options` of its own.
    pub fn begin_inside_with(
        &self,
        profile: &str,
        opening: Opening,
        options: Options,
    ) -> Result<Activity> {
        self.launch.check_served(profile)?;
        if !matches!(opening, Opening::Subagent | Opening::Cron) {
            let message = "only a sub-agent or a cron job begins inside another activity";
            return Err(Error::Invalid(message.into()));
        }
        let parent = Some(self.scope()?);
        Ok(self.activate(Scope::open(
            &self.launch,
            profile,
            opening,
            options,
            parent,
        )?))
    }

    /// The current activity's value for [`names::CHAT`], [`names::USER`] or [`names::CRON`].
    pub fn session(&self, name: &str) -> Option<String> {
        let scope = self.scope().ok()?;
        self.parts().identity(&scope).get(name).map(str::to_owned)
    }

    /// A secret of the current activity: from its grant, its profile's `.env`
    /// or, for the launch profile, the launch environment.
    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        let scope = self.scope()?;
        let source = match self.parts().grant(&scope) {
            Some(grant) if names::is_reserved(name) => grant,
            _ => self.parts().secrets(&scope)?,
        };
        Ok(source.get(name).map(str::to_owned))
    }

    /// The current activity's terminal policy.
    pub fn terminal(&self) -> Result<Terminal> {
        let scope = self.scope()?;
        let mut terminal = scope.profile.policy()?.terminal.clone();
        terminal.cwd = self.parts().directory(&scope);
        Ok(terminal)
    }

    /// Where the current activity's text goes.
    pub fn outlet(&self) -> Result<Outlet> {
        Ok(self.outlet_of(self.scope()?))
    }

    /// Waits until every record that was queued for the log has been written.
    pub async fn flush_log(&self) -> Result<()> {
        self.log.flush().await
    }

    pub(crate) fn scope(&self) -> Result<Arc<Scope>> {
        match self.parts().current() {
            // Another runtime's activity has no authority in this one.
            Some(scope) if Arc::ptr_eq(&scope.launch, &self.launch) => Ok(scope),
            _ => Scope::unbound(&self.launch).map(Arc::new),
        }
    }

    pub(crate) fn activate(&self, mut scope: Scope) -> Activity {
        if let Some(key) = self.parts().history_key(&scope) {
            scope.streams.transcript = self.chats.history(key);
            scope.streams.transcript.forget_oldest();
        }
        let scope = Arc::new(scope);
        if scope.kind == Kind::Chat {
            lock(&self.chats.turns).insert(scope.id, Arc::clone(&scope));
            self.things.restrict_jobs(&scope);
        }
        Activity::new(self.outlet_of(scope))
    }

    pub(crate) fn outlet_of(&self, scope: Arc<Scope>) -> Outlet {
        Outlet::new(scope, Arc::clone(&self.log), Arc::clone(&self.chats))
    }

    pub(crate) fn parts(&self) -> &dyn Parts {
        &*self.launch.parts
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.launch).finish()
    }
}
