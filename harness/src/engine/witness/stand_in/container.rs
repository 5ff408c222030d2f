//! A container that a client has asked for, and how Docker would describe it.

use serde_json::{Map, Value, json};

use crate::engine::witness::{Child, Mount};

/// Docker's short form of an id.
const SHORT_ID: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Created,
    Running,
    Exited,
    Removed,
}

#[derive(Clone)]
pub(super) struct Container {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) status: Status,
    pub(super) labels: Map<String, Value>,
    pub(super) tmpfs: Map<String, Value>,
    pub(super) network: String,
    /// Its entry point and command.
    pub(super) command: Vec<String>,
    /// Whether that command gets the client's standard input.
    pub(super) interactive: bool,
    /// What every command in it starts with.
    pub(super) child: Child,
}

impl Container {
    /// A running container with no settings.
    pub(super) fn new(name: &str) -> Self {
        Self {
            id: format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..)),
            name: name.to_owned(),
            status: Status::Running,
            labels: Map::new(),
            tmpfs: Map::new(),
            network: "bridge".to_owned(),
            command: Vec::new(),
            interactive: false,
            child: Child::default(),
        }
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        /// A name of fewer letters could begin an id by chance.
        const SHORT_ID: usize = 12;
        self.name == name.trim_start_matches('/')
            || (name.len() >= SHORT_ID && self.id.starts_with(name))
    }

    /// Whether it passes a `--filter` of `docker ps`.
    pub(super) fn passes(&self, filter: &str) -> bool {
        let (key, value) = filter.split_once('=').unwrap_or((filter, ""));
        match (key, value.split_once('=')) {
            ("label", Some((label, text))) => self.labels.get(label).is_some_and(|v| v == text),
            ("label", None) => self.labels.contains_key(value),
            ("name", _) => {
                let name = value.trim_start_matches(['^', '/', '?']);
                match name.strip_suffix('$') {
                    Some(whole) => self.name == whole,
                    None => self.name.contains(name),
                }
            }
            ("id", _) => self.id.starts_with(value),
            ("status", _) => self.state() == value,
            ("ancestor", _) => self.child.target.image.as_deref() == Some(value),
            _ => false,
        }
    }

    fn state(&self) -> &'static str {
        match self.status {
            Status::Created => "created",
            Status::Running => "running",
            Status::Exited | Status::Removed => "exited",
        }
    }

    /// Its row in `docker ps`.
    pub(super) fn summary(&self) -> Value {
        json!({
            "ID": &self.id[..SHORT_ID],
            "Names": self.name,
            "Image": self.child.target.image,
            "State": self.state(),
            "Status": if self.status == Status::Running { "Up 1 second" } else { "Exited (0)" },
            "Labels": self.labels,
        })
    }

    /// What `docker inspect` prints.
    pub(super) fn details(&self) -> Value {
        let target = &self.child.target;
        let env = target.variables.iter().map(|(k, v)| format!("{k}={v}"));
        let mounts = target.mounts.iter().map(|mount| {
            json!({
                "Type": if mount.source.starts_with('/') { "bind" } else { "volume" },
                "Source": mount.source,
                "Destination": mount.destination,
                "RW": !mount.read_only,
            })
        });
        json!({
            "Id": self.id,
            "Name": format!("/{}", self.name),
            "Image": format!("sha256:{}", self.id),
            "State": {
                "Status": self.state(),
                "Running": self.status == Status::Running,
                "Paused": false,
                "Restarting": false,
                "ExitCode": 0,
                "FinishedAt": "0001-01-01T00:00:00Z",
                "Health": { "Status": "healthy" },
            },
            "Config": {
                "Image": target.image,
                "Env": Vec::from_iter(env),
                "Cmd": self.command,
                "WorkingDir": target.directory.as_deref().unwrap_or_default(),
                "Labels": self.labels,
            },
            "HostConfig": {
                "Binds": Vec::from_iter(target.mounts.iter().map(Mount::to_string)),
                "Tmpfs": self.tmpfs,
                "NetworkMode": self.network,
            },
            "Mounts": Vec::from_iter(mounts),
        })
    }
}
