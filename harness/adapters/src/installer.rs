//! Installs a release of a recipe's runtime, with pip or npm. The runtime itself is not started.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use crate::{
    expression::version::{is_before, numbers},
    recipe::{Install, Names, Recipe, Source, Template},
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A file in a finished installation, which holds the path at which it was made.
const FINISHED: &str = "installed";
/// A file that holds the name of the recipe whose installation it is.
const OWNER: &str = "subject";

/// Installs `version` of the runtime of `recipe`, which is a built-in one's name or a file, and
/// gives its folder. That is `VERSION` under `parent`, or under `NAME` in the user's cache.
///
/// The default is the latest release that the recipe was tried on. A finished installation is kept.
pub fn install(recipe: &Path, version: Option<&str>, parent: Option<&Path>) -> Result<PathBuf> {
    let source = Arc::new(Source::find(recipe)?);
    let latest = Recipe::parse(&source, None)?.tried;
    let latest = latest.iter().max_by_key(|it| numbers(it));
    let version = (version.or(latest.map(String::as_str)))
        .ok_or("give a version: the recipe names no release that it was `tried` on")?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
    if !version.starts_with(|c: char| c.is_ascii_digit()) || !version.chars().all(is_allowed) {
        return Err(format!("`{version}` is not the number of a release, such as 1.2.0").into());
    }
    let name = recipe.file_stem().unwrap_or_default().to_string_lossy();
    let recipe = Recipe::parse(&source, Some(version))?;
    if recipe.install.pip.is_empty() == recipe.install.npm.is_empty() {
        let why = "to be installed, a recipe needs either `install.pip` or `install.npm`";
        return Err(format!("{}: {why}", source.file).into());
    }
    // Recipes of one's own tend to share a file name.
    let name = source.folder.as_ref().map_or(&*name, |_| &recipe.name);
    let parent = match parent {
        Some(parent) => parent.to_owned(),
        None => cache()?.join(name.replace(['/', '.'], "-")),
    };
    let unwritable = |error| format!("cannot write in {}: {error}", parent.display());
    fs::create_dir_all(&parent).map_err(unwritable)?;
    let dir = parent.canonicalize()?.join(version);
    let lock = File::create(dir.with_added_extension("lock")).map_err(unwritable)?;
    lock.lock()?;
    if !claim(&dir, name)? {
        let install = Install {
            dir: dir.clone(),
            version: version.to_owned(),
        };
        fill(&recipe, &install)?;
        fs::write(dir.join(FINISHED), format!("{}\n", dir.display()))?;
    }
    Ok(dir)
}

fn cache() -> Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = || Some(env::home_dir()?.join(".cache"));
    let cache = named.filter(|it| it.is_absolute()).or_else(usual);
    Ok((cache.ok_or("there is no home folder; name a folder to install in")?).join("scopecheck"))
}

/// True if `dir` holds a finished installation. Otherwise it is left empty, and marked as `name`'s.
fn claim(dir: &Path, name: &str) -> Result<bool> {
    let read = |file| fs::read_to_string(dir.join(file)).unwrap_or_default();
    let (owner, shown) = (read(OWNER), dir.display());
    if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
        if owner.trim_end() != name {
            let why = format!("{shown} holds something else than an installation of {name}");
            return Err(format!("{why}; name another folder").into());
        }
        // Scripts and links in an installation name its path, so one that has moved is made again.
        let is_whole = dir.join("bin/python").is_file() || dir.join("node_modules").is_dir();
        if is_whole && Path::new(read(FINISHED).trim_end()) == dir {
            return Ok(true);
        }
        fs::remove_dir_all(dir)?;
    }
    fs::create_dir_all(dir)?;
    fs::write(dir.join(OWNER), format!("{name}\n"))?;
    Ok(false)
}

fn fill(recipe: &Recipe, install: &Install) -> Result {
    let (steps, dir) = (&recipe.install, &install.dir);
    let words = |templates: &[Template]| -> Result<Vec<String>> {
        let names = install.names(Names::new(&recipe.source));
        let words = templates.iter().map(|template| template.words(&names));
        Ok(words.collect::<std::result::Result<Vec<_>, _>>()?.concat())
    };
    match steps.npm.is_empty() {
        true => with_pip(dir, &PYTHON.find(&steps.python, dir)?, &words(&steps.pip)?)?,
        false => with_npm(dir, &NODE.find(&steps.node, dir)?, &words(&steps.npm)?)?,
    }
    for command in &steps.then {
        if let [program, args @ ..] = &words(command)?[..] {
            run(Command::new(program).args(args).current_dir(dir))?;
        }
    }
    Ok(())
}

fn with_pip(dir: &Path, python: &Path, packages: &[String]) -> Result {
    let mut venv = Command::new(python);
    venv.args(["-m", "venv"]).arg(dir);
    let mut pip = Command::new(dir.join("bin/python"));
    pip.args(["-m", "pip"]);
    if output(python, &["-c", "import ensurepip"]).is_none() {
        // Debian packages this part of venv apart, but any pip can fill an environment.
        output("python3", &["-m", "pip", "--version"])
            .ok_or("there is no pip; install your system's python3-venv package")?;
        venv.arg("--without-pip");
        pip = Command::new("python3");
        pip.args(["-m", "pip", "--python"])
            .arg(dir.join("bin/python"));
    }
    run(&mut venv)?;
    run(pip
        .args(["install", "--quiet", "--disable-pip-version-check", "--"])
        .args(packages))
}

fn with_npm(dir: &Path, node: &Path, packages: &[String]) -> Result {
    // Under an older Node, npm would leave out a package's native modules.
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = node.parent().map(Path::to_owned).into_iter();
    let mut npm = Command::new("npm");
    npm.env(
        "PATH",
        env::join_paths(folders.chain(env::split_paths(&path)))?,
    );
    npm.args([
        "install",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
    ]);
    npm.args(["--loglevel", "error", "--save-exact", "--prefix"]);
    run(npm.arg(dir).arg("--").args(packages))?;
    let link = dir.join(Install::NODE);
    fs::create_dir_all(dir.join("node_modules/.bin"))?;
    if !link.exists() {
        symlink(node, link)?;
    }
    Ok(())
}

/// A language's interpreter, of which a runtime may need certain releases.
struct Interpreter {
    title: &'static str,
    /// The variable with which a user chooses one.
    variable: &'static str,
    /// The programs to try in turn.
    usual: &'static [&'static str],
    /// The arguments that make it print its version and its path, on a line each.
    introduction: [&'static str; 2],
    /// Its package on conda-forge.
    package: &'static str,
    /// Whether a version is one of those that a recipe lists.
    suits: fn(&str, &[String]) -> bool,
    /// What a message adds to that list.
    or_later: &'static str,
}

const PYTHON: Interpreter = Interpreter {
    title: "Python",
    variable: "PYTHON",
    // The system's comes first, since every user can run it.
    usual: &[
        "/usr/bin/python3",
        "python3",
        "python3.14",
        "python3.13",
        "python3.12",
        "python3.11",
    ],
    introduction: [
        "-c",
        "import sys; print('%d.%d' % sys.version_info[:2], sys.executable, sep='\\n')",
    ],
    package: "python",
    suits: |version, listed| listed.iter().any(|it| it == version),
    or_later: "",
};

const NODE: Interpreter = Interpreter {
    title: "Node.js",
    variable: "NODE",
    usual: &["node"],
    introduction: ["-p", "process.versions.node + '\\n' + process.execPath"],
    package: "nodejs",
    suits: |version, listed| {
        let same_line = |least: &&String| numbers(least).first() == numbers(version).first();
        let least = listed.iter().find(same_line).or(listed.last());
        least.is_some_and(|least| !is_before(version, least))
    },
    or_later: ", or later",
};

impl Interpreter {
    /// The path of one that suits `listed`. If there is none, micromamba puts one into `dir`.
    fn find(&self, listed: &[String], dir: &Path) -> Result<PathBuf> {
        let suitable = |program: &OsStr| {
            let printed = output(program, &self.introduction)?;
            let (version, path) = printed.trim_end().split_once('\n')?;
            (listed.is_empty() || (self.suits)(version, listed)).then(|| PathBuf::from(path))
        };
        let Self {
            title, variable, ..
        } = self;
        let needed = match listed {
            [] => format!("the runtime needs {title}"),
            _ => format!(
                "the runtime needs {title} {}{}",
                listed.join(" or "),
                self.or_later
            ),
        };
        if let Some(chosen) = env::var_os(variable) {
            return Ok(
                suitable(&chosen).ok_or(format!("{needed}, and {variable} names no such one"))?
            );
        }
        if let Some(found) = self.usual.iter().find_map(|it| suitable(it.as_ref())) {
            return Ok(found);
        }
        let missing = format!(
            "{needed}; put it on PATH, set {variable} to it, or install micromamba to fetch it"
        );
        output("micromamba", &["--version"]).ok_or(&*missing)?;
        let release = listed.first().map(|least| match self.or_later {
            "" => format!("={least}"),
            _ => format!(
                ">={least},<{}",
                numbers(least).first().map_or(1, |major| major + 1)
            ),
        });
        let prefix = dir.join(self.package);
        let mut micromamba = Command::new("micromamba");
        micromamba.args([
            "create",
            "--quiet",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
        ]);
        micromamba.arg("--prefix").arg(&prefix);
        run(micromamba.arg(self.package.to_owned() + &release.unwrap_or_default()))?;
        let mut programs = self.usual.iter().filter(|it| !it.starts_with('/'));
        let fetched = programs.find_map(|it| suitable(prefix.join("bin").join(it).as_ref()));
        Ok(fetched.ok_or(missing)?)
    }
}

/// What `program` prints, if it can be run and succeeds.
fn output(program: impl AsRef<OsStr>, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok()?;
    String::from_utf8(output.stdout)
        .ok()
        .filter(|_| output.status.success())
}

/// All that it prints goes to stderr, which keeps stdout for the result.
fn run(command: &mut Command) -> Result {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args().take(3));
    let shown = Vec::from_iter(words.map(OsStr::to_string_lossy)).join(" ");
    match command.stdin(Stdio::null()).stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => {
            Err(format!("`{shown} ...` failed ({status}); its own message is above").into())
        }
        Err(error) => Err(format!("cannot start `{shown} ...`: {error}").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_release_suits_from_the_least_of_its_own_line() {
        let listed = ["24.16".to_owned(), "26.1".to_owned()];
        let versions = [
            "22.20.0", "24.15.9", "24.16.0", "25.9.0", "26.0.1", "26.1.0", "27.0.0",
        ];
        let suitable = versions.into_iter().filter(|it| (NODE.suits)(it, &listed));
        assert_eq!(Vec::from_iter(suitable), ["24.16.0", "26.1.0", "27.0.0"]);
    }
}
