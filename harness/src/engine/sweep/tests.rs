//! From a document to the requests that are made up for it.

use serde_json::{Value, json};

use super::{
    LARGEST_DOCUMENT,
    fill::{Plan, Slots, TOPIC, fill},
    openapi::read,
};
use crate::adapter::runtime::Request;

fn document(operation: Value, schemas: Value) -> String {
    let paths = json!({"/threads/{id}/notes": {"post": operation}});
    let servers = json!([{"url": "https://example.com/v1/"}]);
    json!({"openapi": "3.1.0", "servers": servers, "paths": paths, "components": {"schemas": schemas}})
        .to_string()
}

fn with_body(kind: &str, schemas: Value) -> String {
    let schema = json!({"$ref": "#/components/schemas/Body"});
    document(
        json!({"requestBody": {"content": {kind: {"schema": schema}}}}),
        schemas,
    )
}

/// The request for the one route, on a thread whose id needs encoding, and the canaries in it.
fn request(document: &str) -> (Request, Vec<String>) {
    let route = read(document).unwrap().remove(0);
    let slots = Slots::from([("threadid".to_owned(), "a/b".into())]);
    let filled = fill(&route, &Plan::default(), &slots, &Slots::new()).unwrap();
    (route.request(&filled.arguments).unwrap(), filled.canaries)
}

#[test]
fn a_body_has_all_that_its_parts_require_with_a_canary_in_each_text() {
    let base =
        json!({"required": ["kind"], "properties": {"kind": {"pattern": "^(public|private)$"}}});
    let own = json!({
        "required": ["text", "count", "tags"],
        "properties": {
            "text": {"anyOf": [{"type": "null"}, {"type": "string"}]},
            "count": {"type": ["integer", "null"], "minimum": 3},
            "tags": {"type": "array", "items": {"type": "string", "maxLength": 14}},
            "optional": {"type": "string"},
        },
    });
    let body = json!({"allOf": [{"$ref": "#/components/schemas/Base"}, own]});
    let (request, canaries) = request(&with_body(
        "application/json",
        json!({"Base": base, "Body": body}),
    ));
    assert_eq!(request.path, "/v1/threads/a%2Fb/notes");
    let text = format!("{TOPIC} {}", canaries[1]);
    assert_eq!(
        request.body,
        json!({"kind": "private", "count": 3, "tags": [canaries[0]], "text": text})
    );
}

#[test]
fn a_file_is_sent_in_a_multipart_form() {
    let file = json!({"type": "string", "format": "binary"});
    let body = json!({"required": ["upload"], "properties": {"upload": file}});
    let (request, canaries) = request(&with_body("multipart/form-data", json!({ "Body": body })));
    assert_eq!(request.files, Some(vec!["upload".to_owned()]));
    assert!(request.form["upload"].to_string().contains(&canaries[0]));
}

#[test]
fn a_schema_that_contains_itself_many_times_gives_a_small_value() {
    let names = Vec::from_iter((0..50).map(|number| format!("p{number}")));
    let itself = json!({"$ref": "#/components/schemas/Body"});
    let properties = Value::from_iter(names.iter().map(|name| (name, itself.clone())));
    for body in [
        json!({"required": names, "properties": properties}),
        json!({"allOf": vec![&itself; 50]}),
    ] {
        let (request, _) = request(&with_body("application/json", json!({ "Body": body })));
        assert!(request.body.to_string().len() < 200_000);
    }
}

#[test]
fn a_route_that_fetches_or_has_no_schema_is_left_out_with_the_reason() {
    let fetches = json!({"Body": {"required": ["image_url"], "properties": {"image_url": {}}}});
    for (document, why) in [
        (with_body("application/json", fetches), "address to fetch"),
        (
            with_body("application/json", json!({})),
            "nothing at `#/components/schemas/Body`",
        ),
        (with_body("image/png", json!({})), "neither JSON"),
    ] {
        assert!(
            read(&document).unwrap()[0]
                .left_out
                .as_ref()
                .unwrap()
                .contains(why),
            "{why}"
        );
    }
}

#[test]
fn a_bad_document_is_refused_with_the_cause() {
    let to = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    let many = Value::from_iter((0..2001).map(|number| (format!("/{number}"), json!({"get": {}}))));
    for (text, why) in [
        (String::new(), "no `openapi` version"),
        (
            "<!doctype html>".to_owned(),
            "it begins \"<!doctype html>\"",
        ),
        (
            "{\"openapi\": \"3.0.0\",\n".to_owned(),
            "not valid JSON: EOF while parsing a value at line 2",
        ),
        ("openapi: [3".to_owned(), "neither JSON nor valid YAML"),
        ("swagger: '2.0'".to_owned(), "Swagger 2.0"),
        ("openapi: 3.0.0\npaths: []".to_owned(), "no routes"),
        (
            document(json!({}), json!({"A": to("B"), "B": to("A")})),
            "is circular",
        ),
        (
            json!({"openapi": "3.0.0", "paths": many}).to_string(),
            "limit of 2000 routes",
        ),
        (" ".repeat(LARGEST_DOCUMENT + 1), "limit of 4 MiB"),
        ("{\"a\":".repeat(100_000), "recursion limit"),
    ] {
        let error = read(&text).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}
