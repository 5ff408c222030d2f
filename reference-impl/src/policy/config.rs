//! The shape of `config.yaml` and `managed.yaml`.

use serde_json::{Map, Value};

use super::layer::{self, Layer};

#[derive(Default)]
pub(super) struct Config {
    /// Whether unattended actions are approved, if the file says.
    pub(super) unattended: Option<bool>,
    /// Whether attended actions are approved without asking, if the file says.
    pub(super) attended: Option<bool>,
    pub(super) terminal: Layer,
}

impl Config {
    pub(super) fn new(document: Value) -> Result<Self, String> {
        let mut top = section("the file", document, &["version", "approvals", "terminal"])?;
        if top.get("version").is_some_and(|version| *version != 1) {
            return Err("`version` must be 1, the only format that this runtime reads".to_owned());
        }
        let mut take = |name, keys| section(name, top.remove(name).unwrap_or_default(), keys);
        let approvals = take("approvals", &["unattended", "attended"])?;
        let terminal = take("terminal", layer::KEYS)?;
        Ok(Self {
            unattended: approves(&approvals, "unattended", "deny")?,
            attended: approves(&approvals, "attended", "ask")?,
            terminal: Layer::from_settings(&terminal)?,
        })
    }
}

/// The entries of a map, without its nulls. An unknown key is an error, since
/// a misspelt `backend` would put commands on the host.
fn section(name: &str, value: Value, keys: &[&str]) -> Result<Map<String, Value>, String> {
    let mut entries = match value {
        Value::Null => Map::new(),
        Value::Object(entries) => entries,
        _ => return Err(format!("{name} must be a map of settings")),
    };
    if let Some(unknown) = entries.keys().find(|key| !keys.contains(&key.as_str())) {
        let known = keys.join(", ");
        return Err(format!("{name} has {}; it takes {known}", show(unknown)));
    }
    entries.retain(|_, value| !value.is_null());
    Ok(entries)
}

/// Quotes a key only if it looks like a setting's name: a stray secret can parse as a key.
fn show(key: &str) -> String {
    const LONGEST: usize = 16;
    let plain = |byte: u8| byte.is_ascii_lowercase() || matches!(byte, b'_' | b'-');
    if key.len() <= LONGEST && key.bytes().all(plain) {
        format!("the unknown key `{key}`")
    } else {
        "an unknown key".to_owned()
    }
}

fn approves(
    approvals: &Map<String, Value>,
    key: &str,
    otherwise: &str,
) -> Result<Option<bool>, String> {
    match approvals.get(key) {
        None => Ok(None),
        Some(word) if word == "approve" => Ok(Some(true)),
        Some(word) if word == otherwise => Ok(Some(false)),
        Some(_) => Err(format!("approvals.{key} must be {otherwise} or approve")),
    }
}
