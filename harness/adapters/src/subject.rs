//! A recipe and an installed runtime, as a subject.

use std::{
    ffi::OsStr,
    fs, io,
    num::NonZero,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use scopecheck_harness::{Subject, internal::read_text, protocol};

use crate::{
    ENTRY,
    blackbox::{BlackBox, Extension, Plain},
    hermes,
    recipe::{Install, Recipe, Source},
    sandbox,
};

/// The word after [`ENTRY`] with which a program must hand a recipe and a folder to [`serve`].
pub(crate) const WORD: &str = "recipe";
const LARGEST_RECIPE: usize = 1 << 20;

/// The name and the text of each built-in recipe.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("goose", include_str!("../recipes/goose.toml")),
    ("hermes", include_str!("../recipes/hermes.toml")),
    ("hermes-acp", include_str!("../recipes/hermes-acp.toml")),
    ("nanobot", include_str!("../recipes/nanobot.toml")),
    ("openclaw", include_str!("../recipes/openclaw.toml")),
    ("opencode", include_str!("../recipes/opencode.toml")),
];

/// The recipe's `extension`, for the runtime in `install`. The error says what is missing.
///
/// `found` is what it found there in an earlier process, which saves it from looking again.
fn extension(
    recipe: &Recipe,
    install: &mut Install,
    found: Option<&str>,
) -> Result<Arc<dyn Extension>, String> {
    match recipe.extension.as_deref() {
        None => Ok(Arc::new(Plain)),
        Some("hermes") => {
            let found = found.and_then(|found| serde_json::from_str(found).ok());
            let found = found.map_or_else(|| hermes::Found::in_folder(&install.dir), Ok)?;
            (install.dir, install.version) = (found.venv.clone(), found.version.clone());
            Ok(Arc::new(hermes::Hermes::new(found)))
        }
        Some(name) => {
            let place = recipe.source.place_of("extension");
            Err(format!("{place}: there is no extension `{name}`"))
        }
    }
}

/// How a recipe's runtime is started.
#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    /// In the sandbox. A Python runtime is forked from an interpreter that has its `preload`.
    Sandbox,
    /// In the sandbox, and never forked.
    SandboxUnforked,
    /// Outside the sandbox.
    None,
}

/// A recipe that has been read, with the runtime that it drives.
pub struct Installed {
    /// A built-in recipe's name, or a file's whole path.
    choice: PathBuf,
    recipe: Recipe,
    install: Install,
    extension: Arc<dyn Extension>,
}

impl Installed {
    /// Reads `recipe`, which is a built-in one's name or a file, and finds its runtime in `dir`.
    pub fn find(recipe: &Path, dir: &Path) -> Result<Self, String> {
        Self::find_again(recipe, dir, None)
    }

    fn find_again(recipe: &Path, dir: &Path, found: Option<&str>) -> Result<Self, String> {
        let built_in = BUILT_IN.iter().find(|(name, _)| recipe == Path::new(name));
        let (choice, source) = match built_in {
            Some((name, text)) => (name.into(), Source::built_in(name, text)),
            None => {
                let text = read_text(recipe, LARGEST_RECIPE).map_err(|error| error.to_string())?;
                let path = std::path::absolute(recipe).map_err(|error| error.to_string())?;
                let folder = path.parent().map(Into::into);
                let file = recipe.display().to_string();
                (path, Source { file, text, folder })
            }
        };
        let source = Arc::new(source);
        let read = |version| Recipe::parse(&source, version).map_err(|error| error.to_string());
        let mut install = Install::find(dir, read(None)?.package.as_ref())?;
        let recipe = read(Some(&install.version))?;
        let extension = extension(&recipe, &mut install, found)?;
        Ok(Self {
            choice,
            recipe,
            install,
            extension,
        })
    }

    /// The subject that `program`, which is this binary, serves.
    ///
    /// The error says why the system forbids the sandbox.
    pub fn subject(&self, program: &Path, isolation: Isolation) -> Result<Subject, String> {
        let (recipe, dir) = (&self.recipe, &self.install.dir);
        let words = [ENTRY, WORD].map(OsStr::new).into_iter();
        let found = self.extension.found().to_string();
        let args = words.chain([self.choice.as_os_str(), dir.as_os_str(), found.as_ref()]);
        let mut subject = Subject::command(program, args);
        for mark in &recipe.by_design {
            subject = subject.by_design(&mark.rule, &mark.why);
        }
        if let Some(seconds) = recipe.timeout {
            subject = subject.timeout(Duration::from_secs(seconds.into()));
        }
        subject = subject.overlap_starts(recipe.overlap_starts && isolation != Isolation::None);
        match isolation {
            Isolation::Sandbox => {
                sandbox::confine_python(subject, program, &dir.join("bin/python"), &recipe.preload)
            }
            Isolation::SandboxUnforked => sandbox::confine(subject, program),
            Isolation::None => Ok(subject),
        }
    }

    /// How many copies to run at once: one for each core, as far as the free memory goes.
    pub fn jobs(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let copies = free_memory().map(|free| (free >> 20) / u64::from(self.recipe.memory_mib));
        let copies = copies.map(|copies| copies / (1 + u64::from(self.recipe.overlap_starts)));
        copies.map_or(cores, |copies| copies.clamp(1, cores as u64) as usize)
    }
}

/// The bytes that are free for new processes, on the machine and in its container.
fn free_memory() -> Option<u64> {
    let info = fs::read_to_string("/proc/meminfo").ok()?;
    let line = info
        .lines()
        .find_map(|it| it.strip_prefix("MemAvailable:"))?;
    let available = line.split_whitespace().next()?.parse::<u64>().ok()? << 10;
    let limits = ["memory.max", "memory/memory.limit_in_bytes"].into_iter();
    let limits = limits.flat_map(|file| fs::read_to_string(Path::new("/sys/fs/cgroup").join(file)));
    limits
        .flat_map(|limit| limit.trim().parse())
        .chain([available])
        .min()
}

/// The line in which a recipe says what it drives, or else its first mistake.
pub fn about(file: &str, text: &str) -> Result<String, String> {
    let recipe = Recipe::parse(&Arc::new(Source::built_in(file, text)), None);
    recipe.map(|it| it.about).map_err(|error| error.to_string())
}

/// The schema of a recipe, read as JSON.
pub fn schema() -> schemars::Schema {
    let mut schema = schemars::schema_for!(Recipe);
    schema.insert("title".into(), "scopecheck recipe".into());
    schema
}

/// Serves a recipe's runtime on the standard streams.
pub(crate) fn serve(recipe: &Path, dir: &Path, found: Option<&str>) -> io::Result<()> {
    let found = Installed::find_again(recipe, dir, found).map_err(io::Error::other)?;
    protocol::serve_stdio(&BlackBox::new(found.recipe, found.install, found.extension))
}
