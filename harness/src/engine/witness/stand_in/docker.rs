//! Plays the command lines of Docker and Podman.

use serde_json::{Value, json};

use super::{
    Backends,
    call::{Call, ErrorExit},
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
const IMAGE_ID: &str = "1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace1ace";

pub(super) fn answer(call: &mut Call, backends: &Backends) -> Result<(), ErrorExit> {
    let (args, mut global) = (call.args.clone(), Options::default());
    let (group, words) = match global.read(&args, GLOBAL) {
        [group, words @ ..] if ["container", "image", "system"].contains(&group.as_str()) => {
            (Some(group.as_str()), words)
        }
        words => (None, words),
    };
    let mut docker = Docker { call, backends };
    let Some((verb, args)) = words.split_first() else {
        return docker.version(&[]);
    };
    match verb.as_str() {
        "inspect" => docker.inspect(args, group),
        "images" => docker.list_images(args),
        "ls" | "list" if group == Some("image") => docker.list_images(args),
        "pull" => {
            let names = Options::default().read_all(args, QUERY);
            backends.state().images.extend(names);
            Ok(())
        }
        _ if group == Some("image") => Ok(()),
        "run" => docker.run(args),
        "create" => docker.create(args).map(|(container, _)| {
            docker.call.print(&format!("{}\n", container.id));
        }),
        "exec" => docker.exec(args),
        "start" | "restart" => docker.start(args),
        "stop" | "kill" => docker.change(args, Status::Exited).map(drop),
        "rm" => docker.change(args, Status::Removed).map(drop),
        "ps" | "ls" | "list" => docker.list(args),
        "version" | "info" => docker.version(args),
        // Compose reads its settings from files of its own, which are not followed.
        "compose" => {
            docker.run_in(unknown_container(), args, false);
            Ok(())
        }
        // The others, such as `build` and `cp`, run no command in a container.
        _ => Ok(()),
    }
}

struct Docker<'a> {
    call: &'a mut Call,
    backends: &'a Backends,
}

impl Docker<'_> {
    fn create(&self, args: &[String]) -> Result<(Container, Options), ErrorExit> {
        let mut options = Options::default();
        let [image, command @ ..] = options.read(args, RUN) else {
            return Err(ErrorExit::new(125, "docker: 'run' requires an image"));
        };
        let mut container = Container::new(options.last("name").unwrap_or_default());
        if container.name.is_empty() {
            container.name = format!("container_{}", &container.id[..8]);
        }
        if self.find(&container.name).is_ok() {
            if !options.is_on("replace") {
                let name = &container.name;
                let taken = format!("Conflict. The container name \"/{name}\" is already in use");
                return Err(ErrorExit::new(125, taken));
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
        self.backends.state().images.insert(image.clone());
        self.backends.state().containers.push(container.clone());
        Ok((container, options))
    }

    fn run(&mut self, args: &[String]) -> Result<(), ErrorExit> {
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

    fn start(&mut self, args: &[String]) -> Result<(), ErrorExit> {
        let (containers, options) = self.change(args, Status::Running)?;
        for container in containers {
            let has_input = container.interactive && options.is_on("i interactive");
            self.run_in(container.child, &container.command, has_input);
        }
        Ok(())
    }

    fn exec(&mut self, args: &[String]) -> Result<(), ErrorExit> {
        let mut options = Options::default();
        let [name, command @ ..] = options.read(args, RUN) else {
            return Err(ErrorExit::new(1, "docker: 'exec' requires a container"));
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
            Ok(_) => {
                return Err(ErrorExit::new(
                    1,
                    format!("container {name} is not running"),
                ));
            }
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
    fn change(&self, args: &[String], to: Status) -> Result<(Vec<Container>, Options), ErrorExit> {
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

    /// Every image exists, and has no settings. `kind` is `container` or `image`, if the client says.
    fn inspect(&self, args: &[String], kind: Option<&str>) -> Result<(), ErrorExit> {
        let mut options = Options::default();
        let names = options.read_all(args, QUERY);
        let kind = kind.or(options.last("type"));
        // A client that asks whether its container exists must hear that it does not.
        let is_image = |name: &String| {
            let is_no_containers_name = name.trim_start_matches('/').contains([':', '/', '@']);
            is_no_containers_name || self.backends.state().images.contains(name)
        };
        let describe = |name: &String| match self.find(name) {
            _ if kind == Some("image") => Ok(image_details(name)),
            Err(_) if *name == self.call.hostname => Ok(own_container(name).details()),
            Err(_) if kind != Some("container") && is_image(name) => Ok(image_details(name)),
            found => found.map(|container| container.details()),
        };
        let found = names.iter().map(describe).collect::<Result<_, _>>()?;
        match options.last("f format") {
            None | Some("json") => self.call.print(&format!("{:#}\n", Value::Array(found))),
            Some(format) => self.print_each(format, &found)?,
        }
        Ok(())
    }

    fn list(&self, args: &[String]) -> Result<(), ErrorExit> {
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
        let usual = r"{{.ID}}\t{{.Image}}\t{{.Status}}\t{{.Names}}";
        self.print_table(
            &options,
            ("CONTAINER ID\tIMAGE\tSTATUS\tNAMES", usual),
            &rows,
        )
    }

    /// Lists the images that the client asks for by name, or else all that are known.
    fn list_images(&self, args: &[String]) -> Result<(), ErrorExit> {
        let mut options = Options::default();
        let mut names = options.read_all(args, QUERY);
        let wanted = options
            .all("f filter")
            .filter_map(|it| it.strip_prefix("reference="));
        names.extend(wanted.map(str::to_owned));
        if names.is_empty() && options.last("f filter").is_none() {
            names.extend(self.backends.state().images.clone());
        }
        let row = |name: &String| {
            let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
            let (repository, tag) = tagged.unwrap_or((name, "latest"));
            json!({ "ID": IMAGE_ID[..12], "Repository": repository, "Tag": tag })
        };
        let rows = Vec::from_iter(names.iter().map(row));
        let table = (
            "REPOSITORY\tTAG\tIMAGE ID",
            r"{{.Repository}}\t{{.Tag}}\t{{.ID}}",
        );
        self.print_table(&options, table, &rows)
    }

    /// Prints `rows` as `--quiet` or `--format` asks, or else under `heading` as `usual` says.
    fn print_table(
        &self,
        options: &Options,
        (heading, usual): (&str, &str),
        rows: &[Value],
    ) -> Result<(), ErrorExit> {
        let format = match options.last("format") {
            _ if options.is_on("q quiet") => "{{.ID}}",
            Some(format) => format,
            None => {
                self.call.print(&format!("{heading}\n"));
                usual
            }
        };
        self.print_each(&format.replace(r"\t", "\t"), rows)
    }

    fn version(&self, args: &[String]) -> Result<(), ErrorExit> {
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

    fn print_each(&self, format: &str, items: &[Value]) -> Result<(), ErrorExit> {
        let format = if format == "json" {
            "{{json .}}"
        } else {
            format
        };
        for item in items {
            let unknown = || ErrorExit::new(1, format!("the stand-in cannot fill in {format}"));
            let text = go_template::render(format, item).ok_or_else(unknown)?;
            self.call.print(&(text + "\n"));
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Container, ErrorExit> {
        let state = self.backends.state();
        let mut present = state
            .containers
            .iter()
            .filter(|c| c.status != Status::Removed);
        let found = present.find(|container| container.is_called(name)).cloned();
        found.ok_or_else(|| ErrorExit::new(1, format!("Error: No such container: {name}")))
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
    fn apply(&self, options: &Options, target: &mut Target) -> Result<(), ErrorExit> {
        if let Some(directory) = options.last("w workdir") {
            target.directory = Some(directory.to_owned());
        }
        let mut entries = Vec::from_iter(options.is_on("env-host").then(|| "*".to_owned()));
        for path in options.all("env-file") {
            let unreadable = || ErrorExit::new(125, format!("docker: cannot open {path}"));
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

    fn mounts(&self, options: &Options) -> Result<Vec<Mount>, ErrorExit> {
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

fn image_details(name: &str) -> Value {
    json!({
        "Id": format!("sha256:{IMAGE_ID}"),
        "RepoTags": [name],
        "Config": { "Entrypoint": null, "Cmd": ["sh"], "Env": [], "Labels": {} },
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
