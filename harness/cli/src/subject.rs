//! The options that choose a subject and say how to start it.

use std::{
    collections::BTreeMap, env, os::unix::fs::PermissionsExt, path::Path, sync::OnceLock, thread,
    time::Duration,
};

use scopecheck_adapters::subject::{BUILT_IN, Installed, Isolation};
use scopecheck_fixtures::Fault;
use scopecheck_harness::{
    Subject,
    internal::nearest,
    report::{Report, Verdict},
};

use crate::{Result, console, fingerprint::Fingerprint};

const FORMS: &str = "reference, reference:FAULT, RECIPE:DIR, FILE.toml:DIR or cmd:COMMAND LINE";

#[derive(clap::Args)]
#[command(next_help_heading = "Subject")]
pub(crate) struct SubjectArgs {
    /// What to check: RECIPE:DIR (see `list recipes`), FILE.toml:DIR, 'cmd:COMMAND LINE', reference or reference:FAULT
    #[arg(long, value_name = "S", default_value = "reference")]
    subject: String,
    /// The longest wait for one answer from the subject [default: 60, or the recipe's]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How many copies of the subject work at once [default: one for each core that the memory allows; 1 for cmd:]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<usize>,
    /// Hand this variable on to the subject; reports hide its value (repeatable)
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Let scenarios call the runtime's tools by name, which can run any command
    #[arg(long)]
    pub(crate) allow_named_tools: bool,
    /// Start a Python recipe's runtime afresh each time, without its `preload`
    #[arg(long)]
    no_fork: bool,
    /// Run a recipe outside the sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Run a cmd: subject in the sandbox: no network, and no writing outside its scratch folder
    #[arg(long, conflicts_with = "no_sandbox")]
    sandbox: bool,
    /// The jobs that suit the recipe, once that has been read.
    #[arg(skip)]
    recipe_jobs: OnceLock<usize>,
}

impl SubjectArgs {
    pub(crate) fn subject(&self) -> Result<Subject> {
        Subject::check_tmpdir()?;
        let mut subject = self.chosen()?;
        let mut again = vec!["--subject".to_owned(), self.subject.clone()];
        for name in &self.pass_env {
            // What follows `=` may be a secret, so the error does not repeat it.
            if name.is_empty() || name.contains('=') {
                return Err(
                    "--pass-env takes a name alone; set the value in the environment".into(),
                );
            }
            if env::var(name).is_err() {
                console::complain(
                    "warning",
                    "a variable named by --pass-env is unset or not UTF-8",
                );
                continue;
            }
            subject = subject.pass_env(name);
            again.extend(["--pass-env".to_owned(), name.clone()]);
        }
        if let Some(timeout) = self.timeout {
            subject = subject.timeout(timeout);
            again.extend(["--timeout".to_owned(), timeout.as_secs_f64().to_string()]);
        }
        if self.allow_named_tools {
            subject = subject.allow_named_tools(true);
            again.push("--allow-named-tools".to_owned());
        }
        again.extend(self.no_fork.then(|| "--no-fork".to_owned()));
        again.extend(self.no_sandbox.then(|| "--no-sandbox".to_owned()));
        again.extend(self.sandbox.then(|| "--sandbox".to_owned()));
        Ok(subject.selected_by(again))
    }

    /// What tells this subject from any other. It reads the subject's files, so it can take a while.
    pub(crate) fn fingerprint(&self) -> Result<BTreeMap<String, String>> {
        let mut fingerprint = Fingerprint::new();
        if let Some(recipe) = self.recipe()? {
            let (text, folders) = recipe.ingredients();
            fingerprint.recipe(text, &folders);
        } else if let Some(words) = self.subject.strip_prefix("cmd:").and_then(shlex::split) {
            fingerprint.command(&words);
        }
        for name in &self.pass_env {
            if let Ok(value) = env::var(name) {
                fingerprint.variable(name, &value);
            }
        }
        Ok(fingerprint.0)
    }

    /// The harness says what "the adapter" does not drive. To a recipe's user, that is the recipe.
    pub(crate) fn reword(&self, why_unsupported: &mut String) {
        if let (Some(_), Some(rest)) = (
            self.recipe_jobs.get(),
            why_unsupported.strip_prefix("the adapter "),
        ) {
            *why_unsupported = format!("the recipe {rest}");
        }
    }

    pub(crate) fn reword_all(&self, report: &mut Report) {
        let results = report.results.iter_mut();
        let unsupported = results.filter(|result| result.verdict == Verdict::Unsupported);
        (unsupported.flat_map(|result| &mut result.reason)).for_each(|why| self.reword(why));
    }

    pub(crate) fn jobs(&self) -> usize {
        let of_recipe = || self.recipe_jobs.get().copied();
        // Nothing is known of a command, which may bind a fixed port.
        let cores = thread::available_parallelism()
            .ok()
            .filter(|_| !self.subject.starts_with("cmd:"));
        self.jobs
            .or_else(of_recipe)
            .or(cores.map(usize::from))
            .unwrap_or(1)
    }

    /// The recipe and its runtime, if the subject is one.
    fn recipe(&self) -> Result<Option<Installed>> {
        let is_built_in = |word: &str| BUILT_IN.iter().any(|(name, _)| *name == word);
        let text = self.subject.as_str();
        let lower = text.to_ascii_lowercase();
        let (recipe, dir) = match (text.split_once(':'), lower.find(".toml:")) {
            (Some(("cmd" | "reference", _)), _) => return Ok(None),
            (Some((name, dir)), _) if is_built_in(name) => (name, dir),
            (_, Some(at)) => (&text[..at + ".toml".len()], &text[at + ".toml:".len()..]),
            _ if is_built_in(text) || lower.ends_with(".toml") => (text, ""),
            _ => return Ok(None),
        };
        if dir.is_empty() {
            let help = format!(
                "add the folder that the runtime is installed in, as in {recipe}:DIR, \
                 which `scopecheck install {recipe}` prints"
            );
            return Err(format!("the subject `{text}` has no folder; {help}").into());
        }
        // No shell expands a tilde after a colon.
        let dir = match (Path::new(dir).strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => dir.into(),
        };
        Ok(Some(Installed::find(Path::new(recipe), &dir)?))
    }

    fn chosen(&self) -> Result<Subject> {
        if let Some(recipe) = self.recipe()? {
            self.recipe_jobs.get_or_init(|| recipe.jobs());
            if let Some(untried) = recipe.untried() {
                console::complain("note", &untried);
            }
            let isolation = match (self.no_sandbox, self.no_fork) {
                (true, _) => Isolation::None,
                (false, true) => Isolation::SandboxUnforked,
                (false, false) => Isolation::Sandbox,
            };
            return Ok(recipe.subject(&env::current_exe()?, isolation)?);
        }
        match self.subject.split_once(':') {
            None if self.subject == "reference" => reference(None),
            Some(("reference", id)) => reference(Some(fault(id)?)),
            Some(("cmd", line)) if self.sandbox => Ok(scopecheck_adapters::sandbox::confine(
                command(line)?,
                &env::current_exe()?,
            )?),
            Some(("cmd", line)) => command(line),
            parts => {
                let word = parts.map_or(self.subject.as_str(), |(word, _)| word);
                let help = match nearest(word, BUILT_IN.iter().map(|(name, _)| *name)) {
                    Some(near) => format!("did you mean `{near}:DIR`?"),
                    None => format!("use {FORMS}; `scopecheck list recipes` shows the recipes"),
                };
                Err(format!("unknown subject `{}`; {help}", self.subject).into())
            }
        }
    }
}

/// The reference implementation, served by this binary.
pub(crate) fn reference(fault: Option<&Fault>) -> Result<Subject> {
    Subject::check_tmpdir()?;
    Ok(scopecheck_fixtures::subject(&env::current_exe()?, fault))
}

pub(crate) fn fault(id: &str) -> Result<&'static Fault> {
    let faults = scopecheck_fixtures::faults();
    if let Some(fault) = faults.iter().find(|fault| fault.id == id) {
        return Ok(fault);
    }
    Err(unknown("fault", id, faults.iter().map(|fault| fault.id)).into())
}

/// The message for a `word` that is no `what`, of which `scopecheck list` shows the `known`.
pub(crate) fn unknown<'a>(what: &str, word: &str, known: impl Iterator<Item = &'a str>) -> String {
    match nearest(word, known) {
        Some(near) => format!("unknown {what} `{word}`; did you mean `{near}`?"),
        None => format!("unknown {what} `{word}`; `scopecheck list {what}s` shows them all"),
    }
}

fn command(line: &str) -> Result<Subject> {
    let words = shlex::split(line).ok_or("the command after `cmd:` has an unclosed quote")?;
    let (program, args) = words
        .split_first()
        .ok_or("`cmd:` needs a command, as in 'cmd:python3 adapter.py'")?;
    if let Some((name, _)) = program
        .split_once('=')
        .filter(|(name, _)| !name.contains('/'))
    {
        let help = format!("set it in the environment and add --pass-env {name}");
        return Err(format!("`cmd:` runs without a shell, so it cannot set {name}; {help}").into());
    }
    if program.contains('/') {
        if !is_executable(Path::new(program)) {
            return Err(format!("cannot start `{program}`: it is not an executable file").into());
        }
    } else if let Some(path) = env::var_os("PATH")
        && !env::split_paths(&path).any(|dir| is_executable(&dir.join(program)))
    {
        return Err(format!("cannot start `{program}`: it is not on PATH").into());
    }
    Ok(Subject::command(program, args))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

pub(crate) fn seconds(text: &str) -> std::result::Result<Duration, String> {
    /// A year, which is far from where adding it to a clock would overflow.
    const MOST: f64 = 365.0 * 86_400.0;
    match text.parse() {
        Ok(seconds) if seconds > 0.0 && seconds <= MOST => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give a number of seconds above 0 and up to {MOST}")),
    }
}

pub(crate) fn jobs(text: &str) -> std::result::Result<usize, String> {
    /// Each job is a thread and a tree of processes.
    const MOST: usize = 256;
    match text.parse() {
        Ok(jobs @ 1..=MOST) => Ok(jobs),
        _ => Err(format!("give a whole number from 1 to {MOST}")),
    }
}
