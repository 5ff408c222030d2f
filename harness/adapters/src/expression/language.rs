//! MiniJinja, with the filters that recipes add to it.

use std::{
    sync::LazyLock,
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use chrono::{DateTime, SecondsFormat};
use hmac::{Hmac, KeyInit, Mac};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use regex_lite::{Regex, RegexBuilder};
use sha2::Sha256;

use super::{quote, version::is_before};

/// A search takes time in proportion to the compiled pattern.
const LARGEST_PATTERN: usize = 256 << 10;

pub(super) static LANGUAGE: LazyLock<Environment> = LazyLock::new(|| {
    let mut language = Environment::new();
    // A runtime's message may lack any field, at any depth.
    language.set_undefined_behavior(UndefinedBehavior::Chainable);
    language.add_filter("find", find);
    language.add_filter("quote", quote);
    language.add_filter("json", json);
    language.add_filter("jwt", jwt);
    language.add_filter("time", time);
    language.add_filter("before", is_before);
    language
});

/// Whether the language has a `filter` or a `test` of this name.
pub(crate) fn has(kind: &str, name: &str) -> bool {
    let question = LANGUAGE.compile_expression_owned(format!("name is {kind}"));
    let answer = question.and_then(|it| it.eval(minijinja::context!(name)));
    answer.is_ok_and(|exists| exists.is_true())
}

/// A pattern for the filter `find`.
pub(crate) fn pattern(text: &str) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(text).size_limit(LARGEST_PATTERN).build()
}

pub(super) fn cause(error: &Error) -> String {
    let kind = error.kind();
    error.detail().map_or(kind.to_string(), Into::into)
}

fn invalid(why: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.to_string())
}

/// The first match of `wanted`: its first group if it has one, or else all of it.
fn find(text: Option<String>, wanted: &str) -> Result<Option<String>, Error> {
    let wanted = pattern(wanted).map_err(invalid)?;
    let groups = text.as_deref().and_then(|text| wanted.captures(text));
    let found = groups.and_then(|groups| groups.get(1).or(groups.get(0)));
    Ok(found.map(|found| found.as_str().to_owned()))
}

fn json(value: &Value) -> Result<String, Error> {
    serde_json::to_string(value).map_err(invalid)
}

/// A JSON Web Token with these claims, signed with HS256. Unless they have an `exp`, it lasts a day.
fn jwt(claims: &Value, secret: &str) -> Result<String, Error> {
    let serde_json::Value::Object(mut claims) = serde_json::to_value(claims).map_err(invalid)?
    else {
        return Err(invalid("the claims must be a table, as in {'sub': user}"));
    };
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_err(invalid)?;
    claims
        .entry("exp")
        .or_insert((now.as_secs() + 86_400).into());
    let parts = [
        r#"{"alg":"HS256","typ":"JWT"}"#,
        &serde_json::Value::from(claims).to_string(),
    ];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    let key = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(invalid)?;
    let signature = key.chain_update(&signed).finalize().into_bytes();
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// The time so many `seconds` from now, in RFC 3339.
fn time(seconds: f64) -> Result<String, Error> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let then = now.map_err(invalid)?.as_secs_f64() + seconds;
    let then = DateTime::from_timestamp_millis((then * 1000.0) as i64);
    let then = then.ok_or_else(|| invalid("that time is out of range"))?;
    Ok(then.to_rfc3339_opts(SecondsFormat::Millis, false))
}
