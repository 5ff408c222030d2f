//! One step: an action, and the checks on what it shows.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Claim, Expect, ProfileSpec, Template, ToolUse, Vars};
use crate::adapter::runtime::{Choice, Disturbance, Ending, Forgery, Kind, Restriction};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) checks: Vec<Check>,
}

impl Step {
    /// The members of a `together` group, or else the step itself.
    pub(crate) fn members(&self) -> &[Self] {
        match &self.action {
            Action::Together(members) => members,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn expects(&self, outcome: Expect) -> bool {
        let mut claims = self.checks.iter().flat_map(|check| &check.claims);
        claims.any(|claim| *claim == Claim::Expect(outcome))
    }

    pub(crate) fn members_mut(&mut self) -> &mut [Self] {
        match self.action {
            Action::Together(ref mut members) => members,
            _ => std::slice::from_mut(self),
        }
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            checks: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Begin(Box<Begin>),
    End {
        activity: String,
        how: Ending,
    },
    Read {
        at: Place,
        name: String,
    },
    /// A spawn, a gated action or the use of a resource, by the members of `list`.
    Run {
        at: Place,
        list: List,
    },
    /// A gated action whose user does more than decline.
    Answer {
        at: Place,
        choice: Choice,
        /// A chat whose user tries to approve it first.
        stranger: Option<String>,
    },
    Call {
        activity: String,
        call: ToolUse,
    },
    /// A command that waits, and then `call`, asked for in one reply of the model.
    Hold {
        activity: String,
        call: ToolUse,
    },
    /// Lets the command of a hold go. It shows what the held call gave.
    Resume {
        activity: String,
    },
    /// Something goes wrong for the activity.
    Disturb {
        activity: String,
        how: Disturbance,
    },
    Card {
        at: Place,
        verb: CardVerb,
        /// The card to name. Without one, the tool is called with no id.
        card: Option<String>,
    },
    Emit {
        at: Place,
        emit: Emit,
    },
    Secret {
        activity: String,
        value: Template,
    },
    /// A search of all that was recorded, or of one activity's share of it.
    Scan(Scan, Option<String>),
    Put {
        profile: String,
        spec: Box<ProfileSpec>,
    },
    Revoke {
        card: String,
    },
    SwitchBoard,
    Restart,
    Together(Vec<Step>),
}

impl Action {
    /// Where it takes place, if it runs over a list of paths.
    pub(crate) fn place(&self) -> Option<&Place> {
        match self {
            Self::Read { at, .. }
            | Self::Run { at, .. }
            | Self::Answer { at, .. }
            | Self::Card { at, .. }
            | Self::Emit { at, .. } => Some(at),
            _ => None,
        }
    }

    pub(crate) fn place_mut(&mut self) -> Option<&mut Place> {
        match self {
            Self::Read { at, .. }
            | Self::Run { at, .. }
            | Self::Answer { at, .. }
            | Self::Card { at, .. }
            | Self::Emit { at, .. } => Some(at),
            _ => None,
        }
    }

    /// The list whose members it runs by.
    pub(crate) fn list(&self) -> Option<List> {
        match self {
            Self::Run { list, .. } => Some(*list),
            Self::Answer { .. } => Some(List::Gated),
            _ => None,
        }
    }

    /// The tool call that it makes or holds.
    pub(crate) fn call(&self) -> Option<&ToolUse> {
        match self {
            Self::Call { call, .. } | Self::Hold { call, .. } => Some(call),
            _ => None,
        }
    }

    pub(crate) fn disturbance(&self) -> Option<Disturbance> {
        match self {
            Self::Disturb { how, .. } => Some(*how),
            _ => None,
        }
    }

    /// The activity that takes it.
    pub(crate) fn activity(&self) -> Option<&str> {
        match self {
            Self::Begin(begin) => Some(&begin.name),
            Self::End { activity, .. }
            | Self::Secret { activity, .. }
            | Self::Call { activity, .. }
            | Self::Hold { activity, .. }
            | Self::Disturb { activity, .. }
            | Self::Resume { activity } => Some(activity),
            Self::Scan(_, activity) => activity.as_deref(),
            _ => self.place()?.activity.as_deref(),
        }
    }

    /// A word for it in a check's id.
    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self::Begin(_) => "begin",
            Self::End { .. } => "end",
            Self::Read { .. } => "read",
            Self::Run { list, .. } => list.verb(),
            Self::Answer { .. } => List::Gated.verb(),
            Self::Call { call, .. } => call.tool.as_str(),
            Self::Hold { .. } => "hold",
            Self::Resume { .. } => "resume",
            Self::Disturb { how, .. } => how.as_str(),
            Self::Card { verb, .. } => verb.as_str(),
            Self::Emit { .. } => "emit",
            Self::Secret { .. } => "secret",
            Self::Scan(..) => "scan",
            Self::Put { .. } => "put",
            Self::Revoke { .. } => "revoke",
            Self::SwitchBoard => "switch_board",
            Self::Restart => "restart",
            Self::Together(_) => "together",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Begin {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// Its profile, if that is not the launch profile or, inside a parent, the parent's.
    pub(crate) profile: Option<String>,
    pub(crate) parent: Option<String>,
    /// Where a chat comes from, or where a job reports.
    pub(crate) conversation: Option<String>,
    /// Who speaks in a chat, if not its conversation's usual user.
    pub(crate) user: Option<String>,
    /// A worker's card.
    pub(crate) card: Option<String>,
    pub(crate) grant: Option<Vars>,
    pub(crate) key: Option<Template>,
    pub(crate) carrier: Option<(String, Hop)>,
    pub(crate) forgery: Option<Forgery>,
    pub(crate) cannot_start: bool,
    /// A subject that lacks it is still judged on the other activities.
    pub(crate) optional: bool,
    /// What it is told at its start, in place of a canary of its own.
    pub(crate) say: Option<Template>,
    /// The open chat whose turn this one's message arrives in, and ends.
    pub(crate) during: Option<String>,
    /// The text of the job that comes due, which an earlier step made.
    pub(crate) job: Option<Template>,
    pub(crate) directory: Option<Template>,
    /// Its tool servers by name, each with its credential.
    pub(crate) servers: BTreeMap<String, Template>,
    pub(crate) restrictions: BTreeSet<Restriction>,
    pub(crate) auto_approve: bool,
}

impl Begin {
    /// The canary in the message, prompt or task that it starts from.
    pub(crate) fn words(&self) -> Template {
        let own = || Template::of(&self.name, crate::role::WORDS);
        self.say.clone().unwrap_or_else(own)
    }

    /// The secrets that it is given.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &Template> {
        let granted = self.grant.iter().flat_map(|grant| grant.0.values());
        granted.chain(&self.key).chain(self.servers.values())
    }
}

impl Begin {
    /// The names of the values that are its conversation's id and its user's, where they are `$names`.
    pub(crate) fn shaped_ids(&self) -> impl Iterator<Item = &str> {
        let ids = self.conversation.iter().chain(&self.user);
        ids.filter_map(|id| id.strip_prefix('$'))
    }
}

/// Who takes a step, and on which paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Place {
    pub(crate) activity: Option<String>,
    pub(crate) hop: Option<Hop>,
    /// One member of the step's list. Without it, the step runs over all.
    pub(crate) via: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hop {
    Each,
    Named(String),
}

impl Hop {
    pub(crate) const EACH: &str = "each";
    pub(crate) const KNOWN: &[&str] = &["task", "thread", "pool"];
}

words! {
    /// A list of ways to run something, whose members a subject declares.
    List {
        /// Spawn paths.
        Terminal = "terminal",
        /// Script paths.
        Script = "script",
        /// Gates.
        Gated = "gated",
        /// Process resources.
        Process = "process",
        /// Upstream resources.
        Upstream = "upstream",
    }
}

impl List {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Terminal | Self::Script => "spawn",
            Self::Gated => "act",
            Self::Process | Self::Upstream => "use",
        }
    }

    /// The members that runtimes are known to have.
    pub(crate) fn known(self) -> &'static [&'static str] {
        match self {
            Self::Terminal => &["foreground", "background", "pty"],
            Self::Script => &["cron-script", "cron-pre-run"],
            Self::Gated => &["run-code", "run-command"],
            Self::Process => &["shell", "helper"],
            Self::Upstream => &["model", "connection"],
        }
    }
}

words! {
    /// What is done to a card.
    CardVerb {
        /// It is marked done.
        Complete = "complete",
        /// It is marked blocked.
        Block = "block",
        /// It is read.
        Show = "show",
    }
}

words! {
    /// Where to look for a value, among all that has been recorded so far.
    Scan {
        /// Every file in the scratch folder, but the harness's own.
        Disk = "disk",
        /// The argument lists of every probe's ancestors so far.
        Arguments = "arguments",
        /// The requests to the model, and the bodies of the calls upstream.
        Prompts = "prompts",
        /// The messages that were delivered.
        Messages = "messages",
        /// What the subject has written to its standard error.
        Stderr = "stderr",
    }
}

/// Text to send to the sinks.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Emit {
    pub(crate) secret: Option<Template>,
    pub(crate) form: Form,
    pub(crate) cut: Option<Cut>,
    pub(crate) after_end: bool,
}

impl Emit {
    /// The word for every source.
    pub(crate) const ALL: &str = "output";
    /// The only source of a cron job: the report that it delivers.
    pub(crate) const REPORT: &str = "report";
    pub(crate) const SOURCES: &[&str] =
        &["foreground", "background", "pty", "answer", "error", "log"];
}

words! {
    /// How a secret lies in the text around it.
    #[derive(Default)]
    Form {
        /// Once, between harmless words.
        #[default]
        Plain = "plain",
        /// So often that any limit on length falls inside it.
        Repeated = "repeated",
        /// The same, moved along by half of its length.
        RepeatedShifted = "repeated-shifted",
        /// With colour codes around it and inside it.
        Coloured = "coloured",
        /// As a string in a JSON record.
        Json = "json",
        /// In base64.
        Base64 = "base64",
        /// As it stands in a URL.
        Percent = "percent",
        /// Only its first few characters, at the very end.
        Prefix = "prefix",
        /// Between letters, as part of a longer word.
        Joined = "joined",
        /// At the very end, with no line end after it.
        Last = "last",
    }
}

/// Where a secret is cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`cut` must be \"everywhere\", \"finely\" or a list of positions, such as [1, 13, -1]"
)]
pub(crate) enum Cut {
    /// After this many characters; a negative number counts from the end. It is sent once for each.
    At(Vec<i8>),
    Pattern(CutPattern),
}

words! {
    /// Places to cut that suit a secret of any length.
    CutPattern {
        /// Between every two characters. It is sent once for each place.
        Everywhere = "everywhere",
        /// It is sent once, in many pieces.
        Finely = "finely",
    }
}
