//! The authority of one activity.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use secrecy::SecretString;

use crate::{
    Conversation, Launch, Opening, Options, Result, Variables,
    board::{self, Standing},
    chat::Address,
    names,
    profile::Profile,
    seams::Parts,
    sink::Streams,
    tools::{Restriction, ToolServer},
};

/// Everything that an activity is and may do. It is fixed when the activity begins.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scope {
    /// Unique in this process.
    pub id: u64,
    /// What kind of activity it is.
    pub kind: Kind,
    /// The activity in this process that it began inside.
    pub parent: Option<Arc<Scope>>,
    /// What its runtime started from.
    pub launch: Arc<Launch>,
    /// Its profile's files, as they were when it began.
    pub profile: Profile,
    /// The chat that it speaks in.
    pub conversation: Option<Conversation>,
    /// Whom it works for.
    pub address: Address,
    /// It is a cron job, or works for one.
    pub scheduled: bool,
    /// It is a card's worker, or works for one.
    pub dispatched: bool,
    /// Its authority over cards.
    pub standing: Standing,
    /// The board that it and its children use.
    pub board: String,
    /// Present, even if empty, in a managed run.
    pub grant: Option<Variables>,
    /// An upstream key that its caller brought.
    pub caller_key: Option<SecretString>,
    /// The directory that it was given, in place of its profile's.
    pub directory: Option<PathBuf>,
    /// The directories that the activities which started it must stay in. It must stay in them all.
    pub confines: BTreeSet<PathBuf>,
    /// The tool servers that it was given.
    pub servers: Vec<ToolServer>,
    /// The restrictions that it was given or inherited, besides its profile's.
    pub restrictions: Vec<Restriction>,
    /// Where its text goes.
    pub streams: Streams,
}

/// A kind of activity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A turn of a chat.
    Chat,
    /// A cron job.
    Cron,
    /// A run started through the API.
    Run,
    /// An agent that another delegates to.
    Subagent,
    /// The activity that this process was started for: a worker, a continuation or a nested chat.
    Launched,
    /// Work outside any activity.
    Unbound,
}

impl Scope {
    /// The scope of an activity that begins in this process.
    pub(crate) fn open(
        launch: &Arc<Launch>,
        profile: &str,
        opening: Opening,
        options: Options,
        parent: Option<Arc<Self>>,
    ) -> Result<Self> {
        let profile = &launch.parts.profile(profile, &opening);
        let mut scope = Self::blank(launch, profile, opening.kind(), parent.clone())?;
        scope.conversation = launch.parts.conversation(&opening, parent.as_deref());
        if let Some(parent) = &parent {
            scope.dispatched = parent.dispatched;
            scope.standing = launch.parts.standing_inside(parent, scope.kind);
            scope.restrictions = launch.parts.handed_down(parent);
            scope.confines = parent.confines_handed_down();
            // A job takes its parent's directory only if it could not work outside it.
            if scope.kind == Kind::Subagent || !scope.confines.is_empty() {
                scope.directory = parent.directory.clone();
            }
            // A job does not get the grant of the run that fires it. It stays
            // managed, so that it cannot see the ambient credentials either.
            scope.grant = parent.grant.as_ref().map(|_| Variables::default());
        }
        match (opening, parent) {
            (Opening::Chat(from), _) => scope.address = Address::new(profile, &from.chat),
            (Opening::Cron, _) => {
                scope.scheduled = true;
                if let Some(chat) = &options.report_to {
                    scope.address = Address::new(profile, chat);
                }
            }
            (Opening::Run(request), _) => {
                scope.grant = request.grant;
                scope.caller_key = request.key;
            }
            (Opening::Subagent, Some(parent)) => {
                scope.scheduled = parent.scheduled;
                scope.grant = parent.grant.clone();
                // Another profile may call another provider, which must not get this key.
                if scope.profile.name == parent.profile.name {
                    scope.caller_key = parent.caller_key.clone();
                }
                scope.address = parent.address.clone();
                scope.servers = parent.servers.clone();
            }
            (Opening::Subagent, None) => {}
        }
        scope.apply(options);
        Ok(scope)
    }

    fn apply(&mut self, options: Options) {
        self.directory = options.directory.or(self.directory.take());
        self.confines.extend(options.confines);
        self.caller_key = options.key.or(self.caller_key.take());
        if !options.servers.is_empty() {
            self.servers = options.servers;
        }
        self.restrictions.extend(options.restrictions);
    }

    /// Where the activity must stay, if it is confined: in its own directory and in those it inherited.
    pub(crate) fn all_confines(&self) -> BTreeSet<PathBuf> {
        let own = self.parts().directory(self);
        let mut all = self.confines.clone();
        all.insert(own.unwrap_or_else(|| self.launch.home().to_owned()));
        all
    }

    /// The directories that whatever the activity starts must stay in.
    pub(crate) fn confines_handed_down(&self) -> BTreeSet<PathBuf> {
        let restrictions = self.parts().handed_down(self);
        match restrictions.contains(&Restriction::StayInDirectory) {
            true => self.all_confines(),
            false => BTreeSet::new(),
        }
    }

    /// The scope that this process's parent handed down in the launch environment.
    pub(crate) fn launched(launch: &Arc<Launch>, standing: Standing) -> Result<Self> {
        let given = &launch.environment;
        let mut scope = Self::blank(launch, &launch.profile, Kind::Launched, None)?;
        scope.standing = standing;
        scope.scheduled = launch.has_flag(names::CRON);
        scope.dispatched = launch.has_flag(names::DISPATCHED);
        if let (Some(chat), Some(user)) = (given.get(names::CHAT), given.get(names::USER)) {
            scope.conversation = Some(Conversation::new(chat, user));
            scope.address = Address::new(&launch.profile, chat);
        }
        if launch.has_flag(names::MANAGED) {
            scope.grant = Some(given.only(names::is_reserved));
        }
        Ok(scope)
    }

    /// The scope of work outside any activity.
    pub(crate) fn unbound(launch: &Arc<Launch>) -> Result<Self> {
        let mut scope = Self::blank(launch, &launch.profile, Kind::Unbound, None)?;
        scope.scheduled = launch.has_flag(names::CRON);
        Ok(scope)
    }

    fn blank(
        launch: &Arc<Launch>,
        profile: &str,
        kind: Kind,
        parent: Option<Arc<Self>>,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            id,
            kind,
            board: match &parent {
                Some(parent) => parent.board.clone(),
                None => board::default_name(launch)?,
            },
            parent,
            launch: Arc::clone(launch),
            profile: Profile::load(launch, profile),
            conversation: None,
            address: Address::of_caller(profile, id),
            scheduled: false,
            dispatched: false,
            standing: Standing::of_process(launch),
            grant: None,
            caller_key: None,
            directory: None,
            confines: BTreeSet::new(),
            servers: Vec::new(),
            restrictions: Vec::new(),
            streams: Streams::default(),
        })
    }

    pub(crate) fn parts(&self) -> &dyn Parts {
        &*self.launch.parts
    }

    /// The variables that say who the activity is.
    pub(crate) fn identity(&self) -> Variables {
        let mut identity = Variables::default();
        if let Some(conversation) = &self.conversation {
            identity.set(names::CHAT, &conversation.chat);
            identity.set(names::USER, &conversation.user);
        }
        if self.scheduled {
            identity.set(names::CRON, "1");
        }
        identity
    }
}
