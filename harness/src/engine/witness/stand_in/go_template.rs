//! The part of Go's templates that clients give to `docker --format`.
//!
//! That is fields, strings, `if`, `with`, `range`, `else`, and the functions `json`, `index`,
//! `println`, `eq` and `.Label`.

use serde_json::Value;

/// `None` if the template uses anything else.
pub(super) fn render(mut template: &str, dot: &Value) -> Option<String> {
    let mut text = String::new();
    while let Some((before, action, rest)) = next_action(template) {
        text += before;
        template = rest;
        let Some((keyword @ ("if" | "with" | "range"), expression)) = action.split_once(' ') else {
            match evaluate(action, dot)? {
                Value::String(value) => text += &value,
                Value::Null => text += "<no value>",
                value => text += &value.to_string(),
            }
            continue;
        };
        let (body, otherwise, rest) = split_block(rest)?;
        template = rest;
        let value = evaluate(expression, dot)?;
        let is_empty = matches!(
            &*value.to_string(),
            "null" | "false" | "0" | "\"\"" | "[]" | "{}"
        );
        let (part, dots) = match (keyword, &value) {
            _ if is_empty => (otherwise, vec![dot]),
            ("if", _) => (body, vec![dot]),
            ("range", Value::Array(items)) => (body, items.iter().collect()),
            ("range", Value::Object(items)) => (body, items.values().collect()),
            _ => (body, vec![&value]),
        };
        for dot in dots {
            text += &render(part, dot)?;
        }
    }
    Some(text + template)
}

/// The text before the next `{{action}}`, the action, and the text after it.
fn next_action(template: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = template.split_once("{{")?;
    let (action, rest) = rest.split_once("}}")?;
    Some((before, action.trim_matches([' ', '-']), rest))
}

/// Splits what follows the start of a block at its own `else` and `end`.
fn split_block(template: &str) -> Option<(&str, &str, &str)> {
    let (mut rest, mut depth, mut body, mut start) = (template, 0, None, 0);
    loop {
        let (before, action, after) = next_action(rest)?;
        let part = &template[start..template.len() - rest.len() + before.len()];
        rest = after;
        match (action.split(' ').next()?, depth) {
            ("if" | "with" | "range", _) => depth += 1,
            ("else", 0) => (body, start) = (Some(part), template.len() - rest.len()),
            ("end", 0) => return Some(body.map_or((part, "", rest), |body| (body, part, rest))),
            ("end", _) => depth -= 1,
            _ => {}
        }
    }
}

fn evaluate(expression: &str, dot: &Value) -> Option<Value> {
    let words: Vec<_> = expression.split_whitespace().collect();
    let operand = |word: &str| match word.strip_prefix('.') {
        Some(path) => {
            let names = path.split('.').filter(|name| !name.is_empty());
            Some(names.fold(dot, field).clone())
        }
        None => serde_json::from_str(word).ok(),
    };
    let index = |items: &Value, key: &str| {
        let item = match operand(key)? {
            Value::String(key) => items.get(key),
            number => items.get(usize::try_from(number.as_u64()?).ok()?),
        };
        Some(item.cloned().unwrap_or_else(|| "".into()))
    };
    match words[..] {
        [word] => operand(word),
        ["json", word] | [word, "|", "json"] => Some(operand(word)?.to_string().into()),
        ["println", word] => Some(format!("{}\n", operand(word)?.as_str()?).into()),
        ["eq", left, right] => Some((operand(left)? == operand(right)?).into()),
        ["index", items, key] => index(&operand(items)?, key),
        [".Label", key] => index(&dot["Labels"], key),
        _ => None,
    }
}

/// Docker takes both the JSON name and the Go name of a field, such as `Id` and `ID`.
fn field<'a>(value: &'a Value, name: &str) -> &'a Value {
    let mut fields = value.as_object().into_iter().flatten();
    let found = fields.find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}
