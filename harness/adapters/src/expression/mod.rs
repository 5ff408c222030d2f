//! Data with `{{ expressions }}` in its strings, and the names that they can use.
//!
//! Values are filled into parsed data and never pasted into a file's text, so a
//! quote in a canary stays a quote.

mod source;
pub(crate) mod version;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
    time::{SystemTime, UNIX_EPOCH},
};

use chrono::{DateTime, SecondsFormat};
use minijinja::{Environment, ErrorKind, Expression, UndefinedBehavior, Value as Dynamic};
use regex_lite::Regex;
use schemars::JsonSchema;
use scopecheck_harness::adapter::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use source::Source;

/// Keeps the depth of an expression far from what would overflow the stack.
const LONGEST_EXPRESSION: usize = 500;

/// Any value. Each string in it, keys too, may hold `{{ expressions }}`.
///
/// A string that is one expression takes that expression's type. If that is
/// `none`, its key or its place in a list is left out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Template(pub(crate) Value);

impl Template {
    pub(crate) fn value(&self, names: &Names) -> Result<Value> {
        names.fill(&self.0)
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
            Some([Part::Expression(only)]) => names.to_json(only, &names.evaluate(only)?),
            _ => self.value(names),
        }
    }

    /// Whether an expression in it uses one of `names`.
    pub(crate) fn uses(&self, names: &[&str]) -> bool {
        let is_one = |used: &String| names.contains(&used.split('.').next().unwrap_or_default());
        let uses = |value: &Value| Self(value.clone()).uses(names);
        match &self.0 {
            Value::String(text) => names_in(text).is_ok_and(|used| used.iter().any(is_one)),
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

    fn fill(&self, template: &Value) -> Result<Value> {
        Ok(match template {
            Value::String(text) => self.fill_string(text)?,
            Value::Array(items) => {
                let items = items.iter().map(|item| self.fill(item));
                let present = items.filter(|item| !matches!(item, Ok(Value::Null)));
                Value::Array(present.collect::<Result<_>>()?)
            }
            Value::Object(table) => {
                let mut filled = Map::new();
                for (key, value) in table {
                    let (key, value) = (self.fill_string(key)?, self.fill(value)?);
                    if !key.is_null() && !value.is_null() {
                        filled.insert(text_of(key), value);
                    }
                }
                Value::Object(filled)
            }
            plain => plain.clone(),
        })
    }

    fn fill_string(&self, text: &str) -> Result<Value> {
        let fill = |part: &Part| match *part {
            Part::Text(text) => Ok(Value::from(text)),
            Part::Expression(expression) => match self.evaluate(expression)? {
                // An `if` whose condition does not hold, and that has no `else`, gives nothing.
                value if value.is_undefined() && is_one_sided(expression) => Ok(Value::Null),
                value if value.is_undefined() => {
                    Err(self.mistake(expression, "it has no value here"))
                }
                value => self.to_json(expression, &value),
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

    fn evaluate(&self, expression: &str) -> Result<Dynamic> {
        let compiled = compile(expression).map_err(|why| self.mistake(expression, &why))?;
        let value = compiled.eval(&self.values);
        value.map_err(|error| self.mistake(expression, &cause(&error)))
    }

    fn to_json(&self, expression: &str, value: &Dynamic) -> Result<Value> {
        serde_json::to_value(value).map_err(|error| self.mistake(expression, &error.to_string()))
    }

    fn mistake(&self, expression: &str, why: &str) -> Error {
        let place = self.source.place_of(expression);
        Error::Broken(format!(
            "{place}: cannot use `{}`: {why}",
            expression.trim()
        ))
    }
}

/// A filter that does not exist. Otherwise it would show only when the expression is used.
fn unknown_filter(expression: &str) -> Option<&str> {
    static FILTERS: LazyLock<Regex> = LazyLock::new(|| {
        let strings = r#"'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*""#;
        Regex::new(&format!(r"{strings}|\|\s*(\w+)")).expect("the pattern is valid")
    });
    let is_unknown = |filter: &&str| {
        let test = compile(&format!("'{filter}' is filter"));
        test.is_ok_and(|test| test.eval(()).is_ok_and(|exists| !exists.is_true()))
    };
    let used = FILTERS.captures_iter(expression).filter_map(|it| it.get(1));
    used.map(|filter| filter.as_str()).find(is_unknown)
}

fn is_one_sided(expression: &str) -> bool {
    expression.matches(" if ").count() > expression.matches(" else ").count()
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

/// The names that the expressions in `text` use, each with its fields, as in `model.url`.
pub(crate) fn names_in(text: &str) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    for part in parts(text) {
        match part {
            Part::Text(text) if text.contains("{{") => {
                return Err("this `{{` is never closed".to_owned());
            }
            Part::Text(_) => {}
            Part::Expression(expression) => {
                let unreadable = |why| format!("cannot read `{}`: {why}", expression.trim());
                let compiled = compile(expression).map_err(unreadable)?;
                names.extend(compiled.undeclared_variables(true));
                if let Some(filter) = unknown_filter(expression) {
                    return Err(format!("unknown filter `{filter}`"));
                }
            }
        }
    }
    names.sort();
    Ok(names)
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

enum Part<'a> {
    Text(&'a str),
    Expression(&'a str),
}

/// Splits a string at its expressions. Each ends at the first `}}`.
fn parts(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("{{")
        && let Some((expression, after)) = rest.split_once("}}")
    {
        parts.extend((!before.is_empty()).then_some(Part::Text(before)));
        parts.push(Part::Expression(expression));
        text = after;
    }
    parts.extend((!text.is_empty()).then_some(Part::Text(text)));
    parts
}

fn compile(expression: &str) -> Result<Expression<'static, 'static>, String> {
    static LANGUAGE: LazyLock<Environment> = LazyLock::new(|| {
        let mut language = Environment::new();
        // A runtime's message may lack any field, at any depth.
        language.set_undefined_behavior(UndefinedBehavior::Chainable);
        language.add_filter("find", find);
        language.add_filter("quote", quote);
        language.add_filter("json", json);
        language.add_filter("time", time);
        language.add_filter("before", version::is_before);
        language
    });
    if expression.len() > LONGEST_EXPRESSION {
        return Err(format!("it is longer than {LONGEST_EXPRESSION} bytes"));
    }
    let compiled = LANGUAGE.compile_expression_owned(expression.to_owned());
    compiled.map_err(|error| cause(&error))
}

fn cause(error: &minijinja::Error) -> String {
    let kind = error.kind();
    error.detail().map_or(kind.to_string(), Into::into)
}

type Filtered<T> = Result<T, minijinja::Error>;

fn invalid(why: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, why.to_string())
}

/// The first match of `pattern`: its first group if it has one, or else all of it.
fn find(text: Option<String>, pattern: &str) -> Filtered<Option<String>> {
    let pattern = Regex::new(pattern).map_err(invalid)?;
    let groups = text.as_deref().and_then(|text| pattern.captures(text));
    let found = groups.and_then(|groups| groups.get(1).or(groups.get(0)));
    Ok(found.map(|found| found.as_str().to_owned()))
}

fn json(value: &Dynamic) -> Filtered<String> {
    serde_json::to_string(value).map_err(invalid)
}

/// The time so many `seconds` from now, in RFC 3339.
fn time(seconds: f64) -> Filtered<String> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let then = now.map_err(invalid)?.as_secs_f64() + seconds;
    let then = DateTime::from_timestamp_millis((then * 1000.0) as i64);
    let then = then.ok_or_else(|| invalid("that time is out of range"))?;
    Ok(then.to_rfc3339_opts(SecondsFormat::Millis, false))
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
