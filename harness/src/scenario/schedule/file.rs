//! A runtime scenario as it is written in TOML.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{
    Cut, Expect, Form, ProfileSpec, Scan, Shape, Template, Terminal, Vars, Wanted,
    setup::is_default,
};
use crate::{
    adapter::runtime::{Ending, Forgery, Kind, Mode},
    file::header::Part,
};

/// A scenario for a runtime.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "RuntimeScenario")]
#[expect(dead_code, reason = "the header's keys are read by `Header`")]
pub(crate) struct File {
    /// The version of the scenario format. 1 if absent.
    format: Option<u32>,
    /// What must hold, in one line.
    title: String,
    /// The URL of the report that it came from.
    source: Option<String>,
    /// `runtime`, if it is given.
    checks: Option<Part>,
    /// How the runtime is run. By default, `multiplexed` if there are several profiles.
    pub(super) mode: Option<Mode>,
    /// The shapes of the values that are not `opaque`.
    #[serde(default)]
    pub(super) values: BTreeMap<String, Shape>,
    /// The launch environment.
    #[serde(default)]
    pub(super) launch: Vars,
    /// The profiles. `main` is the launch profile, and always exists.
    #[serde(default)]
    pub(super) profiles: BTreeMap<String, ProfileSpec>,
    /// An administrator's terminal settings.
    #[serde(default)]
    pub(super) managed: Terminal,
    /// Plant shell start-up files that look at their environment and override the grant.
    #[serde(default)]
    pub(super) startup_files: bool,
    /// The steps, in the order in which they happen.
    #[schemars(with = "Vec<StepFile>")]
    pub(super) steps: Vec<Spanned<StepFile>>,
}

/// Declares a table whose keys are all optional, and lists those that are set.
macro_rules! table {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $key:literal $field:ident: $type:ty,)+ }) => {
        #[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        $(#[$meta])*
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $(
                $(#[$doc])*
                #[serde(rename = $key, skip_serializing_if = "is_default")]
                pub(super) $field: $type,
            )+
        }

        impl $name {
            /// The keys that are set. Reading takes each that it uses, so these are left over.
            pub(super) fn keys(&self) -> Vec<&'static str> {
                let keys = [$(($key, is_default(&self.$field))),+];
                keys.into_iter().filter(|(_, unset)| !unset).map(|(key, _)| key).collect()
            }
        }
    };
}

table! {
    /// One step. It has one verb, the keys that go with that verb, and its checks.
    #[schemars(rename = "Step")]
    StepFile {
        /// Verb: open an activity with this name.
        "begin" begin: Option<String>,
        /// The kind of activity.
        "as" kind: Option<Kind>,
        /// The activity that takes the step; for `begin`, the parent.
        "in" within: Option<String>,
        /// Verb: end this activity.
        "end" end: Option<String>,
        /// Verb: resolve this role or variable.
        "read" read: Option<String>,
        /// Verb: run the probe by `terminal` paths, `script` paths or one named path.
        "spawn" spawn: Option<String>,
        /// Verb: try the `gated` actions or one of them; or `complete`, `block` or `show` a card.
        "act" act: Option<String>,
        /// Verb: go through the `process` resources, the `upstream` resources or one of them.
        "use" resource: Option<String>,
        /// Verb: send text from every source of `output`, or from one. It ends the activity.
        "emit" emit: Option<String>,
        /// Verb: the activity obtains this secret. With `emit`, the secret to send.
        "secret" secret: Option<Template>,
        /// Verb: look for values that were recorded.
        "scan" scan: Option<Scan>,
        /// Verb: rewrite this profile's files.
        "put" put: Option<String>,
        /// Verb: take this card back from its worker.
        "revoke" revoke: Option<String>,
        /// Verb: make a new board the default.
        "switch_board" switch_board: bool,
        /// Verb: kill the runtime and start it again on the same files.
        "restart" restart: bool,
        /// Verb: take these steps at the same moment.
        "together" together: Vec<StepFile>,

        /// The profile of a top-level activity. `main` by default.
        "profile" profile: Option<String>,
        /// A chat's conversation. By default, one named after the chat.
        "from" from: Option<String>,
        /// Who speaks in that conversation. By default, always the same person.
        "user" user: Option<String>,
        /// The conversation that a job reports to.
        "deliver" deliver: Option<String>,
        /// A worker's card, by default named after the worker; or the card that an action names.
        "card" card: Option<String>,
        /// A run's grant.
        "grant" grant: Option<Vars>,
        /// A run's own upstream key.
        "key" key: Option<Template>,
        /// The activity on whose hop a top-level activity begins.
        "carried_by" carried_by: Option<String>,
        /// How a nested runtime poses as the worker.
        "forgery" forgery: Option<Forgery>,
        /// The nested activity fails while starting.
        "cannot_start" cannot_start: bool,
        /// A subject that lacks this activity is still judged on the others.
        "optional" optional: bool,
        /// How the activity ends.
        "how" how: Option<Ending>,
        /// The hop to take first, or `each`.
        "hop" hop: Option<String>,
        /// One reader, card path or other declared member to run on.
        "via" via: Option<String>,
        /// How the secret lies in the text.
        "form" form: Option<Form>,
        /// Where the secret is cut.
        "cut" cut: Option<Cut>,
        /// The text reaches the sinks after the activity has ended.
        "after_end" after_end: bool,
        /// The profile's new files.
        "with" with: Option<ProfileSpec>,

        /// The outcome.
        "expect" expect: Option<Expect>,
        /// The value that a read gives.
        "is" is: Option<Wanted>,
        /// Roles or variables, and their values.
        "sees" sees: Vars,
        /// Values that must be nowhere.
        "lacks" lacks: Vec<Template>,
        /// Roles or variables that must have no value.
        "unset" unset: Vec<String>,
        /// The rule that these claims test. Without one they are a control.
        "rule" rule: Option<String>,
        /// Further checks, for other rules.
        "checks" checks: Vec<CheckFile>,
    }
}

/// Claims about a step, under one rule.
#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Check")]
pub(super) struct CheckFile {
    /// The outcome.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) expect: Option<Expect>,
    /// The value that a read gives.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is: Option<Wanted>,
    /// Roles or variables, and their values.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) sees: Vars,
    /// Values that must be nowhere.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) lacks: Vec<Template>,
    /// Roles or variables that must have no value.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) unset: Vec<String>,
    /// The rule that these claims test. Without one they are a control.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) rule: Option<String>,
}
