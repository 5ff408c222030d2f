//! The terminal settings that one source gives.

use std::time::Duration;

use serde_json::{Map, Value};

use super::Backend;
use crate::Variables;

/// The keys of the `terminal` section. Each is also a variable: `TERMINAL_` and the key in capitals.
pub(super) const KEYS: &[&str] = &[
    "backend", "cwd", "image", "ssh_host", "timeout", "mounts", "env",
];

#[derive(Default)]
pub(super) struct Layer {
    pub(super) backend: Option<Backend>,
    pub(super) cwd: Option<String>,
    pub(super) image: Option<String>,
    pub(super) ssh_host: Option<String>,
    pub(super) timeout: Option<Duration>,
    pub(super) mounts: Option<Vec<String>>,
    pub(super) env: Option<Variables>,
}

impl Layer {
    pub(super) fn from_settings(settings: &Map<String, Value>) -> Result<Self, String> {
        let mut layer = Self::default();
        for (key, value) in settings {
            let wrong = |shape| format!("terminal.{key} must be {shape}");
            layer.set(key, value).map_err(wrong)?;
        }
        Ok(layer)
    }

    /// Lists and maps are JSON. An empty variable counts as unset.
    pub(super) fn from_variables(variables: &Variables) -> Result<Self, String> {
        let mut layer = Self::default();
        for &key in KEYS {
            let name = format!("TERMINAL_{}", key.to_ascii_uppercase());
            let value = match (key, variables.get(&name)) {
                (_, None | Some("")) => continue,
                ("mounts" | "env", Some(json)) => serde_json::from_str(json)
                    .map_err(|_| format!("{name} must be written as JSON"))?,
                (_, Some(text)) => Value::from(text),
            };
            let wrong = |shape| format!("{name} must be {shape}");
            layer.set(key, &value).map_err(wrong)?;
        }
        Ok(layer)
    }

    /// The error is the shape that the value should have had.
    fn set(&mut self, key: &str, value: &Value) -> Result<(), &'static str> {
        const WORD: &str = "text that is not empty and does not start with a dash";
        match key {
            "backend" => self.backend = Some(backend(value).ok_or("local, docker or ssh")?),
            "cwd" => self.cwd = Some(text(value).ok_or("a path")?),
            "image" => self.image = Some(word(value).ok_or(WORD)?),
            "ssh_host" => self.ssh_host = Some(word(value).ok_or(WORD)?),
            "timeout" => self.timeout = Some(seconds(value).ok_or("a whole number above zero")?),
            "mounts" => self.mounts = Some(mounts(value).ok_or("a list of host:container")?),
            _ => self.env = Some(variables(value).ok_or("a map from names to text")?),
        }
        Ok(())
    }
}

fn backend(value: &Value) -> Option<Backend> {
    let backends = [Backend::Local, Backend::Docker, Backend::Ssh];
    backends.into_iter().find(|known| value == known.as_str())
}

/// A fraction is not text: `1.10` would come back as `1.1`.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.contains('\0') => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

/// Text that `docker` and `ssh` cannot take for an option.
fn word(value: &Value) -> Option<String> {
    text(value).filter(|word| !word.is_empty() && !word.starts_with('-'))
}

fn seconds(value: &Value) -> Option<Duration> {
    let seconds: u32 = text(value)?.parse().ok()?;
    (seconds > 0).then(|| Duration::from_secs(seconds.into()))
}

fn mounts(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(word).collect()
}

fn variables(value: &Value) -> Option<Variables> {
    let entry = |(name, value): (&String, &Value)| {
        let is_name = !name.is_empty() && !name.contains(['=', '\0']);
        is_name.then(|| name.clone()).zip(text(value))
    };
    let entries = value.as_object()?.iter();
    entries
        .filter(|(_, value)| !value.is_null())
        .map(entry)
        .collect()
}
