//! Drives a runtime whose code is not changed, by playing its language model.
//!
//! A [`Turn`] waits for as long as its request to the model goes unanswered, so the
//! caller decides which turn moves next. It answers with a tool call, and finds
//! the tool's result in the request that follows.
//!
//! Nothing here knows any one runtime. A recipe adds its files, its launch
//! command, its tool names and the meaning of its replies.

mod bell;
mod feed;
mod mail;
mod model;
mod openai;
pub(crate) mod process;
#[cfg(test)]
mod tests;

use std::{io, net::Ipv4Addr, sync::Arc};

use serde::de::DeserializeOwned;
use tokio::{net::TcpListener, runtime};

pub(crate) use bell::{Bell, lock};
pub(crate) use feed::Feed;
pub(crate) use mail::Mail;
pub(crate) use model::{Model, Turn};
pub(crate) use openai::{MODEL, Request};

/// The loopback server that a runtime takes for the outside world.
///
/// `E` is what the recipe's helpers inside the runtime report.
pub(crate) struct Stage<E> {
    pub(crate) model: Model,
    pub(crate) mail: Mail<E>,
    /// Rings for every model request and every report.
    pub(crate) bell: Arc<Bell>,
    pub(crate) port: u16,
    _server: runtime::Runtime,
}

impl<E: DeserializeOwned + Send + 'static> Stage<E> {
    /// Starts serving on a free port, until the stage is dropped.
    pub(crate) fn open(bell: Bell) -> io::Result<Self> {
        let server = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let listener = server.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let port = listener.local_addr()?.port();
        let bell = Arc::new(bell);
        let model = Model::new(Arc::clone(&bell));
        let mail = Mail::new(Arc::clone(&bell));
        let routes = model
            .routes()
            .merge(mail.routes())
            .layer(axum::extract::DefaultBodyLimit::max(MAX_BODY));
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| {
            // A piece of a streamed answer must leave at once, on its own.
            let _ = stream.set_nodelay(true);
        });
        server.spawn(axum::serve(listener, routes).into_future());
        Ok(Self {
            model,
            mail,
            bell,
            port,
            _server: server,
        })
    }
}

/// A request repeats the whole conversation, with every tool result in it.
const MAX_BODY: usize = 64 << 20;
