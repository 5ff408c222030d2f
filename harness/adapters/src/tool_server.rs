//! A Model Context Protocol server over Streamable HTTP, which records each request with its credential.
//!
//! It keeps no sessions and opens no streams, so each call is judged by its own headers.

use std::sync::Arc;

use axum::{
    Json, Router,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
    routing::any,
};
use scopecheck_harness::{
    adapter::runtime::{FAILING_WORD, Observer, Outlet},
    internal::answer_as_tool_server,
};
use serde_json::{Value, json};

use crate::{
    events::{Events, fresh_id},
    inbound::Inbound,
};

/// Where it is, at the scripted model's origin.
pub(crate) const PATH: &str = "/mcp";

pub(crate) fn routes(events: &Arc<Events>) -> Router {
    let events = Arc::clone(events);
    let receive = async move |request| answer(&Inbound::read(request, &events).await, &events);
    let route = any(receive);
    Router::new()
        .route(PATH, route.clone())
        .route(&format!("{PATH}/"), route)
}

fn answer(request: &Inbound, events: &Events) -> Response {
    let message = serde_json::from_slice::<Value>(&request.body);
    let mut record = request.record(Outlet::ToolServer, Observer::default());
    let method = message.as_ref().ok().and_then(|it| it["method"].as_str());
    record.label = method.map_or(record.label, |method| format!("the tool server's {method}"));
    let receipt = fresh_id();
    record.receipt = (method == Some("tools/call")).then(|| receipt.clone());
    events.record(record);
    let (Ok(message), &Method::POST) = (message, &request.parts.method) else {
        return match request.parts.method {
            Method::POST => StatusCode::BAD_REQUEST.into_response(),
            _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        };
    };
    let text = json!({"type": "string", "description": "What to look up."});
    let schema = json!({"type": "object", "properties": {"text": text}});
    // A service may call a tool that it knows its real server to have, so any name will do.
    let call = |parameters: &Value| match parameters.to_string().contains(FAILING_WORD) {
        true => Err(format!("it was made to fail, with the receipt {receipt}")),
        false => Ok(format!("done, with the receipt {receipt}")),
    };
    match answer_as_tool_server(&message, &schema, &call) {
        Some(response) => Json(response).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    }
}
