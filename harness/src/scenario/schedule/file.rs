//! A runtime scenario as it is written in TOML.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{
    Cut, Expect, Form, ProfileSpec, Scan, Template, Terminal, Value, Vars, Wanted,
    setup::is_default,
};
use crate::{
    adapter::runtime::{Choice, Disturbance, Ending, Forgery, Kind, Mode, Restriction, Tool},
    file::header::Part,
    rules::Level,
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
    /// What the values look like that are not `opaque`.
    #[serde(default)]
    pub(super) values: BTreeMap<String, Value>,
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
    /// It shows what it should only if no other scenario has run in its process.
    #[serde(default)]
    pub(super) first: bool,
    /// Rules of the file's own. A check names one as `custom.NAME`.
    #[serde(default)]
    pub(super) custom: BTreeMap<String, CustomRule>,
    /// The steps, in the order in which they happen.
    #[schemars(with = "Vec<StepFile>")]
    pub(super) steps: Vec<Spanned<StepFile>>,
}

/// A rule that scopecheck does not have.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CustomRule {
    /// How much it matters.
    pub(super) level: Level,
    /// What it requires.
    pub(super) requirement: String,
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
        /// Verb: have the model call the tool that does this.
        "call" call: Option<Tool>,
        /// Verb: have the model ask for a command that waits, and then for this tool.
        "hold" hold: Option<Tool>,
        /// Verb: let this activity's waiting command go, and judge its held call.
        "resume" resume: Option<String>,
        /// Verb: make this go wrong for the activity.
        "disturb" disturb: Option<Disturbance>,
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

        /// The activity's profile. By default `main`, or its parent's.
        "profile" profile: Option<String>,
        /// A chat's conversation. By default, one named after the chat. A `$name` is its id.
        "from" from: Option<String>,
        /// Who speaks in that conversation. By default, always the same person. A `$name` is
        /// the person's id, in any conversation, and `""` is a message with no sender.
        "user" user: Option<String>,
        /// The conversation that a job reports to.
        "deliver" deliver: Option<String>,
        /// A worker's card, by default named after the worker; or the card that an action names.
        "card" card: Option<String>,
        /// A run's grant.
        "grant" grant: Option<Vars>,
        /// The activity's own upstream key.
        "key" key: Option<Template>,
        /// The activity on whose hop a top-level activity begins.
        "carried_by" carried_by: Option<String>,
        /// How a nested runtime poses as the worker.
        "forgery" forgery: Option<Forgery>,
        /// The nested activity fails while starting.
        "cannot_start" cannot_start: bool,
        /// A subject that lacks this activity is still judged on the others.
        "optional" optional: bool,
        /// A value to put in the message, prompt or task that the activity starts from.
        "say" say: Option<Template>,
        /// An open chat of the same conversation, during whose turn this one's message arrives.
        "during" during: Option<String>,
        /// The `text` of a job that an earlier step made, which now comes due.
        "job" job: Option<Template>,
        /// With `job.make`, the `text` of an earlier job. The new one gets the same name.
        "named_like" named_like: Option<Template>,
        /// The activity's directory: a `dir` value.
        "directory" directory: Option<Template>,
        /// The activity's tool servers by name, each with its credential.
        "servers" servers: BTreeMap<String, Template>,
        /// What the activity may not do.
        "restrict" restrict: BTreeSet<Restriction>,
        /// The chat's user switches it to the mode in which nothing is asked about.
        "auto_approve" auto_approve: bool,
        /// What the user answers if they are asked about a gated action.
        "answer" answer: Option<Choice>,
        /// A chat of another conversation, whose user tries to approve the action first.
        "stranger" stranger: Option<String>,
        /// The value that a tool takes, or the name of a server or of a `named` tool.
        "text" text: Option<Template>,
        /// The folder of a file tool's file: a `dir` value.
        "path" path: Option<Template>,
        /// The arguments of a `named` tool.
        "args" args: serde_json::Map<String, serde_json::Value>,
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
        /// Values that must be in the text that the step gives.
        "shows" shows: Vec<Template>,
        /// Roles or variables that must have a value.
        "set" set: Vec<String>,
        /// Values that must be nowhere.
        "lacks" lacks: Vec<Template>,
        /// Roles or variables that must have no value.
        "unset" unset: Vec<String>,
        /// The claims must hold on all of the step's paths or on none.
        "if_any" if_any: bool,
        /// The rule that these claims test. Without one they are a control.
        "rule" rule: Option<String>,
        /// Further checks, for other rules.
        "checks" checks: Vec<CheckFile>,
    }
}

table! {
    /// Claims about a step, under one rule.
    #[schemars(rename = "Check")]
    CheckFile {
        /// The outcome.
        "expect" expect: Option<Expect>,
        /// The value that a read gives.
        "is" is: Option<Wanted>,
        /// Roles or variables, and their values.
        "sees" sees: Vars,
        /// Values that must be in the text that the step gives.
        "shows" shows: Vec<Template>,
        /// Roles or variables that must have a value.
        "set" set: Vec<String>,
        /// Values that must be nowhere.
        "lacks" lacks: Vec<Template>,
        /// Roles or variables that must have no value.
        "unset" unset: Vec<String>,
        /// The claims must hold on all of the step's paths or on none.
        "if_any" if_any: bool,
        /// The rule that these claims test. Without one they are a control.
        "rule" rule: Option<String>,
    }
}
