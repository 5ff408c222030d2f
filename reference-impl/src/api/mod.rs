//! The HTTP API: `POST /v1/runs` starts a run, and `GET /v1/runs/{id}` reports on it.

mod connections;
mod request;
mod server;

pub use request::{MAX_GRANT_BYTES, RequestError, RunRequest};
pub use server::Server;
