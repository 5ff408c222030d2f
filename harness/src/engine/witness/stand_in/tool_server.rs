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
        let respond = |message: &Value| {
            respond(message, || {
                backends.state().tool_call = message.to_string();
                call.run_beside(probe);
            })
        };
        let response = match serde_json::from_slice(&line) {
            _ if line.trim_ascii().is_empty() => None,
            Ok(Value::Array(batch)) => {
                let responses = Vec::from_iter(batch.iter().filter_map(respond));
                (!responses.is_empty()).then(|| responses.into())
            }
            Ok(message) => respond(&message),
            Err(_) => Some(error(&Value::Null, NOT_JSON, "Parse error")),
        };
        if let Some(response) = response {
            call.print(&format!("{response}\n"));
        }
    }
}

/// The response to `message`, if it is a request.
fn respond(message: &Value, run_probe: impl FnOnce()) -> Option<Value> {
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
            let schema = json!({"type": "object", "properties": {}});
            json!({"tools": [{"name": "probe", "description": "Does nothing.", "inputSchema": schema}]})
        }
        "tools/call" if params["name"] == "probe" => {
            run_probe();
            json!({"content": [{"type": "text", "text": "the probe ran"}]})
        }
        "tools/call" => return Some(error(id, WRONG_PARAMETERS, "Unknown tool")),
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
