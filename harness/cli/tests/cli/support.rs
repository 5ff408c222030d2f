//! A folder to run the binary in, and ways to read what it did.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_scopecheck");
pub(crate) const CRON: &str = "cron/feishu-reply-after-cron";
pub(crate) const CRON_FAULT: &str = "reference:cron-flag-process-wide";
pub(crate) const DOTENV: &str = "dotenv/byte-order-mark";

/// The interpreter itself, since a version manager's shim is slow and may need the real `HOME`.
pub(crate) static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print(sys.executable)"]);
    Ran::of(&mut python, 0).stdout.trim().to_owned()
});

/// A path from this package's folder.
pub(crate) fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The bodies of the fenced blocks of `language`.
pub(crate) fn fenced<'a>(markdown: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = markdown.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// The subject that is the reference, but misbehaves `how` on `methods`.
pub(crate) fn meddler(how: &str, methods: &str) -> String {
    let script = source("tests/adapters/meddler.py");
    let words = [&PYTHON, script.to_str().unwrap(), how, methods];
    let reference = [BINARY, scopecheck_fixtures::ENTRY, "adapter"];
    format!(
        "cmd:{}",
        shlex::try_join(words.into_iter().chain(reference)).unwrap()
    )
}

/// A working folder, with a `TMPDIR` of its own.
pub(crate) struct Workdir {
    work: TempDir,
    tmp: TempDir,
}

impl Workdir {
    pub(crate) fn new() -> Self {
        Self {
            work: TempDir::new().unwrap(),
            tmp: TempDir::new().unwrap(),
        }
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.work)
            .env("TMPDIR", self.tmp.path());
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    /// Runs scopecheck with the words of `line`, and asserts its exit status.
    #[track_caller]
    pub(crate) fn run(&self, line: &str, status: i32) -> Ran {
        Ran::of(
            self.command(BINARY).args(shlex::split(line).unwrap()),
            status,
        )
    }

    #[track_caller]
    pub(crate) fn run_on(&self, subject: &str, line: &str, status: i32) -> Ran {
        let subject = shlex::try_quote(subject).unwrap();
        self.run(&format!("{line} --subject {subject}"), status)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The results of a JSON report.
    pub(crate) fn results(&self, name: &str) -> Vec<Value> {
        self.json(name)["results"].as_array().unwrap().clone()
    }

    /// What is left in `TMPDIR`.
    pub(crate) fn scratch(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.tmp).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}

pub(crate) struct Ran {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn of(command: &mut Command, status: i32) -> Self {
        let assert = command.assert().code(status);
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            stdout: text(&assert.get_output().stdout),
            stderr: text(&assert.get_output().stderr),
        }
    }

    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Self {
        let Self { stdout, stderr } = self;
        assert!(
            stdout.contains(text) || stderr.contains(text),
            "no {text:?} in:\n{stdout}{stderr}"
        );
        self
    }
}
