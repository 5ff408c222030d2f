//! Finds the mistakes in a recipe's expressions. In a condition, a misspelt word would quietly be false.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Filter};
use scopecheck_harness::{
    adapter::runtime::{Begin, Choice, Kind, Mode, Policy, Profile, Restriction},
    internal::Problem,
};
use serde::Serialize;
use serde_json::{Value, json};
use toml::de::DeTable;

use super::{Checked, entry::Entry, words::BACKENDS};
use crate::expression::{
    language, merge,
    syntax::{Part, argument, literal, names_in, nodes, parse, parts},
};

/// The names that hold in every template. The lists below add those that hold in some.
const EVERYWHERE: &str = "install version arch node here found dir home launch mode managed model port \
    ports token bait profiles profile workspace tool_server range dict";
const IN_INSTALL: &str = "install version arch node";
const IN_FILES: &str = "secret";
const IN_ANSWERS: &str = "tools text";
const IN_ACTIVITIES: &str =
    "begin chat user address opened said message prompt name id text credential password";
const IN_DOORS: &str = "choice event event_name bot buttons request";
const IN_ACTIONS: &str = "command path tool args reply result";

/// The filters and tests that an error may suggest. MiniJinja does not list its own.
const USUAL_FILTERS: &str = "find quote json jwt time before default first int items join last length \
    lines list lower map reject rejectattr replace select selectattr sort split string trim upper";
const USUAL_TESTS: &str =
    "defined undefined none boolean number string sequence mapping startingwith endingwith";

/// What is known of each name's value. A table has just these fields, and a list has such items.
/// A string is one of these words, if any are given. An empty table or list, or `null`, is open.
static SHAPES: LazyLock<Value> = LazyLock::new(|| {
    fn words(all: impl Serialize) -> String {
        serde_json::from_value::<Vec<String>>(json!(all))
            .unwrap_or_default()
            .join(" ")
    }
    let restrictions = json!([words(Restriction::ALL)]);
    let terminal = json!({
        "backend": words(BACKENDS), "cwd": "", "image": "", "ssh_host": "", "timeout": 0,
        "mounts": [], "env": {},
    });
    let mut known = json!({"begin": Begin::default(), "profile": Profile::default()});
    let details = json!({
        "begin": {
            "kind": words(Kind::ALL), "conversation": {"chat": "", "user": ""}, "directory": "", "key": "",
            "servers": [{"name": "", "command": "", "args": [], "env": {}}], "restrictions": restrictions,
        },
        "profile": {
            "index": 0, "is_launch": true, "workspace": "", "key": "", "secrets": {}, "terminal": terminal,
            "unattended": words(Policy::ALL), "restrictions": restrictions,
        },
        "model": {"origin": "", "url": "", "port": 0, "name": "", "key": ""},
        "tool_server": {"url": ""},
        "secret": {"name": "", "value": ""},
        "managed": terminal, "mode": words(Mode::ALL), "choice": words(Choice::ALL), "ports": [0],
        "arch": "x64 arm64", "node": "",
    });
    merge(&mut known, details);
    known["profiles"] = json!([known["profile"]]);
    let texts = "install version here dir home port token bait workspace chat user command prompt \
                 name text path reply credential password";
    texts.split(' ').for_each(|name| known[name] = "".into());
    known
});

/// Checks every expression in `table`, the parts for other releases included. Gives the names used.
pub(super) fn check(table: &DeTable) -> Checked<BTreeSet<String>> {
    let mut entries = Entry::all(table);
    for entry in entries.iter_mut().filter(|it| it.keys[0] == "before") {
        entry.keys.drain(..entry.keys.len().min(2));
    }
    // The values of these keys are prose.
    entries.retain(|it| !matches!(it.keys[..], [] | ["about" | "by_design", ..]));
    let kept = entries.iter().filter_map(|it| match it.keys_in_action()? {
        ["keep", name] => Some(*name),
        _ => None,
    });
    let (kept, mut used) = (BTreeSet::from_iter(kept), BTreeSet::new());
    for entry in &entries {
        let key = entry.keys.last().map(|key| (entry.key_span.clone(), *key));
        let value = entry.text().map(|text| (entry.value.span(), text));
        for (span, text) in key.into_iter().chain(value) {
            let (lists, kept) = (lists_at(&entry.keys), &kept);
            Scope { span, lists, kept }.check_string(text)?;
            used.extend(names_in(text).into_iter().map(str::to_owned));
        }
    }
    Ok(used)
}

/// The lists of the names that hold under `keys`.
fn lists_at(keys: &[&str]) -> &'static [&'static str] {
    match keys {
        ["install", ..] => &[IN_INSTALL],
        ["secrets", ..] => &[EVERYWHERE, IN_ACTIVITIES, IN_ACTIONS, IN_FILES],
        [
            "command" | "door_commands" | "env" | "logs" | "services",
            ..,
        ]
        | ["door", "http", "openapi"] => &[EVERYWHERE],
        ["users", "examples", ..] => &[EVERYWHERE, "text"],
        ["files", ..] => &[EVERYWHERE, IN_FILES],
        ["model", ..] => &[EVERYWHERE, IN_ANSWERS],
        ["door", ..] => &[EVERYWHERE, IN_ACTIVITIES, IN_DOORS],
        _ => &[EVERYWHERE, IN_ACTIVITIES, IN_ACTIONS],
    }
}

/// One string of a recipe, and the names that it may use.
struct Scope<'a> {
    span: Range<usize>,
    lists: &'static [&'static str],
    /// What actions keep. It holds wherever an activity's names do, and can be any value.
    kept: &'a BTreeSet<&'a str>,
}

impl Scope<'_> {
    fn check_string(&self, text: &str) -> Checked {
        for part in parts(text) {
            match part {
                Part::Text(text) if text.contains("{{") => {
                    return self.refuse("this `{{` is never closed");
                }
                Part::Text(_) => {}
                Part::Expression(expression) => match parse(expression) {
                    Ok(tree) => nodes(&tree)
                        .into_iter()
                        .try_for_each(|it| self.check_node(it))?,
                    Err(why) => {
                        self.refuse(format!("cannot read `{}`: {why}", expression.trim()))?
                    }
                },
            }
        }
        Ok(())
    }

    fn check_node(&self, node: &Expr) -> Checked {
        match node {
            Expr::Var(it) => self.check_name(it.id),
            Expr::GetAttr(_) | Expr::GetItem(_) => self.shape(node).map(drop),
            Expr::BinOp(it) => self.check_comparison(it.op, &it.left, &it.right),
            Expr::Filter(it) => self.check_filter(it),
            Expr::Test(it) => self.check_function("test", it.name),
            Expr::Call(it) if !matches!(&it.expr, Expr::Var(it) if ["range", "dict"].contains(&it.id)) => self.refuse("only `range` and `dict` can be called; use a filter or a test, as in `text | lower`"),
            _ => Ok(()),
        }
    }

    fn check_name(&self, name: &str) -> Checked {
        let mut known = Vec::from_iter(self.lists.iter().flat_map(|it| it.split_whitespace()));
        known.extend(
            self.kept
                .iter()
                .filter(|_| self.lists.contains(&IN_ACTIVITIES)),
        );
        let others = [
            EVERYWHERE,
            IN_FILES,
            IN_ANSWERS,
            IN_ACTIVITIES,
            IN_DOORS,
            IN_ACTIONS,
        ];
        if !known.contains(&name) && others.iter().any(|it| it.split(' ').any(|it| it == name)) {
            return self.refuse(format!("`{name}` has no value in this part of a recipe"));
        }
        self.check_word("name", name, known)
    }

    /// What [`SHAPES`] says of the value of `node`. The error is for a field that is not there.
    fn shape(&self, node: &Expr) -> Checked<(String, &'static Value)> {
        match node {
            Expr::Var(it) if !self.kept.contains(it.id) => Ok((it.id.to_owned(), &SHAPES[it.id])),
            Expr::GetAttr(it) => self.field(self.shape(&it.expr)?, it.name),
            Expr::GetItem(it) => match (self.shape(&it.expr)?, literal(&it.subscript_expr)) {
                (outer, Some(name)) => self.field(outer, name),
                ((name, list), None) => Ok((name, &list[0])),
            },
            Expr::BinOp(it) if matches!(it.op, BinOpKind::Add) => match self.shape(&it.left)? {
                (name, list @ Value::Array(_)) => Ok((name, list)),
                _ => Ok((String::new(), &Value::Null)),
            },
            _ => Ok((String::new(), &Value::Null)),
        }
    }

    fn field(
        &self,
        (outer, shape): (String, &'static Value),
        name: &str,
    ) -> Checked<(String, &'static Value)> {
        match shape {
            Value::Object(fields) if !fields.is_empty() => {
                let known = fields.keys().map(String::as_str).collect();
                self.check_word(&format!("field of `{outer}`:"), name, known)?;
            }
            Value::Object(_) | Value::Null => {}
            _ => self.refuse(format!("`{outer}` has no fields, so no `{name}`"))?,
        }
        Ok((format!("{outer}.{name}"), &shape[name]))
    }

    /// Checks the words that a value is compared with, as in `mode == 'single'`.
    fn check_comparison(&self, operator: BinOpKind, left: &Expr, right: &Expr) -> Checked {
        let (of_left, of_right) = (self.shape(left)?, self.shape(right)?);
        let pairs = match (operator, right) {
            (BinOpKind::Eq | BinOpKind::Ne, _) => vec![(of_left, right), (of_right, left)],
            (BinOpKind::In, Expr::List(list)) => {
                list.items.iter().map(|it| (of_left.clone(), it)).collect()
            }
            (BinOpKind::In, _) => vec![((of_right.0, &of_right.1[0]), left)],
            _ => Vec::new(),
        };
        for ((name, shape), other) in pairs {
            if let (Some(known), Some(word)) =
                (shape.as_str().filter(|it| !it.is_empty()), literal(other))
            {
                self.check_word(
                    &format!("value of `{name}`:"),
                    word,
                    known.split(' ').collect(),
                )?;
            }
        }
        Ok(())
    }

    fn check_filter(&self, filter: &Filter) -> Checked {
        self.check_function("filter", filter.name)?;
        let items = || {
            let (name, list) = filter
                .expr
                .as_ref()
                .map_or(Ok((String::new(), &Value::Null)), |it| self.shape(it))?;
            Checked::Ok((name, &list[0]))
        };
        for (index, given) in filter.args.iter().enumerate() {
            let Some(word) = literal(argument(given)) else {
                continue;
            };
            match (filter.name, index, given) {
                (.., CallArg::Kwarg("attribute", _)) | ("selectattr" | "rejectattr", 0, _) => {
                    let mut steps = word.split('.').take_while(|it| it.parse::<u32>().is_err());
                    steps.try_fold(items()?, |outer, name| self.field(outer, name))?;
                }
                ("map", 0, CallArg::Pos(_)) => self.check_function("filter", word)?,
                ("select" | "reject", 0, _) | ("selectattr" | "rejectattr", 1, _) => {
                    self.check_function("test", word)?;
                }
                ("find", ..) if let Err(why) = language::pattern(word) => {
                    self.refuse(format!("cannot read the pattern `{word}`: {why}"))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `kind` is `filter` or `test`.
    fn check_function(&self, kind: &str, name: &str) -> Checked {
        let usual = if kind == "test" {
            USUAL_TESTS
        } else {
            USUAL_FILTERS
        };
        match language::has(kind, name) {
            true => Ok(()),
            false => self.check_word(kind, name, usual.split_whitespace().collect()),
        }
    }

    fn check_word(&self, what: &str, word: &str, known: Vec<&str>) -> Checked {
        super::words::check_word(self.span.clone(), what, word, &known)
    }

    fn refuse(&self, why: impl Into<String>) -> Checked {
        Err(Problem::new(self.span.clone(), why))
    }
}
