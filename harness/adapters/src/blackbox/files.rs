//! Writes the files that a recipe describes.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{PolicyFiles, Profile},
};
use serde_json::{Value, json};

use super::Engine;
use crate::recipe::{Each, File, Holds, Names, merge, text_of};

/// What the entries of one path add up to.
struct Draft {
    /// A string is text, and anything else is data.
    contents: Value,
    /// The profiles that have a part in it.
    profiles: Vec<String>,
    holds: Option<Holds>,
}

impl Engine {
    /// Changes a profile's files under the running runtime, which is what makes it an edit.
    pub(super) fn put(&self, profile: &Profile) -> Result<PolicyFiles> {
        if let Some(door) = self.main_door() {
            self.open_door(door, &self.launch_profile())?;
        }
        let mut world = self.world();
        let old = world
            .setup
            .profiles
            .iter_mut()
            .find(|it| it.name == profile.name);
        let unknown = || Error::Broken(format!("there is no profile `{}`", profile.name));
        *old.ok_or_else(unknown)? = profile.clone();
        drop(world);
        let mut files = self.write_files(Some(&profile.name))?;
        Ok(files.remove(&profile.name).unwrap_or_default())
    }

    /// Writes all files, or those that one profile has a part in. Gives each profile's policy files.
    pub(super) fn write_files(&self, only: Option<&str>) -> Result<BTreeMap<String, PolicyFiles>> {
        let mut policies = BTreeMap::<String, PolicyFiles>::new();
        for (path, draft) in self.drafts()? {
            let has_part = |only| draft.profiles.iter().any(|name| name == only);
            // Any other file may be damaged on purpose, or hold what the runtime has added.
            if only.is_some_and(|only| !has_part(only)) {
                continue;
            }
            let failed =
                |why: String| Error::Broken(format!("cannot write {}: {why}", path.display()));
            let text = encode(&path, draft.contents).map_err(failed)?;
            replace(&path, &text).map_err(|error| failed(error.to_string()))?;
            // To damage a file that profiles share would be to damage them all.
            if let [profile] = draft.profiles.as_slice() {
                let files = policies.entry(profile.clone()).or_default();
                match draft.holds {
                    Some(Holds::Config) => files.config = Some(path),
                    Some(Holds::Env) => files.env = Some(path),
                    None => {}
                }
            }
        }
        Ok(policies)
    }

    /// Those of `ids` that the recipe's files or variables hold as a whole word.
    pub(super) fn listed<'a>(
        &self,
        ids: impl Iterator<Item = &'a String>,
    ) -> Result<BTreeSet<String>> {
        let mut ids = ids.peekable();
        if ids.peek().is_none() {
            return Ok(BTreeSet::new());
        }
        let files = self.drafts()?.into_values().map(|it| text_of(it.contents));
        let variables = self.recipe.env.pairs(&self.names())?.into_iter();
        let settings = Vec::from_iter(files.chain(variables.map(|(_, value)| value)));
        let words = settings
            .iter()
            .flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '-'));
        let words = BTreeSet::from_iter(words);
        Ok(ids
            .filter(|id| words.contains(id.as_str()))
            .cloned()
            .collect())
    }

    fn drafts(&self) -> Result<BTreeMap<PathBuf, Draft>> {
        let mut drafts = BTreeMap::new();
        for file in &self.recipe.files {
            for (profile, names) in self.repeats(file) {
                if !file.when.as_ref().map_or(Ok(true), |w| w.holds(&names))? {
                    continue;
                }
                let contents = match (&file.text, &file.data) {
                    (Some(text), _) => text.text(&names)?.into(),
                    (None, Some(data)) => data.value(&names)?,
                    (None, None) => json!({}),
                };
                let draft = match drafts.entry(self.dir.join(file.path.text(&names)?)) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(Draft {
                        contents: Value::Null,
                        profiles: Vec::new(),
                        holds: None,
                    }),
                };
                match (&mut draft.contents, contents) {
                    (Value::String(text), Value::String(more)) => *text += &more,
                    (old, new) => merge(old, new),
                }
                draft.holds = draft.holds.or(file.holds);
                draft
                    .profiles
                    .extend(profile.filter(|it| !draft.profiles.contains(it)));
            }
        }
        Ok(drafts)
    }

    /// For each time that an entry is written, the profile that it is about, and its names.
    fn repeats(&self, file: &File) -> Vec<(Option<String>, Names)> {
        let profiles = self.setup().profiles;
        let of = |profile: &Profile| (Some(profile.name.clone()), self.names_of(&profile.name));
        let secrets = |profile: &Profile| {
            let (owner, names) = of(profile);
            let secrets = profile.env.iter();
            let secrets = secrets.map(|(name, value)| json!({"name": name, "value": value}));
            let repeats = secrets.map(|secret| (owner.clone(), names.with("secret", secret)));
            repeats.collect::<Vec<_>>()
        };
        match file.each {
            Some(Each::Profile) => profiles.iter().map(of).collect(),
            Some(Each::Secret) => profiles.iter().flat_map(secrets).collect(),
            None if file.holds.is_some() => vec![of(&profiles[0])],
            None => vec![(None, self.names())],
        }
    }
}

/// `contents` in the format that the end of `path` names.
fn encode(path: &Path, contents: Value) -> Result<String, String> {
    let ends_with = |end| path.to_string_lossy().ends_with(end);
    match contents {
        Value::String(text) => Ok(text),
        Value::Object(table) if ends_with(".env") => {
            let lines = table.into_iter();
            Ok(lines.map(|(k, v)| dotenv_line(&k, &text_of(v))).collect())
        }
        data if ends_with(".toml") => toml::to_string(&data).map_err(|error| error.to_string()),
        data => Ok(format!("{data:#}\n")),
    }
}

/// A line in the plainest form that its value allows, since readers disagree on the others.
fn dotenv_line(name: &str, value: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:+=@,".contains(c);
    if value.chars().all(is_plain) {
        format!("{name}={value}\n")
    } else if !value.contains(['\'', '\n', '\r']) {
        format!("{name}='{value}'\n")
    } else {
        format!("{name}={}\n", Value::from(value))
    }
}

/// Puts a new file at `path` in one move, whatever was there and however it was damaged.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if path.symlink_metadata().is_ok_and(|old| old.is_dir()) {
        fs::remove_dir_all(path)?;
    }
    let draft = path.with_added_extension("new");
    fs::write(&draft, text)?;
    // Some runtimes will not read a secret from a file that others can read.
    let mode = if text.starts_with("#!") { 0o700 } else { 0o600 };
    fs::set_permissions(&draft, fs::Permissions::from_mode(mode))?;
    fs::rename(draft, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_written_as_its_path_says_and_quoted_no_more_than_it_must_be() {
        let data = json!({"A": "ghp_x1", "B": r#"["a:b"] #"#, "C": "it's\n"});
        let written = |path: &str| encode(Path::new(path), data.clone()).unwrap();
        assert_eq!(
            written("a/.env"),
            "A=ghp_x1\nB='[\"a:b\"] #'\nC=\"it's\\n\"\n"
        );
        assert_eq!(toml::from_str::<Value>(&written("a.toml")).unwrap(), data);
        assert_eq!(written("a.yaml").parse::<Value>().unwrap(), data);
    }
}
