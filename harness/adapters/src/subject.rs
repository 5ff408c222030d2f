//! A recipe and an installed runtime, as a subject.

use std::{
    fs, io,
    num::NonZero,
    os::fd::{FromRawFd, IntoRawFd, RawFd},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use rustix::fs::{MemfdFlags, memfd_create};
use scopecheck_harness::{Subject, internal::read_text, protocol};

use crate::{
    ENTRY,
    blackbox::{BlackBox, Extension, Plain},
    hermes,
    recipe::{Document, Install, Names, Recipe, Source},
    sandbox,
};

/// The word after [`ENTRY`] with which a program must hand a file descriptor to [`serve`].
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
    ("openhands", include_str!("../recipes/openhands.toml")),
    ("qwen-code", include_str!("../recipes/qwen-code.toml")),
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

impl Source {
    /// Reads `recipe`, which is a built-in one's name or a file.
    pub(crate) fn find(recipe: &Path) -> Result<Self, String> {
        if let Some((name, text)) = BUILT_IN.iter().find(|(name, _)| recipe == Path::new(name)) {
            return Ok(Self::built_in(name, text));
        }
        let text = read_text(recipe, LARGEST_RECIPE).map_err(|error| error.to_string())?;
        let path = std::path::absolute(recipe).map_err(|error| error.to_string())?;
        let folder = path.parent().map(Into::into);
        let file = recipe.display().to_string();
        Ok(Self { file, text, folder })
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
    /// The folder that the user named. `install` may be a folder in it.
    named: PathBuf,
    recipe: Recipe,
    install: Install,
    extension: Arc<dyn Extension>,
}

impl Installed {
    /// Reads `recipe`, which is a built-in one's name or a file, and finds its runtime in `dir`.
    pub fn find(recipe: &Path, dir: &Path) -> Result<Self, String> {
        Self::new(Source::find(recipe)?, dir, None)
    }

    fn new(source: Source, dir: &Path, found: Option<&str>) -> Result<Self, String> {
        let source = Arc::new(source);
        let read = |version| Recipe::parse(&source, version).map_err(|error| error.to_string());
        let mut install = Install::find(dir, read(None)?.package.as_ref())?;
        let recipe = read(Some(&install.version))?;
        let extension = extension(&recipe, &mut install, found)?;
        Ok(Self {
            named: dir.canonicalize().map_err(|error| error.to_string())?,
            recipe,
            install,
            extension,
        })
    }

    /// The subject that `program`, which is this binary, serves.
    ///
    /// The error says why the system forbids the sandbox.
    pub fn subject(&self, program: &Path, isolation: Isolation) -> Result<Subject, String> {
        let recipe = &self.recipe;
        let shared = self.share().map_err(|error| error.to_string())?;
        let mut subject = Subject::command(program, [ENTRY, WORD, &shared.to_string()]);
        for mark in &recipe.by_design {
            subject = subject.by_design(&mark.rule, &mark.why);
        }
        if let Some(seconds) = recipe.timeout {
            subject = subject.timeout(Duration::from_secs(seconds.into()));
        }
        subject = subject.overlap_starts(recipe.overlap_starts && isolation != Isolation::None);
        let preload = match isolation {
            Isolation::Sandbox => recipe.preload.clone(),
            Isolation::SandboxUnforked => Vec::new(),
            Isolation::None => return Ok(subject),
        };
        let runtime = sandbox::Runtime {
            paths: self.paths(),
            python: self.install.dir.join("bin/python"),
            preload,
        };
        Ok(subject.launched_by(sandbox::launcher(program, &runtime)?))
    }

    /// Puts what [`serve`] needs in a nameless file, which every child inherits. An adapter never
    /// opens the recipe's own file, so an edit during a run changes nothing.
    fn share(&self) -> io::Result<RawFd> {
        let found = self.extension.found().to_string();
        let file = fs::File::from(memfd_create("recipe", MemfdFlags::empty())?);
        serde_json::to_writer(
            io::BufWriter::new(&file),
            &(&*self.recipe.source, &self.install.dir, found),
        )?;
        Ok(file.into_raw_fd())
    }

    /// The runtime's own files and folders, as far as they are known before it starts.
    fn paths(&self) -> Vec<PathBuf> {
        let (recipe, install) = (&self.recipe, &self.install);
        let (source, found) = (&recipe.source, self.extension.found());
        let names = install.names(Names::new(source));
        let names = names.with("here", &source.folder).with("found", &found);
        let words = recipe
            .command
            .iter()
            .chain(recipe.door_commands.values().flatten())
            .chain(recipe.services.iter().flat_map(|it| &it.command));
        let words = words.flat_map(|word| word.words(&names)).flatten();
        let files = words
            .map(PathBuf::from)
            .filter(|it| it.is_absolute() && it.is_file());
        let found = found.as_object().into_iter().flat_map(|it| it.values());
        let found = found.filter_map(|it| it.as_str().map(PathBuf::from));
        let here = source
            .folder
            .clone()
            .filter(|_| recipe.names_used.contains("here"));
        let all = [self.named.clone(), install.dir.clone()]
            .into_iter()
            .chain(here);
        let document = match recipe.openapi(&names) {
            Ok(Some(Document::File(path))) => Some(path),
            _ => None,
        };
        all.chain(document)
            .chain(install.borrowed())
            .chain(files)
            .chain(found)
            .collect()
    }

    /// The recipe's text, and the folders whose files it may run, by their names in a template.
    /// Each is paired with whether a package's version stands for what is installed there.
    pub fn ingredients(&self) -> (&str, Vec<(&str, &Path, bool)>) {
        let (source, install) = (&self.recipe.source, &self.install);
        let install = (
            "install",
            install.dir.as_path(),
            !install.version.is_empty(),
        );
        let here = source
            .folder
            .as_deref()
            .map(|folder| ("here", folder, false));
        let folders = [install].into_iter().chain(here);
        let used = folders.filter(|(name, ..)| self.recipe.names_used.contains(*name));
        (&source.text, used.collect())
    }

    /// What to tell the user, if the installed release is none that the recipe was tried on.
    pub fn untried(&self) -> Option<String> {
        let (Recipe { name, tried, .. }, version) = (&self.recipe, &self.install.version);
        (!tried.is_empty() && !version.is_empty() && !tried.contains(version)).then(|| {
            let tried = tried.join(", ");
            format!("the recipe for {name} was tried on {tried}, and not on {version}")
        })
    }

    /// How many copies to run at once: one for each core, as far as the free memory goes.
    pub fn jobs(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let copies = free_memory().map(|free| (free >> 20) / u64::from(self.recipe.memory_mib));
        // A job may confirm a finding in a second copy, and its spare may run a third.
        let copies = copies.map(|copies| copies / 3);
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

/// Serves, on the standard streams, the runtime of the recipe that a parent has `shared`.
#[allow(unsafe_code, reason = "std cannot close an inherited descriptor")]
pub(crate) fn serve(shared: &str) -> io::Result<()> {
    let descriptor = shared.parse().map_err(io::Error::other)?;
    // All adapters share the descriptor's offset, so each opens the file anew.
    let bytes = fs::read(format!("/proc/self/fd/{descriptor}"))?;
    // SAFETY: it is open, as it could be read, and nothing in this process owns it.
    drop(unsafe { fs::File::from_raw_fd(descriptor) });
    let (source, dir, found): (_, PathBuf, String) = serde_json::from_slice(&bytes)?;
    let found = Installed::new(source, &dir, Some(&found)).map_err(io::Error::other)?;
    protocol::serve_stdio(&BlackBox::new(found.recipe, found.install, found.extension))
}
