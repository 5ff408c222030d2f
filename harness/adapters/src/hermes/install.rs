//! An installed Hermes or a checkout, as its files describe it. Nothing here runs it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::recipe::is_before;

/// Each part that some release lacks, the folder or file that has it, and words that show it there.
///
/// All of the first list are in 0.19.0. From then on they are declared whatever the source says,
/// so that one which has moved is reported and not passed over.
const UP_TO_0_19: [(&str, &str, &str); 9] = [
    ("multiplexed", "gateway/run.py", "multiplex_profiles"),
    ("chat-pool", "gateway/run.py", "def _get_executor("),
    ("parallel-jobs", "cron/scheduler.py", "sync: bool"),
    ("get_secret", "agent/secret_scope.py", "def get_secret("),
    (
        "load_env_file",
        "agent/secret_scope.py",
        "def load_env_file(",
    ),
    (
        "thread",
        "tools/thread_context.py",
        "def propagate_context_to_thread(",
    ),
    (
        "run-code",
        "tools/approval.py",
        "def check_execute_code_guard(",
    ),
    (
        "managed-settings",
        "hermes_cli/managed_scope.py",
        "def get_managed_dir(",
    ),
    (
        "subagents-make-no-jobs",
        "tools/delegate_tool.py",
        "\"cronjob\",",
    ),
];
const OTHERS: [(&str, &str, &str); 4] = [
    ("grants", "gateway/platforms", "runtime_env\""),
    ("every-profile-ticks", "cron", "def _profile_cron_scope("),
    (
        "HERMES_DELEGATED_CHILD_CONTEXT",
        "agent",
        "\"HERMES_DELEGATED_CHILD_CONTEXT\"",
    ),
    (
        "TERMINAL_DOCKER_IMAGE_PINNED",
        "tools",
        "\"TERMINAL_DOCKER_IMAGE_PINNED\"",
    ),
];

/// What the recipe knows as `found`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Found {
    pub(crate) venv: PathBuf,
    pub(crate) version: String,
    pub(super) python: PathBuf,
    /// The source, unless it is installed among the other packages.
    pub(super) checkout: Option<PathBuf>,
    pub(super) default_image: Option<String>,
    parts: BTreeSet<String>,
}

impl Found {
    /// `dir` is a virtual environment or a checkout. The other of the two may be in it or beside it.
    pub(crate) fn in_folder(dir: &Path) -> Result<Self, String> {
        let shown = dir.display();
        let is_venv = |dir: &Path| dir.join("bin/python").is_file();
        let is_source = |dir: &Path| dir.join("hermes_cli/main.py").is_file();
        let beside = |dir: &Path| entries(dir.parent().unwrap_or(dir));
        let venv = match is_source(dir) {
            true => first_or_only(
                [".venv", "venv"].map(|it| dir.join(it)),
                beside(dir),
                is_venv,
            ),
            false => Some(dir.to_owned()).filter(|dir| is_venv(dir)),
        };
        let venv = venv.ok_or_else(|| {
            format!("{shown} is not a Python virtual environment, nor a checkout with one in it or beside it")
        })?;
        let missing = |package: &str| {
            let venv = venv.display();
            format!("{package} is not installed in {venv}: run `{venv}/bin/pip install {package}`")
        };
        let packages = entries(&venv.join("lib")).map(|python| python.join("site-packages"));
        let packages = packages.max_by_key(|it| it.is_dir()).unwrap_or_default();
        let record = entries(&packages)
            .find(|it| name(it).starts_with("hermes_agent") && it.join("METADATA").is_file());
        let likely = [Some(dir), Some(&packages), venv.parent()].map(|it| it.map(Path::to_owned));
        let [given, installed, around] = likely;
        let likely = [
            given,
            installed,
            record.as_deref().and_then(editable),
            around,
        ];
        let source = first_or_only(likely.into_iter().flatten(), beside(&venv), is_source);
        let source = source.ok_or_else(|| missing("hermes-agent") + ", or name its checkout")?;
        if !packages.join("aiohttp").is_dir() {
            return Err(missing("aiohttp"));
        }

        let after = |text: &str, lead: &str, end: char| {
            let (_, rest) = text.split_once(lead)?;
            Some(rest.split_once(end)?.0.trim().to_owned())
        };
        let project = after(
            &text_of(&source.join("pyproject.toml")),
            "\nversion = \"",
            '"',
        );
        let metadata =
            record.and_then(|it| after(&text_of(&it.join("METADATA")), "\nVersion: ", '\n'));
        let version = project
            .filter(|_| source != packages)
            .or(metadata)
            .unwrap_or("unknown".to_owned());
        // A checkout may call itself 0.0.0.
        let is_old = is_before(&version, "0.19") && !is_before(&version, "0.1");
        let shows =
            |(_, place, words): &(_, &str, &str)| text_of(&source.join(place)).contains(words);
        let parts = UP_TO_0_19.into_iter().filter(|part| !is_old || shows(part));
        let parts = parts
            .chain(OTHERS.into_iter().filter(shows))
            .map(|part| part.0);
        // Without this package, Hermes quietly uses a pipe where it was asked for a PTY.
        let pty = packages.join("ptyprocess").is_dir().then_some("pty");
        let image = |place, lead| after(&text_of(&source.join(place)), lead, '"');
        Ok(Self {
            parts: parts.chain(pty).map(Into::into).collect(),
            default_image: image("tools/terminal_tool.py", "default_image = \"")
                .or_else(|| image("hermes_cli", "DEFAULT_SANDBOX_IMAGE = \"")),
            checkout: (source != packages).then_some(source),
            python: venv.join("bin/python"),
            venv,
            version,
        })
    }

    pub(super) fn has(&self, part: &str) -> bool {
        self.parts.contains(part)
    }

    /// Whether `part` is one that some release lacks, and this one does.
    pub(super) fn lacks(&self, part: &str) -> bool {
        let mut optional = UP_TO_0_19
            .iter()
            .chain(&OTHERS)
            .map(|it| it.0)
            .chain(["pty"]);
        optional.any(|it| it == part) && !self.has(part)
    }
}

/// The first of `likely` that `fits`, or else the only one of `others`.
fn first_or_only(
    likely: impl IntoIterator<Item = PathBuf>,
    others: impl Iterator<Item = PathBuf>,
    fits: impl Fn(&Path) -> bool,
) -> Option<PathBuf> {
    let only = || <[_; 1]>::try_from(Vec::from_iter(others.filter(|it| fits(it)))).ok();
    likely
        .into_iter()
        .find(|it| fits(it))
        .or_else(|| only().map(|[it]| it))
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

/// The text of a file, or of all Python files in a folder.
fn text_of(path: &Path) -> String {
    let files = entries(path)
        .filter(|it| name(it).ends_with(".py"))
        .chain([path.to_owned()]);
    files.flat_map(fs::read_to_string).collect()
}

/// The checkout behind `pip install --editable`, as the package's record names it (PEP 610).
fn editable(record: &Path) -> Option<PathBuf> {
    let origin: Value = text_of(&record.join("direct_url.json")).parse().ok()?;
    let path = origin["url"].as_str()?.strip_prefix("file://")?;
    Some(
        percent_encoding::percent_decode_str(path)
            .decode_utf8_lossy()
            .as_ref()
            .into(),
    )
}

#[test]
fn each_missing_part_is_named_and_a_checkout_is_found_wherever_it_is() {
    let dir = tempfile::tempdir().unwrap();
    let put =
        |path: &str, text: &str| crate::blackbox::replace(&dir.path().join(path), text).unwrap();
    let find = |folder: &str| Found::in_folder(&dir.path().join(folder));
    let lacks = |words: &str| assert!(find("env").unwrap_err().contains(words), "{words}");
    lacks("not a Python virtual environment");
    put("env/bin/python", "");
    lacks("pip install hermes-agent");
    put("beside/hermes_cli/main.py", "");
    put("beside/pyproject.toml", "[project]\nversion = \"0.13.0\"\n");
    lacks("pip install aiohttp");
    put("env/lib/python3/site-packages/aiohttp/__init__.py", "");
    for folder in ["env", "beside"] {
        let found = find(folder).unwrap();
        assert!(found.lacks("run-code") && found.venv.ends_with("env"));
        assert!(found.checkout.unwrap().ends_with("beside"));
    }

    put("far/my checkout/hermes_cli/main.py", "");
    let origin = format!(
        r#"{{"url": "file://{}/far/my%20checkout"}}"#,
        dir.path().display()
    );
    let record = "env/lib/python3/site-packages/hermes_agent-9.dist-info";
    put(&format!("{record}/direct_url.json"), &origin);
    put(
        &format!("{record}/METADATA"),
        "Name: hermes-agent\nVersion: 9.1\n",
    );
    let found = find("env").unwrap();
    assert!(found.version == "9.1" && found.has("run-code") && found.lacks("grants"));
}
