//! The body of `POST /v1/runs`, against a second reading of the rule `run.request-validated`.
//!
//! What must hold: a body is accepted exactly when a second validator accepts it, with the same
//! grant. No error repeats a value.

#![no_main]

use std::collections::BTreeMap;

use libfuzzer_sys::fuzz_target;
use scopecheck_fuzz::CANARY;
use scopecheck_reference::{api::RunRequest, names::GRANT_KEYS};
use serde_json::Value;

const GRANT_LIMIT: usize = 32 * 1024;

type Grant<'a> = BTreeMap<&'a str, &'a str>;

fuzz_target!(|data: &[u8]| {
    // Each `~` grows, so that a short input can reach the limit and step across it.
    let parts: Vec<_> = data.splitn(5, |&byte| byte == b'~').collect();
    let body = parts.join(&[b'x'; GRANT_LIMIT / 2 - 16][..]);

    let document: Option<Value> = serde_json::from_slice(&body).ok();
    let expected = document.as_ref().and_then(valid_grant);
    match RunRequest::parse(&body) {
        Ok(request) => {
            let grant = request.grant().map(|grant| grant.iter().collect());
            assert_eq!(Some(grant), expected, "accepted with the wrong grant");
            let profile = format!("{:?}", request.profile());
            let named = profile.contains(CANARY);
            assert!(named || !format!("{request:?}").contains(CANARY));
        }
        Err(error) => {
            assert_eq!(expected, None, "a valid body was refused: {error}");
            assert!(!format!("{error} {error:?}").contains(CANARY));
        }
    }
});

/// `None` if the body is invalid, and `Some(None)` if it is valid and has no grant.
fn valid_grant(body: &Value) -> Option<Option<Grant<'_>>> {
    let fields = body.as_object()?;
    let is_text = |name: &str| body[name].is_null() || body[name].is_string();
    if !["input", "profile", "api_key"].into_iter().all(is_text) {
        return None;
    }
    let given = match (fields.get("runtime_env"), fields.get("environment")) {
        (None, None) => return Some(None),
        (one, other) => one.xor(other)?.as_object()?,
    };
    let mut grant = Grant::new();
    for (key, value) in given {
        let value = value.as_str().filter(|value| !value.contains('\0'))?;
        GRANT_KEYS.iter().find(|allowed| *allowed == key)?;
        grant.insert(key, value);
    }
    let size: usize = grant.iter().map(|(k, v)| k.len() + v.len()).sum();
    (size <= GRANT_LIMIT).then_some(Some(grant))
}
