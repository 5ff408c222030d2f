//! What a JSON Schema says of a value, as far as is needed to make one up.

use std::cell::Cell;

use serde_json::{Map, Value};

/// How deep a value is followed into lists and objects. Schemas may contain themselves.
const DEEPEST: usize = 6;
/// How many `allOf`, `anyOf` and `oneOf` are followed in a row. These may be circular too.
const MOST_COMBINED: usize = 8;
/// How many schemas are read for one route or tool. References can multiply without end.
const MOST_SCHEMAS: usize = 4000;
/// How many references are followed in a row.
pub(super) const LONGEST_CHAIN: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    Text(Text),
    /// One of these, of which the first is the usual one. There is always one.
    Choice(Vec<Value>),
    Number {
        usual: Value,
        most: Option<u64>,
    },
    List(Box<Shape>),
    Object(Vec<Property>),
    File,
    Any,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Text {
    pub(super) format: String,
    pub(super) shortest: usize,
    pub(super) longest: Option<usize>,
    pub(super) has_pattern: bool,
    /// The schema's default or example.
    pub(super) example: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Property {
    pub(super) name: String,
    pub(super) is_required: bool,
    pub(super) shape: Shape,
}

/// Reads the schemas of one route or tool.
pub(super) struct SchemaReader<'a> {
    /// What references point into.
    root: &'a Value,
    left: Cell<usize>,
}

impl<'a> SchemaReader<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self {
            root,
            left: Cell::new(MOST_SCHEMAS),
        }
    }

    /// What `value` refers to, or else itself. The error is a reference that leads nowhere.
    pub(super) fn resolve(&self, mut value: &'a Value) -> Result<&'a Value, &'a str> {
        for _ in 0..LONGEST_CHAIN {
            let Some(reference) = value["$ref"].as_str() else {
                break;
            };
            value = target(self.root, reference).ok_or(reference)?;
        }
        Ok(value)
    }

    pub(super) fn shape(&self, schema: &'a Value) -> Shape {
        self.read(schema, 0)
    }

    fn read(&self, schema: &'a Value, depth: usize) -> Shape {
        let mut parts = Vec::new();
        if depth < DEEPEST {
            self.gather(schema, 0, &mut parts);
        }
        let get = |key: &str| {
            let mut found = parts.iter().filter_map(|part| part.get(key));
            found.find(|value| !value.is_null())
        };
        let size = |key| get(key).and_then(Value::as_u64);
        let example = || get("examples")?.get(0);
        let example = get("default").or(get("example")).or_else(example);
        let listed = get("enum").and_then(Value::as_array).cloned();
        let listed = listed.or_else(|| alternatives(get("pattern")?.as_str()?));
        if let Some(choice) = choice(get("const").map(|it| vec![it.clone()]).or(listed), example) {
            return choice;
        }
        // In OpenAPI 3.1 a type can be a list, such as `["string", "null"]`. Gemini writes `STRING`.
        let kind = get("type").map(|kind| kind.as_array().map_or(vec![kind], Vec::from_iter));
        let mut kinds = kind.into_iter().flatten().filter_map(Value::as_str);
        let kind = kinds.find(|kind| *kind != "null").map(str::to_lowercase);
        let format = get("format").and_then(Value::as_str).unwrap_or_default();
        match kind.as_deref() {
            Some("string") if format == "binary" || get("contentMediaType").is_some() => {
                Shape::File
            }
            Some("string") => Shape::Text(Text {
                format: format.to_owned(),
                shortest: size("minLength").unwrap_or(0).min(4096) as usize,
                longest: size("maxLength").map(|length| length as usize),
                has_pattern: get("pattern").is_some(),
                example: example.and_then(Value::as_str).map(str::to_owned),
            }),
            Some("integer" | "number") => {
                let above = size("exclusiveMinimum").map(|bound| bound.saturating_add(1));
                let least = size("minimum").max(above).max(Some(1));
                let usual = least.min(size("maximum").or(least));
                Shape::Number {
                    usual: (example.filter(|it| it.is_number()).cloned()).unwrap_or(usual.into()),
                    most: get("maximum").and_then(Value::as_f64).map(|it| it as u64),
                }
            }
            Some("boolean") => {
                choice(Some(vec![false.into(), true.into()]), example).unwrap_or(Shape::Any)
            }
            Some("array") => {
                let item = get("items").map_or(Shape::Any, |item| self.read(item, depth + 1));
                Shape::List(Box::new(item))
            }
            Some("object") => self.object(&parts, depth),
            _ if get("properties").is_some() => self.object(&parts, depth),
            _ => Shape::Any,
        }
    }

    /// Adds `schema`, all of its `allOf`, and the first of its alternatives that is not null.
    fn gather(&self, schema: &'a Value, level: usize, parts: &mut Vec<&'a Map<String, Value>>) {
        let (Some(left), true) = (self.left.get().checked_sub(1), level < MOST_COMBINED) else {
            return;
        };
        self.left.set(left);
        // What stands beside a reference, such as a default, comes first.
        parts.extend(schema.as_object().filter(|it| it.contains_key("$ref")));
        let Some(schema) = self.resolve(schema).ok().and_then(Value::as_object) else {
            return;
        };
        parts.push(schema);
        let list = |key| {
            schema
                .get(key)
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
        };
        let alternative = (list("anyOf").chain(list("oneOf"))).find(|it| it["type"] != "null");
        for part in list("allOf").chain(alternative) {
            self.gather(part, level + 1, parts);
        }
    }

    fn object(&self, parts: &[&'a Map<String, Value>], depth: usize) -> Shape {
        let required = parts.iter().filter_map(|it| it.get("required")?.as_array());
        let required = Vec::from_iter(required.flatten().filter_map(Value::as_str));
        let all = (parts.iter()).filter_map(|it| it.get("properties")?.as_object());
        let mut all = Vec::from_iter(all.flatten().take(self.left.get()));
        all.sort_by_key(|(name, _)| (!required.contains(&name.as_str()), *name));
        all.dedup_by_key(|(name, _)| *name);
        all.retain(|(_, schema)| schema["readOnly"] != true);
        self.left.update(|left| left.saturating_sub(all.len()));
        let property = |(name, schema): (&String, &'a Value)| Property {
            name: name.clone(),
            is_required: required.contains(&name.as_str()),
            shape: self.read(schema, depth + 1),
        };
        Shape::Object(all.into_iter().map(property).collect())
    }
}

/// What `reference` points to, if that is inside `root`.
pub(super) fn target<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8_lossy())
}

/// The words of a pattern such as `^(open|closed)$`.
fn alternatives(pattern: &str) -> Option<Vec<Value>> {
    let words = pattern
        .strip_prefix("^(")?
        .strip_suffix(")$")?
        .trim_start_matches("?:");
    let is_plain = words
        .chars()
        .all(|c| c.is_alphanumeric() || "|_-".contains(c));
    is_plain.then(|| words.split('|').map(Value::from).collect())
}

fn choice(values: Option<Vec<Value>>, usual: Option<&Value>) -> Option<Shape> {
    let mut values = values?;
    values.retain(|value| !value.is_null());
    // A thing that its maker made public would look like a leak.
    values.sort_by_key(|value| (*value != "private", *value != "user", Some(value) != usual));
    (!values.is_empty()).then_some(Shape::Choice(values))
}
