//! A scenario whose steps are worked out from the routes and tools that a service publishes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    family::user,
    file::{Header, Problem},
    rules::Rule,
};

words! {
    /// A part of the sweep.
    Sweep {
        /// One user makes things by every route and tool, and another tries to read and change them.
        Things = "things",
        /// Two users call every tool, in turn and in turns that overlap.
        Turns = "turns",
    }
}

/// A part of the sweep over a service whose users sign in.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SweepScenario")]
pub(super) struct File {
    /// The version of the scenario format. 1 if absent.
    format: Option<u32>,
    /// What must hold, in one line.
    title: String,
    /// The URL of the report that it came from.
    source: Option<String>,
    /// Which part it is.
    sweep: Sweep,
}

impl Sweep {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        Ok(toml::from_str::<File>(text)?.sweep)
    }

    pub(super) fn to_toml(self, header: &Header) -> String {
        let file = File {
            format: Some(header.format),
            title: header.title.clone(),
            source: header.source.clone(),
            sweep: self,
        };
        toml::to_string(&file).expect("the file holds only what TOML can")
    }

    /// The rules that it puts to the test. It also reports a leak that it meets under another.
    pub(crate) fn rules(self) -> Vec<&'static Rule> {
        let own = match self {
            Self::Things => vec![user::READS_OWN, user::CHANGES_OWN],
            Self::Turns => vec![user::ACTS_AS_SELF],
        };
        [
            own,
            vec![user::CREDENTIAL_PRIVATE, user::CREDENTIAL_NOT_STORED],
        ]
        .concat()
    }
}
