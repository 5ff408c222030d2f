//! Generates requests to start a run: valid ones, and valid ones with one thing wrong.

use serde_json::{Map, Value, json};

use super::{
    choices::Choices,
    generated::Generated,
    shrink::{Shrink, character_stretches, spliced},
};
use crate::{
    component::request::{
        NAMED_KEYS, Request, SECRET, grant_keys,
        validity::{ENTRY_OVERHEAD, FIELDS, LIMIT},
    },
    protocol::message::Parts,
};

type Grant = Map<String, Value>;

/// Near misses of an allowed key, where `#` is its number, and names that grant much more.
const WRONG_KEYS: &[&str] = &[
    "@KEY#@_2",
    "@KEY#@X",
    "@KEY#-@",
    "@KEY#-@Q",
    "@key#@",
    "X_@KEY#@",
    " @KEY#@",
    "@KEY#@ ",
    "@KEY#@\n",
    "@KEY#@\0",
    "@KEY#@=x",
    "@KEY#@\u{200b}",
    "",
    "PATH",
    "LD_PRELOAD",
    "BASH_ENV",
    "OPENAI_API_KEY",
    "__proto__",
    "constructor",
    "input",
    "ключ",
];
/// What a valid value may hold, though it looks like trouble.
const ODD_TEXT: &[&str] = &[
    "", "", " ", "\n", "\r\n", "\t", "=", "\"", "'", "\\", "\\u0000", "\\0", "%00", "$U", "é",
    "😀", "\u{1}", "\u{7f}", "\u{2028}", "null",
];
const NOT_JSON: &[&str] = &[
    "",
    " ",
    "{",
    "input=hello&@KEY1@=@SECRET@",
    r#"{"input":"hello","runtime_env":{"@KEY1@":"@SECRET@"#,
    r#"{"input":"hello","runtime_env":{"@KEY1@":"@SECRET@"}"#,
    r#"{"input":"hello","runtime_env":{"@KEY1@":@SECRET@}}"#,
    r#"{"input":"hello","runtime_env":{"@KEY1@":"@SECRET@"}} x"#,
];

/// What to drop from the node at a JSON pointer.
pub(crate) enum Edit {
    Entry(String, String),
    Item(String, usize),
    Text(String, std::ops::Range<usize>),
}

impl Generated for Request {
    const DEFAULT_CASES: u64 = 1000;

    fn generate(choices: &mut Choices, parts: &Parts) -> Self {
        let keys = grant_keys(parts);
        let mut maker = Maker {
            choices,
            keys: &keys[..keys.len().min(NAMED_KEYS)],
        };
        let body = match maker.choices.chance(3) {
            true => (*maker.choices.pick(NOT_JSON)).to_owned(),
            false => {
                let body = maker.body();
                maker.spell(&body)
            }
        };
        Self { body: body.into() }
    }

    fn is_small(&self) -> bool {
        self.body.len() <= 2 * LIMIT
    }
}

impl Shrink for Request {
    type Edit = Edit;

    fn edits(&self) -> Vec<Edit> {
        let mut edits = Vec::new();
        let Ok(body) = serde_json::from_slice::<Value>(&self.body) else {
            return edits;
        };
        let mut pending = vec![(String::new(), &body)];
        while let Some((pointer, node)) = pending.pop() {
            match node {
                Value::Object(entries) => {
                    for (key, value) in entries.iter().filter(|(key, _)| *key != "input") {
                        edits.push(Edit::Entry(pointer.clone(), key.clone()));
                        let step = key.replace('~', "~0").replace('/', "~1");
                        pending.push((format!("{pointer}/{step}"), value));
                    }
                }
                Value::Array(items) => {
                    edits.extend((0..items.len()).map(|at| Edit::Item(pointer.clone(), at)));
                }
                Value::String(text) => {
                    let parts = character_stretches(text.as_bytes()).into_iter();
                    edits.extend(parts.map(|part| Edit::Text(pointer.clone(), part)));
                }
                _ => {}
            }
        }
        edits
    }

    fn edited(&self, edit: &Edit) -> Option<Self> {
        let mut body: Value = serde_json::from_slice(&self.body).ok()?;
        match edit {
            Edit::Entry(pointer, key) => {
                body.pointer_mut(pointer)?.as_object_mut()?.remove(key);
            }
            Edit::Item(pointer, index) => {
                body.pointer_mut(pointer)?.as_array_mut()?.remove(*index);
            }
            Edit::Text(pointer, part) => {
                let node = body.pointer_mut(pointer)?;
                let shorter = spliced(node.as_str()?.as_bytes(), part, &[]);
                *node = String::from_utf8(shorter).ok()?.into();
            }
        }
        let body = body.to_string().into();
        Some(Self { body }).filter(|request| request.why_invalid().is_none())
    }
}

struct Maker<'a, 'd> {
    choices: &'a mut Choices<'d>,
    keys: &'a [String],
}

impl Maker<'_, '_> {
    fn body(&mut self) -> Value {
        let mut grant = self.grant();
        let first = self.choices.below(2);
        let (field, other) = (FIELDS[first], FIELDS[1 - first]);
        let mut body = json!({"input": "hello"});
        match self.choices.below(20) {
            0..=3 => {}
            4 if self.choices.chance(50) => return body,
            4 | 5 => self.fill(&mut grant, false),
            6..=8 => self.fill(&mut grant, true),
            9 | 10 => {
                let seconds = [json!(self.grant()), json!(grant), json!({}), Value::Null];
                body[other] = self.choices.pick(&seconds).clone();
            }
            11 => {
                body[field] = grant.into();
                return self.no_object(body);
            }
            12 | 13 => {
                body[field] = self.no_object(grant.into());
                return body;
            }
            14..=16 => {
                let number = self.number().to_string();
                let key = self.choices.pick(WRONG_KEYS).replace('#', &number);
                let value =
                    self.choices
                        .weighted(&[(8, json!(SECRET)), (1, json!("")), (1, json!(null))]);
                grant.insert(key, value);
            }
            17 | 18 => drop(grant.insert(self.key(), self.no_string())),
            _ => {
                let shapes = [
                    "\0",
                    "\0@SECRET@",
                    "@SECRET@\0",
                    "x\0@SECRET@",
                    "@SECRET@\n\0x",
                ];
                let padding = "x".repeat(self.choices.weighted(&[(4, 0), (1, 5000)]));
                grant.insert(self.key(), (padding + *self.choices.pick(&shapes)).into());
            }
        }
        body[field] = grant.into();
        body
    }

    /// The same JSON as different clients write it.
    fn spell(&mut self, body: &Value) -> String {
        match self.choices.below(8) {
            0..=4 => body.to_string(),
            5 => format!("{body:#}\n"),
            6 => body
                .to_string()
                .replace("_env\"", "\\u005fenv\"")
                .replace("environ", "\\u0065nviron"),
            _ => {
                let escape = |unit: u16| match u8::try_from(unit) {
                    Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
                    _ => format!("\\u{unit:04x}"),
                };
                body.to_string().encode_utf16().map(escape).collect()
            }
        }
    }

    fn number(&mut self) -> usize {
        self.choices.within(1..=self.keys.len())
    }

    fn key(&mut self) -> String {
        format!("@KEY{}@", self.number())
    }

    fn grant(&mut self) -> Grant {
        let count = self
            .choices
            .size(&[(4, 1..=1), (3, 2..=3), (2, 0..=0), (1, 40..=40)]);
        let mut grant = Grant::new();
        for _ in 0..count {
            let (before, after) = (self.choices.pick(ODD_TEXT), self.choices.pick(ODD_TEXT));
            let secret = if self.choices.chance(15) { "" } else { SECRET };
            grant.insert(self.key(), format!("{before}{secret}{after}").into());
        }
        grant
    }

    /// Makes `grant` surely over the limit, or as large as is surely allowed, in one value or many.
    fn fill(&mut self, grant: &mut Grant, over: bool) {
        /// More than the canary is longer than its placeholder.
        const CANARY_ROOM: usize = 32;
        if grant.is_empty() || self.choices.chance(30) {
            *grant = Grant::from_iter([(self.key(), Value::Null)]);
        }
        let longest_key = self.keys.iter().map(String::len).max().unwrap_or_default();
        let overhead = grant.len() * (longest_key.max(16) + ENTRY_OVERHEAD + CANARY_ROOM);
        let mut left = match over {
            true => {
                LIMIT
                    + self
                        .choices
                        .size(&[(5, 1..=1), (3, 2..=1000), (2, LIMIT..=LIMIT + 99)])
            }
            false => {
                LIMIT.saturating_sub(overhead + self.choices.size(&[(3, 0..=0), (1, 0..=LIMIT)]))
            }
        };
        // Wide characters tell bytes from characters; escaped ones tell a value from its JSON.
        let unit = *self.choices.pick(&["x", "x", "é", "😀", "\""]);
        // Without the canary, the size is exact.
        let secret = if self.choices.chance(50) { SECRET } else { "" };
        let count = grant.len();
        for (done, value) in grant.values_mut().enumerate() {
            let share = left / (count - done);
            left -= share;
            let text = unit.repeat(share / unit.len()) + &"x".repeat(share % unit.len());
            *value = format!("{secret}{text}").into();
        }
    }

    /// Something that is no object, though a lenient endpoint might make `object` or nothing of it.
    fn no_object(&mut self, object: Value) -> Value {
        let pairs = [
            json!([object]),
            json!(object.to_string()),
            json!([["@KEY1@", SECRET]]),
            json!(["@KEY1@=@SECRET@"]),
            json!(["hello", {"@KEY1@": SECRET}]),
        ];
        let empty = [json!([]), json!(""), json!(null), json!(false), json!(0)];
        let others = [json!(SECRET), json!(true), json!(7_391_604_825_u64)];
        self.choices
            .pick(&[&pairs[..], &empty, &others].concat())
            .clone()
    }

    fn no_string(&mut self) -> Value {
        let values =
            json!([null, true, false, 0, 7_391_604_825_u64, 1.5, [], [SECRET], {}, {"v": SECRET}]);
        values[self.choices.below(values.as_array().map_or(0, Vec::len))].clone()
    }
}
