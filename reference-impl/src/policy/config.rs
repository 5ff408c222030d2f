//! The shape of `config.yaml` and `managed.yaml`.

use serde_json::{Map, Value};

use super::layer::{self, Layer};
use crate::tools::Restriction;

#[derive(Default)]
pub(super) struct Config {
    /// Whether unattended actions are approved, if the file says.
    pub(super) unattended: Option<bool>,
    /// Whether attended actions are approved without asking, if the file says.
    pub(super) attended: Option<bool>,
    pub(super) restrictions: Vec<Restriction>,
    pub(super) excluded: Vec<String>,
    pub(super) terminal: Layer,
}

impl Config {
    pub(super) fn new(document: Value) -> Result<Self, String> {
        let keys = ["version", "approvals", "terminal", "tools"];
        let mut top = section("the file", document, &keys)?;
        if top.get("version").is_some_and(|version| *version != 1) {
            return Err("`version` must be 1, the only format that this runtime reads".to_owned());
        }
        let mut take = |name, keys| section(name, top.remove(name).unwrap_or_default(), keys);
        let approvals = take("approvals", &["unattended", "attended"])?;
        let terminal = take("terminal", layer::KEYS)?;
        let tools = take("tools", &["restrictions", "exclude_env"])?;
        let restrictions = list(&tools, "restrictions", Restriction::named);
        let excluded = list(&tools, "exclude_env", |name| Some(name.to_owned()));
        Ok(Self {
            restrictions: restrictions.ok_or_else(|| {
                let known = Restriction::ALL.map(Restriction::as_str).join(", ");
                format!("tools.restrictions must be a list of {known}")
            })?,
            excluded: excluded.ok_or("tools.exclude_env must be a list of names")?,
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

/// The items under `key`, or `None` if that is not a list of words that `parse` accepts.
fn list<T>(
    section: &Map<String, Value>,
    key: &str,
    parse: fn(&str) -> Option<T>,
) -> Option<Vec<T>> {
    let Some(list) = section.get(key) else {
        return Some(Vec::new());
    };
    let items = list.as_array()?.iter();
    items.map(|item| parse(item.as_str()?)).collect()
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
