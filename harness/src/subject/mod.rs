//! What is under test, and how to start it afresh.

mod scratch;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    fmt,
    path::Path,
    process::Command,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

pub(crate) use scratch::Scratch;

use crate::{
    adapter::{Adapter, Error, Result},
    process,
    protocol::Client,
    report::ByDesign,
    slots::Slots,
    text::{hide, shell_word},
};

/// An adapter that breaks this often in a row is not going to recover.
pub(crate) const ERRORS_IN_A_ROW: usize = 3;

/// Something to check, which the harness can start as often as it needs.
#[derive(Clone)]
pub struct Subject {
    source: Source,
    launcher: Option<Arc<Launcher>>,
    arguments: String,
    pub(crate) timeout: Duration,
    passed: BTreeMap<String, String>,
    keep: bool,
    pub(crate) overlaps_starts: bool,
    /// What its copies wait for before they work.
    pub(crate) slots: Arc<Slots>,
    pub(crate) by_design: Vec<ByDesign>,
    pub(crate) allows_named_tools: bool,
    /// Nothing that it does reaches beyond its scratch folder.
    pub(crate) is_contained: bool,
    /// What it gives to a chat that is alone in a fresh process, once the engine has looked.
    pub(crate) lone_chat: Arc<OnceLock<Result<Given>>>,
    /// Each tool that it has offered to its model, and whether the model has called it.
    pub(crate) tools: Arc<Mutex<BTreeMap<String, bool>>>,
}

type Launcher = dyn Fn(&Path) -> Command + Send + Sync;

/// Pairs of a place, such as a reader, and a role that has a value there.
pub(crate) type Given = BTreeSet<(String, String)>;

#[derive(Clone)]
enum Source {
    Command(OsString, Vec<OsString>),
    InProcess(Arc<dyn Fn() -> Box<dyn Adapter> + Send + Sync>),
}

impl Subject {
    /// A program that speaks the [protocol](crate::protocol). It runs without a
    /// shell, in the current directory, with almost none of this environment.
    pub fn command<A: Into<OsString>>(
        program: impl Into<OsString>,
        args: impl IntoIterator<Item = A>,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self::new(Source::Command(program.into(), args))
    }

    /// An adapter that is made by `make` and called in this process, with no timeout.
    ///
    /// This suits a redactor or a `.env` reader. Serve a runtime with
    /// [`command`](Self::command): its leaks live in the state of its process,
    /// which must be new for each scenario.
    pub fn in_process<A: Adapter + 'static>(make: impl Fn() -> A + Send + Sync + 'static) -> Self {
        Self::new(Source::InProcess(Arc::new(move || Box::new(make()))))
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            launcher: None,
            arguments: String::new(),
            timeout: Duration::from_secs(60),
            passed: BTreeMap::new(),
            keep: false,
            overlaps_starts: false,
            slots: Slots::new(1, false),
            by_design: Vec::new(),
            allows_named_tools: false,
            is_contained: false,
            lone_chat: Arc::default(),
            tools: Arc::default(),
        }
    }

    /// Sets the arguments that select this subject in `scopecheck run`, such as
    /// `["--subject", "hermes:.venv"]`. A failure quotes them in its command to run it again.
    #[must_use]
    pub fn selected_by<A: AsRef<str>>(mut self, arguments: impl IntoIterator<Item = A>) -> Self {
        let quote = |word: A| format!(" {}", shell_word(word.as_ref()));
        self.arguments = arguments.into_iter().map(quote).collect();
        self
    }

    /// Bounds each request. The default is 60 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Hands a variable of this process on to the subject, if it is set. Reports hide its value.
    #[must_use]
    pub fn pass_env(mut self, name: &str) -> Self {
        if let Ok(value) = env::var(name) {
            self.passed.insert(name.to_owned(), value);
        }
        self
    }

    /// Keeps each scratch folder, and names it in the results.
    #[must_use]
    pub fn keep_scratch(mut self, keep: bool) -> Self {
        self.keep = keep;
        self
    }

    /// Lets scenarios call tools by name, with arguments of their own. Such a step can run any command.
    #[must_use]
    pub fn allow_named_tools(mut self, allow: bool) -> Self {
        self.allows_named_tools = allow;
        self
    }

    /// Marks a rule, or a glob over rules, as broken on purpose. Its failures keep the
    /// verdict `fail`, are shown apart with `why`, and fail a run only if it is strict.
    #[must_use]
    pub fn by_design(mut self, rule: impl Into<String>, why: impl Into<String>) -> Self {
        let (rule, why) = (rule.into(), why.into());
        self.by_design.push(ByDesign { rule, why });
        self
    }

    /// Has another program start the subject's command, as the sandbox does. Outside the stable API.
    ///
    /// `launcher` is given the scratch folder. The subject's command is added to its arguments.
    #[doc(hidden)]
    #[must_use]
    pub fn launched_by(
        mut self,
        launcher: impl Fn(&Path) -> Command + Send + Sync + 'static,
    ) -> Self {
        self.launcher = Some(Arc::new(launcher));
        self.contained()
    }

    /// Says that no route or tool of the subject can reach beyond its scratch folder, so that the
    /// sweep may call them all. Outside the stable API.
    #[doc(hidden)]
    #[must_use]
    pub fn contained(mut self) -> Self {
        self.is_contained = true;
        self
    }

    /// Lets each job of a run start its next copy while the last is still taking steps. This suits
    /// a sandboxed runtime that is idle for much of its start. Outside the stable API.
    #[doc(hidden)]
    #[must_use]
    pub fn overlap_starts(mut self, overlap: bool) -> Self {
        self.overlaps_starts = overlap;
        self
    }

    /// Says why `TMPDIR` cannot hold a subject's scratch folders, if it cannot. No command is
    /// started then. Outside the stable API.
    #[doc(hidden)]
    pub fn check_tmpdir() -> Result<(), String> {
        static CHECKED: OnceLock<Result<(), String>> = OnceLock::new();
        let check = || Scratch::check().map_err(|error| error.to_string());
        CHECKED.get_or_init(check).clone()
    }

    /// Starts the subject in a new scratch folder, with `launch` added to its environment.
    pub(crate) fn open(&self, launch: &BTreeMap<String, String>) -> Result<Session> {
        let scratch = self.scratch()?;
        let adapter = self.start(&self.environment(&scratch, launch), false)?;
        Ok(Session { adapter, scratch })
    }

    pub(crate) fn scratch(&self) -> Result<Scratch> {
        Ok(Scratch::new(self.keep)?)
    }

    /// The whole environment that the subject starts from.
    pub(crate) fn environment(
        &self,
        scratch: &Scratch,
        launch: &BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        let inherited = |name, default: &str| env::var(name).unwrap_or_else(|_| default.to_owned());
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut environment = BTreeMap::from([
            ("LANG".to_owned(), inherited("LANG", "C.UTF-8")),
            ("HOME".to_owned(), text(&scratch.home())),
            ("TMPDIR".to_owned(), text(&scratch.tmp())),
        ]);
        // The scratch folders and the stand-ins hold, whatever is passed on.
        for (name, value) in &self.passed {
            environment.entry(name.clone()).or_insert(value.clone());
        }
        environment.extend(launch.clone());
        let path = inherited("PATH", "/usr/bin:/bin");
        environment.insert(
            "PATH".to_owned(),
            format!("{}:{path}", text(&scratch.bin())),
        );
        environment
    }

    /// Starts the subject. If `unprivileged`, file permissions bind it even when it is root.
    pub(crate) fn start(
        &self,
        environment: &BTreeMap<String, String>,
        unprivileged: bool,
    ) -> Result<Box<dyn Adapter>> {
        let (program, args) = match &self.source {
            Source::InProcess(make) => return Ok(make()),
            Source::Command(program, args) => (program, args),
        };
        Self::check_tmpdir().map_err(Error::Broken)?;
        let mut command = Command::new(program);
        if let Some(launcher) = &self.launcher {
            let path = environment.get("PATH");
            let scratch = path.and_then(|path| Scratch::root_on_path(path));
            let scratch = scratch.expect("`environment` puts the stand-ins first on PATH");
            command = launcher(scratch);
            command.arg(program);
        }
        command.args(args).env_clear().envs(environment);
        if unprivileged {
            process::obey_permissions(&mut command);
        }
        let process = process::Kept::spawn(command).map_err(|error| {
            Error::Broken(format!("cannot start `{}`: {error}", program.display()))
        })?;
        Ok(Box::new(Client::connect(process, self.timeout)?))
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        self.launcher.is_some()
    }

    /// Lets `jobs` copies work at once.
    pub(crate) fn limit_to(&mut self, jobs: usize) {
        // Outside a sandbox, more copies than were asked for might want the same port.
        self.slots = Slots::new(jobs, jobs > 1 && self.is_sandboxed());
    }

    /// Whether one of its processes may serve several schedules.
    pub(crate) fn can_share_starts(&self) -> bool {
        !self.keep && !self.is_in_process()
    }

    pub(crate) fn is_in_process(&self) -> bool {
        matches!(self.source, Source::InProcess(_))
    }

    /// Whether the subject could read `file` if it were started unprivileged.
    pub(crate) fn can_read(&self, file: &Path) -> Result<bool> {
        if self.is_in_process() {
            return Ok(std::fs::File::open(file).is_ok());
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"exec 2>&-; : <"$0""#]).arg(file);
        process::obey_permissions(&mut command);
        Ok(process::spawn(command)?.wait()?.success())
    }

    /// The command that runs `scenario`, an id or a file, on this subject again.
    pub(crate) fn again(&self, scenario: &str) -> String {
        self.again_with(&[scenario])
    }

    pub(crate) fn again_with(&self, scenarios: &[&str]) -> String {
        let word = |scenario: &&str| {
            // A file whose name starts with a dash would be taken for an option.
            let folder = if scenario.starts_with('-') { "./" } else { "" };
            shell_word(&format!("{folder}{scenario}"))
        };
        let scenarios = Vec::from_iter(scenarios.iter().map(word)).join(" ");
        format!("scopecheck run {scenarios}{}", self.arguments)
    }

    /// Replaces the values of passed-on variables in `text` with their names.
    pub(crate) fn hide_passed(&self, text: &mut String) {
        for (name, value) in &self.passed {
            hide(text, value, &format!("${name}"));
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subject")
            .field("timeout", &self.timeout)
            .field("passed", &self.passed.keys())
            .finish_non_exhaustive()
    }
}

/// A started subject. The fields drop in order: its processes end, then its folder goes.
pub(crate) struct Session {
    pub(crate) adapter: Box<dyn Adapter>,
    pub(crate) scratch: Scratch,
}
