//! The reference pages that are made from `--help` and from the schemas.

use std::{collections::VecDeque, fmt::Write};

use serde_json::Value;

use crate::{generated::assert_fresh, support::Workdir};

const NOTICE: &str = "<!-- Generated from the code. CONTRIBUTING.md says how to regenerate it. -->";

#[test]
fn the_generated_page_of_commands_is_fresh() {
    let mut page = format!("# Commands\n\n{NOTICE}\n");
    let mut commands = VecDeque::from(["scopecheck".to_owned()]);
    while let Some(command) = commands.pop_front() {
        let line = command.replacen("scopecheck", "", 1) + " -h";
        let help = Workdir::new().run(&line, 0).stdout;
        writeln!(page, "\n## {command}\n\n```text\n{help}```").unwrap();
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        commands.extend(
            names
                .filter(|it| *it != "help")
                .map(|it| format!("{command} {it}")),
        );
    }
    assert_fresh("docs/commands.md", &page);
}

#[test]
fn the_generated_pages_of_keys_are_fresh() {
    for (format, title, manual) in [
        ("recipe", "The keys of a recipe", "recipes"),
        ("scenario", "The keys of a scenario", "scenarios"),
        ("protocol", "The messages of the protocol", "protocol"),
    ] {
        let schema = Workdir::new().run(&format!("schema {format}"), 0).stdout;
        let schema: Value = schema.parse().unwrap();
        let lead = format!(
            "[{manual}.md](../{manual}.md) explains how they work together, and \
             [the schema](../schema/{format}.json) gives their types."
        );
        let page = format!("# {title}\n\n{NOTICE}\n\n{lead}\n{}", Tables::of(&schema));
        assert_fresh(&format!("docs/keys/{format}.md"), &page);
    }
}

/// Gives each type of a schema one table.
struct Tables<'a> {
    types: &'a Value,
    /// Each type that has been met, with its heading.
    met: Vec<(&'a Value, String)>,
}

impl<'a> Tables<'a> {
    fn of(schema: &'a Value) -> String {
        let types = &schema["$defs"];
        let mut tables = Self {
            types,
            met: Vec::new(),
        };
        if schema.get("properties").is_some() {
            tables.met.push((schema, "Top level".to_owned()));
        }
        // A scenario is of one of several kinds, and a message is one method's.
        for (name, of) in types.as_object().unwrap() {
            let heading = match (name.strip_suffix("Scenario"), name.split_once('.')) {
                (Some(kind), _) => format!("{kind} scenario"),
                (_, Some((method, part))) => format!("`{method}` {part}"),
                _ => continue,
            };
            let of = tables.with_table(of).first().copied().unwrap_or(of);
            if !rows(of).is_empty() {
                tables.met.push((of, heading));
            }
        }
        tables
            .met
            .sort_by_key(|(_, heading)| heading != "Runtime scenario");
        let (mut text, mut next) = (String::new(), 0);
        while let Some((of, heading)) = tables.met.get(next).cloned() {
            tables.write(of, &heading, &mut text);
            next += 1;
        }
        text
    }

    fn write(&mut self, of: &'a Value, heading: &str, text: &mut String) {
        let about = prose(of);
        let column = if of.get("properties").is_some() {
            "Key"
        } else {
            "One of"
        };
        writeln!(
            text,
            "\n## {heading}\n\n{about}\n\n| {column} | Meaning |\n|---|---|"
        )
        .unwrap();
        for (key, value) in rows(of) {
            let is_required = of["required"]
                .as_array()
                .is_some_and(|it| it.contains(&key.into()));
            let mut meaning = prose(value) + if is_required { " Required." } else { "" };
            for inner in self.with_table(value) {
                let place = self.met.iter().position(|(it, _)| std::ptr::eq(*it, inner));
                let place = place.unwrap_or_else(|| {
                    let mut named = self.types.as_object().unwrap().iter();
                    let (name, _) = named.find(|(_, it)| std::ptr::eq(*it, inner)).unwrap();
                    self.met.push((inner, name.clone()));
                    self.met.len() - 1
                });
                let target = &self.met[place].1;
                let anchor = target
                    .to_lowercase()
                    .replace(['`', '.'], "")
                    .replace(' ', "-");
                write!(meaning, " See [{target}](#{anchor}).").unwrap();
            }
            writeln!(text, "| `{key}` | {} |", meaning.trim().replace('|', r"\|")).unwrap();
        }
    }

    /// The types that `value` refers to, and that have keys or words of their own.
    fn with_table(&self, value: &'a Value) -> Vec<&'a Value> {
        if let Some(name) = value["$ref"].as_str() {
            let named = &self.types[name.rsplit('/').next().unwrap()];
            // `Literal` and `Variable` hold themselves, and have no table.
            let holds_itself = named["anyOf"].to_string().contains(&format!("{name}\""));
            return match rows(named).is_empty() {
                true if holds_itself => Vec::new(),
                true => self.with_table(named),
                false => vec![named],
            };
        }
        let choices = value["anyOf"].as_array().into_iter().flatten();
        let inner = ["items", "additionalProperties"]
            .iter()
            .filter_map(|key| value.get(key));
        let mut all: Vec<_> = choices
            .chain(inner)
            .flat_map(|it| self.with_table(it))
            .collect();
        all.dedup();
        all
    }
}

/// A table's keys and the choices of an enumeration, each with its schema.
fn rows(of: &Value) -> Vec<(&str, &Value)> {
    fn name(choice: &Value) -> Option<&str> {
        let fields = choice["properties"].as_object().into_iter().flatten();
        let mut tags = fields.filter_map(|(_, field)| field["const"].as_str());
        (choice["const"].as_str().or(tags.next())).or(choice["required"][0].as_str())
    }
    let keys = of["properties"].as_object().into_iter().flatten();
    let choices = of["oneOf"].as_array().into_iter().flatten();
    let choices = choices.filter_map(|choice| Some((name(choice)?, choice)));
    keys.map(|(key, value)| (key.as_str(), value))
        .chain(choices)
        .collect()
}

/// A description on one line, without its links to Rust items.
fn prose(of: &Value) -> String {
    let mut text = of["description"]
        .as_str()
        .unwrap_or_default()
        .replace("\n\n", " ")
        .replace('\n', " ");
    while let Some((before, rest)) = text.split_once("](") {
        let (start, words) = before.rsplit_once('[').unwrap();
        text = format!("{start}{words}{}", rest.split_once(')').unwrap().1);
    }
    text.replace("[`", "`").replace("`]", "`")
}
