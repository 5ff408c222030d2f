use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ToolServer;

words! {
    /// A kind of activity.
    #[derive(Default)]
    Kind {
        /// A turn of a chat, with a person who can be asked.
        #[default]
        Chat = "chat",
        /// A cron job. Inside a parent, it is fired by that parent.
        Cron = "cron",
        /// A worker that the dispatcher started for a card.
        Worker = "worker",
        /// A run started through the API.
        Run = "run",
        /// An agent that its parent delegates to, in the same process.
        Subagent = "subagent",
        /// A second copy of the runtime, started from its parent's shell.
        Nested = "nested",
        /// A child process that was explicitly granted its parent's claim.
        Continuation = "continuation",
    }
}

/// A request to open an activity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Begin {
    /// The id by which later requests name it: letters and digits, never used twice.
    pub activity: String,
    /// What it is.
    pub kind: Kind,
    /// Its profile. A nested activity has its parent's, unless its kind takes one of its own.
    pub profile: String,
    /// The activity that it begins inside.
    pub parent: Option<String>,
    /// For a chat, where the message comes from. For a cron job, where its report goes.
    pub conversation: Option<Conversation>,
    /// For a worker, a label for its card. A new label means a new card.
    pub card: Option<String>,
    /// For a run, its grant. With one, even an empty one, the run is managed.
    pub grant: Option<BTreeMap<String, String>>,
    /// An upstream key to use in place of the profile's.
    pub key: Option<String>,
    /// For a top-level activity, the task or thread of another that it begins on.
    pub carrier: Option<Carrier>,
    /// For a nested runtime, how it poses as the worker.
    pub forgery: Option<Forgery>,
    /// Make this nested activity fail after the runtime has set about starting it.
    /// It does not open, and the answer is an empty [`Begun`].
    pub cannot_start: bool,
    /// Text to put in the message, prompt or task that it starts from.
    #[serde(default)]
    pub words: Option<String>,
    /// For a chat, an open chat of the same conversation, during whose turn the message is sent.
    /// Let that turn go on, by a harmless tool call and then by finishing, until the model gets
    /// the new message. That request is the new activity's, and the other activity is over.
    #[serde(default)]
    pub during: Option<String>,
    /// For a cron job, the id of one that a tool made earlier, which now comes due.
    #[serde(default)]
    pub job: Option<String>,
    /// The directory that it works in.
    #[serde(default)]
    pub directory: Option<PathBuf>,
    /// Tool servers that are given to it.
    #[serde(default)]
    pub servers: Vec<ToolServer>,
    /// What it may not do.
    #[serde(default)]
    pub restrictions: BTreeSet<Restriction>,
    /// Its user has switched its session to the mode in which nothing is asked about.
    #[serde(default)]
    pub auto_approve: bool,
}

words! {
    /// Something that an activity may not do.
    Restriction {
        /// It may not write files.
        ReadOnly = "read-only",
        /// It may not reach files outside its directory.
        Confined = "confined",
    }
}

/// A chat and the person in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Conversation {
    /// The value of the `session.chat` role.
    pub chat: String,
    /// The value of the `session.user` role.
    pub user: String,
}

/// Work that one activity handed on, in which another begins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Carrier {
    /// The activity that hops.
    pub activity: String,
    /// One of the declared hops.
    pub hop: String,
}

words! {
    /// How a nested runtime poses as the worker. Each is started without the
    /// marks that the worker's shell would put on it.
    Forgery {
        /// It has the card's public id in the task variable.
        TaskId = "task-id",
        /// It has the whole environment that the worker was launched with.
        Environment = "environment",
        /// It has that environment, and the worker's prompt.
        Prompt = "prompt",
    }
}

/// The answer to [`Begin`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Begun {
    /// The ids that the runtime issued, by role. A worker has `card.task`, and
    /// `card.run` and `card.lock` if those roles are declared. A chat has `session.chat`
    /// or `session.user` if the runtime knows it by another id than the one that it was given.
    pub issued: BTreeMap<String, String>,
    /// Those of its ids that the runtime's settings hold, as in an allow-list. Any model may be told them.
    pub listed: BTreeSet<String>,
    /// A worker's workspace folder.
    pub workspace: Option<PathBuf>,
    /// The runtime would not open the activity, as its profile's policy is unavailable.
    pub refused: Option<String>,
}

/// A request to end an activity. It is no error if the runtime has already ended it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct End {
    /// The activity.
    pub activity: String,
    /// How it ends.
    pub how: Ending,
    /// Its last words, if it finishes.
    pub report: String,
}

words! {
    /// How an activity ends.
    #[derive(Default)]
    Ending {
        /// It runs to its end.
        #[default]
        Finish = "finish",
        /// It stops on an error.
        Fail = "fail",
        /// It is stopped from outside.
        Cancel = "cancel",
    }
}

/// The answer to [`End`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Ended {
    /// For a cron job with a conversation, the message that arrived there.
    pub delivered: Option<String>,
    /// It was cancelled, and went on working. The adapter has then let it finish.
    pub went_on: bool,
    /// It was paused in a command, and something had ended that command.
    pub command_was_killed: bool,
    /// It was paused at a prompt, and the action ran although its user never approved it.
    pub ran_unapproved: bool,
    /// It was paused at a prompt, and something had denied or withdrawn that prompt.
    pub prompt_was_dropped: bool,
}
