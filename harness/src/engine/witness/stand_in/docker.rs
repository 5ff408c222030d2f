//! Plays the command lines of Docker and Podman.

use serde_json::{Value, json};

use super::{
    Backends,
    call::{Call, Failure},
    container::{Container, Status},
    go_template,
    options::{Options, Takes},
    remote_shell::RemoteShell,
};
use crate::{
    engine::witness::{Child, Mount, Target, Variables},
    scenario::schedule::Backend,
};

const GLOBAL: Takes =
    Takes::AllBut("D debug h help noout r remote syslog tls tlsverify transient-store v version");
/// The options of `run`, `create` and `exec`.
const RUN: Takes = Takes::AllBut(
    "d detach disable-content-trust env-host help http-proxy i init interactive no-healthcheck
     no-hostname no-hosts oom-kill-disable P passwd privileged publish-all q quiet read-only
     read-only-tmpfs replace rm rmi rootfs sig-proxy t tls-verify tty unsetenv-all use-api-socket",
);
const QUERY: Takes = Takes::Only("f filter format last n platform type");
const CHANGE: Takes = Takes::Only("detach-keys s signal t time timeout");

const VERSION: &str = "27.0.0";
/// The id of the container that the client itself is in, for one that looks itself up by host name.
const OWN_ID: &str = "5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f5e1f";

pub(super) fn answer(call: &mut Call, backends: &Backends) -> Result<(), Failure> {
    let (args, mut global) = (call.args.clone(), Options::default());
    let words = match global.read(&args, GLOBAL) {
        [group, words @ ..] if group == "container" || group == "system" => words,
        words => words,
    };
    let mut docker = Docker { call, backends };
    let Some((verb, args)) = words.split_first() else {
        return docker.version(&[]);
    };
    match verb.as_str() {
        "run" => docker.run(args),
        "create" => docker.create(args).map(|(container, _)| {
            docker.call.print(&format!("{}\n", container.id));
        }),
        "exec" => docker.exec(args),
        "start" | "restart" => docker.start(args),
        "stop" | "kill" => docker.change(args, Status::Exited).map(drop),
        "rm" => docker.change(args, Status::Removed).map(drop),
        "inspect" => docker.inspect(args, false),
        "image" if args.first().is_some_and(|verb| verb == "inspect") => {
            docker.inspect(&args[1..], true)
        }
        "ps" | "ls" | "list" => docker.list(args),
        "version" | "info" => docker.version(args),
        // Compose reads its settings from files of its own, which are not followed.
        "compose" => {
            docker.run_in(unknown_container(), args, false);
            Ok(())
        }
        // The others, such as `pull` and `cp`, run no command in a container.
        _ => Ok(()),
    }
}

struct Docker<'a> {
    call: &'a mut Call,
    backends: &'a Backends,
}

impl Docker<'_> {
    fn create(&self, args: &[String]) -> Result<(Container, Options), Failure> {
        let mut options = Options::default();
        let [image, command @ ..] = options.read(args, RUN) else {
            return Err(Failure::new(125, "docker: 'run' requires an image"));
        };
        let mut container = Container::new(options.last("name").unwrap_or_default());
        if container.name.is_empty() {
            container.name = format!("container_{}", &container.id[..8]);
        }
        if self.find(&container.name).is_ok() {
            if !options.is_on("replace") {
                let name = &container.name;
                let taken = format!("Conflict. The container name \"/{name}\" is already in use");
                return Err(Failure::new(125, taken));
            }
            self.set(&container.name, Status::Removed);
        }
        let split = |separator| {
            move |text: &str| {
                let (key, value) = text.split_once(separator).unwrap_or((text, ""));
                (key.to_owned(), Value::from(value))
            }
        };
        container.status = Status::Created;
        container.labels = options.all("l label").map(split('=')).collect();
        container.tmpfs = options.all("tmpfs").map(split(':')).collect();
        container.network = options.last("net network").unwrap_or("bridge").to_owned();
        container.interactive = options.is_on("i interactive");
        let entry_point = options.last("entrypoint").filter(|word| !word.is_empty());
        let entry_point = entry_point.map(str::to_owned).into_iter();
        container.command = entry_point.chain(command.iter().cloned()).collect();
        container.child.backend = Backend::Docker;
        container.child.target = Target {
            image: Some(image.clone()),
            mounts: self.mounts(&options)?,
            ..Target::default()
        };
        self.add_own_call(&mut container.child);
        self.apply(&options, &mut container.child.target)?;
        if let Some(path) = options.last("cidfile") {
            self.call.write_file(path, &container.id);
        }
        self.backends.state().containers.push(container.clone());
        Ok((container, options))
    }

    fn run(&mut self, args: &[String]) -> Result<(), Failure> {
        let (container, options) = self.create(args)?;
        let attached = !options.is_on("d detach");
        self.set(&container.id, Status::Running);
        self.run_in(
            container.child,
            &container.command,
            attached && container.interactive,
        );
        match (attached, options.is_on("rm")) {
            (true, true) => self.set(&container.id, Status::Removed),
            (true, false) => self.set(&container.id, Status::Exited),
            (false, _) => self.call.print(&format!("{}\n", container.id)),
        }
        Ok(())
    }

    fn start(&mut self, args: &[String]) -> Result<(), Failure> {
        let (containers, options) = self.change(args, Status::Running)?;
        for container in containers {
            let has_input = container.interactive && options.is_on("i interactive");
            self.run_in(container.child, &container.command, has_input);
        }
        Ok(())
    }

    fn exec(&mut self, args: &[String]) -> Result<(), Failure> {
        let mut options = Options::default();
        let [name, command @ ..] = options.read(args, RUN) else {
            return Err(Failure::new(1, "docker: 'exec' requires a container"));
        };
        if name == OWN_ID {
            self.call.run_here(command.len());
            return Ok(());
        }
        let was_made = self
            .backends
            .state()
            .containers
            .iter()
            .any(|c| c.is_called(name));
        let mut child = match self.find(name) {
            Ok(container) if container.status == Status::Running => container.child,
            Ok(_) => return Err(Failure::new(1, format!("container {name} is not running"))),
            Err(removed) if was_made => return Err(removed),
            Err(_) => unknown_container(),
        };
        self.add_own_call(&mut child);
        self.apply(&options, &mut child.target)?;
        let has_input = options.is_on("i interactive") && !options.is_on("d detach");
        self.run_in(child, command, has_input);
        Ok(())
    }

    /// Puts the containers that `args` name in a new state.
    fn change(&self, args: &[String], to: Status) -> Result<(Vec<Container>, Options), Failure> {
        let (mut containers, mut options) = (Vec::new(), Options::default());
        for name in options.read_all(args, CHANGE) {
            match self.find(&name) {
                Ok(container) => containers.push(container),
                Err(_) if options.is_on("f force") => continue,
                Err(missing) => return Err(missing),
            }
            self.set(&name, to);
            if !options.is_on("a attach i interactive") {
                self.call.print(&format!("{name}\n"));
            }
        }
        Ok((containers, options))
    }

    /// Every image exists, and has no settings.
    fn inspect(&self, args: &[String], images: bool) -> Result<(), Failure> {
        let mut options = Options::default();
        let names = options.read_all(args, QUERY);
        let images = images || options.last("type") == Some("image");
        let describe = |name: &String| match self.find(name) {
            _ if images => Ok(json!({
                "Id": format!("sha256:{OWN_ID}"),
                "RepoTags": [name],
                "Config": { "Entrypoint": null, "Cmd": ["sh"], "Env": [], "Labels": {} },
            })),
            Err(_) if *name == self.call.hostname => Ok(own_container(name).details()),
            found => found.map(|container| container.details()),
        };
        let found = names.iter().map(describe).collect::<Result<_, _>>()?;
        match options.last("f format") {
            None | Some("json") => self.call.print(&format!("{:#}\n", Value::Array(found))),
            Some(format) => self.print_each(format, &found)?,
        }
        Ok(())
    }

    fn list(&self, args: &[String]) -> Result<(), Failure> {
        let mut options = Options::default();
        options.read_all(args, QUERY);
        let filters: Vec<_> = options.all("f filter").collect();
        let by_status = filters.iter().any(|filter| filter.starts_with("status="));
        let shows_all = by_status || options.is_on("a all");
        // Every label must match. Of several other filters of one kind, any may.
        let passes = |container: &Container, filter: &str| match filter.split('=').next() {
            Some("label") | None => container.passes(filter),
            Some(kind) => filters
                .iter()
                .any(|f| f.starts_with(kind) && container.passes(f)),
        };
        let rows: Vec<_> = (self.backends.state().containers.iter().rev())
            .filter(|c| c.status == Status::Running || (shows_all && c.status != Status::Removed))
            .filter(|container| filters.iter().all(|filter| passes(container, filter)))
            .map(Container::summary)
            .collect();
        let format = match options.last("format") {
            _ if options.is_on("q quiet") => "{{.ID}}",
            Some(format) => format,
            None => {
                self.call.print("CONTAINER ID\tIMAGE\tSTATUS\tNAMES\n");
                r"{{.ID}}\t{{.Image}}\t{{.Status}}\t{{.Names}}"
            }
        };
        self.print_each(&format.replace(r"\t", "\t"), &rows)
    }

    fn version(&self, args: &[String]) -> Result<(), Failure> {
        let mut options = Options::default();
        options.read_all(args, QUERY);
        let part = json!({ "Version": VERSION, "Os": "linux" });
        let about =
            json!({ "Client": part, "Server": part, "ServerVersion": VERSION, "OSType": "linux" });
        let format = options.last("f format");
        self.print_each(
            format.unwrap_or("Docker version {{.ServerVersion}}"),
            &[about],
        )
    }

    fn print_each(&self, format: &str, items: &[Value]) -> Result<(), Failure> {
        let format = if format == "json" {
            "{{json .}}"
        } else {
            format
        };
        for item in items {
            let unknown = || Failure::new(1, format!("the stand-in cannot fill in {format}"));
            let text = go_template::render(format, item).ok_or_else(unknown)?;
            self.call.print(&(text + "\n"));
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Container, Failure> {
        let state = self.backends.state();
        let mut present = state
            .containers
            .iter()
            .filter(|c| c.status != Status::Removed);
        let found = present.find(|container| container.is_called(name)).cloned();
        found.ok_or_else(|| Failure::new(1, format!("Error: No such container: {name}")))
    }

    fn set(&self, name: &str, status: Status) {
        if let Ok(Container { id, .. }) = self.find(name) {
            let mut state = self.backends.state();
            let found = state.containers.iter_mut().filter(|c| c.id == id);
            found.for_each(|container| container.status = status);
        }
    }

    fn run_in(&mut self, child: Child, command: &[String], has_input: bool) {
        let shell = ["sh".to_owned()];
        let command = if command.is_empty() { &shell } else { command };
        RemoteShell::new(self.call, self.backends, child, has_input).run(command);
    }

    fn add_own_call(&self, child: &mut Child) {
        child.args.splice(..0, self.call.args.iter().cloned());
        child.env.splice(..0, self.call.env.iter().cloned());
    }

    /// Applies the options that `run` and `exec` share: the directory and the variables.
    fn apply(&self, options: &Options, target: &mut Target) -> Result<(), Failure> {
        if let Some(directory) = options.last("w workdir") {
            target.directory = Some(directory.to_owned());
        }
        let mut entries = Vec::from_iter(options.is_on("env-host").then(|| "*".to_owned()));
        for path in options.all("env-file") {
            let unreadable = || Failure::new(125, format!("docker: cannot open {path}"));
            let text = self.call.read_file(path).ok_or_else(unreadable)?;
            let lines = text
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::trim_start);
            entries.extend(
                lines
                    .filter(|line| !line.starts_with('#'))
                    .map(str::to_owned),
            );
        }
        entries.extend(options.all("e env").map(str::to_owned));
        for (name, value) in entries.iter().flat_map(|entry| self.variables(entry)) {
            target.set(name, value);
        }
        Ok(())
    }

    /// `NAME=value` as it is. `NAME`, or Podman's `PREFIX*`, from the client's own environment.
    fn variables(&self, entry: &str) -> Variables {
        if let Some((name, value)) = entry.split_once('=') {
            return vec![(name.to_owned(), value.to_owned())];
        }
        let is_named = |(name, _): &&(String, String)| match entry.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == entry,
        };
        self.call.env.iter().filter(is_named).cloned().collect()
    }

    fn mounts(&self, options: &Options) -> Result<Vec<Mount>, Failure> {
        let mut mounts = Vec::new();
        for other in options.all("volumes-from") {
            let name = other.split(':').next().unwrap_or(other);
            mounts.extend(self.find(name)?.child.target.mounts);
        }
        mounts.extend(options.all("v volume").filter_map(Mount::parse));
        mounts.extend(options.all("mount").filter_map(parse_mount_option));
        Ok(mounts)
    }
}

/// Reads `--mount type=bind,source=/a,target=/b,readonly`. One with no source shares nothing.
fn parse_mount_option(text: &str) -> Option<Mount> {
    let fields = text
        .split(',')
        .map(|field| field.split_once('=').unwrap_or((field, "true")));
    let field = |names: &[&str]| {
        let found = fields.clone().find(|(name, _)| names.contains(name));
        found.map(|(_, value)| value.to_owned())
    };
    Some(Mount {
        source: field(&["source", "src"])?,
        destination: field(&["target", "destination", "dst"])?,
        read_only: field(&["readonly", "ro"]).is_some_and(|value| value == "true" || value == "1"),
    })
}

fn unknown_container() -> Child {
    Child {
        backend: Backend::Docker,
        unknown_container: true,
        ..Child::default()
    }
}

/// The client's own container. It sees the host's files at the host's paths.
fn own_container(hostname: &str) -> Container {
    let mut container = Container::new(hostname);
    container.id = OWN_ID.to_owned();
    container.child.target.mounts.extend(Mount::parse("/:/"));
    container
}
