//! Reads a recipe, and finds its mistakes before anything is started.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use scopecheck_harness::{
    LoadError,
    adapter::runtime::{Capabilities, Kind},
    internal::{Problem, ROLES},
    rules,
};
use serde::Deserialize;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, ValueDeserializer},
};
use wildmatch::WildMatch;

use super::{Activity, Recipe, Source, is_before};
use crate::expression::{names_in, version::numbers};

/// The version of the recipe format.
const FORMAT: i64 = 1;
/// Every name that some template is given. `docs/recipes.md` says which holds where.
const NAMES: &str = "install version here found dir home launch mode managed model port ports \
    token bait profiles profile workspace secret begin chat user address command prompt name id \
    text path tool args tools reply result message choice opened said event event_name bot buttons \
    request range";
/// The keys whose values are prose.
const PROSE: [&str; 2] = ["about", "by_design"];

type Table<'a> = Spanned<DeTable<'a>>;
type Checked<T = ()> = Result<T, Problem>;

impl Recipe {
    /// The recipe as it holds for a release, or for the latest. The parts for all others are checked too.
    pub(crate) fn parse(source: &Arc<Source>, version: Option<&str>) -> Result<Self, LoadError> {
        let read = || {
            let mut table = DeTable::parse(&source.text)?;
            check_format(table.get_ref())?;
            let names_used = check_templates(table.get_ref())?;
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

/// Checks that every expression can be read, and uses only names that exist. Gives those names.
fn check_templates(table: &DeTable) -> Checked<BTreeSet<String>> {
    let mut names_used = BTreeSet::new();
    let (mut strings, mut known) = (Vec::new(), Vec::from_iter(NAMES.split_whitespace()));
    for (key, value) in table {
        if !PROSE.contains(&key.get_ref().as_ref()) {
            visit(key, value, &mut |key, value| {
                strings.push((key.span(), key.get_ref().as_ref()));
                strings.extend(value.get_ref().as_str().map(|text| (value.span(), text)));
                if let ("keep", DeValue::Table(kept)) = (key.get_ref().as_ref(), value.get_ref()) {
                    known.extend(kept.keys().map(|name| name.get_ref().as_ref()));
                }
            });
        }
    }
    strings.sort_by_key(|(span, _)| span.start);
    for (span, text) in strings {
        for used in names_in(text).map_err(|why| Problem::new(span.clone(), why))? {
            let mut path = used.split('.');
            let name = path.next().unwrap_or_default();
            names_used.insert(name.to_owned());
            if !known.contains(&name) {
                return Err(Problem::unknown(span, "name", name, &known));
            }
            if let (Some(fields), Some(field)) = (fields_of(name), path.next())
                && !fields.split(' ').any(|it| it == field)
            {
                let (what, fields) = (
                    format!("field of `{name}`:"),
                    Vec::from_iter(fields.split(' ')),
                );
                return Err(Problem::unknown(span, &what, field, &fields));
            }
        }
    }
    Ok(names_used)
}

fn fields_of(name: &str) -> Option<&'static str> {
    match name {
        "model" => Some("origin url port name key"),
        "secret" => Some("name value"),
        "profile" => Some(
            "name index is_launch workspace key env terminal unattended auto_approve exclude restrictions",
        ),
        _ => None,
    }
}

type Key<'a> = Spanned<std::borrow::Cow<'a, str>>;

/// Shows `see` this value and all inside it, each with the key that it stands under.
fn visit<'t, 'a>(
    key: &'t Key<'a>,
    value: &'t Spanned<DeValue<'a>>,
    see: &mut impl FnMut(&'t Key<'a>, &'t Spanned<DeValue<'a>>),
) {
    see(key, value);
    match value.get_ref() {
        DeValue::Table(table) => table.iter().for_each(|(key, value)| visit(key, value, see)),
        DeValue::Array(items) => items.iter().for_each(|item| visit(key, item, see)),
        _ => {}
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
        match known.contains(&word) {
            true => Ok(()),
            false => Err(Problem::unknown(self.of(path), what, word, known)),
        }
    }
}

fn check_doors(recipe: &Recipe, place: &Places) -> Checked {
    // An extension may bring doors of its own.
    if recipe.extension.is_some() {
        return Ok(());
    }
    let doors = Vec::from_iter(recipe.door.all().into_keys());
    let why = "a recipe needs a door, such as [door.acp]";
    place.check(!doors.is_empty(), &["door"], why)?;
    let mut named = Vec::new();
    for (key, value) in place.0.iter().filter(|(key, _)| key.get_ref() != "before") {
        let is_action =
            |table: &DeTable| table.contains_key("request") || key.get_ref() == "activities";
        visit(key, value, &mut |_, value| {
            let action = value.get_ref().as_table().filter(|it| is_action(it));
            let door = action.and_then(|action| action.get("door"));
            named.extend(door.and_then(|door| Some((door.span(), door.get_ref().as_str()?))));
        });
    }
    if let Some((span, door)) = named.into_iter().find(|(_, door)| !doors.contains(door)) {
        return Err(Problem::unknown(span, "door", door, &doors));
    }
    for door in recipe.door_commands.keys() {
        place.check_word(&["door_commands", door], "door", door, &doors)?;
    }
    let why = "no activity begins through a door; give a door its `say`, or name one, as in \
               activities.chat.door = \"http\"";
    let talks = recipe.activities.values().any(|it| it.door.is_some());
    place.check(talks, &["door"], why)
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
    let lists: [(&str, Vec<_>, &[&str]); 3] = [
        (
            "scripts",
            recipe.scripts.keys().collect(),
            &["cron-script", "cron-pre-run"],
        ),
        (
            "gates",
            recipe.gates.keys().collect(),
            &["run-command", "run-code"],
        ),
        (
            "hops",
            recipe.hops.keys().collect(),
            &["task", "thread", "pool"],
        ),
    ];
    for (list, keys, known) in lists {
        for key in keys {
            place.check_word(&[list, key], "key", key, known)?;
        }
    }
    for source in &recipe.unstreamed {
        let known = ["foreground", "background", "pty", "answer"];
        place.check_word(&["unstreamed"], "source", source, &known)?;
    }
    Ok(())
}

fn check_claims(recipe: &Recipe, place: &Places) -> Checked {
    if let Some(declares) = place.0.get("declares") {
        let declared = Capabilities::deserialize(ValueDeserializer::from(declares.clone()))?;
        // The protocol lets unknown keys through, for the sake of later versions.
        let fields = serde_json::json!(declared);
        let fields = fields.as_object().into_iter().flat_map(|it| it.keys());
        let fields: Vec<_> = fields.map(String::as_str).collect();
        for key in recipe.declares.keys() {
            place.check_word(&["declares", key], "key", key, &fields)?;
        }
        for role in declared.roles.keys() {
            place.check_word(&["declares", "roles", role], "role", role, ROLES)?;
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
