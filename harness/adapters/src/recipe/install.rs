//! The folder in which a runtime is installed. Nothing here runs it.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Names, Package};

#[derive(Clone)]
pub(crate) struct Install {
    pub(crate) dir: PathBuf,
    /// The package's version, or nothing if the recipe names no package.
    pub(crate) version: String,
}

impl Install {
    /// Where `scopecheck install` leaves a link to the Node.js that it chose.
    pub(crate) const NODE: &str = "node_modules/.bin/node";

    /// `names`, with those that follow from the installation alone.
    pub(crate) fn names(&self, mut names: Names) -> Names {
        let node = Some(self.dir.join(Self::NODE)).filter(|node| node.is_file());
        names.set("install", &self.dir);
        names.set("version", &self.version);
        names.set("node", node.unwrap_or("node".into()));
        // As npm's packages of binaries spell it.
        let arch = env::consts::ARCH.replace("x86_64", "x64");
        names.set("arch", arch.replace("aarch64", "arm64"));
        names
    }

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

    /// What it uses outside its folder: a linked interpreter or package, or an editable package.
    pub(crate) fn borrowed(&self) -> impl Iterator<Item = PathBuf> {
        // This is as deep as `.venv/bin/python` and `node_modules/@scope/name`.
        let entries = WalkDir::new(&self.dir).max_depth(3).into_iter().flatten();
        let links = entries.filter(|entry| entry.path_is_symlink());
        let leads_out = |link: &PathBuf| {
            link.canonicalize()
                .is_ok_and(|it| !it.starts_with(&self.dir))
        };
        let editable = site_packages(&self.dir).filter_map(|package| {
            let origin = read_json(&package.join("direct_url.json"))?;
            let folder = percent_decode_str(origin["url"].as_str()?.strip_prefix("file://")?);
            (origin["dir_info"]["editable"] == true)
                .then(|| folder.decode_utf8_lossy().as_ref().into())
        });
        links
            .map(|link| link.into_path())
            .filter(leads_out)
            .chain(editable)
    }
}

fn read_json(file: &Path) -> Option<Value> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn npm_version(dir: &Path, name: &str) -> Option<String> {
    let manifest = read_json(&dir.join("node_modules").join(name).join("package.json"))?;
    manifest["version"].as_str().map(Into::into)
}

/// The entries of `lib/*/site-packages`.
fn site_packages(venv: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(venv.join("lib")).min_depth(3).max_depth(3);
    entries.into_iter().flatten().map(|entry| entry.into_path())
}

/// The version in the name of the package's `NAME-VERSION.dist-info` folder.
fn python_version(venv: &Path, name: &str) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '.'], "_");
    site_packages(venv).find_map(|entry| {
        let folder = entry.file_name()?.to_str()?;
        let (package, version) = folder.strip_suffix(".dist-info")?.split_once('-')?;
        (plain(package) == plain(name)).then(|| version.to_owned())
    })
}
