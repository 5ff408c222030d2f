//! The options that choose a subject and say how to start it.

use std::{env, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use scopecheck_fixtures::Fault;
use scopecheck_harness::{Subject, internal::nearest};

use crate::{Result, console};

const FORMS: &str = "reference, reference:FAULT, hermes:VENV_DIR or cmd:COMMAND LINE";

#[derive(clap::Args)]
#[command(next_help_heading = "Subject")]
pub(crate) struct SubjectArgs {
    /// What to check: reference, reference:FAULT, hermes:VENV_DIR or 'cmd:COMMAND LINE'
    #[arg(long, value_name = "S", default_value = "reference")]
    subject: String,
    /// The longest wait for one answer from the subject [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How many copies of the subject run at once
    #[arg(long, value_name = "N", default_value = "1", value_parser = jobs)]
    pub(crate) jobs: usize,
    /// Hand this variable on to the subject; reports hide its value (repeatable)
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Run a black-box subject outside the sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Run a cmd: subject in the sandbox: no network, and no writing outside its scratch folder
    #[arg(long, conflicts_with = "no_sandbox")]
    sandbox: bool,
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
        again.extend(self.no_sandbox.then(|| "--no-sandbox".to_owned()));
        again.extend(self.sandbox.then(|| "--sandbox".to_owned()));
        Ok(subject.selected_by(again))
    }

    fn chosen(&self) -> Result<Subject> {
        match self.subject.split_once(':') {
            None if self.subject == "reference" => reference(None),
            Some(("reference", id)) => reference(Some(fault(id)?)),
            Some(("hermes", venv)) if !venv.is_empty() => Ok(scopecheck_adapters::hermes::subject(
                &env::current_exe()?,
                Path::new(venv),
                !self.no_sandbox,
            )?),
            Some(("cmd", line)) if self.sandbox => Ok(scopecheck_adapters::sandbox::confine(
                command(line)?,
                &env::current_exe()?,
            )?),
            Some(("cmd", line)) => command(line),
            _ => Err(format!("unknown subject `{}`; use {FORMS}", self.subject).into()),
        }
    }
}

/// The reference implementation, served by this binary.
pub(crate) fn reference(fault: Option<&Fault>) -> Result<Subject> {
    Subject::check_tmpdir()?;
    Ok(scopecheck_fixtures::subject(&env::current_exe()?, fault))
}

fn fault(id: &str) -> Result<&'static Fault> {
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
