//! A loopback HTTP server that records each request and answers `{}`.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::mpsc::{self, Receiver},
    thread,
};

use axum::{Json, Router, body::Bytes, extract::DefaultBodyLimit, http::request::Parts};
use serde_json::json;
use tokio::{runtime, sync::oneshot};

const LARGEST_BODY: usize = 8 << 20;

pub(crate) struct Upstream {
    address: SocketAddr,
    requests: Receiver<String>,
    /// The server ends when this is dropped.
    _running: oneshot::Sender<()>,
}

impl Upstream {
    pub(crate) fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let ((sender, requests), (_running, dropped)) = (mpsc::channel(), oneshot::channel());
        let record = async move |head: Parts, body: Bytes| {
            let mut request = format!("{} {} HTTP/1.1\r\n", head.method, head.uri);
            for (name, value) in &head.headers {
                request += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
            }
            let _ = sender.send(request + "\r\n" + &String::from_utf8_lossy(&body));
            Json(json!({}))
        };
        let routes = Router::new().fallback(record);
        let routes = routes.layer(DefaultBodyLimit::max(LARGEST_BODY));
        let address = listener.local_addr()?;
        let executor = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _inside = executor.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        executor.spawn(axum::serve(listener, routes).into_future());
        thread::Builder::new().spawn(move || executor.block_on(dropped))?;
        Ok(Self {
            address,
            requests,
            _running,
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests that have come since this was last asked. Each is recorded before it is answered.
    pub(crate) fn take(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}
