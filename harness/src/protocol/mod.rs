//! The adapter protocol: JSON-RPC 2.0 on stdin and stdout, one message per line.
//!
//! [`serve`] puts any [`Adapter`](crate::adapter::Adapter) behind it. The client
//! is one more adapter, which [`Subject::command`](crate::Subject::command) starts.

mod client;
mod link;
pub(crate) mod message;
mod pages;
mod server;

pub(crate) use client::Client;
pub use server::{serve, serve_stdio};

/// Decodes one line as the answer to a request for `method`, and encodes it again.
///
/// This is the client's decoder without its pipes, for fuzz targets.
#[doc(hidden)]
pub fn recode_answer(method: &str, id: u64, line: &[u8]) -> Result<serde_json::Value, String> {
    message::recode(method, id, line)
}
