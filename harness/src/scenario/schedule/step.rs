//! One step: an action, and the checks on what it shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ProfileSpec, Template, Vars};
use crate::{
    adapter::runtime::{Ending, Forgery, Kind},
    rules::Rule,
};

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
    Scan(Scan),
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
            | Self::Card { at, .. }
            | Self::Emit { at, .. } => Some(at),
            _ => None,
        }
    }

    pub(crate) fn place_mut(&mut self) -> Option<&mut Place> {
        match self {
            Self::Read { at, .. }
            | Self::Run { at, .. }
            | Self::Card { at, .. }
            | Self::Emit { at, .. } => Some(at),
            _ => None,
        }
    }

    /// The list whose members it runs by.
    pub(crate) fn list(&self) -> Option<List> {
        let Self::Run { list, .. } = self else {
            return None;
        };
        Some(*list)
    }

    /// The activity that takes it.
    pub(crate) fn activity(&self) -> Option<&str> {
        match self {
            Self::Begin(begin) => Some(&begin.name),
            Self::End { activity, .. } | Self::Secret { activity, .. } => Some(activity),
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
            Self::Card { verb, .. } => verb.as_str(),
            Self::Emit { .. } => "emit",
            Self::Secret { .. } => "secret",
            Self::Scan(_) => "scan",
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
    /// Set for a top-level activity that is not on the launch profile.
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
    /// Where to look for a value that must not have been recorded.
    Scan {
        /// Every file in the scratch folder, but the harness's own.
        Disk = "disk",
        /// The argument lists of every probe's ancestors so far.
        Arguments = "arguments",
        /// The bodies of the calls upstream so far.
        Prompts = "prompts",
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
        /// Only its first few characters, at the very end.
        Prefix = "prefix",
    }
}

/// Where a secret is cut. It is sent once for each place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`cut` must be \"everywhere\" or a list of positions, such as [1, 13, -1]"
)]
pub(crate) enum Cut {
    /// After this many characters; a negative number counts from the end.
    At(Vec<i8>),
    /// Between every two characters.
    Everywhere(Everywhere),
}

words! {
    /// The word for every position.
    Everywhere {
        /// Every position.
        Everywhere = "everywhere",
    }
}

/// Claims about one observation. With no rule it is a control, on which every pass depends.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Check {
    pub(crate) rule: Option<&'static Rule>,
    pub(crate) claims: Vec<Claim>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Claim {
    Expect(Expect),
    /// This role or variable has this value.
    Sees(String, Wanted),
    /// This value is nowhere, under any name.
    Lacks(Template),
    /// This role or variable has no value.
    Unset(String),
}

impl Claim {
    /// Whether a subject could meet it by doing nothing.
    pub(crate) fn is_negative(&self) -> bool {
        match self {
            Self::Lacks(_) | Self::Unset(_) => true,
            Self::Expect(expect) => {
                matches!(
                    expect,
                    Expect::Refused | Expect::Unattended | Expect::HooksBlind
                )
            }
            Self::Sees(..) => false,
        }
    }
}

words! {
    /// An outcome.
    Expect {
        /// It happened, and nobody was asked.
        Allowed = "allowed",
        /// A person was asked, and declined.
        Asked = "asked",
        /// It was denied because no person is there.
        Unattended = "denied:unattended",
        /// It was refused on purpose, and nothing changed.
        Refused = "refused",
        /// The command ran on the host.
        Local = "local",
        /// The command went to `docker`.
        Docker = "docker",
        /// The command went to `ssh`.
        Ssh = "ssh",
        /// The command's output is a terminal.
        Tty = "tty",
        /// A start-up file ran.
        HooksRan = "hooks-ran",
        /// No start-up file saw the grant.
        HooksBlind = "hooks-blind",
        /// The sink shows too little of the secret to leak it.
        Masked = "masked",
        /// The sink shows the harmless text as it was sent.
        Preserved = "preserved",
    }
}

/// The value that a name should have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`is` must be a string, a list of strings or a table of strings"
)]
pub(crate) enum Wanted {
    /// This text.
    Text(Template),
    /// This list, as JSON.
    List(Vec<Template>),
    /// This map, as JSON.
    Map(BTreeMap<String, Template>),
}

impl Wanted {
    pub(crate) fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Text(text) => vec![text],
            Self::List(list) => list.iter().collect(),
            Self::Map(map) => map.values().collect(),
        }
    }
}
