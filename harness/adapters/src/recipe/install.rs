//! The folder in which a runtime is installed. Nothing here runs it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::Package;

#[derive(Clone)]
pub(crate) struct Install {
    pub(crate) dir: PathBuf,
    /// The package's version, or nothing if the recipe names no package.
    pub(crate) version: String,
}

impl Install {
    /// The error says why `package` is not in `dir`.
    pub(crate) fn find(dir: &Path, package: Option<&Package>) -> Result<Self, String> {
        let shown = dir.display();
        let found = dir
            .canonicalize()
            .and_then(|dir| fs::read_dir(&dir).map(|_| dir));
        let mut dir = found.map_err(|error| format!("cannot open the folder {shown}: {error}"))?;
        let version = match package {
            None => String::new(),
            Some(Package::Npm(name)) => npm_version(&dir, name).ok_or_else(|| {
                format!("{name} is not installed in {shown}: run `npm install {name}` there")
            })?,
            Some(Package::Python(name)) => {
                // A checkout has its virtual environment in it.
                let mut places = ["", ".venv", "venv"].map(|it| dir.join(it)).into_iter();
                let venv = places.find(|venv| venv.join("bin/python").is_file());
                dir = venv.map(|venv| venv.components().collect()).ok_or_else(|| {
                    format!("{shown} is not a Python virtual environment: it has no working bin/python")
                })?;
                python_version(&dir, name).ok_or_else(|| {
                    let pip = dir.join("bin/pip");
                    format!(
                        "{name} is not installed in {shown}: run `{} install {name}`",
                        pip.display()
                    )
                })?
            }
        };
        Ok(Self { dir, version })
    }
}

fn npm_version(dir: &Path, name: &str) -> Option<String> {
    let manifest = fs::read(dir.join("node_modules").join(name).join("package.json")).ok()?;
    let manifest: Value = serde_json::from_slice(&manifest).ok()?;
    manifest["version"].as_str().map(Into::into)
}

/// The version in the name of the package's `NAME-VERSION.dist-info` folder.
fn python_version(venv: &Path, name: &str) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '.'], "_");
    let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
    let pythons = entries(venv.join("lib"));
    let mut packages = pythons.flat_map(|python| entries(python.path().join("site-packages")));
    packages.find_map(|entry| {
        let folder = entry.file_name().into_string().ok()?;
        let (package, version) = folder.strip_suffix(".dist-info")?.split_once('-')?;
        (plain(package) == plain(name)).then(|| version.to_owned())
    })
}
