//! Reads a recipe, and finds its mistakes before anything is started.

use std::{ops::Range, sync::Arc};

use scopecheck_harness::{
    LoadError,
    adapter::runtime::{Capabilities, Kind},
    internal::Problem,
    rules,
};
use serde::Deserialize;
use serde_json::json;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, ValueDeserializer},
};
use wildmatch::WildMatch;

use super::{Activity, Checked, Each, Recipe, Template, entry::Entry, expressions, words};
use crate::expression::{
    Source,
    version::{is_before, numbers},
};

/// The version of the recipe format.
const FORMAT: i64 = 1;
/// The recipe is checked anew for each table under `before`.
const MOST_RELEASES: usize = 64;

type Table<'a> = Spanned<DeTable<'a>>;

impl Recipe {
    /// The recipe as it holds for a release, or for the latest. The parts for all others are checked too.
    pub(crate) fn parse(source: &Arc<Source>, version: Option<&str>) -> Result<Self, LoadError> {
        let read = || {
            let mut table = DeTable::parse(&source.text)?;
            check_format(table.get_ref())?;
            let names_used = expressions::check(table.get_ref())?;
            let mut recipe = typed(&table)?;
            for (release, changes) in earlier_releases(table.get_ref())? {
                apply(table.get_mut(), changes);
                let earlier = typed(&table)?;
                if version.is_some_and(|version| is_before(version, &release)) {
                    recipe = earlier;
                }
            }
            recipe.names_used = names_used;
            Ok(recipe)
        };
        let mut recipe: Self =
            read().map_err(|it: Problem| it.locate(&source.file, &source.text))?;
        recipe.source = Arc::clone(source);
        Ok(recipe)
    }
}

fn check_format(table: &DeTable) -> Checked {
    let Some(format) = table.get("format") else {
        let why = format!("this is no recipe, or it lacks the line `format = {FORMAT}`");
        return Err(Problem::new(0..0, why));
    };
    match i64::deserialize(ValueDeserializer::from(format.clone()))? {
        FORMAT => Ok(()),
        other => Err(Problem::new(
            format.span(),
            format!("the recipe has format {other}, and this scopecheck reads format {FORMAT}"),
        )),
    }
}

/// The tables under `before`, from the latest release to the earliest.
fn earlier_releases<'a>(table: &DeTable<'a>) -> Checked<Vec<(String, DeTable<'a>)>> {
    let before = table.get("before").and_then(|it| it.get_ref().as_table());
    let mut all = Vec::new();
    for (release, changes) in before.into_iter().flatten() {
        if !release.get_ref().starts_with(|c: char| c.is_ascii_digit()) {
            let why = "a key of `before` is a version, as in [before.\"1.2\"]";
            return Err(Problem::new(release.span(), why));
        }
        if all.len() == MOST_RELEASES {
            let why = format!("`before` has more than the limit of {MOST_RELEASES} releases");
            return Err(Problem::new(release.span(), why));
        }
        let changes = changes.get_ref().as_table().cloned().unwrap_or_default();
        all.push((release.get_ref().to_string(), changes));
    }
    all.sort_by_key(|(release, _)| std::cmp::Reverse(numbers(release)));
    Ok(all)
}

/// Merges tables by key. `false` removes a key, and any other value replaces the old one.
fn apply<'a>(table: &mut DeTable<'a>, changes: DeTable<'a>) {
    for (key, change) in changes {
        match (table.get_mut(&key).map(Spanned::get_mut), change.get_ref()) {
            (Some(DeValue::Table(old)), DeValue::Table(new)) => apply(old, new.clone()),
            (Some(DeValue::Boolean(_)) | None, _) => _ = table.insert(key, change),
            (Some(_), DeValue::Boolean(false)) => _ = table.remove(&key),
            (Some(_), _) => _ = table.insert(key, change),
        }
    }
}

/// The recipe that `table` is, with what it leaves unsaid filled in.
fn typed(table: &Table) -> Checked<Recipe> {
    let mut recipe = Recipe::deserialize(Deserializer::from(table.clone()))?;
    let place = Places(table.get_ref());
    let doors = recipe.door.all();
    let talking: Vec<_> = doors.iter().filter(|(_, door)| door.can_say()).collect();
    let has_door = |activity: &Activity| activity.door.is_some();
    if let ([(only, _)], false) = (talking.as_slice(), recipe.activities.values().any(has_door)) {
        let only = (**only).to_owned();
        recipe.activities.entry(Kind::Chat).or_default().door = Some(only);
    }
    check_doors(&recipe, &place)?;
    check_parts(&recipe, &place)?;
    check_service(&recipe, &place)?;
    check_claims(&recipe, &place)?;
    Ok(recipe)
}

struct Places<'t, 'a>(&'t DeTable<'a>);

impl Places<'_, '_> {
    /// The place of the value at `path`, or of as much of the path as there is.
    fn of(&self, path: &[&str]) -> Range<usize> {
        let mut value = self.0.get(path[0]);
        let mut span = value.map_or(0..0, Spanned::span);
        for step in &path[1..] {
            let outer = value.map(Spanned::get_ref);
            value = match step.parse::<usize>() {
                Ok(index) => outer.and_then(|list| list.get(index)),
                Err(_) => outer.and_then(|table| table.get(*step)),
            };
            span = value.map_or(span, Spanned::span);
        }
        span
    }

    fn check(&self, holds: bool, path: &[&str], why: &str) -> Checked {
        match holds {
            true => Ok(()),
            false => Err(Problem::new(self.of(path), why)),
        }
    }

    fn check_word(&self, path: &[&str], what: &str, word: &str, known: &[&str]) -> Checked {
        words::check_word(self.of(path), what, word, known)
    }
}

fn check_doors(recipe: &Recipe, place: &Places) -> Checked {
    let mut doors = Vec::from_iter(recipe.door.all().into_keys());
    if let Some(extension) = &recipe.extension {
        place.check_word(&["extension"], "extension", extension, &["hermes"])?;
        doors.push("plugin");
    }
    let why = "a recipe needs a door, such as [door.acp]";
    place.check(!doors.is_empty(), &["door"], why)?;
    words::check(place.0, &doors)?;
    let why = "no activity begins through a door; give a door its `say`, or name one, as in \
               activities.chat.door = \"http\"";
    let talks = recipe.activities.values().any(|it| it.door.is_some());
    place.check(talks || recipe.extension.is_some(), &["door"], why)
}

fn check_parts(recipe: &Recipe, place: &Places) -> Checked {
    place.check(
        !recipe.name.trim().is_empty(),
        &["name"],
        "the name is empty",
    )?;
    place.check(
        !recipe.command.is_empty(),
        &["command"],
        "the command is empty",
    )?;
    let env = &recipe.env.0;
    place.check(
        env.is_object() || env.is_string() || env.is_null(),
        &["env"],
        "`env` must be a table",
    )?;
    place.check(
        recipe.memory_mib > 0,
        &["memory_mib"],
        "`memory_mib` must be above 0",
    )?;
    place.check(
        recipe.timeout != Some(0),
        &["timeout"],
        "`timeout` must be above 0",
    )?;
    for (index, file) in recipe.files.iter().enumerate() {
        let why = "a file has exactly one of `data` and `text`";
        let path = ["files", &index.to_string()];
        place.check(file.data.is_some() != file.text.is_some(), &path, why)?;
        let parts = [&file.data, &file.text, &file.when].into_iter().flatten();
        let has_secret = parts.chain([&file.path]).any(|it| it.uses(&["secret"]));
        let why = "`secret` has a value only with each = \"secret\"";
        place.check(!has_secret || file.each == Some(Each::Secret), &path, why)?;
    }
    for (kind, it) in &recipe.activities {
        let path = ["activities", kind.as_str()];
        let ways = [&it.start, &it.start_alone, &it.fire];
        let can_begin = it.door.is_some() || ways.iter().any(|way| way.is_some());
        let why = "an activity needs a `door`, `start`, `start_alone` or `fire`";
        place.check(can_begin || recipe.extension.is_some(), &path, why)?;
        let can_nest = it.inside.is_empty() || it.start.is_some() || recipe.extension.is_some();
        place.check(can_nest, &path, "`inside` needs a `start`")?;
    }
    Ok(())
}

fn check_service(recipe: &Recipe, place: &Places) -> Checked {
    for (index, service) in recipe.services.iter().enumerate() {
        let is_whole =
            !service.command.is_empty() && service.ready.as_ref().is_none_or(|it| !it.is_empty());
        place.check(
            is_whole,
            &["services", &index.to_string()],
            "a command is empty",
        )?;
    }
    let uses_credential = |it: &Entry| {
        it.text()
            .is_some_and(|text| Template(text.into()).uses(&["credential"]))
    };
    let has_credential = recipe
        .users
        .as_ref()
        .is_some_and(|it| it.credential.is_some());
    if let Some(entry) = Entry::all(place.0)
        .into_iter()
        .find(uses_credential)
        .filter(|_| !has_credential)
    {
        let why = "`credential` has a value only if [users] gives one";
        return Err(Problem::new(entry.value.span(), why));
    }
    let Some(users) = &recipe.users else {
        let why = "`openapi` needs [users], whose requests it describes";
        return place.check(
            recipe.door.openapi().is_none(),
            &["door", "http", "openapi"],
            why,
        );
    };
    let actions = users.sign_in.as_deref().unwrap_or_default();
    let why = "a user signs in by a request or a command, and not by a tool";
    place.check(
        actions.iter().all(|it| it.tool.is_none()),
        &["users", "sign_in"],
        why,
    )?;
    let is_table = users.examples.0.is_object() || users.examples.0.is_null();
    place.check(
        is_table,
        &["users", "examples"],
        "`examples` must be a table",
    )
}

fn check_claims(recipe: &Recipe, place: &Places) -> Checked {
    if let Some(declares) = place.0.get("declares") {
        let declared = Capabilities::deserialize(ValueDeserializer::from(declares.clone()))?;
        // The protocol lets unknown keys through, for the sake of later versions.
        let declared = json!({"declares": declared});
        for entry in Entry::all(place.0)
            .iter()
            .filter(|it| it.keys[0] == "declares")
        {
            let (key, outer) = entry.keys.split_last().expect("an entry has a key");
            // The items of a list all have the same fields.
            let table = outer
                .iter()
                .fold(&declared, |it, key| it[key].get(0).unwrap_or(&it[key]));
            if let Some(table) = table.as_object() {
                let known = Vec::from_iter(table.keys().map(String::as_str));
                words::check_word(entry.key_span.clone(), "key", key, &known)?;
            }
        }
        let why = "`declares` must be a table of tables and lists";
        place.check(
            crate::blackbox::declared(recipe).is_ok(),
            &["declares"],
            why,
        )?;
    }
    let ids: Vec<_> = rules::ALL.iter().map(|rule| rule.id).collect();
    for (index, mark) in recipe.by_design.iter().enumerate() {
        let (glob, index) = (WildMatch::new(&mark.rule), index.to_string());
        if !ids.iter().any(|id| glob.matches(id)) {
            place.check_word(&["by_design", &index, "rule"], "rule", &mark.rule, &ids)?;
        }
        let why = "say why the rule is broken on purpose";
        place.check(
            !mark.why.trim().is_empty(),
            &["by_design", &index, "why"],
            why,
        )?;
    }
    Ok(())
}
