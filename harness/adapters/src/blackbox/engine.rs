//! One prepared runtime: the loopback server that it takes for the world, its processes and its doors.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, iter,
    net::Ipv4Addr,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    time::Duration,
};

use axum::serve::ListenerExt;
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Capabilities, Kind, Mode, Prepare},
};
use tokio::{net::TcpListener, runtime};

use super::{
    Activity, BlackBox, Caller, Events, Extension, fresh_id, lock,
    log::Log,
    names,
    owned::Thing,
    process::{self, Process},
    tools::Holding,
    users::Accounts,
};
use crate::{
    door::{Chat, Context, Door},
    model::ScriptedModel,
    recipe::{Names, Recipe, Template, quote},
    sandbox, tool_server,
};

/// The share of a request's time that is spent waiting. The rest is for saying why it gave up.
const WAITING_SHARE: f64 = 0.95;

pub(crate) struct Engine {
    pub(crate) recipe: Arc<Recipe>,
    pub(crate) events: Arc<Events>,
    pub(crate) model: ScriptedModel,
    /// The folder for all of the runtime's files.
    pub(crate) dir: PathBuf,
    /// What the runtime's processes print.
    pub(crate) console: Log,
    pub(super) extension: Arc<dyn Extension>,
    pub(super) capabilities: Capabilities,
    /// The names that no edit changes.
    pub(super) fixed_names: Names,
    doors: BTreeMap<&'static str, Arc<dyn Door>>,
    world: Mutex<World>,
    /// The programs beside the runtime, once they have been started. They end after it.
    services: OnceLock<Result<Vec<Process>>>,
    _server: runtime::Runtime,
}

/// All that steps change. It is never held during a wait.
#[derive(Default)]
pub(super) struct World {
    /// What the harness asked for, with the edits that it has made since.
    pub(super) setup: Prepare,
    /// The runtime's processes, by the door that each serves. The main one has no name.
    processes: HashMap<String, Process>,
    /// How the wait for each door and profile went.
    ready: HashMap<(String, String), Arc<OnceLock<Result<()>>>>,
    pub(super) activities: HashMap<String, Arc<Activity>>,
    /// Who has spoken in which chat and through which door, in order.
    pub(super) speakers: Vec<(String, Chat)>,
    /// The places in the event log of the prompts that have been answered.
    pub(super) answered: HashSet<usize>,
    /// The turns that are held inside a tool call, by activity.
    pub(super) holdings: HashMap<String, Holding>,
    /// What tools have made, by id.
    pub(super) things: HashMap<String, Arc<Thing>>,
    /// The harness has been told of the events before this place.
    pub(super) observed: usize,
    /// Last words that are not worth a wait: they were never said, or have had a whole wait already.
    pub(super) lost: Vec<String>,
    /// The calls that have had a whole wait in vain, by kind of activity. The next gets a shorter one.
    pub(super) stalled: Vec<(Option<Kind>, String)>,
    pub(super) accounts: Accounts,
    /// For the words of each activity, the marker and the chat of the first that said them.
    pub(super) first_said: HashMap<String, (String, Option<String>)>,
    /// The chat and the id of the latest message.
    pub(super) latest_message: (String, String),
    /// Background work that is to end once its owner is over and someone else has spoken.
    pub(super) late_work: Vec<Arc<Thing>>,
}

impl Engine {
    pub(super) fn new(subject: &BlackBox, request: &Prepare) -> Result<Self> {
        if request.profiles.is_empty() {
            return Err(Error::Broken("there is no launch profile".to_owned()));
        }
        let seconds = (request.timeout * WAITING_SHARE).min(f64::from(u32::MAX));
        let events = Events::new(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let events = Arc::new(events);
        let server = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let listener = server.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let fixed_names = names::fixed(subject, request, listener.local_addr()?.port())?;
        let names = names::with_profiles(&fixed_names, request, &subject.capabilities);

        let recipe = &subject.recipe;
        let has_tools = recipe.tools.has_any();
        let unasked = recipe.model.clone();
        let model = ScriptedModel::new(Arc::clone(&events), unasked, names.clone(), has_tools);
        let context = Context {
            events: Arc::clone(&events),
            names,
        };
        let mut doors = subject.extension.doors(&context)?;
        for (name, settings) in recipe.door.all() {
            doors.push((name, settings.open(context.clone())?));
        }
        let routes = doors.iter().map(|(_, door)| door.routes());
        let routes = routes.chain([tool_server::routes(&events)]);
        let routes = routes.fold(model.routes(), axum::Router::merge);
        // A piece of a streamed answer must leave at once, on its own.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));

        server.spawn(axum::serve(listener, routes).into_future());

        let doors = doors.into_iter().map(|(name, door)| (name, door.into()));
        Ok(Self {
            recipe: Arc::clone(recipe),
            console: Log::open(&request.dir.join("console.log"), &events)?,
            events,
            model,
            dir: request.dir.clone(),
            extension: Arc::clone(&subject.extension),
            capabilities: subject.capabilities.clone(),
            fixed_names,
            doors: doors.collect(),
            world: Mutex::new(World {
                setup: request.clone(),
                ..World::default()
            }),
            services: OnceLock::new(),
            _server: server,
        })
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }

    pub(crate) fn setup(&self) -> Prepare {
        self.world().setup.clone()
    }

    pub(crate) fn mode(&self) -> Mode {
        self.world().setup.mode
    }

    pub(crate) fn launch_profile(&self) -> String {
        self.world().setup.profiles[0].name.clone()
    }

    /// Starts the runtime. If it will not start, the first step that needs it says so.
    pub(super) fn start(&self) -> Result<()> {
        let Some(door) = self.main_door() else {
            return Ok(());
        };
        match self.open_door(door, &self.launch_profile()) {
            Ok(_) => self.set_up(),
            Err(Error::NotRun(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn set_up(&self) -> Result<()> {
        let actions = self.recipe.setup.as_deref().unwrap_or_default();
        let done = self.perform(&Caller::new(None), actions, &self.names())?;
        done.allowed("the recipe's `setup`").map(drop)
    }

    /// The door of chats, or else the first. A dedicated cron process has none.
    pub(super) fn main_door(&self) -> Option<&str> {
        let chats = self.recipe.activities.get(&Kind::Chat);
        let named = chats.and_then(|chats| chats.door.as_deref());
        let door = named.or(self.doors.keys().next().copied());
        door.filter(|_| self.mode() != Mode::DedicatedCron)
    }

    pub(crate) fn door(&self, name: &str) -> Result<&Arc<dyn Door>> {
        let missing = || Error::Broken(format!("the recipe has no door `{name}`"));
        self.doors.get(name).ok_or_else(missing)
    }

    /// The door, once `profile` can be reached through it. Its process is started if need be.
    pub(crate) fn open_door(&self, name: &str, profile: &str) -> Result<&Arc<dyn Door>> {
        if self.mode() == Mode::DedicatedCron {
            let why = "a dedicated cron process runs nothing but jobs";
            return Err(Error::Unsupported(why.to_owned()));
        }
        let door = self.door(name)?;
        let wait = || {
            self.start_process_of(name)?;
            let what = format!("the `{name}` door to open");
            self.wait(&what, || Ok(door.is_ready(profile)?.then_some(())))
        };
        let key = (name.to_owned(), profile.to_owned());
        let ready = Arc::clone(self.world().ready.entry(key).or_default());
        ready.get_or_init(wait).clone().map(|()| door)
    }

    fn start_process_of(&self, door: &str) -> Result<()> {
        let services = self.services.get_or_init(|| self.start_services());
        services.as_ref().map_err(Error::clone)?;
        let own = &self.recipe.door_commands;
        let name_of = |door| if own.contains_key(door) { door } else { "" };
        let name = name_of(door);
        let words = own.get(door).unwrap_or(&self.recipe.command).iter();
        let words = Template(words.map(|word| word.0.clone()).collect());
        let mut command = self.command(&words.words(&self.names())?)?;
        let processes = &mut self.world().processes;
        if processes.contains_key(name) {
            return Ok(());
        }
        let mut doors = self.doors.iter();
        let stdio = doors.find(|(door, it)| it.uses_stdio() && name_of(door) == name);
        let process = match stdio {
            Some((_, door)) => {
                let (process, stdin, stdout) = Process::piped(&mut command, &self.console)?;
                door.attach(stdin, stdout)?;
                process
            }
            None => Process::logged(&mut command, &self.console)?,
        };
        processes.insert(name.to_owned(), process);
        Ok(())
    }

    /// A command as the runtime's operator would run it, with the recipe's `env`.
    pub(crate) fn command(&self, words: &[String]) -> Result<Command> {
        let empty = || Error::Broken(format!("{}: a command is empty", self.recipe.source.file));
        let (program, args) = words.split_first().ok_or_else(empty)?;
        let mut command = sandbox::command(program);
        command.args(args).current_dir(self.dir.join(names::START));
        if !self.recipe.places_secrets() {
            command.envs(&self.world().setup.profiles[0].env);
        }
        command.envs(self.recipe.env.pairs(&self.names())?);
        Ok(command)
    }

    /// A path for a new file of the engine's own.
    pub(crate) fn new_file(&self) -> PathBuf {
        self.dir.join(names::STEPS).join(fresh_id())
    }

    /// Writes a shell script, and gives the command line that runs it.
    pub(crate) fn script(&self, text: &str) -> Result<String> {
        let path = self.new_file();
        fs::write(&path, text)?;
        Ok(format!("/bin/sh {}", quote(&path.to_string_lossy())))
    }

    /// Waits until `look` finds something, or the runtime exits. `what` completes "waiting for".
    pub(crate) fn wait<T>(
        &self,
        what: &str,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        self.events.wait(what, || self.unless_exited(look()?))
    }

    pub(crate) fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) -> Result<()> {
        self.wait(what, || Ok(holds().then_some(())))
    }

    /// Waits for something that need not happen, for `limit` or until the deadline.
    pub(crate) fn wait_at_most<T>(
        &self,
        limit: Duration,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let limit = limit.min(self.events.time_left());
        (self.events).wait_at_most(limit, || self.unless_exited(look()?))
    }

    /// Whether `holds` comes true within `limit`, or by the deadline.
    pub(super) fn holds_within(&self, limit: Duration, holds: impl Fn() -> bool) -> Result<bool> {
        let found = self.wait_at_most(limit, || Ok(holds().then_some(())))?;
        Ok(found.is_some())
    }

    /// How long to wait for a sign that may never come, so that time is left for the rest of a step.
    pub(super) fn patience(&self) -> Duration {
        self.events.timeout() / 4
    }

    /// How long to wait for a sign that no verdict depends on.
    pub(super) fn short_wait(&self) -> Duration {
        self.patience().min(Duration::from_secs(2))
    }

    fn unless_exited<T>(&self, found: Option<T>) -> Result<Option<T>> {
        let exit = self.world().processes.values().find_map(Process::status);
        match (found, exit) {
            (None, Some(status)) => Err(Error::NotRun(format!("the runtime ended with {status}"))),
            (found, _) => Ok(found),
        }
    }

    /// Adds what the model got and the ends of the logs to the reason why a step did not happen.
    pub(super) fn explain(&self, error: Error) -> Error {
        let Error::NotRun(mut why) = error else {
            return error;
        };
        why.extend(self.model.instead().map(|instead| format!("\n{instead}")));
        if let Err(flood) = self.console.flush() {
            return flood;
        }
        for (name, tail) in self.log_tails() {
            why += &format!("\nIts {name} ends:\n{tail}");
        }
        Error::NotRun(why)
    }

    /// The name and the last lines of each log that has any.
    pub(super) fn log_tails(&self) -> Vec<(String, String)> {
        let names = self.names();
        let logs = self.recipe.logs.iter().flat_map(|log| log.text(&names));
        let logs = iter::once(self.console.path.clone()).chain(logs.map(PathBuf::from));
        let tail = |log: PathBuf| {
            let tail = Some(process::tail(&log)).filter(|tail| !tail.is_empty())?;
            Some((log.file_name()?.display().to_string(), tail))
        };
        logs.map(process::newest_in).filter_map(tail).collect()
    }
}
