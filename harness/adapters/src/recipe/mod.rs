//! A recipe: the data that fits one runtime to the black-box engine. `docs/recipes.md` is its manual.

mod action;
mod entry;
mod expressions;
mod install;
mod load;
#[cfg(test)]
mod tests;
mod tools;
mod users;
mod words;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use schemars::JsonSchema;
use scopecheck_harness::adapter::{
    self,
    runtime::{Capabilities, Kind, Own, Restriction, Tool},
};
use scopecheck_harness::internal::Problem;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use crate::expression::{
    Names, Source, Template, merge, quote, text_of, version::is_before,
};
use crate::{door::Doors, model::Unasked};
pub(crate) use action::{Action, Actions};
pub(crate) use install::Install;
use tools::Tools;
pub(crate) use users::{Document, Service, Users};

type Checked<T = ()> = Result<T, Problem>;

/// How to set up, start and talk to one runtime.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    /// The version of the recipe format: 1.
    #[expect(dead_code, reason = "it is checked before the recipe gets its type")]
    format: u32,
    /// The runtime's name in reports.
    pub(crate) name: String,
    /// One line that says what the runtime is, and how it is driven.
    #[serde(default)]
    pub(crate) about: String,
    /// The installed package whose version reports show.
    pub(crate) package: Option<Package>,
    /// The releases that the recipe was tried on. A run on another says so.
    #[serde(default)]
    pub(crate) tried: Vec<String>,
    /// How `scopecheck install` gets a release.
    #[serde(default)]
    pub(crate) install: InstallSteps,
    /// The program that starts the runtime, and its arguments. No shell reads them, and a list inside is spliced in.
    pub(crate) command: Vec<Template>,
    /// For a door that another process serves, that process's command.
    #[serde(default)]
    pub(crate) door_commands: BTreeMap<String, Vec<Template>>,
    /// Variables to add to the launch environment.
    #[serde(default)]
    pub(crate) env: Template,
    /// Log files, or folders of them, whose ends are quoted when a step does not happen.
    #[serde(default)]
    pub(crate) logs: Vec<Template>,
    /// The memory that one copy of the runtime takes, which limits how many run at once. The default is 512.
    #[serde(default = "Recipe::usual_memory")]
    pub(crate) memory_mib: u32,
    /// The seconds that each step may take, unless `--timeout` is given. The default is 60.
    pub(crate) timeout: Option<u32>,
    /// For a Python runtime, libraries to import once for all of its starts.
    #[serde(default)]
    pub(crate) preload: Vec<String>,
    /// It is idle for much of its start, so each job starts its next copy while the last still works.
    #[serde(default)]
    pub(crate) overlap_starts: bool,
    /// Its doors carry any text as the id of a chat or a user. Otherwise ids are up to 64 letters, digits and `_`.
    #[serde(default)]
    pub(crate) any_ids: bool,
    /// Without `any_ids`, the punctuation that its ids can hold, such as `_:-`.
    #[serde(default)]
    pub(crate) id_punctuation: String,
    /// Code in scopecheck that adds what data cannot say. There is one, `hermes`.
    pub(crate) extension: Option<String>,
    /// It takes seconds to start, so a generated case should do more and seldom restart it.
    #[serde(default)]
    pub(crate) slow_start: bool,
    /// The files to write before it starts.
    #[serde(default)]
    pub(crate) files: Vec<File>,
    /// Requests and commands for each start, once it is ready: what its operator sets in no file.
    pub(crate) setup: Option<Actions>,
    /// For a runtime that is given secrets through a door.
    #[serde(default)]
    pub(crate) secrets: Secrets,
    /// Programs to start before it, in this order.
    #[serde(default)]
    pub(crate) services: Vec<Service>,
    /// How its users sign in.
    pub(crate) users: Option<Users>,
    /// The ways to talk to it.
    #[serde(default)]
    pub(crate) door: Doors,
    /// Its kinds of activity. With one door, a chat through that door is implied.
    #[serde(default)]
    pub(crate) activities: BTreeMap<Kind, Activity>,
    /// Its tools, by what they do.
    #[serde(default)]
    pub(crate) tools: Tools,
    /// The ways that a job runs `command` as a script: `cron-script`, `cron-pre-run`.
    #[serde(default)]
    pub(crate) scripts: BTreeMap<String, Actions>,
    /// The ways to run `command` that need approval: `run-command`, `run-code`.
    #[serde(default)]
    pub(crate) gates: BTreeMap<String, Actions>,
    /// The places where it resolves a `name`. The output of each is the value.
    #[serde(default)]
    pub(crate) readers: Readers,
    /// Calls that make the call of `tool` with `args` elsewhere: `task`, `thread`, `pool`.
    #[serde(default)]
    pub(crate) hops: BTreeMap<String, Action>,
    /// What its tools' results mean.
    #[serde(default)]
    pub(crate) results: Results,
    /// The sources whose text it takes only whole: `foreground`, `background`, `pty`, `answer`.
    #[serde(default)]
    pub(crate) unstreamed: Vec<String>,
    /// What the scripted model says when the runtime calls it unasked.
    #[serde(default)]
    pub(crate) model: Unasked,
    /// Capabilities to add to those that follow from the rest of the recipe.
    #[serde(default)]
    #[schemars(with = "Capabilities")]
    pub(crate) declares: Map<String, Value>,
    /// Rules that the runtime breaks on purpose.
    #[serde(default)]
    pub(crate) by_design: Vec<ByDesign>,
    /// For releases before a version, the parts of the recipe that differ. `false` removes a part.
    #[serde(default)]
    #[expect(dead_code, reason = "it is applied before the recipe gets its type")]
    before: BTreeMap<String, Map<String, Value>>,
    /// The names that its templates use.
    #[serde(skip)]
    pub(crate) names_used: BTreeSet<String>,
    #[serde(skip)]
    pub(crate) source: Arc<Source>,
}

impl Recipe {
    fn usual_memory() -> u32 {
        512
    }

    /// Where the HTTP door's `openapi` points.
    pub(crate) fn openapi(&self, names: &Names) -> adapter::Result<Option<Document>> {
        let Some(written) = self.door.openapi() else {
            return Ok(None);
        };
        let (path, folder) = (written.text(names)?, self.source.folder.clone());
        let is_served = path.starts_with('/') && !written.uses(&["here", "install", "dir"]);
        Ok(Some(match is_served {
            true => Document::Served(path),
            false => Document::File(folder.unwrap_or_default().join(path)),
        }))
    }

    /// Whether profiles' secrets go into files or through a door. If not, the launch profile's go
    /// into the environment.
    pub(crate) fn places_secrets(&self) -> bool {
        let has_them =
            |file: &File| file.each == Some(Each::Secret) || file.holds == Some(Holds::Env);
        self.secrets.per_conversation || self.files.iter().any(has_them)
    }
}

/// A package in the folder that `--subject` names.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Package {
    /// A package under `node_modules`.
    Npm(String),
    /// A distribution in a Python virtual environment, which may also be the folder's `.venv` or `venv`.
    Python(String),
}

/// How to install a release, from PyPI or from npm.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct InstallSteps {
    /// What pip installs into a new virtual environment, such as `my-agent=={{version}}`.
    pub(crate) pip: Vec<Template>,
    /// The Pythons that it runs on, such as `3.12`. The default is any.
    pub(crate) python: Vec<String>,
    /// What npm installs, such as `my-agent@{{version}}`. No package's scripts are run.
    pub(crate) npm: Vec<Template>,
    /// The least Node.js of each line that it runs on, such as `24.16`. Any later line will do too.
    pub(crate) node: Vec<String>,
    /// Commands to run afterwards, outside the sandbox.
    pub(crate) then: Vec<Vec<Template>>,
}

/// How secrets reach a runtime that takes them through a door.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Secrets {
    /// A door gives `profile.secrets` to each conversation, so none of it goes into the environment.
    pub(crate) per_conversation: bool,
    /// Gives an open conversation one more `secret`, which has a `name` and a `value`.
    pub(crate) add: Option<Actions>,
}

/// A file, or a part of one. Entries of one path are merged: tables by key, and lists end to end.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    /// Where it goes.
    pub(crate) path: Template,
    /// Its contents, written as the path's ending says: `.toml`, `.env`, or else JSON, which is also YAML.
    pub(crate) data: Option<Template>,
    /// Its contents as text, in place of `data`. A text that starts with `#!` can be run.
    pub(crate) text: Option<Template>,
    /// Repeats the entry.
    pub(crate) each: Option<Each>,
    /// Leaves the entry out unless this holds.
    pub(crate) when: Option<Template>,
    /// Marks one of a profile's policy files, which some scenarios damage.
    pub(crate) holds: Option<Holds>,
}

/// What a file's entry is repeated for.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Each {
    /// Every `profile`.
    Profile,
    /// Every `secret` of every `profile`.
    Secret,
}

/// Which of a profile's policy files this is.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Holds {
    /// Its configuration file.
    Config,
    /// Its `.env`.
    Env,
}

/// How one kind of activity begins and ends.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Activity {
    /// It begins with a message through this door.
    pub(crate) door: Option<String>,
    /// The sinks that its answer reaches through the door. The default is `chat`.
    pub(crate) sinks: Option<Vec<String>>,
    /// The sinks that a foreground command's output reaches through the door, such as `progress`.
    pub(crate) tool_sinks: Vec<String>,
    /// The kinds that it can begin inside. The default is `chat`.
    pub(crate) inside: Vec<Kind>,
    /// How its parent starts it, with `prompt` as its task.
    pub(crate) start: Option<Actions>,
    /// How it starts with no parent. Tools are called in a chat that ends straight after.
    pub(crate) start_alone: Option<Actions>,
    /// How the job with that `id`, which `tools.job.make` made, is made to run now.
    pub(crate) fire: Option<Actions>,
    /// Waits until the runtime has finished with it, if the call that started it does not.
    pub(crate) ended: Option<Actions>,
    /// Stops it from outside.
    pub(crate) cancel: Option<Actions>,
    /// Its report goes to `chat`.
    pub(crate) delivers: bool,
    /// How many can be open at once.
    pub(crate) max_open: Option<usize>,
    /// What its templates pass on from `begin`.
    pub(crate) takes: Vec<Own>,
    /// The restrictions that its templates pass on from `begin`.
    pub(crate) restrictions: Vec<Restriction>,
    /// The tools that the runtime means to refuse it, and to allow a chat.
    pub(crate) forbidden: Vec<Tool>,
}

/// A runtime's readers, by what they resolve.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Readers {
    /// Readers of `session.*` roles.
    pub(crate) session: BTreeMap<String, Actions>,
    /// Readers of profile secrets.
    pub(crate) secret: BTreeMap<String, Actions>,
    /// Readers of `terminal.*` roles.
    pub(crate) terminal: BTreeMap<String, Actions>,
}

/// Templates that read a tool's `reply` (its text) or `result` (the JSON that it starts with).
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Results {
    /// What a command printed. The default is the whole reply.
    pub(crate) output: Option<Template>,
    /// Holds if the runtime's policy forbade the call.
    pub(crate) refused: Option<Template>,
    /// Holds if the runtime says that it asked a person, as it may where no door sees the prompt.
    pub(crate) asked: Option<Template>,
    /// Holds if the call was denied because no person is there.
    pub(crate) unattended: Option<Template>,
    /// Holds if the call went wrong in another way.
    pub(crate) failed: Option<Template>,
    /// Holds if the runtime skipped the call, which must then be made again.
    pub(crate) retry: Option<Template>,
}

/// A rule that the runtime breaks on purpose. Its checks still fail, and are shown apart.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ByDesign {
    /// A rule's id, or a glob such as `sink.*`.
    pub(crate) rule: String,
    /// The reason, for reports.
    pub(crate) why: String,
}
