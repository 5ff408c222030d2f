//! Data with `{{ expressions }}` in its strings, and the names that they can use.
//!
//! Values are filled into parsed data and never pasted into a file's text, so a
//! quote in a canary stays a quote.

pub(crate) mod language;
mod limit;
mod source;
pub(crate) mod syntax;
pub(crate) mod version;

use std::{collections::BTreeMap, sync::Arc};

use minijinja::{Value as Dynamic, machinery::ast::Expr};
use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use language::{LANGUAGE, cause};
use limit::Size;
pub(crate) use source::Source;
use syntax::{Part, names_in, nodes, parse, parts};

/// Any value. Each string in it, keys too, may hold `{{ expressions }}`.
///
/// A string that is one expression takes that expression's type. If that is
/// `none`, its key or its place in a list is left out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Template(pub(crate) Value);

impl Template {
    pub(crate) fn value(&self, names: &Names) -> Result<Value> {
        names.fill(&self.0, &mut Size::default())
    }

    /// The value as text: a string as it is, `none` as nothing, and anything else as JSON.
    pub(crate) fn text(&self, names: &Names) -> Result<String> {
        self.value(names).map(text_of)
    }

    /// The value as the words of a command. A list inside it is spliced in.
    pub(crate) fn words(&self, names: &Names) -> Result<Vec<String>> {
        fn flatten(value: Value) -> Vec<String> {
            match value {
                Value::Array(items) => items.into_iter().flat_map(flatten).collect(),
                Value::Null => Vec::new(),
                word => vec![text_of(word)],
            }
        }
        self.value(names).map(flatten)
    }

    /// The value as a table of texts, such as an environment.
    pub(crate) fn pairs(&self, names: &Names) -> Result<BTreeMap<String, String>> {
        match self.value(names)? {
            Value::Null => Ok(BTreeMap::new()),
            Value::Object(table) => Ok(table.into_iter().map(|(k, v)| (k, text_of(v))).collect()),
            _ => Err(names.mistake(&text_of(self.0.clone()), "it must be a table")),
        }
    }

    /// The value, or `none` if it is one expression that names a field which is not there.
    ///
    /// This suits a look into what the runtime sent.
    pub(crate) fn find(&self, names: &Names) -> Result<Value> {
        match self.0.as_str().map(parts).as_deref() {
            Some([Part::Expression(only)]) => Ok(names
                .evaluate(only, &mut Size::default())?
                .unwrap_or_default()),
            _ => self.value(names),
        }
    }

    /// Whether an expression in it uses one of `names`.
    pub(crate) fn uses(&self, names: &[&str]) -> bool {
        let uses = |value: &Value| Self(value.clone()).uses(names);
        match &self.0 {
            Value::String(text) => names_in(text).iter().any(|used| names.contains(used)),
            Value::Array(items) => items.iter().any(uses),
            Value::Object(table) => table.values().any(uses),
            _ => false,
        }
    }

    /// Whether the value is true: anything but `false`, `none`, 0, an empty one or a missing field.
    pub(crate) fn holds(&self, names: &Names) -> Result<bool> {
        Ok(Dynamic::from_serialize(self.find(names)?).is_true())
    }
}

/// What the names in a template stand for.
#[derive(Clone, Default)]
pub(crate) struct Names {
    values: BTreeMap<String, Dynamic>,
    /// The recipe, in which an error finds its line.
    source: Arc<Source>,
}

impl Names {
    pub(crate) fn new(source: &Arc<Source>) -> Self {
        Self {
            values: BTreeMap::new(),
            source: Arc::clone(source),
        }
    }

    /// These names and one more.
    pub(crate) fn with(&self, name: &str, value: impl Serialize) -> Self {
        let mut names = self.clone();
        names.set(name, value);
        names
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Serialize) {
        let value = Dynamic::from_serialize(value);
        self.values.insert(name.to_owned(), value);
    }

    /// These names, with what `others` has for each of `which`.
    pub(crate) fn with_those_of(&self, others: &Self, which: &[&str]) -> Self {
        let mut names = self.clone();
        let taken = others.values.clone().into_iter();
        (names.values).extend(taken.filter(|(name, _)| which.contains(&name.as_str())));
        names
    }

    /// What `name` stands for, as text.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        let value = serde_json::to_value(self.values.get(name)?).ok()?;
        (!value.is_null()).then(|| text_of(value))
    }

    fn fill(&self, template: &Value, size: &mut Size) -> Result<Value> {
        Ok(match template {
            Value::String(text) => self.fill_string(text, size)?,
            Value::Array(items) => {
                let items = items.iter().map(|item| self.fill(item, size));
                let present = items.filter(|item| !matches!(item, Ok(Value::Null)));
                Value::Array(present.collect::<Result<_>>()?)
            }
            Value::Object(table) => {
                let mut filled = Map::new();
                for (key, value) in table {
                    let (key, value) = (self.fill_string(key, size)?, self.fill(value, size)?);
                    if !key.is_null() && !value.is_null() {
                        filled.insert(text_of(key), value);
                    }
                }
                Value::Object(filled)
            }
            plain => plain.clone(),
        })
    }

    fn fill_string(&self, text: &str, size: &mut Size) -> Result<Value> {
        let mut fill = |part: &Part| match *part {
            Part::Text(text) => Ok(Value::from(text)),
            Part::Expression(expression) => match self.evaluate(expression, size)? {
                Some(value) => Ok(value),
                // An `if` whose condition does not hold, and that has no `else`, gives nothing.
                None if is_one_sided(expression) => Ok(Value::Null),
                None => Err(self.mistake(expression, "it has no value here")),
            },
        };
        match parts(text).as_slice() {
            [only] => fill(only),
            parts => {
                let texts = parts.iter().map(|part| fill(part).map(text_of));
                texts.collect::<Result<String>>().map(Value::from)
            }
        }
    }

    /// The value of `expression`, unless it is undefined. It counts towards `size`.
    fn evaluate(&self, expression: &str, size: &mut Size) -> Result<Option<Value>> {
        let language = &*LANGUAGE;
        let evaluate = || {
            let compiled = language.compile_expression_owned(expression.to_owned());
            let value = compiled.and_then(|it| it.eval(&self.values));
            let value = value.map_err(|error| cause(&error))?;
            let json = (!value.is_undefined()).then(|| serde_json::to_value(value));
            json.transpose().map_err(|error| error.to_string())
        };
        let mistake = |why: String| self.mistake(expression, &why);
        let tree = parse(expression).map_err(mistake)?;
        let value = limit::bounded(&tree, evaluate).map_err(mistake)?;
        value
            .iter()
            .try_for_each(|it| size.add(it))
            .map_err(mistake)?;
        Ok(value)
    }

    fn mistake(&self, expression: &str, why: &str) -> Error {
        let place = self.source.place_of(expression);
        Error::Broken(format!(
            "{place}: cannot use `{}`: {why}",
            expression.trim()
        ))
    }
}

fn is_one_sided(expression: &str) -> bool {
    let lacks_else = |node: &Expr| matches!(node, Expr::IfExpr(it) if it.false_expr.is_none());
    parse(expression).is_ok_and(|tree| nodes(&tree).into_iter().any(lacks_else))
}

/// Adds `more` to `value`: tables by key, and lists end to end. Anything else is replaced.
pub(crate) fn merge(value: &mut Value, more: Value) {
    match (value, more) {
        (Value::Object(table), Value::Object(more)) => {
            for (key, field) in more {
                merge(table.entry(key).or_insert(Value::Null), field);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (value, more) => *value = more,
    }
}

pub(crate) fn text_of(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Every string in `value`, one a line.
pub(crate) fn strings_in(value: &Value) -> String {
    let join = |values: &mut dyn Iterator<Item = &Value>| {
        let texts = values.map(strings_in).filter(|text| !text.is_empty());
        texts.collect::<Vec<_>>().join("\n")
    };
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => join(&mut items.iter()),
        Value::Object(fields) => join(&mut fields.values()),
        Value::Null | Value::Bool(_) | Value::Number(_) => String::new(),
    }
}

/// `word`, quoted so that a shell reads it as one word.
pub(crate) fn quote(word: &str) -> String {
    // No argument can hold a NUL, which is all that cannot be quoted.
    let word = word.replace('\0', "");
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names() -> Names {
        let profile = json!({"name": "a\"b", "index": 2, "cwd": null, "mounts": ["x:y"]});
        Names::default().with("profile", profile)
    }

    #[test]
    fn a_lone_expression_keeps_its_type_and_none_is_left_out() {
        let template = Template(json!({
            "{{profile.name}}": ["{{profile.index}}", "{{profile.cwd}}", "n{{ profile.index }}"],
            "cwd": "{{profile.cwd}}",
            "mounts": "{{profile.mounts}}",
            "script": "${#x} {% y %}",
        }));
        let expected = json!({"a\"b": [2, "n2"], "mounts": ["x:y"], "script": "${#x} {% y %}"});
        assert_eq!(template.value(&names()).unwrap(), expected);
    }

    #[test]
    fn a_value_is_never_read_as_a_template() {
        let names = names().with("text", "{{profile.index}}");
        let text = Template("<{{text}}>".into()).text(&names).unwrap();
        assert_eq!(text, "<{{profile.index}}>");
    }

    #[test]
    fn a_missing_field_is_an_error_in_a_value_and_false_in_a_condition() {
        let template = Template("{{profile.nmae.first}}".into());
        let error = template.value(&names()).unwrap_err().to_string();
        assert!(error.ends_with("`profile.nmae.first`: it has no value here"));
        assert!(!template.holds(&names()).unwrap());
    }

    #[test]
    fn an_expression_that_blows_up_meets_a_limit() {
        let doubled = format!("{{{{'\"'{}}}}}", "|json".repeat(60));
        let cases = [
            ("{{[1] * 10000000000}}", "limit of 128 MiB of memory"),
            (
                "{{([1] * 10000000000) | list}}",
                "limit of 128 MiB of memory",
            ),
            (
                "{{[1] | batch(10000000000, 0)}}",
                "limit of 128 MiB of memory",
            ),
            (
                "{{'a' | indent(10000000000, true)}}",
                "limit of 128 MiB of memory",
            ),
            ("{{2 in [1] * 10000000000}}", "limit of 1 second"),
            (&doubled, "limit of 1"),
            ("{{'a' * 17000000}}", "limit of 16 MiB"),
            ("{{large ~ large}}", "limit of 16 MiB"),
            ("{{large}}{{large}}", "limit of 16 MiB"),
        ];
        let names = names().with("large", "a".repeat(9 << 20));
        for (text, limit) in cases {
            let error = Template(text.into()).value(&names).unwrap_err().to_string();
            assert!(error.contains(limit), "{text}: {error}");
        }
        assert!(Template("{{large}}".into()).value(&names).is_ok());
    }

    #[test]
    fn a_costly_expression_within_the_limits_keeps_its_meaning() {
        let text = json!([
            "{{[profile.index] * 2}}",
            "{{none if 2 * 2}}",
            "{{2 * 2 if false}}"
        ]);
        assert_eq!(Template(text).value(&names()).unwrap(), json!([[2, 2]]));
        for (text, why) in [
            ("{{(range(2) | list)[5]}}", "no value"),
            ("{{'a' * 'b'}}", "integers"),
        ] {
            let error = Template(text.into()).value(&names()).unwrap_err();
            assert!(error.to_string().contains(why), "{error}");
        }
    }

    #[test]
    fn the_filters_find_quote_and_encode() {
        let cases = [
            (r"{{'pid 42,' | find('pid ([0-9]+)')}}", json!("42")),
            ("{{'abc' | find('b')}}", json!("b")),
            ("{{profile.cwd | find('b')}}", Value::Null),
            ("{{'a b' | quote}}", json!("'a b'")),
            ("{{profile.mounts | json}}", json!(r#"["x:y"]"#)),
            ("{{(0 | time) < (60 | time)}}", json!(true)),
        ];
        for (text, expected) in cases {
            assert_eq!(Template(text.into()).value(&names()).unwrap(), expected);
        }
    }
}
