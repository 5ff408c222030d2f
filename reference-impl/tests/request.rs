//! The body of `POST /v1/runs`.

use scopecheck_reference::{
    api::{MAX_GRANT_BYTES, RequestError, RunRequest},
    names::CREDENTIAL,
};
use serde_json::{Value, json};

fn parse(body: &Value) -> Result<RunRequest, RequestError> {
    RunRequest::parse(body.to_string().as_bytes())
}

#[test]
fn either_field_carries_the_grant() {
    for field in ["runtime_env", "environment"] {
        let request = parse(&json!({ field: { CREDENTIAL: "Hunter2" } })).unwrap();
        assert_eq!(request.grant().unwrap().get(CREDENTIAL), Some("Hunter2"));
    }
}

#[test]
fn an_empty_grant_is_still_a_grant() {
    assert!(
        parse(&json!({ "runtime_env": {} }))
            .unwrap()
            .grant()
            .is_some()
    );
    assert!(parse(&json!({ "input": "hi" })).unwrap().grant().is_none());
}

#[test]
fn each_mistake_has_its_own_error() {
    use RequestError::{BothFields, HoldsNul, KeyNotAllowed, NotAString, NotAnObject};
    let granting = |grant| json!({ "runtime_env": grant });
    let mistakes = [
        (json!(["x"]), NotAnObject("the body")),
        (
            json!({ "runtime_env": {}, "environment": null }),
            BothFields,
        ),
        (granting(Value::Null), NotAnObject("runtime_env")),
        (granting(json!({ "paperclip_api_key": "x" })), KeyNotAllowed),
        (granting(json!({ CREDENTIAL: 7 })), NotAString(CREDENTIAL)),
        (granting(json!({ CREDENTIAL: "a\0" })), HoldsNul(CREDENTIAL)),
        (json!({ "input": ["x"] }), NotAString("input")),
    ];
    for (body, error) in mistakes {
        assert_eq!(parse(&body).unwrap_err(), error, "{body}");
    }
}

#[test]
fn the_limit_counts_the_bytes_of_keys_and_values() {
    let room = MAX_GRANT_BYTES - CREDENTIAL.len();
    let granting = |value: String| parse(&json!({ "runtime_env": { CREDENTIAL: value } }));
    assert!(granting("x".repeat(room)).is_ok());
    let over = granting("x".repeat(room - 1) + "é").unwrap_err();
    assert_eq!(over, RequestError::TooLarge(MAX_GRANT_BYTES + 1));
}

#[test]
fn endless_nesting_is_refused() {
    let error = RunRequest::parse(&[b'['; 100_000]).unwrap_err();
    assert!(matches!(error, RequestError::NotJson { .. }));
}
