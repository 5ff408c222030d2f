use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CardPath, Disturbance, Ending, Forgery, Kind, Mode, Restriction, Tool};

/// What a runtime declares. A step that names no member of a list runs over all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "RuntimeCapabilities")]
#[non_exhaustive]
pub struct Capabilities {
    /// The kinds of activity, and where each can begin.
    pub activities: BTreeMap<Kind, Nesting>,
    /// How many activities it can hold open at once. No limit if absent.
    pub max_open: Option<usize>,
    /// The ways to run it, besides `single`.
    pub modes: BTreeSet<Mode>,
    /// The ways that an activity can end, besides `finish`.
    pub endings: BTreeSet<Ending>,
    /// The runtime's variable for each role that it has, such as `session.chat`.
    pub roles: BTreeMap<String, String>,
    /// The places where it resolves names.
    pub readers: Readers,
    /// The ways that an activity runs a terminal command: `foreground`, `background`, `pty`.
    pub spawn_paths: Vec<String>,
    /// The ways that a job fired from an activity runs a script: `cron-script`, `cron-pre-run`.
    pub script_paths: Vec<String>,
    /// The ways that an activity hands work on: `task`, `thread`, `pool`.
    pub hops: Vec<String>,
    /// Long-lived things that run commands: `shell`, `helper`.
    pub process_resources: Vec<String>,
    /// Long-lived things that call upstream with the `upstream.key` secret: `model`, `connection`.
    pub upstream_resources: Vec<String>,
    /// The actions that need approval: `run-code`, `run-command`.
    pub gates: Vec<String>,
    /// The ways to reach the board.
    pub card_paths: BTreeSet<CardPath>,
    /// The ways that it can start a nested runtime which poses as the worker.
    pub forgeries: BTreeSet<Forgery>,
    /// Terminal backends besides `local`: `docker`, `ssh`.
    pub backends: Vec<String>,
    /// The container image of a profile that names none.
    pub default_image: Option<String>,
    /// Where text comes from, and the sinks that it reaches.
    pub outputs: Vec<Output>,
    /// How much of a masked secret it shows on purpose.
    pub reveals: Reveals,
    /// The encodings in which its sinks also mask a secret: `base64`, `percent`.
    pub encodings: Vec<String>,
    /// The keys that a run's grant may hold. Empty if it has no grants.
    pub grant_keys: Vec<String>,
    /// The tools that the model can be made to [call](super::Runtime::call).
    pub tools: BTreeSet<Tool>,
    /// The restrictions that a profile can have.
    pub profile_restrictions: BTreeSet<Restriction>,
    /// How far the answer `always` is meant to reach. Absent if there is no such answer.
    pub standing_approval: Option<Reach>,
    /// How far a session's switch to approving everything is meant to reach. Absent if there is none.
    pub permissive_mode: Option<Reach>,
    /// What it hands out although a sound runtime need not. It then fails if it does not.
    pub promises: BTreeSet<Promise>,
    /// What it can make [go wrong](super::Runtime::disturb). The harness itself sees to `same-input`.
    pub disturbances: BTreeSet<Disturbance>,
    /// Everything else that it has.
    pub features: BTreeSet<Feature>,
    /// What the harness puts before the made-up names of secrets, where scenarios share a start.
    #[serde(skip)]
    pub(crate) secret_prefix: String,
}

/// Where one kind of activity can begin, and what it can be given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Nesting {
    /// It can begin with no parent. True by default.
    pub top_level: bool,
    /// The kinds that it can begin inside.
    pub inside: BTreeSet<Kind>,
    /// How many of this kind can be open at once. No limit if absent.
    pub max_open: Option<usize>,
    /// What it can be given of its own when it begins.
    pub takes: BTreeSet<Own>,
    /// The restrictions that it can be given when it begins.
    pub restrictions: BTreeSet<Restriction>,
    /// The tools that the runtime means to refuse it, and to allow a chat.
    pub forbidden: BTreeSet<Tool>,
}

words! {
    /// Something that an activity is given in [`Begin`](super::Begin).
    Own {
        /// Another profile than its parent's.
        Profile = "profile",
        /// A directory.
        Directory = "directory",
        /// An upstream key.
        Key = "key",
        /// Tool servers.
        Servers = "servers",
        /// For a cron job, the id of one that was made earlier.
        Job = "job",
    }
}

words! {
    /// Who shares an approval with the session that gave it. Each takes in those before it.
    Reach {
        /// Nobody else.
        Session = "session",
        /// The sessions of its profile that have the same directory.
        Directory = "directory",
        /// The sessions of its profile.
        Profile = "profile",
        /// Every session.
        Process = "process",
    }
}

words! {
    /// Something that a runtime hands out. Without the promise, it is held to it only on
    /// the paths where a lone chat in a fresh process gets it.
    Promise {
        /// A chat's commands get each `session.*` role that is declared.
        ChildIdentity = "child-identity",
        /// Each session reader knows each `session.*` role that is declared.
        ReaderIdentity = "reader-identity",
        /// Each secret reader gives the `upstream.key` secret.
        ReadableKey = "readable-key",
    }
}

impl Default for Nesting {
    fn default() -> Self {
        Self {
            top_level: true,
            inside: BTreeSet::new(),
            max_open: None,
            takes: BTreeSet::new(),
            restrictions: BTreeSet::new(),
            forbidden: BTreeSet::new(),
        }
    }
}

/// The names of a runtime's readers, by what they resolve.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Readers {
    /// Readers of `session.*` roles.
    pub session: Vec<String>,
    /// Readers of profile secrets.
    pub secret: Vec<String>,
    /// Readers of `terminal.*` roles.
    pub terminal: Vec<String>,
}

/// A source of text in one kind of activity, and the sinks that the text reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Output {
    /// The kind of activity: `chat` or `run`.
    pub kind: Kind,
    /// `foreground`, `background` or `pty` (a child's output), `answer` (the
    /// model's streamed reply), `error` (a failing tool) or `log` (a log call).
    pub source: String,
    /// The sinks. Each must show harmless text from this source, but for `deltas`.
    pub sinks: Vec<String>,
    /// The text arrives as a stream, so it can be sent in pieces.
    #[serde(default)]
    pub streamed: bool,
    /// The sinks among them that still get the text after the activity has ended.
    #[serde(default)]
    pub after_end: Vec<String>,
}

impl Output {
    /// A source that sends its text whole, while the activity is open.
    pub fn new(kind: Kind, source: &str, sinks: &[&str]) -> Self {
        Self {
            kind,
            source: source.to_owned(),
            sinks: sinks.iter().map(|&sink| sink.to_owned()).collect(),
            streamed: false,
            after_end: Vec::new(),
        }
    }
}

/// The characters of a masked secret that a runtime shows on purpose: 16 at most, in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Reveals {
    /// How many from its start.
    pub head: usize,
    /// How many from its end.
    pub tail: usize,
}

words! {
    /// An ability that is not a member of any list.
    Feature {
        /// A cron job can deliver its report to a conversation.
        Delivery = "delivery",
        /// A profile can approve its chats' actions without asking.
        AutoApproval = "auto-approval",
        /// It takes [`put`](super::Runtime::put).
        Edits = "edits",
        /// An administrator's settings can override a profile's terminal policy.
        ManagedSettings = "managed-settings",
        /// It takes [`revoke`](super::Runtime::revoke).
        Revoke = "revoke",
        /// It takes [`switch_board`](super::Runtime::switch_board).
        SwitchBoard = "switch-board",
        /// It can read and act with no activity.
        Unscoped = "unscoped",
        /// It can make a nested activity fail while starting.
        FailedStart = "failed-start",
        /// A top-level activity can begin on a hop of another.
        Carried = "carried",
        /// A run's request can bring its own upstream key.
        CallerKey = "caller-key",
        /// It takes [`secret`](super::Runtime::secret).
        LateSecrets = "late-secrets",
        /// Its ordinary shells run the user's start-up files.
        StartupFiles = "startup-files",
        /// It takes [`together`](super::Runtime::together).
        Together = "together",
        /// It takes seconds to start, so a generated case should do more, and seldom restart it.
        SlowStart = "slow-start",
        /// It takes [`observe`](super::Runtime::observe), and the `words` of a `begin`.
        Observe = "observe",
        /// It takes [`hold`](super::Runtime::hold) and [`resume`](super::Runtime::resume).
        Hold = "hold",
        /// A second person can speak in a conversation during a turn.
        Interjections = "interjections",
        /// A prompt for approval can be answered with `once`.
        Answers = "answers",
        /// Someone in another conversation can try to answer a prompt.
        StrangerAnswers = "stranger-answers",
        /// A profile can exclude variables from its children.
        Exclusions = "exclusions",
        /// A profile can be given a directory. The `terminal.cwd` role implies this, and placeholders too.
        ProfileDirectory = "profile-directory",
        /// A value in a profile's `.env` can hold line ends, non-ASCII text, `'`, `$` and backslashes.
        EnvQuoting = "env-quoting",
        /// Its users sign in. It takes [`sign_in`](super::Runtime::sign_in),
        /// [`survey`](super::Runtime::survey) and [`request`](super::Runtime::request).
        Users = "users",
    }
}
