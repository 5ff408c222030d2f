use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Restriction;

/// Terminal settings, in the harness's words. The adapter translates them.
///
/// The keys are `backend`, `cwd`, `image` and `ssh_host` (strings), `timeout`
/// (seconds), `mounts` (a list of `host:container`) and `env` (a map of variables
/// for the container). In managed settings a value may be null.
pub type Settings = BTreeMap<String, serde_json::Value>;

/// Everything that is set up before the runtime starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Prepare {
    /// A folder for all of the runtime's files. It exists.
    pub dir: PathBuf,
    /// How to run the runtime.
    pub mode: Mode,
    /// The profiles. The first is the launch profile.
    pub profiles: Vec<Profile>,
    /// An administrator's terminal settings, which override every profile's.
    pub managed: Settings,
    /// The launch environment. An adapter process was started with it already.
    pub environment: BTreeMap<String, String>,
    /// A loopback URL that answers any HTTP request, if a step will call upstream.
    pub upstream: Option<String>,
    /// The seconds that each request may take. An adapter that gives up sooner can say why.
    pub timeout: f64,
}

/// One profile's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Profile {
    /// Its name: lower-case letters, digits and dashes.
    pub name: String,
    /// What happens to a gated action when no person is there.
    pub unattended: Policy,
    /// Its chats' gated actions run without asking.
    pub auto_approve: bool,
    /// The variables in its `.env`: secrets, and perhaps terminal settings.
    pub env: BTreeMap<String, String>,
    /// The terminal settings in its configuration file.
    pub terminal: Settings,
    /// Variables that none of its children may get, wherever they come from.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// What its activities may not do.
    #[serde(default)]
    pub restrictions: BTreeSet<Restriction>,
}

/// Where the profiles' files went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Prepared {
    /// Each profile's files, by its name. Scenarios that damage files need them.
    pub files: BTreeMap<String, PolicyFiles>,
}

/// The files that hold one profile's policy. They must lie inside [`Prepare::dir`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PolicyFiles {
    /// Its `.env`.
    pub env: Option<PathBuf>,
    /// Its configuration file.
    pub config: Option<PathBuf>,
}

words! {
    /// How a runtime's process is used.
    #[derive(Default)]
    Mode {
        /// It serves one profile.
        #[default]
        Single = "single",
        /// It serves several profiles.
        Multiplexed = "multiplexed",
        /// It only runs cron jobs, for one profile.
        DedicatedCron = "dedicated-cron",
    }
}

words! {
    /// What happens to a gated action when no person is there.
    #[derive(Default)]
    Policy {
        /// It does not run.
        #[default]
        Deny = "deny",
        /// It runs.
        Approve = "approve",
    }
}
