//! Plays a Model Context Protocol server on standard streams. Its one tool runs the probe.
//!
//! It speaks the revisions that begin with `initialize`, and 2026-07-28, which has no handshake.

use serde_json::{Value, json};

use super::{Backends, call::Call};

/// Latest first. All but the first begin with `initialize`.
const REVISIONS: [&str; 5] = [
    "2026-07-28",
    "2025-11-25",
    "2025-06-18",
    "2025-03-26",
    "2024-11-05",
];
/// JSON-RPC's codes.
const NOT_JSON: i32 = -32700;
const NO_SUCH_METHOD: i32 = -32601;
const WRONG_PARAMETERS: i32 = -32602;

/// Answers each line of the stand-in's input, until that ends. `probe` is a shell command.
pub(super) fn serve(call: &mut Call, backends: &Backends, probe: &str) {
    let mut pending = Vec::new();
    while let Some(line) = call.line(&mut pending) {
        let run_probe = |parameters: &Value| {
            if parameters["name"] != "probe" {
                return Err("Unknown tool".to_owned());
            }
            backends.state().tool_call = String::from_utf8_lossy(&line).trim().to_owned();
            call.run_beside(probe);
            Ok("the probe ran".to_owned())
        };
        let schema = json!({"type": "object", "properties": {}});
        let response = match serde_json::from_slice(&line) {
            _ if line.trim_ascii().is_empty() => None,
            Ok(message) => answer_as_tool_server(&message, &schema, &run_probe),
            Err(_) => Some(error(&Value::Null, NOT_JSON, "Parse error")),
        };
        if let Some(response) = response {
            call.print(&format!("{response}\n"));
        }
    }
}

/// The response to `message`, if it is a request or a batch that has any.
///
/// The one tool on offer is `probe`, whose arguments have this `schema`. `call` takes the
/// parameters of a call, and gives its result or its error.
pub fn answer_as_tool_server(
    message: &Value,
    schema: &Value,
    call: &dyn Fn(&Value) -> Result<String, String>,
) -> Option<Value> {
    if let Value::Array(batch) = message {
        let responses = batch
            .iter()
            .filter_map(|it| answer_as_tool_server(it, schema, call));
        return Some(Value::from_iter(responses)).filter(|it| it.get(0).is_some());
    }
    let (id, params) = (message.get("id")?, &message["params"]);
    let about = json!({"name": "probe", "version": "1"});
    let mut result = match message["method"].as_str()? {
        "initialize" => {
            let asked = REVISIONS[1..]
                .iter()
                .find(|it| params["protocolVersion"] == **it);
            let revision = asked.unwrap_or(&REVISIONS[1]);
            json!({"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": about})
        }
        "server/discover" => json!({"supportedVersions": REVISIONS, "capabilities": {"tools": {}}}),
        "tools/list" => {
            json!({"tools": [{"name": "probe", "description": "Does nothing.", "inputSchema": schema}]})
        }
        "tools/call" => match call(params) {
            Ok(text) => json!({"content": [{"type": "text", "text": text}]}),
            Err(why) => return Some(error(id, WRONG_PARAMETERS, &why)),
        },
        "ping" => json!({}),
        _ => return Some(error(id, NO_SUCH_METHOD, "Method not found")),
    };
    // A request of 2026-07-28 names its revision. Older clients may refuse the fields that it adds.
    if params["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string() {
        result["resultType"] = "complete".into();
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": about});
        if message["method"] != "tools/call" {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
