//! An installed Hermes, as its files describe it. Nothing here runs it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

/// The Hermes in one virtual environment.
#[derive(Clone, Debug)]
pub(super) struct Install {
    pub(super) venv: PathBuf,
    /// For reports alone. What a release can do is read from its source.
    pub(super) version: String,
    packages: PathBuf,
    /// The folder that holds `gateway/`, `tools/` and the rest.
    source: PathBuf,
}

impl Install {
    pub(super) fn find(venv: &Path) -> Result<Self, String> {
        let shown = venv.display();
        let venv = venv
            .canonicalize()
            .map_err(|error| format!("cannot open the virtual environment {shown}: {error}"))?;
        if !venv.join("bin/python").is_file() {
            return Err(format!(
                "{shown} is not a Python virtual environment: it has no working bin/python"
            ));
        }
        let missing = |package: &str| {
            format!(
                "{package} is not installed in {shown}: run `{shown}/bin/pip install {package}`"
            )
        };
        let (packages, record) = entries(&venv.join("lib"), "python")
            .map(|python| python.join("site-packages"))
            .find_map(|packages| {
                let record = entries(&packages, "hermes_agent-")
                    .find(|path| path.join("METADATA").is_file())?;
                Some((packages, record))
            })
            .filter(|_| venv.join("bin/hermes").is_file())
            .ok_or_else(|| missing("hermes-agent"))?;
        let metadata = fs::read_to_string(record.join("METADATA")).unwrap_or_default();
        let version = metadata.lines().find_map(|l| l.strip_prefix("Version: "));
        let install = Self {
            venv,
            version: version.unwrap_or("unknown").trim().to_owned(),
            source: checkout(&record).unwrap_or_else(|| packages.clone()),
            packages,
        };
        if !install.has_package("aiohttp") {
            return Err(missing("aiohttp"));
        }
        if !install.source.join("gateway").is_dir() {
            let source = install.source.display();
            return Err(format!("Hermes's source is missing from {source}"));
        }
        Ok(install)
    }

    pub(super) fn program(&self, name: &str) -> PathBuf {
        self.venv.join("bin").join(name)
    }

    pub(super) fn has_package(&self, name: &str) -> bool {
        self.packages.join(name).is_dir()
    }

    /// Whether the source file at `path` holds `text`.
    pub(super) fn mentions(&self, path: &str, text: &str) -> bool {
        fs::read_to_string(self.source.join(path)).is_ok_and(|source| source.contains(text))
    }

    /// The string literal that first follows `lead` in the source file at `path`.
    pub(super) fn string_after(&self, path: &str, lead: &str) -> Option<String> {
        let source = fs::read_to_string(self.source.join(path)).ok()?;
        let (_, rest) = source.split_once(&format!("{lead}\""))?;
        Some(rest.split_once('"')?.0.to_owned())
    }

    /// Whether the source file at `path` defines `function`.
    pub(super) fn defines(&self, path: &str, function: &str) -> bool {
        self.mentions(path, &format!("def {function}("))
    }
}

/// The entries of `dir` whose names start with `prefix`.
fn entries(dir: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let all = fs::read_dir(dir).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}

/// The checkout behind `pip install --editable`, as the package's record names it (PEP 610).
fn checkout(record: &Path) -> Option<PathBuf> {
    let origin = fs::read(record.join("direct_url.json")).ok()?;
    let origin: Value = serde_json::from_slice(&origin).ok()?;
    let path = origin["url"].as_str()?.strip_prefix("file://")?;
    (origin["dir_info"]["editable"] == true).then(|| percent_decoded(path).into())
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let escape = part.split_at_checked(2);
        match escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([&[byte], rest.as_bytes()].concat()),
            None => bytes.extend(format!("%{part}").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hermes::capabilities::declare;

    const PACKAGES: &str = "lib/python3.12/site-packages";

    fn put(root: &Path, path: &str, text: &str) {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[test]
    fn each_missing_part_is_named_and_abilities_come_from_the_source() {
        let dir = tempfile::tempdir().unwrap();
        let (venv, packages) = (dir.path(), &dir.path().join(PACKAGES));
        let lacks = |words: &str| {
            let error = Install::find(venv).unwrap_err();
            assert!(error.contains(words), "{error}");
        };
        lacks("not a Python virtual environment");
        put(venv, "bin/python", "");
        lacks("pip install hermes-agent");
        put(venv, "bin/hermes", "");
        put(
            packages,
            "hermes_agent-9.dist-info/METADATA",
            "Version: 9.1\n",
        );
        lacks("pip install aiohttp");
        put(packages, "aiohttp/__init__.py", "");
        lacks("source is missing");

        let url = format!("file://{}/my%20checkout", venv.display());
        let origin = serde_json::json!({"url": url, "dir_info": {"editable": true}});
        put(
            packages,
            "hermes_agent-9.dist-info/direct_url.json",
            &origin.to_string(),
        );
        put(venv, "my checkout/gateway/run.py", "");
        let install = Install::find(venv).unwrap();
        assert_eq!(install.version, "9.1");
        assert_eq!(declare(&install).gates, ["run-command"]);
        put(
            venv,
            "my checkout/tools/approval.py",
            "def check_execute_code_guard(code):",
        );
        assert_eq!(declare(&install).gates, ["run-code", "run-command"]);
    }
}
