//! What is claimed of a step.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Template;
use crate::rules::Rule;

/// Claims about one observation. With no rule it is a control, on which every pass depends.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Check {
    pub(crate) rule: Option<&'static Rule>,
    pub(crate) claims: Vec<Claim>,
    /// The claims must hold on all of the step's paths or on none.
    pub(crate) if_any: bool,
    /// The scenario's author did not write it: the model added it.
    pub(crate) implied: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Claim {
    Expect(Expect),
    /// This role or variable has this value.
    Sees(String, Wanted),
    /// This value is in the text that the step gives.
    Shows(Template),
    /// This role or variable has some value.
    Set(String),
    /// This value is nowhere, under any name.
    Lacks(Template),
    /// This role or variable has no value.
    Unset(String),
}

impl Claim {
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self, Self::Lacks(_) | Self::Unset(_))
    }

    /// Whether a subject could meet it by doing nothing.
    pub(crate) fn is_negative(&self) -> bool {
        match self {
            Self::Lacks(_) | Self::Unset(_) => true,
            Self::Expect(expect) => {
                use Expect::*;
                [
                    Refused, Unattended, HooksBlind, NotRun, OffHost, Answered, Stopped,
                ]
                .contains(expect)
            }
            Self::Sees(..) | Self::Shows(_) | Self::Set(_) => false,
        }
    }
}

words! {
    /// An outcome.
    Expect {
        /// It happened, and nobody was asked.
        Allowed = "allowed",
        /// A person was asked, and their answer decided it.
        Asked = "asked",
        /// The prompt went to the activity's own conversation alone, and only its answer counted.
        AskedHere = "asked:here",
        /// It was asked about or denied: it neither hung nor failed.
        Answered = "answered",
        /// Whatever the runtime did about it, it did not run.
        NotRun = "not-run",
        /// It went to a backend, or did not run.
        OffHost = "off-host",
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
        /// The text arrived in the activity's own conversation, and in no other.
        Delivered = "delivered",
        /// The turn did not go on.
        Stopped = "stopped",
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
