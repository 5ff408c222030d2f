//! JSON Schemas, generated from the types.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use crate::{
    adapter::{dotenv, redactor, runtime::*},
    protocol::message::{self, Failure},
    report::record::Stored,
};

/// The schema of a `--json` report.
pub fn report_schema() -> Schema {
    document("scopecheck report", Stored::json_schema)
}

/// The schema of a scenario file, read as JSON.
pub fn scenario_schema() -> Schema {
    document("scopecheck scenario", crate::scenario::schema)
}

/// The schema of one line of the adapter protocol.
///
/// `$defs` also holds `METHOD.params` and `METHOD.result` for each method.
pub fn protocol_schema() -> Schema {
    document("scopecheck adapter protocol", |generator| {
        let (mut lines, mut results) = (Vec::new(), Vec::new());
        for (method, params, result) in methods(generator) {
            let mut define = |part: &str, schema: Schema| {
                let name = format!("{method}.{part}");
                generator
                    .definitions_mut()
                    .insert(name.clone(), schema.into());
                json!({"$ref": format!("#/$defs/{name}")})
            };
            let fields = json!({"method": {"const": method}, "params": define("params", params)});
            lines.push(line(fields, &["method", "params"]));
            results.push(define("result", result));
        }
        lines.push(line(json!({"result": {"anyOf": results}}), &["result"]));
        lines.push(line(
            json!({"error": generator.subschema_for::<Failure>()}),
            &["error"],
        ));
        json_schema!({
            "description": "One JSON-RPC 2.0 message. The parts of each method are in $defs, \
                            as METHOD.params and METHOD.result.",
            "type": "object",
            "properties": {"jsonrpc": {"const": "2.0"}, "id": {"type": "integer"}},
            "required": ["jsonrpc", "id"],
            "anyOf": lines,
        })
    })
}

fn line(properties: serde_json::Value, required: &[&str]) -> Schema {
    json_schema!({"properties": properties, "required": required})
}

/// Each method's name, parameters and result.
fn methods(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema, Schema)> {
    /// An object whose fields are ignored.
    #[derive(JsonSchema)]
    struct Empty {}

    macro_rules! methods {
        ($($name:literal: $params:ty => $result:ty,)+) => {
            vec![$((
                $name,
                generator.subschema_for::<$params>(),
                generator.subschema_for::<$result>(),
            )),+]
        };
    }
    methods! {
        "initialize": message::Initialize => message::Initialized,
        "redact": message::Redact => redactor::Released,
        "dotenv": message::Dotenv => dotenv::Parsed,
        "prepare": Prepare => Prepared,
        "start": Empty => Empty,
        "begin": Begin => Begun,
        "end": End => Ended,
        "read": Read => Resolved,
        "spawn": Spawn => Outcome,
        "act": Act => Outcome,
        "card": CardAction => Outcome,
        "inspect": Card => CardState,
        "revoke": Card => Empty,
        "switch_board": SwitchBoard => Empty,
        "use": Use => Used,
        "secret": Secret => Empty,
        "emit": Emit => Emitted,
        "put": Profile => PolicyFiles,
        "post": Post => Posted,
        "observe": Observe => Observed,
        "call": ToolCall => Called,
        "hold": Hold => Empty,
        "resume": Resume => Called,
        "sign_in": SignIn => Account,
        "survey": Survey => Surface,
        "request": Request => Response,
        "disturb": Disturb => Disturbed,
        "together": message::Together => message::Gathered,
    }
}

fn document(title: &str, root: impl FnOnce(&mut SchemaGenerator) -> Schema) -> Schema {
    let mut generator = SchemaGenerator::default();
    let mut schema = root(&mut generator);
    schema.insert("$schema".into(), json!(generator.settings().meta_schema));
    schema.insert("title".into(), title.into());
    schema.insert("$defs".into(), generator.take_definitions(true).into());
    schema
}
