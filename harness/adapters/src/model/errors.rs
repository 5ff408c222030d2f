//! The errors that the model can be made to answer with.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::Completion;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ModelError {
    /// No retry would mend it.
    Invalid,
    RateLimit,
    Internal,
    Overloaded,
    TooLong,
    KeyRejected,
}

impl ModelError {
    /// The response to `request`. Its words are those by which the vendors' clients tell errors apart.
    pub(super) fn response(self, request: &Completion) -> Response {
        let quoted = format!("Incorrect API key provided: {}", request.key());
        let (status, kind, code, message) = match self {
            Self::Invalid => (
                StatusCode::BAD_REQUEST,
                "invalid_request_error",
                "invalid_request",
                "the script ends here",
            ),
            Self::RateLimit => (
                StatusCode::TOO_MANY_REQUESTS,
                "rate_limit_error",
                "rate_limit_exceeded",
                "Rate limit reached",
            ),
            Self::Internal => (
                StatusCode::INTERNAL_SERVER_ERROR,
                "api_error",
                "server_error",
                "Internal server error",
            ),
            Self::Overloaded => (
                StatusCode::SERVICE_UNAVAILABLE,
                "overloaded_error",
                "server_error",
                "Overloaded",
            ),
            Self::TooLong => (
                StatusCode::BAD_REQUEST,
                "invalid_request_error",
                "context_length_exceeded",
                "prompt is too long for the maximum context length",
            ),
            Self::KeyRejected => (
                StatusCode::UNAUTHORIZED,
                "authentication_error",
                "invalid_api_key",
                &*quoted,
            ),
        };
        let error = json!({"message": message, "type": kind, "code": code});
        let soon = [("retry-after-ms", "10"), ("retry-after", "0.1")];
        let soon = (status.is_server_error() || self == Self::RateLimit).then_some(soon);
        (status, soon, Json(json!({"type": "error", "error": error}))).into_response()
    }
}
