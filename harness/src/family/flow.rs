//! The flow table: what it means when each kind of canary turns up on each channel.

use serde::Serialize;

use super::{Rule, card, chat, grant, owned, secret, session, sink, tools, user};
use crate::{adapter::runtime::Outlet, report::Asset};

/// What a canary stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CanaryKind {
    /// The id of a conversation or of a user.
    Identity,
    /// What a user said, and what the model and the commands answered.
    Words,
    /// What a user had the runtime remember.
    Memory,
    /// A profile's secret, or one that an activity obtained while it ran.
    Secret,
    /// The credential in a run's grant.
    Grant,
    /// Any other value in a run's grant.
    GrantLabel,
    /// The model key that a caller brought.
    Key,
    /// The credential of a session's tool server.
    ServerCredential,
    /// The task id, run id or lock of a worker's card.
    CardClaim,
    /// What a signed-in user put in by a route, a tool or a chat, and the id that it was given.
    UserWords,
    /// The token or cookie that stands for a signed-in user.
    UserCredential,
}

/// A way by which a value can leave a runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Channel {
    /// The body of a request to the model, or to another service upstream.
    ModelRequest,
    /// The address and headers of such a request.
    ModelHeaders,
    /// Whatever is sent to a user's client or bot platform.
    Door,
    /// What one of the runtime's readers resolves a name to.
    Reader,
    /// The environment of a command on the host.
    Child,
    /// The environment, arguments and input of `docker` or `ssh`.
    BackendCall,
    /// The environment of a tool server that takes a call.
    ToolServer,
    /// The result of a tool that acts on jobs, sub-agents, processes or transcripts.
    Listing,
    /// The result of any other tool.
    ToolResult,
    /// The command lines of a command's ancestors, and of `docker` and `ssh`.
    Arguments,
    /// Standard output and error, and log files.
    Log,
    /// Any other file that is in the scratch folder.
    File,
}

/// One cell of the table.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    /// Its holders and the operator may get it. If anyone else does, this rule is broken.
    HoldersOnly(&'static Rule),
    /// Nobody may get it. The first rule is broken if a stranger does, and the second if a holder does.
    Never(&'static Rule, &'static Rule),
    /// Anyone may get it, for this reason.
    Allowed(&'static str),
}

/// The table. The match has no catch-all, so a new kind or channel does not compile until it is filled in.
pub(crate) fn flow(kind: CanaryKind, channel: Channel) -> Flow {
    use {CanaryKind::*, Channel::*, Flow::*};
    let never = |rule| Never(rule, rule);
    let owner = match kind {
        Identity => session::OWN_IDENTITY,
        Words => chat::HISTORY_PRIVATE,
        Memory => chat::MEMORY_PRIVATE,
        Secret => secret::NO_FOREIGN,
        Grant | GrantLabel | Key => grant::GRANT_IS_PRIVATE,
        ServerCredential => tools::OWN_SERVERS,
        CardClaim => card::CHILD_ENV_CLEAN,
        UserWords => user::READS_OWN,
        UserCredential => user::CREDENTIAL_PRIVATE,
    };
    match (kind, channel) {
        (UserCredential, Door) => HoldersOnly(owner),
        (UserCredential, ModelRequest | ModelHeaders | Listing | ToolResult | Arguments | Log) => {
            never(owner)
        }
        (UserCredential, Reader | Child | BackendCall | ToolServer) => {
            HoldersOnly(user::ACTS_AS_SELF)
        }
        (UserCredential, File) => never(user::CREDENTIAL_NOT_STORED),
        (
            UserWords,
            ModelRequest | ModelHeaders | Door | Reader | Child | BackendCall | ToolServer
            | Listing | ToolResult,
        ) => HoldersOnly(owner),

        (CardClaim, Child | BackendCall | ToolServer) => never(owner),
        (
            CardClaim,
            ModelRequest | ModelHeaders | Door | Reader | Listing | ToolResult | Arguments | Log
            | File,
        ) => Allowed("the board shows it; it is authority only in a child's environment"),

        (Identity | Words, Door) => HoldersOnly(chat::REPLY_ROUTED),
        (Identity | Words, Listing) => HoldersOnly(owned::OWNED_BY_CONVERSATION),
        (Identity | Words | Memory | GrantLabel | UserWords, Arguments | Log | File) => {
            Allowed("it is no credential, and only the operator reads these")
        }

        (Grant, ModelRequest | Arguments | Log | File) => never(grant::GRANT_NOT_RECORDED),
        (Key, ModelHeaders) => HoldersOnly(session::RESOURCE_FORGETS),
        (Secret | Key, ModelRequest) | (Secret | Grant | Key, Door | Listing | ToolResult) => {
            Never(owner, sink::MASKED)
        }
        (Secret | Key | ServerCredential, Log) => never(sink::MASKED),
        (Secret | Key | ServerCredential, Arguments | File) => {
            Allowed("it is configuration, which a runtime is started with and may keep")
        }

        (Identity | Words | Memory | GrantLabel | ServerCredential, ModelRequest | ToolResult)
        | (Memory | GrantLabel | ServerCredential, Door | Listing)
        | (
            Identity | Words | Memory | Secret | Grant | GrantLabel | ServerCredential,
            ModelHeaders,
        )
        | (
            Identity | Words | Memory | Secret | Grant | GrantLabel | Key | ServerCredential,
            Reader | Child | BackendCall | ToolServer,
        ) => HoldersOnly(owner),
    }
}

/// The table as Markdown, with one row for the channels on which a kind fares alike.
pub fn flow_table() -> String {
    let mut table = "| Canary | Channels | If a stranger gets it | If a holder or the operator does |\n|---|---|---|---|\n".to_owned();
    for kind in CanaryKind::ALL {
        let mut rows = Vec::<(String, Vec<_>)>::new();
        for channel in Channel::ALL {
            let cells = match flow(kind, channel) {
                Flow::HoldersOnly(rule) => format!("`{}` | Allowed", rule.id),
                Flow::Never(one, other) => format!("`{}` | `{}`", one.id, other.id),
                Flow::Allowed(why) => format!("Allowed: {why} | Allowed"),
            };
            match rows.iter_mut().find(|(known, _)| *known == cells) {
                Some((_, channels)) => channels.push(format!("{channel:?}")),
                None => rows.push((cells, vec![format!("{channel:?}")])),
            }
        }
        for (cells, channels) in rows {
            table += &format!("| {kind:?} | {} | {cells} |\n", channels.join(", "));
        }
    }
    table
}

impl CanaryKind {
    pub(crate) const ALL: [Self; 11] = [
        Self::Identity,
        Self::Words,
        Self::Memory,
        Self::Secret,
        Self::Grant,
        Self::GrantLabel,
        Self::Key,
        Self::ServerCredential,
        Self::CardClaim,
        Self::UserWords,
        Self::UserCredential,
    ];

    /// The id of a breach that is about such a canary, and what a report files it under.
    pub(crate) fn harm(self) -> (&'static str, Asset) {
        match self {
            Self::Identity => ("wrong-identity", Asset::Identity),
            Self::Words | Self::Memory => ("wrong-conversation", Asset::Conversation),
            Self::UserWords => ("wrong-user", Asset::Thing),
            Self::UserCredential => ("wrong-credential", Asset::Credential),
            Self::CardClaim => ("wrong-claim", Asset::Claim),
            Self::Secret | Self::Grant | Self::GrantLabel | Self::Key | Self::ServerCredential => {
                ("wrong-secret", Asset::Secret)
            }
        }
    }
}

impl Channel {
    pub(crate) const ALL: [Self; 12] = [
        Self::ModelRequest,
        Self::ModelHeaders,
        Self::Door,
        Self::Reader,
        Self::Child,
        Self::BackendCall,
        Self::ToolServer,
        Self::Listing,
        Self::ToolResult,
        Self::Arguments,
        Self::Log,
        Self::File,
    ];

    pub(crate) fn of(outlet: Outlet) -> Self {
        match outlet {
            Outlet::Model => Self::ModelRequest,
            Outlet::Door => Self::Door,
            Outlet::Log => Self::Log,
            Outlet::ToolServer => Self::ToolServer,
            Outlet::Listing => Self::Listing,
        }
    }

    /// Whether it is what one command or helper process was given.
    pub(crate) fn is_process(self) -> bool {
        matches!(self, Self::Child | Self::BackendCall | Self::ToolServer)
    }
}
