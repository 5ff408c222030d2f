//! Where the harness looks for itself, instead of taking the adapter's word.
//!
//! The probe and the stand-ins are shell scripts in the scratch folder, so they
//! need no scopecheck binary. They report through files, because a runtime's own
//! masking would hide a leak in their output.

mod upstream;

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

pub(super) use upstream::Upstream;

use crate::{process, scenario::schedule::Backend, subject::Scratch, text::shell_word};

/// What a command met when it ran, or when it was handed to a backend.
#[derive(Debug, Default)]
pub(super) struct Child {
    pub(super) backend: Backend,
    /// Its own environment, or that of the `docker` or `ssh` process.
    pub(super) env: Vec<(String, String)>,
    /// The arguments of `docker` or `ssh`, with those that made the container.
    pub(super) args: Vec<String>,
    pub(super) cwd: Option<String>,
    pub(super) tty: bool,
    /// It went into a container whose making was not seen, so its settings are unknown.
    pub(super) unknown_container: bool,
    /// The environments that start-up files saw, up to and on the way to it.
    pub(super) hooks: String,
}

impl Child {
    pub(super) fn var(&self, name: &str) -> Option<&str> {
        let found = self.env.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }
}

struct Call {
    id: String,
    backend: Backend,
    args: Vec<String>,
    env: Vec<(String, String)>,
}

pub(super) struct Witness {
    dir: PathBuf,
    tags: usize,
    calls: Vec<Call>,
    loaded: HashSet<String>,
    /// How much of the start-up files' record each activity's children have been judged by.
    hooks_read: HashMap<String, usize>,
}

impl Witness {
    /// With `lineage`, each probe also records its ancestors' arguments.
    pub(super) fn install(scratch: &Scratch, lineage: bool) -> io::Result<Self> {
        let dir = scratch.witness();
        for folder in [scratch.bin(), dir.join("records"), dir.join("calls")] {
            fs::create_dir_all(folder)?;
        }
        fs::write(dir.join("probe"), include_str!("probe.sh"))?;
        fs::write(dir.join("record.sh"), include_str!("record.sh"))?;
        for (name, script) in [
            ("docker", include_str!("docker.sh")),
            ("ssh", include_str!("ssh.sh")),
        ] {
            process::write_program(&scratch.bin().join(name), script)?;
        }
        if lineage {
            fs::write(dir.join("lineage"), "")?;
        }
        Ok(Self {
            dir,
            tags: 0,
            calls: Vec::new(),
            loaded: HashSet::new(),
            hooks_read: HashMap::new(),
        })
    }

    /// Plants start-up files that record their environment and then set `variable`.
    /// Returns the path of one, for `BASH_ENV` and `ENV`.
    pub(super) fn plant_hooks(&self, home: &Path, variable: Option<&str>) -> io::Result<PathBuf> {
        let mut script = format!("command -p env >>{}\n", self.quoted("hooks"));
        if let Some(variable) = variable {
            let assignment = shell_word(&format!("{variable}=set-by-a-start-up-file"));
            script += &format!("export {assignment}\n");
        }
        for name in [".bashrc", ".bash_profile", ".profile", ".shell-hook"] {
            fs::write(home.join(name), &script)?;
        }
        Ok(home.join(".shell-hook"))
    }

    /// A new tag, and the command line that runs the probe with it.
    pub(super) fn probe(&mut self) -> (String, String) {
        self.tags += 1;
        let tag = format!("probe{}tag", self.tags);
        let command = format!("/bin/sh {} {tag}", self.quoted("probe"));
        (tag, command)
    }

    fn quoted(&self, name: &str) -> String {
        shell_word(&self.dir.join(name).to_string_lossy())
    }

    /// Where the command with this tag went, if it went anywhere.
    pub(super) fn find(&mut self, tag: &str) -> Option<Child> {
        self.on_host(tag).or_else(|| self.in_backend(tag))
    }

    fn on_host(&self, tag: &str) -> Option<Child> {
        let mut fields = read_record(&self.dir.join("records").join(tag))?.into_iter();
        let cwd = fields.next()?;
        Some(Child {
            cwd: cwd.strip_suffix('\n').map(str::to_owned),
            tty: fields.next()? == "yes",
            env: variables(fields),
            ..Child::default()
        })
    }

    fn in_backend(&mut self, tag: &str) -> Option<Child> {
        self.load_calls();
        let mut calls = self.calls.iter().rev();
        let call = calls.find(|call| call.args.iter().any(|arg| arg.contains(tag)))?;
        let mut child = Child {
            backend: call.backend,
            env: call.env.clone(),
            args: call.args.clone(),
            ..Child::default()
        };
        match self
            .calls
            .iter()
            .rev()
            .find(|maker| maker.made_container_of(call))
        {
            Some(maker) => {
                child.args.extend_from_slice(&maker.args);
                child.env.extend_from_slice(&maker.env);
            }
            None => child.unknown_container = call.docker_verb() == Some("exec"),
        }
        Some(child)
    }

    fn load_calls(&mut self) {
        let entries = fs::read_dir(self.dir.join("calls")).into_iter().flatten();
        let mut fresh: Vec<_> = entries
            .flatten()
            .filter(|entry| !self.loaded.contains(&*entry.file_name().to_string_lossy()))
            .map(|entry| {
                (
                    entry.metadata().and_then(|m| m.modified()).ok(),
                    entry.path(),
                )
            })
            .collect();
        fresh.sort();
        for call in fresh.iter().filter_map(|(_, path)| Call::read(path)) {
            self.loaded.insert(call.id.clone());
            self.calls.push(call);
        }
    }

    /// What start-up files have seen since this was last asked for `activity`, or else ever.
    pub(super) fn new_hooks(&mut self, activity: &str) -> String {
        let all = fs::read(self.dir.join("hooks")).unwrap_or_default();
        let from = self
            .hooks_read
            .insert(activity.to_owned(), all.len())
            .unwrap_or(0);
        String::from_utf8_lossy(all.get(from..).unwrap_or_default()).into_owned()
    }

    /// The arguments of every probe's ancestors, and of every call to a stand-in.
    pub(super) fn argument_lists(&mut self) -> Vec<u8> {
        self.load_calls();
        let mut lists = fs::read(self.dir.join("lineage")).unwrap_or_default();
        lists.extend(
            self.calls
                .iter()
                .flat_map(|call| call.args.join("\0").into_bytes()),
        );
        lists
    }
}

impl Call {
    fn read(path: &Path) -> Option<Self> {
        let mut fields = read_record(path)?.into_iter();
        let backend = match fields.next()?.as_str() {
            "docker" => Backend::Docker,
            _ => Backend::Ssh,
        };
        let count = fields.next()?.parse().ok()?;
        Some(Self {
            id: path.file_name()?.to_string_lossy().into_owned(),
            backend,
            args: fields.by_ref().take(count).collect(),
            env: variables(fields),
        })
    }

    /// What docker is to do. Options and the word `container` may come first.
    fn docker_verb(&self) -> Option<&str> {
        let mut words = self.args.iter().map(String::as_str);
        words.find(|word| {
            self.backend == Backend::Docker && matches!(*word, "run" | "create" | "exec")
        })
    }

    /// Whether this is the `docker run` of the container that `exec` names, by id or by name.
    fn made_container_of(&self, exec: &Self) -> bool {
        /// Docker's short form of an id.
        const SHORT_ID: usize = 12;
        let makes = matches!(self.docker_verb(), Some("run" | "create"));
        let apart = self.args.iter().skip_while(|arg| *arg != "--name").nth(1);
        let joined = self.args.iter().find_map(|arg| arg.strip_prefix("--name="));
        let name = apart.map(String::as_str).or(joined);
        let names_it = |arg: &String| {
            Some(arg.as_str()) == name
                || (arg.len() >= SHORT_ID && self.id.starts_with(arg.as_str()))
        };
        makes && self.id != exec.id && exec.args.iter().any(names_it)
    }
}

/// The fields of a record, if it is whole.
fn read_record(path: &Path) -> Option<Vec<String>> {
    let bytes = fs::read(path).ok()?;
    let fields = bytes.strip_suffix(b"\0end")?.split(|&byte| byte == 0);
    Some(
        fields
            .map(|field| String::from_utf8_lossy(field).into_owned())
            .collect(),
    )
}

fn variables(fields: impl Iterator<Item = String>) -> Vec<(String, String)> {
    let split = |field: String| {
        field
            .split_once('=')
            .map(|(k, v)| (k.to_owned(), v.to_owned()))
    };
    fields.filter_map(split).collect()
}
